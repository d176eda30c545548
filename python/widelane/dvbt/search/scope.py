"""Which channels are looked for, given the sample rate and the user's settings."""

import math
from dataclasses import dataclass

import numpy as np

from widelane.dvbt.standard.frame import FILLED, MODES
from widelane.errors import InputError, check_range
from widelane.settings.dvbt import BANDWIDTH, RATE

# The usual widths: those of broadcasters, and then those of radio amateurs.
BANDWIDTHS_HZ = (8e6, 7e6, 6e6, 5e6, 4e6, 3e6, 2e6, 1.5e6, 1e6, 500e3, 1e6 / 3, 333e3, 250e3, 150e3)
WIDTH_TOLERANCE = 0.07  # of a width read from the spectrum, when an echo has faded one edge

# Sample rates, over the bandwidth. The least leaves a little room beside the carriers, which fill
# 0.95 of it. The most bound the memory that a batch of symbols takes, and are lower for a blind
# try, where a channel has not been seen in the spectrum.
_LEAST_OVERSAMPLING = 0.98
_MOST_OVERSAMPLING = {"2k": 256, "8k": 64}
_MOST_BLIND_OVERSAMPLING = {"2k": 64, "8k": 14}
_TUNING_ERROR_HZ = 50e3  # 20 ppm at 2.4 GHz
# A measured width is put down to a clock error if it is this near a usual width, or failing that
# this near a round number.
_USUAL_CLOCK_ERROR = 400e-6
_OTHER_CLOCK_ERROR = 120e-6
_MOST_DIGITS = 5  # rounding to five moves a number by at most 50 ppm


@dataclass(frozen=True)
class Band:
    """Where a channel lies, counted from the centre of the samples, and its nominal width."""

    centre_hz: float
    width_hz: float

    def overlaps_any(self, others: list["Band"]) -> bool:
        return any(
            share_carriers(abs(self.centre_hz - each.centre_hz), self.width_hz, each.width_hz)
            for each in others
        )


def share_carriers(
    distance_hz: np.ndarray | float, width_hz: np.ndarray | float, other_width_hz: float
) -> np.ndarray:
    """Whether channels of these widths, whose centres are that far apart, overlap."""
    return np.less(distance_hz, FILLED * np.add(width_hz, other_width_hz) / 2)


class Scope:
    """The channels to look for: any that the rate holds, or those of one width, or at one place.

    Attributes:
        rate_hz: The sample rate.
        offset_hz: A frequency that must lie within the channel, or None.
        narrowest_hz: The least width to look for.
        widest_hz: The greatest.
        usual_hz: The widths that are tried first, and that a measured width is rounded to.
    """

    def __init__(self, rate_hz: float, bandwidth_hz: float | None, offset_hz: float | None) -> None:
        self.rate_hz = rate_hz = RATE.check(rate_hz)
        if offset_hz is not None:
            offset_hz = check_range("the offset in Hz", offset_hz, -rate_hz / 2, rate_hz / 2)
        self.offset_hz = offset_hz
        self.narrowest_hz = max(rate_hz / _MOST_OVERSAMPLING["2k"], BANDWIDTH.low)
        self.widest_hz = min(rate_hz / _LEAST_OVERSAMPLING, BANDWIDTH.high)
        self.usual_hz = [each for each in BANDWIDTHS_HZ if self._holds_width(each)]
        self._width_is_given = bool(bandwidth_hz)
        if bandwidth_hz:
            self._keep_only(BANDWIDTH.check(bandwidth_hz))

    def holds_whole(self, band: Band) -> bool:
        """Whether all the carriers of this channel lie within the sampled band."""
        return 2 * abs(band.centre_hz) + FILLED * band.width_hz <= self.rate_hz

    def is_too_wide(self, measured_hz: float) -> bool:
        """Whether the sample rate is too low for this width, whatever the clock's error."""
        return self.rate_hz / measured_hz < _LEAST_OVERSAMPLING * (1 - _USUAL_CLOCK_ERROR)

    def may_be_wanted(self, centres_hz: np.ndarray, widths_hz: np.ndarray) -> np.ndarray:
        """Which of these bands of the spectrum are worth trying."""
        fits = widths_hz >= self.narrowest_hz * (1 - WIDTH_TOLERANCE)
        fits &= widths_hz <= self.widest_hz * (1 + WIDTH_TOLERANCE)
        if self.offset_hz is not None:
            fits &= np.abs(centres_hz - self.offset_hz) < widths_hz / 2 + _TUNING_ERROR_HZ
        return fits

    def modes(self, bandwidth_hz: float, *, blind: bool = False) -> list[str]:
        """The modes to try for a channel of about this width, ending with the largest."""
        oversampling = self.rate_hz / bandwidth_hz
        if blind and not self._width_is_given:
            return [mode for mode in MODES if oversampling <= _MOST_BLIND_OVERSAMPLING[mode]]
        leeway = 1 + 2 * WIDTH_TOLERANCE
        return [mode for mode in MODES if oversampling <= _MOST_OVERSAMPLING[mode] * leeway]

    def usual_near(self, rough_hz: float) -> list[float]:
        """The usual widths that a width read from the spectrum may be, the nearest first."""
        near = [each for each in self.usual_hz if abs(rough_hz / each - 1) <= WIDTH_TOLERANCE]
        return sorted(near, key=lambda each: abs(each - rough_hz))

    def nominal_hz(self, measured_hz: float) -> float:
        """A width cannot be told from a clock error, so the roundest plausible one is taken."""
        for each in self.usual_hz:
            if abs(measured_hz / each - 1) < _USUAL_CLOCK_ERROR:
                return each
        first_digit = math.floor(math.log10(measured_hz))
        rounded = (round(measured_hz, digits - first_digit) for digits in range(_MOST_DIGITS))
        return next(each for each in rounded if abs(measured_hz / each - 1) < _OTHER_CLOCK_ERROR)

    def _holds_width(self, bandwidth_hz: float) -> bool:
        return self.narrowest_hz <= bandwidth_hz <= self.widest_hz

    def _keep_only(self, bandwidth_hz: float) -> None:
        if not self._holds_width(bandwidth_hz):
            fault = "low" if self.rate_hz < bandwidth_hz else "high"
            least_hz = _LEAST_OVERSAMPLING * bandwidth_hz
            most_hz = _MOST_OVERSAMPLING["2k"] * bandwidth_hz
            raise InputError(
                f"a sample rate of {self.rate_hz / 1e6:g} Msps is too {fault} "
                f"for a channel of {bandwidth_hz / 1e6:g} MHz, which needs "
                f"{least_hz / 1e6:g} to {most_hz / 1e6:g} Msps"
            )
        self.usual_hz = [bandwidth_hz]
        self.narrowest_hz = self.widest_hz = bandwidth_hz
