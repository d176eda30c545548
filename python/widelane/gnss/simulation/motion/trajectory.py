"""What every kind of path can say, and the Earth's geometry for many places at once."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from widelane.earth.position import Position

# Half the span over which velocity is differenced. Positions are good to a nanometre, so this
# loses 0.01 mm/s to rounding, and a millimetre a second at the very start of a 4 g turn.
_DIFFERENCE_S = 1e-4

# WGS 84's two radii.
_EQUATOR_M = Position(0, 0, 0).ecef_m()[0]
_POLE_M = Position(90, 0, 0).ecef_m()[2]
_SQUARED_RADII = np.array([_EQUATOR_M, _EQUATOR_M, _POLE_M]) ** 2


class Trajectory(ABC):
    """A level array's place and heading, against the true time from the first sample."""

    @abstractmethod
    def ecef_m(self, time_s: ArrayLike) -> np.ndarray:
        """Earth-centred, Earth-fixed positions, as [..., x y z].

        Args:
            time_s: The times from the first sample.
        """

    @abstractmethod
    def heading_deg(self, time_s: ArrayLike) -> np.ndarray:
        """Where the array's own north points, clockwise from true north.

        Args:
            time_s: The times from the first sample.
        """

    def position(self, time_s: float) -> Position:
        """The place at one time.

        Args:
            time_s: The time from the first sample.
        """
        return Position.from_ecef(self.ecef_m(time_s))

    def velocity_enu_mps(self, time_s: ArrayLike) -> np.ndarray:
        """Velocities, as [..., east north up].

        Args:
            time_s: The times from the first sample.
        """
        before, after = np.subtract(time_s, _DIFFERENCE_S), np.add(time_s, _DIFFERENCE_S)
        velocity_mps = (self.ecef_m(after) - self.ecef_m(before)) / (2 * _DIFFERENCE_S)
        return as_enu(velocity_mps, up_at(self.ecef_m(time_s)))


def ecef_of(up: np.ndarray, height_m: ArrayLike) -> np.ndarray:
    """The places [..., x y z] whose unit verticals are `up`, at those heights."""
    scaled = up * _SQUARED_RADII
    on_ellipsoid_m = scaled / np.sqrt(np.sum(scaled * up, axis=-1, keepdims=True))
    return on_ellipsoid_m + np.asarray(height_m)[..., None] * up


def up_at(ecef_m: np.ndarray) -> np.ndarray:
    """The unit verticals of places [..., x y z]."""
    up = _unit(ecef_m / _SQUARED_RADII)  # exact on the ellipsoid, and 5 µrad off at 10 km
    height_m = np.sum((ecef_m - ecef_of(up, 0)) * up, axis=-1, keepdims=True)
    return _unit((ecef_m - height_m * up) / _SQUARED_RADII)


def as_enu(vectors: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Earth-fixed vectors as [..., east north up], at the places whose unit verticals are `up`."""
    longitude = np.arctan2(up[..., 1], up[..., 0])
    east = np.stack([-np.sin(longitude), np.cos(longitude), np.zeros_like(longitude)], axis=-1)
    axes = east, np.cross(up, east), up
    return np.stack([np.sum(vectors * axis, axis=-1) for axis in axes], axis=-1)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
