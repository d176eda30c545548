"""Paths from files, as loggers and spreadsheets write them, and the scenario keys beside them."""

from functools import reduce
from operator import xor

import numpy as np
import pytest

from support import HERE, json_here, widelane_here
from widelane import InputError
from widelane.gnss import Fade, Oscillator, Turn, read_path, read_scenario

TURN = Turn(20, 30, heading_deg=300).starting_at(HERE)
TIMES_S = np.arange(0, 6.01, 0.1)
PLACES = [(time_s, *vars(TURN.position(time_s)).values()) for time_s in TIMES_S]


def table(rows, form="{:.2f},{:.10f},{:.10f},{:.4f}"):
    return "".join(form.format(*row) + "\n" for row in rows)


def gga(time_s, lat_deg, lon_deg, height_m, quality=1):
    minutes, seconds = divmod(round(100 * (86_397 + time_s)) % 8_640_000, 6000)
    body = (
        f"GNGGA,{minutes // 60:02d}{minutes % 60:02d}{seconds / 100:05.2f},"
        f"{int(lat_deg):02d}{lat_deg % 1 * 60:011.8f},N,"
        f"{int(-lon_deg):03d}{-lon_deg % 1 * 60:011.8f},"
        f"W,{quality},09,0.9,{height_m + 32.1:.4f},M,-32.1,M,,"
    )
    return f"${body}*{reduce(xor, body.encode()):02X}\r\n"


FILES = {
    "plain": table(PLACES),
    "earth-centred": table(np.column_stack([TIMES_S + 1000, TURN.ecef_m(TIMES_S)])),
    "headed, in another order": "Lon (deg),Lat (deg),name,alt_m,time_s\n"
    + table(PLACES, "{2:.10f},{1:.10f},car,{3:.4f},{0:.2f}"),
    "a German spreadsheet": "\ufefft;lat;lon;h\r\n"
    + table(PLACES).replace(",", ";").replace(".", ",").replace("\n", ";\r\n"),
    "NumPy's": "# a drive\n# t lat lon h\n" + table(PLACES).replace(",", " "),
    "NMEA across midnight, cut and with void sentences": "3.4,M,,*11\r\n$GPRMC,,V*33\r\n"
    + gga(-1, 0, -1, 0, quality=0)
    + gga(-0.5, 1, -1, 0).replace("*", "0*")
    + "".join(2 * gga(*place) for place in PLACES),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_the_path_between_its_rows_too(tmp_path, name):
    (tmp_path / "path").write_bytes(FILES[name].encode())
    path, times_s = read_path(tmp_path / "path"), np.arange(0, 6, 0.037)
    assert np.abs(path.ecef_m(times_s) - TURN.ecef_m(times_s)).max() < 1e-3
    assert np.abs(path.velocity_enu_mps(times_s) - TURN.velocity_enu_mps(times_s)).max() < 0.02
    assert np.abs((path.heading_deg(times_s) - TURN.heading_deg(times_s) + 9) % 360 - 9).max() < 0.1
    assert path.velocity_enu_mps(8.0) == pytest.approx(TURN.velocity_enu_mps(6.0), abs=0.02)


def test_a_heading_is_taken_from_its_column_and_held_while_standing(tmp_path):
    (tmp_path / "spin").write_text("0,48,11,500,350\n1,48,11,500,10\n")
    assert read_path(tmp_path / "spin").heading_deg(0.75) == pytest.approx(5)
    longitudes = 11 + 1e-4 * np.sin(np.minimum(np.arange(20) / 4, np.pi / 2))
    (tmp_path / "stop").write_text(table((t, 48, lon, 500) for t, lon in enumerate(longitudes)))
    assert read_path(tmp_path / "stop").heading_deg([1, 15]) == pytest.approx([90, 90], abs=0.01)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "neither rows"),
        ("0,48,11,500\n", "two times"),
        ("0,48,11,500\n0,48,11,501\n", "does not rise"),
        ("0,48,11,500\n1,49,11,500\n", "m/s"),
        ("0,48,11,500\n1,48,11\n", "line 2 has no number for the height"),
        ("0,148,11,500\n1,148,11,500\n", "latitude"),
        ("t,lat,lon,alt_ft\n0,48,11,500\n1,48,11,500\n", "degrees and metres"),
        ("t,x,y,z\n0,0,0,0\n1,1,0,0\n", "not Earth-centred"),
        ("48,11,500\n48,11,500\n", "3 values"),
        ("$GPGGA,,,,,,0,,,,,,,,*66\n", "fewer than two GGA"),
    ],
)
def test_a_bad_path_is_named(tmp_path, text, cause):
    (tmp_path / "path.csv").write_text(text)
    with pytest.raises(InputError, match=f"path.csv.*{cause}"):
        read_path(tmp_path / "path.csv")


def test_a_scenario_holds_the_motion_and_the_radios_faults(tmp_path):
    (tmp_path / "s.toml").write_text(
        "sample_offsets = [0, 3]\nbandwidth_hz = 2e6\n[turn]\nspeed_mps = 25\n"
        "[oscillator]\nh0 = 2e-20\n[[fade]]\nloss_db = 9\n"
    )
    assert read_scenario(tmp_path / "s.toml") == {
        "sample_offsets": [0, 3],
        "bandwidth_hz": 2e6,
        "path": Turn(25),
        "oscillator": Oscillator(h0=2e-20),
        "fades": [Fade(loss_db=9)],
    }


def test_the_command_takes_a_path_and_never_writes_over_it(tmp_path):
    (tmp_path / "path.png").write_text(FILES["plain"])
    (tmp_path / "s.toml").write_text('path = "path.png"')

    def dopplers_hz(name, *options):
        made = json_here("gps", "simulate", tmp_path / name, "--duration", 0.01, *options)
        return [satellite["doppler_hz"] for satellite in made["satellites"]]

    place = "--position={},{},{}".format(*vars(HERE).values())
    turning = dopplers_hz("a", place, "--turn", "20,30,0,300")
    assert np.abs(np.subtract(turning, dopplers_hz("b", place))).max() > 50
    assert dopplers_hz("c", "--path", tmp_path / "path.png") == pytest.approx(turning, abs=0.5)
    options = ["--duration", 0.01, "--scenario", tmp_path / "s.toml"]
    assert dopplers_hz("d", *options) == pytest.approx(turning, abs=0.5)
    done = widelane_here(
        "gps", "simulate", tmp_path / "e", *options, "--plot", tmp_path / "path.png"
    )
    assert done.returncode == 2 and (tmp_path / "path.png").read_text() == FILES["plain"]
