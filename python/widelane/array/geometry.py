"""Element positions, east, north and up in metres, and the responses that follow from them."""

import json
import os
import re

import numpy as np
from numpy.typing import ArrayLike

import _widelane
from widelane.errors import InputError, check_count
from widelane.tables import POSITIONS, parse_table, table_text

LIGHT_MPS = 299_792_458.0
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
    """[element, 3] from a JSON list of triples, or from a table with one element a line."""
    with table_text(path) as text:
        if re.match(r"\s*(\{|\[\s*[^\sa-zA-Z])", text):  # but "[cm]" starts a row of units
            return check_positions(json.loads(text))
        table = parse_table(text, POSITIONS)
        if not len(table):
            raise InputError("no line has three numbers for east, north and up")
        return check_positions(table)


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
