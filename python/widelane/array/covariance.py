"""Spatial covariance over windows fixed by sample index."""

from dataclasses import dataclass

import numpy as np

from widelane.array.geometry import check_elements
from widelane.array.kernels import array_device, sum_covariance
from widelane.dsp.rows import Streams, as_rows, cut
from widelane.errors import check_count

MAX_WINDOW = 2**40


@dataclass(frozen=True)
class Covariance:
    """The mean of x xᴴ over `samples` samples from `sample` on."""

    sample: int
    samples: int
    matrix: np.ndarray


class CovarianceEstimator:
    """Averages x xᴴ over consecutive windows. NaNs count as zero."""

    def __init__(self, *, elements: int, window: int = 65536, device: str = "auto") -> None:
        self.elements = check_elements(elements)
        self.device = array_device(device)
        self.set_window(window)
        self._start = self._count = 0
        self._sum = np.zeros((self.elements, self.elements), complex)

    def set_window(self, window: int) -> None:
        self._window = check_count("window", window, 1, MAX_WINDOW)

    def process(self, streams: Streams) -> list[Covariance]:
        """Take [element, sample], and return the windows that it completes."""
        rows = as_rows(streams, self.elements)
        finished = []
        while count := min(len(rows[0]), max(self._window - self._count, 1)):
            self._sum += sum_covariance(self.device, cut(rows, 0, count))
            self._count += count
            rows = cut(rows, count)
            if self._count >= self._window:
                finished += self.flush()
        return finished

    def flush(self) -> list[Covariance]:
        """End the current window early."""
        if not self._count:
            return []
        finished = Covariance(self._start, self._count, self._sum / self._count)
        self._start += self._count
        self._count = 0
        self._sum[:] = 0
        return [finished]
