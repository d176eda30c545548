"""Scans, backgrounds and calibrations in .npy, .npz and MATLAB files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import scipy.io

from widelane.archive import write_arrays
from widelane.errors import InputError
from widelane.radar.common.files import NPY_MAGIC, VERSION, FileName, check_version, reading
from widelane.radar.common.matlab import checked_matlab
from widelane.radar.common.values import REAL_KINDS

_SETTINGS = "step_m", "frequencies_hz", "distance_m", "depths_m"  # that a file may hold
_HDF5_MATLAB_START = b"MATLAB 7.3"
Loader = Callable[[str], Any]


def _from_hdf5(entry: Any) -> Any:
    """A variable of a MATLAB 7.3 file as an array, or None if it is a struct or the like."""
    if not hasattr(entry, "dtype"):
        return None
    values = entry[()]
    if entry.dtype.names == ("real", "imag"):
        pairs, values = values, np.empty(entry.shape, np.complex64)
        values.real, values.imag = pairs["real"], pairs["imag"]
    return np.transpose(values)  # MATLAB keeps its axes in the other order.


def _from_matlab(path: Path, name: str) -> Any:
    return scipy.io.loadmat(path, appendmat=False, variable_names=[name])[name]


@contextmanager
def _variables(path: Path) -> Iterator[tuple[list[str], Loader]]:
    """The names in a file, and a way to load each."""
    with path.open("rb") as file:
        start = file.read(len(_HDF5_MATLAB_START))
    if start.startswith(NPY_MAGIC):
        yield ["scan"], lambda _: np.load(path)
    elif start.startswith(b"PK"):
        with np.load(path) as archive:
            yield archive.files, archive.get
    elif start == _HDF5_MATLAB_START:
        import h5py

        with h5py.File(path, "r") as hdf5:
            names = [name for name in hdf5 if not name.startswith("#")]  # Those are MATLAB's own.
            yield names, lambda name: _from_hdf5(hdf5[name])
    elif start.startswith(b"MATLAB"):
        with checked_matlab(path):
            names = [name for name, _, _ in scipy.io.whosmat(path, appendmat=False)]
            yield names, lambda name: _from_matlab(path, name)
    else:
        raise InputError("it is not an .npy, .npz or .mat file")


def _complex_array(names: list[str], load: Loader, variable: str) -> np.ndarray:
    if variable and variable not in names:
        raise InputError(f"it has no variable {variable!r}, only {', '.join(names)}")
    if variable:
        names = [variable]
    elif "scan" in names:
        names = ["scan"]
    found = {name: value for name in names if np.iscomplexobj(value := load(name))}
    if not found:
        raise InputError(f"no complex array is among {', '.join(names) or 'its variables'}")
    if len(found) > 1:
        raise InputError(f"it has the complex variables {', '.join(found)}: name one")
    (array,) = found.values()
    return array


def _setting(name: str, stored: Any) -> Any:
    values, is_one_number = np.ravel(stored), name == "distance_m"
    if values.dtype.kind not in REAL_KINDS or (is_one_number and len(values) != 1):
        raise InputError(f"its {name} must be real")
    return values.item() if is_one_number else values


def read_scan(path: FileName, variable: str = "") -> tuple[np.ndarray, dict[str, Any]]:
    """Read a scan, and any of `step_m`, `frequencies_hz`, `distance_m` and `depths_m` beside it.

    Args:
        path: An .npy, .npz or .mat file.
        variable: The name of the scan's array; by default `scan`, or else the only complex one.
    """
    with reading(Path(path)), _variables(Path(path)) as (names, load):
        if "version" in names and "scan" in names:
            check_version(load("version"))
        if "positions_m" in names:
            raise InputError(
                "it has positions_m, which range migration cannot follow: it needs an even grid, "
                "given by step_m"
            )
        scan = _complex_array(names, load, variable)
        return scan, {name: _setting(name, load(name)) for name in _SETTINGS if name in names}


def write_scan(file: BinaryIO, scan: np.ndarray, **settings: Any) -> None:
    """Write an .npz file, from which read_scan() gives back the scan and the settings."""
    write_arrays(file, version=VERSION, scan=scan, **settings)
