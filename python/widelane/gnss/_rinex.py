"""GPS ephemerides from RINEX 2 and 3 navigation files."""

import gzip
import math
import os
import zlib
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

from widelane._errors import InputError
from widelane.gnss._earth import Ionosphere
from widelane.gnss._ephemeris import Ephemeris
from widelane.gnss._signal import PRNS
from widelane.gnss._time import EPOCH, WEEK_S, nearest, utc_of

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


@dataclass(frozen=True)
class NavigationFile:
    ephemerides: list[Ephemeris]
    ionosphere: Ionosphere | None
    leap_s: int | None = None

    @property
    def middle_s(self) -> float:
        """The GPS time of the median ephemeris."""
        return sorted(ephemeris.toe for ephemeris in self.ephemerides)[len(self.ephemerides) // 2]

    def lacks(self, gps_s: float) -> str:
        return (
            f"the navigation file is of about {utc_of(self.middle_s):%Y-%m-%dT%H:%M}, and has no "
            f"healthy ephemeris within 4 hours of {utc_of(gps_s):%Y-%m-%dT%H:%M}"
        )


def read_navigation(path: str | os.PathLike[str]) -> NavigationFile:
    """Read a file, gzipped if its name says so. Other constellations' records are passed over."""
    opener: Any = gzip.open if Path(path).suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            first = file.readline(200)
            if "RINEX VERSION / TYPE" not in first or first[20:21] != "N":
                raise InputError(f"{path} is not a RINEX GPS or mixed navigation file")
            lines = [(n, line.rstrip()) for n, line in enumerate(file, 2) if line.strip()]
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from error
    version = first[:9].strip()
    if not version.startswith(("2", "3")):
        raise InputError(f"{path} is RINEX {version}; versions 2 and 3 are read")
    end = next((i for i, (_, line) in enumerate(lines) if "END OF HEADER" in line), len(lines))
    header, body = lines[:end], lines[end + 1 :]
    indent = 3 if version.startswith("2") else 4
    starts = [i for i, (_, line) in enumerate(body) if line[: indent - 1].strip()]

    terms, ephemerides, number = {}, [], 1
    try:
        for number, line in header:  # noqa: B007
            for name, old, new in (("alpha", "ION ALPHA", "GPSA"), ("beta", "ION BETA", "GPSB")):
                if line[60:].startswith(old) or (line.startswith(new) and "IONOSPHERIC" in line):
                    at = 5 if line.startswith(new) else 2
                    terms[name] = tuple(_number(line[at + 12 * i :][:12]) for i in range(4))
        for first_line, last_line in pairwise([*starts, len(body)]):
            number, line = body[first_line]
            if indent == 3 or line.startswith("G"):
                ephemerides.append(
                    _record([text for _, text in body[first_line:last_line]], indent)
                )
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path} is damaged at line {number}: {error}") from error
    ephemerides = [ephemeris for ephemeris in ephemerides if ephemeris.prn in PRNS]
    if not ephemerides:
        raise InputError(f"{path} holds no GPS ephemeris")
    return NavigationFile(ephemerides, Ionosphere(**terms) if len(terms) == 2 else None)


def _number(text: str) -> float:
    value = float(text.upper().replace("D", "E"))
    if not math.isfinite(value):
        raise ValueError(f"{text.strip()!r} is not a number")
    return value


def _record(lines: list[str], indent: int) -> Ephemeris:
    if len(lines) != 8:
        raise ValueError(f"the record has {len(lines)} lines, not 8")
    cells = [line[indent + _WIDTH * i :][:_WIDTH] for line in lines for i in range(4)]
    terms: dict[str, Any] = {n: _number(cell) for n, cell in zip(_TERMS, cells) if n != "-"}
    prn, year, month, day, hour, minute, second = map(
        float, lines[0][indent - 3 : indent + _WIDTH].split()
    )
    if year < 100:
        year += 1900 if year >= 80 else 2000
    clock = datetime(int(year), int(month), int(day), int(hour), int(minute), tzinfo=UTC)
    terms["toc"] = (clock - EPOCH).total_seconds() + second  # the file's dates are GPS time
    terms["toe"] = nearest(terms["toe"], WEEK_S, terms["toc"])
    if not (2530 <= terms["sqrt_a"] < 8192 and 0 <= terms["e"] < 0.5):
        raise ValueError("the orbit is impossible")
    return Ephemeris(prn=int(prn), **terms | {n: int(terms[n]) for n in ("iode", "iodc", "health")})
