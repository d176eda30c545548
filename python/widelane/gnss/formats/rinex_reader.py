"""GPS ephemerides from RINEX 2, 3 and 4 navigation files."""

import bz2
import gzip
import io
import logging
import lzma
import math
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TextIO

from widelane.errors import InputError
from widelane.gnss.orbits.atmosphere import Ionosphere
from widelane.gnss.orbits.ephemeris import Ephemeris
from widelane.gnss.orbits.navigation_file import NavigationFile
from widelane.gnss.orbits.time import EPOCH, WEEK_S, nearest
from widelane.gnss.signals.identity import PRNS_OF, System

# A record's values, four to a line; the first is the place of the epoch.
_TERMS = """
    -     af0     af1     af2
    iode  crs     delta_n m0
    cuc   e       cus     sqrt_a
    toe   cic     omega0  cis
    i0    crc     omega   omega_dot
    idot  -       -       -
    accuracy_m health tgd iodc
""".split()  # noqa: SIM905
_WIDTH = 19
_RECORD_LINES = 8
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open, b"BZh": bz2.open}
_UNREAD_PACKING = {b"\x1f\x9d": "compress (.Z)", b"PK\x03\x04": "zip", b"\x28\xb5\x2f\xfd": "zstd"}
_LOST = "\0"  # a line that stands for bytes which a crash left as zeros
_log = logging.getLogger("widelane")

_Lines = list[tuple[int, str]]  # each with its number in the file


def read_navigation(path: str | os.PathLike[str]) -> NavigationFile:
    """Read a file, which may be compressed. Damaged records are skipped with a warning.

    Other constellations' records are passed over, and so are GPS messages other than LNAV.
    """
    contents = _Contents()
    version, lines = _read_lines(Path(path), contents)
    end = next((i for i, (_, line) in enumerate(lines) if "END OF HEADER" in line), len(lines))
    for number, line in lines[:end]:
        with contents.skipping_damage(number):
            contents.read_header_line(line)
    label = ""  # in version 4, the line before a record says what kind it is
    for number, record in _records(lines[end + 1 :], version):
        with contents.skipping_damage(number):
            contents.read_record(record, version, label)
        label = record[0]

    if not contents.ephemerides:
        if contents.damage:
            raise InputError(f"{path} is damaged at {contents.damage[0]}")
        raise InputError(f"{path} holds no GPS ephemeris")
    if contents.damage:
        _log.warning(
            "%s: %d good ephemerides are read, and damage is skipped in %s at %s",
            path,
            len(contents.ephemerides),
            "one place," if len(contents.damage) == 1 else f"{len(contents.damage)} places, first",
            contents.damage[0],
        )
    ionosphere = Ionosphere(**contents.klobuchar) if len(contents.klobuchar) == 2 else None
    return NavigationFile(contents.ephemerides, ionosphere, contents.leap_s)


class _Contents:
    """What has been read so far. `damage` gives the line and the fault of each part skipped."""

    def __init__(self) -> None:
        self.ephemerides: list[Ephemeris] = []
        self.klobuchar: dict[str, tuple[float, ...]] = {}
        self.leap_s: int | None = None
        self.damage: list[str] = []

    @contextmanager
    def skipping_damage(self, number: int) -> Iterator[None]:
        try:
            yield
        except (ValueError, OverflowError) as error:
            self.damage.append(f"line {number}: {error}")

    def read_header_line(self, line: str) -> None:
        label = line[60:]
        if label.startswith("LEAP SECONDS") and line[24:27] != "BDS":
            self.leap_s = int(line[:6])
        for name, old, new in (("alpha", "ION ALPHA", "GPSA"), ("beta", "ION BETA", "GPSB")):
            if label.startswith(old) or (line.startswith(new) and "IONOSPHERIC" in line):
                at = 5 if line.startswith(new) else 2
                self.klobuchar[name] = tuple(_number(line[at + 12 * i :][:12]) for i in range(4))

    def read_record(self, lines: list[str], version: int, label: str) -> None:
        first = lines[0]
        if first == _LOST:
            raise ValueError("its bytes are zeros")
        if version == 4 and re.match(r"> ION G.. (LNAV|CNVX)", first):
            terms = [_term(cell) for cell in _cells(lines[1:], indent=4)[1:9]]
            if len(terms) < 8:
                raise ValueError("the ionosphere record is cut short")
            self.klobuchar = {"alpha": tuple(terms[:4]), "beta": tuple(terms[4:])}
            return
        if version > 2 and not re.match(r"[A-Z][ \d]\d |> ", first):
            raise ValueError("the record names no satellite")
        if version == 4 and _is_lnav_label(label) and not first.startswith("G"):
            raise ValueError("the record before it is missing")
        if version == 4 and _is_lnav_label(first) and len(lines) > 1:
            raise ValueError("the record has lost its first line")
        if version > 2 and not first.startswith("G"):
            return
        if version == 4 and not label.startswith("> EPH"):
            raise ValueError("the record does not say which message it is from")
        if version < 4 or _is_lnav_label(label):
            ephemeris = _record(lines, indent=3 if version == 2 else 4)
            if ephemeris.prn in PRNS_OF[System.GPS]:
                self.ephemerides.append(ephemeris)


def _is_lnav_label(line: str) -> bool:
    return bool(re.match(r"> EPH G.. LNAV", line))


def _read_lines(path: Path, contents: _Contents) -> tuple[int, _Lines]:
    """The major version, and the lines after the first that are not blank."""
    lines: _Lines = []
    try:
        with path.open("rb") as stored, _as_text(stored, path) as file:
            first = file.readline(200)
            if "RINEX VERSION / TYPE" not in first or first[20:21] != "N":
                raise InputError(f"{path} is not a RINEX GPS or mixed navigation file")
            for number, line in enumerate(file, 2):
                # Zeros swallow line ends too, and a good record may start right after them.
                pieces = re.sub(r"\0+", f"\n{_LOST}\n", line).split("\n")
                lines += [(number, piece.rstrip()) for piece in pieces if piece.strip()]
    except EOFError as error:
        if not lines:
            raise InputError(f"cannot read {path}: {error}") from error
        contents.damage.append(f"line {lines[-1][0]}: the compressed file is cut short")
    except (OSError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from error
    version = first[:9].strip()
    if not version.startswith(("2", "3", "4")):
        raise InputError(f"{path} is RINEX {version}; versions 2, 3 and 4 are read")
    return int(version[0]), lines


def _as_text(stored: io.BufferedReader, path: Path) -> TextIO:
    head = stored.peek(8)
    for signature, name in _UNREAD_PACKING.items():
        if head.startswith(signature):
            raise InputError(f"{path} is packed with {name}: unpack it first")
    unpacked = next((o(stored) for start, o in _OPENERS.items() if head.startswith(start)), stored)
    return io.TextIOWrapper(unpacked, encoding="utf-8-sig", errors="replace")


def _records(body: _Lines, version: int) -> list[tuple[int, list[str]]]:
    """Each record's first line number and its lines. All lines but the first are indented."""
    margin = 2 if version == 2 else 3
    records: list[tuple[int, list[str]]] = []
    for number, line in body:
        if line[:margin].strip() or not records:
            records.append((number, []))
        records[-1][1].append(line)
    return records


def _cells(lines: list[str], indent: int) -> list[str]:
    return [line[indent + _WIDTH * i :][:_WIDTH] for line in lines for i in range(4)]


def _term(cell: str) -> float:
    """A record's number. One that stops short of its field's end must have its whole exponent."""
    if len(cell) < _WIDTH and not re.search(r"[-+]\d\d$", cell):
        raise ValueError("a line of the record is cut short")
    return _number(cell)


def _number(text: str) -> float:
    try:
        value = float(text.upper().replace("D", "E"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{text.strip()!r} is not a number")
    return value


def _record(lines: list[str], indent: int) -> Ephemeris:
    if len(lines) != _RECORD_LINES:
        raise ValueError(f"the record has {len(lines)} lines, not {_RECORD_LINES}")
    cells = _cells(lines, indent)
    terms: dict[str, Any] = {n: _term(cell) for n, cell in zip(_TERMS, cells) if n != "-"}
    prn, year, month, day, hour, minute, second = map(
        float, lines[0][indent - 3 : indent + _WIDTH].split()
    )
    if year < 100:
        year += 1900 if year >= 80 else 2000
    clock = datetime(int(year), int(month), int(day), int(hour), int(minute), tzinfo=UTC)
    terms["toc"] = (clock - EPOCH).total_seconds() + second  # the file's dates are GPS time
    terms["toe"] = nearest(terms["toe"], WEEK_S, terms["toc"])
    if not (2530 <= terms["sqrt_a"] < 8192 and 0 <= terms["e"] < 0.5 and terms["i0"] != 0):
        raise ValueError("the orbit is impossible")
    return Ephemeris(prn=int(prn), **terms | {n: int(terms[n]) for n in ("iode", "iodc", "health")})
