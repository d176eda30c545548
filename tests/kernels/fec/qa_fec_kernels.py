"""The coding kernels against plain arithmetic, on every back end."""

from functools import cache

import numpy as np
import pytest

import _widelane
from trellis import depuncture, encode, output_table, random_bits, viterbi
from widelane.fec import ConvolutionalCode, ConvolutionalEncoder
from widelane.fec.windows import Layout, WindowDecoder

CODES = {
    "dvbt": (7, [0o171, 0o133]),
    "swapped": (7, [-0o133, 0o171]),
    "ccsds": (7, [0o171, -0o133]),
    "k3": (3, [7, 5, -7, 3]),
    "k4": (4, [0o15, 0o17]),
    "k5": (5, [0o23, 0o33]),
    "systematic": (6, [0o40, 0o75]),
    "lte": (7, [0o133, 0o171, 0o165]),
    "k8": (8, [0o247, 0o371]),
    "k9": (9, [0o557, 0o663, -0o711]),
}


@cache
def make(name, puncture="1"):
    constraint, polynomials = CODES[name]
    return ConvolutionalCode(constraint=constraint, polynomials=polynomials, puncture=puncture)


def hard_cases(code, steps):
    """Rows that tie often, and rows that drive the metrics as far apart as they can go."""
    random, size = np.random.default_rng(1), steps * code.outputs
    clean = [
        np.where(encode(code, bits), 127, -128)
        for bits in (random_bits(2, steps), [0] * steps, [1] * steps)
    ]
    jumps = np.repeat(random.choice([-1, 1], steps), 6)[:size]
    rows = [random.integers(-128, 128, size), random.integers(-1, 2, size), np.zeros(size)]
    rows += [
        *clean,
        random.choice([-128, 127], size),
        np.clip(clean[0] * np.resize(jumps, size), -128, 127),
    ]
    rows += [np.where(random.random(size) < 0.1, ~row, row) for row in clean]
    return np.array(rows, np.int8)


@cache
def decoded_windows(name):
    """Hard cases with their layout, and the bits and the two counts that they should give."""
    code, segment, overlap, steps = make(name), 96, 32, 4 * 96 + 41
    layout = Layout(
        segment=segment,
        overlap=overlap,
        steps=steps,
        first_received=-overlap,
        received=5 * segment + 2 * overlap,
    )
    soft = hard_cases(code, layout.received)
    values = np.maximum(soft, -127).reshape(len(soft), -1, code.outputs).astype(float)
    segments, compared, wrong = [], 0, 0
    for start in range(0, steps, segment):
        window = values[:, start : start + segment + 2 * overlap]
        bits = viterbi(code, window)
        segments.append(bits[:, overlap:-overlap])
        signs = np.array([encode(code, row) for row in bits]).reshape(window.shape) * 2.0 - 1
        agreement = (signs * window)[:, overlap : overlap + min(segment, steps - start)]
        compared += np.sum(agreement != 0)
        wrong += np.sum(agreement < 0)
    return soft, layout, np.hstack(segments), (compared, wrong)


@pytest.mark.parametrize("name", CODES)
def test_every_window_is_decoded_exactly(backend, name):
    soft, layout, bits, counts = decoded_windows(name)
    decoder = WindowDecoder(make(name), backend, segment=0, threads=2)
    packed = np.empty((len(soft), layout.span // 8), np.uint8)
    decoder.run([(soft.copy(), layout, packed)])
    np.testing.assert_array_equal(np.unpackbits(packed, axis=1), bits)
    assert (decoder.compared, decoder.wrong) == counts


def test_the_standard_code_fits_sixteen_bits():
    """Two metrics differ by at most the weight of a path from state 0 to their difference."""
    weights = output_table(make("dvbt")).sum(axis=1)
    least = np.r_[0, np.full(63, np.inf)]
    for _ in range(8):
        least = (np.tile(least, 2) + weights).reshape(64, 2).min(axis=1)
    assert (least.max() + 4 * 2) * 127 * 16 + 15 < 2**15


@pytest.mark.parametrize(
    ("name", "pattern"), [("dvbt", "11010101100110"), ("k3", "10110"), ("lte", "1" * 20 + "0" * 4)]
)
def test_depuncturing_at_every_length(backend, name, pattern):
    code, random = make(name, pattern), np.random.default_rng(0)
    decoder = WindowDecoder(code, backend, 0, 1)
    for steps in range(1, 70):
        origin = int(random.integers(0, 30))
        values = random.integers(-128, 128, (3, code.coded_bits(origin + steps)), np.int8)
        sent = backend.xp.asarray(values[:, code.coded_bits(origin) :].copy())
        layout = Layout(
            segment=96,
            overlap=16,
            steps=steps,
            first_received=0,
            received=steps,
            stream_step=origin,
        )
        staged = backend.to_host(decoder.whole_rows(sent, layout))
        expected = np.pad(
            depuncture(code, values, origin + steps)[:, origin:],
            [(0, 0), (16, 112 - steps), (0, 0)],
        )
        np.testing.assert_array_equal(staged, expected.reshape(3, -1))


@cache
def encoded_frames(name, mode):
    code = make(name, "1110111" if len(CODES[name][1]) > 2 else "1")
    frames = [random_bits(count, count) for count in (*range(1, 35), 301)]
    return code, frames, [encode(code, bits, mode).tolist() for bits in frames]


@pytest.mark.parametrize("name", CODES)
def test_encoding_at_every_length(cpu_target, name):
    for mode in ("terminated", "truncated", "tail-biting"):
        code, frames, expected = encoded_frames(name, mode)
        encoder = ConvolutionalEncoder(code, mode=mode)
        assert [encoder.encode(bits).tolist() for bits in frames] == expected, mode


def test_quantising(cpu_target):
    values = np.random.default_rng(0).normal(0, 3, (2, 5003)).astype(np.float32)
    values[0, :5] = np.nan, np.inf, -np.inf, 0, 1e20
    for count in (*range(40), 5003):
        part = values[:, :count].copy()
        expected = np.clip(np.rint(np.nan_to_num(part * np.float32(20))), -127, 127)
        np.testing.assert_array_equal(_widelane.fec.quantise(part, 20), expected)
    for level in (1e-9, 1, 1e9):
        soft = _widelane.fec.quantise(values * np.float32(level), 0)
        mean = np.exp(np.log(np.abs(values[1])).mean())
        assert np.abs(soft[:, 5:] - np.clip(values[:, 5:] * 24 / mean, -127, 127)).max() < 10
    assert not _widelane.fec.quantise(np.zeros((1, 9), np.float32), 0).any()
