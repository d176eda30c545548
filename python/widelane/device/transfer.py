"""Copies to and from the GPU at the speed of the bus, which needs page-locked memory."""

import logging
import mmap
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import cycle, pairwise
from typing import Any

import numpy as np


@dataclass
class _Span:
    """Host addresses that are page-locked, and the id() of each Copier that needs them so."""

    start: int
    stop: int
    owners: set[int] = field(default_factory=set)


# Page locks belong to the process, and two blocks may read the same GNU Radio buffer.
_spans: list[_Span] = []  # in order of address; none overlaps another
_spans_lock = threading.Lock()
_streams: list[tuple[Any, weakref.ref]] = []  # each with its last borrower
_streams_lock = threading.Lock()
_log = logging.getLogger("widelane")


def borrow_stream(borrower: object) -> Any:
    """A non-blocking stream, which is lent again once the borrower is gone.

    CuPy's pool keeps freed memory for the stream that used it, so ever new streams would leak it.
    """
    import cupy

    with _streams_lock:
        for index, (stream, last) in enumerate(_streams):
            if last() is None:
                _streams[index] = stream, weakref.ref(borrower)
                return stream
        _streams.append((cupy.cuda.Stream(non_blocking=True), weakref.ref(borrower)))
        return _streams[-1][0]


def page_locked(shape: int | tuple[int, ...], dtype: Any) -> np.ndarray:
    """An uninitialised host array that the GPU reads and writes directly."""
    import cupy

    count = int(np.prod(shape))
    memory = cupy.cuda.alloc_pinned_memory(count * np.dtype(dtype).itemsize)
    return np.frombuffer(memory, dtype, count).reshape(shape)


class Copier:
    """Copies between host arrays and device addresses on a stream of its own."""

    def __init__(self) -> None:
        import cupy

        self._runtime = cupy.cuda.runtime
        self.stream = borrow_stream(self)
        self._can_lock = True

    def upload(self, array: np.ndarray, address: int, *, lock: bool = False) -> None:
        """Start to copy a contiguous host array to a device address.

        `lock` page-locks the array's memory, which must then live until release(). If the system
        refuses that, the copy is only slower.
        """
        kind = self._runtime.memcpyHostToDevice
        for host, device, size in self._parts(array, address, lock):
            self._runtime.memcpyAsync(device, host, size, kind, self.stream.ptr)

    def download(self, array: np.ndarray, address: int, *, lock: bool = False) -> None:
        """Start to fill a contiguous host array from a device address. See upload()."""
        kind = self._runtime.memcpyDeviceToHost
        for host, device, size in self._parts(array, address, lock):
            self._runtime.memcpyAsync(host, device, size, kind, self.stream.ptr)

    def _parts(self, array: np.ndarray, address: int, lock: bool) -> list[tuple[int, int, int]]:
        """The host address, the device address and the size of each copy to be made."""
        start = array.ctypes.data
        stop = start + array.nbytes
        with _spans_lock:
            if lock and self._can_lock:
                try:
                    self._lock_pages(start, stop)
                except self._runtime.CUDARuntimeError as error:
                    self._can_lock = False
                    _warn_of_slow_copies(str(error))
            # One copy may not cross from one page-locked span into another.
            span_edges = (edge for span in _spans for edge in (span.start, span.stop))
            cuts = {edge for edge in span_edges if start < edge < stop}
        edges = pairwise(sorted({start, stop, *cuts}))
        return [(low, address + low - start, high - low) for low, high in edges]

    def release(self) -> None:
        """Finish the copies and undo the page locks that no other copier shares."""
        self.stream.synchronize()
        with _spans_lock:
            for span in _spans:
                span.owners.discard(id(self))
                if not span.owners:
                    self._runtime.hostUnregister(span.start)
            _spans[:] = [span for span in _spans if span.owners]

    def _lock_pages(self, start: int, stop: int) -> None:
        """Share the spans that lie on these pages, and lock the pages between them."""
        position = start - start % mmap.PAGESIZE
        stop += -stop % mmap.PAGESIZE
        unlocked = []
        for span in _spans:
            if span.start < stop and span.stop > position:
                span.owners.add(id(self))
                unlocked.append((position, span.start))
                position = span.stop
        for low, high in (*unlocked, (position, stop)):
            if low < high:
                self._runtime.hostRegister(low, high - low, 0)
                _spans.append(_Span(low, high, {id(self)}))
                _spans.sort(key=lambda span: span.start)


@cache
def _warn_of_slow_copies(cause: str) -> None:
    """The cache makes it appear once, however many copiers there are."""
    _log.warning("the buffers cannot be page-locked (%s), so copies to the GPU are slower", cause)


class Pipeline:
    """Three streams that take turns, so that an upload, a kernel and a download overlap."""

    def __init__(self) -> None:
        self._copiers = [Copier() for _ in range(3)]
        self._turns = cycle(self._copiers)

    @contextmanager
    def turn(self) -> Iterator[Copier]:
        """The next copier, with its stream made current."""
        copier = next(self._turns)
        with copier.stream:
            yield copier

    def wait(self) -> None:
        """Wait until all three streams have finished."""
        for copier in self._copiers:
            copier.stream.synchronize()

    def release(self) -> None:
        """Finish the copies and undo the page locks."""
        for copier in self._copiers:
            copier.release()
