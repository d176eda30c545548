"""Near-field imaging: the W-band scanner, a real scan, what real scans need, and their files."""

import json

import h5py
import numpy as np
import pytest
import scipy.io
from scipy.signal import resample

from migration_peer import LIGHT_MPS, batched, by_rows
from support import complex_noise, relative_error
from widelane import InputError
from widelane.radar import NearFieldSimulator, RangeMigration, ScanAssembler, read_scan

BAND_HZ = np.linspace(75e9, 110e9, 201)
TABLE_1 = {"points": (161, 161), "step_m": 1.5e-3, "frequencies_hz": BAND_HZ, "distance_m": 0.3}
TARGETS = np.array(
    [
        (0, 0, 0.2),
        (0, 0, 0.3),
        (0, 0, 0.4),
        (0.0521, -0.0307, 0.2),
        (-0.08, 0.0612, 0.4),
        (0.1, 0.1, 0.33),
    ]
)
SMALL = {
    "points": (12, 9),
    "step_m": (2e-3, 3e-3),
    "frequencies_hz": BAND_HZ[:23],
    "distance_m": 0.2,
}


@pytest.fixture(scope="module")
def scan():
    return NearFieldSimulator(targets=TARGETS, device="cpu").scan()


def peak_near(image, place, reach):
    middle = [np.abs(axis - p).argmin() for axis, p in zip(image.axes.values(), place)]
    box = np.abs(image.values[tuple(slice(m - r, m + r + 1) for m, r in zip(middle, reach))])
    return np.array(middle) - reach + np.unravel_index(box.argmax(), box.shape)


def test_targets_land_within_a_voxel_and_agree_with_back_projection(scan, device):
    image = RangeMigration(**TABLE_1, device=device).form(scan)
    axes = list(image.axes.values())
    voxel_m = np.array([axis[1] - axis[0] for axis in axes])
    x, y = np.meshgrid(*axes[:2], indexing="ij")
    coarse, fine = (
        4 * np.pi / LIGHT_MPS * f for f in (BAND_HZ[:200:20], BAND_HZ[:20] - BAND_HZ[0])
    )
    sweeps = scan[::2, ::2, :200].reshape(-1, 10, 20)

    def back_projected(place):
        ranges_m = np.sqrt((x - place[0]) ** 2 + (y - place[1]) ** 2 + place[2] ** 2)[
            ::2, ::2
        ].ravel()
        waves = (np.exp(1j * np.outer(ranges_m, k)).astype("F") for k in (coarse, fine))
        return abs(np.einsum("pab,pa,pb->", sweeps, *waves))

    for target in TARGETS:
        found = np.array([axis[i] for axis, i in zip(axes, peak_near(image, target, (8, 8, 8)))])
        assert (np.abs(found - target) < voxel_m).all()
        neighbours = found + np.r_[np.diag(voxel_m), -np.diag(voxel_m)]
        assert back_projected(found) > max(map(back_projected, neighbours))


@pytest.fixture(scope="module")
def by_scipy(scan):
    arguments = (1.5e-3, 1.5e-3), BAND_HZ, 0.3, 0.18 + 0.004 * np.arange(60), (180, 180)
    return by_rows(scan, *arguments)


@pytest.mark.slow
def test_the_volume_matches_a_spline_for_each_row(scan, by_scipy, device):
    engine = RangeMigration(**TABLE_1, depths_m=(0.18, 0.42, 0.004), device=device, threads=2)
    assert relative_error(engine.form(scan).values, by_scipy) < 2e-5


def width_m(cut, step_m):
    power = np.abs(cut) ** 2 - np.abs(cut).max() ** 2 / 2
    low, high = np.flatnonzero(power > 0)[[0, -1]]
    edges = power[low] / (power[low] - power[low - 1]) + power[high] / (
        power[high] - power[high + 1]
    )
    return (high - low + edges) * step_m


def test_resolution(device):
    scan = NearFieldSimulator(beamwidth_deg=0, device=device).scan()
    volume = RangeMigration(**TABLE_1, depths_m=(0.29, 0.31, 5e-4), device=device).form(scan).values
    across_m = 0.886 * LIGHT_MPS / 92.5e9 / (4 * np.sin(np.arctan(0.12 / 0.3)))
    for cut in (volume[:, 80, 20], volume[80, :, 20]):
        assert width_m(resample(cut, 161 * 16), 1.5e-3 / 16) == pytest.approx(across_m, rel=0.05)
    assert width_m(volume[80, 80], 5e-4) == pytest.approx(0.886 * LIGHT_MPS / 70e9, rel=0.05)


def test_the_real_scan(data, device):
    entry = json.loads((data.parent / "radar" / "MANIFEST.json").read_text())["sets"][1]
    scan, _ = read_scan(data.parent / "radar" / entry["files"][0]["file"])
    settings = {"points": scan.shape, "step_m": 0.002, "frequencies_hz": 44.56e9, "device": device}
    for layer in entry["truth"]["layers"]:
        engine = RangeMigration(**settings, distance_m=layer["depth_m"])
        image = engine.form(scan)
        for target in layer["brightest"]:
            place = np.array([target["axis0_m"] - 0.09, target["axis1_m"] - 0.06, layer["depth_m"]])
            x, y, _ = peak_near(image, place, (5, 5, 0))
            assert np.hypot(image.axes["x"][x] - place[0], image.axes["y"][y] - place[1]) < 0.004
        padded = RangeMigration(**settings, distance_m=layer["depth_m"], padding=3).form(scan)
        assert padded.entropy == pytest.approx(layer["entropy"], abs=0.01)


def snaked(scan, axis):
    scan = scan.copy()
    lines = scan if axis == "y" else scan.swapaxes(0, 1)
    lines[1::2] = lines[1::2, ::-1].copy()
    return scan


@pytest.mark.parametrize("seed", range(12))
def test_every_correction_undoes_its_fault(device, seed):
    """A random instrument records the scene, and its settings give back the clean image."""
    rng, clean = np.random.default_rng(seed), complex_noise(seed, 12, 9, 23)
    clean -= clean.mean(axis=(0, 1))
    frequencies_hz, conjugate, axis = BAND_HZ[:23], seed % 2, ("none", "x", "y")[seed % 3]
    delay_s, response = rng.uniform(-1e-8, 1e-8), 2 + np.exp(2j * np.pi * rng.random(23))
    raw = clean * np.exp(-2j * np.pi * frequencies_hz * delay_s)
    raw = (raw.conj() if conjugate else raw) * response
    if rng.random() < 0.5:
        raw, response, frequencies_hz = raw[..., ::-1], response[::-1], frequencies_hz[::-1]
    background = 3 * complex_noise(99, *((12, 9, 23) if seed < 4 else (23,)))
    raw = (raw if axis == "none" else snaked(raw, axis)) + background
    engine = RangeMigration(
        **SMALL | {"frequencies_hz": frequencies_hz},
        conjugate=conjugate,
        delay_s=delay_s,
        calibration=response[:, None],
        background=background if seed < 8 else "mean",
        serpentine=axis,
        padding=1,
        device=device,
    )
    expected = batched(clean, SMALL["step_m"], BAND_HZ[:23], 0.2, engine.axes["z"], engine.padded)
    assert relative_error(engine.form(raw).values, expected) < 1e-5


def test_windows_lower_sidelobes_and_padding_stops_wrap_around(device):
    geometry = {"points": (64, 64), "step_m": (1.5e-3, 1.2e-3), "frequencies_hz": BAND_HZ[::4]}

    def image(target, **settings):
        scan = NearFieldSimulator(
            **geometry, targets=[target], beamwidth_deg=0, device="cpu"
        ).scan()
        settings |= {"distance_m": 0.2, "depths_m": (0.17, 0.23, 0.001), "device": device}
        return np.abs(RangeMigration(**geometry, **settings).form(scan).values)

    plain, tapered = (
        image((75e-5, 6e-4, 0.2), window=w, aperture_window=w) for w in ("none", "hann")
    )
    assert tapered.max() == pytest.approx(plain.max(), rel=0.1)
    for far in (np.s_[:24], np.s_[:, :20], np.s_[..., :17]):
        assert tapered[far].max() < 0.2 * plain[far].max()
    outside = (0.06, 0, 0.2)
    wrapped = image(outside, padding=1)[:30].max()
    assert image(outside, padding=2)[:30].max() < 0.1 * wrapped
    assert image(outside)[:30].max() < 0.1 * wrapped


@pytest.mark.gpu
def test_arrays_on_the_gpu_and_page_locked():
    import cupy

    from widelane.device.transfer import page_locked

    engine, scan = RangeMigration(**SMALL, device="cuda"), complex_noise(0, 12, 9, 23)
    expected = RangeMigration(**SMALL, device="cpu").form(scan).values
    locked = page_locked(scan.shape, "F")
    locked[:] = scan
    for source in (locked, cupy.asarray(scan)):
        for volume in (page_locked(engine.shape, "F"), cupy.empty(engine.shape, "F")):
            engine.form_into(source, volume)
            assert relative_error(cupy.asnumpy(volume), expected) < 1e-5


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30j])
def test_a_value_that_is_not_finite(device, value):
    engine, scan = RangeMigration(**SMALL, device=device), complex_noise(0, 12, 9, 23)
    good = engine.form(scan).values
    bad = scan.copy()
    bad[11, 4, 22] = value
    with pytest.raises(InputError, match=r"not finite at \[x, y, frequency\] = \[11, 4, 22\]"):
        engine.form(bad)
    assert np.array_equal(engine.form(scan).values, good)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"frequencies_hz": np.geomspace(75e9, 80e9, 23)}, "steps are uneven"),
        ({"frequencies_hz": np.linspace(75, 110, 23)}, "a frequency in hertz"),
        ({"frequencies_hz": np.full(23, 75e9)}, "step of 0 Hz"),
        ({"points": (9, 12)}, r"of \(9, 12, 23\), not \(12, 9, 23\)"),
        ({"step_m": 0}, "the step in metres"),
        ({"depths_m": (-0.1, 0.1, 0.01)}, "cannot start at -0.1"),
        ({"depths_m": (0.1, 0.1001, 1e-7)}, "depth step must be"),
        ({"background": np.zeros((9, 12, 23))}, "the background must be"),
        ({"calibration": np.arange(23)}, "zero at frequency 0"),
        ({"calibration": np.full(23, np.nan)}, "finite numbers"),
        ({"points": (16000, 16000)}, "more than 2,147,483,648 values"),
    ],
)
def test_refused(changes, words):
    with pytest.raises(InputError, match=words):
        RangeMigration(**SMALL | changes).form(complex_noise(0, 12, 9, 23))


def test_aliasing_is_warned_of(caplog):
    RangeMigration(**TABLE_1, device="cpu")
    assert not caplog.text
    RangeMigration(
        **TABLE_1 | {"points": (9, 81), "step_m": 3e-3}, depths_m=(0.2, 1.2, 0.1), device="cpu"
    )
    assert "y step of 3 mm aliases" in caplog.text and "need 1.83 mm" in caplog.text
    assert "aliases in depth" in caplog.text and "x step" not in caplog.text


def save_v73(path, **arrays):
    """As MATLAB does: HDF5 behind a text header, with the axes reversed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_group("#refs#")
        for name, array in arrays.items():
            values = np.atleast_2d(array).T
            if np.iscomplexobj(values):
                values = np.rec.fromarrays([values.real, values.imag], names="real,imag")
            file.create_dataset(name, data=values, compression="gzip")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


SAVERS = {
    "a.npz": np.savez_compressed,
    "a.mat": lambda path, **arrays: scipy.io.savemat(path, arrays, do_compression=True),
    "b.MAT": save_v73,
}


@pytest.mark.parametrize("name", SAVERS)
def test_scan_files(tmp_path, name):
    path, scan = tmp_path / name, complex_noise(0, 12, 9, 23)
    SAVERS[name](path, rawData=scan.astype(complex), distance_m=0.2, frequencies_hz=BAND_HZ[:23])
    values, settings = read_scan(path)
    assert np.array_equal(values, scan) and settings["distance_m"] == 0.2
    assert np.array_equal(settings["frequencies_hz"], BAND_HZ[:23])
    SAVERS[name](path, first=scan, second=2 * scan, real=scan.real)
    assert np.array_equal(read_scan(path, "second")[0], 2 * scan)
    for variable, words in (
        ("", "first, second: name one"),
        ("x", "no variable 'x'"),
        ("real", "no complex"),
    ):
        with pytest.raises(InputError, match=words):
            read_scan(path, variable)
    whole = path.read_bytes()
    for size in (0, 20, 140, 700, len(whole) // 2):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match=name):
            read_scan(path, "second")


@pytest.mark.parametrize("fast_axis", ["x", "y"])
@pytest.mark.parametrize("serpentine", [False, True])
def test_assembler_for_any_chunks(fast_axis, serpentine):
    scans = complex_noise(0, 3, 5, 4, 7)
    recorded = [snaked(scan, fast_axis) if serpentine else scan for scan in scans]
    sweeps = np.concatenate([s.swapaxes(0, int(fast_axis == "x")).reshape(-1, 7) for s in recorded])
    assembler = ScanAssembler(
        points=(5, 4), frequencies=7, fast_axis=fast_axis, serpentine=serpentine
    )
    cuts = np.sort(np.random.default_rng(0).integers(0, 60, 9))
    done = [scan for chunk in np.split(sweeps, cuts) for scan in assembler.push(chunk)]
    assert np.array_equal([scan.values for scan in done], scans) and not assembler.flush()
    assert [(scan.frame, scan.missing.size) for scan in done] == [(0, 0), (1, 0), (2, 0)]
