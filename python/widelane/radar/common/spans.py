"""The axes of an image, which users give as a start, a stop and a step in metres."""

import math

import numpy as np

from widelane.errors import InputError
from widelane.radar.common.values import ROUNDING_SLACK

Span = tuple[float, float, float]
FARTHEST_M = 1e9  # beyond the Moon, so a larger coordinate is a mistake
_MOST_POINTS = 1 << 22


def points_of(name: str, span: Span) -> np.ndarray:
    """The points from a span's start by its step, without its stop. Errors call it `name`."""
    try:
        start, stop, step = map(float, span)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a start, a stop and a step") from None
    if not all(abs(value) < FARTHEST_M for value in (start, stop, step)):
        raise InputError(f"{name} must be finite numbers of metres")
    if not (step > 0 and stop > start):
        raise InputError(f"{name} must rise by a positive step, not {start:g}:{stop:g}:{step:g}")
    steps = (stop - start) / step
    if steps > _MOST_POINTS:
        raise InputError(f"{name} has more than {_MOST_POINTS} points")
    count = max(math.ceil(steps - ROUNDING_SLACK), 1)
    return start + step * np.arange(count, dtype=float)
