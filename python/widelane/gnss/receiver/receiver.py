"""The whole receiver: samples in, fixes out. It owns all the feedback between its parts."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from widelane.dsp.rows import Gatherer, Rows, Streams, as_rows, cut
from widelane.errors import InputError, check_count
from widelane.gnss.acquisition.acquisition import Acquisition, Detection, Search
from widelane.gnss.formats.rinex_reader import NavigationFile
from widelane.gnss.navigation.fix import Fix
from widelane.gnss.navigation.navigator import Navigator
from widelane.gnss.orbits.earth import Position
from widelane.gnss.signals.signal import L1CA, Signal
from widelane.gnss.steering.monitor import Monitor, Status
from widelane.gnss.steering.table import SteeringTable
from widelane.gnss.tracking.bank import INTERVAL_BLOCKS, CorrelatorBank, Loops, Satellite
from widelane.gnss.tracking.correlations import Correlations
from widelane.gnss.tracking.supervisor import SearchPlan, is_lost


class Receiver:
    """An anti-jam GPS receiver for 1 to 24 elements.

    Results depend only on the samples, not on how they are cut up. With `live`, searches run on a
    worker instead of holding the samples up, and results then depend on how long they take.
    `start`, `navigation`, `near` and `fixed_position` are as for Navigator.

    `taps` and `blanking` are as for CorrelatorBank. With `positions_m` the array calibrates itself
    and locates jammers. `steering_table` guides the beams if it fits, and `learn_steering` is a
    table to add to.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        elements: int,
        beamformer: str = "mvdr",
        taps: int = 1,
        blanking: bool | None = None,
        positions_m: ArrayLike | None = None,
        steering_table: SteeringTable | None = None,
        learn_steering: SteeringTable | None = None,
        max_doppler_hz: float = 5000.0,
        loops: Loops | None = None,
        fix_interval_s: float = 1.0,
        elevation_mask_deg: float = 10.0,
        start: datetime | None = None,
        navigation: NavigationFile | None = None,
        near: Position | None = None,
        fixed_position: Position | None = None,
        live: bool = False,
        signal: Signal | str = L1CA,
        device: str = "auto",
        threads: int = 1,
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
            duration_s=0.04 if beamformer == "none" else None,
            taps=taps,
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
            signal=signal,
        )
        self.monitor = Monitor(
            self.bank,
            self.navigator,
            positions_m=positions_m,
            steering_table=steering_table,
            learn_steering=learn_steering,
        )
        self._live = live
        self._plan = SearchPlan()
        self._searches: list[Search] = []  # waiting for the gatherer to fill
        self._gatherer = Gatherer(self.acquisition.samples)
        self._working: tuple[int, Future[list[Detection]]] | None = None
        self._next_supervision = 0
        self._tracked: list[Satellite] = []  # when the searches were planned
        self._lost: dict[int, Satellite] = {}
        self._guided = False
        self._pending: list[Correlations | Status] = []
        self._events: list[Fix | Status] = []

    def process(self, streams: Streams, *, lock_pages: bool = False) -> list[Fix | Status]:
        """Take [element, sample]; return any fixes, and a status for each half second.

        `lock_pages` is as for CorrelatorBank.process().
        """
        rows = as_rows(streams, self.bank.elements)
        while len(rows[0]):
            if self.bank.position == self._next_supervision:
                self._supervise()
            self._collect_search(wait=False)
            count = self._next_supervision - self.bank.position
            if self._searches:
                count = self._gatherer.fill(rows)
            self.monitor.sample(cut(rows, 0, count))
            if self._live or not self._searches:
                self._navigate(self.bank.process(cut(rows, 0, count), lock_pages=lock_pages))
            if self._gatherer.full:
                self._start_search()
            rows = cut(rows, count)
        return self._take_events()

    def skip(self, samples: int) -> list[Fix | Status]:
        """Coast across `samples` that never arrived."""
        samples = check_count("samples", samples, 0, 2**53)
        if samples and self._searches:
            self._give_up_searches()
        end, interval = self.bank.position + samples, INTERVAL_BLOCKS * self.bank.block_samples
        if samples and self.bank.position == 0:
            raise InputError("a gap cannot come before the first sample")
        while self.bank.position < end:
            if self.bank.position == self._next_supervision:
                self._supervise(searching=False)
                if not self.bank.satellites():
                    self._next_supervision = max(self._next_supervision, end - end % interval)
            self._navigate(self.bank.skip(min(end, self._next_supervision) - self.bank.position))
        return self._take_events()

    def set_radio_clock(self, clock_s: Fraction) -> None:
        """Say what the radio's clock reads at the next sample."""
        held = 0 if self._live else self._gatherer.count
        self.navigator.set_radio_clock(clock_s, self.bank.position + held)

    def flush(self) -> list[Fix | Status]:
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

    def _supervise(self, searching: bool = True) -> None:
        self._next_supervision += INTERVAL_BLOCKS * self.bank.block_samples
        self._pending += self.bank.drain()  # navigation can wait until the GPU has work again
        tracked = self.bank.satellites()
        if self.bank.position:
            self.monitor.steer(tracked, self._report(tracked).spoofed_prns)
        if not self._guided and self.monitor.predictions().keys() - {s.prn for s in tracked}:
            self._guided = True
            self._plan.sweep_soon()
        for satellite in filter(is_lost, tracked):
            self.bank.drop(satellite.prn)
            if satellite.unlocked_s < satellite.tracked_s:
                self._lost[satellite.prn] = satellite
        if searching and not self._working:
            self._tracked = [satellite for satellite in tracked if not is_lost(satellite)]
            self._searches = self._plan.due(self.bank.position / self.bank.rate_hz, self._tracked)
            self._searches += self.monitor.aimed(self._searches)

    def _give_up_searches(self) -> None:
        rows, searches, self._searches = self._gatherer.take(), self._searches, []
        if not self._live:
            self._navigate(self.bank.process(rows))
        if searches[0].near_hz is None:
            self._plan.sweep_soon()

    def _start_search(self) -> None:
        rows, searches, self._searches = self._gatherer.take(), self._searches, []
        if self._live:
            worker = ThreadPoolExecutor(1, "gps-acquisition")
            first_sample = self.bank.position - len(rows[0])
            self._working = first_sample, worker.submit(self._search, rows, searches)
            worker.shutdown(wait=False)
        else:
            self._add(self._search(rows, searches), self.bank.position)
            self._navigate(self.bank.process(rows))
            # A radio often drops samples or still settles as it starts, so one more try is made.
            if self.bank.position == self.acquisition.samples and not self.bank.satellites():
                self._searches = searches

    def _search(self, rows: Rows, searches: list[Search]) -> list[Detection]:
        if self.bank.beamformer == "none":
            rows = rows[:1] + [np.zeros_like(rows[0])] * (len(rows) - 1)
        return self.acquisition._search_each(rows, searches, self._tracked)

    def _collect_search(self, *, wait: bool) -> None:
        if self._working and (wait or self._working[1].done()):
            (first_sample, future), self._working = self._working, None
            self._add(future.result(), first_sample)

    def _add(self, detections: list[Detection], sample: int) -> None:
        predictions = self.monitor.predictions()
        locked = {s.prn for s in self.bank.satellites() if s.locked} if detections else ()
        for found in (each for each in detections if each.prn not in locked):
            steering = predictions.get(found.prn, found.steering)
            self.bank.add(
                found.prn,
                doppler_hz=found.doppler_hz,
                code_phase_chips=found.code_phase_chips,
                sample=sample,
                steering=None if self.bank.beamformer == "none" else steering,
                overlay_phase=found.overlay_phase,
            )

    def _navigate(self, batches: list[Correlations]) -> None:
        pending, self._pending = [*self._pending, *batches], []
        for each in pending:
            if isinstance(each, Status):
                self._events.append(each)
            else:
                self._events += self.navigator.process(each.records, each.end_sample)

    def _report(self, tracked: list[Satellite]) -> Status:
        if self.monitor.needs_navigation:
            self._navigate([])
        status = self.monitor.report(tracked)
        known = self._lost | {satellite.prn: satellite for satellite in tracked}
        self._pending.append(replace(status, satellites=[known[prn] for prn in sorted(known)]))
        return status

    def _take_events(self) -> list[Fix | Status]:
        self._navigate([])
        events, self._events = self._events, []
        return events
