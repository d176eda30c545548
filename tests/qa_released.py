"""The files that users stored with the first release still open, and give the same results.

The outside data's README.md describes them, and the expected values here are the ones it gives.
"""

import numpy as np
import pytest

from sample_files import read
from support import widelane_json
from widelane.recording import open_recording

COVERED = {
    *("gap.sigmf-meta", "gap.sigmf-data", "scenario.toml", "array.csv", "steering.npz"),
    *("history.npz", "scan.npz"),
}
SKY = "--position=48.1,11.5,520", "--time=2022-01-01T10:00:00Z"
SAMPLES, MISSING, SATELLITES = 138_650, 25_190, 11


@pytest.fixture(scope="module")
def released(data):
    return data.parent / "released"


@pytest.fixture(scope="module")
def remade(data, released, tmp_path_factory):
    """The same sky from today's simulator, for long enough to align a table, and its report."""
    base = tmp_path_factory.mktemp("released") / "gap"
    stored = open_recording(released / "gap")
    report = widelane_json(
        *("gps", "simulate", base, *SKY, "--nav", data / "brdc0010.22n", "--device=cpu"),
        *("--scenario", released / "scenario.toml", "--array", released / "array.csv"),
        *("--rate", stored.rate_hz, "--duration", 0.6),
    )
    return base, report


def test_every_file_is_covered(released):
    assert {path.name for path in released.iterdir()} == COVERED


@pytest.mark.parametrize("name", ["gap.sigmf-meta", "gap.sigmf-data"])
def test_the_recording_has_its_time_its_samples_and_its_gap(released, name):
    recording = open_recording(released / name)
    assert recording.start.isoformat() == "2022-01-01T10:00:00+00:00"
    assert recording.samples == read(released / name).shape[1] == SAMPLES
    assert [missing for _, missing in recording.gaps] == [MISSING]


def test_the_scenario_and_the_array_make_the_same_recording(released, remade):
    """Another processor may round a few samples the other way."""
    base, _ = remade
    assert open_recording(base).gaps == open_recording(released / "gap").gaps
    steps = np.abs(read(base)[:, :SAMPLES].astype(int) - read(released / "gap"))
    assert steps.max() <= 1 and steps.mean() < 1e-3


def locked_satellites(result):
    return {satellite["prn"] for satellite in result["satellites"] if satellite["locked"]}


def test_the_recordings_satellites_are_tracked_across_its_gap(released, remade):
    result = widelane_json("gps", "receive", released / "gap.sigmf-meta")
    in_the_sky = {satellite["prn"] for satellite in remade[1]["satellites"]}
    assert locked_satellites(result) == in_the_sky and len(in_the_sky) == SATELLITES
    assert result["samples"] == SAMPLES


def test_the_steering_table_aligns_with_that_sky(released, remade):
    options = "--steering-table", released / "steering.npz", "--array", released / "array.csv"
    result = widelane_json("gps", "receive", remade[0], *options)
    assert result["steering_table"] == "aligned" and len(locked_satellites(result)) == SATELLITES


@pytest.mark.parametrize(
    ("command", "name", "peak_m"),
    [("sar", "history.npz", [0.4, 20.2]), ("mmwave", "scan.npz", [4.5e-3, -3.5e-3, 60e-3])],
)
def test_an_image_peaks_where_it_did(released, tmp_path, command, name, peak_m):
    result = widelane_json(command, "form", released / name, "-o", tmp_path / "image.npz")
    assert result["peak_m"] == pytest.approx(peak_m, abs=1e-6)
