"""Correlator records to fixes, at epochs fixed by the samples alone.

At each epoch the channels are read and given their times of transmission, which makes an Epoch.
The filter turns that into a state. If that passes its tests, it steers the receiver's clock and
becomes a Fix.
"""

import logging
import math
from dataclasses import replace
from datetime import datetime
from fractions import Fraction

import numpy as np

from widelane.gnss.integrity.reasons import Reason, Trust
from widelane.gnss.messages.broadcast import Broadcast
from widelane.gnss.navigation.aiding import predict_carriers
from widelane.gnss.navigation.channels import ChannelReading, Channels
from widelane.gnss.navigation.clock import Clock
from widelane.gnss.navigation.epoch import Epoch, Measurement, Reading, Solution
from widelane.gnss.navigation.fix import Fix, NoFix, Observation, Observed, quality_fields
from widelane.gnss.navigation.inspector import Inspector
from widelane.gnss.navigation.kalman import KalmanFilter
from widelane.gnss.navigation.timing import LastFix, Timer
from widelane.gnss.orbits.atmosphere import Ionosphere
from widelane.gnss.orbits.earth import Position
from widelane.gnss.orbits.ephemeris import Ephemeris, Orbits
from widelane.gnss.orbits.navigation_file import NavigationFile
from widelane.gnss.orbits.paths import TYPICAL_FLIGHT_S
from widelane.gnss.orbits.time import WEEK_MS, WEEK_S, nearest, utc_of
from widelane.gnss.signals.catalogue import as_signal
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.signals.signal import Signal
from widelane.gnss.tracking.aid import Aid, Carrier
from widelane.settings.gnss import ELEVATION_MASK_DEG, FIX_INTERVAL_S, SIGNAL

_FLIGHT_SPREAD_MS = 25  # from the zenith to the horizon is 19 ms, and satellites' clocks add 2
_AID_FOR_S = 10.0  # and for which it may aid the channels
_LOOK_AHEAD_S = 0.05  # for a break just before the epoch to show, and for Dopplers without lag
_WARNING_INTERVAL_S = 600.0
_log = logging.getLogger("widelane")

Result = Fix | NoFix | Observed


class Navigator:
    """Decodes the navigation message, and solves for position, velocity and time.

    Args:
        rate_hz: The sample rate.
        interval_s: After the first, fixes fall on its multiples in GPS time.
        elevation_mask_deg: Lower satellites are left out of a fix.
        start: The time of the first sample. It settles the week, and shortens the wait for a fix.
        navigation: Orbits from a file, which spare the wait for the satellites' own.
        near: A rough position, which helps `navigation`.
        fixed_position: A known position. Only the time is then solved for, which one satellite
            gives.
        observe: Whether to give a NoFix, and an Observed if there is one, in place of each fix that
            is due and cannot be had.
        signal: The signal that the records are of, or its name.

    Attributes:
        trust: What the tests of the signals allow it to use. Its owner keeps this up to date.
        no_fix: Why the last epoch gave no fix, or None if it gave one.
        withheld: How many fixes have been withheld, as they failed a test.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        interval_s: float = FIX_INTERVAL_S.default,
        elevation_mask_deg: float = ELEVATION_MASK_DEG.default,
        start: datetime | None = None,
        navigation: NavigationFile | None = None,
        near: Position | None = None,
        fixed_position: Position | None = None,
        observe: bool = False,
        signal: Signal | str = SIGNAL.default,
    ) -> None:
        self._signal = as_signal(signal)
        self._rate_hz = self._signal.check_rate(rate_hz)
        self._clock = Clock(start, interval_ms=round(1000 * FIX_INTERVAL_S.check(interval_s)))
        fixed_position = fixed_position and fixed_position.checked()
        self._channels = Channels(self._signal, self._rate_hz)
        self._broadcast = Broadcast(self._signal, navigation)
        near = fixed_position or (near and near.checked())
        self._timer = Timer(self._signal, self._broadcast, near, is_fixed=bool(fixed_position))
        self._filter = KalmanFilter(self._signal, fixed_position)
        self._inspector, self.trust = Inspector(), Trust()
        self.no_fix: Reason | None = Reason.TOO_FEW
        self.withheld, self._era_changes = 0, 0
        self._warned_s: dict[Reason, float] = {}
        self._observes = observe
        self.set_elevation_mask(elevation_mask_deg)
        self._end_sample = 0
        self._look_ahead = round(_LOOK_AHEAD_S * self._rate_hz)
        self._last: LastFix | None = None

    def set_elevation_mask(self, elevation_mask_deg: float) -> None:
        """Change the mask for later fixes.

        Args:
            elevation_mask_deg: Lower satellites are left out of a fix.
        """
        self._filter.elevation_mask_deg = ELEVATION_MASK_DEG.check(elevation_mask_deg)

    def set_radio_clock(self, clock_s: Fraction, sample: int) -> None:
        """Say what the radio's clock read at a sample. A fix's `clock_bias_s` is then against it.

        Args:
            clock_s: Its reading, as Unix time or from any origin.
            sample: The index of that sample.
        """
        self._clock.set_radio(clock_s - sample / Fraction(self._rate_hz))

    @property
    def ephemerides(self) -> dict[SatelliteId, Ephemeris]:
        """The orbits in use."""
        return self._broadcast.ephemerides

    @property
    def ionosphere(self) -> Ionosphere | None:
        """The broadcast model, once it is known."""
        return self._broadcast.ionosphere

    @property
    def has_fixed(self) -> bool:
        """Whether there has been a fix."""
        return self._last is not None

    @property
    def origin_s(self) -> float | None:
        """The GPS time of the first sample: by the last fix, or else as given."""
        if self._last:
            return self._last.gps_s - self._last.time_s
        return None if self._clock.radio_origin_s is None else float(self._clock.radio_origin_s)

    def sky(self, time_s: float) -> tuple[list[SatelliteId], np.ndarray, np.ndarray]:
        """The known satellites that are in view, with their azimuths and elevations in degrees.

        Args:
            time_s: When, from the first sample.
        """
        if self._last is None or self.origin_s is None:
            return [], np.empty(0), np.empty(0)
        where, gps_s = self._last.state.position, self.origin_s + time_s
        known = [each for each in self.ephemerides.values() if each.covers(gps_s)]
        towards_m = Orbits(known).at(np.array(gps_s))[0] - where.ecef_m()
        azimuth_deg, elevation_deg = np.degrees(where.look_angles(towards_m))
        up = np.flatnonzero(elevation_deg > 0)
        return [known[index].satellite_id for index in up], azimuth_deg[up], elevation_deg[up]

    def aids(self, time_s: float, carriers: dict[SatelliteId, Carrier]) -> dict[SatelliteId, Aid]:
        """What the channels' carriers should be doing, as far as a recent fix tells.

        Args:
            time_s: When, from the first sample.
            carriers: What they are doing then.
        """
        last = self._last
        known = [self.ephemerides[each] for each in carriers if each in self.ephemerides]
        if not (last and known) or time_s - last.time_s > _AID_FOR_S:
            return {}
        age_s = time_s - last.time_s
        return predict_carriers(
            carriers,
            known,
            state=last.state,
            age_s=age_s,
            gps_s=last.gps_s + age_s,
            carrier_hz=self._signal.carrier_hz,
        )

    def process(self, records: np.ndarray, end_sample: int) -> list[Result]:
        """Take a batch of records, and return the fixes that are ready.

        A fix waits for the 50 ms after it.

        Args:
            records: Those of a Correlations, in time order for each satellite.
            end_sample: All records that end before this sample have now been given.
        """
        self._channels.add(records)
        self._end_sample = end_sample
        return self._advance(wait=self._look_ahead)

    def flush(self) -> list[Result]:
        """Finish the input, and return the fixes that were waiting."""
        return self._advance(wait=0)

    def _advance(self, wait: int) -> list[Result]:
        """Take every epoch whose records, and those of `wait` samples more, have come."""
        clock, channels = self._clock, self._channels
        fixes: list[Result] = []
        while True:
            time_s = clock.time_s(clock.next_epoch_ms())
            whole, fraction = divmod(time_s * self._rate_hz, 1)
            sample = int(whole)
            if sample + wait > self._end_sample:
                return fixes
            look_ahead = min(self._look_ahead, self._end_sample - sample)
            clock.go_to_next_epoch()
            # A period that ends within a sample of the epoch may not have been reported yet.
            for satellite, frame in channels.advance(sample - 1, look_ahead, time_s):
                if self.trust.allows(satellite):
                    self._broadcast.read(satellite, frame, time_s, clock.date_s(time_s))
            if self._broadcast.era.changes != self._era_changes:
                self._era_changes, self._last = self._broadcast.era.changes, None
                self._inspector.forget_track()
            readings = channels.read(time_s, sample, fraction, is_spoofed=self.trust.may_leak)
            fixes += self._take_epoch(readings, time_s)

            # A long gap has very many epochs without records.
            next_sample = channels.next_sample(self._end_sample - wait)
            clock.skip_towards(1000 * next_sample / self._rate_hz)

    def _take_epoch(
        self, channels: dict[SatelliteId, ChannelReading], time_s: float
    ) -> list[Result]:
        channels = {key: each for key, each in channels.items() if self.trust.allows(key)}
        if self.trust.doubt:
            self._inspector.note_doubt(time_s)
        self._timer.follow(self.trust, time_s)
        healthy = self._timer.time(
            channels,
            time_s,
            origin_s=self.origin_s,
            last=self._last,
            clock_ms=self._clock.now_ms,
            break_s=self._channels.break_s,
        )
        epoch = self._form_epoch(healthy, time_s)
        results: list[Result] = []
        if self._clock.may_fix:
            outcome = self._try_for_fix(epoch) if epoch else Reason.TOO_FEW
            if not isinstance(outcome, Reason):
                self.no_fix = None
                return [outcome] if outcome else []
            if self.trust.pulled and not outcome.withholds:
                outcome = Reason.UNCHECKED
            reason = self.no_fix = self.trust.doubt or outcome
            if self._clock.is_on_interval:
                self._count_withheld(reason, time_s)
                results.append(NoFix(time_s, reason))
        if not self._observes:
            return []
        has_jumped = self.no_fix in (Reason.POSITION_JUMP, Reason.CLOCK_JUMP)
        observed = None if has_jumped else self._observe_without_fix(channels, time_s)
        return [*results, observed] if observed else results

    def _try_for_fix(self, epoch: Epoch) -> Fix | Reason | None:
        """None if there is a good solution, and no fix is due."""
        solution = self._filter.estimate(epoch)
        if solution is Reason.RANGES:
            self._inspector.note_disagreement(epoch)
        if isinstance(solution, Reason):
            return solution
        verdict = self._inspector.inspect(
            epoch,
            solution,
            self.trust,
            elapsed_ms=self._clock.elapsed_ms,
            gap_s=self._channels.gap_s,
        )
        if isinstance(verdict, Reason):
            return verdict
        return self._follow(epoch, solution, verdict)

    def _count_withheld(self, reason: Reason, time_s: float) -> None:
        if not reason.withholds:
            return
        self.withheld += 1
        if time_s >= self._warned_s.get(reason, -math.inf) + _WARNING_INTERVAL_S:
            self._warned_s[reason] = time_s
            _log.warning("fixes are withheld from %.0f s: %s", time_s, reason.text)

    def _form_epoch(
        self, channels: dict[SatelliteId, ChannelReading], time_s: float
    ) -> Epoch | None:
        """From the timed channels that have a valid orbit and agree on the time, if any do."""
        timed = {}
        for satellite, (framer, reading) in channels.items():
            if (week_ms := framer.transmit_ms(reading.period)) is not None:
                ephemeris = self.ephemerides[satellite]
                transmit_ms = int(nearest(week_ms, WEEK_MS, 1000 * ephemeris.toe))
                if ephemeris.covers(transmit_ms / 1000):
                    timed[satellite] = Measurement(reading, transmit_ms, ephemeris)
        if not timed:
            return None
        clock_ms, agreeing = _agree_on_time({key: m.transmit_ms for key, m in timed.items()})
        return Epoch(time_s, clock_ms, {each: timed[each] for each in agreeing}, self.ionosphere)

    def _follow(
        self, epoch: Epoch, solution: Solution, protection_m: list[float] | None
    ) -> Fix | None:
        """Keep the receiver's clock to a solution, and return it as a fix if one is due."""
        clock, time_s = self._clock, epoch.time_s
        is_first = self._last is None or self._last.time_s <= self._channels.break_s
        is_first |= clock.observing_ms != clock.now_ms
        if is_first:
            clock.set(epoch.clock_ms - round(1000 * solution.clock_bias_s))
        bias_s = solution.clock_bias_s + (clock.now_ms - epoch.clock_ms) / 1000
        # Observing fixes each new carrier's whole cycles, so it is done at every epoch.
        observations = [
            replace(
                self._observe(satellite, measurement.reading, measurement.transmit_ms),
                azimuth_deg=solution.azimuth_deg.item(index),
                elevation_deg=solution.elevation_deg.item(index),
                residual_m=solution.residual_m.item(index),
                used=solution.used.item(index),
            )
            for index, (satellite, measurement) in enumerate(epoch.measurements.items())
        ]
        fix = None
        if is_first or clock.is_on_interval:
            fix = self._describe(solution, observations, protection_m, time_s, bias_s)
        gps_s, date_s = clock.now_ms / 1000 - bias_s, clock.date_s(time_s)
        if self._last is None and date_s is not None and abs(date_s - gps_s) > WEEK_S:
            dates = utc_of(date_s).date(), utc_of(gps_s).date()
            _log.warning("the recording is dated %s, and the satellites say %s", *dates)
        state = replace(solution, clock_bias_s=clock.keep_near_gps_time(bias_s))
        self._last = LastFix(time_s, gps_s, state)
        return fix

    def _observe_without_fix(
        self, channels: dict[SatelliteId, ChannelReading], time_s: float
    ) -> Observed | None:
        """The channels that have their time, once an orbit or the date has told the week."""
        orbits = [self.ephemerides[each] for each in channels if each in self.ephemerides]
        rough_s = orbits[0].toe if orbits else self.origin_s
        if rough_s is None:
            return None
        sent_ms = {
            satellite: int(nearest(week_ms, WEEK_MS, 1000 * rough_s))
            for satellite, (framer, reading) in channels.items()
            if (week_ms := framer.transmit_ms(reading.period)) is not None
        }
        if not sent_ms:
            return None
        clock_ms, agreeing = _agree_on_time(sent_ms)
        clock = self._clock
        clock.observe_roughly(clock_ms)
        if not clock.is_observing:
            return None
        observations = [self._observe(s, channels[s].reading, sent_ms[s]) for s in agreeing]
        news = self._broadcast.news(agreeing, clock_ms / 1000)
        return Observed(time_s, observations, clock.observing_ms, news)

    def _observe(self, satellite: SatelliteId, reading: Reading, transmit_ms: int) -> Observation:
        """A reading against the receiver's clock, as it is without a fix."""
        observer = self._channels.observers[satellite]
        clock_ms = self._clock.observing_ms
        range_m, origin_ms = (
            reading.pseudorange_m(clock_ms - transmit_ms),
            clock_ms - self._clock.elapsed_ms,
        )
        return Observation(
            system=satellite.system,
            prn=satellite.number,
            pseudorange_m=range_m,
            doppler_hz=reading.doppler_hz,
            carrier_cycles=observer.phase_cycles(reading, range_m, origin_ms),
            cn0_dbhz=reading.cn0_dbhz,
            lock_s=reading.lock_s,
            half_cycle_resolved=observer.framer.inverted is not None,
        )

    def _describe(
        self,
        solution: Solution,
        observations: list[Observation],
        protection_m: list[float] | None,
        time_s: float,
        bias_s: float,
    ) -> Fix:
        """`bias_s` is that of the receiver's clock."""
        now_ms = self._clock.now_ms
        # The week is split off first, as a float64 holds all of GPS time only to 0.2 µs.
        week, clock_tow_ms = divmod(now_ms, WEEK_MS)
        carried_weeks, tow_s = divmod(clock_tow_ms / 1000 - bias_s, WEEK_S)
        if tow_s == WEEK_S:  # by rounding
            carried_weeks, tow_s = carried_weeks + 1, 0.0
        week += int(carried_weeks)
        gps_s, broadcast = week * WEEK_S + tow_s, self._broadcast
        # The recording's date was turned into GPS time with the table of leap seconds.
        untabled_s = broadcast.untabled_leap_s(gps_s - time_s) if self._clock.is_dated else 0
        return Fix(
            time_s=time_s,
            lat_deg=solution.position.lat_deg,
            lon_deg=solution.position.lon_deg,
            height_m=solution.position.height_m,
            velocity_enu_mps=solution.velocity_enu_mps.tolist(),
            gps_week=week,
            tow_s=tow_s,
            utc=utc_of(gps_s, broadcast.leap_s(gps_s)),
            clock_bias_s=self._clock.radio_ahead_s() + untabled_s + bias_s,
            clock_drift=solution.clock_drift,
            hdop=solution.hdop,
            pdop=solution.pdop,
            ionosphere_corrected=self.ionosphere is not None,
            observations=observations,
            epoch_ms=now_ms,
            navigation=broadcast.news((each.satellite_id for each in observations), gps_s),
            velocity_sigma_mps=math.sqrt(solution.noise[4:7, 4:7].trace()),
            date_is_guess=broadcast.era.is_guess,
            **quality_fields(observations, solution.covariance_m2, protection_m),
        )


def _agree_on_time(transmit_ms: dict[SatelliteId, int]) -> tuple[int, list[SatelliteId]]:
    """A rough time of arrival, and the satellites whose times of transmission fit it."""
    median_ms = sorted(transmit_ms.values())[len(transmit_ms) // 2]
    agreeing = [key for key, ms in transmit_ms.items() if abs(ms - median_ms) <= _FLIGHT_SPREAD_MS]
    return median_ms + round(1000 * TYPICAL_FLIGHT_S), agreeing
