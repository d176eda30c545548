"""Turns file names and options into one checked description of a recording."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import Any

from widelane._errors import InputError, check_count, check_range
from widelane.recording._captures import as_datetime, find_gaps, unix_seconds
from widelane.recording._formats import Format
from widelane.recording._sigmf import Dataset, datasets

STANDARD_INPUT = Path("-")
MAX_CHANNELS = 1024
_GPS_EPOCH_S = 315_964_800  # an earlier date is a clock that was never set
_log = logging.getLogger("widelane")

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


@dataclass(frozen=True)
class Part:
    """One file's share of the channels."""

    path: Path
    offset: int
    channels: int
    samples: int | None  # unknown for a pipe


@dataclass(frozen=True)
class Recording:
    """Where samples lie and how to read them. `samples` is per channel, and None for a pipe.

    `gaps` lists the samples that follow a gap, each with the number missing before it. `clock_s` is
    the radio's clock at the first sample.
    """

    _parts: tuple[Part, ...]
    _format: Format
    rate_hz: float
    if_hz: float
    conjugate: bool
    start: datetime | None
    clock_s: Fraction | None
    gaps: tuple[tuple[int, int], ...]
    frequency_hz: float | None
    _descriptions: tuple[Path, ...]

    def starting_at(self, start: datetime) -> "Recording":
        """The same recording, its first sample taken at another time."""
        return replace(self, start=start, clock_s=unix_seconds(start))

    @property
    def paths(self) -> list[Path]:
        return [part.path for part in self._parts]

    @property
    def files(self) -> list[Path]:
        """Every file that the recording is made of: its metadata as well as its samples."""
        return list(dict.fromkeys([*self._descriptions, *self.paths]))

    @property
    def channels(self) -> int:
        return sum(part.channels for part in self._parts)

    @property
    def samples(self) -> int | None:
        return min((p.samples for p in self._parts if p.samples is not None), default=None)

    @property
    def sample_type(self) -> str:
        """The smaller of `sc16` and `fc32` that loses nothing."""
        return "sc16" if self._format.fits_sc16 and self.if_hz == 0 else "fc32"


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
    """Describe a SigMF recording, raw files (their channels side by side) or `-`.

    An argument overrides the metadata. `channels` counts those interleaved in each file. `if_hz` is
    the wanted carrier's offset after conjugation; it defaults to `carrier_hz` less the metadata's
    centre frequency.
    """
    names = [Path(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not names or Path() in names:
        raise InputError("no input file is named")
    found = [
        d for name in names for d in ([Dataset(name)] if name == STANDARD_INPUT else datasets(name))
    ]
    if len({dataset.path for dataset in found}) < len(found):
        _log.warning("a file is named more than once, so its channels repeat")
        if sum(dataset.path == STANDARD_INPUT for dataset in found) > 1:
            raise InputError("standard input can be read only once")

    def setting(given: Any, field: str, name: str) -> Any:
        values = {getattr(dataset, field) for dataset in found} - {None}
        if given is None and len(values) > 1:
            raise InputError(f"the recordings differ in {name}")
        return given if given is not None else next(iter(values), None)

    sample_format = setting(sample_format, "datatype", "sample format")
    rate_hz = setting(rate_hz, "rate_hz", "sample rate")
    if sample_format is None or rate_hz is None:
        missing = "sample format (--format)" if sample_format is None else "sample rate (--rate)"
        raise InputError(f"no metadata gives the {missing} of {names[0]}")
    layout = Format.parse(sample_format)
    rate_hz = check_range("the sample rate in Hz", rate_hz, 1, 1e11)

    if if_hz is None and carrier_hz is not None:
        centre_hz = setting(None, "frequency_hz", "centre frequency")
        if_hz = None if centre_hz is None else carrier_hz - centre_hz
    if if_hz is None and not layout.is_complex:
        raise InputError("real samples need their intermediate frequency (--if)")
    if_hz = check_range("the intermediate frequency in Hz", if_hz or 0.0, -1e11, 1e11)
    if layout.is_complex and abs(if_hz) > rate_hz / 2:
        raise InputError(
            f"the carrier lies {if_hz / 1e6:g} MHz from the centre, outside the recording's "
            f"{rate_hz / 1e6:g} MHz: check --if, --rate and core:frequency"
        )

    parts = tuple(_part(dataset, layout, channels, skip_bytes) for dataset in found)
    lengths = {part.samples for part in parts if part.samples is not None}
    if len(lengths) > 1:
        _log.warning(
            "the files differ in length (%d to %d samples), so reading stops with the shortest",
            min(lengths),
            max(lengths),
        )
    skipped = [8 * (skip_bytes or 0) // (layout.sample_bits * part.channels) for part in parts]
    times = [_times(dataset, rate_hz, first) for dataset, first in zip(found, skipped)]
    (unix_s, gaps), *others = times
    if any(other_gaps != gaps for _, other_gaps in others):
        raise InputError("the recordings differ in their gaps, so their channels would slip")
    clock_s = None if unix_s is None else max(unix_s + found[0].clock_offset_s, Fraction(0))
    start = as_datetime(unix_s) if unix_s is not None and _GPS_EPOCH_S <= unix_s < 2**33 else None
    descriptions = tuple(path for dataset in found for path in dataset.descriptions)
    centre_hz = found[0].frequency_hz
    return Recording(
        parts, layout, rate_hz, if_hz, bool(conjugate), start, clock_s, gaps, centre_hz, descriptions
    )


def _times(
    dataset: Dataset, rate_hz: float, skipped: int
) -> tuple[Fraction | None, tuple[tuple[int, int], ...]]:
    """The Unix time of the first sample read, and the gaps after it."""
    gaps = find_gaps(dataset.captures, rate_hz, dataset.path)
    unix_s = dataset.captures[0].unix_s if dataset.captures else None
    if unix_s is not None:
        passed = skipped + sum(missing for sample, missing in gaps if sample <= skipped)
        unix_s += (passed - dataset.captures[0].sample) / Fraction(rate_hz)
    return unix_s, tuple((sample - skipped, n) for sample, n in gaps if sample > skipped)


def _part(dataset: Dataset, layout: Format, channels: int | None, skip_bytes: int | None) -> Part:
    if channels is None:
        channels = 1 if dataset.channels is None else dataset.channels
    channels = check_count(f"the channels of {dataset.path}", channels, 1, MAX_CHANNELS)
    skip_bytes = check_count("the bytes to skip", skip_bytes or 0, 0, 2**62)
    path, offset = dataset.path, dataset.offset + skip_bytes
    if path == STANDARD_INPUT:
        return Part(path, offset, channels, None)
    if path.is_dir():
        raise InputError(f"{path} is a folder")
    if not os.access(path, os.R_OK):
        raise InputError(f"cannot read {path}: permission denied")
    if not path.is_file():
        return Part(path, offset, channels, None)
    size = (path.stat().st_size if dataset.size is None else dataset.size) - skip_bytes
    samples, spare_bits = divmod(8 * size, layout.sample_bits * channels)
    spare = spare_bits // 8
    if samples <= 0:
        raise InputError(
            f"{path} holds no samples" + (" after the skipped bytes" * (skip_bytes > 0))
        )
    if spare:
        _log.warning(
            "%s ends %d bytes into a sample: it is truncated, or --format or --channels is wrong",
            path,
            spare,
        )
    return Part(path, offset, channels, samples)
