"""What the headings of a table's columns mean: which axis, which way, and in which unit."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TypeVar

from widelane.errors import InputError

TIME = "time"
AXES = ("east", "north", "up")
ANGLES_ON_EARTH = ("latitude", "longitude")

_Meaning = TypeVar("_Meaning")


def _by_word(spellings: dict[str, _Meaning]) -> dict[str, _Meaning]:
    """Give each of the words in a key its own entry."""
    return {word: meaning for key, meaning in spellings.items() for word in key.split()}


def _metres(prefix: str) -> str:
    """Every spelling of the metre with that prefix."""
    return " ".join(prefix + word for word in ("metre", "metres", "meter", "meters"))


# Each unit in metres or in seconds.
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
_DEGREES = _by_word({"deg degree degrees °": Fraction(1)})
# These are not converted. They are known as units so that a line of them is not taken for a title.
_OTHER_LENGTHS = {
    "ft", "feet", "foot", "in", "inch", "inches", "yd", "yards",
    "wavelength", "wavelengths", "lambda", "λ",
}  # fmt: skip
_ANGLES = {"deg", "degrees", "°", "rad"}
_UNIT_WORDS = {*_LENGTHS, *_TIMES, *_OTHER_LENGTHS, *_ANGLES}
_GEOGRAPHIC = {"lat", "latitude", "lon", "long", "lng", "longitude"}
# Words that a heading may have beside its name and its unit, and that change nothing.
_FILLERS = {
    "pos", "position", "positions", "offset", "offsets", "coord", "coordinate", "coordinates",
    "axis", "local", "enu", "rel", "relative", "delta", "δ", "antenna", "ant", "element", "is",
    "gps", "utc", "unix", "stamp", "elapsed", "unit", "units", "and",
    "msl", "amsl", "hae", "ellipsoid", "ellipsoidal", "wgs84",
}  # fmt: skip


@dataclass(frozen=True)
class _Name:
    """What one word of a heading says.

    Attributes:
        quantity: TIME, or one of AXES.
        sign: -1 for a word such as "down", which reverses its axis.
        is_letter: True of x, y and z, which do not say which way they point.
        is_vague: It gives way to a plainer name for the same quantity.
    """

    quantity: str
    sign: int = 1
    is_letter: bool = False
    is_vague: bool = False


_NAMES = _by_word({
    "t time": _Name(TIME),
    "timestamp seconds": _Name(TIME, is_vague=True),
    "e east easting de": _Name("east"),
    "n north northing dn": _Name("north"),
    "u up du": _Name("up"),
    "west": _Name("east", sign=-1, is_vague=True),
    "south": _Name("north", sign=-1, is_vague=True),
    "down dd": _Name("up", sign=-1),
    "d": _Name("up", sign=-1, is_vague=True),
    "h height alt altitude elev elevation vertical": _Name("up", is_vague=True),
    "lat latitude": _Name("latitude"),
    "lon long lng longitude": _Name("longitude"),
    "x dx": _Name("east", is_letter=True),
    "y dy": _Name("north", is_letter=True),
    "z dz": _Name("up", is_letter=True),
})  # fmt: skip


@dataclass(frozen=True)
class Column:
    """A column that holds one of the quantities.

    Attributes:
        index: Its place in a row, from 0.
        heading: As it is written, or empty in a table without headings.
        name: What the heading names.
        unit: As it is written but in lower case, or empty if none is given.
        is_qualified: The heading has other words too, as "antenna_x" has.
    """

    index: int
    heading: str
    name: _Name
    unit: str = ""
    is_qualified: bool = False

    @property
    def quantity(self) -> str:
        return self.name.quantity

    @property
    def says_direction(self) -> bool:
        return bool(self.heading) and not self.name.is_letter

    @property
    def knows_unit(self) -> bool:
        return not self.unit or self.unit in _units_of(self.quantity)

    def check_unit(self) -> None:
        if not self.knows_unit:
            known = "s, ms, us or ns" if self.quantity == TIME else "m, cm, mm or km"
            if self.quantity in ANGLES_ON_EARTH:
                known = "degrees"
            raise InputError(
                f"the unit {self.unit!r} of the column {self.heading or self.quantity!r} is not "
                f"known: use {known}"
            )

    def scale(self) -> Fraction:
        """The factor that turns its numbers into seconds, or into metres east, north or up."""
        self.check_unit()
        return self.name.sign * _units_of(self.quantity).get(self.unit, Fraction(1))

    def would_change_in(self, unit: str) -> bool:
        """Whether that unit measures this quantity, and is not the metre or the second."""
        unit = unit.casefold()
        if self.quantity == TIME:
            measures_it = unit in _TIMES
        elif self.quantity in ANGLES_ON_EARTH:
            measures_it = unit in _ANGLES
        else:
            measures_it = unit not in _TIMES and unit not in _ANGLES
        return measures_it and _units_of(self.quantity).get(unit) != 1

    def in_unit(self, cell: str) -> "Column":
        """The same column, in the unit that a cell outside its heading gives."""
        stated = replace(self, unit=" ".join(words(cell)) or self.unit)
        if self.unit and stated.scale() != self.scale():
            raise InputError(f"the column {self.heading!r} is also said to be in {cell}")
        return stated


def _units_of(quantity: str) -> dict[str, Fraction]:
    if quantity in ANGLES_ON_EARTH:
        return _DEGREES
    return _TIMES if quantity == TIME else _LENGTHS


def words(cell: str) -> list[str]:
    """The words in lower case. "NorthCm", "north_cm" and "North (cm)" give the same two."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[a-z])(?=[A-Z][a-z])", " ", cell).casefold()
    return re.findall(r"[^\W_]+|[°′″'%]", spaced)


def is_unit(cell: str) -> bool:
    return " ".join(words(cell)) in _UNIT_WORDS


def is_geographic(cell: str) -> bool:
    return bool(_GEOGRAPHIC.intersection(words(cell)))


def unnamed_columns(quantities: tuple[str, ...]) -> list[Column]:
    """The columns of a table that has no headings, and so holds the quantities in order."""
    return [Column(index, "", _Name(quantity)) for index, quantity in enumerate(quantities)]


def named_columns(headings: list[str], quantities: tuple[str, ...]) -> list[Column]:
    """Every column whose heading names one of the quantities."""
    columns = [_column(index, heading) for index, heading in enumerate(headings)]
    return [column for column in columns if column and column.quantity in quantities]


def _column(index: int, heading: str) -> Column | None:
    """Read a heading as a name, a unit and fillers. None if it has no name that is known."""
    found = [part for word in words(heading) for part in _unglued(word)]
    names = [word for word in found if word in _NAMES]
    if not names:
        return None
    # In "x_north", it is north that says which way the axis points.
    name = min(names, key=lambda word: (_NAMES[word].is_vague, _NAMES[word].is_letter))
    letters = [word for word in names if _NAMES[word].is_letter]
    others = [word for word in found if word != name and word not in letters]
    unit = [word for word in others if word not in _FILLERS]
    if len(unit) > 1 and unit[0] == "in":  # "up in cm"; on its own, "in" is the inch
        unit = unit[1:]
    is_qualified = len(unit) < len(others)
    return Column(index, heading, _NAMES[name], " ".join(unit), is_qualified)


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
    columns = _without_stray_axes(named_columns(headings, quantities))
    rivals = {
        quantity: [column for column in columns if column.quantity == quantity]
        for quantity in quantities
    }
    missing = [quantity for quantity in quantities if not rivals[quantity]]
    if missing:
        present = ", ".join(heading for heading in headings if heading)
        problem = f"no column is headed {' or '.join(missing)}: it has {present}"
        if any(map(is_geographic, headings)) and TIME not in quantities:
            problem += ", but positions must be in a local frame"
        raise InputError(problem)
    chosen = [_best(rivals[quantity]) for quantity in quantities]
    # With z down, x is usually north; with z up, it is usually east.
    has_letters = any(column.name.is_letter for column in chosen)
    has_a_reversed_axis = any(column.name.sign < 0 for column in chosen)
    if has_letters and has_a_reversed_axis:
        raise InputError(
            f"the headings {', '.join(column.heading for column in chosen)} do not say which axis "
            "is north: name them east, north, and up or down"
        )
    return chosen


def _without_stray_axes(columns: list[Column]) -> list[Column]:
    """Keep one family of axes if it is whole: first east, north and up, and else x, y and z.

    That keeps out a stray from the other family, such as an index "n" beside x, y and z.
    """
    for is_letter in (False, True):
        family = [
            column
            for column in columns
            if column.quantity == TIME or column.name.is_letter == is_letter
        ]
        if {column.quantity for column in family if column.knows_unit} >= set(AXES):
            return family
    return columns


def _best(rivals: list[Column]) -> Column:
    """The least doubtful of the columns that name one quantity. A tie is refused."""

    def doubt(column: Column) -> tuple[bool, bool, bool]:
        # In "east_sigma", what was taken for a unit shows that it is some other quantity.
        is_other_quantity = not column.knows_unit and column.unit not in _UNIT_WORDS
        return is_other_quantity, column.name.is_vague, column.is_qualified

    best, *others = sorted(rivals, key=lambda column: (doubt(column), not column.knows_unit))
    if others and doubt(others[0]) == doubt(best) and others[0].knows_unit:
        raise InputError(
            f"the columns {best.heading!r} and {others[0].heading!r} both give {best.quantity}"
        )
    return best
