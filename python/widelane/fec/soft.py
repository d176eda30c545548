"""The decoder's kinds of input, as int8 soft values: positive for 1, and zero for unknown."""

import numpy as np
from numpy.typing import ArrayLike

import _widelane
from widelane.errors import InputError
from widelane.fec.bits import as_bytes, unpack
from widelane.settings.fec import PACKINGS

# The size of the soft value that a hard bit becomes. It is well below that of a known bit, 127,
# so that the known start and end of a frame outweigh it.
_HARD_BIT = 32


def as_row(items: ArrayLike | bytes, input_type: str) -> np.ndarray:
    """The input as one contiguous row of float32, int8 or uint8, whichever its type travels in."""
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
        bits = unpack(row, input_type).view(np.int8)
        return bits * np.int8(2 * _HARD_BIT) - np.int8(_HARD_BIT)
    if input_type == "uint8":
        return (row ^ 0x80).view(np.int8)  # this subtracts 128
    return row


def quantise(rows: np.ndarray, scale: float) -> np.ndarray:
    """Rows of values as int8. With a scale of zero, each row of floats gets one that suits it."""
    return rows if rows.dtype == np.int8 else _widelane.fec.quantise(rows, scale)
