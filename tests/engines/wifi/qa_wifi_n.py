"""802.11n: real captures, and a modulator of our own for what they lack."""

import json

import numpy as np
import pytest
from scipy.signal import resample, resample_poly

from widelane.wifi import Receiver
from wifi_air import aggregate, air, good, ht_frame, psdus


def receive(samples, **settings):
    engine = Receiver(**settings)
    return engine.process(samples) + engine.flush()


def test_real_captures(data):
    """Of their 85 frames of 802.11n, 21 have two streams, and ten of those no short field."""
    folder, found, passed_over = data.parent / "wifi", 0, 0
    for entry in json.loads((folder / "MANIFEST.json").read_text())["files"]:
        if "dot11n" in entry["file"]:
            engine = Receiver()
            frames = engine.process(np.fromfile(folder / entry["file"], "2i2")) + engine.flush()
            right = [frame for frame in frames if frame.mcs is not None and frame.fcs_ok]
            mbps = float(entry["file"].rpartition("_")[2].removesuffix("mbps.ci16"))
            assert {frame.rate_mbps for frame in right} == {mbps}, entry["file"]
            found, passed_over = found + len(right), passed_over + engine.passed_over
    assert (found, passed_over) == (64, 11)


@pytest.mark.parametrize("short_guard", [False, True])
@pytest.mark.parametrize("mcs", range(8))
def test_every_scheme_and_many_lengths_back_to_back(mcs, short_guard):
    sent = [psdus(1, size)[0] for size in (5, 14, 30, 63, 200, 1535, 4200)]
    bursts = [ht_frame(psdu, mcs, short_guard=short_guard) for psdu in sent]
    samples = np.convolve(air(bursts, offset_hz=200e3, gap=0), [0.3j, 1, 0, 0, -0.4])
    frames = receive(samples)
    assert [(f.psdu, f.fcs_ok, f.mcs, f.short_guard) for f in frames] == [
        (psdu, True, mcs, short_guard) for psdu in sent
    ]
    mbps = [6.5, 13, 19.5, 26, 39, 52, 58.5, 65][mcs] / (0.9 if short_guard else 1)
    assert frames[0].rate_mbps == pytest.approx(mbps, abs=0.01) and len(frames[0].csi) == 56


@pytest.mark.parametrize(("mcs", "snr_db"), [(0, 5), (7, 24)])
def test_sensitivity(mcs, snr_db):
    sent = psdus(40, 1000)
    assert len(good(receive(air([ht_frame(psdu, mcs) for psdu in sent], snr_db, 50e3)))) > 36


@pytest.mark.parametrize("ppm", [-10, 10])
def test_the_longest_aggregate(ppm):
    """It is longer than the Viterbi decoder takes at once."""
    sent = psdus(28, 1501)
    burst = ht_frame(aggregate(sent), 7, short_guard=True, is_aggregate=True)
    samples = resample(np.pad(burst, (100, 100_000))[:100_000], 100_000 + ppm // 10)
    frames = receive(air([samples], 28, ppm * 5.8e3))
    assert good(frames) == sent and all(frame.aggregated for frame in frames)


def test_damage_to_an_aggregate_costs_only_what_it_hits():
    sent = psdus(5, 101)
    psdu = bytearray(aggregate([sent[0], b"", b"", *sent[1:]]))
    psdu[116] ^= 0x40  # the second frame's length
    psdu[116 + 2 * 108 + 50] ^= 1  # within the fourth
    frames = receive(air([ht_frame(bytes(psdu), 3, is_aggregate=True)]))
    assert [frame.fcs_ok for frame in frames] == [True, True, False, True]
    assert good(frames) == sent[::2]


@pytest.mark.parametrize("flags", [8, 1 << 7, 1 << 28, 1 << 30, 1 << 32])
def test_other_kinds_are_counted_and_give_no_frame(flags):
    """Two streams, 40 MHz, space-time coding, LDPC, and further training."""
    sent, engine = psdus(2, 100), Receiver()
    samples = air([ht_frame(sent[0], 0, flags=flags), ht_frame(sent[1], 0)])
    frames = engine.process(samples) + engine.flush()
    assert [frame.psdu for frame in frames] == sent[1:] and engine.passed_over == 1


def test_a_cut_frame_does_not_cost_the_next():
    long, sent = ht_frame(psdus(1, 500)[0], 1, short_guard=True), psdus(12, 60)
    bursts = [np.r_[long[: 400 + 45 * n], ht_frame(psdu, 4)] for n, psdu in enumerate(sent)]
    assert good(receive(air(bursts, gap=0))) == sent


def test_another_rate_inverted_and_in_chunks():
    sent, engine = psdus(3, 700), Receiver(rate_hz=25e6)
    samples = air([ht_frame(psdu, 7, short_guard=True) for psdu in sent])
    samples = resample_poly(np.pad(samples, 40), 5, 4, window=("kaiser", 3)).conj()
    frames = [frame for piece in np.array_split(samples, 77) for frame in engine.process(piece)]
    assert good(frames + engine.flush()) == sent
