"""Tests each solution before it may become a fix."""

import math

import numpy as np

from widelane.gnss.integrity.continuity import Continuity, Waypoint
from widelane.gnss.integrity.protection import (
    Residuals,
    agree,
    exclude_fewest,
    has_rival,
    protection_levels,
)
from widelane.gnss.integrity.reasons import Reason, Trust
from widelane.gnss.navigation.epoch import Epoch, Solution
from widelane.gnss.signals.identity import SatelliteId

_WORST_SIGMA_M = 40.0  # in three dimensions; errors of 100 m would then be common
# Where it is unclear which measurements are wrong, the answers may differ by this much.
_AMBIGUITY_M, _AMBIGUITY_MPS = 50.0, 0.5
# With protection levels beyond this, the satellites do not check each other well enough to clear
# one that is suspect, or to be believed while a spoofer leaks into them.
_WELL_CHECKED_M = 150.0
_LEAK_M = 8.0  # that a spoofer's signals may add to each range
_ECHO_STEP_M, _STEP_SIGMAS = 20.0, 5.0  # by which one fix may differ from the next
_UNCHECKED_STEP_M = 60.0  # at most, if nothing but the last fix can check it
_SUSPECT_FOR_S = 60.0  # after a satellite has disagreed, it needs others to check it
_CHANCE_FIT_FOR_S = 10.0  # after a fault that could not be placed, exclusions may fit by chance


class Inspector:
    """Remembers which satellites have disagreed, and where the last trusted fix was."""

    def __init__(self) -> None:
        self._continuity = Continuity()
        self._doubted_s = self._unplaced_s = -math.inf
        self._disagreed_s: dict[SatelliteId, float] = {}

    def forget_track(self) -> None:
        """Be told that the next fix starts a new track."""
        self._continuity.forget()

    def note_doubt(self, time_s: float) -> None:
        """Be told that there are signs of a spoofer. It may be there for longer than they are."""
        self._doubted_s = time_s

    def note_disagreement(self, epoch: Epoch) -> None:
        """Be told of an epoch that had a fault in some satellite or other."""
        self._unplaced_s = epoch.time_s
        self._disagreed_s |= dict.fromkeys(epoch.ranges, epoch.time_s)

    def inspect(
        self, epoch: Epoch, solution: Solution, trust: Trust, *, elapsed_ms: int, gap_s: float
    ) -> Reason | list[float] | None:
        """Why the solution is no fix, or else its protection levels, if it has any."""
        ranges = solution.range_residuals()
        if trust.may_leak:
            ranges = ranges._replace(variances=ranges.variances + _LEAK_M**2)
        if not _ranges_hold(ranges):
            self.note_disagreement(epoch)
            return Reason.RANGES
        sigma_m = math.sqrt(solution.covariance_m2[:3, :3].trace())
        if sigma_m > _WORST_SIGMA_M:
            return Reason.GEOMETRY
        levels_m = protection_levels(ranges)
        is_checked = levels_m is not None and max(levels_m) < _WELL_CHECKED_M
        if self._uses_suspect(epoch, solution, is_checked=is_checked):
            return Reason.RANGES
        may_be_chance = np.count_nonzero(~ranges.used) > (1 if is_checked else 0)
        if may_be_chance and epoch.time_s < self._unplaced_s + _CHANCE_FIT_FOR_S:
            return Reason.RANGES
        may_leak = trust.may_leak or epoch.time_s < self._doubted_s + _SUSPECT_FOR_S
        if (trust.is_spoofed and levels_m is None) or (may_leak and not is_checked):
            return Reason.UNCHECKED
        if solution.rates and not _velocity_holds(solution.rates):
            self._unplaced_s = epoch.time_s
            return Reason.DOPPLERS
        if trust.is_from_sky and is_checked:  # so it is right, however far it is from the last
            self._continuity.forget()
        error_m = _ECHO_STEP_M + _STEP_SIGMAS * sigma_m
        now = Waypoint(
            time_s=epoch.time_s,
            place_m=solution.position.ecef_m(),
            velocity_mps=solution.velocity_enu_mps @ solution.position.enu_axes(),
            error_m=min(error_m, _UNCHECKED_STEP_M) if levels_m is None else error_m,
            is_checked=is_checked,
            ahead_ms=elapsed_ms - epoch.clock_ms,
            ahead_s=solution.clock_bias_s,
            drift=solution.clock_drift,
        )
        return self._continuity.judge(now, gap_s=gap_s) or levels_m

    def _uses_suspect(self, epoch: Epoch, solution: Solution, *, is_checked: bool) -> bool:
        """Note the satellites that were excluded, and say whether one is now used unchecked."""
        uses_suspect = False
        for satellite, is_visible, is_used in zip(epoch.ranges, solution.visible, solution.used):
            if is_used and is_checked:
                self._disagreed_s.pop(satellite, None)
            elif is_used:
                since_s = epoch.time_s - self._disagreed_s.get(satellite, -math.inf)
                uses_suspect |= since_s < _SUSPECT_FOR_S
            elif is_visible:
                self._disagreed_s[satellite] = epoch.time_s
        return uses_suspect


def _ranges_hold(ranges: Residuals) -> bool:
    """Whether the used ranges agree, and neither chance nor another choice explains that."""
    excluded = np.count_nonzero(~ranges.used)
    if not agree(ranges) or excluded > max(ranges.spare, 2):
        return False
    return not (excluded and has_rival(ranges, _AMBIGUITY_M))


def _velocity_holds(rates: Residuals) -> bool:
    """Whether the Dopplers agree, or every way to make them agree gives about this velocity."""
    if not np.isfinite(rates.values).all():
        return False
    if agree(rates):
        return True
    rest = exclude_fewest(rates)
    return rest is not None and not has_rival(rest, _AMBIGUITY_MPS)
