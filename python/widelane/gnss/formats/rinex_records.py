"""The record of an ephemeris in a RINEX navigation file: RINEX 4.00, tables A9 to A22.

Versions 2 and 3 have the same values in the same places, for the messages that they can hold. Text
that is damaged raises ValueError.
"""

import math
import re
from contextlib import suppress
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from typing import Any

from widelane.gnss.messages import beidou, cnav
from widelane.gnss.orbits.atmosphere import Ionosphere
from widelane.gnss.orbits.ephemeris import (
    GALILEO_FIT_S,
    L5_MESSAGES,
    QZSS_FIT_S,
    UNKNOWN_ACCURACY_M,
    USUAL_FIT_S,
    Ephemeris,
    behind_gps_s,
)
from widelane.gnss.orbits.time import EPOCH, WEEK_S, nearest
from widelane.gnss.signals.identity import QZSS_RINEX_OFFSET, System

# Each line's four cells, by their names in Ephemeris or among its extras. The first has the date.
# A dash is a spare cell, and a name in capitals is worked out.
_ORBIT = "- af0 af1 af2 {} crs delta_n m0 cuc e cus sqrt_a {} cic omega0 cis i0 crc omega omega_dot"
_OF_GALILEO = (
    _ORBIT.format("iode", "toe") + " idot SOURCE WEEK - accuracy_m health bgd_e5a BGD_E5B SENT"
)
_CELLS = {
    "LNAV": _ORBIT.format("iode", "toe") + " idot L2 WEEK L2 accuracy_m health tgd iodc SENT FIT",
    "D1": _ORBIT.format("iode", "toe") + " idot - BEIDOU_WEEK - accuracy_m health tgd - SENT",
    "INAV": _OF_GALILEO,
    "FNAV": _OF_GALILEO,
    "CNAV": _ORBIT.format("a_dot", "predicted_s")
    + " idot delta_n_dot ned0 ned1 accuracy health tgd ned2 isc_l1 isc_l2c isc_l5i isc_l5"
    + " SENT predicted_week",
    "CNV1": _ORBIT.format("a_dot", "toe")
    + " idot delta_n_dot orbit_type predicted_s sisai_oe sisai_ocb sisai_oc1 sisai_oc2"
    + " isc_b1cd - tgd tgd_b2a sismai health integrity iodc SENT - - iode",
}
MESSAGES_OF = {  # the first is that of versions 2 and 3
    System.GPS: ("LNAV", "CNAV"),
    System.QZSS: ("LNAV", "CNAV"),
    System.GALILEO: ("INAV", "FNAV"),
    System.BEIDOU: ("D1", "CNV1"),
}
ONLY_IN_VERSION_4 = ("CNAV", "CNV1")
_FIELDS = {each.name: each.type for each in fields(Ephemeris)}
_MAY_BE_BLANK = ("isc_l1", "isc_l5")
_GALILEO_SOURCES = {"INAV": 0b1000000001, "FNAV": 0b0100000010}
_CELLS_PER_LINE, _CELL_WIDTH = 4, 19
INDENT = 4  # of every line's cells; the first line has its satellite there
VERSION_2_INDENT = 3  # as that has no letter for the system
_FIRST_YEAR = EPOCH.year  # of the century that two-digit years stand for
_LONGEST_FIT_S = 146 * 3600.0
# What LNAV's fields can hold of an orbit that is clear of the Earth (IS-GPS-200, table 20-III).
_LEAST_SQRT_A, _SQRT_A_LIMIT = 2530, 8192
_ECCENTRICITY_LIMIT = 0.5


def calendar(gps_ms: float) -> datetime:
    """The date that RINEX gives a time. It is in GPS time, and so has no leap seconds."""
    return EPOCH + timedelta(milliseconds=gps_ms)


def write_ephemeris(ephemeris: Ephemeris, heard_ms: int) -> str:
    """The record of an ephemeris that was first received at the GPS time `heard_ms`."""
    e, behind_s = ephemeris, behind_gps_s(ephemeris.system)
    week, is_qzss = (e.toe - behind_s) // WEEK_S, e.system == System.QZSS
    values: dict[str, Any] = {
        **dict.fromkeys(beidou.ACCURACY_TERMS, 0),  # or a whole line could be blank
        **e.extras,
        **vars(e),
        "toe": e.toe_in_week_s,
        "WEEK": week,
        "BEIDOU_WEEK": week - beidou.FIRST_WEEK,
        "SENT": heard_ms // 1000 - behind_s - week * WEEK_S,
        "FIT": int(e.fit_s > QZSS_FIT_S) if is_qzss else e.fit_s / 3600,
        "L2": 0,  # the receiver does not keep L2's codes and flag
        "SOURCE": _GALILEO_SOURCES.get(e.message),
        "BGD_E5B": 0 if e.message in L5_MESSAGES else e.tgd,
    }
    if e.system == System.GALILEO and e.accuracy_m >= UNKNOWN_ACCURACY_M:
        values["accuracy_m"] = -1
    cells = [
        f"{values[name]:{_CELL_WIDTH}.12E}" if name in values else " " * _CELL_WIDTH
        for name in _CELLS[e.message].split()
    ]
    cells[0] = f"{calendar(1000 * (e.toc - behind_s)):%Y %m %d %H %M %S}"
    first, *others = (
        "".join(cells[at : at + _CELLS_PER_LINE]) for at in range(0, len(cells), _CELLS_PER_LINE)
    )
    return f"{e.satellite_id} {first}\n" + "".join(f"{'':{INDENT}}{line}\n" for line in others)


def read_ephemeris(lines: list[str], indent: int, system: System, message: str) -> Ephemeris:
    """The ephemeris in a record's lines, whose cells start at the column `indent`."""
    names = _CELLS[message].split()
    if len(lines) != (count := math.ceil(len(names) / _CELLS_PER_LINE)):
        raise ValueError(f"the record has {len(lines)} lines, not {count}")
    cells = dict(zip(names, split_cells(lines, indent)))
    terms: dict[str, Any] = {"system": system, "message": message, "extras": {}}
    for name, cell in cells.items():
        is_optional = name in _MAY_BE_BLANK or (name == "tgd" and system == System.QZSS)
        if name in _FIELDS and (cell.strip() or not is_optional):
            terms[name] = _FIELDS[name](read_cell(cell))  # type: ignore[operator]
        elif name not in _FIELDS and name.islower() and cell.strip():
            terms["extras"][name] = read_cell(cell)

    # The satellite's two digits come just before the space that precedes the date.
    number_and_date = lines[0][indent - 3 : indent + _CELL_WIDTH]
    prn, year, month, day, hour, minute, second = map(float, number_and_date.split())
    if year < 100:
        year = _FIRST_YEAR + (year - _FIRST_YEAR) % 100
    whole_minute = datetime(int(year), int(month), int(day), int(hour), int(minute), tzinfo=UTC)
    toc = (whole_minute - EPOCH).total_seconds() + second  # in the system's own time
    terms["toc"] = toc + behind_gps_s(system)
    terms["toe"] = nearest(terms.get("toe", toc), WEEK_S, toc) + behind_gps_s(system)
    terms["prn"] = int(prn) + (QZSS_RINEX_OFFSET if system == System.QZSS else 0)

    is_possible = (
        _LEAST_SQRT_A <= terms["sqrt_a"] < _SQRT_A_LIMIT
        and 0 <= terms["e"] < _ECCENTRICITY_LIMIT
        and terms["i0"] != 0
    )
    if not is_possible:
        raise ValueError("the orbit is impossible")
    return Ephemeris(**terms | _own_terms(terms, cells))


def _own_terms(terms: dict[str, Any], cells: dict[str, str]) -> dict[str, Any]:
    """What each kind of record says in a way of its own."""
    system = terms["system"]
    if "accuracy" in cells:  # as an index
        accuracy_m = cnav.accuracy_m(int(read_cell(cells["accuracy"])))
        return {"accuracy_m": accuracy_m, "fit_s": cnav.FITS_S[system]}
    if system == System.GALILEO:
        is_fnav = int(read_cell(cells["SOURCE"])) & _GALILEO_SOURCES["FNAV"] != 0
        return {
            "message": "FNAV" if is_fnav else "INAV",
            "tgd": terms["bgd_e5a"] if is_fnav else read_cell(cells["BGD_E5B"]),
            "accuracy_m": terms["accuracy_m"] if terms["accuracy_m"] >= 0 else UNKNOWN_ACCURACY_M,
            "iodc": terms["iode"],
            "fit_s": GALILEO_FIT_S,
        }
    if system == System.QZSS:
        return {"fit_s": QZSS_FIT_S}
    # GPS's is in hours. It is often blank, or 0 for unknown, or the flag that LNAV sends.
    with suppress(ValueError):
        if USUAL_FIT_S < (fit_s := 3600 * read_cell(cells.get("FIT", ""))) <= _LONGEST_FIT_S:
            return {"fit_s": fit_s}
    return {}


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


def write_ionosphere(ionosphere: Ionosphere, heard_ms: int) -> str:
    """Version 4's record of GPS's model, table A32."""
    cells = [f"{calendar(heard_ms):%Y %m %d %H %M %S}"]
    cells += [f"{term:{_CELL_WIDTH}.12E}" for term in (*ionosphere.alpha, *ionosphere.beta)]
    starts = range(0, len(cells), _CELLS_PER_LINE)
    lines = (f"{'':{INDENT}}{''.join(cells[at : at + _CELLS_PER_LINE])}\n" for at in starts)
    return "> ION G   LNAV\n" + "".join(lines)
