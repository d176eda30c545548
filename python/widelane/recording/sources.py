"""The bytes of samples from a file or a pipe, behind one interface.

Each source tells how many bytes are `available`, and can `read` those, or `skip` some at the start.
Its `ended` says that waiting would bring no more, which is always true of a file.
"""

import fcntl
import os
import select
from bisect import bisect_right
from contextlib import closing, suppress
from itertools import accumulate, chain

import numpy as np

import _widelane
from widelane.recording.dataset import STANDARD_INPUT, Dataset, Part
from widelane.recording.kinds import pipe_header_bytes
from widelane.recording.packing import Packing
from widelane.recording.streams import WAIT_S, Chunk, Chunks, StreamBytes

_PIPE_BYTES = 1 << 20  # the largest that Linux lets a user make a pipe, by default
_MOST_THREADS = 12  # that copy from the page cache at once


class FileBytes:
    """Samples that lie together in a file."""

    def __init__(self, dataset: Dataset) -> None:
        self.file = dataset.path.open("rb", buffering=0)
        self.offset = dataset.offset  # of the next byte to read
        self._left = dataset.path.stat().st_size if dataset.size is None else dataset.size
        self.ended = True

    def available(self, wanted: int) -> int:
        return min(wanted, self._left)

    def skip(self, count: int) -> None:
        self.offset += count
        self._left -= count

    def read(self, out: np.ndarray) -> None:
        read_files([self], [out])

    def read_at(self, offset: int, out: np.ndarray) -> None:
        self.offset = offset
        self.read(out)

    def close(self) -> None:
        self.file.close()


def read_files(sources: list[FileBytes], outs: list[np.ndarray]) -> None:
    """Fill each array from its file, with several threads and one release of the GIL."""
    reads = [
        (source.file.fileno(), source.offset, out.view(np.uint8))
        for source, out in zip(sources, outs)
    ]
    threads = min(len(os.sched_getaffinity(0)), _MOST_THREADS)
    errors = _widelane.recording.read_files(reads, threads)
    for source, out, error in zip(sources, outs, errors):
        if error == _widelane.recording.END_OF_FILE:
            raise OSError(f"{source.file.name} became shorter while it was being read")
        if error:
            raise OSError(error, os.strerror(error), source.file.name)
        source.skip(out.nbytes)


class FramedBytes:
    """Samples that lie in a file's blocks, with headers between them."""

    def __init__(self, dataset: Dataset) -> None:
        self._file = FileBytes(dataset)
        self._runs = dataset.blocks
        # The starts of the runs and the position count only the bytes of samples.
        self._run_starts = [0, *accumulate(run.count * run.size for run in self._runs)]
        self._position = 0
        self.ended = True

    def available(self, wanted: int) -> int:
        return min(wanted, self._run_starts[-1] - self._position)

    def skip(self, count: int) -> None:
        self._position += count

    def read(self, out: np.ndarray) -> None:
        out = out.view(np.uint8).reshape(-1)
        while len(out):
            index = bisect_right(self._run_starts, self._position) - 1
            run = self._runs[index]
            block, within = divmod(self._position - self._run_starts[index], run.size)
            offset = run.offset + block * run.stride + within
            # Blocks can be as short as a USB packet, so many are read at once. The last of a
            # run is not among them, as the file may end with its samples.
            whole_blocks = 0 if within else min(len(out) // run.size, run.count - block - 1)
            if whole_blocks:
                count = whole_blocks * run.size
                blocks = np.empty((whole_blocks, run.stride), np.uint8)
                self._file.read_at(offset, blocks.reshape(-1))
                out[:count].reshape(whole_blocks, run.size)[:] = blocks[:, : run.size]
            else:
                count = min(len(out), run.size - within)
                self._file.read_at(offset, out[:count])
            self._position += count
            out = out[count:]

    def close(self) -> None:
        self._file.close()


def _pipe_chunks(descriptor: int, peeked: bytes) -> Chunks:
    try:
        with suppress(OSError):  # it may be no pipe, or the system may allow only smaller ones
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        yield Chunk(peeked)
        while True:
            if not select.select([descriptor], [], [], WAIT_S)[0]:
                yield Chunk()
            elif data := os.read(descriptor, _PIPE_BYTES):
                yield Chunk(data)
            else:
                return
    finally:
        os.close(descriptor)


def _pipe_samples(dataset: Dataset, skip_bytes: int) -> Chunks:
    """What follows any header, and the bytes to skip, whose count includes that."""
    if dataset.path == STANDARD_INPUT:
        descriptor = os.dup(0)
    else:  # without O_NONBLOCK, opening a named pipe would wait for its writer
        descriptor = os.open(dataset.path, os.O_RDONLY | os.O_NONBLOCK)
    with closing(_pipe_chunks(descriptor, dataset.peeked)) as chunks:
        head, has_ended = b"", False
        while (header_bytes := pipe_header_bytes(dataset.path, head, has_ended)) is None:
            chunk = next(chunks, None)
            head, has_ended = head + (chunk.data if chunk else b""), chunk is None
            yield Chunk()
        to_skip = max(skip_bytes, header_bytes)
        for data, _ in chain([Chunk(head)], chunks):
            yield Chunk(data[to_skip:])
            to_skip = max(to_skip - len(data), 0)


StoredBytes = FileBytes | FramedBytes | StreamBytes


class UnpackedBytes:
    """Another source's packed values, as plain numbers."""

    def __init__(self, source: StoredBytes, packing: Packing) -> None:
        self._source, self._packing = source, packing
        self._unpacked_bytes = len(packing.fields) * packing.encoding.dtype.itemsize  # of a unit
        self._held = np.empty(0, np.uint8)  # the rest of the last unit read

    @property
    def ended(self) -> bool:
        return self._source.ended

    def available(self, wanted: int) -> int:
        units = self._source.available(self._stored_size(wanted)) // self._packing.unit_bytes
        return min(wanted, len(self._held) + units * self._unpacked_bytes)

    def skip(self, count: int) -> None:
        units, rest = divmod(count, self._unpacked_bytes)
        self._source.skip(units * self._packing.unit_bytes)
        self.read(np.empty(rest, np.uint8))

    def read(self, out: np.ndarray) -> None:
        out = out.view(np.uint8).reshape(-1)
        stored = np.empty(self._stored_size(len(out)), np.uint8)
        values = self._held
        if len(stored):
            self._source.read(stored)
            values = np.concatenate([values, self._packing.unpack(stored).view(np.uint8)])
        out[:], self._held = values[: len(out)], values[len(out) :].copy()

    def close(self) -> None:
        self._source.close()

    def _stored_size(self, wanted: int) -> int:
        """The packed bytes, in whole units, that must be read to have `wanted` unpacked ones."""
        lacking = max(wanted - len(self._held), 0)
        units = -(-lacking // self._unpacked_bytes)
        return units * self._packing.unit_bytes


def open_bytes(part: Part, bytes_per_s: float, ahead_s: float) -> StoredBytes:
    """A source of the part's stored samples, after the bytes to skip. See StreamBytes."""
    stored: StoredBytes
    if part.dataset.chunks:
        stored = StreamBytes(part.dataset.chunks(), bytes_per_s, ahead_s)
    elif part.samples is None:
        return StreamBytes(_pipe_samples(part.dataset, part.skip_bytes), bytes_per_s, ahead_s)
    elif part.dataset.blocks:
        stored = FramedBytes(part.dataset)
    else:
        stored = FileBytes(part.dataset)
    stored.skip(part.skip_bytes)
    return stored


def as_numbers(stored: StoredBytes, part: Part) -> StoredBytes | UnpackedBytes:
    """The same samples as plain numbers, from the first that is to be read."""
    source = UnpackedBytes(stored, part.format.packing) if part.format.packing else stored
    source.skip(part.early_samples * part.channels * part.format.sample_bytes)
    return source
