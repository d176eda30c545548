"""Parameters that several blocks take in the same form."""

import os
from collections.abc import Sequence

from widelane import InputError
from widelane.gnss import NavigationFile, Position, read_navigation


def as_navigation(path: str | os.PathLike[str]) -> NavigationFile | None:
    return read_navigation(path) if path else None


def as_position(name: str, position: Position | Sequence[float]) -> Position | None:
    """GRC passes an empty list for none."""
    if isinstance(position, Position):
        return position.checked()
    if len(position) not in (0, 3):
        raise InputError(f"{name} must be latitude, longitude and height")
    return Position(*position).checked() if len(position) else None
