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
from typing import Any

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.earth.position import Position
from widelane.gnss.integrity.reasons import Reason, Trust, joint_trust
from widelane.gnss.messages.broadcast import Broadcast
from widelane.gnss.navigation.aiding import predict_carriers
from widelane.gnss.navigation.band_input import BandInput
from widelane.gnss.navigation.bands import Combiner
from widelane.gnss.navigation.clock import Clock
from widelane.gnss.navigation.epoch import Epoch, Measurement, Solution
from widelane.gnss.navigation.fix import Fix, NoFix, Observation, Observed, quality_fields
from widelane.gnss.navigation.inspector import Inspector
from widelane.gnss.navigation.kalman import KalmanFilter
from widelane.gnss.navigation.timing import LastFix
from widelane.gnss.orbits.atmosphere import Ionosphere
from widelane.gnss.orbits.ephemeris import Ephemeris, Orbits
from widelane.gnss.orbits.navigation_file import NavigationFile
from widelane.gnss.orbits.time import WEEK_MS, WEEK_S, utc_of
from widelane.gnss.signals.catalogue import SignalChoice, choose_bands
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.tracking.aid import Aid, Carrier
from widelane.gnss.tracking.supervisor import Outlook
from widelane.settings.gnss import ELEVATION_MASK_DEG, FIX_INTERVAL_S, SIGNAL

_SAME_END_S = 0.1  # bands that end closer than this give no last fix from one alone
_AID_FOR_S = 10.0  # after a fix, for which it may aid the channels
_WARNING_INTERVAL_S = 600.0

_log = logging.getLogger("widelane")

Result = Fix | NoFix | Observed
_Measured = dict[BandInput, dict[SatelliteId, Measurement]]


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
        signal: The signals that the records are of, or their names joined by commas.
        l5_rate_hz: That of a second band, L5. Methods then take it as `band` 1, and L1 as 0.

    Attributes:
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
        signal: SignalChoice = SIGNAL.default,
        l5_rate_hz: float | None = None,
    ) -> None:
        self._clock = Clock(start, interval_ms=round(1000 * FIX_INTERVAL_S.check(interval_s)))
        fixed_position = fixed_position and fixed_position.checked()
        self._broadcast = Broadcast(navigation)
        near = fixed_position or (near and near.checked())
        self._bands = [
            BandInput(signals, band_rate_hz, self._broadcast, near, is_fixed=bool(fixed_position))
            for signals, band_rate_hz in choose_bands(signal, rate_hz, l5_rate_hz)
        ]
        self._combiner, self._filter = Combiner(), KalmanFilter(fixed_position)
        self._inspector = Inspector()
        self.no_fix: Reason | None = Reason.TOO_FEW
        self.withheld, self._era_changes = 0, 0
        self._warned_s: dict[Reason, float] = {}
        self._observes = observe
        self.set_elevation_mask(elevation_mask_deg)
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
        self._clock.set_radio(clock_s - sample / Fraction(self._bands[0].rate_hz))

    def set_trust(self, trust: Trust, band: int = 0) -> None:
        """Say what the tests of the signals allow from now on.

        Args:
            trust: Their verdict.
            band: Whose signals they are.
        """
        self._bands[band].trust = trust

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

    def aids(
        self, time_s: float, carriers: dict[SatelliteId, Carrier], band: int = 0
    ) -> dict[SatelliteId, Aid]:
        """What the channels' carriers should be doing, as far as a recent fix tells.

        Args:
            time_s: When, from the first sample.
            carriers: What they are doing then.
            band: Whose channels they are.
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
            carrier_hz=self._bands[band].signals.carrier_hz,
        )

    def outlook(
        self, time_s: float, carriers: dict[SatelliteId, Carrier], band: int = 0
    ) -> Outlook:
        """Where the satellites that have no channel should be, as far as a recent fix tells.

        Args:
            time_s: When, from the first sample.
            carriers: What the channels are doing then.
            band: Whose channels they are.
        """
        in_view = self.sky(time_s)[0]
        unheard = dict.fromkeys(in_view, Carrier(False, False, 0.0, 0.0))
        aids = self.aids(time_s, unheard | carriers, band)
        if not aids or self.origin_s is None:
            return Outlook({}, set())
        gps_s = self.origin_s + time_s
        known = {key for key, each in self.ephemerides.items() if each.covers(gps_s)}
        return Outlook({key: aids[key].doppler_hz for key in in_view}, known - set(in_view))

    def process(self, records: np.ndarray, end_sample: int, band: int = 0) -> list[Result]:
        """Take a batch of records, and return the fixes that are ready.

        A fix waits for the 50 ms after it.

        Args:
            records: Those of a Correlations, in time order for each satellite.
            end_sample: All records that end before this sample have now been given.
            band: Whose records they are.
        """
        self._bands[band].channels.add(records)
        self._bands[band].end_sample = end_sample
        return self._advance()

    def flush(self, band: int | None = None) -> list[Result]:
        """Finish the input, and return the fixes that were waiting.

        Args:
            band: The one that has ended, if the other goes on.
        """
        for each in self._bands if band is None else [self._bands[band]]:
            each.has_ended = True
        return self._advance()

    def _advance(self) -> list[Result]:
        """Take every epoch whose records have come, from all bands that still run."""
        clock = self._clock
        results: list[Result] = []
        running = [band for band in self._bands if not band.has_ended]
        last_s = max(band.end_s for band in self._bands)
        awaited = running or [band for band in self._bands if band.end_s > last_s - _SAME_END_S]
        while True:
            time_s = clock.time_s(clock.next_epoch_ms())
            if not all(band.has_reached(time_s) for band in awaited):
                return results
            clock.go_to_next_epoch()
            for band in self._bands:
                band.advance(time_s, clock)
            if self._broadcast.era.changes != self._era_changes:
                self._era_changes, self._last = self._broadcast.era.changes, None
                self._inspector.forget_track()
            results += self._take_epoch(time_s)
            # A long gap has very many epochs without records.
            bands = [band for band in self._bands if band in awaited or band.readings]
            clock.skip_towards(1000 * min(band.next_record_s() for band in bands))

    def _take_epoch(self, time_s: float) -> list[Result]:
        trust = joint_trust([band.trust for band in self._bands])
        if trust.doubt:
            self._inspector.note_doubt(time_s)
        clock_ms, measured = self._measure(time_s)
        results: list[Result] = []
        if self._clock.may_fix:
            outcome = self._try_for_fix(measured, time_s, clock_ms) if measured else Reason.TOO_FEW
            if not isinstance(outcome, Reason):
                self.no_fix = None
                return [outcome] if outcome else []
            if any(band.trust.pulled for band in self._bands) and not outcome.withholds:
                outcome = Reason.UNCHECKED
            reason = self.no_fix = trust.doubt or outcome
            if self._clock.is_on_interval:
                self._count_withheld(reason, time_s)
                results.append(NoFix(time_s, reason))
        if not self._observes:
            return []
        has_jumped = self.no_fix in (Reason.POSITION_JUMP, Reason.CLOCK_JUMP)
        observed = None if has_jumped else self._observe_without_fix(time_s)
        return [*results, observed] if observed else results

    def _measure(self, time_s: float) -> tuple[int, _Measured]:
        """A rough time, and the measurements of each band that has any."""
        clocks_ms, measured = [], {}
        for index, band in enumerate(self._bands):
            healthy = band.timer.time(
                band.readings,
                time_s,
                origin_s=self.origin_s,
                last=self._last,
                clock_ms=self._clock.now_ms,
                break_s=band.channels.break_s,
                delay_s=self._combiner.l5_delay_m / LIGHT_MPS if index else 0.0,
            )
            if timed := band.measure(healthy):
                clocks_ms.append(timed[0])
                measured[band] = timed[1]
        return clocks_ms[0] if clocks_ms else 0, measured

    def _try_for_fix(
        self, measured: _Measured, time_s: float, clock_ms: int
    ) -> Fix | Reason | None:
        """None if there is a good solution, and no fix is due."""
        ranges = self._combiner.combine(
            {band.signals.carrier_hz: each for band, each in measured.items()},
            time_s=time_s,
            clock_ms=clock_ms,
            break_s=max(band.channels.break_s for band in self._bands),
            modelled_m=self._filter.ionosphere_m,
        )
        if ranges is None:
            return Reason.RANGES
        epoch = Epoch(time_s, clock_ms, ranges, self.ionosphere, self._combiner.is_combining)
        solution = self._filter.estimate(epoch)
        if solution is Reason.RANGES:
            self._inspector.note_disagreement(epoch)
        if isinstance(solution, Reason):
            return solution
        verdict = self._inspector.inspect(
            epoch,
            solution,
            joint_trust([band.trust for band in measured]),
            elapsed_ms=self._clock.elapsed_ms,
            gap_s=max(band.channels.gap_s for band in self._bands),
        )
        if isinstance(verdict, Reason):
            return verdict
        return self._follow(measured, epoch, solution, verdict)

    def _count_withheld(self, reason: Reason, time_s: float) -> None:
        if not reason.withholds:
            return
        self.withheld += 1
        if time_s >= self._warned_s.get(reason, -math.inf) + _WARNING_INTERVAL_S:
            self._warned_s[reason] = time_s
            _log.warning("fixes are withheld from %.0f s: %s", time_s, reason.text)

    def _follow(
        self,
        measured: _Measured,
        epoch: Epoch,
        solution: Solution,
        protection_m: list[float] | None,
    ) -> Fix | None:
        """Keep the receiver's clock to a solution, and return it as a fix if one is due."""
        clock, time_s = self._clock, epoch.time_s
        break_s = min(band.channels.break_s for band in measured)
        is_first = self._last is None or self._last.time_s <= break_s
        is_first |= clock.observing_ms != clock.now_ms
        if is_first:
            clock.set(epoch.clock_ms - round(1000 * solution.clock_bias_s))
        bias_s = solution.clock_bias_s + (clock.now_ms - epoch.clock_ms) / 1000
        # Observing fixes each new carrier's whole cycles, so it is done at every epoch.
        places = {satellite: index for index, satellite in enumerate(epoch.ranges)}
        observations = [
            band.observe(
                key, each.reading, each.transmit_ms, clock, **_of_fix(solution, places.get(key))
            )
            for band, measurements in measured.items()
            for key, each in measurements.items()
        ]
        fix = None
        if is_first or clock.is_on_interval:
            fix = self._describe(epoch, solution, observations, protection_m, bias_s)
        gps_s, date_s = clock.now_ms / 1000 - bias_s, clock.date_s(time_s)
        if self._last is None and date_s is not None and abs(date_s - gps_s) > WEEK_S:
            dates = utc_of(date_s).date(), utc_of(gps_s).date()
            _log.warning("the recording is dated %s, and the satellites say %s", *dates)
        state = replace(solution, clock_bias_s=clock.keep_near_gps_time(bias_s))
        self._last = LastFix(time_s, gps_s, state)
        return fix

    def _observe_without_fix(self, time_s: float) -> Observed | None:
        """The channels that have their time, once an orbit or the date has told the week."""
        heard = [key for band in self._bands for key in band.readings if key in self.ephemerides]
        rough_s = self.ephemerides[heard[0]].toe if heard else self.origin_s
        if rough_s is None:
            return None
        timed = {band: each for band in self._bands if (each := band.timed(rough_s))}
        if not timed:
            return None
        clock, clock_ms = self._clock, next(iter(timed.values())).clock_ms
        clock.observe_roughly(clock_ms)
        if not clock.is_observing:
            return None
        observations = [
            band.observe(satellite, band.readings[satellite].reading, transmit_ms, clock)
            for band, each in timed.items()
            for satellite, transmit_ms in each.transmit_ms.items()
        ]
        news = self._news(observations, clock_ms / 1000)
        return Observed(time_s, observations, clock.observing_ms, news)

    def _news(self, observations: list[Observation], gps_s: float) -> NavigationFile | None:
        signals = {each.name: each for band in self._bands for each in band.signals}
        observed = ((each.satellite_id, signals[each.signal]) for each in observations)
        return self._broadcast.news(observed, gps_s)

    def _describe(
        self,
        epoch: Epoch,
        solution: Solution,
        observations: list[Observation],
        protection_m: list[float] | None,
        bias_s: float,
    ) -> Fix:
        """`bias_s` is that of the receiver's clock."""
        now_ms, time_s = self._clock.now_ms, epoch.time_s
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
            ionosphere_corrected=self.ionosphere is not None or epoch.is_combined,
            observations=observations,
            epoch_ms=now_ms,
            navigation=self._news(observations, gps_s),
            velocity_sigma_mps=math.sqrt(solution.noise[4:7, 4:7].trace()),
            date_is_guess=broadcast.era.is_guess,
            **quality_fields(observations, solution.covariance_m2, protection_m),
        )


def _of_fix(solution: Solution, index: int | None) -> dict[str, Any]:
    """What a solution tells of the observations of one of its satellites."""
    names = ("azimuth_deg", "elevation_deg", "residual_m", "used")
    return {} if index is None else {name: getattr(solution, name).item(index) for name in names}
