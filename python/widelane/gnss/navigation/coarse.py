"""Position and time from times of transmission that are known only modulo a period.

The satellites' motion gives the time, as a fifth unknown (van Diggelen's coarse-time navigation).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.gnss.orbits.earth import Ionosphere, Position
from widelane.gnss.orbits.ephemeris import Ephemeris, Orbits
from widelane.gnss.orbits.paths import Paths, trace_paths
from widelane.gnss.signals.signal import Signal

_LOOSE = (1e8, 1e8, 1e8, 1e4)
_OUTLIER_SIGMAS = 4.0
_HALF_SECONDS = np.array([0.0, -0.5, 0.5])


@dataclass(frozen=True)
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
    paths = trace_paths(orbits, where, gps_s + _HALF_SECONDS, ionosphere, signal)
    now = Paths(*(values[0] for values in paths))
    level, rate_mps = np.cos(now.elevation), LIGHT_MPS * (paths.code_s[2] - paths.code_s[1])
    towards = level * np.sin(now.azimuth), level * np.cos(now.azimuth), np.sin(now.elevation)
    return now, np.stack([*(-each for each in towards), rate_mps], axis=1)


def solve_coarse(
    ephemerides: Sequence[Ephemeris],
    sent_s: np.ndarray,
    sigmas_m: np.ndarray,
    *,
    period_s: float,
    near: Position,
    gps_s: float,
    priors: Sequence[float] = _LOOSE,
    least: int,
    ionosphere: Ionosphere | None,
    signal: Signal,
) -> CoarseSolution | None:
    """None unless at least `least` satellites agree; outliers are dropped.

    `near` must be right to well within half a period's flight. `priors` are the standard deviations
    of east, north and up from it, in metres, and of the time from `gps_s`.
    """
    orbits, used = Orbits(ephemerides), np.ones(len(sent_s), bool)
    stiffness = np.array([*priors, np.inf]) ** -2.0
    while used.sum() >= least:
        where, late_s, weights = near, 0.0, used / sigmas_m**2
        for _ in range(10):
            paths, geometry = linearise(orbits, where, gps_s + late_s, ionosphere, signal)
            arrival_s = sent_s + paths.code_s
            first_s = arrival_s[weights.argmax()]
            misfit_m = LIGHT_MPS * ((first_s - arrival_s + period_s / 2) % period_s - period_s / 2)
            design = np.column_stack([geometry, np.ones(len(used))])
            covariance = np.linalg.inv(design.T * weights @ design + np.diag(stiffness))
            moved = np.array([*near.offset_enu_m(where), late_s, 0])
            step = covariance @ (design.T @ (weights * misfit_m) - stiffness * moved)
            if not np.abs(step[:3]).max() < 1e7 > 1e3 * abs(step[3]):
                return None
            where = Position.from_ecef(where.ecef_m() + step[:3] @ where.enu_axes())
            late_s += step[3]
            if converged := np.linalg.norm(step[:3]) + 1e3 * abs(step[3]) < 0.5:
                break
        residual_m = misfit_m - design @ step
        leverage = np.sum(design @ covariance * design, axis=1) * weights
        errors = np.abs(residual_m) * np.sqrt(weights / np.maximum(1 - leverage, 1e-6))
        if converged and errors.max() < _OUTLIER_SIGMAS:
            phase_s = (first_s - step[4] / LIGHT_MPS) % period_s
            sigma_s = float(np.sqrt(covariance[3, 3]))
            return CoarseSolution(
                where, gps_s + late_s, sigma_s, phase_s, paths, geometry, used, residual_m
            )
        used[errors.argmax()] = False
    return None
