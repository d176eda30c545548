"""Samples in, soft bits out: searching and tracking in turn."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.dsp.history import History
from widelane.dsp.rows import as_rows
from widelane.dsp.stopwatch import Stopwatch
from widelane.dvbt.receiver.gaps import GapCounter
from widelane.dvbt.receiver.signalling import Signalling
from widelane.dvbt.receiver.tracker import Tracker
from widelane.dvbt.search.prober import Prober
from widelane.dvbt.search.schedule import Lock, Search
from widelane.dvbt.search.scope import Scope
from widelane.dvbt.standard.events import Event, SignalStatus, SoftBits
from widelane.dvbt.standard.parameters import Parameters
from widelane.dvbt.standard.tps import TpsReader
from widelane.dvbt.symbols.cells import Demapper
from widelane.dvbt.symbols.front import FrontEnd
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.dvbt import BANDWIDTH

_OUTAGE_STATUS_S = 1.0  # between the statuses during an outage
_SPARE_SAMPLES = 4_000_000


class _Signal(NamedTuple):
    lock: Lock
    parameters: Parameters


class Demodulator:
    """The first half of the receiver: it turns samples into soft bits.

    It finds a DVB-T channel anywhere in the sampled band and follows it, again after every loss.
    Results depend only on the samples, not on how they are cut up. On the GPU, soft bits are CuPy
    arrays.

    Args:
        rate_hz: The sample rate.
        bandwidth_hz: Take only a channel of this width. None or 0 finds any width.
        offset_hz: Take the channel that holds this frequency, counted from the centre of the
            sampled band. None takes the strongest.
        device: `auto`, `cpu` or `cuda`. `auto` takes the CPU.
        threads: Threads for the CPU kernels.

    Attributes:
        bandwidth_range_hz: The least and the greatest width that are looked for.
        stopwatch: Times the stages for a benchmark, once it has been started.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        bandwidth_hz: float | None = BANDWIDTH.default,
        offset_hz: float | None = None,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
    ) -> None:
        scope = Scope(rate_hz, bandwidth_hz, offset_hz)
        threads = check_threads(threads)
        self.rate_hz = scope.rate_hz
        self.bandwidth_range_hz = scope.narrowest_hz, scope.widest_hz
        # One core keeps up with a radio many times over, and with far less delay.
        self.device = choose_device(device, gpu_is_faster=False)
        self.stopwatch = Stopwatch(self.device)
        self._history = History(self.device)
        self._front = FrontEnd(self.rate_hz, self.device, threads, self.stopwatch)
        self._prober = Prober(scope, self._history, self.device)
        self._demapper = Demapper(self.device, threads)
        self._tps = TpsReader()
        self._gaps = GapCounter()
        self._tracker: Tracker | None = None  # None while searching
        self._last_signal: _Signal | None = None  # that gave soft bits
        self._outage_reported_at: float | None = None  # None unless the last status had no lock
        self._begin_search(0, previous=None)

    @property
    def position(self) -> int:
        """The samples so far."""
        return self._history.end

    def process(self, samples: np.ndarray, *, lock_pages: bool = False) -> list[Event]:
        """Take samples, and return SoftBits and a SignalStatus for each batch and each loss.

        Args:
            samples: The next complex samples, or int16 pairs, in any number.
            lock_pages: Page-lock them for the GPU. Their memory must then live until release().
        """
        return [_copied(each) for each in self.iter_process(samples, lock_pages=lock_pages)]

    def flush(self) -> list[Event]:
        """End the stream, and return the events of the samples that are left."""
        return [_copied(each) for each in self.iter_flush()]

    def iter_process(self, samples: np.ndarray, *, lock_pages: bool = False) -> Iterator[Event]:
        """As process(), but without a copy: soft bits are valid only until the next event.

        The iterator must be run to its end.

        Args:
            samples: As for process().
            lock_pages: As for process().
        """
        history = self._history
        (row,) = as_rows([samples])
        lock_pages = lock_pages and row is samples  # a converted copy does not live long enough
        while True:
            # Each step sees just the samples that it asked for, however many more there are.
            needed = self._tracker.needed if self._tracker else self._search_needs
            count = max(needed - history.end, 0)
            # A search takes short steps, and should not move what is held at each.
            room_until = needed if self._tracker else needed + _SPARE_SAMPLES
            history.append(row[:count], room_until=room_until, lock_pages=lock_pages)
            self.stopwatch.lap("input")
            row = row[count:]
            if history.end < needed:
                return
            yield from self._step()
            history.forget(self._tracker.oldest if self._tracker else self._search.oldest)

    def iter_flush(self) -> Iterator[Event]:
        """As flush(), but without a copy, like iter_process()."""
        while self._history.end and (self._tracker or not self._search_is_over):
            yield from self._step()
        if self._outage_reported_at is not None:
            yield from self._report_outage(self._history.end)

    def note_drop(self, sample: int, duration_s: float) -> None:
        """Tell of samples that the source dropped.

        Gaps are found without this, but a long one's lost packets cannot be counted.

        Args:
            sample: The number of the first sample after the drop, which is yet to be processed.
            duration_s: The time that is missing before it.
        """
        self._gaps.note_drop(sample, duration_s * self.rate_hz)

    def release(self) -> None:
        """Undo the page locks."""
        self._history.release()

    def recent_samples(self, most: int) -> np.ndarray:
        """The latest samples that are still held, as complex values, for drawing a spectrum.

        Args:
            most: The most to return.
        """
        return self._history.recent(most)

    def _step(self) -> Iterator[Event]:
        return self._track(self._tracker) if self._tracker else self._continue_search()

    def _begin_search(self, start: float, previous: Lock | None) -> None:
        self._search = Search(self._prober, start, previous)
        self._search_steps = self._search.steps()
        self._search_needs = next(self._search_steps)
        self._search_is_over = False

    def _continue_search(self) -> Iterator[Event]:
        try:
            self._search_needs = next(self._search_steps)
        except StopIteration as ending:
            self._search_is_over = True
            if lock := ending.value:
                self._begin_tracking(lock)
        self.stopwatch.lap("search")
        if self._tracker or self._search.first_failure is None:
            return
        if self._outage_reported_at is None:
            yield from self._report_outage(self._search.first_failure)
        elif self._last_signal:
            # Packets are being lost, so their count is brought up to date now and then.
            next_report_at = self._outage_reported_at + _OUTAGE_STATUS_S * self.rate_hz
            if self._search.oldest > next_report_at:
                yield from self._report_outage(self._search.oldest)

    def _report_outage(self, sample: float) -> Iterator[Event]:
        """Say that there is no signal up to `sample`, and how much has been missed."""
        self._outage_reported_at = sample
        if self._last_signal and (missed := self._gaps.missed_until(sample)):
            parameters = self._last_signal.parameters
            no_symbols = self.device.xp.empty((0, parameters.symbol_bits), np.int8)
            yield SoftBits(parameters, no_symbols, missed)
        yield SignalStatus(max(round(sample), 0))

    def _begin_tracking(self, lock: Lock) -> None:
        last = self._last_signal
        if last and lock.continues(last.lock):
            parameters = last.parameters
        else:
            parameters = None
            self._gaps.forget_frames()
        self._tps.restart(same_signal=parameters is not None)
        signalling = Signalling(
            self._tps, mode=lock.tuning.mode, guard=lock.tuning.guard, parameters=parameters
        )
        self._tracker = Tracker(
            lock, front=self._front, demapper=self._demapper, signalling=signalling, gaps=self._gaps
        )

    def _track(self, tracker: Tracker) -> Iterator[Event]:
        events = tracker.run(self._history)
        if events and tracker.parameters:
            self._last_signal = _Signal(tracker.lock, tracker.parameters)
            self._outage_reported_at = None
        if tracker.lost_at is not None:
            self._tracker = None
            self._begin_search(tracker.lost_at, previous=tracker.lock)
        yield from events


def _copied(event: Event) -> Event:
    """The event with soft bits of its own, which the next batch will not overwrite."""
    return replace(event, values=event.values.copy()) if isinstance(event, SoftBits) else event
