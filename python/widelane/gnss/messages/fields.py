"""Frames of navigation messages, and their bit fields."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from widelane.gnss.orbits.atmosphere import Ionosphere
from widelane.gnss.orbits.ephemeris import Ephemeris

SEMICIRCLE = 3.1415926535898  # the standards' value


@dataclass(frozen=True)
class Frame:
    """A part of a navigation message that has passed its checks: a subframe or a message."""

    count: int  # of frames from the start of the week to the start of this one
    id: int  # says which layout `data` has
    data: int  # all its bits, with the first that was sent highest


@dataclass(frozen=True)
class Decoded:
    """What a frame has made known. Most frames complete none of these."""

    ephemeris: Ephemeris | None = None
    ionosphere: Ionosphere | None = None
    leap_s: int | None = None


class Field(NamedTuple):
    """Where a value lies in a frame's data, and what one step of it is worth."""

    shift: int  # the bits that follow it
    length: int
    scale: float = 1
    signed: bool = False


def unpack(layout: Mapping[str, Field], data: int) -> dict[str, Any]:
    """The values of a frame's fields, by name."""
    values = {}
    for name, field in layout.items():
        steps = (data >> field.shift) & ((1 << field.length) - 1)
        is_negative = field.signed and steps >> (field.length - 1)
        if is_negative:
            steps -= 1 << field.length
        values[name] = steps * field.scale
    return values


def pack(layout: Mapping[str, Field], values: Mapping[str, Any]) -> int:
    """The reverse of unpack(). Each value is rounded to its field's step, and wraps round."""
    data = 0
    for name, field in layout.items():
        # Dividing would turn a long integer into a float, and lose its low bits.
        steps = values[name] if field.scale == 1 else round(values[name] / field.scale)
        data += (steps % (1 << field.length)) << field.shift
    return data
