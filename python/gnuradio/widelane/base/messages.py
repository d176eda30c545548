"""All conversion between Python values and PMTs."""

import ctypes
import math
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
import pmt
from gnuradio import gr  # type: ignore[attr-defined]

from widelane import InputError

Pmt = Any
symbol = cache(pmt.intern)
# By the kind of a NumPy type: what a PDU of it is called, and the vectors that may hold it.
_PAYLOADS = {"c": ("complex values", [pmt.is_c32vector]), "f": ("floats", [pmt.is_f32vector])}
_BYTE_PAYLOAD = "bytes", [pmt.is_u8vector, pmt.is_s8vector]

# pmt.to_pmt() takes about 300 ms for a million samples, and a copy into the vector's own memory
# takes 1 ms. PMT gives the address of that memory only inside a capsule.
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def to_pmt(value: Any) -> Pmt:
    """Dicts and dataclasses become dicts, lists vectors, and complex arrays flat c64 vectors.

    Keys whose value is None are left out.
    """
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool):
        return pmt.from_bool(value)
    if isinstance(value, float):
        return pmt.from_double(value)
    if isinstance(value, int):
        return pmt.from_long(value) if value < 2**63 else pmt.from_uint64(value)
    if isinstance(value, np.ndarray):
        return pmt.init_c64vector(value.size, value.ravel().tolist())
    if isinstance(value, str):
        return symbol(value)
    if isinstance(value, list | tuple):
        vector = pmt.make_vector(len(value), pmt.PMT_NIL)
        for index, item in enumerate(value):
            pmt.vector_set(vector, index, to_pmt(item))
        return vector
    result = pmt.make_dict()
    for key, item in (vars(value) if is_dataclass(value) else value).items():
        if item is not None:
            result = pmt.dict_add(result, symbol(key), to_pmt(item))
    return result


def make_tag(key: str, value: Pmt) -> Any:
    """A tag without a place, for an outlet to put on an item."""
    return gr.tag_utils.python_to_tag((0, symbol(key), value, pmt.PMT_F))


def to_python(message: Pmt) -> Any:
    """The Python value of a PMT, or None if it has no Python form."""
    try:
        return pmt.to_python(message)
    except (ValueError, TypeError, RuntimeError):
        return None


def _plain(value: Pmt) -> Any:
    """The value as JSON can hold it, or else None."""
    if pmt.is_real(value):
        return pmt.to_double(value)
    if pmt.is_vector(value):
        return [_plain(pmt.vector_ref(value, index)) for index in range(pmt.length(value))]
    if pmt.is_pair(value):
        return Fields(value).plain()
    is_simple = pmt.is_integer(value) or pmt.is_bool(value) or pmt.is_symbol(value)
    return to_python(value) if is_simple else None


def _blob_address(blob: Pmt) -> int:
    return _capsule_pointer(pmt.blob_data(blob), None)


def _to_blob(array: np.ndarray) -> Pmt:
    return _filled(pmt.make_u8vector(array.nbytes, 0), array)


def complex_vector(array: np.ndarray) -> Pmt:
    """The array, flattened, as a c32vector."""
    return _filled(pmt.make_c32vector(array.size, 0), array.astype(np.complex64, copy=False))


def uniform_to_pmt(value: Any) -> Pmt:
    """A number, a tuple, or an array as the uniform vector of its own type."""
    if isinstance(value, tuple):
        return pmt.make_tuple(*map(uniform_to_pmt, value))
    if isinstance(value, np.ndarray):
        # PMT names a vector by a letter, which is "s" for signed, and the bits of its real part.
        letter, bits = value.dtype.kind.replace("i", "s"), 8 * value.real.itemsize
        make_vector = getattr(pmt, f"make_{letter}{bits}vector")
        return _filled(make_vector(len(value), 0), value)
    return pmt.from_complex(value) if isinstance(value, complex) else to_pmt(value)


def _filled(blob: Pmt, array: np.ndarray) -> Pmt:
    """Copy the array into a uniform vector of the same size, and return the vector."""
    if array.nbytes:
        contiguous = np.ascontiguousarray(array)
        ctypes.memmove(_blob_address(blob), contiguous.ctypes.data, array.nbytes)
    return blob


def to_pdu(metadata: Mapping[str, Any], payload: np.ndarray) -> Pmt:
    """A PDU whose bytes are the array's."""
    return pmt.cons(to_pmt(metadata), _to_blob(payload))


def from_pdu(message: Pmt) -> tuple["Fields", bytes]:
    """The metadata and the bytes of a PDU. Raises InputError for any other message."""
    metadata, payload = split_pdu(message, np.dtype(np.uint8))
    return Fields(metadata), payload.tobytes()


def split_pdu(message: Pmt, dtype: np.dtype) -> tuple[Pmt, np.ndarray]:
    """The metadata, and a copy of a vector of complex64, float32 or bytes of either sign."""
    name, kinds = _PAYLOADS.get(dtype.kind, _BYTE_PAYLOAD)
    if not (pmt.is_pair(message) and any(is_kind(pmt.cdr(message)) for is_kind in kinds)):
        raise InputError(f"it is not a PDU of {name}")
    Fields(pmt.car(message))  # which refuses metadata that is not a dict
    payload = np.empty(pmt.length(pmt.cdr(message)), dtype)
    if payload.size:
        ctypes.memmove(payload.ctypes.data, _blob_address(pmt.cdr(message)), payload.nbytes)
    return pmt.car(message), payload


def join_pdu(metadata: Pmt, payload: np.ndarray, **more: Any) -> Pmt:
    """A PDU of bytes that carries on another's metadata, with the keys in `more` added."""
    for key, value in more.items():
        metadata = pmt.dict_add(metadata, symbol(key), to_pmt(value))
    return pmt.cons(metadata, _to_blob(payload))


class Fields:
    """A dict message, read with checks.

    Whatever is missing or of the wrong type raises InputError, so a handler's message is dropped.
    A getter that is given no default requires its key.
    """

    def __init__(self, message: Pmt) -> None:
        self._values = {}
        rest = message  # a PMT dict is a linked list of (key, value) pairs, the newest first
        while pmt.is_pair(rest) and pmt.is_pair(entry := pmt.car(rest)):
            if pmt.is_symbol(pmt.car(entry)):
                self._values[pmt.symbol_to_string(pmt.car(entry))] = pmt.cdr(entry)
            rest = pmt.cdr(rest)
        if not pmt.is_null(rest):
            raise InputError("it is not a dict")

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def raw(self, key: str) -> Pmt:
        """The value as a PMT."""
        if key not in self._values:
            raise InputError(f"it lacks the key {key!r}")
        return self._values[key]

    def value(self, key: str) -> Any:
        """The value of any type, or None if it has no Python form."""
        return to_python(self.raw(key))

    def _get(self, key: str, kinds: Any, description: str, default: Any) -> Any:
        if key not in self._values and default is not None:
            return default
        value = self.value(key)
        if not isinstance(value, kinds) or isinstance(value, bool):
            raise InputError(f"{key!r} must be {description}")
        return value

    def integer(self, key: str, default: int | None = None) -> int:
        return self._get(key, int, "an integer", default)

    def number(self, key: str, default: float | None = None) -> float:
        return float(self._get(key, int | float, "a number", default))

    def flag(self, key: str) -> bool:
        if not pmt.is_bool(self.raw(key)):
            raise InputError(f"{key!r} must be true or false")
        return pmt.to_bool(self.raw(key))

    def numbers(self, key: str, count: int | None = None) -> list[float]:
        """A vector of finite numbers, and of `count` of them if that is given."""
        values = list(self.vector(key))
        all_finite = all(isinstance(v, Real) and abs(float(v)) < math.inf for v in values)
        if not all_finite or count not in (None, len(values)):
            raise InputError(f"{key!r} must be {count or 'a vector of'} finite numbers")
        return [float(value) for value in values]

    def dicts(self, key: str) -> list["Fields"]:
        if not pmt.is_vector(vector := self.raw(key)):
            raise InputError(f"{key!r} must be a vector of dicts")
        return [Fields(pmt.vector_ref(vector, index)) for index in range(pmt.length(vector))]

    def plain(self, without: str = "") -> dict[str, Any]:
        """All keys but `without`, in the order of their adding. What JSON cannot hold is None."""
        return {
            key: _plain(value) for key, value in reversed(self._values.items()) if key != without
        }

    def text(self, key: str, default: str | None = None) -> str:
        return self._get(key, str, "a symbol", default)

    def vector(self, key: str) -> Any:
        return self._get(key, np.ndarray | list | tuple, "a vector", None)

    def ids(self, count: int) -> list[int] | None:
        """The names of `count` beams, if the message gives them."""
        if "ids" not in self:
            return None
        ids = list(self.vector("ids"))
        if len(ids) != count or not all(isinstance(i, int | np.integer) for i in ids):
            raise InputError(f"'ids' must be {count} integers, one for each beam")
        return [int(i) for i in ids]

    def check_elements(self, elements: int) -> None:
        """Refuse a message that says it is for an array of another size."""
        if self.integer("elements", elements) != elements:
            raise InputError(f"it is for {self.integer('elements')} elements, not {elements}")
