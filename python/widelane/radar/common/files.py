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


def with_npz(name: FileName) -> Path:
    """A name without an ending means an .npz file, unless there is a file of that very name."""
    path = Path(name)
    if path.suffix or path.is_file() or not path.name:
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
