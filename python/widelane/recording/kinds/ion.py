"""Recordings that the ION GNSS SDR Metadata Standard describes: which streams, in which files."""

import logging
import re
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
_MOST_BYTES = 1 << 24
_HIGHEST_RATE_HZ = 65e6  # the GNSS receiver's; front ends for the whole of E5 sample faster
_LARGEST_COUNT = 2**32 - 1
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


@dataclass(frozen=True)
class _Candidate:
    """A band of a stream in a file."""

    band: _Band
    inverted: bool
    stream: Stream
    cycle_bytes: int
    block: Element
    file: Element
    path: Path


def is_ion(path: Path, head: bytes) -> bool:
    return path.suffix.lower() in _SUFFIXES or bool(_START.match(head))


def read_ion(path: Path, carrier_hz: float | None, if_hz: float | None) -> list[Dataset]:
    """A dataset for each antenna's stream of the band that holds the carrier."""
    try:
        with path.open("rb") as file:
            document = Document(file.read(_MOST_BYTES))
        candidates = [
            candidate
            for entry in _first_files(document, path)
            for candidate in _candidates(document, entry, path.parent)
        ]
        chosen = _choose(_wanted(candidates, path, carrier_hz, if_hz), path, carrier_hz)
        found = [_dataset(candidate, path) for candidate in chosen]
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path} cannot be read as ION metadata: {error}") from error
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
        if following := text(later[0], "url") if later else text(first, "next", ""):
            _log.warning("%s: the recording goes on in %s, which is not read", path, following)
    return firsts


def _candidates(document: Document, file: Element, folder: Path) -> list[_Candidate]:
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
            candidates.append(_Candidate(band, inverted, stream, cycle_bytes, block, file, path))
    return candidates


def _locate(url: str, folder: Path) -> Path:
    """Files are often moved with their metadata, away from the folder that it names."""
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
    width_hz = frequency_hz(element, "bandwidth", "0") or (rate_hz if is_complex else rate_hz / 2)
    zero_hz = centre_hz + translated_hz if inverted else centre_hz - translated_hz
    return _Band(centre_hz, width_hz, zero_hz, rate_hz, is_complex)


def _is_carrier(hertz: float) -> bool:
    return any(abs(hertz - carrier_hz) < 1 for carrier_hz in _CARRIERS_HZ)


def _wanted(
    candidates: list[_Candidate], path: Path, carrier_hz: float | None, if_hz: float | None
) -> list[_Candidate]:
    """Those whose band holds the carrier. A lone band also serves a user who gives the IF."""
    centres_hz = sorted({candidate.band.centre_hz for candidate in candidates})
    if len(centres_hz) == 1 and (carrier_hz is None or if_hz is not None):
        return candidates
    bands = ", ".join(f"{centre_hz / 1e6:.10g}" for centre_hz in centres_hz)
    if carrier_hz is None:
        raise InputError(f"{path} has bands around {bands} MHz: give the carrier to choose one")
    holding = [c for c in candidates if abs(carrier_hz - c.band.centre_hz) <= c.band.width_hz / 2]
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
        band, name = candidate.band, candidate.stream.name
        alike = (band.zero_hz, band.rate_hz) == (best.zero_hz, best.rate_hz)
        if not candidate.path.is_file():
            _log.info("stream %s is passed over, as %s does not exist", name, candidate.path)
        elif not alike or band.is_complex != best.is_complex:
            _log.info("stream %s is passed over, as it has another rate or IF", name)
        elif not any(candidate.stream is other.stream for other in chosen):
            chosen.append(candidate)
    return chosen


def _dataset(candidate: _Candidate, metadata: Path) -> Dataset:
    block, cycle_bytes = candidate.block, candidate.cycle_bytes
    header, footer, cycles = (
        count(block, tag, 0, _LARGEST_COUNT, "0") for tag in ("sizeheader", "sizefooter", "cycles")
    )
    offset = count(candidate.file, "offset", 0, 2**62, "0") + header
    left = max(candidate.path.stat().st_size - offset, 0)
    # A file may stop anywhere in a block, so what is short of a whole cycle is dropped.
    size = left - left % cycle_bytes
    blocks: tuple[Blocks, ...] = ()
    if cycles and (header or footer):  # without cycles, the file is one block
        payload = cycles * cycle_bytes
        stride = header + payload + footer
        whole, rest = divmod(left, stride)
        last = min(rest - rest % cycle_bytes, payload)
        runs = Blocks(offset, payload, stride, whole), Blocks(offset + whole * stride, last, stride)
        blocks, size = tuple(run for run in runs if run.count and run.size), whole * payload + last
    unix_s = time_s(candidate.file, "timestamp")
    return Dataset(
        candidate.path,
        offset,
        size,
        blocks,
        format=candidate.stream.sample_format(cycle_bytes, conjugate=candidate.inverted),
        rate_hz=candidate.band.rate_hz,
        highest_rate_hz=_HIGHEST_RATE_HZ,
        frequency_hz=candidate.band.zero_hz,
        captures=(Capture(0, unix_s=unix_s),) if unix_s else (),
        descriptions=(metadata,),
    )
