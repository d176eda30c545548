"""Scans, backgrounds and calibrations in .npy, .npz and MATLAB files."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import scipy.io

from widelane.archive import write_arrays
from widelane.errors import InputError
from widelane.radar.common.matlab import checked_matlab
from widelane.radar.common.npz import VERSION, check_version, reading

_SETTINGS = ("step_m", "frequencies_hz", "distance_m", "depths_m")
Variables = tuple[list[str], Callable[[str], Any]]


def _from_hdf5(entry: Any) -> Any:
    if not hasattr(entry, "dtype"):
        return None
    values = entry[()]
    if entry.dtype.names == ("real", "imag"):
        pairs, values = values, np.empty(entry.shape, np.complex64)
        values.real, values.imag = pairs["real"], pairs["imag"]
    return np.transpose(values)  # MATLAB keeps its axes in the other order


@contextmanager
def _variables(path: Path) -> Iterator[Variables]:
    """The names in a file, and a way to load each."""
    with path.open("rb") as file:
        start = file.read(10)
    if start.startswith(b"\x93NUMPY"):
        yield ["scan"], lambda _: np.load(path)
    elif start.startswith(b"PK"):
        with np.load(path) as archive:
            yield archive.files, archive.get
    elif start == b"MATLAB 7.3":
        import h5py

        with h5py.File(path, "r") as hdf5:
            yield [name for name in hdf5 if name[0] != "#"], lambda name: _from_hdf5(hdf5[name])
    elif start.startswith(b"MATLAB"):
        with checked_matlab(path):
            names = [entry[0] for entry in scipy.io.whosmat(path, appendmat=False)]
            yield names, lambda n: scipy.io.loadmat(path, appendmat=False, variable_names=[n])[n]
    else:
        raise InputError("it is not an .npy, .npz or .mat file")


def read_scan(
    path: str | os.PathLike[str], variable: str = ""
) -> tuple[np.ndarray, dict[str, Any]]:
    """The array `variable`, or `scan`, or else the only complex one; and any of `step_m`,
    `frequencies_hz`, `distance_m` and `depths_m` beside it."""
    with reading(Path(path)), _variables(Path(path)) as (names, load):
        if "version" in names and "scan" in names:
            check_version(load("version"))
        if "positions_m" in names:
            raise InputError(
                "it has positions_m, which range migration cannot follow: it needs an even grid, "
                "given by step_m"
            )
        if variable and variable not in names:
            raise InputError(f"it has no variable {variable!r}, only {', '.join(names)}")
        candidates = [variable] if variable else ["scan"] if "scan" in names else names
        found = {name: value for name in candidates if np.iscomplexobj(value := load(name))}
        if not found:
            raise InputError(
                f"no complex array is among {', '.join(candidates) or 'its variables'}"
            )
        if len(found) > 1:
            raise InputError(f"it has the complex variables {', '.join(found)}: name one")
        settings = {name: np.ravel(load(name)) for name in _SETTINGS if name in names}
        for name, values in settings.items():
            if values.dtype.kind not in "iuf" or (name == "distance_m" and len(values) != 1):
                raise InputError(f"its {name} must be real")
        if "distance_m" in settings:
            settings["distance_m"] = settings["distance_m"].item()
        return found.popitem()[1], settings


def write_scan(file: BinaryIO, scan: np.ndarray, **settings: Any) -> None:
    write_arrays(file, version=VERSION, scan=scan, **settings)
