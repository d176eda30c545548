"""`widelane mmwave`."""

import numpy as np
import pytest

from scenes import command_json, command_text
from support import complex_noise, widelane
from widelane import InputError
from widelane.radar import RangeMigration

GEOMETRY = "--step", "0.002,0.003", "--frequencies", "75G:80GHz", "--distance", "0.2"


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_simulate_then_form(tmp_path, device):
    scene = command_json("mmwave", "simulate", tmp_path / "scan", "--device", device)
    options = "-o", tmp_path / "out.npz", "--plot", tmp_path / "out.png", "--device", device
    result = command_json("mmwave", "form", tmp_path / "scan", *options)
    assert result["peak_m"] == pytest.approx([scene["targets"][0][f"{axis}_m"] for axis in "xyz"])
    file = np.load(tmp_path / "out.npz")
    assert file["volume"].shape == tuple(len(file[axis]) for axis in "xyz") and file["z"][0] > 0
    assert file["x"][[0, -1]] == pytest.approx([-0.12, 0.12])
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_the_real_scan(data, tmp_path):
    options = "--step=0.002", "--frequencies=44.56e9", "--distance=0.034", "--variable=rawData"
    path = data.parent / "radar" / "blue_foam_2d.mat"
    outputs = "-o", tmp_path / "out.npz", "--plot", tmp_path / "out.png"
    result = command_json("mmwave", "form", path, *outputs, *options)
    assert result["peak_m"] == pytest.approx([0.038 - 0.09, 0.082 - 0.06, 0.034], abs=0.004)
    assert result["removed_echo"]["level_db"] == pytest.approx(33, abs=1)
    assert result["serpentine"] == "none"


def test_options_reach_the_engine(tmp_path):
    scan, background, response = complex_noise(0, 8, 6, 11), *complex_noise(1, 2, 11)
    for name, values in (("scan", scan), ("empty", background), ("response", response)):
        np.save(tmp_path / name, values)
    options = (
        "--depths 0.15:0.25:0.01 --conjugate --delay-ns 1.5 --background empty.npy --padding 2 "
    )
    options += "--calibration response.npy --serpentine Y --window hann --aperture-window taylor"
    command_json("mmwave", "form", "scan.npy", "-o", "out.npz", *GEOMETRY, *options.split())
    engine = RangeMigration(
        points=(8, 6),
        step_m=(0.002, 0.003),
        frequencies_hz=np.linspace(75e9, 80e9, 11),
        distance_m=0.2,
        depths_m=(0.15, 0.25, 0.01),
        conjugate=True,
        delay_s=1.5e-9,
        background=background,
        calibration=response,
        serpentine="y",
        window="hann",
        aperture_window="taylor",
        padding=2,
    )
    assert np.allclose(np.load(tmp_path / "out.npz")["volume"], engine.form(scan).values, atol=1e-6)


@pytest.mark.parametrize(
    ("scan", "options", "words"),
    [
        (complex_noise(0, 8, 6), GEOMETRY, "has one frequency, so --frequencies must be F0"),
        (complex_noise(0, 8, 6, 5), (*GEOMETRY, "--frequencies=75G"), "must be F0:F1"),
        (complex_noise(0, 8, 6, 5), GEOMETRY[:2], "needs --frequencies and --distance"),
    ],
)
def test_a_refused_run_leaves_the_old_output(tmp_path, scan, options, words):
    np.save(tmp_path / "scan", scan)
    (tmp_path / "out.npz").write_text("old")
    with pytest.raises(InputError, match=words):
        command_text("mmwave", "form", "scan.npy", "-o", "out.npz", *options)
    assert (tmp_path / "out.npz").read_text() == "old" and len(list(tmp_path.iterdir())) == 2


def test_a_scan_that_is_not_finite_is_bad_input(tmp_path):
    np.save(tmp_path / "scan", np.nan * complex_noise(0, 8, 6, 5))
    (tmp_path / "out.npz").write_text("old")
    done = widelane("mmwave", "form", "scan.npy", "-o", "out.npz", *GEOMETRY)
    assert done.returncode == 2 and "not finite" in done.stderr
    assert (tmp_path / "out.npz").read_text() == "old" and len(list(tmp_path.iterdir())) == 2


def test_a_padding_of_zero_is_automatic(tmp_path):
    np.save(tmp_path / "scan", np.ones((8, 6, 5), complex))
    command = "mmwave", "form", "scan.npy", "-o", "out.npz", *GEOMETRY, "--background=none"
    usual, zero, one = (
        command_json(*command, *more)["padded"] for more in ([], ["--padding=0"], ["--padding=1"])
    )
    assert zero == usual != one == [8, 8]
