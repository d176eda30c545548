"""How likely each satellite is to lie at each lag of a snapshot."""

import math
from typing import NamedTuple

import numpy as np

from widelane.gnss.acquisition.acquisition import Acquisition
from widelane.gnss.acquisition.grid import Survey

# The receiver's own motion may move a satellite by this many Doppler bins: 190 m/s on L1. Each bin
# costs some log-likelihood, so that noise in the others seldom wins for a receiver at rest.
_MOTION_BINS = 2
_MOTION_COST = 1.5
_FLOOR_CEILING = 3  # times its mean; higher powers are cut to this when the floor is measured


class Scores(NamedTuple):
    """Both are [satellite, lag].

    Attributes:
        likelihoods: The log-likelihood of a signal against none.
        dopplers_hz: The Doppler that gives it.
    """

    likelihoods: np.ndarray
    dopplers_hz: np.ndarray


def score_lags(
    acquisition: Acquisition, survey: Survey, prns: list[int], expected_hz: np.ndarray
) -> Scores:
    """Search about each satellite's expected Doppler, as far as the oscillator may be off."""
    grid = acquisition.grid
    reach_bins = math.ceil(acquisition.max_doppler_hz / grid.bin_hz) + _MOTION_BINS
    tried_hz = expected_hz[:, None] + grid.bin_hz * np.arange(-reach_bins, reach_bins + 1)
    maps = np.array(  # [satellite, bin, lag]
        [_log_likelihood(grid.power_map(survey, prn, hz)) for prn, hz in zip(prns, tried_hz)]
    )
    # The oscillator's error is common to all, and only the receiver's motion parts them.
    bin_scores = maps.max(axis=2).sum(axis=0)
    common_bin = bin_scores[_MOTION_BINS:-_MOTION_BINS].argmax() + _MOTION_BINS
    motion_bins = np.arange(-_MOTION_BINS, _MOTION_BINS + 1)
    maps = maps[:, common_bin + motion_bins] - _MOTION_COST * np.abs(motion_bins)[:, None]
    best_bins = common_bin + motion_bins[maps.argmax(axis=1)]
    return Scores(maps.max(axis=1), np.take_along_axis(tried_hz, best_bins, axis=1))


def _log_likelihood(power: np.ndarray) -> np.ndarray:
    """Of a signal against none, for a floor of mean one that is gamma-distributed."""
    floor_variance = max(np.minimum(power, _FLOOR_CEILING).var(), 1e-9)  # never zero
    level = np.maximum(power, 1)
    return (level - 1 - np.log(level)) / floor_variance
