"""Limits on the numbers that radar data may hold, and small helpers for arrays."""

from typing import Any

import numpy as np

# The square of a larger sample is near float32's limit of 3e38, so sums of powers would overflow.
LARGEST_SAMPLE = 1e18
# Added to a divisor or under a logarithm that may be zero. Each is near its type's smallest value.
TINY_FLOAT32, TINY_FLOAT64 = 1e-30, 1e-300
# Taken off before rounding up, so that rounding error does not turn 3.0000001 into 4.
ROUNDING_SLACK = 1e-6
# The values of NumPy's dtype.kind.
REAL_KINDS, NUMBER_KINDS = "iuf", "iufc"
COMPLEX64_BYTES = 8


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def spread_indices(length: int, count: int) -> np.ndarray:
    """`count` evenly spread indices into `length` items, from the first to the last."""
    return np.linspace(0, length - 1, count).round().astype(int)


def are_finite_numbers(array: np.ndarray) -> bool:
    return array.dtype.kind in NUMBER_KINDS and bool((np.abs(array) < LARGEST_SAMPLE).all())


def is_on_gpu(array: Any) -> bool:
    return hasattr(array, "__cuda_array_interface__")


def to_host(array: Any) -> np.ndarray:
    """A NumPy or CuPy array as a NumPy one."""
    return array if isinstance(array, np.ndarray) else array.get()
