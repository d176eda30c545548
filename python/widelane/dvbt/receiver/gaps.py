"""Counts the symbols that were sent but not demodulated."""

from collections import deque
from typing import NamedTuple

from widelane.dvbt.standard.tps import SUPERFRAME_SYMBOLS
from widelane.dvbt.symbols.tuning import Tuning

_ROUNDING_SYMBOLS = 4  # by which the time that has passed may overstate a gap
_MOST_DROPS = 1 << 16  # kept while there is no signal


class _Drop(NamedTuple):
    sample: int  # the first after it
    dropped_samples: float


class GapCounter:
    """Adds up three kinds of evidence for the length of a gap.

    The time between batches shows an outage. Samples that were dropped take no time, but the frame
    numbers show them, modulo a superframe. Whole superframes are known only if the source tells of
    them.
    """

    def __init__(self) -> None:
        # Where the symbol after the last batch starts, and its place in the superframe.
        self._next_sample: float | None = None
        self._next_number: int | None = None
        self._symbol_samples = 1.0
        self._drops: deque[_Drop] = deque(maxlen=_MOST_DROPS)

    def note_drop(self, sample: int, dropped_samples: float) -> None:
        """The source tells of samples that it dropped just before number `sample`."""
        self._drops.append(_Drop(sample, dropped_samples))

    def forget_frames(self) -> None:
        """Another signal follows, whose frames are numbered afresh."""
        self._next_number = None

    def missed_before(self, tuning: Tuning, count: int, number: int | None) -> int:
        """The symbols that were missed before a batch.

        Args:
            tuning: It starts at the batch's first symbol.
            count: The symbols in the batch.
            number: The first one's place in its superframe, or None if that is not yet known.
        """
        self._symbol_samples = tuning.symbol_samples
        missed = self.missed_until(tuning.start)
        if number is None:
            number = self._next_number
        elif self._next_number is not None:
            jump = number - self._next_number
            missed += (jump + _ROUNDING_SYMBOLS) % SUPERFRAME_SYMBOLS - _ROUNDING_SYMBOLS
        end = tuning.position(count)
        while self._drops and self._drops[0].sample < end:
            symbols = round(self._drops.popleft().dropped_samples / self._symbol_samples)
            superframes = (symbols + _ROUNDING_SYMBOLS) // SUPERFRAME_SYMBOLS
            if self._next_sample is not None:
                missed += superframes * SUPERFRAME_SYMBOLS
        self._next_sample = end
        self._next_number = None if number is None else number + count
        return missed

    def missed_until(self, sample: float) -> int:
        """The symbols since the last batch or the last call. Before the first batch it is 0."""
        if self._next_sample is None:
            return 0
        missed = round((sample - self._next_sample) / self._symbol_samples)
        self._next_sample += missed * self._symbol_samples
        if self._next_number is not None:
            self._next_number += missed
        return missed
