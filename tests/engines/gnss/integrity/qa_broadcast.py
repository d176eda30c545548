"""What the broadcast allows: fit intervals, alerts, accuracies, leap seconds and the date."""

import lzma
from dataclasses import replace
from datetime import timedelta

import pytest

from support import HERE, error_m
from truth import assistance, navigate, true_records
from widelane.gnss import L1CA, NavigationFile, Simulator, System, best_ephemerides, read_navigation
from widelane.gnss.formats import rinex_records
from widelane.gnss.messages import cnav, lnav
from widelane.gnss.messages.broadcast import Broadcast
from widelane.gnss.messages.era import ERA_S, Era
from widelane.gnss.orbits.time import WEEK_S, LeapSeconds, gps_seconds, utc_of
from widelane.gnss.simulation.constellation import at_epoch
from widelane.utc import parse_utc

HOUR_S = 3600


def sky_at(text="2022-01-01T10:00:10", signal="l1ca", **settings):
    rate_hz = 2.048e6 if signal == "l1ca" else 20e6
    start = parse_utc(text)
    return Simulator(rate_hz=rate_hz, position=HERE, start=start, signal=signal, **settings)


def fixes_of(sky, seconds=34, **settings):
    return navigate(sky, true_records(sky, seconds), seconds, **settings)


@pytest.mark.parametrize(
    ("age_h", "fit_h", "is_used"), [(1.9, 4, True), (2.1, 4, False), (2.9, 6, True)]
)
def test_an_ephemeris_is_used_only_within_its_fit_interval(age_h, fit_h, is_used):
    sky = sky_at()
    toe = gps_seconds(sky.start) - age_h * HOUR_S
    old = [replace(at_epoch(each, toe), fit_s=fit_h * HOUR_S) for each in sky.sky.ephemerides]
    fixes = fixes_of(sky, 9, start=sky.start, navigation=NavigationFile(old, sky.sky.ionosphere))
    assert bool(fixes) == bool(best_ephemerides(old, gps_seconds(sky.start))) == is_used


@pytest.mark.parametrize(("cell", "fit_h"), [(6.0, 6), (4.0, 4), (0.0, 4), (1.0, 4), (None, 4)])
def test_the_fit_interval_of_a_rinex_record(cell, fit_h):
    lines = rinex_records.write_ephemeris(sky_at().sky.ephemerides[0], 0).splitlines()
    lines[-1] = lines[-1][:23] + ("" if cell is None else f"{cell:19.12E}")
    read = rinex_records.read_ephemeris(lines, rinex_records.INDENT, System.GPS, "LNAV")
    assert read.fit_s == fit_h * HOUR_S


def test_the_simulator_sends_valid_orbits_from_an_old_file(data):
    filed = read_navigation(data / "brdc0010.22n")
    sky = sky_at("2022-01-02T01:00:10", navigation=filed)
    valid = {each.prn for each in best_ephemerides(filed.ephemerides, gps_seconds(sky.start))}
    last = fixes_of(sky)[-1]
    assert error_m(last) < 3 and {each.prn for each in last.observations} - valid


@pytest.mark.parametrize("signal", ["l1ca", "l5"])
def test_a_satellite_that_sets_its_alert_flag_is_left_out(signal):
    sky = sky_at(signal=signal)
    sky.sky.alerts = {sky.sky.prns[0]}
    last = fixes_of(sky, 15, start=sky.start, navigation=assistance(sky))[-1]
    assert [each.prn for each in last.observations] == sorted(sky.sky.prns[1:12])


@pytest.mark.parametrize("signal", ["l1ca", "l5"])
def test_the_broadcast_accuracy_counts(signal):
    filed = assistance(sky_at())

    def last_fix(*accuracies_m):
        changed = [replace(e, accuracy_m=m) for e, m in zip(filed.ephemerides, accuracies_m)]
        return fixes_of(sky_at(signal=signal, navigation=replace(filed, ephemerides=changed)))[-1]

    good, poor = last_fix(*[2] * 12), last_fix(*[16] * 12)
    assert poor.protection_m[0] > 2 * good.protection_m[0]
    assert poor.sigma_enu_m[0] > 1.5 * good.sigma_enu_m[0]
    unknown = replace(filed.ephemerides[0], accuracy_m=8192)
    assert not best_ephemerides([unknown], unknown.toe)


def test_real_cnav_has_its_accuracy_and_leap_seconds(data):
    messages, decoded = {}, []
    with lzma.open(data.parent / "multi" / "233h_gpscnav.txt.xz", "rt") as lines:
        for week, tow_s, prn, kind, _, bits in map(str.split, lines):
            message = cnav.read_message(int(bits, 16) >> (4 * len(bits) - cnav.MESSAGE_BITS))
            if message and kind == "4":
                gps_s = int(week) * WEEK_S + float(tow_s)
                decoded.append(
                    (gps_s, cnav.decode(int(prn), message, messages.setdefault(prn, {})))
                )
    orbits = [(gps_s, each.ephemeris) for gps_s, each in decoded if each.ephemeris]
    assert len(orbits) > 3000 and not any(each.alert for _, each in decoded)
    assert all(each.covers(gps_s) and 0.5 < each.accuracy_m < 2 for gps_s, each in orbits)
    assert {each.leap.dated(gps_s).at(gps_s) for gps_s, each in decoded if each.leap} == {18}


def test_a_satellite_whose_orbit_jumps_is_left_out():
    sky, broadcast = sky_at().sky, Broadcast(None)
    first = sky.ephemerides[0]

    def may_use_after(ephemeris):
        for index in range(3):
            words = lnav.write_subframe(
                int(first.toe) // 30 * 5 + index, ephemeris, sky.ionosphere, sky.leap
            )
            broadcast.read(first.satellite_id, L1CA, lnav.read_subframe(words), 0, first.toe)
        return broadcast.may_use(first.satellite_id, L1CA)

    assert may_use_after(first)
    assert may_use_after(replace(first, af0=first.af0 + 1e-8, iode=2))
    assert not may_use_after(replace(first, af0=first.af0 + 1e-6, iode=3))
    assert not may_use_after(replace(first, af0=first.af0 + 1e-6, iode=4))
    assert may_use_after(replace(first, iode=5))


@pytest.mark.parametrize("signal", ["l1ca", "l5"])
def test_a_leap_second_that_the_table_lacks(signal):
    sky = sky_at("2026-06-01T12:00:10", signal)
    sky.sky.leap = LeapSeconds(19, 19)
    start = sky.start - timedelta(seconds=1)  # what UTC then is
    last = fixes_of(sky, start=start)[-1]
    assert abs(last.clock_bias_s) < 1e-7
    assert (last.utc - start).total_seconds() == pytest.approx(last.time_s, abs=1e-5)
    filed = replace(assistance(sky), leap_s=19)
    assert abs(fixes_of(sky, 9, start=start, navigation=filed)[0].clock_bias_s) < 1e-7


@pytest.mark.parametrize("signal", ["l1ca", "l5"])
def test_an_announced_leap_second(signal):
    sky = sky_at("2026-06-30T23:59:10", signal)
    sky.sky.leap = LeapSeconds(18, 19, gps_seconds(parse_utc("2026-07-01T00:00:00")))
    fixes = fixes_of(sky, 56, start=sky.start)
    behind_s = {
        round(f.time_s): round(f.time_s - (f.utc - sky.start).total_seconds()) for f in fixes
    }
    assert [behind_s[time_s] for time_s in (49, 51, 55)] == [0, 1, 1]
    assert max(abs(fix.clock_bias_s) for fix in fixes) < 1e-7


@pytest.mark.parametrize(
    ("sent", "given", "first_year", "is_guess"),
    [
        ("2022-01-01T10:00:10", "2022-01-01T10:00:10", 2022, False),
        ("2022-01-01T10:00:10", "2000-01-01T00:00:00", 2022, True),
        ("2022-01-01T10:00:10", "2002-05-18T10:00:15", 2002, False),  # 1,024 weeks early
        ("2005-04-02T10:00:15", "2005-01-01T00:00:00", 2005, True),
        ("2005-04-02T10:00:15", None, None, True),
    ],
)
def test_the_leap_seconds_settle_the_era(caplog, sent, given, first_year, is_guess):
    sky = sky_at(sent)
    first, *_, last = fixes_of(sky, start=given and parse_utc(given))
    assert first.utc.year == first_year or (first_year is None and first.utc.year >= 2024)
    assert first.date_is_guess == is_guess == ("is a guess" in caplog.text)
    assert not last.date_is_guess and error_m(last) < 3
    assert (last.utc - sky.start).total_seconds() == pytest.approx(last.time_s, abs=1e-5)
    if given is None:
        assert abs(last.clock_bias_s) < 1e-7


def test_cnav_has_the_whole_week():
    sky = sky_at("2005-04-02T10:00:15", "l5")
    first = fixes_of(sky, start=parse_utc("2024-11-16"))[0]
    assert first.utc.year == 2005 and not first.date_is_guess


def test_a_navigation_file_helps_in_spite_of_a_wrong_date(caplog):
    sky = sky_at()
    first = fixes_of(sky, 16, start=parse_utc("2000-01-01"), navigation=assistance(sky))[0]
    assert first.utc.year == 2022 and error_m(first) < 3
    assert "dated 2000-01-01, and the satellites say 2022-01-01" in caplog.text


def test_the_week_rolls_over():
    for text in ("2019-04-06T23:00:00", "2019-04-07T01:00:00"):
        gps_s = gps_seconds(parse_utc(text))
        for date in ("2019-04-01", "2019-04-08"):
            settled_s = Era().settle(gps_s % ERA_S, [gps_seconds(parse_utc(date))], None)
            assert utc_of(settled_s) == parse_utc(text)
