"""Reads a recording in pieces, as baseband rows."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from fractions import Fraction
from itertools import accumulate, pairwise

import numpy as np

import _widelane
from widelane.dsp.rows import SC16_FULL_SCALE, Rows, cut, sample_dtype
from widelane.dsp.streams import quantise
from widelane.errors import InputError
from widelane.recording.baseband import Downconverter, channel_filter
from widelane.recording.dataset import Part
from widelane.recording.describe import Recording
from widelane.recording.sources import FileBytes, as_numbers, open_bytes, read_files
from widelane.recording.streams import StreamBytes

_PIECE_BYTES = 1 << 19  # converted at a time, so that the passes over it stay in cache
_MOST_CONVERTED_SAMPLES = 1 << 18  # of a channel in one call; it bounds the temporary arrays
_SC16_BITS = 16
AHEAD_S = 2.0  # of a stream, unless another time is asked for


class _PartReader:
    """Reads one file's channels, conjugated if the recording asks for that.

    Attributes:
        source: The file's bytes.
        stream: Those of a pipe or a radio, before any unpacking.
        is_direct: The file holds one channel just as it is wanted, so it is read into the row.
    """

    def __init__(self, part: Part, recording: Recording, *, as_sc16: bool, ahead_s: float) -> None:
        self._format = part.format
        self._conjugate = recording.conjugate
        self._as_sc16 = as_sc16
        self._frame_bytes = self._format.sample_bytes * part.channels  # one sample of each channel
        self._raw = np.empty(max(_PIECE_BYTES, self._frame_bytes), np.uint8)
        wanted = np.dtype(np.int16 if as_sc16 else np.float32)
        has_wanted_type = self._format.is_complex and self._format.component == wanted
        self.is_direct = part.channels == 1 and has_wanted_type and not recording.conjugate
        samples_in_a_megabyte, _ = part.format.samples_in(1_000_000, part.channels)
        bytes_per_s = 1e6 * recording.rate_hz * recording.decimation / samples_in_a_megabyte
        stored = open_bytes(part, bytes_per_s, ahead_s)
        self.source = as_numbers(stored, part)
        self.stream = stored if isinstance(stored, StreamBytes) and part.samples is None else None

    def take_times(self) -> list[tuple[int, Fraction]]:
        """The samples that a stream has told the times of since the last call."""
        told = []
        while self.stream and self.stream.times:
            position, clock_s = self.stream.times.popleft()
            told.append((position // self._frame_bytes, clock_s))
        return told

    def available(self, samples: int) -> int:
        return self.source.available(samples * self._frame_bytes) // self._frame_bytes

    def read(self, rows: Rows) -> None:
        if self.is_direct:
            self.source.read(rows[0])
            return
        step = len(self._raw) // self._frame_bytes
        for first in range(0, len(rows[0]), step):
            piece = cut(rows, first, first + step)
            raw = self._raw[: len(piece[0]) * self._frame_bytes]
            self.source.read(raw)
            frames = self._format.to_sc16(raw) if self._as_sc16 else self._format.to_fc32(raw)
            if self._conjugate and self._as_sc16:  # int16 cannot hold -(-32768), so that is clipped
                frames[:, 1] = -np.maximum(frames[:, 1], 1 - SC16_FULL_SCALE)
            elif self._conjugate:
                np.conjugate(frames, out=frames)
            _widelane.recording.deinterleave(frames, piece)


class Reader:
    """Reads a recording from its start, with its carrier at 0 Hz.

    Integers are scaled so that full scale stays full scale. Gaps are not filled.

    Args:
        recording: What open_recording() returned.
        sample_type: "fc32" for complex64, or "sc16" for pairs of int16. By default it is the
            smaller of those that loses nothing.
        ahead_s: How much of a pipe's or a radio's signal may wait in memory, up to 256 MB, so that
            it is not held up.

    Attributes:
        position: How many samples of each channel have been read.
        ended: Whether the last of them has been read.
    """

    def __init__(
        self, recording: Recording, *, sample_type: str | None = None, ahead_s: float = AHEAD_S
    ) -> None:
        self.recording = recording
        self.sample_type = sample_type or recording.sample_type
        self.position = 0
        self.ended = False
        self._dtype = sample_dtype(self.sample_type)

        decimation = recording.decimation
        if_cycles = recording.if_hz / (recording.rate_hz * decimation)  # in a stored sample
        taps = channel_filter(if_cycles, recording.is_complex, decimation)
        self._converters = [
            Downconverter(if_cycles, taps, decimation) for _ in range(recording.channels)
        ]
        self._zeros_to_flush = self._converters[0].lag  # the filter needs them after the end

        # The parts give `sc16` only if that loses nothing. Otherwise they give `fc32`, which then
        # goes through _convert() unless it is already what is wanted.
        parts_give_sc16 = self.sample_type == recording.sample_type == "sc16"
        is_at_baseband = recording.is_complex and if_cycles == 0 and taps is None
        parts_give_wanted_fc32 = self.sample_type == "fc32" and is_at_baseband
        self._converts = not (parts_give_sc16 or parts_give_wanted_fc32)

        self._first_channels = [0, *accumulate(part.channels for part in recording.parts)]
        self._parts: list[_PartReader] = []
        with ExitStack() as stack:  # which closes the earlier files if a later one fails to open
            for part in recording.parts:
                reader = _PartReader(part, recording, as_sc16=parts_give_sc16, ahead_s=ahead_s)
                stack.enter_context(closing(reader.source))
                self._parts.append(reader)
            self._pool = stack.enter_context(ThreadPoolExecutor(len(self._parts)))
            self._resources = stack.pop_all()

    def read(self, count: int) -> np.ndarray:
        """The next samples as [channel, sample], waiting for a pipe if need be.

        Args:
            count: How many of each channel are wanted. Only at the end are there fewer.
        """
        out = np.empty((self.recording.channels, count), self._dtype)
        done = 0
        while done < count and not self.ended:
            done += self.read_into(cut(list(out), done))
        return out[:, :done]

    def read_into(self, rows: Rows) -> int:
        """Read what is ready into the caller's memory, and return the count.

        The count may be 0 before the end, as when a pipe is silent; `ended` tells the two apart.

        Args:
            rows: One contiguous array of the sample type for each channel. Their starts are filled.
        """
        wanted = len(rows[0])
        if self._converts:
            wanted = min(wanted, _MOST_CONVERTED_SAMPLES)
        counts = [part.available(wanted) for part in self._parts]
        input_has_ended = any(
            count == 0 and part.source.ended for count, part in zip(counts, self._parts)
        )
        has_filter = self._converters[0].lag > 0  # which may still hold all of a short input
        if input_has_ended and self.position == 0 and not has_filter:
            raise InputError(f"{self.recording.paths[0]} holds no samples")
        count = min(counts)
        if not self._converts:
            self._read_parts(cut(rows, 0, count))
        elif input_has_ended:
            count = min(self._zeros_to_flush, len(rows[0]))
            self._zeros_to_flush -= count
            count = self._convert(list(np.zeros((len(rows), count), np.complex64)), rows)
        else:
            stored = list(np.empty((len(rows), count), np.complex64))
            self._read_parts(stored)
            count = self._convert(stored, rows)
        self.ended = input_has_ended and self._zeros_to_flush == 0
        self.position += count
        return count

    def take_times(self) -> list[tuple[int, Fraction]]:
        """The times that a radio has told since the last call, each with its sample's index.

        They are of its first sample and of each after a gap, and come no later than that sample.
        """
        return self._parts[0].take_times()

    def is_live(self) -> bool | None:
        """Whether the input comes at a radio's pace, or None for the 1.5 s it takes to tell."""
        stream = self._parts[0].stream
        return stream.is_live() if stream else False

    def close(self) -> None:
        """Close the files, and end the threads that read them."""
        self._resources.close()

    def _read_parts(self, rows: Rows) -> None:
        """Fill the rows from the files, several of which are read at the same time."""
        sources = [part.source for part in self._parts if part.is_direct]
        direct_files = [source for source in sources if isinstance(source, FileBytes)]
        if len(direct_files) == len(rows):
            read_files(direct_files, rows)
        elif len(rows[0]) == 0:
            return
        elif len(self._parts) == 1:
            self._parts[0].read(rows)
        else:
            shares = [rows[first:end] for first, end in pairwise(self._first_channels)]
            list(self._pool.map(_PartReader.read, self._parts, shares))  # list() raises any error

    def _convert(self, stored: Rows, rows: Rows) -> int:
        """Bring complex64 samples to baseband and to the sample type. Returns how many came out."""
        count = 0
        for samples, converter, row in zip(stored, self._converters, rows):
            baseband = converter.process(samples)
            count = len(baseband)
            if self.sample_type == "sc16":
                quantise(baseband * np.float32(SC16_FULL_SCALE), _SC16_BITS, row[:count])
            else:
                row[:count] = baseband
        return count
