"""Decides which codes have a peak in a search, and places it between the bins and cells."""

from typing import Any, NamedTuple

import numpy as np

from widelane.device import Device

_PEAK_SIGMAS = 6.3  # one false peak in 1e10 cells
_PEAK_OVER_SECOND = 1.5  # a cross-correlation has many peaks of about one height
_PEAK_CELLS = 4  # either side of a peak: two chips or more, beyond which its skirt has ended


class Peaks(NamedTuple):
    """The codes that are present, and where."""

    indices: np.ndarray  # among the codes that were searched for
    dopplers_hz: np.ndarray
    lags: np.ndarray  # in cells


def find_peaks(power: Any, dopplers_hz: np.ndarray, bin_hz: float, device: Device) -> Peaks:
    """`power` is [code, Doppler, lag] on the device. Only a few cuts through it are copied."""
    xp, cells = device.xp, power.shape[2]
    codes = np.arange(len(power))
    envelope = device.to_host(power.max(axis=1))
    peak_lag = envelope.argmax(axis=1)
    along_doppler = device.to_host(power[xp.asarray(codes), :, xp.asarray(peak_lag)])
    peak_bin = along_doppler.argmax(axis=1)
    along_lag = device.to_host(power[xp.asarray(codes), xp.asarray(peak_bin)])

    away = (np.arange(cells) - peak_lag[:, None] + _PEAK_CELLS) % cells > 2 * _PEAK_CELLS
    peak = along_lag[codes, peak_lag]
    floor = along_lag.mean(axis=1, where=away)
    second = envelope.max(axis=1, where=away, initial=0)
    # The floor is taken as a gamma distribution of its own measured width, so one test serves for
    # noise and for the much rougher cross-correlation of a CDMA jammer. Its cube root is close to
    # normal (Wilson and Hilferty).
    with np.errstate(divide="ignore", invalid="ignore"):
        root_variance = along_lag.var(axis=1, where=away) / floor**2 / 9
        sigmas = (np.cbrt(peak / floor) - 1 + root_variance) / np.sqrt(root_variance)
    stands_alone = peak - floor > _PEAK_OVER_SECOND * (second - floor)
    found = np.flatnonzero((sigmas > _PEAK_SIGMAS) & stands_alone)

    peak_bin, peak_lag, floor = peak_bin[found], peak_lag[found], floor[found]
    has_two_neighbours = (peak_bin > 0) & (peak_bin < len(dopplers_hz) - 1)
    bin_offset = _vertex(along_doppler[found], peak_bin, floor).astype(float)
    bin_offset[~has_two_neighbours] = 0
    return Peaks(
        found,
        dopplers_hz[peak_bin] + bin_hz * bin_offset,
        peak_lag + _vertex(along_lag[found], peak_lag, floor),
    )


def _vertex(power: np.ndarray, centre: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """For each row, how far from `centre` a parabola through three amplitudes has its top."""
    neighbours = (centre[:, None] + [-1, 0, 1]) % power.shape[1]
    above_floor = np.take_along_axis(power, neighbours, axis=1) - floor[:, None]
    left, middle, right = np.sqrt(np.maximum(above_floor, 0)).T
    return (right - left) / np.maximum(2 * (2 * middle - left - right), 1e-30)
