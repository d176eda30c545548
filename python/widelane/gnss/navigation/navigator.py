"""Correlator records to observations and fixes, at epochs fixed by the samples alone."""

import logging
import math
from dataclasses import dataclass, replace
from datetime import datetime
from fractions import Fraction
from itertools import pairwise

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.errors import InputError, check_range
from widelane.gnss.formats.rinex_reader import NavigationFile
from widelane.gnss.messages.broadcast import Broadcast
from widelane.gnss.messages.framing import WEEK_MS
from widelane.gnss.navigation import timing
from widelane.gnss.navigation.breaks import BreakDetector
from widelane.gnss.navigation.clock import Clock
from widelane.gnss.navigation.fix import Fix, Observation
from widelane.gnss.navigation.observer import Observer, Reading
from widelane.gnss.navigation.solver import Solution, solve_position
from widelane.gnss.orbits.earth import Ionosphere, Position
from widelane.gnss.orbits.ephemeris import VALID_S, Ephemeris, Orbits
from widelane.gnss.orbits.paths import TYPICAL_FLIGHT_S
from widelane.gnss.orbits.time import WEEK_S, nearest, utc_of
from widelane.gnss.signals.signal import L1CA, Signal, as_signal
from widelane.gnss.tracking.correlations import RECORD, record_bytes

_FLIGHT_SPREAD_MS = 25  # ranges and satellite clocks together
_PREDICT_FOR_S = 120.0
_LONGEST_STEP_MS = 1000
_LOOK_AHEAD_S = 0.02  # for a break just before the epoch to show
_SETTLING_S = 10.0  # of the code loops after a break
_LARGEST_BIAS_S = 0.6e-3
_MISFITS_TO_WARN = 5
_log = logging.getLogger("widelane")


@dataclass(frozen=True)
class _Last:
    time_s: float
    gps_s: float
    solution: Solution


class Navigator:
    """Decodes LNAV or CNAV, and solves at each multiple of `interval_s` in GPS time.

    `start` is the first sample's time. `navigation` spares the wait for ephemerides, and `near`
    helps it. At a `fixed_position` only the time is solved for, which one satellite gives.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        interval_s: float = 1.0,
        elevation_mask_deg: float = 10.0,
        start: datetime | None = None,
        navigation: NavigationFile | None = None,
        near: Position | None = None,
        fixed_position: Position | None = None,
        signal: Signal | str = L1CA,
    ) -> None:
        self._signal = signal = as_signal(signal)
        self._rate_hz = signal.check_rate(rate_hz)
        interval_s = check_range("the fix interval in seconds", interval_s, 0.01, 3600)
        self._interval_ms = round(1000 * interval_s)
        self.set_elevation_mask(elevation_mask_deg)
        self._fixed = fixed_position and fixed_position.checked()
        self._near = self._fixed or (near and near.checked())
        self._clock = Clock(start)
        self._broadcast = Broadcast(signal, navigation)
        self._detector = BreakDetector(self._rate_hz * signal.period_s, signal.period_s)
        self._observers: dict[int, Observer] = {}
        self._waiting: list[np.ndarray] = [record_bytes(np.empty(0, RECORD))]
        self._elapsed_ms = 0  # at the last step
        self._end_sample = self._inspected = 0
        self._last: _Last | None = None
        self._break_s = -math.inf
        self._misfits = 0

    def set_elevation_mask(self, elevation_mask_deg: float) -> None:
        self._mask_deg = check_range("elevation_mask_deg", elevation_mask_deg, -90, 90)

    def set_radio_clock(self, clock_s: Fraction, sample: int) -> None:
        """Say what the radio's clock read at a sample; `clock_bias_s` is then against it."""
        self._clock.set_radio(clock_s - sample / Fraction(self._rate_hz))

    @property
    def ephemerides(self) -> dict[int, Ephemeris]:
        return self._broadcast.ephemerides

    @property
    def ionosphere(self) -> Ionosphere | None:
        return self._broadcast.ionosphere

    @property
    def has_fixed(self) -> bool:
        return self._last is not None

    @property
    def origin_s(self) -> float | None:
        """The GPS time of the first sample: by the last fix, or else as given."""
        if self._last:
            return self._last.gps_s - self._last.time_s
        return None if self._clock.radio_origin_s is None else float(self._clock.radio_origin_s)

    def sky(self, time_s: float) -> tuple[list[int], np.ndarray, np.ndarray]:
        """The PRNs, azimuths and elevations, in degrees, of the known satellites in view."""
        if self._last is None or self.origin_s is None:
            return [], np.empty(0), np.empty(0)
        where, gps_s = self._last.solution.position, self.origin_s + time_s
        known = [e for e in self.ephemerides.values() if abs(e.toe - gps_s) <= VALID_S]
        towards = Orbits(known).at(np.array(gps_s))[0] - where.ecef_m()
        azimuth, elevation = np.degrees(where.look_angles(towards))
        up = elevation > 0
        return [e.prn for e, seen in zip(known, up) if seen], azimuth[up], elevation[up]

    def process(self, records: np.ndarray, end_sample: int) -> list[Fix]:
        """Take the records that end before `end_sample`, in time order for each satellite.

        A fix waits for the 20 ms after it.
        """
        if records.dtype != RECORD or records.ndim != 1:
            raise InputError("records must be those of a Correlations")
        self._waiting.append(record_bytes(records).copy())
        self._end_sample = end_sample
        return self._advance(round(_LOOK_AHEAD_S * self._rate_hz))

    def flush(self) -> list[Fix]:
        """Finish the input."""
        return self._advance(0)

    def _advance(self, ahead: int) -> list[Fix]:
        fixes: list[Fix] = []
        while True:
            to_epoch_ms = -((self._clock.origin_ms or 0) + self._elapsed_ms) % self._interval_ms
            elapsed_ms = self._elapsed_ms + min(to_epoch_ms or self._interval_ms, _LONGEST_STEP_MS)
            time_s = self._clock.time_s(elapsed_ms)
            sample, fraction = divmod(time_s * self._rate_hz, 1)
            if sample + ahead > self._end_sample:
                return fixes
            self._elapsed_ms = elapsed_ms
            # A period that ends within a sample of the epoch may not have been reported yet.
            self._decode(int(sample) - 1, ahead, time_s)
            fixes += self._fix(time_s, int(sample), fraction)
            self._skip_silence(ahead)

    def _skip_silence(self, ahead: int) -> None:
        """Pass over whole steps that have no records, of which a long gap has very many."""
        samples = self._waiting[0].view(RECORD)["sample"]
        idle_ms = 1000 * samples.min(initial=self._end_sample - ahead) / self._rate_hz
        stride_ms = math.lcm(self._interval_ms, _LONGEST_STEP_MS)
        self._elapsed_ms += max(int(idle_ms - self._elapsed_ms) // stride_ms - 1, 0) * stride_ms

    def _decode(self, before_sample: int, ahead: int, time_s: float) -> None:
        rows = np.concatenate(self._waiting)
        samples = rows.view(RECORD)["sample"][:, 0].copy()
        new = (samples >= self._inspected) & (samples < before_sample + ahead)
        self._inspected = max(before_sample + ahead, self._inspected)
        records = rows.take(np.flatnonzero(new), axis=0).view(RECORD)[:, 0]
        if (broken := self._detector.find(records, self._inspected)) is not None:
            self._start_again(time_s)
            rows, samples = rows[samples >= broken], samples[samples >= broken]
        due = samples < before_sample
        self._waiting = [rows[~due]]
        chosen = np.flatnonzero(due)
        order = np.argsort(rows.view(RECORD)["prn"][chosen, 0].astype(np.uint8), kind="stable")
        records = rows.take(chosen[order], axis=0).view(RECORD)[:, 0]
        breaks = np.flatnonzero((np.diff(records["prn"]) != 0) | (np.diff(records["period"]) != 1))
        for first, last in pairwise([0, *(breaks + 1), len(records)] if len(records) else []):
            run = records[first:last]
            prn, period = int(run[0]["prn"]), int(run[0]["period"])
            if prn not in self._observers or not self._observers[prn].continues_with(run[0]):
                self._observers[prn] = Observer(prn, period, self._rate_hz, self._signal)
            for frame in self._observers[prn].process(run):
                self._broadcast.read(prn, frame, time_s, self._clock.date)
        if any(observer.framer.slipped for observer in self._observers.values()):
            self._start_again(time_s)

    def _start_again(self, time_s: float) -> None:
        if time_s - self._break_s > _SETTLING_S:
            _log.warning(
                "the signals break off near %.0f s, as when samples are dropped without a tag; "
                "there is no fix until the time is found again",
                time_s,
            )
        self._observers, self._break_s = {}, time_s

    def _read(self, time_s: float, sample: int, fraction: float) -> timing.Channels:
        """The usable channels, as many as possible of them timed."""
        settling = time_s < self._break_s + _SETTLING_S
        channels = {
            prn: (observer.framer, reading)
            for prn, observer in sorted(self._observers.items())
            if (reading := observer.read(sample, fraction, settling))
        }
        broadcast, last = self._broadcast, self._last
        rough_s = None if self.origin_s is None else self.origin_s + time_s
        for framer, reading in channels.values():
            if rough_s is not None and (framer.offset_ms is None or framer.inverted is None):
                timing.by_header(framer, reading, rough_s)
        sent_ms = [f.offset_ms + r.period for f, r in channels.values() if f.offset_ms is not None]
        if sent_ms and last is None and broadcast.middle_s is not None:
            broadcast.assist(nearest(sent_ms[0] / 1000, WEEK_S, rough_s or broadcast.middle_s))
        elif rough_s is not None:
            broadcast.assist(rough_s)

        known = self.ephemerides
        channels = {p: each for p, each in channels.items() if p in known and not known[p].health}
        untimed = {prn: each for prn, each in channels.items() if each[0].offset_ms is None}
        if untimed and last and max(self._break_s, time_s - _PREDICT_FOR_S) < last.time_s:
            then = last.solution
            bias_s = then.clock_bias_s + then.clock_drift * (time_s - last.time_s)
            now_ms = (self._clock.origin_ms or 0) + self._elapsed_ms
            timing.by_prediction(untimed, then.position, now_ms, bias_s, broadcast, self._signal)
        elif untimed and rough_s is not None:
            near, is_fixed = last.solution.position if last else self._near, bool(self._fixed)
            timing.by_geometry(channels, rough_s, near, is_fixed, broadcast, self._signal)
        return channels

    def _fix(self, time_s: float, sample: int, fraction: float) -> list[Fix]:
        readings: dict[int, Reading] = {}
        sent_ms: dict[int, int] = {}  # when the period now arriving left, from the GPS epoch
        for prn, (framer, reading) in self._read(time_s, sample, fraction).items():
            if framer.offset_ms is not None:
                toe = self.ephemerides[prn].toe
                ms = int(nearest(reading.period + framer.offset_ms, WEEK_MS, 1000 * toe))
                if abs(ms / 1000 - toe) <= VALID_S:
                    readings[prn], sent_ms[prn] = reading, ms
        if not readings:
            return []

        middle_ms = sorted(sent_ms.values())[len(sent_ms) // 2]
        prns = [prn for prn in readings if abs(sent_ms[prn] - middle_ms) <= _FLIGHT_SPREAD_MS]

        def ranges_m(now_ms: int) -> list[float]:
            return [LIGHT_MPS * ((now_ms - sent_ms[p]) / 1000 - readings[p].extra_s) for p in prns]

        guess_ms = middle_ms + round(1000 * TYPICAL_FLIGHT_S)
        solution = solve_position(
            [self.ephemerides[prn] for prn in prns],
            ranges_m(guess_ms),
            receiver_gps_s=guess_ms / 1000,
            dopplers_hz=[readings[prn].doppler_hz for prn in prns],
            cn0_dbhz=[readings[prn].cn0_dbhz for prn in prns],
            ionosphere=self.ionosphere,
            elevation_mask_deg=self._mask_deg,
            near=self._last.solution.position if self._last else None,
            fixed_position=self._fixed,
            signal=self._signal,
        )
        self._misfits = 0 if solution else self._misfits + (len(prns) > 2)
        if self._fixed and self._misfits == _MISFITS_TO_WARN:
            _log.warning("the satellites do not fit the fixed position: check it, and its height")
        if solution is None:
            return []

        clock, is_first = self._clock, self._last is None or self._last.time_s <= self._break_s
        if clock.origin_ms is None or is_first:
            clock.origin_ms = guess_ms - round(1000 * solution.clock_bias_s) - self._elapsed_ms
        now_ms = clock.origin_ms + self._elapsed_ms
        bias_s = solution.clock_bias_s + (now_ms - guess_ms) / 1000
        sky = solution.azimuth_deg, solution.elevation_deg, solution.residual_m, solution.used
        observations = [
            Observation(
                prn,
                range_m,
                readings[prn].doppler_hz,
                self._observers[prn].phase_cycles(readings[prn], range_m, clock.origin_ms),
                readings[prn].cn0_dbhz,
                readings[prn].lock_s,
                self._observers[prn].framer.inverted is not None,
                *seen,
            )
            for prn, range_m, *seen in zip(prns, ranges_m(now_ms), *(v.tolist() for v in sky))
        ]
        fixes = []
        if is_first or now_ms % self._interval_ms == 0:
            fixes.append(self._describe(time_s, now_ms, bias_s, solution, observations))
        step_ms = -round(1000 * bias_s) if abs(bias_s) > _LARGEST_BIAS_S else 0
        clock.origin_ms += step_ms
        self._elapsed_ms -= min(step_ms, 0) * (now_ms % self._interval_ms == 0)  # not twice
        stepped = replace(solution, clock_bias_s=bias_s + step_ms / 1000)
        self._last = _Last(time_s, now_ms / 1000 - bias_s, stepped)
        return fixes

    def _describe(
        self,
        time_s: float,
        now_ms: int,
        bias_s: float,
        solution: Solution,
        observations: list[Observation],
    ) -> Fix:
        week, tow_ms = divmod(now_ms, WEEK_MS)
        weeks, tow_s = divmod(tow_ms / 1000 - bias_s, WEEK_S)
        if tow_s == WEEK_S:  # by rounding
            weeks, tow_s = weeks + 1, 0.0
        week += int(weeks)
        return Fix(
            time_s=time_s,
            **vars(solution.position),
            velocity_enu_mps=solution.velocity_enu_mps.tolist(),
            satellites=int(solution.used.sum()),
            gps_week=week,
            tow_s=tow_s,
            utc=utc_of(week * WEEK_S + tow_s, self._broadcast.leap_s),
            clock_bias_s=self._clock.radio_ahead_s() + bias_s,
            clock_drift=solution.clock_drift,
            hdop=solution.hdop,
            pdop=solution.pdop,
            ionosphere_corrected=self.ionosphere is not None,
            observations=observations,
            epoch_ms=now_ms,
            navigation=self._broadcast.news(each.prn for each in observations),
        )
