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

from widelane.radar.common.image import RemovedEcho
from widelane.radar.common.windows import taper
from widelane.radar.mmwave.migration_plan import lateral_length
from widelane.radar.mmwave.scan_view import (
    LEAST_CELLS_TO_RESOLVE,
    Probe,
    ScanView,
    middle_band,
    to_host,
)

_SAMPLED_POINTS, _SAMPLED_FREQUENCIES = 128, 16  # of the first look; chance gives a share of 1/128
_LEAST_SHARE = 0.04  # of the scan's power, below which a constant is not worth a closer look
_FREQUENCIES = 24  # that are focused to find the empty part of the scene
_RIMS = 0.06, 0.02  # of each side; the narrow one is for a plate that nearly fills the view
_PATCH_CELLS = 1.5  # resolution cells: more than the null between two sidelobes
_DARK = 0.35  # of the mean's amplitude
_LIKE_THE_DARKEST = 1.5  # times its power
_EVEN = 0.35  # the rim's spread, as a share of its difference from the mean
_OVER_RIPPLE = 0.2  # of the scene's mean: a level below that is the ripple of the plate's edges
# With fewer frequencies, leakage too often falls within a cell of the distance by chance.
_LEAST_FOR_RANGE = 16
_CLEAN = 5.0  # such an echo's height over the profile's median
_FINE = 32  # points of a range profile to a cell


def find_echo(view: ScanView) -> np.ndarray | None:
    """The sweep to subtract, as recorded, or None."""
    if not _has_a_constant(view) or max(view.cells_across()) < LEAST_CELLS_TO_RESOLVE:
        return None
    whole = slice(0, view.plan.shape[2])
    mean = view.corrected(mean_sweep(view), whole)
    if not np.isfinite(mean).all():
        return None
    focus = _Focus(view, _depth_of_scene_m(view, mean))
    empty = _empty_part(focus, mean)
    echo = mean if empty is None else mean + focus.level_over(empty)
    echo = echo - _wall(view, echo)
    if np.linalg.norm(echo) < _OVER_RIPPLE * np.linalg.norm(mean - echo):
        return None
    return view.as_recorded(echo)


def recorded_points(view: ScanView) -> Any:
    """[x, y]: false for the sweeps that a scanner missed, which are zeros."""
    ends = view.scan[..., 0], view.scan[..., -1]
    return (ends[0] != 0) | (ends[1] != 0)


def mean_sweep(view: ScanView) -> np.ndarray:
    """As recorded."""
    total = view.scan.sum(axis=1).sum(axis=0, dtype=complex)
    return to_host(total) / max(int(recorded_points(view).sum()), 1)


def describe(view: ScanView, echo: np.ndarray) -> RemovedEcho:
    """For a view whose background is `echo`."""
    whole = slice(0, view.plan.shape[2])
    own, rest = view.corrected(echo, whole), _sample(view)
    rest = rest[np.abs(rest + own).any(axis=1)]
    range_m = None
    if view.plan.interpolates:
        ranges_m, profile = _profile(view, own)
        range_m = float(ranges_m[np.abs(profile).argmax()])
    rest_power = np.sum(np.abs(rest) ** 2, dtype=float) / max(rest.size, 1)
    return RemovedEcho.of(float(np.mean(np.abs(own) ** 2, dtype=float)), rest_power, range_m)


@lru_cache
def _scattered(shape: tuple[int, int, int], frequencies: int) -> Probe:
    """Points all over the aperture. Roberts' R2 sequence has no period to alias with."""
    places = np.outer(np.arange(_SAMPLED_POINTS) + 0.5, [0.7548776662, 0.5698402910]) % 1
    x, y = (places * shape[:2]).astype(int).T
    return Probe(x, y, slice(0, None, -(-shape[2] // frequencies)))


def _sample(view: ScanView) -> np.ndarray:
    """Whole sweeps."""
    return view.sweeps(_scattered(view.plan.shape, view.plan.shape[2]))


def _has_a_constant(view: ScanView) -> bool:
    sweeps = view.sweeps(_scattered(view.plan.shape, _SAMPLED_FREQUENCIES)).astype(complex)
    total = sweeps.sum(axis=0)
    return bool(
        np.vdot(total, total).real > _LEAST_SHARE * len(sweeps) * np.vdot(sweeps, sweeps).real
    )


def _profile(view: ScanView, sweeps: np.ndarray, fine: int = _FINE) -> tuple[np.ndarray, ...]:
    """Ranges from 0, and the echo at each, with the phase that it has at the lowest frequency."""
    count = view.plan.shape[2]
    rising = sweeps if view.wavenumbers[-1] > view.wavenumbers[0] else sweeps[..., ::-1]
    profile = fine * scipy.fft.ifft(rising * taper("hann", count), fine * count)
    return np.arange(fine * count) * view.plan.period_m / (fine * count), profile


def _depth_of_scene_m(view: ScanView, mean: np.ndarray) -> float:
    """Where most of the echo that varies comes from; the distance, if the band cannot tell."""
    plan = view.plan
    if not plan.interpolates:
        return plan.distance_m
    ranges_m, profiles = _profile(view, _sample(view) - mean, 4)
    nearest_m = max(plan.distance_m - plan.period_m / 2, 0)
    range_m = ranges_m[np.linalg.norm(profiles, axis=0).argmax()]
    depth_m = nearest_m + (range_m - nearest_m) % plan.period_m
    is_resolved = abs(depth_m - plan.distance_m) > plan.period_m / plan.shape[2] / 2
    return float(depth_m) if is_resolved else plan.distance_m


class _Focus:
    """The scan less its mean, focused at one depth and one frequency at a time."""

    def __init__(self, view: ScanView, depth_m: float) -> None:
        plan, xp = view.plan, view.xp
        self.view, self.depth_m = view, depth_m
        self._fft = scipy.fft if xp is np else xp.fft
        self._size = tuple(lateral_length(n, 1.5) for n in plan.shape[:2])
        x, y = (np.fft.fftfreq(n, step) ** 2 for n, step in zip(self._size, plan.steps_m))
        self._laterals = xp.asarray(np.add.outer(x, y), np.float32)
        self._order = xp.asarray(view.recorded_at(*np.indices(plan.shape[:2])))
        self._present = recorded_points(view).ravel()[self._order]
        self._flat = self._fft.fft2(self._present.astype(np.complex64), self._size)
        self._mean = mean_sweep(view).astype(np.complex64)

    def _spectra(self, frequency: int) -> tuple[Any, Any]:
        """Of what varies, and of a constant 1. Waves along the axis keep their phase."""
        view, xp = self.view, self.view.xp
        values = view.scan[..., frequency].ravel()[self._order] - self._mean[frequency]
        values = xp.where(self._present, values.conj() if view.plan.conjugate else values, 0)
        wavenumber = np.float32(view.wavenumbers[frequency])
        along = xp.sqrt(xp.maximum(wavenumber**2 - self._laterals, 0))
        angles = np.float32(2 * np.pi * self.depth_m) * (along - wavenumber)
        waves = xp.where(along > 0, xp.cos(angles) + np.complex64(1j) * xp.sin(angles), 0)
        varying = self._fft.fft2(values * view.plan.response_gains[frequency], self._size)
        return varying * waves, self._flat * waves

    def image(self, mean: np.ndarray) -> tuple[np.ndarray, complex]:
        """[x, y], scaled so that a constant comes out even, and the part of it that is the mean.

        It is NaN where missing sweeps leave too little to go by.
        """
        view, band = self.view, middle_band(self.view.plan.shape[2], _FREQUENCIES)
        window = taper("hann", band.stop - band.start)
        weights = window * np.exp(2j * np.pi * view.wavenumbers[band] * self.depth_m)
        varying = flat = 0
        for frequency, weight, share in zip(range(band.start, band.stop), weights, window):
            spectra = self._spectra(frequency)
            varying = varying + spectra[0] * np.complex64(weight)
            flat = flat + spectra[1] * np.float32(share)
        nx, ny, _ = view.plan.shape
        over, under = (to_host(self._fft.ifft2(each)[:nx, :ny]) for each in (varying, flat))
        level = complex(weights @ mean[band] / window.sum())
        # In a corner of the aperture, a constant focuses to a quarter of itself.
        return np.where(np.abs(under) > 0.15 * window.sum(), level + over / under, np.nan), level

    def level_over(self, part: np.ndarray) -> np.ndarray:
        """At each frequency, the constant that makes up what varies in a part [x, y]."""
        xp = self.view.xp
        mask = self._fft.fft2(xp.asarray(part, np.complex64), self._size)
        spectra = map(self._spectra, range(self.view.plan.shape[2]))
        return to_host(xp.stack([xp.vdot(mask, a) / xp.vdot(mask, b) for a, b in spectra]))


def _empty_part(focus: _Focus, mean: np.ndarray) -> np.ndarray | None:
    """[x, y]: where nothing reflects, if that differs from the mean of the image."""
    image, level = focus.image(mean)
    cells = focus.view.cells_across()
    patch = [min(max(round(_PATCH_CELLS * n / c), 2), n) for n, c in zip(image.shape, cells)]
    power = uniform_filter(np.nan_to_num(np.abs(image / level) ** 2, nan=1), patch)
    darkest = power.min()
    dark = None
    if darkest < _DARK**2:
        dark = power <= max(_LIKE_THE_DARKEST * darkest, _OVER_RIPPLE**2)
    for share in _RIMS:
        rim = _rim(image.shape, share) & np.isfinite(image)
        if not rim.any():
            break
        rim_level = complex(np.median(image[rim].real), np.median(image[rim].imag))
        spread = np.median(np.abs(image[rim] - rim_level))
        if spread < _EVEN * abs(rim_level - level):
            # The instrument's echo cannot be stronger than the darkest patch.
            if dark is not None and _LIKE_THE_DARKEST * darkest < abs(rim_level / level) ** 2:
                return dark
            return rim & (np.abs(image - rim_level) <= 2 * spread)
    return dark


def _rim(shape: tuple[int, ...], share: float) -> np.ndarray:
    rim = np.zeros(shape, bool)
    for axis, points in enumerate(shape):
        if points > 1:
            width = max(round(share * points), 1)
            rim.swapaxes(0, axis)[:width] = rim.swapaxes(0, axis)[-width:] = True
    return rim


def _wall(view: ScanView, constant: np.ndarray) -> np.ndarray:
    """The part of a constant sweep that is one clean echo from the distance, as of a plate that
    fills the view; or zeros. The band must tell that range from 0."""
    plan, count = view.plan, view.plan.shape[2]
    cell_m = plan.period_m / count
    if count >= _LEAST_FOR_RANGE and 3 * cell_m < plan.distance_m < plan.period_m - 3 * cell_m:
        ranges_m, profile = _profile(view, constant)
        near = np.flatnonzero(np.abs(ranges_m - plan.distance_m) <= cell_m)
        peak = near[np.abs(profile[near]).argmax()]
        if near[0] < peak < near[-1] and abs(profile[peak]) > _CLEAN * np.median(np.abs(profile)):
            above_lowest = view.wavenumbers - view.wavenumbers.min()
            return profile[peak] * np.exp(-2j * np.pi * above_lowest * ranges_m[peak])
    return np.zeros_like(constant)
