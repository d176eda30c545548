"""What a near-field scan must give with no options: depths, padding, background and line order."""

import numpy as np
import pytest

from scenes import LIGHT_MPS, plate_scan, point_scan
from support import complex_noise, relative_error
from widelane.radar import NearFieldSimulator, RangeMigration

BAND_HZ, ELEVEN_HZ = np.linspace(77e9, 81e9, 16), np.linspace(77e9, 81e9, 11)


def decibels(ratio):
    return 20 * np.log10(ratio)


def engine_for(scan, frequencies_hz, distance_m, device="cpu", **settings):
    geometry = {"step_m": 1e-3, "frequencies_hz": frequencies_hz, "distance_m": distance_m}
    return RangeMigration(points=scan.shape[:2], device=device, **geometry | settings)


def echo_from(range_m, frequencies_hz):
    return np.exp(-4j * np.pi * np.ravel(frequencies_hz) * range_m / LIGHT_MPS)


@pytest.mark.parametrize(
    ("points", "distance_m", "frequencies_hz"),
    [
        ((91, 91), 0.06, BAND_HZ),  # the depth of focus is the shorter
        ((151, 1), 0.1, BAND_HZ),
        ((41, 41), 0.25, BAND_HZ),  # the band's resolution is
        ((61, 61), 0.06, BAND_HZ[:3]),
    ],
)
def test_no_target_hides_between_two_depths(points, distance_m, frequencies_hz):
    engine = engine_for(np.empty(points), frequencies_hz, distance_m)
    step_m = engine.axes["z"][1] - engine.axes["z"][0]
    assert np.abs(engine.axes["z"] - distance_m).min() < 1e-9
    finely = distance_m - step_m, distance_m + 2 * step_m, step_m / 8
    exact = engine_for(np.empty(points), frequencies_hz, distance_m, depths_m=finely)
    losses_db = []
    for share in 0.25, 0.5, 0.75:
        scan = point_scan(points, frequencies_hz, [(0, 0, distance_m + share * step_m)])
        best, got = (np.abs(each.form(scan).values).max() for each in (exact, engine))
        losses_db.append(decibels(best / got))
    assert 0.15 < max(losses_db) < 1.1  # and so the step is not needlessly fine


def test_a_fine_frequency_step_does_not_make_a_volume_metres_deep():
    z = engine_for(np.empty((301, 301)), np.linspace(77e9, 78e9, 128), 0.2).axes["z"]
    assert len(z) == 512 and z[0] < 0.005 and z[1] - z[0] < 0.004


def test_depths_far_from_the_distance_show_no_copy():
    """The band repeats every 0.56 m, and the depths reach 0.5 m behind the distance."""
    scan = point_scan((101, 1), BAND_HZ, [(0.01, 0, 0.5)])
    image = engine_for(scan, BAND_HZ, 0.1, depths_m=(0.08, 0.6, 0.005)).form(scan)
    near = engine_for(scan, BAND_HZ, 0.5).form(scan)
    assert list(image.peak_m.values()) == pytest.approx([0.01, 0, 0.5], abs=0.006)
    assert np.abs(image.values).max() == pytest.approx(np.abs(near.values).max(), rel=0.1)


@pytest.mark.parametrize("frequencies_hz", [BAND_HZ, BAND_HZ[::-1], 79e9])
@pytest.mark.parametrize(("beside_m", "axis"), [(0.08, 0), (-0.13, 1), (0.24, 0), (0.39, 1)])
def test_a_target_beside_the_aperture_stays_outside(device, beside_m, axis, frequencies_hz):
    scan = point_scan((101, 21), frequencies_hz, [(0, 0, 0.25), (beside_m, 0, 0.25)])
    scan = scan.swapaxes(0, axis)
    image = engine_for(scan, frequencies_hz, 0.25, device).form(scan)
    peaks, places_m = np.abs(image.values).max(axis=(1 - axis, 2)), image.axes["xy"[axis]]
    assert (
        decibels(peaks[(abs(places_m) > 0.018) & (abs(places_m) < 0.045)].max() / peaks.max()) < -17
    )


def test_only_a_scan_that_needs_it_is_padded():
    geometry = {
        "points": (128, 128),
        "step_m": 1.5e-3,
        "frequencies_hz": np.linspace(75e9, 81e9, 32),
    }
    engine, sizes = RangeMigration(**geometry, distance_m=0.2, depths_m=(0.2, 0.3, 0.05)), []
    for x_m, noise in (0.01, 0.05), (0.15, 0.05), (0.01, 0.05), (0.15, 10):
        scene = NearFieldSimulator(**geometry, targets=[(x_m, 0, 0.2)], noise=noise, device="cpu")
        assert engine.form(scene.scan()).removed_echo is None
        sizes.append(engine.padded)
    assert sizes[0] == sizes[2] == (128, 128) and sizes[1][0] >= 164 and sizes[1][1] == 128
    assert sizes[3] == (256, 256)  # too noisy to tell


def hole_db(image, depth_m):
    layer = np.abs(image.values[..., np.abs(image.axes["z"] - depth_m).argmin()])
    x, y = image.axes["x"], image.axes["y"]
    hole = layer[np.ix_(abs(x - 0.01) < 0.0035, abs(y) < 0.0035)].mean()
    return decibels(hole / layer[np.ix_(abs(x + 0.012) < 0.006, abs(y) < 0.01)].mean())


@pytest.mark.parametrize("depth_m", [0.06, 0.1, 0.2])
@pytest.mark.parametrize("half_m", [0.02, 0.04, 0.05, 0.1])
def test_a_plate_is_no_background(half_m, depth_m):
    scan = plate_scan(77e9, half_m, depth_m)
    image = engine_for(scan, 77e9, depth_m).form(scan)
    assert image.removed_echo is None and hole_db(image, depth_m) < -14


@pytest.mark.parametrize(
    ("frequencies_hz", "half_m", "echo"),
    [
        (77e9, 0.03, 9j),
        (77e9, 0.04, -2),
        (ELEVEN_HZ, 0.04, 9 * complex_noise(0, 11)),
        (ELEVEN_HZ, 0.1, 9 * echo_from(0.01, ELEVEN_HZ)),
    ],
)
def test_a_plate_behind_the_instruments_echo(device, frequencies_hz, half_m, echo):
    scan = plate_scan(frequencies_hz, half_m, 0.12)
    image = engine_for(scan, frequencies_hz, 0.12, device).form(scan + echo)
    level_db = decibels(np.linalg.norm(echo + 0 * scan) / np.linalg.norm(scan))
    assert hole_db(image, 0.12) < -12
    assert image.removed_echo.level_db == pytest.approx(level_db, abs=1.5)


@pytest.mark.parametrize("conjugate", [False, True])
def test_eleven_frequencies_with_a_constant_19_db_over_the_scene(device, conjugate):
    clean = point_scan((61, 51), ELEVEN_HZ, [(0.01, 0, 0.1), (-0.015, 0.01, 0.13)])
    expected = engine_for(clean, ELEVEN_HZ, 0.1).form(clean)
    scan = (clean + 10 ** (19 / 20) * clean.std() * echo_from(0.03, ELEVEN_HZ)).astype("F")
    scan *= echo_from(0.3, ELEVEN_HZ)
    engine = engine_for(scan, ELEVEN_HZ, 0.1, device, conjugate=conjugate, delay_s=0.6 / LIGHT_MPS)
    scan = scan.conj() if conjugate else scan
    image = engine.form(engine.device.xp.asarray(scan))
    assert expected.removed_echo is None and relative_error(image.values, expected.values) < 0.1
    assert vars(image.removed_echo) == pytest.approx({"level_db": 19, "range_m": 0.03}, rel=0.05)


def test_missing_sweeps_do_not_hide_the_echo(device):
    clean = point_scan((61, 51), ELEVEN_HZ, [(0.01, 0, 0.1)])
    scan = clean + 9 * complex_noise(0, 11)
    scan[45:] = clean[45:] = scan[7, 9] = clean[7, 9] = 0
    engine = engine_for(scan, ELEVEN_HZ, 0.1, device)
    image = engine.form(engine.device.xp.asarray(scan))
    assert relative_error(image.values, engine.form(clean).values) < 0.15


def test_a_wall_at_the_distance_stays():
    band_hz = np.linspace(75e9, 90e9, 32)
    scan = np.ones((41, 41, 1)) * (echo_from(0.121, band_hz) + 5 * echo_from(0.02, band_hz))
    image = engine_for(scan, band_hz, 0.12).form(scan)
    assert image.peak_m["z"] == pytest.approx(0.121, abs=0.003)
    assert vars(image.removed_echo) == pytest.approx({"level_db": 14, "range_m": 0.02}, rel=0.05)


@pytest.mark.parametrize("axis", ["none", "x", "y"])
@pytest.mark.parametrize("frequencies_hz", [79e9, ELEVEN_HZ])
def test_a_serpentine_is_found(device, axis, frequencies_hz):
    upright = point_scan((61, 51), frequencies_hz, [(0.012, -0.007, 0.1)]) + 5
    scan = upright.copy()
    if axis != "none":
        lines = scan if axis == "y" else scan.swapaxes(0, 1)
        lines[1::2] = lines[1::2, ::-1].copy()
    engine = engine_for(scan, frequencies_hz, 0.1, device)
    image = engine.form(engine.device.xp.asarray(scan))
    assert engine.serpentine == axis
    assert relative_error(image.values, engine.form(upright).values) < 1e-4


def test_a_volume_does_not_depend_on_the_scans_before(device):
    plain, beside = (point_scan((61, 21), ELEVEN_HZ, [(x_m, 0, 0.05)]) for x_m in (0, 0.09))
    engine = engine_for(plain, ELEVEN_HZ, 0.05, device)
    for scan in plain, plain, beside, plain + 7, plain, plain:
        expected = engine_for(scan, ELEVEN_HZ, 0.05).form(scan)
        image = engine.form(scan)
        assert relative_error(image.values, expected.values) < 1e-4
        assert image.removed_echo == expected.removed_echo
