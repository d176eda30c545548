"""Starts a satellite's channel in one band from its channel in the other, without a search.

A satellite sends both bands by one clock. So the one gives the other's Doppler, its code phase and
its place in the secondary code, but for what the radio adds. That is the same for all satellites,
and is measured on those that both bands hold.
"""

import math
from statistics import median
from typing import NamedTuple

import numpy as np

from widelane.gnss.acquisition.detection import Detection
from widelane.gnss.receiver.band_receiver import BandReceiver
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.signals.signal import Signal
from widelane.gnss.tracking.code_times import CodeTime

_SHARED_PATTERN_MS = 20  # divides that of every signal
_RETRY_S = 4.0  # many GPS satellites send no L5, and a band may be jammed for long


class _Rate(NamedTuple):
    """A CodeTime at an instant common to the bands, with Doppler as a share of the carrier."""

    sent_ms: float
    share: float


class Handover:
    """Looks at two bands whenever both have come to the same time."""

    def __init__(self, l1: BandReceiver, l5: BandReceiver) -> None:
        self._l1, self._l5 = l1, l5
        self._l5_ahead: _Rate | None = None  # what the radio adds
        self._tried_s: dict[tuple[BandReceiver, SatelliteId], float] = {}

    @property
    def is_aligned(self) -> bool:
        """Whether a satellite has been held in both bands, so that hand-overs can be relied on."""
        return self._l5_ahead is not None

    def hand_over(self) -> None:
        time_s = self._l1.time_s
        l1, l5 = (_rates(band, time_s) for band in (self._l1, self._l5))
        if both := l1.keys() & l5.keys():
            self._l5_ahead = _Rate(
                median(
                    math.remainder(l5[s].sent_ms - l1[s].sent_ms, _SHARED_PATTERN_MS) for s in both
                ),
                median(l5[each].share - l1[each].share for each in both),
            )
        ahead = self._l5_ahead or _Rate(0.0, 0.0)
        for known, target, sign in ((l1, self._l5, 1), (l5, self._l1, -1)):
            for satellite in sorted(known.keys() & target.missing()):
                if time_s >= self._tried_s.get((target, satellite), -math.inf) + _RETRY_S:
                    self._tried_s[target, satellite] = time_s
                    own = known[satellite]
                    moved = _Rate(
                        own.sent_ms + sign * ahead.sent_ms, own.share + sign * ahead.share
                    )
                    target.take_over(_as_detection(satellite, moved, target, time_s))


def _rates(band: BandReceiver, time_s: float) -> dict[SatelliteId, _Rate]:
    def at_time(own: CodeTime) -> _Rate:
        share = own.doppler_hz / band.bank.band.centre_hz
        return _Rate(own.sent_ms + 1000 * (time_s - band.time_s) * (1 + share), share)

    code_times = band.bank.code_times()
    return {key: at_time(own) for key, own in code_times.items() if band.trust.allows(key)}


def _as_detection(
    satellite: SatelliteId, rate: _Rate, band: BandReceiver, time_s: float
) -> Detection:
    """As a search from the band's next sample on would have found it."""
    signal: Signal = band.bank.signals.senders[satellite]
    sent_ms = rate.sent_ms + 1000 * (band.time_s - time_s) * (1 + rate.share)
    next_period = math.ceil(sent_ms / signal.period_ms)
    return Detection(
        system=satellite.system,
        prn=satellite.number,
        signal=signal.name,
        doppler_hz=rate.share * signal.carrier_hz + band.bank.repairs.tuning_error_hz,
        code_phase_chips=(next_period * signal.period_ms - sent_ms) * signal.slice_chips,
        cn0_dbhz=math.nan,
        steering=np.ones(band.bank.elements),
        overlay_phase=next_period % signal.pattern_periods,
    )
