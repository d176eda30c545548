"""Tables of positions and times, as people type them and spreadsheets save them.

`table_lines` splits each line into cells, `headings` says what a heading means, and `table_layout`
finds the columns. This module finds where the numbers start, and reads them.
"""

import csv
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from widelane.errors import InputError
from widelane.headings import ANGLES_ON_EARTH, AXES, TIME
from widelane.table_layout import SHOWN_CHARACTERS, Layout, find_layout, names_all, with_unit_column
from widelane.table_lines import SPACES, Line, is_number, stands_for_a_number

POSITIONS = AXES
TIMED_POSITIONS = (TIME, *AXES)
TIMED_PLACES = (TIME, *ANGLES_ON_EARTH, AXES[-1])

_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?P<mark>[.,])\d{3}")  # such as 1,234


@contextmanager
def table_text(path: str | os.PathLike[str]) -> Iterator[str]:
    """The text of a file. A ValueError in the `with` block becomes an InputError that names it."""
    try:
        yield Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text") from error
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error


def parse_table(text: str, quantities: tuple[str, ...]) -> np.ndarray:
    """Read a table as [row, quantity], in seconds and in metres east, north and up.

    Args:
        text: The whole table.
        quantities: POSITIONS, TIMED_POSITIONS or TIMED_PLACES, whose angles are in degrees.
            Columns are taken by their headings, or without any in this order.
    """
    texts = text.replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ").splitlines()
    above, first_row = _find_first_row(texts, quantities)
    if first_row is None:
        return np.empty((0, len(quantities)))
    layout = find_layout(above, first_row, quantities)
    lines = _lines_of_numbers(texts, first_row.number, layout)
    rows = [_wanted_cells(line, layout) for line in lines]
    _check_decimal_marks(lines, rows)

    scales = [column.scale() for column in with_unit_column(layout, lines)]
    table = np.array([[float(cell.replace(",", ".")) for cell in row] for row in rows])
    with np.errstate(over="ignore"):
        # Dividing by 100 is correctly rounded, which multiplying by 0.01 is not.
        table = table * [s.numerator for s in scales] / [s.denominator for s in scales]
    return table + 0.0  # which turns the -0 of a reversed axis into 0


def headings_of(text: str, quantities: tuple[str, ...]) -> list[str]:
    """The heading of each quantity, or none if the table does not head them all."""
    above, first_row = _find_first_row(text.splitlines(), quantities)
    if first_row is None or not any(names_all(line, quantities) for line in above):
        return []
    return [column.heading for column in find_layout(above, first_row, quantities).columns]


def _find_first_row(
    texts: list[str], quantities: tuple[str, ...]
) -> tuple[list[Line], Line | None]:
    """The lines that are not blank above the first row of numbers, and that row if there is one."""
    above: list[Line] = []
    heading_separator = None  # of the last line that headed every quantity
    for number, text in enumerate(texts, 1):
        line = Line.split(number, text, heading_separator)
        if _is_row(line, quantities, follows_a_heading=heading_separator is not None):
            return above, line
        if not line.is_comment and names_all(line, quantities):
            heading_separator = line.separator
        if line.filled:
            above.append(line)
    return above, None


def _is_row(line: Line, quantities: tuple[str, ...], *, follows_a_heading: bool) -> bool:
    """Whether a line is a row, even a faulty one, rather than a title or a heading."""
    if line.is_comment:
        return False
    pieces = line.without_remark().pieces
    if sum(map(stands_for_a_number, pieces)) > len(pieces) / 2:
        return True
    if names_all(line, quantities):
        return False
    # What is left is mostly text: a title, or a row with names and notes beside its numbers.
    numbers = sum(map(is_number, line.cells))
    has_enough_cells = len(line.cells) >= len(quantities)
    if has_enough_cells and numbers and follows_a_heading:
        return True
    if line.separator == SPACES:
        return False
    return numbers >= len(quantities) or (has_enough_cells and is_number(line.cells[0]))


def _lines_of_numbers(texts: list[str], first_number: int, layout: Layout) -> list[Line]:
    """The rows from line `first_number` on, without blank lines and comments."""
    heading = layout.heading
    separator = heading.separator if heading and layout.width else None
    lines = []
    for number, text in enumerate(texts[first_number - 1 :], first_number):
        line = Line.split(number, text, separator)
        repeats_the_heading = heading and line.cells == heading.cells  # as files do when joined
        if line.filled and not line.is_comment and not repeats_the_heading:
            lines.append(line)
    return lines


def _wanted_cells(line: Line, layout: Layout) -> list[str]:
    """One number for each column. A # starts a comment, unless the row needs what follows it."""
    most_cells = layout.width or len(layout.columns)
    for reading in (line.without_remark(), line):
        cells = _cells_by_column(reading, layout)
        row = [cells[column.index] for column in layout.columns if column.index < len(cells)]
        is_complete = len(row) == len(layout.columns) and all(map(is_number, row))
        if is_complete and len(cells) <= most_cells:
            return row
    *names, last = (column.quantity for column in layout.columns)
    raise InputError(
        f"line {line.number} is not numbers for {', '.join(names)} and {last}: "
        f"{line.text.strip()[:SHOWN_CHARACTERS]!r}"
    )


def _cells_by_column(line: Line, layout: Layout) -> list[str]:
    """The line's cells, without the empty ones that only come from its spacing."""
    if layout.width is not None:
        is_lined_up_by_tabs = line.separator == "\t" and len(line.filled) == layout.width
        return line.filled if is_lined_up_by_tabs else line.cells
    # With no other columns to count, margins and tabs that only line the numbers up are no cells.
    if len(line.filled) < len(layout.columns):
        return line.pieces
    if line.separator == "\t":
        return line.filled
    return line.cells[line.cells.index(line.filled[0]) :]


def _check_decimal_marks(lines: list[Line], rows: list[list[str]]) -> None:
    """Refuse a number such as 1,234 where its mark may group thousands.

    The mark is a decimal one if other numbers show that. It is in doubt if they show the other
    mark, or if it also separates the cells.
    """
    cells = [(line, cell) for line, row in zip(lines, rows) for cell in row]
    certain = [cell for _, cell in cells if not _MAYBE_THOUSANDS.fullmatch(cell)]
    decimal_marks = {mark for mark in ".," if any(mark in cell for cell in certain)}
    for line, cell in cells:
        match = _MAYBE_THOUSANDS.fullmatch(cell)
        if not match or match["mark"] in decimal_marks:
            continue
        if decimal_marks or match["mark"] == line.separator:
            raise InputError(
                f"line {line.number} has {cell}, whose mark may group thousands: write the "
                "numbers without grouping, and with one kind of decimal mark"
            )
