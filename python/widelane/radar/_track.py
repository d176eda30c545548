"""Where the antenna was, by time."""

import csv
import os
import re
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from widelane._errors import InputError
from widelane.radar._history import per_pulse

_COLUMNS = {
    "time_s": r"(t|time)(s|sec|seconds)?",
    "x_m": r"(x|e|east|easting)m?",
    "y_m": r"(y|n|north|northing)m?",
    "z_m": r"(z|u|up|height)m?",
}


class Track:
    """A cubic spline through positions [point, 3] in metres, at rising times in seconds."""

    def __init__(self, times_s: ArrayLike, positions_m: ArrayLike) -> None:
        count = np.size(times_s)
        if count < 2:
            raise InputError("a track needs two points or more")
        self.times_s = per_pulse("times", times_s, count)
        rising = np.diff(self.times_s) > 0
        if not rising.all():
            raise InputError(
                f"the times must rise, and do not after {self.times_s[rising.argmin()]}"
            )
        self._spline = CubicSpline(self.times_s, per_pulse("positions", positions_m, count, 3))

    def covers(self, times_s: np.ndarray) -> np.ndarray:
        return (times_s >= self.times_s[0]) & (times_s <= self.times_s[-1])

    def at(self, times_s: ArrayLike) -> np.ndarray:
        return self._spline(times_s)


def read_track(path: str | os.PathLike[str]) -> Track:
    """A CSV file with the columns time_s, x_m, y_m and z_m, by heading or else in that order."""
    try:
        table = np.array(_rows(Path(path).read_text(encoding="utf-8-sig"))).reshape(-1, 4)
        return Track(table[:, 0], table[:, 1:])
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text") from error
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error


def _rows(text: str) -> list[list[float]]:
    rows: list[list[float]] = []
    heading: list[str] = []
    order, width = [0, 1, 2, 3], 4
    for number, line in enumerate(text.splitlines(), 1):
        is_comment = bool(re.match(r"\s*#(?!N/A|[A-Z/0]+[!?])", line))  # not a spreadsheet's error
        line = line.lstrip(" #") if is_comment else line
        mark = next((mark for mark in ";\t," if mark in line), " ")
        cells = [
            c.strip()
            for c in next(csv.reader([line.strip(" ")], delimiter=mark, skipinitialspace=True), [])
        ]
        if not any(cells):
            continue
        # Beside another separator, a comma can only be a decimal mark.
        plain = [cell.replace("−", "-").replace(",", "," if mark == "," else ".") for cell in cells]
        numeric = [bool(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", c)) for c in plain]
        if is_comment or not (rows or numeric[0] or sum(numeric) > 1):
            is_prose = mark == " " and not (_order(cells) or re.search(r"(?i)\blat", line))
            if not (rows or is_prose or _order(heading)) and sum(map(bool, cells)) >= 4:
                heading = cells
            continue
        if heading and not rows:
            order, width = _order(heading), len(heading)
            if not order:
                raise InputError(
                    "the heading must name time_s, x_m, y_m and z_m (seconds, and metres in a "
                    f"local frame) once each, and has {', '.join(heading)}"
                )
        if any(cells[width:]) or not all(i < len(cells) and numeric[i] for i in order):
            raise InputError(f"line {number} is not a time and three coordinates: {line.strip()!r}")
        rows.append([float(plain[i]) for i in order])
    return rows


def _order(heading: list[str]) -> list[int]:
    """The four columns, or nothing."""
    names = [re.sub(r"[\W_]", "", cell).lower() for cell in heading]
    found = [[i for i, n in enumerate(names) if re.fullmatch(p, n)] for p in _COLUMNS.values()]
    return [one[0] for one in found] if all(len(one) == 1 for one in found) else []
