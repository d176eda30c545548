"""MATLAB's version 5 to 7 files."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from widelane.errors import InputError

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_VALUES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_LEAF_CLASSES = range(4, 16)  # text, sparse and numeric arrays


@contextmanager
def checked_matlab(path: Path) -> Iterator[None]:
    """For SciPy's reader, which crashes on an element of unknown type. Damage is a ValueError."""
    try:
        content = np.memmap(path, mode="r").data
        order = "<" if content[126:_HEADER_BYTES] == b"IM" else ">"
        if struct.unpack_from(f"{order}H", content, 124) == (0x100,):
            _check(content[_HEADER_BYTES:], order, {_MATRIX, _COMPRESSED})
        yield
    except (InputError, NotImplementedError):
        raise
    except Exception as error:  # SciPy raises a dozen kinds
        raise ValueError(error) from error


def _check(content: memoryview, order: str, allowed: set[int]) -> None:
    while len(content) >= 8:
        kind, size = struct.unpack_from(f"{order}II", content)
        kind, size = (kind & 0xFFFF, 0) if kind >> 16 else (kind, size)  # a small one is its tag
        if kind not in allowed:
            raise ValueError("it has an element of unknown type")
        body = content[8 : 8 + size]
        if kind == _COMPRESSED:
            _check(memoryview(zlib.decompress(body)), order, {_MATRIX})
        elif kind == _MATRIX and size:
            is_leaf = struct.unpack_from(f"{order}I", body, 8)[0] & 0xFF in _LEAF_CLASSES
            _check(body, order, _VALUES if is_leaf else {*_VALUES, _MATRIX})
        content = content[8 + size + -size % 8 * (kind != _COMPRESSED) :]
