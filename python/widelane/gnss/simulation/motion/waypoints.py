"""A path through given places at given times."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from widelane.errors import InputError
from widelane.gnss.simulation.motion.trajectory import Trajectory
from widelane.gnss.simulation.motion.turn import MAX_SPEED_MPS

_LEAST_SPEED_MPS = 0.5  # any slower, a logger's noise would spin the array
_HEADINGS_PER_LEG = 4  # so that the heading follows the curve between two waypoints


class Waypoints(Trajectory):
    """A cubic spline through the places, which goes straight on after the last.

    Args:
        time_s: When each place is reached. The first is the time of the first sample.
        ecef_m: The places, Earth-centred and Earth-fixed, as [waypoint, x y z].
        heading_deg: Where the array faces at each. By default it faces the way that it goes.
        file: Where they were read, so that no output replaces that file.
    """

    def __init__(
        self,
        time_s: ArrayLike,
        ecef_m: ArrayLike,
        heading_deg: ArrayLike | None = None,
        *,
        file: Path | None = None,
    ) -> None:
        from scipy.interpolate import CubicSpline, PchipInterpolator

        self.file = file
        times_s, places_m = np.asarray(time_s, float), np.asarray(ecef_m, float)
        _check(times_s, places_m)
        times_s = times_s - times_s[0]
        self._end_s = float(times_s[-1])
        self._places_m = CubicSpline(times_s, places_m)
        if heading_deg is None:
            steps = np.arange((len(times_s) - 1) * _HEADINGS_PER_LEG + 1) / _HEADINGS_PER_LEG
            times_s = np.interp(steps, np.arange(len(times_s)), times_s)
            heading_deg = self._courses_deg(times_s)
        turned_deg = np.unwrap(np.asarray(heading_deg, float), period=360)
        self._headings_deg = PchipInterpolator(times_s, turned_deg)

    def ecef_m(self, time_s: ArrayLike) -> np.ndarray:
        within_s = np.clip(time_s, 0, self._end_s)
        beyond_s = np.subtract(time_s, within_s)[..., None]
        return self._places_m(within_s) + self._places_m(within_s, 1) * beyond_s

    def heading_deg(self, time_s: ArrayLike) -> np.ndarray:
        return self._headings_deg(np.clip(time_s, 0, self._end_s)) % 360

    def _courses_deg(self, time_s: np.ndarray) -> np.ndarray:
        """The course over the ground. An array that stands still keeps the one that it had."""
        east_mps, north_mps, _ = self.velocity_enu_mps(time_s).T
        moving = np.flatnonzero(np.hypot(east_mps, north_mps) >= _LEAST_SPEED_MPS)
        if not len(moving):
            return np.zeros(len(time_s))
        latest = np.searchsorted(moving, np.arange(len(time_s)), side="right") - 1
        return np.degrees(np.arctan2(east_mps, north_mps))[moving[np.maximum(latest, 0)]]


def _check(times_s: np.ndarray, places_m: np.ndarray) -> None:
    if times_s.ndim != 1 or len(times_s) < 2 or places_m.shape != (len(times_s), 3):
        raise InputError("a path needs two times or more, and a place for each")
    if not (np.isfinite(times_s).all() and np.isfinite(places_m).all()):
        raise InputError("a path's times and places must be finite")
    steps_s = np.diff(times_s)
    if (steps_s <= 0).any():
        raise InputError(f"the time does not rise after {times_s[np.argmax(steps_s <= 0)]:g} s")
    speeds_mps = np.linalg.norm(np.diff(places_m, axis=0), axis=1) / steps_s
    if speeds_mps.max() > MAX_SPEED_MPS:
        raise InputError(
            f"the path moves at {speeds_mps.max():.0f} m/s after {times_s[speeds_mps.argmax()]:g} "
            f"s, and the limit is {MAX_SPEED_MPS:g}"
        )
