"""RTCM 3's fullest observation messages, MSM7.

A satellite has a rough range and rate, and each of its signals a cell of fine ones against those.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from widelane.array.geometry import LIGHT_MPS
from widelane.gnss.formats.rtcm_frames import Message, fits
from widelane.gnss.messages.fields import Term, signed
from widelane.gnss.navigation.fix import Observation
from widelane.gnss.orbits.ephemeris import behind_gps_s
from widelane.gnss.orbits.time import WEEK_MS
from widelane.gnss.signals.catalogue import SIGNALS
from widelane.gnss.signals.identity import SatelliteId, System

_NUMBERS = {System.GPS: 1077, System.GALILEO: 1097, System.QZSS: 1117, System.BEIDOU: 1127}
_SIGNAL_IDS = {"1C": 2, "5Q": 23, "1P": 31}  # by RINEX's code
_SATELLITE_MASK_BITS, _SIGNAL_MASK_BITS, _MOST_CELLS = 64, 32, 64

# Ranges are in milliseconds of flight, and rates in metres a second.
_LIGHT_MS_M = LIGHT_MPS / 1000
_ROUGH_STEPS = 1024  # in a millisecond
_LONGEST_RANGE_MS = 254
_ROUGH_RATE = signed(14, 0)
_FINE_RANGE, _FINE_PHASE = signed(20, -29), signed(24, -31)
_FINE_RATE = Term(15, 1e-4, signed=True)
_CN0 = Term(10, 2.0**-4)
_HIGHEST_CN0_DBHZ = 63.9
_LONGEST_LOCK_MS = 2**26
# The phase's field reaches 1,171 m from the rough range, and the pseudorange lies within 293 m.
_FARTHEST_PHASE_M = 800.0


class _Cell(NamedTuple):
    """One signal's measurements. The phase is NaN while it is not followed."""

    satellite: SatelliteId
    signal_id: int
    range_ms: float
    phase_ms: float
    rate_mps: float
    lock_ms: int
    may_be_half_a_cycle_off: bool
    cn0_dbhz: float


class _Shift(NamedTuple):
    """Whole cycles that are taken from a phase to keep it near its pseudorange."""

    cycles: int
    since_ms: int


class ObservationEncoder:
    """Turns each epoch's observations into frames."""

    def __init__(self, station_id: int) -> None:
        self._station_id = station_id
        self._shifts: dict[tuple[SatelliteId, str], _Shift] = {}  # by signal

    def frames(self, epoch_ms: int, observations: Sequence[Observation]) -> bytes:
        """As a rule, one for each system. The last says that the epoch is complete."""
        cells = [self._cell(epoch_ms, each) for each in observations]
        groups = list(_groups([each for each in cells if 0 < each.range_ms < _LONGEST_RANGE_MS]))
        return b"".join(
            self._frame(epoch_ms, group, more_follow=group is not groups[-1]) for group in groups
        )

    def _cell(self, epoch_ms: int, seen: Observation) -> _Cell:
        signal, key = SIGNALS[seen.signal], (seen.satellite_id, seen.signal)
        wavelength_m = LIGHT_MPS / signal.carrier_hz
        phase_m, lock_ms = math.nan, 0
        if seen.lock_s > 0 and math.isfinite(seen.carrier_cycles + seen.pseudorange_m):
            # Code and carrier drift apart in a radio whose tuning is a fraction of a hertz off.
            ahead_cycles = seen.carrier_cycles - seen.pseudorange_m / wavelength_m
            shift = self._shifts.get(key, _Shift(0, since_ms=0))
            if abs(ahead_cycles - shift.cycles) * wavelength_m > _FARTHEST_PHASE_M:
                shift = self._shifts[key] = _Shift(round(ahead_cycles), epoch_ms)
            phase_m = (seen.carrier_cycles - shift.cycles) * wavelength_m
            lock_ms = min(round(1000 * seen.lock_s), epoch_ms - shift.since_ms, _LONGEST_LOCK_MS)
        return _Cell(
            satellite=seen.satellite_id,
            signal_id=_SIGNAL_IDS[signal.rinex_code],
            range_ms=seen.pseudorange_m / _LIGHT_MS_M,
            phase_ms=phase_m / _LIGHT_MS_M,
            rate_mps=-seen.doppler_hz * wavelength_m,
            lock_ms=max(lock_ms, 0),
            may_be_half_a_cycle_off=not seen.half_cycle_resolved,
            cn0_dbhz=min(max(seen.cn0_dbhz, 0), _HIGHEST_CN0_DBHZ),
        )

    def _frame(self, epoch_ms: int, cells: list[_Cell], *, more_follow: bool) -> bytes:
        system, roughs = cells[0].satellite.system, _roughs(cells)
        message = Message(_NUMBERS[system])
        message.add(self._station_id, 12)
        message.add((epoch_ms - 1000 * behind_gps_s(system)) % WEEK_MS, 30)
        message.add(more_follow, 1)
        message.add(0, 3 + 7)  # the issue of the station's data, and reserved bits
        message.add(0, 2)  # the clock is not steered, but stays within a millisecond
        message.add(0b11, 2)  # whether it has an outside reference is not known
        message.add(0, 1 + 3)  # the pseudoranges are not smoothed
        _add_masks(message, cells)

        for rough in roughs.values():
            message.add(int(rough.range_ms), 8)
        message.add(0, 4 * len(roughs))  # for GLONASS's frequencies
        for rough in roughs.values():
            message.add(round(rough.range_ms % 1 * _ROUGH_STEPS), 10)
        for rough in roughs.values():
            message.add_or_invalid(_ROUGH_RATE, rough.rate_mps)

        for cell in cells:
            message.add_or_invalid(_FINE_RANGE, cell.range_ms - roughs[cell.satellite].range_ms)
        for cell in cells:
            message.add_or_invalid(_FINE_PHASE, cell.phase_ms - roughs[cell.satellite].range_ms)
        for cell in cells:
            message.add(_lock_indicator(cell.lock_ms), 10)
        for cell in cells:
            message.add(cell.may_be_half_a_cycle_off, 1)
        for cell in cells:
            message.add_term(_CN0, cell.cn0_dbhz)
        for cell in cells:
            message.add_or_invalid(_FINE_RATE, cell.rate_mps - roughs[cell.satellite].rate_mps)
        return message.frame()


class _Rough(NamedTuple):
    range_ms: float
    rate_mps: float


def _roughs(cells: list[_Cell]) -> dict[SatelliteId, _Rough]:
    """Each satellite's, from its first signal."""
    roughs: dict[SatelliteId, _Rough] = {}
    for cell in cells:
        range_ms = round(cell.range_ms * _ROUGH_STEPS) / _ROUGH_STEPS
        rate_mps = round(cell.rate_mps) if fits(_ROUGH_RATE, cell.rate_mps) else math.nan
        roughs.setdefault(cell.satellite, _Rough(range_ms, rate_mps))
    return roughs


def _groups(cells: list[_Cell]) -> Iterator[list[_Cell]]:
    """The cells of each message, in order of satellite and signal.

    A system's signals go apart if they cannot share rough ranges, as when one band's radio has a
    microsecond more delay than the other's.
    """
    unique = {(cell.satellite, cell.signal_id): cell for cell in cells}
    for system in _NUMBERS:
        own = [unique[key] for key in sorted(unique) if key[0].system == system]
        signal_ids, roughs = sorted({cell.signal_id for cell in own}), _roughs(own)
        are_near = all(fits(_FINE_RANGE, c.range_ms - roughs[c.satellite].range_ms) for c in own)
        if own and are_near and len(roughs) * len(signal_ids) <= _MOST_CELLS:
            yield own
        else:
            yield from ([cell for cell in own if cell.signal_id == each] for each in signal_ids)


def _add_masks(message: Message, cells: list[_Cell]) -> None:
    """Which satellites and signals there are, counted from 1 at the left, and which pairs."""
    pairs = {(cell.satellite.short_number, cell.signal_id) for cell in cells}
    numbers, signal_ids = (sorted(set(column)) for column in zip(*pairs))
    for members, bits in ((numbers, _SATELLITE_MASK_BITS), (signal_ids, _SIGNAL_MASK_BITS)):
        message.add(sum(1 << (bits - member) for member in members), bits)
    for number in numbers:
        for signal_id in signal_ids:
            message.add((number, signal_id) in pairs, 1)


def _lock_indicator(lock_ms: int) -> int:
    """It counts milliseconds up to 64, and then 32 steps for each doubling."""
    doublings = max(lock_ms.bit_length() - 6, 0)
    return (lock_ms >> doublings) + 32 * doublings
