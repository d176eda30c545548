"""Bytes from a file or a pipe, behind one interface."""

import os
import select

import numpy as np

import _widelane
from widelane.recording._describe import STANDARD_INPUT, Part

_PIPE_WAIT_S = 0.1
_PIPE_READ_BYTES = 1 << 20
_MOST_THREADS = 8


class FileBytes:
    def __init__(self, part: Part, size: int) -> None:
        self._file = part.path.open("rb", buffering=0)
        self._offset = part.offset
        self._left = size
        self.ended = True  # available() never grows by waiting

    def available(self, wanted: int) -> int:
        return min(wanted, self._left)

    def read(self, out: np.ndarray) -> None:
        read_files([self], [out])

    def close(self) -> None:
        self._file.close()


def read_files(files: list[FileBytes], outs: list[np.ndarray]) -> None:
    """Fill each array from its file, with several threads and one release of the GIL."""
    reads = [(f._file.fileno(), f._offset, o.view(np.uint8)) for f, o in zip(files, outs)]
    threads = min(len(os.sched_getaffinity(0)), _MOST_THREADS)
    for file, out, error in zip(files, outs, _widelane.recording.read_files(reads, threads)):
        if error == _widelane.recording.END_OF_FILE:
            raise OSError(f"{file._file.name} became shorter while it was being read")
        if error:
            raise OSError(error, os.strerror(error), file._file.name)
        file._offset += out.nbytes
        file._left -= out.nbytes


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


class UnpackedBytes:
    """Another source's packed values, a byte each. Row b of `table` holds those of a byte b."""

    def __init__(self, source: FileBytes | PipeBytes, table: np.ndarray) -> None:
        self._source, self._table = source, table
        self._held = np.empty(0, np.uint8)  # the rest of the last byte read

    @property
    def ended(self) -> bool:
        return self._source.ended

    def available(self, wanted: int) -> int:
        packed = self._source.available(self._packed_size(wanted))
        return min(wanted, len(self._held) + packed * self._table.shape[1])

    def read(self, out: np.ndarray) -> None:
        packed = np.empty(self._packed_size(len(out)), np.uint8)
        if len(packed):
            self._source.read(packed)
        values = np.concatenate([self._held, self._table.take(packed, axis=0).ravel()])
        out[:], self._held = values[: len(out)], values[len(out) :].copy()

    def close(self) -> None:
        self._source.close()

    def _packed_size(self, values: int) -> int:
        return max(-((len(self._held) - values) // self._table.shape[1]), 0)
