"""Element positions, east, north and up in metres, and the responses that follow from them."""

import json
import os
import re

import numpy as np
from numpy.typing import ArrayLike

from widelane.errors import InputError
from widelane.settings.array import ELEMENTS
from widelane.tables import POSITIONS, parse_table, table_text

LIGHT_MPS = 299_792_458.0
# Larger coordinates are taken for a mistake, such as Earth-centred positions.
MAX_OFFSET_M = 1000.0
# JSON starts with a brace or a bracket, but a bracket before a letter is a table's row of units,
# such as "[cm]".
_JSON_START = re.compile(r"\s*(\{|\[\s*[^\sa-zA-Z])")


def check_elements(elements: int) -> int:
    """Return a number of elements as an int, or raise InputError if no array can have it."""
    return ELEMENTS.check(elements)


def default_array(elements: int, *, carrier_hz: float) -> np.ndarray:
    """The positions of a level ring whose neighbours are half a wavelength apart.

    The result is [element, east north up] in metres. Four elements make a square.

    Args:
        elements: How many there are. A single one lies at the origin.
        carrier_hz: The frequency that sets the wavelength.
    """
    if check_elements(elements) == 1:
        return np.zeros((1, 3))
    angle = 2 * np.pi * (np.arange(elements) + 0.5) / elements
    half_spacing_m = LIGHT_MPS / carrier_hz / 4
    radius_m = half_spacing_m / np.sin(np.pi / elements)
    return radius_m * np.stack([np.cos(angle), np.sin(angle), np.zeros(elements)], axis=1)


def check_positions(positions_m: ArrayLike) -> np.ndarray:
    """Return positions as floats [element, east north up], or raise InputError."""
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
    """Read an array's positions from a file, as [element, east north up] in metres.

    Args:
        path: A JSON list of triples, or a table with one element a line.
    """
    with table_text(path) as text:
        if _JSON_START.match(text):
            return check_positions(json.loads(text))
        table = parse_table(text, POSITIONS)
        if not len(table):
            raise InputError("no line has three numbers for east, north and up")
        return check_positions(table)


def arrival_delays_s(
    positions_m: np.ndarray, azimuth_deg: ArrayLike, elevation_deg: ArrayLike
) -> np.ndarray:
    """How much later than the origin each element receives a plane wave, as [..., element]."""
    azimuth, elevation = np.broadcast_arrays(np.radians(azimuth_deg), np.radians(elevation_deg))
    horizontal = np.cos(elevation)
    east, north, up = horizontal * np.sin(azimuth), horizontal * np.cos(azimuth), np.sin(elevation)
    towards_source = np.stack([east, north, up], axis=-1)
    return towards_source @ positions_m.T / -LIGHT_MPS


def steering_vectors(
    positions_m: ArrayLike, azimuth_deg: ArrayLike, elevation_deg: ArrayLike, *, carrier_hz: float
) -> np.ndarray:
    """The response of ideal elements to a plane wave from each direction, as [..., element].

    Args:
        positions_m: [element, east north up].
        azimuth_deg: Clockwise from north. It is broadcast against `elevation_deg`.
        elevation_deg: Above the horizon.
        carrier_hz: The wave's frequency.
    """
    delays_s = arrival_delays_s(check_positions(positions_m), azimuth_deg, elevation_deg)
    return np.exp(-2j * np.pi * carrier_hz * delays_s)
