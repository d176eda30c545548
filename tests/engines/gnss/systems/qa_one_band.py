"""Several systems in one band, from the search to the fix."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from support import HERE, complex_noise, error_m, ordinary_sky, receive
from systems import jammed_sky
from truth import assistance, follow, navigate, true_records
from widelane import InputError
from widelane.gnss import (
    SIGNALS,
    Acquisition,
    CorrelatorBank,
    Fault,
    Jammer,
    NavigationFile,
    Receiver,
    Simulator,
    Spoofer,
    nmea_sentences,
)

START = datetime.fromisoformat("2026-06-01T12:00:10Z")
ALL_OF_L1 = "l1ca,e1,b1c"


def held(status):
    return {each.satellite_id for each in status.satellites if each.locked}


def in_view(sky):
    return {each.satellite_id for each in sky.satellites}


@pytest.mark.parametrize(
    ("rate_hz", "names"), [(2.5e6, "l1ca"), (3.99e6, "l1ca"), (4e6, ALL_OF_L1), (20e6, ALL_OF_L1)]
)
def test_all_that_the_rate_holds_is_taken(rate_hz, names):
    assert Receiver(rate_hz=rate_hz, elements=1, device="cpu").bank.signals.name == names


@pytest.mark.parametrize(
    ("signal", "rate_hz", "cause"),
    [("e1", 2.5e6, "from 4 to"), ("l1ca,l5", 20e6, "two bands"), ("l1ca,e6", 4e6, "not 'e6'")],
)
def test_a_choice_that_cannot_be_had_is_refused(signal, rate_hz, cause):
    with pytest.raises(InputError, match=cause):
        Receiver(rate_hz=rate_hz, elements=1, signal=signal, device="cpu")


@pytest.mark.parametrize(("signal", "rate_hz"), [("e1", 4e6), ("b1c", 4e6), ("e5a", 12.5e6)])
def test_noise_gives_nothing(device, signal, rate_hz):
    search = Acquisition(rate_hz=rate_hz, elements=2, signal=signal, device=device)
    assert search.search(complex_noise(1, 2, search.samples)) == []


@pytest.mark.parametrize("signal", ["e1", "b1c"])
@pytest.mark.parametrize(("rate_hz", "off_chips"), [(4e6, 0.5), (5e6, -0.55), (12e6, 0.5)])
def test_a_channel_leaves_a_side_peak(device, signal, rate_hz, off_chips):
    sky = ordinary_sky(rate_hz=rate_hz, signal=signal, array=1, satellites=2, cn0_dbhz=38)
    samples, ends = sky.read(round(1.5 * rate_hz)), []
    for offset in (0, off_chips):
        bank = CorrelatorBank(rate_hz=rate_hz, elements=1, signal=signal, device=device)
        for each in sky.satellites:
            start = each.code_phase_chips + offset
            bank.add(each.extended_prn, doppler_hz=each.doppler_hz, code_phase_chips=start)
        last = (bank.process(samples) + bank.flush())[-1].records
        ends.append({each["prn"]: each["sample"] + each["fraction"] for each in last})
        assert all(each.locked for each in bank.satellites())
    for prn, right in ends[0].items():
        apart_ms = 1000 * (ends[1][prn] - right) / rate_hz
        assert abs(apart_ms - round(apart_ms)) * 1023 < 0.06


@pytest.mark.parametrize(
    ("signal", "rate_hz", "seconds", "systems"),
    [
        ("e1", 4e6, 36, "E"),
        ("b1c", 4e6, 40, "C"),
        ("e5a", 20e6, 62, "E"),
        (ALL_OF_L1, 4e6, 40, "GEC"),
    ],
)
def test_a_cold_fix_from_true_records(signal, rate_hz, seconds, systems):
    sky = Simulator(rate_hz=rate_hz, position=HERE, signal=signal, start=START, device="cpu")
    last = navigate(sky, true_records(sky, seconds), seconds)[-1]
    assert last.systems.keys() >= set(systems) and last.integrity == "checked"
    assert error_m(last) < 3
    assert abs((last.utc - START).total_seconds() - last.time_s) < 1e-5


def test_the_radio_may_delay_each_system_by_its_own_amount():
    sky = Simulator(rate_hz=4e6, position=HERE, signal=ALL_OF_L1, start=START, device="cpu")
    channels = true_records(sky, 12)
    for records in channels:
        late_s = {3: 60e-9, 4: -90e-9}.get(records["prn"][0] // 100, 0)
        ends = records["sample"] + records["fraction"] + late_s * sky.rate_hz
        records["sample"], records["fraction"] = np.divmod(ends, 1)
    last = navigate(sky, channels, 12, navigation=assistance(sky), start=START, near=HERE)[-1]
    assert error_m(last) < 0.5 and last.systems.keys() >= set("GEC")


def test_a_satellite_that_says_it_is_unwell_is_left_out():
    sky = Simulator(rate_hz=4e6, position=HERE, signal="e1,b1c", start=START, device="cpu")
    for sent in sky.skies:
        sent.alerts.add(sent.prns[0])
    last = navigate(sky, true_records(sky, 40), 40)[-1]
    unwell = {sent.signal.satellite_id(sent.prns[0]) for sent in sky.skies}
    used = {each.satellite_id for each in last.observations if each.used}
    assert len(used) > 16 and not used & unwell


def test_each_system_has_its_talker():
    sky = Simulator(rate_hz=4e6, position=HERE, signal=ALL_OF_L1, start=START, device="cpu")
    settings = {"navigation": assistance(sky), "start": START, "near": HERE}
    last = navigate(sky, true_records(sky, 12), 12, **settings)[-1]
    sentences = [line.split("*")[0].split(",") for line in nmea_sentences(last).decode().split()]
    kinds = {each[0] for each in sentences}
    assert kinds >= {"$GNGGA", "$GNRMC", "$GNGSA", "$GNGST", "$GPGSV", "$GAGSV", "$GBGSV"}
    assert {each[-1] for each in sentences if each[0] == "$GNGSA"} >= {"1", "3", "4"}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["noise", "cw"])
def test_a_cold_start_under_jammers(device, kind):
    """The tone lies on a main lobe of BOC, where L1 C/A has a null."""
    first = Jammer(kind, 60, 120, 5, offset_hz=0.8e6 if kind == "cw" else None)
    sky = ordinary_sky(
        rate_hz=5e6, signal=ALL_OF_L1, start=START, jammers=[first, Jammer("chirp", 50, 260, 8)]
    )
    fixes, statuses = follow(sky, 9, signal="auto", device=device)
    print(f"{len(held(statuses[-1]))} of {len(sky.satellites)} held, {fixes[-1].systems} used")
    assert held(statuses[-1]) <= in_view(sky) and len(held(statuses[-1])) >= 28
    assert min(fixes[-1].systems[each] for each in "GEC") >= 8 and error_m(fixes[-1]) < 3
    assert len(statuses[-1].jammers) >= 2 and not statuses[-1].spoofers


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "signal", "seconds"), [(3, "auto", 10.6), (42, "l1ca", 3.1)])
def test_three_jammers_pass_for_neither_a_spoofer_nor_channels_out_of_step(seed, signal, seconds):
    fixes, statuses = follow(jammed_sky(seed), seconds, signal=signal)
    assert not any(status.spoofers or status.sample_offsets for status in statuses)
    assert fixes[-1].time_s == int(seconds)


@pytest.mark.slow
def test_a_spoofer_of_all_systems_is_nulled(device):
    spoofer = Spoofer(6, 200, 10, 2000, 0)
    sky = ordinary_sky(rate_hz=4e6, signal=ALL_OF_L1, satellites=8, start=START, spoofers=[spoofer])
    fixes, statuses = follow(sky, 12, signal="auto", device=device)
    assert max(map(error_m, fixes)) < 10 and statuses[-1].spoofers
    assert min(fixes[-1].systems[each] for each in "GEC") >= 6


@pytest.mark.slow
def test_a_wrong_range_of_galileo_is_left_out():
    shared = {"rate_hz": 4e6, "signal": "l1ca,e1", "start": START, "array": 1}
    wrong = next(
        each
        for each in ordinary_sky(**shared).satellites
        if each.system == "E" and each.elevation_deg > 30
    )
    sky = ordinary_sky(faults=[Fault(prn=wrong.extended_prn, step_m=100)], **shared)
    fixes, _ = follow(sky, 10, signal=sky.signals)
    (seen,) = [each for each in fixes[-1].observations if each.satellite_id == wrong.satellite_id]
    assert not seen.used and max(map(error_m, fixes)) < 3


@pytest.mark.slow
def test_results_do_not_depend_on_the_pieces():
    sky = ordinary_sky(rate_hz=4e6, signal="l1ca,e1", satellites=4, array=2)
    samples = sky.read(5_000_001)
    settings = {"rate_hz": 4e6, "elements": 2, "signal": sky.signals}
    whole, cut = (receive(np.array_split(samples, n, axis=1), **settings)[1] for n in (1, 97))
    assert held(whole[-1]) == in_view(sky)
    assert [s.doppler_hz for s in whole[-1].satellites] == [
        s.doppler_hz for s in cut[-1].satellites
    ]


def test_qzss_is_simulated_and_received():
    tokyo = replace(HERE, lat_deg=35.7, lon_deg=139.7)
    built_in = ordinary_sky(rate_hz=4e6, position=tokyo, signal="l1ca,e1", start=START).sky
    navigation = NavigationFile(built_in.ephemerides, built_in.ionosphere)
    sky = ordinary_sky(rate_hz=2.5e6, position=tokyo, navigation=navigation, start=START)
    last = navigate(sky, true_records(sky, 24), 24)[-1]
    assert last.systems["J"] >= 3 and error_m(last, tokyo) < 1
    found = Acquisition(rate_hz=2.5e6, elements=4, device="cpu").search(sky.read(50_000))
    assert {each.satellite_id for each in found} == in_view(sky)


@pytest.mark.parametrize("name", ["e1", "b1c", "e5a"])
def test_all_codes_are_balanced_and_unlike(name):
    signal = SIGNALS[name]
    codes = np.array([each.code(prn) for prn in signal.prns for each in signal.components], float)
    likeness = codes @ codes.T / signal.code_chips - np.eye(len(codes))
    assert np.abs(likeness).max() < 0.06 and np.abs(codes.mean(axis=1)).max() < 0.02
