"""Scans, backgrounds and calibrations in .npy, .npz and MATLAB files."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from widelane.archive import write_arrays
from widelane.errors import InputError
from widelane.radar.common.files import VERSION, FileName, check_version, reading
from widelane.radar.common.values import REAL_KINDS
from widelane.radar.instruments.arrays import one_array, variables

# The settings that a file may hold, by their shapes.
_NUMBERS = "distance_m", "conjugate"
_ROWS = "step_m", "frequencies_hz", "depths_m"
_TABLES = "positions_m", "transmitters_m", "receivers_m"


def _setting(name: str, stored: Any) -> Any:
    values = np.asarray(stored)
    if values.dtype.kind not in "b" + REAL_KINDS or (name in _NUMBERS and values.size != 1):
        raise InputError(f"its {name} must be real")
    if name in _NUMBERS:
        return values.item()
    return values.ravel() if name in _ROWS else values


def read_scan(path: FileName, variable: str = "") -> tuple[np.ndarray, dict[str, Any]]:
    """Read a scan, and any of an imager's settings that lie beside it.

    Args:
        path: An .npy, .npz or .mat file.
        variable: The name of the scan's array; by default `scan`, or else the only complex one.
    """
    with reading(Path(path)), variables(Path(path)) as (names, load):
        if "version" in names and "scan" in names:
            check_version(load("version"))
        stored = [name for name in (*_NUMBERS, *_ROWS, *_TABLES) if name in names]
        return one_array(names, load, variable), {
            name: _setting(name, load(name)) for name in stored
        }


def write_scan(file: BinaryIO, scan: np.ndarray, **settings: Any) -> None:
    """Write an .npz file, from which read_scan() gives back the scan and the settings."""
    write_arrays(file, version=VERSION, scan=scan, **settings)
