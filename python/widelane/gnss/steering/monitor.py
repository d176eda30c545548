"""Looks over the array twice a second: reports threats, calibrates, and guides the beams."""

import logging
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from widelane.array.direction import DirectionFinder
from widelane.array.geometry import check_positions, steering_vectors
from widelane.array.subspace import Subspaces
from widelane.dsp.rows import Gatherer, Rows
from widelane.errors import InputError
from widelane.gnss.acquisition.acquisition import Search
from widelane.gnss.navigation.navigator import Navigator
from widelane.gnss.steering.priors import Calibration, Guide, Learner, guided, is_sound
from widelane.gnss.steering.table import SteeringTable
from widelane.gnss.steering.threats import (
    JammerReport,
    clipped_share,
    discount_residue,
    report_jammers,
    spoofed_prns,
)
from widelane.gnss.tracking.bank import INTERVAL_BLOCKS, CorrelatorBank, Satellite

_CLIP_TEST_BLOCKS = 2
_WARNING_INTERVAL_S = 600.0
_log = logging.getLogger("widelane")


@dataclass(frozen=True)
class Status:
    """The receiver after `sample` samples; docs/messages.md defines the fields."""

    sample: int
    time_s: float
    satellites: list[Satellite] = field(default_factory=list)
    jammers: list[JammerReport] = field(default_factory=list)
    spoofed_prns: list[int] = field(default_factory=list)
    clipped: float = 0.0
    blanked: float = 0.0
    channel_delays_s: list[float] | None = None
    calibration: Calibration | None = None
    steering_table: str | None = None


class Monitor:
    """Without a `navigator` it only reports. The other settings are a Receiver's."""

    def __init__(
        self,
        bank: CorrelatorBank,
        navigator: Navigator | None = None,
        *,
        positions_m: ArrayLike | None = None,
        steering_table: SteeringTable | None = None,
        learn_steering: SteeringTable | None = None,
    ) -> None:
        self._bank, self._navigator, self._table = bank, navigator, steering_table
        self._positions_m = None if positions_m is None else check_positions(positions_m)
        self._finder = None
        if self._positions_m is not None:
            if (count := len(self._positions_m)) != bank.elements:
                raise InputError(f"there are {count} positions for {bank.elements} elements")
            self._finder = DirectionFinder(self._positions_m, carrier_hz=bank.signal.carrier_hz)
        for table in (steering_table, learn_steering):
            if table is not None:
                table.check_matches("the steering table", bank.elements, bank.signal)
        self._learner = None if learn_steering is None else Learner(learn_steering)
        self._stored = Guide("the steering table is not used, as it does not fit the satellites")
        self._geometry = Guide(
            "the array is not calibrated, as its positions do not fit the satellites: check their "
            "order, and which way it faces"
        )
        self._run = 0
        self._space = Subspaces(np.zeros((bank.elements, bank.elements)))
        self._excerpt = Gatherer(_CLIP_TEST_BLOCKS * bank.block_samples)
        self._warned_s: dict[str, float] = {}
        self._idle: list[int] = []

    @property
    def needs_navigation(self) -> bool:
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
        bank = self._bank
        time_s, covariance = bank.position / bank.rate_hz, bank.covariance()
        received = self._space = space = Subspaces(covariance)
        if bank.filter:
            received = Subspaces(bank.filter.input_covariance() * bank.block_samples, covariance)
            discount_residue(received, space)
        sound = list(filter(is_sound, tracked))
        spoofed = spoofed_prns([s.prn for s in sound], np.array([s.steering for s in sound]), space)
        self._consult(time_s)
        for guide in (self._stored, self._geometry):
            guide.check([s for s in sound if s.prn not in spoofed], received)
        status = Status(
            bank.position,
            time_s,
            tracked,
            report_jammers(received, self._finder, self._geometry.gains),
            spoofed,
            clipped_share(self._excerpt.take()),
            calibration=self._geometry.calibration(),
            steering_table=None if self._table is None else self._stored.state,
        )
        if bank.filter:
            blanked = bank.filter.blanked_samples / (INTERVAL_BLOCKS * bank.block_samples)
            delays_s = (bank.filter.alignment.delays / bank.rate_hz).tolist()
            aligned = bank.filter.taps > 2
            status = replace(
                status, blanked=blanked, channel_delays_s=delays_s if aligned else None
            )
        if self._learner and not (status.jammers or spoofed or status.clipped):
            self._learner.observe(time_s, tracked)
        if self._navigator and self._navigator.has_fixed:
            self.commit()
        self._warn(status)
        return status

    def commit(self) -> None:
        """Enter what has been learned into the table, if its time is known."""
        if self._learner and self._navigator and self._navigator.origin_s is not None:
            self._learner.commit(self._navigator.origin_s, self._navigator.ephemerides)

    def predictions(self) -> dict[int, np.ndarray]:
        """Steering vectors from the models that fit. A table knows the antennas, so it wins."""
        return self._geometry.steering() | self._stored.steering()

    def steer(self, tracked: list[Satellite], spoofed: list[int]) -> None:
        predictions = self.predictions()
        for satellite in tracked:
            if satellite.prn in predictions and satellite.prn not in spoofed:
                steering = guided(satellite, predictions[satellite.prn], self._space)
                if steering is not None:
                    self._bank.set_steering(satellite.prn, steering)

    def aimed(self, searches: list[Search]) -> list[Search]:
        """Searches of one beam for the satellites of `searches` whose direction may be known."""
        if self._bank.position == 0:
            self._consult(0.0)
        # An unchecked table may still be right, and a search that it misleads finds nothing.
        guesses = self._stored.models if self._stored.state == "unchecked" else {}
        known = {**guesses, **self.predictions()}
        return [Search([p], s.near_hz, known[p]) for s in searches for p in s.prns if p in known]

    def _consult(self, time_s: float) -> None:
        navigator = self._navigator
        if navigator and self._table is not None and navigator.origin_s is not None:
            run, self._stored.models = self._table.lookup(navigator.origin_s + time_s)
            if run != self._run:
                self._run = run
                self._stored.restart()
        if navigator and self._positions_m is not None:
            prns, *angles_deg = navigator.sky(time_s)
            carrier_hz = self._bank.signal.carrier_hz
            vectors = steering_vectors(self._positions_m, *angles_deg, carrier_hz=carrier_hz)
            self._geometry.models = dict(zip(prns, vectors))

    def _warn(self, status: Status) -> None:
        def due(topic: str) -> bool:
            if status.time_s < self._warned_s.get(topic, -np.inf) + _WARNING_INTERVAL_S:
                return False
            self._warned_s[topic] = status.time_s
            return True

        idle = sorted(set(range(self._bank.elements)) - set(self._space.live.tolist()))
        if idle != self._idle and 0 < len(idle) < self._bank.elements:
            self._idle = idle
            _log.warning(
                "element %s (counting from 0) is silent or repeats another, and is left out",
                ", ".join(map(str, idle)),
            )
        if status.clipped and due("clipping"):
            _log.warning(
                "the ADC clips %.2g%% of the samples at %.1f s, which spoils nulls: lower the gain",
                100 * status.clipped,
                status.time_s,
            )
        if status.spoofed_prns and due("spoofing"):
            _log.warning(
                "PRN %s all come from one direction at %.1f s, as from a spoofer or a repeater",
                ", ".join(map(str, status.spoofed_prns)),
                status.time_s,
            )
