"""The LDPC and BCH codes, against gr-dtv's encoders and float belief propagation."""

import numpy as np
import pytest
from gnuradio import blocks, dtv, gr

from ldpc_reference import belief_propagation, noisy_words
from widelane import InputError
from widelane.fec import BchCode, LdpcCode, LdpcDecoder
from widelane.settings.fec import LDPC_RATE

CODES = [("dvbt2", "normal", "2/3"), ("dvbt2", "short", "3/5")]
CODES += [("dvbs2", frame, rate) for frame in ("normal", "short") for rate in LDPC_RATE.choices][
    :-1
]


def by_gr_dtv(bits, standard, frame, rate):
    names = f"STANDARD_{standard}", f"FECFRAME_{frame}", f"C{rate.replace('/', '_')}"
    choices = [getattr(dtv, name.upper()) for name in names]
    graph, sink = gr.top_block(), blocks.vector_sink_b()
    encoders = dtv.dvb_bch_bb(*choices), dtv.dvb_ldpc_bb(*choices, dtv.MOD_OTHER)
    graph.connect(blocks.vector_source_b(bits), *encoders, sink)
    graph.run()
    return np.array(sink.data(), np.uint8)


@pytest.mark.parametrize("name", CODES, ids=" ".join)
def test_what_gr_dtv_encodes(device, name):
    code, rng = LdpcCode(*name), np.random.default_rng(0)
    decoder = LdpcDecoder(code, device=device)
    messages = rng.integers(0, 256, (3, decoder.bch.message_bytes), np.uint8)
    words = by_gr_dtv(np.unpackbits(messages), *name).reshape(3, -1)
    assert np.array_equal(code.encode(np.unpackbits(decoder.bch.encode(messages), axis=1)), words)
    rate = code.information_bits / code.bits
    noise = (3 * (2 ** (2 * rate) - 1)) ** -0.5 * 1.2  # 3 dB from Shannon's limit
    decoded = decoder.decode(1e-3 * (2.0 * words - 1 + rng.normal(0, noise, words.shape)))
    assert np.array_equal(decoded.data, messages)
    assert decoded.is_good.all() and (decoded.iterations > 0).all()


@pytest.mark.slow
@pytest.mark.parametrize(("rate", "snr_db"), [("1/3", -1.75), ("2/3", 2.75), ("5/6", 4.9)])
def test_within_a_fifth_of_a_decibel_of_belief_propagation(device, rate, snr_db):
    code = LdpcCode("dvbt2", "short", rate)
    theirs = sum(belief_propagation(code, each) for each in noisy_words(code, snr_db, 24)[1])
    decoder = LdpcDecoder(code, bch=False, device=device)
    ours = decoder.decode(noisy_words(code, snr_db + 0.2, 24)[1], are_ratios=True).is_good.sum()
    assert 0 < theirs < 24 and ours >= theirs


@pytest.mark.parametrize("name", [("dvbt2", "normal", "5/6"), ("dvbt2", "short", "1/4")])
def test_each_target_and_thread(cpu_target, name):
    code = LdpcCode(*name)
    words, ratios = noisy_words(code, 5.6 if name[2] == "5/6" else -2.5, 5)
    decoded = LdpcDecoder(code, bch=False, device="cpu", threads=2).decode(ratios, are_ratios=True)
    assert np.array_equal(np.unpackbits(decoded.data, axis=1), words[:, : code.information_bits])


def test_saturated_input_with_wrong_and_missing_bits(device):
    code, rng = LdpcCode("dvbt2", "normal", "3/4"), np.random.default_rng(1)
    words, _ = noisy_words(code, 0, 4)
    soft = (2.0 * words - 1) * rng.choice([1, -1, np.nan], words.shape, p=[0.97, 0.01, 0.02])
    for are_ratios in (False, True):
        decoded = LdpcDecoder(code, device=device).decode(100 * soft, are_ratios=are_ratios)
        assert np.array_equal(np.unpackbits(decoded.data, axis=1), words[:, :48_408])


def test_noise_and_silence_are_no_words(device):
    decoder = LdpcDecoder(LdpcCode("dvbt2", "short", "1/2"), device=device)
    soft = np.random.default_rng(0).normal(size=(2, 16_200)) * [[0], [1]]
    assert not decoder.decode(soft).is_good.any()
    with pytest.raises(InputError, match="whole words of 16200"):
        decoder.decode(soft[0, 1:])
    with pytest.raises(InputError, match="dvbt2 has no code of rate 8/9"):
        LdpcCode("dvbt2", "normal", "8/9")


@pytest.mark.parametrize(
    "name", [("dvbt2", "normal", "2/3"), ("dvbs2", "normal", "9/10"), ("dvbt2", "short", "1/2")]
)
def test_bch_mends_as_many_bits_as_it_should(name):
    code, rng = BchCode(LdpcCode(*name)), np.random.default_rng(0)
    words = code.encode(rng.integers(0, 256, (code.errors + 3, code.message_bytes), np.uint8))
    bits = np.unpackbits(words, axis=1)
    for count, row in enumerate(bits):
        row[[0, -1, *rng.choice(np.arange(1, len(row) - 1), 20, replace=False)][:count]] ^= 1
    damaged = np.packbits(bits, axis=1)
    assert code.correct(damaged).tolist() == [*range(code.errors + 1), -1, -1]
    assert np.array_equal(damaged[:-2], words[:-2])


def test_bch_mends_what_ldpc_takes_for_right(device):
    code = LdpcCode("dvbt2", "short", "3/4")
    outer = BchCode(code)
    messages = np.random.default_rng(0).integers(0, 256, (4, outer.message_bytes), np.uint8)
    bits = np.unpackbits(outer.encode(messages), axis=1)
    bits[1, 0] ^= 1
    bits[2, -12:] ^= 1
    bits[3, ::500] ^= 1
    soft = 2.0 * np.array([code.encode(each)[0] for each in bits]) - 1
    decoded = LdpcDecoder(code, device=device).decode(soft)
    assert decoded.is_good.tolist() == [True, True, True, False]
    assert np.array_equal(decoded.data[:3], messages[:3])
