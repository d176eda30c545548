"""Notices that a new transmitter may have come on, which is worth a search."""

import math
from statistics import median

import numpy as np

from widelane.array.weights import invert
from widelane.gnss.tracking.satellite import Satellite

# It adds power from some direction, or takes C/N0 if an AGC hides that.
_GAINED, _GAINED_PER_ELEMENT = 0.04, 0.01
_LOST_DB = 0.7
_RISEN_DB = 1.5


class Baseline:
    """The interference and the signals as they were at one time."""

    def __init__(self, covariance: np.ndarray, own: list[Satellite]) -> None:
        self._inverse, self._strength_dbhz = invert(covariance), _strength_dbhz(own)

    def has_gained(self, covariance: np.ndarray) -> bool:
        """Whether there is now more power from any direction."""
        gains = np.linalg.eigvals(self._inverse @ covariance).real
        return bool(gains.max() > 1 + _GAINED + _GAINED_PER_ELEMENT * len(covariance))

    def has_weakened(self, own: list[Satellite]) -> bool:
        return _strength_dbhz(own) < self._strength_dbhz - _LOST_DB

    def has_strengthened(self, own: list[Satellite]) -> bool:
        return _strength_dbhz(own) > self._strength_dbhz + _RISEN_DB


def _strength_dbhz(own: list[Satellite]) -> float:
    return median([each.cn0_dbhz for each in own if each.locked] or [-math.inf])
