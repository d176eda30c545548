"""What each kind of jammer sends, at a peak power of one.

A waveform depends only on its seed and on the sample's index, so it needs no memory of its past.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from widelane.device import Device
from widelane.dsp.streams import fill_noise
from widelane.gnss.signals.signal import Signal
from widelane.gnss.simulation.synthesis import RAY, SPARE_PERIODS, add_emitters

PASSBAND = 0.38  # cycles a sample: what the filter between a jammer and an element leaves whole


@dataclass(frozen=True, kw_only=True)
class Waveform(ABC):
    """The base of the kinds.

    Attributes:
        default_offset_hz: Where the kind sits unless it is tuned. None if it cannot be tuned.
        duty: The share of the time for which it is on.
        is_white: Whether it fills the sampled band, so that a filter takes some of its power.
        rate_hz: The sample rate.
        offset_cycles: The offset from the carrier, in cycles a sample.
        signal: The signal that it jams.
        seed: Chooses its noise or its data.
        device: Where it is made.
    """

    default_offset_hz: ClassVar[float | None] = None
    duty: ClassVar[float] = 1.0
    is_white: ClassVar[bool] = False

    rate_hz: float
    offset_cycles: float
    signal: Signal
    seed: tuple[int, ...]
    device: Device

    @abstractmethod
    def fill(self, out: Any, segment_starts: np.ndarray) -> None:
        """Fill one frame, which holds zeros, and whose segments start at those samples."""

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

    _PERIOD_S = 9.1e-6
    _BANDWIDTH_HZ = 2e6  # or the filter's passband, if that is narrower

    def fill(self, out: Any, segment_starts: np.ndarray) -> None:
        into_sweep_s = self._indices(out, segment_starts) / self.rate_hz % self._PERIOD_S
        bandwidth_hz = min(self._BANDWIDTH_HZ, 2 * PASSBAND * self.rate_hz)
        cycles = bandwidth_hz / 2 * into_sweep_s * (into_sweep_s / self._PERIOD_S - 1)
        self._fill_with_phase(out, cycles)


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

    is_white = True

    def fill(self, out: Any, segment_starts: np.ndarray) -> None:
        fill_noise(out, 1.0, *self.seed, int(segment_starts[0]))


class PulsedNoise(Noise):
    """Bursts of Gaussian noise."""

    duty = 0.1
    _PERIOD_S = 1.3e-3

    def fill(self, out: Any, segment_starts: np.ndarray) -> None:
        super().fill(out, segment_starts)
        period = round(self._PERIOD_S * self.rate_hz)
        is_on = self._indices(out, segment_starts) % period < round(self.duty * period)
        out *= is_on  # a mask, which needs no copy of the frame


WAVEFORMS: dict[str, type[Waveform]] = {
    "cw": Tone,
    "chirp": Chirp,
    "cdma": Cdma,
    "noise": Noise,
    "pulsed": PulsedNoise,
}
