"""One channel's records to code, carrier and Doppler measurements."""

from dataclasses import dataclass

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.gnss.messages.cnav import Message
from widelane.gnss.messages.framing import CnavFramer, Framer
from widelane.gnss.messages.lnav import Subframe
from widelane.gnss.signals.signal import Signal

_COAST_PERIODS = 500  # carrier-aided code drifts by less than a metre in this time
_DOPPLER_PERIODS = 100
_LONGEST_GAP_PERIODS = 5000
_LINEAR_CHIPS = 0.1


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
    """Follows one run of a channel, across gaps that the channel has coasted through."""

    def __init__(self, prn: int, first_period: int, rate_hz: float, signal: Signal) -> None:
        self.framer = CnavFramer(first_period, prn) if signal.data_code else Framer(first_period)
        self._signal = signal
        self.next_period = first_period
        self._rate_hz = rate_hz
        self._recent: np.ndarray | None = None
        self._last_locked = -_COAST_PERIODS - 1
        self._last_unlocked = first_period - 1
        self._was_inverted: bool | None = None
        self._whole_cycles: int | None = None

    def continues_with(self, record: np.void) -> bool:
        """False for a channel that was started again, and counts its periods anew."""
        skipped = int(record["period"]) - self.next_period
        if self._recent is None or not 0 <= skipped <= _LONGEST_GAP_PERIODS:
            return False
        since_s = int(record["sample"] - self._recent[-1]["sample"]) / self._rate_hz
        return abs(since_s / self._signal.period_s - skipped - 1) < 0.5

    def process(self, records: np.ndarray) -> list[Subframe] | list[Message]:
        periods, locked = records["period"], records["locked"] != 0
        prompts = records["data"].real
        if skipped := int(periods[0]) - self.next_period:
            prompts = np.concatenate([np.zeros(skipped, np.float32), prompts])
            self._recent = None
        self.next_period = int(periods[-1]) + 1
        if locked.any():
            self._last_locked = int(periods[locked][-1])
        if skipped or not locked.all():
            self._last_unlocked = int(periods[~locked].max(initial=periods[0] - 1))
            self._was_inverted = None
        if len(records) <= _DOPPLER_PERIODS and self._recent is not None:
            self._recent = np.concatenate([self._recent, records])[-_DOPPLER_PERIODS - 1 :]
        else:
            self._recent = records[-_DOPPLER_PERIODS - 1 :]
        frames = self.framer.process(prompts)
        if self._last_unlocked >= periods[0] - 1 and isinstance(self.framer, Framer):
            self.framer.forget_polarity(self._last_unlocked)
        elif self._was_inverted not in (None, self.framer.inverted):  # a slip of half a cycle
            self._last_unlocked = self.next_period - 1
        self._was_inverted = self.framer.inverted
        return frames

    def phase_cycles(self, reading: Reading, range_m: float, origin_ms: int) -> float:
        """The carrier phase by a clock that started at `origin_ms`, at first near the range."""
        stepped = origin_ms * round(self._signal.carrier_hz / 1000)
        cycles = -reading.carrier_cycles - 0.5 * bool(self.framer.inverted)
        if self._whole_cycles is None:
            range_cycles = range_m * self._signal.carrier_hz / LIGHT_MPS
            self._whole_cycles = round(range_cycles - cycles) - stepped
        return cycles + (self._whole_cycles + stepped)

    def read(self, sample: int, fraction: float, settling: bool = False) -> Reading | None:
        """The measurement at an instant just after the last record, if the channel is good.

        While the code loop is `settling`, what remains of its error is measured and taken off.
        """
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
        extra_s = since_s * (1 + doppler_hz / self._signal.carrier_hz)
        if settling:
            early, prompt, late = self._recent["beam"].astype(complex).T
            power = np.vdot(prompt, prompt).real - len(prompt)
            slope = np.vdot(prompt, early - late).real
            if not (power > len(prompt) and abs(slope) < 2 * _LINEAR_CHIPS * power):
                return None
            variance = power * np.mean(np.abs(early - late) ** 2) / 2
            if slope**2 > 4 * variance:  # or it is noise, of which the loop has less
                extra_s += (slope - 4 * variance / slope) / (2 * power) / self._signal.chip_rate_hz
        return Reading(
            self.next_period,
            extra_s,
            doppler_hz,
            cycles1 + doppler_hz * since_s,
            cn0_dbhz,
            (self.next_period - 1 - self._last_unlocked) * self._signal.period_s,
        )
