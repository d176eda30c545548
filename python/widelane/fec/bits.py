"""Bits in bytes: one in the lowest place of each, or eight, with the highest or lowest first."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from widelane.errors import InputError


def divide_up(count: int, unit: int) -> int:
    """How many of `unit` it takes to hold `count`."""
    return -(-count // unit)


def round_up(count: int, unit: int) -> int:
    return divide_up(count, unit) * unit


def mirrored(value: int, width: int) -> int:
    """The lowest `width` bits of a value, in the opposite order."""
    return int(f"{value:0{width}b}"[::-1], 2)


def bits_per_item(item_type: str) -> int:
    """How many bits, or soft values, one item of an input or output type holds."""
    return 8 if item_type in ("packed", "packed-lsb") else 1


def as_bytes(items: ArrayLike | bytes) -> np.ndarray:
    """One contiguous row of uint8, from bytes or from any row of integers that fit in bytes."""
    array = np.frombuffer(items, np.uint8) if isinstance(items, bytes) else np.asarray(items)
    holds_integers = array.size == 0 or array.dtype.kind in "biu"
    if array.ndim != 1 or not holds_integers:
        raise InputError(f"expected a row of bytes, not {array.dtype} of shape {array.shape}")
    if array.itemsize == 1:
        array = array.view(np.uint8)  # a flowgraph's bytes may arrive as int8
    elif array.size and not 0 <= array.min() <= array.max() <= 255:
        raise InputError("bytes must be from 0 to 255")
    return np.ascontiguousarray(array, np.uint8)


def _bit_order(packing: str) -> Literal["big", "little"]:
    return "little" if packing == "packed-lsb" else "big"


def unpack(items: ArrayLike | bytes, packing: str) -> np.ndarray:
    """The bits of some bytes, one to a byte."""
    array = as_bytes(items)
    if packing == "unpacked":
        return array & 1
    return np.unpackbits(array, bitorder=_bit_order(packing))


def pack(bits: np.ndarray, packing: str) -> np.ndarray:
    """The bytes that hold some bits. A last partial byte is filled with zeros."""
    if packing == "unpacked":
        return bits
    return np.packbits(bits, bitorder=_bit_order(packing))


class Packer:
    """Packs a stream of bits, keeping what does not fill a byte for the next call."""

    def __init__(self, packing: str) -> None:
        self._packing = packing
        self._item_bits = bits_per_item(packing)
        self._held = np.empty(0, np.uint8)

    def push(self, bits: np.ndarray) -> np.ndarray:
        """Take bits that come one to a byte, and return the bytes that are now complete."""
        if len(self._held):
            bits = np.concatenate([self._held, bits])
        whole = len(bits) - len(bits) % self._item_bits
        self._held = bits[whole:].copy()
        return pack(bits[:whole], self._packing)

    def push_packed(self, rows: np.ndarray, bits: int) -> np.ndarray:
        """As push(), for the first `bits` of each row of bytes that have their high bit first."""
        is_packed_already = self._packing == "packed" and bits % 8 == 0 and not len(self._held)
        if is_packed_already:
            return rows[:, : bits // 8].ravel()
        return self.push(np.unpackbits(rows, axis=1, count=bits).ravel())

    def flush(self) -> np.ndarray:
        """Return the bits that are held, filled up with zeros."""
        held, self._held = self._held, self._held[:0]
        return pack(held, self._packing)
