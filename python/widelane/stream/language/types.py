"""The types of the language."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from widelane.errors import InputError

MOST_ITEMS = 1 << 24


class ProgramError(InputError):
    """A stream program is wrong. The message starts with the file and line.

    For a fault while running, `result` holds what the call had made until then.
    """

    result: Any = None


class _Unsigned64(int):
    """A constant that stays a uint64, though it might fit an `int`."""


@dataclass(frozen=True, repr=False)
class Scalar:
    """`kind` is i or u for signed and unsigned integers, f for real and c for complex."""

    name: str
    kind: str
    bits: int

    def __repr__(self) -> str:
        return self.name

    def __call__(self, value: Any) -> Any:
        """Integers wrap. A real becomes an integer toward zero, saturating at 64 bits."""
        if not self.is_integer:
            if isinstance(value, int) and self in (FLOAT32, COMPLEX64):  # to round only once
                value = np.int64(value) if value < 0 else np.uint64(value)
            with np.errstate(all="ignore"):
                return self.dtype.type(value)
        if isinstance(value, float | np.floating):
            most = 2**64 - 1 if self is uint64 else 2**63 - 1
            value = 0 if np.isnan(value) else min(max(float(value), -(2**63)), most)
        low = -(1 << self.bits - 1) if self.kind == "i" else 0
        wrapped = (int(value) - low) % (1 << self.bits) + low
        return _Unsigned64(wrapped) if self is uint64 else wrapped

    @property
    def part(self) -> "Scalar":
        """The type of a complex number's parts. Any other is its own."""
        return {COMPLEX: FLOAT, COMPLEX64: FLOAT32}.get(self, self)

    @property
    def in_stream(self) -> "Scalar":
        """As it travels in a stream or goes to C, where reals have 32 bits."""
        return {FLOAT: FLOAT32, COMPLEX: COMPLEX64}.get(self, self)

    @property
    def is_integer(self) -> bool:
        return self.kind in "iu"

    @property
    def size(self) -> int:
        """In bytes. A bit takes one."""
        return max(self.bits // 8, 1)

    @cached_property
    def dtype(self) -> np.dtype:
        return np.dtype(f"{self.kind}{self.size}")


bit = Scalar("bit", "u", 1)
int8, int16, int32 = (Scalar(f"int{bits}", "i", bits) for bits in (8, 16, 32))
uint8, uint16, uint32, uint64 = (Scalar(f"uint{bits}", "u", bits) for bits in (8, 16, 32, 64))
INT, FLOAT, COMPLEX = Scalar("int", "i", 64), Scalar("float", "f", 64), Scalar("complex", "c", 128)
FLOAT32, COMPLEX64 = Scalar("float32", "f", 32), Scalar("complex64", "c", 64)
BUILT_IN = {bool: bit, int: INT, float: FLOAT, complex: COMPLEX}


@dataclass(frozen=True, repr=False)
class Array:
    item: Scalar
    length: int

    def __repr__(self) -> str:
        return f"array[{self.item}, {self.length}]"

    @property
    def size(self) -> int:
        return self.item.size * self.length

    @property
    def in_stream(self) -> "Array":
        return Array(self.item.in_stream, self.length)


Type = Scalar | Array


def type_from(annotation: Any) -> Any:
    """A Scalar, an Array, a tuple of them, or None."""
    if annotation is None or isinstance(annotation, Scalar | Array):
        return annotation
    if getattr(annotation, "__origin__", None) is tuple:
        return tuple(type_from(part) for part in annotation.__args__)
    if isinstance(annotation, type) and annotation in BUILT_IN:
        return BUILT_IN[annotation]
    raise ProgramError(f"{annotation!r} is not a type of the stream language")


def array_of(item: Any, length: Any) -> Array:
    item = type_from(item)
    if not isinstance(item, Scalar):
        raise ProgramError(f"an array holds numbers, not {item}")
    if not (isinstance(length, int | np.integer) and 1 <= length <= MOST_ITEMS):
        raise ProgramError(f"an array's length must be a constant from 1 to {MOST_ITEMS}")
    return Array(item, int(length))


class array:
    """`array[bit, 7]` is a type, `array(bit, 7)` is seven zeros, and `array(bit, [1, 0])` has
    those items."""

    def __class_getitem__(cls, arguments: tuple[Any, int]) -> Array:
        return array_of(*arguments)

    def __new__(cls, item: Any, contents: Any) -> Any:
        is_length = np.ndim(contents) == 0
        kind = array_of(item, contents if is_length else len(contents))
        # The dtype alone cannot tell bits from bytes.
        dtype = np.dtype(kind.item.dtype, metadata={"item": kind.item})  # type: ignore[call-overload]
        if is_length:
            return np.zeros(kind.length, dtype)
        return np.array([kind.item(value) for value in contents], dtype)


def exact_array(values: Any) -> np.ndarray:
    """NumPy would make floats of a list in which only some integers need all 64 bits."""
    is_list = isinstance(values, list | tuple)
    if is_list and values and all(isinstance(v, int) and 0 <= v < 2**64 for v in values):
        return np.array(values, np.uint64 if max(values) >= 2**63 else None)
    return np.asarray(values)


def scalar_type(value: Any) -> Scalar:
    """Of a constant number."""
    explicit = {_Unsigned64: uint64, np.float32: FLOAT32, np.complex64: COMPLEX64}
    return explicit.get(type(value)) or item_type(np.asarray(value))


def item_type(values: np.ndarray) -> Scalar:
    """Of a constant array. NumPy's reals become plain ones, unless array() gave them a type."""
    if "item" in (metadata := values.dtype.metadata or {}):
        return metadata["item"]
    for scalar in (int8, int16, int32, uint8, uint16, uint32, uint64):
        if values.dtype == scalar.dtype:
            return scalar
    return {"b": bit, "i": INT, "u": INT, "f": FLOAT, "c": COMPLEX}[values.dtype.kind]
