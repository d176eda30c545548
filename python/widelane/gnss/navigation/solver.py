"""Position, velocity and time from pseudoranges and Dopplers, by weighted least squares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from widelane.array.geometry import LIGHT_MPS
from widelane.gnss.orbits.earth import NIGHT, Ionosphere, Position, troposphere_m, turned_by_earth
from widelane.gnss.orbits.ephemeris import Ephemeris, Orbits
from widelane.gnss.signals.signal import L1CA, Signal

_MAX_GDOP = 30.0
_OUTLIER_SIGMAS = 8.0  # generous, as ordinary multipath is not in the variances
_HEIGHTS_M = (-2e3, 2e6)


@dataclass(frozen=True)
class Solution:
    """`clock_bias_s` is the receiver's clock less GPS time. The arrays follow the ephemerides."""

    position: Position
    velocity_enu_mps: np.ndarray
    clock_bias_s: float
    clock_drift: float
    hdop: float
    pdop: float
    used: np.ndarray
    azimuth_deg: np.ndarray
    elevation_deg: np.ndarray
    residual_m: np.ndarray


def solve_position(
    ephemerides: Sequence[Ephemeris],
    pseudoranges_m: ArrayLike,
    *,
    receiver_gps_s: float,
    dopplers_hz: ArrayLike | None = None,
    cn0_dbhz: ArrayLike = 45.0,
    ionosphere: Ionosphere | None = None,
    elevation_mask_deg: float = 10.0,
    near: Position | None = None,
    fixed_position: Position | None = None,
    signal: Signal = L1CA,
) -> Solution | None:
    """Solve one epoch; `receiver_gps_s` is the receiver's clock, in seconds from the GPS epoch.

    Outliers are dropped while five satellites remain to check the rest. The result is None with
    fewer than four satellites, a GDOP over 30, or a fault that cannot be isolated. At a
    `fixed_position` only the clock is solved for, from one satellite or from most of several.
    """
    unknowns = 1 if fixed_position else 4
    if len(ephemerides) < unknowns:
        return None
    ranges_m = np.asarray(pseudoranges_m, float)
    orbits = Orbits(ephemerides)
    sent_s = receiver_gps_s - ranges_m / LIGHT_MPS
    sent_s = sent_s - [e.af0 for e in ephemerides]  # leaves microseconds, and so millimetres
    track, clocks_s = orbits.at(sent_s + np.array([[-0.5], [0], [0.5]]))
    thermal_m2 = 1e4 / 10 ** (np.asarray(cn0_dbhz) / 10)
    epoch = _Epoch(
        track[1], ranges_m + LIGHT_MPS * clocks_s[1], thermal_m2, ionosphere, receiver_gps_s, signal
    )

    trusted = np.ones(len(ranges_m), bool)
    near = fixed_position or near
    start = np.zeros(3) if near is None else near.ecef_m()
    while True:
        if not epoch.iterate(start, trusted, np.radians(elevation_mask_deg), unknowns):
            return None
        errors = epoch.normalised_residuals()
        if epoch.converged and errors.max() < _OUTLIER_SIGMAS:
            break
        if epoch.used.sum() < max(unknowns, int(np.sum(~trusted)) + 1) + 2:
            return None
        trusted[errors.argmax()] = False

    where, used, geometry = fixed_position or epoch.where, epoch.used, epoch.geometry[epoch.used]
    axes = where.enu_axes()
    dilution = np.zeros((4, 4)) if fixed_position else np.linalg.inv(geometry.T @ geometry)
    local = np.diagonal(axes @ dilution[:3, :3] @ axes.T)
    if dilution.trace() > _MAX_GDOP**2 or not _HEIGHTS_M[0] < where.height_m < _HEIGHTS_M[1]:
        return None
    motion = np.full(4, np.nan)
    if dopplers_hz is not None:
        velocity = turned_by_earth(track[2] - track[0], epoch.flight_s)
        expected = -np.sum(velocity * epoch.geometry[:, :3], axis=1)
        expected -= LIGHT_MPS * (clocks_s[2] - clocks_s[0])
        observed = np.asarray(dopplers_hz) * (-LIGHT_MPS / signal.carrier_hz)
        motion = epoch.estimator @ (observed - expected)
    return Solution(
        where,
        axes @ motion[:3],
        float(epoch.bias_m / LIGHT_MPS),
        float(motion[3] / LIGHT_MPS),
        float(np.sqrt(local[:2].sum())),
        float(np.sqrt(local.sum())),
        used,
        np.degrees(epoch.azimuth),
        np.degrees(epoch.elevation),
        epoch.residual_m,
    )


class _Epoch:
    """Gauss-Newton iteration on one set of ranges; its attributes describe the last step."""

    def __init__(
        self,
        satellites_m: np.ndarray,
        ranges_m: np.ndarray,
        thermal_m2: np.ndarray,
        ionosphere: Ionosphere | None,
        gps_s: float,
        signal: Signal,
    ) -> None:
        self._satellites_m, self._ranges_m, self._thermal_m2 = satellites_m, ranges_m, thermal_m2
        self._ionosphere, self._gps_s = ionosphere, gps_s
        self._dispersion = signal.dispersion

    def iterate(self, start_m: np.ndarray, trusted: np.ndarray, mask: float, unknowns: int) -> bool:
        """False if the geometry is singular. A gross fault may keep it from converging."""
        ecef_m, self.bias_m = start_m.copy(), 0.0
        self.geometry = np.ones((len(trusted), 4))
        step_m = 0.0 if start_m.any() else np.inf
        for _ in range(15):
            self.flight_s = np.linalg.norm(self._satellites_m - ecef_m, axis=1) / LIGHT_MPS
            towards = turned_by_earth(self._satellites_m, self.flight_s) - ecef_m
            distance_m = np.linalg.norm(towards, axis=1)
            self.geometry[:, :3] = towards / -distance_m[:, None]
            self.used, self._variance_m2 = trusted, np.ones(len(trusted))
            close = step_m < 1e4  # the sky means nothing until the position is roughly known
            if close:
                distance_m += self._look(Position.from_ecef(ecef_m), towards)
                self.used = trusted & (self.elevation >= mask)
            free = self.geometry[:, -unknowns:]
            weighted = free.T * (self.used / self._variance_m2)
            normal = weighted @ free
            if self.used.sum() < unknowns or not abs(np.linalg.det(normal)) > 1e-30:
                return False
            self.estimator = np.zeros((4, len(trusted)))
            self.estimator[-unknowns:] = np.linalg.solve(normal, weighted)
            misfit_m = self._ranges_m - distance_m - self.bias_m
            step = self.estimator @ misfit_m
            self.residual_m = misfit_m - self.geometry @ step
            ecef_m += step[:3]
            self.bias_m += step[3]
            step_m = float(np.linalg.norm(step[:3]))
            self.converged = close and step_m < 3  # that leaves millimetres of troposphere
            if self.converged:
                break
        self.where = Position.from_ecef(ecef_m)
        return True

    def _look(self, where: Position, towards: np.ndarray) -> np.ndarray:
        """Set the look angles and variances, and return the delay of the atmosphere."""
        self.azimuth, self.elevation = where.look_angles(towards)
        slant = 1 / np.maximum(np.sin(self.elevation), 0.05)
        self._variance_m2 = 0.5**2 + (0.7 * slant) ** 2 + self._thermal_m2
        delay_m = troposphere_m(where, self.elevation)
        if self._ionosphere is None:
            self._variance_m2 += (4 * self._dispersion * np.minimum(slant, 3)) ** 2
        model = self._ionosphere or NIGHT
        ionosphere_m = model.delay_m(where, self.azimuth, self.elevation, self._gps_s)
        ionosphere_m = ionosphere_m * self._dispersion
        self._variance_m2 += (0.3 * ionosphere_m) ** 2
        return delay_m + ionosphere_m

    def normalised_residuals(self) -> np.ndarray:
        leverage = np.sum(self.geometry * self.estimator.T, axis=1)
        spread_m = np.sqrt(self._variance_m2 * np.maximum(1 - leverage, 1e-6))
        return np.abs(self.residual_m) / spread_m * self.used
