"""What carries the array: its path and its clock together, against the recording's time."""

from dataclasses import dataclass

import numpy as np

from widelane.earth.position import Position
from widelane.gnss.simulation.motion.trajectory import Trajectory
from widelane.gnss.simulation.radio.oscillator import Clock


@dataclass(frozen=True, kw_only=True)
class ReceiverTruth:
    """The simulated receiver at one moment.

    Attributes:
        position: Where the array's origin is.
        velocity_enu_mps: East, north and up.
        heading_deg: Where the array's own north points, clockwise from true north.
        clock_offset_s: What the recording's time has gained on GPS time since the first sample.
        clock_drift: The oscillator's fractional error, without its white noise.
    """

    position: Position
    velocity_enu_mps: np.ndarray
    heading_deg: float
    clock_offset_s: float
    clock_drift: float


@dataclass(frozen=True)
class Platform:
    """An array that starts at `origin`, and stays there facing north if it has no trajectory."""

    origin: Position
    trajectory: Trajectory | None
    clock: Clock

    def true_time_s(self, time_s: np.ndarray) -> np.ndarray:
        """The time along the path, without the clock's wander, which is worth only microns."""
        return time_s - self.clock.gained_s(time_s)

    def heading_deg(self, time_s: np.ndarray) -> np.ndarray:
        """The headings at these times of the recording."""
        if self.trajectory is None:
            return np.zeros_like(time_s)
        return self.trajectory.heading_deg(self.true_time_s(time_s))

    def moved_enu_m(self, time_s: np.ndarray) -> np.ndarray:
        """How far the array is from its origin at these times, as [time, east north up]."""
        if self.trajectory is None:
            return np.zeros((len(time_s), 3))
        moved_m = self.trajectory.ecef_m(self.true_time_s(time_s)) - self.origin.ecef_m()
        return moved_m @ self.origin.enu_axes().T

    def truth(self, time_s: float) -> ReceiverTruth:
        """The state at one time of the recording."""
        when_s, clock = np.array(time_s, float), self.clock
        position, velocity_mps = self.origin, np.zeros(3)
        if self.trajectory is not None:
            true_s = float(self.true_time_s(when_s))
            position = self.trajectory.position(true_s)
            velocity_mps = self.trajectory.velocity_enu_mps(true_s)
        return ReceiverTruth(
            position=position,
            velocity_enu_mps=velocity_mps,
            heading_deg=float(self.heading_deg(when_s)),
            clock_offset_s=float(clock.gained_s(when_s) + clock.wander_s(when_s)),
            clock_drift=float(clock.drift + clock.wander_drift(when_s)),
        )
