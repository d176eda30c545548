"""Fixes from a few milliseconds of signal."""

from datetime import timedelta

import numpy as np
import pytest

from support import HERE, error_m, json_here, manifest_case, widelane_here
from widelane.gnss import (
    Acquisition,
    Jammer,
    NavigationFile,
    Position,
    Simulator,
    Snapshot,
    read_navigation,
)
from widelane.gnss.orbits.time import WEEK_S, utc_of
from widelane.recording import Reader, open_recording
from widelane.utc import parse_utc


def moved(position, distance_m, bearing):
    step_m = distance_m * np.array([np.sin(bearing), np.cos(bearing), 0])
    there = Position.from_ecef(position.ecef_m() + step_m @ position.enu_axes())
    return Position(there.lat_deg, there.lon_deg, 0)


def solve(rows, acquisition, **assistance):
    return Snapshot(acquisition, **assistance).solve(rows, acquisition.search(rows))


@pytest.mark.parametrize(("distance_m", "found"), [(50e3, True), (2000e3, False)])
def test_a_jammed_array(distance_m, found):
    sky = Simulator(rate_hz=4e6, position=HERE, jammers=[Jammer("noise", 50, 20, 5)], device="cpu")
    fix = solve(
        sky.read(160_000),
        Acquisition(rate_hz=4e6, elements=4, device="cpu"),
        navigation=NavigationFile(sky.sky.ephemerides, sky.sky.ionosphere),
        start=sky.start + timedelta(seconds=20),
        near=moved(HERE, distance_m, 1),
    )
    if found:
        assert error_m(fix) < 30 and abs(fix.utc - sky.start) < timedelta(seconds=0.1)
    else:
        assert fix is None or error_m(fix) < 30


def test_what_a_snapshot_lacks_is_named(short, data):
    nav = "--nav", data / "brdc0010.22n"
    for arguments, cause in (
        (nav, "needs --near"),
        (["--near=1,2,3"], "only with --nav"),
        ([*nav, "--near=1,2,3"], "2022"),
    ):
        done = widelane_here("gps", "acquire", short[0], *arguments)
        assert done.returncode == 2 and cause in done.stderr


@pytest.mark.slow
def test_an_aircraft(data):
    case = manifest_case(data, "flight")
    truth, (samples, orbits) = case["truth"], (data / each["file"] for each in case["files"])
    where = Position.from_ecef(np.array(truth["ecef_m"]))
    start = utc_of(truth["gps_week"] * WEEK_S + truth["tow"] + 2)
    fix = json_here(
        *("gps", "acquire", samples, "--format=ri2", "--rate=20.48M", "--if", case["IF"]),
        *("--nav", orbits, "--time", start.isoformat()),
        "--near={},{},{}".format(*vars(moved(where, 10e3, 2)).values()),
    )["fix"]
    offset_m = where.offset_enu_m(Position(fix["lat_deg"], fix["lon_deg"], fix["height_m"]))
    print(f"{np.hypot(*offset_m[:2]):.1f} m, with {fix['satellites']} satellites")
    assert np.hypot(*offset_m[:2]) < 15
    assert fix["velocity_enu_mps"] == pytest.approx(where.enu_axes() @ truth["vel_ecef"], abs=2)


@pytest.mark.slow
def test_forty_one_bit_snapshots(data):
    case = manifest_case(data, "snapper_w00")
    navigation = read_navigation(data / case["truth"]["nav_file"])
    path = data / case["files"][0]["file"]
    acquisition = Acquisition(rate_hz=4.092e6, elements=1, device="cpu")
    errors_m = []
    for n, truth in enumerate(case["truth"]["snapshots"]):
        settings = {"sample_format": "ri1", "rate_hz": 4.092e6, "if_hz": 4.092e6}
        reader = Reader(open_recording(path, skip_bytes=6138 * n, **settings))
        where = Position(truth["lat"], truth["lon"], truth["h_ellipsoid_m"])
        fix = solve(
            reader.read(8 * 6138),
            acquisition,
            navigation=navigation,
            start=parse_utc(truth["utc"]) + timedelta(seconds=2 * (-1) ** n),
            near=moved(where, 10e3, n),
        )
        reader.close()
        errors_m.append(np.hypot(*where.offset_enu_m(fix.position)[:2]) if fix else np.inf)
    solved = np.array(errors_m)[np.isfinite(errors_m)]
    print(
        f"median {np.median(errors_m):.1f} m; {len(solved)} fixes, the worst {solved.max():.0f} m"
    )
    assert len(errors_m) == 40 and np.median(errors_m) < 50 and solved.max() < 200
