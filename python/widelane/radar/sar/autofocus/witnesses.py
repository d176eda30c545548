"""Whether the scene bears out a correction of the path.

A sharper image proves little. Moving the antenna can draw any one broad object into a point, or
several into one, and the entropy falls each time. But a true error blurs everything that a pulse
sees. So a correction stands only if the same pulses make several separate scatterers both
point-like and higher, or if it leaves one that is a perfect point to the whole aperture.
"""

import numpy as np

from widelane.radar.common.grid import Grid
from widelane.radar.sar.autofocus import coherent
from widelane.radar.sar.projection.job import POSITION, Job
from widelane.radar.sar.projection.worker import Worker

CANDIDATES = 48
_MOST_BLOCKS = 512  # a side, in which the image before the correction is remembered
_NEAR_CELLS = 3  # resolution cells that a peak may move beyond the path's own correction
_LIT = 0.2  # of a point's strongest term
_POINT_LIKE = 0.8  # the height of a point over the sum of its terms' sizes
_PERFECT = 0.985  # the same for a lone witness, whose terms must also be that level
_APART_IN_RANGE, _APART_ACROSS = 2.0, 8.0  # resolution cells
_OVER_SIDELOBES = 2.0  # times the envelope 1/πn of a sinc's, n cells from its peak
_LEAST_WITNESSES = 2
# Peaks of speckle change by about 1.5 dB when phases are stirred. The witnesses' mean gain must be
# three times what that leaves in a mean.
_LEAST_GAIN_DB = 4.5
_CROWD = 24  # witnesses, which no false path can suit at once, so that any gain counts
_LEAST_PERFECT_GAIN_DB = 1.0
_LEAST_SHARE = 0.5  # of the pulses that light anything must have such witnesses


class Heights:
    """The highest magnitude in each block of an image."""

    def __init__(self, grid: Grid, image: np.ndarray) -> None:
        self._grid, self._sides = grid, [-(-n // _MOST_BLOCKS) for n in image.shape]
        tops, lefts = (np.arange(0, n, side) for n, side in zip(image.shape, self._sides))
        strips = (np.abs(image[top : top + self._sides[0]]).max(axis=0) for top in tops)
        self._highest = np.array([np.maximum.reduceat(strip, lefts) for strip in strips])

    def near(self, point: np.ndarray, reach_m: float) -> float:
        blocks = []
        for axis, middle_m, side in zip((self._grid.y, self._grid.x), point[1::-1], self._sides):
            first = np.searchsorted(axis, middle_m - reach_m)
            last = np.searchsorted(axis, middle_m + reach_m, "right") - 1
            blocks.append(slice(first // side, last // side + 1))
        return float(self._highest[blocks[0], blocks[1]].max())


def bear_out(
    worker: Worker, pulses: np.ndarray, points: np.ndarray, image: np.ndarray, before: Heights
) -> bool:
    """`pulses` are corrected, and `points` are the bright points of their `image`."""
    job = worker.job
    terms = coherent.contributions(worker, pulses, points)
    heights = np.abs(terms.sum(axis=0))
    order = np.argsort(-heights)[: np.count_nonzero(heights)]
    if not len(order):
        return False
    points, terms, heights = points[order], terms[:, order], heights[order]
    smooth = np.abs(coherent.smoothed(terms, max(len(terms) / 16, 8)))
    is_lit = smooth > _LIT * smooth.max(axis=0)
    chosen, across_m = _separate(job, pulses, points, heights, is_lit)

    moved_m = np.linalg.norm(pulses[:, POSITION] - job.pulses[:, POSITION], axis=1).max()
    reaches_m = moved_m + _NEAR_CELLS * np.minimum(across_m, job.compression.resolution_m)
    rows, columns = (
        np.searchsorted(job.grid.y, points[:, 1]),
        np.searchsorted(job.grid.x, points[:, 0]),
    )
    earlier = np.array([before.near(*each) for each in zip(points, reaches_m)])
    gains_db = 20 * np.log10((np.abs(image[rows, columns]) + 1e-30) / (earlier + 1e-30))
    likeness = heights / smooth.sum(axis=0)
    levelness = heights / np.sqrt(len(terms) * np.sum(smooth**2, axis=0))
    if levelness[0] > _PERFECT and gains_db[0] > _LEAST_PERFECT_GAIN_DB:
        return True

    witnesses = [point for point in chosen if likeness[point] > _POINT_LIKE]
    # A faint point that gains more than the highest is more likely a new artefact than a witness.
    gains_db = np.minimum(gains_db, max(gains_db[0], _LEAST_PERFECT_GAIN_DB))
    counts = is_lit[:, witnesses].sum(axis=1)
    total_db = is_lit[:, witnesses] @ gains_db[witnesses]
    needed_db = np.where(counts >= _CROWD, 0, _LEAST_GAIN_DB * np.sqrt(counts))
    is_borne_out = (counts >= _LEAST_WITNESSES) & (total_db > needed_db)
    return bool(is_borne_out.sum() > _LEAST_SHARE * is_lit[:, chosen].any(axis=1).sum())


def _separate(
    job: Job, pulses: np.ndarray, points: np.ndarray, heights: np.ndarray, is_lit: np.ndarray
) -> tuple[list[int], np.ndarray]:
    """The points, highest first, that are no part or sidelobe of a higher one; and the width of a
    resolution cell across the line of sight at each point."""
    chosen: list[int] = []
    across_m, cycles_per_m = np.empty(len(points)), np.mean(job.band)
    for point, place in enumerate(points):
        antennas = pulses[is_lit[:, point], POSITION][[0, int(is_lit[:, point].sum()) // 2, -1]]
        looks = (place - antennas) / np.maximum(np.linalg.norm(place - antennas, axis=1), 1e-9)[
            :, None
        ]
        turn = (looks[2] - looks[0]) * cycles_per_m
        across_m[point] = 1 / max(float(np.linalg.norm(turn)), 1e-9)
        offsets_m = points[chosen] - place
        in_range = np.abs(offsets_m @ looks[1]) / job.compression.resolution_m
        across = np.abs(offsets_m @ turn)
        is_apart = (in_range >= _APART_IN_RANGE) | (across >= _APART_ACROSS)
        sidelobes = heights[chosen] / np.maximum(np.pi * np.maximum(in_range, across), 1)
        if is_apart.all() and (heights[point] > _OVER_SIDELOBES * sidelobes).all():
            chosen.append(point)
    return chosen, across_m
