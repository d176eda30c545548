"""Where each value of a symbol lies, in time and in frequency."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False, kw_only=True)
class Shape:
    """The layout of the symbols that go into and out of a transform.

    Attributes:
        size: The FFT's size.
        guard: The samples of cyclic prefix that come before those in time.
        bins: The FFT bin of each of a symbol's values in frequency.
        forward: Whether the input is in time.
    """

    size: int
    guard: int
    bins: np.ndarray
    forward: bool

    @property
    def input_size(self) -> int:
        return self.guard + self.size if self.forward else len(self.bins)

    @property
    def output_size(self) -> int:
        return len(self.bins) if self.forward else self.guard + self.size

    @property
    def is_mapped(self) -> bool:
        """Whether the values in frequency are anything but all the bins in order."""
        return not np.array_equal(self.bins, np.arange(self.size))
