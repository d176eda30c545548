"""Watches for a spoofer that cannot be nulled, and knows which signals were there before it."""

import math
from statistics import median

from widelane.gnss.integrity.reasons import Reason
from widelane.gnss.scouting.signatures import LEAST_CODES, are_loud
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.signals.signal import Signal
from widelane.gnss.tracking.satellite import Satellite

LEAST_TWINS = 3  # one or two may be distant reflections
_DISTORTED_SHARE, _CLEAN_SHARE = 0.6, 0.25  # of the channels
_SETTLED_S = 1.4  # by when the twins of a channel's own search have shown
_CALM_S = 2.0  # without any sign, before a doubt ends

# The sky's signals are weaker than the noise. A spoofer's that bury them are stronger.
_RISE_DB = 2.0  # of their C/N0, which they limit themselves
_QUIETER = 1 / 1.5  # of the level, as when a jammer stops

# A spoofer that has drawn the channels away is out of sight from one chip to two. Meanwhile it
# shows only in that the signals are stronger than they were.
_STILL_STRONGER_DB = 1.0
_LONGEST_UNSEEN_S = 600.0
_USUAL_TIME_S = 60.0  # over which the usual C/N0 follows a rise


class Watch:
    """Weighs the signs of a spoofer twice a second.

    Attributes:
        doubt: The sign that is in force, if any.
        prns: The codes that show it.
        had_true_signals: Whether the channels held the satellites before the doubt began.
    """

    def __init__(self, signal: Signal) -> None:
        self._signal = signal
        self.doubt: Reason | None = None
        self.prns: set[int] = set()
        self.had_true_signals = False
        self._ages_s: dict[SatelliteId, float] = {}  # of the channels that are vouched for
        self._distorted: set[int] = set()
        self._buried: set[int] = set()
        self._buried_s = 0.0
        self._time_s = self._sign_s = 0.0  # of the last look, and of the last sign
        self._usual_dbhz: float | None = None
        self._usual_level = math.inf
        self._was_drawn = False  # whether the channels may have gone over to the spoofer

    @property
    def vouched_for(self) -> frozenset[SatelliteId]:
        """The satellites that were tracked before the doubt, and that it has not touched."""
        return frozenset(self._ages_s)

    def note_buried(self, prn: int, time_s: float) -> None:
        """Be told of a twin too weak to be tracked. It counts while the signals are loud."""
        self._buried.add(prn)
        self._buried_s = time_s

    def forget_level(self, *, is_jammed: bool) -> None:
        """Be told that the level can no longer be held against earlier ones."""
        self._usual_level = 0.0
        if not (is_jammed or self.doubt):  # the usual C/N0 may be that under a jammer
            self._usual_dbhz = None

    def look(
        self,
        time_s: float,
        *,
        own: list[Satellite],
        twins: set[int],
        distortion: tuple[set[int], int],
        level: float | None,
    ) -> None:
        """`level` is the samples' power, or None if an array tells spoofers by direction."""
        since_s, self._time_s = time_s - self._time_s, time_s
        locked = [each for each in own if each.locked]
        strengths_dbhz = [max(each.element_cn0_dbhz) for each in locked]
        # A strong signal's side lobes bend the true peak, however far from it they lie.
        self._distorted, judged = distortion[0] - twins, distortion[1]
        is_loud = are_loud(strengths_dbhz, self._signal)
        share = _CLEAN_SHARE if is_loud else _DISTORTED_SHARE  # what is so loud has had no echoes
        if not is_loud and time_s > self._buried_s + _CALM_S:
            self._buried = set()
        sign, twins = None, twins | self._buried
        if len(self._distorted) >= max(LEAST_TWINS, share * judged):
            sign, self.prns = Reason.DISTORTION, self._distorted
        elif is_loud and level is not None and self._has_risen(strengths_dbhz, level):
            sign, self.prns = Reason.POWER_RISE, {each.prn for each in locked}
        elif len(twins) >= LEAST_TWINS:
            sign, self.prns = Reason.DOUBLE_PEAKS, twins

        if sign in (Reason.DISTORTION, Reason.POWER_RISE):
            self._ages_s, self._was_drawn, self.had_true_signals = {}, True, False
        elif sign and not self.doubt:
            self.had_true_signals = bool(self._ages_s)
        is_calm = len(twins) < LEAST_TWINS - 1 and len(self._distorted) <= _CLEAN_SHARE * judged
        if sign or (self.doubt and not is_calm):
            self.doubt, self._sign_s = sign or self.doubt, time_s
        elif self.doubt and self._may_end_doubt(strengths_dbhz):
            self.doubt, self.prns = None, set()
            self._was_drawn = self.had_true_signals = False
        self._vouch(own)
        if not self.doubt:
            self._learn_usual(locked, level, since_s)

    def _has_risen(self, strengths_dbhz: list[float], level: float) -> bool:
        if self._usual_dbhz is None or len(strengths_dbhz) < LEAST_CODES:
            return False
        has_risen = median(strengths_dbhz) > self._usual_dbhz + _RISE_DB
        return has_risen and level > _QUIETER * self._usual_level

    def _may_end_doubt(self, strengths_dbhz: list[float]) -> bool:
        unseen_s = self._time_s - self._sign_s
        if self._was_drawn and strengths_dbhz and self._usual_dbhz is not None:
            is_stronger = median(strengths_dbhz) > self._usual_dbhz + _STILL_STRONGER_DB
            return unseen_s >= (_LONGEST_UNSEEN_S if is_stronger else _CALM_S)
        return unseen_s >= _CALM_S

    def _vouch(self, own: list[Satellite]) -> None:
        """A channel that was started again, or has had two signals in it, may hold the other."""
        before, self._ages_s = self._ages_s, {}
        for each in own:
            if self.doubt and each.prn in self._distorted:
                continue
            carries_on = each.tracked_s >= before.get(each.satellite_id, math.inf)
            if carries_on or (not self.doubt and each.locked and each.tracked_s >= _SETTLED_S):
                self._ages_s[each.satellite_id] = each.tracked_s

    def _learn_usual(self, locked: list[Satellite], level: float | None, since_s: float) -> None:
        """The usual C/N0 does not fall, so that the end of a fade is no rise."""
        if level is None or len(locked) < LEAST_CODES:
            return
        now_dbhz = median(max(each.element_cn0_dbhz) for each in locked)
        if self._usual_dbhz is None:
            self._usual_dbhz, self._usual_level = now_dbhz, level
        elif now_dbhz > self._usual_dbhz:
            self._usual_dbhz += (now_dbhz - self._usual_dbhz) * min(since_s / _USUAL_TIME_S, 1)
            self._usual_level = min(self._usual_level, level)
