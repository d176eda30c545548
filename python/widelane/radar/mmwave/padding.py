"""How wide the transform across the aperture must be, so that no echo wraps round into the image.

A short run of points at the aperture's edge is a small antenna array. It gives the direction and
range of each echo, and so how far beside the aperture its source lies.
"""

from functools import lru_cache

import numpy as np
import scipy.fft

from widelane.radar.common.values import spread_indices
from widelane.radar.common.windows import taper
from widelane.radar.mmwave.geometry import MOST_VALUES
from widelane.radar.mmwave.plan import lateral_length
from widelane.radar.mmwave.view import LEAST_CELLS_TO_RESOLVE, Probe, ScanView, middle_band
from widelane.settings.mmwave import POINTS

# The survey's size, which is small because it runs for every scan.
_RUN_POINTS, _RUNS_ALONG_AN_EDGE, _FREQUENCIES, _DIRECTIONS = 24, 5, 16, 32
_CYCLES_PER_STEP = np.fft.fftfreq(_DIRECTIONS, 1)  # of each direction
_WEAKEST = 10 ** (-26 / 10)  # of the strongest echo's power; the window's sidelobes are at −31 dB
_OVER_NOISE = 25.0  # times the median power, which noise passes once in 30 million cells
_CLEAR = 10.0  # the strongest echo must be this far above that, or weaker ones could hide
_WIDEST_SINE = 0.97  # 76°, beyond which no antenna sees much
# Resolution cells in the padded aperture. With fewer, a target's own sidelobes wrap round onto it
# and change its height by more than about 3%.
_LEAST_CELLS = 24
# There are only a few sizes, so that a stream of like scans keeps its plan.
_FACTORS = 1, 1.25, 1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32
_MOST_FACTOR = 4
_MOST_SMALL_POINTS = 768  # a small aperture may be padded further, to this many points


def padded_points(view: ScanView) -> tuple[int, int]:
    """The size of the transform along x and y: what the echoes need, or the most that fits."""
    plan = view.plan
    factors = [_factor(view, axis=0), _factor(view, axis=1)]
    while True:
        x, y = lateral_length(plan.shape[0], factors[0]), lateral_length(plan.shape[1], factors[1])
        fits = max(x, y) <= POINTS.high and x * y * plan.row_width <= MOST_VALUES
        largest = max(factors)
        if fits or largest == 1:
            return x, y
        factors[factors.index(largest)] = _FACTORS[_FACTORS.index(largest) - 1]


def _factor(view: ScanView, axis: int) -> float:
    """The least padding with which the farthest source does not wrap round into the aperture."""
    points, step_m = view.plan.shape[axis], view.plan.steps_m[axis]
    if points == 1:
        return 1
    needed_points = points + _reach_m(view, axis) / step_m
    cells = view.cells_across()[axis]
    if cells >= LEAST_CELLS_TO_RESOLVE:
        needed_points = max(needed_points, _LEAST_CELLS * points / cells)
    allowed = [
        factor
        for factor in _FACTORS
        if factor <= _MOST_FACTOR or factor * points <= _MOST_SMALL_POINTS
    ]
    for factor in allowed:
        if lateral_length(points, factor) >= needed_points:
            return factor
    return allowed[-1]


def _reach_m(view: ScanView, axis: int) -> float:
    """How far beyond either edge the farthest source of an echo lies."""
    plan = view.plan
    points, step_m = plan.shape[axis], plan.steps_m[axis]
    power = _echo_powers(view, _runs(plan.shape, axis))
    strongest = power.max()
    least_power, least_reach_m = _WEAKEST * strongest, 0.0
    if plan.interpolates:  # With fewer frequencies there are too few cells to find the noise in.
        cells = power[:, 0].ravel()
        above_noise = _OVER_NOISE * np.partition(cells, len(cells) // 2)[len(cells) // 2]
        least_power = max(least_power, above_noise)
        is_too_noisy = strongest < _CLEAR * above_noise
        if is_too_noisy:
            least_reach_m = (points - 1) * step_m

    at_the_edges = power[:2].max(axis=(0, 1))
    directions, range_cells = np.nonzero(at_the_edges > least_power)
    sines = _CYCLES_PER_STEP[directions] / (step_m * view.wavenumbers[plan.frequencies // 2])
    is_outward = (sines > 0) & (sines < _WIDEST_SINE)
    range_cells, sines = range_cells[is_outward], sines[is_outward]

    # A source lies no deeper than the volume. The band tells its range to within whole periods.
    cosines = np.sqrt(1 - sines**2)
    ranges_m = plan.z[-1] / cosines
    if plan.interpolates:
        nearest_m = max(plan.distance_m - plan.period_m / 2, 0) / cosines
        measured_m = range_cells * plan.period_m / power.shape[-1]
        ranges_m = np.minimum(ranges_m, nearest_m + (measured_m - nearest_m) % plan.period_m)
    run_middle_to_edge_m = (min(_RUN_POINTS, points) - 1) / 2 * step_m
    return float((ranges_m * sines - run_middle_to_edge_m).max(initial=least_reach_m))


@lru_cache
def _runs(shape: tuple[int, int, int], axis: int) -> Probe:
    """Runs [place, line, point] at the two edges, each pointing outward, and in the middle."""
    points, lines = shape[axis], shape[1 - axis]
    steps = np.arange(min(_RUN_POINTS, points))
    spare = points - len(steps)
    along = np.stack([steps[::-1], spare + steps, spare // 2 + steps])[:, None]
    across = spread_indices(lines, min(_RUNS_ALONG_AN_EDGE, lines))[:, None]
    x, y = (along, across) if axis == 0 else (across, along)
    return Probe(x, y, middle_band(shape[2], _FREQUENCIES))


@lru_cache
def _window(points: int, frequencies: int) -> np.ndarray:
    """Hann's window along both axes. Its sum is 1, so that no power overflows."""
    weights = np.outer(taper("hann", points), taper("hann", frequencies))
    return (weights / weights.sum()).astype(np.complex64)


def _echo_powers(view: ScanView, runs: Probe) -> np.ndarray:
    """What each run hears, as [place, line, direction, range]."""
    values = view.sweeps(runs)
    if view.is_rising:  # A forward transform gives rising ranges for falling frequencies.
        values = values[..., ::-1]
    points, frequencies = values.shape[2:]
    spectra = scipy.fft.fft2(values * _window(points, frequencies), (_DIRECTIONS, frequencies))
    return np.square(np.abs(spectra))
