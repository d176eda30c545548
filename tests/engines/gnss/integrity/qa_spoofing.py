"""Spoofers: an array nulls them, and one antenna gives no fix rather than theirs."""

from dataclasses import replace

import numpy as np
import pytest

from support import (
    as_complex,
    code_error_chips,
    complex_noise,
    locked,
    ordinary_sky,
    receive,
    split,
)
from truth import angle_deg, assistance, follow, worst_errors
from widelane import InputError
from widelane.gnss import (
    Acquisition,
    CorrelatorBank,
    Echo,
    Fade,
    Jammer,
    Reason,
    Receiver,
    Role,
    Spoofer,
    Turn,
)
from widelane.gnss.acquisition.detection import all_peaks
from widelane.gnss.integrity.distortion import Distorted
from widelane.gnss.integrity.watch import Watch
from widelane.gnss.signals.catalogue import SignalSet
from widelane.gnss.signals.gps import L1CA

RATE_HZ = 2.048e6
DIRECTION = (220, 15)
JAMMER = Jammer("noise", 60, 100, 5)
BLOCKED = [Fade(loss_db=80)]
slow = pytest.mark.slow


def sky_with(gain_db, *, start_s=0.0, drag_mps=0.0, east_m=2000, stop_s=np.inf, **settings):
    spoofer = Spoofer(gain_db, *DIRECTION, east_m, east_m / 2, start_s, drag_mps, stop_s=stop_s)
    return ordinary_sky(rate_hz=RATE_HZ, spoofers=[spoofer], **settings)


def reported_s(statuses):
    return next((status.time_s for status in statuses if status.spoofers), np.inf)


@pytest.mark.parametrize("ahead_s", [0, -2e-5, 600])
def test_the_simulated_spoofer_gives_its_own_place_and_time(ahead_s):
    spoofer = Spoofer(0, *DIRECTION, east_m=300, north_m=-4000, up_m=50, ahead_s=ahead_s)
    sky = ordinary_sky(rate_hz=RATE_HZ, array=1, spoofers=[spoofer], fades=BLOCKED)
    fix = follow(sky, 14 if ahead_s > 1 else 3.1)[0][-1]
    assert sky.position.offset_enu_m(fix.position) == pytest.approx([300, -4000, 50], abs=5)
    assert fix.clock_bias_s == pytest.approx(-ahead_s, abs=1e-7)


def test_a_spoofer_must_lie():
    with pytest.raises(InputError, match="false position or time"):
        Spoofer(6, *DIRECTION)


def test_both_signals_of_a_code_are_found_and_tracked(device):
    sky = sky_with(0, array=1, east_m=20_000)
    shared = {"rate_hz": RATE_HZ, "elements": 1, "device": device}
    samples, bank = sky.read(round(0.4 * RATE_HZ)), CorrelatorBank(**shared)
    found = Acquisition(**shared).search(samples)
    assert [each.prn for each in found] == [each.prn for each in sky.satellites]
    assert sum(len(each.twins) == 1 for each in found) >= 10  # two lie on the true ones
    for each, truth in zip(found, sky.satellites):
        phases = [peak.code_phase_chips for peak in all_peaks([each])]
        nearest_chips = min(code_error_chips(phase, truth.code_phase_chips) for phase in phases)
        assert nearest_chips < (0.2 if each.twins else 2)
        for role, peak in zip(Role, all_peaks([each])):
            start = {"doppler_hz": peak.doppler_hz, "code_phase_chips": peak.code_phase_chips}
            bank.add(each.prn, role=role, **start)
    batches = bank.process(samples) + bank.drain()
    channels = bank.channels()
    assert all(each.locked for each in channels[Role.OWN] + channels[Role.TWIN])
    assert len(channels[Role.OWN]) == 12 and len(channels[Role.TWIN]) >= 10
    assert sum(len(batch.records) for batch in batches) == pytest.approx(12 * 400, abs=24)


def test_a_drop_within_a_search_makes_no_twins():
    samples = ordinary_sky(rate_hz=RATE_HZ, array=1, cn0_dbhz=48).read(200_000)
    dropped = np.concatenate([samples[:, :36_000], samples[:, 36_777:]], axis=1)
    found = Acquisition(rate_hz=RATE_HZ, elements=1).search(dropped)
    assert found and not any(each.twins for each in found)


@pytest.mark.parametrize(
    ("gain_db", "start_s", "drag_mps", "jammers"),
    [
        (-3, 0, 0, []),
        (30, 0, 0, [JAMMER]),
        (10, 2.2, 20, []),
        pytest.param(15, 0, 0, [JAMMER], marks=slow),
        pytest.param(-3, 2.2, 0, [JAMMER], marks=slow),
        pytest.param(30, 2.2, 0, [], marks=slow),
        pytest.param(-3, 2.2, 60, [JAMMER], marks=slow),
        pytest.param(30, 2.2, 2, [JAMMER], marks=slow),
        pytest.param(6, 0, 5, [], marks=slow),
    ],
)
def test_an_array_keeps_the_true_position(device, gain_db, start_s, drag_mps, jammers):
    sky = sky_with(gain_db, start_s=start_s, drag_mps=drag_mps, jammers=jammers)
    seconds = 9 if drag_mps else 5
    fixes, statuses = follow(sky, seconds + 0.1, device=device)
    assert len(fixes) >= seconds - 3 and fixes[-1].time_s > seconds - 0.1
    assert worst_errors(sky, fixes)[0] < 5
    assert start_s < reported_s(statuses) <= start_s + 1.5
    (spoofer,) = statuses[-1].spoofers
    assert spoofer.nulled and len(spoofer.prns) >= 8 and statuses[-1].spoofed_prns == spoofer.prns
    assert len(statuses[-1].jammers) == len(jammers)


@pytest.mark.parametrize("gain_db", [0, pytest.param(30, marks=slow)])
def test_with_the_sky_blocked_an_array_has_no_fix(gain_db):
    fixes, statuses = follow(sky_with(gain_db, fades=BLOCKED), 3.1)
    assert not fixes and not locked(statuses[-1]) and statuses[-1].spoofers[0].nulled


def test_a_spoofer_is_located_and_forgotten(device):
    sky = sky_with(6, stop_s=4.2, phase_errors_deg=[0, 50, -120, 170])
    _, statuses = follow(sky, 7.1, positions_m=sky.positions_m, device=device)
    (spoofer,) = statuses[7].spoofers
    assert angle_deg((spoofer.azimuth_deg, spoofer.elevation_deg), DIRECTION) < 10
    assert not statuses[-1].spoofers and len(locked(statuses[-1])) == 12


@slow
@pytest.mark.parametrize(
    "settings",
    [
        {"echoes": [Echo(delay_m=3000, gain_db=10, azimuth_deg=120, elevation_deg=20)]},
        {"spoofers": [Spoofer(6, *DIRECTION, 3000), Spoofer(3, 30, 25, ahead_s=1e-4)]},
        {"spoofers": [Spoofer(6, *DIRECTION, 3000)], "array": 2},
        {"spoofers": [Spoofer(6, *DIRECTION, 9000)], "path": Turn(25, 20, start_s=1.2)},
    ],
    ids=["a repeater", "two spoofers", "two elements", "a turn"],
)
def test_other_spoofers_and_arrays(device, settings):
    sky = ordinary_sky(rate_hz=RATE_HZ, **settings)
    fixes, statuses = follow(sky, 5.1, device=device)
    assert len(fixes) >= 3 and worst_errors(sky, fixes)[0] < 10
    assert len(statuses[-1].spoofers) == len(settings.get("spoofers", ["the repeater"]))


@slow
@pytest.mark.parametrize(("gain_db", "rate_dps"), [(12, 25), (22, 20)])
def test_an_array_that_turns_is_not_drawn_away(gain_db, rate_dps):
    sky = sky_with(gain_db, drag_mps=6, path=Turn(25, rate_dps, start_s=2.2))
    fixes, statuses = follow(sky, 9.1)
    position_m, velocity_mps = worst_errors(sky, fixes)[:2]
    assert position_m < 5 and statuses[-1].spoofers[0].nulled
    assert velocity_mps < 2  # the spoofer's is 6 m/s off
    assert statuses[-1].no_fix is None or statuses[-1].no_fix.withholds


@slow
def test_a_loud_spoofer_that_lies_on_the_sky_is_no_splitter():
    fixes, statuses = follow(sky := sky_with(28, drag_mps=10, satellites=8), 3.1)
    assert reported_s(statuses) <= 1 and worst_errors(sky, fixes)[0] < 5


@slow
def test_the_sky_of_two_close_elements_does_not_keep_a_null_alive():
    sky = sky_with(6, stop_s=2.2, east_m=9000, array=[[0, 0, 0], [0.05, 0, 0]])
    _, statuses = follow(sky, 6.1)
    assert reported_s(statuses) <= 1 and not statuses[-1].spoofers


def test_a_live_receiver_nulls_it_too():
    sky = sky_with(6)
    receiver = Receiver(rate_hz=RATE_HZ, elements=4, live=True, device="cpu")
    for piece in sky.pieces(round(30 * RATE_HZ)):
        statuses = split(receiver.process(piece))[1]
        if statuses and statuses[-1].spoofers and len(locked(statuses[-1])) >= 11:
            break
    assert statuses and statuses[-1].spoofers[0].nulled and len(locked(statuses[-1])) >= 11


def test_a_spoofer_does_not_make_results_depend_on_chunks():
    sky = sky_with(6, start_s=0.7)
    samples = sky.read(round(2.2 * RATE_HZ))
    shared = {"rate_hz": RATE_HZ, "start": sky.start, "navigation": assistance(sky)}
    whole, _ = receive([samples], **shared)
    cut, statuses = receive(np.array_split(samples, 137, axis=1), **shared)
    assert whole and whole == cut and statuses[-1].spoofers


@pytest.mark.parametrize(
    ("gain_db", "east_m", "reason"),
    [
        (0, 2000, Reason.DOUBLE_PEAKS),
        (13, 2000, Reason.DOUBLE_PEAKS),
        (30, 2000, Reason.DOUBLE_PEAKS),
        (20, 500, Reason.DOUBLE_PEAKS),
        (3, 270, Reason.DISTORTION),
    ],
)
def test_one_antenna_that_starts_with_a_spoofer_gives_no_fix(gain_db, east_m, reason):
    fixes, statuses = follow(sky_with(gain_db, array=1, east_m=east_m), 3.1)
    assert not fixes and statuses[-1].no_fix == reason and statuses[-1].withheld_fixes >= 2
    assert reported_s(statuses) <= 1 and not statuses[-1].spoofers[0].nulled


def test_one_antenna_holds_the_signals_that_it_had_first(device):
    sky = sky_with(5, array=1, start_s=2.2)
    fixes, statuses = follow(sky, 8.1, device=device)
    assert len(fixes) == 7 and worst_errors(sky, fixes)[0] < 10 and reported_s(statuses) <= 3


@pytest.mark.parametrize(
    ("gain_db", "drag_mps", "reason"),
    [
        (3, 5, Reason.DISTORTION),
        (25, 5, Reason.POWER_RISE),
        pytest.param(25, 0, Reason.POWER_RISE, marks=slow),
    ],
)
def test_one_antenna_is_not_drawn_away(gain_db, drag_mps, reason):
    sky = sky_with(gain_db, array=1, start_s=2.2, drag_mps=drag_mps)
    fixes, statuses = follow(sky, 7.1)
    assert worst_errors(sky, fixes)[0] < 10 and statuses[-1].no_fix == reason


@slow
@pytest.mark.parametrize(
    "settings",
    [
        {"start_s": 2.2, "drag_mps": 48, "east_m": 20_000, "satellites": 6},
        {"fades": [Fade(loss_db=60, start_s=3)]},
    ],
    ids=["the signals draw apart", "the true ones are blocked"],
)
def test_a_doubt_outlasts_its_signs(settings):
    fixes, statuses = follow(sky_with(2, array=1, **settings), 20.1)
    assert all(fix.time_s < 3 for fix in fixes) and statuses[-1].spoofers


@pytest.mark.parametrize(("lead_db", "held"), [(8, 12), (20, 0)])
def test_one_antenna_does_not_hold_signals_that_are_drowned(lead_db, held):
    own = [
        replace(each, tracked_s=5)
        for each in follow(ordinary_sky(rate_hz=RATE_HZ, array=1), 0.6)[1][0].satellites
    ]
    watch, calm = Watch(SignalSet((L1CA,))), Distorted(set(), set(), [{each.prn for each in own}])
    shared = {"own": own, "distorted": calm, "level_db": -20, "can_null": False, "is_nulled": False}
    watch.look(5.0, twins={}, **shared)
    watch.look(5.5, twins={each.prn: lead_db for each in own}, **shared)
    assert watch.doubt == Reason.DOUBLE_PEAKS and len(watch.vouched_for) == held


@slow
def test_one_antenna_looks_beneath_its_signals_when_a_jammer_stops():
    jammer = Jammer("noise", 36, 100, 5, stop_s=2.2)
    fixes, statuses = follow(sky_with(28, array=1, jammers=[jammer], east_m=4000), 5.1)
    assert reported_s(statuses) <= 3.5 and all(fix.time_s < 3.5 for fix in fixes)


@slow
def test_a_doubt_ends_with_the_spoofer():
    sky = sky_with(6, array=1, stop_s=2.2)
    fixes, statuses = follow(sky, 10.1)
    assert len(fixes) >= 3 and worst_errors(sky, fixes)[0] < 10 and not statuses[-1].spoofers


def test_channels_behind_a_splitter_are_one_antenna():
    sky = sky_with(3, array=1)
    one = as_complex(sky.read(round(2.6 * RATE_HZ)))
    both = one + 0.3 * one.std() * complex_noise(1, 2, one.shape[1])
    shared = {"rate_hz": RATE_HZ, "start": sky.start, "navigation": assistance(sky)}
    fixes, statuses = receive([both], elements=2, **shared)
    assert not fixes and [each.nulled for each in statuses[-1].spoofers] == [False]


def reflections(prns, **echo):
    return [Echo(prn=prn, azimuth_deg=120, elevation_deg=10, **echo) for prn in prns]


@pytest.mark.parametrize(
    "settings",
    [
        {"echoes": reflections((5, 6), delay_m=900, gain_db=0)},
        {"echoes": reflections((5, 6), delay_m=900, gain_db=0), "array": 1},
        {"echoes": reflections((5, 6, 7, 8), delay_m=100, gain_db=-8), "array": 1},
        {"cn0_dbhz": 75, "array": 1},
        {"fades": [Fade(loss_db=20, stop_s=1.7)], "cn0_dbhz": 50, "array": 1},
        {"jammers": [replace(JAMMER, kind="cw", js_db=20, start_s=1.2)]},
        {"jammers": [replace(JAMMER, kind="cdma", js_db=50)], "path": Turn(25, 25, start_s=1)},
        {"delay_errors_s": [0, 0, 150e-9, 0], "jammers": [replace(JAMMER, js_db=35)]},
        {"array": 0.02 * np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])},
    ],
    ids=[
        "two reflections",
        "the same on one antenna",
        "four echoes",
        "a signal generator",
        "the end of a fade",
        "a tone",
        "a CDMA jammer in a turn",
        "a late channel",
        "a tiny array",
    ],
)
def test_what_is_no_spoofer(settings):
    _, statuses = follow(ordinary_sky(rate_hz=RATE_HZ, **settings), 3.1)
    assert reported_s(statuses) == np.inf


def test_an_array_with_one_antenna_plugged_in_is_no_spoofer():
    one = as_complex(ordinary_sky(rate_hz=RATE_HZ, array=1).read(round(1.1 * RATE_HZ)))
    samples = np.concatenate([one, one.std() * complex_noise(1, 3, one.shape[1])])
    statuses = split(Receiver(rate_hz=RATE_HZ, elements=4, device="cpu").process(samples))[1]
    assert len(locked(statuses[-1])) == 12 and reported_s(statuses) == np.inf


@slow
def test_signals_that_are_found_after_an_outage_are_tested_before_they_are_used():
    sky = sky_with(3, start_s=28.2, east_m=700, fades=[Fade(loss_db=80, start_s=2.2, ramp_s=8)])
    fixes, statuses = follow(sky, 31.1, fix_interval_s=0.1)
    assert fixes[-1].time_s < 10 and statuses[-1].spoofers
