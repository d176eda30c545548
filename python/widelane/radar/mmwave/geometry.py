"""The points and frequencies of a planar scan, and the limits on its size."""

from typing import Any

import numpy as np

from widelane.errors import InputError, check_count, check_range
from widelane.radar.common.frequencies import even_steps
from widelane.settings.mmwave import FIRST_FREQUENCY, FREQUENCIES, POINTS, STEP

MOST_VALUES = 1 << 31  # in a scan or a volume, with its padding
_LEAST_STEP_SHARE = 1e-7  # of the frequency; a finer step is only the rounding of float32


def check_aperture(points: Any, step_m: Any) -> tuple[tuple[int, int], tuple[float, float]]:
    """The checked points along x and y, and the steps, of which one may stand for both."""
    steps_m = np.ravel(step_m)
    if np.shape(points) != (2,) or len(steps_m) not in (1, 2):
        raise InputError("a scan needs two counts of points, and one or two steps")
    x_points, y_points = (
        check_count(f"the points along {axis}", count, POINTS.low, POINTS.high)
        for axis, count in zip("xy", points)
    )
    x_step_m, y_step_m = (
        check_range("the step in metres", each_m, STEP.low, STEP.high)
        for each_m in (steps_m[0], steps_m[-1])
    )
    return (x_points, y_points), (x_step_m, y_step_m)


def check_frequencies(frequencies_hz: Any) -> np.ndarray:
    """The checked frequencies, made exactly even, and in the order given."""
    given_hz = np.ravel(frequencies_hz)
    count = len(given_hz)
    check_count("the number of frequencies", count, FREQUENCIES.low, FREQUENCIES.high)
    first_hz, step_hz = even_steps(given_hz) if count > 1 else (given_hz[0], 0.0)
    even_hz = first_hz + step_hz * np.arange(count)
    for edge_hz in even_hz[[0, -1]]:
        check_range("a frequency in hertz", edge_hz, FIRST_FREQUENCY.low, FIRST_FREQUENCY.high)
    if count > 1 and abs(step_hz) < _LEAST_STEP_SHARE * even_hz.max():
        raise InputError(f"the frequency step of {step_hz:g} Hz is too small")
    return even_hz


def centred(points: int, step_m: float) -> np.ndarray:
    """The positions along one side of the aperture, from its middle."""
    return (np.arange(points) - (points - 1) / 2) * step_m
