"""GPS time, held as seconds since its epoch."""

import math
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from widelane.utc import as_utc

EPOCH = datetime(1980, 1, 6, tzinfo=UTC)
WEEK_S = 604_800
WEEK_MS = 1000 * WEEK_S
BEIDOU_BEHIND_S = 14  # GPS time less BeiDou's. Galileo and QZSS keep GPS's, to some nanoseconds.

# The months that began with one more leap second. A broadcast value takes precedence.
_LEAP_MONTHS = (
    (1981, 7), (1982, 7), (1983, 7), (1985, 7), (1988, 1), (1990, 1), (1991, 1), (1992, 7),
    (1993, 7), (1994, 7), (1996, 1), (1997, 7), (1999, 1), (2006, 1), (2009, 1), (2012, 7),
    (2015, 7), (2017, 1),
)  # fmt: skip


class LeapSeconds(NamedTuple):
    """GPS time less UTC as it is broadcast: `now`, and `later` from the GPS time `change_s` on."""

    now: int
    later: int
    change_s: float = math.inf

    def at(self, gps_s: float) -> int:
        return self.later if gps_s >= self.change_s else self.now


def leap_seconds(utc: datetime) -> int:
    """GPS time less UTC, by the table above."""
    return sum((utc.year, utc.month) >= month for month in _LEAP_MONTHS)


def gps_seconds(utc: datetime) -> float:
    """The seconds from the GPS epoch to a moment, leap seconds included."""
    utc = as_utc(utc)
    return (utc - EPOCH).total_seconds() + leap_seconds(utc)


def utc_of(gps_s: float, leap_s: int | None = None) -> datetime:
    """The reverse of gps_seconds(). A broadcast `leap_s` is used instead of the table."""
    unleaped = EPOCH + timedelta(seconds=gps_s)
    if leap_s is None:
        leap_s = leap_seconds(unleaped - timedelta(seconds=leap_seconds(unleaped)))
    return unleaped - timedelta(seconds=leap_s)


def nearest(value: float, period: float, reference: float) -> float:
    """`value` plus the multiple of `period` that brings it closest to `reference`."""
    return value + period * round((reference - value) / period)
