"""Where the antenna was, by time."""

import os

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from widelane.errors import InputError
from widelane.radar.common.history import per_pulse
from widelane.tables import TIMED_POSITIONS, parse_table, table_text

_METRES_PER_DEGREE = 111e3


def check_not_degrees(positions_m: np.ndarray, wavelength_m: float) -> None:
    """Refuse longitudes and latitudes. Read as metres they are a path far from the origin, too
    short to resolve anything, that creeps along in steps of a tiny part of a wavelength."""
    level = positions_m[:, :2]
    lesser, greater = np.sort(np.abs(level).max(axis=0))
    if len(level) < 2 or lesser > 90 or greater > 360:
        return
    span = float(np.linalg.norm(np.ptp(level, axis=0)))
    step = float(np.linalg.norm(np.diff(level, axis=0), axis=1).mean())
    is_a_speck = span < 10 * wavelength_m and greater > max(1, 100 * span) and lesser > span
    creeps = step < wavelength_m / 200 and span > 8 * step
    if is_a_speck and creeps and span * _METRES_PER_DEGREE > wavelength_m:
        raise InputError(
            f"the positions are evidently degrees, since they span only {span:.2g} about "
            f"({level[0, 0]:.5f}, {level[0, 1]:.5f}): positions_m must be metres east, north and up"
        )


class Track:
    """A cubic spline through positions [point, 3] in metres, at rising times in seconds."""

    def __init__(self, times_s: ArrayLike, positions_m: ArrayLike) -> None:
        count = np.size(times_s)
        if count < 2:
            raise InputError("a track needs two points or more")
        self.times_s = per_pulse("times", times_s, count)
        rising = np.diff(self.times_s) > 0
        if not rising.all():
            raise InputError(
                f"the times must rise, and do not after {self.times_s[rising.argmin()]}"
            )
        self._spline = CubicSpline(self.times_s, per_pulse("positions", positions_m, count, 3))

    def covers(self, times_s: np.ndarray) -> np.ndarray:
        return (times_s >= self.times_s[0]) & (times_s <= self.times_s[-1])

    def at(self, times_s: ArrayLike) -> np.ndarray:
        return self._spline(times_s)


def read_track(path: str | os.PathLike[str]) -> Track:
    """A table with the columns time, east, north and up, by heading or else in that order."""
    with table_text(path) as text:
        table = parse_table(text, TIMED_POSITIONS)
        return Track(table[:, 0], table[:, 1:])
