"""The ground onto which an image is formed."""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from widelane.errors import InputError
from widelane.radar.common.spans import Span, points_of
from widelane.radar.common.values import REAL_KINDS, ceil_div, spread_indices

_HIGHEST_M = 1e8


@dataclass(frozen=True)
class Tile:
    """Part of a grid, and its lowest and highest ground."""

    rows: slice
    columns: slice
    low_m: float
    high_m: float

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start


def even_cuts(span: slice, longest: int) -> list[slice]:
    """The fewest parts of at most `longest` items, all of one length but for a shorter last."""
    size = span.stop - span.start
    step = ceil_div(size, ceil_div(size, longest))
    starts = range(span.start, span.stop, step)
    return [slice(start, min(start + step, span.stop)) for start in starts]


class Grid:
    """The pixels of a SAR image: a rectangle of level ground, or of a height map.

    `x` and `y` hold the pixels' coordinates, `spans` what they were made from, and `shape` is
    [y, x]. `heights_m` is the height map, or None if the ground is level at `height_m`.

    Args:
        x: The start, stop and step along x in metres. The stop is excluded.
        y: The same along y.
        height_m: The z of level ground, or a height map [y, x].
    """

    def __init__(self, x: Span, y: Span, height_m: ArrayLike = 0.0) -> None:
        self.x, self.y = points_of("the grid's x", x), points_of("the grid's y", y)
        self.spans = tuple((float(start), float(stop), float(step)) for start, stop, step in (x, y))
        self.shape = len(self.y), len(self.x)
        given_m = np.asarray(height_m)
        if given_m.dtype.kind not in REAL_KINDS:
            raise InputError("heights must be real numbers")
        if given_m.shape not in ((), self.shape):
            raise InputError(
                f"the height map is {given_m.shape}, but the grid's [y, x] is {self.shape}"
            )
        if not -_HIGHEST_M < given_m.min() <= given_m.max() < _HIGHEST_M:
            raise InputError("the heights hold a value that is not finite")
        is_level = given_m.ndim == 0
        self.height_m = float(given_m) if is_level else 0.0
        self.heights_m = None if is_level else np.ascontiguousarray(given_m, np.float32)

    def points(self, rows: Any, columns: Any) -> np.ndarray:
        """Where pixels lie, as [..., 3] in metres.

        Args:
            rows: The pixels' indices along y, as a number or an array.
            columns: Their indices along x, which broadcast with the rows.
        """
        z = self.height_m if self.heights_m is None else self.heights_m[rows, columns]
        return np.stack(np.broadcast_arrays(self.x[columns], self.y[rows], z), axis=-1)

    def middle_m(self) -> np.ndarray:
        """Where the middle pixel lies."""
        return self.points(self.shape[0] // 2, self.shape[1] // 2)

    def lattice(self, side: int) -> np.ndarray:
        """Where a few pixels from all over the grid lie, corners included, as [pixel, 3].

        Args:
            side: How many pixels to take along each side.
        """
        rows, columns = (spread_indices(length, side) for length in self.shape)
        return self.points(rows[:, None], columns).reshape(-1, 3)

    def tile(self, rows: slice, columns: slice) -> Tile:
        """A rectangle of the grid.

        Args:
            rows: Its rows, with a start and a stop.
            columns: Its columns, likewise.
        """
        if self.heights_m is None:
            return Tile(rows, columns, low_m=self.height_m, high_m=self.height_m)
        heights_m = self.heights_m[rows, columns]
        return Tile(rows, columns, low_m=float(heights_m.min()), high_m=float(heights_m.max()))

    def whole(self) -> Tile:
        """The whole grid as one tile."""
        return self.tile(slice(0, self.shape[0]), slice(0, self.shape[1]))

    def split(self, tile: Tile, most_pixels: int) -> list[Tile]:
        """Cut a tile into nearly equal parts.

        Args:
            tile: What to cut.
            most_pixels: The longest side that a part may have.
        """
        return [
            self.tile(rows, columns)
            for rows in even_cuts(tile.rows, most_pixels)
            for columns in even_cuts(tile.columns, most_pixels)
        ]

    def record(self, tile: Tile, within: Tile) -> bytes:
        """A tile as the kernels' struct Tile, in geometry.h.

        Args:
            tile: The pixels that a kernel is to work on.
            within: The pixels that its array holds, which include those.
        """
        top, left = tile.rows.start, tile.columns.start
        rows, columns = tile.shape
        (_, _, step_x_m), (_, _, step_y_m) = self.spans
        stride = within.shape[1]
        offset = (top - within.rows.start) * stride + left - within.columns.start
        ground = self.x[left], self.y[top], step_x_m, step_y_m, tile.low_m, tile.high_m
        return struct.pack("6d2q2i", *ground, offset, stride, columns, rows)
