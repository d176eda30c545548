"""Collects a scanner's sweeps into whole scans."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from widelane.errors import InputError, check_count
from widelane.radar.common.values import LARGEST_SAMPLE
from widelane.radar.mmwave.geometry import MOST_VALUES, check_aperture
from widelane.settings.mmwave import FAST_AXIS, FREQUENCIES

_MOST_OFF_STEPS = 0.25  # a position that is farther from every point could belong to either of two


@dataclass(frozen=True)
class Scan:
    """The sweeps of one pass over the aperture.

    Attributes:
        values: The samples, as [x, y, frequency].
        frame: The scan's number, from 0.
        missing: The x and y index of each sweep that never came, which is left as zeros.
        final: False if more sweeps may still join it.
    """

    values: np.ndarray
    frame: int
    missing: np.ndarray
    final: bool = True


class ScanAssembler:
    """Puts sweeps in their places as they arrive, and gives a Scan when each is whole.

    Sweeps follow the scanner's route, unless move_to() says where the next one lies. A scan ends
    when it is full, or when a sweep falls on a point that already has one.

    Args:
        points: The positions along x and y.
        frequencies: The samples in a sweep.
        step_m: The distance between positions, one value or two, for move_to_position().
        fast_axis: The axis along which the route's lines run, "x" or "y".
        serpentine: Whether the route turns back at the end of each line.
    """

    def __init__(
        self,
        *,
        points: tuple[int, int],
        frequencies: int,
        step_m: Any = 1.0,
        fast_axis: str = FAST_AXIS.default,
        serpentine: bool = False,
    ) -> None:
        points, self._steps_m = check_aperture(points, step_m)
        self.shape = (*points, FREQUENCIES.check(frequencies))
        check_count("the values in a scan", math.prod(self.shape), 1, MOST_VALUES)
        # The points are numbered as they lie in a scan, and the route lists them in order of visit.
        lines = np.arange(math.prod(points)).reshape(points)
        if FAST_AXIS.check(fast_axis) == "x":
            lines = lines.T.copy()
        if serpentine:
            lines[1::2] = lines[1::2, ::-1].copy()
        self._route = lines.ravel()
        self._stop_of_point = np.argsort(self._route)
        self._next_stop = self._frame = 0
        self._start_scan()

    def _start_scan(self) -> None:
        self._sweeps = np.zeros((len(self._route), self.shape[2]), np.complex64)
        self._is_visited = np.zeros(len(self._route), bool)
        self._has_sweep = np.zeros(len(self._route), bool)
        self._visits = 0

    def move_to(self, x: float, y: float) -> None:
        """Say at which point the next sweep lies. The route goes on from there.

        Args:
            x: The point's index along x, from 0.
            y: Its index along y.
        """
        x = check_count("the x index", x, 0, self.shape[0] - 1)
        y = check_count("the y index", y, 0, self.shape[1] - 1)
        self._next_stop = int(self._stop_of_point[x * self.shape[1] + y])

    def move_to_position(self, x_m: float, y_m: float) -> None:
        """Like move_to(), for a position within a quarter of a step of one of the points.

        Args:
            x_m: Its distance along x from the middle of the aperture.
            y_m: The same along y.
        """
        indices = np.array([x_m, y_m]) / self._steps_m + (np.array(self.shape[:2]) - 1) / 2
        if not (np.abs(indices - indices.round()) <= _MOST_OFF_STEPS).all():
            raise InputError(f"({x_m:g}, {y_m:g}) m lies between the points of the aperture")
        self.move_to(*indices.round())

    def push(self, sweeps: np.ndarray) -> list[Scan]:
        """Take more sweeps, and return the scans that they end.

        Args:
            sweeps: The samples as [sweep, frequency]. A sweep that is not finite takes its turn,
                and counts as missing.
        """
        if sweeps.ndim != 2 or sweeps.shape[1] != self.shape[2]:
            raise InputError(
                f"a sweep must have {self.shape[2]} frequencies, not {sweeps.shape[-1]}"
            )
        scans = []
        while len(sweeps):
            points = self._route[self._next_stop : self._next_stop + len(sweeps)]
            is_visited = self._is_visited[points]
            comes_back = is_visited.any()
            if comes_back:
                points = points[: is_visited.argmax()]
            self._place(sweeps[: len(points)], points)
            sweeps = sweeps[len(points) :]
            if comes_back or self._visits == len(self._route):
                scans += self.flush()
        return scans

    def _place(self, sweeps: np.ndarray, points: np.ndarray) -> None:
        is_finite = (np.abs(sweeps) < LARGEST_SAMPLE).all(axis=1)
        self._sweeps[points[is_finite]] = sweeps[is_finite]
        self._is_visited[points] = True
        self._has_sweep[points] = is_finite
        self._visits += len(points)
        self._next_stop = (self._next_stop + len(points)) % len(self._route)

    def flush(self) -> list[Scan]:
        """End the scan, and return it if it has begun."""
        if not self._visits:
            return []
        scan = Scan(self._sweeps.reshape(self.shape), self._frame, self._missing())
        self._frame += 1
        self._start_scan()
        return [scan]

    def so_far(self) -> list[Scan]:
        """A copy of the scan as it stands, if it has begun. More sweeps may still join it."""
        if not self._visits:
            return []
        values = self._sweeps.reshape(self.shape).copy()
        return [Scan(values, self._frame, self._missing(), final=False)]

    def _missing(self) -> np.ndarray:
        return np.argwhere(~self._has_sweep.reshape(self.shape[:2]))
