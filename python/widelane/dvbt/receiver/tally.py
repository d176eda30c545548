"""Counts the symbols that were sent but not demodulated."""

from collections import deque

from widelane.dvbt.standard.tps import SUPERFRAME_SYMBOLS
from widelane.dvbt.symbols.front import Tuning

_ROUNDING = 4  # symbols by which the time that has passed may overstate a gap
_MOST_DROPS = 1 << 16  # kept while there is no signal


class Tally:
    """The time between batches shows an outage.

    Samples that were dropped take no time, but the frame numbers show them, modulo a superframe.
    Whole superframes are known only if the source tells of them.
    """

    def __init__(self) -> None:
        self._next_sample: float | None = None  # where the symbol after the last batch starts
        self._next_number: int | None = None  # and its place in the superframe
        self._symbol_samples = 1.0
        self._drops: deque[tuple[int, float]] = deque(maxlen=_MOST_DROPS)

    def note_drop(self, sample: int, count: float) -> None:
        self._drops.append((sample, count))

    def forget_frames(self) -> None:
        """Another signal follows, whose frames are numbered afresh."""
        self._next_number = None

    def missed_before(self, tuning: Tuning, count: int, number: int | None) -> int:
        """For a batch of `count` symbols that starts at `tuning`, at place `number` if known."""
        self._symbol_samples = tuning.period * tuning.step
        missed = self.missed_until(tuning.start)
        if number is None:
            number = self._next_number
        elif self._next_number is not None:
            missed += (number - self._next_number + _ROUNDING) % SUPERFRAME_SYMBOLS - _ROUNDING
        while self._drops and self._drops[0][0] < tuning.position(count):
            symbols = round(self._drops.popleft()[1] / self._symbol_samples) + _ROUNDING
            if self._next_sample is not None:
                missed += symbols - symbols % SUPERFRAME_SYMBOLS
        self._next_sample = tuning.position(count)
        self._next_number = None if number is None else number + count
        return missed

    def missed_until(self, sample: float) -> int:
        """Since the last batch or the last call. Nothing is missed before the first batch."""
        if self._next_sample is None:
            return 0
        missed = round((sample - self._next_sample) / self._symbol_samples)
        self._next_sample += missed * self._symbol_samples
        if self._next_number is not None:
            self._next_number += missed
        return missed
