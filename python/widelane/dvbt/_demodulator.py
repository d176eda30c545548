"""Samples in, soft bits out: searching and tracking in turn."""

from collections.abc import Iterator

import numpy as np

from widelane.device import choose_device
from widelane.device._choice import check_threads
from widelane.dsp._history import History
from widelane.dsp._rows import as_complex, as_rows
from widelane.dsp._stopwatch import Stopwatch
from widelane.dvbt._acquire import acquire
from widelane.dvbt._cells import Demapper
from widelane.dvbt._front import FrontEnd
from widelane.dvbt._search import Attempt, Search, bandwidths_for
from widelane.dvbt._tps import Parameters, TpsReader
from widelane.dvbt._tracker import SignalStatus, SoftBits, Tracker

Event = SoftBits | SignalStatus


def _kept(event: Event) -> Event:
    """Soft bits are otherwise overwritten by the next batch."""
    return SoftBits(event.parameters, event.values.copy()) if isinstance(event, SoftBits) else event


class Demodulator:
    """Finds a DVB-T signal near 0 Hz and follows it, again after every loss.

    Without `bandwidth_hz` it tries those of BANDWIDTHS_HZ that the rate holds. Results depend only
    on the samples, not on how they are cut up. On the GPU, soft bits are CuPy arrays.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        bandwidth_hz: float | None = None,
        device: str = "auto",
        threads: int = 1,
    ) -> None:
        self.bandwidths_hz = bandwidths_for(rate_hz, bandwidth_hz)
        self.rate_hz, threads = float(rate_hz), check_threads(threads)
        # One core keeps up with a radio many times over, and with far less delay.
        self.device = choose_device(device, gpu_is_faster=False)
        self._stopwatch = Stopwatch(self.device)
        self._history = History(self.device)
        self._front = FrontEnd(self.rate_hz, self.device, threads, self._stopwatch)
        cpu = choose_device("cpu", gpu_is_faster=False)
        self._searching_front = FrontEnd(self.rate_hz, cpu, 1, Stopwatch(cpu))
        self._demapper, self._tps = Demapper(self.device, threads), TpsReader()
        self._search = Search(self.rate_hz, self.bandwidths_hz, 0)
        self._tracker: Tracker | None = None
        self._last: tuple[float, Parameters] | None = None  # the bandwidth and parameters
        self._locked: bool | None = None

    @property
    def position(self) -> int:
        """The samples so far."""
        return self._history.end

    def process(self, samples: np.ndarray, *, lock_pages: bool = False) -> list[Event]:
        """Take complex samples, or int16 pairs. There is a status for each batch and each loss.

        `lock_pages` page-locks the samples for the GPU; their memory must live until release().
        """
        return list(map(_kept, self._events(samples, lock_pages)))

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
            needed = self._tracker.needed if self._tracker else self._search.next().end
            count = max(needed - history.end, 0)
            history.append(row[:count], room_until=needed, lock_pages=lock_pages)
            self._stopwatch.lap("input")
            row = row[count:]
            if history.end < needed:
                return
            yield from (
                self._track(self._tracker) if self._tracker else self._try(self._search.next())
            )
            history.forget(self._tracker.oldest if self._tracker else self._search.oldest)

    def _last_events(self) -> Iterator[Event]:
        end = self._history.end
        while end:
            if self._tracker:
                yield from self._track(self._tracker)
            elif self._search.next().end <= end:
                yield from self._try(self._search.next())
            elif not any(map(self._acquire, self._search.last_attempts(end))):
                return

    def _try(self, attempt: Attempt) -> Iterator[Event]:
        if not self._acquire(attempt):
            attempt.postpone()
            if self._locked is not False:
                self._locked = False
                yield SignalStatus(max(round(attempt.since), 0))

    def _acquire(self, attempt: Attempt) -> bool:
        # Searches are short and full of decisions, so they run on the CPU.
        first, end = attempt.first, attempt.end
        samples = self.device.to_host(self._history.span(first, end))

        def span(start: int, stop: int) -> np.ndarray:
            padded = np.zeros((stop - start, *samples.shape[1:]), samples.dtype)
            held = samples[max(start - first, 0) : max(stop - first, 0)]
            padded[max(first - start, 0) :][: len(held)] = held
            return padded

        tuning = acquire(
            self._searching_front, span, attempt.start, attempt.bandwidth_hz, attempt.modes
        )
        self._stopwatch.lap("search")
        if tuning:
            known = None
            if self._last:
                bandwidth_hz, last = self._last
                same = (bandwidth_hz, last.mode, last.guard) == (
                    tuning.bandwidth_hz,
                    tuning.mode,
                    tuning.guard,
                )
                known = last if same else None
            self._tps.restart(same_signal=known is not None)
            self._tracker = Tracker(
                self._front, self._demapper, self._tps, tuning, attempt.since, known
            )
        return tuning is not None

    def _track(self, tracker: Tracker) -> Iterator[Event]:
        events = tracker.run(self._history)
        bandwidth_hz = tracker.tuning.bandwidth_hz
        if events and tracker.parameters:
            self._last, self._locked = (bandwidth_hz, tracker.parameters), True
        if tracker.lost_at is not None:
            self._tracker = None
            self._search = Search(self.rate_hz, self.bandwidths_hz, tracker.lost_at, bandwidth_hz)
        yield from events
