"""Position, velocity and time from pseudoranges and Dopplers, by weighted least squares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from widelane.array.geometry import LIGHT_MPS
from widelane.earth.position import Position, turned_by_earth
from widelane.gnss.integrity.protection import Residuals
from widelane.gnss.integrity.reasons import Reason
from widelane.gnss.integrity.weighing import gain_of, robust_weights
from widelane.gnss.navigation.epoch import Solution
from widelane.gnss.orbits.atmosphere import Ionosphere
from widelane.gnss.orbits.ephemeris import Ephemeris, Orbits
from widelane.gnss.orbits.paths import Slants, line_of_sight, through_atmosphere
from widelane.gnss.signals.signal import L1_HZ
from widelane.settings.gnss import ELEVATION_MASK_DEG

# What is accepted as a solution.
_MAX_GDOP = 30.0
_LOWEST_M, _HIGHEST_M = -2e3, 2e6  # the equations' second root lies far outside these heights
_OUTLIER_SIGMAS = 8.0  # generous, as ordinary multipath is not in the variances

# The errors assumed of a pseudorange, which set the weights.
_TYPICAL_CN0_DBHZ = 45.0
_THERMAL_M2_HZ = 1e4  # over C/N0: 0.56 m at 45 dB-Hz, about a default C/A code loop's noise
_ACCURACY_SHARE = 0.25  # of the broadcast accuracy: what the orbit and the clock usually leave
_ZENITH_M = 0.7  # of the troposphere and multipath, which grow with the slant
_COMBINED_ZENITH_M = 1.2  # the same where two bands are combined, which magnifies multipath
_LEAST_SINE = 0.05  # of the elevation, so that the slant stops growing at 3 degrees
_IONOSPHERE_SHARE = 0.3  # of the broadcast model's delay
_UNKNOWN_IONOSPHERE_M = 4.0  # on L1 at the zenith, without that model
_LARGEST_OBLIQUITY = 3.0  # of the ionosphere, at the horizon
_ECHO_M = 10.0  # what one adds that the channel has not seen

# A bound on the variance takes the broadcast accuracy whole, and the rest this many times.
_BOUND_FACTOR = 2.0
_THERMAL_BOUND_FACTOR = 6.0  # the widest correlator's, before the carrier has smoothed it

# And of a Doppler.
_TYPICAL_DOPPLER_SIGMA_HZ = 0.1
_RATE_MPS = 0.01  # of the atmosphere's delay and the satellite's clock
_BAD_RATE_MPS = 3.0  # in a fade, or while the satellite passes through a null
_RATE_BOUND_MPS = 0.05  # of the beams' own changes of phase
_RATE_BOUND_FACTOR = 2.0

# The iteration.
_MOST_STEPS = 15  # from the Earth's centre it takes about six
_ROUGHLY_KNOWN_M = 1e4  # until the steps are shorter, the sky overhead means nothing
_CONVERGED_M = 3.0  # a step this long leaves millimetres of troposphere


def solve_position(
    ephemerides: Sequence[Ephemeris],
    pseudoranges_m: ArrayLike,
    *,
    receiver_gps_s: float,
    dopplers_hz: ArrayLike | None = None,
    doppler_sigmas_hz: ArrayLike = _TYPICAL_DOPPLER_SIGMA_HZ,
    cn0_dbhz: ArrayLike = _TYPICAL_CN0_DBHZ,
    echoes_m: ArrayLike = 0.0,
    ionosphere: Ionosphere | None = None,
    elevation_mask_deg: float = ELEVATION_MASK_DEG.default,
    near: Position | None = None,
    fixed_position: Position | None = None,
    dispersions: ArrayLike = 1.0,
    added_m2: ArrayLike = 0.0,
    on_failure: Callable[[Reason], None] = lambda _: None,
) -> Solution | None:
    """Solve one epoch for position, velocity and time.

    Outliers are dropped while five satellites remain to check the rest, and lesser misfits are
    given less weight. The result is None with fewer than four satellites, a GDOP over 30, or a
    fault that cannot be isolated.

    Args:
        ephemerides: One for each satellite.
        pseudoranges_m: Their pseudoranges, in the same order.
        receiver_gps_s: What the receiver's clock reads, in seconds from the GPS epoch.
        dopplers_hz: Their Dopplers, which give the velocity and the clock's drift.
        doppler_sigmas_hz: The deviations of those Dopplers, or one for all.
        cn0_dbhz: Their C/N0, or one for all, which weights the pseudoranges.
        echoes_m: About how far echoes may have pulled them, which weights them too.
        ionosphere: The broadcast model. Without it, the night-time delay is taken.
        elevation_mask_deg: Lower satellites are left out.
        near: Where to start the iteration, which saves a few steps.
        fixed_position: A known position. Only the clock is then solved for, from one satellite or
            from most of several.
        dispersions: How much of L1's delay in the ionosphere each has, or all have. In all else
            the pseudoranges and Dopplers are as on L1.
        added_m2: What else each one's variance has, as from the offset of its system.
        on_failure: Is told why the result is None.
    """
    unknowns = 1 if fixed_position else 4
    if len(ephemerides) < unknowns:
        on_failure(Reason.TOO_FEW)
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
        echo_m2=np.square(echoes_m),
        accuracy_m2=np.square([each.accuracy_m for each in ephemerides]),
        ionosphere=ionosphere,
        gps_s=receiver_gps_s,
        dispersions=np.asarray(dispersions),
        added_m2=np.asarray(added_m2),
        mask=np.radians(elevation_mask_deg),
        unknowns=unknowns,
    )
    start = fixed_position or near
    fit = _fit_without_outliers(problem, start.ecef_m() if start else None)
    if isinstance(fit, Reason) or fit.slants is None:
        on_failure(fit if isinstance(fit, Reason) else Reason.RANGES)
        return None
    slants, fit = fit.slants, _reweighed(fit, unknowns)

    where = fixed_position or Position.from_ecef(fit.receiver_m)
    to_local = np.eye(4)
    to_local[:3, :3] = axes = where.enu_axes()
    geometry = fit.geometry[fit.used]
    dilution = np.zeros((4, 4)) if fixed_position else np.linalg.inv(geometry.T @ geometry)
    local_dilution = np.diagonal(axes @ dilution[:3, :3] @ axes.T)
    is_diluted = dilution.trace() > _MAX_GDOP**2
    if is_diluted or not _LOWEST_M < where.height_m < _HIGHEST_M:
        on_failure(Reason.GEOMETRY if is_diluted else Reason.RANGES)
        return None

    motion_mps, noise, rates = np.full(4, np.nan), np.zeros((8, 8)), None
    noise[:4, :4] = fit.gain * problem.thermal_m2 @ fit.gain.T
    if dopplers_hz is not None:
        velocities_mps = turned_by_earth(track_m[2] - track_m[0], fit.flight_s)
        expected_mps = -np.sum(velocities_mps * fit.geometry[:, :3], axis=1)
        expected_mps -= LIGHT_MPS * (clocks_s[2] - clocks_s[0])
        wavelength_m = LIGHT_MPS / L1_HZ
        misfits_mps = -wavelength_m * np.asarray(dopplers_hz) - expected_mps
        sigmas_mps = wavelength_m * np.broadcast_to(doppler_sigmas_hz, misfits_mps.shape)
        variances = sigmas_mps**2 + _RATE_MPS**2
        gain, variances = _robust_gain(fit, unknowns, misfits_mps, variances, _BAD_RATE_MPS**2)
        motion_mps, noise[4:, 4:] = gain @ misfits_mps, gain * variances @ gain.T
        bounds = _RATE_BOUND_FACTOR * sigmas_mps**2 + _RATE_BOUND_MPS**2
        rows = (
            fit.geometry[:, -unknowns:],
            misfits_mps - fit.geometry @ motion_mps,
            bounds,
            fit.used,
        )
        rates = Residuals(*(each[fit.used] for each in rows))._replace(has_position=unknowns > 1)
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
        visible=slants.elevation >= problem.mask,
        bounds_m2=_bound_m2(problem, slants),
        rates=rates,
        azimuth_deg=np.degrees(slants.azimuth),
        elevation_deg=np.degrees(slants.elevation),
        residual_m=fit.residual_m,
        geometry=fit.geometry,
        noise=noise,
        ionosphere_m=slants.ionosphere_m,
        systems=[each.system for each in ephemerides],
    )


@dataclass(frozen=True, kw_only=True)
class _Problem:
    """One epoch's ranges, with the satellites' clocks taken off."""

    satellites_m: np.ndarray
    ranges_m: np.ndarray
    thermal_m2: np.ndarray
    echo_m2: np.ndarray
    accuracy_m2: np.ndarray
    ionosphere: Ionosphere | None
    gps_s: float
    dispersions: np.ndarray
    added_m2: np.ndarray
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


def _fit_without_outliers(problem: _Problem, start_m: np.ndarray | None) -> _Fit | Reason:
    """Drop the worst range and fit again, until the rest agree or are too few to show it."""
    trusted = np.ones(len(problem.ranges_m), bool)
    while fit := _iterate(problem, start_m, trusted):
        sigmas = fit.residual_sigmas()
        if fit.has_converged and sigmas.max() < _OUTLIER_SIGMAS:
            return fit
        # Those left must be more than the unknowns, and more than those dropped.
        left, dropped = fit.used.sum() - 1, int(np.sum(~trusted)) + 1
        if left <= max(problem.unknowns, dropped):
            return Reason.RANGES
        trusted[sigmas.argmax()] = False
    return Reason.TOO_FEW if trusted.all() else Reason.RANGES


def _reweighed(fit: _Fit, unknowns: int) -> _Fit:
    """The fit with less weight on the ranges that look as if they had an echo."""
    gain, variance_m2 = _robust_gain(fit, unknowns, fit.residual_m, fit.variance_m2, _ECHO_M**2)
    step_m = gain @ fit.residual_m
    return replace(
        fit,
        receiver_m=fit.receiver_m + step_m[:3],
        bias_m=fit.bias_m + step_m[3],
        gain=gain,
        variance_m2=variance_m2,
        residual_m=fit.residual_m - fit.geometry @ step_m,
    )


def _robust_gain(
    fit: _Fit, unknowns: int, misfits: np.ndarray, variances: np.ndarray, bad_variance: float
) -> tuple[np.ndarray, np.ndarray]:
    """A gain like the fit's for other measurements of its satellites, and their variances."""
    design = fit.geometry[fit.used, -unknowns:]
    weights = robust_weights(design, misfits[fit.used], variances[fit.used], bad_variance)
    gain, variances = np.zeros_like(fit.gain), variances.copy()
    gain[-unknowns:, fit.used], variances[fit.used] = gain_of(design, weights), 1 / weights
    return gain, variances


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
        slants = through_atmosphere(where, towards_m, problem.gps_s, problem.ionosphere, 1.0)
        predicted_m += slants.troposphere_m + problem.dispersions * slants.ionosphere_m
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
    broadcast_m2 = _ACCURACY_SHARE**2 * problem.accuracy_m2
    return broadcast_m2 + problem.added_m2 + problem.thermal_m2 + _path_m2(problem, slants)


def _bound_m2(problem: _Problem, slants: Slants) -> np.ndarray:
    thermal_m2 = _THERMAL_BOUND_FACTOR * problem.thermal_m2
    return problem.accuracy_m2 + thermal_m2 + _BOUND_FACTOR * _path_m2(problem, slants)


def _path_m2(problem: _Problem, slants: Slants) -> np.ndarray:
    """What the atmosphere and echoes add to the variance."""
    slant = 1 / np.maximum(np.sin(slants.elevation), _LEAST_SINE)
    zenith_m = np.where(problem.dispersions == 0, _COMBINED_ZENITH_M, _ZENITH_M)
    variance_m2 = (zenith_m * slant) ** 2 + problem.echo_m2
    if problem.ionosphere is None:
        obliquity = np.minimum(slant, _LARGEST_OBLIQUITY)
        variance_m2 += (_UNKNOWN_IONOSPHERE_M * problem.dispersions * obliquity) ** 2
    return variance_m2 + (_IONOSPHERE_SHARE * problem.dispersions * slants.ionosphere_m) ** 2
