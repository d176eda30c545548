"""Autofocus: the path first, merge by merge, and then each pulse's phase."""

from itertools import pairwise

import numpy as np

from widelane.radar.common.grid import Grid
from widelane.radar.common.image import Correction, entropy
from widelane.radar.sar.autofocus import coherent, drift, witnesses
from widelane.radar.sar.projection.job import CYCLES_PER_M, POSITION, Job
from widelane.radar.sar.projection.worker import Painter, Progress, Worker

_SHORTEST = 16  # pulses in a subaperture
_CELLS = 32  # the image is searched for bright points in this many cells a side


def _bright_points(grid: Grid, image: np.ndarray, count: int, around: int = 0) -> np.ndarray:
    """[point, 3]: the brightest pixels of different cells, with their neighbours if asked.

    Each of 16 regions gives its best first, since a stripmap's pulses see different ground.
    """
    found = []
    row_edges, column_edges = (
        np.unique(np.linspace(0, n, min(_CELLS, n // 8 + 1) + 1).astype(int)) for n in image.shape
    )
    for top, bottom in pairwise(row_edges):
        for left, right in pairwise(column_edges):
            cell = np.abs(image[top:bottom, left:right])
            row, column = np.unravel_index(cell.argmax(), cell.shape)
            found.append((-cell[row, column], top + row, left + column))
    chosen: list[tuple[bool, int, int, int]] = []
    regions = set()
    for rank, (_, row, column) in enumerate(sorted(found)):
        near = np.abs(image[max(row - 4, 0) : row + 5, max(column - 4, 0) : column + 5])
        if near.max() <= abs(image[row, column]) * 1.0001:
            region = 4 * row // image.shape[0], 4 * column // image.shape[1]
            chosen.append((region in regions and len(chosen) >= count // 3, rank, row, column))
            regions.add(region)
    rows, columns = np.transpose([one[2:] for one in sorted(chosen)[:count]])
    offsets = np.arange(-around, around + 1)
    rows = (rows[:, None, None] + offsets[:, None]).clip(0, image.shape[0] - 1)
    columns = (columns[:, None, None] + offsets).clip(0, image.shape[1] - 1)
    return grid.points(rows, columns).reshape(-1, 3)


def _level(values: np.ndarray) -> np.ndarray:
    """Without the mean and slope, which only move the image and so cannot be measured."""
    basis = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(values)), 1)
    return values - basis @ np.linalg.lstsq(basis, values, rcond=None)[0]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


def _looks(job: Job, points: np.ndarray) -> np.ndarray:
    """[pulse, 3]: the mean direction of the points that each pulse lights."""
    total = np.zeros((len(job.pulses), 3))
    for point in points:
        rays = point - job.pulses[:, POSITION]
        gains = job.beam_gains(rays, np.linalg.norm(rays, axis=1))
        total += _unit(rays) * np.reshape(gains + 1e-6, (-1, 1))
    return _unit(total)


class _Search:
    """The correction so far, and the one that gave the sharpest image."""

    def __init__(
        self, worker: Worker, paint: Painter, image: np.ndarray, progress: Progress
    ) -> None:
        self.worker, self.job, self.image = worker, worker.job, image
        self._paint, self._progress = paint, progress
        count = len(self.job.pulses)
        self.path_m, self.phase_rad = np.zeros((count, 3)), np.zeros(count)
        self._radians_per_m = 2 * np.pi * self.job.pulses[:, CYCLES_PER_M]
        self._best = np.inf, self.path_m, self.phase_rad

    @property
    def pulses(self) -> np.ndarray:
        return self.job.corrected(self.path_m, self.phase_rad)

    def repaint(self) -> float:
        self._paint(self.pulses, self.image, self._progress)
        now = entropy(self.image)
        if now < self._best[0]:
            self._best = now, self.path_m, self.phase_rad
        return now

    def return_to_best(self) -> bool:
        """Whether that changed the correction."""
        changed = self._best[1] is not self.path_m or self._best[2] is not self.phase_rad
        _, self.path_m, self.phase_rad = self._best
        return changed

    def match_subapertures(self, parts: int, *, is_focused: bool = False) -> None:
        centres = _bright_points(self.job.grid, self.image, 16)
        bends_m, jumps_m = drift.measure(self.worker, self.pulses, centres, parts, is_focused)
        bends_m, jumps_m = _level(bends_m) * (not is_focused), jumps_m - jumps_m.mean()
        self.path_m = self.path_m - _looks(self.job, centres) * (bends_m + jumps_m)[:, None]
        self.phase_rad = self.phase_rad - self._radians_per_m * jumps_m  # they say nothing of phase

    def level_phases(self, cells: float) -> None:
        points = _bright_points(self.job.grid, self.image, 24)
        looks = _unit(points - self.job.pulses[:, None, POSITION])
        for _ in range(2):
            terms = coherent.contributions(self.worker, self.pulses, points)
            step = _level(coherent.path_step(terms, looks, cells))
            self.path_m = self.path_m + step / self._radians_per_m[:, None]

    def sharpen(self) -> None:
        points = _bright_points(self.job.grid, self.image, 96, 1)
        terms = coherent.contributions(self.worker, self.pulses, points)
        self.phase_rad = self.phase_rad + coherent.sharpening_phases(terms)


def focus(worker: Worker, paint: Painter, image: np.ndarray, progress: Progress) -> Correction:
    """Leaves the focused image in `image`; or the plain one, if the scene bears out no error."""
    count = worker.job.history.pulses
    levels = [count // (_SHORTEST << i) for i in range(int(np.log2(count / _SHORTEST)))]
    widths = [max(count / 8, 8), max(count / 16, 8), 16, 8]
    images = 5 + len(levels[::2]) + len(widths)
    search = _Search(worker, paint, image, lambda share: progress(share / images))
    before = search.repaint()
    if np.isnan(before):
        return Correction(search.path_m, search.phase_rad, before)
    heights_before = witnesses.Heights(worker.job.grid, image)
    for level, parts in enumerate(levels):
        search.match_subapertures(parts)
        if level % 2 == 0:
            search.repaint()
    for cells in widths:
        search.level_phases(cells)
        search.repaint()
    search.return_to_best()
    search.match_subapertures(min(levels[0], 16), is_focused=True)
    search.repaint()
    search.return_to_best()
    search.sharpen()
    search.repaint()
    if search.return_to_best():
        search.repaint()
    else:
        progress(1 / images)
    points = _bright_points(worker.job.grid, image, witnesses.CANDIDATES)
    if witnesses.bear_out(worker, search.pulses, points, image, heights_before):
        progress(1 / images)
    else:
        search.path_m, search.phase_rad = np.zeros((count, 3)), np.zeros(count)
        search.repaint()
    return Correction(search.path_m, np.angle(np.exp(1j * search.phase_rad)), before)
