"""Which channels are looked for, and the width of one that has none of the usual widths."""

import math
from collections.abc import Iterator

import numpy as np

from widelane.dvbt.standard.frame import MODES
from widelane.errors import InputError, check_range

BANDWIDTHS_HZ = (8e6, 7e6, 6e6, 5e6, 4e6, 3e6, 2e6, 1.5e6, 1e6, 500e3, 1e6 / 3, 333e3, 250e3, 150e3)
WIDTH_TOLERANCE = 0.07  # of a width read from the spectrum, when an echo has faded one edge
_NARROWEST_HZ, _WIDEST_HZ = 1e4, 2e7
# Sample rates, over the bandwidth. The most bound the memory that a batch of symbols takes, and
# are lower where a channel is tried without having been seen in the spectrum.
_LEAST_RATE, _MOST_RATES, _MOST_BLIND_RATES = 0.98, {"2k": 256, "8k": 64}, {"2k": 64, "8k": 14}
_TUNING_ERROR_HZ = 50e3  # 20 ppm at 2.4 GHz
_USUAL_CLOCK_ERROR, _OTHER_CLOCK_ERROR = 400e-6, 120e-6
_PEAK_OVER_RMS, _MOST_PEAKS = 3.0, 4  # noise passes that at one lag in 8000
_SINC_REACH = 8


class Scope:
    """The channels to look for: any that the rate holds, or those of one width, or at one place."""

    def __init__(self, rate_hz: float, bandwidth_hz: float | None, offset_hz: float | None) -> None:
        self.rate_hz = rate_hz = check_range("the sample rate in Hz", rate_hz, 1e4, 5e8)
        if offset_hz is not None:
            offset_hz = check_range("the offset in Hz", offset_hz, -rate_hz / 2, rate_hz / 2)
        self.offset_hz, most = offset_hz, _MOST_RATES["2k"]
        self.narrowest_hz = max(rate_hz / most, _NARROWEST_HZ)
        self.widest_hz = min(rate_hz / _LEAST_RATE, _WIDEST_HZ)
        self.usual_hz = [each for each in BANDWIDTHS_HZ if self.holds(each)]
        self._is_named = bool(bandwidth_hz)
        if bandwidth_hz:
            named_hz = check_range("the bandwidth in Hz", bandwidth_hz, _NARROWEST_HZ, _WIDEST_HZ)
            if not self.holds(named_hz):
                fault = "low" if rate_hz < named_hz else "high"
                raise InputError(
                    f"a sample rate of {rate_hz / 1e6:g} Msps is too {fault} "
                    f"for a channel of {named_hz / 1e6:g} MHz, which needs "
                    f"{_LEAST_RATE * named_hz / 1e6:g} to {most * named_hz / 1e6:g} Msps"
                )
            self.usual_hz, self.narrowest_hz, self.widest_hz = [named_hz], named_hz, named_hz

    def holds(self, bandwidth_hz: float) -> bool:
        return self.narrowest_hz <= bandwidth_hz <= self.widest_hz

    def is_too_wide(self, measured_hz: float) -> bool:
        """For the sample rate, whatever the clock's error."""
        return self.rate_hz / measured_hz < _LEAST_RATE * (1 - _USUAL_CLOCK_ERROR)

    def may_be(self, centres_hz: np.ndarray, widths_hz: np.ndarray) -> np.ndarray:
        """Which of these bands of the spectrum are worth trying."""
        fits = widths_hz >= self.narrowest_hz * (1 - WIDTH_TOLERANCE)
        fits &= widths_hz <= self.widest_hz * (1 + WIDTH_TOLERANCE)
        if self.offset_hz is not None:
            fits &= np.abs(centres_hz - self.offset_hz) < widths_hz / 2 + _TUNING_ERROR_HZ
        return fits

    def modes(self, bandwidth_hz: float, *, blind: bool = False) -> list[str]:
        """Those to try, ending with the largest."""
        ratio = self.rate_hz / bandwidth_hz
        if blind and not self._is_named:
            return [mode for mode in MODES if ratio <= _MOST_BLIND_RATES[mode]]
        return [mode for mode in MODES if ratio <= _MOST_RATES[mode] * (1 + 2 * WIDTH_TOLERANCE)]

    def usual_near(self, rough_hz: float) -> list[float]:
        """The nearest first."""
        near = [each for each in self.usual_hz if abs(rough_hz / each - 1) <= WIDTH_TOLERANCE]
        return sorted(near, key=lambda each: abs(each - rough_hz))

    def nominal(self, measured_hz: float) -> float:
        """A width cannot be told from a clock error, so the roundest plausible one is taken."""
        for each in self.usual_hz:
            if abs(measured_hz / each - 1) < _USUAL_CLOCK_ERROR:
                return each
        first_digit = math.floor(math.log10(measured_hz))
        rounded = (round(measured_hz, digits - first_digit) for digits in range(5))
        return next(each for each in rounded if abs(measured_hz / each - 1) < _OTHER_CLOCK_ERROR)


def width_ratios(baseband: np.ndarray, modes: list[str]) -> Iterator[tuple[str, float]]:
    """For each mode the likeliest true widths, over the one that `baseband` was resampled for.

    A guard repeats the end of its symbol, so the autocorrelation peaks at the FFT's true length.
    The pilots make peaks too, at whole symbols.
    """
    longest = round(MODES[modes[-1]] * (1 + 2 * WIDTH_TOLERANCE))
    spectrum = np.fft.fft(baseband, 1 << (len(baseband) + longest).bit_length())
    correlation = np.fft.ifft(spectrum.real**2 + spectrum.imag**2)[:longest]
    sizes = np.abs(correlation)
    fine, near = np.linspace(-1, 1, 65), np.arange(-_SINC_REACH, _SINC_REACH + 1)
    for mode in modes:
        size = MODES[mode]
        lags = np.arange(int(size * (1 - WIDTH_TOLERANCE)), int(size * (1 + WIDTH_TOLERANCE)))
        rms = np.median(sizes[lags]) / math.sqrt(math.log(2))  # of Rayleigh noise
        is_peak = sizes[lags] > np.maximum(sizes[lags - 1], sizes[lags + 1])
        peaks = lags[is_peak & (sizes[lags] > _PEAK_OVER_RMS * rms)]
        for lag in peaks[np.argsort(-sizes[peaks])[:_MOST_PEAKS]]:
            between = np.sinc(fine[:, None] - near) @ correlation[lag + near]
            yield mode, float(size / (lag + fine[np.abs(between).argmax()]))
