"""The three kinds of setting: a number, a count, and a choice among names."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from widelane.errors import check_choice, check_count, check_range

Default = TypeVar("Default")


@dataclass(frozen=True, kw_only=True)
class Setting(Generic[Default]):
    """What every kind of setting has.

    Attributes:
        name: The argument of the engine and the block, and the id of the GRC parameter.
        description: What the setting does, in whole sentences. It is the command's help.
        default: None if the setting must be given, or if the engine works it out.
        unit: Such as "Hz", or empty for a pure number.
    """

    name: str
    description: str
    default: Default
    unit: str = ""


@dataclass(frozen=True, kw_only=True)
class Number(Setting[Default]):
    """A real number from `low` to `high`, both included."""

    low: float
    high: float

    def check(self, value: float) -> float:
        """Return `value` as a float, or raise InputError if it is out of range."""
        return check_range(self.name, value, self.low, self.high)


@dataclass(frozen=True, kw_only=True)
class Count(Setting[Default]):
    """A whole number from `low` to `high`, both included."""

    low: int
    high: int

    def check(self, value: float) -> int:
        """Return `value` as an int, or raise InputError if it is not whole or out of range."""
        return check_count(self.name, value, self.low, self.high)


@dataclass(frozen=True, kw_only=True)
class Choice(Setting[Default]):
    """One of the names in `choices`."""

    choices: tuple[str, ...]

    def check(self, value: str) -> str:
        """Return `value`, or raise InputError if it is none of the choices."""
        return check_choice(self.name, value, self.choices)
