"""Circular correlation of spectra with codes, summed in power: pyFFTW or cuFFT."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

import _widelane
from widelane.device.kernels import launch
from widelane.dsp.fftw import plan_fft

_CPU_BATCH_BYTES = 320 << 10  # the products and their transforms stay in L2
_GPU_BATCH_BYTES = 128 << 20


class CpuSearch:
    """Threads share out the Doppler bins, so their number does not change the result."""

    def __init__(self, threads: int) -> None:
        self.bins_at_once = threads
        self._plans: dict[tuple[int, int, bool, int], Any] = {}

    def _plan(self, rows: int, length: int, *, forward: bool, thread: int = 0) -> Any:
        key = rows, length, forward, thread
        if key not in self._plans:
            self._plans[key] = plan_fft((rows, length), forward=forward, keeps_input=False)
        return self._plans[key]

    def transform(self, samples: np.ndarray) -> np.ndarray:
        """The FFT along the last axis, in place."""
        for block in samples.reshape(-1, *samples.shape[-2:]):
            rows, length = block.shape
            plan = self._plan(rows, length, forward=True)
            plan.input_array[:] = block
            plan.execute()
            block[:] = plan.output_array
        return samples

    def power(self, spectra: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """[bin, row, frequency] and [code, frequency] to [code, bin, lag]."""
        bins, rows, length = spectra.shape
        sums = np.zeros((len(codes), bins, length), np.float32)
        step = max(_CPU_BATCH_BYTES // (8 * length), 1)

        def search_bin(index: int) -> None:
            for first in range(0, rows, step):
                batch = spectra[index, first : first + step]
                plan = self._plan(len(batch), length, forward=False, thread=index)
                for code, total in zip(codes, sums[:, index]):
                    _widelane.gnss.multiply_rows(batch, code, plan.input_array)
                    plan.execute()
                    _widelane.gnss.add_power(plan.output_array, total)

        with ThreadPoolExecutor(bins) as pool:
            list((pool.map if bins > 1 else map)(search_bin, range(bins)))
        return sums


class GpuSearch:
    bins_at_once = 24

    def __init__(self) -> None:
        import cupy

        self._cupy = cupy

    def transform(self, samples: Any) -> Any:
        return self._cupy.fft.fft(samples)

    def power(self, spectra: Any, codes: Any) -> Any:
        cupy = self._cupy
        bins, rows, length = spectra.shape
        sums = cupy.empty((len(codes), bins, length), np.float32)
        step = min(max(_GPU_BATCH_BYTES // spectra.nbytes, 1), len(codes))
        products = cupy.empty((step, *spectra.shape), np.complex64)
        for first in range(0, len(codes), step):
            batch, total = codes[first : first + step], sums[first : first + step]
            sizes = np.int32(length), np.int32(len(batch))
            launch(
                "gnss/search.cu", "multiply_rows", spectra.size, spectra, batch, *sizes, products
            )
            lags = cupy.fft.ifft(products[: len(batch)], norm="forward")
            sizes = np.int32(rows), np.int32(length)
            launch("gnss/search.cu", "sum_power", total.size, lags, *sizes, total)
        return sums
