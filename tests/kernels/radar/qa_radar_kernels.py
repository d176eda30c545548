"""The back-projection kernels against float64 sums, on every back end."""

import numpy as np
import pytest
from scipy.interpolate import BarycentricInterpolator

import _widelane
from scenes import clutter, form, matched_sum, ser_db, side_looking, some_pixels
from support import complex_noise
from widelane.radar import Grid, PhaseHistory, SteppedFrequency


@pytest.mark.parametrize("shape", [(1, 1), (3, 33), (17, 31), (70, 5)])
@pytest.mark.parametrize("rough", [False, True])
def test_pulses_onto_pixels(backend, shape, rough):
    heights = np.random.default_rng(1).uniform(-4, 4, shape) if rough else 1.5
    grid = Grid((-3, -3 + 0.3 * shape[1], 0.3), (-9, -9 + 0.25 * shape[0], 0.25), heights)
    history = clutter(side_looking(131, 700e3, 40), samples=37)
    values = form(history, grid, backend.kind, method="gbp").values
    points = grid.points(*np.indices(shape)).reshape(-1, 3)
    assert ser_db(values.ravel(), matched_sum(history, points)) > (50 if values.size > 1 else 40)


@pytest.mark.parametrize(
    ("interpolation", "low_db", "high_db"),
    [("sinc", 40, 60), ("cubic", 40, 60), ("linear", 12, 25), ("nearest", 5, 14)],
)
def test_subaperture_images(backend, interpolation, low_db, high_db):
    history, grid = clutter(side_looking(301)), Grid((-15, 15, 0.17), (-20, 20, 0.19))
    values = form(history, grid, backend.kind, interpolation=interpolation).values
    pixels = some_pixels(grid, 60)
    assert low_db < ser_db(values[pixels], matched_sum(history, grid.points(*pixels))) < high_db


@pytest.mark.parametrize(("method", "least_db"), [("gbp", 50), ("ffbp", 40)])
def test_beam(backend, method, least_db):
    history = clutter(side_looking(400, 100, 0.1), first_hz=2e9, step_hz=2e6, centre=(0, 3, 0))
    grid = Grid((-10, 10, 0.15), (-20, 20, 0.15))
    values = form(history, grid, backend.kind, method=method, beamwidth_deg=10, squint_deg=4).values
    pixels = some_pixels(grid, 60)
    rays = grid.points(*pixels) - history.positions_m[:, None]
    low, high = np.sin(np.radians([-1, 9]))
    off = np.abs(2 * rays[..., 1] / np.linalg.norm(rays, axis=2) - low - high) / (high - low)
    t = np.clip((1.25 - off) / 0.5, 0, 1)
    expected = matched_sum(history, grid.points(*pixels), t * t * (3 - 2 * t))
    assert ser_db(values[pixels], expected) > least_db


@pytest.mark.parametrize("scale", [1e-15, 1e13])
def test_any_scale(backend, scale):
    history, grid = clutter(side_looking(200)), Grid((-15, 15, 0.2), (-15, 15, 0.2))
    usual = form(history, grid, backend.kind).values
    history.samples = history.samples * np.float32(scale)
    assert ser_db(form(history, grid, backend.kind).values / np.float32(scale), usual) > 54


def test_pixels_at_the_antenna_and_beyond_the_swath(backend):
    rail = np.c_[np.zeros(41), np.linspace(-1, 1, 41), np.zeros(41)]
    history = PhaseHistory(complex_noise(0, 41, 50), rail, SteppedFrequency(5e9, 15e6))
    grid = Grid((0, 14, 0.05), (-1, 1, 0.05))
    values = form(history, grid, backend.kind, method="gbp").values
    assert np.isfinite(values).all() and not values[:, grid.x > 10].any()
    assert ser_db(values[20, 2:190], matched_sum(history, grid.points(20, np.arange(2, 190)))) > 50


def test_focus_criterion(cpu_target):
    minus, plus = complex_noise(0, 2, 3, 19, 34)
    shifts = np.random.default_rng(0).uniform(-6, 6, (5, 2))

    def moved(patches, shift):
        for axis, by in enumerate(shift, 1):
            nodes = np.floor(by).astype(int) + np.arange(-1, 3)
            rolled = [np.roll(patches.astype(complex), -node, axis) for node in nodes]
            patches = BarycentricInterpolator(nodes, rolled)(by)
        return np.abs(patches[:, 5:-5, 5:-5]) ** 2

    expected = [np.sum(moved(minus, -s / 2) * moved(plus, s / 2)) for s in shifts]
    assert _widelane.radar.criteria(minus, plus, 5, shifts) == pytest.approx(expected, rel=1e-5)
    with pytest.raises(ValueError, match="beyond the border"):
        _widelane.radar.criteria(minus, plus, 5, np.array([[0, 6.1]]))
