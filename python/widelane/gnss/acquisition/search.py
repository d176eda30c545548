"""Circular correlation of spectra with codes, summed in power: by search.cc, or by cuFFT.

The two back ends have the same members. `bins_at_once` is how many Doppler bins each likes to be
given together.
"""

from typing import Any

import numpy as np

import _widelane
from widelane.device.kernels import launch
from widelane.dsp.fft import fft_of

_GPU_BATCH_BYTES = 128 << 20  # bounds the memory of the products
_GPU_BINS = 24  # more than the default search has, so that it is one batch


class CpuSearch:
    """Threads share out the Doppler bins, so their number does not change the result."""

    def __init__(self, threads: int) -> None:
        self.bins_at_once = self._threads = threads

    def transform(self, samples: np.ndarray) -> np.ndarray:
        """The FFT along the last axis, in place."""
        fft_of(samples.shape[-1]).transform(True, samples, samples)
        return samples

    def spectra(self, cells: np.ndarray, cycles: np.ndarray, carrier_cycles: float) -> np.ndarray:
        """[Doppler, row, period, frequency], with the carrier and the code's drift taken out.

        Args:
            cells: [row, period, cell].
            cycles: Each Doppler, in cycles a period.
            carrier_cycles: The carrier's frequency, likewise.
        """
        fft, cells = fft_of(cells.shape[-1]), np.ascontiguousarray(cells)
        return _widelane.gnss.doppler_spectra(fft, cells, cycles, carrier_cycles, self._threads)

    def power(self, spectra: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """The power [code, bin, lag] of each correlation, summed over the rows.

        Args:
            spectra: [bin, row, frequency]. A row is one code period of one beam.
            codes: [code, frequency]: the codes' conjugate spectra.
        """
        fft = fft_of(spectra.shape[-1])
        return _widelane.gnss.correlation_power(fft, spectra, codes, self._threads)


class GpuSearch:
    """As CpuSearch, with all arrays on the device."""

    bins_at_once = _GPU_BINS

    def __init__(self) -> None:
        import cupy

        self._cupy = cupy

    def transform(self, samples: Any) -> Any:
        """The FFT along the last axis."""
        return self._cupy.fft.fft(samples)

    def spectra(self, cells: Any, cycles: np.ndarray, carrier_cycles: float) -> Any:
        """As CpuSearch.spectra()."""
        cupy, source = self._cupy, "gnss/search.cu"
        cells, on_device = cupy.ascontiguousarray(cells), cupy.asarray(cycles, float)
        _, periods, length = map(np.int32, cells.shape)
        wiped, bins = cupy.empty((len(cycles), *cells.shape), np.complex64), len(cycles)
        launch(source, "remove_carrier", cells.size, cells, on_device, length, wiped, rows=bins)
        spectra = cupy.fft.fft(wiped)
        drift = on_device, np.float64(carrier_cycles), periods, length
        launch(source, "remove_drift", cells.size, *drift, spectra, rows=bins)
        return spectra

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
