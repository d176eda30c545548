"""Finds the channels whose peaks hold two signals that are too close to be seen apart.

Two carriers at different Dopplers beat, which shows in the power from the moment that one starts to
draw away. Two codes at different delays change the peak's shape.
"""

from itertools import compress
from typing import NamedTuple

import numpy as np

from widelane.gnss.integrity.recent import Stretches
from widelane.gnss.signals.catalogue import SignalSet

_LEAST_SNR = 2.0  # of a period
_SUMMED_PERIODS = 20  # for the slow beats
_SLOW_SPANS = (96, 384)  # of those sums: about 2 and 8 s
_LEAST_DEPTH = 0.3  # of the power's swing, as from a second signal 16 dB weaker or stronger
_LEAST_PURITY = 0.75  # the share of the swing that one tone explains; fading has many
_LEAST_CYCLES = 2
_FAST_CYCLES = 48  # in a stretch: 100 Hz, as from a drag of 20 m/s
_PADDING = 4
_COMMON_SHARE = 0.8  # of the swing, which the channels have in phase if the gain is what changes

_SHAPE_PERIODS = 120
_LEAST_DISTORTION = 0.2  # of the peak's sharpness: about the second signal's relative amplitude
_SHAPE_SIGMAS = 4.0


class Distorted(NamedTuple):
    """The channels that seem to hold two signals, by extended PRN."""

    prns: set[int]
    beating_fast: set[int]  # which may be a jammer's doing
    judged: list[set[int]]  # for each signal, the channels that were strong enough to tell

    def count_as_many(self, prns: set[int], share: float, least: int) -> bool:
        """Whether some channels are that share of any one signal's, as a spoofer may send one."""
        return any(len(prns & each) >= max(least, share * len(each)) for each in self.judged)


class Distortion:
    """Keeps the last seconds of each channel's power."""

    def __init__(self, signals: SignalSet) -> None:
        self._prns = [{each.extended_prn for each in signal.satellites} for signal in signals]
        self._histories: dict[int, np.ndarray] = {}

    def look(self, stretches: Stretches | None) -> Distorted:
        """With None, the last seconds are forgotten."""
        histories, self._histories = self._histories, {}
        if stretches is None:
            return Distorted(set(), set(), [])
        beams = stretches.records["beam"]
        powers = np.square(beams.real[..., 1], dtype=float) + np.square(beams.imag[..., 1])
        strong = np.flatnonzero(powers.mean(axis=1) > 1 + _LEAST_SNR)
        if not len(strong):
            return Distorted(set(), set(), [])
        prns, powers = [stretches.prns[index] for index in strong], powers[strong]
        cycles = _beat_cycles(powers, 1)
        is_distorted = (cycles > 0) & (cycles < _FAST_CYCLES)
        judged = [each.intersection(prns) for each in self._prns if not each.isdisjoint(prns)]
        for of_one_signal in judged:
            rows = np.array([prn in of_one_signal for prn in prns])
            is_distorted[rows] |= _are_misshapen(beams[strong[rows], -_SHAPE_PERIODS:])

        sums = powers.reshape(len(powers), -1, _SUMMED_PERIODS).mean(axis=2)
        for prn, new in zip(prns, sums):
            self._histories[prn] = np.concatenate([histories.get(prn, []), new])[
                -max(_SLOW_SPANS) :
            ]
        for span in _SLOW_SPANS:
            old = [i for i, prn in enumerate(prns) if len(self._histories[prn]) >= span]
            if old:
                slow = np.array([self._histories[prns[i]][-span:] for i in old])
                is_distorted[old] |= _beat_cycles(slow, _SUMMED_PERIODS) > 0
        return Distorted(set(compress(prns, is_distorted)), set(compress(prns, cycles)), judged)


def _beat_cycles(powers: np.ndarray, periods: int) -> np.ndarray:
    """How often each row swings, if it does so as one tone, or else 0.

    Its values are means over so many periods.
    """
    count, signal = powers.shape[1], np.maximum(powers.mean(axis=1, keepdims=True) - 1, _LEAST_SNR)
    swings = (powers - powers.mean(axis=1, keepdims=True)) / signal
    noise = ((2 * signal + 1) / (periods * signal**2))[:, 0]
    variances = swings.var(axis=1) - noise
    if variances.max() < _LEAST_DEPTH**2 / 4:
        return np.zeros(len(powers))
    tones = np.fft.rfft(swings, _PADDING * count)[:, _PADDING * _LEAST_CYCLES :] * (2 / count)
    bins = np.abs(tones).argmax(axis=1)
    depths = np.abs(tones[np.arange(len(tones)), bins])
    is_own = np.abs(tones.mean(axis=0)[bins]) < _COMMON_SHARE * depths
    is_tone = (depths > _LEAST_DEPTH) & (depths**2 / 2 > _LEAST_PURITY * variances) & is_own
    return np.where(is_tone, _LEAST_CYCLES + bins / _PADDING, 0)


def _are_misshapen(beams: np.ndarray) -> np.ndarray:
    """Whether each channel's peak [period, lag] is unlike the usual one, in sharpness or twist."""
    early, prompt, late = np.moveaxis(beams.astype(complex), 2, 0)
    power, slopes = np.mean(np.abs(prompt) ** 2, axis=1), early - late
    bends = np.mean(prompt.conj() * (prompt - (early + late) / 2), axis=1).real / power
    twists = np.mean(prompt.conj() * slopes, axis=1).imag / (2 * power)
    sigmas = np.sqrt(np.mean(np.abs(slopes) ** 2, axis=1) / (8 * beams.shape[1] * power))
    usual = np.median(bends)
    distances = np.hypot(bends - usual, twists - np.median(twists))
    return distances > np.hypot(_LEAST_DISTORTION * usual, _SHAPE_SIGMAS * sigmas)
