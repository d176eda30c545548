"""What a reference station needs of the receiver: gaps, time transfer, assistance, a moving sky."""

import threading
from datetime import timedelta
from fractions import Fraction

import numpy as np
import pytest

from support import HERE, IDEAL, error_m, locked, ordinary_sky, receive, split
from truth import assistance, navigate, track, true_records
from widelane.gnss import Gap, Jammer, Navigator, Position, Receiver, Simulator
from widelane.gnss.orbits.time import WEEK_S, gps_seconds
from widelane.gnss.scouting.scout import Scout
from widelane.utc import parse_utc

RATE_HZ = 2.5e6
START = parse_utc("2026-06-01T12:00:10")
RADIO_CLOCK_S = int(START.timestamp()) + Fraction(123_456, 10**9)
NEAR = Position(HERE.lat_deg + 0.2, HERE.lon_deg - 0.2, 0)


def sky(**settings):
    shared = {"rate_hz": RATE_HZ, "start": START, "array": 1}
    return ordinary_sky(**shared | settings)


def seconds(simulator, duration_s):
    return simulator.pieces(round(duration_s * RATE_HZ))


def true_s(fix, start=START):
    """The time that a fix reports, from the simulation's start."""
    return (fix.gps_week * WEEK_S - gps_seconds(start)) + fix.tow_s


def through_gaps(gaps, tagged, duration_s, device="cpu", **settings):
    """Each gap's wait for a fix. Every fix must have the right place and time."""
    simulator = sky(gaps=gaps, **settings)
    receiver = Receiver(
        rate_hz=RATE_HZ,
        elements=simulator.elements,
        fix_interval_s=0.1,
        start=START,
        navigation=assistance(simulator),
        device=device,
    )
    events, end = [], 0
    for first, piece in simulator.timed_pieces(round(duration_s * RATE_HZ)):
        events += receiver.skip(first - end if tagged else 0) + receiver.process(piece)
        end = first + piece.shape[1]
    fixes, _ = split(events + receiver.flush())
    for fix in fixes:
        time_s = fix.time_s
        for gap in () if tagged else gaps:
            lost = round((gap.start_s + gap.duration_s) * RATE_HZ) - round(gap.start_s * RATE_HZ)
            time_s += lost / RATE_HZ * (time_s > gap.start_s)
        assert error_m(fix) < 25 and abs(true_s(fix) - time_s) < 2e-7, fix.time_s
    times_s = np.array([true_s(fix) for fix in fixes])
    assert times_s[0] < gaps[0].start_s
    ends_s = [gap.start_s + gap.duration_s for gap in gaps]
    waits_s = [times_s[times_s > end_s][0] - end_s for end_s in ends_s]
    print(
        "fixes are back after", np.round(waits_s, 2), f"s, within {max(map(error_m, fixes)):.1f} m"
    )
    return waits_s


LENGTHS_S = (0.001, 0.0013372, 0.02, 0.1372816, 1.0)


def test_tagged_gaps_are_coasted_across(device):
    gaps = [Gap(3.13 + 1.07 * n, length_s) for n, length_s in enumerate(LENGTHS_S)]
    jammer = Jammer("noise", 50, 20, 5)
    assert max(through_gaps(gaps, True, 9, device, array=4, jammers=[jammer])) < 0.9


@pytest.mark.slow
def test_untagged_gaps_give_no_wrong_fix(device, caplog):
    gaps = [Gap(3.13 + 4.07 * n, length_s) for n, length_s in enumerate(LENGTHS_S)]
    assert max(through_gaps(gaps, False, 24, device)) < 3.5
    assert "dropped without a tag" in caplog.text


def check_time_from_one_satellite(fixes):
    """The radio's clock is 123.456 µs ahead at first, and gains 50 ns a second."""
    fixes = [fix for fix in fixes if fix.ionosphere_corrected]
    errors_ns = [1e9 * fix.clock_bias_s - 123_456 - 50 * fix.time_s for fix in fixes]
    print(f"within {np.abs(errors_ns).max():.1f} ns")
    assert len(fixes) >= 5 and {fix.satellites for fix in fixes} == {1}
    assert np.abs(errors_ns).max() < 20


def test_time_from_one_satellite_under_jamming(device):
    jammer = Jammer("noise", 40, 20, 5)
    simulator = sky(array=4, satellites=1, jammers=[jammer], clock_drift=5e-8)
    settings = {"fixed_position": HERE, "navigation": assistance(simulator), "device": device}
    receiver = Receiver(rate_hz=RATE_HZ, elements=4, **settings)
    receiver.set_radio_clock(RADIO_CLOCK_S)
    events = [event for piece in seconds(simulator, 8.1) for event in receiver.process(piece)]
    fixes, _ = split(events + receiver.flush())
    check_time_from_one_satellite(fixes)


def test_time_from_one_satellite_without_assistance():
    simulator = sky(satellites=1)
    (records,) = true_records(simulator, 32, clock_drift=5e-8)
    navigator = Navigator(rate_hz=RATE_HZ, fixed_position=HERE)
    navigator.set_radio_clock(RADIO_CLOCK_S, 0)
    check_time_from_one_satellite(navigator.process(records, round(32 * RATE_HZ)))


@pytest.fixture(scope="module")
def tracked():
    """A simulator, and each channel's records from 16 s of its samples."""
    simulator = sky(**IDEAL)
    _, records = track(simulator, 16)
    return simulator, [records[records["prn"] == s.prn] for s in simulator.satellites]


def test_a_bank_reports_what_the_true_records_hold(tracked):
    """The long tests of navigation take the true records in place of a bank's."""
    simulator, channels = tracked
    for measured, true in zip(channels, true_records(simulator, 16), strict=True):
        measured = measured[measured["sample"] > 2 * RATE_HZ][:10_000]
        first = np.abs(true["sample"] - measured["sample"][0]).argmin()
        true = true[first : first + 10_000]
        late_samples = measured["sample"] - true["sample"] + measured["fraction"] - true["fraction"]
        assert np.array_equal(measured["prn"], true["prn"]) and np.abs(late_samples).max() < 0.1
        assert np.std(measured["carrier_cycles"] - true["carrier_cycles"]) < 0.02
        assert abs(np.mean(np.sign(measured["data"].real * true["data"].real))) > 0.999


def test_a_wrong_fixed_position_gives_no_time(tracked, caplog):
    wrong = Position(HERE.lat_deg + 0.01, HERE.lon_deg, HERE.height_m)
    settings = {"start": START, "navigation": assistance(tracked[0]), "fixed_position": wrong}
    assert not navigate(*tracked, 10, **settings)
    assert "do not fit the fixed position" in caplog.text


@pytest.mark.parametrize(
    ("settings", "within_s"),
    [
        ({}, 16),
        ({"start": START + timedelta(seconds=20)}, 4),
        ({"start": START - timedelta(seconds=2), "near": NEAR}, 4),
    ],
)
def test_assistance_gives_a_fast_start(tracked, settings, within_s):
    fixes = navigate(*tracked, within_s, navigation=assistance(tracked[0]), **settings)
    print(f"the first fix is at {fixes[0].time_s:.0f} s")
    assert all(error_m(fix) < 15 and abs(true_s(fix) - fix.time_s) < 1e-7 for fix in fixes)


def test_a_moving_sky_with_new_ephemerides_at_the_end_of_a_week():
    start = parse_utc("2026-06-06T23:59:02")  # 40 s before the week ends
    simulator = sky(start=start, seed=10, horizon_deg=17)  # one rises and one sets
    channels = true_records(simulator, 130, horizon_deg=17)
    fixes = navigate(simulator, channels, 130, start=start)
    (risen,) = (each["prn"][0] for each in channels if each["sample"][0] > RATE_HZ)
    (gone,) = (each["prn"][0] for each in channels if each["sample"][-1] < 129 * RATE_HZ)
    assert [round(fix.time_s) for fix in fixes] == list(range(round(fixes[0].time_s), 131))
    assert {fix.gps_week for fix in fixes} == {2421, 2422}
    assert all(error_m(f) < 15 and abs(true_s(f, start) - f.time_s) < 1e-7 for f in fixes)
    before, after = ({o.prn for o in fix.observations if o.used} for fix in (fixes[0], fixes[-1]))
    assert before - after == {gone} and after - before == {risen}
    heard = [e for fix in fixes if fix.navigation for e in fix.navigation.ephemerides]
    assert all(len({e.iode for e in heard if e.prn == prn}) == 2 for prn in before & after)


@pytest.mark.slow
def test_the_receiver_drops_a_setting_satellite_and_finds_a_rising_one():
    """The week ends after 7 s, PRN 20 rises after 10 s, and PRN 17 sets after 15 s."""
    start = parse_utc("2026-06-06T23:59:35")
    simulator = sky(start=start, seed=10, horizon_deg=17.2)
    settings = {"start": start, "navigation": assistance(simulator)}
    fixes, statuses = receive(seconds(simulator, 31.1), rate_hz=RATE_HZ, elements=1, **settings)
    first, last = locked(statuses[2]), locked(statuses[-1])
    assert (first - last, last - first) == ({17}, {20})
    assert [round(fix.time_s) for fix in fixes] == list(range(round(fixes[0].time_s), 32))
    assert {fix.gps_week for fix in fixes} == {2421, 2422}
    assert all(error_m(f) < 15 and abs(true_s(f, start) - f.time_s) < 1e-7 for f in fixes)


def test_a_receiver_that_goes_live_tracks_from_the_start_and_then_searches_aside(monkeypatch):
    sky = Simulator(rate_hz=2.4e6, position=HERE, array=1, satellites=3, device="cpu")
    receiver = Receiver(rate_hz=2.4e6, elements=1, device="cpu")
    receiver.go_live()
    search, threads = Scout.look, []

    def note_thread(*arguments, **settings):
        threads.append(threading.current_thread())
        return search(*arguments, **settings)

    monkeypatch.setattr(Scout, "look", note_thread)
    first, *_ = receiver.process(sky.read(6_000_000)) + receiver.flush()
    assert len(locked(first)) == 3
    assert threads[0] is threading.current_thread() is not threads[-1]
