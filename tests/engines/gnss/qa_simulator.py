import numpy as np
import pytest

from support import HERE, as_complex, code_error_chips, rms
from widelane import InputError
from widelane.array.geometry import arrival_delays_s
from widelane.gnss import (
    JAMMER_KINDS,
    L1CA,
    Acquisition,
    Jammer,
    Position,
    Simulator,
    read_navigation,
)


def simulator(**settings):
    return Simulator(**{"rate_hz": 4e6, "position": HERE, "device": "cpu", **settings})


def test_twelve_satellites_anywhere():
    rng = np.random.default_rng(0)
    for seed, (lat, lon) in enumerate(
        [(90, 0), (-90, 0), *rng.uniform([-90, -180], [90, 180], (10, 2))]
    ):
        satellites = simulator(position=Position(lat, lon, 0), seed=seed).satellites
        assert len({s.prn for s in satellites}) == 12
        assert all(s.elevation_deg > 10 and abs(s.doppler_hz) < 5000 for s in satellites)


def test_samples_do_not_depend_on_how_they_are_read():
    settings = {"jammers": [Jammer(kind, 30, 10, 10, 0.01) for kind in JAMMER_KINDS]}
    pieces = simulator(threads=2, **settings)
    joined = np.concatenate([pieces.read(n) for n in (1, 199_999, 0, 100_001)], axis=1)
    np.testing.assert_array_equal(joined, simulator(**settings).read(300_001))


@pytest.mark.gpu
def test_the_gpu_makes_the_same_samples():
    settings = {"jammers": [Jammer(kind, 40, 10, 10, 0.01) for kind in JAMMER_KINDS]}
    cpu, gpu = (simulator(device=device, **settings).read(500_000) for device in ("cpu", "cuda"))
    assert np.abs(cpu - gpu).max() <= 1 and np.mean(cpu != gpu) < 0.02


@pytest.mark.parametrize("kind", JAMMER_KINDS)
def test_jammer_power_timing_and_wideband_delay(kind):
    array = np.array([[0, 0, 0], [30, 0, 0]])
    jammer = Jammer(kind, 70, 80, 10, start_s=0.01, stop_s=0.14)
    settings = {"array": array, "rate_hz": 10e6, "noise_counts": 10, "delay_errors_s": [0, 7e-9]}
    jammed, clean = (simulator(jammers=j, **settings).read(1_500_000) for j in ([jammer], []))
    x = as_complex(jammed - clean)
    assert not x[:, :100_000].any() and not x[:, 1_400_100:].any()
    js_db = 20 * np.log10(rms(x[:, 100_000:1_400_000]) / 10) + 70 - 45
    assert js_db == pytest.approx(70, abs=0.25)

    arrival_s = arrival_delays_s(array, 80, 10)[1]
    frequency_hz = np.fft.fftfreq(x.shape[1], 1 / 10e6)
    delay = np.exp(-2j * np.pi * (L1CA.carrier_hz * arrival_s + frequency_hz * (arrival_s + 7e-9)))
    first, second = np.fft.fft(x)
    assert rms(second - first * delay) < 2e-3 * rms(first)


def test_element_errors_reach_the_satellites():
    def detections(**errors):
        samples = simulator(array=2, satellites=1, cn0_dbhz=60, **errors).read(160_000)
        both = Acquisition(rate_hz=4e6, elements=2, device="cpu").search(samples)
        (second,) = Acquisition(rate_hz=4e6, elements=1, device="cpu").search(samples[1:])
        return [d.steering[1] / d.steering[0] for d in both], second.code_phase_chips

    (ratio,), code_phase = detections()
    (changed,), _ = detections(gain_errors_db=[0, -6], phase_errors_deg=[0, 50])
    assert changed / ratio == pytest.approx(0.5 * np.exp(1j * np.radians(50)), abs=0.03)
    assert detections(delay_errors_s=[0, 2e-6])[1] - code_phase == pytest.approx(2.046, abs=0.05)


def test_the_converter_clips():
    samples = simulator(adc_bits=8, noise_counts=20, jammers=[Jammer("cw", 50, 0, 0)]).read(10_000)
    assert (samples.min(), samples.max()) == (-128, 127)
    automatic = simulator(adc_bits=14, jammers=[Jammer("noise", 70, 0, 0)]).read(100_000)
    assert 3000 < np.abs(automatic).max() < 8191


def test_orbits_from_a_rinex_file(data):
    sky = simulator(navigation=read_navigation(data / "brdc0010.22n"))
    assert sky.start.year == 2022 and 7 <= len(sky.satellites) <= 14
    found = Acquisition(rate_hz=4e6, elements=4, device="cpu").search(sky.read(80_000))
    assert [d.prn for d in found] == [s.prn for s in sky.satellites]
    assert all(
        code_error_chips(d.code_phase_chips, s.code_phase_chips) < 0.1
        for d, s in zip(found, sky.satellites)
    )
    with pytest.raises(InputError, match="no satellite in view"):
        simulator(
            navigation=read_navigation(data / "brdc0010.22n"), start=sky.start.replace(year=2023)
        )
