"""What all of the radar's files have in common: their names, their version and their errors."""

import os
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from widelane.errors import InputError

FileName = str | os.PathLike[str]
VERSION = 1  # of the layout of our own .npz files
NPY_MAGIC = b"\x93NUMPY"  # how an .npy file starts
# What NumPy, SciPy and zipfile raise for a damaged file.
_DAMAGE = (
    ValueError,
    EOFError,
    OverflowError,
    RuntimeError,
    TokenError,
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
)


def _holds_sweeps(path: Path) -> bool:
    return path.is_dir() and not path.with_name(f"{path.name}.npz").exists()


def with_npz(name: FileName) -> Path:
    """A name without an ending means an .npz file, unless there is a file of that very name."""
    path = Path(name)
    if path.suffix or path.is_file() or not path.name or _holds_sweeps(path):
        return path
    return path.with_suffix(".npz")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns whatever goes wrong with a file into an InputError that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged or cut short: {error}") from error


def check_version(version: Any) -> None:
    if np.ravel(version).tolist() != [VERSION]:
        raise InputError(f"its version is {version}, and this release reads {VERSION}")


def import_sarkit(purpose: str) -> None:
    """Load that library, or say why `purpose` cannot do without it."""
    if np.lib.NumpyVersion(np.__version__) < "2.0.0":
        raise InputError(
            f"{purpose} needs sarkit, which needs NumPy 2, and this GNU Radio is built for NumPy "
            f"{np.__version__}: use conda-forge's"
        )
    try:
        import sarkit  # noqa: F401
    except ImportError:
        raise InputError(f"{purpose} needs sarkit: install the cphd extra") from None
