"""One channel's records to code, carrier and Doppler measurements."""

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.gnss.messages.fields import Frame
from widelane.gnss.messages.formats import FORMATS
from widelane.gnss.navigation.epoch import Reading
from widelane.gnss.signals.signal import Signal

_COAST_PERIODS = 500  # carrier-aided code drifts by less than a metre in this time
_DOPPLER_PERIODS = 100  # the carrier's turn over these is far less noisy than the loop's frequency
_LONGEST_GAP_PERIODS = 5000  # longer than any channel coasts before it is given up
_STALE_PERIODS = 3  # a channel whose last record is older has been dropped
_LINEAR_CHIPS = 0.1  # a code error that the discriminator measures truly


class Observer:
    """Follows one run of a channel, across gaps that the channel has coasted through."""

    def __init__(self, signal: Signal, prn: int, first_period: int, rate_hz: float) -> None:
        self.framer = FORMATS[signal.message].framer(signal, prn, first_period)
        self._signal, self._rate_hz = signal, rate_hz
        self._next_period = first_period
        self._recent: np.ndarray | None = None  # the latest records, without a gap
        self._last_locked = -_COAST_PERIODS - 1
        self._last_unlocked = first_period - 1
        self._was_inverted: bool | None = None
        self._whole_cycles: int | None = None

    def continues_with(self, record: np.void) -> bool:
        """False for a channel that was started again, and counts its periods anew."""
        skipped = int(record["period"]) - self._next_period
        if self._recent is None or not 0 <= skipped <= _LONGEST_GAP_PERIODS:
            return False
        since_s = int(record["sample"] - self._recent[-1]["sample"]) / self._rate_hz
        return abs(since_s / self._signal.period_s - skipped - 1) < 0.5

    def process(self, records: np.ndarray) -> list[Frame]:
        """Take records of consecutive periods, and return the frames that they complete."""
        periods, locked = records["period"], records["locked"] != 0
        prompts = records["data"].real
        skipped = int(periods[0]) - self._next_period
        if skipped:
            prompts = np.concatenate([np.zeros(skipped, np.float32), prompts])
        self._next_period = int(periods[-1]) + 1
        self._remember(records, follows_on=not skipped)
        if locked.any():
            self._last_locked = int(periods[locked][-1])
        if skipped or not locked.all():
            self._last_unlocked = int(periods[~locked].max(initial=periods[0] - 1))
            self._was_inverted = None

        frames = self.framer.process(prompts)
        was_locked_throughout = self._last_unlocked < periods[0] - 1
        if not was_locked_throughout:
            self.framer.note_unlocked(self._last_unlocked)
        elif self._was_inverted not in (None, self.framer.inverted):  # a slip of half a cycle
            self._last_unlocked = self._next_period - 1
        self._was_inverted = self.framer.inverted
        return frames

    def read(
        self, sample: int, fraction: float, is_settling: bool, *, ahead: np.ndarray
    ) -> Reading | None:
        """The measurement at an instant just after the last record, if the channel is good.

        While the code loop is settling, what remains of its error is measured and taken off.
        """
        if self._recent is None or self._next_period - self._last_locked > _COAST_PERIODS:
            return None
        signal, recent = self._signal, self._recent
        last_sample, last_fraction = recent["sample"].item(-1), recent["fraction"].item(-1)
        since_s = (sample - last_sample + fraction - last_fraction) / self._rate_hz
        if since_s > _STALE_PERIODS * signal.period_s:
            return None
        doppler_hz = self._doppler_hz(recent)
        into_period_s = since_s * (1 + doppler_hz / signal.carrier_hz)
        if is_settling:
            error_chips = _code_error_chips(recent["beam"])
            if error_chips is None:
                return None
            into_period_s += error_chips / signal.chip_rate_hz
        return Reading(
            period=self._next_period,
            into_period_s=into_period_s,
            doppler_hz=doppler_hz,
            carrier_cycles=recent["carrier_cycles"].item(-1) + doppler_hz * since_s,
            cn0_dbhz=recent["cn0_dbhz"].item(-1),
            lock_s=(self._next_period - 1 - self._last_unlocked) * signal.period_s,
        )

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

    def _remember(self, records: np.ndarray, follows_on: bool) -> None:
        if follows_on and self._recent is not None and len(records) <= _DOPPLER_PERIODS:
            records = np.concatenate([self._recent, records])
        self._recent = records[-_DOPPLER_PERIODS - 1 :]

    def _doppler_hz(self, recent: np.ndarray) -> float:
        if len(recent) <= _DOPPLER_PERIODS:
            return recent["doppler_hz"].item(-1)
        samples, fractions, cycles = recent["sample"], recent["fraction"], recent["carrier_cycles"]
        span = samples.item(-1) - samples.item(0) + fractions.item(-1) - fractions.item(0)
        return (cycles.item(-1) - cycles.item(0)) / (span / self._rate_hz)


def _code_error_chips(beams: np.ndarray) -> float | None:
    """How far the code loop lags, over records' [period, lag]. None if that cannot be measured."""
    early, prompt, late = beams.astype(complex).T
    noise = len(prompt)
    power = np.vdot(prompt, prompt).real - noise
    slope = np.vdot(prompt, early - late).real
    if not (power > noise and abs(slope) < 2 * _LINEAR_CHIPS * power):
        return None
    # Within two deviations of zero it is noise, of which the loop has less. Beyond that it is
    # shrunk towards zero, so that the correction sets in without a step.
    variance = power * np.mean(np.abs(early - late) ** 2) / 2
    if slope**2 <= 4 * variance:
        return 0.0
    return (slope - 4 * variance / slope) / (2 * power)
