"""Bits in bytes: one in the lowest place of each, or eight, with the highest or lowest first."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from widelane.errors import InputError, check_choice

PACKINGS = ("unpacked", "packed", "packed-lsb")


def bits_per_item(packing: str) -> int:
    return 1 if check_choice("the packing", packing, PACKINGS) == "unpacked" else 8


def as_bytes(items: ArrayLike | bytes) -> np.ndarray:
    """One contiguous row of uint8. A flowgraph's bytes may arrive as int8."""
    array = np.frombuffer(items, np.uint8) if isinstance(items, bytes) else np.asarray(items)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "biu"):
        raise InputError(f"expected a row of bytes, not {array.dtype} of shape {array.shape}")
    if array.itemsize > 1 and array.size and not 0 <= array.min() <= array.max() <= 255:
        raise InputError("bytes must be from 0 to 255")
    return np.ascontiguousarray(array.view(np.uint8) if array.itemsize == 1 else array, np.uint8)


def _order(packing: str) -> Literal["big", "little"]:
    return "little" if packing == "packed-lsb" else "big"


def unpack(items: ArrayLike | bytes, packing: str) -> np.ndarray:
    array = as_bytes(items)
    return array & 1 if packing == "unpacked" else np.unpackbits(array, bitorder=_order(packing))


def pack(bits: np.ndarray, packing: str) -> np.ndarray:
    """A last partial byte is filled with zeros."""
    return bits if packing == "unpacked" else np.packbits(bits, bitorder=_order(packing))


class Packer:
    """Packs a stream of bits, keeping what does not fill a byte for the next call."""

    def __init__(self, packing: str) -> None:
        self._packing, self._unit = packing, bits_per_item(packing)
        self._held = np.empty(0, np.uint8)

    def push(self, bits: np.ndarray) -> np.ndarray:
        bits = np.concatenate([self._held, bits]) if len(self._held) else bits
        whole = len(bits) - len(bits) % self._unit
        self._held = bits[whole:].copy()
        return pack(bits[:whole], self._packing)

    def push_packed(self, rows: np.ndarray, bits: int) -> np.ndarray:
        """Take the first `bits` of each row of bytes, high bit first."""
        if self._packing == "packed" and bits % 8 == 0 and not len(self._held):
            return rows[:, : bits // 8].ravel()
        return self.push(np.unpackbits(rows, axis=1, count=bits).ravel())

    def flush(self) -> np.ndarray:
        held, self._held = self._held, self._held[:0]
        return pack(held, self._packing)
