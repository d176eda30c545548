"""Finds the place and time at which many satellites' weak correlations add up to the most."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_BOXES = 8000  # kept at each halving
_FINEST_CELLS = 0.6
_DISTINCT_CELLS = 6.0
_PRIOR_AT_EDGE = 3.0


@dataclass(frozen=True)
class Match:
    """`offsets` are those of the unknowns, and `lags` where each satellite then falls, in cells.

    `lead` is by how much it outscores the best match elsewhere.
    """

    offsets: np.ndarray
    lags: np.ndarray
    lead: float


def best_match(
    scores: np.ndarray, lags: np.ndarray, slopes: np.ndarray, reach: Sequence[float]
) -> Match:
    """Maximises the sum of log-likelihoods `scores[satellite, lag]`, by branch and bound.

    A satellite falls at its lag, plus a shift common to all, plus `slopes[satellite, unknown]`
    times the unknowns, which lie within `reach` of zero. A box of those scores no more than the sum
    of each satellite's highest value within it (Bissig, Eichelberger and Wattenhofer, 2017).
    """
    count, cells = scores.shape
    # Against the strongest satellite, the shift is just that one's lag.
    anchor = int(scores.max(axis=1).argmax())
    slopes = np.column_stack([slopes - slopes[anchor], np.ones(count)])
    half = np.array([*reach, cells / 2])
    stiffness = np.array([*(_PRIOR_AT_EDGE / half[:-1] ** 2), 0])
    centres, rows = np.zeros((1, len(half))), cells * np.arange(count)
    while True:
        extents = np.abs(slopes) * half
        axis = int(extents.mean(axis=0).argmax())
        is_last = extents.sum(axis=1).max() < _FINEST_CELLS
        if not is_last:
            half[axis] /= 2
            step = half * (np.arange(len(half)) == axis)
            centres = np.concatenate([centres - step, centres + step])
        at = np.rint(lags + centres @ slopes.T).astype(np.int64) % cells
        bounds = _highest_near(scores, np.abs(slopes) @ half).take(at + rows).sum(axis=1)
        bounds -= np.maximum(np.abs(centres) - half, 0) ** 2 @ stiffness
        if is_last:
            break
        if len(centres) > _BOXES:
            centres = centres[np.argpartition(-bounds, _BOXES)[:_BOXES]]
    best = int(bounds.argmax())
    apart = np.abs((at - at[best] + cells // 2) % cells - cells // 2)
    elsewhere = apart.mean(axis=1) > _DISTINCT_CELLS
    lead = bounds[best] - bounds.max(where=elsewhere, initial=bounds.min())
    return Match(centres[best, :-1], lags + slopes @ centres[best], float(lead))


def _highest_near(scores: np.ndarray, radii: np.ndarray) -> np.ndarray:
    from scipy.ndimage import maximum_filter1d

    widths = np.minimum(2 * np.rint(radii).astype(int) + 1, scores.shape[1])
    return np.array([maximum_filter1d(row, n, mode="wrap") for row, n in zip(scores, widths)])
