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

from widelane.errors import InputError, check_count, check_range
from widelane.recording.alignment import align
from widelane.recording.captures import as_datetime, unix_seconds
from widelane.recording.dataset import STANDARD_INPUT, Dataset, Part
from widelane.recording.formats import Format
from widelane.recording.kinds import datasets, peek_standard_input

MAX_CHANNELS = 1024
_GPS_EPOCH_S = 315_964_800  # an earlier date is a clock that was never set
_log = logging.getLogger("widelane")

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


@dataclass(frozen=True)
class Recording:
    """Where samples lie and how to read them. `samples` is per channel, and None for a pipe.

    `gaps` lists the samples that follow a gap, each with the number missing before it. `clock_s` is
    the radio's clock at the first sample. `frequency_hz` is the radio frequency that lies at 0 Hz
    in the files, if their metadata gives it. `decimation` stored samples make one that is read;
    `rate_hz`, `samples` and `gaps` are as read.
    """

    _parts: tuple[Part, ...]
    rate_hz: float
    if_hz: float
    conjugate: bool
    start: datetime | None
    clock_s: Fraction | None
    gaps: tuple[tuple[int, int], ...]
    frequency_hz: float | None
    decimation: int
    _descriptions: tuple[Path, ...]

    def starting_at(self, start: datetime) -> "Recording":
        """The same recording, its first sample taken at another time."""
        return replace(self, start=start, clock_s=unix_seconds(start))

    @property
    def paths(self) -> list[Path]:
        return [part.dataset.path for part in self._parts]

    @property
    def files(self) -> list[Path]:
        """Every file that the recording is made of: its metadata as well as its samples."""
        return list(dict.fromkeys([*self._descriptions, *self.paths]))

    @property
    def channels(self) -> int:
        return sum(part.channels for part in self._parts)

    @property
    def samples(self) -> int | None:
        stored = [part.samples for part in self._parts if part.samples is not None]
        return -(-min(stored) // self.decimation) if stored else None

    @property
    def is_complex(self) -> bool:
        return self._parts[0].format.is_complex

    @property
    def sample_type(self) -> str:
        """The smaller of `sc16` and `fc32` that loses nothing."""
        fits = all(part.format.fits_sc16 for part in self._parts)
        return "sc16" if fits and self.if_hz == 0 and self.decimation == 1 else "fc32"


def open_recording(
    paths: Paths,
    *,
    sample_format: str | None = None,
    rate_hz: float | None = None,
    channels: int | None = None,
    if_hz: float | None = None,
    carrier_hz: float | None = None,
    conjugate: bool = False,
    skip_bytes: int | None = None,
) -> Recording:
    """Describe files of any kind that is read (their channels side by side), or `-`.

    An argument overrides the metadata. `channels` counts those interleaved in each file. `if_hz` is
    the wanted carrier's offset after conjugation; it defaults to `carrier_hz` less the metadata's
    centre frequency. Of a recording of several bands, the one that holds `carrier_hz` is taken.
    """
    names = [Path(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not names or Path() in names:
        raise InputError("no input file is named")
    if names.count(STANDARD_INPUT) > 1:
        raise InputError("standard input can be read only once")
    skip_bytes = check_count("the bytes to skip", skip_bytes or 0, 0, 2**62)
    found = []
    for name in names:
        if name != STANDARD_INPUT:
            found += datasets(name, carrier_hz=carrier_hz, if_hz=if_hz, skip_bytes=skip_bytes)
        elif len(names) == 1 and (sample_format is None or rate_hz is None):
            found.append(peek_standard_input(carrier_hz))
        else:
            found.append(Dataset(name))

    formats = _formats(found, sample_format)
    if len({(dataset.path, layout) for dataset, layout in zip(found, formats)}) < len(found):
        _log.warning("a file is named more than once, so its channels repeat")
    if rate_hz is None:
        rate_hz = _common([dataset.rate_hz for dataset in found], "sample rate")
    if rate_hz is None:
        raise InputError(f"no metadata gives the sample rate (--rate) of {names[0]}")
    rate_hz = check_range("the sample rate in Hz", rate_hz, 1, 1e11)

    centres_hz = [d.frequency_hz for d in found if d.frequency_hz is not None]
    if if_hz is None and carrier_hz is not None and centres_hz:
        if_hz = carrier_hz - _common(centres_hz, "centre frequency")
    if_hz = _check_if(if_hz, rate_hz, formats[0].is_complex)

    parts = [_part(*each, channels, skip_bytes) for each in zip(found, formats)]
    parts, unix_s, gaps = align(parts, rate_hz)
    clock_s = None if unix_s is None else max(unix_s + found[0].clock_offset_s, Fraction(0))
    start = as_datetime(unix_s) if unix_s is not None and _GPS_EPOCH_S <= unix_s < 2**33 else None
    decimation = 1 if gaps else _decimation(found, rate_hz)
    return Recording(
        _parts=tuple(parts),
        rate_hz=rate_hz / decimation,
        if_hz=if_hz,
        conjugate=bool(conjugate),
        start=start,
        clock_s=clock_s,
        gaps=gaps,
        frequency_hz=centres_hz[0] if centres_hz else None,
        decimation=decimation,
        _descriptions=tuple(path for dataset in found for path in dataset.descriptions),
    )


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
    if_hz = check_range("the intermediate frequency in Hz", if_hz or 0.0, -1e11, 1e11)
    if is_complex and abs(if_hz) > rate_hz / 2:
        raise InputError(
            f"the carrier lies {if_hz / 1e6:g} MHz from the centre, outside the recording's "
            f"{rate_hz / 1e6:g} MHz: check --if, --rate and the metadata's centre frequency"
        )
    return if_hz


def _decimation(found: list[Dataset], rate_hz: float) -> int:
    highest_hz = min(dataset.highest_rate_hz or rate_hz for dataset in found)
    decimation = math.ceil(rate_hz / highest_hz)
    if decimation > 1:
        _log.info("the samples are filtered and read at %g Msps", rate_hz / decimation / 1e6)
    return decimation


def _part(dataset: Dataset, layout: Format, channels: int | None, skip_bytes: int) -> Part:
    path = dataset.path
    if channels is None:
        channels = 1 if dataset.channels is None else dataset.channels
    channels = check_count(f"the channels of {path}", channels, 1, MAX_CHANNELS)
    if path == STANDARD_INPUT or not path.is_file():
        return Part(dataset, layout, channels, skip_bytes, samples=None)
    if not os.access(path, os.R_OK):
        raise InputError(f"cannot read {path}: permission denied")
    if dataset.has_header:  # the user counts from the start of the file, header and all
        skip_bytes = max(skip_bytes - dataset.offset, 0)
    size = path.stat().st_size if dataset.size is None else dataset.size
    samples, spare = layout.samples_in(size - skip_bytes, channels)
    if samples <= 0:
        where = " after the skipped bytes" if skip_bytes else ""
        raise InputError(f"{path} holds no samples{where}")
    if spare:
        _log.warning(
            "%s ends %d bytes into a sample: it is truncated, or --format or --channels is wrong",
            path,
            spare,
        )
    return Part(dataset, layout, channels, skip_bytes, samples)
