"""Keeps the latest samples, and reads them at the standard's own rate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from widelane.device import Device
from widelane.device.kernels import launch
from widelane.dsp.history import History
from widelane.dsp.resample import Mixer, Resampler
from widelane.dsp.rows import SC16_FULL_SCALE
from widelane.dvbt2.standard.frame import RATES_HZ

_SOURCE = "dvbt2/symbols.cu"
_EDGE = 0.425  # of the standard's rate: how far the extended carriers reach
_BURST_SAMPLES = 16  # that are judged together
_BURST_POWER = 3.6  # over the usual, which the signal itself reaches once in 10^8 times
_SAMPLED_RUNS = 1024
_SUMMED_PARTS, _LARGEST_MEAN = 2048, 1e12
_ROW_MULTIPLE = 4  # that the resampler needs


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """How to read a channel.

    Attributes:
        bandwidth_hz: Its nominal width.
        origin: The input sample, with its fraction, from which the standard's samples count. Once a
            frame is found, it is where P1 would start by a path of no delay.
        step: The input samples for each of those. It holds the sample clock's error.
        offset_cycles: The carrier, in cycles an input sample, after any inversion.
        is_inverted: Whether the spectrum is.
        dc: What is taken off each sample.
    """

    bandwidth_hz: float
    origin: float
    step: float
    offset_cycles: float
    is_inverted: bool = False
    dc: complex = 0

    def centre_hz(self, rate_hz: float) -> float:
        """Where the channel lies in the samples as they come."""
        return float(rate_hz * (-self.offset_cycles if self.is_inverted else self.offset_cycles))


def blank_bursts(samples: Any, xp: Any) -> None:
    """Zero the runs that are far stronger than most, and their neighbours' nearer halves."""
    whole = samples[: len(samples) // _BURST_SAMPLES * _BURST_SAMPLES]
    runs = len(whole) // _BURST_SAMPLES
    step = runs // _SAMPLED_RUNS + 1
    sampled = -(-runs // step)
    rank = 3 * sampled // 4  # of the usual energy among those
    if xp is not np:
        energies, usual = xp.empty(runs, np.float32), xp.empty(1, np.float32)
        length, factor = np.int32(_BURST_SAMPLES), np.float32(_BURST_POWER)
        launch(_SOURCE, "run_energies", runs, whole, length, energies)
        launch(_SOURCE, "ranked", sampled, energies, np.int32(step), np.int32(rank), usual)
        launch(_SOURCE, "zero_bursts", len(whole), energies, length, usual, factor, whole)
        return
    parts = whole.view(np.float32).reshape(runs, -1)
    energies = np.einsum("ij,ij->i", parts, parts)
    bursts = np.flatnonzero(energies > _BURST_POWER * np.sort(energies[::step])[rank])
    around = np.arange(-_BURST_SAMPLES // 2, 3 * _BURST_SAMPLES // 2)
    whole[(bursts[:, None] * _BURST_SAMPLES + around).clip(0, len(whole) - 1)] = 0


class Front:
    """Its `history` holds the input, on the device."""

    def __init__(self, rate_hz: float, device: Device, threads: int) -> None:
        self.rate_hz, self.device, self._threads = rate_hz, device, threads
        self._resamplers: dict[float, Resampler] = {}
        self.history = History(device)

    def mean(self, start: float, stop: float) -> complex | None:
        """That of some of the input, or None unless it is a finite number."""
        samples = self.history.span(int(start), int(stop))
        parts = samples.view(np.float32) if samples.ndim == 1 else samples
        rows = parts.ravel()[: parts.size // _SUMMED_PARTS * _SUMMED_PARTS].reshape(
            -1, _SUMMED_PARTS
        )
        with np.errstate(all="ignore"):
            sums = self.device.to_host(rows.sum(axis=0, dtype=np.float32))
            mean = complex(sums.view(np.complex64).mean()) / max(len(rows), 1)
        scale = 1 if samples.ndim == 1 else SC16_FULL_SCALE
        return mean / scale if abs(mean) < _LARGEST_MEAN else None

    def _resampler(self, bandwidth_hz: float) -> Resampler:
        if bandwidth_hz not in self._resamplers:
            step = self.rate_hz / RATES_HZ[bandwidth_hz]
            edges = _EDGE / step, min((1 - _EDGE) / step, 1 - _EDGE / step)
            self._resamplers[bandwidth_hz] = Resampler(step, *edges, self.device, self._threads)
        return self._resamplers[bandwidth_hz]

    def end_of(self, tuning: Tuning, count: float) -> int:
        """The input that is needed to read so many of the standard's samples."""
        return (
            int(tuning.origin + count * tuning.step)
            + self._resampler(tuning.bandwidth_hz).reach
            + 2
        )

    def read(self, tuning: Tuning, first: int, count: int, rows: int = 1, period: int = 0) -> Any:
        """The standard's samples [row, count] from `first` on, with the rows a `period` apart.

        What is not held reads as zeros, and so do bursts of interference.
        """
        xp, resampler = self.device.xp, self._resampler(tuning.bandwidth_hz)
        wanted, count = count, -(-count // _ROW_MULTIPLE) * _ROW_MULTIPLE
        position = tuning.origin + first * tuning.step
        start = int(position) - resampler.reach - 2
        stop = self.end_of(tuning, first + (rows - 1) * period + count)
        samples = self.history.span(start, stop)
        out = xp.empty((rows, count), np.complex64)
        mixer = Mixer(offset=tuning.offset_cycles, conjugate=tuning.is_inverted, dc=tuning.dc)
        resampler.run(
            samples, mixer, start=position - start, step=tuning.step, period=period, out=out
        )
        blank_bursts(out.ravel(), xp)
        return out[:, :wanted]
