"""Estimates an array's spatial covariance, over windows that are fixed by sample index."""

from dataclasses import dataclass

import numpy as np

from widelane.array.geometry import check_elements
from widelane.array.kernels import array_device, sum_covariance
from widelane.dsp.rows import Streams, as_rows, cut
from widelane.settings.array import COVARIANCE_WINDOW
from widelane.settings.common import DEVICE


@dataclass(frozen=True)
class Covariance:
    """The spatial covariance of one window of samples.

    Attributes:
        sample: The index of the window's first sample.
        samples: The number of samples in the window.
        matrix: [element, element], the mean of x xᴴ.
    """

    sample: int
    samples: int
    matrix: np.ndarray


class CovarianceEstimator:
    """Averages x xᴴ over consecutive windows, for a WeightSolver to use. NaNs count as zero.

    Args:
        elements: The number of input streams.
        window: How many samples each covariance averages.
        device: Where the kernel runs: "auto", "cpu" or "cuda".
    """

    def __init__(
        self,
        *,
        elements: int,
        window: int = COVARIANCE_WINDOW.default,
        device: str = DEVICE.default,
    ) -> None:
        self.elements = check_elements(elements)
        self.device = array_device(device)
        self.set_window(window)
        self._first_sample = 0  # of the current window
        self._count = 0  # of the samples in it so far
        self._sum = np.zeros((self.elements, self.elements), complex)

    def set_window(self, window: int) -> None:
        """Change the length of the windows, including the current one.

        Args:
            window: In samples. If the current window is already that long, the next sample ends it.
        """
        self._window = COVARIANCE_WINDOW.check(window)

    def process(self, streams: Streams) -> list[Covariance]:
        """Take the next samples, and return the windows that they complete.

        Args:
            streams: [element, sample], complex or as pairs of int16.
        """
        rows = as_rows(streams, self.elements)
        finished = []
        while len(rows[0]):
            room = max(self._window - self._count, 1)  # set_window() may have left none
            count = min(len(rows[0]), room)
            self._sum += sum_covariance(self.device, cut(rows, 0, count))
            self._count += count
            rows = cut(rows, count)
            if self._count >= self._window:
                finished += self.flush()
        return finished

    def flush(self) -> list[Covariance]:
        """End the current window early, and return it if it holds any samples."""
        if not self._count:
            return []
        finished = Covariance(
            sample=self._first_sample, samples=self._count, matrix=self._sum / self._count
        )
        self._first_sample += self._count
        self._count = 0
        self._sum[:] = 0
        return [finished]
