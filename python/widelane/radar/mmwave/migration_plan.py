"""The sizes and tables of range migration, which both back ends share."""

import logging
import math
import struct
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.fft

import _widelane
from widelane.errors import InputError, check_choice, check_count, check_range
from widelane.radar.common.grid import Span, points_of
from widelane.radar.common.waveform import LIGHT_MPS, even_steps
from widelane.radar.common.windows import taper
from widelane.radar.mmwave.depth_step import depth_step_m
from widelane.radar.sar.projection.settings import BACKGROUNDS

MOST_FREQUENCIES = _widelane.migration.MOST_FREQUENCIES
MOST_POINTS = 16_384  # along x or y, with padding
SERPENTINES = ("none", "x", "y")
MOST_VALUES = 1 << 31
_MOST_BINS = 1 << 18
# The default depths are no more than this many, or this many for each frequency. Far behind the
# scene an aperture resolves little, and a fine frequency step would reach metres into that.
_MOST_DEPTHS, _DEPTHS_PER_FREQUENCY = 512, 3
_log = logging.getLogger("widelane")


def _pivots() -> np.ndarray:
    """The reciprocal pivots of the LU factors of tridiag(1, 4, 1), which starts at entry 2."""
    pivots = np.zeros(MOST_FREQUENCIES)
    for i in range(2, 32):
        pivots[i:] = 1 / (4 - pivots[i - 1])  # by then they have settled
    return pivots.astype(np.float32)


PIVOTS = _pivots()


def check_aperture(points: Any, step_m: Any) -> tuple[tuple[int, int], tuple[float, float]]:
    """The points along x and y, and the steps, of which one may stand for both."""
    steps_m = np.ravel(step_m)
    if np.shape(points) != (2,) or len(steps_m) not in (1, 2):
        raise InputError("a scan needs two counts of points, and one or two steps")
    nx, ny = (check_count(f"the points along {a}", n, 1, MOST_POINTS) for a, n in zip("xy", points))
    dx, dy = (check_range("the step in metres", step, 1e-7, 10) for step in steps_m[[0, -1]])
    return (nx, ny), (dx, dy)


def check_frequencies(frequencies_hz: Any) -> np.ndarray:
    """Made exactly even, in the order given."""
    given = np.ravel(frequencies_hz)
    count = check_count("the number of frequencies", len(given), 1, MOST_FREQUENCIES)
    first_hz, step_hz = even_steps(given) if count > 1 else (given[0], 0.0)
    even = first_hz + step_hz * np.arange(count)
    for edge_hz in even[[0, -1]]:
        check_range("a frequency in hertz", edge_hz, 1e6, 1e14)
    if count > 1 and abs(step_hz) < 1e-7 * even.max():
        raise InputError(f"the frequency step of {step_hz:g} Hz is too small")
    return even


def centred(points: int, step_m: float) -> np.ndarray:
    return (np.arange(points) - (points - 1) / 2) * step_m


@dataclass(frozen=True, kw_only=True)
class MigrationSettings:
    """A scan has `points` (x, y) positions `step_m` apart, one value or two, and evenly spaced
    `frequencies_hz`. Its samples follow exp(−j2kR), or exp(+j2kR) with `conjugate`, as an FMCW
    radar's do.

    Interpolation is most exact near `distance_m`. `depths_m` is a (start, stop, step), by default
    what is unambiguous about that distance, in steps that suit the band and the depth of focus; for
    one frequency, the distance alone.

    `background` is a scan or one sweep to subtract, "mean" for the scan's own mean sweep, or
    "none". "auto" finds the instrument's own echo in each scan, and leaves the scene's.
    `calibration` is the instrument's response at each frequency, to divide by. Both are as
    recorded. `delay_s` is the instrument's own, there and back. `serpentine` names the axis along
    which every other line ran backwards, and "auto" finds it. `padding` widens the transform
    against wrap-around; 0 widens it as far as each scan's echoes need.
    """

    points: tuple[int, int]
    step_m: Any
    frequencies_hz: Any = field(repr=False)
    distance_m: float
    depths_m: Span | None = None
    conjugate: bool = False
    delay_s: float = 0.0
    background: Any = field(default="auto", repr=False)
    calibration: Any = field(default=None, repr=False)
    serpentine: str = "auto"
    window: str = "none"
    aperture_window: str = "none"
    padding: float = 0.0


class MigrationPlan:
    def __init__(self, settings: MigrationSettings, padded: tuple[int, ...] | None = None) -> None:
        """`padded` stands in for the settings' padding."""
        points, self.steps_m = check_aperture(settings.points, settings.step_m)
        self.frequencies_hz = check_frequencies(settings.frequencies_hz)
        self.distance_m = check_range("the distance in metres", settings.distance_m, 1e-6, 1e4)
        self.shape = (*points, len(self.frequencies_hz))
        self.x, self.y = (centred(*axis) for axis in zip(points, self.steps_m))
        padding = check_range("padding", settings.padding or 1, 1, 16)
        self.padded = padded or tuple(
            check_count("the padded points", lateral_length(n, padding), 1, MOST_POINTS)
            for n in points
        )
        self.interpolates = self.shape[2] >= 4
        self._plan_depths(settings.depths_m)
        if math.prod(self.padded) * max(len(self.z), self.shape[2]) > MOST_VALUES:
            raise InputError(
                f"{self.padded[0]} × {self.padded[1]} points by {max(len(self.z), self.shape[2])} "
                f"depths or frequencies is more than {MOST_VALUES:,} values"
            )
        # Two-way wavenumbers, squared, in cycles per metre.
        self.x_laterals, self.y_laterals = (
            np.fft.fftfreq(n, step_m) ** 2 for n, step_m in zip(self.padded, self.steps_m)
        )
        self._plan_intake(settings)
        self._plan_stolt()

    def _plan_depths(self, depths_m: Span | None) -> None:
        count = self.shape[2]
        step_hz = np.ptp(self.frequencies_hz) / max(count - 1, 1)
        self.period_m = LIGHT_MPS / (2 * step_hz) if count > 1 else math.inf
        if depths_m is None and count == 1:
            depths_m = self.distance_m, self.distance_m + 0.5, 1.0
        elif depths_m is None:
            depths_m = self._default_depths()
        self.depths_m = depths_m
        self.z, self._depth_step_m = points_of("the depths", depths_m), float(depths_m[2])
        if self.z[0] < 0:
            raise InputError(f"depths count from the aperture, and cannot start at {self.z[0]:g} m")
        reach_m = np.abs(self.z[[0, -1]] - self.distance_m).max()
        if reach_m > 0.5001 * self.period_m and self.z[-1] - self.z[0] <= self.period_m:
            # Only half a period either side of the reference plane can be told apart.
            self.distance_m = float(self.z[0] + self.z[-1]) / 2
        # A transform that spans less than the data's own period would fold other depths in.
        span = max(self.period_m / self._depth_step_m, len(self.z)) if self.interpolates else 1
        if span > _MOST_BINS:
            raise InputError(f"the depth step must be {self.period_m / _MOST_BINS:.2g} m or more")
        self.bins = _depth_length(span) if self.interpolates else len(self.z)

    def _default_depths(self) -> Span:
        """The distance is one of them."""
        wanted_m = depth_step_m(self.x, self.y, self.frequencies_hz, self.distance_m)
        bins = min(_depth_length(self.period_m / wanted_m), _MOST_BINS)
        step_m = self.period_m / bins
        most = max(_MOST_DEPTHS, _DEPTHS_PER_FREQUENCY * self.shape[2])
        most = max(min(most, MOST_VALUES // math.prod(self.padded)), 2)
        before = min(bins // 2, most // 2, math.ceil(self.distance_m / step_m) - 1)
        after = min(bins - bins // 2, most - before)
        return self.distance_m - before * step_m, self.distance_m + (after - 0.5) * step_m, step_m

    def _plan_intake(self, settings: MigrationSettings) -> None:
        count = self.shape[2]
        self.background_kind, self.background = "given", np.zeros(count, np.complex64)
        if isinstance(settings.background, str):
            self.background_kind = check_choice("the background", settings.background, BACKGROUNDS)
        else:
            shapes = [self.shape, (count,)]
            self.background = _numbers("background", settings.background, shapes).astype("F", "C")
        delay_s = check_range("the delay in seconds", settings.delay_s, -1e-3, 1e-3)
        gains = np.exp(2j * np.pi * self.frequencies_hz * delay_s)
        if settings.calibration is not None:
            response = _numbers("calibration", settings.calibration, [(count,)])
            if not np.abs(response).min() > 1e-15:
                raise InputError(
                    f"the calibration is zero at frequency {np.abs(response).argmin()}"
                )
            gains /= response.conj() if settings.conjugate else response
        self.conjugate, self.response_gains = bool(settings.conjugate), gains.astype(np.complex64)
        gains *= taper(settings.window, count)
        self.gains = (gains / (count * math.prod(self.padded))).astype(np.complex64)
        self.x_weights, self.y_weights = (
            taper(settings.aperture_window, n).astype(np.float32) for n in self.shape[:2]
        )
        kind = check_choice("serpentine", settings.serpentine, ("auto", *SERPENTINES))
        self.serpentine = "none" if kind == "auto" else kind
        self.intake = struct.pack(
            "7i",
            *self.shape,
            self.conjugate,
            int(self.frequencies_hz[-1] < self.frequencies_hz[0]),
            SERPENTINES.index(self.serpentine),
            self.background.ndim > 1,
        )

    def _plan_stolt(self) -> None:
        lowest, highest = (2 * f(self.frequencies_hz) / LIGHT_MPS for f in (np.min, np.max))
        step, depth_step = 1 / self.period_m, 1 / (self.bins * self._depth_step_m)
        first = last = 0
        if self.interpolates:
            least = max(lowest**2 - self.x_laterals.max() - self.y_laterals.max(), 0) ** 0.5
            first, last = max(int(least / depth_step), 1), int(highest / depth_step) + 1
            check_count("the depth wavenumbers that these depths take", last, 1, 1 << 25)
        cycles = np.arange(first, last + 1) * depth_step * (self.z[0] - self.distance_m)
        self.weights = (np.exp(2j * np.pi * cycles) * depth_step / (step or 1)).astype(np.complex64)
        self.stolt = struct.pack(
            "6d4i",
            *(lowest, step, depth_step, self.distance_m, self.z[0], self._depth_step_m),
            *(self.shape[2], self.bins, first, last),
        )

    def warn_of_aliasing(self) -> None:
        wavelength_m = LIGHT_MPS / self.frequencies_hz.max()
        for name, edge_m, step_m in zip("xy", (self.x[-1], self.y[-1]), self.steps_m):
            sine = edge_m / math.hypot(edge_m, self.distance_m)
            if 4 * step_m * sine > wavelength_m:
                _log.warning(
                    "the %s step of %.3g mm aliases: this aperture, distance and frequency need "
                    "%.3g mm or less, unless the antenna's beam is narrower than the aperture",
                    *(name, 1e3 * step_m, 1e3 * wavelength_m / (4 * sine)),
                )
        reach_m = np.abs(self.z[[0, -1]] - self.distance_m).max()
        if reach_m > 0.5001 * self.period_m:
            _log.warning(
                "the frequency step aliases in depth: it tells apart only %.3g m, and the depths "
                "span %.3g m",
                *(self.period_m, self.z[-1] - self.z[0]),
            )


def lateral_length(points: int, padding: float) -> int:
    """FFTW is twice as fast on 180 as on 162, and three times on 1280 as on 1125."""
    if points == 1:
        return 1
    return 4 * scipy.fft.next_fast_len(math.ceil(points * padding / 4 - 1e-6), True)


def _depth_length(least: float) -> int:
    return min(odd << max(math.ceil(math.log2(least / odd) - 1e-6), 0) for odd in (1, 3, 5))


def without_ones(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(side for side in shape if side != 1)


def _numbers(name: str, values: Any, shapes: list[tuple[int, ...]]) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in "iufc" or not (np.abs(array) < 1e18).all():
        raise InputError(f"the {name} must be finite numbers")
    for shape in shapes:
        if without_ones(array.shape) == without_ones(shape):
            return array.reshape(shape)
    raise InputError(f"the {name} must be {' or '.join(map(str, shapes))}, not {array.shape}")
