"""Circular correlation of spectra with codes, summed in power: pyFFTW or cuFFT.

The two back ends have the same members. `bins_at_once` is how many Doppler bins each likes to be
given together.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

import _widelane
from widelane.device.kernels import launch
from widelane.dsp.fftw import plan_fft

_CPU_BATCH_BYTES = 320 << 10  # the products and their transforms stay in L2
_GPU_BATCH_BYTES = 128 << 20  # bounds the memory of the products
_GPU_BINS = 24  # more than the default search has, so that it is one batch


class CpuSearch:
    """Threads share out the Doppler bins, so their number does not change the result."""

    def __init__(self, threads: int) -> None:
        self.bins_at_once = threads
        self._plans: dict[tuple[tuple[int, int], bool, int], Any] = {}

    def transform(self, samples: np.ndarray) -> np.ndarray:
        """The FFT along the last axis, in place."""
        for block in samples.reshape(-1, *samples.shape[-2:]):
            plan = self._plan(block.shape, forward=True)
            plan.input_array[:] = block
            plan.execute()
            block[:] = plan.output_array
        return samples

    def power(self, spectra: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """The power [code, bin, lag] of each correlation, summed over the rows.

        Args:
            spectra: [bin, row, frequency]. A row is one code period of one beam.
            codes: [code, frequency]: the codes' conjugate spectra.
        """
        bins, rows, length = spectra.shape
        sums = np.zeros((len(codes), bins, length), np.float32)
        batch_rows = max(_CPU_BATCH_BYTES // (spectra.itemsize * length), 1)

        def search_bin(index: int) -> None:
            for first in range(0, rows, batch_rows):
                batch = spectra[index, first : first + batch_rows]
                plan = self._plan((len(batch), length), forward=False, thread=index)
                for code, total in zip(codes, sums[:, index]):
                    _widelane.gnss.multiply_rows(batch, code, plan.input_array)
                    plan.execute()
                    _widelane.gnss.add_power(plan.output_array, total)

        if bins == 1:
            search_bin(0)
        else:
            with ThreadPoolExecutor(bins) as pool:
                list(pool.map(search_bin, range(bins)))  # which raises any thread's error
        return sums

    def _plan(self, shape: tuple[int, int], *, forward: bool, thread: int = 0) -> Any:
        """A plan holds its own buffers, so each thread needs one of its own."""
        key = shape, forward, thread
        if key not in self._plans:
            self._plans[key] = plan_fft(shape, forward=forward, keeps_input=False)
        return self._plans[key]


class GpuSearch:
    """As CpuSearch, with all arrays on the device."""

    bins_at_once = _GPU_BINS

    def __init__(self) -> None:
        import cupy

        self._cupy = cupy

    def transform(self, samples: Any) -> Any:
        """The FFT along the last axis."""
        return self._cupy.fft.fft(samples)

    def power(self, spectra: Any, codes: Any) -> Any:
        """As CpuSearch.power()."""
        cupy, source = self._cupy, "gnss/search.cu"
        bins, rows, length = spectra.shape
        sums = cupy.empty((len(codes), bins, length), np.float32)
        batch_codes = min(max(_GPU_BATCH_BYTES // spectra.nbytes, 1), len(codes))
        products = cupy.empty((batch_codes, *spectra.shape), np.complex64)
        for first in range(0, len(codes), batch_codes):
            batch, total = codes[first : first + batch_codes], sums[first : first + batch_codes]
            sizes = np.int32(length), np.int32(len(batch))
            launch(source, "multiply_rows", spectra.size, spectra, batch, *sizes, products)
            # With this norm the inverse is not scaled, as FFTW's is not.
            lags = cupy.fft.ifft(products[: len(batch)], norm="forward")
            launch(source, "sum_power", total.size, lags, np.int32(rows), np.int32(length), total)
        return sums
