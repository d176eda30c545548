"""Chooses the pixels of an image on which autofocus measures."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from widelane.radar.sar.projection.grid import Grid

# The image is searched in at most this many cells a side, each of about this many pixels or more.
_MOST_CELLS, _LEAST_CELL_PIXELS = 32, 8
_PEAK_REACH_PIXELS = 4  # a peak is the highest this far around, also in the neighbouring cells
_ROUNDING = 1.0001  # a magnitude may come out a little differently for an array and for one value
_REGIONS = 4  # a side


class _Pixel(NamedTuple):
    magnitude: float
    row: int
    column: int


def _cell_edges(pixels: int) -> np.ndarray:
    cells = min(_MOST_CELLS, pixels // _LEAST_CELL_PIXELS + 1)
    return np.unique(np.linspace(0, pixels, cells + 1).astype(int))


def _is_a_peak(image: np.ndarray, pixel: _Pixel) -> bool:
    reach = _PEAK_REACH_PIXELS
    rows = slice(max(pixel.row - reach, 0), pixel.row + reach + 1)
    columns = slice(max(pixel.column - reach, 0), pixel.column + reach + 1)
    return np.abs(image[rows, columns]).max() <= abs(image[pixel.row, pixel.column]) * _ROUNDING


def _peaks(image: np.ndarray) -> list[_Pixel]:
    """The brightest pixel of each cell, if it is a peak, with the brightest of all first."""
    found = []
    column_edges = _cell_edges(image.shape[1])
    for top, bottom in pairwise(_cell_edges(image.shape[0])):
        for left, right in pairwise(column_edges):
            cell = np.abs(image[top:bottom, left:right])
            row, column = np.unravel_index(cell.argmax(), cell.shape)
            found.append(_Pixel(cell[row, column], top + row, left + column))
    found.sort(key=lambda pixel: (-pixel.magnitude, pixel.row, pixel.column))
    return [pixel for pixel in found if _is_a_peak(image, pixel)]


def bright_points(grid: Grid, image: np.ndarray, count: int, around: int = 0) -> np.ndarray:
    """Where `count` peaks lie, and the pixels within `around` of each, as [point, 3].

    A third of them are simply the brightest. After those, each region of the image gives its best
    before any gives another, since a stripmap's pulses see different ground.
    """
    preferred: list[_Pixel] = []
    others: list[_Pixel] = []
    regions = set()
    for rank, peak in enumerate(_peaks(image)):
        region = _REGIONS * peak.row // image.shape[0], _REGIONS * peak.column // image.shape[1]
        is_preferred = rank < count // 3 or region not in regions
        (preferred if is_preferred else others).append(peak)
        regions.add(region)
    chosen = (preferred + others)[:count]
    rows, columns = np.transpose([(peak.row, peak.column) for peak in chosen])
    offsets = np.arange(-around, around + 1)
    rows = (rows[:, None, None] + offsets[:, None]).clip(0, image.shape[0] - 1)
    columns = (columns[:, None, None] + offsets).clip(0, image.shape[1] - 1)
    return grid.points(rows, columns).reshape(-1, 3)
