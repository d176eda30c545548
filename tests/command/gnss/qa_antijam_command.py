"""Taps, scenarios, steering tables and L5 from the command line."""

import json

import numpy as np
import pytest

from support import json_here, widelane_here
from widelane import InputError
from widelane.gnss import Echo, Gap, Jammer, read_scenario

PLACE = "--position=-33.9,151.2,40"
SCENARIO = """
# Two mismatched cables
delay_errors_ns = [0, 20, 5, 12]
phase_errors_deg = [0, 50, -120, 170]
adc_bits = 14

[[jammer]]
kind = "Noise"
js_db = 70
azimuth_deg = 40
elevation_deg = 30
stop_s = 9
azimuth_rate_dps = 5

[[echo]]
delay_m = 200
gain_db = -20
azimuth_deg = 10
elevation_deg = 5

[[gap]]
start_s = 0.1
duration_s = 0.002
"""


def locked(result):
    return sum(satellite["locked"] for satellite in result["satellites"])


@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_scenario_is_read(tmp_path, start, line_end):
    (tmp_path / "s").write_bytes((start + SCENARIO.replace("\n", line_end)).encode())
    assert read_scenario(tmp_path / "s") == {
        "delay_errors_s": pytest.approx([0, 20e-9, 5e-9, 12e-9]),
        "phase_errors_deg": [0, 50, -120, 170],
        "adc_bits": 14,
        "jammers": [Jammer("noise", 70, 40, 30, stop_s=9, azimuth_rate_dps=5)],
        "echoes": [Echo(delay_m=200, gain_db=-20, azimuth_deg=10, elevation_deg=5)],
        "gaps": [Gap(0.1, 0.002)],
    }


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("adc_bits", "bits", "'bits' is none of"),
        ("stop_s", "end_s", "has no 'end_s'"),
        ("js_db = 70", "", "needs js_db"),
        ("= 70", '= "70"', "js_db must be a number"),
        ("= 70", "= nan", "J/S"),
        ("= 70", "= 7,0", "is not TOML.*line 9"),
        ("Noise", "hum", "jammer kind"),
        ("adc_bits = 14", "jammers = 3", "'jammers' is none of"),
        ("delay_m = 200", "delay_m = -1", "delay_m"),
    ],
)
def test_a_bad_scenario_names_the_cause(tmp_path, old, new, cause):
    (tmp_path / "bad.toml").write_text(SCENARIO.replace(old, new))
    with pytest.raises(InputError, match=f"bad.toml.*{cause}"):
        read_scenario(tmp_path / "bad.toml")


def test_a_scenario_through_five_taps(device, tmp_path):
    (tmp_path / "s.toml").write_text(SCENARIO)
    made = json_here(
        *("gps", "simulate", tmp_path / "sky", PLACE, "--duration=0.7", "--rate=10M"),
        *("--scenario", tmp_path / "s.toml", "--device", device),
    )
    captures = json.loads((tmp_path / "sky.sigmf-meta").read_text())["captures"]
    assert made["samples"] == 6_980_000
    assert [(c["core:sample_start"], c["core:global_index"]) for c in captures] == [
        (0, 0),
        (1_000_000, 1_020_000),
    ]
    result = json_here(
        "gps", "receive", tmp_path / "sky.sigmf-meta", "--taps=5", "--device", device
    )
    assert len(result["satellites"]) >= 10
    assert [jammer["jn_db"] for jammer in result["jammers"]] == [pytest.approx(45.5, abs=2)]
    assert np.array(result["channel_delays_s"]) * 1e9 == pytest.approx([-9, 11, -4, 3], abs=1.5)


def test_a_table_is_learned_and_used_the_next_day(tmp_path):
    table, sky = tmp_path / "roof table", tmp_path / "sky.sigmf-meta"
    simulate = "gps", "simulate", sky, PLACE, "--duration=0.6", "--rate=2.5M"
    json_here(*simulate, "--time=2026-12-26T08:00:00")
    json_here("gps", "receive", sky, "--learn-steering", table)
    learned = table.read_bytes()
    later = "--time=2026-12-27T07:55:55", "--phase-errors-deg=9,80,-70,160"
    json_here(*simulate, *later, "--jammer=noise,40,10,10")
    done = widelane_here(
        "gps", "receive", sky, "--json", "--steering-table", table, "--learn-steering", table
    )
    result = json.loads(done.stdout)
    assert result["steering_table"] == "aligned" and locked(result) == 12
    assert "was not written" in done.stderr and table.read_bytes() == learned

    table.write_bytes(learned[:-30])
    for option in ("--steering-table", "--learn-steering"):
        done = widelane_here("gps", "receive", sky, option, table)
        assert done.returncode == 2 and "roof table is damaged" in done.stderr
    assert table.read_bytes() == learned[:-30]
    done = widelane_here("gps", "receive", sky, "--learn-steering", tmp_path / "no" / "table")
    assert done.returncode == 2 and "folder is missing" in done.stderr


def test_l5_is_simulated_and_acquired(tmp_path):
    sky = tmp_path / "sky.sigmf-meta"
    options = PLACE, "--duration=0.02", "--elements=1", "--signal=l5"
    truth = json_here("gps", "simulate", sky, *options)["satellites"]
    found = json_here("gps", "acquire", sky, "--signal=L5")["satellites"]
    assert [s["prn"] for s in found] == [s["prn"] for s in truth]
    for ours, true in zip(found, truth):
        assert ours["doppler_hz"] == pytest.approx(true["doppler_hz"], abs=10)
        assert ours["code_phase_chips"] == pytest.approx(true["code_phase_chips"], abs=0.25)
    done = widelane_here("gps", "acquire", sky, "--signal=l1ca")
    assert done.returncode == 2 and "MHz" in done.stderr
