"""Three-dimensional back-projection of sweeps that were taken anywhere."""

import numpy as np

from widelane.device import Device
from widelane.radar.common.frequencies import LIGHT_MPS
from widelane.radar.common.values import COMPLEX64_BYTES
from widelane.radar.sar.projection.pairs import (
    LOOKUP,
    PAIR_COLUMNS,
    RECEIVER,
    TRANSMITTER,
    Medium,
    PairProjector,
)

_BINS_PER_CELL = 12  # with which linear interpolation errs 55 dB down
_GUARD_BINS = 3  # at each end of a profile, for the kernels' zeros
_PROFILE_BYTES, _CPU_POINTS, _GPU_POINTS = 64 << 20, 1 << 18, 1 << 23  # at a time


def _span_m(antennas_m: np.ndarray, axes: dict[str, np.ndarray], index: float) -> np.ndarray:
    """Bounds on the way from any antenna to any voxel, if part of it may be in a medium."""
    low_m, high_m = np.transpose([(axes[name][0], axes[name][-1]) for name in "xyz"])
    to_low_m, to_high_m = low_m - antennas_m, high_m - antennas_m
    nearest_m = np.linalg.norm(np.clip(0, to_low_m, to_high_m), axis=1).min()
    farthest_m = np.linalg.norm(np.maximum(-to_low_m, to_high_m), axis=1).max()
    return np.array([nearest_m, index * farthest_m])


def back_project(
    sweeps: np.ndarray,
    ends_m: tuple[np.ndarray, np.ndarray],
    frequencies_hz: np.ndarray,
    axes: dict[str, np.ndarray],
    *,
    medium: Medium | None,
    device: Device,
    threads: int,
) -> np.ndarray:
    """The volume [x, y, z] of sweeps [sweep, frequency], in which a point has its echo's height."""
    xp, wavenumbers = device.xp, 2 * frequencies_hz / LIGHT_MPS
    carrier, band = wavenumbers.mean(), np.ptp(wavenumbers)
    index = medium.refractive_index if medium else 1.0
    nearest_m, farthest_m = _span_m(np.concatenate(ends_m), axes, index)
    bins_per_m = max(_BINS_PER_CELL * band, 1 / farthest_m)
    first_m = nearest_m - _GUARD_BINS / bins_per_m
    bins = int((farthest_m - nearest_m) * bins_per_m) + 2 * _GUARD_BINS + 2
    # A matrix serves for any span of ranges, even one that is longer than their period.
    offsets = (wavenumbers - carrier)[:, None]
    to_profile = np.exp(2j * np.pi * offsets * (first_m + np.arange(bins) / bins_per_m))
    to_profile /= sweeps.size * np.sinc(offsets / bins_per_m) ** 2  # what interpolation takes off
    to_profile = xp.asarray(to_profile, np.complex64)

    pairs = np.zeros((len(sweeps), PAIR_COLUMNS))
    pairs[:, TRANSMITTER], pairs[:, RECEIVER] = ends_m
    pairs[:, LOOKUP] = first_m, bins_per_m, 0, carrier
    projector = PairProjector(device, threads, None, medium)
    shape = tuple(len(axes[name]) for name in "zxy")  # neighbours in a plane read the same bins
    sums = np.zeros(np.prod(shape), np.complex64)
    most_sweeps = max(_PROFILE_BYTES // (COMPLEX64_BYTES * bins), 1)
    most_points = _GPU_POINTS if device.is_gpu else _CPU_POINTS
    for first in range(0, len(sweeps), most_sweeps):
        piece = slice(first, first + most_sweeps)
        profiles = xp.asarray(sweeps[piece], np.complex64) @ to_profile
        for start in range(0, len(sums), most_points):
            stop = min(start + most_points, len(sums))
            z, x, y = np.unravel_index(np.arange(start, stop), shape)
            points_m = np.array([axes["x"][x], axes["y"][y], axes["z"][z]])
            sums[start:stop] += device.to_host(projector.project(pairs[piece], profiles, points_m))
    return np.ascontiguousarray(sums.reshape(shape).transpose(1, 2, 0))
