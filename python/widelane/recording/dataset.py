"""What metadata of any kind says about one file of samples, and the share of it that is read."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from widelane.recording.captures import Capture
from widelane.recording.formats import Format
from widelane.recording.streams import Chunks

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
    """One file of samples. None stands for what the metadata does not give.

    Attributes:
        path: The file, or STANDARD_INPUT.
        offset: The byte at which the first sample lies.
        size: The bytes of samples, or None for the whole file.
        blocks: Where those bytes lie, if there are headers between them.
        has_header: The file describes itself, in the bytes before `offset`.
        datatype: The SigMF name of the sample format.
        format: Stands in place of `datatype`, for a packing that has no name.
        rate_hz: The sample rate.
        highest_rate_hz: The most that the receiver of its signals takes. Any more is decimated.
        channels: The number interleaved in the file.
        frequency_hz: The radio frequency that lies at 0 Hz.
        captures: The time of the first sample, and of each one after a gap.
        timed_to_the_sample: The times are the radio's, rather than a computer's at the moment
            when it opened the file. Only such files are aligned with each other.
        clock_offset_s: Added to a capture's time, it gives what the radio's clock showed.
        metadata_paths: The other files that this description came from.
        peeked: The bytes that were taken from a pipe to describe it.
        chunks: Starts the stream of its samples, if they cannot be read from `path` as they lie.
    """

    path: Path
    _: KW_ONLY
    offset: int = 0
    size: int | None = None
    blocks: tuple[Blocks, ...] = ()
    has_header: bool = False
    datatype: str | None = None
    format: Format | None = None
    rate_hz: float | None = None
    highest_rate_hz: float | None = None
    channels: int | None = None
    frequency_hz: float | None = None
    captures: tuple[Capture, ...] = ()
    timed_to_the_sample: bool = False
    clock_offset_s: int = 0
    metadata_paths: tuple[Path, ...] = ()
    peeked: bytes = b""
    chunks: Callable[[], Chunks] | None = None


@dataclass(frozen=True)
class Part:
    """One dataset's share of a recording's channels, with the user's options applied.

    Attributes:
        dataset: What the metadata says.
        format: How the samples are stored.
        channels: The number interleaved in the file.
        skip_bytes: What the user asked to pass over, counted from the first sample.
        samples: How many of each channel are to be read, or None for a pipe.
        early_samples: Passed over after the skipped bytes, because other parts start later.
    """

    dataset: Dataset
    format: Format
    channels: int
    skip_bytes: int
    samples: int | None
    early_samples: int = 0
