"""I/Q in WAV and RF64 files (EBU Tech 3306), with the `auxi` chunk of SDR programs."""

import io
import re
import struct
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

from widelane.errors import InputError
from widelane.recording.captures import Capture
from widelane.recording.dataset import Dataset
from widelane.recording.kinds.names import frequency_in_name, start_in_name

_FIRST_CHUNK = 12  # after "RIFF", the size of the file, and "WAVE"
_CHUNK = struct.Struct("<4sI")  # name and size
_CHUNK_NAME = re.compile(rb"[ -~]{4}")
_FORMAT = struct.Struct("<HHI4xH")  # coding, channels, rate, and bytes of all channels
_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE  # the codings, which WAV calls format tags
_EXTENSIBLE_CODING = slice(24, 26)  # the start of the SubFormat GUID in the `fmt ` chunk
_DS64_DATA_SIZE = slice(8, 16)  # after the size of the file
_AUXI_CENTRE_HZ = slice(32, 36)  # after the times of the start and the end
# The SigMF name for a coding and the bytes of one value.
_NUMBERS = {
    (_PCM, 1): "u8", (_PCM, 2): "i16_le", (_PCM, 3): "i24_le", (_PCM, 4): "i32_le",
    (_FLOAT, 4): "f32_le", (_FLOAT, 8): "f64_le",
}  # fmt: skip
_WRAP = 2**32  # of sizes, and of the frequency in `auxi`
_SIZE_IS_IN_DS64 = _WRAP - 1
_MOST_CHUNKS = 1000  # real files have a handful, and a damaged one must not be walked for long
_MOST_CHUNK_BYTES = 1 << 16  # of a chunk that are looked at

Chunks = dict[bytes, bytes]


def is_wav(head: bytes) -> bool:
    return head[:4] in (b"RIFF", b"RF64", b"BW64") and head[8:12] == b"WAVE"


def wav_header_bytes(head: bytes) -> int | None:
    """Where the samples start, or None if `head` does not reach so far."""
    chunks, offset = _read_chunks(io.BytesIO(head), _FIRST_CHUNK)
    return offset if b"data" in chunks else None


def read_wav(
    path: Path, file: BinaryIO, file_bytes: int | None, carrier_hz: float | None
) -> Dataset:
    """The dataset of a WAV file, in which each pair of channels is the I and Q of one element.

    Args:
        path: The file's name, which may give its frequency and its time.
        file: Its content, or as much of a pipe's as holds the header.
        file_bytes: Its size, or None for a pipe.
        carrier_hz: The wanted carrier, which can show that the header's frequency has wrapped.
    """
    chunks, offset = _read_chunks(file, _FIRST_CHUNK)
    if b"data" not in chunks or len(chunks.get(b"fmt ", b"")) < _FORMAT.size:
        raise InputError(f"{path} is a damaged WAV file: its header lacks the format or the data")
    coding, channels, rate_hz, frame_bytes = _FORMAT.unpack_from(chunks[b"fmt "])
    if coding == _EXTENSIBLE:
        coding = _unsigned(chunks[b"fmt "][_EXTENSIBLE_CODING])
    number = _NUMBERS.get((coding, frame_bytes // channels)) if channels else None
    if number is None:
        raise InputError(
            f"{path} is a WAV file in coding {coding}, not of plain integers or floats"
        )
    size = None
    if file_bytes is not None:
        size, later_chunks = _data_size(file, chunks, offset, file_bytes)
        chunks = later_chunks | chunks

    is_complex = channels % 2 == 0
    centre_hz, captures = _read_auxi(chunks.get(b"auxi", b""))
    named_hz = frequency_in_name(path)
    if centre_hz is not None:
        centre_hz = _unwrapped(centre_hz, named_hz or carrier_hz, rate_hz)
    return Dataset(
        path,
        offset=offset,
        size=size,
        has_header=True,
        datatype=("c" if is_complex else "r") + number,
        rate_hz=float(rate_hz),
        channels=channels // 2 if is_complex else channels,
        frequency_hz=(centre_hz or named_hz or None) if is_complex else None,
        captures=captures or start_in_name(path),
    )


def _unsigned(field: bytes) -> int:
    return int.from_bytes(field, "little")


def _padded(size: int) -> int:
    """A chunk of an odd size is followed by one byte of padding."""
    return size + size % 2


def _read_chunks(file: BinaryIO, offset: int) -> tuple[Chunks, int]:
    """The chunks from `offset` to the samples or the last chunk, and where that leaves off.

    The `data` chunk is given as its four bytes of size.
    """
    chunks: Chunks = {}
    for _ in range(_MOST_CHUNKS):
        file.seek(offset)
        head = file.read(_CHUNK.size)
        if len(head) < _CHUNK.size or not _CHUNK_NAME.match(head):
            break
        name, size = _CHUNK.unpack(head)
        offset += _CHUNK.size
        if name == b"data":
            chunks[name] = head[4:]
            break
        chunks[name] = file.read(min(size, _MOST_CHUNK_BYTES))
        offset += _padded(size)
    return chunks, offset


def _data_size(file: BinaryIO, chunks: Chunks, offset: int, file_bytes: int) -> tuple[int, Chunks]:
    """The bytes of samples, and the chunks after them.

    A program that is stopped leaves a size of 0, -1 or one out of date, and the size of a long
    recording wraps. So it counts only if the chunks after it end where the file does.
    """
    left = file_bytes - offset
    size = _unsigned(chunks[b"data"])
    if size == _SIZE_IS_IN_DS64 and b"ds64" in chunks:
        size = _unsigned(chunks[b"ds64"][_DS64_DATA_SIZE])
    if size <= left:
        wraps = (left - size) // _WRAP
        size += wraps * _WRAP
        later_chunks, end = _read_chunks(file, offset + _padded(size))
        if end - file_bytes in (0, 1):  # the last byte of padding may be missing
            return size, later_chunks
    return left, {}


def _read_auxi(auxi: bytes) -> tuple[float | None, tuple[Capture, ...]]:
    """The centre frequency, and the start where it is known to be in UTC.

    The usual, binary chunk has a time too, but some programs write UTC there and others local time.
    """
    text = auxi.replace(b"\0", b"")  # SDR Console writes XML, as UTF-16
    is_xml = b"<?xml" in text or b"<SDR-XML" in text
    if not is_xml:
        return float(_unsigned(auxi[_AUXI_CENTRE_HZ])) or None, ()
    centre = re.search(rb'RadioCenterFreq="(\d{1,12})"', text)
    start = re.search(rb'UTCSeconds="(\d{1,12})"', text)
    captures = (Capture(0, unix_s=Fraction(int(start[1]))),) if start else ()
    return float(centre[1]) if centre else None, captures


def _unwrapped(centre_hz: float, near_hz: float | None, rate_hz: float) -> float:
    """Restore a frequency above 4.29 GHz, if the file's name or the carrier shows it."""
    if near_hz is None:
        return centre_hz
    wraps = max((near_hz - centre_hz + _WRAP / 2) // _WRAP, 0)
    restored_hz = centre_hz + wraps * _WRAP
    return restored_hz if abs(restored_hz - near_hz) <= rate_hz else centre_hz
