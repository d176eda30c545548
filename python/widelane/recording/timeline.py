"""Places a radio's channels on one time line, by the times that it stamps on their samples."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from widelane.dsp.rows import Rows
from widelane.errors import InputError, check_range

LONGEST_GAP_S = 86_400  # a longer step means that the clock was set
_FIRST_DATE_S = 946_684_800  # the year 2000; a clock that shows less counts from being switched on
_LAST_DATE_S = 7_258_118_400  # 2200
_FARTHEST_START_S = 10
_MOST_HELD_BYTES = 512 << 20
_log = logging.getLogger("widelane")

Marks = Sequence[tuple[int, Fraction]]  # an index into a row, and the radio's time there


def is_date(clock_s: Fraction) -> bool:
    """Whether a radio's clock has been set to Unix time."""
    return _FIRST_DATE_S <= clock_s < _LAST_DATE_S


@dataclass(frozen=True)
class Stretch:
    """Samples that all channels took together, after `missing` that some channel lacks.

    `clock_s` is the time of the first, given at the start and wherever it does not follow on.
    `borrowed` rows are views of the caller's.
    """

    rows: Rows
    missing: int
    clock_s: Fraction | None
    borrowed: bool


@dataclass
class _Run:
    index: int
    samples: np.ndarray
    origin_s: Fraction | None
    borrowed: bool = True


class Timeline:
    """A sample that one channel lacks is dropped from all, so they never slip against each other.

    A channel that has had no stamp follows the first that has.
    """

    def __init__(self, *, rate_hz: float, channels: int) -> None:
        self._rate_hz = Fraction(check_range("the sample rate in Hz", rate_hz, 1, 1e11))
        self._runs: list[deque[_Run]] = [deque() for _ in range(channels)]
        self._next = [0] * channels
        self._stamped = [False] * channels
        self._origin_s: Fraction | None = None  # the time of index 0
        self._end: int | None = None  # of the last stretch
        self._told_s: Fraction | None = None

    def start_at_zero(self) -> None:
        """Stamp the first sample with the time 0 after the event, if it came without a stamp."""
        if self._origin_s is None and any(self._next):
            self._origin_s, self._stamped = Fraction(0), [True] * len(self._stamped)

    def split(self, rows: Rows, marks: Sequence[Marks]) -> Iterator[Stretch]:
        """Take the next samples of each channel, with each one's marks in order."""
        self._stamp(rows, marks)
        while all(self._runs):
            heads = [runs[0] for runs in self._runs]
            first = max(run.index for run in heads)
            end = min(run.index + len(run.samples) for run in heads)
            if first < end:
                yield self._stretch(heads, first, end)
            for runs, run in zip(self._runs, heads):
                done = max(first, end) - run.index
                run.index, run.samples = run.index + done, run.samples[done:]
                if not len(run.samples):
                    runs.popleft()
        self._keep_the_rest()

    def _stamp(self, rows: Rows, marks: Sequence[Marks]) -> None:
        stamped = [before or bool(own) for before, own in zip(self._stamped, marks)]
        leader = marks[stamped.index(True)] if any(stamped) else ()
        marks = [own if known else leader for known, own in zip(stamped, marks)]
        done = [0] * len(rows)

        def queue(channel: int, end: int) -> None:
            if end > done[channel]:
                samples = rows[channel][done[channel] : end]
                self._runs[channel].append(_Run(self._next[channel], samples, self._origin_s))
                self._next[channel] += len(samples)
                done[channel] = end

        ordered = sorted((at, n, time_s) for n, own in enumerate(marks) for at, time_s in own)
        for at, channel, time_s in ordered:
            queue(channel, at)
            self._next[channel] = self._place(channel, time_s)
            self._stamped[channel] = stamped[channel]
        for channel, row in enumerate(rows):
            queue(channel, len(row))

    def _place(self, channel: int, time_s: Fraction) -> int:
        expected = self._next[channel]
        if self._origin_s is not None:
            step = round((time_s - self._origin_s) * self._rate_hz) - expected
            step_s = float(step / self._rate_hz)
            if not self._stamped[channel] and abs(step_s) <= _FARTHEST_START_S:
                return expected + step
            if not self._stamped[channel] and self._end is None:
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
        missing = 0 if self._end is None else first - self._end
        origin_s, clock_s = heads[0].origin_s, None
        if origin_s is not None and (missing or origin_s is not self._told_s):
            self._told_s, clock_s = origin_s, origin_s + first / self._rate_hz
        self._end = end
        rows = [run.samples[first - run.index : end - run.index] for run in heads]
        return Stretch(rows, missing, clock_s, all(run.borrowed for run in heads))

    def _keep_the_rest(self) -> None:
        held = [run for runs in self._runs for run in runs]
        if sum(run.samples.nbytes for run in held) > _MOST_HELD_BYTES:
            apart_s = float((max(self._next) - min(self._next)) / self._rate_hz)
            raise InputError(
                f"the channels' rx_time tags are {apart_s:.3g} s apart, too far to bring together: "
                "take all channels from one source block"
            )
        for run in held:
            if run.borrowed:
                run.samples, run.borrowed = run.samples.copy(), False
