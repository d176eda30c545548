"""Spoofers and withheld fixes, as the commands show them."""

import shutil
import subprocess

import numpy as np
import pytest

from support import complex_noise, error_m, json_here, widelane_here
from widelane.gnss import Position, void_sentences

PLACE = Position(48.1, 11.5, 520)
TIME = "2022-01-01T10:00:00Z"
RAW = ("--format", "cf32_le", "--rate", "2.6M")


@pytest.fixture
def orbits(data):
    return "--nav", data / "brdc0010.22n", "--time", TIME


def simulate(folder, orbits, elements, *more):
    options = "--rate", "2.048M", "--duration", 3.2, "--position=48.1,11.5,520", *orbits
    json_here("gps", "simulate", folder / "sky", *options, "--elements", elements, *more)
    return folder / "sky.sigmf-meta"


def test_an_array_reports_the_spoofer_beside_its_fixes(tmp_path, orbits):
    sky = simulate(tmp_path, orbits, 4, "--spoofer", "6,200,10,3000,0")
    result = json_here("gps", "receive", sky, *orbits, "--plot", tmp_path / "plot.png")
    (spoofer,) = result["spoofers"]
    assert spoofer["nulled"] and spoofer["azimuth_deg"] is None and len(spoofer["prns"]) >= 8
    assert (result["no_fix"], result["withheld_fixes"]) == (None, 0)
    fix = result["fixes"][-1]
    assert error_m(fix, PLACE) < 10 < min(fix["protection_m"]) and fix["integrity"] == "checked"
    assert fix["systems"] == {"G": fix["satellites"]} and len(fix["sigma_enu_m"]) == 3

    result = json_here("gps", "acquire", sky, *orbits, "--near=48,11.4,0")
    assert len(result["false_signals"]) >= 8 and error_m(result["fix"], PLACE) < 50


def test_one_antenna_publishes_nothing_false(tmp_path, orbits):
    (tmp_path / "spoofer.toml").write_text(
        "[[spoofer]]\ngain_db = 3\nazimuth_deg = 200\nelevation_deg = 10\nnorth_m = 5000\n"
    )
    sky = simulate(tmp_path, orbits, 1, "--scenario", tmp_path / "spoofer.toml")
    nmea, outputs = tmp_path / "track.nmea", ["--rinex", tmp_path / "rinex"]
    done = widelane_here("gps", "receive", sky, *orbits, "--nmea", nmea, *outputs)
    assert "no fix: the codes arrive twice" in done.stderr and "3 fixes withheld" in done.stdout
    assert nmea.read_bytes() == 3 * void_sentences() and not list(tmp_path.glob("rinex/*"))

    nmea.write_bytes(old := b"$GPGGA,120000.00,4806.0,N,01130.0,E,1,08,1.0,520,M,0,M,,*00\r\n")
    result = json_here("gps", "receive", sky, *orbits, "--nmea", nmea, "--plot", tmp_path / "p.png")
    assert result["fixes"] == [] and result["no_fix"] == "double_peaks"
    assert nmea.read_bytes() == old

    result = json_here("gps", "acquire", sky, *orbits, "--near=48,11.4,0")
    assert result["fix"] is None and sum(bool(each["twins"]) for each in result["satellites"]) > 5


def generate(folder, orbits, place):
    """3.2 s from gps-sdr-sim, scaled so that its strongest satellite has a power of one."""
    shutil.copy(orbits[1], folder / "orbits")  # it takes only short names
    options = ["-e", "orbits", "-l", place, "-t", "2022/01/01,10:00:18", "-d", "3.3", "-o", "made"]
    subprocess.run(["gps-sdr-sim", *options], cwd=folder, capture_output=True, check=True)
    return np.fromfile(folder / "made", np.int16).astype(np.float32).view(np.complex64) / 250


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("gps-sdr-sim"), reason="gps-sdr-sim is not installed")
@pytest.mark.parametrize("elements", [1, 4])
@pytest.mark.parametrize("gain_db", [0, 10, 30])
def test_a_spoofer_made_by_gps_sdr_sim(tmp_path, orbits, elements, gain_db):
    options = "--rate", "2.6M", "--duration", 3.2, "--position=48.1,11.5,520", "--noise-counts", 100
    json_here("gps", "simulate", tmp_path / "sky", *options, *orbits, "--elements", elements)
    pairs = np.fromfile(tmp_path / "sky.sigmf-data", np.int16).astype(np.float32)
    sky = pairs.view(np.complex64).reshape(-1, elements)
    false = generate(tmp_path, orbits, "48.13,11.52,520")[: len(sky), None]
    amplitude = 100 * np.sqrt(10 ** ((45 + gain_db) / 10) / 2.6e6)
    signature = np.exp(2j * np.pi * np.random.default_rng(gain_db).random(elements))
    (sky + amplitude * false * signature).astype(np.complex64).tofile(tmp_path / "both")
    result = json_here("gps", "receive", tmp_path / "both", *RAW, "--channels", elements, *orbits)
    errors_m = [error_m(fix, PLACE) for fix in result["fixes"]]
    print(f"{len(errors_m)} fixes, the worst {max(errors_m, default=0):.1f} m off")
    assert [each["nulled"] for each in result["spoofers"]] == [elements > 1]
    assert (errors_m and max(errors_m) < 10) if elements > 1 else not errors_m


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("gps-sdr-sim"), reason="gps-sdr-sim is not installed")
@pytest.mark.parametrize("noise", [0, 3])
def test_gps_sdr_sim_alone_is_no_spoofer(tmp_path, orbits, noise):
    samples = generate(tmp_path, orbits, "48.1,11.5,520")
    (samples + noise * complex_noise(1, len(samples))).tofile(tmp_path / "alone")
    result = json_here("gps", "receive", tmp_path / "alone", *RAW, *orbits)
    assert result["fixes"] and not result["spoofers"]
