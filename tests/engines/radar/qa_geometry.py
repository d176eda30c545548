"""SAR with separate antennas, motion during a sweep, a medium and an antenna's pattern."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from scenes import LIGHT_MPS, form, ser_db
from support import complex_noise
from widelane import InputError
from widelane.radar import Fmcw, Grid, PhaseHistory, RangeCompressor, SteppedFrequency
from widelane.radar.sar.simulator import straight_path

BAND_HZ = 9.3e9 + 3e6 * np.arange(100)


def distances(places, point):
    return np.linalg.norm(np.asarray(point) - places, axis=-1)


def stepped(ranges_m, frequencies_hz=BAND_HZ):
    return np.exp(-4j * np.pi / LIGHT_MPS * np.outer(ranges_m, frequencies_hz))


def peak(image):
    return image.peak_m["x"], image.peak_m["y"]


@pytest.mark.parametrize("receiver", ["still", "flying", "close"])
@pytest.mark.parametrize("scale", [1, 100])
def test_bistatic_against_the_exact_sum(device, receiver, scale):
    path_m = scale * straight_path((-30, -1, 15), (0, 0.02, 0), 100)
    receivers_m = {
        "still": scale * np.array([-5, 20, 3]),
        "flying": np.add(path_m, (3, 9, -4)),
        "close": np.add(path_m, (0, 0.01, 0)),
    }[receiver]
    reference_m = (distances(path_m, 0) + distances(receivers_m, 0)) / 2
    samples, grid = complex_noise(0, 100, 100), Grid((-8, 8, 0.5), (-5, 5, 0.25))
    waveform = SteppedFrequency.centred(9.3e9, 3e6)
    history = PhaseHistory(
        samples, path_m, waveform, reference_m=reference_m, receivers_m=receivers_m
    )
    image = form(history, grid, device, beamwidth_deg=180)
    rows, columns = np.random.default_rng(0).integers(0, 32, (2, 60))
    exact = [
        np.vdot(
            stepped((distances(path_m, p) + distances(receivers_m, p)) / 2 - reference_m), samples
        )
        for p in grid.points(rows, columns)
    ]
    assert ser_db(image.values[rows, columns], np.array(exact)) > (
        38 if receiver == "close" else 45
    )


def moving_fmcw(targets_m, slope):
    """10 m/s, sweeps of 1 ms and 250 MHz at 24 GHz, with the antenna where it is at each sample."""
    in_sweep_s, times_s = (np.arange(256) - 128) / 256e3, (np.arange(600) - 300) * 1e-3
    waveform = Fmcw(24e9 - slope * 0.5e-3, slope, 256e3)

    def at(t):
        return np.stack([10 * t, 0 * t, 0 * t + 10], axis=-1)

    samples = 0
    for target_m in targets_m:
        delays_s = 2 * distances(at(times_s[:, None] + in_sweep_s), target_m) / LIGHT_MPS
        samples += np.exp(2j * np.pi * delays_s * (24e9 + slope * (in_sweep_s - delays_s / 2)))
    return samples, at(times_s), waveform, times_s


@pytest.mark.parametrize("slope", [250e9, -250e9])
@pytest.mark.parametrize("is_compressed", [False, True])
def test_motion_during_a_sweep(device, slope, is_compressed):
    samples, path_m, waveform, times_s = moving_fmcw([(30, 51, 0)], slope)
    if is_compressed:
        compressor = RangeCompressor(waveform, 256)
        samples, waveform = compressor.compress(samples), compressor.profile
    grid = Grid((29, 31, 0.01), (50, 52, 0.01))
    image = form(
        PhaseHistory(samples, path_m, waveform, times_s=times_s), grid, device, beamwidth_deg=180
    )
    still = form(PhaseHistory(samples, path_m, waveform), grid, device, beamwidth_deg=180)
    assert distances(peak(image), (30, 51)) < 0.015 and distances(peak(still), (30, 51)) > 0.3
    assert np.abs(image.values).max() == pytest.approx(600 * 256, rel=0.03)


def test_motion_in_a_scene_that_spans_many_angles(device):
    targets_m = [(30, 51, 0), (-20, 40, 0)]
    samples, path_m, waveform, _ = moving_fmcw(targets_m, 250e9)
    history = PhaseHistory(samples, path_m, waveform, velocities_mps=(10, 0, 0))
    image = form(history, Grid((-20, 31, 2), (40, 52, 1)), device, beamwidth_deg=180)
    assert np.abs(image.values[[11, 0], [25, 0]]) == pytest.approx(600 * 256, rel=0.03)


def refracted(antenna_m, target_m, index):
    aside_m = distances(antenna_m[:2], target_m[:2])
    return minimize_scalar(
        lambda s: np.hypot(antenna_m[2], aside_m - s) + index * np.hypot(target_m[2], s),
        bounds=(0, aside_m + 1e-9),
        options={"xatol": 1e-9},
    ).fun


@pytest.mark.parametrize(("height_m", "surface_m"), [(1.5, 0.0), (0.02, 0.0), (0.0, None)])
def test_a_buried_target(device, height_m, surface_m):
    frequencies_hz, target_m = 1e9 + 1e7 * np.arange(100), np.array([0.3, 1.0, -0.4])
    path_m = straight_path((-2, 0, height_m), (0.02, 0, 0), 200)
    ranges_m = 2.5 * distances(path_m, target_m)
    if surface_m is not None:
        ranges_m = [refracted(each, target_m, 2.5) for each in path_m]
    history = PhaseHistory(stepped(ranges_m, frequencies_hz), path_m, SteppedFrequency(1e9, 1e7))
    grid = Grid((0, 0.6, 0.01), (0.5, 1.5, 0.01), -0.4)
    image = form(
        history,
        grid,
        device,
        permittivity=6.25,
        surface_m=surface_m,
        beamwidth_deg=180,
        background="none",
    )
    assert peak(image) == pytest.approx((0.3, 1.0), abs=0.005)
    assert np.abs(image.values).max() == pytest.approx(20_000, rel=0.02)
    with pytest.raises(InputError, match="must be above the surface"):
        form(history, grid, permittivity=4, surface_m=2)


def test_the_pattern_is_evened_out():
    path_m, samples = straight_path((-12, 0, 20), (0.02, 0, 0), 1200), 0
    targets_m = [(0, 20, 0), (2, 32, 0), (-11, 14, 0)]
    for target_m in targets_m:
        rays_m = target_m - path_m
        ahead = np.degrees(np.arcsin(rays_m[:, 0] / distances(path_m, target_m)))
        below = np.degrees(np.arctan2(20, target_m[1])) - 45
        gains = 0.5 ** ((ahead / 10) ** 2 + (below / 10) ** 2)
        samples += gains[:, None] * stepped(distances(path_m, target_m))
    history = PhaseHistory(samples, path_m, SteppedFrequency(9.3e9, 3e6))
    grid, spreads_db = Grid((-12, 13, 0.5), (10, 36, 0.5)), []
    for pattern_deg in (), (20, 20, 45):
        image = form(history, grid, beamwidth_deg=40, pattern_deg=pattern_deg)
        spreads_db.append(np.ptp(20 * np.log10(np.abs(image.values[[20, 44, 8], [24, 28, 2]]))))
    assert spreads_db[0] > 8 and spreads_db[1] < 0.5
