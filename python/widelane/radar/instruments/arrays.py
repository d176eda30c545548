"""Bare arrays in .npy, .npz and MATLAB files, and the order of their axes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from widelane.errors import InputError
from widelane.radar.common.files import NPY_MAGIC
from widelane.radar.common.matlab import checked_matlab
from widelane.radar.common.values import NUMBER_KINDS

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
def variables(path: Path) -> Iterator[tuple[list[str], Loader]]:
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


def one_array(
    names: list[str], load: Loader, variable: str, *, may_be_real: bool = False
) -> np.ndarray:
    """The array of that name, or else `scan`, or else the only complex one."""
    if variable and variable not in names:
        raise InputError(f"it has no variable {variable!r}, only {', '.join(names)}")
    if variable:
        names = [variable]
    elif "scan" in names:
        names = ["scan"]
    kinds = NUMBER_KINDS if may_be_real and len(names) == 1 else "c"
    found = {name: value for name in names if np.asarray(value := load(name)).dtype.kind in kinds}
    if not found:
        raise InputError(f"no complex array is among {', '.join(names) or 'its variables'}")
    if len(found) > 1:
        raise InputError(f"it has the complex variables {', '.join(found)}: name one")
    (array,) = found.values()
    return array


def axis_names(text: str, known: tuple[str, ...]) -> list[str]:
    """The names in a list such as "f,y,x". Each may be cut short."""
    names = []
    for part in text.lower().replace(",", " ").split():
        matches = [name for name in known if name.startswith(part)]
        if not matches or matches[0] in names:
            raise InputError(f"the axes may be {', '.join(known)}, each once, not {text!r}")
        names.append(matches[0])
    return names


def in_order(array: np.ndarray, text: str, wanted: tuple[str, ...]) -> np.ndarray:
    """An array whose axes `text` names, with the `wanted` ones. Those it lacks have one item."""
    names = axis_names(text, wanted)
    if array.ndim > len(names):  # MATLAB gives a row two axes
        array = array.squeeze()
    if array.ndim != len(names):
        raise InputError(f"an array of {array.shape} cannot have the axes {', '.join(names)}")
    lacking = [name for name in wanted if name not in names]
    whole = array.reshape(*array.shape, *[1] * len(lacking))
    return whole.transpose([(names + lacking).index(name) for name in wanted])
