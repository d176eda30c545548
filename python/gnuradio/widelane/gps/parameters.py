"""Parameters that several blocks take in the same form."""

import os
from collections.abc import Sequence
from datetime import datetime

from widelane import InputError
from widelane.errors import check_range
from widelane.gnss import NavigationFile, Position, read_navigation
from widelane.gnss.orbits.time import parse_utc

_ENDLESS = 2**62


def sample_limit(duration_s: float, rate_hz: float) -> int:
    """A duration of 0 has no end."""
    return (
        round(check_range("duration_s", duration_s, 0, 1e9) * rate_hz) if duration_s else _ENDLESS
    )


def as_start(start: str | datetime | None) -> datetime | None:
    """GRC passes a time as text, and empty text for none."""
    return (parse_utc(start) if start else None) if isinstance(start, str) else start


def as_navigation(path: str | os.PathLike[str]) -> NavigationFile | None:
    return read_navigation(path) if path else None


def as_position(name: str, position: Position | Sequence[float]) -> Position | None:
    """GRC passes an empty list for none."""
    if isinstance(position, Position):
        return position.checked()
    if len(position) not in (0, 3):
        raise InputError(f"{name} must be latitude, longitude and height")
    return Position(*position).checked() if len(position) else None
