"""Radar scenes, and plain float64 references for their images."""

import numpy as np

from support import complex_noise
from widelane.radar import Grid, PhaseHistory, SarImager, SteppedFrequency
from widelane.radar._simulator import straight_path

LIGHT_MPS = 299_792_458.0
GOTCHA_SPAN = (-51.2, 51.2, 0.2)


def ser_db(values, reference):
    error = np.sum(np.abs(values - reference) ** 2, dtype=float)
    return 10 * np.log10(np.sum(np.abs(reference) ** 2, dtype=float) / max(error, 1e-100))


def form(history, grid=None, device="cpu", **settings):
    return SarImager(grid, device=device, **settings).form(history)


def clutter(positions_m, *, first_hz=9.3e9, step_hz=3e6, samples=100, centre=(0, 0, 0), seed=0):
    """White noise, which fills the band in both directions and so is the hardest to interpolate."""
    return PhaseHistory(
        complex_noise(seed, len(positions_m), samples),
        positions_m,
        SteppedFrequency.centred(first_hz, step_hz),
        reference_m=np.linalg.norm(positions_m - np.array(centre), axis=1),
    )


def side_looking(pulses, range_m=3000.0, step_m=0.4):
    return straight_path((-range_m, -step_m * pulses / 2, range_m / 2), (0, step_m, 0), pulses)


def matched_sum(history, points, gains=1.0):
    """Of stepped frequencies at [point, 3], with no interpolation."""
    waveform, total = history.waveform, np.zeros(len(points), complex)
    frequencies_hz = waveform.first_hz + waveform.step_hz * np.arange(history.length)
    gains = np.broadcast_to(gains, (history.pulses, len(points)))
    for n, pulse in enumerate(history.read(0, history.pulses)):
        ranges_m = np.linalg.norm(points - history.positions_m[n], axis=1) - history.reference_m[n]
        total += gains[n] * (
            np.exp(np.outer(ranges_m, 4j * np.pi / LIGHT_MPS * frequencies_hz)) @ pulse
        )
    return total


def some_pixels(grid, count, seed=0):
    """Indices of random pixels and the four corners."""
    rng = np.random.default_rng(seed)
    rows, columns = (rng.integers(0, side, count) for side in grid.shape)
    return np.r_[rows, 0, 0, -1, -1], np.r_[columns, 0, -1, 0, -1]


def peak_near(history, x_m, y_m, reach_m, **settings):
    """The height and place of the peak, on a grid fine enough to find its top."""
    spans = ((c - reach_m, c + reach_m, reach_m / 20) for c in (x_m, y_m))
    image = form(history, Grid(*spans), method="gbp", **settings)
    return np.abs(image.values).max(), np.array([image.peak_m["x"], image.peak_m["y"]])


def brightest(values, x, y, count):
    """[count, (x, y)] of the highest peaks at least 3 m apart, refined by parabolas."""
    left, found = np.abs(values), []
    for _ in range(count):
        row, column = np.unravel_index(left.argmax(), left.shape)
        place = []
        for axis, index, (a, b, c) in (
            (x, column, left[row, column - 1 : column + 2]),
            (y, row, left[row - 1 : row + 2, column]),
        ):
            place.append(axis[index] + (axis[1] - axis[0]) * (c - a) / (2 * (2 * b - a - c)))
        found.append(place)
        left = np.where(np.hypot(x - x[column], (y - y[row])[:, None]) < 3, 0, left)
    return np.array(found)


def scatterer_errors_m(values, x, y, truth):
    expected = [(one["x_m"], one["y_m"]) for one in truth["brightest"][:3]]
    return np.linalg.norm(brightest(values, x, y, 3) - expected, axis=1)


def in_memory(history, samples=None, positions_m=None):
    return PhaseHistory(
        history.read(0, history.pulses) if samples is None else samples,
        history.positions_m if positions_m is None else positions_m,
        history.waveform,
        reference_m=history.reference_m,
        grid=history.grid,
    )


def corrected(history, correction):
    samples = history.read(0, history.pulses) * np.exp(1j * correction.phase_rad)[:, None]
    return in_memory(history, samples, history.positions_m + correction.path_m)
