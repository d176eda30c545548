"""The search of autofocus: the path first, merge by merge, and then each pulse's phase."""

from dataclasses import dataclass

import numpy as np

from widelane.radar.common.findings import Correction
from widelane.radar.common.image import entropy
from widelane.radar.common.values import TINY_FLOAT32
from widelane.radar.sar.autofocus import coherent, drift, witnesses
from widelane.radar.sar.autofocus.bright_points import bright_points
from widelane.radar.sar.projection.beam import beam_gains
from widelane.radar.sar.projection.job import CYCLES_PER_M, POSITION, Job
from widelane.radar.sar.projection.worker import Painter, Progress, Worker

# The schedule is not derived; qa_autofocus.py holds it to real data with known errors.
_SHORTEST_SUBAPERTURE = 16  # pulses
_MOST_PARTS_FOR_JUMPS = 16
_DRIFT_POINTS, _PHASE_POINTS, _SHARPENED_POINTS = 16, 24, 96  # the bright points of each step
_PHASE_ROUNDS = 2  # on one choice of points
_NARROWEST_CELLS = 8  # of the filter about each point, which narrows as the image sharpens
_UNLIT_WEIGHT = 1e-6  # gives a direction to a pulse that lights none of the points
# The images besides those of the two loops: the plain one, one after the jumps, one after the
# sharpening, and perhaps a return to the best and a return to the plain one.
_OTHER_IMAGES = 5


def _detrended(values: np.ndarray) -> np.ndarray:
    """Without the mean and slope, which only move the image and so cannot be measured."""
    basis = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(values)), 1)
    return values - basis @ np.linalg.lstsq(basis, values, rcond=None)[0]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), TINY_FLOAT32)


def _mean_looks(job: Job, points_m: np.ndarray) -> np.ndarray:
    """The mean direction of the points that each pulse lights, as [pulse, 3]."""
    total = np.zeros((len(job.pulses), 3))
    for point_m in points_m:
        rays_m = point_m - job.pulses[:, POSITION]
        gains = beam_gains(job.beam, rays_m, np.linalg.norm(rays_m, axis=1))
        total += _unit(rays_m) * np.reshape(gains + _UNLIT_WEIGHT, (-1, 1))
    return _unit(total)


@dataclass(frozen=True, eq=False)
class _Guess:
    """A correction, as in Correction."""

    path_m: np.ndarray
    phase_rad: np.ndarray


class _Search:
    """The correction so far, its image, and the correction that gave the sharpest image."""

    def __init__(
        self, worker: Worker, paint: Painter, image: np.ndarray, progress: Progress
    ) -> None:
        self._worker, self._job, self._image = worker, worker.job, image
        self._paint, self._progress = paint, progress
        self._radians_per_m = 2 * np.pi * self._job.pulses[:, CYCLES_PER_M]
        count = len(self._job.pulses)
        self.guess = self._best = _Guess(np.zeros((count, 3)), np.zeros(count))
        self._best_entropy = np.inf

    @property
    def pulses(self) -> np.ndarray:
        return self._job.corrected(self.guess.path_m, self.guess.phase_rad)

    def repaint(self) -> float:
        """Form the image of the correction so far, and return its entropy."""
        self._paint(self.pulses, self._image, self._progress)
        now = entropy(self._image)
        if now < self._best_entropy:
            self._best, self._best_entropy = self.guess, now
        return now

    def return_to_best(self) -> bool:
        """Take up the best correction again, and say whether that is a change."""
        is_a_change = self.guess is not self._best
        self.guess = self._best
        return is_a_change

    def match_subapertures(self, parts: int, *, is_focused: bool = False) -> None:
        """Correct the drift between subapertures. A focused image has only jumps left to find."""
        centres_m = bright_points(self._job.grid, self._image, _DRIFT_POINTS)
        found = drift.measure(self._worker, self.pulses, centres_m, parts, is_focused=is_focused)
        jumps_m = found.jumps_m - found.jumps_m.mean()
        farther_m = jumps_m if is_focused else _detrended(found.bends_m) + jumps_m
        # A jump is measured far less finely than a wavelength, so its effect on phase is undone.
        self.guess = _Guess(
            path_m=self.guess.path_m - _mean_looks(self._job, centres_m) * farther_m[:, None],
            phase_rad=self.guess.phase_rad - self._radians_per_m * jumps_m,
        )

    def level_phases(self, cells: float) -> None:
        """Move the path so that bright points, each seen within `cells`, have level phases."""
        points_m = bright_points(self._job.grid, self._image, _PHASE_POINTS)
        looks = _unit(points_m - self._job.pulses[:, None, POSITION])
        for _ in range(_PHASE_ROUNDS):
            terms = coherent.contributions(self._worker, self.pulses, points_m)
            move_rad = _detrended(coherent.path_step(terms, looks, cells))
            path_m = self.guess.path_m + move_rad / self._radians_per_m[:, None]
            self.guess = _Guess(path_m, self.guess.phase_rad)

    def sharpen(self) -> None:
        """Turn each pulse by itself, for errors of phase that no smooth path explains."""
        points_m = bright_points(self._job.grid, self._image, _SHARPENED_POINTS, around=1)
        terms = coherent.contributions(self._worker, self.pulses, points_m)
        phase_rad = self.guess.phase_rad + coherent.sharpening_phases(terms)
        self.guess = _Guess(self.guess.path_m, phase_rad)


def focus(worker: Worker, paint: Painter, image: np.ndarray, progress: Progress) -> Correction:
    """Leave the focused image in `image`; or the plain one, if the scene bears out no error."""
    grid, count = worker.job.grid, worker.job.history.pulses
    merges = int(np.log2(count / _SHORTEST_SUBAPERTURE))
    parts_by_merge = [count // (_SHORTEST_SUBAPERTURE << merge) for merge in range(merges)]
    filter_cells = [
        max(cells, _NARROWEST_CELLS)
        for cells in (count / 8, count / 16, 2 * _NARROWEST_CELLS, _NARROWEST_CELLS)
    ]
    images = _OTHER_IMAGES + len(parts_by_merge[::2]) + len(filter_cells)
    search = _Search(worker, paint, image, lambda share: progress(share / images))
    uncorrected = search.guess

    entropy_before = search.repaint()
    if np.isnan(entropy_before):  # The image is all zeros.
        return Correction(uncorrected.path_m, uncorrected.phase_rad, entropy_before)
    peaks_before = witnesses.PeakMap(grid, image)

    for merge, parts in enumerate(parts_by_merge):
        search.match_subapertures(parts)
        if merge % 2 == 0:
            search.repaint()
    for cells in filter_cells:
        search.level_phases(cells)
        search.repaint()

    search.return_to_best()
    search.match_subapertures(min(parts_by_merge[0], _MOST_PARTS_FOR_JUMPS), is_focused=True)
    search.repaint()
    search.return_to_best()
    search.sharpen()
    search.repaint()
    if search.return_to_best():
        search.repaint()
    else:
        progress(1 / images)

    if witnesses.bear_out(worker, search.pulses, image, peaks_before):
        progress(1 / images)
    else:
        search.guess = uncorrected
        search.repaint()
    wrapped_rad = np.angle(np.exp(1j * search.guess.phase_rad))
    return Correction(search.guess.path_m, wrapped_rad, entropy_before)
