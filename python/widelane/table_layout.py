"""Works out a table's columns from what stands above its numbers.

That may be titles, comments, a heading and a row of units, in any number and order. Whatever could
be read in two ways is refused, since a wrong axis or unit would give a wrong result in silence.
"""

import re
from dataclasses import dataclass, replace

from widelane.errors import InputError
from widelane.headings import (
    TIME,
    Column,
    choose_columns,
    is_geographic,
    is_unit,
    named_columns,
    unnamed_columns,
    words,
)
from widelane.table_lines import SPACES, Line

# The word after "in", "unit" or a bracket, unless a slash follows it as in m/s.
_STATED_UNIT = re.compile(r"(?:\bin\s|\bunits?\W|[(\[])\s*([^\W\d_]+)\b(?!/)", re.IGNORECASE)
_OTHER_FRAME = re.compile(r"\b(NED|ECEF)\b")
_FEWEST_COLUMNS = 3  # east, north and up
SHOWN_CHARACTERS = 80  # of a line, in a message


@dataclass(frozen=True)
class Layout:
    """Where the wanted numbers lie in each row.

    Attributes:
        columns: The column of each wanted quantity, in the order in which they are wanted.
        width: How many columns are headed, or None if the rows hold only the wanted ones.
        heading: The line that heads them, if there is one.
    """

    columns: list[Column]
    width: int | None = None
    heading: Line | None = None


def find_layout(above: list[Line], first_row: Line, quantities: tuple[str, ...]) -> Layout:
    """The layout that the lines `above` the first row describe."""
    if len(first_row.without_remark().filled) >= _FEWEST_COLUMNS:
        first_row = first_row.without_remark()
    heading = _find_heading(above, first_row, quantities)
    if heading:
        layout = _headed_layout(heading, first_row, quantities)
    else:
        layout = Layout(unnamed_columns(quantities))
    notes = []
    for line in above:
        if heading and line.number == heading.number:
            continue
        if _is_row_of_units(line, heading):
            layout = _with_row_of_units(layout, line)
        else:
            notes.append(line)
    for line in notes:
        _check_note(line, layout.columns)
    return layout


def names_all(line: Line, quantities: tuple[str, ...]) -> bool:
    """Whether the line has a heading for every one of the quantities."""
    return len(_named_quantities(line, quantities)) == len(quantities)


def with_unit_column(layout: Layout, rows: list[Line]) -> list[Column]:
    """The layout's columns, with the unit of length that a column headed "unit" gives."""
    columns = layout.columns
    if layout.heading is None or layout.width is None:
        return columns
    for index, heading in enumerate(_headings(layout.heading)):
        if words(heading) in (["unit"], ["units"]):
            cells = {row.cells[index] for row in rows if index < len(row.cells)}
            for unit in sorted(filter(is_unit, cells)):  # a second, different unit is refused
                columns = [
                    column if column.quantity == TIME else column.in_unit(unit)
                    for column in columns
                ]
    return columns


def _headings(line: Line) -> list[str]:
    """Its cells. Where spaces separate them, a unit stays with the word before it."""
    return _words_with_units(line.cells) if line.separator == SPACES else line.cells


def _words_with_units(cells: list[str]) -> list[str]:
    joined: list[str] = []
    for cell in cells:
        if joined and (is_unit(cell) or cell.startswith(("(", "[", "/"))):
            joined[-1] += " " + cell
        else:
            joined.append(cell)
    return joined


def _named_quantities(line: Line, quantities: tuple[str, ...]) -> set[str]:
    return {column.quantity for column in named_columns(_headings(line), quantities)}


def _find_heading(above: list[Line], first_row: Line, quantities: tuple[str, ...]) -> Line | None:
    """Of several, it is the one that is no comment, then that names the most, then the last."""
    candidates = []
    for line in above:
        # "Positions: east, north, up  # surveyed" has a heading within it.
        after_colon = line.part(line.without_remark().text.rpartition(": ")[2])
        candidate = after_colon if names_all(after_colon, quantities) else line
        if _is_heading(candidate, first_row, quantities):
            candidates.append(candidate)

    def merit(line: Line) -> tuple[bool, int, int]:
        return not line.is_comment, len(_named_quantities(line, quantities)), line.number

    return max(candidates, key=merit, default=None)


def _is_heading(line: Line, first_row: Line, quantities: tuple[str, ...]) -> bool:
    """Whether a line above the numbers heads their columns, even if it names the wrong ones."""
    named = _named_quantities(line, quantities)
    if len(named) == len(quantities):
        return True
    headings = [heading for heading in _headings(line) if heading]
    if len(headings) != len(first_row.filled) or all(map(is_unit, headings)):
        return False
    if len(named) > 1 or any(map(is_geographic, headings)):
        return True
    is_prose = any(len(_words_with_units(heading.split())) > 1 for heading in headings)
    return not (line.is_comment or line.separator == SPACES or is_prose)


def _headed_layout(heading: Line, first_row: Line, quantities: tuple[str, ...]) -> Layout:
    headings = _headings(heading)
    columns = choose_columns(headings, quantities)
    for column in columns:
        column.check_unit()
    lengths = [column for column in columns if column.quantity != TIME]
    *earlier, last = sorted(lengths, key=lambda column: column.index)

    # In a sentence such as "east, north, up in cm", the unit may be meant for all three.
    is_sentence = heading.is_comment or heading.separator == SPACES or "in" in words(last.heading)
    has_the_only_unit = abs(last.scale()) != 1 and not any(column.unit for column in earlier)
    if is_sentence and has_the_only_unit and " " in last.heading:
        raise InputError(
            f"{last.heading!r} may give the unit of one column or of all: give each its own"
        )

    has_other_headings = len([each for each in headings if each]) > len(columns)
    has_other_cells = len(first_row.filled) > len(columns)
    if has_other_cells or (has_other_headings and not is_sentence):
        return Layout(columns, len(headings), heading)
    # The rows hold nothing else, so only the order of the headings counts.
    order = sorted(column.index for column in columns)
    renumbered = [replace(column, index=order.index(column.index)) for column in columns]
    return Layout(renumbered, width=None, heading=heading)


def _is_row_of_units(line: Line, heading: Line | None) -> bool:
    """Whether the line is meant to give units, even if some of them are unknown."""
    cells = [cell for cell in line.filled if words(cell)]  # a rule of dashes has none
    units = [cell for cell in cells if is_unit(cell)]
    if len(units) == len(cells) > 1:
        return True
    # A line with anything else in it counts only under a heading.
    if heading is None or line.number < heading.number or line.is_comment or not cells:
        return False
    is_tabular = line.separator != SPACES and line.separator == heading.separator
    return is_tabular or is_unit(cells[0]) or len(units) > len(cells) / 2


def _with_row_of_units(layout: Layout, line: Line) -> Layout:
    matches_the_heading = len(line.cells) == layout.width
    if len(line.filled) == len(layout.columns) and not matches_the_heading:
        # There is a unit for each wanted column, and none for the others.
        units = dict(zip(sorted(column.index for column in layout.columns), line.filled))
    elif line.separator == SPACES and not matches_the_heading:
        raise InputError(f"line {line.number} does not give a unit for each column")
    else:
        units = dict(enumerate(line.cells))
    if not any(units.get(column.index) for column in layout.columns):
        shown = line.text[:SHOWN_CHARACTERS]
        raise InputError(f"line {line.number} has neither numbers nor units: {shown!r}")
    columns = [column.in_unit(units.get(column.index, "")) for column in layout.columns]
    return replace(layout, columns=columns)


def _check_note(line: Line, columns: list[Column]) -> None:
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
