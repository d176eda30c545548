"""Faults, protection levels and jumps: a fix that fails a test is not given out."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from pynmeagps import NMEAReader

from support import HERE, error_m, ordinary_sky, receive
from truth import assistance, follow, true_records
from widelane.gnss import (
    Fault,
    Fix,
    Navigator,
    NoFix,
    Observed,
    Position,
    Reason,
    Simulator,
    nmea_sentences,
    void_sentences,
)
from widelane.gnss.integrity.protection import Residuals, agree, protection_levels

RATE_HZ = 2.048e6
SAMPLES_PER_M = RATE_HZ / 299_792_458


def events_of(sky, channels, seconds):
    shared = {"start": sky.start, "navigation": assistance(sky), "observe": True}
    navigator = Navigator(rate_hz=RATE_HZ, **shared)
    events = navigator.process(np.concatenate(channels), round(seconds * RATE_HZ))
    return [e for e in events if isinstance(e, Fix)], events, navigator


def delayed(records, metres, *, from_s):
    later = records["sample"] > from_s * RATE_HZ
    samples = records["sample"] + records["fraction"] + later * metres * SAMPLES_PER_M
    records["sample"], records["fraction"] = np.divmod(samples, 1)


def sky_of(satellites, **settings):
    return Simulator(rate_hz=RATE_HZ, position=HERE, satellites=satellites, **settings)


def test_protection_levels_bound_any_one_or_two_faults():
    rng, shares = np.random.default_rng(0), []
    for _ in range(2000):
        count = rng.integers(5, 13)
        azimuth, elevation = rng.uniform([0, 0.1], [6.3, 1.5], (count, 2)).T
        level = np.cos(elevation)
        towards = [level * np.sin(azimuth), level * np.cos(azimuth), np.sin(elevation)]
        design, errors = np.column_stack([*towards, np.ones(count)]), rng.normal(0, 3, count)
        faults = 1 + (count >= 8)
        errors[:faults] += rng.normal(0, 10 ** rng.uniform(0, 2.5), faults)
        off = np.linalg.lstsq(design, errors, rcond=None)[0]
        residuals = Residuals(
            design, errors - design @ off, np.full(count, 9), np.ones(count, bool)
        )
        if agree(residuals) and (levels := protection_levels(residuals)):
            shares.append(max(np.hypot(*off[:2]) / levels[0], abs(off[2]) / levels[1]))
    assert len(shares) > 700 and 0.7 < max(shares) < 1


@pytest.mark.parametrize(("satellites", "integrity"), [(4, "unchecked"), (9, "checked")])
def test_a_fix_says_how_good_it_is(satellites, integrity):
    sky = sky_of(satellites)
    fix = events_of(sky, true_records(sky, 9), 9)[0][-1]
    assert (fix.integrity, fix.systems) == (integrity, {"G": satellites})
    assert min(fix.sigma_enu_m) > 0.3 and max(fix.sigma_enu_m) < 15
    assert 0 < fix.velocity_sigma_mps < 0.5
    if integrity == "unchecked":
        assert fix.protection_m is None
    else:
        assert min(fix.protection_m) > 5 and max(fix.protection_m) < 60
    gst = NMEAReader.parse(nmea_sentences(fix).splitlines(keepends=True)[-1])
    assert [gst.stdLong, gst.stdLat, gst.stdAlt] == pytest.approx(fix.sigma_enu_m, abs=0.01)


def test_void_sentences_say_that_there_is_no_fix():
    gga, rmc, gsa = map(NMEAReader.parse, void_sentences().splitlines(keepends=True))
    assert (gga.quality, rmc.status, rmc.posMode, gsa.navMode) == (0, "V", "N", 1)
    assert not (gga.time or gga.lat or rmc.time or rmc.date)
    assert [len(each.payload) for each in (gga, rmc, gsa)] == [14, 12, 17]


def test_a_faulty_satellite_is_excluded(device):
    fault = Fault(prn=7, rate_mps=15, start_s=2)
    sky = ordinary_sky(rate_hz=RATE_HZ, array=1, faults=[fault])
    fixes, _ = follow(sky, 7.1, device=device)
    assert len(fixes) == 6 and max(map(error_m, fixes)) < 8
    (excluded,) = (each for each in fixes[-1].observations if not each.used)
    assert excluded.prn == 7 and excluded.residual_m == pytest.approx(75, abs=5)


def test_a_fault_that_five_satellites_cannot_place_stays_suspect_among_four():
    sky = sky_of(5)
    channels = true_records(sky, 16)
    delayed(channels[1], 140, from_s=9.5)
    channels[2] = channels[2][channels[2]["sample"] < 12.5 * RATE_HZ]
    fixes, events, navigator = events_of(sky, channels, 16)
    assert round(fixes[-1].time_s) == 9 and navigator.withheld == 6
    assert {e.reason for e in events if isinstance(e, NoFix) and e.time_s > 9} == {Reason.RANGES}


def test_two_exclusions_are_not_believed_soon_after_many_faults():
    sky = sky_of(9)
    channels = true_records(sky, 25)
    for records, metres in zip(channels, (500, 2100, -900, -150, 200)):
        delayed(records, metres, from_s=9.5)
    for records, metres in zip(channels, (500, 2100, -900)):
        delayed(records, -metres, from_s=11.5)
    times_s = [round(fix.time_s) for fix in events_of(sky, channels, 25)[0]]
    assert 9 in times_s and 24 in times_s and not set(times_s) & set(range(10, 21))


def test_an_unchecked_fix_may_not_step_far_however_poor_it_is():
    sky = sky_of(9)
    channels = true_records(sky, 12)
    for records in channels[:4]:
        records["cn0_dbhz"][records["sample"] > 9.5 * RATE_HZ] = 22
    channels[4:] = [records[records["sample"] < 9.5 * RATE_HZ] for records in channels[4:]]
    assert events_of(sky, channels, 11.5)[0][-1].integrity == "unchecked"
    delayed(channels[0], 100, from_s=9.5)
    fixes, _, navigator = events_of(sky, channels, 11.5)
    assert round(fixes[-1].time_s) == 9 and navigator.no_fix == Reason.POSITION_JUMP


@pytest.mark.parametrize("satellites", [5, 9])
def test_a_wrong_doppler_gives_no_wrong_velocity(satellites):
    sky = sky_of(satellites)
    channels = true_records(sky, 12)
    late_s = np.maximum(channels[0]["sample"] / RATE_HZ - 9.7, 0)
    channels[0]["carrier_cycles"] += 25 * late_s
    channels[0]["doppler_hz"] += 25 * (late_s > 0)
    fixes, _, navigator = events_of(sky, channels, 11.5)
    assert max(np.linalg.norm(fix.velocity_enu_mps) for fix in fixes) < 0.3
    assert navigator.no_fix == (Reason.DOPPLERS if satellites == 5 else None)


def spliced(elements, first, second):
    """Three seconds of one sky, and then another's, as when a spoofer takes the sky's place."""
    skies = [ordinary_sky(rate_hz=RATE_HZ, array=elements, **each) for each in (first, second)]
    pieces = [skies[0].read(round(3.3 * RATE_HZ)), skies[1].read(round(5 * RATE_HZ))]
    shared = {"rate_hz": RATE_HZ, "start": skies[0].start, "navigation": assistance(skies[0])}
    return receive(pieces, elements=elements, observe=True, **shared)


START = sky_of(12).start
LATER = {"start": START + timedelta(seconds=3.3), "navigation": assistance(sky_of(12))}
ELSEWHERE = Position(HERE.lat_deg + 0.1, HERE.lon_deg, HERE.height_m)


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        (LATER | {"position": ELSEWHERE}, Reason.POSITION_JUMP),
        (LATER | {"start": LATER["start"] - timedelta(microseconds=50)}, Reason.CLOCK_JUMP),
        (LATER | {"start": START}, Reason.CLOCK_JUMP),
    ],
)
def test_a_jump_is_withheld_for_as_long_as_it_lasts(second, reason):
    fixes, statuses = spliced(1, {}, second)
    assert fixes and fixes[-1].time_s < 3.3
    assert statuses[-1].no_fix == reason and statuses[-1].withheld_fixes >= 2


def test_an_array_that_sees_the_sky_believes_a_jump():
    fixes, _ = spliced(4, {}, LATER | {"position": ELSEWHERE})
    assert error_m(fixes[-1], ELSEWHERE) < 5


def test_nothing_is_observed_of_signals_that_have_jumped():
    sky = sky_of(9)
    channels = true_records(sky, 14)
    for records in channels:
        delayed(records, 3000, from_s=9.5)
    _, events, _ = events_of(sky, channels, 14)
    late = [each for each in events if each.time_s > 10.5]
    assert late and not any(isinstance(each, Fix | Observed) for each in late)


def test_a_fix_at_a_known_position_is_checked_too():
    sky = sky_of(6)
    shared = {"start": sky.start, "navigation": assistance(sky), "fixed_position": HERE}
    navigator = Navigator(rate_hz=RATE_HZ, **shared)
    fix = navigator.process(np.concatenate(true_records(sky, 9)), round(9 * RATE_HZ))[-1]
    assert (fix.integrity, fix.protection_m) == ("checked", [0, 0])
    assert nmea_sentences(replace(fix, observations=[])).count(b"$GPGST") == 1
