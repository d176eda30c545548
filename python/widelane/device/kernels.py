"""CUDA kernels, compiled on first use and cached on disk by CuPy."""

import hashlib
import math
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import _widelane

SOURCES = Path(_widelane.__file__).with_name("_widelane_cuda")
_BLOCK_THREADS = 256  # eight warps, the usual size of a block for a kernel with no shared memory
# Division and roots that may be two units off in the last place, which take half as long.
_OWN_OPTIONS = {"gnss/track.cu": ("--prec-div=false", "--prec-sqrt=false")}


@cache
def kernel(source: str, name: str, *defines: str) -> Any:
    """The kernel `name` of a file such as `gnss/track.cu`, built with `NAME=value` defines."""
    return _module(source, defines).get_function(name)


def launch(source: str, name: str, count: int, *arguments: Any, rows: int = 1) -> None:
    """Run a kernel that takes `count` first and wants one thread for each, in `rows` grid rows."""
    if count:
        grid = (math.ceil(count / _BLOCK_THREADS), rows)
        kernel(source, name)(grid, (_BLOCK_THREADS,), (np.int64(count), *arguments))


def by_value(record: bytes) -> np.ndarray:
    """A packed struct as a kernel's argument."""
    return np.frombuffer(record, np.dtype([("bytes", np.uint8, len(record))]))


def constant(source: str, name: str, values: np.ndarray) -> None:
    """Fill a file's `__constant__` array."""
    _module(source, ()).get_global(name).copy_from_host(values.ctypes.data, values.nbytes)


@cache
def _module(source: str, defines: tuple[str, ...]) -> Any:
    import cupy

    # CuPy's cache looks at the source text and the options, but not at included files. So a digest
    # of all headers is added to the text.
    headers = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(SOURCES.rglob("*.h"))))
    code = f"{(SOURCES / source).read_text()}\n// {headers.hexdigest()}\n"
    options = ("--std=c++17", f"-I{SOURCES}", *(f"-D{define}" for define in defines))
    options += _OWN_OPTIONS.get(source, ())
    return cupy.RawModule(code=code, options=options)
