"""Stands between the searches, the channels and navigation, to keep false signals out."""

import math
from collections.abc import Callable
from dataclasses import replace
from statistics import median

import numpy as np

from widelane.array.weights import invert
from widelane.gnss.acquisition.detection import Detection
from widelane.gnss.integrity.arrivals import Arrivals
from widelane.gnss.integrity.distortion import Distortion
from widelane.gnss.integrity.nuller import Null, Nuller
from widelane.gnss.integrity.reasons import Trust
from widelane.gnss.integrity.recent import MOST_PERIODS, Recent
from widelane.gnss.integrity.watch import Watch
from widelane.gnss.tracking.bank import CorrelatorBank
from widelane.gnss.tracking.correlations import Correlations
from widelane.gnss.tracking.pool import Role
from widelane.gnss.tracking.satellite import Satellite
from widelane.gnss.tracking.supervisor import DOUBT_S, is_lost

# A new transmitter adds power from some direction, or takes C/N0 if an AGC hides that.
_GAINED, _GAINED_PER_ELEMENT = 0.04, 0.01
_LOST_DB = 0.7
_GHOST_DB = 17.0  # this far below its twin, a channel may hold no more than a cross-correlation
_FALSE_CHANNELS = 6  # are enough to follow a spoofer's signature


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
        self._recent = Recent(bank.rate_hz * bank.signal.period_s)
        self._arrivals, self._nuller = Arrivals(bank.signal), Nuller(bank)
        self._distortion, self._watch = Distortion(), Watch(bank.signal)
        self._repairs = replace(bank.repairs, one_antenna=False)
        self._defence_kind: tuple[int, bool, bool] | None = None
        self._searched: tuple[np.ndarray, float] | None = None  # the covariance and C/N0 then

    @property
    def nulls(self) -> list[Null]:
        """The spoofers that are nulled."""
        return self._nuller.nulls

    @property
    def doubted_prns(self) -> set[int]:
        """The codes that show the sign in `trust`."""
        return self._watch.prns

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
        bank = self._bank
        if peak.is_buried:
            self._watch.note_buried(peak.prn, self._time_s)
            return
        held_as = bank.role_on(peak, sample)
        if peak.is_false:
            self._nuller.take(peak, self._time_s)
            if held_as is not None:
                bank.change_role(peak.prn, held_as, Role.FALSE)
            elif len(bank.channels()[Role.FALSE]) < _FALSE_CHANNELS * len(self.nulls):
                self._add(peak, sample, Role.FALSE, peak.steering)
            return
        if held_as in (Role.OWN, Role.TWIN):
            return
        is_locked = bank.locks(peak.prn)
        if not (is_twin or is_locked.get(Role.OWN)):
            # It may be on a false signal's delay, as it was found behind the null.
            self._add(peak, sample, Role.OWN, steering)
        elif is_locked.keys() <= {Role.OWN}:
            self._add(peak, sample, Role.TWIN, peak.steering)

    def take(self, batches: list[Correlations]) -> None:
        """Be shown all of the bank's batches."""
        for batch in batches:
            self._recent.add(batch)

    def review(self) -> list[Satellite]:
        """Judge the channels, which must have been drained, and return the satellites' own."""
        bank = self._bank
        channels, covariance = bank.channels(), bank.long_covariance()
        self._follow_defence()
        is_array = bank.elements > 1 and bank.beamformer != "none" and not bank.repairs.one_antenna
        false_prns = {each.prn for each in channels[Role.FALSE]}
        seen = self._arrivals.look(self._recent, covariance, false_prns) if is_array else None
        self.lost_own = self._nuller.review(seen, self._time_s)
        if self.nulls:
            channels = bank.channels()
        twins = self._keep_twins(channels)
        if channels[Role.TWIN]:
            channels = bank.channels()

        # An array needs three dimensions to tell a false signal that lies on the true one.
        can_null = bool(self.nulls) or (
            self._nuller.sees_sky and bool(seen and seen.space.free > 2)
        )
        stretches = None if can_null else self._recent.last(MOST_PERIODS)
        self._watch.look(
            self._time_s,
            own=channels[Role.OWN],
            twins=twins,
            distortion=self._distortion.look(stretches),
            level=None if can_null else float(covariance.trace().real),
        )
        doubt = self._watch.doubt
        if doubt:
            self.trust = Trust(doubt, self._watch.vouched_for)
        else:
            self.trust = Trust(is_from_sky=self._nuller.sees_sky)
        return channels[Role.OWN]

    def wants_search(self, own: list[Satellite]) -> bool:
        """Whether a new transmitter may have come on since note_search()."""
        if self._searched is None:
            self.note_search(own)
            return False
        covariance, strength_dbhz = self._searched
        gains = np.linalg.eigvals(invert(covariance) @ self._bank.long_covariance()).real
        allowed = 1 + _GAINED + _GAINED_PER_ELEMENT * len(covariance)
        return bool(gains.max() > allowed) or _strength_dbhz(own) < strength_dbhz - _LOST_DB

    def note_search(self, own: list[Satellite]) -> None:
        """Be told that the tracked codes are about to be searched for other signals."""
        covariance = self._bank.long_covariance()
        self._searched = (covariance, _strength_dbhz(own)) if covariance.any() else None

    @property
    def _time_s(self) -> float:
        return self._bank.position / self._bank.rate_hz

    def _add(self, peak: Detection, sample: int, role: Role, steering: np.ndarray | None) -> None:
        self._bank.add(
            peak.prn,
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
            self._watch.forget_level(is_jammed=defence.excision is not None)
        self._defence_kind = kind

    def _keep_twins(self, channels: dict[Role, list[Satellite]]) -> set[int]:
        """Drop the second channels that have no more use, and return the PRNs of locked twins."""
        for each in channels[Role.FALSE]:
            if is_lost(each) or not self.nulls:
                self._bank.drop(each.prn, Role.FALSE)
        own_dbhz = {s.prn: s.cn0_dbhz for s in channels[Role.OWN] if s.unlocked_s < DOUBT_S}
        twins = set()
        for each in channels[Role.TWIN]:
            has_own = own_dbhz.get(each.prn, -math.inf) > each.cn0_dbhz - _GHOST_DB
            if is_lost(each):
                self._bank.drop(each.prn, Role.TWIN)
            elif each.locked and (has_own or self._watch.had_true_signals):
                twins.add(each.prn)
            elif each.locked:  # it is the only signal, as after a drop of samples
                self._bank.change_role(each.prn, Role.TWIN, Role.OWN)
        return twins


def _strength_dbhz(own: list[Satellite]) -> float:
    return median([each.cn0_dbhz for each in own if each.locked] or [-math.inf])
