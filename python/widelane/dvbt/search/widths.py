"""Measures the width of a channel that has none of the usual widths."""

import math
from collections.abc import Iterator

import numpy as np

from widelane.dvbt.search.scope import WIDTH_TOLERANCE
from widelane.dvbt.standard.frame import MODES

_PEAK_OVER_RMS = 3.0  # noise passes that at one lag in e⁹, or 8000
_MOST_PEAKS = 4  # tried for each mode
# A peak is placed to 1/32 of a lag, by sinc interpolation from the eight lags either side.
_FINE_OFFSETS = np.linspace(-1, 1, 65)
_NEAR_LAGS = np.arange(-8, 8 + 1)


def width_ratios(baseband: np.ndarray, modes: list[str]) -> Iterator[tuple[str, float]]:
    """For each mode the likeliest true widths, over the one that `baseband` was resampled for.

    A guard repeats the end of its symbol, so the autocorrelation peaks at the FFT's true length.
    The pilots make peaks too, at whole symbols, so the highest need not be the right one.
    """
    longest_lag = round(MODES[modes[-1]] * (1 + 2 * WIDTH_TOLERANCE))
    spectrum = np.fft.fft(baseband, 1 << (len(baseband) + longest_lag).bit_length())
    correlation = np.fft.ifft(spectrum.real**2 + spectrum.imag**2)[:longest_lag]
    magnitudes = np.abs(correlation)
    for mode in modes:
        size = MODES[mode]
        lags = np.arange(int(size * (1 - WIDTH_TOLERANCE)), int(size * (1 + WIDTH_TOLERANCE)))
        rms = np.median(magnitudes[lags]) / math.sqrt(math.log(2))  # of Rayleigh noise
        is_peak = magnitudes[lags] > np.maximum(magnitudes[lags - 1], magnitudes[lags + 1])
        peaks = lags[is_peak & (magnitudes[lags] > _PEAK_OVER_RMS * rms)]
        for lag in peaks[np.argsort(-magnitudes[peaks])[:_MOST_PEAKS]]:
            fine = np.sinc(_FINE_OFFSETS[:, None] - _NEAR_LAGS) @ correlation[lag + _NEAR_LAGS]
            yield mode, float(size / (lag + _FINE_OFFSETS[np.abs(fine).argmax()]))
