"""Range compression: every waveform becomes a spectrum, which is weighted, padded and inverted."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.fft

from widelane.device import Device, choose_device
from widelane.device.choice import check_threads
from widelane.dsp.fft import plan_fft
from widelane.errors import InputError, check_range
from widelane.radar.common.frequencies import LIGHT_MPS
from widelane.radar.common.values import COMPLEX64_BYTES, ROUNDING_SLACK
from widelane.radar.common.windows import taper_at
from widelane.radar.sar.projection.waveform import (
    Compressed,
    Fmcw,
    MatchedFilter,
    Sweep,
    Waveform,
    check_pulse_length,
)
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.radar import WINDOW
from widelane.settings.sar import OVERSAMPLING, SAMPLES

_CPU_BATCH_BYTES = 256 << 10  # of profiles, which then stay in a core's cache
_GPU_BATCH_BYTES = 64 << 20  # for RangeCompressor; an imager's batches follow its memory cap
_MOST_BINS = 4 * SAMPLES.high


@dataclass(frozen=True, kw_only=True)
class _Spectrum:
    """A pulse's spectrum, before it is padded.

    Attributes:
        length: Its frequencies.
        step_hz: Their spacing, which is positive.
        carrier_hz: The frequency at index length // 2.
        cells: How many of them the echoes fill, which is the resolution cells in a profile.
        middle: The middle of those, in steps from the carrier.
        skew_hz: How far the band of an FMCW echo may lag or lead, because of its delay.
    """

    length: int
    step_hz: float
    carrier_hz: float
    cells: float
    middle: float = 0.0
    skew_hz: float = 0.0


def _spectrum_of_sweep(waveform: Sweep, samples: int) -> _Spectrum:
    step_hz, lowest_hz = abs(waveform.step_hz), waveform.first_hz
    if waveform.step_hz < 0:
        lowest_hz += (samples - 1) * waveform.step_hz
    if lowest_hz <= 0:
        raise InputError(f"{samples} steps of {waveform.step_hz:g} Hz end below zero")
    skew_hz = 0.0
    if isinstance(waveform, Fmcw):
        swath_edges_m = waveform.nearest_m + np.array([0, LIGHT_MPS / (2 * step_hz)])
        skew_hz = abs(waveform.slope_hz_per_s) * 2 * np.abs(swath_edges_m).max() / LIGHT_MPS
    return _Spectrum(
        length=samples,
        step_hz=step_hz,
        carrier_hz=lowest_hz + samples // 2 * step_hz,
        cells=float(samples),
        middle=0.0 if samples % 2 else -0.5,
        skew_hz=skew_hz,
    )


def _spectrum_of(waveform: Waveform, samples: int) -> _Spectrum:
    if isinstance(waveform, Sweep):
        return _spectrum_of_sweep(waveform, samples)
    length = samples
    if isinstance(waveform, MatchedFilter):  # The correlation must not wrap round.
        length = scipy.fft.next_fast_len(samples + len(waveform.replica) - 1, real=True)
    step_hz = waveform.rate_hz / length
    cells = min(waveform.bandwidth_hz / step_hz, length)
    return _Spectrum(length=length, step_hz=step_hz, carrier_hz=waveform.carrier_hz, cells=cells)


class Compression:
    """The sizes and weights that compress one waveform, for either back end.

    A pulse of `samples` becomes a spectrum of `length` frequencies, which is multiplied by
    `weights` and padded to `size`. Of the `size` bins of its transform, the first `bins` lie in
    the swath. `profile` describes those, and `video_phase` corrects them for FMCW.

    Args:
        waveform: What the pulses are.
        samples: The samples in a pulse.
        window: The taper across the band.
        oversampling: Makes `size` exactly so many times `length`.
        bins_per_cell: Or else, the least bins to a resolution cell; `size` is then a fast length.
    """

    def __init__(
        self,
        waveform: Waveform,
        samples: int,
        window: str,
        *,
        oversampling: int | None = None,
        bins_per_cell: float = 1.0,
    ) -> None:
        self.waveform, self.samples = waveform, check_pulse_length(samples)
        self.is_swept = isinstance(waveform, Sweep)
        self.is_falling = isinstance(waveform, Sweep) and waveform.step_hz < 0
        spectrum = _spectrum_of(waveform, self.samples)
        self.length = spectrum.length
        filled = spectrum.cells + 2 * spectrum.skew_hz / spectrum.step_hz
        if oversampling:
            self.size = self.length * oversampling
            check_range("bins per pulse", self.size, 2, _MOST_BINS)
        else:
            wanted = max(math.ceil(bins_per_cell * filled - ROUNDING_SLACK), self.length)
            self.size = scipy.fft.next_fast_len(wanted, real=True)
        self.bins = self.size * self.samples // self.length
        self.bandwidth_hz = spectrum.step_hz * spectrum.cells
        self.resolution_m = LIGHT_MPS / (2 * self.bandwidth_hz)
        coupling_s = waveform.coupling_s if isinstance(waveform, Compressed) else 0.0
        if isinstance(waveform, Fmcw):
            coupling_s = spectrum.carrier_hz / waveform.slope_hz_per_s
        self.profile = Compressed(
            carrier_hz=spectrum.carrier_hz,
            bandwidth_hz=min(filled, self.size) * spectrum.step_hz,
            step_m=LIGHT_MPS / (2 * spectrum.step_hz * self.size),
            nearest_m=waveform.nearest_m,
            coupling_s=coupling_s,
        )
        self._steps_from_carrier = np.arange(self.length) - self.length // 2
        self.weights = self._weights(spectrum, window)
        self.video_phase = self._video_phase(waveform) if isinstance(waveform, Fmcw) else None

    def _weights(self, spectrum: _Spectrum, window: str) -> np.ndarray:
        steps, waveform = self._steps_from_carrier, self.waveform
        weights = taper_at(window, (steps - spectrum.middle) / spectrum.cells).astype(complex)
        if self.is_swept:  # A slope of phase moves the nearest range to the first bin.
            cycles = 2 * steps * spectrum.step_hz * waveform.nearest_m / LIGHT_MPS
            weights *= np.exp(2j * np.pi * cycles)
        else:  # The samples go through two transforms, of which neither is scaled.
            weights /= self.length
        if isinstance(waveform, MatchedFilter):
            weights *= np.fft.fftshift(np.fft.fft(waveform.replica, self.length)).conj()
        return weights

    def _video_phase(self, waveform: Fmcw) -> np.ndarray:
        """For each bin, what removes the residual video phase that dechirping leaves."""
        delays_s = 2 * (waveform.nearest_m + self.profile.step_m * np.arange(self.size)) / LIGHT_MPS
        return np.exp(-1j * np.pi * waveform.slope_hz_per_s * delays_s**2)

    def undo_linear_interpolation(self) -> None:
        """Lift the band's edges by what linear interpolation takes off, which gains 8 dB."""
        self.weights /= np.sinc(self._steps_from_carrier / self.size) ** 2


class Compressor:
    """Runs a Compression on one back end, a batch of pulses at a time."""

    def __init__(self, plan: Compression, device: Device, threads: int, gpu_batch_bytes: int):
        self.plan, self._device, self._threads = plan, device, threads
        self._weights = device.xp.asarray(plan.weights.astype(np.complex64))
        self._video_phase = None
        if plan.video_phase is not None:
            self._video_phase = device.xp.asarray(plan.video_phase.astype(np.complex64))
        batch_bytes = gpu_batch_bytes if device.is_gpu else _CPU_BATCH_BYTES
        self._batch_pulses = max(batch_bytes // (COMPLEX64_BYTES * plan.size), 1)
        # The CPU has a plan for each thread, and the GPU one for each size of batch.
        self._ffts: list[Any] = []

    def run(self, pulses: Any, out: Any, gains: np.ndarray | None = None) -> None:
        """Compress [pulse, sample] into `out` [pulse, size], with a gain for each pulse."""
        starts = range(0, len(pulses), self._batch_pulses)
        threads = 1 if self._device.is_gpu else min(self._threads, len(starts))
        while not self._device.is_gpu and len(self._ffts) < threads:
            self._ffts.append(plan_fft((self._batch_pulses, self.plan.size), forward=False))

        def run_share(thread: int) -> None:
            for start in starts[thread::threads]:
                batch = slice(start, start + self._batch_pulses)
                own = self._device.xp.asarray(pulses[batch], np.complex64)
                if gains is not None:
                    own = own * self._device.xp.asarray(gains[batch], np.float32)[:, None]
                if self._device.is_gpu:
                    self._run_on_gpu(own, out[batch])
                else:
                    self._run_on_cpu(own, out[batch], self._ffts[thread])

        if threads > 1:
            with ThreadPoolExecutor(threads, "compress") as pool:
                list(pool.map(run_share, range(threads)))
        elif threads:
            run_share(0)

    def _weigh_into(self, padded: Any, pulses: Any, fft: Any) -> slice:
        """Put the weighted spectra at the two ends of `padded`, and return the gap between them.

        The carrier goes into the first column, as an inverse transform expects.
        """
        plan, xp = self.plan, self._device.xp
        below = plan.length // 2  # the frequencies below the carrier
        above = plan.length - below
        if plan.is_swept:
            spectra = pulses.conj() if isinstance(plan.waveform, Fmcw) else pulses
            spectra = spectra[:, ::-1] if plan.is_falling else spectra
            lower, upper = spectra[:, :below], spectra[:, below:]
        else:
            spectra = fft.fft(pulses, plan.length)
            lower, upper = spectra[:, above:], spectra[:, :above]
        xp.multiply(upper, self._weights[below:], out=padded[:, :above])
        xp.multiply(lower, self._weights[:below], out=padded[:, plan.size - below :])
        return slice(above, plan.size - below)

    def _run_on_cpu(self, pulses: np.ndarray, out: np.ndarray, inverse: Any) -> None:
        # The transform keeps its input, so the gap stays zero.
        self._weigh_into(inverse.input_array[: len(out)], pulses, scipy.fft)
        inverse.execute()
        profiles = inverse.output_array[: len(out)]
        if self._video_phase is None:
            out[...] = profiles
        else:
            np.multiply(profiles, self._video_phase, out=out)

    def _run_on_gpu(self, pulses: Any, out: Any) -> None:
        import cupyx.scipy.fft
        from cupy.cuda import cufft

        gap = self._weigh_into(out, pulses, cupyx.scipy.fft)
        out[:, gap] = 0
        inverse = next((fft for fft in self._ffts if fft.batch == len(out)), None)
        if inverse is None:
            self._ffts = [fft for fft in self._ffts if fft.batch == self._batch_pulses]
            inverse = cufft.Plan1d(self.plan.size, cufft.CUFFT_C2C, len(out))
            self._ffts.append(inverse)
        inverse.fft(out, out, cufft.CUFFT_INVERSE)
        if self._video_phase is not None:
            self._device.xp.multiply(out, self._video_phase, out=out)


class RangeCompressor:
    """Turns pulses of any waveform into range profiles.

    `profile` is the waveform of the result, and `bins` its length. A target of amplitude 1 peaks
    at the number of samples in a sweep, or at the replica's energy.

    Args:
        waveform: What the pulses are.
        samples: The samples in a pulse.
        oversampling: The bins of a profile for each of those samples.
        window: The taper across the band.
        device: "cpu", "cuda", or "auto", which takes the CPU.
        threads: The threads of the CPU's transforms.
    """

    def __init__(
        self,
        waveform: Waveform,
        samples: int,
        *,
        oversampling: int = OVERSAMPLING.default,
        window: str = WINDOW.default,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
    ) -> None:
        plan = Compression(waveform, samples, window, oversampling=OVERSAMPLING.check(oversampling))
        self.device = choose_device(device, gpu_is_faster=False)
        self.profile, self.bins = plan.profile, plan.bins
        self._compressor = Compressor(plan, self.device, check_threads(threads), _GPU_BATCH_BYTES)

    def compress(self, pulses: np.ndarray) -> np.ndarray:
        """The range profiles of some pulses, as complex64 [pulse, bin].

        Args:
            pulses: The samples, as [pulse, sample].
        """
        plan, pulses = self._compressor.plan, np.asarray(pulses)
        if pulses.ndim != 2 or pulses.shape[1] != plan.samples:
            raise InputError(f"pulses must be rows of {plan.samples} samples, not {pulses.shape}")
        out = self.device.xp.empty((len(pulses), plan.size), np.complex64)
        self._compressor.run(pulses, out)
        return self.device.to_host(out[:, : self.bins])
