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
_WRITTEN_DECIMALS = 12  # picoseconds
_FEWEST_DECIMALS = 6
_MOST_READ_DECIMALS = 18
_log = logging.getLogger("widelane")


def unix_seconds(moment: datetime) -> Fraction:
    """The exact Unix time of a moment, which without a zone is in UTC."""
    moment = moment.replace(tzinfo=moment.tzinfo or UTC)
    return Fraction((moment - _UNIX_EPOCH) // timedelta(microseconds=1), 10**6)


def as_datetime(unix_s: Fraction) -> datetime:
    """The moment in UTC, to the nearest microsecond."""
    return _UNIX_EPOCH + timedelta(microseconds=round(unix_s * 10**6))


def format_time(unix_s: Fraction) -> str:
    """ISO text to a picosecond, since a datetime's microsecond is many samples."""
    whole, part = divmod(round(unix_s * 10**_WRITTEN_DECIMALS), 10**_WRITTEN_DECIMALS)
    decimals = f"{part:0{_WRITTEN_DECIMALS}d}".rstrip("0").ljust(_FEWEST_DECIMALS, "0")
    return f"{as_datetime(Fraction(whole)):%Y-%m-%dT%H:%M:%S}.{decimals}Z"


def _parse_time(text: str) -> tuple[Fraction, float]:
    """The Unix time of ISO text, with all its decimals, and the seconds in its last digit."""
    text = text.strip().upper()
    whole = datetime.fromisoformat(text).replace(microsecond=0)
    fraction = re.search(r"[.,](\d+)", text)
    digits = fraction[1][:_MOST_READ_DECIMALS] if fraction else ""
    return unix_seconds(whole) + Fraction(int(digits or 0), 10 ** len(digits)), 10.0 ** -len(digits)


@dataclass(frozen=True)
class Capture:
    """A sample of a file that its metadata places in time.

    Attributes:
        sample: Its index in the file.
        global_index: Its index in the radio's stream, which also counts the samples lost.
        unix_s: When it was taken.
        resolution_s: The last digit of that time, as it was written.
    """

    sample: int
    global_index: int | None = None
    unix_s: Fraction | None = None
    resolution_s: float = 0.0

    @classmethod
    def parse(cls, fields: Mapping[str, Any], first_index: int) -> "Capture":
        """Read a SigMF capture. `first_index` is `core:offset`, from which its indices count."""
        sample = int(fields.get("core:sample_start", first_index)) - first_index
        index = None
        if "core:global_index" in fields:
            index = int(fields["core:global_index"]) - first_index
        if "core:datetime" not in fields:
            return cls(sample, index)
        unix_s, resolution_s = _parse_time(fields["core:datetime"])
        return cls(sample, index, unix_s, resolution_s)

    @property
    def lost(self) -> int:
        """Samples missing before this one. SigMF takes an omitted index as `sample_start`."""
        return 0 if self.global_index is None else self.global_index - self.sample


def _missing_between(before: Capture, after: Capture, rate_hz: float) -> int:
    """The samples lost between two captures, by their indices or else by their times."""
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
    gaps = []
    implausible = 0
    # A later capture that gives neither an index nor a time just carries on the one before.
    placed = [
        capture
        for capture in captures[1:]
        if capture.global_index is not None or capture.unix_s is not None
    ]
    for before, after in pairwise([*captures[:1], *placed]):
        missing = _missing_between(before, after, rate_hz)
        if 0 < missing <= LONGEST_GAP_S * rate_hz:
            gaps.append((after.sample, missing))
        elif missing:
            implausible += 1
    if implausible:
        _log.warning(
            "%s: %d of its captures do not follow within a day of the one before; they are read "
            "as if no sample were missing",
            path,
            implausible,
        )
    return gaps
