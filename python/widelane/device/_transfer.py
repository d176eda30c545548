"""Copies to the GPU at the speed of the bus, which needs page-locked memory."""

import mmap
import threading
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np


@dataclass
class _Span:
    start: int
    stop: int
    owners: set[int] = field(default_factory=set)


# Page locks belong to the process, and two blocks may read the same GNU Radio buffer.
_spans: list[_Span] = []
_spans_lock = threading.Lock()


def page_locked(shape: int | tuple[int, ...], dtype: Any) -> np.ndarray:
    """An uninitialised host array that the GPU reads and writes directly."""
    import cupy

    count = int(np.prod(shape))
    memory = cupy.cuda.alloc_pinned_memory(count * np.dtype(dtype).itemsize)
    return np.frombuffer(memory, dtype, count).reshape(shape)


class Uploader:
    """Copies host arrays to the device on a stream of its own."""

    def __init__(self) -> None:
        import cupy

        self._runtime = cupy.cuda.runtime
        self.stream = cupy.cuda.Stream(non_blocking=True)

    def copy(self, array: np.ndarray, address: int, *, lock: bool = False) -> None:
        """Start a copy. `lock` page-locks the array's memory, which must live until release()."""
        start = array.ctypes.data
        stop = start + array.nbytes
        with _spans_lock:
            if lock:
                self._lock_pages(start, stop)
            # One copy may not cross from one page-locked span into another.
            cuts = {edge for s in _spans for edge in (s.start, s.stop) if start < edge < stop}
        for low, high in pairwise(sorted({start, stop, *cuts})):
            self._runtime.memcpyAsync(
                address + low - start,
                low,
                high - low,
                self._runtime.memcpyHostToDevice,
                self.stream.ptr,
            )

    def release(self) -> None:
        """Finish the copies and undo the page locks that no other uploader shares."""
        self.stream.synchronize()
        with _spans_lock:
            for span in _spans:
                span.owners.discard(id(self))
                if not span.owners:
                    self._runtime.hostUnregister(span.start)
            _spans[:] = [span for span in _spans if span.owners]

    def _lock_pages(self, start: int, stop: int) -> None:
        position = start - start % mmap.PAGESIZE
        stop += -stop % mmap.PAGESIZE
        missing = []
        for span in _spans:
            if span.start < stop and span.stop > position:
                span.owners.add(id(self))
                missing.append((position, span.start))
                position = span.stop
        for low, high in (*missing, (position, stop)):
            if low < high:
                self._runtime.hostRegister(low, high - low, 0)
                _spans.append(_Span(low, high, {id(self)}))
                _spans.sort(key=lambda span: span.start)
