"""What the receiver does for GPS, it does for Galileo and BeiDou."""

from contextlib import closing
from datetime import datetime, timedelta

import pytest

from support import HERE, error_m, json_here, ordinary_sky, receive
from truth import DELAYS_S, PHASES_DEG, angle_deg, assistance, follow, navigate, true_records
from widelane.gnss import Jammer, Receiver, RinexWriter, Simulator, SteeringTable
from widelane.gnss.orbits.time import WEEK_S, gps_seconds

START = datetime.fromisoformat("2026-06-01T12:00:10Z")
pytestmark = pytest.mark.slow


def strengths(status):
    return {each.satellite_id: each.cn0_dbhz for each in status.satellites if each.locked}


def test_a_table_of_galileo_serves_ten_days_later(tmp_path):
    def last_status(start, jammers=(), navigation=None, **settings):
        sky = ordinary_sky(
            rate_hz=4e6, signal="e1", start=start, jammers=jammers, navigation=navigation
        )
        shared = {"rate_hz": 4e6, "signal": "e1", "start": start}
        return sky, receive(sky.pieces(4_400_000), **shared, **settings)[1][-1]

    table = SteeringTable(elements=4)
    sky, _ = last_status(START, learn_steering=table)
    table.save(tmp_path / "table")
    table = SteeringTable.load(tmp_path / "table")
    assert not table.lookup(gps_seconds(START) + 86_164)[1]
    (repeat_s,) = {table.repeat_s[each.satellite_id] for each in sky.satellites}
    assert repeat_s == pytest.approx(10 * 86_164, abs=200)
    assert len(table.lookup(gps_seconds(START) + repeat_s)[1]) == 12
    _, status = last_status(START, [Jammer("noise", 50, 120, 10)], steering_table=table)
    assert status.steering_table == "aligned" and len(strengths(status)) >= 11


def test_galileo_alone_calibrates_the_array_and_locates_a_jammer():
    jammer = Jammer("noise", 45, 120, 30, start_s=9)
    sky = ordinary_sky(
        rate_hz=4e6, signal="e1", start=START, jammers=[jammer], phase_errors_deg=PHASES_DEG
    )
    last = follow(sky, 11, signal="e1", positions_m=sky.positions_m)[1][-1]
    seen = last.jammers[0]
    assert last.calibration and angle_deg((seen.azimuth_deg, seen.elevation_deg), (120, 30)) < 10


@pytest.mark.parametrize("signal", ["e1", "b1c"])
def test_the_space_time_filter(device, signal):
    jammers = [Jammer("noise", 70, 40, 10), Jammer("noise", 70, 200, 25)]
    sky = Simulator(
        rate_hz=12e6,
        position=HERE,
        signal=signal,
        satellites=8,
        jammers=jammers,
        delay_errors_s=DELAYS_S,
    )
    status = receive(sky.pieces(7_000_000), rate_hz=12e6, signal=signal, device=device)[1][-1]
    print(status.taps, sorted(strengths(status).values()))
    assert status.taps > 1 and sorted(strengths(status).values())[-5] > 43


@pytest.mark.parametrize("signal", ["e1", "b1c"])
def test_time_from_one_satellite(signal):
    sky = Simulator(rate_hz=4e6, position=HERE, signal=signal, satellites=1, start=START)
    last = navigate(sky, true_records(sky, 45), 45, fixed_position=HERE)[-1]
    told_s = last.gps_week * WEEK_S - gps_seconds(START) + last.tow_s
    assert last.satellites == 1 and told_s == pytest.approx(last.time_s, abs=3e-8)


def test_a_snapshot_of_three_satellites_of_each_system(tmp_path):
    made = "--signal=l1ca,e1,b1c", "--elements=1", "--duration=0.04", "--time", START.isoformat()
    (tmp_path / "few.toml").write_text("satellites = 3")
    where = "{},{},{}".format(*vars(HERE).values())
    json_here(
        "gps",
        "simulate",
        tmp_path / "sky",
        *made,
        "--position",
        where,
        "--scenario",
        tmp_path / "few.toml",
    )
    sky = Simulator(rate_hz=4e6, position=HERE, signal="l1ca,e1,b1c", satellites=3, start=START)
    with closing(RinexWriter(tmp_path, version=4)) as writer:
        writer.add(round(1000 * gps_seconds(START)), HERE, [], assistance(sky))
    late = (START + timedelta(seconds=2)).isoformat()
    help_ = "--nav", writer.paths[1], "--near=37.5,-122.1,0", "--time", late
    fix = json_here("gps", "acquire", tmp_path / "sky.sigmf-meta", *help_)["fix"]
    assert fix["satellites"] == 9 and error_m(fix) < 100


def test_a_live_receiver_finds_gps_first_and_the_rest_later():
    sky = ordinary_sky(rate_hz=4e6, signal="l1ca,e1", array=1, satellites=6)
    receiver = Receiver(rate_hz=4e6, elements=1, signal=sky.signals, live=True, device="cpu")
    counts = []
    for _ in range(24):
        receiver.process(sky.read(1_000_000))
        receiver.bands[0]._collect_search(wait=True)
        counts.append(len(receiver.bank.satellites()))
    assert (counts[0], counts[-1]) == (6, 12)
