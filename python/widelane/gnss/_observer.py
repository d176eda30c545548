"""One channel's records to code, carrier and Doppler measurements."""

from dataclasses import dataclass

import numpy as np

from widelane.gnss._cnav import Message
from widelane.gnss._framing import CnavFramer, Framer
from widelane.gnss._lnav import Subframe
from widelane.gnss._signal import L1CA, Signal

_COAST_PERIODS = 500  # carrier-aided code drifts by less than a metre in this time
_DOPPLER_PERIODS = 100


@dataclass(frozen=True)
class Reading:
    """At an epoch, `period` whole code periods and `extra_s` had come from the satellite."""

    period: int
    extra_s: float
    doppler_hz: float
    carrier_cycles: float
    cn0_dbhz: float
    lock_s: float


class Observer:
    """Follows one unbroken run of a channel."""

    def __init__(self, first_period: int, rate_hz: float, signal: Signal = L1CA) -> None:
        self.framer = CnavFramer(first_period) if signal.data_code else Framer(first_period)
        self._signal = signal
        self.next_period = first_period
        self._rate_hz = rate_hz
        self._recent: np.ndarray | None = None
        self._last_locked = -_COAST_PERIODS - 1
        self._last_unlocked = first_period - 1

    def process(self, records: np.ndarray) -> list[Subframe] | list[Message]:
        periods, locked = records["period"], records["locked"] != 0
        self.next_period = int(periods[-1]) + 1
        if locked.any():
            self._last_locked = int(periods[locked][-1])
        if not locked.all():
            self._last_unlocked = int(periods[~locked][-1])
            self.framer.inverted = False if self._signal.data_code else None
        if len(records) <= _DOPPLER_PERIODS and self._recent is not None:
            self._recent = np.concatenate([self._recent, records])[-_DOPPLER_PERIODS - 1 :]
        else:
            self._recent = records[-_DOPPLER_PERIODS - 1 :]
        return self.framer.process(records["data"].real)

    def read(self, sample: int, fraction: float) -> Reading | None:
        """The measurement at an instant just after the last record, if the channel is good."""
        if self._recent is None or self.next_period - self._last_locked > _COAST_PERIODS:
            return None
        _, sample0, fraction0, cycles0, *_ = self._recent[0].item()
        _, sample1, fraction1, cycles1, doppler_hz, cn0_dbhz, *_ = self._recent[-1].item()
        since_s = (sample - sample1 + fraction - fraction1) / self._rate_hz
        if since_s > 3 * self._signal.period_s:
            return None
        if len(self._recent) > _DOPPLER_PERIODS:
            span_s = (sample1 - sample0 + fraction1 - fraction0) / self._rate_hz
            doppler_hz = (cycles1 - cycles0) / span_s
        return Reading(
            self.next_period,
            since_s * (1 + doppler_hz / self._signal.carrier_hz),
            doppler_hz,
            cycles1 + doppler_hz * since_s + 0.5 * bool(self.framer.inverted),
            cn0_dbhz,
            (self.next_period - 1 - self._last_unlocked) * self._signal.period_s,
        )
