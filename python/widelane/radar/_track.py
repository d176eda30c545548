"""Where the antenna was, by time."""

import os

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from widelane._errors import InputError
from widelane.radar._history import per_pulse
from widelane.tables import TIMED_POSITIONS, parse_table, table_text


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
