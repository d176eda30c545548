"""Looks over the array twice a second: reports threats, calibrates, and guides the beams."""

import logging
import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from widelane.array.direction import DirectionFinder
from widelane.array.geometry import check_positions, steering_vectors
from widelane.array.subspace import Subspaces
from widelane.array.weights import with_nulls
from widelane.dsp.rows import Gatherer, Rows
from widelane.errors import InputError
from widelane.gnss.acquisition.detection import Search
from widelane.gnss.integrity.guard import Guard
from widelane.gnss.navigation.navigator import Navigator
from widelane.gnss.signals.catalogue import BAND_NAMES
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.steering.learner import Learner
from widelane.gnss.steering.priors import (
    PriorState,
    SteeringPrior,
    better_steering,
    is_well_measured,
)
from widelane.gnss.steering.status import Status
from widelane.gnss.steering.table import SteeringTable
from widelane.gnss.steering.threats import (
    JammerReport,
    SpooferReport,
    clipped_share,
    discount_residue,
    level_dbfs,
    report_jammers,
    without_spoofers,
)
from widelane.gnss.tracking.bank import CorrelatorBank
from widelane.gnss.tracking.pipeline import INTERVAL_BLOCKS
from widelane.gnss.tracking.satellite import Satellite

_CLIP_TEST_BLOCKS = 2  # of each interval; the test sorts its samples, so it takes few
_WARNING_INTERVAL_S = 600.0
_log = logging.getLogger("widelane")


class Monitor:
    """Watches a bank. Without a `navigator` it only reports. Its settings are a Receiver's."""

    def __init__(
        self,
        bank: CorrelatorBank,
        guard: Guard,
        navigator: Navigator | None = None,
        *,
        positions_m: ArrayLike | None = None,
        steering_table: SteeringTable | None = None,
        learn_steering: SteeringTable | None = None,
    ) -> None:
        self._bank, self._navigator, self._table = bank, navigator, steering_table
        self._guard = guard
        self._positions_m = None if positions_m is None else check_positions(positions_m)
        self._finder = None
        if self._positions_m is not None:
            if (count := len(self._positions_m)) != bank.elements:
                raise InputError(f"there are {count} positions for {bank.elements} elements")
            self._finder = DirectionFinder(self._positions_m, carrier_hz=bank.band.centre_hz)
        if learn_steering is not None:
            learn_steering.check_matches("the steering table", bank.elements)
        self._band = BAND_NAMES[bank.band.centre_hz]
        self._learner = None if learn_steering is None else Learner(learn_steering, self._band)
        self._stored = SteeringPrior(
            "the steering table is not used, as it does not fit the satellites"
        )
        self._geometry = SteeringPrior(
            "the array is not calibrated, as its positions do not fit the satellites: check their "
            "order, and which way it faces"
        )
        self._run = 0  # of the table, from which the stored vectors are taken
        self._space = Subspaces(np.zeros((bank.elements, bank.elements)))  # at the last report
        self._excerpt = Gatherer(_CLIP_TEST_BLOCKS * bank.block_samples)
        self._warned_s: dict[str, float] = {}
        self._level_dbfs: float | None = None
        self._idle_elements: list[int] = []

    @property
    def needs_navigation(self) -> bool:
        """Whether the navigator has to be up to date before each report."""
        return any(each is not None for each in (self._finder, self._table, self._learner))

    @property
    def learned(self) -> int:
        """The number of vectors entered into the table."""
        return self._learner.entries if self._learner else 0

    def sample(self, rows: Rows) -> None:
        """Be shown every sample; the first after each report are kept for the clipping test."""
        if not self._excerpt.full:
            self._excerpt.fill(rows)

    def report(self, tracked: list[Satellite]) -> Status:
        """Look at the bank as it is now, check the priors, learn, and warn of what is wrong."""
        bank = self._bank
        time_s, covariance = bank.position / bank.rate_hz, bank.covariance()
        # The beams see what the filter leaves. Jammers are reported as the antennas receive them.
        received = self._space = filtered = Subspaces(covariance)
        if bank.filter:
            received = Subspaces(bank.filter.input_covariance() * bank.block_samples, covariance)
            discount_residue(received, filtered)
        hidden = received
        if bank.nulls:  # a null hides a part of each steering vector, as a jammer does
            hidden = self._space = Subspaces(with_nulls(covariance, bank.nulls))
        self._update_models(time_s)
        allowed = [each for each in tracked if self._guard.trust.allows(each.satellite_id)]
        measured = list(filter(is_well_measured, allowed))
        self._stored.check(measured, hidden)
        self._geometry.check(measured, hidden)
        spoofers = self._spoofers(filtered)
        excerpt = self._excerpt.take()
        if excerpt and len(excerpt[0]):
            self._level_dbfs = level_dbfs(excerpt)
        status = Status(
            sample=bank.position,
            time_s=time_s,
            satellites=tracked,
            jammers=without_spoofers(self._jammers(received), bank.nulls, filtered),
            spoofers=spoofers,
            spoofed_prns=sorted({prn for each in spoofers for prn in each.prns}),
            clipped=clipped_share(excerpt),
            level_dbfs=self._level_dbfs,
            calibration=self._geometry.calibration(),
            steering_table=None if self._table is None else self._stored.state.value,
            excised=bank.take_excised_share(),
            taps=bank.defence.taps,
            sample_offsets=list(bank.repairs.sample_offsets) or None,
            spectrum_inverted=bank.repairs.inverted,
        )
        if bank.filter:
            blanked = bank.filter.blanked_samples / (INTERVAL_BLOCKS * bank.block_samples)
            delays_s = (bank.filter.alignment.delays / bank.rate_hz).tolist()
            status = replace(
                status, blanked=blanked, channel_delays_s=delays_s if bank.filter.aligns else None
            )
        is_clean = not (status.jammers or spoofers or status.clipped)
        if self._learner and is_clean:
            self._learner.observe(time_s, tracked)
        if self._navigator and self._navigator.has_fixed:
            self.commit()
        self._warn(status)
        return status

    def commit(self) -> None:
        """Enter what has been learned into the table, if its time is known."""
        if self._learner and self._navigator and self._navigator.origin_s is not None:
            self._learner.commit(self._navigator.origin_s, self._navigator.ephemerides)

    def predictions(self) -> dict[SatelliteId, np.ndarray]:
        """Steering vectors from the priors that fit. A table knows the antennas, so it wins."""
        known = self._geometry.steering() | self._stored.steering()
        return {key: each for key, each in known.items() if key in self._bank.signals.senders}

    def steer(self, tracked: list[Satellite]) -> None:
        """Point the bank's beams by the priors, where that is better than their own steering."""
        predictions = self.predictions()
        for satellite in tracked:
            predicted = predictions.get(satellite.satellite_id)
            if predicted is None:
                continue
            steering = better_steering(satellite, predicted, self._space)
            if steering is not None:
                self._bank.set_steering(satellite.extended_prn, steering)

    def aimed(self, searches: list[Search]) -> list[Search]:
        """Searches of one beam for the satellites of `searches` whose direction may be known."""
        if self._bank.position == 0:  # there has been no report yet
            self._update_models(0.0)
        # An unchecked table may still be right, and a search that it misleads finds nothing.
        guesses = self._stored.models if self._stored.state is PriorState.UNCHECKED else {}
        known = {**guesses, **self.predictions()}
        return [
            Search([satellite], near_hz=search.near_hz, steering=known[satellite])
            for search in searches
            for satellite in search.satellites
            if satellite in known
        ]

    def _jammers(self, received: Subspaces) -> list[JammerReport]:
        """Those that the array sees, or else the one that is excised."""
        defence = self._bank.defence
        if defence.excision and defence.gain > 1:
            return [JammerReport(10 * math.log10(defence.gain - 1))]
        if self._bank.repairs.one_antenna:  # the noise that the channels share is no jammer
            return []
        return report_jammers(received, self._finder, self._geometry.gains)

    def _spoofers(self, space: Subspaces) -> list[SpooferReport]:
        reports, gains = [], self._geometry.gains
        for null in self._guard.nulls:
            place_deg = None
            if self._finder and gains is not None:
                place_deg = self._finder.locate(space, null.signature, gains)
            reports.append(
                SpooferReport(sorted(null.prns), "one_direction", True, *place_deg or ())
            )
        if doubt := self._guard.trust.doubt:
            reports.append(SpooferReport(sorted(self._guard.doubted_prns), doubt.value, False))
        return reports

    def _update_models(self, time_s: float) -> None:
        """Give each prior the vectors for where the satellites now are."""
        navigator = self._navigator
        if navigator and self._table is not None and navigator.origin_s is not None:
            run, self._stored.models = self._table.lookup(navigator.origin_s + time_s, self._band)
            if run != self._run:  # each run has channel phases of its own
                self._run = run
                self._stored.restart()
        if navigator and self._positions_m is not None:
            satellites, azimuth_deg, elevation_deg = navigator.sky(time_s)
            vectors = steering_vectors(
                self._positions_m, azimuth_deg, elevation_deg, carrier_hz=self._bank.band.centre_hz
            )
            self._geometry.models = dict(zip(satellites, vectors))

    def _warn(self, status: Status) -> None:
        idle = sorted(set(range(self._bank.elements)) - set(self._space.live.tolist()))
        if idle != self._idle_elements and 0 < len(idle) < self._bank.elements:
            self._idle_elements = idle
            _log.warning(
                "element %s (counting from 0) is silent or repeats another, and is left out",
                ", ".join(map(str, idle)),
            )
        if status.clipped:
            self._warn_now_and_then(
                "the ADC clips %.2g%% of the samples at %.1f s, which spoils nulls: lower the gain",
                100 * status.clipped,
                status.time_s,
            )
        for spoofer in status.spoofers:
            template = (
                "PRN %s all come from one direction at %.1f s, as from a spoofer or a repeater, "
                "which is nulled"
                if spoofer.nulled
                else "PRN %s show signs of a spoofer at %.1f s, which cannot be nulled"
            )
            self._warn_now_and_then(template, ", ".join(map(str, spoofer.prns)), status.time_s)

    def _warn_now_and_then(self, template: str, detail: object, time_s: float) -> None:
        if time_s >= self._warned_s.get(template, -math.inf) + _WARNING_INTERVAL_S:
            self._warned_s[template] = time_s
            _log.warning(template, detail, time_s)
