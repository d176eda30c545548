"""Position, velocity and time from pseudoranges and Dopplers, by weighted least squares."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from widelane.array.geometry import LIGHT_MPS
from widelane.gnss.navigation.epoch import Epoch, Solution
from widelane.gnss.orbits.atmosphere import Ionosphere
from widelane.gnss.orbits.earth import Position, turned_by_earth
from widelane.gnss.orbits.ephemeris import Ephemeris, Orbits
from widelane.gnss.orbits.paths import Slants, line_of_sight, through_atmosphere
from widelane.gnss.signals.gps import L1CA
from widelane.gnss.signals.signal import Signal
from widelane.settings.gnss import ELEVATION_MASK_DEG

# What is accepted as a solution.
_MAX_GDOP = 30.0
_LOWEST_M, _HIGHEST_M = -2e3, 2e6  # the equations' second root lies far outside these heights
_OUTLIER_SIGMAS = 8.0  # generous, as ordinary multipath is not in the variances

# The errors assumed of a pseudorange, which set the weights.
_TYPICAL_CN0_DBHZ = 45.0
_THERMAL_M2_HZ = 1e4  # over C/N0: 0.56 m at 45 dB-Hz, about a default C/A code loop's noise
_BROADCAST_M = 0.5  # of the orbit and the clock
_ZENITH_M = 0.7  # of the troposphere and multipath, which grow with the slant
_LEAST_SINE = 0.05  # of the elevation, so that the slant stops growing at 3 degrees
_IONOSPHERE_SHARE = 0.3  # of the broadcast model's delay
_UNKNOWN_IONOSPHERE_M = 4.0  # on L1 at the zenith, without that model
_LARGEST_OBLIQUITY = 3.0  # of the ionosphere, at the horizon

# The iteration.
_MOST_STEPS = 15  # from the Earth's centre it takes about six
_ROUGHLY_KNOWN_M = 1e4  # until the steps are shorter, the sky overhead means nothing
_CONVERGED_M = 3.0  # a step this long leaves millimetres of troposphere

_MISFITS_TO_WARN = 5
_log = logging.getLogger("widelane")


class LeastSquares:
    """An Estimator that solves each epoch alone. The last position only starts the iteration."""

    def __init__(self, signal: Signal, fixed_position: Position | None) -> None:
        self.elevation_mask_deg = ELEVATION_MASK_DEG.default
        self._signal, self._fixed_position = signal, fixed_position
        self._last_position: Position | None = None
        self._misfits = 0  # epochs since the last solution that had satellites enough for one

    def estimate(self, epoch: Epoch) -> Solution | None:
        measurements = epoch.measurements.values()
        solution = solve_position(
            [each.ephemeris for each in measurements],
            [each.pseudorange_m(epoch.clock_ms) for each in measurements],
            receiver_gps_s=epoch.clock_ms / 1000,
            dopplers_hz=[each.reading.doppler_hz for each in measurements],
            cn0_dbhz=[each.reading.cn0_dbhz for each in measurements],
            ionosphere=epoch.ionosphere,
            elevation_mask_deg=self.elevation_mask_deg,
            near=self._last_position,
            fixed_position=self._fixed_position,
            signal=self._signal,
        )
        if solution:
            self._last_position, self._misfits = solution.position, 0
        elif self._fixed_position and len(measurements) > 2:
            self._misfits += 1
            if self._misfits == _MISFITS_TO_WARN:
                _log.warning(
                    "the satellites do not fit the fixed position: check it, and its height"
                )
        return solution


def solve_position(
    ephemerides: Sequence[Ephemeris],
    pseudoranges_m: ArrayLike,
    *,
    receiver_gps_s: float,
    dopplers_hz: ArrayLike | None = None,
    cn0_dbhz: ArrayLike = _TYPICAL_CN0_DBHZ,
    ionosphere: Ionosphere | None = None,
    elevation_mask_deg: float = ELEVATION_MASK_DEG.default,
    near: Position | None = None,
    fixed_position: Position | None = None,
    signal: Signal = L1CA,
) -> Solution | None:
    """Solve one epoch for position, velocity and time.

    Outliers are dropped while five satellites remain to check the rest. The result is None with
    fewer than four satellites, a GDOP over 30, or a fault that cannot be isolated.

    Args:
        ephemerides: One for each satellite.
        pseudoranges_m: Their pseudoranges, in the same order.
        receiver_gps_s: What the receiver's clock reads, in seconds from the GPS epoch.
        dopplers_hz: Their Dopplers, which give the velocity and the clock's drift.
        cn0_dbhz: Their C/N0, or one for all, which weights them.
        ionosphere: The broadcast model. Without it, the night-time delay is taken.
        elevation_mask_deg: Lower satellites are left out.
        near: Where to start the iteration, which saves a few steps.
        fixed_position: A known position. Only the clock is then solved for, from one satellite or
            from most of several.
        signal: The signal that was measured.
    """
    unknowns = 1 if fixed_position else 4
    if len(ephemerides) < unknowns:
        return None
    ranges_m = np.asarray(pseudoranges_m, float)
    sent_s = receiver_gps_s - ranges_m / LIGHT_MPS
    sent_s = sent_s - [each.af0 for each in ephemerides]  # leaves microseconds, and so millimetres
    # Half a second either side gives the satellites' velocities and their clocks' drifts.
    track_m, clocks_s = Orbits(ephemerides).at(sent_s + np.array([[-0.5], [0], [0.5]]))
    problem = _Problem(
        satellites_m=track_m[1],
        ranges_m=ranges_m + LIGHT_MPS * clocks_s[1],
        thermal_m2=_THERMAL_M2_HZ / 10 ** (np.asarray(cn0_dbhz) / 10),
        ionosphere=ionosphere,
        gps_s=receiver_gps_s,
        signal=signal,
        mask=np.radians(elevation_mask_deg),
        unknowns=unknowns,
    )
    start = fixed_position or near
    fit = _fit_without_outliers(problem, start.ecef_m() if start else None)
    if fit is None or fit.slants is None:
        return None

    where = fixed_position or Position.from_ecef(fit.receiver_m)
    to_local = np.eye(4)
    to_local[:3, :3] = axes = where.enu_axes()
    geometry = fit.geometry[fit.used]
    dilution = np.zeros((4, 4)) if fixed_position else np.linalg.inv(geometry.T @ geometry)
    local_dilution = np.diagonal(axes @ dilution[:3, :3] @ axes.T)
    if dilution.trace() > _MAX_GDOP**2 or not _LOWEST_M < where.height_m < _HIGHEST_M:
        return None

    motion_mps = np.full(4, np.nan)
    if dopplers_hz is not None:
        velocities_mps = turned_by_earth(track_m[2] - track_m[0], fit.flight_s)
        expected_mps = -np.sum(velocities_mps * fit.geometry[:, :3], axis=1)
        expected_mps -= LIGHT_MPS * (clocks_s[2] - clocks_s[0])
        observed_mps = np.asarray(dopplers_hz) * (-LIGHT_MPS / signal.carrier_hz)
        motion_mps = fit.gain @ (observed_mps - expected_mps)
    local_gain = to_local @ fit.gain
    return Solution(
        position=where,
        velocity_enu_mps=axes @ motion_mps[:3],
        clock_bias_s=float(fit.bias_m / LIGHT_MPS),
        clock_drift=float(motion_mps[3] / LIGHT_MPS),
        covariance_m2=local_gain * fit.variance_m2 @ local_gain.T,
        hdop=float(np.sqrt(local_dilution[:2].sum())),
        pdop=float(np.sqrt(local_dilution.sum())),
        used=fit.used,
        azimuth_deg=np.degrees(fit.slants.azimuth),
        elevation_deg=np.degrees(fit.slants.elevation),
        residual_m=fit.residual_m,
    )


@dataclass(frozen=True, kw_only=True)
class _Problem:
    """One epoch's ranges, with the satellites' clocks taken off."""

    satellites_m: np.ndarray
    ranges_m: np.ndarray
    thermal_m2: np.ndarray
    ionosphere: Ionosphere | None
    gps_s: float
    signal: Signal
    mask: float  # the lowest elevation, in radians
    unknowns: int  # the last so many of x, y, z and the clock


@dataclass(frozen=True, kw_only=True)
class _Fit:
    """The estimate after a Gauss-Newton step, and what that step worked with."""

    receiver_m: np.ndarray
    bias_m: float
    step_m: float
    flight_s: np.ndarray
    slants: Slants | None  # None while the position is not even roughly known
    geometry: np.ndarray  # [satellite, unknown]: how each range grows with each unknown
    gain: np.ndarray  # [unknown, satellite]: how each range moves each unknown
    variance_m2: np.ndarray
    used: np.ndarray
    residual_m: np.ndarray

    @property
    def has_converged(self) -> bool:
        return self.slants is not None and self.step_m < _CONVERGED_M

    def residual_sigmas(self) -> np.ndarray:
        """Each used residual over its own deviation, which is less than the range's."""
        leverage = np.sum(self.geometry * self.gain.T, axis=1)
        deviation_m = np.sqrt(self.variance_m2 * np.maximum(1 - leverage, 1e-6))
        return np.where(self.used, np.abs(self.residual_m) / deviation_m, 0)


def _fit_without_outliers(problem: _Problem, start_m: np.ndarray | None) -> _Fit | None:
    """Drop the worst range and fit again, until the rest agree or are too few to show it."""
    trusted = np.ones(len(problem.ranges_m), bool)
    while fit := _iterate(problem, start_m, trusted):
        sigmas = fit.residual_sigmas()
        if fit.has_converged and sigmas.max() < _OUTLIER_SIGMAS:
            return fit
        # Those left must be more than the unknowns, and more than those dropped.
        left, dropped = fit.used.sum() - 1, int(np.sum(~trusted)) + 1
        if left <= max(problem.unknowns, dropped):
            break
        trusted[sigmas.argmax()] = False
    return None


def _iterate(problem: _Problem, start_m: np.ndarray | None, trusted: np.ndarray) -> _Fit | None:
    """None if the geometry is singular. A gross fault may keep it from converging."""
    receiver_m, bias_m = np.zeros(3) if start_m is None else start_m, 0.0
    is_near = start_m is not None
    for _ in range(_MOST_STEPS):
        fit = _step(problem, receiver_m, bias_m, trusted, is_near)
        if fit is None or fit.has_converged:
            break
        receiver_m, bias_m, is_near = fit.receiver_m, fit.bias_m, fit.step_m < _ROUGHLY_KNOWN_M
    return fit


def _step(
    problem: _Problem, receiver_m: np.ndarray, bias_m: float, trusted: np.ndarray, is_near: bool
) -> _Fit | None:
    flight_s = np.linalg.norm(problem.satellites_m - receiver_m, axis=1) / LIGHT_MPS
    towards_m, predicted_m = line_of_sight(problem.satellites_m, receiver_m, flight_s)
    geometry = np.ones((len(trusted), 4))
    geometry[:, :3] = towards_m / -predicted_m[:, None]
    slants, used, variance_m2 = None, trusted, np.ones(len(trusted))
    if is_near:
        where = Position.from_ecef(receiver_m)
        slants = through_atmosphere(
            where, towards_m, problem.gps_s, problem.ionosphere, problem.signal
        )
        predicted_m += slants.troposphere_m + slants.ionosphere_m
        used = trusted & (slants.elevation >= problem.mask)
        variance_m2 = _variance_m2(problem, slants)

    design = geometry[:, -problem.unknowns :]
    weighted = design.T * np.where(used, 1 / variance_m2, 0)
    normal = weighted @ design
    if used.sum() < problem.unknowns or not abs(np.linalg.det(normal)) > 1e-30:
        return None
    gain = np.zeros((4, len(trusted)))
    gain[-problem.unknowns :] = np.linalg.solve(normal, weighted)
    misfit_m = problem.ranges_m - predicted_m - bias_m
    step_m = gain @ misfit_m
    return _Fit(
        receiver_m=receiver_m + step_m[:3],
        bias_m=bias_m + step_m[3],
        step_m=float(np.linalg.norm(step_m[:3])),
        flight_s=flight_s,
        slants=slants,
        geometry=geometry,
        gain=gain,
        variance_m2=variance_m2,
        used=used,
        residual_m=misfit_m - geometry @ step_m,
    )


def _variance_m2(problem: _Problem, slants: Slants) -> np.ndarray:
    slant = 1 / np.maximum(np.sin(slants.elevation), _LEAST_SINE)
    variance_m2 = _BROADCAST_M**2 + (_ZENITH_M * slant) ** 2 + problem.thermal_m2
    if problem.ionosphere is None:
        obliquity = np.minimum(slant, _LARGEST_OBLIQUITY)
        variance_m2 += (_UNKNOWN_IONOSPHERE_M * problem.signal.dispersion * obliquity) ** 2
    return variance_m2 + (_IONOSPHERE_SHARE * slants.ionosphere_m) ** 2
