"""The channel's paths, and the FFT window that suffers least from them."""

from dataclasses import dataclass

import numpy as np

from widelane.dsp.fft import fft_of
from widelane.dvbt.standard.frame import PILOT_SPACING
from widelane.dvbt.symbols.aliases import TpsObservation, pilot_taper, true_delays
from widelane.dvbt.symbols.tuning import Tuning

# The noise floor is read from the lowest fifth of the delay profile, which paths seldom reach. In
# noise that is averaged over eight symbols, that quantile is 0.7 of the mean.
_FLOOR_ONE_IN = 5
_FLOOR_QUANTILE_OVER_MEAN = 0.7
_PATH_OVER_FLOOR = 5.0  # a bin 7 dB over the floor holds a path
_LEAST_NOISE = 3e-5  # 45 dB under the channel's power; it keeps the Wiener filter well conditioned
# The earliest and the latest paths may lie outside the guard, if they have under this share of the
# noise. It is held between these shares of the channel's power.
_IGNORED_OVER_NOISE = 0.05
_LEAST_IGNORED, _MOST_IGNORED = 0.001, 0.05
_AS_GOOD = 1.02  # a window with under 0.1 dB more noise and interference than the best


@dataclass(frozen=True, kw_only=True)
class Echoes:
    """A delay profile. Time is counted in its bins, from the start of the FFT window.

    Attributes:
        delays: The bins that hold a path, in rising order.
        shares: The power in each of those, over `power`.
        symbol_bins: The length of an FFT window.
        guard_bins: The length of the guard. Paths from 0 to here cause no interference.
        power: The channel's mean power on a carrier.
        noise: The noise on a pilot, over `power`.
    """

    delays: np.ndarray
    shares: np.ndarray
    symbol_bins: int
    guard_bins: float
    power: float
    noise: float

    def interference(self, shift_bins: float) -> float:
        """The interference over `power`, if the FFT window were that much later.

        A path loses the part of its symbol that misses the window, and brings as much of the next.
        """
        too_early = shift_bins - self.delays
        too_late = -too_early - self.guard_bins
        outside = np.maximum(np.maximum(too_early, too_late), 0)
        return 2 * float(outside @ self.shares) / self.symbol_bins

    def best_window_shift(self) -> float:
        """Bins to move the window by: to centre the paths in the guard, or to interfere least."""
        if not len(self.delays):
            return 0.0
        total = np.cumsum(self.shares)
        ignored = min(max(_LEAST_IGNORED, _IGNORED_OVER_NOISE * self.noise), _MOST_IGNORED)
        first, last = self.delays[np.searchsorted(total, [ignored, total[-1] - ignored])]
        if last - first <= self.guard_bins:
            return float(first + last - self.guard_bins) / 2

        # Moving the window a bin later costs the power before it, and gains that past its guard.
        shifts = np.arange(first, last - self.guard_bins + 1)
        power_up_to = np.append(0, total)
        before = power_up_to[np.searchsorted(self.delays, shifts, "right")]
        guard_ends = np.searchsorted(self.delays, shifts + self.guard_bins, "right")
        past = total[-1] - power_up_to[guard_ends]
        changes = np.append(0, np.cumsum(before - past)[:-1])
        over_the_best = 2 * (changes - changes.min()) / self.symbol_bins
        return float(shifts[over_the_best <= (_AS_GOOD - 1) * self.noise].mean())


def find_echoes(tuning: Tuning, grid: np.ndarray, tps_cells: np.ndarray) -> Echoes:
    """Measure the delay profile on a few symbols.

    Args:
        tuning: The one that they were read with.
        grid: [symbol, every third carrier]: their channel.
        tps_cells: [symbol, TPS carrier]: their cells there.
    """
    taper = pilot_taper(grid.shape[1])
    bins = 1 << grid.shape[1].bit_length()  # they span a third of a symbol
    response = np.zeros((len(grid), bins), np.complex64)
    np.multiply(grid, taper / bins, out=response[:, : len(taper)])
    fft_of(bins).transform(False, response, response)
    profile = np.mean(response.real**2 + response.imag**2, axis=0) * (bins / (taper @ taper))
    quantile = float(np.partition(profile, bins // _FLOOR_ONE_IN)[bins // _FLOOR_ONE_IN])
    floor = quantile / _FLOOR_QUANTILE_OVER_MEAN

    # However poor the signal is, its strongest bins count as paths.
    delays = np.flatnonzero(profile > min(_PATH_OVER_FLOOR * floor, profile.max() / 2))
    powers = profile[delays].astype(float)
    power = float(powers.sum()) + 1e-20
    symbol_bins = PILOT_SPACING * bins
    guard_bins = tuning.guard_periods * symbol_bins / tuning.frame.size
    if len(delays):
        delays = true_delays(
            TpsObservation(tuning.frame, response, tps_cells),
            delays,
            powers,
            guard_bins=guard_bins,
            noise_power=0 if tuning.noise is None else tuning.noise.min() * powers.sum(),
        )
    order = np.argsort(delays)
    return Echoes(
        delays=delays[order],
        shares=powers[order] / power,
        symbol_bins=symbol_bins,
        guard_bins=guard_bins,
        power=power,
        noise=max(floor * bins / power, _LEAST_NOISE),
    )
