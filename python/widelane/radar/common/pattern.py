"""Evens out the brightness that an antenna's pattern gives an image."""

import numpy as np
from scipy.interpolate import make_interp_spline

from widelane.radar.common.values import TINY_FLOAT64, spread_indices

# Along each axis: the points at which the gain is found, and between which it is even.
_LATTICE = 25
_MOST_ANTENNAS = 1024
_LEAST_SHARE = 0.03  # of the best-lit point's gain; to raise more would only raise the noise


def gaussian_gain(off_rad: np.ndarray, beamwidth_deg: float) -> np.ndarray:
    """The amplitude there and back, which is the power one way: 1/2 at half a beamwidth off."""
    return 16.0 ** -((off_rad / np.radians(beamwidth_deg)) ** 2)


def lattice_indices(length: int) -> np.ndarray:
    return spread_indices(length, min(length, _LATTICE))


def some_antennas(positions_m: np.ndarray) -> np.ndarray:
    """Few enough to sum over. They are drawn at random, since a stride could alias with a scan."""
    count = min(len(positions_m), _MOST_ANTENNAS)
    edges = np.linspace(0, len(positions_m), count + 1).astype(int)
    return positions_m[np.random.default_rng(0).integers(edges[:-1], edges[1:])]


def divide_by_gain(values: np.ndarray, lattice_gains: np.ndarray) -> None:
    """Raise each value to what the best-lit point has. The gains are at lattice_indices()."""
    shares = lattice_gains / (lattice_gains.max() + TINY_FLOAT64)
    logs = np.log(np.maximum(shares, _LEAST_SHARE)).astype(np.float32)
    for axis in reversed(range(values.ndim)):
        known, length = lattice_indices(values.shape[axis]), values.shape[axis]
        if len(known) < length:
            along = make_interp_spline(known, logs, k=1, axis=axis)
            if axis == 0:  # a row at a time, so that no second image is made
                for index in range(length):
                    values[index] *= np.exp(-along(index))
                return
            logs = along(np.arange(length))
    values *= np.exp(-logs)


def even_out_volume(
    volume: np.ndarray,
    axes: dict[str, np.ndarray],
    positions_m: np.ndarray,
    beamwidth_deg: float,
    *,
    is_migrated: bool,
) -> None:
    """Divide a volume [x, y, z] by the gain of an antenna that faces along z from each position."""
    x_m, y_m, z_m = (axes[name][lattice_indices(len(axes[name]))] for name in "xyz")
    antennas_m = some_antennas(positions_m)
    aside_m = np.hypot(x_m[:, None, None] - antennas_m[:, 0], y_m[:, None] - antennas_m[:, 1])
    gains = np.empty((len(x_m), len(y_m), len(z_m)))
    for at, depth_m in enumerate(z_m):
        ahead_m = np.maximum(depth_m - antennas_m[:, 2], np.finfo(np.float32).eps)
        lit = gaussian_gain(np.arctan2(aside_m, ahead_m), beamwidth_deg)
        if is_migrated:  # range migration weights each position by cos θ over the range
            lit *= ahead_m / (aside_m**2 + ahead_m**2)
        gains[..., at] = lit.sum(axis=2)
    divide_by_gain(volume, gains)
