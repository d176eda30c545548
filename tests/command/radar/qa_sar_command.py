"""`widelane sar`."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from scenes import (
    RAIL_HZ,
    clutter,
    command_json,
    command_text,
    corrected,
    form,
    in_memory,
    peak_near,
    rail,
    scatterer_errors_m,
    side_looking,
)
from support import COMMAND, widelane
from widelane import InputError
from widelane.radar import (
    Correction,
    Grid,
    PhaseHistory,
    SarImager,
    SarSimulator,
    SteppedFrequency,
    open_history,
    write_history,
)

GRID = "--grid=-9:9:0.3,-9:9:0.3"


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small(tmp_path):
    write_history(tmp_path / "small.npz", clutter(side_looking(90)))
    return tmp_path / "small.npz"


def test_gotcha(gotcha, tmp_path, device):
    paths, truth = gotcha
    grid, out = "--grid=-51.2:51.2:0.2,-51.2:51.2:0.2", tmp_path / "out.npz"
    options = "--window", "none", "--device", device, "--plot", tmp_path / "out.png"
    result = command_json("sar", "form", *paths, "-o", out, grid, *options)
    assert abs(result["entropy"] - truth["entropy"]) < 0.03 and result["device"].startswith(device)
    file = np.load(out)
    assert file["x"] == pytest.approx((np.arange(512) - 256) * 0.2)
    assert scatterer_errors_m(file["image"], file["x"], file["y"], truth).max() < 0.2
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def about(history, target):
    """Only the 160 range bins about a target, which are much quicker to compress."""
    range_m = np.hypot(target.x_m, history.positions_m[0, 2])
    first = int(range_m - history.waveform.nearest_m) - 30
    waveform = replace(history.waveform, nearest_m=history.waveform.nearest_m + first)
    return PhaseHistory(history.samples[:, first : first + 160], history.positions_m, waveform)


@pytest.mark.slow
def test_simulate_then_focus_six_targets(device):
    errors = "--path-error=8", "--noise=0.1", "--seed=2"
    assert len(command_json("sar", "simulate", "six", *errors, "--device", device)["targets"]) == 6
    options = "--autofocus", "--grid=1310:1990:1,-270:270:0.75", "--jsonl", "--device", device
    text = command_text("sar", "form", "six", "-o", "out.npz", *options)
    *steps, result = map(json.loads, text.splitlines())
    assert steps[-1]["done"] > 0.9 and 5 < result["autofocus"]["path_peak_m"] < 10
    file = np.load("out.npz")
    assert np.abs(file["image"]).max() > 0.85 * 1024
    assert file["path_correction_m"].shape == (1024, 3)

    truth, history = SarSimulator(path_error_m=8, seed=2), in_memory(open_history("six"))
    correction = Correction(file["path_correction_m"], file["phase_correction_rad"], np.nan)
    focused = corrected(history, correction)
    for target in truth.targets:
        assert peak_near(about(history, target), target.x_m, target.y_m, 4)[0] < 0.3 * 1024
        height, place = peak_near(about(focused, target), target.x_m, target.y_m, 2)
        assert abs(20 * np.log10(height / 1024)) < 0.5
        assert np.abs(place - (target.x_m, target.y_m)).max() < 0.5
    # Only the error along the line of sight can be seen.
    looks = np.array([1650, 0, 0]) - history.positions_m
    left_m = focused.positions_m - truth.true_positions_m
    assert np.std(np.sum(left_m * looks, axis=1) / np.linalg.norm(looks, axis=1)) < 0.1


def test_options_reach_the_engine(small, tmp_path):
    heights_m = np.random.default_rng(0).uniform(0, 2, (60, 60))
    np.save(tmp_path / "map.npy", heights_m)
    options = "--merge-base 2 --interpolation CUBIC --window hann --aperture-window taylor "
    options += "--beamwidth 1 --squint 0.1 --tile 40 --memory 1GiB --conjugate --threads 2"
    out, more = tmp_path / "out.npz", ["--heights", tmp_path / "map.npy", "--device", "cpu"]
    command_json("sar", "form", small, "-o", out, GRID, *options.split(), *more)
    expected = form(
        open_history(small).conjugated(),
        Grid((-9, 9, 0.3), (-9, 9, 0.3), heights_m),
        **{
            "merge_base": 2,
            "interpolation": "cubic",
            "window": "hann",
            "aperture_window": "taylor",
        },
        **{"beamwidth_deg": 1, "squint_deg": 0.1, "tile_pixels": 40},
    )
    assert np.array_equal(np.load(out)["image"], expected.values)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "needs --grid"),
        (["--grid=900:910:1,0:1:1"], "outside the range swath"),
        (["--grid=0:9000:1,0:9000:1", "--memory", "1G"], "648 MB, and the memory cap"),
        ([GRID, "--plot", "out.npz"], "already an input or another output"),
    ],
)
def test_a_refused_run_leaves_the_old_output(small, tmp_path, arguments, words):
    (tmp_path / "out.npz").write_text("old")
    with pytest.raises(InputError, match=words):
        command_text("sar", "form", small, "-o", "out.npz", *arguments)
    assert (tmp_path / "out.npz").read_text() == "old" and len(list(tmp_path.iterdir())) == 2


def test_a_malformed_option_is_bad_input(small, tmp_path):
    (tmp_path / "out.npz").write_text("old")
    done = widelane("sar", "form", small, "-o", "out.npz", "--grid=0:1,0:1:1")
    assert done.returncode == 2 and "not START:STOP:STEP" in done.stderr
    assert "Traceback" not in done.stderr
    assert (tmp_path / "out.npz").read_text() == "old" and len(list(tmp_path.iterdir())) == 2


def test_ctrl_c_leaves_the_old_output(small, tmp_path):
    (tmp_path / "out.npz").write_text("old")
    options = "--grid=-9:9:0.002,-9:9:0.002", "--method=gbp", "--device=cpu", "--jsonl"
    command = [*COMMAND, "sar", "form", small, "-o", tmp_path / "out.npz", *options]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert b"progress" in process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert (tmp_path / "out.npz").read_text() == "old" and len(list(tmp_path.iterdir())) == 2


def peak_bytes(*arguments):
    """Through a small parent, since a child of this process would inherit its peak."""
    code = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
    code += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    command = [sys.executable, "-c", code, *COMMAND, "sar", "form", "--device=cpu", *arguments]
    return 1024 * int(subprocess.check_output(command).split()[-1])


@pytest.mark.slow
def test_input_four_times_the_memory_cap(small, tmp_path):
    path, cap = side_looking(4096, step_m=0.02), 32e6
    simulator = SarSimulator(
        targets=[(40, -30, 0)],
        positions_m=path,
        waveform=SteppedFrequency.centred(9.3e9, 100e3),
        samples=4096,
        reference_m=np.linalg.norm(path, axis=1),
    )
    big, out = tmp_path / "big.npz", tmp_path / "out.npz"
    write_history(big, simulator.history)
    assert big.stat().st_size > 4 * cap
    idle = peak_bytes(small, "-o", out, GRID)
    used = peak_bytes(big, "-o", out, "--grid=-80:80:0.25,-80:80:0.5", "--memory=32M", "--tile=256")
    big.unlink()
    assert used - idle < cap
    assert np.load(out)["image"][100, 480] == pytest.approx(4096 * 4096, rel=0.02)


@pytest.mark.slow
def test_a_cluster_gives_the_same_image_though_a_worker_dies(tmp_path):
    distributed = pytest.importorskip("distributed")
    write_history(tmp_path / "a.npz", clutter(side_looking(400)))
    history, grid = open_history(tmp_path / "a.npz"), Grid((-16, 16, 0.1), (-16, 16, 0.1))
    settings = {"tile_pixels": 64, "memory_bytes": 4e6, "device": "cpu"}
    expected = form(history, grid, **settings).values
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        address, shares = cluster.scheduler_address, []
        victim = next(iter(cluster.workers.values())).pid

        def kill_one(share):
            shares.append(share)
            if len(shares) == 3:
                os.kill(victim, signal.SIGKILL)

        image = SarImager(grid, scheduler=address, **settings).form(history, kill_one)
        assert len(shares) == 25 and np.array_equal(image.values, expected)
        options = "--grid=-16:16:0.1,-16:16:0.1", "--tile=64", "--memory=4M", "--scheduler", address
        command_json("sar", "form", "a.npz", "-o", "out.npz", *options)
        assert np.array_equal(np.load(tmp_path / "out.npz")["image"], expected)


def test_a_rail_says_what_it_found(tmp_path):
    history = rail([(0.1, 0.5, 1)], echo=4)
    history.samples *= np.exp(-2j * np.pi * RAIL_HZ * 2e-9)
    write_history(tmp_path / "rail.npz", history)
    options = "--grid=-0.3:0.3:0.01,0.2:0.8:0.02", "--delay-ns", "2", "--autofocus"
    text = command_text("sar", "form", "rail.npz", "-o", "out.npz", *options)
    for words in "x = 0.1 m, y = 0.5 m", "removed a constant echo, +18", "left as it is":
        assert words in text
    write_history(tmp_path / "empty.npz", rail([], echo=history.samples[0]))
    options = *options[:3], "--background", "empty.npz"
    result = command_json("sar", "form", "rail.npz", "-o", "out.npz", *options)
    assert result["peak_m"] == pytest.approx([0.1, 0.5]) and result["removed_echo"] is None
