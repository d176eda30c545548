"""Least squares in which a measurement or two may be far worse than its variance says.

An echo adds ten metres to a range, and a fade some hertz to a Doppler: too little to stand out as a
fault, as the fit spreads it over the others. So every choice of up to two bad measurements is
tried, and each measurement is weighed by how likely it is to be good.
"""

from functools import lru_cache
from itertools import combinations

import numpy as np

_BAD_ODDS = 0.05  # that any one measurement is bad
_FIT_PER_FREEDOM = 0.3  # with a chi-squared below this, all are taken to be good
# The variances are not known well either. These pairs are tried: a factor on all, and a share of a
# bad one's excess that is added to all.
_LEVELS = ((0.02, 0.0), (0.15, 0.0), (1.0, 0.0), (1.0, 1e-3), (1.0, 1e-2))


def gain_of(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[unknown, measurement]: how each measurement moves each unknown."""
    weighted = design.T * weights
    return np.linalg.solve(weighted @ design, weighted)


def robust_weights(
    design: np.ndarray, misfits: np.ndarray, variances: np.ndarray, bad_variance: float
) -> np.ndarray:
    """Weights in place of 1 / variances, where a bad measurement has `bad_variance` more."""
    weights = 1 / variances
    residuals = misfits - design @ (gain_of(design, weights) @ misfits)
    freedom = design.shape[0] - design.shape[1]
    if freedom < 1 or residuals**2 @ weights < _FIT_PER_FREEDOM * freedom:
        return weights

    factors, shares = _choices(len(misfits))
    tried = 1 / (variances * factors + bad_variance * shares)  # [choice, measurement]
    # With the residuals as one more column, the last pivot of the normal equations is chi-squared,
    # and the others multiply to their determinant.
    columns = np.column_stack([design, residuals])
    normals = np.tensordot(tried, columns[:, :, None] * columns[:, None, :], 1)
    normals[:, -1, -1] += 1  # or a perfect fit would be singular
    pivots = np.linalg.cholesky(normals).diagonal(axis1=1, axis2=2) ** 2
    # Minus twice the logarithm of each choice's likelihood, with the unknowns integrated out.
    costs = pivots[:, -1] + np.log(pivots[:, :-1]).sum(axis=1)
    costs -= np.log(tried).sum(axis=1) + 2 * np.log(_BAD_ODDS) * (shares >= 1).sum(axis=1)
    chances = np.exp((costs.min() - costs) / 2)
    return chances @ (tried * factors) / chances.sum()  # but never more than was assumed


@lru_cache(32)
def _choices(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each choice's factor [choice, 1], and shares of a bad one's excess [choice, measurement]."""
    chosen = [bad for size in range(3) for bad in combinations(range(count), size)]
    is_bad = np.array([[index in bad for index in range(count)] for bad in chosen])
    factors = np.repeat([factor for factor, _ in _LEVELS], len(chosen))[:, None]
    return factors, np.concatenate([is_bad + share for _, share in _LEVELS])
