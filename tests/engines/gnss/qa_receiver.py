"""The receiver engine on simulated sky."""

from contextlib import closing
from datetime import timedelta
from functools import cache

import numpy as np
import pytest

from support import (
    IDEAL,
    PAPER_JAMMER_S,
    as_complex,
    complex_noise,
    error_m,
    locked,
    ordinary_sky,
    receive,
    rms,
    split,
)
from truth import assistance, navigate, true_records
from widelane import InputError
from widelane.gnss import (
    BEAMFORMERS,
    JAMMER_KINDS,
    CorrelatorBank,
    Jammer,
    Position,
    Receiver,
)
from widelane.gnss.orbits.time import gps_seconds
from widelane.recording import Reader, open_recording
from widelane.utc import parse_utc

RATE_HZ = 2.5e6


def sky(**settings):
    return ordinary_sky(**{"rate_hz": RATE_HZ} | settings)


def seconds(simulator, duration_s):
    return simulator.pieces(round(duration_s * simulator.rate_hz))


def prns(simulator):
    return {satellite.prn for satellite in simulator.satellites}


def started_bank(simulator, device, doppler_error_hz=0, **settings):
    bank = CorrelatorBank(
        rate_hz=simulator.rate_hz, elements=simulator.elements, device=device, **settings
    )
    for s in simulator.satellites:
        bank.add(
            s.prn, doppler_hz=s.doppler_hz + doppler_error_hz, code_phase_chips=s.code_phase_chips
        )
    return bank


@cache
def replay(path, device, seed, threads=1):
    """The paper's experiment, in pieces of random size from one sample to many batches."""
    rng = np.random.default_rng(seed)
    with closing(Reader(open_recording(path))) as reader:
        pieces = iter(
            lambda: None if reader.ended else [reader.read(int(10 ** rng.uniform(0, 6.3)))], None
        )
        return receive(
            (piece for (piece,) in pieces), rate_hz=RATE_HZ, device=device, threads=threads
        )


def test_the_papers_experiment(paper, device):
    fixes, statuses = replay(paper[0], device, 0)
    assert [fix.time_s for fix in fixes] == list(range(21, 35))
    assert [fix.satellites for fix in fixes if fix.time_s > PAPER_JAMMER_S] == [11] * 6
    error = rms([error_m(fix) for fix in fixes if fix.ionosphere_corrected])
    print(f"{error:.2f} m RMS")
    assert error < 2
    assert rms([fix.velocity_enu_mps for fix in fixes]) < 0.05
    assert locked(statuses[-1]) == {s["prn"] for s in paper[1]["satellites"]} - {8}
    assert statuses[-1].sample == paper[1]["samples"] == 85_001_750
    assert statuses[10].jammers == []
    assert [j.jn_db for j in statuses[-1].jammers] == [pytest.approx(22, abs=2)]


def test_carrier_phase_follows_the_range_through_the_jammers_start(paper):
    fixes, _ = replay(paper[0], "cpu", 0)
    truth = sky(start=parse_utc(paper[1]["utc"]))
    delays_s = truth.sky.paths(gps_seconds(truth.start) + np.array([fix.time_s for fix in fixes]))[
        1
    ]
    for index, satellite in enumerate(truth.satellites):
        if satellite.prn != 8:
            seen = [next(o for o in fix.observations if o.prn == satellite.prn) for fix in fixes]
            assert all(o.half_cycle_resolved for o in seen) and seen[-1].lock_s > 33
            assert np.ptp([o.carrier_cycles for o in seen] - 1575.42e6 * delays_s[:, index]) < 0.1


@pytest.mark.slow
def test_chunking_and_threads_change_nothing(paper, device):
    (fixes, statuses), (others, other_statuses) = (
        replay(paper[0], device, 0),
        replay(paper[0], device, 1, 2),
    )
    assert fixes == others
    summaries = [
        [(s.prn, s.cn0_dbhz) for each in run for s in each.satellites]
        for run in (statuses, other_statuses)
    ]
    assert summaries[0] == summaries[1]


@pytest.mark.gpu
def test_cpu_and_gpu_agree(paper):
    (fixes, statuses), (gpu_fixes, gpu_statuses) = (replay(paper[0], d, 0) for d in ("cpu", "cuda"))
    assert [fix.time_s for fix in fixes] == [fix.time_s for fix in gpu_fixes]
    apart_m = max(error_m(a, b.position) for a, b in zip(fixes, gpu_fixes))
    apart_db = 0
    for ours, theirs in zip(statuses, gpu_statuses, strict=True):
        assert [(s.prn, s.locked) for s in ours.satellites] == [
            (s.prn, s.locked) for s in theirs.satellites
        ]
        apart_db = max(
            apart_db,
            *(abs(a.cn0_dbhz - b.cn0_dbhz) for a, b in zip(ours.satellites, theirs.satellites)),
        )
    print(f"fixes differ by up to {apart_m:.2g} m, and C/N0 by {apart_db:.2g} dB")
    assert apart_m < 0.1 and apart_db < 0.2


@pytest.mark.parametrize(
    ("utc", "first_s"), [("2026-06-01T12:00:12.1", 36), ("2026-06-06T23:59:12.1", 48)]
)
def test_the_worst_start(utc, first_s):
    """Subframe 1 has just begun.

    In the second case the week ends with that frame, and the next has new ephemerides.
    """
    where, start = Position(-33.9, 151.2, 40), parse_utc(utc)
    simulator = sky(position=where, start=start)
    records = true_records(simulator, first_s + 2, clock_drift=2e-7)
    fixes = navigate(simulator, records, first_s + 2, start=start)
    assert [fix.time_s - first_s for fix in fixes] == pytest.approx([0, 0.9, 1.9])
    for fix in fixes:
        assert error_m(fix, where) < 5
        true_s = fix.time_s * (1 - 2e-7)
        week, tow_s = divmod(gps_seconds(start) + true_s, 604_800)
        assert (fix.gps_week, fix.tow_s) == (week, pytest.approx(tow_s, abs=1e-6))
        assert abs(fix.utc - start - timedelta(seconds=true_s)) < timedelta(microseconds=2)
        assert fix.clock_bias_s == pytest.approx(2e-7 * fix.time_s, abs=2e-8)
        assert fix.clock_drift == pytest.approx(2e-7, abs=1e-9)


def test_a_fix_from_a_start_under_jamming(device):
    """The jammer lies in the direction of a satellite, and the radio's clock drifts."""
    where, start = Position(-33.9, 151.2, 40), parse_utc("2026-06-01T12:00:12.1")
    target = sky(position=where, start=start).satellites[0]
    jammer = Jammer("cdma", 40, target.azimuth_deg, target.elevation_deg)
    simulator = sky(position=where, start=start, jammers=[jammer], clock_drift=2e-7)
    settings = {"start": start, "navigation": assistance(simulator), "device": device}
    fixes, statuses = receive(seconds(simulator, 4), rate_hz=RATE_HZ, **settings)
    assert all(locked(status) == prns(simulator) - {target.prn} for status in statuses)
    assert len(fixes) >= 2
    for fix in fixes:
        assert error_m(fix, where) < 5
        assert fix.clock_bias_s == pytest.approx(2e-7 * fix.time_s, abs=2e-8)
        assert fix.clock_drift == pytest.approx(2e-7, abs=1e-9)


def test_outages_gaps_and_reacquisition(device):
    start, jammer = parse_utc("2026-06-01T12:00:10"), Jammer("noise", 60, 0, 0, 3.2, 7.2)
    simulator = sky(array=1, start=start, jammers=[jammer])
    receiver = Receiver(
        rate_hz=RATE_HZ, elements=1, start=start, navigation=assistance(simulator), device=device
    )
    events = [e for piece in seconds(simulator, 12.3) for e in receiver.process(piece)]
    events += receiver.skip(simulator.read(751_234).shape[1])
    events += [e for piece in seconds(simulator, 2) for e in receiver.process(piece)]
    fixes, statuses = split(events + receiver.flush())
    assert not locked(next(s for s in statuses if s.time_s == 6))
    assert locked(statuses[-1]) == prns(simulator)
    times = [fix.time_s for fix in fixes]
    assert times[:2] == [2, 3] and times[-5:] == [10, 11, 12, 13, 14]
    assert not {5, 6, 7} & set(times)
    assert max(map(error_m, fixes)) < 15


@pytest.mark.parametrize("kind", JAMMER_KINDS)
def test_each_beamformer_under_each_jammer(device, kind):
    """For each jammer, one beamformer runs in the whole receiver and the others in a bank."""
    simulator = sky(jammers=[Jammer(kind, 60, 20, 5, 0.6)], phase_errors_deg=[0, 40, 170, -90])
    samples = simulator.read(round(1.6 * RATE_HZ))
    for index, beamformer in enumerate(BEAMFORMERS):
        if index == JAMMER_KINDS.index(kind) % len(BEAMFORMERS):
            _, statuses = receive([samples], rate_hz=RATE_HZ, beamformer=beamformer, device=device)
            before, after = locked(statuses[0]), locked(statuses[-1])
        else:
            bank, states = started_bank(simulator, device, beamformer=beamformer), []
            for piece in np.split(samples, [round(0.5 * RATE_HZ)], axis=1):
                bank.process(piece)
                states.append({s.prn for s in bank.satellites() if s.locked})
            before, after = states
        assert before == prns(simulator), beamformer
        if beamformer == "none":
            assert not after
        else:
            assert len(after) >= (9 if beamformer == "power-inversion" else 11), beamformer


@pytest.mark.parametrize("js_db", [35, 40, 50])
@pytest.mark.parametrize("elements", [1, 4])
def test_a_cdma_jammer_does_not_pass_for_satellites(device, elements, js_db):
    """Channels for absent satellites are put right on the jammer's spectral lines."""
    simulator = sky(array=elements, satellites=1, jammers=[Jammer("cdma", js_db, 20, 5)])
    bank = CorrelatorBank(rate_hz=RATE_HZ, elements=elements, device=device)
    for prn in set(range(1, 33)) - prns(simulator):
        bank.add(prn, doppler_hz=1700 - 1000 * (prn % 5), code_phase_chips=31.0 * prn)
    for piece in seconds(simulator, 1.5):
        bank.process(piece)
        assert not any(s.locked for s in bank.satellites())


@pytest.mark.parametrize("cn0_dbhz", [31, 40, 55])
def test_cn0_and_array_gain(device, cn0_dbhz):
    simulator = sky(rate_hz=10e6, satellites=1, cn0_dbhz=cn0_dbhz, **IDEAL)
    bank = started_bank(simulator, device)
    for piece in seconds(simulator, 1.5):
        bank.process(piece)
    (satellite,) = bank.satellites()
    assert satellite.locked
    assert satellite.cn0_dbhz == pytest.approx(cn0_dbhz + 6, abs=0.7)
    assert np.mean(satellite.element_cn0_dbhz) == pytest.approx(cn0_dbhz, abs=0.7)


@pytest.mark.parametrize("error_hz", [-250, 120, 400])
def test_pull_in_from_a_coarse_doppler(device, error_hz):
    simulator = sky()
    bank = started_bank(simulator, device, error_hz)
    bank.process(simulator.read(2_200_000))
    for tracked, truth in zip(bank.satellites(), simulator.satellites):
        assert tracked.locked and tracked.doppler_hz == pytest.approx(truth.doppler_hz, abs=5)


def test_weights_can_be_overridden_and_released(device):
    simulator = sky(satellites=1, **IDEAL)
    (prn,) = prns(simulator)
    bank = started_bank(simulator, device)
    gains = []
    for weights in (None, [0, 0, 2j, 0], None):
        bank.set_weights(prn, weights)
        bank.process(simulator.read(1_000_000))
        (satellite,) = bank.satellites()
        gains.append(satellite.cn0_dbhz - satellite.element_cn0_dbhz[2])
        assert satellite.locked
    assert gains == pytest.approx([6, 0, 6], abs=0.5)


@pytest.fixture(scope="module")
def jammed_sky():
    simulator = sky(jammers=[Jammer("noise", 45, 20, 5)])
    return simulator, simulator.read(1_500_000)


@pytest.mark.parametrize("rms_level", [1e-14, 1e11])
@pytest.mark.parametrize("elements", [1, 4])
def test_the_samples_scale_changes_nothing(device, jammed_sky, elements, rms_level):
    """The loops work in floats, whose range a product of powers could leave."""
    x = as_complex(jammed_sky[1] if elements > 1 else sky(array=1).read(1_500_000))
    usual, scaled = (
        receive([samples], rate_hz=RATE_HZ, elements=elements, device=device)[1][-1]
        for samples in (x, x * np.float32(rms_level / np.std(x)))
    )
    assert locked(scaled) == locked(usual) and len(locked(usual)) >= 11
    cn0s_dbhz = [{s.prn: s.cn0_dbhz for s in status.satellites} for status in (scaled, usual)]
    assert cn0s_dbhz[0] == pytest.approx(cn0s_dbhz[1], abs=0.05)


@pytest.mark.parametrize("threads", [1, 2])
def test_an_error_in_other_work_reaches_the_caller(device, jammed_sky, threads):
    simulator, samples = jammed_sky
    bank = started_bank(simulator, device, threads=threads)
    with pytest.raises(ZeroDivisionError):
        bank.process(samples, meanwhile=lambda: 1 / 0)


@pytest.mark.parametrize("fault", ["dead", "duplicated", "nan", "only noise"])
@pytest.mark.parametrize("element", [pytest.param(2, marks=pytest.mark.slow), 0])
def test_a_faulty_element(device, jammed_sky, fault, element, caplog):
    simulator, x = jammed_sky[0], as_complex(jammed_sky[1])
    noise = 100 * complex_noise(0, x.shape[1])
    x[element] = {"dead": 0, "duplicated": x[1], "nan": np.nan, "only noise": noise}[fault]
    _, statuses = receive([x], rate_hz=RATE_HZ, device=device)
    assert len(locked(statuses[-1])) >= 10 and locked(statuses[-1]) <= prns(simulator)
    assert ("is silent or repeats" in caplog.text) == (fault != "only noise")
    assert ("NaN" in caplog.text) == (fault == "nan")


def test_live_mode_carries_the_code_phase_forward(device):
    simulator = sky()
    receiver = Receiver(rate_hz=RATE_HZ, elements=4, live=True, device=device)
    receiver.process(simulator.read(1_000_000))
    receiver.bands[0]._collect_search(wait=True)
    receiver.process(simulator.read(1_000_000))
    (status,) = receiver.flush()
    assert locked(status) == prns(simulator)
    assert max(s.tracked_s for s in status.satellites) < 0.79


@pytest.mark.parametrize("count", [1, 2499, 2501, 30_001, 50_000, 1_250_000, 1_250_001])
def test_every_sample_is_taken(device, count):
    _, statuses = receive([sky().read(count)], rate_hz=RATE_HZ, device=device)
    assert statuses[-1].sample == count


def test_bad_samples_and_settings_are_named():
    receiver = Receiver(rate_hz=RATE_HZ, elements=2, device="cpu")
    x = complex_noise(0, 2, 10)
    for streams, cause in (
        (x[:1], "2 rows"),
        (x.real, "complex"),
        ([x[0], x[1, 1:]], "differ in length"),
    ):
        with pytest.raises(InputError, match=cause):
            receiver.process(streams)
    for settings in ({"rate_hz": 1e6}, {"elements": 25}, {"beamformer": "x"}, {"device": "gpu"}):
        with pytest.raises(InputError, match="must be"):
            Receiver(**{"rate_hz": RATE_HZ, "elements": 2, **settings})
