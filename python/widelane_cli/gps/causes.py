"""Says why there was no satellite or no fix, from what the receiver saw."""

from dataclasses import dataclass
from statistics import median

from widelane.gnss import Reason, SpooferReport, Status
from widelane.settings.gnss import ELEVATION_MASK_DEG

_SILENT_DBFS = -200.0
_RISE_DB = 6.0  # more than a radio's gain drifts by
_READABLE_DBHZ = 27.0  # weaker than this, most subframes have a wrong bit
_LONGEST_WAIT_S = 37.0  # for the orbits


@dataclass
class Seen:
    """What a run has shown so far.

    Attributes:
        status: The latest.
        quietest_dbfs: The lowest level that the input has had, silence apart.
        most_observed: The most satellites that had their time at an epoch without a fix.
        spoofer: The last that was reported.
        withheld_for: Why a fix was last withheld.
    """

    status: Status
    quietest_dbfs: float | None = None
    most_observed: int = 0
    spoofer: SpooferReport | None = None
    withheld_for: Reason | None = None

    def add_status(self, status: Status) -> None:
        self.status = status
        if status.spoofers:
            self.spoofer = status.spoofers[0]
        if (level := status.level_dbfs) is not None and level > _SILENT_DBFS:
            quietest = self.quietest_dbfs
            self.quietest_dbfs = level if quietest is None else min(quietest, level)


def interference(seen: Seen, elements: int) -> str | None:
    """What is wrong with the input itself, if anything shows."""
    status = seen.status
    if status.level_dbfs is not None and seen.quietest_dbfs is None:
        return "the samples are all zero"
    if status.clipped:
        return "the ADC clips, as under a strong jammer: lower the gain"
    if any(each.nulled for each in status.spoofers):
        return "a spoofer is nulled, and too little of the sky is left"
    if status.jammers:
        jammer = f"a jammer is {status.jammers[0].jn_db:.0f} dB over the noise"
        if status.excised:
            return f"{jammer}, and excision leaves too little"
        return f"{jammer}, and {elements} elements can null {elements - 1} at most"
    if status.level_dbfs is not None and seen.quietest_dbfs is not None:
        rise_db = status.level_dbfs - seen.quietest_dbfs
        if rise_db > _RISE_DB:
            return f"the noise has risen by {rise_db:.0f} dB, as under a wideband jammer"
    return None


def why_no_fix(seen: Seen, elements: int, *, is_time_only: bool) -> str:
    """For a run that found satellites."""
    if seen.withheld_for:
        return seen.withheld_for.text
    needed = 1 if is_time_only else 4
    locked = sorted(
        (each for each in seen.status.satellites if each.locked), key=lambda s: s.cn0_dbhz
    )
    strengths = sorted({each.satellite_id: each.cn0_dbhz for each in locked}.values())
    if len(strengths) < needed:
        cause = f"{len(strengths)} satellites are locked, and it takes {needed}"
        more = interference(seen, elements)
        cause = f"{cause}; {more}" if more else cause
        # At half or twice its rate, one C/A code is partly another.
        return f"{cause}. Otherwise check --rate, --format and --if" if len(locked) == 1 else cause
    if strengths[-needed] < _READABLE_DBHZ:
        return (
            f"at {median(strengths):.0f} dB-Hz the satellites are too weak for their message to be "
            f"read, which takes {_READABLE_DBHZ:.0f}"
        )
    if seen.status.time_s < _LONGEST_WAIT_S:
        return (
            f"the input ends after {seen.status.time_s:.3g} s, and it takes 18 to "
            f"{_LONGEST_WAIT_S:.0f} s to read the orbits (less with --nav)"
        )
    if seen.most_observed < needed:
        return "too few satellites have sent a whole frame: samples may have been dropped often"
    if seen.status.no_fix is Reason.GEOMETRY:
        return Reason.GEOMETRY.text
    return (
        f"fewer than {needed} satellites above {ELEVATION_MASK_DEG.default:g} degrees have a "
        "healthy orbit that is valid at this time"
    )
