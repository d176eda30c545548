"""RTCM 3, as pyrtcm reads it."""

import io
import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from pyrtcm import ERR_RAISE, RTCMReader

from support import HERE
from truth import LIGHT_MPS, assistance
from widelane.gnss import SIGNALS, Observation, Position, RtcmEncoder, Simulator, System
from widelane.gnss.orbits.time import WEEK_MS, WEEK_S, gps_seconds

TOKYO = Position(35.7, 139.7, 50)
SKY = Simulator(rate_hz=4e6, position=TOKYO, signal="l1ca,e1,b1c", device="cpu")
START_MS = round(1000 * gps_seconds(SKY.start))
SYSTEMS = {"107": "G", "109": "E", "111": "J", "112": "C"}
SENT = {"G": ("l1ca", "l5"), "J": ("l1ca", "l5"), "E": ("e1", "e5a"), "C": ("b1c",)}
LIGHT_MS_M = LIGHT_MPS / 1000


def parse(stream):
    read = list(RTCMReader(io.BytesIO(stream), quitonerror=ERR_RAISE))
    assert b"".join(raw for raw, _ in read) == stream
    return [message for _, message in read]


def cells(messages):
    """Range and phase in metres, rate, lock indicator, half-cycle flag and C/N0, by signal."""
    found = {}
    for message in (each for each in messages if each.ismsm):

        def column(name, count, message=message):
            return [getattr(message, f"{name}_{n + 1:02d}") for n in range(count)]

        rough = zip(*(column(name, message.NSat) for name in ("DF397", "DF398", "DF399")))
        rough = dict(zip(column("PRN", message.NSat), rough))
        names = "CELLPRN CELLSIG DF405 DF406 DF404 DF407 DF420 DF408".split()  # noqa: SIM905
        for prn, code, fine, phase, rate, *rest in zip(*(column(n, message.NCell) for n in names)):
            whole_ms, part_ms, rough_mps = rough[prn]
            range_m, phase_m = (LIGHT_MS_M * (whole_ms + part_ms + ms) for ms in (fine, phase))
            phase_m = math.nan if phase == -(2.0**-8) else phase_m
            key = SYSTEMS[message.identity[:3]], int(prn), code
            found[key] = range_m, phase_m, rough_mps + rate, *rest
    return found


def wavelength_m(seen):
    return LIGHT_MPS / SIGNALS[seen.signal].carrier_hz


def key_of(seen):
    return seen.system, seen.prn, SIGNALS[seen.signal].rinex_code


def observed(seed, satellites=None, l5_delay_m=9.0):
    rng, seen = np.random.default_rng(seed), []
    for system, prn in satellites or [each.satellite_id for each in assistance(SKY).ephemerides]:
        range_m, rate_mps = rng.uniform(19e6, 41e6), rng.uniform(-3000, 3000)
        for band, signal in enumerate(SENT[system]):
            own_m, length_m = range_m + band * l5_delay_m, LIGHT_MPS / SIGNALS[signal].carrier_hz
            if rng.random() < 0.9:
                seen.append(
                    Observation(
                        system=System(system),
                        prn=prn,
                        signal=signal,
                        pseudorange_m=own_m,
                        doppler_hz=-(rate_mps + rng.normal(0, 0.1)) / length_m,
                        carrier_cycles=(own_m + rng.uniform(-200, 200)) / length_m,
                        cn0_dbhz=rng.uniform(15, 58),
                        lock_s=rng.choice([0, 10 ** rng.uniform(-2, 5)], p=[0.1, 0.9]),
                        half_cycle_resolved=bool(rng.random() < 0.8),
                    )
                )
    return seen


def lock_ms(indicator):
    """The least time that it stands for."""
    doublings = max(indicator // 32 - 1, 0)
    return (indicator - 32 * doublings) << doublings


@pytest.mark.parametrize(
    ("seed", "satellites", "l5_delay_m"),
    [
        *((seed, None, 9) for seed in range(4)),
        (4, None, 3000),  # the bands have radios of their own
        (5, [("E", prn) for prn in range(1, 37)] + [("C", 63), ("J", 202)], 9),
    ],
)
def test_observations_come_back(seed, satellites, l5_delay_m):
    seen = observed(seed, satellites, l5_delay_m)
    messages = parse(RtcmEncoder(station_id=77).encode(START_MS, TOKYO, seen))
    found = cells(messages)
    assert found.keys() == set(map(key_of, seen)) and {each.DF003 for each in messages} == {77}
    for each in seen:
        range_m, phase_m, rate_mps, lock, is_half, cn0_dbhz = found[key_of(each)]
        assert range_m == pytest.approx(each.pseudorange_m, abs=3e-4)
        assert rate_mps == pytest.approx(-each.doppler_hz * wavelength_m(each), abs=1e-4)
        assert cn0_dbhz == pytest.approx(each.cn0_dbhz, abs=0.04)
        assert is_half != each.half_cycle_resolved
        true_ms = min(round(1000 * each.lock_s), 2**26)
        assert 0.96 * true_ms <= lock_ms(lock) <= true_ms
        true_m = each.carrier_cycles * wavelength_m(each) if each.lock_s else math.nan
        assert phase_m == pytest.approx(true_m, abs=1e-4, nan_ok=True)
    epochs = [each for each in messages if each.ismsm]
    assert [each.DF393 for each in epochs] == [1] * (len(epochs) - 1) + [0]
    if satellites is None and l5_delay_m < 100:
        gps, galileo, qzss, beidou = epochs
        assert {gps.DF004, galileo.DF248, qzss.DF428, beidou.DF427 + 14_000} == {START_MS % WEEK_MS}


def test_a_phase_that_drifts_from_its_code_is_brought_back_with_a_loss_of_lock():
    encoder, first, slips = RtcmEncoder(), observed(0, [("G", 5)])[0], 0
    last_cycles, last_lock = 0, 0
    for second in range(40):
        seen = replace(first, carrier_cycles=first.carrier_cycles + 500 * second, lock_s=9 + second)
        found = cells(parse(encoder.encode(START_MS + 1000 * second, TOKYO, [seen])))
        _, phase_m, _, lock, *_ = found[key_of(seen)]
        cycles = seen.carrier_cycles - phase_m / wavelength_m(seen)
        has_slipped = round(cycles) != last_cycles
        assert cycles == pytest.approx(round(cycles), abs=1e-3) and has_slipped == (
            lock < last_lock
        )
        last_cycles, last_lock, slips = round(cycles), lock, slips + has_slipped
    assert slips == 4


def test_orbits_and_the_station_are_repeated_for_a_late_rover():
    encoder, seen, orbits = RtcmEncoder(), observed(0), assistance(SKY)
    assert encoder.encode(START_MS - 1000, None, seen, orbits) == b""
    assert encoder.encode(START_MS - 500, TOKYO, seen) == b""
    epochs = [encoder.encode(START_MS + 1000 * second, TOKYO, seen) for second in range(90)]
    heard = {each.satellite_id for each in seen}
    counts = Counter(each.system for each in orbits.ephemerides if each.satellite_id in heard)
    expected = {"1019": counts["G"], "1044": counts["J"], "1046": counts["E"]}
    for stream, stations in ((epochs[:1], 1), (epochs[60:], 6)):
        got = Counter(each.identity for each in parse(b"".join(stream)) if not each.ismsm)
        assert got == expected | {"1005": stations, "1033": stations}
    assert max(map(len, epochs[1:])) < len(epochs[0]) / 2


def test_ephemerides_have_their_fields():
    by_system = {each.system: each for each in assistance(SKY).ephemerides}
    galileo = replace(by_system["E"], health=0b10_1_11_0_01_1, bgd_e5a=2**-30, tgd=-(2**-29))
    sent = [by_system["G"], by_system["J"], galileo, replace(galileo, message="FNAV")]
    seen = observed(1, [each.satellite_id for each in sent[:3]] * 2)
    stream = RtcmEncoder().encode(START_MS, TOKYO, seen, replace(assistance(SKY), ephemerides=sent))
    gps, qzss, inav, fnav = (m for m in parse(stream) if m.identity[:3] in ("101", "104"))
    week = sent[0].toe // WEEK_S
    assert (sent[0].prn, week % 1024, sent[0].toe % WEEK_S) == (gps.DF009, gps.DF076, gps.DF093)
    assert (sent[0].sqrt_a, sent[0].af0, sent[0].tgd) == (gps.DF092, gps.DF084, gps.DF101)
    assert (sent[1].prn, sent[1].e, sent[1].iodc) == (qzss.DF429 + 192, qzss.DF439, qzss.DF456)
    assert (week, 2**-30, -(2**-29)) == (inav.DF289 + 1024, inav.DF312, inav.DF313)
    assert (inav.DF316, inav.DF317, inav.DF287, inav.DF288) == (2, 1, 1, 1)
    assert (fnav.identity, fnav.DF314, fnav.DF315) == ("1045", 3, 0)


def stations(encoder, offsets_m):
    """Each second's position in message 1005, east, north and up of HERE, and then flush()'s."""
    places = [Position.from_ecef(HERE.ecef_m() + each @ HERE.enu_axes()) for each in offsets_m]
    epochs = [encoder.encode(START_MS + 1000 * n, place, []) for n, place in enumerate(places)]
    return {
        second: HERE.enu_axes() @ ([m.DF025, m.DF026, m.DF027] - HERE.ecef_m())
        for second, stream in enumerate([*epochs, encoder.flush()])
        for m in parse(stream)
        if m.identity == "1005"
    }


NOISE_M = np.random.default_rng(0).normal(0, 3, (100, 3))


@pytest.mark.parametrize(
    ("survey_s", "first_s", "fixes"), [(0, 0, 1), (60, 60, 61), (999, 100, 100)]
)
def test_a_survey_gives_one_position_that_then_stays(survey_s, first_s, fixes):
    sent = stations(RtcmEncoder(survey_s=survey_s), NOISE_M)
    assert min(sent) == first_s
    assert np.abs(list(sent.values()) - NOISE_M[:fixes].mean(axis=0)).max() < 1e-4


def test_a_station_that_is_moved_surveys_again_but_one_bad_fix_is_passed_over(caplog):
    offsets_m = NOISE_M + np.outer(np.arange(100) >= 40, [500, 0, 0])
    offsets_m[5] += 900
    sent = stations(RtcmEncoder(survey_s=20), offsets_m)
    assert list(sent)[:6] == [20, 25, 30, 35, 40, 64] and "has moved" in caplog.text
    assert np.linalg.norm(sent[40]) < 2 and np.linalg.norm(sent[64] - [500, 0, 0]) < 2
