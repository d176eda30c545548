"""Lets satellites that a search has found alone join a snapshot, whatever their signal.

A long code is too costly to score at every lag. Modulo a millisecond, its phase gives a range.
"""

import math
from collections.abc import Sequence

import numpy as np

from widelane.gnss.acquisition.detection import Detection
from widelane.gnss.signals.catalogue import SIGNALS
from widelane.gnss.signals.signal import SLICE_S
from widelane.gnss.snapshot.ranging import Ranges
from widelane.gnss.snapshot.scores import Scores

_LIKELIHOOD = 30.0  # about what it takes to be found alone
_SIGMA_M = 12.0  # of multipath, and of its system's offset
_THERMAL_M2_HZ = 4e5  # over C/N0, for a search of 20 ms


def ranges_of(detections: Sequence[Detection]) -> Ranges:
    starts_s = [each.code_phase_chips / SIGNALS[each.signal].chip_rate_hz for each in detections]
    cn0_dbhz = np.array([each.cn0_dbhz for each in detections])
    sigmas_m = np.sqrt(_SIGMA_M**2 + _THERMAL_M2_HZ / 10 ** (cn0_dbhz / 10))
    return Ranges(np.mod(starts_s, SLICE_S), sigmas_m, cn0_dbhz)


def scores_of(detections: Sequence[Detection], cells: int) -> Scores:
    """Each has a peak in the two cells of a millisecond about its code phase."""
    scores = Scores(*np.zeros((2, len(detections), cells)))
    for row, (each, start_s) in enumerate(zip(detections, ranges_of(detections).code_starts_s)):
        lag = math.floor(start_s / SLICE_S * cells)
        scores.likelihoods[row, [lag % cells, (lag + 1) % cells]] = _LIKELIHOOD
        scores.dopplers_hz[row] = each.doppler_hz
    return scores
