"""Tells an instrument's files by their endings, and reads them in order."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from widelane.errors import InputError
from widelane.radar.instruments.dca1000 import read_dca1000
from widelane.radar.instruments.sweeps import Sweeps
from widelane.radar.instruments.touchstone import is_touchstone, read_touchstone


def _by_numbers(path: Path) -> list[Any]:
    """The key by which scan_2 comes before scan_10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", str(path))]


def instrument_files(paths: Sequence[Path]) -> list[Path]:
    """The files in order, or none if they are not an instrument's. A folder holds Touchstone."""
    if len(paths) == 1 and paths[0].is_dir():
        inside = [path for path in paths[0].iterdir() if not path.name.startswith(".")]
        if not any(map(is_touchstone, inside)):
            raise InputError(f"{paths[0]} is a folder without Touchstone files")
        paths = list(filter(is_touchstone, inside))
    endings = [path.suffix.lower() for path in paths]
    if not (all(map(is_touchstone, paths)) or set(endings) == {".bin"} or endings == [".wav"]):
        return []
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("an input file is given twice")
    return sorted(paths, key=_by_numbers)


def read_sweeps(
    files: Sequence[Path], *, config: Path | None, channel: str, is_moving: bool = False
) -> Sweeps:
    """Read what instrument_files() gave. A `channel` is a number from 0, or such as S21."""
    if is_touchstone(files[0]):
        return read_touchstone(files, channel)
    if files[0].suffix.lower() == ".wav":
        from widelane.radar.instruments.coffee_can import read_coffee_can  # scipy.signal is slow

        sweeps = read_coffee_can(files[0], is_moving=is_moving)
    else:
        sweeps = read_dca1000(files, config, is_moving=is_moving)
    if not channel:
        return sweeps
    channels = sweeps.samples.shape[1]
    if channel not in map(str, range(channels)):
        raise InputError(f"{files[0]} has the channels 0 to {channels - 1}, not {channel}")
    return replace(sweeps, samples=sweeps.samples[:, [int(channel)]])


def band_hz(ends_hz: Sequence[float], count: int) -> np.ndarray:
    """Even frequencies from the first and the last, or from the only one."""
    is_one_given = len(set(ends_hz)) == 1
    if count == 1 and not is_one_given:
        raise InputError("the input has one frequency, so --frequencies must be F0")
    if count != 1 and is_one_given:
        raise InputError(f"the input has {count} frequencies, so --frequencies must be F0:F1")
    return np.linspace(ends_hz[0], ends_hz[-1], count)
