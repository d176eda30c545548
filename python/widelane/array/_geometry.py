"""Element positions, east, north and up in metres, and the responses that follow from them."""

import json
import os
import re
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

import _widelane
from widelane._errors import InputError, check_count

LIGHT_MPS = 299_792_458.0
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")  # but not a spreadsheet's #REF! and the like
MAX_ELEMENTS: int = _widelane.MAX_ELEMENTS
MAX_OFFSET_M = 1000.0


def check_elements(elements: int) -> int:
    return check_count("the number of elements", elements, 1, MAX_ELEMENTS)


def default_array(elements: int, *, carrier_hz: float) -> np.ndarray:
    """[element, 3]: a level ring with neighbours half a wavelength apart; four make a square."""
    if check_elements(elements) == 1:
        return np.zeros((1, 3))
    angle = 2 * np.pi * (np.arange(elements) + 0.5) / elements
    radius = LIGHT_MPS / carrier_hz / 4 / np.sin(np.pi / elements)
    return radius * np.stack([np.cos(angle), np.sin(angle), np.zeros(elements)], axis=1)


def check_positions(positions_m: ArrayLike) -> np.ndarray:
    try:
        positions = np.array(positions_m, float)
    except (ValueError, TypeError):
        positions = np.empty(0)
    if positions.ndim != 2 or positions.shape[1] != 3:
        raise InputError("each element needs three numbers: east, north and up in metres")
    check_elements(len(positions))
    if not np.all(np.abs(positions) <= MAX_OFFSET_M):
        raise InputError(f"elements must lie within {MAX_OFFSET_M:g} m of the array's origin")
    return positions


def read_array(path: str | os.PathLike[str]) -> np.ndarray:
    """[element, 3] from a JSON list of triples, or from text with one element a line.

    Text may have `#` comments and headings above the numbers. Columns are east, north and up.
    """
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        rows = json.loads(text) if text.lstrip().startswith(("[", "{")) else _table(text)
        return check_positions(rows)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def _table(text: str) -> list[list[float]]:
    rows: list[list[float]] = []
    for number, line in enumerate(text.splitlines(), 1):
        line = _COMMENT.sub("", line).replace('"', "").replace("−", "-").strip(" \t,;")
        # Beside semicolons or tabs, a comma can only be a decimal mark.
        if re.search(r"[;\t]", line) and not re.search(r",\s", line):
            line = line.replace(",", ".")
        cells = re.split(r"\s*[,;]\s*|\s+", line) if line else []
        numeric = [bool(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", c)) for c in cells]
        if len(cells) == 3 and all(numeric):
            rows.append([float(cell) for cell in cells])
        elif cells and (rows or 2 * sum(numeric) > len(cells)):
            raise ValueError(f"line {number} is not three numbers (east, north, up): {line!r}")
        else:
            _check_heading(line.lower())
    return rows


def _check_heading(line: str) -> None:
    axes = re.findall(r"(?<![a-z])(e|n|u)(?:ast(?:ing)?|orth(?:ing)?|p)?(?![a-z])", line)
    if len(axes) == 3 and axes != ["e", "n", "u"]:
        raise ValueError("the columns must be in the order east, north, up")
    if re.search(r"(?<![a-z])[cm]m(?![a-z])", line):
        raise ValueError("positions must be in metres")


def arrival_delays_s(
    positions_m: np.ndarray, azimuth_deg: ArrayLike, elevation_deg: ArrayLike
) -> np.ndarray:
    """[..., element]: how much later than the origin each element receives a plane wave."""
    azimuth, elevation = np.broadcast_arrays(np.radians(azimuth_deg), np.radians(elevation_deg))
    level = np.cos(elevation)
    towards = np.stack([level * np.sin(azimuth), level * np.cos(azimuth), np.sin(elevation)], -1)
    return towards @ positions_m.T / -LIGHT_MPS


def steering_vectors(
    positions_m: ArrayLike, azimuth_deg: ArrayLike, elevation_deg: ArrayLike, *, carrier_hz: float
) -> np.ndarray:
    """[..., element]: the response of ideal elements. Azimuth runs clockwise from north."""
    delays_s = arrival_delays_s(check_positions(positions_m), azimuth_deg, elevation_deg)
    return np.exp(-2j * np.pi * carrier_hz * delays_s)
