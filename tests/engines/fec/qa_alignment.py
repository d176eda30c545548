"""A streaming decoder that finds where its code starts."""

import numpy as np
import pytest

from trellis import random_bits
from widelane import InputError
from widelane.fec import ConvolutionalCode, ConvolutionalEncoder, ViterbiDecoder

NOT_TRANSPARENT = ConvolutionalCode(constraint=5, polynomials=[0o23, 0o35])


def received(code, bits, eb_n0_db):
    coded = ConvolutionalEncoder(code, mode="truncated").encode(bits)
    sigma = (len(coded) / len(bits) / 2 / 10 ** (eb_n0_db / 10)) ** 0.5
    return np.random.default_rng(0).normal(2.0 * coded - 1, sigma).astype(np.float32)


def decoded(code, pieces, align=True):
    decoder = ViterbiDecoder(code, align=align, device="cpu")
    return np.concatenate([*map(decoder.process, pieces), decoder.flush()]), decoder.alignment


@pytest.mark.parametrize(
    ("code", "period", "eb_n0_db"),
    [("ccsds-1/2", 2, 2), ("802.11-3/4", 4, 3), ("dvbt-7/8", 8, 4), ("lte-1/3", 3, 2)],
)
def test_every_shift_is_found_at_once_and_costs_nothing(code, period, eb_n0_db):
    bits = random_bits(1, 42_000)
    values = received(code, bits, eb_n0_db)
    known_errors = np.sum(decoded(code, [values], align=False)[0] != bits)
    assert known_errors > 0
    for shift in range(period):
        found, alignment = decoded(code, [np.pad(values, (shift, 0))])
        assert alignment == (shift, False)
        assert np.sum(found[: len(bits)] != bits) <= 1.1 * known_errors + 10


def test_slips_inversions_and_silence_are_followed_in_any_chunks():
    bits = random_bits(2, 40_000)
    values = received(NOT_TRANSPARENT, bits, 7)
    values[45_000:] *= -1
    values[60_000:66_000] = np.random.default_rng(1).normal(size=6000)
    values = np.delete(np.insert(values, 20_001, 0.5), 63_000)
    found, alignment = decoded(NOT_TRANSPARENT, [values])
    assert alignment == (0, True) and len(found) == len(bits)
    wrong = np.flatnonzero(found != bits)
    is_excused = (abs(wrong - 10_000) < 64) | (abs(wrong - 22_500) < 64)
    assert (is_excused | (abs(wrong - 31_500) < 1500 + 64)).all()
    pieces = np.split(values, np.sort(np.random.default_rng(2).integers(0, len(values), 90)))
    np.testing.assert_array_equal(decoded(NOT_TRANSPARENT, pieces)[0], found)


@pytest.mark.parametrize("count", [0, 1, 40, 300, 769])
def test_short_streams(count):
    bits = random_bits(3, count)
    values = 2 * ConvolutionalEncoder("ccsds-1/2").process(bits).astype(np.float32) - 1
    found, _ = decoded("ccsds-1/2", [values])
    assert len(found) == count and (count == 1 or np.array_equal(found, bits))


def test_refused():
    with pytest.raises(InputError, match="for the mode 'streaming'"):
        ViterbiDecoder("ccsds-1/2", mode="terminated", align=True)
    code = ConvolutionalCode(constraint=7, polynomials=[0o171, 0o133], puncture="1" * 99 + "0")
    with pytest.raises(InputError, match="up to 64 shifts"):
        ViterbiDecoder(code, align=True)
