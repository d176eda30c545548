"""Which sign a scan's phase has. Only the right one comes to a focus in front of the aperture.

The focus is judged by the image's slopes. A plate has those only at its edges, and leakage has
none. The image itself would mislead, since a plate that is out of focus has a bright spot.
"""

import numpy as np
import scipy.fft

from widelane.radar.common.values import TINY_FLOAT64
from widelane.radar.mmwave.plan import lateral_length

# The depths that are tried, in distances. The right sign is then never over 8% out of focus.
_DEPTHS = np.geomspace(0.4, 2.0, 12)
_PADDING = 1.25
_MOST_POINTS = 512  # along each side, from the middle of the aperture
_CLEAR_RATIO = 1.15  # of the two signs' sharpness
_CHANCE = 5.0  # over the root of the points, it is twice what noise alone adds to that ratio
_LEAST_POINTS = 24


def sharpness(
    plane: np.ndarray, steps_m: tuple[float, float], wavenumber: float, distance_m: float
) -> np.ndarray:
    """How well one frequency [x, y] focuses at the best depth, in the usual sign and in the other.

    `wavenumber` is two-way, in cycles per metre.
    """
    left, top = (max(side - _MOST_POINTS, 0) // 2 for side in plane.shape)
    plane = plane[left : left + _MOST_POINTS, top : top + _MOST_POINTS]
    is_recorded = plane != 0
    if is_recorded.sum() < _LEAST_POINTS or not np.isfinite(plane).all():
        return np.zeros(2)
    varying = np.where(is_recorded, plane - plane[is_recorded].mean(), 0)
    varying = (varying / (np.abs(varying).max() + np.finfo(np.float32).tiny)).astype(np.complex64)
    size = [lateral_length(side, _PADDING) for side in plane.shape]
    x, y = (np.fft.fftfreq(count, step_m) for count, step_m in zip(size, steps_m))
    in_depth = np.sqrt(np.maximum(wavenumber**2 - np.add.outer(x**2, y**2), 0))
    slopes = [np.diff(varying, axis=axis) for axis in (0, 1) if plane.shape[axis] > 1]
    spectra = np.array([scipy.fft.fft2(each, size) for each in slopes]) * (in_depth > 0)
    radians = (2 * np.pi * distance_m * (in_depth - wavenumber)).astype(np.float32)
    best = np.zeros(2)
    for depth in _DEPTHS.astype(np.float32):
        waves = np.cos(depth * radians) + np.complex64(1j) * np.sin(depth * radians)
        for sign, own in enumerate((waves, waves.conj())):
            power = np.sum(np.abs(scipy.fft.ifft2(spectra * own, overwrite_x=True)) ** 2, axis=0)
            peakedness = float(np.vdot(power, power)) / (float(power.sum()) ** 2 + TINY_FLOAT64)
            best[sign] = max(best[sign], peakedness)
    return best


def is_conjugate(usual: float, other: float, points: int) -> bool | None:
    """The verdict on the sharpness() of so many points; None if neither sign is clearly better."""
    if max(usual, other) <= max(_CLEAR_RATIO, 1 + _CHANCE / points**0.5) * min(usual, other):
        return None
    return bool(other > usual)
