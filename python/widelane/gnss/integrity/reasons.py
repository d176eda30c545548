"""Why there is no fix, and what navigation is told of the signals."""

from dataclasses import dataclass
from enum import StrEnum

from widelane.gnss.signals.identity import SatelliteId


class Reason(StrEnum):
    """Why there is no fix. The values are those of messages and of JSON."""

    TOO_FEW = "too_few_satellites"
    GEOMETRY = "poor_geometry"
    RANGES = "ranges_disagree"
    DOPPLERS = "dopplers_disagree"
    POSITION_JUMP = "position_jump"
    CLOCK_JUMP = "clock_jump"
    DOUBLE_PEAKS = "double_peaks"
    DISTORTION = "distorted_peaks"
    POWER_RISE = "power_rise"
    UNCHECKED = "unchecked_beside_spoofer"

    @property
    def withholds(self) -> bool:
        """Whether there were measurements enough, and they failed a test."""
        return self not in (Reason.TOO_FEW, Reason.GEOMETRY)

    @property
    def text(self) -> str:
        """The reason in words."""
        return _TEXTS[self]


_TEXTS = {
    Reason.TOO_FEW: "too few satellites have their time and a healthy orbit",
    Reason.GEOMETRY: "the satellites are too weak or too close together for a useful position",
    Reason.RANGES: "the ranges disagree, and too few are left to show which are wrong",
    Reason.DOPPLERS: "the Dopplers disagree, and too few are left to show which are wrong",
    Reason.POSITION_JUMP: "the position has jumped further than the antenna can have moved",
    Reason.CLOCK_JUMP: "the time has jumped back, as when signals are replayed",
    Reason.DOUBLE_PEAKS: "the codes arrive twice, as from a spoofer, and either could be false",
    Reason.DISTORTION: "most correlation peaks are distorted, as by a spoofer",
    Reason.POWER_RISE: "the signals have become stronger than the sky's, as from a spoofer",
    Reason.UNCHECKED: "there is a spoofer, and too few satellites are left to check each other",
}


@dataclass(frozen=True)
class Trust:
    """What the tests of the signals allow navigation to use.

    Attributes:
        doubt: The sign of a spoofer that is not nulled, if there is one.
        vouched_for: The only satellites that may be used while there is a doubt.
        is_from_sky: Whether an array sees the signals come from many directions.
        is_spoofed: Whether there is a spoofer, nulled or not.
        may_leak: Whether its signals may reach the channels, and pull their ranges.
        pulled: The satellites whose channels they are seen to reach.
    """

    doubt: Reason | None = None
    vouched_for: frozenset[SatelliteId] = frozenset()
    is_from_sky: bool = False
    is_spoofed: bool = False
    may_leak: bool = False
    pulled: frozenset[SatelliteId] = frozenset()

    def allows(self, satellite: SatelliteId) -> bool:
        """Whether a satellite's channel may be used.

        Args:
            satellite: Which one.
        """
        is_cleared = self.doubt is None or satellite in self.vouched_for
        return is_cleared and satellite not in self.pulled


def joint_trust(trusts: list[Trust]) -> Trust:
    """What a solution from several bands has to fear. It says nothing of single satellites."""
    return Trust(
        doubt=next((each.doubt for each in trusts if each.doubt), None),
        is_from_sky=all(each.is_from_sky for each in trusts),
        is_spoofed=any(each.is_spoofed for each in trusts),
        may_leak=any(each.may_leak for each in trusts),
    )
