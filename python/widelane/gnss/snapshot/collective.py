"""Finds the place and time at which many satellites' weak correlations add up to the most.

It is a branch and bound (Bissig, Eichelberger and Wattenhofer, 2017). The unknowns' whole range is
one box, which is halved again and again. No point of a box scores more than the sum of each
satellite's highest value within it, and only the boxes with the highest such bounds are kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_KEPT_BOXES = 8000  # at each halving; more would be slower, and fewer might lose a weak match
_FINEST_CELLS = 0.6  # the halving ends when no lag moves this far from a box's centre to a corner
_DISTINCT_CELLS = 6.0  # another match has its lags this far away, on average: three C/A chips
_PRIOR_AT_EDGE = 3.0  # the log-likelihood that an unknown loses at the end of its reach


@dataclass(frozen=True, kw_only=True)
class Match:
    """The best values of the unknowns.

    Attributes:
        offsets: The unknowns.
        lags: Where each satellite then falls, in cells.
        lead: By how much it outscores the best match elsewhere.
    """

    offsets: np.ndarray
    lags: np.ndarray
    lead: float


def best_match(
    scores: np.ndarray, lags: np.ndarray, slopes: np.ndarray, reach: Sequence[float]
) -> Match:
    """Maximise the sum of the satellites' scores, over the unknowns and a shift common to all.

    Args:
        scores: Log-likelihoods [satellite, lag]. Lags wrap around.
        lags: Where each satellite falls when the unknowns and the shift are zero, in cells.
        slopes: [satellite, unknown]: how far each unknown moves each lag.
        reach: How far each unknown may lie from zero.
    """
    satellites, cells = scores.shape
    # The shift is the last unknown. Against the strongest satellite, it is just that one's lag.
    strongest = int(scores.max(axis=1).argmax())
    slopes = np.column_stack([slopes - slopes[strongest], np.ones(satellites)])
    half_sizes = np.array([*reach, cells / 2])  # which all boxes share
    prior_weights = np.array([*(_PRIOR_AT_EDGE / half_sizes[:-1] ** 2), 0])
    centres = np.zeros((1, len(half_sizes)))  # [box, unknown]
    row_starts = cells * np.arange(satellites)

    while True:
        half_spans = np.abs(slopes) * half_sizes  # [satellite, unknown], in cells
        is_finest = half_spans.sum(axis=1).max() < _FINEST_CELLS
        if not is_finest:
            widest = int(half_spans.mean(axis=0).argmax())
            half_sizes[widest] /= 2
            step = np.zeros_like(half_sizes)
            step[widest] = half_sizes[widest]
            centres = np.concatenate([centres - step, centres + step])
        centre_lags = np.rint(lags + centres @ slopes.T).astype(np.int64) % cells
        highest = _highest_near(scores, radii=np.abs(slopes) @ half_sizes)
        bounds = highest.take(centre_lags + row_starts).sum(axis=1)
        least_offsets = np.maximum(np.abs(centres) - half_sizes, 0)
        bounds -= least_offsets**2 @ prior_weights
        if is_finest:
            break
        if len(centres) > _KEPT_BOXES:
            centres = centres[np.argpartition(-bounds, _KEPT_BOXES)[:_KEPT_BOXES]]

    best = int(bounds.argmax())
    cells_apart = np.abs((centre_lags - centre_lags[best] + cells // 2) % cells - cells // 2)
    is_elsewhere = cells_apart.mean(axis=1) > _DISTINCT_CELLS
    runner_up = bounds.max(where=is_elsewhere, initial=bounds.min())
    return Match(
        offsets=centres[best, :-1],
        lags=lags + slopes @ centres[best],
        lead=float(bounds[best] - runner_up),
    )


def _highest_near(scores: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Each score replaced by the highest within its satellite's radius, in cells."""
    from scipy.ndimage import maximum_filter1d

    widths = np.minimum(2 * np.rint(radii).astype(int) + 1, scores.shape[1])
    rows = [maximum_filter1d(row, width, mode="wrap") for row, width in zip(scores, widths)]
    return np.array(rows)
