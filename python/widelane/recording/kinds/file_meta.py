"""Files of GNU Radio's File Meta Sink, with their headers among the samples or in a .hdr file."""

import math
import struct
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

from widelane.errors import InputError
from widelane.recording.captures import Capture
from widelane.recording.dataset import Blocks, Dataset

_FIXED_BYTES = 149  # METADATA_HEADER_SIZE; a dictionary of the other tags follows
_MOST_HEADER_BYTES = 1 << 20  # a longer header is taken for damage
# A header is a serialised PMT dictionary: each key is a symbol, and its value follows it.
_DICTIONARY_STARTS = (b"\x09\x07\x02\x00", b"\x07\x07\x02\x00")  # the second is of GNU Radio 3.7
# The bytes with which pmt::serialize() marks each type.
_SYMBOL, _TRUE, _TUPLE = b"\x02", 0x00, 0x0C
_NUMBER_LAYOUTS = {0x03: ">i", 0x04: ">d", 0x0B: ">Q", 0x0D: ">q"}  # int32, double, uint64, int64
_TIME_LAYOUT = ">5xQxd"  # the tuple's length, then whole seconds and their fraction
# By gr_file_types: the SigMF name and the size.
_NUMBERS = {0: ("i8", 1), 1: ("i16", 2), 2: ("i32", 4), 3: ("i32", 4), 5: ("f32", 4), 6: ("f64", 8)}
_TIME_RESOLUTION_S = 1e-9  # the sink adds up its times as doubles


@dataclass(frozen=True)
class _Segment:
    """What one header says about the `size` bytes of samples that it precedes."""

    header_bytes: int
    size: int
    datatype: str
    channels: int
    frame_bytes: int
    rate_hz: float
    frequency_hz: float | None
    unix_s: Fraction
    offset: int = 0  # of its samples


def is_file_meta(head: bytes) -> bool:
    fixed = head[:_FIXED_BYTES]
    return fixed.startswith(_DICTIONARY_STARTS) and b"strt" in fixed and b"rx_rate" in fixed


def detached_pair(path: Path) -> tuple[Path, Path] | None:
    """The files of the headers and of the samples, if `path` is either of such a pair."""
    if path.suffix == ".hdr":
        headers, data = path, path.with_suffix("")
    else:
        headers, data = path.with_name(path.name + ".hdr"), path
    if not headers.is_file():
        return None
    with headers.open("rb") as file:
        return (headers, data) if is_file_meta(file.read(_FIXED_BYTES)) else None


def read_file_meta(headers: Path, data: Path) -> Dataset:
    """The dataset of a recording. The two paths are the same if its headers are attached."""
    attached = headers == data
    if not data.is_file():
        raise InputError(f"{data}, which holds the samples of {headers}, does not exist")
    try:
        with headers.open("rb") as file:
            segments = _segments(file, attached, data.stat().st_size)
    except (struct.error, KeyError, ValueError) as error:
        raise InputError(f"{headers} has a damaged GNU Radio File Meta header") from error
    if not segments:
        raise InputError(f"{data} holds no samples")
    first = segments[0]
    frequencies_hz = {segment.frequency_hz for segment in segments} - {None}
    if len(frequencies_hz) > 1 or any(segment.rate_hz != first.rate_hz for segment in segments):
        raise InputError(f"{data} changes frequency or sample rate between its segments")
    captures, blocks, size = [], [], 0
    for segment in segments:
        sample = size // first.frame_bytes
        captures.append(Capture(sample, unix_s=segment.unix_s, resolution_s=_TIME_RESOLUTION_S))
        blocks.append(Blocks(segment.offset, segment.size, stride=segment.size))
        size += segment.size
    return Dataset(
        data,
        offset=first.offset,
        size=size,
        blocks=tuple(blocks) if attached else (),
        has_header=attached,
        datatype=first.datatype,
        rate_hz=first.rate_hz,
        channels=first.channels,
        frequency_hz=next(iter(frequencies_hz), None),
        captures=tuple(captures),
        timed_to_the_sample=first.unix_s > 0,  # it is 0 without an rx_time tag
        metadata_paths=(headers,),
    )


def _segments(file: BinaryIO, attached: bool, data_bytes: int) -> list[_Segment]:
    """Walk through the headers in `file`, and return the segments that hold samples."""
    segments = []
    header_at = samples_at = 0  # of the next header in `file`, and the next samples in the data
    while segment := _read_header(file, header_at):
        header_at += segment.header_bytes
        if attached:
            samples_at = header_at
        size = min(segment.size, data_bytes - samples_at)
        if size == 0 and not _read_header(file, header_at):
            size = data_bytes - samples_at  # a sink that was killed never wrote the last size
        if size > 0:
            segments.append(replace(segment, offset=samples_at, size=size))
            if attached:
                header_at += size
        samples_at += size
    if attached and data_bytes - header_at >= _FIXED_BYTES:
        raise ValueError("a header is missing")
    return segments


def _read_header(file: BinaryIO, at: int) -> _Segment | None:
    """The header at that byte, or None if there is none."""
    file.seek(at)
    header = file.read(_FIXED_BYTES)
    if len(header) < _FIXED_BYTES or not is_file_meta(header):
        return None
    header_bytes, size = int(_value(header, "strt")), int(_value(header, "bytes"))
    if not _FIXED_BYTES <= header_bytes <= _MOST_HEADER_BYTES or size < 0:
        raise ValueError("a size is impossible")
    tags = file.read(header_bytes - _FIXED_BYTES)
    number, number_bytes = _NUMBERS[_value(header, "type")]
    is_complex = _value(header, "cplx")
    sample_bytes = 2 * number_bytes if is_complex else number_bytes
    channels = max(int(_value(header, "size")) // sample_bytes, 1)  # a vector holds several
    return _Segment(
        header_bytes=header_bytes,
        size=size,
        datatype=("c" if is_complex else "r") + number,
        channels=channels,
        frame_bytes=channels * sample_bytes,
        rate_hz=float(_value(header, "rx_rate")),
        frequency_hz=float(_value(tags, "rx_freq")) if _symbol("rx_freq") in tags else None,
        unix_s=Fraction(_value(header, "rx_time")),
    )


def _symbol(key: str) -> bytes:
    """A key as it is serialised."""
    return _SYMBOL + len(key).to_bytes(2, "big") + key.encode()


def _value(dictionary: bytes, key: str) -> Any:
    """The value of a key in a serialised dictionary: a number, a time, or a truth value."""
    at = dictionary.index(_symbol(key)) + len(_symbol(key))
    (kind,) = struct.unpack_from("B", dictionary, at)
    if key == "cplx":
        return kind == _TRUE
    layout = _TIME_LAYOUT if kind == _TUPLE else _NUMBER_LAYOUTS[kind]
    numbers = struct.unpack_from(layout, dictionary, at + 1)
    if not all(map(math.isfinite, numbers)):
        raise ValueError(f"{key} is not a number")
    return sum(map(Fraction, numbers))  # a time is two numbers, and anything else is one
