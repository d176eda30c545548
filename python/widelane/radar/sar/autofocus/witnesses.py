"""Whether the scene bears out a correction of the path.

A sharper image proves little. Moving the antenna can draw any one broad object into a point, or
several into one, and the entropy falls each time. But a true error blurs everything that a pulse
sees. So a correction stands only if the same pulses make several separate scatterers both
point-like and higher, or if it leaves one that is a perfect point to the whole aperture. Such a
scatterer is called a witness.
"""

import numpy as np

from widelane.radar.common.image import block_maxima
from widelane.radar.common.values import TINY_FLOAT32
from widelane.radar.sar.autofocus import coherent
from widelane.radar.sar.autofocus.bright_points import bright_points
from widelane.radar.sar.projection.grid import Grid
from widelane.radar.sar.projection.job import POSITION, Job
from widelane.radar.sar.projection.worker import Worker

_CANDIDATES = 48
_MOST_BLOCKS = 512  # a side, in which the image before the correction is remembered
_TINY_LENGTH = 1e-9

# The thresholds were chosen by trial on simulated rails with a true path, which must stay as it is.
_NEAR_CELLS = 3  # resolution cells that a peak may move beyond the path's own correction
_PULSES_PER_CELL, _LEAST_CELLS = 16, 8  # set the filter that takes other scatterers out of a point
_LIT = 0.2  # of a point's strongest term: a pulse that adds less does not light it
_POINT_LIKE = 0.8  # the height of a point over the sum of its terms' sizes
_PERFECT = 0.985  # the same for a lone witness, whose terms must also be that level
_APART_IN_RANGE_CELLS, _APART_ACROSS_CELLS = 2.0, 8.0
_OVER_SIDELOBES = 2.0  # times the envelope 1/πn of a sinc's, n cells from its peak
_LEAST_WITNESSES = 2
# Peaks of speckle change by about 1.5 dB when phases are stirred. The witnesses' mean gain must be
# three times what that leaves in a mean.
_LEAST_GAIN_DB = 4.5
_CROWD = 24  # witnesses, which no false path can suit at once, so that any gain counts
_LEAST_PERFECT_GAIN_DB = 1.0
_LEAST_SHARE = 0.5  # of the pulses that light anything must have such witnesses


class PeakMap:
    """A small record of how high an image's peaks were, before a correction overwrites it."""

    def __init__(self, grid: Grid, image: np.ndarray) -> None:
        self._grid = grid
        self._maxima, (self._block_rows, self._block_columns) = block_maxima(image, _MOST_BLOCKS)

    def highest_near(self, point_m: np.ndarray, reach_m: float) -> float:
        rows = _blocks_near(self._grid.y, point_m[1], reach_m, self._block_rows)
        columns = _blocks_near(self._grid.x, point_m[0], reach_m, self._block_columns)
        return float(self._maxima[rows, columns].max())


def _blocks_near(axis_m: np.ndarray, middle_m: float, reach_m: float, block_pixels: int) -> slice:
    first = np.searchsorted(axis_m, middle_m - reach_m)
    last = np.searchsorted(axis_m, middle_m + reach_m, "right") - 1
    return slice(first // block_pixels, last // block_pixels + 1)


def bear_out(worker: Worker, pulses: np.ndarray, image: np.ndarray, before: PeakMap) -> bool:
    """Whether the corrected `pulses`, whose image is `image`, have enough witnesses."""
    job = worker.job
    points_m = bright_points(job.grid, image, _CANDIDATES)
    terms = coherent.contributions(worker, pulses, points_m)
    heights = np.abs(terms.sum(axis=0))
    highest_first = np.argsort(-heights)[: np.count_nonzero(heights)]
    if not len(highest_first):
        return False
    points_m, heights = points_m[highest_first], heights[highest_first]
    cells = max(len(terms) / _PULSES_PER_CELL, _LEAST_CELLS)
    # These two are [pulse, point].
    sizes = np.abs(coherent.smoothed(terms[:, highest_first], cells))
    is_lit = sizes > _LIT * sizes.max(axis=0)
    separate, across_m = _separate(job, pulses, points_m, heights, is_lit)

    moved_m = np.linalg.norm(pulses[:, POSITION] - job.pulses[:, POSITION], axis=1).max()
    reaches_m = moved_m + _NEAR_CELLS * np.minimum(across_m, job.compression.resolution_m)
    gains_db = _gains_db(job.grid, image, before, points_m, reaches_m)

    levelness = heights / np.sqrt(len(terms) * np.sum(sizes**2, axis=0))
    if levelness[0] > _PERFECT and gains_db[0] > _LEAST_PERFECT_GAIN_DB:
        return True

    likeness = heights / sizes.sum(axis=0)
    witnesses = [point for point in separate if likeness[point] > _POINT_LIKE]
    # A faint point that gains more than the highest is more likely a new artefact than a witness.
    gains_db = np.minimum(gains_db, max(gains_db[0], _LEAST_PERFECT_GAIN_DB))
    # Each pulse is judged by the witnesses that it lights.
    counts = is_lit[:, witnesses].sum(axis=1)
    total_db = is_lit[:, witnesses] @ gains_db[witnesses]
    needed_db = np.where(counts >= _CROWD, 0, _LEAST_GAIN_DB * np.sqrt(counts))
    is_borne_out = (counts >= _LEAST_WITNESSES) & (total_db > needed_db)
    lights_anything = is_lit[:, separate].any(axis=1)
    return bool(is_borne_out.sum() > _LEAST_SHARE * lights_anything.sum())


def _gains_db(
    grid: Grid, image: np.ndarray, before: PeakMap, points_m: np.ndarray, reaches_m: np.ndarray
) -> np.ndarray:
    """How much higher each point is than anything within its reach was before."""
    rows, columns = np.searchsorted(grid.y, points_m[:, 1]), np.searchsorted(grid.x, points_m[:, 0])
    now = np.abs(image[rows, columns])
    earlier = np.array([before.highest_near(*each) for each in zip(points_m, reaches_m)])
    return 20 * np.log10((now + TINY_FLOAT32) / (earlier + TINY_FLOAT32))


def _separate(
    job: Job, pulses: np.ndarray, points_m: np.ndarray, heights: np.ndarray, is_lit: np.ndarray
) -> tuple[list[int], np.ndarray]:
    """Find the points that are no part or sidelobe of a higher one, which come before them.

    Returns their indices, and for every point the width of a resolution cell across the line of
    sight.
    """
    separate: list[int] = []
    across_m, cycles_per_m = np.empty(len(points_m)), np.mean(job.band)
    for point, point_m in enumerate(points_m):
        antennas_m = pulses[is_lit[:, point], POSITION]
        rays_m = point_m - antennas_m[[0, len(antennas_m) // 2, -1]]
        ranges_m = np.maximum(np.linalg.norm(rays_m, axis=1), _TINY_LENGTH)
        first_look, middle_look, last_look = rays_m / ranges_m[:, None]
        cells_per_m = (last_look - first_look) * cycles_per_m  # a vector across the line of sight
        across_m[point] = 1 / max(float(np.linalg.norm(cells_per_m)), _TINY_LENGTH)

        to_higher_m = points_m[separate] - point_m
        cells_in_range = np.abs(to_higher_m @ middle_look) / job.compression.resolution_m
        cells_across = np.abs(to_higher_m @ cells_per_m)
        is_apart = (cells_in_range >= _APART_IN_RANGE_CELLS) | (cells_across >= _APART_ACROSS_CELLS)
        cells_away = np.maximum(cells_in_range, cells_across)
        sidelobes = heights[separate] / np.maximum(np.pi * cells_away, 1)
        if is_apart.all() and (heights[point] > _OVER_SIDELOBES * sidelobes).all():
            separate.append(point)
    return separate, across_m
