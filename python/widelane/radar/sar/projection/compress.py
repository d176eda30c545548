"""Range compression: every waveform becomes a spectrum, which is weighted, padded and inverted."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import scipy.fft

from widelane.device import Device, choose_device
from widelane.device.choice import check_threads
from widelane.dsp.fftw import plan_fft
from widelane.errors import InputError, check_count, check_range
from widelane.radar.common.waveform import (
    LIGHT_MPS,
    MOST_SAMPLES,
    Compressed,
    Fmcw,
    MatchedFilter,
    SteppedFrequency,
    Waveform,
)
from widelane.radar.common.windows import taper_at

_BATCH_BYTES = 256 << 10


class Compression:
    """The sizes and weights for one waveform. `bins` of the `size` in a row lie in the swath."""

    def __init__(
        self, waveform: Waveform, samples: int, window: str, size: int | None, least: float
    ):
        """A row has `size` bins, or else a fast length of `least` or more to a resolution cell."""
        self.waveform = waveform
        self.samples = self.length = check_count("samples per pulse", samples, 2, MOST_SAMPLES)
        self.is_swept = isinstance(waveform, SteppedFrequency | Fmcw)
        skew_hz = 0.0
        if isinstance(waveform, SteppedFrequency | Fmcw):
            self.reversed = waveform.step_hz < 0
            self.step_hz = abs(waveform.step_hz)
            lowest_hz = waveform.first_hz + self.reversed * (samples - 1) * waveform.step_hz
            if lowest_hz <= 0:
                raise InputError(f"{samples} steps of {waveform.step_hz:g} Hz end below zero")
            carrier_hz = lowest_hz + samples // 2 * self.step_hz
            cells, middle = float(samples), (samples % 2 - 1) / 2
            if isinstance(waveform, Fmcw):  # each echo's spectrum lags by its delay
                edges_m = waveform.nearest_m + np.array([0, LIGHT_MPS / (2 * self.step_hz)])
                skew_hz = abs(waveform.slope_hz_per_s) * 2 * np.abs(edges_m).max() / LIGHT_MPS
        else:
            if isinstance(waveform, MatchedFilter):
                self.length = scipy.fft.next_fast_len(samples + len(waveform.replica) - 1, True)
            self.step_hz, carrier_hz = waveform.rate_hz / self.length, waveform.carrier_hz
            cells, middle = min(waveform.bandwidth_hz / self.step_hz, self.length), 0.0
        band = cells + 2 * skew_hz / self.step_hz
        wanted = max(math.ceil(least * band - 1e-6), self.length)
        self.size = size or scipy.fft.next_fast_len(wanted, True)
        self.bins = self.size * samples // self.length
        step_m = LIGHT_MPS / (2 * self.step_hz * self.size)
        self.resolution_m = LIGHT_MPS / (2 * self.step_hz * cells)
        self.profile = Compressed(
            carrier_hz, min(band, self.size) * self.step_hz, step_m, waveform.nearest_m
        )

        self.offsets = np.arange(self.length) - self.length // 2
        self.weights = taper_at(window, (self.offsets - middle) / cells).astype(complex)
        self.after: np.ndarray | None = None
        if self.is_swept:
            turns = 2 * self.offsets * self.step_hz * waveform.nearest_m / LIGHT_MPS
            self.weights *= np.exp(2j * np.pi * turns)
        else:
            self.weights /= self.length
        if isinstance(waveform, MatchedFilter):
            self.weights *= np.fft.fftshift(np.fft.fft(waveform.replica, self.length)).conj()
        if isinstance(waveform, Fmcw):  # the residual video phase
            delays_s = 2 * (waveform.nearest_m + step_m * np.arange(self.size)) / LIGHT_MPS
            self.after = np.exp(-1j * np.pi * waveform.slope_hz_per_s * delays_s**2)

    def undo_linear_interpolation(self) -> None:
        """Lift the band's edges by what linear interpolation takes off, which gains 8 dB."""
        self.weights /= np.sinc(self.offsets / self.size) ** 2


class Compressor:
    """Runs a Compression on one back end."""

    def __init__(self, plan: Compression, device: Device, threads: int, gpu_batch_bytes: int):
        self.plan, self._device, self._threads = plan, device, threads
        xp = device.xp
        self._weights = xp.asarray(plan.weights.astype(np.complex64))
        self._after = None if plan.after is None else xp.asarray(plan.after.astype(np.complex64))
        batch_bytes = gpu_batch_bytes if device.is_gpu else _BATCH_BYTES
        self._rows = max(batch_bytes // (8 * plan.size), 1)
        self._ffts: list[Any] = []

    def run(self, pulses: Any, out: Any, gains: np.ndarray | None = None) -> None:
        """[pulse, sample] to [pulse, size], times a gain for each pulse."""
        starts = range(0, len(pulses), self._rows)
        threads = 1 if self._device.is_gpu else min(self._threads, len(starts))
        while not self._device.is_gpu and len(self._ffts) < threads:
            self._ffts.append(self._plan_fft())

        def run_share(thread: int) -> None:
            for start in starts[thread::threads]:
                part = slice(start, start + self._rows)
                self._run_batch(
                    thread, pulses[part], out[part], None if gains is None else gains[part]
                )

        if threads > 1:
            with ThreadPoolExecutor(threads, "compress") as pool:
                list(pool.map(run_share, range(threads)))
        elif threads:
            run_share(0)

    def _plan_fft(self) -> Any:
        return plan_fft((self._rows, self.plan.size), forward=False)

    def _invert_in_place(self, rows: Any) -> Any:
        from cupy.cuda import cufft

        self._ffts = [plan for plan in self._ffts if plan.batch in (self._rows, len(rows))]
        if not any(plan.batch == len(rows) for plan in self._ffts):
            self._ffts.append(cufft.Plan1d(self.plan.size, cufft.CUFFT_C2C, len(rows)))
        next(p for p in self._ffts if p.batch == len(rows)).fft(rows, rows, cufft.CUFFT_INVERSE)
        return rows

    def _run_batch(self, thread: int, pulses: Any, out: Any, gains: np.ndarray | None) -> None:
        plan, xp, is_gpu = self.plan, self._device.xp, self._device.is_gpu
        if is_gpu:
            import cupyx.scipy.fft as fft
        else:
            fft = scipy.fft
        pulses = xp.asarray(pulses, np.complex64)
        if gains is not None:
            pulses = pulses * xp.asarray(gains, np.float32)[:, None]
        below = plan.length // 2
        above = plan.length - below
        if plan.is_swept:
            spectra = pulses.conj() if isinstance(plan.waveform, Fmcw) else pulses
            spectra = spectra[:, ::-1] if plan.reversed else spectra
            lower, upper = spectra[:, :below], spectra[:, below:]
        else:
            spectra = fft.fft(pulses, plan.length)
            lower, upper = spectra[:, above:], spectra[:, :above]
        padded = out if is_gpu else self._ffts[thread].input_array[: len(out)]
        xp.multiply(upper, self._weights[below:], out=padded[:, :above])
        xp.multiply(lower, self._weights[:below], out=padded[:, plan.size - below :])
        if is_gpu:
            padded[:, above : plan.size - below] = 0
            profiles = self._invert_in_place(padded)
        else:
            self._ffts[thread].execute()
            profiles = self._ffts[thread].output_array[: len(out)]
        if self._after is not None:
            xp.multiply(profiles, self._after, out=out)
        elif not is_gpu:
            out[...] = profiles


class RangeCompressor:
    """Turns pulses of `samples` samples into range profiles of `oversampling` times as many bins.

    `profile` describes the result. A target of amplitude 1 peaks at the number of samples in a
    sweep, or at the replica's energy.
    """

    def __init__(
        self,
        waveform: Waveform,
        samples: int,
        *,
        oversampling: int = 2,
        window: str = "none",
        device: str = "auto",
        threads: int = 1,
    ) -> None:
        oversampling = check_count("oversampling", oversampling, 1, 64)
        length = Compression(waveform, samples, window, None, 1).length
        check_range("bins per pulse", length * oversampling, 2, 4 * MOST_SAMPLES)
        plan = Compression(waveform, samples, window, length * oversampling, 1)
        self.device = choose_device(device, gpu_is_faster=False)
        self.profile, self.bins = plan.profile, plan.bins
        self._compressor = Compressor(plan, self.device, check_threads(threads), 64 << 20)

    def compress(self, pulses: np.ndarray) -> np.ndarray:
        """[pulse, sample] to complex64 [pulse, bin]."""
        plan, pulses = self._compressor.plan, np.asarray(pulses)
        if pulses.ndim != 2 or pulses.shape[1] != plan.samples:
            raise InputError(f"pulses must be rows of {plan.samples} samples, not {pulses.shape}")
        out = self.device.xp.empty((len(pulses), plan.size), np.complex64)
        self._compressor.run(pulses, out)
        return self.device.to_host(out[:, : self.bins])
