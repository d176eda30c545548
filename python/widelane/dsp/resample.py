"""Tunes and resamples a stretch of samples at any ratio, on either back end."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

import _widelane
from widelane.device import Device
from widelane.device.kernels import launch
from widelane.device.workspace import Workspace
from widelane.dsp.filters import windowed_sinc
from widelane.settings.common import THREADS

_SOURCE = "dsp/resample.cu"
# The struct Resampling of include/widelane/dsp/resample.h.
_PLAN = np.dtype(
    [(name, "f8") for name in ("start", "step", "cycles")]
    + [(name, "f4") for name in ("dc_re", "dc_im", "gain_re", "gain_im")]
    + [(name, "i4") for name in ("width", "period", "taps", "phases")]
)
# By Kaiser's formulas, this window gives 58 dB of stop band, and a transition that is
# 3.5 / length cycles a sample wide.
_KAISER_BETA, _TRANSITION_TIMES_LENGTH = 5.5, 3.5
_PHASES_AN_OUTPUT = 256  # of the filter table; this leaves the timing error 55 dB down
_TAP_MULTIPLE = 8  # the complex samples in the widest vector
_SPARE_SAMPLES = 4  # that the CPU kernel may read beyond the filter's span


@dataclass(frozen=True)
class Mixer:
    """What is done to the samples before they are filtered.

    Attributes:
        offset: The frequency that is moved to zero, in cycles a sample, after any conjugation.
        conjugate: Whether to invert the spectrum.
        dc: A constant that is subtracted, before anything else.
        gain: The factor that scales what is left.
    """

    offset: float = 0.0
    conjugate: bool = False
    dc: complex = 0j
    gain: float = 1.0


class Resampler:
    """A polyphase low-pass filter that gives the signal at any evenly spaced positions.

    Args:
        step: About how many input samples there are for each output.
        passband: The highest frequency to keep, in cycles an input sample.
        stopband: The lowest frequency to remove, in the same unit.
        device: Where the samples lie and the kernel runs.
        threads: Threads for the CPU kernel.

    Attributes:
        reach: The input samples that are needed either side of the outputs.
    """

    def __init__(
        self,
        step: float,
        passband: float,
        stopband: float,
        device: Device,
        threads: int = THREADS.default,
    ) -> None:
        self._device, self._threads = device, threads
        fewest_taps = _TRANSITION_TIMES_LENGTH / (stopband - passband)
        self._taps = _TAP_MULTIPLE * math.ceil(fewest_taps / _TAP_MULTIPLE)
        self._phases = math.ceil(_PHASES_AN_OUTPUT / step)
        half = self._taps // 2
        self.reach = half + _SPARE_SAMPLES
        delays = np.linspace(0, 1, self._phases + 1)
        times = np.arange(1 - half, half + 1) - delays[:, None]
        table = windowed_sinc(times, (passband + stopband) / 2, half, _KAISER_BETA)
        if not device.is_gpu:
            table = table.repeat(2, axis=1)  # once for I and once for Q
        self._table = Workspace(device).empty("aligned", table.shape, np.float32)
        self._table[:] = device.xp.asarray(table)

    def run(
        self, samples: Any, mixer: Mixer, *, start: float, step: float, period: int, out: Any
    ) -> None:
        """Fill out[r, i] with the signal at position start + (r * period + i) * step.

        Args:
            samples: One row of `fc32` or `sc16`, in the device's memory.
            mixer: What is done to them first.
            start: The position of the first output, in samples from the row's start.
            step: Input samples for each output.
            period: Outputs from the start of one row of `out` to the start of the next.
            out: complex64, whose rows are a multiple of four long.
        """
        fields = {
            "start": start,
            "step": step,
            "cycles": -mixer.offset,
            "dc_re": mixer.dc.real,
            "dc_im": mixer.dc.imag,
            "gain_re": mixer.gain,
            "gain_im": -mixer.gain if mixer.conjugate else mixer.gain,
            "width": out.shape[1],
            "period": period,
            "taps": self._taps,
            "phases": self._phases,
        }
        plan = np.array(tuple(fields[name] for name in _PLAN.names or ()), _PLAN)[()]
        if not self._device.is_gpu:
            _widelane.dsp.resample(samples, plan.tobytes(), self._table, out, self._threads)
            return
        tuned = self._device.xp.empty(len(samples), np.complex64)
        is_sc16 = np.int32(samples.ndim == 2)
        launch(_SOURCE, "tune", len(samples), samples, is_sc16, plan, tuned)
        launch(_SOURCE, "resample", out.size, tuned, plan, self._table, out)
