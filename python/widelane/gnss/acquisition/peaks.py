"""Decides which codes have peaks in a search, and places them between the bins and cells."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from widelane.device import Device

PEAK_SIGMAS = 6.3  # one false peak in 1e10 cells
# A cross-correlation has many peaks of about one height. So the last peak that counts, whether it
# is the first, the second or the third, must be this much higher than the next.
_LEADS = np.array([1.5, 1.8, 2.5])
_PEAK_CELLS = 4  # either side of a peak: two chips or more, beyond which its skirt has ended


class Peaks(NamedTuple):
    """The codes that are present, and where. A code may be there more than once."""

    indices: np.ndarray  # among the codes that were searched for
    dopplers_hz: np.ndarray
    lags: np.ndarray  # in cells


def find_peaks(power: Any, dopplers_hz: np.ndarray, bin_hz: float, device: Device) -> Peaks:
    """`power` is [code, Doppler, lag] on the device. Only a few cuts through it are copied."""
    xp, cells = device.xp, power.shape[2]
    lags, heights, is_away = _highest(device.to_host(power.max(axis=1)))
    # Each bin has a mean of one, which is a little more than its floor.
    has_lead = heights[:, :-1] - 1 > _LEADS * (heights[:, 1:] - 1)
    is_candidate = np.logical_or.accumulate(has_lead[:, ::-1], axis=1)[:, ::-1]
    codes, ranks = np.nonzero(is_candidate)
    peak_lag, peak = lags[codes, ranks], heights[codes, ranks]
    along_doppler = device.to_host(power[xp.asarray(codes), :, xp.asarray(peak_lag)])
    peak_bin = along_doppler.argmax(axis=1)
    along_lag = device.to_host(power[xp.asarray(codes), xp.asarray(peak_bin)]).reshape(-1, cells)

    floor = along_lag.mean(axis=1, where=is_away[codes])
    # The floor is taken as a gamma distribution of its own measured width, so one test serves for
    # noise and for the much rougher cross-correlation of a CDMA jammer.
    with np.errstate(divide="ignore", invalid="ignore"):
        sigmas = gamma_sigmas(peak / floor, along_lag.var(axis=1, where=is_away[codes]) / floor**2)
    is_clear = np.zeros_like(has_lead)
    is_clear[codes, ranks] = sigmas > PEAK_SIGMAS
    # A peak counts if it is clear, and so is one at or below it that has the lead.
    counts = np.logical_or.accumulate((is_clear & has_lead)[:, ::-1], axis=1)[:, ::-1] & is_clear
    found = np.flatnonzero(counts[codes, ranks])

    peak_bin, peak_lag, floor = peak_bin[found], peak_lag[found], floor[found]
    has_two_neighbours = (peak_bin > 0) & (peak_bin < len(dopplers_hz) - 1)
    bin_offset = _vertex(along_doppler[found], peak_bin, floor).astype(float)
    bin_offset[~has_two_neighbours] = 0
    return Peaks(
        codes[found],
        dopplers_hz[peak_bin] + bin_hz * bin_offset,
        peak_lag + _vertex(along_lag[found], peak_lag, floor),
    )


def gamma_sigmas(power: ArrayLike, variance: ArrayLike) -> np.ndarray:
    """How unlikely a power is among gamma-distributed ones of mean one, in normal deviations.

    Their cube root is close to normal (Wilson and Hilferty).
    """
    root_variance = np.divide(variance, 9)
    return (np.cbrt(power) - 1 + root_variance) / np.sqrt(root_variance)


def _highest(envelope: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lags and heights [code, rank] of the highest peaks, and [code, lag] what lies apart."""
    rows, cells = np.arange(len(envelope))[:, None], envelope.shape[1]
    left = envelope.copy()
    lags = np.empty((len(envelope), len(_LEADS) + 1), int)
    for rank in range(lags.shape[1]):
        lags[:, rank] = left.argmax(axis=1)
        left[rows, (lags[:, rank, None] + np.arange(-_PEAK_CELLS, _PEAK_CELLS + 1)) % cells] = -1
    return lags, envelope[rows, lags], left >= 0


def _vertex(power: np.ndarray, centre: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """For each row, how far from `centre` a parabola through three amplitudes has its top."""
    neighbours = (centre[:, None] + [-1, 0, 1]) % power.shape[1]
    above_floor = np.take_along_axis(power, neighbours, axis=1) - floor[:, None]
    left, middle, right = np.sqrt(np.maximum(above_floor, 0)).T
    return (right - left) / np.maximum(2 * (2 * middle - left - right), 1e-30)
