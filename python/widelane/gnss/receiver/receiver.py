"""The whole receiver: samples in, fixes out. It owns all the feedback between its parts.

Feedback is applied only in _supervise(), every half second by sample index, and when a search
ends. That is why results do not depend on how the samples are cut up.
"""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from widelane.dsp.rows import Gatherer, Rows, Streams, as_rows, cut
from widelane.errors import InputError, check_count
from widelane.gnss.acquisition.acquisition import FEW_ELEMENTS_DURATION_S, Acquisition
from widelane.gnss.acquisition.detection import Detection, Search
from widelane.gnss.integrity.guard import Guard
from widelane.gnss.integrity.reasons import Trust
from widelane.gnss.navigation.navigator import Navigator, Result
from widelane.gnss.orbits.earth import Position
from widelane.gnss.orbits.navigation_file import NavigationFile
from widelane.gnss.scouting.scout import Scout
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.signals.signal import Signal
from widelane.gnss.steering.monitor import Monitor
from widelane.gnss.steering.status import Status
from widelane.gnss.steering.table import SteeringTable
from widelane.gnss.tracking.bank import MOST_SAMPLES, CorrelatorBank, taps_for
from widelane.gnss.tracking.correlations import Correlations
from widelane.gnss.tracking.loops import Loops
from widelane.gnss.tracking.pipeline import INTERVAL_BLOCKS
from widelane.gnss.tracking.satellite import Satellite
from widelane.gnss.tracking.supervisor import SearchPlan, has_ever_locked, is_lost
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.gnss import (
    BEAMFORMER,
    ELEVATION_MASK_DEG,
    FIX_INTERVAL_S,
    MAX_DOPPLER_HZ,
    SIGNAL,
    TAPS,
)

Event = Result | Status


class _BackgroundSearch(NamedTuple):
    first_sample: int
    detections: Future[list[Detection]]


class Receiver:
    """An anti-jam GPS receiver for 1 to 24 elements. It needs neither geometry nor calibration.

    Args:
        rate_hz: The sample rate.
        elements: The number of antenna elements.
        beamformer: "mvdr", "applebaum", "power-inversion", or "none" for the first element alone.
        taps: Of the space-time filter against wideband jammers; 0 is automatic, and 1 is none.
        blanking: Whether to silence pulses. By default that is done when it helps.
        positions_m: Each element's east, north and up. With them the array calibrates itself, and
            locates jammers.
        steering_table: Vectors learned earlier, which guide the beams for as long as they fit.
        learn_steering: A table to add to while the sky is clean.
        max_doppler_hz: How far to search either side of the carrier.
        loops: The settings of the tracking loops, if not the default ones.
        fix_interval_s: After the first, fixes fall on its multiples in GPS time.
        elevation_mask_deg: Lower satellites are left out of a fix.
        start: The time of the first sample. It settles the week, and shortens the wait for a fix.
        navigation: Orbits from a file, which spare the wait for the satellites' own.
        near: A rough position, which helps `navigation`.
        fixed_position: A known position. Only the time is then solved for, which one satellite
            gives.
        observe: Whether to give a NoFix, and an Observed if there is one, in place of each fix that
            is due and cannot be had.
        live: Search on a worker instead of holding the samples up. Results then depend on how long
            a search takes; otherwise they depend on the samples alone.
        signal: The signal to receive, or its name.
        device: "auto", "cpu" or "cuda".
        threads: For the CPU kernels; results do not depend on it.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        elements: int,
        beamformer: str = BEAMFORMER.default,
        taps: int = TAPS.default,
        blanking: bool | None = None,
        positions_m: ArrayLike | None = None,
        steering_table: SteeringTable | None = None,
        learn_steering: SteeringTable | None = None,
        max_doppler_hz: float = MAX_DOPPLER_HZ.default,
        loops: Loops | None = None,
        fix_interval_s: float = FIX_INTERVAL_S.default,
        elevation_mask_deg: float = ELEVATION_MASK_DEG.default,
        start: datetime | None = None,
        navigation: NavigationFile | None = None,
        near: Position | None = None,
        fixed_position: Position | None = None,
        observe: bool = False,
        live: bool = False,
        signal: Signal | str = SIGNAL.default,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
    ) -> None:
        self.bank = CorrelatorBank(
            rate_hz=rate_hz,
            elements=elements,
            beamformer=beamformer,
            taps=taps,
            blanking=blanking,
            loops=loops,
            signal=signal,
            device=device,
            threads=threads,
        )
        self.device = self.bank.device
        self.acquisition = Acquisition(
            rate_hz=rate_hz,
            elements=elements,
            max_doppler_hz=max_doppler_hz,
            duration_s=FEW_ELEMENTS_DURATION_S if beamformer == "none" else None,
            taps=taps_for(beamformer, taps),
            blanking=blanking,
            signal=signal,
            device=self.device.kind,
            threads=threads,
        )
        self.navigator = Navigator(
            rate_hz=rate_hz,
            interval_s=fix_interval_s,
            elevation_mask_deg=elevation_mask_deg,
            start=start,
            navigation=navigation,
            near=near,
            fixed_position=fixed_position,
            observe=observe,
            signal=signal,
        )
        self._guard = Guard(self.bank)
        self.monitor = Monitor(
            self.bank,
            self._guard,
            self.navigator,
            positions_m=positions_m,
            steering_table=steering_table,
            learn_steering=learn_steering,
        )
        self._live = live
        self._interval = INTERVAL_BLOCKS * self.bank.block_samples
        self._next_supervision = 0
        self._lost: dict[SatelliteId, Satellite] = {}  # so that the status still lists them

        self._plan = SearchPlan(self.bank.signal)
        self._scout = Scout(self.acquisition)
        self._swept_with_taps = self.bank.defence.taps
        self._has_swept_with_priors = False
        self._searches: list[Search] = []  # waiting for the gatherer to fill
        self._tracked: list[Satellite] = []  # in lock when those searches were planned
        self._nulls: list[np.ndarray] = []  # in force then
        self._gatherer = Gatherer(self.acquisition.samples)
        self._background: _BackgroundSearch | None = None

        self._pending: list[Correlations | Trust | Status] = []  # in order, for _navigate()
        self._events: list[Event] = []

    def process(self, streams: Streams, *, lock_pages: bool = False) -> list[Event]:
        """Take the next samples. Return any fixes, and a status for each half second.

        Args:
            streams: [element, sample], complex or as int16 pairs.
            lock_pages: Lets the GPU read the rows in place, as in CorrelatorBank.process().
        """
        rows = as_rows(streams, self.bank.elements)
        while len(rows[0]):
            if self.bank.position == self._next_supervision:
                self._supervise(may_search=True)
            self._collect_search(wait=False)
            if self._searches:
                count = self._gatherer.fill(rows)
            else:
                count = self._next_supervision - self.bank.position
            piece, rows = cut(rows, 0, count), cut(rows, count)
            self.monitor.sample(piece)
            # Unless live, a search's samples are held back, so that what it finds is tracked from
            # their start.
            if self._live or not self._searches:
                self._navigate(self.bank.process(piece, lock_pages=lock_pages))
            if self._gatherer.full:
                self._start_search()
        return self._take_events()

    def skip(self, samples: int) -> list[Event]:
        """Coast across samples that never arrived, and return the events of that time.

        Args:
            samples: How many are missing.
        """
        samples = check_count("samples", samples, 0, MOST_SAMPLES)
        # A search cannot span a gap, so what came before one is searched now, or given up.
        if samples and self._gatherer.count >= self.acquisition.samples:
            self._start_search()
        if samples and self._searches:
            self._give_up_searches()
        if samples and self.bank.position == 0:
            raise InputError("a gap cannot come before the first sample")
        end = self.bank.position + samples
        while self.bank.position < end:
            if self.bank.position == self._next_supervision:
                self._supervise(may_search=False)
                if not self.bank.satellites():  # nothing more can happen within the gap
                    last_in_gap = end - end % self._interval
                    self._next_supervision = max(self._next_supervision, last_in_gap)
            self._navigate(self.bank.skip(min(end, self._next_supervision) - self.bank.position))
        return self._take_events()

    def set_radio_clock(self, clock_s: Fraction) -> None:
        """Say what the radio's clock reads at the next sample. `clock_bias_s` is then against it.

        Args:
            clock_s: Its reading, as Unix time or from any origin.
        """
        held_back = 0 if self._live else self._gatherer.count
        self.navigator.set_radio_clock(clock_s, self.bank.position + held_back)

    def flush(self) -> list[Event]:
        """Finish the input. The last event is the final status."""
        if self._gatherer.count > self.bank.block_samples:
            self._start_search()
        elif self._gatherer.count and not self._live:
            self._navigate(self.bank.process(self._gatherer.take()))
        self._collect_search(wait=True)
        self._navigate(self.bank.flush())
        self._events += self.navigator.flush()
        self._report(self.bank.satellites())
        self.monitor.commit()
        return self._take_events()

    def _supervise(self, *, may_search: bool) -> None:
        """Report, steer the beams, aid channels or give them up, and plan the next searches."""
        self._next_supervision += self._interval
        self._queue(self.bank.drain())  # navigation can wait until the GPU has work again
        tracked = self._guard.review()
        self._pending.append(self._guard.trust)
        if self._guard.lost_own:
            self._plan.sweep_soon()
        if self.bank.position:
            self._report(tracked)
            self.monitor.steer(tracked)
        if not self._has_swept_with_priors:
            # A beam towards a satellite can find it where the first search could not.
            untracked = self.monitor.predictions().keys() - {s.satellite_id for s in tracked}
            if untracked:
                self._has_swept_with_priors = True
                self._plan.sweep_soon()
        aided = self._aid_channels() if may_search else set()
        kept = []
        for satellite in tracked:
            if not is_lost(satellite, is_aided=satellite.satellite_id in aided):
                kept.append(satellite)
                continue
            self.bank.drop(satellite.prn)
            if has_ever_locked(satellite):
                self._lost[satellite.satellite_id] = satellite
        if may_search and not self._background:
            self._plan_searches(kept)

    def _plan_searches(self, kept: list[Satellite]) -> None:
        time_s = self.bank.position / self.bank.rate_hz
        if self.bank.defence.taps > self._swept_with_taps:
            self._plan.sweep_soon()  # a channel that has slipped looks like a wideband jammer
        self._swept_with_taps = self.bank.defence.taps
        self._nulls = self.bank.nulls
        self._tracked = [satellite for satellite in kept if satellite.locked]
        searches = self._plan.due(time_s, kept, has_changed=self._guard.wants_search())
        if any(each.seeks_twins for each in searches):
            searches = [replace(each, is_suspect=self._guard.is_suspect) for each in searches]
            self._guard.note_search(kept)
        aimed = self.monitor.aimed([each for each in searches if not each.seeks_twins])
        self._gather_for(searches + aimed + self._scout.second_look(time_s))

    def _gather_for(self, searches: list[Search]) -> None:
        self._searches = searches
        samples = self._scout.samples(searches, self.bank.position / self.bank.rate_hz)
        if searches and samples != self._gatherer.size:
            self._gatherer = Gatherer(samples)

    def _aid_channels(self) -> set[SatelliteId]:
        """Send navigation's predictions to the channels without phase lock, and return those."""
        carriers = self.bank.carriers()
        in_need = {satellite for satellite, carrier in carriers.items() if not carrier.has_phase}
        if not in_need:
            return set()
        self._navigate([])
        aids = self.navigator.aids(self.bank.position / self.bank.rate_hz, carriers)
        aided = in_need & aids.keys()
        for satellite in aided:
            self.bank.aid(satellite.number, aids[satellite])
        return aided

    def _take_searches(self) -> tuple[Rows, list[Search]]:
        """The searches that were waiting, and the samples gathered for them."""
        searches, self._searches = self._searches, []
        return self._gatherer.take(), searches

    def _give_up_searches(self) -> None:
        rows, searches = self._take_searches()
        if rows and not self._live:
            self._navigate(self.bank.process(rows))
        was_sweep = searches[0].near_hz is None
        if was_sweep:
            self._plan.sweep_soon()

    def _start_search(self) -> None:
        rows, searches = self._take_searches()
        if self._live:
            worker = ThreadPoolExecutor(1, "gps-acquisition")
            first_sample = self.bank.position - len(rows[0])
            detections = worker.submit(self._search, rows, searches, first_sample)
            self._background = _BackgroundSearch(first_sample, detections)
            worker.shutdown(wait=False)
            return
        first_sample = self.bank.position
        self._add(self._search(rows, searches, first_sample), first_sample)
        self._navigate(self.bank.process(rows))
        # The signals may be weak, and a radio often drops samples or still settles as it starts.
        if first_sample == 0 and self._scout.wants_more:
            self._gather_for(searches)

    def _search(self, rows: Rows, searches: list[Search], first_sample: int) -> list[Detection]:
        if self.bank.beamformer == "none":
            rows = [rows[0], *(np.zeros_like(row) for row in rows[1:])]
        time_s = first_sample / self.bank.rate_hz
        return self._scout.look(rows, searches, self._tracked, time_s, self._nulls)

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

    def _queue(self, batches: list[Correlations]) -> None:
        self._guard.take(batches)
        self._pending += batches

    def _navigate(self, batches: list[Correlations]) -> None:
        """Turn what is pending, and then `batches`, into events."""
        self._queue(batches)
        pending, self._pending, navigator = self._pending, [], self.navigator
        for each in pending:
            if isinstance(each, Status):
                status = replace(each, no_fix=navigator.no_fix, withheld_fixes=navigator.withheld)
                self._events.append(status)
            elif isinstance(each, Trust):
                navigator.trust = each
            else:
                self._events += navigator.process(each.records, each.end_sample)

    def _report(self, tracked: list[Satellite]) -> None:
        if self.monitor.needs_navigation:
            self._navigate([])
        status = self.monitor.report(tracked)
        known = self._lost | {each.satellite_id: each for each in tracked}
        self._pending.append(replace(status, satellites=[known[key] for key in sorted(known)]))

    def _take_events(self) -> list[Event]:
        self._navigate([])
        events, self._events = self._events, []
        return events
