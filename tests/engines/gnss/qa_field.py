"""The receiver in motion, on a poor oscillator, in a fade and among echoes, with no settings."""

import math

import numpy as np
import pytest

from support import BALANCED, HERE, error_m, locked, ordinary_sky, receive
from truth import assistance, follow, worst_errors
from widelane.gnss import Echo, Fade, Fix, Jammer, Observed, Oscillator, Receiver, Turn
from widelane.gnss.integrity.weighing import gain_of, robust_weights
from widelane.gnss.orbits.time import WEEK_S, gps_seconds
from widelane.utc import parse_utc

START = parse_utc("2026-06-01T12:00:10")


def sky(**settings):
    return ordinary_sky(**{"rate_hz": 2.5e6, "start": START, "array": 1} | settings)


def misses_none(fixes, from_s, to_s, interval_s):
    steps = {round(fix.time_s / interval_s) for fix in fixes}
    return steps >= set(range(round(from_s / interval_s), round(to_s / interval_s) + 1))


def test_four_g_at_500_metres_a_second(device, caplog):
    simulator = sky(path=Turn(500, 4.5, start_s=3, stop_s=5))
    fixes, _ = follow(simulator, 6.06, fix_interval_s=0.1, device=device)
    position_m, velocity_mps = worst_errors(simulator, fixes)
    assert misses_none(fixes, 2, 6, 0.1) and position_m < 5 and velocity_mps < 0.3
    assert not caplog.text


def test_a_car_turns_under_a_jammer(device):
    jammers = [Jammer("noise", 60, 100, 5)]
    simulator = sky(array=4, path=Turn(25, 90, start_s=3), jammers=jammers, **BALANCED)
    fixes, _ = follow(simulator, 7.06, fix_interval_s=0.5, device=device)
    position_m, velocity_mps = worst_errors(simulator, fixes)
    assert misses_none(fixes, 2, 7, 0.5) and position_m < 5 and velocity_mps < 0.3


@pytest.mark.parametrize("elements", [1, 4])
def test_a_noisy_oscillator(device, elements):
    simulator = sky(array=elements, oscillator=Oscillator(2e-19, 2e-20))
    fixes, _ = follow(simulator, 6, device=device)
    assert misses_none(fixes, 2, 6, 1) and worst_errors(simulator, fixes)[0] < 5


def test_a_fade_to_20_dbhz(device):
    fades = [Fade(loss_db=25, start_s=3, ramp_s=8)]
    simulator = sky(rate_hz=2.048e6, fades=fades, horizon_loss_db=0)
    fixes, statuses = follow(simulator, 20, device=device)
    assert misses_none(fixes, 2, 20, 1) and worst_errors(simulator, fixes)[0] < 20
    strengths = [each.cn0_dbhz for each in statuses[-1].satellites if each.locked]
    assert len(strengths) >= 10 and np.median(strengths) == pytest.approx(19.5, abs=1.5)


def test_a_cold_start_at_28_dbhz(device):
    simulator = sky(rate_hz=4e6, cn0_dbhz=28, horizon_loss_db=0)
    fixes, statuses = follow(simulator, 9, device=device)
    assert len(locked(statuses[-1])) >= 6 and misses_none(fixes, 8, 9, 1)
    assert locked(statuses[-1]) <= {each.prn for each in simulator.satellites}
    assert worst_errors(simulator, fixes)[0] < 30


def test_a_weak_carrier_is_followed_without_a_break(device):
    """At this strength a channel wavers between sums of four and five periods."""
    fixes, statuses = follow(sky(cn0_dbhz=29, satellites=6, horizon_loss_db=0), 12, device=device)
    tracked_s = {each.prn: each.tracked_s for each in statuses[-1].satellites}
    assert all(each.lock_s > tracked_s[each.prn] - 1 > 5 for each in fixes[-1].observations)


def test_aiding_carries_a_blocked_satellite_through_a_turn(device):
    prn = min(sky().satellites, key=lambda each: abs(each.elevation_deg - 30)).prn
    fades = [Fade(loss_db=80, start_s=3, prn=prn)]
    clear, blocked = (sky(path=Turn(100, 5), fades=each) for each in ([], fades))
    seen, coasted = (
        next(each for each in follow(s, 8, device=device)[1][-1].satellites if each.prn == prn)
        for s in (clear, blocked)
    )
    at_first = next(each.doppler_hz for each in clear.satellites if each.prn == prn)
    assert not coasted.locked and coasted.tracked_s > 7 and abs(seen.doppler_hz - at_first) > 50
    assert coasted.doppler_hz == pytest.approx(seen.doppler_hz, abs=10)


@pytest.mark.parametrize(("delay_m", "within_m"), [(30, 5), (30.1, 5), (150, 3), (150.14, 3)])
def test_echoes_on_two_of_eight_satellites(device, delay_m, within_m):
    eight = {"rate_hz": 10e6, "satellites": 8}
    echoes = [
        Echo(delay_m=delay_m, gain_db=-6, azimuth_deg=0, elevation_deg=5, prn=each.prn)
        for each in sky(**eight).satellites[1:5:3]
    ]
    simulator = sky(echoes=echoes, **eight)
    fixes, _ = follow(simulator, 4, device=device)
    assert worst_errors(simulator, fixes[-2:])[0] < within_m


def test_two_bad_measurements_lose_their_weight():
    rng = np.random.default_rng(1)
    design = np.column_stack([rng.normal(size=(10, 3)), np.ones(10)])
    errors, variances = 0.5 * rng.normal(size=10), np.ones(10)
    assert robust_weights(design, errors, variances, 100).min() > 0.5
    errors[[2, 7]] += 12, -9
    weights = robust_weights(design, errors, variances, 100)
    assert set(np.flatnonzero(weights < 0.1)) == {2, 7}
    assert np.linalg.norm(gain_of(design, weights) @ errors) < 1


def test_three_satellites_give_observations_and_no_fix():
    simulator = sky(satellites=3)
    settings = {"rate_hz": 2.5e6, "elements": 1, "start": START, "observe": True, "device": "cpu"}
    receiver = Receiver(navigation=assistance(simulator), **settings)
    events = [event for piece in simulator.pieces(18_000_000) for event in receiver.process(piece)]
    observed = [event for event in events if isinstance(event, Observed)]
    assert len(observed) >= 3 and not any(isinstance(event, Fix) for event in events)
    assert set(np.diff([each.epoch_ms for each in observed])) == {1000}
    assert observed[0].epoch_ms % 1000 == 0 and len(observed[0].navigation.ephemerides) == 3
    for before, after in zip(observed[-2].observations, observed[-1].observations, strict=True):
        carrier_m = (after.carrier_cycles - before.carrier_cycles) * 0.190294
        assert after.pseudorange_m - before.pseudorange_m == pytest.approx(carrier_m, abs=4)
        assert carrier_m / -0.190294 == pytest.approx(after.doppler_hz, abs=2)
        assert 1.5e7 < after.pseudorange_m < 3e7 and math.isnan(after.azimuth_deg)


@pytest.fixture(scope="module")
def recording():
    simulator = sky(rate_hz=2.048e6, cn0_dbhz=41)
    return simulator, simulator.read(round(8.5 * simulator.rate_hz))


@pytest.mark.parametrize("lost", [2048, 2048 * 20, 2048 * 64, 2048 * 500, 2048 * 10 + 10, 31337])
def test_a_drop_gives_no_wrong_fix(recording, lost):
    """At this rate a USB buffer holds whole code periods, and the codes stay where they were."""
    (simulator, samples), at = recording, 7_240_000
    settings = {"rate_hz": simulator.rate_hz, "elements": 1, "fix_interval_s": 0.1, "start": START}
    pieces = samples[:, :at], samples[:, at + lost :]
    fixes, _ = receive(pieces, navigation=assistance(simulator), **settings)
    for fix in fixes:
        true_s = fix.time_s + lost / simulator.rate_hz * (fix.time_s > at / simulator.rate_hz)
        reported_s = fix.gps_week * WEEK_S - gps_seconds(START) + fix.tow_s
        assert abs(reported_s - true_s) < 1e-6 and error_m(fix, HERE) < 20, fix.time_s
    assert fixes[0].time_s < 3 and fixes[-1].time_s > 6


@pytest.mark.slow
def test_subframes_are_kept_across_drops():
    """No stretch holds all three subframes of an orbit."""
    simulator = sky(rate_hz=2.048e6, start=parse_utc("2026-06-01T11:59:42"))

    def pieces():
        for seconds in (9, 12, 12, 12, 12, 11):
            yield from simulator.pieces(seconds * 2_048_000)
            simulator.read(31_337)

    fixes, _ = receive(pieces(), rate_hz=simulator.rate_hz, elements=1)
    assert len(fixes) >= 3 and max(map(error_m, fixes)) < 10
