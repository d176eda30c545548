"""Watches for a spoofer that cannot be nulled, and knows which signals were there before it."""

import math
from collections import deque
from statistics import median
from typing import NamedTuple

from widelane.gnss.integrity.distortion import Distorted
from widelane.gnss.integrity.reasons import Reason
from widelane.gnss.scouting.signatures import LEAST_CODES, are_loud
from widelane.gnss.signals.catalogue import SignalSet
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.signals.signal import Signal
from widelane.gnss.tracking.satellite import Satellite

LEAST_TWINS = 3  # one or two may be distant reflections
_DISTORTED_SHARE, _CLEAN_SHARE = 0.6, 0.25  # of a signal's channels
_UNCLEAN_SHARE = 0.26  # more than that
_FAINT_DB = -6.0  # twins that are weaker than this may have been missed until now
_DROWNING_DB = 15.0  # the cross-correlation of twins so much stronger pulls the true signals
_SETTLED_S = 1.4  # by when the twins of a channel's own search have shown

# A doubt ends this long after its last sign, if the signals' power shows that the spoofer has gone.
# Otherwise it may only have hidden the true signals, or be between one chip and two from them.
_CALM_S, _LONGEST_UNSEEN_S = 2.0, 600.0
_SAME_DB = 1.0  # two powers that are as near as this are taken to be the same

_LINGERING_LOOKS = 6  # for which a sign may outlast its spoofer
_GONE_DB = 1.5  # of the level, which is more than the whole sky adds to it
_RISE_DB = 2.0  # of the C/N0 of loud signals, which limit it themselves
_JAMMED_DB = 3.0  # more noise, and as much less C/N0
_RISE_AFTER_JAMMING_DB = 6.0
_USUAL_TIME_S = 60.0  # over which the usual C/N0 follows a rise


class Strength(NamedTuple):
    """The locked signals' median C/N0 on one element, and the samples' level."""

    cn0_dbhz: float
    level_db: float

    @property
    def power_db(self) -> float:
        """Of a signal, whatever the noise does."""
        return self.cn0_dbhz + self.level_db


class Watch:
    """Weighs the signs of a spoofer twice a second.

    Attributes:
        doubt: The sign that is in force, if any.
        prns: The codes that show it.
        had_true_signals: Whether the channels held the satellites before the doubt began.
        searched_s: When a search last found anything. Its owner keeps this up to date.
    """

    def __init__(self, signals: SignalSet) -> None:
        self._signals = signals
        self.doubt: Reason | None = None
        self.prns: set[int] = set()
        self.had_true_signals, self.searched_s = False, 0.0
        self._ages_s: dict[SatelliteId, float] = {}  # of the channels that are vouched for
        self._time_s = self._sign_s = 0.0  # of the last look, and of the last sign
        self._usual: Strength | None = None  # the best that there has been without a doubt
        self._at_signs: deque[Strength] = deque(maxlen=_LINGERING_LOOKS)
        self._is_jammed = False

    @property
    def vouched_for(self) -> frozenset[SatelliteId]:
        """The satellites that were tracked before the doubt, and that it has not touched."""
        return frozenset(self._ages_s)

    @property
    def awaits_search(self) -> bool:
        """Whether a doubt has lost its signs, so that a search must show what has become of it."""
        return self.doubt is not None and self._sign_s < self._time_s

    def look(
        self,
        time_s: float,
        *,
        own: list[Satellite],
        twins: dict[int, float],
        distorted: Distorted,
        level_db: float,
        can_null: bool,
        is_nulled: bool,
    ) -> None:
        """Weigh what the channels show.

        `twins` gives, by PRN, how many dB each is above the satellite's own signal. An array that
        `can_null` tells a spoofer by its direction, and not by its power; `is_nulled` says that it
        has found one.
        """
        since_s, self._time_s = time_s - self._time_s, time_s
        locked = [each for each in own if each.locked]
        signal, strengths_dbhz = self._strengths_dbhz(locked)
        has_enough = len(strengths_dbhz) >= LEAST_CODES
        now = Strength(median(strengths_dbhz), level_db) if has_enough else None
        is_loud = not can_null and are_loud(strengths_dbhz, signal)
        self._follow_jamming(now, level_db)

        # A jammer's cross-correlation beats too, mostly fast, but it weakens the signals.
        is_weaker = not (now and self._usual) or now.cn0_dbhz < self._usual.cn0_dbhz - _SAME_DB / 2
        bent = distorted.prns if is_weaker else distorted.prns | distorted.beating_fast
        bent = bent - twins.keys()  # a strong twin's side lobes bend the true peak from afar
        share = _CLEAN_SHARE if is_loud else _DISTORTED_SHARE  # what is so loud has had no echoes
        sign = None
        if distorted.count_as_many(bent, share, LEAST_TWINS):
            sign, self.prns = Reason.DISTORTION, bent
        elif now and not can_null and self._has_risen(now, is_loud=is_loud):
            sign, self.prns = Reason.POWER_RISE, {each.extended_prn for each in locked}
        elif len(twins) >= LEAST_TWINS:
            sign, self.prns = Reason.DOUBLE_PEAKS, set(twins)

        if sign:
            is_faint = median(twins.values()) < _FAINT_DB if twins else False
            self._begin_doubt(sign, now, is_faint=is_faint)
        elif len(twins) >= LEAST_TWINS - 1 or distorted.count_as_many(bent, _UNCLEAN_SHARE, 1):
            self._sign_s = time_s
        elif self.doubt and self._may_end_doubt(now, can_null=can_null, is_nulled=is_nulled):
            self.doubt, self.prns, self.had_true_signals = None, set(), False
            self._at_signs.clear()
        is_drowned = len(twins) >= LEAST_TWINS and median(twins.values()) > _DROWNING_DB
        self._vouch([] if is_drowned else own, bent)
        if now and not self.doubt:
            self._learn_usual(now, since_s)

    def _strengths_dbhz(self, locked: list[Satellite]) -> tuple[Signal, list[float]]:
        """On one element, of the first signal that has satellites enough, or else of the first."""
        each_signal = [
            (signal, [each.best_element_dbhz for each in locked if each.signal == signal.name])
            for signal in self._signals
        ]
        return next((each for each in each_signal if len(each[1]) >= LEAST_CODES), each_signal[0])

    def _begin_doubt(self, sign: Reason, now: Strength | None, *, is_faint: bool) -> None:
        # The channels may have gone over to the spoofer, or have been on it from their start.
        if sign != Reason.DOUBLE_PEAKS or (is_faint and not self.doubt):
            self._ages_s, self.had_true_signals = {}, False
        elif not self.doubt:
            self.had_true_signals = bool(self._ages_s)
        if now:
            self._at_signs.append(now)
        self.doubt, self._sign_s = sign, self._time_s

    def _follow_jamming(self, now: Strength | None, level_db: float) -> None:
        usual = self._usual
        if usual is None or level_db < usual.level_db + _JAMMED_DB:
            self._is_jammed = False
        elif now is None or now.cn0_dbhz < usual.cn0_dbhz - _JAMMED_DB:  # so it is not more gain
            self._is_jammed = True

    def _has_risen(self, now: Strength, *, is_loud: bool) -> bool:
        if self._usual is None:
            return False
        rise_db = now.power_db - self._usual.power_db
        if self._is_jammed and rise_db > _RISE_AFTER_JAMMING_DB:
            return True
        return is_loud and min(now.cn0_dbhz - self._usual.cn0_dbhz, rise_db) > _RISE_DB

    def _may_end_doubt(self, now: Strength | None, *, can_null: bool, is_nulled: bool) -> bool:
        unseen_s = self._time_s - self._sign_s
        is_gone = is_nulled or len(self._ages_s) >= LEAST_CODES
        if now and self._at_signs:
            before = self._at_signs[0]
            is_gone |= now.level_db < before.level_db - _GONE_DB
            # A distorted peak is two signals, and so it weakens when they merely draw apart.
            if self.doubt != Reason.DISTORTION and now.level_db < before.level_db + _SAME_DB:
                is_gone |= now.power_db < before.power_db - _SAME_DB
        if now and self._usual and (can_null or now.level_db < self._usual.level_db + _JAMMED_DB):
            is_gone |= now.power_db < self._usual.power_db + _SAME_DB
        is_gone &= self._sign_s < self.searched_s < self._time_s
        return unseen_s >= (_CALM_S if is_gone else _LONGEST_UNSEEN_S)

    def _vouch(self, own: list[Satellite], bent: set[int]) -> None:
        """A channel that was started again, or has had two signals in it, may hold the other."""
        before, self._ages_s = self._ages_s, {}
        for each in own:
            if self.doubt and each.extended_prn in bent:
                continue
            carries_on = each.tracked_s >= before.get(each.satellite_id, math.inf)
            if carries_on or (not self.doubt and each.locked and each.tracked_s >= _SETTLED_S):
                self._ages_s[each.satellite_id] = each.tracked_s

    def _learn_usual(self, now: Strength, since_s: float) -> None:
        """The usual C/N0 does not fall, so that the end of a fade is no rise."""
        usual = self._usual or now
        if now.cn0_dbhz < usual.cn0_dbhz - _SAME_DB:
            return
        is_same = now.cn0_dbhz < usual.cn0_dbhz + _SAME_DB / 2
        if now.level_db < usual.level_db - _SAME_DB:  # a jammer has stopped, or the gain is less
            self._usual = now
        elif is_same and abs(now.level_db - usual.level_db) > _SAME_DB:  # the gain is more
            self._usual = usual._replace(level_db=now.level_db)
        else:
            share = min(since_s / _USUAL_TIME_S, 1)
            cn0_dbhz = usual.cn0_dbhz + share * max(now.cn0_dbhz - usual.cn0_dbhz, 0)
            self._usual = Strength(
                cn0_dbhz, usual.level_db + share * (now.level_db - usual.level_db)
            )
