"""Near-field scans of any geometry, and what is found in them."""

import numpy as np
import pytest
import scipy.io

from scenes import LIGHT_MPS, command_json, command_text, ser_db
from support import complex_noise
from widelane import InputError
from widelane.radar import NearFieldSimulator, RangeMigration, ScanImager, open_scan

BAND_HZ = np.linspace(77e9, 81e9, 32)


def grid_of(points, steps_m):
    x, y = ((np.arange(n) - (n - 1) / 2) * step for n, step in zip(points, steps_m))
    return np.stack(np.broadcast_arrays(x[:, None], y, 0.0), axis=-1)


def echoes(positions_m, targets_m, transmitters_m=((0, 0, 0),), receivers_m=((0, 0, 0),)):
    """As [..., channel, frequency]."""
    channels = []
    for pair in [(each, other) for each in transmitters_m for other in receivers_m]:
        ways_m = [
            sum(np.linalg.norm(positions_m + end - target, axis=-1) for end in pair)
            for target in targets_m
        ]
        channels.append(np.exp(-2j * np.pi / LIGHT_MPS * np.multiply.outer(ways_m, BAND_HZ)).sum(0))
    return np.stack(channels, axis=-2)


def peak(image):
    return [image.peak_m[name] for name in "xyz"]


@pytest.mark.parametrize(("apart_m", "method"), [(0.1, "projection"), (0.008, "migration")])
def test_separate_antennas(device, apart_m, method):
    antennas = {"transmitters_m": [(0.01, 0, 0)], "receivers_m": [(0.01, apart_m, 0)]}
    target_m = 0.016, apart_m / 2 - 0.008, 0.25
    scan = echoes(grid_of((41, 41), (0.002, 0.002)), [target_m], **antennas)
    imager = ScanImager(
        points=(41, 41),
        step_m=0.002,
        frequencies_hz=BAND_HZ,
        distance_m=0.26,
        depths_m=(0.23, 0.27, 0.001),
        device=device,
        **antennas,
    )
    assert peak(imager.form(scan)) == pytest.approx(target_m, abs=0.0011)
    assert (imager.method, imager.conjugate) == (method, False)


MIMO = {
    "transmitters_m": [(0, 0.0107, 0), (0, 0.0183, 0)],
    "receivers_m": [(0, 0.0019 * n, 0) for n in range(4)],
}


@pytest.mark.parametrize("distance_m", [0.1, 0.13])
def test_a_mimo_array_with_a_calibration_for_each_channel(device, distance_m):
    positions_m = grid_of((81, 12), (0.00095, 0.0076))
    response = np.exp(
        complex_noise(1, 8, 1) / 2 + 1j * np.arange(8)[:, None] * np.linspace(1, 3, 32)
    )
    scan = echoes(positions_m, [(0, 0.0087, 0.1)], **MIMO) * response + 3 * complex_noise(2, 8, 1)
    imager = ScanImager(
        points=(81, 12),
        step_m=(0.00095, 0.0076),
        frequencies_hz=BAND_HZ,
        distance_m=distance_m,
        depths_m=(0.07, 0.16, 0.005),
        calibration=response.conj(),
        aperture_window="hann",
        device=device,
        **MIMO,
    )
    image = imager.form(scan.conj())
    magnitudes = np.abs(image.values[..., 6])
    assert peak(image) == pytest.approx([0, 0.0087, 0.1], abs=6e-4)
    is_far = np.hypot(image.axes["x"][:, None], image.axes["y"] - 0.0087) > 0.012
    ghosts_db = 20 * np.log10(magnitudes[is_far].max() / magnitudes.max())
    assert ghosts_db < -40 and imager.conjugate and image.removed_echo.level_db > 0


def test_a_hand_held_scan(device, tmp_path):
    even_m = grid_of((41, 41), (0.0015, 0.0015))
    positions_m = (even_m + np.random.default_rng(0).normal(0, 0.001, even_m.shape)).reshape(-1, 3)
    scan = echoes(positions_m, [(0.004, -0.006, 0.2)])[:, 0]
    path, out = tmp_path / "scan.npz", tmp_path / "out.npz"
    np.savez(
        path, scan=scan.conj(), positions_m=positions_m, frequencies_hz=BAND_HZ, distance_m=0.2
    )
    result = command_json("mmwave", "form", path, "-o", out, "--device", device)
    assert result["peak_m"] == pytest.approx([0.004, -0.006, 0.2], abs=0.002)
    assert result["conjugate"] and np.abs(np.load(out)["volume"]).max() > 10 ** (-1 / 20)


def test_projection_is_the_matched_sum(device):
    positions_m = np.random.default_rng(1).uniform(-0.03, 0.03, (50, 3))
    scan = complex_noise(0, 50, 8, 32)
    imager = ScanImager(
        positions_m=positions_m,
        step_m=0.02,
        frequencies_hz=BAND_HZ,
        distance_m=1,
        depths_m=(0.1, 2.5, 0.7),
        conjugate=False,
        background="none",
        device=device,
        **MIMO,
    )
    image = imager.form(scan)
    voxels_m = np.stack(np.meshgrid(*image.axes.values(), indexing="ij"), axis=-1).reshape(-1, 3)
    exact = [np.vdot(echoes(positions_m, [each], **MIMO), scan) / scan.size for each in voxels_m]
    assert ser_db(image.values.ravel(), np.array(exact)) > 50


@pytest.mark.parametrize("surface_m", [None, 0.08])
def test_a_target_in_a_medium(device, surface_m):
    aside_m = np.linalg.norm(grid_of((41, 41), (0.001, 0.001))[..., :2] - (0.003, 0), axis=-1)
    ways_m = 1.6 * np.hypot(aside_m, 0.13)
    if surface_m:
        inside_m = np.multiply.outer(np.linspace(0, 1, 500), aside_m)
        ways_m = (np.hypot(0.08, aside_m - inside_m) + 1.6 * np.hypot(0.05, inside_m)).min(axis=0)
    scan = np.exp(-4j * np.pi / LIGHT_MPS * np.multiply.outer(ways_m, BAND_HZ))
    imager = ScanImager(
        points=(41, 41),
        step_m=0.001,
        frequencies_hz=BAND_HZ,
        distance_m=0.12,
        depths_m=(0.1, 0.16, 0.002),
        permittivity=2.56,
        surface_m=surface_m,
        background="none",
        device=device,
    )
    assert peak(imager.form(scan)) == pytest.approx([0.003, 0, 0.13], abs=0.0021)


@pytest.mark.parametrize("method", ["migration", "projection"])
def test_the_pattern_is_evened_out(device, method):
    geometry = {"step_m": 0.002, "frequencies_hz": BAND_HZ}
    targets_m = [(0, 0, 0.1), (0.036, 0.036, 0.14)]
    scan = NearFieldSimulator(
        targets=targets_m, points=(41, 41), beamwidth_deg=30, **geometry
    ).scan()
    if method == "projection":
        geometry["positions_m"] = grid_of((41, 41), (0.002, 0.002))
    spreads_db = []
    for pattern_deg in (0, 30):
        imager = ScanImager(
            points=(41, 41),
            distance_m=0.12,
            depths_m=(0.1, 0.15, 0.02),
            pattern_deg=pattern_deg,
            device=device,
            **geometry,
        )
        volume = imager.form(scan).values
        spreads_db.append(abs(20 * np.log10(abs(volume[20, 20, 0] / volume[38, 38, 2]))))
    assert spreads_db[0] > 2.5 and spreads_db[1] < 1


def random_scene(seed):
    """Points or a plate, with leakage and noise."""
    rng = np.random.default_rng(seed)
    points, depth_m = (rng.integers(40, 70), rng.integers(40, 70)), rng.uniform(0.1, 0.3)
    targets_m = np.c_[rng.uniform(-0.03, 0.03, (6, 2)), depth_m + rng.uniform(-0.03, 0.03, 6)]
    if seed % 2:
        targets_m = (
            grid_of((rng.integers(3, 8), 12), (0.0018, 0.0018)).reshape(-1, 3) + targets_m[0]
        )
    scan = NearFieldSimulator(
        targets=targets_m, points=points, step_m=0.002, frequencies_hz=BAND_HZ, beamwidth_deg=60
    ).scan()
    leakage = rng.uniform(0, 3) * np.exp(-0.2j * np.arange(32))
    return scan + scan.std() * (leakage + 0.3 * complex_noise(seed, *scan.shape)), depth_m


@pytest.mark.parametrize("seed", range(8))
def test_the_sign_and_the_order_of_the_axes_are_noticed(device, tmp_path, seed):
    scan, depth_m = random_scene(seed)
    volumes = []
    for conjugate in (False, True):
        engine = RangeMigration(
            points=scan.shape[:2],
            step_m=0.002,
            frequencies_hz=BAND_HZ,
            distance_m=depth_m,
            device=device,
        )
        volumes.append(engine.form(scan.conj() if conjugate else scan).values)
        assert engine.conjugate is conjugate
    assert ser_db(*volumes) > 60
    np.save(tmp_path / "usual.npy", scan)
    scipy.io.savemat(tmp_path / "dallas.mat", {"rawData3D": scan.T})
    assert np.array_equal(open_scan(tmp_path / "usual.npy")[0], scan)
    assert np.array_equal(open_scan(tmp_path / "dallas.mat", axes="f,y,x")[0], scan)
    with pytest.raises(InputError, match="--axes frequency,y,x"):
        open_scan(tmp_path / "dallas.mat")


def test_the_sign_of_a_real_scan(data, tmp_path):
    scan = scipy.io.loadmat(data.parent / "radar" / "blue_foam_2d.mat")["rawData"]
    options = ["--step", 0.002, "--frequencies", "44.56G", "--depths", "0.03:0.09:0.005"]
    for values, sign in (scan, "−"), (scan.conj(), "+"):
        np.save(tmp_path / "scan.npy", values)
        text = command_text(
            "mmwave", "form", tmp_path / "scan.npy", "-o", tmp_path / sign, *options
        )
        assert f"by the focus, the samples follow exp({sign}j2kR)" in text
    assert ser_db(*(np.load(tmp_path / sign)["volume"] for sign in "−+")) > 60


def test_noise_shows_no_sign():
    engine = RangeMigration(points=(32, 32), step_m=0.002, frequencies_hz=BAND_HZ, distance_m=0.2)
    for seed in range(10):
        engine.form(complex_noise(seed, 32, 32, 32))
    assert engine.conjugate is None
