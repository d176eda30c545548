"""Bytes from a file or a pipe, behind one interface."""

import os
import select
from collections.abc import Callable
from functools import partial

import numpy as np

from widelane.recording._describe import STANDARD_INPUT, Part

_PIPE_WAIT_S = 0.1
_PIPE_READ_BYTES = 1 << 20
_SHARE_BYTES = 2 << 20


class FileBytes:
    def __init__(self, part: Part, size: int) -> None:
        self._file = part.path.open("rb", buffering=0)
        self._offset = part.offset
        self._left = size
        self.ended = True  # available() never grows by waiting

    def available(self, wanted: int) -> int:
        return min(wanted, self._left)

    def read(self, out: np.ndarray) -> None:
        for share in self.shares(out):
            share()

    def shares(self, out: np.ndarray) -> list[Callable[[], None]]:
        """The next read, cut into calls that threads may make in any order."""
        view, offset = out.data.cast("B"), self._offset
        self._offset += len(view)
        self._left -= len(view)
        return [
            partial(self._read_at, view[first : first + _SHARE_BYTES], offset + first)
            for first in range(0, len(view), _SHARE_BYTES)
        ]

    def _read_at(self, view: memoryview, offset: int) -> None:
        while view:
            count = os.preadv(self._file.fileno(), [view], offset)
            if not count:
                raise OSError(f"{self._file.name} became shorter while it was being read")
            view, offset = view[count:], offset + count

    def close(self) -> None:
        self._file.close()


class PipeBytes:
    """Never waits for long, so that a flowgraph can stop while the writer is silent."""

    def __init__(self, part: Part) -> None:
        standard = part.path == STANDARD_INPUT
        self._fd = os.dup(0) if standard else os.open(part.path, os.O_RDONLY | os.O_NONBLOCK)
        self._skip = part.offset
        self._held = bytearray()
        self.ended = False

    def available(self, wanted: int) -> int:
        wait_s = _PIPE_WAIT_S
        while len(self._held) < wanted and not self.ended:
            if not select.select([self._fd], [], [], wait_s)[0]:
                break
            data = os.read(self._fd, _PIPE_READ_BYTES)
            self.ended = not data
            self._held += data[self._skip :]
            self._skip = max(self._skip - len(data), 0)
            wait_s = 0
        return min(wanted, len(self._held))

    def read(self, out: np.ndarray) -> None:
        out.data.cast("B")[:] = self._held[: out.nbytes]
        del self._held[: out.nbytes]

    def close(self) -> None:
        os.close(self._fd)
