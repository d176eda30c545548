"""Writes .npz files. If a write fails, np.savez leaves its archive open and prints a traceback."""

from collections.abc import Mapping
from typing import Any, BinaryIO
from zipfile import ZipFile

import numpy as np


def add_arrays(archive: ZipFile, arrays: Mapping[str, Any]) -> None:
    for name, value in arrays.items():
        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array(member, np.asarray(value))


def write_arrays(file: BinaryIO, **arrays: Any) -> None:
    with ZipFile(file, "w") as archive:
        add_arrays(archive, arrays)
