"""Where each value of a symbol lies, in time and in frequency."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Shape:
    """A symbol is `guard` + `size` samples, or one value for each of `bins`, in that order."""

    size: int
    guard: int
    bins: np.ndarray
    forward: bool

    @property
    def widths(self) -> tuple[int, int]:
        """Of the input and the output."""
        samples, carriers = self.guard + self.size, len(self.bins)
        return (samples, carriers) if self.forward else (carriers, samples)

    @property
    def is_mapped(self) -> bool:
        return not np.array_equal(self.bins, np.arange(self.size))
