"""With no satellite or no fix, the command names what it has seen."""

import json

import numpy as np
import pytest

from support import ordinary_sky, widelane_here
from widelane.gnss import Jammer
from widelane.utc import parse_utc

NOISE = [Jammer("noise", 60, azimuth, 10) for azimuth in (0, 120, 240)]


def run(folder, samples, *options):
    samples.swapaxes(0, 1).tofile(folder / "samples")
    raw = ["--format=sc16", "--rate=2.048M", "--channels", len(samples)]
    return widelane_here("gps", "receive", folder / "samples", *raw, *options)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"satellites": 3}, "3 satellites are locked, and it takes 4"),
        ({}, "the input ends after 1.2 s"),
        ({"jammers": [Jammer("noise", 60, 0, 5, 0.3)]}, "the noise has risen by 4"),
        ({"jammers": [Jammer("noise", 90, 0, 5)], "noise_counts": 100}, "the ADC clips"),
        ({"array": 2, "jammers": [*NOISE[:2], Jammer("noise", 75, 60, 40)]}, "can null 1 at most"),
    ],
)
def test_the_cause_is_named(tmp_path, settings, words):
    sky = ordinary_sky(**{"rate_hz": 2.048e6, "array": 1} | settings)
    assert words in run(tmp_path, sky.read(2_457_600)).stderr


def test_silence_is_named(tmp_path):
    done = run(tmp_path, np.zeros((1, 100_000, 2), np.int16))
    assert done.returncode == 1 and "the samples are all zero" in done.stderr


def test_rinex_is_written_without_a_fix(tmp_path):
    start = "2026-06-01T12:00:10Z"
    sky = ordinary_sky(rate_hz=2.048e6, array=1, satellites=3, start=parse_utc(start))
    options = ["--time", start, "--rinex", tmp_path / "rinex", "--json"]
    assert json.loads(run(tmp_path, sky.read(15_000_000), *options).stdout)["fixes"] == []
    (file,) = (tmp_path / "rinex").iterdir()
    epochs = [line for line in file.read_text().splitlines() if line.startswith(">")]
    assert len(epochs) >= 3 and all(line.endswith(".0000000  0  3") for line in epochs)
