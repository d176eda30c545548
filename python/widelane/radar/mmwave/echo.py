"""The instrument's own echo in a near-field scan, told apart from the scene.

That echo is the same at every point of the aperture. So is much of a flat plate's, and the mean
sweep holds both. But the instrument's echo adds to every part of the focused image, also where the
scene is empty: a dark patch shows that there is none, and an even rim shows how much there is.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import scipy.fft
from scipy.ndimage import uniform_filter

from widelane.radar.common.findings import RemovedEcho
from widelane.radar.common.values import ceil_div, to_host
from widelane.radar.common.windows import taper
from widelane.radar.mmwave.plan import lateral_length
from widelane.radar.mmwave.view import LEAST_CELLS_TO_RESOLVE, Probe, ScanView, middle_band

# The size of the first look. By chance, the mean of 128 points has 1/128 of their power.
_SAMPLED_POINTS, _SAMPLED_FREQUENCIES = 128, 16
_R2_STEPS = 0.7548776662, 0.5698402910  # the plastic number to the powers −1 and −2
_FOCUSED_FREQUENCIES, _FOCUS_PADDING = 24, 1.5  # of the image that shows where the scene is empty
_FINE_POINTS_PER_CELL, _COARSE_POINTS_PER_CELL = 32, 4  # of range profiles

# Where no reason is given, a threshold is a judgement that the simulated plates and points of
# qa_mmwave_defaults.py bear out.
_LEAST_SHARE = 0.04  # of the scan's power, below which a constant is not worth a closer look
# In a corner of the aperture a constant focuses to a quarter of itself. Much less than that is
# left only by missing sweeps.
_LEAST_COVER = 0.15
_RIMS = 0.06, 0.02  # of each side; the narrow one is for a plate that nearly fills the view
_PATCH_CELLS = 1.5  # resolution cells: more than the null between two sidelobes
_DARK = 0.35  # of the mean's amplitude
_LIKE_THE_DARKEST = 1.5  # times its power
_EVEN = 0.35  # the rim's spread, as a share of its difference from the mean
_ON_THE_RIM_SPREADS = 2  # a pixel that is farther from the rim's level belongs to an object
_OVER_RIPPLE = 0.2  # of the scene's mean: a level below that is the ripple of the plate's edges
# With fewer frequencies, leakage too often falls within a cell of the distance by chance.
_LEAST_FREQUENCIES_FOR_A_WALL = 16
_WALL_CELLS_FROM_ZERO = 3  # range cells, within which a wall would merge with the leakage
_CLEAN = 5.0  # a wall's height over the median of the range profile


def find_echo(view: ScanView) -> np.ndarray | None:
    """The sweep to subtract, as recorded, or None."""
    if not _has_a_constant(view) or max(view.cells_across()) < LEAST_CELLS_TO_RESOLVE:
        return None
    mean = view.corrected(view.mean_sweep())
    if not np.isfinite(mean).all():
        return None
    focus = _Focus(view, _depth_of_scene_m(view, mean))
    is_empty = _empty_part(focus, mean)
    echo = mean if is_empty is None else mean + focus.level_over(is_empty)
    echo = echo - _wall(view, echo)
    if np.linalg.norm(echo) < _OVER_RIPPLE * np.linalg.norm(mean - echo):
        return None
    return view.as_recorded(echo)


def describe_echo(view: ScanView, echo: np.ndarray) -> RemovedEcho:
    """The level and range of the sweep `echo`, which must already be the view's background."""
    constant, rest = view.corrected(echo), _sampled_sweeps(view)
    is_recorded = np.abs(rest + constant).any(axis=1)
    rest = rest[is_recorded]
    range_m = None
    if view.plan.interpolates:
        ranges_m, profile = _range_profiles(view, constant, _FINE_POINTS_PER_CELL)
        range_m = float(ranges_m[np.abs(profile).argmax()])
    power = float(np.mean(np.abs(constant) ** 2, dtype=float))
    rest_power = np.sum(np.abs(rest) ** 2, dtype=float) / max(rest.size, 1)
    return RemovedEcho.of(power, rest_power, range_m)


@lru_cache
def _scattered(shape: tuple[int, int, int], frequencies: int) -> Probe:
    """Points all over the aperture. Roberts' R2 sequence has no period to alias with."""
    places = np.outer(np.arange(_SAMPLED_POINTS) + 0.5, _R2_STEPS) % 1
    x, y = (places * shape[:2]).astype(int).T
    return Probe(x, y, band=slice(0, None, ceil_div(shape[2], frequencies)))


def _sampled_sweeps(view: ScanView) -> np.ndarray:
    return view.sweeps(_scattered(view.plan.shape, view.plan.frequencies))


def _has_a_constant(view: ScanView) -> bool:
    sweeps = view.sweeps(_scattered(view.plan.shape, _SAMPLED_FREQUENCIES)).astype(complex)
    total = sweeps.sum(axis=0)
    if_all_constant = len(sweeps) * np.vdot(sweeps, sweeps).real
    return bool(np.vdot(total, total).real > _LEAST_SHARE * if_all_constant)


def _range_profiles(
    view: ScanView, sweeps: np.ndarray, points_per_cell: int
) -> tuple[np.ndarray, np.ndarray]:
    """Ranges from 0, and the echo at each, with the phase that it has at the lowest frequency."""
    count = view.plan.frequencies
    size = points_per_cell * count
    rising = sweeps if view.is_rising else sweeps[..., ::-1]
    profiles = points_per_cell * scipy.fft.ifft(rising * taper("hann", count), size)
    return np.arange(size) * view.plan.period_m / size, profiles


def _depth_of_scene_m(view: ScanView, mean: np.ndarray) -> float:
    """Where most of the echo that varies comes from; the distance, if the band cannot tell."""
    plan = view.plan
    if not plan.interpolates:
        return plan.distance_m
    varying = _sampled_sweeps(view) - mean
    ranges_m, profiles = _range_profiles(view, varying, _COARSE_POINTS_PER_CELL)
    range_m = ranges_m[np.linalg.norm(profiles, axis=0).argmax()]
    nearest_m = max(plan.distance_m - plan.period_m / 2, 0)
    depth_m = nearest_m + (range_m - nearest_m) % plan.period_m
    cell_m = plan.period_m / plan.frequencies
    return float(depth_m) if abs(depth_m - plan.distance_m) > cell_m / 2 else plan.distance_m


class _Focus:
    """The scan less its mean, focused at one depth and one frequency at a time.

    A constant 1 over the recorded points is focused beside it. The ratio of the two is free of the
    aperture's edges and of missing sweeps.
    """

    def __init__(self, view: ScanView, depth_m: float) -> None:
        plan, xp = view.plan, view.xp
        self.view, self._depth_m = view, depth_m
        self._fft = scipy.fft if xp is np else xp.fft
        self._size = tuple(lateral_length(points, _FOCUS_PADDING) for points in plan.shape[:2])
        x, y = (np.fft.fftfreq(size, step_m) for size, step_m in zip(self._size, plan.steps_m))
        self._laterals = xp.asarray(np.add.outer(x**2, y**2), np.float32)
        self._sweep_of_point = xp.asarray(view.recorded_at(*np.indices(plan.shape[:2])))
        self._is_recorded = view.is_recorded().ravel()[self._sweep_of_point]
        self._flat_spectrum = self._fft.fft2(self._is_recorded.astype(np.complex64), self._size)
        self._mean = view.mean_sweep().astype(np.complex64)

    def _spectra(self, frequency: int) -> tuple[Any, Any]:
        """The focused spectra of what varies and of the constant 1, at one frequency's index."""
        view, xp = self.view, self.view.xp
        values = view.scan[..., frequency].ravel()[self._sweep_of_point] - self._mean[frequency]
        values = xp.where(self._is_recorded, values.conj() if view.plan.conjugate else values, 0)
        varying = self._fft.fft2(values * view.plan.response_gains[frequency], self._size)
        # Waves along the axis keep their phase, and evanescent ones are dropped.
        wavenumber = np.float32(view.wavenumbers[frequency])
        in_depth = xp.sqrt(xp.maximum(wavenumber**2 - self._laterals, 0))
        angles = np.float32(2 * np.pi * self._depth_m) * (in_depth - wavenumber)
        waves = xp.where(in_depth > 0, xp.cos(angles) + np.complex64(1j) * xp.sin(angles), 0)
        return varying * waves, self._flat_spectrum * waves

    def image(self, mean: np.ndarray) -> tuple[np.ndarray, complex]:
        """The image [x, y] with the mean put back, and the level that the mean has in it.

        It is NaN where missing sweeps leave too little to go by.
        """
        x_points, y_points, frequencies = self.view.plan.shape
        band = middle_band(frequencies, _FOCUSED_FREQUENCIES)
        window = taper("hann", band.stop - band.start)
        weights = window * np.exp(2j * np.pi * self.view.wavenumbers[band] * self._depth_m)
        varying_sum = flat_sum = 0
        for frequency, weight, share in zip(range(band.start, band.stop), weights, window):
            varying, flat = self._spectra(frequency)
            varying_sum = varying_sum + varying * np.complex64(weight)
            flat_sum = flat_sum + flat * np.float32(share)
        varying_image = to_host(self._fft.ifft2(varying_sum)[:x_points, :y_points])
        flat_image = to_host(self._fft.ifft2(flat_sum)[:x_points, :y_points])
        mean_level = complex(weights @ mean[band] / window.sum())
        is_covered = np.abs(flat_image) > _LEAST_COVER * window.sum()
        return np.where(is_covered, mean_level + varying_image / flat_image, np.nan), mean_level

    def level_over(self, part: np.ndarray) -> np.ndarray:
        """At each frequency, the constant that makes up what varies within the mask `part`."""
        xp, levels = self.view.xp, []
        # By Parseval's theorem, the sum over the part needs no inverse transform.
        mask = self._fft.fft2(xp.asarray(part, np.complex64), self._size)
        for frequency in range(self.view.plan.frequencies):
            varying, flat = self._spectra(frequency)
            levels.append(xp.vdot(mask, varying) / xp.vdot(mask, flat))
        return to_host(xp.stack(levels))


def _empty_part(focus: _Focus, mean: np.ndarray) -> np.ndarray | None:
    """A mask [x, y] of where nothing reflects, if that differs from the mean of the image."""
    image, mean_level = focus.image(mean)
    patch_points = [
        min(max(round(_PATCH_CELLS * points / cells), 2), points)
        for points, cells in zip(image.shape, focus.view.cells_across())
    ]
    # These powers are over the mean's.
    power = uniform_filter(np.nan_to_num(np.abs(image / mean_level) ** 2, nan=1), patch_points)
    darkest = power.min()
    is_dark = None
    if darkest < _DARK**2:
        is_dark = power <= max(_LIKE_THE_DARKEST * darkest, _OVER_RIPPLE**2)
    for share in _RIMS:
        is_rim = _rim(image.shape, share) & np.isfinite(image)
        if not is_rim.any():
            break
        rim_level = complex(np.median(image[is_rim].real), np.median(image[is_rim].imag))
        spread = np.median(np.abs(image[is_rim] - rim_level))
        if spread < _EVEN * abs(rim_level - mean_level):
            # The instrument's echo cannot be stronger than the darkest patch.
            is_too_bright = abs(rim_level / mean_level) ** 2 > _LIKE_THE_DARKEST * darkest
            if is_dark is not None and is_too_bright:
                return is_dark
            return is_rim & (np.abs(image - rim_level) <= _ON_THE_RIM_SPREADS * spread)
    return is_dark


def _rim(shape: tuple[int, ...], share: float) -> np.ndarray:
    """A mask of the points within a share of each side from the edge."""
    is_rim = np.zeros(shape, bool)
    for axis, points in enumerate(shape):
        if points > 1:
            width = max(round(share * points), 1)
            lines = is_rim.swapaxes(0, axis)
            lines[:width] = lines[-width:] = True
    return is_rim


def _wall(view: ScanView, constant: np.ndarray) -> np.ndarray:
    """The part of a constant sweep that is one clean echo from the distance, or else zeros.

    That is the echo of a plate that fills the view, and belongs to the scene.
    """
    plan, no_wall = view.plan, np.zeros_like(constant)
    cell_m = plan.period_m / plan.frequencies
    margin_m = _WALL_CELLS_FROM_ZERO * cell_m
    is_clear_of_zero = margin_m < plan.distance_m < plan.period_m - margin_m
    if plan.frequencies < _LEAST_FREQUENCIES_FOR_A_WALL or not is_clear_of_zero:
        return no_wall
    ranges_m, profile = _range_profiles(view, constant, _FINE_POINTS_PER_CELL)
    near = np.flatnonzero(np.abs(ranges_m - plan.distance_m) <= cell_m)
    highest = near[np.abs(profile[near]).argmax()]
    is_a_peak = near[0] < highest < near[-1]
    if not (is_a_peak and abs(profile[highest]) > _CLEAN * np.median(np.abs(profile))):
        return no_wall
    above_lowest = view.wavenumbers - view.wavenumbers.min()
    return profile[highest] * np.exp(-2j * np.pi * above_lowest * ranges_m[highest])
