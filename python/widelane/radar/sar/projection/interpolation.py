"""How FFBP reads between the samples of a subaperture image."""

import struct
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Interpolation:
    """Images are sampled so many times over in range and beam. `cost` is in pulses projected."""

    taps: int
    range_oversampling: float
    beam_oversampling: float
    cost: float
    snap: bool = False

    @cached_property
    def record(self) -> bytes:
        """The kernels' Interpolator."""
        half = self.taps // 2
        table = np.zeros((2, 3, 3))
        table[:, :half, :half] = [[[0.5]], [[1.0]]] if self.taps == 2 else self._fit(half)
        return struct.pack("18f2i", *table.ravel(), self.taps, self.snap)

    def _fit(self, half: int) -> np.ndarray:
        """The polynomial weights with the least squared error over the band."""
        band = 2 / (self.range_oversampling + self.beam_oversampling)
        cycles = band * np.linspace(-0.5, 0.5, 65)[:, None]
        s = np.linspace(-0.5, 0.5, 17)
        columns = []
        for odd in (0, 1):
            for tap in np.arange(half) + 0.5:
                after, before = (np.exp(2j * np.pi * cycles * (t - s)) for t in (tap, -tap))
                pair = after - before if odd else after + before
                columns += [(pair * s ** (2 * power + odd)).ravel() for power in range(half)]
        responses = np.transpose(columns)
        wanted = np.repeat([1.0, 0.0], len(responses))
        solution = np.linalg.lstsq(np.vstack([responses.real, responses.imag]), wanted, None)[0]
        return solution.reshape(2, half, half)


INTERPOLATIONS = {
    "sinc": Interpolation(6, 2.05, 1.9, 7.0),
    "cubic": Interpolation(4, 2.8, 2.7, 4.0),
    "linear": Interpolation(2, 2.8, 2.7, 2.0),
    "nearest": Interpolation(2, 2.8, 2.7, 2.0, snap=True),
}
