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

_PLAN = np.dtype(
    [(name, "f8") for name in ("start", "step", "cycles")]
    + [(name, "f4") for name in ("dc_re", "dc_im", "gain_re", "gain_im")]
    + [(name, "i4") for name in ("width", "period", "taps", "phases")]
)
_KAISER_BETA, _TRANSITION_TIMES_LENGTH = 5.5, 3.5  # 58 dB of stop band
_PHASES_AN_OUTPUT = 256  # leaves the timing error 55 dB down


@dataclass(frozen=True)
class Mixer:
    """Removes `dc`, scales, conjugates if asked, and moves `offset` cycles a sample to zero."""

    offset: float = 0.0
    conjugate: bool = False
    dc: complex = 0j
    gain: float = 1.0


class Resampler:
    """For about `step` input samples an output. The band's edges are in cycles an input sample."""

    def __init__(
        self, step: float, passband: float, stopband: float, device: Device, threads: int = 1
    ) -> None:
        self._device, self._threads = device, threads
        self._taps = 8 * math.ceil(_TRANSITION_TIMES_LENGTH / (stopband - passband) / 8)
        self._phases = math.ceil(_PHASES_AN_OUTPUT / step)
        self.reach = self._taps // 2 + 4  # samples needed either side of the outputs
        half = self._taps // 2
        time = np.arange(1 - half, half + 1) - np.linspace(0, 1, self._phases + 1)[:, None]
        table = windowed_sinc(time, (passband + stopband) / 2, half, _KAISER_BETA)
        table = table if device.is_gpu else table.repeat(2, axis=1)
        self._table = Workspace(device).empty("aligned", table.shape, np.float32)
        self._table[:] = device.xp.asarray(table)

    def run(
        self, samples: Any, mixer: Mixer, *, start: float, step: float, period: int, out: Any
    ) -> None:
        """out[r, i] is the signal at position start + (r * period + i) * step of the row."""
        gains = mixer.gain, -mixer.gain if mixer.conjugate else mixer.gain
        sizes = out.shape[1], period, self._taps, self._phases
        plan = np.array(
            (start, step, -mixer.offset, mixer.dc.real, mixer.dc.imag, *gains, *sizes), _PLAN
        )[()]
        if not self._device.is_gpu:
            _widelane.dsp.resample(samples, plan.tobytes(), self._table, out, self._threads)
            return
        tuned = self._device.xp.empty(len(samples), np.complex64)
        launch(
            "dsp/resample.cu",
            "tune",
            len(samples),
            samples,
            np.int32(samples.ndim == 2),
            plan,
            tuned,
        )
        launch("dsp/resample.cu", "resample", out.size, tuned, plan, self._table, out)
