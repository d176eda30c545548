"""Opens phase histories, backgrounds and height maps, and writes phase histories."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.interpolate import RectBivariateSpline

from widelane.earth.position import Position
from widelane.errors import InputError
from widelane.files import replacing
from widelane.radar.common.files import NPY_MAGIC, FileName, reading, with_npz
from widelane.radar.common.values import NUMBER_KINDS
from widelane.radar.formats.geotiff import TIFF_STARTS, read_heights
from widelane.radar.sar.files.cphd import read_cphd
from widelane.radar.sar.files.gotcha import read_gotcha
from widelane.radar.sar.files.npz import read_npz, write_npz
from widelane.radar.sar.projection.grid import Grid
from widelane.radar.sar.projection.history import PhaseHistory
from widelane.radar.sar.projection.worker import Progress, silent

_FORMAT_BY_START = {b"PK\x03\x04": "npz", b"MATL": "mat", b"CPHD": "cphd"}
_AVERAGED_SAMPLES, _INTERPOLATED_ROWS = 1 << 22, 64  # at a time, to bound the memory
_EDGE_SLACK_M = 1e-6  # by which rounding may put a grid outside a height map


def _format_of(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        start = file.read(4)
    if start not in _FORMAT_BY_START:
        raise InputError(f"{path} is not an .npz, Gotcha .mat or CPHD file, with its positions")
    return _FORMAT_BY_START[start]


def open_history(paths: FileName | Sequence[FileName], *, channel: str = "") -> PhaseHistory:
    """Open a phase history. Its samples stay on disk until they are read.

    Args:
        paths: One .npz or CPHD file, or Gotcha .mat files in order of flight.
        channel: Which of a CPHD file's channels to read; by default its reference channel.
    """
    names = [paths] if isinstance(paths, str | os.PathLike) else paths
    files = [with_npz(name) for name in names]
    formats = {_format_of(path) for path in files}
    if not files or (len(files) > 1 and formats != {"mat"}):
        raise InputError("give one .npz or CPHD file, or any number of Gotcha .mat files")
    if len({path.resolve() for path in files}) < len(files):
        raise InputError("an input file is given twice")
    if channel and formats != {"cphd"}:
        raise InputError("only a CPHD file has channels")
    if formats == {"mat"}:
        return read_gotcha(files)
    with reading(files[0]):
        return read_npz(files[0]) if formats == {"npz"} else read_cphd(files[0], channel)


def write_history(path: FileName, history: PhaseHistory, progress: Progress = silent) -> None:
    """Write a phase history as an .npz file. A failure leaves any earlier file as it was.

    Args:
        path: The file.
        history: What to write, which is read in pieces.
        progress: Is called with shares of the work, which add up to 1.
    """
    with replacing(Path(path)) as file:
        write_npz(file, history, progress)


def read_background(name: FileName) -> np.ndarray:
    """The mean pulse of an .npy file of [sample] or [pulse, sample], or of a phase history."""
    path = with_npz(name)
    with reading(path), path.open("rb") as file:
        is_bare_array = file.read(len(NPY_MAGIC)) == NPY_MAGIC
    if is_bare_array:
        with reading(path):
            pulses = np.load(path)
            has_pulses = pulses.ndim in (1, 2) and pulses.size > 0
            if pulses.dtype.kind not in NUMBER_KINDS or not has_pulses:
                raise InputError("a background must be numbers [sample] or [pulse, sample]")
        return np.atleast_2d(pulses).mean(axis=0, dtype=complex)
    history = open_history(path)
    step = max(_AVERAGED_SAMPLES // history.length, 1)
    pieces = (history.read(first, first + step) for first in range(0, history.pulses, step))
    return np.sum([piece.sum(axis=0, dtype=complex) for piece in pieces], axis=0) / history.pulses


def is_geotiff(path: FileName) -> bool:
    with reading(Path(path)), Path(path).open("rb") as file:
        return file.read(4) in TIFF_STARTS


def on_heights(grid: Grid, path: FileName, origin: Position | None = None) -> Grid:
    """The same pixels on a height map.

    That is an .npy file [y, x] of the grid's own shape; or an .npz file of `heights_m` [y, x], `x`
    and `y`, or a GeoTIFF about `origin`, which are interpolated linearly.
    """
    x_span, y_span = grid.spans
    if is_geotiff(path):
        with reading(Path(path)):
            steps_m = [x_span[2], y_span[2]]
            return Grid(x_span, y_span, read_heights(Path(path), grid.x, grid.y, steps_m, origin))
    with reading(Path(path)):
        file = np.load(path)
        if isinstance(file, np.ndarray):
            return Grid(x_span, y_span, file)
        with file:
            if not {"heights_m", "x", "y"} <= set(file):
                raise InputError(f"it needs heights_m, x and y, and has {', '.join(file)}")
            heights_m, x_m, y_m = file["heights_m"], file["x"].ravel(), file["y"].ravel()
        return Grid(x_span, y_span, _interpolated(grid, heights_m, x_m, y_m))


def _interpolated(
    grid: Grid, heights_m: np.ndarray, x_m: np.ndarray, y_m: np.ndarray
) -> np.ndarray:
    """A map's heights at the grid's pixels. Its axes may be in any order."""
    if heights_m.shape != (len(y_m), len(x_m)) or min(heights_m.shape) < 2:
        raise InputError(f"heights_m must be [y, x], not {heights_m.shape}")
    for name, own_m, wanted_m in ("y", y_m, grid.y), ("x", x_m, grid.x):
        if not (np.diff(np.sort(own_m)) > 0).all():
            raise InputError(f"its {name} must be distinct finite numbers")
        low_m, high_m = own_m.min(), own_m.max()
        if wanted_m[0] < low_m - _EDGE_SLACK_M or wanted_m[-1] > high_m + _EDGE_SLACK_M:
            raise InputError(f"it covers {name} from {low_m:g} to {high_m:g} m only")
    if not np.isfinite(heights_m).all():
        raise InputError("the heights hold a value that is not finite")
    rows, columns = np.argsort(y_m), np.argsort(x_m)
    surface = RectBivariateSpline(
        y_m[rows], x_m[columns], heights_m[np.ix_(rows, columns)], kx=1, ky=1
    )
    on_grid_m = np.empty(grid.shape, np.float32)
    for top in range(0, len(on_grid_m), _INTERPOLATED_ROWS):
        strip = slice(top, top + _INTERPOLATED_ROWS)
        on_grid_m[strip] = surface(grid.y[strip], grid.x)
    return on_grid_m
