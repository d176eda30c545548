"""What each kind of jammer sends, at a peak power of one.

A waveform depends only on its seed and on the sample's index, so it needs no memory of its past.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from widelane.device import Device
from widelane.dsp.streams import fill_noise
from widelane.gnss.signals.signal import Signal
from widelane.gnss.simulation.synthesis import RAY, SPARE_PERIODS, add_emitters

# The low-pass filter between a jammer and an element, in cycles a sample: what it leaves whole,
# and its cutoff, midway from there to half the rate, where its stop band starts.
PASSBAND, CUTOFF = 0.38, 0.44


@dataclass(frozen=True, kw_only=True)
class Waveform(ABC):
    """The base of the kinds.

    Attributes:
        default_offset_hz: Where the kind sits unless it is tuned. None if it cannot be tuned.
        default_period_s: How often it repeats unless that is set. None if it cannot be set.
        default_sweep_hz: How far it sweeps, likewise.
        rate_hz: The sample rate.
        offset_cycles: The offset from the carrier, in cycles a sample.
        period_s: How often it sweeps or pulses.
        sweep_hz: How far it sweeps.
        signal: The signal that it jams.
        seed: Chooses its noise or its data.
        device: Where it is made.
    """

    default_offset_hz: ClassVar[float | None] = None
    default_period_s: ClassVar[float | None] = None
    default_sweep_hz: ClassVar[float | None] = None

    rate_hz: float
    offset_cycles: float
    period_s: float
    sweep_hz: float
    signal: Signal
    seed: tuple[int, ...]
    device: Device

    @abstractmethod
    def fill(self, out: Any, segment_starts: np.ndarray) -> None:
        """Fill one frame, which holds zeros, and whose segments start at those samples."""

    @classmethod
    def duty(cls, sweep_hz: float, rate_hz: float) -> float:
        """The share of the time for which it is on, and in the sampled band."""
        return 1.0

    def passed_share(self, taps: np.ndarray) -> float:
        """The share of its power while it is on that a jammer's filter with these taps passes."""
        return 1.0

    def _indices(self, out: Any, segment_starts: np.ndarray) -> Any:
        """The index of each of the frame's samples, on the device."""
        return int(segment_starts[0]) + self.device.xp.arange(len(out))

    def _fill_with_phase(self, out: Any, cycles: Any) -> None:
        angle = (2 * np.pi * cycles).astype(np.float32)
        out.real, out.imag = self.device.xp.cos(angle), self.device.xp.sin(angle)


class Tone(Waveform):
    """A carrier and nothing else."""

    default_offset_hz = 20_300.0

    def fill(self, out: Any, segment_starts: np.ndarray) -> None:
        time_s = self._indices(out, segment_starts) / self.rate_hz
        self._fill_with_phase(out, time_s * (self.offset_cycles * self.rate_hz) % 1)


class Chirp(Waveform):
    """A sawtooth sweep across the carrier, such as in-car jammers send."""

    default_period_s = 9.1e-6
    default_sweep_hz = 2e6  # or the filter's passband, if that is narrower

    def fill(self, out: Any, segment_starts: np.ndarray) -> None:
        into_sweep_s = self._indices(out, segment_starts) / self.rate_hz % self.period_s
        self._fill_with_phase(out, self._cycles(into_sweep_s))

    def _cycles(self, into_sweep_s: Any) -> Any:
        return self.sweep_hz / 2 * into_sweep_s * (into_sweep_s / self.period_s - 1)


class WideChirp(Chirp):
    """A sweep that may leave the sampled band, and then arrives as pulses.

    Sampling it would fold the rest back into the band. But it repeats, so it is a sum of spectral
    lines: those within the band are kept, and one period of their sum is tabulated.
    """

    default_period_s = 11.3e-6
    default_sweep_hz = 20e6
    _POINTS_PER_SAMPLE = 32  # so that straight lines between them are right to -60 dB

    @classmethod
    def duty(cls, sweep_hz: float, rate_hz: float) -> float:
        return min(2 * CUTOFF * rate_hz / sweep_hz, 1.0)

    def passed_share(self, taps: np.ndarray) -> float:
        numbers, amplitudes = self._lines
        cycles_per_sample = numbers / (self.period_s * self.rate_hz)
        gains = np.polyval(taps, np.exp(2j * np.pi * cycles_per_sample))
        mean_power = float(np.sum(np.abs(gains * amplitudes) ** 2))
        return mean_power / self.duty(self.sweep_hz, self.rate_hz)

    def fill(self, out: Any, segment_starts: np.ndarray) -> None:
        values, slopes = self._table
        sweeps = self._indices(out, segment_starts) / (self.rate_hz * self.period_s)
        places = (sweeps - self.device.xp.floor(sweeps)) * len(values)
        points = places.astype(np.int64)
        out[:] = values[points] + slopes[points] * (places - points).astype(np.float32)

    @cached_property
    def _lines(self) -> tuple[np.ndarray, np.ndarray]:
        """The lines in the sampled band: each one's cycles in a period, and its amplitude."""
        points = _power_of_two(8 * max(self.sweep_hz, self.rate_hz) * self.period_s)
        sweep = np.exp(2j * np.pi * self._cycles(np.arange(points) * self.period_s / points))
        highest = int(self.rate_hz / 2 * self.period_s)
        numbers = np.arange(-highest, highest + 1)
        return numbers, np.fft.fft(sweep, norm="forward")[numbers]

    @cached_property
    def _table(self) -> tuple[Any, Any]:
        """One period on the device, and the step from each of its points to the next."""
        numbers, amplitudes = self._lines
        points = _power_of_two(self._POINTS_PER_SAMPLE * self.rate_hz * self.period_s)
        spectrum = np.zeros(points, complex)
        spectrum[numbers] = amplitudes
        values = np.fft.ifft(spectrum, norm="forward").astype(np.complex64)
        return self.device.xp.asarray(values), self.device.xp.asarray(np.roll(values, -1) - values)


def _power_of_two(at_least: float) -> int:
    return 1 << math.ceil(math.log2(at_least))


class Cdma(Waveform):
    """A code like the satellites' own, with random data."""

    default_offset_hz = 1_700.0
    _PRN = 35  # a code of the same family, which no satellite uses

    def fill(self, out: Any, segment_starts: np.ndarray) -> None:
        signal, starts = self.signal, segment_starts[:, None]
        chip_step = signal.chip_rate_hz / self.rate_hz
        first_period = int(segment_starts[0] * chip_step // signal.code_chips)
        rays = np.empty(starts.shape, RAY)
        rays["chip"] = np.maximum(starts * chip_step - first_period * signal.code_chips, 0)
        rays["chip_step"] = chip_step
        rays["cycles"] = starts * self.offset_cycles % 1
        rays["cycle_step"] = self.offset_cycles
        periods = first_period + np.arange(len(starts) + SPARE_PERIODS)
        bits = periods // signal.pattern_periods
        signs = {bit: self._sign_of(bit) for bit in set(bits)}
        add_emitters(
            self.device,
            out[None],
            rays=rays,
            codes=signal.code(self._PRN)[None],
            symbols=np.array([[signs[bit] for bit in bits]]),
            delays_chips=np.zeros((1, 1)),
            gains=np.ones((1, 1)),
        )

    def _sign_of(self, bit: int) -> int:
        word = np.random.SeedSequence([*self.seed, bit]).generate_state(1)[0]
        return -1 if word & 1 else 1


class Noise(Waveform):
    """Gaussian noise."""

    def passed_share(self, taps: np.ndarray) -> float:
        return float(np.sum(taps**2))

    def fill(self, out: Any, segment_starts: np.ndarray) -> None:
        fill_noise(out, 1.0, *self.seed, int(segment_starts[0]))


class PulsedNoise(Noise):
    """Bursts of Gaussian noise."""

    default_period_s = 1.3e-3
    _DUTY = 0.1

    @classmethod
    def duty(cls, sweep_hz: float, rate_hz: float) -> float:
        return cls._DUTY

    def fill(self, out: Any, segment_starts: np.ndarray) -> None:
        super().fill(out, segment_starts)
        period = round(self.period_s * self.rate_hz)
        is_on = self._indices(out, segment_starts) % period < max(round(self._DUTY * period), 1)
        out *= is_on  # a mask, which needs no copy of the frame


WAVEFORMS: dict[str, type[Waveform]] = {
    "cw": Tone,
    "chirp": Chirp,
    "cdma": Cdma,
    "noise": Noise,
    "pulsed": PulsedNoise,
    "wide_chirp": WideChirp,
}
