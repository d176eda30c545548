"""Turns the parameters that several GPS blocks take into what the engines take.

GRC cannot pass None, so empty text or an empty list stands for a parameter that is not given.
"""

import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from widelane import InputError
from widelane.gnss import NavigationFile, Position, read_navigation


def as_navigation(path: str | os.PathLike[str]) -> NavigationFile | None:
    """The contents of a RINEX navigation file, if one is named."""
    return read_navigation(path) if path else None


def as_position(name: str, position: Position | Sequence[float]) -> Position | None:
    """The parameter `name` as a checked Position, if it is given."""
    if isinstance(position, Position):
        return position.checked()
    if len(position) == 0:
        return None
    if len(position) != 3:
        raise InputError(f"{name} must be latitude, longitude and height")
    return Position(*position).checked()


def as_element_positions(positions_m: ArrayLike) -> ArrayLike | None:
    """The positions of an array's elements, if they are given."""
    return positions_m if np.size(positions_m) else None
