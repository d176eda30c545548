"""Collects a scanner's sweeps into cubes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from widelane.errors import InputError, check_choice, check_count
from widelane.radar.common.history import LARGEST_SAMPLE
from widelane.radar.mmwave.migration_plan import MOST_FREQUENCIES, MOST_VALUES, check_aperture


@dataclass(frozen=True)
class Scan:
    """`values` [x, y, frequency], which are zero at the `missing` indices [sweep, (x, y)]."""

    values: np.ndarray
    frame: int
    missing: np.ndarray
    final: bool = True


class ScanAssembler:
    """Sweeps follow each other along `fast_axis`, turning back at each line's end if `serpentine`,
    unless move_to() says where the next one lies.

    A scan ends when it is full, or when a sweep falls on a point that already has one.
    """

    def __init__(
        self,
        *,
        points: tuple[int, int],
        frequencies: int,
        step_m: Any = 1.0,
        fast_axis: str = "y",
        serpentine: bool = False,
    ) -> None:
        points, self._steps_m = check_aperture(points, step_m)
        self.shape = (*points, check_count("frequencies", frequencies, 1, MOST_FREQUENCIES))
        check_count("the values in a scan", int(np.prod(self.shape)), 1, MOST_VALUES)
        cells = np.arange(points[0] * points[1]).reshape(points)
        lines = cells.T.copy() if check_choice("fast_axis", fast_axis, ("x", "y")) == "x" else cells
        if serpentine:
            lines[1::2] = lines[1::2, ::-1].copy()
        self._route = lines.ravel()
        self._turns = np.argsort(self._route)
        self._turn = self._frame = 0
        self._start_scan()

    def _start_scan(self) -> None:
        self._rows = np.zeros((len(self._route), self.shape[2]), np.complex64)
        self._visited, self._good = np.zeros((2, len(self._route)), bool)
        self._count = 0

    def move_to(self, x: float, y: float) -> None:
        """By indices."""
        x, y = (
            check_count(f"the {a} index", i, 0, n - 1) for a, i, n in zip("xy", (x, y), self.shape)
        )
        self._turn = int(self._turns[x * self.shape[1] + y])

    def move_to_position(self, x_m: float, y_m: float) -> None:
        """From the middle of the aperture, and within a quarter of a step of one of its points."""
        places = np.array([x_m, y_m]) / self._steps_m + (np.array(self.shape[:2]) - 1) / 2
        if not (np.abs(places - places.round()) <= 0.25).all():
            raise InputError(f"({x_m:g}, {y_m:g}) m lies between the points of the aperture")
        self.move_to(*places.round())

    def push(self, sweeps: np.ndarray) -> list[Scan]:
        """[sweep, frequency]. One that is not finite takes its turn, and counts as missing."""
        if sweeps.ndim != 2 or sweeps.shape[1] != self.shape[2]:
            raise InputError(
                f"a sweep must have {self.shape[2]} frequencies, not {sweeps.shape[-1]}"
            )
        scans = []
        while len(sweeps):
            cells = self._route[self._turn : self._turn + len(sweeps)]
            taken = self._visited[cells]
            cells = cells[: taken.argmax()] if taken.any() else cells
            own, sweeps = sweeps[: len(cells)], sweeps[len(cells) :]
            good = (np.abs(own) < LARGEST_SAMPLE).all(axis=1)
            self._rows[cells[good]] = own[good]
            self._visited[cells], self._good[cells] = True, good
            self._count += len(cells)
            self._turn = (self._turn + len(cells)) % len(self._route)
            if taken.any() or self._count == len(self._route):
                scans += self.flush()
        return scans

    def flush(self) -> list[Scan]:
        """End the scan."""
        if not self._count:
            return []
        scan = Scan(self._rows.reshape(self.shape), self._frame, self._missing())
        self._frame += 1
        self._start_scan()
        return [scan]

    def so_far(self) -> list[Scan]:
        """The scan as it stands, which more sweeps may still join."""
        if not self._count:
            return []
        values = self._rows.reshape(self.shape).copy()
        return [Scan(values, self._frame, self._missing(), final=False)]

    def _missing(self) -> np.ndarray:
        return np.argwhere(~self._good.reshape(self.shape[:2]))
