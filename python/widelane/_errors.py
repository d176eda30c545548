"""The error for bad settings and bad data, and the checks that raise it."""

from collections.abc import Collection
from numbers import Integral, Real


class InputError(ValueError):
    """A setting or input is wrong. The message is one sentence that names the cause."""


def check_range(name: str, value: float, low: float, high: float) -> float:
    if not isinstance(value, Real) or not low <= value <= high:
        raise InputError(f"{name} must be from {low:g} to {high:g}, not {value}")
    return float(value)


def check_count(name: str, value: float, low: int, high: int) -> int:
    whole = isinstance(value, (int, Integral)) or (isinstance(value, float) and value.is_integer())
    if not whole or not low <= value <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}, not {value}")
    return int(value)


def check_choice(name: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value
