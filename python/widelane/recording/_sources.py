"""Bytes from a file or a pipe, behind one interface."""

import os
import select

import numpy as np

from widelane.recording._describe import STANDARD_INPUT, Part

_PIPE_WAIT_S = 0.1
_PIPE_READ_BYTES = 1 << 20


class FileBytes:
    def __init__(self, part: Part, size: int) -> None:
        self._file = part.path.open("rb", buffering=0)
        self._file.seek(part.offset)
        self._left = size
        self.ended = True  # available() never grows by waiting

    def available(self, wanted: int) -> int:
        return min(wanted, self._left)

    def read(self, out: np.ndarray) -> None:
        view = out.data.cast("B")
        self._left -= len(view)
        while view:
            count = self._file.readinto(view)
            if not count:
                raise OSError(f"{self._file.name} became shorter while it was being read")
            view = view[count:]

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
