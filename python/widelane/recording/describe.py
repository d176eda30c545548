"""Turns file names and options into one checked description of a recording."""

import logging
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import Any

from widelane.address import as_address
from widelane.errors import InputError, check_count, check_range
from widelane.recording.alignment import align
from widelane.recording.captures import as_datetime, unix_seconds
from widelane.recording.dataset import STANDARD_INPUT, Dataset, Part
from widelane.recording.formats import Format
from widelane.recording.kinds import datasets, peek_standard_input
from widelane.recording.kinds.heimdall import connect_heimdall, read_heimdall
from widelane.recording.kinds.recognise import are_frames, holds
from widelane.settings.recording import FILE_CHANNELS, IF_HZ, RATE_HZ, SKIP_BYTES

# The Unix times that are taken for dates. An earlier one is from a clock that was never set.
_EARLIEST_START_S = 315_964_800  # 6 January 1980, when GPS time begins
_LATEST_START_S = 2**33  # in 2242
_log = logging.getLogger("widelane")

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


@dataclass(frozen=True)
class Recording:
    """Where the samples of a recording lie, and how to read them. open_recording() makes one.

    Attributes:
        parts: The files of samples, in the order of their channels.
        rate_hz: The sample rate as it is read, after any decimation.
        if_hz: The carrier's offset in the files, which a Reader moves to 0 Hz.
        conjugate: Whether a Reader inverts the spectrum, which it does first.
        start: When the first sample was taken, if that is known.
        clock_s: What the radio's clock showed then, which need not be a date.
        gaps: Each sample that follows a gap, with the number of samples missing before it.
        frequency_hz: The radio frequency that lies at 0 Hz in the files, if they give it.
        decimation: How many stored samples make one that is read.
        metadata_paths: The files that describe the samples.
    """

    parts: tuple[Part, ...]
    rate_hz: float
    if_hz: float
    conjugate: bool
    start: datetime | None
    clock_s: Fraction | None
    gaps: tuple[tuple[int, int], ...]
    frequency_hz: float | None
    decimation: int
    metadata_paths: tuple[Path, ...]

    def starting_at(self, start: datetime) -> "Recording":
        """The same recording with another time, for one whose metadata has none or a wrong one.

        Args:
            start: When the first sample was taken.
        """
        return replace(self, start=start, clock_s=unix_seconds(start))

    @property
    def paths(self) -> list[Path]:
        """The files that hold the samples."""
        return [part.dataset.path for part in self.parts]

    @property
    def files(self) -> list[Path]:
        """Every file that the recording is made of: its metadata as well as its samples."""
        return list(dict.fromkeys([*self.metadata_paths, *self.paths]))

    @property
    def channels(self) -> int:
        """The number of channels over all files."""
        return sum(part.channels for part in self.parts)

    @property
    def samples(self) -> int | None:
        """How many samples of each channel are read, or None if only pipes are read."""
        stored = [part.samples for part in self.parts if part.samples is not None]
        return -(-min(stored) // self.decimation) if stored else None

    @property
    def is_complex(self) -> bool:
        """Whether the files hold I and Q, rather than real samples."""
        return self.parts[0].format.is_complex

    @property
    def sample_type(self) -> str:
        """The smaller of `sc16` and `fc32` that loses nothing."""
        is_read_as_stored = self.if_hz == 0 and self.decimation == 1
        fits = all(part.format.fits_sc16 for part in self.parts)
        return "sc16" if fits and is_read_as_stored else "fc32"


def open_recording(
    paths: Paths,
    *,
    sample_format: str | None = None,
    rate_hz: float | None = None,
    channels: int | None = None,
    if_hz: float | None = None,
    carrier_hz: float | None = None,
    conjugate: bool = False,
    skip_bytes: int | None = SKIP_BYTES.default,
) -> Recording:
    """Describe a recording of any kind that is read, for a Reader or a Recording Source.

    An argument that is given overrides the metadata. Whatever is wrong raises InputError.

    Args:
        paths: One file, several whose channels lie side by side, or - for standard input. For a
            KrakenSDR, it is files of frames that follow each other, or tcp://HOST:PORT.
        sample_format: How the samples are stored, such as "cf32_le", "ri8" or "cs2_msb".
        rate_hz: The sample rate.
        channels: The number of channels interleaved in each file.
        if_hz: The wanted carrier's signed offset from 0 Hz, after any conjugation. By default it
            is `carrier_hz` less the metadata's centre frequency, or else 0.
        carrier_hz: The radio frequency to bring to 0 Hz. Of a recording of several bands, the one
            that holds it is read.
        conjugate: Whether to invert the spectrum.
        skip_bytes: Bytes to pass over at the start of each file.
    """
    skip_bytes = SKIP_BYTES.check(skip_bytes or 0)
    found = _datasets(
        paths,
        needs_a_header=sample_format is None or rate_hz is None,
        carrier_hz=carrier_hz,
        if_hz=if_hz,
        skip_bytes=skip_bytes,
    )
    formats = _formats(found, sample_format)
    # The streams of an ION recording may share a file, but then their formats differ.
    distinct = {(dataset.path, layout) for dataset, layout in zip(found, formats)}
    if len(distinct) < len(found):
        _log.warning("a file is named more than once, so its channels repeat")
    rate_hz = _rate_hz(found, rate_hz)

    centres_hz = [dataset.frequency_hz for dataset in found if dataset.frequency_hz is not None]
    if if_hz is None and carrier_hz is not None and centres_hz:
        if_hz = carrier_hz - _common(centres_hz, "centre frequency")
    if_hz = _check_if(if_hz, rate_hz, formats[0].is_complex)

    parts = [
        _part(dataset, layout, channels, skip_bytes) for dataset, layout in zip(found, formats)
    ]
    parts, unix_s, gaps = align(parts, rate_hz)
    start, clock_s = None, None
    if unix_s is not None:
        clock_s = max(unix_s + found[0].clock_offset_s, Fraction(0))
        if _EARLIEST_START_S <= unix_s < _LATEST_START_S:
            start = as_datetime(unix_s)
    decimation = 1 if gaps else _decimation(found, rate_hz)  # gaps are counted in stored samples
    return Recording(
        parts=tuple(parts),
        rate_hz=rate_hz / decimation,
        if_hz=if_hz,
        conjugate=bool(conjugate),
        start=start,
        clock_s=clock_s,
        gaps=gaps,
        frequency_hz=centres_hz[0] if centres_hz else None,
        decimation=decimation,
        metadata_paths=tuple(path for dataset in found for path in dataset.metadata_paths),
    )


def files_holding(paths: Sequence[str], carriers_hz: Sequence[float]) -> dict[float, list[str]]:
    """For each carrier, the files whose metadata say that they hold it.

    Args:
        paths: Files of any kind that is read.
        carriers_hz: The radio frequencies to look for.
    """
    return {hz: [path for path in paths if holds(Path(path), hz)] for hz in carriers_hz}


def _names(paths: Sequence[str | os.PathLike[str]]) -> list[Path]:
    names = [Path(path) for path in paths]
    if not names or Path() in names:  # GRC passes empty text for a file that is not yet chosen
        raise InputError("no input file is named")
    if names.count(STANDARD_INPUT) > 1:
        raise InputError("standard input can be read only once")
    return names


def _datasets(
    paths: Paths,
    *,
    needs_a_header: bool,
    carrier_hz: float | None,
    if_hz: float | None,
    skip_bytes: int,
) -> list[Dataset]:
    """Those that the user's names stand for. All of a KrakenSDR's frames make one."""
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if address := next(filter(None, map(as_address, given)), None):
        if len(given) > 1 or skip_bytes:
            raise InputError(f"{address} is read alone, and without --skip-bytes")
        return [connect_heimdall(address)]
    names = _names(given)
    if are_frames(names):
        return [read_heimdall(names)]
    found = []
    for name in names:
        if name != STANDARD_INPUT:
            found += datasets(name, carrier_hz=carrier_hz, if_hz=if_hz, skip_bytes=skip_bytes)
        elif needs_a_header and len(names) == 1:
            found.append(peek_standard_input(carrier_hz))
        else:
            found.append(Dataset(name))
    return found


def _rate_hz(found: list[Dataset], given_hz: float | None) -> float:
    rate_hz = given_hz
    if rate_hz is None:
        rate_hz = _common([dataset.rate_hz for dataset in found], "sample rate")
    if rate_hz is None:
        raise InputError(f"no metadata gives the sample rate (--rate) of {found[0].path}")
    # It may have come from the metadata, so the message does not name the argument.
    return check_range("the sample rate in Hz", rate_hz, RATE_HZ.low, RATE_HZ.high)


def _common(values: Sequence[Any], name: str) -> Any:
    """The one value that the files' metadata gives, or None if it gives none."""
    given = set(values) - {None}
    if len(given) > 1:
        raise InputError(f"the recordings differ in {name}")
    return next(iter(given), None)


def _formats(found: list[Dataset], sample_format: str | None) -> list[Format]:
    """The format of each dataset. A raw file takes that of the files beside it."""
    if sample_format is not None:
        return [Format.parse(sample_format)] * len(found)
    name = _common([dataset.datatype for dataset in found], "sample format")
    formats = []
    for dataset in found:
        if dataset.format is None and name is None:
            raise InputError(f"no metadata gives the sample format (--format) of {dataset.path}")
        formats.append(dataset.format or Format.parse(name))
    _common([layout.is_complex for layout in formats], "sample format")
    return formats


def _check_if(if_hz: float | None, rate_hz: float, is_complex: bool) -> float:
    if if_hz is None and not is_complex:
        raise InputError("real samples need their intermediate frequency (--if)")
    if_hz = check_range("the intermediate frequency in Hz", if_hz or 0.0, IF_HZ.low, IF_HZ.high)
    if is_complex and abs(if_hz) > rate_hz / 2:
        raise InputError(
            f"the carrier lies {if_hz / 1e6:g} MHz from the centre, outside the recording's "
            f"{rate_hz / 1e6:g} MHz: check --if, --rate and the metadata's centre frequency"
        )
    return if_hz


def _decimation(found: list[Dataset], rate_hz: float) -> int:
    """The least whole factor that brings the rate down to what the receiver takes."""
    highest_hz = min(dataset.highest_rate_hz or rate_hz for dataset in found)
    decimation = math.ceil(rate_hz / highest_hz)
    if decimation > 1:
        _log.info("the samples are filtered and read at %g Msps", rate_hz / decimation / 1e6)
    return decimation


def _part(dataset: Dataset, layout: Format, channels: int | None, skip_bytes: int) -> Part:
    """Apply the user's options to a dataset, and count its samples."""
    path = dataset.path
    if channels is None:
        channels = 1 if dataset.channels is None else dataset.channels
    channels = check_count(
        f"the channels of {path}", channels, FILE_CHANNELS.low, FILE_CHANNELS.high
    )
    if path == STANDARD_INPUT or not path.is_file():
        return Part(dataset, layout, channels, skip_bytes, samples=None)
    if not os.access(path, os.R_OK):
        raise InputError(f"cannot read {path}: permission denied")
    if dataset.has_header:  # the user counts from the start of the file, header and all
        skip_bytes = max(skip_bytes - dataset.offset, 0)
    size = path.stat().st_size if dataset.size is None else dataset.size
    samples, spare_bytes = layout.samples_in(size - skip_bytes, channels)
    if samples <= 0:
        where = " after the skipped bytes" if skip_bytes else ""
        raise InputError(f"{path} holds no samples{where}")
    if spare_bytes:
        _log.warning(
            "%s ends %d bytes into a sample: it is truncated, or --format or --channels is wrong",
            path,
            spare_bytes,
        )
    return Part(dataset, layout, channels, skip_bytes, samples)
