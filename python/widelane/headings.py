"""What the headings of a table's columns mean: which axis, which way, and in which unit."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TypeVar

from widelane.errors import InputError

TIME = "time"
AXES = ("east", "north", "up")


_Meaning = TypeVar("_Meaning")


def _by_word(spellings: dict[str, _Meaning]) -> dict[str, _Meaning]:
    """Give each of the words in a key its own entry."""
    return {word: meaning for key, meaning in spellings.items() for word in key.split()}


def _metres(prefix: str) -> str:
    return " ".join(prefix + word for word in ("metre", "metres", "meter", "meters"))


_LENGTHS = _by_word({
    "m " + _metres(""): Fraction(1),
    "cm " + _metres("centi"): Fraction(1, 100),
    "mm " + _metres("milli"): Fraction(1, 1000),
    "km " + _metres("kilo"): Fraction(1000),
})  # fmt: skip
_TIMES = _by_word({
    "s sec secs second seconds": Fraction(1),
    "ms msec millis millisecond milliseconds": Fraction(1, 10**3),
    "us μs usec microsecond microseconds": Fraction(1, 10**6),
    "ns nsec nanosecond nanoseconds": Fraction(1, 10**9),
})  # fmt: skip
# Not converted, but known for units so that a line of them is not taken for a title.
_OTHER_LENGTHS = {
    "ft", "feet", "foot", "in", "inch", "inches", "yd", "yards",
    "wavelength", "wavelengths", "lambda", "λ",
}  # fmt: skip
_ANGLES = {"deg", "degrees", "°", "rad"}
_UNIT_WORDS = {*_LENGTHS, *_TIMES, *_OTHER_LENGTHS, *_ANGLES}
_GEOGRAPHIC = {"lat", "latitude", "lon", "long", "lng", "longitude"}
_FILLERS = {
    "pos", "position", "positions", "offset", "offsets", "coord", "coordinate", "coordinates",
    "axis", "local", "enu", "rel", "relative", "delta", "δ", "antenna", "ant", "element", "is",
    "gps", "utc", "unix", "stamp", "elapsed", "unit", "units", "and",
}  # fmt: skip


@dataclass(frozen=True)
class _Name:
    quantity: str
    sign: int = 1
    is_letter: bool = False  # x, y or z, which do not say which way they point
    is_vague: bool = False  # gives way to a plainer name for the same quantity


_NAMES = _by_word({
    "t time": _Name(TIME),
    "timestamp seconds": _Name(TIME, is_vague=True),
    "e east easting de": _Name("east"),
    "n north northing dn": _Name("north"),
    "u up du": _Name("up"),
    "west": _Name("east", -1, is_vague=True),
    "south": _Name("north", -1, is_vague=True),
    "down dd": _Name("up", -1),
    "d": _Name("up", -1, is_vague=True),
    "h height alt altitude elev elevation vertical": _Name("up", is_vague=True),
    "x dx": _Name("east", is_letter=True),
    "y dy": _Name("north", is_letter=True),
    "z dz": _Name("up", is_letter=True),
})  # fmt: skip


@dataclass(frozen=True)
class Column:
    """A column that holds one of the quantities. `unit` is as written, in lower case, or empty."""

    index: int
    heading: str
    name: _Name
    unit: str = ""
    is_qualified: bool = False  # by other words, as "antenna_x" is

    @property
    def quantity(self) -> str:
        return self.name.quantity

    @property
    def says_direction(self) -> bool:
        return bool(self.heading) and not self.name.is_letter

    @property
    def knows_unit(self) -> bool:
        return not self.unit or self.unit in _units_of(self.quantity)

    def scale(self) -> Fraction:
        """What turns its numbers into seconds, or into metres east, north or up."""
        if not self.knows_unit:
            known = "s, ms, us or ns" if self.quantity == TIME else "m, cm, mm or km"
            raise InputError(
                f"the unit {self.unit!r} of the column {self.heading or self.quantity!r} is not "
                f"known: use {known}"
            )
        return self.name.sign * _units_of(self.quantity).get(self.unit, Fraction(1))

    def would_change_in(self, unit: str) -> bool:
        """Whether that unit measures this quantity, and is not the metre or the second."""
        unit = unit.casefold()
        measures_it = (unit in _TIMES) == (self.quantity == TIME)
        return measures_it and unit not in _ANGLES and _units_of(self.quantity).get(unit) != 1

    def in_unit(self, cell: str) -> "Column":
        """With the unit that a cell apart from the heading gives."""
        stated = replace(self, unit=" ".join(words(cell)) or self.unit)
        if self.unit and stated.scale() != self.scale():
            raise InputError(f"the column {self.heading!r} is also said to be in {cell}")
        return stated


def _units_of(quantity: str) -> dict[str, Fraction]:
    return _TIMES if quantity == TIME else _LENGTHS


def words(cell: str) -> list[str]:
    """In lower case: "NorthCm", "north_cm" and "North (cm)" give the same two."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[a-z])(?=[A-Z][a-z])", " ", cell).casefold()
    return re.findall(r"[^\W_]+|[°′″'%]", spaced)


def is_unit(cell: str) -> bool:
    return " ".join(words(cell)) in _UNIT_WORDS


def is_geographic(cell: str) -> bool:
    return bool(_GEOGRAPHIC.intersection(words(cell)))


def unnamed_columns(quantities: tuple[str, ...]) -> list[Column]:
    """Those of a table that has no headings."""
    return [Column(index, "", _Name(quantity)) for index, quantity in enumerate(quantities)]


def named_columns(headings: list[str], quantities: tuple[str, ...]) -> list[Column]:
    """Every column whose heading names one of the quantities."""
    columns = [_column(index, heading) for index, heading in enumerate(headings)]
    return [column for column in columns if column and column.quantity in quantities]


def _column(index: int, heading: str) -> Column | None:
    found = [part for word in words(heading) for part in _unglued(word)]
    named = [word for word in found if word in _NAMES]
    if not named:
        return None
    # In "x_north", it is north that says which way the axis points.
    word = min(named, key=lambda word: (_NAMES[word].is_vague, _NAMES[word].is_letter))
    name = _NAMES[word]
    rest = [w for w in found if w != word and not (w in _NAMES and _NAMES[w].is_letter)]
    unit = [w for w in rest if w not in _FILLERS]
    if len(unit) > 1 and unit[0] == "in":  # "up in cm"; on its own it is the inch
        unit = unit[1:]
    return Column(index, heading, name, " ".join(unit), is_qualified=len(unit) < len(rest))


def _unglued(word: str) -> list[str]:
    """Split a name from the unit or filler that it was run together with, as in "northcm"."""
    if word not in _NAMES and word not in _UNIT_WORDS:
        for at in range(1, len(word)):
            head, tail = word[:at], word[at:]
            if head in _NAMES and (tail in _units_of(_NAMES[head].quantity) or tail == "pos"):
                return [head, tail]
            if head == "pos" and tail in _NAMES:
                return [head, tail]
    return [word]


def choose_columns(headings: list[str], quantities: tuple[str, ...]) -> list[Column]:
    """The column of each quantity. A missing or doubtful one is refused by name."""
    columns = named_columns(headings, quantities)
    # A whole set of axes keeps out strays from the other, such as an index "n" beside x, y, z.
    for is_letter in (False, True):
        family = [c for c in columns if c.quantity == TIME or c.name.is_letter == is_letter]
        if {c.quantity for c in family if c.knows_unit} >= set(AXES):
            columns = family
            break
    missing = [q for q in quantities if not any(column.quantity == q for column in columns)]
    if missing:
        hint = (
            ", but positions must be in a local frame" if any(map(is_geographic, headings)) else ""
        )
        raise InputError(
            f"no column is headed {' or '.join(missing)}: it has "
            f"{', '.join(filter(None, headings))}{hint}"
        )
    chosen = [_best([column for column in columns if column.quantity == q]) for q in quantities]
    if any(c.name.is_letter for c in chosen) and any(c.name.sign < 0 for c in chosen):
        raise InputError(
            f"the headings {', '.join(c.heading for c in chosen)} do not say which axis is north: "
            "name them east, north, and up or down"
        )
    return chosen


def _best(columns: list[Column]) -> Column:
    def doubt(column: Column) -> tuple[bool, bool, bool]:
        is_other_quantity = not column.knows_unit and column.unit not in _UNIT_WORDS
        return is_other_quantity, column.name.is_vague, column.is_qualified

    first, *others = sorted(columns, key=lambda column: (doubt(column), not column.knows_unit))
    if others and doubt(others[0]) == doubt(first) and others[0].knows_unit:
        raise InputError(
            f"the columns {first.heading!r} and {others[0].heading!r} both give {first.quantity}"
        )
    return first
