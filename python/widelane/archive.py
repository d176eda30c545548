"""Writes .npz files.

np.savez is not used, because after a failed write it leaves its archive open and later prints a
traceback.
"""

from collections.abc import Mapping
from typing import Any, BinaryIO
from zipfile import ZipFile

import numpy as np


def add_arrays(archive: ZipFile, arrays: Mapping[str, Any]) -> None:
    """Add each array to an open archive, under its name."""
    for name, value in arrays.items():
        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array(member, np.asarray(value))


def write_arrays(file: BinaryIO, **arrays: Any) -> None:
    """Write a whole .npz file of these arrays."""
    with ZipFile(file, "w") as archive:
        add_arrays(archive, arrays)
