"""Ephemerides from RINEX 2, 3 and 4 navigation files."""

import bz2
import gzip
import io
import logging
import lzma
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from widelane.errors import InputError
from widelane.gnss.formats import rinex_records
from widelane.gnss.formats.rinex_records import INDENT, MESSAGES_OF, VERSION_2_INDENT
from widelane.gnss.orbits.atmosphere import Ionosphere
from widelane.gnss.orbits.ephemeris import Ephemeris
from widelane.gnss.orbits.navigation_file import NavigationFile
from widelane.gnss.signals.identity import PRNS_OF, System

# Kinds of packing, by the bytes with which a file starts.
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open, b"BZh": bz2.open}
_UNREAD_PACKING = {b"\x1f\x9d": "compress (.Z)", b"PK\x03\x04": "zip", b"\x28\xb5\x2f\xfd": "zstd"}

_LONGEST_FIRST_LINE = 200  # so that a file of another kind is refused without being read
_LABEL_COLUMN = 60  # of a line of the header
# The header's ionosphere terms: their name in Ionosphere, their label in version 2, and the word
# that starts their line in version 3.
_IONOSPHERE_LINES = (("alpha", "ION ALPHA", "GPSA"), ("beta", "ION BETA", "GPSB"))
_IONOSPHERE_TERMS, _IONOSPHERE_WIDTH = 4, 12  # in each of those lines

# In version 4, a line before each record says what kind it is.
_EPHEMERIS_LABEL = re.compile(r"> EPH ([GECJ]).. (\w+)")
_IONOSPHERE_LABEL = re.compile(r"> ION G.. (LNAV|CNVX)")
_SATELLITE_OR_LABEL = re.compile(r"[A-Z][ \d]\d |> ")

# These need a formula of their own, and send no B1C.
_STATIONARY_BEIDOU = {*range(1, 6), *range(59, 64)}
_LOST = "\0"  # a line that stands for bytes which a crash left as zeros
_log = logging.getLogger("widelane")


class _Line(NamedTuple):
    number: int  # in the file, from 1
    text: str


@dataclass
class _Record:
    """A line that starts in the margin, and the indented ones that follow it."""

    first_line_number: int
    lines: list[str]


def read_navigation(path: str | os.PathLike[str]) -> NavigationFile:
    """Read the orbits of a RINEX navigation file. Damaged records are skipped with a warning.

    Those of GPS, Galileo, BeiDou and QZSS are read, but for BeiDou's stationary satellites.

    Args:
        path: A file of version 2, 3 or 4, which may be compressed with gzip, bzip2 or xz.
    """
    contents = _Contents()
    version, lines = _read_lines(Path(path), contents)
    header, body = _split_header(lines)
    for line in header:
        with contents.skipping_damage(line.number):
            contents.read_header_line(line.text)
    previous = ""
    for record in _split_records(body, version):
        with contents.skipping_damage(record.first_line_number):
            contents.read_record(record.lines, version, previous)
        previous = record.lines[0]

    damage = contents.damage
    if not contents.ephemerides:
        if damage:
            raise InputError(f"{path} is damaged at {damage[0]}")
        raise InputError(f"{path} holds no ephemeris of GPS, Galileo, BeiDou or QZSS")
    if damage:
        _log.warning(
            "%s: %d good ephemerides are read, and damage is skipped in %s at %s",
            path,
            len(contents.ephemerides),
            "one place," if len(damage) == 1 else f"{len(damage)} places, first",
            damage[0],
        )
    return NavigationFile(contents.ephemerides, contents.ionosphere(), contents.leap_s)


class _Contents:
    """What has been read so far. `damage` gives the line and the fault of each part skipped."""

    def __init__(self) -> None:
        self.ephemerides: list[Ephemeris] = []
        self.leap_s: int | None = None
        self.damage: list[str] = []
        self._ionosphere_terms: dict[str, tuple[float, ...]] = {}

    def ionosphere(self) -> Ionosphere | None:
        terms = self._ionosphere_terms
        return Ionosphere(**terms) if terms.keys() == {"alpha", "beta"} else None

    @contextmanager
    def skipping_damage(self, line_number: int) -> Iterator[None]:
        try:
            yield
        except (ValueError, OverflowError) as error:
            self.damage.append(f"line {line_number}: {error}")

    def read_header_line(self, line: str) -> None:
        label = line[_LABEL_COLUMN:]
        is_of_beidou = line[24:27] == "BDS"  # whose time has fewer leap seconds
        if label.startswith("LEAP SECONDS") and not is_of_beidou:
            self.leap_s = int(line[:6])
        for name, version_2_label, version_3_word in _IONOSPHERE_LINES:
            if line.startswith(version_3_word) and "IONOSPHERIC" in line:
                self._ionosphere_terms[name] = _header_terms(line, indent=5)
            elif label.startswith(version_2_label):
                self._ionosphere_terms[name] = _header_terms(line, indent=2)

    def read_record(self, lines: list[str], version: int, previous: str) -> None:
        """`previous` is the first line of the record before, which in version 4 is the label."""
        first = lines[0]
        if first == _LOST:
            raise ValueError("its bytes are zeros")
        if version == 2:
            self._read_ephemeris(lines, VERSION_2_INDENT, System.GPS, "LNAV")
        elif not _SATELLITE_OR_LABEL.match(first):
            raise ValueError("the record names no satellite")
        elif version == 4:
            self._read_version_4(lines, label=previous)
        elif first[0] in MESSAGES_OF:
            system = System(first[0])
            self._read_ephemeris(lines, INDENT, system, MESSAGES_OF[system][0])

    def _read_version_4(self, lines: list[str], label: str) -> None:
        first, kind = lines[0], _kind_of(label)
        if _IONOSPHERE_LABEL.match(first):
            self._read_ionosphere(lines[1:])
        elif kind and not first.startswith(kind[0]):
            raise ValueError("the record before it is missing")
        elif _kind_of(first) and len(lines) > 1:
            raise ValueError("the record has lost its first line")
        elif first[0] in MESSAGES_OF and not label.startswith("> EPH"):
            raise ValueError("the record does not say which message it is from")
        elif kind:
            self._read_ephemeris(lines, INDENT, *kind)

    def _read_ionosphere(self, lines: list[str]) -> None:
        count = _IONOSPHERE_TERMS
        after_date = rinex_records.split_cells(lines, INDENT)[1:]
        terms = tuple(map(rinex_records.read_cell, after_date[: 2 * count]))
        if len(terms) < 2 * count:
            raise ValueError("the ionosphere record is cut short")
        self._ionosphere_terms = {"alpha": terms[:count], "beta": terms[count:]}

    def _read_ephemeris(self, lines: list[str], indent: int, system: System, message: str) -> None:
        if message == "D1" and int(lines[0][1:3]) in _STATIONARY_BEIDOU:
            return
        ephemeris = rinex_records.read_ephemeris(lines, indent, system, message)
        if ephemeris.prn in PRNS_OF[ephemeris.system]:
            self.ephemerides.append(ephemeris)


def _kind_of(label: str) -> tuple[System, str] | None:
    """The system and the message of the record after a label, if it is one that is read."""
    named = _EPHEMERIS_LABEL.match(label)
    if named and named[2] in MESSAGES_OF[System(named[1])]:
        return System(named[1]), named[2]
    return None


def _header_terms(line: str, *, indent: int) -> tuple[float, ...]:
    starts = [indent + _IONOSPHERE_WIDTH * index for index in range(_IONOSPHERE_TERMS)]
    return tuple(rinex_records.read_number(line[at : at + _IONOSPHERE_WIDTH]) for at in starts)


def _read_lines(path: Path, contents: _Contents) -> tuple[int, list[_Line]]:
    """The major version, and the lines after the first that are not blank."""
    lines: list[_Line] = []
    try:
        with path.open("rb") as stored, _as_text(stored, path) as file:
            first = file.readline(_LONGEST_FIRST_LINE)
            is_navigation = first[20:21] == "N"
            if "RINEX VERSION / TYPE" not in first or not is_navigation:
                raise InputError(f"{path} is not a RINEX GPS or mixed navigation file")
            for number, line in enumerate(file, 2):
                # Zeros swallow line ends too, and a good record may start right after them.
                pieces = re.sub(r"\0+", f"\n{_LOST}\n", line).split("\n")
                lines += [_Line(number, piece.rstrip()) for piece in pieces if piece.strip()]
    except EOFError as error:
        if not lines:
            raise InputError(f"cannot read {path}: {error}") from error
        contents.damage.append(f"line {lines[-1].number}: the compressed file is cut short")
    except (OSError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path}: {reason}") from error
    version = first[:9].strip()
    if not version.startswith(("2", "3", "4")):
        raise InputError(f"{path} is RINEX {version}; versions 2, 3 and 4 are read")
    return int(version[0]), lines


def _as_text(stored: io.BufferedReader, path: Path) -> TextIO:
    """The file, unpacked if its first bytes show that it is compressed."""
    head = stored.peek(8)
    for signature, name in _UNREAD_PACKING.items():
        if head.startswith(signature):
            raise InputError(f"{path} is packed with {name}: unpack it first")
    unpacked = stored
    for signature, opener in _OPENERS.items():
        if head.startswith(signature):
            unpacked = opener(stored)
    return io.TextIOWrapper(unpacked, encoding="utf-8-sig", errors="replace")


def _split_header(lines: list[_Line]) -> tuple[list[_Line], list[_Line]]:
    for index, line in enumerate(lines):
        if "END OF HEADER" in line.text:
            return lines[:index], lines[index + 1 :]
    return lines, []


def _split_records(body: list[_Line], version: int) -> list[_Record]:
    satellite_width = (VERSION_2_INDENT if version == 2 else INDENT) - 1
    records: list[_Record] = []
    for line in body:
        starts_in_margin = bool(line.text[:satellite_width].strip())
        if starts_in_margin or not records:
            records.append(_Record(line.number, []))
        records[-1].lines.append(line.text)
    return records
