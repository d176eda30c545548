"""Wideband, pulsed and moving jammers on mismatched channels."""

import numpy as np
import pytest

from support import HERE, locked, receive, rms
from truth import DELAYS_S, LIGHT_MPS, PHASES_DEG, angle_deg, errors, in_view, track
from widelane import InputError
from widelane.dsp.filters import lowpass
from widelane.gnss import Jammer, Receiver, Simulator


def mismatched(jammers, rate_hz=20e6, **settings):
    errors = {"delay_errors_s": DELAYS_S, "phase_errors_deg": PHASES_DEG, "adc_bits": 14}
    return Simulator(rate_hz=rate_hz, position=HERE, jammers=jammers, **errors | settings)


def pair(js_db, start_s=0.0):
    return [Jammer("noise", js_db, 40, 10, start_s), Jammer("noise", js_db, 200, 25, start_s)]


def sixth_best(bank):
    return sorted([0] * 6 + [s.cn0_dbhz for s in bank.satellites() if s.locked])[-6]


@pytest.mark.slow
def test_two_jammers_at_85_db_bias_neither_code_nor_carrier(device):
    sky = mismatched(pair(85, 1.6003))
    bank, records = track(sky, 3.5, in_view(sky), taps=5, device=device)
    strong = [s.prn for s in bank.satellites() if s.locked and s.cn0_dbhz >= 40]
    code_m, cycles = zip(*(errors(sky, records, prn, 1.0) for prn in strong))
    bias_m = np.array([each[-40:].mean() for each in code_m]) - np.mean(DELAYS_S) * LIGHT_MPS
    moved = [each[-40:].mean() - each[:25].mean() for each in cycles]
    print(
        f"{len(strong)} at 40 dB-Hz; code {rms(bias_m):.2f} m RMS; carrier {rms(moved):.3f} cycle"
    )
    assert len(strong) >= 9 and sixth_best(bank) > 47
    assert rms(bias_m) < 1 and np.abs(moved).max() < 0.02
    delays_s = bank.filter.alignment.delays / sky.rate_hz
    assert delays_s == pytest.approx(DELAYS_S - np.mean(DELAYS_S), abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"taps": 5}])
def test_jammers_that_bury_each_element_are_no_spoofer(caplog, settings):
    """An element's C/N0 falls below 0 dB-Hz. Were it taken as 0, the signals would seem louder."""
    sky = mismatched(pair(88, 2.0003), rate_hz=10e6)
    _, statuses = receive(sky.pieces(40_000_000), rate_hz=10e6, **settings)
    held = [each for each in statuses[-1].satellites if each.locked]
    assert len(held) >= 9 and np.median([each.best_element_dbhz for each in held]) < -6
    assert "spoofer" not in caplog.text


def test_a_cold_start_at_70_db_needs_the_taps(device):
    for taps, is_enough in ((5, True), (1, False)):
        sky = mismatched(pair(70))
        cn0_dbhz = sixth_best(track(sky, 0.2, in_view(sky), taps=taps, device=device)[0])
        assert cn0_dbhz > 47 if is_enough else cn0_dbhz < 40


def test_taps_cost_nothing_behind_a_narrow_front_end():
    wide = Simulator(rate_hz=20e6, position=HERE).read(4_000_000).astype(np.float32)
    taps = lowpass(0.06, 40)
    narrow = np.apply_along_axis(np.convolve, 1, 8 * wide, taps, "same").round().astype(np.int16)
    one, five = (receive([narrow], rate_hz=20e6, taps=n)[1][-1] for n in (1, 5))
    assert locked(one) == locked(five) and len(locked(one)) == 12
    assert max(a.cn0_dbhz - b.cn0_dbhz for a, b in zip(one.satellites, five.satellites)) < 0.5


def test_blanking_saves_a_single_antenna(device):
    sky = Simulator(rate_hz=4e6, position=HERE, array=1, jammers=[Jammer("pulsed", 60, 0, 5)])
    samples, settings = sky.read(2_200_000), {"rate_hz": 4e6, "elements": 1, "device": device}
    last = receive([samples], blanking=True, **settings)[1][-1]
    assert len(locked(last)) == 12 and last.blanked == pytest.approx(0.125, abs=0.02)
    assert min(s.cn0_dbhz for s in last.satellites) > 42
    assert not locked(receive([samples], taps=1, **settings)[1][-1])


@pytest.mark.parametrize("taps", [1, pytest.param(5, marks=pytest.mark.slow)])
def test_a_jammer_that_moves_and_switches_costs_no_slip(device, taps):
    moving = {"azimuth_rate_dps": 9.0, "elevation_rate_dps": 6.0}
    jammers = [
        Jammer("noise", 60, 100, 30, 0.7002, 2.2007, **moving),
        Jammer("chirp", 60, 114, 39, 2.5005, 2.6009),
        Jammer("noise", 60, 114, 39, 2.6504, 3.5, **moving),
    ]
    sky = mismatched(jammers, 4e6, delay_errors_s=DELAYS_S if taps > 1 else 0)
    _, records = track(sky, 4, in_view(sky), taps=taps, device=device)
    places = [j.direction_deg(t) for j in jammers for t in (j.start_s, j.stop_s)]
    far = [
        s.prn
        for s in sky.satellites
        if min(angle_deg((s.azimuth_deg, s.elevation_deg), place) for place in places) >= 30
    ]
    worst = max(np.ptp(errors(sky, records, prn, 0.5)[1]) for prn in far)
    print(f"{len(far)} satellites; the carrier error spans {worst:.3f} cycle at most")
    assert len(far) >= 9 and worst < 0.1
    assert records["locked"][np.isin(records["prn"], far) & (records["period"] > 300)].all()


def test_chunking_and_threads_change_nothing(device):
    samples = mismatched(pair(60, 0.3), 4e6).read(4_400_123)
    settings = {"rate_hz": 4e6, "taps": 5, "device": device}
    whole = receive([samples], **settings)[1]
    parts = receive(np.split(samples, [3, 4001, 1_999_999, 3_000_001], 1), threads=2, **settings)[1]
    assert len(locked(whole[-1])) >= 10 and repr(whole) == repr(parts)


@pytest.mark.parametrize(
    ("bits", "counts", "clips"), [(12, 900, True), (12, 300, False), (2, 1.5, False)]
)
@pytest.mark.parametrize("sc16", [True, False])
def test_clipping_gives_a_warning(caplog, bits, counts, clips, sc16):
    samples = Simulator(rate_hz=4e6, position=HERE, adc_bits=bits, noise_counts=counts).read(9000)
    samples = samples if sc16 else (samples / np.float32(2047)).view(np.complex64)[..., 0]
    last = receive([samples], rate_hz=4e6)[1][-1]
    assert ("ADC clips" in caplog.text) == clips
    assert last.clipped == pytest.approx(0.0015 * clips, abs=0.001 * clips)


@pytest.mark.parametrize(
    ("elements", "taps", "cause"), [(4, -1, "taps"), (4, 16, "taps"), (24, 6, "5 taps at most")]
)
def test_refusals(elements, taps, cause):
    with pytest.raises(InputError, match=cause):
        Receiver(rate_hz=4e6, elements=elements, taps=taps)
