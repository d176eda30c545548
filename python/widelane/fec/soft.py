"""The decoder's kinds of input, as int8 soft values: positive for 1, and zero for unknown."""

import numpy as np
from numpy.typing import ArrayLike

import _widelane
from widelane.errors import InputError
from widelane.fec.bits import PACKINGS, as_bytes, unpack

INPUT_TYPES = ("float", "int8", "uint8", *PACKINGS)
_HARD = 32


def as_row(items: ArrayLike | bytes, input_type: str) -> np.ndarray:
    if input_type not in ("float", "int8"):
        return as_bytes(items)
    values = np.asarray(items)
    fits = values.dtype == np.int8 if input_type == "int8" else values.dtype.kind in "fi"
    if values.ndim != 1 or not fits:
        raise InputError(
            f"expected a row of {input_type} values, not {values.dtype} of shape {values.shape}"
        )
    return np.ascontiguousarray(values, np.int8 if input_type == "int8" else np.float32)


def read_values(row: np.ndarray, input_type: str) -> np.ndarray:
    """One value for each coded bit. Floats stay floats, for quantise()."""
    if input_type in PACKINGS:
        return unpack(row, input_type).view(np.int8) * np.int8(2 * _HARD) - np.int8(_HARD)
    return (row ^ 128).view(np.int8) if input_type == "uint8" else row


def quantise(rows: np.ndarray, scale: float) -> np.ndarray:
    """With a scale of zero, each row of floats gets the scale that suits it."""
    return rows if rows.dtype == np.int8 else _widelane.fec.quantise(rows, scale)
