"""Reads a recording in pieces, as baseband rows."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import accumulate, pairwise

import numpy as np

import _widelane
from widelane.dsp.rows import SC16_FULL_SCALE, Rows, cut, sample_dtype
from widelane.dsp.streams import quantise
from widelane.errors import InputError
from widelane.recording.baseband import Downconverter, channel_filter
from widelane.recording.dataset import Part
from widelane.recording.describe import Recording
from widelane.recording.sources import FileBytes, open_bytes, read_files

_PIECE_BYTES = 1 << 19  # converted at a time, so that the passes over it stay in cache


class _PartReader:
    """One file's channels, conjugated, as `sc16` if `integers` and otherwise as `fc32`."""

    def __init__(self, recording: Recording, part: Part, integers: bool) -> None:
        self._format = part.format
        self._conjugate = recording.conjugate
        self._integers = integers
        self._frame_bytes = self._format.sample_bytes * part.channels
        self._raw = np.empty(max(_PIECE_BYTES, self._frame_bytes), np.uint8)
        wanted = np.dtype(np.int16 if integers else np.float32)
        self.direct = part.channels == 1 and self._format.is_complex
        self.direct &= self._format.component == wanted and not self._conjugate
        self.source = open_bytes(part)

    def available(self, samples: int) -> int:
        return self.source.available(samples * self._frame_bytes) // self._frame_bytes

    def read(self, rows: Rows) -> None:
        if self.direct:
            self.source.read(rows[0])
            return
        step = len(self._raw) // self._frame_bytes
        for first in range(0, len(rows[0]), step):
            piece = cut(rows, first, first + step)
            raw = self._raw[: len(piece[0]) * self._frame_bytes]
            self.source.read(raw)
            frames = self._format.to_sc16(raw) if self._integers else self._format.to_fc32(raw)
            if self._conjugate and self._integers:
                frames[:, 1] = -np.maximum(frames[:, 1], 1 - SC16_FULL_SCALE)
            elif self._conjugate:
                np.conjugate(frames, out=frames)
            _widelane.recording.deinterleave(frames, piece)


class Reader:
    """Reads a recording from its start. Integers are scaled so that full scale stays full scale."""

    def __init__(self, recording: Recording, *, sample_type: str | None = None) -> None:
        self.recording = recording
        self.sample_type = sample_type or recording.sample_type
        self._dtype = sample_dtype(self.sample_type)
        self.position = 0
        self.ended = False
        integers = self.sample_type == recording.sample_type == "sc16"
        decimation = recording.decimation
        cycles = recording.if_hz / (recording.rate_hz * decimation)
        taps = channel_filter(cycles, recording.is_complex, decimation)
        as_stored = recording.is_complex and cycles == 0 and taps is None
        self._converts = not integers and (self.sample_type == "sc16" or not as_stored)
        self._converters = [
            Downconverter(cycles, taps, decimation) for _ in range(recording.channels)
        ]
        self._unflushed = self._converters[0].lag
        self._firsts = [0, *accumulate(part.channels for part in recording._parts)]
        self._parts = []
        with ExitStack() as stack:
            for part in recording._parts:
                self._parts.append(_PartReader(recording, part, integers))
                stack.enter_context(closing(self._parts[-1].source))
            self._pool = stack.enter_context(ThreadPoolExecutor(len(self._parts)))
            self._resources = stack.pop_all()

    def read(self, count: int) -> np.ndarray:
        """The next `count` samples as [channel, sample]; fewer only at the end."""
        out = np.empty((self.recording.channels, count), self._dtype)
        done = 0
        while done < count and not self.ended:
            done += self.read_into(cut(list(out), done))
        return out[:, :done]

    def read_into(self, rows: Rows) -> int:
        """Fill the start of each row and return the count, which may be 0 before `ended`."""
        wanted = len(rows[0])
        if self._converts:
            wanted = min(wanted, _PIECE_BYTES // 2)
        counts = [part.available(wanted) for part in self._parts]
        count = min(counts)
        dry = any(n == 0 and part.source.ended for n, part in zip(counts, self._parts))
        if dry and self.position == 0 and self._unflushed == self._converters[0].lag == 0:
            raise InputError(f"{self.recording.paths[0]} holds no samples")
        if self._converts:
            count = self._convert(rows, count, dry)
        else:
            self._read_parts(cut(rows, 0, count))
        self.ended = dry and self._unflushed == 0
        self.position += count
        return count

    def close(self) -> None:
        self._resources.close()

    def _read_parts(self, rows: Rows) -> None:
        files = [p.source for p in self._parts if p.direct and isinstance(p.source, FileBytes)]
        if len(files) == len(rows):
            read_files(files, rows)
        elif len(rows[0]):
            shares = [rows[first:last] for first, last in pairwise(self._firsts)]
            apply = self._pool.map if len(shares) > 1 else map
            list(apply(_PartReader.read, self._parts, shares))

    def _convert(self, rows: Rows, count: int, dry: bool) -> int:
        if dry:  # zeros push the last samples out of the filter
            count = min(self._unflushed, len(rows[0]))
            self._unflushed -= count
        samples = list((np.zeros if dry else np.empty)((len(rows), count), np.complex64))
        if not dry:
            self._read_parts(samples)
        for row, channel, converter in zip(rows, samples, self._converters):
            baseband = converter.process(channel)
            count = len(baseband)
            if self.sample_type == "sc16":
                quantise(baseband * np.float32(SC16_FULL_SCALE), 16, row[:count])
            else:
                row[:count] = baseband
        return count
