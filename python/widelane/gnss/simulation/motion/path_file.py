"""Reads a path from a table of times and places, or from a log of NMEA sentences."""

import os
import re
from pathlib import Path

import numpy as np

from widelane.earth.position import Position
from widelane.errors import InputError
from widelane.gnss.simulation.motion.waypoints import Waypoints
from widelane.table_lines import Line, is_number
from widelane.tables import table_text

_GGA = re.compile(r"\$[A-Z]{2}GGA,[^$*\r\n]*\*[0-9A-Fa-f]{2}")
_DAY_S = 86_400
_LEAST_ECEF_M = 6e6  # a place this far from the origin is Earth-centred

_GEOGRAPHIC, _EARTH_CENTRED = ("time", "latitude", "longitude", "height"), ("time", "x", "y", "z")
_HEADINGS = {
    "time": ("t", "time", "seconds"),
    "latitude": ("lat", "latitude"),
    "longitude": ("lon", "long", "lng", "longitude"),
    "height": ("h", "height", "alt", "altitude"),
    "heading": ("heading", "yaw"),
    "x": ("x",),
    "y": ("y",),
    "z": ("z",),
}
_PLAIN_WORDS = {"s", "sec", "m", "deg", "degrees", "ecef"}  # they change nothing in a heading


def read_path(path: str | os.PathLike[str]) -> Waypoints:
    """Read the path of a moving array.

    Args:
        path: NMEA with GGA sentences, or a table whose columns are time, latitude, longitude and
            height, or time and Earth-centred x, y and z. A heading may follow either.
    """
    with table_text(path) as text:
        read = _from_nmea if "GGA," in text else _from_table
        return read(text, Path(path))


def _from_nmea(text: str, file: Path) -> Waypoints:
    """Sentences that are damaged or void, or that repeat a time, are passed over."""
    from pynmeagps import NMEAParseError, NMEAReader, NMEATypeError

    times_s: list[float] = []
    places_m = []
    for sentence in _GGA.findall(text):
        try:
            gga = NMEAReader.parse(sentence.encode())
        except (NMEAParseError, NMEATypeError):
            continue
        fields = [getattr(gga, name, "") for name in ("time", "lat", "lon", "alt", "quality")]
        if "" in fields or not gga.quality:
            continue
        when = gga.time
        time_s = 3600 * when.hour + 60 * when.minute + when.second + when.microsecond / 1e6
        if times_s:  # the sentences have no date
            time_s += _DAY_S * round((times_s[-1] - time_s) / _DAY_S)
        if not times_s or time_s != times_s[-1]:
            height_m = gga.alt + (getattr(gga, "sep", 0) or 0)
            times_s.append(time_s)
            places_m.append(Position(gga.lat, gga.lon, height_m).checked().ecef_m())
    if len(times_s) < 2:
        raise InputError("it has fewer than two GGA sentences with a fix and a right checksum")
    return Waypoints(times_s, places_m, file=file)


def _from_table(text: str, file: Path) -> Waypoints:
    texts = text.replace("\N{MINUS SIGN}", "-").splitlines()
    lines = [Line.split(number, each).without_remark() for number, each in enumerate(texts, 1)]
    rows = [line for line in lines if line.filled and not line.is_comment]
    while rows and not any(map(is_number, rows[0].cells)):
        rows.pop(0)
    if not rows:
        raise InputError("it has neither rows of numbers nor GGA sentences")
    above = [line for line in lines[: rows[0].number - 1] if line.filled]
    columns = _columns_by_heading(above) or _columns_in_order(rows[0])
    values = {name: [_number(row, at, name) for row in rows] for name, at in columns.items()}

    if "latitude" in values:
        places = zip(values["latitude"], values["longitude"], values["height"])
        places_m = np.array([Position(*place).checked().ecef_m() for place in places])
    else:
        places_m = np.column_stack([values[axis] for axis in "xyz"])
        if np.linalg.norm(places_m, axis=1).min() < _LEAST_ECEF_M:
            raise InputError("its x, y and z are not Earth-centred metres")
    return Waypoints(values["time"], places_m, values.get("heading"), file=file)


def _columns_by_heading(above: list[Line]) -> dict[str, int] | None:
    """Each quantity's column, from the lines above the rows. None if they are only comments."""
    for line in reversed(above):
        named: dict[str, int] = {}
        for index, cell in enumerate(line.cells):
            words = " ".join(w for w in re.findall("[a-z]+", cell.lower()) if w not in _PLAIN_WORDS)
            named |= {name: index for name, spellings in _HEADINGS.items() if words in spellings}
        for needed in (_GEOGRAPHIC, _EARTH_CENTRED):
            if named.keys() >= set(needed):
                return {name: named[name] for name in (*needed, "heading") if name in named}
        if len(named) > 1 or not line.is_comment:
            raise InputError(
                f"line {line.number} must head time, latitude, longitude and height, or time, x, y "
                "and z, in seconds, degrees and metres"
            )
    return None


def _columns_in_order(row: Line) -> dict[str, int]:
    if len(row.cells) not in (4, 5):
        raise InputError(f"line {row.number} has {len(row.cells)} values, and no heading above it")
    size = np.linalg.norm([_number(row, index, "place") for index in (1, 2, 3)])
    names = (*(_EARTH_CENTRED if size > _LEAST_ECEF_M else _GEOGRAPHIC), "heading")
    return {name: index for index, name in enumerate(names[: len(row.cells)])}


def _number(row: Line, index: int, name: str) -> float:
    if index >= len(row.cells) or not is_number(row.cells[index]):
        raise InputError(f"line {row.number} has no number for the {name}")
    return float(row.cells[index].replace(",", "."))
