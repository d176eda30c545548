"""The kinds of setting: a number, a count, and a choice of one name or of several."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from widelane.errors import InputError, check_choice, check_count, check_range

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


@dataclass(frozen=True, kw_only=True)
class Choices(Setting[Default]):
    """Some of the names in `choices`, joined by commas, or else the name `everything` alone."""

    choices: tuple[str, ...]
    everything: str

    def check(self, value: str) -> str:
        """Return the names in the order of `choices`, or raise InputError."""
        names = [name.strip().lower() for name in str(value).split(",")]
        if names == [self.everything]:
            return self.everything
        if unknown := [name for name in names if name not in self.choices]:
            raise InputError(
                f"{self.name} must be {self.everything}, or some of {', '.join(self.choices)} "
                f"joined by commas, not {unknown[0]!r}"
            )
        return ",".join(name for name in self.choices if name in names)
