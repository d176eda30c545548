"""One band's half of the receiver: its searches, its channels, and the watch over both."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from widelane.dsp.rows import Gatherer, Rows, cut
from widelane.gnss.acquisition.acquisition import Acquisition
from widelane.gnss.acquisition.detection import Detection, Search
from widelane.gnss.integrity.guard import Guard
from widelane.gnss.integrity.reasons import Trust
from widelane.gnss.scouting.scout import Scout
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.steering.monitor import Monitor
from widelane.gnss.steering.status import Status
from widelane.gnss.tracking.aid import Aid
from widelane.gnss.tracking.bank import CorrelatorBank
from widelane.gnss.tracking.correlations import Correlations, Terms
from widelane.gnss.tracking.satellite import Satellite
from widelane.gnss.tracking.supervisor import Outlook, SearchPlan, has_ever_locked, is_lost

_HELD_S = 1.0  # out of lock for longer, a channel may be replaced by the other band's


class _BackgroundSearch(NamedTuple):
    first_sample: int
    detections: Future[list[Detection]]


class BandReceiver:
    """Turns samples into correlations. Its owner calls the steps of each supervision in order.

    Attributes:
        tracked: The satellites' own channels at the last review, less those given up since.
    """

    def __init__(
        self,
        bank: CorrelatorBank,
        acquisitions: list[Acquisition],
        make_monitor: Callable[[CorrelatorBank, Guard], Monitor],
        *,
        live: bool,
    ) -> None:
        self.bank, self.acquisitions, self._live = bank, acquisitions, live
        self._goes_live = False
        self._guard = Guard(bank)
        self.monitor = make_monitor(bank, self._guard)
        self.tracked: list[Satellite] = []
        self._lost: dict[SatelliteId, Satellite] = {}  # so that the status still lists them
        self._handed_over: set[SatelliteId] = set()
        self._plan = SearchPlan(bank.signals, is_live=live)
        self._scout = Scout(*acquisitions)
        self._swept_with_taps = bank.defence.taps
        self._has_swept_with_priors = False
        self._searches: list[Search] = []  # waiting for the gatherer to fill
        self._locked: list[Satellite] = []  # when those searches were planned
        self._nulls: list[np.ndarray] = []  # in force then
        self._gatherer = Gatherer(acquisitions[0].samples)
        self._background: _BackgroundSearch | None = None

    @property
    def time_s(self) -> float:
        """That of the bank's next sample."""
        return self.bank.position / self.bank.rate_hz

    @property
    def position(self) -> int:
        """The samples taken so far, with those that are held back for a search."""
        return self.bank.position + (0 if self._live else self._gatherer.count)

    @property
    def trust(self) -> Trust:
        return self._guard.trust

    def go_live(self) -> None:
        """Make all searches but the first on a worker."""
        self._goes_live = True
        if self.position == 0:
            self._plan = SearchPlan(self.bank.signals, is_live=True)

    def process(self, rows: Rows, end: int, terms: Terms) -> tuple[int, list[Correlations]]:
        """Take some of the samples, but none from index `end` on. Return how many, and batches."""
        if self._goes_live and not self._searches:
            self._live = True
        self._collect_search(wait=False)
        count = self._gatherer.fill(rows) if self._searches else end - self.bank.position
        piece, batches = cut(rows, 0, count), []
        self.monitor.sample(piece)
        # Unless live, a search's samples are held back, so that what it finds is tracked from
        # their start.
        if self._live or not self._searches:
            batches = self._shown(self.bank.process(piece, **terms._asdict()))
        if self._gatherer.full:
            batches += self._start_search()
        return len(piece[0]), batches

    def break_off(self) -> list[Correlations]:
        """A search cannot span a gap, so what came before one is searched now, or given up."""
        batches = (
            self._start_search() if self._gatherer.count >= self.acquisitions[0].samples else []
        )
        if not self._searches:
            return batches
        rows, searches = self._take_searches()
        self._plan.repeat(searches)
        return batches + (self._shown(self.bank.process(rows)) if rows and not self._live else [])

    def skip(self, samples: int) -> list[Correlations]:
        return self._shown(self.bank.skip(samples))

    def drain(self) -> list[Correlations]:
        return self._shown(self.bank.drain())

    def flush(self) -> list[Correlations]:
        """Finish the input."""
        batches = []
        if self._gatherer.count > self.bank.block_samples:
            batches = self._start_search()
        elif self._gatherer.count and not self._live:
            batches = self._shown(self.bank.process(self._gatherer.take()))
        self._collect_search(wait=True)
        batches += self._shown(self.bank.flush())
        self.tracked = self.bank.satellites()
        return batches

    def review(self) -> None:
        """Judge the channels, which must have been drained."""
        self.tracked = self._guard.review()
        if self._guard.lost_own:
            self._plan.sweep_soon(everything=True)

    def report(self) -> Status:
        """A channel that was handed over may have no signal, and is not listed until it locks."""
        status = self.monitor.report(self.tracked)
        self._handed_over -= {each.satellite_id for each in self.tracked if has_ever_locked(each)}
        shown = [each for each in self.tracked if each.satellite_id not in self._handed_over]
        known = self._lost | {each.satellite_id: each for each in shown}
        return replace(status, satellites=sorted(known.values(), key=lambda s: s.extended_prn))

    def steer(self) -> None:
        """Guide the beams by what is known of the satellites' directions."""
        if self.bank.position:
            self.monitor.steer(self.tracked)
        if not self._has_swept_with_priors:
            # A beam towards a satellite can find it where the first search could not.
            untracked = self.monitor.predictions().keys() - {s.satellite_id for s in self.tracked}
            if untracked:
                self._has_swept_with_priors = True
                self._plan.sweep_soon()

    def aid_or_drop(self, aids: dict[SatelliteId, Aid]) -> None:
        """Pass on navigation's aids, and give up the channels that are lost."""
        for aided, aid in aids.items():
            self.bank.aid(aided.extended_prn, aid)
        kept = []
        for satellite in self.tracked:
            if not is_lost(satellite, is_aided=satellite.satellite_id in aids):
                kept.append(satellite)
                continue
            self.bank.drop(satellite.extended_prn)
            if has_ever_locked(satellite):
                self._lost[satellite.satellite_id] = satellite
        self.tracked = kept

    def missing(self) -> set[SatelliteId]:
        """Those that may send in this band, and that it does not hold."""
        held = {each.satellite_id for each in self.tracked if each.unlocked_s < _HELD_S}
        return self.bank.signals.senders.keys() - held

    def take_over(self, peak: Detection) -> None:
        """Start a channel from the next sample, on what the other band has shown."""
        self._handed_over.add(peak.satellite_id)
        self._guard.admit_handed_over(peak, self.monitor.predictions().get(peak.satellite_id))

    def plan_searches(self, foresee: Callable[[], Outlook], *, is_led: bool) -> None:
        """`is_led` says that the other band finds the satellites, so that sweeps can be spared."""
        if self._background:
            return
        if self.bank.defence.taps > self._swept_with_taps:
            self._plan.sweep_soon()  # a channel that has slipped looks like a wideband jammer
        self._swept_with_taps = self.bank.defence.taps
        self._nulls = self.bank.nulls
        self._locked = [satellite for satellite in self.tracked if satellite.locked]
        has_changed = self._guard.wants_search()
        searches = self._plan.due(
            self.time_s, self.tracked, foresee, has_changed=has_changed, is_led=is_led
        )
        if any(each.seeks_twins for each in searches):
            searches = [replace(each, is_suspect=self._guard.is_suspect) for each in searches]
            self._guard.note_search(self.tracked)
        aimed = self.monitor.aimed([each for each in searches if not each.seeks_twins])
        self._gather_for(searches + aimed + self._scout.second_look(self.time_s))

    def _shown(self, batches: list[Correlations]) -> list[Correlations]:
        self._guard.take(batches)
        return batches

    def _gather_for(self, searches: list[Search]) -> None:
        self._searches = searches
        samples = self._scout.samples(searches, self.time_s)
        if searches and samples != self._gatherer.size:
            self._gatherer = Gatherer(samples)

    def _take_searches(self) -> tuple[Rows, list[Search]]:
        """The searches that were waiting, and the samples gathered for them."""
        searches, self._searches = self._searches, []
        return self._gatherer.take(), searches

    def _start_search(self) -> list[Correlations]:
        rows, searches = self._take_searches()
        if self._live:
            worker = ThreadPoolExecutor(1, "gps-acquisition")
            first_sample = self.bank.position - len(rows[0])
            detections = worker.submit(self._search, rows, searches, first_sample)
            self._background = _BackgroundSearch(first_sample, detections)
            worker.shutdown(wait=False)
            return []
        first_sample = self.bank.position
        self._add(self._search(rows, searches, first_sample), first_sample)
        batches = self._shown(self.bank.process(rows))
        # The signals may be weak, and a radio often drops samples or still settles as it starts.
        if first_sample == 0 and self._scout.wants_more:
            self._gather_for(searches)
        return batches

    def _search(self, rows: Rows, searches: list[Search], first_sample: int) -> list[Detection]:
        if self.bank.beamformer == "none":
            rows = [rows[0], *(np.zeros_like(row) for row in rows[1:])]
        time_s = first_sample / self.bank.rate_hz
        return self._scout.look(rows, searches, self._locked, time_s, self._nulls)

    def _collect_search(self, *, wait: bool) -> None:
        search = self._background
        if search and (wait or search.detections.done()):
            self._background = None
            self._add(search.detections.result(), search.first_sample)

    def _add(self, detections: list[Detection], sample: int) -> None:
        """Track what a search of the samples from `sample` on has found."""
        self.bank.set_repairs(self._scout.repairs)
        predictions = self.monitor.predictions()

        def steering(found: Detection) -> np.ndarray | None:
            if self.bank.beamformer == "none":
                return None
            return predictions.get(found.satellite_id, found.steering)

        self._guard.admit(detections, sample, steering)
