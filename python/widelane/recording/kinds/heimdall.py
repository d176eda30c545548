"""A KrakenSDR's frames as a dataset, from files or from the radio's IQ server."""

import logging
import socket
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from widelane.address import Address
from widelane.errors import InputError
from widelane.recording.captures import Capture
from widelane.recording.dataset import Dataset
from widelane.recording.kinds.heimdall_frames import HEADER_BYTES, GapCounter, Header
from widelane.recording.streams import WAIT_S, Chunk, Chunks

_SILENT_S = 10.0  # for longer, the radio is taken to have gone; a frame takes half a second
_CALIBRATION_S = 180.0  # a guess at the longest that it may take to align its channels
_NOT_READY = "holds only calibration frames, or channels that are not yet aligned"
_log = logging.getLogger("widelane")


class _StoredFrame(NamedTuple):
    header: Header
    path: Path
    offset: int  # of its samples


def _described(path: Path, first: Header, **rest: Any) -> Dataset:
    return Dataset(
        path,
        datatype="cf32_le",
        rate_hz=float(first.rate_hz),
        channels=first.channels,
        frequency_hz=float(first.frequency_hz) or None,
        **rest,
    )


def read_heimdall(paths: Sequence[Path]) -> Dataset:
    """The frames of one file, or of several in any order, as Heimdall's recorder writes them."""
    files = [frames for path in paths if (frames := list(_usable_frames(path)))]
    if not files:
        raise InputError(f"{paths[0]} {_NOT_READY}")
    files.sort(key=lambda frames: (frames[0].header.unix_ms, frames[0].header.frame_index))
    stored = [frame for frames in files for frame in frames]
    first, counter = stored[0].header, GapCounter(str(paths[0]))
    captures = [Capture(0, global_index=0, unix_s=first.start_s or None)]
    samples = lost = 0
    for frame in stored:
        if missing := counter.missing_before(frame.header):
            lost += missing
            captures.append(Capture(samples, global_index=samples + lost))
        samples += frame.header.samples
    return _described(
        paths[0],
        first,
        size=sum(frame.header.payload_bytes for frame in stored),
        captures=tuple(captures),
        metadata_paths=tuple(paths[1:]),
        chunks=partial(_stored_chunks, stored),
    )


def _usable_frames(path: Path) -> Iterator[_StoredFrame]:
    size, offset = path.stat().st_size, 0
    with path.open("rb") as file:
        while offset + HEADER_BYTES <= size:
            file.seek(offset)
            header = Header.parse(file.read(HEADER_BYTES), f"byte {offset} of {path}")
            offset += HEADER_BYTES + header.payload_bytes
            if header.is_usable and offset <= size:
                yield _StoredFrame(header, path, offset - header.payload_bytes)
    if offset != size:
        _log.warning("%s ends within a frame, which is left out", path)


def _stored_chunks(frames: list[_StoredFrame]) -> Chunks:
    for header, path, offset in frames:
        payload = np.fromfile(path, np.uint8, header.payload_bytes, offset=offset)
        if len(payload) < header.payload_bytes:
            raise OSError(f"{path} became shorter while it was being read")
        yield Chunk(header.interleaved(payload))


_Frames = Generator[tuple[Header, np.ndarray] | None, None, None]  # None stands for a short wait


def connect_heimdall(address: Address) -> Dataset:
    """The stream of an IQ server. This waits for its first usable frame, which describes it."""
    frames = _served_frames(address)
    try:
        first = next(filter(None, frames), None)
    except OSError as error:
        raise InputError(str(error)) from error
    if first is None:
        raise InputError(f"{address} ended, and {_NOT_READY}")
    unused = [_after(first, frames)]

    def chunks() -> Chunks:
        """The server takes one client, so the first run carries this connection on."""
        return _live_chunks(address, unused.pop() if unused else _served_frames(address))

    captures = (Capture(0, unix_s=first[0].start_s),)
    return _described(Path(str(address)), first[0], captures=captures, chunks=chunks)


def _after(first: tuple[Header, np.ndarray], rest: _Frames) -> _Frames:
    with closing(rest):
        yield first
        yield from rest


def _live_chunks(address: Address, frames: _Frames) -> Chunks:
    counter, clock_s = GapCounter(str(address)), None
    with closing(frames):
        for frame in frames:
            if frame is None:
                yield Chunk()
                continue
            header, payload = frame
            missing, is_first = counter.missing_before(header), clock_s is None
            clock_s = header.start_s if clock_s is None else clock_s
            clock_s += Fraction(missing, header.rate_hz)
            yield Chunk(header.interleaved(payload), clock_s if missing or is_first else None)
            clock_s += Fraction(header.samples, header.rate_hz)


def _served_frames(address: Address) -> _Frames:
    """The usable frames, until the server hangs up. It sends one for each request."""
    try:
        connection = socket.create_connection(address, _SILENT_S)
    except OSError as error:
        raise OSError(f"no KrakenSDR answers at {address}: {error.strerror or error}") from error
    usable_s, has_said = time.monotonic(), False
    with connection:
        connection.settimeout(WAIT_S)
        request = b"streaming"
        try:
            while True:
                connection.sendall(request)
                request = b"IQDownload"
                head = yield from _receive(connection, HEADER_BYTES, address)
                header = Header.parse(head.tobytes(), f"what {address} sends")
                payload = yield from _receive(connection, header.payload_bytes, address)
                if header.is_usable:
                    yield header, payload
                    usable_s = time.monotonic()
                    continue
                if time.monotonic() > usable_s + _CALIBRATION_S:
                    raise OSError(f"for {_CALIBRATION_S:.0f} s, {address} {_NOT_READY}")
                if not has_said:
                    _log.info("%s is calibrating; such frames are passed over", address)
                has_said = True
                yield None
        except (EOFError, ConnectionError):
            _log.warning("%s has closed the connection", address)


def _receive(
    connection: socket.socket, size: int, address: Address
) -> Generator[None, None, np.ndarray]:
    """Return so many bytes, and yield at each short wait for them."""
    data, count, heard_s = np.empty(size, np.uint8), 0, time.monotonic()
    while count < size:
        try:
            more = connection.recv_into(data[count:].data)
        except TimeoutError:
            if time.monotonic() > heard_s + _SILENT_S:
                raise OSError(f"{address} has sent nothing for {_SILENT_S:.0f} s") from None
            yield None
            continue
        if not more:
            raise EOFError
        count, heard_s = count + more, time.monotonic()
    return data
