"""Brings one channel from its intermediate frequency to zero."""

import math

import numpy as np

import _widelane
from widelane.dsp.filters import TRANSITION_TIMES_LENGTH, lowpass
from widelane.dsp.streams import add_filtered

_LONGEST_HALF = 128  # taps either side of the middle; an image that needs more is left in
_DECIMATED_CUTOFF = 0.4  # of the new rate: the transition then ends at half of it


def channel_filter(
    cycles_per_sample: float, is_complex: bool, decimation: int
) -> np.ndarray | None:
    """Taps that remove, after mixing, a real signal's mirror image and what decimation would alias.

    An array would otherwise spend a second null on each jammer's image. The image stays where the
    carrier aliases so near 0 or half the rate that it overlaps the signal.
    """
    cutoffs = []
    # A real signal is mirrored about each multiple of half the rate, so the image begins there.
    to_mirror = abs(cycles_per_sample - round(2 * cycles_per_sample) / 2)
    image_can_be_removed = to_mirror * _LONGEST_HALF >= TRANSITION_TIMES_LENGTH
    if not is_complex and image_can_be_removed:
        cutoffs.append(to_mirror)
    if decimation > 1:
        cutoffs.append(_DECIMATED_CUTOFF / decimation)
    if not cutoffs:
        return None
    cutoff = min(cutoffs)
    half_length = math.ceil(TRANSITION_TIMES_LENGTH / cutoff)  # a transition half that wide
    return lowpass(cutoff, half_length)


class Downconverter:
    """Mixes one channel to 0 Hz, then filters and decimates it without shifting it in time.

    Args:
        cycles_per_sample: The frequency that is moved to zero.
        taps: From channel_filter().
        decimation: One sample in this many is kept.

    Attributes:
        lag: The output trails the input by this many samples. As many zeros at the end bring out
            the rest.
    """

    def __init__(self, cycles_per_sample: float, taps: np.ndarray | None, decimation: int) -> None:
        self._decimation = decimation
        self._to_drop = 0  # before the next sample that decimation keeps
        self._step = -cycles_per_sample
        self._cycles = 0.0
        self._taps = taps
        self.lag = 0 if taps is None else len(taps) // 2
        self._history = np.zeros(self.lag, np.complex64)

    def process(self, samples: np.ndarray) -> np.ndarray:
        """Convert complex64 samples, which may be overwritten."""
        if self._step:
            _widelane.dsp.mix(samples, self._cycles, self._step)
            self._cycles = (self._cycles + self._step * len(samples)) % 1
        if self._taps is None:
            return samples
        joined = np.concatenate([self._history, samples])
        out = np.zeros(max(len(joined) - 2 * self.lag, 0), np.complex64)
        if len(out):
            add_filtered(joined, self._taps, 1, out)
        self._history = joined[len(out) :].copy()
        kept = out[self._to_drop :: self._decimation]
        self._to_drop = (self._to_drop - len(out)) % self._decimation
        return kept
