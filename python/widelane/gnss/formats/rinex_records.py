"""The record of a GPS ephemeris in a RINEX navigation file: RINEX 3.04, table A6.

Versions 2 and 4 have the same values in the same places. Text that is damaged raises ValueError.
"""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from widelane.gnss.orbits.ephemeris import USUAL_FIT_S, Ephemeris
from widelane.gnss.orbits.time import EPOCH, WEEK_S, nearest

# Each line's four cells, by their names in Ephemeris. None marks a cell that is not read.
_CELL_NAMES = (
    None, "af0", "af1", "af2",  # the first cell has the date
    "iode", "crs", "delta_n", "m0",
    "cuc", "e", "cus", "sqrt_a",
    "toe", "cic", "omega0", "cis",
    "i0", "crc", "omega", "omega_dot",
    "idot", None, None, None,
    "accuracy_m", "health", "tgd", "iodc",
)  # fmt: skip
_WHOLE_NUMBERS = ("iode", "iodc", "health")
_LINES = 8
_CELLS_PER_LINE, _CELL_WIDTH = 4, 19
INDENT = 4  # of every line's cells; the first line has its satellite there
VERSION_2_INDENT = 3  # as that has no letter for the system

_FIRST_YEAR = EPOCH.year  # of the century that two-digit years stand for
_FIT_CELL = 29  # in hours. It is often blank, or 0 for unknown, or the flag that LNAV sends.
_LONGEST_FIT_S = 146 * 3600.0
# What LNAV's fields can hold of an orbit that is clear of the Earth (IS-GPS-200, table 20-III).
_LEAST_SQRT_A, _SQRT_A_LIMIT = 2530, 8192
_ECCENTRICITY_LIMIT = 0.5


def calendar(gps_ms: float) -> datetime:
    """The date that RINEX gives a time. It is in GPS time, and so has no leap seconds."""
    return EPOCH + timedelta(milliseconds=gps_ms)


def write_ephemeris(ephemeris: Ephemeris, heard_ms: int) -> str:
    """The record of an ephemeris that was first received at the GPS time `heard_ms`."""
    e = ephemeris
    week, toe_in_week_s = divmod(e.toe, WEEK_S)
    l2_codes = l2_data_flag = 0  # the receiver does not keep these
    rows = (
        (e.af0, e.af1, e.af2),
        (e.iode, e.crs, e.delta_n, e.m0),
        (e.cuc, e.e, e.cus, e.sqrt_a),
        (toe_in_week_s, e.cic, e.omega0, e.cis),
        (e.i0, e.crc, e.omega, e.omega_dot),
        (e.idot, l2_codes, week, l2_data_flag),
        (e.accuracy_m, e.health, e.tgd, e.iodc),
        (heard_ms // 1000 - week * WEEK_S, e.fit_s / 3600),
    )
    first, *others = ("".join(f"{value:{_CELL_WIDTH}.12E}" for value in row) for row in rows)
    text = f"{e.satellite_id} {calendar(1000 * e.toc):%Y %m %d %H %M %S}{first}\n"
    return text + "".join(f"{'':{INDENT}}{line}\n" for line in others)


def read_ephemeris(lines: list[str], indent: int) -> Ephemeris:
    """The ephemeris in a record's lines, whose cells start at the column `indent`."""
    if len(lines) != _LINES:
        raise ValueError(f"the record has {len(lines)} lines, not {_LINES}")
    cells = split_cells(lines, indent)
    terms: dict[str, Any] = {
        name: read_cell(cell) for name, cell in zip(_CELL_NAMES, cells) if name
    }
    with suppress(ValueError):
        if USUAL_FIT_S < (fit_s := 3600 * read_cell(cells[_FIT_CELL])) <= _LONGEST_FIT_S:
            terms["fit_s"] = fit_s
    # The satellite's two digits come just before the space that precedes the date.
    number_and_date = lines[0][indent - 3 : indent + _CELL_WIDTH]
    prn, year, month, day, hour, minute, second = map(float, number_and_date.split())
    if year < 100:
        year = _FIRST_YEAR + (year - _FIRST_YEAR) % 100
    whole_minute = datetime(int(year), int(month), int(day), int(hour), int(minute), tzinfo=UTC)
    terms["toc"] = (whole_minute - EPOCH).total_seconds() + second  # the dates are GPS time
    terms["toe"] = nearest(terms["toe"], WEEK_S, terms["toc"])
    is_possible = (
        _LEAST_SQRT_A <= terms["sqrt_a"] < _SQRT_A_LIMIT
        and 0 <= terms["e"] < _ECCENTRICITY_LIMIT
        and terms["i0"] != 0
    )
    if not is_possible:
        raise ValueError("the orbit is impossible")
    for name in _WHOLE_NUMBERS:
        terms[name] = int(terms[name])
    return Ephemeris(prn=int(prn), **terms)


def split_cells(lines: list[str], indent: int) -> list[str]:
    """Four for each line. Those beyond the end of a line are short or empty."""
    starts = [indent + _CELL_WIDTH * index for index in range(_CELLS_PER_LINE)]
    return [line[start : start + _CELL_WIDTH] for line in lines for start in starts]


def read_cell(cell: str) -> float:
    """A record's number. One that stops short of its cell's end must have its whole exponent."""
    ends_in_exponent = re.search(r"[-+]\d\d$", cell)
    if len(cell) < _CELL_WIDTH and not ends_in_exponent:
        raise ValueError("a line of the record is cut short")
    return read_number(cell)


def read_number(text: str) -> float:
    """A finite number, whose exponent may be marked with Fortran's D."""
    try:
        value = float(text.upper().replace("D", "E"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{text.strip()!r} is not a number")
    return value
