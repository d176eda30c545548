"""The types of the language: numbers, and arrays of a fixed length."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from widelane.errors import InputError

MOST_ITEMS = 1 << 24  # in an array


class ProgramError(InputError):
    """A stream program is wrong. The message starts with the file and line.

    Attributes:
        result: For a fault while running, the Result of what the call had made until then.
    """

    result: Any = None


class _Unsigned64(int):
    """A constant that stays a uint64, though it might fit an `int`."""


@dataclass(frozen=True, repr=False)
class Scalar:
    """A type of number. Calling it converts a constant, as compiled code would convert it.

    Attributes:
        name: As programs and messages write it.
        kind: As in NumPy: "i" and "u" for signed and unsigned integers, "f" for reals, and "c"
            for complex numbers.
        bits: Its width, with both parts of a complex number.
    """

    name: str
    kind: str
    bits: int

    def __repr__(self) -> str:
        return self.name

    def __call__(self, value: Any) -> Any:
        return self._as_integer(value) if self.is_integer else self._as_inexact(value)

    def _as_integer(self, value: Any) -> int:
        """Integers wrap. A real goes toward zero, and saturates at 64 bits before it wraps."""
        if isinstance(value, (float, np.floating)):
            most = 2**64 - 1 if self is uint64 else 2**63 - 1
            value = 0 if np.isnan(value) else min(max(float(value), -(2**63)), most)
        least = -(1 << (self.bits - 1)) if self.kind == "i" else 0
        wrapped = (int(value) - least) % (1 << self.bits) + least
        return _Unsigned64(wrapped) if self is uint64 else wrapped

    def _as_inexact(self, value: Any) -> Any:
        if isinstance(value, int) and self in (FLOAT32, COMPLEX64):
            # NumPy would round a Python integer twice, first to 64 bits and then to 32.
            value = np.int64(value) if value < 0 else np.uint64(value)
        with np.errstate(all="ignore"):
            return self.dtype.type(value)

    @property
    def part(self) -> "Scalar":
        """The type of a complex number's parts. Any other type is its own."""
        return {COMPLEX: FLOAT, COMPLEX64: FLOAT32}.get(self, self)

    @property
    def in_stream(self) -> "Scalar":
        """The type as it travels in a stream or goes to C, where reals have 32 bits."""
        return {FLOAT: FLOAT32, COMPLEX: COMPLEX64}.get(self, self)

    @cached_property
    def is_integer(self) -> bool:
        return self.kind in "iu"

    @property
    def is_complex(self) -> bool:
        return self.kind == "c"

    @property
    def size(self) -> int:
        """In bytes. A bit takes one."""
        return max(self.bits // 8, 1)

    @cached_property
    def dtype(self) -> np.dtype:
        return np.dtype(f"{self.kind}{self.size}")


bit = Scalar("bit", "u", 1)
int8 = Scalar("int8", "i", 8)
int16 = Scalar("int16", "i", 16)
int32 = Scalar("int32", "i", 32)
uint8 = Scalar("uint8", "u", 8)
uint16 = Scalar("uint16", "u", 16)
uint32 = Scalar("uint32", "u", 32)
uint64 = Scalar("uint64", "u", 64)
FLOAT32 = Scalar("float32", "f", 32)
COMPLEX64 = Scalar("complex64", "c", 64)
INT = Scalar("int", "i", 64)
FLOAT = Scalar("float", "f", 64)
COMPLEX = Scalar("complex", "c", 128)
BUILT_IN = {bool: bit, int: INT, float: FLOAT, complex: COMPLEX}


@dataclass(frozen=True, repr=False)
class Array:
    """The type that a program writes as `array[item, length]`."""

    item: Scalar
    length: int

    def __repr__(self) -> str:
        return f"array[{self.item}, {self.length}]"

    @property
    def size(self) -> int:
        """In bytes."""
        return self.item.size * self.length

    @property
    def in_stream(self) -> "Array":
        return Array(self.item.in_stream, self.length)


def scalar_of(kind: Scalar | Array) -> Scalar:
    """The type of an array's items, or a type of number itself."""
    return kind.item if isinstance(kind, Array) else kind


def type_from(annotation: Any) -> Any:
    """The type that an annotation names: a Scalar, an Array, a tuple of those, or None."""
    if annotation is None or isinstance(annotation, Scalar | Array):
        return annotation
    if getattr(annotation, "__origin__", None) is tuple:
        return tuple(type_from(part) for part in annotation.__args__)
    if isinstance(annotation, type) and annotation in BUILT_IN:
        return BUILT_IN[annotation]
    raise ProgramError(f"{annotation!r} is not a type of the stream language")


def array_of(item: Any, length: Any) -> Array:
    """The type of an array, from the item type and the length that a program gives."""
    item = type_from(item)
    if not isinstance(item, Scalar):
        raise ProgramError(f"an array holds numbers, not {item}")
    if not (isinstance(length, int | np.integer) and 1 <= length <= MOST_ITEMS):
        raise ProgramError(f"an array's length must be a constant from 1 to {MOST_ITEMS}")
    return Array(item, int(length))


class array:
    """Makes an array, as in `array(bit, 7)`, or names its type, as in `array[bit, 7]`.

    Args:
        item: The type of its items.
        contents: A length, for that many zeros, or the items themselves.
    """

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
    """As np.asarray(), which makes floats of a list in which only some integers need 64 bits."""
    is_list = isinstance(values, list | tuple) and len(values) > 0
    if is_list and all(isinstance(value, int) and 0 <= value < 2**64 for value in values):
        return np.array(values, np.uint64 if max(values) >= 2**63 else None)
    return np.asarray(values)


def scalar_type(value: Any) -> Scalar:
    """The type of a constant number."""
    explicit = {_Unsigned64: uint64, np.float32: FLOAT32, np.complex64: COMPLEX64}
    return explicit.get(type(value)) or item_type(np.asarray(value))


def item_type(values: np.ndarray) -> Scalar:
    """The type of a constant array's items. Reals are plain ones, unless array() made them."""
    metadata = values.dtype.metadata or {}
    if "item" in metadata:
        return metadata["item"]
    for scalar in (int8, int16, int32, uint8, uint16, uint32, uint64):
        if values.dtype == scalar.dtype:
            return scalar
    return {"b": bit, "i": INT, "u": INT, "f": FLOAT, "c": COMPLEX}[values.dtype.kind]
