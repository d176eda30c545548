"""The built-in path: straight and level, and then a turn."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from widelane.earth.position import Position
from widelane.errors import check_range
from widelane.gnss.simulation.motion.trajectory import Trajectory, as_enu, ecef_of

MAX_SPEED_MPS = 1000.0  # twice what the receiver is built for, so that its limit can be measured
_SMALL_TILT = 1e-6  # radians, or 6 m: the step over which the Earth's curvature is measured


@dataclass(frozen=True)
class Turn:
    """A path at a steady speed and height: straight, and then abruptly into a turn.

    The acceleration is the speed times the rate in radians a second, so 4 g is 4.5 degrees a
    second at 500 m/s, and 90 degrees a second at 25 m/s. The array faces the way that it goes.

    Attributes:
        speed_mps: Over the ground. At zero, the array spins where it stands.
        turn_rate_dps: In degrees a second, to the right if it is positive.
        start_s: When the turn starts, from the first sample.
        heading_deg: Before the turn, clockwise from north.
        stop_s: When the path becomes straight again.
    """

    speed_mps: float
    turn_rate_dps: float = 0.0
    start_s: float = 0.0
    heading_deg: float = 0.0
    stop_s: float = math.inf

    def __post_init__(self) -> None:
        check_range("a turn's speed_mps", self.speed_mps, 0, MAX_SPEED_MPS)
        check_range("a turn's turn_rate_dps", self.turn_rate_dps, -360, 360)
        check_range("a turn's start_s", self.start_s, 0, 1e6)
        check_range("a turn's heading_deg", self.heading_deg, -360, 360)
        check_range("a turn's stop_s", self.stop_s, self.start_s, math.inf)

    def starting_at(self, position: Position) -> Trajectory:
        """This path, laid on the Earth.

        Args:
            position: Where it is at the first sample.
        """
        return _PlacedTurn(self, position)


class _PlacedTurn(Trajectory):
    """The turn is drawn on a plane as north + j east, and then wrapped onto the Earth."""

    def __init__(self, turn: Turn, origin: Position) -> None:
        self._turn, self._height_m = turn, origin.height_m
        self._east, self._north, self._up = origin.enu_axes()
        self._east_radius_m = self._radius_m(self._east)
        self._north_radius_m = self._radius_m(self._north)

    def ecef_m(self, time_s: ArrayLike) -> np.ndarray:
        return ecef_of(self._up_at(time_s), self._height_m)

    def heading_deg(self, time_s: ArrayLike) -> np.ndarray:
        heading = self._heading_on_plane(self._turning_s(time_s))[..., None]
        forward = np.sin(heading) * self._east + np.cos(heading) * self._north
        # North itself turns as the path crosses meridians.
        enu = as_enu(forward, self._up_at(time_s))
        return np.degrees(np.arctan2(enu[..., 0], enu[..., 1])) % 360

    def _radius_m(self, direction: np.ndarray) -> float:
        """The radius of curvature at the origin, along a level direction."""
        tilted = math.cos(_SMALL_TILT) * self._up + math.sin(_SMALL_TILT) * direction
        step_m = ecef_of(tilted, self._height_m) - ecef_of(self._up, self._height_m)
        return float(np.linalg.norm(step_m)) / _SMALL_TILT

    def _turning_s(self, time_s: ArrayLike) -> np.ndarray:
        """How much of the time has been spent in the turn."""
        return np.clip(time_s, self._turn.start_s, self._turn.stop_s) - self._turn.start_s

    def _heading_on_plane(self, turning_s: ArrayLike) -> np.ndarray:
        return np.radians(self._turn.heading_deg + np.multiply(self._turn.turn_rate_dps, turning_s))

    def _on_plane_m(self, time_s: ArrayLike) -> np.ndarray:
        turn, turning_s = self._turn, self._turning_s(time_s)
        before_s = np.minimum(time_s, turn.start_s)
        after_s = np.subtract(time_s, before_s + turning_s)
        # An arc's chord points along the heading at the arc's middle.
        chord_s = turning_s * np.sinc(turn.turn_rate_dps * turning_s / 360)
        return turn.speed_mps * (
            before_s * np.exp(1j * self._heading_on_plane(0))
            + chord_s * np.exp(1j * self._heading_on_plane(turning_s / 2))
            + after_s * np.exp(1j * self._heading_on_plane(turning_s))
        )

    def _up_at(self, time_s: ArrayLike) -> np.ndarray:
        place_m = self._on_plane_m(time_s)[..., None]
        tilt = place_m.imag / self._east_radius_m * self._east
        tilt += place_m.real / self._north_radius_m * self._north
        angle = np.linalg.norm(tilt, axis=-1, keepdims=True)
        return np.cos(angle) * self._up + np.sinc(angle / np.pi) * tilt
