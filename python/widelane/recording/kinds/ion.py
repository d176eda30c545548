"""Recordings that the ION GNSS SDR Metadata Standard describes: which streams, in which files."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from widelane.errors import InputError
from widelane.recording.captures import Capture
from widelane.recording.dataset import Blocks, Dataset
from widelane.recording.kinds.ion_layout import Stream, read_streams
from widelane.recording.kinds.ion_xml import Document, count, frequency_hz, text, time_s

_SUFFIXES = (".sdrx", ".smfx", ".xml")
_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml\s|metadata[\s>])")
_MOST_BYTES = 1 << 24  # of metadata that are read, in case a file of samples is taken for it
_HIGHEST_RATE_HZ = 65e6  # front ends for the whole of E5 sample faster, which gains no signal here
_LARGEST_COUNT = 2**32 - 1
_LARGEST_OFFSET = 2**62
# L1, B1I, E6, B3, L2, E5b, E5 and L5, which are whole multiples of 1.023 MHz.
_CARRIERS_HZ = [1_023_000 * n for n in (1540, 1526, 1250, 1240, 1200, 1180, 1165, 1150)]
_log = logging.getLogger("widelane")


@dataclass(frozen=True)
class _Band:
    """A band as one stream holds it. `zero_hz` is the radio frequency that lies at 0 Hz."""

    centre_hz: float
    width_hz: float
    zero_hz: float
    rate_hz: float
    is_complex: bool

    def holds(self, carrier_hz: float) -> bool:
        return abs(carrier_hz - self.centre_hz) <= self.width_hz / 2

    def is_sampled_like(self, other: "_Band") -> bool:
        """Whether the two could be elements of one array."""
        return (
            self.zero_hz == other.zero_hz
            and self.rate_hz == other.rate_hz
            and self.is_complex == other.is_complex
        )


@dataclass(frozen=True)
class _Candidate:
    """A band of a stream in a file, which may be the one to read.

    Attributes:
        band: Its frequencies.
        inverted: Its spectrum is stored inverted.
        stream: The stream that holds it.
        cycle_bytes: The size of one cycle of the block's chunks.
        block: The <block> that the stream lies in.
        file: The <file> that the block lies in.
        path: Where that file was found, or else where it should be.
    """

    band: _Band
    inverted: bool
    stream: Stream
    cycle_bytes: int
    block: Element
    file: Element
    path: Path


def is_ion(path: Path, head: bytes) -> bool:
    return path.suffix.lower() in _SUFFIXES or bool(_START.match(head))


def ion_holds(path: Path, carrier_hz: float) -> bool:
    """Whether it has a stream of a band that holds the carrier, and that stream's file is there."""
    with _naming_faults(path):
        return any(
            each.band.holds(carrier_hz) and each.path.is_file() for each in _all_candidates(path)
        )


@contextmanager
def _naming_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path} cannot be read as ION metadata: {error}") from error


def _all_candidates(path: Path) -> list[_Candidate]:
    with path.open("rb") as file:
        document = Document(file.read(_MOST_BYTES))
    entries = _first_files(document, path)
    return [each for entry in entries for each in _candidates(document, entry, path.parent)]


def read_ion(path: Path, carrier_hz: float | None, if_hz: float | None) -> list[Dataset]:
    """A dataset for each antenna's stream of the band that holds the carrier."""
    with _naming_faults(path):
        chosen = _choose(_wanted(_all_candidates(path), path, carrier_hz, if_hz), path, carrier_hz)
        found = [_dataset(candidate, path) for candidate in chosen]
    band = chosen[0].band
    _log.info(
        "%s: reading %s %s, %s samples at %g Msps of the band around %.10g MHz",
        path.name,
        "stream" if len(chosen) == 1 else "as elements the streams",
        ", ".join(candidate.stream.name for candidate in chosen),
        "complex" if band.is_complex else "real",
        band.rate_hz / 1e6,
        band.centre_hz / 1e6,
    )
    return found


def _first_files(document: Document, path: Path) -> list[Element]:
    """The earliest file of each lane. A lane's other files follow it in time."""
    lanes: dict[Element, list[Element]] = {}
    for file in document.definitions("file"):
        lanes.setdefault(document.children(file, "lane")[0], []).append(file)
    if not lanes:
        raise ValueError("it names no file of samples")
    firsts = []
    for files in lanes.values():
        first, *later = sorted(files, key=lambda file: time_s(file, "timestamp") or 0)
        firsts.append(first)
        following = text(later[0], "url") if later else text(first, "next", "")
        if following:
            _log.warning("%s: the recording goes on in %s, which is not read", path, following)
    return firsts


def _candidates(document: Document, file: Element, folder: Path) -> list[_Candidate]:
    """Every band of every stream in a file."""
    lane = document.children(file, "lane")[0]
    block, *other_blocks = document.children(lane, "block")
    if other_blocks:
        raise ValueError(f"lane {lane.get('id')!r} has several kinds of block, and one is read")
    systems = document.definitions("system")
    if len(systems) != 1:
        systems = document.children(lane, "system")
    base_hz = frequency_hz(systems[0], "freqbase")
    if base_hz <= 0:
        raise ValueError("<freqbase> must be above zero")
    streams, cycle_bytes = read_streams(document, block)
    path = _locate(text(file, "url"), folder)
    candidates = []
    for stream in streams:
        rate_hz = base_hz * count(stream.element, "ratefactor", 1, _LARGEST_COUNT)
        for element in document.children(stream.element, "band"):
            inverted = text(element, "inverted", "false").lower() in ("true", "1")
            band = _band(element, inverted, rate_hz, stream.is_complex)
            candidates.append(
                _Candidate(
                    band=band,
                    inverted=inverted,
                    stream=stream,
                    cycle_bytes=cycle_bytes,
                    block=block,
                    file=file,
                    path=path,
                )
            )
    return candidates


def _locate(url: str, folder: Path) -> Path:
    """Seek a file at its `url`, and then beside the metadata, with which it is often moved."""
    names = [name.replace("\\", "/") for name in (url, unquote(url.removeprefix("file://")))]
    beside = [folder / PureWindowsPath(name).name for name in names]
    places = [*(folder / name for name in names), *beside]
    return next((place for place in places if place.is_file()), beside[0])


def _band(element: Element, inverted: bool, rate_hz: float, is_complex: bool) -> _Band:
    centre_hz = frequency_hz(element, "centerfreq")
    translated_hz = frequency_hz(element, "translatedfreq", "0")
    if not _is_carrier(centre_hz) and _is_carrier(centre_hz + translated_hz):
        # The standard moves centerfreq to translatedfreq. But some of its own examples give the
        # tuner's frequency and the carrier's offset from it, which shows in their sum.
        centre_hz += translated_hz
    if is_complex:
        translated_hz -= round(translated_hz / rate_hz) * rate_hz  # its alias
    sampled_width_hz = rate_hz if is_complex else rate_hz / 2
    width_hz = frequency_hz(element, "bandwidth", "0") or sampled_width_hz
    zero_hz = centre_hz + translated_hz if inverted else centre_hz - translated_hz
    return _Band(
        centre_hz=centre_hz,
        width_hz=width_hz,
        zero_hz=zero_hz,
        rate_hz=rate_hz,
        is_complex=is_complex,
    )


def _is_carrier(hertz: float) -> bool:
    return any(abs(hertz - carrier_hz) < 1 for carrier_hz in _CARRIERS_HZ)


def _wanted(
    candidates: list[_Candidate], path: Path, carrier_hz: float | None, if_hz: float | None
) -> list[_Candidate]:
    """The candidates whose band holds the carrier. A lone band serves too if the IF is given."""
    centres_hz = sorted({candidate.band.centre_hz for candidate in candidates})
    if len(centres_hz) == 1 and (carrier_hz is None or if_hz is not None):
        return candidates
    bands = ", ".join(f"{centre_hz / 1e6:.10g}" for centre_hz in centres_hz)
    if carrier_hz is None:
        raise InputError(f"{path} has bands around {bands} MHz: give the carrier to choose one")
    holding = [candidate for candidate in candidates if candidate.band.holds(carrier_hz)]
    if not holding:
        raise InputError(
            f"no stream of {path} holds {carrier_hz / 1e6:.10g} MHz: it has {bands} MHz"
        )
    return holding


def _choose(wanted: list[_Candidate], path: Path, carrier_hz: float | None) -> list[_Candidate]:
    """The streams that are present and sampled alike, of the band that is centred best."""
    present = [candidate for candidate in wanted if candidate.path.is_file()]
    if not present:
        raise InputError(f"{wanted[0].path}, which holds the samples of {path}, does not exist")
    best = min(
        (candidate.band for candidate in present),
        key=lambda band: (abs(band.centre_hz - (carrier_hz or 0)), -band.rate_hz),
    )
    chosen: list[_Candidate] = []
    for candidate in wanted:
        name = candidate.stream.name
        if not candidate.path.is_file():
            _log.info("stream %s is passed over, as %s does not exist", name, candidate.path)
        elif not candidate.band.is_sampled_like(best):
            _log.info("stream %s is passed over, as it has another rate or IF", name)
        elif not any(candidate.stream is other.stream for other in chosen):
            chosen.append(candidate)
    return chosen


def _find_samples(candidate: _Candidate) -> tuple[int, int, tuple[Blocks, ...]]:
    """The `offset`, `size` and `blocks` of its dataset.

    A file may stop anywhere in a block, so what is short of a whole cycle is dropped.
    """
    block, cycle_bytes = candidate.block, candidate.cycle_bytes
    header_bytes, footer_bytes, cycles = (
        count(block, tag, 0, _LARGEST_COUNT, "0") for tag in ("sizeheader", "sizefooter", "cycles")
    )
    offset = count(candidate.file, "offset", 0, _LARGEST_OFFSET, "0") + header_bytes
    file_bytes = max(candidate.path.stat().st_size - offset, 0)
    is_one_block = cycles == 0
    if is_one_block or header_bytes == footer_bytes == 0:
        return offset, file_bytes - file_bytes % cycle_bytes, ()

    payload_bytes = cycles * cycle_bytes
    stride = header_bytes + payload_bytes + footer_bytes
    whole_blocks, rest = divmod(file_bytes, stride)
    last_bytes = min(rest - rest % cycle_bytes, payload_bytes)
    blocks = []
    if whole_blocks:
        blocks.append(Blocks(offset, payload_bytes, stride, count=whole_blocks))
    if last_bytes:
        blocks.append(Blocks(offset + whole_blocks * stride, last_bytes, stride))
    return offset, whole_blocks * payload_bytes + last_bytes, tuple(blocks)


def _dataset(candidate: _Candidate, metadata: Path) -> Dataset:
    offset, size, blocks = _find_samples(candidate)
    unix_s = time_s(candidate.file, "timestamp")
    return Dataset(
        candidate.path,
        offset=offset,
        size=size,
        blocks=blocks,
        format=candidate.stream.sample_format(candidate.cycle_bytes, conjugate=candidate.inverted),
        rate_hz=candidate.band.rate_hz,
        highest_rate_hz=_HIGHEST_RATE_HZ,
        frequency_hz=candidate.band.zero_hz,
        captures=(Capture(0, unix_s=unix_s),) if unix_s else (),
        metadata_paths=(metadata,),
    )
