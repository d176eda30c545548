"""One channel's records to code, carrier and Doppler measurements."""

from typing import NamedTuple

import numpy as np

import _widelane
from widelane.array.geometry import LIGHT_MPS
from widelane.gnss.measuring import measures
from widelane.gnss.measuring.reading import Reading
from widelane.gnss.messages.fields import Frame
from widelane.gnss.messages.formats import FORMATS
from widelane.gnss.signals.signal import SLICE_S, Signal
from widelane.gnss.tracking.correlations import PHASE_LOCK

_KEPT_PERIODS = 1000  # the weakest signal takes these to prove that it is still there
_LONGEST_GAP_PERIODS = 5000  # longer than any channel coasts without records
_STALE_PERIODS = 3  # a channel whose last record is older has been dropped
_LINEAR_CHIPS = 0.1  # a code error that the discriminator measures truly
_JUMP_CHIPS = 0.02
_SETTLED_PERIODS = 2000  # after a start or a gap


class Sighting(NamedTuple):
    """What one channel shows at an epoch. The other channels' help to make it a final Reading."""

    reading: Reading
    dopplers: measures.Dopplers
    peak: measures.Peak | None
    has_jumped: bool  # whether its code has moved away from a loop that had settled on it

    @property
    def is_usable(self) -> bool:
        return self.peak is None or abs(self.peak.lag) < _LINEAR_CHIPS


class Observer:
    """Follows one run of a channel, across gaps that the channel has coasted through."""

    def __init__(self, signal: Signal, prn: int, first_period: int, rate_hz: float) -> None:
        self.framer = FORMATS[signal.message].framer(signal, prn, first_period)
        self._signal, self._rate_hz = signal, rate_hz
        self._next_period = first_period
        self._recent: np.ndarray | None = None  # the latest records, without a gap
        self._last_unlocked = first_period - 1  # the last period without phase lock
        self._last_gap = first_period  # in the records or the lock
        self._doubted_from: int | None = None  # a sample
        self._was_inverted: bool | None = None
        self._whole_cycles: int | None = None

    def continues_with(self, run: np.ndarray) -> bool:
        """False for a channel that was started again, and counts its periods anew."""
        skipped = run["period"].item(0) - self._next_period
        if self._recent is None or not 0 <= skipped <= _LONGEST_GAP_PERIODS:
            return False
        since_s = (run["sample"].item(0) - self._recent["sample"].item(-1)) / self._rate_hz
        return abs(since_s / SLICE_S - skipped - 1) < 0.5

    def doubt(self, sample: int) -> None:
        """Give no reading until the prompts after `sample` show that the signal is still there."""
        self._doubted_from = sample

    def process(self, records: np.ndarray) -> list[Frame]:
        """Take records of consecutive periods, and return the frames that they complete."""
        periods, has_phase = records["period"], records["locked"] == PHASE_LOCK
        prompts, first_period = records["data"].real, periods.item(0)
        skipped = first_period - self._next_period
        is_steady = not skipped and np.count_nonzero(has_phase) == len(records)
        if skipped:
            prompts = np.concatenate([np.zeros(skipped, np.float32), prompts])
        self._next_period = first_period + len(records)
        if not is_steady and (skipped or not records["locked"].all()):
            self._last_gap = self._next_period
        if not skipped and self._recent is not None and len(records) < _KEPT_PERIODS:
            records = _joined(self._recent[len(records) - _KEPT_PERIODS :], records)
        self._recent = records[-_KEPT_PERIODS:]
        if not is_steady:
            self._last_unlocked = int(periods[~has_phase].max(initial=first_period - 1))
            self._was_inverted = None
            self.framer.note_unlocked(self._last_unlocked)

        frames = self.framer.process(prompts)
        was_locked_throughout = self._last_unlocked < first_period - 1
        if not was_locked_throughout:
            self.framer.note_unlocked(self._last_unlocked)
        elif self._was_inverted not in (None, self.framer.inverted):  # a slip of half a cycle
            self._last_unlocked = self._next_period - 1
        self._was_inverted = self.framer.inverted
        return frames

    def read(self, sample: int, fraction: float, *, ahead: np.ndarray) -> Sighting | None:
        """The channel at an instant just after its last record, if it holds its signal.

        `ahead` are the records that follow, if there are any yet.
        """
        signal, recent = self._signal, self._recent
        if recent is None:
            return None
        last_sample, last_fraction = recent["sample"].item(-1), recent["fraction"].item(-1)
        since_s = (sample - last_sample + fraction - last_fraction) / self._rate_hz
        if since_s > _STALE_PERIODS * SLICE_S or not recent["locked"].item(-1):
            return None
        if len(ahead) and not self.continues_with(ahead):
            ahead = ahead[:0]
        if self._doubted_from is not None and not self._is_proven(_joined(recent, ahead)):
            return None

        period_s = SLICE_S / (1 + recent["doppler_hz"].item(-1) / signal.carrier_hz)
        measured = _widelane.gnss.measure_epoch(
            recent, ahead, since_s / period_s, period_s, signal.peak_slope
        )
        if measured is None:
            return None
        dopplers = measures.Dopplers(*(measures.Doppler(*each) for each in measured[:2]))
        peak = measured[2] and measures.Peak(*measured[2])
        error_chips = peak.lag if peak else 0.0
        reading = Reading(
            period=self._next_period,
            into_period_s=since_s * SLICE_S / period_s + error_chips / signal.chip_rate_hz,
            doppler_hz=dopplers.steady.hz,
            carrier_cycles=recent["carrier_cycles"].item(-1) + dopplers.steady.hz * since_s,
            cn0_dbhz=recent["cn0_dbhz"].item(-1),
            lock_s=(self._next_period - 1 - self._last_unlocked) * SLICE_S,
        )
        return Sighting(reading, dopplers, peak, self._has_jumped(recent, peak))

    def phase_cycles(self, reading: Reading, range_m: float, origin_ms: int) -> float:
        """The carrier phase by a clock that started at `origin_ms`, at first near the range."""
        clock_cycles = origin_ms * round(self._signal.carrier_hz / 1000)
        cycles = -reading.carrier_cycles
        if self.framer.inverted:
            cycles -= 0.5
        if self._whole_cycles is None:
            range_cycles = range_m * self._signal.carrier_hz / LIGHT_MPS
            self._whole_cycles = round(range_cycles - cycles) - clock_cycles
        return cycles + (self._whole_cycles + clock_cycles)

    def _has_jumped(self, recent: np.ndarray, peak: measures.Peak | None) -> bool:
        """The loop takes a jump out in about a second, so all kept records are looked at too."""
        if self._next_period - self._last_gap < _SETTLED_PERIODS:
            return False
        longer = _widelane.gnss.measure_peak(recent, self._signal.peak_slope)
        peaks = peak, longer and measures.Peak(*longer)
        return any(each and abs(each.lag) > _JUMP_CHIPS for each in peaks)

    def _is_proven(self, records: np.ndarray) -> bool:
        """Whether the signal has shown itself since it was doubted, which ends the doubt."""
        prompts = records["beam"][records["sample"] >= self._doubted_from, 1]
        is_proven = any(measures.shows_signal(prompts[-count:]) for count in (50, _KEPT_PERIODS))
        if is_proven:
            self._doubted_from = None
        return is_proven


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.frombuffer(
        b"".join([first.view(np.uint8).data, second.view(np.uint8).data]), first.dtype
    )  # NumPy would go field by field
