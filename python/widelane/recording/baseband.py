"""Brings one channel from its intermediate frequency to zero."""

import math

import numpy as np

import _widelane
from widelane.dsp.filters import TRANSITION_TIMES_LENGTH, lowpass
from widelane.dsp.streams import add_filtered

_LONGEST_HALF = 128
_DECIMATED_CUTOFF = 0.4  # of the new rate: the transition then ends at half of it


def channel_filter(
    cycles_per_sample: float, is_complex: bool, decimation: int
) -> np.ndarray | None:
    """Taps that remove, after mixing, a real signal's mirror image and what decimation would alias.

    An array would otherwise spend a second null on each jammer's image. The image stays where the
    carrier aliases so near 0 or half the rate that it overlaps the signal.
    """
    cutoffs = []
    room = abs(cycles_per_sample - round(2 * cycles_per_sample) / 2)
    if not is_complex and room * _LONGEST_HALF >= TRANSITION_TIMES_LENGTH:
        cutoffs.append(room)
    if decimation > 1:
        cutoffs.append(_DECIMATED_CUTOFF / decimation)
    if not cutoffs:
        return None
    return lowpass(min(cutoffs), math.ceil(TRANSITION_TIMES_LENGTH / min(cutoffs)))


class Downconverter:
    """Mixes, and filters without delay: the output trails the input and catches up at the end."""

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
