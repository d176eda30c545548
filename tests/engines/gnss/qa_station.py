"""What a reference station needs of the receiver: gaps, time transfer, assistance, a moving sky."""

from datetime import timedelta
from fractions import Fraction

import numpy as np
import pytest

from support import HERE, error_m, locked, receive, split
from widelane.gnss import Gap, Jammer, NavigationFile, Position, Receiver, Simulator
from widelane.gnss.orbits.time import WEEK_S, gps_seconds
from widelane.utc import parse_utc

RATE_HZ = 2.5e6
START = parse_utc("2026-06-01T12:00:10")
NEAR = Position(HERE.lat_deg + 0.2, HERE.lon_deg - 0.2, 0)


def sky(**settings):
    shared = {"rate_hz": RATE_HZ, "position": HERE, "start": START, "array": 1, "device": "cpu"}
    return Simulator(**shared | settings)


def assistance(simulator):
    return NavigationFile(simulator.sky.ephemerides, simulator.sky.ionosphere)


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
    gaps = [Gap(6.13 + 3.07 * n, length_s) for n, length_s in enumerate(LENGTHS_S)]
    jammer = Jammer("noise", 50, 20, 5)
    assert max(through_gaps(gaps, True, 22, device, array=4, jammers=[jammer])) < 2


@pytest.mark.slow
def test_untagged_gaps_give_no_wrong_fix(device, caplog):
    gaps = [Gap(6.13 + 11.07 * n, length_s) for n, length_s in enumerate(LENGTHS_S)]
    assert max(through_gaps(gaps, False, 62, device)) < 10
    assert "dropped without a tag" in caplog.text


def test_time_from_one_satellite_under_jamming(device):
    """The radio's clock is 123.456 µs ahead at first, and gains 50 ns a second."""
    jammer = Jammer("noise", 40, 20, 5)
    simulator = sky(array=4, satellites=1, jammers=[jammer], clock_drift=5e-8)
    receiver = Receiver(rate_hz=RATE_HZ, elements=4, fixed_position=HERE, device=device)
    receiver.set_radio_clock(int(START.timestamp()) + Fraction(123_456, 10**9))
    fixes, _ = split([e for piece in seconds(simulator, 32) for e in receiver.process(piece)])
    fixes = [fix for fix in fixes if fix.ionosphere_corrected]
    errors_ns = [1e9 * fix.clock_bias_s - 123_456 - 50 * fix.time_s for fix in fixes]
    print(f"within {np.abs(errors_ns).max():.1f} ns")
    assert len(fixes) >= 5 and {fix.satellites for fix in fixes} == {1}
    assert np.abs(errors_ns).max() < 20


def test_a_wrong_fixed_position_gives_no_time(caplog):
    simulator = sky()
    wrong = Position(HERE.lat_deg + 0.01, HERE.lon_deg, HERE.height_m)
    settings = {"start": START, "navigation": assistance(simulator), "fixed_position": wrong}
    fixes, _ = receive(seconds(simulator, 10), rate_hz=RATE_HZ, elements=1, **settings)
    assert not fixes and "do not fit the fixed position" in caplog.text


@pytest.mark.parametrize(
    ("settings", "within_s"),
    [
        ({}, 16),
        ({"start": START + timedelta(seconds=20)}, 4),
        ({"start": START - timedelta(seconds=2), "near": NEAR}, 4),
    ],
)
def test_assistance_gives_a_fast_start(settings, within_s):
    simulator = sky()
    settings = settings | {"navigation": assistance(simulator)}
    fixes, _ = receive(seconds(simulator, within_s), rate_hz=RATE_HZ, elements=1, **settings)
    print(f"the first fix is at {fixes[0].time_s:.0f} s")
    assert all(error_m(fix) < 15 and abs(true_s(fix) - fix.time_s) < 1e-7 for fix in fixes)


@pytest.mark.slow
def test_a_moving_sky_with_new_ephemerides_at_the_end_of_a_week():
    start = parse_utc("2026-06-06T23:59:02")  # 40 s before the week ends
    simulator = sky(start=start, seed=10, horizon_deg=17)  # one rises and one sets
    fixes, statuses = receive(seconds(simulator, 130), rate_hz=RATE_HZ, elements=1, start=start)
    first, last = locked(statuses[2]), locked(statuses[-1])
    (risen,), (gone,) = last - first, first - last
    assert [round(fix.time_s) for fix in fixes] == list(range(round(fixes[0].time_s), 131))
    assert {fix.gps_week for fix in fixes} == {2421, 2422}
    assert all(error_m(f) < 15 and abs(true_s(f, start) - f.time_s) < 1e-7 for f in fixes)
    before, after = ({o.prn for o in fix.observations if o.used} for fix in (fixes[0], fixes[-1]))
    assert before - after == {gone} and after - before == {risen}
    heard = [e for fix in fixes if fix.navigation for e in fix.navigation.ephemerides]
    assert all(len({e.iode for e in heard if e.prn == prn}) == 2 for prn in before & after)
