"""Gives channels their time of transmission sooner than two whole subframes would."""

from collections.abc import Mapping

import numpy as np

from widelane.gnss.messages.broadcast import Broadcast
from widelane.gnss.messages.framing import WEEK_MS, CnavFramer, Framer
from widelane.gnss.navigation.coarse import solve_coarse
from widelane.gnss.navigation.observer import Reading
from widelane.gnss.orbits.earth import Position
from widelane.gnss.orbits.ephemeris import Orbits
from widelane.gnss.orbits.paths import TYPICAL_FLIGHT_S, trace_paths
from widelane.gnss.signals.signal import PERIODS_PER_BIT, Signal

Channels = Mapping[int, tuple[Framer | CnavFramer, Reading]]

_PREDICTION_TOLERANCE_MS = 0.01
_ROUGH_MS = 120_000  # a false header falls this near once in ten million words
_RANGE_SIGMA_M = 10.0
_WORST_SIGMA_S = 0.05
_SHIFTS = range(-14, 15)  # bits; words repeat after 30
_LEAST_WORDS = 8


def by_prediction(
    channels: Channels,
    where: Position,
    clock_ms: int,
    bias_s: float,
    broadcast: Broadcast,
    signal: Signal,
) -> None:
    """From a recent fix. The receiver's clock reads `clock_ms`, and is `bias_s` ahead."""
    orbits = Orbits([broadcast.ephemerides[prn] for prn in channels])
    gps_s = np.array([clock_ms / 1000 - bias_s])
    delays_s = trace_paths(orbits, where, gps_s, broadcast.ionosphere, signal).code_s[0]
    for (framer, reading), delay_s in zip(channels.values(), delays_s.tolist()):
        ms = -1000 * (bias_s + delay_s + reading.extra_s)
        if abs(ms - round(ms)) < _PREDICTION_TOLERANCE_MS:
            framer.assume(clock_ms + round(ms) - reading.period)


def by_header(framer: Framer | CnavFramer, reading: Reading, rough_s: float) -> None:
    """From the first words of one message, if they give about the time expected."""
    expected_ms = round(1000 * (rough_s - TYPICAL_FLIGHT_S)) - reading.period
    for offset_ms, inverted in framer.headers():
        apart_ms = (offset_ms - expected_ms + WEEK_MS // 2) % WEEK_MS - WEEK_MS // 2
        if abs(apart_ms) < _ROUGH_MS and framer.offset_ms in (None, offset_ms):
            framer.assume(offset_ms)
            framer.inverted = inverted


def by_geometry(
    channels: Channels,
    rough_s: float,
    near: Position | None,
    is_fixed: bool,
    broadcast: Broadcast,
    signal: Signal,
) -> None:
    """From the bit edges of six satellites, or three at a fixed position.

    Their motion gives the time to within a few bits, and the words' parity then gives the bit.
    """
    edged = {
        prn: (framer, reading, (reading.period - framer.edge) % PERIODS_PER_BIT)
        for prn, (framer, reading) in channels.items()
        if isinstance(framer, Framer) and framer.edge is not None
    }
    least = 3 if is_fixed else 6
    if len(edged) < least:
        return
    ephemerides = [broadcast.ephemerides[prn] for prn in edged]
    if near is None:
        below = Position.from_ecef(Orbits(ephemerides).at(np.array(rough_s))[0].mean(axis=0))
        near = Position(below.lat_deg, below.lon_deg, 0.0)
    bit_s = PERIODS_PER_BIT * signal.period_s
    sent_s = np.array([ms / 1000 + reading.extra_s for _, reading, ms in edged.values()])
    solution = solve_coarse(
        ephemerides,
        sent_s,
        np.full(len(edged), _RANGE_SIGMA_M),
        period_s=bit_s,
        near=near,
        gps_s=rough_s,
        priors=[1.0 if is_fixed else 1e8] * 3 + [1e4],
        least=least,
        ionosphere=broadcast.ionosphere,
        signal=signal,
    )
    if solution is None or solution.sigma_s > _WORST_SIGMA_S:
        return
    whole_bits = round((solution.gps_s - solution.phase_s) / bit_s)
    bits = np.round((solution.phase_s - solution.paths.code_s - sent_s) / bit_s).astype(int)
    offsets = [
        (framer, PERIODS_PER_BIT * (whole_bits + bit) + ms - reading.period)
        for (framer, reading, ms), bit, used in zip(edged.values(), bits.tolist(), solution.used)
        if used
    ]
    checks = [
        [ok for framer, ms in offsets for ok in framer.parities(ms + PERIODS_PER_BIT * shift)]
        for shift in _SHIFTS
    ]
    if min(map(len, checks)) < _LEAST_WORDS:
        return
    *_, (second, _), (best, shift) = sorted(zip(map(np.mean, checks), _SHIFTS))
    if best >= 0.9 and second <= 0.6:
        for framer, ms in offsets:
            framer.assume(ms + PERIODS_PER_BIT * shift)
