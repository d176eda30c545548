"""What metadata of any kind says about one file of samples, and the share of it that is read."""

from dataclasses import dataclass
from pathlib import Path

from widelane.recording.captures import Capture
from widelane.recording.formats import Format

STANDARD_INPUT = Path("-")


@dataclass(frozen=True)
class Blocks:
    """`count` stretches of `size` bytes of samples, `stride` bytes apart from `offset` on."""

    offset: int
    size: int
    stride: int
    count: int = 1


@dataclass(frozen=True)
class Dataset:
    """One file of samples. None stands for what the metadata does not give."""

    path: Path
    offset: int = 0  # of the first sample
    size: int | None = None  # the bytes of samples; None for the whole file
    blocks: tuple[Blocks, ...] = ()  # where those lie, if there are headers between them
    has_header: bool = False  # the file describes itself, in the bytes before `offset`
    datatype: str | None = None
    format: Format | None = None  # in place of a datatype, for a packing that has no name
    rate_hz: float | None = None
    highest_rate_hz: float | None = None  # that its signals' receiver takes
    channels: int | None = None
    frequency_hz: float | None = None
    captures: tuple[Capture, ...] = ()
    timed_to_the_sample: bool = False  # rather than by a computer's clock, as the file was opened
    clock_offset_s: int = 0
    descriptions: tuple[Path, ...] = ()  # the other files that its metadata came from
    peeked: bytes = b""  # what was taken from a pipe to describe it


@dataclass(frozen=True)
class Part:
    """One dataset's share of a recording's channels, with the user's options applied."""

    dataset: Dataset
    format: Format
    channels: int
    skip_bytes: int
    samples: int | None  # those to be read; unknown for a pipe
    early_samples: int = 0  # passed over after the skipped bytes, as other parts start later
