"""The ground onto which an image is formed."""

import math
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from widelane.errors import InputError

Span = tuple[float, float, float]
_MOST_PIXELS = 1 << 22  # along one side


def count_of(name: str, span: Span) -> int:
    """The points from a start by a step, without the stop."""
    try:
        start, stop, step = map(float, span)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a start, a stop and a step") from None
    if not all(abs(value) < 1e9 for value in (start, stop, step)):
        raise InputError(f"{name} must be finite numbers of metres")
    if not (step > 0 and stop > start):
        raise InputError(f"{name} must rise by a positive step, not {start:g}:{stop:g}:{step:g}")
    if (stop - start) / step > _MOST_PIXELS:
        raise InputError(f"{name} has more than {_MOST_PIXELS} points")
    return max(math.ceil((stop - start) / step - 1e-6), 1)


def points_of(name: str, span: Span) -> np.ndarray:
    return span[0] + span[2] * np.arange(count_of(name, span), dtype=float)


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


class Grid:
    """Pixels at x and y, each a (start, stop, step) in metres without the stop.

    `height_m` is the z of level ground, or a height map [y, x].
    """

    def __init__(self, x: Span, y: Span, height_m: ArrayLike = 0.0) -> None:
        self.x, self.y = points_of("the grid's x", x), points_of("the grid's y", y)
        self.spans = tuple((float(s[0]), float(s[1]), float(s[2])) for s in (x, y))
        self.shape = len(self.y), len(self.x)
        heights = np.asarray(height_m)
        if heights.dtype.kind not in "iuf":
            raise InputError("heights must be real numbers")
        if heights.shape not in ((), self.shape):
            raise InputError(
                f"the height map is {heights.shape}, but the grid's [y, x] is {self.shape}"
            )
        if not -1e8 < heights.min() <= heights.max() < 1e8:
            raise InputError("the heights hold a value that is not finite")
        self.height_m = 0.0 if heights.ndim else float(heights)
        self.heights_m = np.ascontiguousarray(heights, np.float32) if heights.ndim else None

    def points(self, rows: Any, columns: Any) -> np.ndarray:
        """[..., 3]: where pixels lie."""
        z = self.height_m if self.heights_m is None else self.heights_m[rows, columns]
        return np.stack(np.broadcast_arrays(self.x[columns], self.y[rows], z), axis=-1)

    def tile(self, rows: slice, columns: slice) -> Tile:
        if self.heights_m is None:
            return Tile(rows, columns, self.height_m, self.height_m)
        heights = self.heights_m[rows, columns]
        return Tile(rows, columns, float(heights.min()), float(heights.max()))

    def whole(self) -> Tile:
        return self.tile(slice(0, self.shape[0]), slice(0, self.shape[1]))

    def split(self, tile: Tile, most_pixels: int) -> list[Tile]:
        """Nearly equal parts with sides of at most `most_pixels`."""

        def cuts(span: slice) -> list[slice]:
            size = span.stop - span.start
            step = -(-size // -(-size // most_pixels))
            return [slice(i, min(i + step, span.stop)) for i in range(span.start, span.stop, step)]

        return [self.tile(r, c) for r in cuts(tile.rows) for c in cuts(tile.columns)]

    def record(self, tile: Tile, within: Tile) -> bytes:
        """The kernels' Tile, for an array that holds the pixels of `within`."""
        top, left, stride = tile.rows.start, tile.columns.start, within.shape[1]
        offset = (top - within.rows.start) * stride + left - within.columns.start
        place = self.x[left], self.y[top], self.spans[0][2], self.spans[1][2]
        return struct.pack(
            "6d2q2i", *place, tile.low_m, tile.high_m, offset, stride, *tile.shape[::-1]
        )
