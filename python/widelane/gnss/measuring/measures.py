"""Compares the channels' Dopplers and peaks at an epoch, which measures.cc takes from records."""

import math
from statistics import median
from typing import NamedTuple

import numpy as np

_JERK_SQUARED_SIGMAS = 4.0  # the mean over the channels from which the quick Dopplers are taken

_LEAST_SHAPES = 4  # for their median to be that of a clean signal
_SHAPE_SIGMAS = 3.0
_SHAPE_SPREAD = 0.1  # the peaks of Gold codes differ in sharpness by 6% either way

_PROOF_PERIODS = 10  # are summed coherently
_PROOF_SIGMAS = 5.0
_LEAST_PROOF = 0.4  # of the noise's power, which is not known much better than a tenth


class Doppler(NamedTuple):
    """A Doppler, and the deviation of its noise."""

    hz: float
    sigma_hz: float


class Dopplers(NamedTuple):
    """From two fits of the carrier's phase. The quick one follows a jerk, and is noisier."""

    steady: Doppler
    quick: Doppler


class Peak(NamedTuple):
    """The correlation's peak, as measures.h describes it."""

    lag: float
    shape: complex
    sigma: float


def choose_dopplers(channels: list[Dopplers]) -> list[Doppler]:
    """The same fit for all channels, so that the oscillator's noise stays common to them."""
    scores = [((quick.hz - steady.hz) / quick.sigma_hz) ** 2 for steady, quick in channels]
    is_jerking = sum(scores) > _JERK_SQUARED_SIGMAS * len(scores)
    return [each.quick if is_jerking else each.steady for each in channels]


def echo_chips(peaks: list[Peak | None]) -> list[float]:
    """About how far an echo may have pulled each code: as far as its peak differs from the rest."""
    shapes = [peak.shape for peak in peaks if peak]
    if len(shapes) < _LEAST_SHAPES:
        return [0.0] * len(peaks)
    usual = complex(median(each.real for each in shapes), median(each.imag for each in shapes))

    def excess(peak: Peak) -> float:
        allowed = math.hypot(_SHAPE_SPREAD * usual.real, _SHAPE_SIGMAS * peak.sigma)
        return math.sqrt(max(abs(peak.shape - usual) ** 2 - allowed**2, 0))

    return [excess(peak) if peak else 0.0 for peak in peaks]


def shows_signal(prompts: np.ndarray) -> bool:
    """Whether some prompts clearly hold more than noise."""
    count = len(prompts) // _PROOF_PERIODS
    if not count:
        return False
    sums = prompts[-count * _PROOF_PERIODS :].astype(complex).reshape(count, -1).sum(axis=1)
    # Each sum's part is limited, so that the last of a strong signal proves nothing.
    excess = np.minimum(np.abs(sums) ** 2 / _PROOF_PERIODS - 1, _PROOF_SIGMAS).mean()
    return bool(excess > max(_PROOF_SIGMAS / math.sqrt(count), _LEAST_PROOF))
