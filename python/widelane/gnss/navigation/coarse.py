"""Position and time from times of transmission that are known only modulo a period.

The satellites' motion gives the time, as a fifth unknown (van Diggelen's coarse-time navigation).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.earth.position import Position
from widelane.gnss.orbits.atmosphere import Ionosphere
from widelane.gnss.orbits.ephemeris import Ephemeris, Orbits
from widelane.gnss.orbits.paths import Paths, trace_paths
from widelane.gnss.signals.signal import Signal

# Standard deviations that say next to nothing of the place and the time.
ANY_PLACE_M, ANY_TIME_S = 1e8, 1e4

_OUTLIER_SIGMAS = 4.0
_MOST_STEPS = 10
_RANGE_RATE_MPS = 1e3  # about the fastest, which turns a step in time into one in range
_CONVERGED_M = 0.5
_DIVERGED_M = 1e7  # more than the Earth's radius
_NOW_BEFORE_AFTER_S = np.array([0.0, -0.5, 0.5])


@dataclass(frozen=True, kw_only=True)
class CoarseSolution:
    """`gps_s` is good to `sigma_s`. Modulo the period it is `phase_s`, to nanoseconds.

    `geometry` is as from linearise().
    """

    position: Position
    gps_s: float
    sigma_s: float
    phase_s: float
    paths: Paths
    geometry: np.ndarray
    used: np.ndarray
    residual_m: np.ndarray


def linearise(
    orbits: Orbits, where: Position, gps_s: float, ionosphere: Ionosphere | None, signal: Signal
) -> tuple[Paths, np.ndarray]:
    """The paths [satellite], and how their metres grow with east, north, up and seconds."""
    paths = trace_paths(orbits, where, gps_s + _NOW_BEFORE_AFTER_S, ionosphere, signal)
    now = Paths(*(values[0] for values in paths))
    east = np.cos(now.elevation) * np.sin(now.azimuth)
    north = np.cos(now.elevation) * np.cos(now.azimuth)
    up = np.sin(now.elevation)
    rate_mps = LIGHT_MPS * (paths.code_s[2] - paths.code_s[1])
    return now, np.stack([-east, -north, -up, rate_mps], axis=1)


def solve_coarse(
    ephemerides: Sequence[Ephemeris],
    sent_s: np.ndarray,
    sigmas_m: np.ndarray,
    *,
    period_s: float,
    near: Position,
    gps_s: float,
    priors: Sequence[float],
    least: int,
    ionosphere: Ionosphere | None,
    signal: Signal,
) -> CoarseSolution | None:
    """None unless at least `least` satellites agree; outliers are dropped.

    `near` must be right to well within half a period's flight. `priors` are the standard deviations
    of east, north and up from it, in metres, and of the time from `gps_s`.
    """
    orbits, used = Orbits(ephemerides), np.ones(len(sent_s), bool)
    # The unknowns are east, north, up, the time, and the clock's bias, which has no prior.
    prior_weights = np.array([*priors, np.inf]) ** -2.0
    while used.sum() >= least:
        where, late_s = near, 0.0
        weights = np.where(used, 1 / sigmas_m**2, 0)
        for _ in range(_MOST_STEPS):
            paths, geometry = linearise(orbits, where, gps_s + late_s, ionosphere, signal)
            # All signals arrive together, so each is compared with the best, modulo the period.
            arrival_s = sent_s + paths.code_s
            best_s = arrival_s[weights.argmax()]
            misfit_m = LIGHT_MPS * ((best_s - arrival_s + period_s / 2) % period_s - period_s / 2)
            design = np.column_stack([geometry, np.ones(len(used))])
            covariance = np.linalg.inv(design.T * weights @ design + np.diag(prior_weights))
            from_prior = np.array([*near.offset_enu_m(where), late_s, 0])
            step = covariance @ (design.T @ (weights * misfit_m) - prior_weights * from_prior)
            step_m, time_step_m = step[:3], _RANGE_RATE_MPS * abs(step[3])
            if not (np.abs(step_m).max() < _DIVERGED_M and time_step_m < _DIVERGED_M):
                return None
            where = Position.from_ecef(where.ecef_m() + step_m @ where.enu_axes())
            late_s += step[3]
            has_converged = np.linalg.norm(step_m) + time_step_m < _CONVERGED_M
            if has_converged:
                break

        residual_m = misfit_m - design @ step
        leverage = np.sum(design @ covariance * design, axis=1) * weights
        residual_sigmas = np.abs(residual_m) * np.sqrt(weights / np.maximum(1 - leverage, 1e-6))
        if has_converged and residual_sigmas.max() < _OUTLIER_SIGMAS:
            return CoarseSolution(
                position=where,
                gps_s=gps_s + late_s,
                sigma_s=float(np.sqrt(covariance[3, 3])),
                phase_s=(best_s - step[4] / LIGHT_MPS) % period_s,
                paths=paths,
                geometry=geometry,
                used=used,
                residual_m=residual_m,
            )
        used[residual_sigmas.argmax()] = False
    return None
