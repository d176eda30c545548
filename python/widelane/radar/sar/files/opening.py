"""Opens phase histories and height maps, and writes phase histories."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.interpolate import RectBivariateSpline

from widelane.errors import InputError
from widelane.files import replacing
from widelane.radar.common.grid import Grid
from widelane.radar.common.history import PhaseHistory
from widelane.radar.common.npz import read_npz, reading, write_npz
from widelane.radar.sar.files.cphd import read_cphd
from widelane.radar.sar.files.gotcha import read_gotcha
from widelane.radar.sar.projection.worker import Progress, silent

Name = str | os.PathLike[str]
_PIECE_SAMPLES = 1 << 22
_KINDS = {b"PK\x03\x04": "npz", b"MATL": "mat", b"CPHD": "cphd"}


def with_npz(name: Name) -> Path:
    """A name without an ending means an .npz file, unless there is a file of that very name."""
    path = Path(name)
    return path if path.suffix or path.is_file() or not path.name else path.with_suffix(".npz")


def _kind(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        kind = _KINDS.get(file.read(4))
    if not kind:
        raise InputError(f"{path} is not an .npz, Gotcha .mat or CPHD file")
    return kind


def open_history(paths: Name | Sequence[Name], *, channel: str = "") -> PhaseHistory:
    """One .npz or CPHD file, or Gotcha files in order of flight. Samples stay on disk until read.

    `channel` names one of a CPHD file's; the default is its reference channel.
    """
    files = [with_npz(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    kinds = {_kind(path) for path in files}
    if not files or (len(files) > 1 and kinds != {"mat"}):
        raise InputError("give one .npz or CPHD file, or any number of Gotcha .mat files")
    if len({path.resolve() for path in files}) < len(files):
        raise InputError("an input file is given twice")
    if channel and kinds != {"cphd"}:
        raise InputError("only a CPHD file has channels")
    if kinds == {"mat"}:
        return read_gotcha(files)
    with reading(files[0]):
        return read_npz(files[0]) if kinds == {"npz"} else read_cphd(files[0], channel)


def write_history(path: Name, history: PhaseHistory, progress: Progress = silent) -> None:
    """As .npz. A failure leaves any earlier file as it was."""
    with replacing(Path(path)) as file:
        write_npz(file, history, progress)


def read_background(path: Name) -> np.ndarray:
    """One pulse: the mean of an .npy [sample] or [pulse, sample], or of a phase history."""
    path = with_npz(path)
    with reading(path), path.open("rb") as file:
        is_array = file.read(6) == b"\x93NUMPY"
    if is_array:
        with reading(path):
            pulses = np.load(path)
            if pulses.dtype.kind not in "iufc" or pulses.ndim not in (1, 2) or not pulses.size:
                raise InputError("a background must be numbers [sample] or [pulse, sample]")
        return np.atleast_2d(pulses).mean(axis=0, dtype=complex)
    history = open_history(path)
    step = max(_PIECE_SAMPLES // history.length, 1)
    pieces = (history.read(first, first + step) for first in range(0, history.pulses, step))
    return np.sum([piece.sum(axis=0, dtype=complex) for piece in pieces], axis=0) / history.pulses


def on_heights(grid: Grid, path: Name) -> Grid:
    """The grid on a height map: an .npy [y, x] of its own shape, or an .npz of `heights_m` [y, x],
    `x` and `y`, which is interpolated linearly."""
    with reading(Path(path)):
        file = np.load(path)
        if isinstance(file, np.ndarray):
            return Grid(grid.spans[0], grid.spans[1], file)
        with file:
            if not {"heights_m", "x", "y"} <= set(file):
                raise InputError(f"it needs heights_m, x and y, and has {', '.join(file)}")
            heights_m, axes = file["heights_m"], [file["y"].ravel(), file["x"].ravel()]
        if heights_m.shape != (len(axes[0]), len(axes[1])) or min(heights_m.shape) < 2:
            raise InputError(f"heights_m must be [y, x], not {heights_m.shape}")
        for name, own, wanted in zip("yx", axes, (grid.y, grid.x)):
            if not (np.diff(np.sort(own)) > 0).all():
                raise InputError(f"its {name} must be distinct finite numbers")
            if wanted[0] < own.min() - 1e-6 or wanted[-1] > own.max() + 1e-6:
                raise InputError(f"it covers {name} from {own.min():g} to {own.max():g} m only")
        rows, columns = (np.argsort(own) for own in axes)
        if not np.isfinite(heights_m).all():
            raise InputError("the heights hold a value that is not finite")
        surface = RectBivariateSpline(
            axes[0][rows], axes[1][columns], heights_m[np.ix_(rows, columns)], kx=1, ky=1
        )
        fine = np.empty(grid.shape, np.float32)
        for row in range(0, len(fine), 64):
            fine[row : row + 64] = surface(grid.y[row : row + 64], grid.x)
        return Grid(grid.spans[0], grid.spans[1], fine)
