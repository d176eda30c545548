"""Faults of cheap radios, and jammers that beams alone do not stop, all with no settings."""

import numpy as np
import pytest

from support import BALANCED, as_complex, complex_noise, locked, ordinary_sky, receive
from truth import follow, worst_errors
from widelane import InputError
from widelane.gnss import CorrelatorBank, Jammer, Receiver, Repairs
from widelane.gnss.frontend.excision import FRAME_SIZES, Excision, Excisor
from widelane.utc import parse_utc

START = parse_utc("2026-06-01T12:00:10")


def sky(**settings):
    return ordinary_sky(**{"rate_hz": 2.4e6, "start": START, "array": 1} | settings)


def prns(simulator):
    return {each.prn for each in simulator.satellites}


def mean_cn0_dbhz(status):
    return np.mean([each.cn0_dbhz for each in status.satellites if each.locked])


@pytest.mark.parametrize("ppm", [-30, 2.5, 12])
def test_a_plain_crystal(device, ppm):
    simulator = sky(clock_drift=ppm * 1e-6)
    fixes, statuses = follow(simulator, 3, device=device)
    assert locked(statuses[-1]) == prns(simulator) and worst_errors(simulator, fixes)[0] < 5
    assert fixes[-1].clock_drift == pytest.approx(ppm * 1e-6, abs=1e-8)


@pytest.mark.parametrize(("elements", "ppm"), [(1, 0), (4, 0), (1, 20)])
def test_an_inverted_spectrum(device, caplog, elements, ppm):
    simulator = sky(array=elements, clock_drift=ppm * 1e-6)
    fixes, statuses = follow(simulator, 4, change=lambda x: as_complex(x).conj(), device=device)
    position_m, velocity_mps = worst_errors(simulator, fixes)
    assert statuses[-1].spectrum_inverted and "spectrum is inverted" in caplog.text
    assert locked(statuses[-1]) == prns(simulator) and position_m < 5 and velocity_mps < 0.3


def test_a_tuner_that_is_off(device, caplog):
    simulator = sky()
    samples = as_complex(simulator.read(9_600_000))
    samples *= np.exp(2j * np.pi * 20e3 / 2.4e6 * np.arange(samples.shape[1])).astype(np.complex64)
    fixes, statuses = follow(sky(), 4, device=device)
    shifted = receive([samples], rate_hz=2.4e6, elements=1, device=device)[1][-1]
    assert fixes and locked(shifted) == prns(simulator) and "Hz off" in caplog.text
    assert mean_cn0_dbhz(shifted) > mean_cn0_dbhz(statuses[-1]) - 0.5


@pytest.mark.parametrize("js_db", [None, 40])
@pytest.mark.parametrize(
    "offsets", [(0, 1, 0, 0, 1), (0, 1312, 407, 5230, 2777), (24_000, 0, 0, 4800, 0)]
)
def test_channels_out_of_step(device, caplog, offsets, js_db):
    settings = {"array": 5, "jammers": [Jammer("noise", js_db, 100, 5)] if js_db else []}
    in_step = follow(sky(**settings), 1, device=device)[1][-1]
    assert in_step.sample_offsets is None
    simulator = sky(sample_offsets=offsets, **settings)
    fixes, statuses = follow(simulator, 3, device=device)
    assert statuses[-1].sample_offsets == list(offsets) and "put in step" in caplog.text
    assert worst_errors(simulator, fixes)[0] < 5
    assert mean_cn0_dbhz(statuses[-1]) > mean_cn0_dbhz(in_step) - 0.5


@pytest.mark.parametrize(("channels", "own_db"), [(2, -9), (2, 0), (4, -20)])
def test_one_antenna_through_a_splitter(device, channels, own_db):
    one = as_complex(sky(rate_hz=4e6, cn0_dbhz=40).read(2_400_000))
    noise = complex_noise(1, channels, one.shape[1])
    split = one + one.std() / noise.std() * 10 ** (own_db / 20) * noise
    split *= np.exp(1j * np.arange(channels))[:, None].astype(np.complex64)
    alone, together = (
        receive([rows], rate_hz=4e6, elements=len(rows), device=device)[1][-1]
        for rows in (split[:1], split)
    )
    assert locked(together) >= locked(alone) and len(locked(alone)) >= 8 and not together.jammers
    assert mean_cn0_dbhz(together) > mean_cn0_dbhz(alone) - 0.3


@pytest.mark.parametrize(
    ("kind", "js_db"), [("cw", 60), ("chirp", 50), ("wide_chirp", 50), ("pulsed", 60)]
)
def test_a_jammer_on_one_antenna_is_excised_while_it_lasts(device, kind, js_db):
    simulator = sky(rate_hz=4e6, jammers=[Jammer(kind, js_db, 100, 5, stop_s=3.2)])
    fixes, statuses = follow(simulator, 4.6, device=device)
    jammed, after = statuses[5], statuses[-1]
    assert locked(jammed) == prns(simulator) and mean_cn0_dbhz(jammed) > mean_cn0_dbhz(after) - 3.5
    assert 0 < jammed.excised < 0.3 and jammed.jammers[0].jn_db > 20
    assert after.excised == 0 and not after.jammers
    assert len(fixes) == 3 and worst_errors(simulator, fixes)[0] < 8


def test_the_filter_is_on_only_while_it_helps(device):
    jammers = [Jammer("noise", 70, azimuth, 10, 1.2, 3.2) for azimuth in (40, 200)]
    delays = {"delay_errors_s": [0, 20e-9, 5e-9, 12e-9]}
    simulator = sky(rate_hz=10e6, array=4, jammers=jammers, **delays, **BALANCED)
    samples = simulator.read(51_000_000)
    automatic, plain = (receive([samples], rate_hz=10e6, taps=n, device=device)[1] for n in (0, 1))
    assert [status.taps for status in automatic] == [1, 1, 1, 5, 5, 5, 5, 5, 5, 1, 1]
    assert mean_cn0_dbhz(automatic[1]) == mean_cn0_dbhz(plain[1])
    assert (
        len(locked(automatic[5])) == 12
        and mean_cn0_dbhz(automatic[5]) > mean_cn0_dbhz(plain[5]) + 10
    )
    assert locked(automatic[-1]) == prns(simulator)


def test_pulses_from_all_sides_are_blanked(device):
    sides = [(0, 1.3e-3), (70, 1.7e-3), (150, 1.1e-3), (220, 1.9e-3), (290, 2.3e-3)]
    jammers = [Jammer("pulsed", 55, azimuth, 10, period_s=period_s) for azimuth, period_s in sides]
    simulator = sky(rate_hz=4e6, array=4, jammers=jammers)
    samples = simulator.read(4_200_000)
    automatic, plain = (
        receive([samples], rate_hz=4e6, taps=n, device=device)[1][-1] for n in (0, 1)
    )
    assert (
        len(locked(automatic)) >= 10
        and automatic.blanked + automatic.excised > 0.2
        and len(locked(plain)) < 4
    )


@pytest.mark.parametrize("rate_hz", [2e6, 100e6])
def test_the_lowest_and_the_highest_rate(device, rate_hz):
    simulator = sky(rate_hz=rate_hz, satellites=6)
    assert locked(follow(simulator, 0.2, device=device)[1][-1]) == prns(simulator)


@pytest.mark.parametrize(
    "settings",
    [
        {"jammers": [Jammer("chirp", 50, 100, 5, 0.25, 0.65)]},
        {"array": 3, "sample_offsets": (0, 700, 3)},
    ],
)
def test_results_do_not_depend_on_how_the_samples_are_cut(device, settings):
    samples = sky(**settings).read(2_900_000)
    cuts = np.sort(np.random.default_rng(0).integers(0, samples.shape[1], 300))
    whole, cut = (
        receive(pieces, rate_hz=2.4e6, elements=len(samples), device=device)[1][-1]
        for pieces in ([samples], np.split(samples, cuts, axis=1))
    )
    assert [s.doppler_hz for s in whole.satellites] == [s.doppler_hz for s in cut.satellites]
    assert len(locked(whole)) == 12


def test_a_tagged_gap_in_repaired_and_excised_samples(device):
    for settings in (
        {"jammers": [Jammer("cw", 55, 0, 5)]},
        {"array": 2, "sample_offsets": (9000, 0)},
    ):
        simulator = sky(**settings)
        receiver = Receiver(rate_hz=2.4e6, elements=simulator.elements, device=device)
        receiver.process(simulator.read(1_700_123))
        receiver.skip(simulator.read(100_001).shape[1])
        receiver.process(simulator.read(480_000))
        last = receiver.flush()[-1]
        assert locked(last) == prns(simulator) and min(s.tracked_s for s in last.satellites) > 0.9


@pytest.mark.parametrize("frame_samples", FRAME_SIZES)
def test_excision_with_no_limit_gives_the_samples_back(frame_samples):
    samples = complex_noise(2, 1, 50_001)
    excisor = Excisor(Excision(frame_samples, (0,), (np.inf,)), delay=4096)
    pieces = [excisor.process(list(each))[0] for each in np.split(samples, [1, 9000, 9003], axis=1)]
    assert np.concatenate([*pieces, excisor.flush()[0]]) == pytest.approx(samples[0], abs=1e-5)


@pytest.mark.parametrize("offsets", [(0,), (0, -1), (0, 10**9)])
def test_impossible_offsets_are_refused(offsets):
    with pytest.raises(InputError, match="offset"):
        CorrelatorBank(rate_hz=4e6, elements=2).set_repairs(Repairs(sample_offsets=offsets))
