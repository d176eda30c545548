"""Stands between the searches, the channels and navigation, to keep false signals out."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from widelane.gnss.acquisition.detection import Detection
from widelane.gnss.integrity.arrivals import PERIODS, Arrivals, Seen
from widelane.gnss.integrity.changes import Baseline
from widelane.gnss.integrity.distortion import Distortion
from widelane.gnss.integrity.leaks import leaking_prns
from widelane.gnss.integrity.nuller import Null, Nuller
from widelane.gnss.integrity.reasons import Trust
from widelane.gnss.integrity.recent import MOST_PERIODS, Recent
from widelane.gnss.integrity.watch import LEAST_TWINS, Watch
from widelane.gnss.signals.identity import SatelliteId, satellite_of
from widelane.gnss.signals.signal import SLICE_S
from widelane.gnss.tracking.bank import CorrelatorBank
from widelane.gnss.tracking.correlations import Correlations
from widelane.gnss.tracking.pool import Role
from widelane.gnss.tracking.satellite import Satellite
from widelane.gnss.tracking.supervisor import DOUBT_S, is_lost

_SUSPECT_PEAKS = 2
_GHOST_DB = 17.0  # this far below its twin, a channel may hold no more than a cross-correlation
_PULLED_FOR_S = 1.9  # after a leak, until the code loop is back on the true signal
_FALSE_CHANNELS = 6  # are enough to follow a spoofer's signature
# A radio often drops samples as it starts, and so soon a channel has not noticed that it is lost.
_UNSETTLED_S = 0.1


class Guard:
    """Starts a bank's channels, nulls the spoofers that it can, and doubts the signals otherwise.

    Attributes:
        trust: What navigation may use.
        lost_own: Whether the last review took a channel from a satellite, which is to be sought.
    """

    def __init__(self, bank: CorrelatorBank) -> None:
        self._bank = bank
        self._begin()

    def _begin(self) -> None:
        bank = self._bank
        self.trust, self.lost_own = Trust(), False
        self._recent = Recent(bank.rate_hz * SLICE_S)
        self._arrivals, self._nuller = Arrivals(), Nuller(bank)
        self._distortion, self._watch = Distortion(bank.signals), Watch(bank.signals)
        self._repairs = replace(bank.repairs, one_antenna=False)
        self._defence_kind: tuple[int, bool, bool] | None = None
        self._buried: set[int] = set()  # twins that cannot be tracked, since the last review
        self._distorted: set[int] = set()
        self._examined: set[int] = set()  # those at the last search
        self._leaked_s: dict[int, float] = {}  # when each beam last did
        self._searched: Baseline | None = None  # at the last search
        self._has_changed = self._may_rest = False

    @property
    def nulls(self) -> list[Null]:
        """The spoofers that are nulled."""
        return self._nuller.nulls

    @property
    def doubted_prns(self) -> set[int]:
        """The codes that show the sign in `trust`."""
        return self._watch.prns

    @property
    def is_suspect(self) -> bool:
        """Whether one antenna has some distorted peaks, or there is a doubt."""
        return len(self._distorted) >= _SUSPECT_PEAKS or self.trust.doubt is not None

    def admit(
        self,
        detections: list[Detection],
        sample: int,
        steering: Callable[[Detection], np.ndarray | None],
    ) -> None:
        """Take all the peaks of a search from `sample` on. `steering` points their beams."""
        self._follow_repairs()
        for first in detections:
            self.admit_peak(first, sample, steering(first))
            for twin in first.twins:
                self.admit_peak(twin, sample, steering(twin), is_twin=True)

    def admit_peak(
        self, peak: Detection, sample: int, steering: np.ndarray | None, *, is_twin: bool = False
    ) -> None:
        """Start a channel on a peak, unless one is locked to it."""
        self._follow_repairs()
        bank, self._watch.searched_s = self._bank, self._time_s
        if peak.is_buried:
            self._buried.add(peak.extended_prn)
            return
        held_as = bank.role_on(peak, sample)
        if peak.is_false:
            self._nuller.take(peak, self._time_s)
            self._may_rest = False
            if held_as is not None:
                bank.change_role(peak.extended_prn, held_as, Role.FALSE)
            elif len(bank.channels()[Role.FALSE]) < _FALSE_CHANNELS * len(self.nulls):
                self._add(peak, sample, Role.FALSE, peak.steering)
            return
        if held_as in (Role.OWN, Role.TWIN):
            return
        is_locked = bank.locks(peak.extended_prn)
        if not (is_twin or (is_locked.get(Role.OWN) and self._time_s > _UNSETTLED_S)):
            # It may be on a false signal's delay, as it was found behind the null.
            self._add(peak, sample, Role.OWN, steering)
        elif is_locked.keys() <= {Role.OWN}:
            self._add(peak, sample, Role.TWIN, peak.steering)

    def admit_handed_over(self, peak: Detection, steering: np.ndarray | None) -> None:
        """Start a satellite's channel where the other band has it, at the next sample."""
        self._add(peak, self._bank.position, Role.OWN, steering)

    def take(self, batches: list[Correlations]) -> None:
        """Be shown all of the bank's batches."""
        for batch in batches:
            self._recent.add(batch)

    def review(self) -> list[Satellite]:
        """Judge the channels, which must have been drained, and return the satellites' own."""
        bank = self._bank
        channels, covariance = bank.channels(), bank.long_covariance()
        own = channels[Role.OWN]
        if self._searched is None and covariance.any():
            self._searched = Baseline(covariance, own)
        is_array = bank.elements > 1 and bank.beamformer != "none" and not bank.repairs.one_antenna
        if before := self._searched:
            self._has_changed = before.has_gained(covariance) or before.has_weakened(own)
            # Once a jammer has stopped, true signals may show beneath those that one antenna has.
            self._has_changed |= not is_array and before.has_strengthened(own)
        may_rest, self._may_rest = self._may_rest, False
        if may_rest and not self._has_changed:  # every other look is spared under a calm sky
            return own

        self._follow_defence()
        false_prns = {each.extended_prn for each in channels[Role.FALSE]}
        seen = self._arrivals.look(self._recent, covariance, false_prns) if is_array else None
        self.lost_own = self._nuller.review(seen, self._time_s)
        if self.nulls or channels[Role.TWIN] or channels[Role.FALSE]:
            twins = self._keep_twins(bank.channels())
            own = bank.satellites()
        else:
            twins = {}
        self._judge(own, twins, seen, covariance)
        return own

    def wants_search(self) -> bool:
        """Whether the tracked codes should be searched for other signals."""
        has_new_distortion = len(self._distorted - self._examined) >= _SUSPECT_PEAKS
        return self._has_changed or self._watch.awaits_search or has_new_distortion

    def note_search(self, own: list[Satellite]) -> None:
        """Be told that they are about to be."""
        self._examined = set(self._distorted) if self.is_suspect else set()
        covariance = self._bank.long_covariance()
        self._searched = Baseline(covariance, own) if covariance.any() else None

    def _judge(
        self,
        own: list[Satellite],
        twins: dict[int, float],
        seen: Seen | None,
        covariance: np.ndarray,
    ) -> None:
        """Look for the signs of a spoofer that is not nulled, and set `trust`."""
        nuller, is_nulled = self._nuller, bool(self.nulls)
        # An array needs three dimensions to tell a false signal that lies on the true one.
        can_null = is_nulled or (nuller.sees_sky and bool(seen and seen.space.free > 2))
        # Behind a null that holds, or with nothing odd in the directions, the peaks need no test.
        is_odd = bool(seen and seen.changing >= LEAST_TWINS) and not is_nulled
        tests_peaks = not can_null or is_odd or nuller.may_leak
        distorted = self._distortion.look(self._recent.last(MOST_PERIODS) if tests_peaks else None)
        self._distorted = set() if seen else distorted.prns
        twins, self._buried = dict.fromkeys(self._buried, -math.inf) | twins, set()
        self._watch.look(
            self._time_s,
            own=own,
            twins=twins,
            distorted=distorted,
            level_db=10 * math.log10(covariance.trace().real / self._bank.full_scale**2 + 1e-30),
            can_null=can_null,
            is_nulled=is_nulled,
        )
        doubt = self._watch.doubt
        self.trust = Trust(
            doubt=doubt,
            vouched_for=self._watch.vouched_for if doubt else frozenset(),
            is_from_sky=nuller.sees_sky and not doubt,
            is_spoofed=bool(doubt) or is_nulled,
            may_leak=bool(doubt) or nuller.may_leak,
            pulled=self._pulled(seen),
        )
        self._may_rest = not (tests_peaks or twins or self.trust.is_spoofed or self.trust.pulled)

    def _pulled(self, seen: Seen | None) -> frozenset[SatelliteId]:
        """The satellites whose beams have lately let a spoofer in."""
        nuller, time_s = self._nuller, self._time_s
        if seen and nuller.in_sight and (stretches := self._recent.last(PERIODS)):
            leaking = leaking_prns(stretches, seen.space, nuller.in_sight)
            self._leaked_s |= dict.fromkeys(leaking, time_s)
        lately = (prn for prn, then_s in self._leaked_s.items() if time_s - then_s < _PULLED_FOR_S)
        return frozenset(map(satellite_of, lately))

    @property
    def _time_s(self) -> float:
        return self._bank.position / self._bank.rate_hz

    def _add(self, peak: Detection, sample: int, role: Role, steering: np.ndarray | None) -> None:
        self._may_rest = False
        self._bank.add(
            peak.extended_prn,
            doppler_hz=peak.doppler_hz,
            code_phase_chips=peak.code_phase_chips,
            sample=sample,
            steering=steering,
            overlay_phase=peak.overlay_phase,
            role=role,
        )

    def _follow_repairs(self) -> None:
        if replace(self._bank.repairs, one_antenna=False) != self._repairs:  # its channels are gone
            self._begin()

    def _follow_defence(self) -> None:
        """Another filter, or excision, changes the samples' scale and the signatures."""
        defence = self._bank.defence
        kind = defence.taps, defence.blanking, defence.excision is not None
        if kind != self._defence_kind:
            self._arrivals.forget()
        self._defence_kind = kind

    def _keep_twins(self, channels: dict[Role, list[Satellite]]) -> dict[int, float]:
        """Drop the second channels that have no more use, and return each twin's lead in dB."""
        for each in channels[Role.FALSE]:
            if is_lost(each) or not self.nulls:
                self._bank.drop(each.extended_prn, Role.FALSE)
        own_dbhz = {
            s.extended_prn: s.cn0_dbhz for s in channels[Role.OWN] if s.unlocked_s < DOUBT_S
        }
        twins = {}
        for each in channels[Role.TWIN]:
            lead_db = each.cn0_dbhz - own_dbhz.get(each.extended_prn, -math.inf)
            if is_lost(each):
                self._bank.drop(each.extended_prn, Role.TWIN)
            elif each.locked and (lead_db < _GHOST_DB or self._watch.had_true_signals):
                twins[each.extended_prn] = lead_db
            elif each.locked:  # it is the only signal, as after a drop of samples
                self._bank.change_role(each.extended_prn, Role.TWIN, Role.OWN)
        return twins
