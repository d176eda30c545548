"""Brings one channel from its intermediate frequency to zero."""

import math

import numpy as np

import _widelane
from widelane.dsp._filters import TRANSITION_TIMES_LENGTH, lowpass
from widelane.dsp._streams import add_filtered

_LONGEST_HALF = 128


def image_filter(cycles_per_sample: float) -> np.ndarray | None:
    """Taps that remove a real signal's mirror image, after mixing.

    An array would otherwise spend a second null on each jammer's image. There are none where the
    carrier aliases so near 0 or half the rate that the image overlaps the signal.
    """
    room = abs(cycles_per_sample - round(2 * cycles_per_sample) / 2)
    if room * _LONGEST_HALF < TRANSITION_TIMES_LENGTH:
        return None
    return lowpass(room, math.ceil(TRANSITION_TIMES_LENGTH / room))


class Downconverter:
    """Mixes, and filters without delay: the output trails the input and catches up at the end."""

    def __init__(self, cycles_per_sample: float, taps: np.ndarray | None) -> None:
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
        return out
