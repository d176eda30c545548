import numpy as np
import pytest

from support import BALANCED, as_complex, code_error_chips, complex_noise, ordinary_sky
from widelane import InputError
from widelane.gnss import JAMMER_KINDS, Acquisition, Jammer


def search(device, *, change=lambda samples: samples, max_doppler_hz=5000, **settings):
    """Every detection is checked against the truth; returns the PRNs missed."""
    sky = ordinary_sky(**{"rate_hz": 4e6} | settings)
    acquisition = Acquisition(
        rate_hz=sky.rate_hz, elements=sky.elements, max_doppler_hz=max_doppler_hz, device=device
    )
    truth = {s.prn: s for s in sky.satellites}
    for found in acquisition.search(change(sky.read(acquisition.samples))):
        satellite = truth.pop(found.prn)
        assert abs(found.doppler_hz - satellite.doppler_hz) < 25
        assert code_error_chips(found.code_phase_chips, satellite.code_phase_chips) < 0.2
    return sorted(truth)


@pytest.mark.parametrize(
    ("rate_hz", "elements"), [(2.046e6, 1), (2.0481e6, 2), (5.714285e6, 3), (50e6, 4), (4e6, 24)]
)
def test_rates_and_sizes(device, rate_hz, elements):
    assert search(device, rate_hz=rate_hz, array=elements, seed=elements) == []


@pytest.mark.parametrize("js_db", [25, 40, 60, 85])
@pytest.mark.parametrize("kind", JAMMER_KINDS)
def test_cold_start_under_each_jammer(device, kind, js_db):
    radio = BALANCED if js_db > 60 else {}
    assert len(search(device, jammers=[Jammer(kind, js_db, 20, 5)], adc_bits=16, **radio)) <= 1


def test_cold_start_under_three_jammers(device):
    jammers = [Jammer("noise", 60, 20, 5), Jammer("cdma", 50, 140, 0), Jammer("chirp", 55, 260, 8)]
    assert len(search(device, jammers=jammers)) <= 6


@pytest.mark.parametrize("kind", ["cdma", "cw", "chirp"])
@pytest.mark.parametrize("js_db", [20, 30, 40, 60])
def test_one_jammed_antenna_reports_no_false_satellite(device, kind, js_db):
    missed = search(device, array=1, jammers=[Jammer(kind, js_db, 0, 0)], seed=js_db)
    if js_db == 60:
        assert len(missed) == (0 if kind in ("cw", "chirp") else 12)


def test_weak_satellites_beside_a_strong_one(device):
    assert search(device, cn0_dbhz=[53] + [36] * 11) == []


def test_a_large_oscillator_error(device):
    assert search(device, array=1, clock_drift=3e-5, max_doppler_hz=53e3) == []


@pytest.mark.parametrize("scale", [1e-9, 1e6])
def test_dead_duplicated_and_unequal_elements(device, scale):
    def change(samples):
        x = as_complex(samples) * np.float32(scale)
        x[0], x[3], x[4] = 0, x[2], x[4] / 30
        x[1, 1000] = np.nan
        return x

    assert len(search(device, array=6, change=change, jammers=[Jammer("noise", 45, 20, 5)])) <= 1


def test_noise_and_silence_hold_no_satellite(device):
    acquisition = Acquisition(rate_hz=4e6, elements=2, device=device)
    for samples in (
        complex_noise(0, 2, 160_000),
        np.zeros((2, 160_000), np.complex64),
        complex_noise(1, 2, 4000),
    ):
        assert acquisition.search(samples) == []
    with pytest.raises(InputError, match="less than one code period"):
        acquisition.search(complex_noise(0, 2, 3000))
