"""802.11a/g: the standard's example, real captures, noise, and what must not cost a frame."""

import json

import numpy as np
import pytest
from scipy.signal import resample

from support import complex_noise
from widelane import InputError
from widelane.stream import Program, array, complex64, map
from widelane.wifi import Receiver, Transmitter
from widelane.wifi import transmit as stages
from widelane.wifi.kernels import dot_64, fft64
from widelane.wifi.receive import receiver as receiver_stage
from widelane.wifi.standard import LONG, RATES, SHORT, rate_of
from wifi_air import air, good, psdus


@pytest.fixture(scope="module")
def transmitter():
    return Transmitter()


@pytest.fixture(scope="module")
def receive():
    engine = Receiver()

    def run(samples):
        engine.reset()
        return engine.process(samples) + engine.flush()

    return run


def transformed(samples: array[complex64, 64]) -> array[complex64, 129]:
    out = array(complex64, 129)
    fft64(samples, out[:64], -1)
    fft64(samples, out[64:128], 1)
    out[128] = dot_64(samples, out[:64])
    return out


def test_external_kernels(cpu_target):
    x = complex_noise(0, 64)
    expected = np.r_[np.fft.fft(x), 64 * np.fft.ifft(x), np.vdot(np.fft.fft(x), x)]
    assert Program(map(transformed)).process(x).output == pytest.approx(expected, abs=1e-4)


def test_annex_g_at_every_stage(data, transmitter):
    tables = json.loads((data.parent / "wifi" / "annex_g" / "annex_g.json").read_text())
    psdu, rate, slowest = bytes.fromhex(tables["G1"]), rate_of(36), RATES[0]

    def through(stage, items=(), count=None):
        return Program(stage).process(items, limit=count or 1 << 20).output[:count]

    def bits(*names):
        return [int(digit) for name in names for digit in tables[name]]

    def near(values, name):
        return np.abs(values - np.array(tables[name]) @ [1, 1j]).max() < 7.1e-4  # three decimals

    header = through(stages.signal_bits(rate.code, 100), count=24)
    coded = through(stages.encoder(slowest), header)
    mixed = through(stages.interleaver(slowest), coded)
    assert [header.tolist(), coded.tolist(), mixed.tolist()] == [
        bits(n) for n in ("G7", "G8", "G9")
    ]
    symbol = through(stages.modulator(slowest) >> stages.ofdm(0, 1, 0), header)
    assert near(np.fft.fft(symbol[16:]), "G11") and near(np.r_[symbol, symbol[16] / 2], "G12")
    assert near(SHORT, "G2") and near(LONG, "G5")

    ends = np.r_[:144, -144:0]
    plain = through(stages.data_bits(100), list(psdu), 864)
    scrambled = through(stages.scrambler(0b1011101) >> stages.clear_tail(100), plain)
    assert plain[ends].tolist() == bits("G13", "G14") and scrambled[ends].tolist() == bits(
        "G16", "G17"
    )
    coded = through(stages.encoder(rate), scrambled)
    assert coded[:192].tolist() == bits("G18")
    assert through(stages.interleaver(rate), coded)[:192].tolist() == bits("G21")
    symbol = through(stages.modulator(rate) >> stages.ofdm(1, 1, 0), scrambled)
    assert near(np.fft.fft(symbol[16:]), "G22")
    assert near(transmitter.modulate(psdu, 36, seed=0b1011101), "G24")


def test_outside_captures(data, receive):
    folder, real_frames_found = data.parent / "wifi", []
    for entry in json.loads((folder / "MANIFEST.json").read_text())["files"]:
        if not entry["file"].endswith(("ci16", "cf32")):
            continue
        samples = np.fromfile(folder / entry["file"], "F" if "cf32" in entry["file"] else "2i2")
        if (step := entry["sample_rate"] / 20e6) == 1:
            frames = receive(samples)
        else:
            engine = Receiver(rate_hz=entry["sample_rate"])
            frames = engine.process(samples) + engine.flush()
        for truth in (one for one in entry["truth"]["frames"] if one["clean_preamble"]):
            matches = [
                (frame.psdu.hex(), frame.rate_mbps, frame.fcs_ok)
                for frame in frames
                if abs(frame.start_sample / step - truth["start"]) < 6
            ]
            is_found = matches == [(truth["psdu_hex"], truth["rate_mbps"], True)]
            assert is_found or entry["kind"] != "synthetic", entry["file"]
            if entry["kind"] != "synthetic":
                real_frames_found.append(is_found)
    assert len(real_frames_found) == 222 and sum(real_frames_found) >= 220


@pytest.mark.parametrize("mbps", [rate.mbps for rate in RATES])
def test_every_rate_and_many_lengths_back_to_back(transmitter, receive, mbps):
    sent = [b"\1", b"four", *(psdus(1, size)[0] for size in (5, 14, 21, 22, 23, 200, 1535, 4095))]
    frames = receive(
        air([transmitter.modulate(psdu, mbps) for psdu in sent], offset_hz=-230e3, gap=0)
    )
    assert [(f.psdu, f.rate_mbps, f.fcs_ok) for f in frames] == [
        (p, mbps, len(p) > 4) for p in sent
    ]
    assert frames[0].start_sample == 0 and frames[0].offset_hz == pytest.approx(-230e3, abs=1e3)
    assert np.mean([frame.snr_db for frame in frames]) == pytest.approx(35, abs=1.5)


@pytest.mark.parametrize(("mbps", "snr_db"), [(6, 4.5), (54, 21)])
def test_sensitivity(transmitter, receive, mbps, snr_db):
    sent = psdus(100, 1000)
    frames = good(receive(air([transmitter.modulate(p, mbps) for p in sent], snr_db, 50e3)))
    assert len(frames) > 90 and set(frames) <= set(sent)


@pytest.mark.parametrize(("mbps", "ppm"), [(6, 40), (6, -40), (54, 40), (54, -40)])
def test_clock_echoes_and_dc(transmitter, receive, mbps, ppm):
    sent = psdus(1, 4095)
    samples = np.resize(np.pad(transmitter.modulate(sent[0], mbps), (100, 125_000)), 125_000)
    samples = np.convolve(resample(samples, 125_000 + ppm // 8), [0.3j, 1, 0, 0, -0.4, 0.2j])
    assert good(receive(air([samples], 32, ppm * 5.8e3) + (0.7 - 0.4j))) == sent


def loss(transmitter, receive, channels, mbps=54):
    sent = psdus(len(channels), 300)
    bursts = [
        np.convolve(transmitter.modulate(psdu, mbps), taps / np.linalg.norm(taps))
        for psdu, taps in zip(sent, channels)
    ]
    return 1 - len(set(good(receive(air(bursts, offset_hz=50e3)))) & set(sent)) / len(sent)


@pytest.mark.parametrize(("first", "last"), [(0.7, 1), (0.3, 1), (1, 0.7), (1, 0.3)])
def test_two_paths_anywhere_in_the_guard(transmitter, receive, first, last):
    channels = [np.r_[first * 1j**gap, np.zeros(gap), last] for gap in range(16)]
    assert loss(transmitter, receive, channels) == 0


def test_the_slowest_rate_survives_a_strong_path_outside_the_guard(transmitter, receive):
    channels = [np.r_[1, np.zeros(gap), 0.8 * 1j**gap] for gap in range(17, 27)]
    assert loss(transmitter, receive, channels, 6) == 0


@pytest.mark.parametrize("spread_ns", [50, 150, np.inf])
def test_rayleigh_channels(transmitter, receive, spread_ns):
    """The last has 16 equal paths."""
    profile = np.exp(-25 * np.arange(16 if spread_ns == np.inf else 31) / spread_ns)
    assert loss(transmitter, receive, profile * complex_noise(1, 100, len(profile))) == 0


def test_an_inverted_spectrum_needs_no_option(transmitter, receive):
    sent = psdus(6, 100)
    bursts = [air([transmitter.modulate(psdu, 54)], offset_hz=80e3) + 0.05j for psdu in sent]
    for index in (0, 1, 4):
        bursts[index] = bursts[index].conj()
    frames = receive(np.concatenate(bursts))
    assert good(frames) == sent and all(abs(f.offset_hz - 80e3) < 2e3 for f in frames)


@pytest.mark.parametrize("rate_hz", [20e6, 25e6, 40e6, 61.44e6])
def test_a_frame_does_not_wait_for_the_next(rate_hz):
    transmitter, engine = Transmitter(rate_hz=rate_hz), Receiver(rate_hz=rate_hz)
    for psdu in (psdus(1, size)[0] for size in range(14, 700, 37)):
        burst = np.pad(transmitter.modulate(psdu, 54), (0, round(4e-6 * rate_hz)))
        assert good(engine.process(burst)) == [psdu]


@pytest.mark.parametrize("scale", [1e-6, 3e4])
def test_any_level(transmitter, receive, scale):
    sent = psdus(2, 100)
    assert good(receive(scale * air([transmitter.modulate(p, 54) for p in sent]))) == sent


def test_nothing_costs_the_next_frame(transmitter, receive):
    long, sent = transmitter.modulate(psdus(1, 3000)[0], 6), psdus(40, 60)
    troubles = [long[:cut] for cut in (*range(30, 700, 24), 5000)]
    troubles += [np.full(300, value, "F") for value in (np.nan, np.inf, 1e30, 1e6, 0)]
    troubles += [
        np.r_[long[:cut], np.full(9, np.nan), long[cut:900]].astype("F") for cut in (100, 250, 350)
    ]
    troubles += [
        10 * complex_noise(1, 5000),
        np.exp(0.4j * np.arange(3000)),
        np.tile(long[16:32], 99),
    ]
    bursts = [np.r_[trouble, transmitter.modulate(p, 24)] for trouble, p in zip(troubles, sent)]
    with np.errstate(invalid="ignore"):
        assert good(receive(air(bursts, gap=0))) == sent


def test_noise_gives_no_frames(receive):
    assert not receive(complex_noise(0, 2_000_000))


@pytest.mark.parametrize("rate_hz", [20e6, 20.48e6, 25e6, 61.44e6])
def test_other_rates_in_any_chunks(rate_hz):
    transmitter, engine, sent = (
        Transmitter(rate_hz=rate_hz),
        Receiver(rate_hz=rate_hz),
        psdus(3, 300),
    )
    samples = air([transmitter.modulate(psdu, 54) for psdu in sent], gap=1000)
    whole = engine.process(samples) + engine.flush()
    engine.reset()
    pieces = np.split(samples, np.sort(np.random.default_rng(0).integers(0, len(samples), 50)))
    cut = [frame for piece in pieces for frame in engine.process(piece)] + engine.flush()
    assert (
        good(whole) == good(cut) == sent and abs(whole[0].start_sample - 1000) < 5 * rate_hz / 1e6
    )
    assert [frame.start_sample for frame in whole] == [frame.start_sample for frame in cut]


@pytest.mark.slow
def test_the_interpreter_receives_the_same(transmitter):
    samples = np.pad(air([transmitter.modulate(psdus(1, 20)[0], 48)], gap=50), (0, 64))
    ours, theirs = (Program(receiver_stage(), interpret=i).process(samples) for i in (False, True))
    assert ours.output.tobytes() == theirs.output.tobytes() == psdus(1, 20)[0] + b"\1"
    np.testing.assert_equal(ours.controls, theirs.controls)


def test_refused(transmitter):
    for make, words in (
        (lambda: transmitter.modulate(b"", 6), "bytes in a frame"),
        (lambda: transmitter.modulate(bytes(4096), 6), "from 1 to 4095"),
        (lambda: transmitter.modulate(b"x", 11), "one of 6, 9"),
        (lambda: Receiver(rate_hz=4e6), "sample rate"),
    ):
        with pytest.raises(InputError, match=words):
            make()
