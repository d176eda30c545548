"""Samples in, soft bits out: searching and tracking in turn."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.dsp.history import History
from widelane.dsp.rows import as_complex, as_rows
from widelane.dsp.stopwatch import Stopwatch
from widelane.dvbt.receiver.tally import Tally
from widelane.dvbt.receiver.tracker import Tracker
from widelane.dvbt.search import Lock, Reader, Scope, Search
from widelane.dvbt.standard.events import Event, SignalStatus, SoftBits
from widelane.dvbt.standard.tps import Parameters, TpsReader
from widelane.dvbt.symbols.cells import Demapper
from widelane.dvbt.symbols.front import FrontEnd

_OUTAGE_STATUS_S = 1.0


def _kept(event: Event) -> Event:
    """Soft bits are otherwise overwritten by the next batch."""
    return replace(event, values=event.values.copy()) if isinstance(event, SoftBits) else event


class Demodulator:
    """Finds a DVB-T channel anywhere in the sampled band and follows it, again after every loss.

    Of several it takes the strongest, unless `bandwidth_hz` or `offset_hz`, a frequency within the
    wanted one, narrows the choice. Results depend only on the samples, not on how they are cut up.
    On the GPU, soft bits are CuPy arrays.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        bandwidth_hz: float | None = None,
        offset_hz: float | None = None,
        device: str = "auto",
        threads: int = 1,
    ) -> None:
        scope = Scope(rate_hz, bandwidth_hz, offset_hz)
        self.bandwidth_range_hz = scope.narrowest_hz, scope.widest_hz
        self.rate_hz, threads = float(rate_hz), check_threads(threads)
        # One core keeps up with a radio many times over, and with far less delay.
        self.device = choose_device(device, gpu_is_faster=False)
        self._stopwatch = Stopwatch(self.device)
        self._history = History(self.device)
        self._front = FrontEnd(self.rate_hz, self.device, threads, self._stopwatch)
        self._reader = Reader(scope, self._history, self.device)
        self._demapper, self._tps, self._tally = (
            Demapper(self.device, threads),
            TpsReader(),
            Tally(),
        )
        self._tracker: Tracker | None = None
        self._last: tuple[Lock, Parameters] | None = None  # of the last signal that gave soft bits
        self._outage_told_at: float | None = None  # the sample, if the last status had no lock
        self._begin_search(0, None)

    @property
    def position(self) -> int:
        """The samples so far."""
        return self._history.end

    def process(self, samples: np.ndarray, *, lock_pages: bool = False) -> list[Event]:
        """Take complex samples, or int16 pairs. There is a status for each batch and each loss.

        `lock_pages` page-locks the samples for the GPU; their memory must live until release().
        """
        return list(map(_kept, self._events(samples, lock_pages)))

    def note_drop(self, sample: int, duration_s: float) -> None:
        """Tell of samples that were dropped just before number `sample`, which is yet to come.

        Gaps are found without this, but a long one's lost packets cannot be counted.
        """
        self._tally.note_drop(sample, duration_s * self.rate_hz)

    def flush(self) -> list[Event]:
        return list(map(_kept, self._last_events()))

    def release(self) -> None:
        self._history.release()

    def recent_samples(self, most: int) -> np.ndarray:
        """The latest of those that are still held, as complex values, for drawing a spectrum."""
        history = self._history
        return as_complex(
            self.device.to_host(history.span(max(history.first, history.end - most), history.end))
        )

    def _events(self, samples: np.ndarray, lock_pages: bool) -> Iterator[Event]:
        (row,), history = as_rows([samples]), self._history
        lock_pages &= row is samples
        while True:
            needed = self._tracker.needed if self._tracker else self._search_needs
            count = max(needed - history.end, 0)
            history.append(row[:count], room_until=needed, lock_pages=lock_pages)
            self._stopwatch.lap("input")
            row = row[count:]
            if history.end < needed:
                return
            yield from self._track(self._tracker) if self._tracker else self._look()
            history.forget(self._tracker.oldest if self._tracker else self._search.oldest)

    def _last_events(self) -> Iterator[Event]:
        while self._history.end and (self._tracker or not self._search_is_over):
            yield from self._track(self._tracker) if self._tracker else self._look()
        if self._outage_told_at is not None:
            yield from self._outage(self._history.end)

    def _begin_search(self, start: float, previous: Lock | None) -> None:
        self._search = Search(self._reader, start, previous)
        self._search_steps = self._search.steps()
        self._search_needs, self._search_is_over = next(self._search_steps), False

    def _look(self) -> Iterator[Event]:
        """One step of the search."""
        try:
            self._search_needs = next(self._search_steps)
        except StopIteration as ending:
            self._search_is_over = True
            if ending.value:
                self._follow(ending.value)
        self._stopwatch.lap("search")
        since = self._search.nothing_since
        if since is not None and not self._tracker:
            told_at, oldest = self._outage_told_at, self._search.oldest
            if told_at is None:
                yield from self._outage(since)
            elif self._last and oldest > told_at + _OUTAGE_STATUS_S * self.rate_hz:
                yield from self._outage(oldest)

    def _outage(self, sample: float) -> Iterator[Event]:
        """Says that there is no signal up to `sample`, and how much has been missed."""
        self._outage_told_at = sample
        if self._last and (missed := self._tally.missed_until(sample)):
            parameters = self._last[1]
            nothing = self.device.xp.empty((0, parameters.symbol_bits), np.int8)
            yield SoftBits(parameters, nothing, missed)
        yield SignalStatus(max(round(sample), 0))

    def _follow(self, lock: Lock) -> None:
        known = None
        if self._last and lock.continues(self._last[0]):
            known = self._last[1]
        else:
            self._tally.forget_frames()
        self._tps.restart(same_signal=known is not None)
        self._tracker = Tracker(self._front, self._demapper, self._tps, self._tally, lock, known)

    def _track(self, tracker: Tracker) -> Iterator[Event]:
        events = tracker.run(self._history)
        if events and tracker.parameters:
            self._last, self._outage_told_at = (tracker.lock, tracker.parameters), None
        if tracker.lost_at is not None:
            self._tracker = None
            self._begin_search(tracker.lost_at, tracker.lock)
        yield from events
