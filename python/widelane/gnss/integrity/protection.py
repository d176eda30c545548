"""Bounds an estimate's error by solution separation.

The measurements are solved again without each one that might be faulty, and without each two if
there are many. One of those solutions is free of faults, and so is near the truth. The estimate
cannot be further off than it is from that solution, plus that solution's own error.
"""

from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

# How many deviations a solution's error is allowed, when it assumes no, one or two faults. More
# faults are less likely, so each case adds a risk of about 1e-7 if one satellite in 1,000 is bad.
_SIGMAS = np.array([5.4, 4.5, 3.3])
_LEAST_SPARE_FOR_PAIRS = 4
_MISFIT_SIGMAS = 4.75  # good measurements fail the test of their residuals once in a million times
_RIVAL_SIGMAS = 2.0
_RIVAL_MISFIT = 9.0  # a choice whose chi-squared is this much more is a hundred times less likely
_UNBOUNDED = 1e5  # a bound beyond this means that some measurement is checked by no other
_LEAST_WEIGHT = 1e-12  # on each unknown, so that a singular choice gives a huge error


class Residuals(NamedTuple):
    """Measurements, as they differ from an estimate.

    Attributes:
        design: [measurement, unknown]. With `has_position`, the first are east, north and up.
        values: Each less what the estimate predicts.
        variances: Upper bounds for those of good measurements.
        used: False for those that were excluded as faulty.
        has_position: False if the position is given, and only times are unknown.
    """

    design: np.ndarray
    values: np.ndarray
    variances: np.ndarray
    used: np.ndarray
    has_position: bool = True

    @property
    def spare(self) -> int:
        """How many more are used than there are unknowns."""
        return int(self.used.sum()) - self.design.shape[1]


class _Solutions(NamedTuple):
    """One row for each choice of measurements."""

    shifts: np.ndarray  # [east north up] from the estimate
    variances: np.ndarray
    misfits: np.ndarray  # chi-squared
    fits: np.ndarray  # whether its own measurements agree


def agree(residuals: Residuals) -> bool:
    """Whether the used measurements pass a chi-squared test."""
    return bool(_solve(residuals, residuals.used[None]).fits[0])


def protection_levels(residuals: Residuals) -> list[float] | None:
    """Horizontal and vertical bounds on the error, or None if a fault could not show."""
    if residuals.spare < 1:
        return None
    if not residuals.has_position:
        return [0.0, 0.0]
    used = residuals.used
    left_out = _choices(len(used), 2 if residuals.spare >= _LEAST_SPARE_FOR_PAIRS else 1)
    kept, faults = used & ~left_out, (used & left_out).sum(axis=1)
    if not used.all():  # the wrong ones may have been excluded
        others = _other_choices(residuals)
        kept, faults = np.vstack([kept, others]), np.append(faults, np.ones(len(others), int))
    shifts, variances, _, fits = _solve(residuals, kept)
    sigmas = _SIGMAS[faults]
    horizontal = np.hypot(*shifts[:, :2].T) + sigmas * np.sqrt(variances[:, :2].sum(axis=1))
    vertical = np.abs(shifts[:, 2]) + sigmas * np.sqrt(variances[:, 2])
    levels = [float(each.max(where=fits, initial=0)) for each in (horizontal, vertical)]
    return levels if 0 < max(levels) < _UNBOUNDED else None


def has_rival(residuals: Residuals, tolerance: float) -> bool:
    """Whether excluding no more, but other, measurements would fit too and give another answer."""
    kept = _other_choices(residuals)
    kept = kept[kept.sum(axis=1) >= residuals.used.sum()]
    shifts, variances, misfits, fits = _solve(residuals, kept)
    fits &= misfits < _solve(residuals, residuals.used[None]).misfits + _RIVAL_MISFIT
    apart = np.linalg.norm(shifts, axis=1) - _RIVAL_SIGMAS * np.sqrt(variances.sum(axis=1))
    return bool(np.any(fits & (apart > tolerance)))


def exclude_fewest(residuals: Residuals) -> Residuals | None:
    """The same with as few excluded as make the rest agree, or None if two are not enough."""
    kept = _other_choices(residuals)
    fitting = np.flatnonzero(_solve(residuals, kept).fits)
    return residuals._replace(used=kept[fitting[0]]) if len(fitting) else None


def _other_choices(residuals: Residuals) -> np.ndarray:
    """[choice, measurement]: all but up to two or three, as far as the rest check each other."""
    count, unknowns = residuals.design.shape
    most = 3 if np.count_nonzero(~residuals.used) >= 3 else 2
    return ~_choices(count, max(min(most, count - unknowns - 1), 0))


@lru_cache(64)
def _choices(count: int, most: int) -> np.ndarray:
    """[choice, measurement]: every way to mark up to `most`, the fewest first."""
    chosen = [marked for size in range(most + 1) for marked in combinations(range(count), size)]
    return np.array([[index in marked for index in range(count)] for marked in chosen])


def _solve(residuals: Residuals, kept: np.ndarray) -> _Solutions:
    design, values, variances, *_ = residuals
    unknowns, weights = design.shape[1], kept / variances
    normals = (design.T * weights[:, None, :]) @ design + _LEAST_WEIGHT * np.eye(unknowns)
    covariances = np.linalg.inv(normals)
    shifts = (covariances @ ((weights * values) @ design)[..., None])[..., 0]
    misfits = np.sum(weights * (values - shifts @ design.T) ** 2, axis=1)
    spare = kept.sum(axis=1) - unknowns
    # The cube root of a chi-squared is close to normal (Wilson and Hilferty).
    spread = 2 / (9 * np.maximum(spare, 1))
    limits = np.maximum(spare, 1) * (1 - spread + _MISFIT_SIGMAS * np.sqrt(spread)) ** 3
    own_variances = np.abs(np.diagonal(covariances, axis1=1, axis2=2))
    wanted = 3 if residuals.has_position else 1
    return _Solutions(
        shifts[:, :wanted], own_variances[:, :wanted], misfits, (spare < 1) | (misfits < limits)
    )
