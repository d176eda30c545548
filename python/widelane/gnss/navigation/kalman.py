"""A Kalman filter of position, velocity and clock, over each epoch's least-squares solution.

It has no setting for the motion or the oscillator. Whatever an epoch shows beyond its own noise is
taken as process noise of that step. So the filter averages for long while the Dopplers account for
the ranges, and does not lag when they do not.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.earth.position import Position
from widelane.gnss.integrity.reasons import Reason
from widelane.gnss.navigation.epoch import Epoch, Solution
from widelane.gnss.navigation.offsets import SystemOffsets
from widelane.gnss.navigation.solver import solve_position
from widelane.gnss.signals.identity import SatelliteId
from widelane.settings.gnss import ELEVATION_MASK_DEG

# The state is in metres and seconds: x, y, z and the clock's bias, and then the rates of these.
_LEVELS, _RATES = slice(0, 4), slice(4, 8)
_LEAST_ACCELERATION_M2_S3 = 1.0  # the spectral density of a car's, and of a poor clock's drift
_CLOCK_M2_S = 1.0  # white frequency noise, as it shows in a drift measured over a tenth of a second
_SURPRISE_SIGMAS = 3.0
_LONGEST_STEP_S = 10.0
_MISFITS_TO_WARN = 5
_log = logging.getLogger("widelane")


class _Estimate(NamedTuple):
    epoch: Epoch
    state: np.ndarray
    covariance: np.ndarray


class KalmanFilter:
    """Turns epochs, given in order, into solutions."""

    def __init__(self, fixed_position: Position | None = None) -> None:
        self.elevation_mask_deg = ELEVATION_MASK_DEG.default
        self.ionosphere_m: dict[SatelliteId, float] = {}  # as modelled at the last solution
        self._fixed_position, self._offsets = fixed_position, SystemOffsets()
        self._last: _Estimate | None = None
        self._last_position: Position | None = None
        self._misfits = 0  # epochs since the last solution that had satellites enough for one

    def estimate(self, epoch: Epoch) -> Solution | Reason:
        """The state at an epoch, or why there is none. The filter never coasts."""
        reasons: list[Reason] = []
        solution = self._solve(epoch, reasons.append)
        while solution and self._offsets.learn(solution, epoch.time_s):
            solution = self._solve(epoch, reasons.append)
        if solution is None:
            self._count_misfit(epoch)
            return reasons[0]
        self._last_position, self._misfits = solution.position, 0
        self.ionosphere_m = dict(zip(epoch.ranges, solution.ionosphere_m.tolist()))
        return solution if self._fixed_position else self._filter(epoch, solution)

    def _solve(self, epoch: Epoch, on_failure: Callable[[Reason], None]) -> Solution | None:
        ranges, offsets_m = epoch.ranges.values(), self._offsets.values_m()
        solution = solve_position(
            [each.ephemeris for each in ranges],
            [each.range_m - offsets_m.get(each.ephemeris.system, 0.0) for each in ranges],
            receiver_gps_s=epoch.clock_ms / 1000,
            dopplers_hz=[each.doppler_hz for each in ranges],
            doppler_sigmas_hz=[each.doppler_sigma_hz for each in ranges],
            cn0_dbhz=[each.cn0_dbhz for each in ranges],
            echoes_m=[each.echo_m for each in ranges],
            ionosphere=epoch.ionosphere,
            elevation_mask_deg=self.elevation_mask_deg,
            near=self._last_position,
            fixed_position=self._fixed_position,
            dispersions=[each.dispersion for each in ranges],
            added_m2=self._offsets.variances_m2([each.system for each in epoch.ranges]),
            on_failure=on_failure,
        )
        return solution and replace(solution, offsets_m=offsets_m)

    def _count_misfit(self, epoch: Epoch) -> None:
        if self._fixed_position and len(epoch.ranges) > 2:
            self._misfits += 1
            if self._misfits == _MISFITS_TO_WARN:
                _log.warning(
                    "the satellites do not fit the fixed position: check it, and its height"
                )

    def _filter(self, epoch: Epoch, solution: Solution) -> Solution:
        measured, noise = _as_state(solution)
        state, covariance, last = measured, noise, self._last
        # A new model of the ionosphere moves every range, and what came before no longer fits.
        is_comparable = last and (last.epoch.ionosphere, last.epoch.is_combined) == (
            epoch.ionosphere,
            epoch.is_combined,
        )
        if last and is_comparable and epoch.time_s - last.epoch.time_s <= _LONGEST_STEP_S:
            state, covariance = _update(*_predict(last, epoch, measured, noise), measured, noise)
        self._last = _Estimate(epoch, state, covariance)

        position = Position.from_ecef(state[:3])
        axes, change = position.enu_axes(), state - measured
        return replace(
            solution,
            position=position,
            velocity_enu_mps=axes @ state[4:7],
            clock_bias_s=float(state[3] / LIGHT_MPS),
            clock_drift=float(state[7] / LIGHT_MPS),
            residual_m=solution.residual_m - solution.geometry @ change[_LEVELS],
        )


def _as_state(solution: Solution) -> tuple[np.ndarray, np.ndarray]:
    """A solution as a state, and the covariance of its noise."""
    where = solution.position
    velocity_mps = solution.velocity_enu_mps @ where.enu_axes()
    bias_m, drift_mps = LIGHT_MPS * solution.clock_bias_s, LIGHT_MPS * solution.clock_drift
    return np.array([*where.ecef_m(), bias_m, *velocity_mps, drift_mps]), solution.noise


def _predict(
    last: _Estimate, epoch: Epoch, measured: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The state at an epoch and its covariance, with as much acceleration as the Dopplers show."""
    step_s = epoch.time_s - last.epoch.time_s
    transition = np.eye(8) + step_s * np.eye(8, k=4)
    state = transition @ last.state
    # Each epoch's bias is against its own rough clock.
    state[3] += LIGHT_MPS * ((epoch.clock_ms - last.epoch.clock_ms) / 1000 - step_s)

    changes = _excess(measured[_RATES] - state[_RATES], (last.covariance + noise)[_RATES, _RATES])
    densities = np.diag(_LEAST_ACCELERATION_M2_S3 + changes / step_s)
    integrals = np.array([[step_s**3 / 3, step_s**2 / 2], [step_s**2 / 2, step_s]])
    covariance = transition @ last.covariance @ transition.T + np.kron(integrals, densities)
    covariance[3, 3] += _CLOCK_M2_S * step_s
    return state, covariance


def _update(
    state: np.ndarray, covariance: np.ndarray, measured: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Take in the rates, and then the levels, with as much process noise as those still show."""
    for part in (_RATES, _LEVELS):
        innovation = measured[part] - state[part]
        if part == _LEVELS:
            jumps = _excess(innovation, (covariance + noise)[part, part])
            covariance = covariance + np.diag([*jumps, 0, 0, 0, 0])
        gain = np.linalg.solve((covariance + noise)[part, part], covariance[part]).T
        state = state + gain @ innovation
        # Joseph's form stays right after a jump of the clock that is far larger than the noise.
        kept = np.eye(8) - gain @ np.eye(8)[part]
        covariance = kept @ covariance @ kept.T + gain @ noise[part, part] @ gain.T
    return state, covariance


def _excess(innovation: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The variance in x, y, z and the clock that an innovation shows beyond its covariance."""
    squares, variances = innovation**2, _SURPRISE_SIGMAS**2 * covariance.diagonal()
    in_space = max(squares[:3].sum() - variances[:3].mean(), 0)
    return np.array([in_space, in_space, in_space, max(squares[3] - variances[3], 0)])
