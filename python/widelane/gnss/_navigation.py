"""Correlator records to observations and fixes, at epochs fixed by sample index."""

import math
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

import numpy as np

from widelane._errors import InputError, check_range
from widelane.array._geometry import LIGHT_MPS
from widelane.gnss import _cnav
from widelane.gnss._correlations import RECORD, record_bytes
from widelane.gnss._earth import Ionosphere, Position, turned_by_earth
from widelane.gnss._ephemeris import VALID_S, Ephemeris, Orbits
from widelane.gnss._framing import WEEK_MS
from widelane.gnss._lnav import Subframe, read_ephemeris, read_ionosphere
from widelane.gnss._observer import Observer, Reading
from widelane.gnss._signal import L1CA, PRNS, Signal, as_signal
from widelane.gnss._solver import Solution, solve_position
from widelane.gnss._time import WEEK_S, as_utc, gps_seconds, nearest, utc_of

_TYPICAL_FLIGHT_MS = 75
_FLIGHT_SPREAD_MS = 25  # ranges and satellite clocks together
_PREDICT_FOR_S = 120.0
_PREDICTION_TOLERANCE_S = 1e-5
_WAITING_S = 1.0  # of records, at most, between two decodings


@dataclass(frozen=True)
class Observation:
    """One satellite at a fix. Carrier phase grows with range, as in RINEX.

    The phase is unbroken for the last `lock_s`, and ambiguous by half cycles until
    `half_cycle_resolved`.
    """

    prn: int
    pseudorange_m: float
    doppler_hz: float
    carrier_cycles: float
    cn0_dbhz: float
    lock_s: float
    half_cycle_resolved: bool
    azimuth_deg: float
    elevation_deg: float
    residual_m: float
    used: bool


@dataclass(frozen=True)
class Fix:
    """The solution `time_s` into the recording; docs/gps.md defines the fields."""

    time_s: float
    lat_deg: float
    lon_deg: float
    height_m: float
    velocity_enu_mps: list[float]
    satellites: int
    gps_week: int
    tow_s: float
    utc: datetime
    clock_bias_s: float
    clock_drift: float
    hdop: float
    pdop: float
    ionosphere_corrected: bool
    observations: list[Observation]

    @property
    def position(self) -> Position:
        return Position(self.lat_deg, self.lon_deg, self.height_m)


class Navigator:
    """Decodes LNAV or CNAV, and solves every `interval_s`. `start` is the first sample's time."""

    def __init__(
        self,
        *,
        rate_hz: float,
        interval_s: float = 1.0,
        elevation_mask_deg: float = 10.0,
        start: datetime | None = None,
        signal: Signal | str = L1CA,
    ) -> None:
        self._signal = as_signal(signal)
        self._rate_hz = self._signal.check_rate(rate_hz)
        self._interval_s = check_range("the fix interval in seconds", interval_s, 0.01, 3600)
        self.set_elevation_mask(elevation_mask_deg)
        self._start = start and as_utc(start)
        self.ephemerides: dict[int, Ephemeris] = {}
        self.ionosphere: Ionosphere | None = None
        self._leap_s: int | None = None
        self._frames: dict[int, dict[int, Subframe]] = {prn: {} for prn in PRNS}
        self._messages: dict[int, dict[int, _cnav.Message]] = {prn: {} for prn in PRNS}
        self._observers: dict[int, Observer] = {}
        self._waiting: list[np.ndarray] = []
        self._steps_per_fix = math.ceil(self._interval_s / _WAITING_S)
        self._step = 1
        self._origin_ms: int | None = None  # the receiver's clock at the first sample
        self._recording_origin_s: float | None = gps_seconds(start) if start else None
        self._last: tuple[float, Solution] | None = None

    def set_elevation_mask(self, elevation_mask_deg: float) -> None:
        self._mask_deg = check_range("elevation_mask_deg", elevation_mask_deg, -90, 90)

    @property
    def has_fixed(self) -> bool:
        return self._last is not None

    @property
    def origin_s(self) -> float | None:
        """The GPS time of the first sample: by the last fix, or else as given."""
        if self._last is None or self._origin_ms is None:
            return self._recording_origin_s
        return self._origin_ms / 1000 - self._last[1].clock_bias_s

    def sky(self, time_s: float) -> tuple[list[int], np.ndarray, np.ndarray]:
        """The PRNs, azimuths and elevations, in degrees, of the known satellites in view."""
        if self._last is None or self.origin_s is None:
            return [], np.empty(0), np.empty(0)
        where, gps_s = self._last[1].position, self.origin_s + time_s
        known = [e for e in self.ephemerides.values() if abs(e.toe - gps_s) <= VALID_S]
        towards = Orbits(known).at(np.array(gps_s))[0] - where.ecef_m()
        azimuth, elevation = np.degrees(where.look_angles(towards))
        up = elevation > 0
        return [e.prn for e, seen in zip(known, up) if seen], azimuth[up], elevation[up]

    def process(self, records: np.ndarray, end_sample: int) -> list[Fix]:
        """Take the records that end before `end_sample`, in time order for each satellite."""
        if records.dtype != RECORD or records.ndim != 1:
            raise InputError("records must be those of a Correlations")
        self._waiting.append(record_bytes(records).copy())
        fixes: list[Fix] = []
        while True:
            time_s = self._step / self._steps_per_fix * self._interval_s
            sample, fraction = divmod(time_s * self._rate_hz, 1)
            if sample > end_sample:
                return fixes
            # A period that ends within a sample of the epoch may not have been reported yet.
            self._decode(int(sample) - 1)
            if self._step % self._steps_per_fix == 0:
                fixes += self._fix(time_s, int(sample), fraction)
            self._step += 1
            if not len(self._waiting[0]):  # nothing to do until the last step before end_sample
                last = end_sample / self._rate_hz / self._interval_s * self._steps_per_fix
                self._step = max(self._step, int(last))

    def _decode(self, before_sample: int) -> None:
        rows = np.concatenate(self._waiting)
        records = rows.view(RECORD)[:, 0]
        due = records["sample"] < before_sample
        self._waiting = [rows[~due]]
        chosen = np.flatnonzero(due)
        order = np.argsort(records["prn"][chosen].astype(np.uint8), kind="stable")
        records = rows.take(chosen[order], axis=0).view(RECORD)[:, 0]
        breaks = np.flatnonzero((np.diff(records["prn"]) != 0) | (np.diff(records["period"]) != 1))
        for first, last in pairwise([0, *(breaks + 1), len(records)] if len(records) else []):
            prn, period = int(records["prn"][first]), int(records["period"][first])
            if prn not in self._observers or self._observers[prn].next_period != period:
                self._observers[prn] = Observer(period, self._rate_hz, self._signal)
            for frame in self._observers[prn].process(records[first:last]):
                if isinstance(frame, Subframe):
                    self._read(prn, frame)
                elif frame.prn == prn:
                    self._read_cnav(frame)

    def _read(self, prn: int, frame: Subframe) -> None:
        self._frames[prn][frame.id] = frame
        if frame.id <= 3 and (ephemeris := read_ephemeris(prn, self._frames[prn], self._start)):
            self.ephemerides[prn] = ephemeris
        elif page := read_ionosphere(frame):
            self.ionosphere, self._leap_s = page

    def _read_cnav(self, message: _cnav.Message) -> None:
        messages = self._messages[message.prn]
        messages[message.id] = message
        if ephemeris := _cnav.read_ephemeris(message.prn, messages):
            self.ephemerides[message.prn] = ephemeris
        self.ionosphere = _cnav.read_ionosphere(message) or self.ionosphere
        self._leap_s = _cnav.read_leap_seconds(message) or self._leap_s

    def _fix(self, time_s: float, sample: int, fraction: float) -> list[Fix]:
        readings: dict[int, Reading] = {}
        sent_ms: dict[int, int] = {}  # when the period now arriving left, from the GPS epoch
        for prn in sorted(self._observers.keys() & self.ephemerides.keys()):
            framer, ephemeris = self._observers[prn].framer, self.ephemerides[prn]
            reading = self._observers[prn].read(sample, fraction)
            if reading is None or ephemeris.health:
                continue
            if framer.offset_ms is None:
                framer.offset_ms = self._predict_offset_ms(ephemeris, reading, time_s)
            if framer.offset_ms is not None:
                ms = int(nearest(reading.period + framer.offset_ms, WEEK_MS, 1000 * ephemeris.toe))
                if abs(ms / 1000 - ephemeris.toe) <= VALID_S:
                    readings[prn], sent_ms[prn] = reading, ms
        if len(readings) < 4:
            return []

        middle_ms = sorted(sent_ms.values())[len(sent_ms) // 2]
        origin_ms = middle_ms + _TYPICAL_FLIGHT_MS - round(1000 * time_s)
        if self._origin_ms is None or abs(origin_ms - self._origin_ms) > 1000:
            self._origin_ms = origin_ms
        prns = [prn for prn in readings if abs(sent_ms[prn] - middle_ms) <= _FLIGHT_SPREAD_MS]
        ranges_m = [
            LIGHT_MPS * ((self._origin_ms - sent_ms[prn]) / 1000 + time_s - readings[prn].extra_s)
            for prn in prns
        ]
        solution = solve_position(
            [self.ephemerides[prn] for prn in prns],
            ranges_m,
            receiver_gps_s=self._origin_ms / 1000 + time_s,
            dopplers_hz=[readings[prn].doppler_hz for prn in prns],
            cn0_dbhz=[readings[prn].cn0_dbhz for prn in prns],
            ionosphere=self.ionosphere,
            elevation_mask_deg=self._mask_deg,
            near=self._last[1].position if self._last else None,
            signal=self._signal,
        )
        if solution is None:
            return []
        self._last = time_s, solution
        sky = solution.azimuth_deg, solution.elevation_deg, solution.residual_m, solution.used
        observations = [
            Observation(
                prn,
                range_m,
                readings[prn].doppler_hz,
                -readings[prn].carrier_cycles,
                readings[prn].cn0_dbhz,
                readings[prn].lock_s,
                self._observers[prn].framer.inverted is not None,
                *seen,
            )
            for prn, range_m, *seen in zip(prns, ranges_m, *(values.tolist() for values in sky))
        ]
        return [self._describe(time_s, self._origin_ms, solution, observations)]

    def _describe(
        self, time_s: float, origin_ms: int, solution: Solution, observations: list[Observation]
    ) -> Fix:
        if self._recording_origin_s is None:
            self._recording_origin_s = round(origin_ms / 1000 - solution.clock_bias_s)
        week, tow_ms = divmod(origin_ms, WEEK_MS)
        weeks, tow_s = divmod(tow_ms / 1000 + time_s - solution.clock_bias_s, WEEK_S)
        week += int(weeks)
        whole_s, part_s = divmod(self._recording_origin_s, 1)
        ahead_s = (1000 * int(whole_s) - origin_ms) / 1000 + round(part_s, 6)
        where = solution.position
        return Fix(
            time_s=time_s,
            lat_deg=where.lat_deg,
            lon_deg=where.lon_deg,
            height_m=where.height_m,
            velocity_enu_mps=solution.velocity_enu_mps.tolist(),
            satellites=int(solution.used.sum()),
            gps_week=week,
            tow_s=tow_s,
            utc=utc_of(week * WEEK_S + tow_s, self._leap_s),
            clock_bias_s=ahead_s + solution.clock_bias_s,
            clock_drift=solution.clock_drift,
            hdop=solution.hdop,
            pdop=solution.pdop,
            ionosphere_corrected=self.ionosphere is not None,
            observations=observations,
        )

    def _predict_offset_ms(
        self, ephemeris: Ephemeris, reading: Reading, time_s: float
    ) -> int | None:
        """Times a re-acquired satellite from the last fix, without waiting for two subframes."""
        if self._last is None or self._origin_ms is None or time_s - self._last[0] > _PREDICT_FOR_S:
            return None
        then_s, last = self._last
        since_origin_s = time_s - last.clock_bias_s - last.clock_drift * (time_s - then_s)
        flight_s = np.array([_TYPICAL_FLIGHT_MS / 1000])
        position, clock_s = Orbits([ephemeris]).at(
            self._origin_ms / 1000 + since_origin_s - flight_s
        )
        distance_m = np.linalg.norm(turned_by_earth(position, flight_s) - last.position.ecef_m())
        ms = 1000 * (since_origin_s - distance_m / LIGHT_MPS + clock_s[0] - reading.extra_s)
        if abs(ms - round(ms)) > 1000 * _PREDICTION_TOLERANCE_S:
            return None
        return (self._origin_ms + round(ms) - reading.period) % WEEK_MS
