"""Checks MATLAB's version 5 to 7 files, since SciPy's reader crashes on some damaged ones.

Such a file is a header and then a run of elements. Each has a tag of its type and size, and some
hold further elements. The numbers are those of MathWorks' "MAT-File Format".
"""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from widelane.errors import InputError

_VERSION_AT, _BYTE_ORDER_AT, _HEADER_BYTES = 124, 126, 128
_VERSION_5 = 0x100
_TAG_BYTES = 8
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}  # integers, floats and text
_LEAF_CLASSES = range(4, 16)  # text, sparse and numeric arrays, which hold no other matrix


@contextmanager
def checked_matlab(path: Path) -> Iterator[None]:
    """Check a file before SciPy reads it. Damage that either one finds is a ValueError."""
    try:
        content = np.memmap(path, mode="r").data
        order = "<" if content[_BYTE_ORDER_AT:_HEADER_BYTES] == b"IM" else ">"
        if struct.unpack_from(f"{order}H", content, _VERSION_AT) == (_VERSION_5,):
            _check_elements(content[_HEADER_BYTES:], order, {_MATRIX, _COMPRESSED})
        yield
    except (InputError, NotImplementedError):
        raise
    except Exception as error:  # SciPy raises a dozen kinds.
        raise ValueError(error) from error


def _check_elements(content: memoryview, order: str, allowed_types: set[int]) -> None:
    while len(content) >= _TAG_BYTES:
        element_type, size = struct.unpack_from(f"{order}II", content)
        is_within_its_tag = element_type >> 16 != 0  # the "small data element format"
        if is_within_its_tag:
            element_type, size = element_type & 0xFFFF, 0
        if element_type not in allowed_types:
            raise ValueError("it has an element of unknown type")
        body = content[_TAG_BYTES : _TAG_BYTES + size]
        if element_type == _COMPRESSED:
            _check_elements(memoryview(zlib.decompress(body)), order, {_MATRIX})
        elif element_type == _MATRIX and size:
            (flags,) = struct.unpack_from(f"{order}I", body, _TAG_BYTES)
            is_leaf = (flags & 0xFF) in _LEAF_CLASSES
            _check_elements(body, order, _PLAIN_TYPES if is_leaf else {*_PLAIN_TYPES, _MATRIX})
        padding = 0 if element_type == _COMPRESSED else -size % 8
        content = content[_TAG_BYTES + size + padding :]
