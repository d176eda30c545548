"""Tables of positions and times, as people type them and spreadsheets save them."""

import csv
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from widelane.errors import InputError
from widelane.headings import (
    AXES,
    TIME,
    Column,
    choose_columns,
    is_geographic,
    is_unit,
    named_columns,
    unnamed_columns,
    words,
)

POSITIONS = AXES
TIMED_POSITIONS = (TIME, *AXES)

_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's #REF! and the like
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# A decimal mark of the other kind shows that the first one groups thousands.
_GROUPED = re.compile(r"[-+]?\d{1,3}(?P<mark>[,.'])\d{3}((?P=mark)\d{3})*(?!(?P=mark))[.,]\d+")
_NO_NUMBER = re.compile(r"[-+]?(nan|inf)|#?n/?a|null|#.*[!?]", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_STATED_UNIT = re.compile(r"(?:\bin\s|\bunits?\W|[(\[])\s*([^\W\d_]+)\b(?!/)", re.IGNORECASE)
_OTHER_FRAME = re.compile(r"\b(NED|ECEF)\b")


@dataclass(frozen=True)
class _Line:
    """A line that is not blank. The text of a comment comes without its mark."""

    number: int
    text: str
    is_comment: bool
    separator: str
    cells: list[str]

    @classmethod
    def split(cls, number: int, text: str, usual: str | None = None) -> "_Line":
        """`usual` is the separator of the table's heading."""
        is_comment = bool(_COMMENT.match(text.lstrip()))
        if is_comment:
            text = text.lstrip().lstrip("# ")
        separator = _separator(text)
        cells = _split(text, separator)
        # A note in a row may hold any mark, so the heading's counts if it finds more cells.
        if usual and usual not in (separator, " ") and usual in text:
            as_usual = _split(text, usual)
            if len(as_usual) > len(cells) or len(cells) == 1:
                separator, cells = usual, as_usual
        return cls(number, text, is_comment, separator, cells)

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    def without_remark(self) -> "_Line":
        """Without a comment at its end."""
        mark = _COMMENT.search(self.text)
        if not mark:
            return self
        line = _Line.split(self.number, self.text[: mark.start()])
        return replace(line, is_comment=self.is_comment)


@dataclass(frozen=True)
class _Layout:
    """The wanted columns. `width` counts the headings, and is None if there are no others."""

    columns: list[Column]
    width: int | None = None
    heading: _Line | None = None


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
    """[row, quantity] in seconds and metres. `quantities` is POSITIONS or TIMED_POSITIONS.

    Columns are taken by their headings, or without any in the order of `quantities`.
    """
    numbered = enumerate(text.replace("−", "-").replace("\xa0", " ").splitlines(), 1)
    above: list[_Line] = []
    full_heading: _Line | None = None
    for number, content in numbered:
        first = _Line.split(number, content, full_heading.separator if full_heading else None)
        if _starts_the_numbers(first, full_heading is not None, quantities):
            break
        if not first.is_comment and _names_all(first, quantities):
            full_heading = first
        if first.filled:
            above.append(first)
    else:
        return np.empty((0, len(quantities)))

    layout = _layout(above, first, quantities)
    heading = layout.heading
    separator = heading.separator if heading and layout.width else None
    lines = [_Line.split(*each, separator) for each in [(first.number, first.text), *numbered]]
    lines = [line for line in lines if line.filled and not line.is_comment]
    if heading:  # files that were joined repeat it
        lines = [line for line in lines if line.cells != heading.cells]
    rows = [_row(line, layout) for line in lines]
    _check_decimal_marks(lines, rows)
    columns = _with_unit_column(layout, lines)
    scales = [column.scale() for column in columns]
    table = np.array([[float(cell.replace(",", ".")) for cell in row] for row in rows])
    with np.errstate(over="ignore"):
        # Adding zero turns the -0 of a reversed axis into 0.
        return table * [s.numerator for s in scales] / [s.denominator for s in scales] + 0.0


def _split(text: str, separator: str) -> list[str]:
    text = text.rstrip(" \t,;")
    if separator != "\t":
        text = text.replace("\t", " ")
    text = text.lstrip(" ,;" if separator == " " else " ")
    return list(
        map(_plain, next(csv.reader([text], delimiter=separator, skipinitialspace=True), []))
    )


def _plain(cell: str) -> str:
    """Without margins, and without the marks that group a number's digits."""
    cell = cell.strip()
    grouped = _GROUPED.fullmatch(cell)
    return cell.replace(grouped["mark"], "") if grouped else cell


def _separator(text: str) -> str:
    inner = re.sub(r'"[^"]*"', "quoted", text).strip(" \t,;")
    if ";" in inner:
        return ";"
    if "\t" in inner and not re.search(r",\s*\t", inner):
        return "\t"
    return "," if "," in inner else " "


def _starts_the_numbers(line: _Line, is_headed: bool, quantities: tuple[str, ...]) -> bool:
    """Whether a line is a row, even a faulty one, rather than a title or a heading."""
    if line.is_comment:
        return False
    cells = line.without_remark().filled
    pieces = [piece for cell in cells for piece in re.split(r",?\s+", cell)]
    numeric = [bool(_NUMBER.fullmatch(p) or _NO_NUMBER.fullmatch(p)) for p in pieces]
    if 2 * sum(numeric) > len(pieces):
        return True
    if _names_all(line, quantities):
        return False
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in line.cells)
    is_wide = len(line.cells) >= len(quantities)
    if is_wide and numbers and is_headed:
        return True
    if line.separator == " ":
        return False
    return numbers >= len(quantities) or (is_wide and bool(_NUMBER.fullmatch(line.cells[0])))


def _headings(line: _Line) -> list[str]:
    """Its cells. Where spaces separate them, a unit stays with the word before it."""
    return _words_with_units(line.cells) if line.separator == " " else line.cells


def _words_with_units(cells: list[str]) -> list[str]:
    joined: list[str] = []
    for cell in cells:
        if joined and (is_unit(cell) or cell.startswith(("(", "[", "/"))):
            joined[-1] += " " + cell
        else:
            joined.append(cell)
    return joined


def _named(line: _Line, quantities: tuple[str, ...]) -> set[str]:
    return {column.quantity for column in named_columns(_headings(line), quantities)}


def _names_all(line: _Line, quantities: tuple[str, ...]) -> bool:
    return len(_named(line, quantities)) == len(quantities)


def _is_heading(line: _Line, first: _Line, quantities: tuple[str, ...]) -> bool:
    """Whether a line above the numbers heads their columns, even if it names the wrong ones."""
    headings, named = _headings(line), _named(line, quantities)
    filled = [heading for heading in headings if heading]
    if len(named) == len(quantities):
        return True
    if len(filled) != len(first.filled) or all(map(is_unit, filled)):
        return False
    if len(named) > 1 or any(map(is_geographic, filled)):
        return True
    is_prose = any(len(_words_with_units(heading.split())) > 1 for heading in filled)
    return not (line.is_comment or line.separator == " " or is_prose)


def _layout(above: list[_Line], first: _Line, quantities: tuple[str, ...]) -> _Layout:
    """What the lines above the first row say about the columns."""
    first = first.without_remark() if len(first.without_remark().filled) > 2 else first
    candidates = []
    for line in above:
        # "Positions: east, north, up  # surveyed" has a heading within it.
        inner = _Line.split(line.number, line.without_remark().text.rpartition(": ")[2])
        inner = replace(inner, is_comment=line.is_comment)
        best = inner if _names_all(inner, quantities) else line
        if _is_heading(best, first, quantities):
            candidates.append(best)
    heading = max(
        candidates,
        key=lambda line: (not line.is_comment, len(_named(line, quantities)), line.number),
        default=None,
    )
    layout = (
        _headed(heading, first, quantities) if heading else _Layout(unnamed_columns(quantities))
    )
    notes = []
    for line in above:
        if heading and line.number == heading.number:
            continue
        if _is_row_of_units(line, heading):
            layout = _with_units(layout, line)
        else:
            notes.append(line)
    for line in notes:
        _check_note(line, layout.columns)
    return layout


def _headed(heading: _Line, first: _Line, quantities: tuple[str, ...]) -> _Layout:
    headings = _headings(heading)
    columns = choose_columns(headings, quantities)
    for column in columns:
        column.scale()  # which refuses an unknown unit
    lengths = sorted((c for c in columns if c.quantity != TIME), key=lambda c: c.index)
    last = lengths[-1]
    is_sentence = heading.is_comment or heading.separator == " " or "in" in words(last.heading)
    has_the_only_unit = abs(last.scale()) != 1 and not any(c.unit for c in lengths[:-1])
    if is_sentence and has_the_only_unit and " " in last.heading:
        raise InputError(
            f"{last.heading!r} may give the unit of one column or of all: give each its own"
        )
    has_others = sum(map(bool, headings)) > len(columns)
    if len(first.filled) > len(columns) or (has_others and not is_sentence):
        return _Layout(columns, len(headings), heading)
    # The rows hold nothing else, so only the order of the headings counts.
    order = sorted(column.index for column in columns)
    return _Layout([replace(c, index=order.index(c.index)) for c in columns], None, heading)


def _is_row_of_units(line: _Line, heading: _Line | None) -> bool:
    cells = [cell for cell in line.filled if words(cell)]
    if len(cells) > 1 and all(map(is_unit, cells)):
        return True
    if heading is None or line.number < heading.number or line.is_comment or not cells:
        return False
    is_tabular = line.separator != " " and line.separator == heading.separator
    return is_tabular or any(map(is_unit, cells[:1])) or 2 * sum(map(is_unit, cells)) > len(cells)


def _with_units(layout: _Layout, line: _Line) -> _Layout:
    cells = line.cells
    if len(line.filled) == len(layout.columns) and len(cells) != layout.width:
        places = sorted(column.index for column in layout.columns)
        units = dict(zip(places, line.filled))
    elif line.separator == " " and len(cells) != layout.width:
        raise InputError(f"line {line.number} does not give a unit for each column")
    else:
        units = dict(enumerate(cells))
    if not any(units.get(column.index) for column in layout.columns):
        raise InputError(f"line {line.number} has neither numbers nor units: {line.text[:80]!r}")
    return replace(layout, columns=[c.in_unit(units.get(c.index, "")) for c in layout.columns])


def _check_note(line: _Line, columns: list[Column]) -> None:
    """Refuse to guess whether a title's "in mm" or "NED" is about the columns."""
    for unit in filter(is_unit, _STATED_UNIT.findall(line.text)):
        for column in columns:
            if not column.unit and column.would_change_in(unit):
                raise InputError(
                    f"line {line.number} speaks of {unit}, but the column {column.quantity} gives "
                    "no unit: put each column's unit into its heading"
                )
    frame = _OTHER_FRAME.search(line.text)
    if frame and not all(column.says_direction for column in columns):
        raise InputError(
            f"line {line.number} speaks of {frame[0]}: head the columns east, north, and up or down"
        )


def _with_unit_column(layout: _Layout, lines: list[_Line]) -> list[Column]:
    """The columns, with the unit of length that a column headed "unit" gives."""
    columns = layout.columns
    if layout.heading is None or layout.width is None:
        return columns
    for index, heading in enumerate(_headings(layout.heading)):
        if words(heading) in (["unit"], ["units"]):
            cells = {cell for line in lines for cell in line.cells[index : index + 1]}
            for unit in sorted(filter(is_unit, cells)):
                columns = [c if c.quantity == TIME else c.in_unit(unit) for c in columns]
    return columns


def _row(line: _Line, layout: _Layout) -> list[str]:
    """The wanted cells of a line. A # starts a comment, unless the row needs what follows it."""
    for cells in (_cells(line.without_remark(), layout), _cells(line, layout)):
        row = [cells[column.index] for column in layout.columns if column.index < len(cells)]
        fits = len(cells) <= (layout.width or len(layout.columns))
        if fits and len(row) == len(layout.columns) and all(map(_NUMBER.fullmatch, row)):
            return row
    *names, last = (column.quantity for column in layout.columns)
    raise InputError(
        f"line {line.number} is not numbers for {', '.join(names)} and {last}: "
        f"{line.text.strip()[:80]!r}"
    )


def _cells(line: _Line, layout: _Layout) -> list[str]:
    if layout.width is not None:
        is_lined_up = line.separator == "\t" and len(line.filled) == layout.width
        return line.filled if is_lined_up else line.cells
    # With no other columns to count, margins and tabs that only line the numbers up are no cells.
    if len(line.filled) < len(layout.columns):
        return [piece for cell in line.filled for piece in re.split(r",?\s+", cell)]
    if line.separator == "\t" or not line.filled:
        return line.filled
    return line.cells[line.cells.index(line.filled[0]) :]


def _check_decimal_marks(lines: list[_Line], rows: list[list[str]]) -> None:
    """Refuse a number such as 1,234 where its mark may group thousands."""
    cells = [(line, cell) for line, row in zip(lines, rows) for cell in row]
    certain = [cell for _, cell in cells if not _MAYBE_THOUSANDS.fullmatch(cell)]
    decimal_marks = {mark for mark in ".," if any(mark in cell for cell in certain)}
    for line, cell in cells:
        match = _MAYBE_THOUSANDS.fullmatch(cell)
        if not match or match[1] in decimal_marks:
            continue
        if decimal_marks or match[1] == line.separator:
            raise InputError(
                f"line {line.number} has {cell}, whose mark may group thousands: write the "
                "numbers without grouping, and with one kind of decimal mark"
            )
