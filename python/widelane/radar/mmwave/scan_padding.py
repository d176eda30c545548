"""How wide the transform across the aperture must be, so that no echo wraps round into the image.

A short run of points at the aperture's edge is a small antenna array. It gives the direction and
range of each echo, and so how far beside the aperture its source lies.
"""

from functools import lru_cache

import numpy as np
import scipy.fft

from widelane.radar.common.windows import taper
from widelane.radar.mmwave.migration_plan import MOST_POINTS, MOST_VALUES, lateral_length
from widelane.radar.mmwave.scan_view import LEAST_CELLS_TO_RESOLVE, Probe, ScanView, middle_band

_RUN, _LINES, _FREQUENCIES = 24, 5, 16  # points in a run, runs along an edge, and their band
_DIRECTIONS = 32
_CYCLES_PER_STEP = np.fft.fftfreq(_DIRECTIONS, 1)
_WEAKEST = 10 ** (-26 / 10)  # of the strongest echo's power; the window's sidelobes are at −31 dB
_OVER_NOISE = 25.0  # times the median power, which noise passes once in 30 million cells
_CLEAR = 10.0  # the strongest echo must be this far above that, or weaker ones could hide
_WIDEST_SINE = 0.97  # 76°, beyond which no antenna sees much
# Resolution cells in the padded aperture. With fewer, a target's own sidelobes wrap round onto it
# and change its height by more than about 3%.
_LEAST_CELLS = 24
# A few sizes only, so that a stream of like scans keeps its plan.
_FACTORS = 1, 1.25, 1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32
_MOST_FACTOR, _MOST_SMALL = 4, 768  # a small aperture may be padded further, to that many points


def padded_points(view: ScanView) -> tuple[int, int]:
    """Along x and y."""
    plan = view.plan
    wanted = [_factor(view, axis) for axis in (0, 1)]
    while True:
        x, y = (lateral_length(n, factor) for n, factor in zip(plan.shape, wanted))
        fits = max(x, y) <= MOST_POINTS and x * y * max(len(plan.z), plan.shape[2]) <= MOST_VALUES
        if fits or max(wanted) == 1:
            return x, y
        wanted[wanted.index(max(wanted))] = _FACTORS[_FACTORS.index(max(wanted)) - 1]


def _factor(view: ScanView, axis: int) -> float:
    """The least padding with which the farthest source does not wrap round into the aperture."""
    points, step_m = view.plan.shape[axis], view.plan.steps_m[axis]
    if points == 1:
        return 1
    needed = points + _reach_m(view, axis) / step_m
    cells = view.cells_across()[axis]
    if cells >= LEAST_CELLS_TO_RESOLVE:
        needed = max(needed, _LEAST_CELLS * points / cells)
    allowed = [f for f in _FACTORS if f <= _MOST_FACTOR or f * points <= _MOST_SMALL]
    return next((f for f in allowed if lateral_length(points, f) >= needed), allowed[-1])


def _reach_m(view: ScanView, axis: int) -> float:
    """How far beyond either edge the farthest source of an echo lies."""
    plan, probe = view.plan, _runs(view.plan.shape, axis)
    points, step_m = plan.shape[axis], plan.steps_m[axis]
    run = min(_RUN, points)
    power = _echo_powers(view, probe)
    strongest = power.max()
    least = _WEAKEST * strongest
    reach_m = 0.0
    if plan.interpolates:  # with fewer frequencies there are too few cells to find the noise in
        cells = power[:, 0].ravel()
        noise = _OVER_NOISE * np.partition(cells, len(cells) // 2)[len(cells) // 2]
        if strongest < _CLEAR * noise:
            reach_m = (points - 1) * step_m
        least = max(least, noise)
    direction, cell = np.nonzero(power[:2].max(axis=(0, 1)) > least)
    sines = _CYCLES_PER_STEP[direction] / (step_m * view.wavenumbers[plan.shape[2] // 2])
    is_outward = (sines > 0) & (sines < _WIDEST_SINE)
    cell, sines = cell[is_outward], sines[is_outward]
    cosines = np.sqrt(1 - sines**2)
    ranges_m = plan.z[-1] / cosines
    if plan.interpolates:
        nearest_m = max(plan.distance_m - plan.period_m / 2, 0) / cosines
        measured_m = cell * plan.period_m / power.shape[-1]
        ranges_m = np.minimum(ranges_m, nearest_m + (measured_m - nearest_m) % plan.period_m)
    beyond_m = ranges_m * sines - (run - 1) / 2 * step_m
    return float(beyond_m.max(initial=reach_m))


@lru_cache
def _runs(shape: tuple[int, int, int], axis: int) -> Probe:
    """[run, line, point] at both edges, pointing outward, and in the middle."""
    points, lines = shape[axis], shape[1 - axis]
    steps = np.arange(min(_RUN, points))
    rest = points - len(steps)
    along = np.stack([steps[::-1], rest + steps, rest // 2 + steps])[:, None]
    across = np.linspace(0, lines - 1, min(_LINES, lines)).round().astype(int)[:, None]
    x, y = (along, across) if axis == 0 else (across, along)
    return Probe(x, y, middle_band(shape[2], _FREQUENCIES))


@lru_cache
def _window(points: int, frequencies: int) -> np.ndarray:
    """With a sum of 1, so that no power overflows."""
    weights = np.outer(taper("hann", points), taper("hann", frequencies))
    return (weights / weights.sum()).astype(np.complex64)


def _echo_powers(view: ScanView, probe: Probe) -> np.ndarray:
    """[run, line, direction, range]"""
    values = view.sweeps(probe)
    if view.wavenumbers[-1] > view.wavenumbers[0]:
        values = values[..., ::-1]  # so that a forward transform gives rising ranges
    spectra = scipy.fft.fft2(values * _window(*values.shape[2:]), (_DIRECTIONS, values.shape[3]))
    return np.square(np.abs(spectra))
