"""The CPU's own FFT, against NumPy's."""

import numpy as np
import pytest

from support import complex_noise
from widelane.dsp.fft import fft_of, has_own_fft

SIZES = [2, 8, 16, 32, 64, 128, 192, 320, 512, 64 * 7 * 11, 8192, 15360, 40960, 1024 * 127]


@pytest.mark.parametrize("size", SIZES)
def test_both_directions_and_in_place(cpu_target, size):
    rows = complex_noise(size, 11 if size < 1000 else 2, size)
    spectra = np.empty_like(rows)
    fft_of(size).transform(True, rows, spectra)
    np.testing.assert_allclose(spectra, np.fft.fft(rows), atol=3e-6 * size**0.5)
    fft_of(size).transform(False, spectra, spectra)
    np.testing.assert_allclose(spectra / size, rows, atol=3e-6)


@pytest.mark.parametrize("size", [0, 1, 4, 48, 100, 64 * 131])
def test_other_sizes_are_left_to_fftw(size):
    assert not has_own_fft(size)
    with pytest.raises(ValueError, match="that size"):
        fft_of(size)
