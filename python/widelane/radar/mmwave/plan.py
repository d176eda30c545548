"""The sizes and tables of range migration, which both back ends share.

A scan is transformed across the aperture. Each pair of lateral wavenumbers then has a row of
frequencies, which is resampled onto even depth wavenumbers (Stolt interpolation). The inverse
transform along all three axes is the volume. Wavenumbers are two-way, in cycles per metre.
"""

import logging
import math
import struct
from typing import Any

import numpy as np
import scipy.fft

import _widelane
from widelane.errors import InputError, check_count
from widelane.radar.common.frequencies import LIGHT_MPS
from widelane.radar.common.spans import Span, points_of
from widelane.radar.common.values import ROUNDING_SLACK, are_finite_numbers
from widelane.radar.common.windows import taper
from widelane.radar.mmwave.depth_step import depth_step_m
from widelane.radar.mmwave.geometry import MOST_VALUES, centred, check_aperture, check_frequencies
from widelane.radar.mmwave.settings import MigrationSettings
from widelane.settings.mmwave import DISTANCE, PADDING, POINTS, SERPENTINE
from widelane.settings.radar import APERTURE_WINDOW, BACKGROUND, DELAY, PERMITTIVITY

_log = logging.getLogger("widelane")

_SERPENTINE_CODES = {"none": 0, "x": 1, "y": 2}  # as in stolt.h
_LEAST_TO_INTERPOLATE = 4  # frequencies, for a cubic spline
_MOST_DEPTH_BINS, _MOST_DEPTH_WAVENUMBERS = 1 << 18, 1 << 25  # these bound the tables
# The default depths are no more than this many, or this many for each frequency. Far behind the
# scene an aperture resolves little, and a fine frequency step would reach metres into that.
_MOST_DEPTHS, _DEPTHS_PER_FREQUENCY = 512, 3
_HALF_WITH_SLACK = 0.5001  # the default depths reach exactly half a period, but for rounding
_LEAST_RESPONSE = 1e-15  # a calibration below this counts as zero
_SETTLED_PIVOT = 32  # from which they no longer change in float64


def _pivots() -> np.ndarray:
    """The reciprocal pivots of the spline's tridiagonal (1, 4, 1) system, from entry 2 on."""
    pivots = np.zeros(_widelane.migration.MOST_FREQUENCIES)
    for index in range(2, _SETTLED_PIVOT):
        pivots[index:] = 1 / (4 - pivots[index - 1])
    return pivots.astype(np.float32)


PIVOTS = _pivots()


def lateral_length(points: int, padding: float) -> int:
    """The length of a transform across the aperture, which is a multiple of 4.

    FFTW is twice as fast on 180 as on 162, and three times on 1280 as on 1125.
    """
    if points == 1:
        return 1
    return 4 * scipy.fft.next_fast_len(math.ceil(points * padding / 4 - ROUNDING_SLACK), real=True)


def _depth_length(least: float) -> int:
    """The length of a transform in depth: 1, 3 or 5 times a power of two."""
    lengths = []
    for odd in (1, 3, 5):
        doublings = max(math.ceil(math.log2(least / odd) - ROUNDING_SLACK), 0)
        lengths.append(odd << doublings)
    return min(lengths)


def in_shape(name: str, values: Any, shapes: list[tuple[int, ...]]) -> np.ndarray:
    """Finite numbers in one of `shapes`. Axes of length 1, as MATLAB adds, do not count."""
    array = np.asarray(values)
    if not are_finite_numbers(array):
        raise InputError(f"the {name} must be finite numbers")
    for shape in shapes:
        if array.squeeze().shape == tuple(side for side in shape if side != 1):
            return array.reshape(shape)
    raise InputError(f"the {name} must be {' or '.join(map(str, shapes))}, not {array.shape}")


class MigrationPlan:
    """Checks the settings, and works out all that does not depend on a scan's values.

    `shape` is the scan's, `padded` the size of its transform along x and y, and `bins` that of the
    transform in depth. `x`, `y` and `z` are the volume's axes. Depths repeat every `period_m`.
    `intake` and `stolt` are the kernels' structs of those names, in stolt.h. In a medium,
    `frequencies_hz` are those that would have the same wavelengths in air.

    Args:
        settings: The scan, and how to image it.
        padded: Stands in for the settings' padding.
    """

    def __init__(self, settings: MigrationSettings, padded: tuple[int, ...] | None = None) -> None:
        points, self.steps_m = check_aperture(settings.points, settings.step_m)
        self._index = PERMITTIVITY.check(settings.permittivity) ** 0.5
        self.frequencies_hz = self._index * check_frequencies(settings.frequencies_hz)
        self.frequencies = len(self.frequencies_hz)
        self.distance_m = DISTANCE.check(settings.distance_m)
        self.shape = (*points, self.frequencies)
        self.x, self.y = centred(points[0], self.steps_m[0]), centred(points[1], self.steps_m[1])
        padding = PADDING.check(settings.padding) if settings.padding else 1.0
        self.padded = padded or tuple(
            check_count("the padded points", lateral_length(count, padding), 1, POINTS.high)
            for count in points
        )
        self.interpolates = self.frequencies >= _LEAST_TO_INTERPOLATE
        self._plan_depths(settings.depths_m)
        # A row holds its frequencies first, and its depths later.
        self.row_width = max(self.frequencies, len(self.z))
        if math.prod(self.padded) * self.row_width > MOST_VALUES:
            raise InputError(
                f"{self.padded[0]} × {self.padded[1]} points by {self.row_width} "
                f"depths or frequencies is more than {MOST_VALUES:,} values"
            )
        # The squares of the lateral wavenumbers.
        self.x_laterals = np.fft.fftfreq(self.padded[0], self.steps_m[0]) ** 2
        self.y_laterals = np.fft.fftfreq(self.padded[1], self.steps_m[1]) ** 2
        self._plan_background(settings.background)
        self._plan_gains(settings)
        self._plan_intake(settings.serpentine)
        self._plan_stolt()

    def _plan_depths(self, depths_m: Span | None) -> None:
        self.period_m = math.inf
        if self.frequencies > 1:
            step_hz = np.ptp(self.frequencies_hz) / (self.frequencies - 1)
            self.period_m = LIGHT_MPS / (2 * step_hz)
        self.depths_m = self._default_depths() if depths_m is None else depths_m
        self.z = points_of("the depths", self.depths_m)
        self._depth_step_m = float(self.depths_m[2])
        if self.z[0] < 0:
            raise InputError(f"depths count from the aperture, and cannot start at {self.z[0]:g} m")
        if self._depths_alias() and self.z[-1] - self.z[0] <= self.period_m:
            self.distance_m = float(self.z[0] + self.z[-1]) / 2
        self.bins = len(self.z)
        if self.interpolates:
            # A transform that spans less than the data's own period would fold other depths in.
            least_bins = max(self.period_m / self._depth_step_m, len(self.z))
            if least_bins > _MOST_DEPTH_BINS:
                finest_m = self.period_m / _MOST_DEPTH_BINS
                raise InputError(f"the depth step must be {finest_m:.2g} m or more")
            self.bins = _depth_length(least_bins)

    def _depths_alias(self) -> bool:
        """Only half a period either side of the distance can be told apart."""
        reach_m = np.abs(self.z[[0, -1]] - self.distance_m).max()
        return reach_m > _HALF_WITH_SLACK * self.period_m

    def _default_depths(self) -> Span:
        """The distance is one of these depths. Each stop lies half a step beyond the last."""
        if self.frequencies == 1:
            return self.distance_m, self.distance_m + 0.5, 1.0
        wanted_step_m = depth_step_m(self.x, self.y, self.frequencies_hz, self.distance_m)
        in_a_period = min(_depth_length(self.period_m / wanted_step_m), _MOST_DEPTH_BINS)
        step_m = self.period_m / in_a_period
        most = max(_MOST_DEPTHS, _DEPTHS_PER_FREQUENCY * self.frequencies)
        most = max(min(most, MOST_VALUES // math.prod(self.padded)), 2)
        up_to_the_aperture = math.ceil(self.distance_m / step_m) - 1
        before = min(in_a_period // 2, most // 2, up_to_the_aperture)
        after = min(in_a_period - in_a_period // 2, most - before)
        return self.distance_m - before * step_m, self.distance_m + (after - 0.5) * step_m, step_m

    def _plan_background(self, background: Any) -> None:
        if isinstance(background, str):
            self.background_kind = BACKGROUND.check(background)
            self.background = np.zeros(self.frequencies, np.complex64)
        else:
            self.background_kind = "given"
            given = in_shape("background", background, [self.shape, (self.frequencies,)])
            self.background = given.astype(np.complex64, order="C")

    def _plan_gains(self, settings: MigrationSettings) -> None:
        """`response_gains` undo the instrument. `gains` also have the window and the scale."""
        self.conjugate = bool(settings.conjugate)
        gains = np.exp(
            2j * np.pi * self.frequencies_hz / self._index * DELAY.check(settings.delay_s)
        )
        if settings.calibration is not None:
            response = in_shape("calibration", settings.calibration, [(self.frequencies,)])
            weakest = np.abs(response).argmin()
            if not abs(response[weakest]) > _LEAST_RESPONSE:
                raise InputError(f"the calibration is zero at frequency {weakest}")
            gains /= response.conj() if self.conjugate else response
        self.response_gains = gains.astype(np.complex64)
        gains *= taper(settings.window, self.frequencies)
        self.gains = (gains / (self.frequencies * math.prod(self.padded))).astype(np.complex64)
        aperture_window = APERTURE_WINDOW.check(settings.aperture_window)
        self.x_weights = taper(aperture_window, self.shape[0]).astype(np.float32)
        self.y_weights = taper(aperture_window, self.shape[1]).astype(np.float32)

    def _plan_intake(self, serpentine: str) -> None:
        self.serpentine = "none" if SERPENTINE.check(serpentine) == "auto" else serpentine
        is_falling = bool(self.frequencies_hz[-1] < self.frequencies_hz[0])
        background_is_scan = self.background.ndim > 1
        self.intake = struct.pack(
            "7i",
            *self.shape,
            self.conjugate,
            is_falling,
            _SERPENTINE_CODES[self.serpentine],
            background_is_scan,
        )

    def _plan_stolt(self) -> None:
        """Depth wavenumber q is q·q_step. `weights` has a value for each q that any row covers."""
        lowest = 2 * self.frequencies_hz.min() / LIGHT_MPS
        highest = 2 * self.frequencies_hz.max() / LIGHT_MPS
        step, q_step = 1 / self.period_m, 1 / (self.bins * self._depth_step_m)
        first_q = last_q = 0
        if self.interpolates:
            least = max(lowest**2 - self.x_laterals.max() - self.y_laterals.max(), 0) ** 0.5
            first_q, last_q = max(int(least / q_step), 1), int(highest / q_step) + 1
            name = "the depth wavenumbers that these depths take"
            check_count(name, last_q, 1, _MOST_DEPTH_WAVENUMBERS)
        # The weights move the origin from the distance to the first depth, and keep a target's
        # height whatever the two steps are.
        cycles = np.arange(first_q, last_q + 1) * q_step * (self.z[0] - self.distance_m)
        self.weights = (np.exp(2j * np.pi * cycles) * q_step / (step or 1)).astype(np.complex64)
        wavenumbers = lowest, step, q_step
        depths_m = self.distance_m, self.z[0], self._depth_step_m
        counts = self.frequencies, self.bins, first_q, last_q
        self.stolt = struct.pack("6d4i", *wavenumbers, *depths_m, *counts)

    def warn_of_aliasing(self) -> None:
        """Log the faults of a recording that no setting can mend."""
        wavelength_m = LIGHT_MPS / self.frequencies_hz.max()
        for axis, edge_m, step_m in zip("xy", (self.x[-1], self.y[-1]), self.steps_m):
            sine = edge_m / math.hypot(edge_m, self.distance_m)
            if 4 * step_m * sine > wavelength_m:
                _log.warning(
                    "the %s step of %.3g mm aliases: this aperture, distance and frequency need "
                    "%.3g mm or less, unless the antenna's beam is narrower than the aperture",
                    axis,
                    1e3 * step_m,
                    1e3 * wavelength_m / (4 * sine),
                )
        if self._depths_alias():
            _log.warning(
                "the frequency step aliases in depth: it tells apart only %.3g m, and the depths "
                "span %.3g m",
                self.period_m,
                self.z[-1] - self.z[0],
            )
