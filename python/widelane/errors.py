"""The error for bad settings and bad data, and the checks that raise it."""

import re
from collections.abc import Collection
from numbers import Integral, Real

# How CUDA's runtime, its driver and cuFFT each say that the GPU's memory is full.
_CUDA_MEMORY = "MemoryAllocation|OUT_OF_MEMORY|ALLOC_FAILED"


class InputError(ValueError):
    """A setting or input is wrong. The message is one sentence that names the cause."""


def explain(error: BaseException) -> str | None:
    """One sentence for an error that is no fault of the program's, and None for any other."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError):
        reason = error.strerror or str(error)
        return f"{error.filename}: {reason}" if error.filename else reason
    is_cuda = type(error).__module__.startswith("cupy")
    if is_cuda and (isinstance(error, MemoryError) or re.search(_CUDA_MEMORY, str(error))):
        return "the GPU is out of memory: free some, make the job smaller, or use the CPU"
    return "this computer is out of memory" if isinstance(error, MemoryError) else None


def check_range(name: str, value: float, low: float, high: float) -> float:
    """Return `value` as a float, or raise InputError unless it is from `low` to `high`."""
    if not isinstance(value, Real) or not low <= value <= high:
        raise InputError(f"{name} must be from {low:g} to {high:g}, not {value}")
    return float(value)


def check_count(name: str, value: float, low: int, high: int) -> int:
    """Return `value` as an int, or raise InputError unless it is whole and in that range."""
    whole = isinstance(value, (int, Integral)) or (isinstance(value, float) and value.is_integer())
    if not whole or not low <= value <= high:
        shown = repr(value) if isinstance(value, str) else value
        raise InputError(f"{name} must be a whole number from {low} to {high}, not {shown}")
    return int(value)


def check_choice(name: str, value: str, choices: Collection[str]) -> str:
    """Return `value`, or raise InputError unless it is one of `choices`."""
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value
