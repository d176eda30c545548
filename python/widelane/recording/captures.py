"""SigMF captures: when a recording starts, and where samples are missing from it."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

from widelane.recording.timeline import LONGEST_GAP_S

CLOCK_OFFSET_KEY = "widelane:rx_time_offset_s"  # added to a capture's time, it gives the radio's
_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DECIMALS = 12
_log = logging.getLogger("widelane")


def unix_seconds(moment: datetime) -> Fraction:
    moment = moment.replace(tzinfo=moment.tzinfo or UTC)
    return Fraction((moment - _UNIX_EPOCH) // timedelta(microseconds=1), 10**6)


def as_datetime(unix_s: Fraction) -> datetime:
    return _UNIX_EPOCH + timedelta(microseconds=round(unix_s * 10**6))


def format_time(unix_s: Fraction) -> str:
    """To a picosecond, since a microsecond is many samples."""
    whole, part = divmod(round(unix_s * 10**_DECIMALS), 10**_DECIMALS)
    decimals = f"{part:0{_DECIMALS}d}".rstrip("0").ljust(6, "0")
    return f"{as_datetime(Fraction(whole)):%Y-%m-%dT%H:%M:%S}.{decimals}Z"


@dataclass(frozen=True)
class Capture:
    """A sample of the file, with its time and its index in the radio's stream where known.

    `resolution_s` is the last digit of the time as it was written.
    """

    sample: int
    global_index: int | None = None
    unix_s: Fraction | None = None
    resolution_s: float = 0.0

    @classmethod
    def parse(cls, fields: Mapping[str, Any], first_index: int) -> "Capture":
        sample = int(fields.get("core:sample_start", first_index)) - first_index
        index = None
        if "core:global_index" in fields:
            index = int(fields["core:global_index"]) - first_index
        if "core:datetime" not in fields:
            return cls(sample, index)
        text = fields["core:datetime"].strip().upper()
        whole = datetime.fromisoformat(text).replace(microsecond=0)
        digits = match[1][:18] if (match := re.search(r"[.,](\d+)", text)) else ""
        unix_s = unix_seconds(whole) + Fraction(int(digits or 0), 10 ** len(digits))
        return cls(sample, index, unix_s, 10.0 ** -len(digits))

    @property
    def lost(self) -> int:
        """Samples missing before this one. SigMF takes an omitted index as `sample_start`."""
        return 0 if self.global_index is None else self.global_index - self.sample


def _missing_between(before: Capture, after: Capture, rate_hz: float) -> int:
    by_index = after.lost - before.lost
    both_counted = before.global_index is not None and after.global_index is not None
    if both_counted or before.unix_s is None or after.unix_s is None:
        return by_index
    held = after.sample - before.sample
    by_time = round((after.unix_s - before.unix_s) * Fraction(rate_hz)) - held
    # A time that was written down outweighs an index that was left out, beyond its rounding.
    rounding = max(before.resolution_s, after.resolution_s) * rate_hz
    return by_index if abs(by_time - by_index) < rounding else by_time


def find_gaps(captures: Sequence[Capture], rate_hz: float, path: Path) -> list[tuple[int, int]]:
    """The samples of the file that follow a gap, each with the number missing before it."""
    gaps, unknown = [], 0
    # A later capture that gives neither an index nor a time just carries on the one before.
    placed = [c for c in captures[1:] if c.global_index is not None or c.unix_s is not None]
    for before, after in pairwise([*captures[:1], *placed]):
        missing = _missing_between(before, after, rate_hz)
        if 0 < missing <= LONGEST_GAP_S * rate_hz:
            gaps.append((after.sample, missing))
        elif missing:
            unknown += 1
    if unknown:
        _log.warning(
            "%s: %d of its captures do not follow within a day of the one before; they are read "
            "as if no sample were missing",
            path,
            unknown,
        )
    return gaps
