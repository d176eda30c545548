"""How FFBP reads between the samples of a subaperture image."""

import struct
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_MOST_TAP_PAIRS = 3  # half of kMostTaps in geometry.h
_FITTED_FREQUENCIES, _FITTED_OFFSETS = 65, 17  # the lattice on which the error is minimised


@dataclass(frozen=True, kw_only=True)
class Interpolation:
    """An interpolator, and the sampling that it needs.

    Attributes:
        taps: The samples that it reads along each axis.
        range_oversampling: How many times over an image is sampled in range.
        beam_oversampling: The same across the beams.
        cost: The time of one look-up, where that of projecting one pulse is 1.
        takes_nearest: Whether the place is first rounded to the nearest sample.
    """

    taps: int
    range_oversampling: float
    beam_oversampling: float
    cost: float
    takes_nearest: bool = False

    @cached_property
    def record(self) -> bytes:
        """The kernels' struct Interpolator, in geometry.h, which explains the polynomials."""
        pairs = self.taps // 2
        table = np.zeros((2, _MOST_TAP_PAIRS, _MOST_TAP_PAIRS))
        if self.taps == 2:
            table[:, 0, 0] = 0.5, 1.0  # the straight line, whose weights are 1/2 ∓ s
        else:
            table[:, :pairs, :pairs] = self._fit(pairs)
        return struct.pack("18f2i", *table.ravel(), self.taps, self.takes_nearest)

    def _fit(self, pairs: int) -> np.ndarray:
        """The polynomials with the least squared error over the band: [even or odd, tap, power]."""
        band = 2 / (self.range_oversampling + self.beam_oversampling)
        cycles = band * np.linspace(-0.5, 0.5, _FITTED_FREQUENCIES)[:, None]
        offsets = np.linspace(-0.5, 0.5, _FITTED_OFFSETS)
        columns = []
        for parity in (0, 1):
            for tap in np.arange(pairs) + 0.5:
                after = np.exp(2j * np.pi * cycles * (tap - offsets))
                before = np.exp(2j * np.pi * cycles * (-tap - offsets))
                pair = after - before if parity else after + before
                for power in range(pairs):
                    columns.append((pair * offsets ** (2 * power + parity)).ravel())
        # A perfect interpolator's response is 1 + 0j at every frequency and offset.
        responses = np.transpose(columns)
        wanted = np.repeat([1.0, 0.0], len(responses))
        solution = np.linalg.lstsq(np.vstack([responses.real, responses.imag]), wanted, None)[0]
        return solution.reshape(2, pairs, pairs)


# With this sampling the first two stay within 40 dB of GBP, as qa_radar_kernels.py checks.
INTERPOLATIONS = {
    "sinc": Interpolation(taps=6, range_oversampling=2.05, beam_oversampling=1.9, cost=7.0),
    "cubic": Interpolation(taps=4, range_oversampling=2.8, beam_oversampling=2.7, cost=4.0),
    "linear": Interpolation(taps=2, range_oversampling=2.8, beam_oversampling=2.7, cost=2.0),
    "nearest": Interpolation(
        taps=2, range_oversampling=2.8, beam_oversampling=2.7, cost=2.0, takes_nearest=True
    ),
}
