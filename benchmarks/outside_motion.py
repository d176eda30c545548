"""Turns as two outside simulators make them, with gnss-sdr beside us on the same files.

`gps-sdr-sim` and SignalSim's `IFdataGen` are each used if they are on the PATH.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

import peer
from measure import Row
from widelane.gnss import NavigationFile, Position, RinexWriter, read_navigation
from widelane.gnss.orbits.time import gps_seconds

DATA = Path(os.environ.get("WIDELANE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
_ORBITS = DATA / "gnss" / "brdc0010.22n"
_RATE_HZ = 2_600_000
_GPS_START = datetime.fromisoformat("2022-01-01T10:00:18Z")  # read as GPS time
_LEAP_S = 18
_PLACE = Position(48.1, 11.5, 9000.0)  # gps-sdr-sim has no troposphere, and up here there is little
_TURN_S, _END_S = 50, 65  # gnss-sdr has its orbits before the turn
_SPEED_MPS = 500.0
_EARTH_RADIUS_M = 6.38e6
_G_MPS2 = 9.80665


def _plane(time_s: np.ndarray, load_g: float) -> tuple[np.ndarray, np.ndarray]:
    """ECEF positions and velocities: straight to the north, and then a turn to the right.

    The straight line has begun to climb by then, and SignalSim keeps that climb through the turn.
    """
    rate, turning_s = load_g * _G_MPS2 / _SPEED_MPS, np.maximum(time_s - _TURN_S, 0)
    heading = np.exp(1j * rate * turning_s)
    place = _SPEED_MPS * (np.minimum(time_s, _TURN_S) + (heading - 1) / (1j * rate))
    east, north, up = _PLACE.enu_axes()
    axes = north - 1j * east  # the real part of (north + j east) times this is the vector
    climb_mps = up * _SPEED_MPS**2 * _TURN_S / _EARTH_RADIUS_M
    places_m = np.outer(place, axes).real + np.outer(turning_s - heading.imag / rate, climb_mps)
    velocities = _SPEED_MPS * np.outer(heading, axes).real + np.outer(1 - heading.real, climb_mps)
    return _PLACE.ecef_m() + places_m, velocities


def _gps_sdr_sim(folder: Path, load_g: float) -> np.ndarray:
    time_s = np.arange(10 * _END_S + 1) / 10
    path = np.column_stack([time_s, _plane(time_s, load_g)[0]])
    np.savetxt(folder / "path.csv", path, "%.4f", ",")
    shutil.copy(_ORBITS, folder / "orbits")  # it takes only short names
    options = ["-e", "orbits", "-u", "path.csv", "-t", f"{_GPS_START:%Y/%m/%d,%H:%M:%S}"]
    _run(["gps-sdr-sim", *options, "-s", str(_RATE_HZ), "-b", "16", "-o", "made"], folder)
    pairs = np.fromfile(folder / "made", np.int16)
    # It has no noise. A satellite overhead has an amplitude of 250, and gets 47 dB-Hz.
    sigma, rng = 250 * np.sqrt(_RATE_HZ / 10**4.7 / 2), np.random.default_rng(1)
    for part in np.array_split(pairs, _END_S):
        part += (sigma * rng.standard_normal(len(part), np.float32)).astype(np.int16)
    return pairs


def _signalsim(folder: Path, load_g: float) -> np.ndarray:
    navigation, gps_s = read_navigation(_ORBITS), gps_seconds(_GPS_START)
    fresh = [each for each in navigation.ephemerides if abs(each.toe - gps_s) < 600]
    with closing(RinexWriter(folder, overwrite=True)) as writer:  # it reads RINEX 3
        writer.add(1000 * int(gps_s), _PLACE, [], NavigationFile(fresh, navigation.ionosphere, 18))
    turn = {"time": _END_S - _TURN_S, "rate": np.degrees(load_g * _G_MPS2 / _SPEED_MPS)}
    made = run_signalsim(
        folder,
        utc=_GPS_START - timedelta(seconds=_LEAP_S),
        place=_PLACE,
        speed_mps=_SPEED_MPS,
        legs=[{"type": "Const", "time": _TURN_S}, {"type": "HorizontalTurn", **turn}],
        orbits=writer.paths[1],
        rate_hz=_RATE_HZ,
        signals=[("GPS", "L1CA")],
    )
    return np.fromfile(made, np.int8).astype(np.int16)


def run_signalsim(
    folder: Path,
    *,
    utc: datetime,
    place: Position,
    speed_mps: float = 0.0,
    legs: list[dict[str, Any]],
    orbits: Path,
    rate_hz: int,
    signals: list[tuple[str, str]],
) -> Path:
    """Its file of int8 pairs, at 47 dB-Hz. `legs` and `signals` are in its own words."""
    names = ("year", "month", "day", "hour", "minute", "second")
    where = {"longitude": place.lon_deg, "latitude": place.lat_deg, "altitude": place.height_m}
    scenario = {
        "time": {"type": "UTC", **{name: getattr(utc, name) for name in names}},
        "trajectory": {
            "initPosition": {"type": "LLA", "format": "d", **where},
            "initVelocity": {"type": "SCU", "speed": speed_mps, "course": 0},
            "trajectoryList": legs,
        },
        "ephemeris": {"type": "RINEX", "name": str(orbits)},
        "output": {
            **{"type": "IFdata", "format": "IQ8", "name": "made", "config": {"elevationMask": 5}},
            **{"sampleFreq": rate_hz / 1e6, "centerFreq": 1575.42},
            "systemSelect": [
                {"system": system, "signal": signal, "enable": True} for system, signal in signals
            ],
        },
        "power": {"noiseFloor": -172, "initPower": {"unit": "dBHz", "value": 47}},
    }
    (folder / "scenario.json").write_text(json.dumps(scenario, indent=1))
    _run(["IFdataGen", "-c", "scenario.json"], folder)
    return folder / "made"


def _run(command: list[str], folder: Path) -> str:
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def _ours(samples: Path, title: str, load_g: float) -> Iterator[Row]:
    command = [sys.executable, "-m", "widelane_cli", "gps", "receive", str(samples), "--json"]
    command += ["--format=sc16", f"--rate={_RATE_HZ}", "--time=2022-01-01T10:00:00Z"]
    fixes = json.loads(_run(command, samples.parent))["fixes"]
    fixes = [fix for fix in fixes if _TURN_S - 0.1 < fix["time_s"] < _END_S - 0.5]
    yield Row(f"{title}: our fixes in the turn", len(fixes), "", at_least=_END_S - _TURN_S)
    if not fixes:
        return
    true_m, true_mps = _plane(np.array([fix["time_s"] for fix in fixes]), load_g)
    places = [Position(fix["lat_deg"], fix["lon_deg"], fix["height_m"]) for fix in fixes]
    velocities = [fix["velocity_enu_mps"] @ p.enu_axes() for fix, p in zip(fixes, places)]
    errors_m = np.linalg.norm([place.ecef_m() for place in places] - true_m, axis=1)
    errors_mps = np.linalg.norm(velocities - true_mps, axis=1)
    yield Row(f"{title}: our worst position", errors_m.max(), "m", at_most=5)
    # gps-sdr-sim holds each Doppler for 0.1 s, so as the turn starts its signal is not the path's.
    yield Row(f"{title}: our velocity as the turn starts", errors_mps[0], "m/s")
    yield Row(f"{title}: our worst velocity after that", errors_mps[1:].max(), "m/s", at_most=0.3)


def _theirs(samples: Path, title: str, load_g: float) -> Iterator[Row]:
    log = peer.run_gnss_sdr(samples, rate_hz=_RATE_HZ, max_doppler_hz=7500)
    pattern = r"(\d\d):(\d\d(?:\.\d+)?) UTC.*?Lat = (\S+) .*?Long = (\S+) .*?Height = (\S+) "
    rows = np.array(re.findall(pattern, log), float).reshape(-1, 5)
    time_s = 60 * rows[:, 0] + rows[:, 1]
    is_whole = np.abs(time_s - time_s.round()) < 0.01
    is_counted = is_whole & (time_s > _TURN_S - 0.1) & (time_s < _END_S - 0.5)
    yield Row(f"{title}: gnss-sdr's fixes in the turn", int(is_counted.sum()), "")
    if is_counted.any():
        places_m = [Position(*row[2:]).ecef_m() for row in rows[is_counted]]
        errors_m = np.linalg.norm(places_m - _plane(time_s[is_counted], load_g)[0], axis=1)
        yield Row(f"{title}: gnss-sdr's worst position", errors_m.max(), "m")


def turns(folder: Path) -> Iterator[Row]:
    """A cold start at 500 m/s on one antenna, and then 15 s of an abrupt turn."""
    for program, make in {"gps-sdr-sim": _gps_sdr_sim, "IFdataGen": _signalsim}.items():
        if not shutil.which(program):
            print(f"{program} is not installed")
            continue
        for load_g in (2, 4):
            title, samples = f"{program}, {load_g} g", folder / "samples"
            make(folder, load_g).tofile(samples)
            yield from _ours(samples, title, load_g)
            if shutil.which("gnss-sdr"):
                yield from _theirs(samples, title, load_g)
