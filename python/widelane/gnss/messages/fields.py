"""Frames of navigation messages, and their bit fields."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from widelane.gnss.orbits.atmosphere import Ionosphere
from widelane.gnss.orbits.ephemeris import Ephemeris
from widelane.gnss.orbits.time import WEEK_S, LeapSeconds, nearest

SEMICIRCLE = 3.1415926535898  # the standards' value
CRC_BITS, _CRC_POLYNOMIAL = 24, 0x1864CFB  # CRC-24Q, which all but LNAV use
_DAY_S = 86_400
_LEAP_WEEKS = 256  # LNAV sends eight bits of a leap second's week
_LEAP_NEWS_S = 2 * WEEK_S  # after a leap second, by when every satellite counts it as past


@dataclass(frozen=True)
class Frame:
    """A part of a navigation message that has passed its checks: a subframe or a message."""

    count: int  # of frames from the start of the week to the start of this one
    id: int  # says which layout `data` has
    data: int  # all its bits, with the first that was sent highest


class LeapTerms(NamedTuple):
    """The leap seconds' fields: IS-GPS-200, 20.3.3.5.2.4."""

    leap_s: int
    next_leap_s: int
    leap_week: int
    leap_day: int  # from 1; the change comes at its end, in UTC

    def dated(self, gps_s: float) -> LeapSeconds:
        """What they mean when they are sent at a time."""
        week = nearest(self.leap_week, _LEAP_WEEKS, gps_s / WEEK_S)
        change_s = week * WEEK_S + self.leap_day * _DAY_S + min(self.leap_s, self.next_leap_s)
        if abs(self.next_leap_s - self.leap_s) != 1 or gps_s > change_s + _LEAP_NEWS_S:
            return LeapSeconds(self.leap_s, self.leap_s)
        return LeapSeconds(self.leap_s, self.next_leap_s, change_s)

    @classmethod
    def among(cls, terms: Mapping[str, Any]) -> "LeapTerms":
        return cls(terms["leap_s"], terms["next_leap_s"], terms["leap_week"], terms["leap_day"])

    @classmethod
    def of(cls, leap: LeapSeconds, week: int) -> "LeapTerms":
        """The reverse of dated(), as sent in a week."""
        if leap.now == leap.later:
            return cls(leap.now, leap.now, week - 1, 7)
        leap_week, day = divmod(int(leap.change_s) // _DAY_S - 1, 7)
        return cls(leap.now, leap.later, leap_week, day + 1)


@dataclass(frozen=True)
class Decoded:
    """What a frame has made known. Most frames give nothing but their alert flag.

    Unless `has_whole_week`, an ephemeris is dated as if the week had never rolled over.
    """

    ephemeris: Ephemeris | None = None
    ionosphere: Ionosphere | None = None
    leap: LeapTerms | None = None
    alert: bool = False  # the signal may be worse than its accuracy says
    has_whole_week: bool = False


class Field(NamedTuple):
    """Where a value lies in a frame's data, and what one step of it is worth."""

    shift: int  # the bits that follow it
    length: int
    scale: float = 1
    signed: bool = False


class Term(NamedTuple):
    """A Field that has no place yet."""

    length: int
    scale: float = 1
    signed: bool = False


def signed(length: int, exponent: int) -> Term:
    """In two's complement, with a step of two to the `exponent`."""
    return Term(length, 2.0**exponent, signed=True)


def angle(length: int, exponent: int) -> Term:
    """Likewise in semicircles, which are read as radians."""
    return Term(length, SEMICIRCLE * 2.0**exponent, signed=True)


def in_order(bits: int, terms: Mapping[str, Term]) -> dict[str, Field]:
    """The layout of terms that follow each other from the start of so many bits."""
    layout = {}
    for name, term in terms.items():
        bits -= term.length
        layout[name] = Field(bits, *term)
    return layout


def crc_remainder(data: int) -> int:
    """Zero for data that end in their right CRC, and that CRC for data that end in zeros."""
    while (excess := data.bit_length() - CRC_BITS - 1) >= 0:
        data ^= _CRC_POLYNOMIAL << excess
    return data


def int_to_bits(data: int, length: int) -> np.ndarray:
    """In the order in which they are sent."""
    return np.frombuffer(f"{data:0{length}b}".encode(), np.uint8) - np.uint8(ord("0"))


def bits_to_int(bits: np.ndarray) -> int:
    """The reverse of int_to_bits()."""
    return int.from_bytes(np.packbits(bits).tobytes()) >> (-len(bits) % 8)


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
