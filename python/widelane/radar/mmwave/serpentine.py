"""Finds whether a scanner turned back at the end of each line.

Neighbouring lines of a scan are alike, and those of a serpentine only if one is reversed.
"""

import math
from functools import lru_cache

import numpy as np

from widelane.radar.mmwave.view import Probe, ScanView, middle_band

_LINE_PAIRS, _FREQUENCIES = 4, 2  # that are compared
# Neighbouring lines must be this much more alike when one of them is reversed. Lines of noise are
# alike by 1/√samples, and the margin is a multiple of that.
_LIKENESS_RATIO, _NOISE_MARGIN = 1.5, 4.0


def find_serpentine(view: ScanView) -> str:
    """The axis along which every other line was recorded backwards, or "none"."""
    if min(view.plan.shape[:2]) < 2:
        return "none"
    for axis in "xy":
        lines = view.sweeps(_neighbouring_lines(view.plan.shape, axis))
        # Differences along the line are free of the instrument's constant echo.
        changes = lines[:, :, 1:] - lines[:, :, :-1]
        first, second = changes[0], changes[1].conj()
        as_recorded, when_reversed = _likeness(first, second), _likeness(first, second[:, ::-1])
        by_chance = np.vdot(changes, changes).real / 2 / math.sqrt(lines.shape[2])
        if when_reversed > max(_LIKENESS_RATIO * as_recorded, _NOISE_MARGIN * by_chance):
            return axis
    return "none"


def _likeness(first: np.ndarray, second: np.ndarray) -> float:
    """The size of the correlation along lines [pair, point, frequency], summed over the rest."""
    return np.abs(np.einsum("lpf,lpf->lf", first, second)).sum()


@lru_cache
def _neighbouring_lines(shape: tuple[int, int, int], axis: str) -> Probe:
    """Pairs of lines along `axis`, spread over the aperture: [line of a pair, pair, point]."""
    x_points, y_points, frequencies = shape
    length, lines = (x_points, y_points) if axis == "x" else (y_points, x_points)
    firsts = np.unique((np.arange(_LINE_PAIRS) + 0.5) * (lines - 1) // _LINE_PAIRS).astype(int)
    across, along = np.stack([firsts, firsts + 1])[..., None], np.arange(length)
    x, y = (along, across) if axis == "x" else (across, along)
    return Probe(x, y, middle_band(frequencies, _FREQUENCIES))
