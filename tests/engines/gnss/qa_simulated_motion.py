"""The simulator's moving array and noisy clock, against arithmetic that does not use them."""

import numpy as np
import pytest

from support import HERE, as_complex, rms
from widelane.array.geometry import LIGHT_MPS, steering_vectors
from widelane.gnss import L1CA, Echo, Jammer, Oscillator, Position, Simulator, Turn
from widelane.gnss.orbits.ephemeris import Orbits
from widelane.gnss.orbits.paths import trace_paths
from widelane.gnss.orbits.time import gps_seconds

RATE_HZ, PER_MS = 2.048e6, 2048
TCXO = Oscillator(h0=2e-19, h_minus2=2e-20)


def simulator(**settings):
    return Simulator(**{"rate_hz": RATE_HZ, "position": HERE, "device": "cpu", **settings})


def signal_alone(seconds, **settings):
    """One satellite without its noise, which is the same in a run where it is too weak to show."""
    strong, weak = (
        simulator(satellites=1, cn0_dbhz=cn0_dbhz, noise_counts=100, **settings)
        for cn0_dbhz in (95, -50)
    )
    count = round(seconds * RATE_HZ)
    return strong, as_complex(strong.read(count) - weak.read(count))


def jammer_alone(jammer, seconds, **settings):
    jammed, clean = (simulator(jammers=j, noise_counts=10, **settings) for j in ([jammer], []))
    count = round(seconds * RATE_HZ)
    return jammed, as_complex(jammed.read(count) - clean.read(count))


@pytest.mark.parametrize("where", [HERE, Position(-70, 179.99, 9000), Position(89.9, 0, 0)])
@pytest.mark.parametrize(("speed_mps", "rate_dps"), [(500, 4.5), (25, -90)])
def test_a_turn_has_its_speed_height_and_acceleration(where, speed_mps, rate_dps):
    sky = simulator(position=where, path=Turn(speed_mps, rate_dps, 10, 30, stop_s=30))
    assert np.linalg.norm(where.offset_enu_m(sky.truth(0).position)) < 1e-6
    assert sky.truth(0).heading_deg == pytest.approx(30)
    for time_s, is_turning in ((5, False), (10.2, True), (23, True), (40, False)):
        before, now, after = (sky.truth(time_s + step_s) for step_s in (-0.01, 0, 0.01))
        back_m, on_m = (now.position.offset_enu_m(each.position) for each in (before, after))
        east, north, up = now.velocity_enu_mps
        assert now.position.height_m == pytest.approx(where.height_m, abs=1e-3)
        assert (np.hypot(east, north), up) == pytest.approx((speed_mps, 0), abs=0.01)
        assert (on_m - back_m) / 0.02 == pytest.approx(now.velocity_enu_mps, abs=0.01)
        assert np.degrees(np.arctan2(east, north)) % 360 == pytest.approx(now.heading_deg, abs=0.01)
        to_the_right = np.array([north, -east, 0]) / speed_mps
        expected = speed_mps * np.radians(rate_dps) * is_turning
        assert (on_m + back_m) @ to_the_right / 0.01**2 == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("turn", [Turn(500, 4.5, 0.7, 200), Turn(25, -90, 0.33, 10)])
def test_code_and_carrier_follow_the_path_and_the_clock(turn):
    sky, (x,) = signal_alone(1.5, array=1, path=turn, oscillator=TCXO, clock_drift=2e-5)
    orbits, code = Orbits(sky.sky.ephemerides), L1CA.code(sky.satellites[0].prn)
    for first in range(0, len(x) - PER_MS, 37 * PER_MS):
        delays_s = []
        for time_s in (first / RATE_HZ, (first + PER_MS) / RATE_HZ):
            truth = sky.truth(time_s)
            gps_s = np.array([gps_seconds(sky.start) + time_s - truth.clock_offset_s])
            paths = trace_paths(orbits, truth.position, gps_s, sky.sky.ionosphere, L1CA)
            delays_s.append(np.ravel(paths[:2]) + truth.clock_offset_s)
        code_s, carrier_s = np.linspace(*delays_s, PER_MS, endpoint=False).T
        wiped = x[first : first + PER_MS] * np.exp(2j * np.pi * L1CA.carrier_hz * carrier_s)
        assert abs(np.angle(np.sum(wiped**2))) / 2 < 0.02  # 0.6 mm
        chips = ((first + np.arange(PER_MS)) / RATE_HZ - code_s) * L1CA.chip_rate_hz
        # A sample's sign is that of the chip at its middle, unless a data bit changes.
        agrees = np.sign(wiped.real) == code[np.floor(chips).astype(int) % len(code)]
        is_clear = np.abs((chips + 0.5) % 1 - 0.5) > 0.005  # 1.5 m from a chip's edge
        assert np.count_nonzero(np.diff(agrees[is_clear])) <= 1


def test_satellites_turn_with_the_array():
    sky, x = signal_alone(0.3, path=Turn(25, 90, 0.1, 40))
    (satellite,), blocks = sky.satellites, x.reshape(4, -1, PER_MS)
    measured = np.sum(blocks * blocks[0].conj(), axis=2) / np.sum(np.abs(blocks[0]) ** 2, axis=1)
    heading_deg = 40 + 90 * np.maximum((np.arange(300) + 0.5) / 1000 - 0.1, 0)
    direction = satellite.azimuth_deg - heading_deg, satellite.elevation_deg
    expected = steering_vectors(sky.positions_m, *direction, carrier_hz=L1CA.carrier_hz).T
    np.testing.assert_allclose(measured, expected / expected[0], atol=5e-4)


def test_a_jammer_turns_smoothly_and_shares_the_motion_and_the_clock():
    jammer = Jammer("cw", 85, 70, 0, offset_hz=0)
    sky, x = jammer_alone(jammer, 0.3, path=Turn(25, 90, 0.1, 40), oscillator=TCXO)
    time_s = np.arange(x.shape[1]) / RATE_HZ
    azimuth_deg = 70 - 40 - 90 * np.maximum(time_s - 0.1, 0)
    expected = steering_vectors(sky.positions_m, azimuth_deg, 0, carrier_hz=L1CA.carrier_hz).T
    # Steps of a millisecond would leave 2e-3, and rounding leaves 1.2e-4.
    assert rms((x - x[0] * expected / expected[0])[:, 100:]) < 2e-4 * rms(x)

    towards = np.array([np.sin(np.radians(70)), np.cos(np.radians(70)), 0])
    truths = [sky.truth(ms / 1000) for ms in range(1, 299)]
    delays_s = [
        t.clock_offset_s - HERE.offset_enu_m(t.position) @ towards / LIGHT_MPS for t in truths
    ]
    left = (x[0] / expected[0])[PER_MS:-PER_MS:PER_MS]
    left *= np.exp(2j * np.pi * L1CA.carrier_hz * np.array(delays_s))
    assert np.abs(np.angle(left / left.mean())).max() < 0.02


@pytest.mark.parametrize(("h0", "h_minus2"), [(2e-19, 0), (0, 2e-20), (1e-21, 3e-20)])
def test_allan_deviation(h0, h_minus2):
    sky = simulator(oscillator=Oscillator(h0, h_minus2), seed=3)
    for tau_s in (0.01, 0.3):
        offsets_s = [sky.truth(step * tau_s).clock_offset_s for step in range(1500)]
        deviation = rms(np.diff(offsets_s, 2)) / tau_s / np.sqrt(2)
        expected = np.sqrt(h0 / (2 * tau_s) + 2 * np.pi**2 / 3 * h_minus2 * tau_s)
        assert deviation / expected == pytest.approx(1, abs=0.08)


MOVING = {
    "path": Turn(25, 90, 0.02),
    "oscillator": TCXO,
    "jammers": [Jammer("noise", 40, 10, 10), Jammer("cw", 40, 200, 5)],
    "echoes": [Echo(delay_m=100, gain_db=-3, azimuth_deg=50, elevation_deg=10)],
}


def test_samples_do_not_depend_on_reading_or_on_asking_for_the_truth():
    sky, pieces = simulator(threads=2, **MOVING), []
    for count in (1, 199_999, 100_001):
        pieces.append(sky.read(count))
        for time_s in range(9):
            sky.truth(time_s)
    np.testing.assert_array_equal(np.concatenate(pieces, axis=1), simulator(**MOVING).read(300_001))


@pytest.mark.gpu
def test_the_gpu_makes_the_same_motion():
    cpu, gpu = (simulator(device=device, **MOVING).read(500_000) for device in ("cpu", "cuda"))
    assert np.abs(cpu - gpu).max() <= 1 and np.mean(cpu != gpu) < 0.02
