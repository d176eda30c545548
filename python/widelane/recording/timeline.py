"""Places a radio's channels on one time line, by the times that it stamps on their samples."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from widelane.dsp.rows import Rows
from widelane.errors import InputError
from widelane.settings.recording import RATE_HZ

LONGEST_GAP_S = 86_400  # a longer step means that the clock was set
_FIRST_DATE_S = 946_684_800  # the year 2000; a clock that shows less counts from being switched on
_LAST_DATE_S = 7_258_118_400  # 2200
# January 2006, from whose start a USRP's GPSDO counts until it has lock.
_UNLOCKED_GPSDO_S = range(1_136_073_600, 1_138_752_000)
_FARTHEST_START_S = 10  # channels whose first stamps lie farther apart do not share a clock
_MOST_HELD_BYTES = 512 << 20  # of samples that wait for the other channels' of the same time
_log = logging.getLogger("widelane")

Marks = Sequence[tuple[int, Fraction]]  # an index into a row, and the radio's time there


def is_date(clock_s: Fraction) -> bool:
    """Whether a radio's clock has been set to Unix time."""
    return _FIRST_DATE_S <= clock_s < _LAST_DATE_S and int(clock_s) not in _UNLOCKED_GPSDO_S


@dataclass(frozen=True)
class Stretch:
    """Samples that all channels took together, with no gap among them.

    Attributes:
        rows: One for each channel.
        missing: How many samples before these were lost by at least one channel.
        clock_s: The time of the first. It is given at the start, and wherever it does not follow
            on from the stretch before.
        borrowed: The rows are views of the caller's.
    """

    rows: Rows
    missing: int
    clock_s: Fraction | None
    borrowed: bool


@dataclass
class _Run:
    """Samples of one channel with no gap among them, which wait for the other channels'.

    Attributes:
        index: The place of the first on the time line.
        samples: The samples.
        origin_s: The time of index 0, by the clock as it was set when they were taken.
        borrowed: They are a view of the caller's row.
    """

    index: int
    samples: np.ndarray
    origin_s: Fraction | None
    borrowed: bool = True


class Timeline:
    """Turns each channel's samples and time stamps into stretches that all channels share.

    Each sample gets an index on a common line, which also counts the samples lost. A sample that
    one channel lacks is dropped from all, so they never slip against each other. A channel that has
    had no stamp follows the first that has.

    Args:
        rate_hz: The sample rate.
        channels: The number of channels.
    """

    def __init__(self, *, rate_hz: float, channels: int) -> None:
        self._rate_hz = Fraction(RATE_HZ.check(rate_hz))
        self._runs: list[deque[_Run]] = [deque() for _ in range(channels)]
        self._next_index = [0] * channels  # of each channel's next sample
        self._has_stamp = [False] * channels
        self._origin_s: Fraction | None = None  # the time of index 0
        self._last_end: int | None = None  # the index after the last stretch
        self._reported_origin_s: Fraction | None = None

    def start_at_zero(self) -> None:
        """If samples have come without a stamp, take the first of them to have had the time 0."""
        if self._origin_s is None and any(self._next_index):
            self._origin_s, self._has_stamp = Fraction(0), [True] * len(self._has_stamp)

    def split(self, rows: Rows, marks: Sequence[Marks]) -> Iterator[Stretch]:
        """Take the next samples of each channel, with each one's marks in order."""
        self._queue_runs(rows, marks)
        while all(self._runs):
            heads = [runs[0] for runs in self._runs]
            first = max(run.index for run in heads)
            end = min(run.index + len(run.samples) for run in heads)
            if first < end:
                yield self._stretch(heads, first, end)
            # Each head gives up what was just yielded, and whatever came before the latest start.
            for runs, run in zip(self._runs, heads):
                done = max(first, end) - run.index
                run.index, run.samples = run.index + done, run.samples[done:]
                if not len(run.samples):
                    runs.popleft()
        self._keep_the_rest()

    def _queue_runs(self, rows: Rows, marks: Sequence[Marks]) -> None:
        """Cut each row at its marks, and give each piece its place on the line."""
        has_own_stamp = [before or bool(own) for before, own in zip(self._has_stamp, marks)]
        leaders_marks = marks[has_own_stamp.index(True)] if any(has_own_stamp) else ()
        stamps = [
            (at, channel, time_s)
            for channel, own in enumerate(marks)
            for at, time_s in (own if has_own_stamp[channel] else leaders_marks)
        ]
        queued = [0] * len(rows)

        def queue_until(channel: int, end: int) -> None:
            if end > queued[channel]:
                samples = rows[channel][queued[channel] : end]
                self._runs[channel].append(_Run(self._next_index[channel], samples, self._origin_s))
                self._next_index[channel] += len(samples)
                queued[channel] = end

        for at, channel, time_s in sorted(stamps):
            queue_until(channel, at)
            self._next_index[channel] = self._place(channel, time_s)
            self._has_stamp[channel] = has_own_stamp[channel]
        for channel, row in enumerate(rows):
            queue_until(channel, len(row))

    def _place(self, channel: int, time_s: Fraction) -> int:
        """The index of a channel's next sample, which is stamped with `time_s`.

        A step forwards is a gap. A step backwards, or one too long for a gap, means that the clock
        was set: the samples then follow on, and the line gets a new origin.
        """
        expected = self._next_index[channel]
        if self._origin_s is not None:
            step = round((time_s - self._origin_s) * self._rate_hz) - expected
            step_s = float(step / self._rate_hz)
            is_first_stamp = not self._has_stamp[channel]
            if is_first_stamp and abs(step_s) <= _FARTHEST_START_S:
                return expected + step
            if is_first_stamp and self._last_end is None:
                raise InputError(
                    f"the channels' rx_time tags start {abs(step_s):.3g} s apart: their clocks "
                    "must be set on one PPS edge"
                )
            if 0 <= step_s <= LONGEST_GAP_S:
                return expected + step
            _log.warning("rx_time steps by %.3g s: the radio's clock was set", step_s)
        self._origin_s = time_s - expected / self._rate_hz
        return expected

    def _stretch(self, heads: list[_Run], first: int, end: int) -> Stretch:
        missing = 0 if self._last_end is None else first - self._last_end
        origin_s, clock_s = heads[0].origin_s, None
        clock_was_set = origin_s is not self._reported_origin_s  # each setting makes a new object
        if origin_s is not None and (missing or clock_was_set):
            self._reported_origin_s, clock_s = origin_s, origin_s + first / self._rate_hz
        self._last_end = end
        rows = [run.samples[first - run.index : end - run.index] for run in heads]
        return Stretch(rows, missing, clock_s, borrowed=all(run.borrowed for run in heads))

    def _keep_the_rest(self) -> None:
        """Copy the samples that must wait, since the caller's rows will not last."""
        held = [run for runs in self._runs for run in runs]
        if sum(run.samples.nbytes for run in held) > _MOST_HELD_BYTES:
            apart_s = float((max(self._next_index) - min(self._next_index)) / self._rate_hz)
            raise InputError(
                f"the channels' rx_time tags are {apart_s:.3g} s apart, too far to bring together: "
                "take all channels from one source block"
            )
        for run in held:
            if run.borrowed:
                run.samples, run.borrowed = run.samples.copy(), False
