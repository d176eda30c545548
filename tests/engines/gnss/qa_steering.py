"""Stored steering vectors, self-calibration, and what is reported of jammers and spoofers."""

import os
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import numpy as np
import pytest

from support import HERE, PAPER_START, locked, receive, split
from truth import DELAYS_S, PHASES_DEG, angle_deg, assistance
from widelane import InputError
from widelane.array import default_array
from widelane.gnss import L1CA, Echo, Jammer, Receiver, Simulator, SteeringTable
from widelane.gnss.steering.table import repeat_period_s

RATE_HZ = 2.5e6
TODAY = datetime.fromisoformat(PAPER_START + "Z")
YESTERDAY = TODAY - timedelta(seconds=86_154)
G01, G02, G07 = (L1CA.satellite_id(prn) for prn in (1, 2, 7))
SQUARE = default_array(4, carrier_hz=L1CA.carrier_hz)


def record(seconds, start=TODAY, **settings):
    sky = Simulator(rate_hz=RATE_HZ, position=HERE, start=start, **settings)
    return list(sky.pieces(int(seconds * RATE_HZ)))


def replay(pieces, start=TODAY, **settings):
    return receive(pieces, rate_hz=RATE_HZ, start=start, **settings)[1]


def run(seconds, start=TODAY, sky=None, **settings):
    return replay(record(seconds, start, **sky or {}), start, **settings)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    table, path = SteeringTable(elements=4), tmp_path_factory.mktemp("table") / "roof.steering"
    run(1.1, YESTERDAY, learn_steering=table)
    table.save(path)
    return path


@pytest.mark.parametrize("phases_deg", [pytest.param(0, marks=pytest.mark.slow), PHASES_DEG])
def test_yesterdays_table_starts_under_a_jammer(device, saved, phases_deg):
    pieces = record(2, jammers=[Jammer("cdma", 40, 120, 35)], phase_errors_deg=phases_deg)
    live = replay(pieces, device=device)[-1]
    statuses = replay(pieces, device=device, steering_table=SteeringTable.load(saved))
    stored = {s.prn: s.cn0_dbhz for s in statuses[-1].satellites if s.locked}
    loss_db = max(s.cn0_dbhz - stored[s.prn] for s in live.satellites if s.locked)
    print(f"{len(stored)} satellites, at most {loss_db:.2f} dB under live steering")
    assert {status.steering_table for status in statuses} == {"aligned"}
    assert len(stored) >= 11 and loss_db < 1


def test_a_realigned_table_finds_what_a_blind_search_cannot(saved):
    pieces = record(1.6, cn0_dbhz=[45, 30.5] * 6, phase_errors_deg=PHASES_DEG)
    blind, guided = (
        locked(replay(pieces, steering_table=table)[-1])
        for table in (None, SteeringTable.load(saved))
    )
    assert len(blind) <= 8 and len(guided) >= len(blind) + 3


def test_a_table_of_another_array_is_rejected(saved, caplog):
    pieces = record(1.1, array=SQUARE[[1, 0, 2, 3]], jammers=[Jammer("noise", 50, 120, 10)])
    plain, guided = (
        replay(pieces, steering_table=t)[-1] for t in (None, SteeringTable.load(saved))
    )
    assert guided.steering_table == "rejected" and "steering table is not used" in caplog.text
    assert [s.cn0_dbhz for s in guided.satellites] == [s.cn0_dbhz for s in plain.satellites]


def test_nothing_is_learned_under_a_jammer_or_without_the_time():
    table = SteeringTable(elements=4)
    run(0.6, sky={"jammers": [Jammer("cw", 50, 0, 5)]}, learn_steering=table, taps=3)
    run(0.6, None, learn_steering=table)
    assert len(table) == 0


def test_each_satellite_repeats_in_its_own_time():
    table, vector = SteeringTable(elements=2), np.array([1, 1j])
    table.repeat_s |= {G01: 86_150.0, G02: 86_160.0}
    for prn in (1, 2):
        table.add(prn, 1e9, vector, run=1)
    assert table.lookup(1e9 + 86_155)[1].keys() == {G01, G02}
    assert table.lookup(1e9 + 20 * 86_150)[1].keys() == {G01}
    assert table.lookup(1e9 + 20 * 86_160)[1].keys() == {G02}
    assert not table.lookup(1e9 + 40_000)[1] and not table.lookup(1e9 + 40 * 86_150)[1]
    table.add(1, 1e9 + 86_150, -vector, run=table.new_run())
    assert len(table) == 3 and table.lookup(1e9 + 20 * 86_150)[1][G01] == pytest.approx(-vector)
    ephemerides = Simulator(rate_hz=RATE_HZ, position=HERE).sky.ephemerides
    assert all(86_140 < repeat_period_s(each) < 86_170 for each in ephemerides)


def learned(times_s, gain=1):
    table = SteeringTable(elements=2)
    for gps_s in times_s:
        table.add(7, gps_s, np.array([1, gain]), run=1)
    return table


def test_runs_that_learn_at_once_keep_each_others_entries(tmp_path):
    path, tables = tmp_path / "site.npz", [learned([1e9, 1e9 + 10], gain) for gain in range(8)]
    for _ in range(2):  # as every ten minutes
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda table: table.save(path), tables))
        for gain, table in enumerate(tables):
            table.add(9, 1e9 + 600, np.array([1, gain]), run=1)
    entries = np.load(path)["entries"]
    gains = [entries["vector"][entries["run"] == run, 1].real.tolist() for run in range(1, 9)]
    assert sorted(gains) == [[gain] * 3 for gain in range(8)]


@pytest.mark.parametrize("wrong_by_s", [86_155, 365 * 86_400, -365 * 86_400, 1024 * 604_800])
@pytest.mark.parametrize("prune", [False, True])
def test_a_wrong_date_purges_nothing(tmp_path, wrong_by_s, prune):
    path, times_s = tmp_path / "site.npz", 1e9 + np.arange(0, 600, 10)
    learned(times_s).save(path)
    before = np.load(path)["entries"]
    learned(times_s + wrong_by_s, -1).save(path, prune=prune)
    assert np.array_equal(np.load(path)["entries"][:60], before)


def test_a_table_stops_growing(tmp_path):
    path, times_s = tmp_path / "site.npz", 1e9 + np.arange(0, 600, 10)
    for day in range(6):
        learned(times_s + day * 86_155, day).save(path, prune=True)
    table = SteeringTable.load(path)
    assert len(table) == 3 * 60 and table.lookup(1e9 + 6 * 86_155)[1][G07] == pytest.approx([1, 5])


def test_a_damaged_table_is_refused_or_whole(saved, tmp_path):
    good, path, rng = saved.read_bytes(), tmp_path / "bad.steering", np.random.default_rng(0)
    SteeringTable.load(saved).save(path)
    expected, refused = dict(np.load(path)), 0
    for place in rng.integers(0, len(good), 150):
        flipped = good[:place] + bytes([good[place] ^ 16]) + good[place + 1 :]
        for content in (good[:place], flipped):
            path.write_bytes(content)
            try:
                SteeringTable.load(path).save(path)
                assert all(np.array_equal(v, np.load(path)[k]) for k, v in expected.items())
            except InputError as error:
                refused += "bad.steering is damaged" in str(error)
    assert refused > 240


def test_version_1_stays_readable_and_a_newer_one_is_refused(tmp_path):
    layout = [("prn", "<i4"), ("run", "<i4"), ("gps_s", "<f8"), ("vector", "<c8", (2,))]
    parts = {"format": "widelane steering table", "signal": "l5", "repeat_s": np.full(32, 86155.0)}
    parts["entries"] = np.array([(7, 1, 1e9, [1, 1j])], layout)
    np.savez(tmp_path / "old.npz", version=1, **parts)
    np.savez(tmp_path / "new.npz", version=3, **parts)
    table = SteeringTable.load(tmp_path / "old.npz")
    assert table.lookup(1e9 + 86155, "L5")[1][G07] == pytest.approx([1, 1j])
    with pytest.raises(InputError, match=r"new\.npz is a steering table of version 3"):
        SteeringTable.load(tmp_path / "new.npz")
    with pytest.raises(InputError, match=r"2 elements.* has 4"):
        Receiver(rate_hz=RATE_HZ, elements=4, steering_table=table)


def test_a_failed_save_keeps_the_old_table(saved, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        SteeringTable(elements=4).save(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]
    assert zipfile.is_zipfile(saved)


@pytest.mark.parametrize(
    ("taps", "from_cold"), [(1, False), pytest.param(5, True, marks=pytest.mark.slow)]
)
def test_it_calibrates_itself_and_locates_jammers(device, taps, from_cold):
    rng = np.random.default_rng(taps)
    phases_deg, gains_db = rng.uniform(-180, 180, 4), rng.uniform(-2, 2, 4)
    jammers = [
        Jammer(
            "noise", 55, 280 if from_cold else 100, 30, 0 if from_cold else 3.2, azimuth_rate_dps=10
        ),
        Jammer("cw", 50, 60, 70, 5.2),
    ]
    sky = Simulator(
        rate_hz=RATE_HZ,
        position=HERE,
        start=TODAY,
        jammers=jammers,
        gain_errors_db=gains_db,
        phase_errors_deg=phases_deg,
        delay_errors_s=DELAYS_S if taps > 1 else 0,
    )
    settings = {"rate_hz": RATE_HZ, "positions_m": SQUARE, "taps": taps, "device": device}
    settings |= {"start": TODAY, "navigation": assistance(sky)}  # for a first fix after 2 s
    statuses = receive(sky.pieces(int(7 * RATE_HZ)), **settings)[1]
    found = statuses[-1].calibration
    assert found.gain_db == pytest.approx(list(gains_db - gains_db[0]), abs=0.3)
    turns = np.exp(1j * np.radians(found.phase_deg - phases_deg + phases_deg[0]))
    assert np.degrees(np.abs(np.angle(turns))).max() < 2
    worst_deg = 0
    for status in statuses[6:]:
        active = [jammer for jammer in jammers if jammer.start_s < status.time_s]
        assert len(status.jammers) == len(active) and not status.spoofed_prns
        for report, jammer in zip(status.jammers, active):
            place = report.azimuth_deg, report.elevation_deg
            worst_deg = max(worst_deg, angle_deg(place, jammer.direction_deg(status.time_s)))
    print(f"directions within {worst_deg:.2f} degrees")
    assert worst_deg < 3
    assert statuses[-1].jammers[0].jn_db == pytest.approx(
        100 - 10 * np.log10(0.88 * RATE_HZ), abs=2
    )


def test_the_wrong_geometry_is_not_believed(caplog):
    sky = Simulator(rate_hz=RATE_HZ, position=HERE, start=TODAY)
    receiver = Receiver(rate_hz=RATE_HZ, elements=4, positions_m=SQUARE[::-1], device="cpu")
    prns, azimuths, elevations, *_ = zip(*(vars(s).values() for s in sky.satellites))
    in_view = [L1CA.satellite_id(prn) for prn in prns]
    receiver.navigator.sky = lambda _: (in_view, azimuths, elevations)
    statuses = split(receiver.process(sky.read(int(1.1 * RATE_HZ))))[1]
    assert statuses[-1].calibration is None and "positions do not fit" in caplog.text
    with pytest.raises(InputError, match="3 positions for 4 elements"):
        Receiver(rate_hz=RATE_HZ, elements=4, positions_m=SQUARE[:3])


@pytest.mark.parametrize("jammers", [0, 1, 2, 3])
def test_a_repeater_is_reported_and_jammers_are_no_repeater(caplog, jammers):
    places = [(40, 10), (200, 25), (290, 15)][:jammers]
    sky = {"jammers": [Jammer("noise", 50, *place) for place in places]}
    last = run(1.1, sky=sky)[-1]
    assert not last.spoofed_prns and len(last.jammers) == jammers
    if jammers < 2:
        sky["cn0_dbhz"] = 25
        sky["echoes"] = [Echo(delay_m=3000, gain_db=22, azimuth_deg=120, elevation_deg=20)]
        assert len(run(1.1, sky=sky)[-1].spoofed_prns) >= 8 and "spoofer" in caplog.text
