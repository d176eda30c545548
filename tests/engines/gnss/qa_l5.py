"""GPS L5: codes, CNAV, tracking and position."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from support import HERE, error_m, locked, manifest_case, receive, rms
from truth import assistance, errors, in_view, navigate, track, true_records
from widelane import InputError
from widelane.gnss import L5, Acquisition, Jammer, Receiver, Simulator
from widelane.gnss.messages import cnav
from widelane.gnss.messages.cnav_framer import CnavFramer
from widelane.gnss.orbits.ephemeris import Orbits
from widelane.gnss.orbits.time import WEEK_S, gps_seconds

START = datetime.fromisoformat("2026-06-01T12:00:05Z")  # a second before message 30


def simulator(**settings):
    return Simulator(
        **{"rate_hz": 20e6, "position": HERE, "signal": "l5", "start": START} | settings
    )


def test_codes_start_as_the_standard_says():
    # IS-GPS-705, table 3-Ia gives XB's first state, last chip first; XA starts with ones.
    states = {1: ("0101011100100", "1001011001100"), 2: ("1100000110101", "0100011110110")}
    for prn, (i5, q5) in states.items():
        for code, state in zip(L5.codes(prn), (q5, i5)):
            assert "".join("01"[int(chip > 0)] for chip in code[:13]) == state[::-1]


def test_messages_keep_the_orbit_and_any_wrong_bit_shows():
    sky, gps_s = simulator().sky, gps_seconds(START)
    theirs = Orbits(simulator(signal="l1ca").sky.ephemerides).at(np.array(gps_s))
    ours = Orbits(sky.ephemerides).at(np.array(gps_s))
    assert np.abs(ours[0] - theirs[0]).max() < 0.1 and np.abs(ours[1] - theirs[1]).max() < 2**-31
    ephemeris = replace(sky.ephemerides[0], a_dot=2**-7, delta_n_dot=2**-45 * 3.1415926535898)
    sent = [
        cnav.write_message(int(gps_s) // 6 + i, ephemeris, sky.ionosphere, sky.leap)
        for i in range(4)
    ]
    messages = {message.id: message for message in map(cnav.read_message, sent)}
    decoded = cnav.read_ephemeris(ephemeris.prn, messages)
    assert vars(decoded) | {"extras": 0} == pytest.approx(vars(ephemeris) | {"extras": 0})
    assert cnav.read_leap_seconds(messages[33]).leap_s == 18
    assert not any(cnav.read_message(sent[0] ^ 1 << bit) for bit in range(300))
    later = replace(ephemeris, toe=ephemeris.toe + 300)
    messages[11] = cnav.read_message(cnav.write_message(2, later, sky.ionosphere, sky.leap))
    assert cnav.read_ephemeris(ephemeris.prn, messages) is None


@pytest.mark.parametrize(("step", "sign"), [(1000, 1), (37, -1), (19_000, 1)])
def test_the_framer_decodes_at_27_dbhz(step, sign):
    first_ms, count = 1000 * int(gps_seconds(START)) + 13, 26_000
    signs = simulator().sky.symbols(first_ms, count, [0])[1, 0]
    signs = signs * L5.data.secondary_signs(1, first_ms + np.arange(count))
    prompts = sign * 0.71 * signs + np.random.default_rng(0).normal(0, 0.71, count)
    framer = CnavFramer(L5, simulator().sky.prns[0], first_period=13)
    found = [m for first in range(0, count, step) for m in framer.process(prompts[first:][:step])]
    assert [message.id for message in found] == [30, 10, 11, 33]
    assert framer.transmit_ms(13) == first_ms % (1000 * WEEK_S)


@pytest.mark.parametrize("taps", [1, pytest.param(5, marks=pytest.mark.slow)])
def test_the_pilot_is_tracked_without_a_half_cycle_doubt(device, taps):
    sky = simulator(jammers=[Jammer("noise", 55, 40, 10, 0.05)], satellites=6)
    bank, records = track(sky, 0.45, taps=taps, device=device, prns=in_view(sky))
    assert [s.prn for s in bank.satellites() if s.locked] == [s.prn for s in sky.satellites]
    first = sky.positions_m[0] * sky.signals.carrier_hz / 299_792_458
    for satellite in sky.satellites:
        code_m, cycles = errors(sky, records, satellite.prn, 0.3)
        az, el = np.radians([satellite.azimuth_deg, satellite.elevation_deg])
        cycles -= np.cos(el) * (first[0] * np.sin(az) + first[1] * np.cos(az))
        assert rms(code_m) < 0.7 and abs((cycles.mean() + 0.5) % 1 - 0.5) < 0.05
        own = records[records["prn"] == satellite.prn][-200:]
        assert np.abs(own["data"].real).mean() == pytest.approx(own["beam"][:, 1].real.mean(), 0.1)


def check_l5_fixes(fixes):
    print(f"first fix at {fixes[0].time_s} s; {rms([error_m(fix) for fix in fixes]):.2f} m RMS")
    assert max(map(error_m, fixes)) < 3 and fixes[0].satellites == 8
    assert abs((fixes[0].utc - START).total_seconds() - fixes[0].time_s) < 1e-4
    assert np.abs(fixes[-1].velocity_enu_mps).max() < 0.2
    assert fixes[-1].clock_drift == pytest.approx(5e-7, abs=1e-9)


def test_cnav_alone_gives_a_fix():
    sky = simulator(satellites=8)
    fixes = navigate(sky, true_records(sky, 23.2, clock_drift=5e-7), 23.2)
    assert [fix.time_s for fix in fixes] == [20, 21, 22, 23]
    check_l5_fixes(fixes)


@pytest.mark.slow
def test_l5_samples_give_a_fix(device):
    """The orbits are given, and the time comes from the first words of a message."""
    sky = simulator(rate_hz=12.5e6, array=1, satellites=8, clock_drift=5e-7)
    l1 = simulator(signal="l1ca", satellites=8)  # A navigation file has the group delays of L1.
    settings = {"signal": "l5", "start": START, "navigation": assistance(l1), "device": device}
    fixes, _ = receive(sky.pieces(round(4.2 * 12.5e6)), rate_hz=12.5e6, elements=1, **settings)
    assert len(fixes) >= 2
    check_l5_fixes(fixes)


@pytest.mark.slow
def test_real_satellites(device, data):
    case = manifest_case(data, "jrc_l1_l5")
    words = np.fromfile(next(data.rglob("150408_125245_UTC.dat")), "<u2")[125_000:]
    signs = 1 - 2 * (words[:, None] >> np.arange(11, -1, -1) & 1).astype(np.float32)
    samples = signs.reshape(-1).view(np.complex64).conj()
    samples *= np.exp(-2j * np.pi * 121_875 / 30e6 * np.arange(len(samples)))
    settings = {"rate_hz": 30e6, "elements": 1, "signal": "l5", "device": device}
    found = {each.prn: each for each in Acquisition(**settings).search([samples])}
    expected = {1: (-500, 6914.8), 3: (1500, 4433.7), 9: (-1500, 8213.7), 30: (500, 5221.7)}
    print(case["id"], found)
    assert found.keys() == {*expected, 193}
    for prn, (doppler_hz, chips) in expected.items():
        assert found[prn].doppler_hz == pytest.approx(doppler_hz, abs=300)
        assert found[prn].code_phase_chips == pytest.approx(chips, abs=0.7)
    assert locked(receive([[samples]], **settings)[1][-1]) == found.keys()


def test_refusals():
    with pytest.raises(InputError, match=r"from 12\.276 to 100 Msps"):
        Receiver(rate_hz=10e6, elements=1, signal="l5")
    with pytest.raises(InputError, match="signal"):
        Receiver(rate_hz=20e6, elements=1, signal="l2c")
