"""Turns a MIMO array's scan into the one that a single antenna would make in finer steps.

Each channel samples the single antenna's field too coarsely, through a filter of its own: a shift
to its middle, and the longer way by its two antennas. Together they can be solved for that field,
wavenumber by wavenumber (Krieger, Gebert and Moreira, 2004). The longer way depends on the depth.
"""

import numpy as np
import scipy.fft

from widelane.radar.common.frequencies import LIGHT_MPS
from widelane.radar.mmwave.plan import lateral_length
from widelane.radar.scanners.antennas import Antennas

_WORST_CONDITION = 2.0  # beyond which the middles are too uneven, and noise would be raised
_LONGEST_BASELINE = 0.4  # of the distance, up to which the longer way's first term will do
_SLAB_CYCLES = 0.02  # by which the channels' ways may drift apart through one slab of depths
_BAND_SHARE = 0.03  # of a frequency: the band for which one solution serves
_PADDING = 1.25


class VirtualArray:
    """`axis` is that along which the channels fill in the steps, or None if they do not.

    `points`, `steps_m` and `middle_m` describe the single antenna's scan.
    """

    def __init__(self, antennas: Antennas, frequencies_hz: np.ndarray, distance_m: float) -> None:
        self._wavenumbers, self._distance_m = 2 * frequencies_hz / LIGHT_MPS, distance_m
        self._baselines_m = (antennas.receivers_m - antennas.senders_m)[:, :2]
        middles_m = (antennas.receivers_m + antennas.senders_m) / 2
        self.middle_m, self.axis = middles_m.mean(axis=0), None
        is_short = np.linalg.norm(self._baselines_m, axis=1).max() < _LONGEST_BASELINE * distance_m
        if not (antennas.steps_m and antennas.channels > 1 and antennas.is_level and is_short):
            return
        axis, channels = int(np.ptp(middles_m[:, :2], axis=0).argmax()), antennas.channels
        self.points, self.steps_m = list(antennas.positions_m.shape[:2]), list(antennas.steps_m)
        turns = np.outer(middles_m[:, axis] / self.steps_m[axis], np.arange(channels))
        fills_one_step = np.ptp(middles_m[:, axis]) < self.steps_m[axis]
        if fills_one_step and np.linalg.cond(np.exp(2j * np.pi * turns)) < _WORST_CONDITION:
            self.axis = axis
            self.points[axis] *= channels
            self.steps_m[axis] /= channels
            self._shifts_m = (middles_m - self.middle_m)[:, :2]
            self._shifts_m[:, axis] += (channels - 1) / 2 * self.steps_m[axis]

    def slabs(self, depths_m: np.ndarray) -> list[tuple[np.ndarray, float]]:
        """Groups of depths for which one scan serves: a mask, and the depth to make it for."""
        nearness = 1 / np.maximum(depths_m, self._distance_m / 2)
        drift = np.ptp(np.sum(self._baselines_m**2, axis=1)) / 8 * self._wavenumbers.max()
        numbers = np.floor((nearness - nearness.min()) * drift / _SLAB_CYCLES)
        masks = [numbers == each for each in np.unique(numbers)]
        return [(mask, 2 / (nearness[mask].min() + nearness[mask].max())) for mask in masks]

    def scan_for(self, scan: np.ndarray, depth_m: float) -> np.ndarray:
        """[x, y, channel, frequency] as [x, y, frequency], for a scene at that depth."""
        order = [0, 1] if self.axis == 1 else [1, 0]  # the filled axis goes second
        scan, channels = scan.transpose(*order, 2, 3), scan.shape[2]
        size = [lateral_length(points, _PADDING) for points in scan.shape[:2]]
        across = np.fft.fftfreq(size[0], self.steps_m[order[0]])[:, None, None]
        along = np.fft.fftfreq(size[1] * channels, self.steps_m[order[1]]).reshape(channels, -1).T
        laterals = np.stack(
            np.broadcast_arrays(across, along), axis=-1
        )  # [across, along, alias, 2]
        baselines_m = self._baselines_m[:, order]
        squares_m2 = np.sum(baselines_m**2, axis=1)
        spectra = scipy.fft.fft2(scan, size, axes=(0, 1))
        # The longer way straight ahead is taken out at each frequency, and the rest for each band.
        spectra *= np.exp(2j * np.pi * np.outer(squares_m2 / (8 * depth_m), self._wavenumbers))
        bands = np.floor(np.log(self._wavenumbers / self._wavenumbers.min()) / _BAND_SHARE)
        for band in np.unique(bands):
            wavenumber = self._wavenumbers[bands == band].mean()
            sines = laterals / wavenumber
            cosines = np.sqrt(np.maximum(1 - np.sum(sines**2, axis=-1, keepdims=True), 0))
            longer_m = ((squares_m2 - (sines @ baselines_m.T) ** 2) * cosines - squares_m2) / (
                8 * depth_m
            )
            cycles = laterals @ self._shifts_m[:, order].T - wavenumber * longer_m
            unmixing = np.linalg.inv(np.exp(2j * np.pi * cycles).swapaxes(2, 3)).astype(
                np.complex64
            )
            spectra[..., bands == band] = channels * unmixing @ spectra[..., bands == band]
        fine = spectra.swapaxes(1, 2).reshape(size[0], size[1] * channels, -1)
        single = scipy.fft.ifft2(fine, axes=(0, 1))[: scan.shape[0], : scan.shape[1] * channels]
        return single.transpose(*order, 2)
