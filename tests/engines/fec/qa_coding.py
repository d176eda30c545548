"""Convolutional codes: descriptions, round trips, coding gain and outside vectors."""

import json
from functools import cache

import numpy as np
import pytest

from trellis import chunks, depuncture, encode, random_bits, through_noise, viterbi, whole
from widelane import InputError
from widelane.device import choose_device
from widelane.fec import (
    CODES,
    INPUT_TYPES,
    PACKINGS,
    ConvolutionalCode,
    ConvolutionalEncoder,
    ViterbiDecoder,
)
from widelane.fec.bits import pack
from widelane.fec.stream import StreamDecoder
from widelane.fec.windows import WindowDecoder

FRAMED = ["terminated", "truncated", "tail-biting"]


def as_input(coded, input_type):
    if input_type in PACKINGS:
        return pack(coded, input_type)
    levels = {
        "float": np.float32([-0.01, 0.01]),
        "int8": np.int8([-3, 3]),
        "uint8": np.uint8([0, 255]),
    }
    return levels[input_type][coded]


def random_code(random):
    while True:
        constraint, outputs = int(random.integers(3, 10)), int(random.integers(2, 5))
        polynomials = random.integers(1, 1 << constraint, outputs) * random.choice([-1, 1], outputs)
        puncture = random.random(random.integers(1, 12)) < 0.8
        try:
            return ConvolutionalCode(
                constraint=constraint, polynomials=polynomials, puncture=puncture.astype(int)
            )
        except InputError:
            pass


@pytest.mark.parametrize("name", CODES)
def test_presets_round_trip_however_they_are_cut(device, name):
    code, bits = ConvolutionalCode.preset(name), random_bits(0, 100_003)
    assert name.endswith(f"-{code.rate}")
    coded = whole(ConvolutionalEncoder(name), *chunks(bits, 1, 3000))
    np.testing.assert_array_equal(coded, encode(code, bits))
    np.testing.assert_array_equal(
        whole(ViterbiDecoder(name, device=device), as_input(coded, "float")), bits
    )

    noisy = through_noise(coded, 0.8)
    once, pieces = (
        ViterbiDecoder(name, device="cpu"),
        ViterbiDecoder(name, device=device, threads=2),
    )
    np.testing.assert_array_equal(whole(once, noisy), whole(pieces, *chunks(noisy, 2, 9000)))
    assert (once.errors, once.compared) == (pieces.errors, pieces.compared)


@pytest.mark.parametrize("seed", range(60))
def test_any_code_round_trips(seed):
    random = np.random.default_rng(seed)
    code, bits = random_code(random), random_bits(seed, int(random.integers(200, 5000)))
    coded = ConvolutionalEncoder(code, mode="terminated").encode(bits)
    np.testing.assert_array_equal(coded, encode(code, bits, "terminated"))
    settings = {
        "mode": "terminated",
        "frame_bits": len(bits),
        "input_type": "unpacked",
        "device": "cpu",
    }
    np.testing.assert_array_equal(ViterbiDecoder(code, **settings).decode(coded), bits)
    decoder = ViterbiDecoder(code, input_type="unpacked", segment=32 * (1 + seed % 4), device="cpu")
    np.testing.assert_array_equal(
        whole(decoder, *chunks(coded, seed, 100))[20 : len(bits) - 20], bits[20:-20]
    )


@pytest.mark.parametrize("mode", FRAMED)
@pytest.mark.parametrize("input_type", INPUT_TYPES)
def test_streams_of_frames(device, mode, input_type):
    """Each code and each output type meets each mode, each input type, and each of the other."""
    i, j = FRAMED.index(mode), INPUT_TYPES.index(input_type)
    name, frame_bits = [("lte-1/3", 43), ("802.11-3/4", 216), ("ccsds-1/2", 8920)][(i + j) % 3]
    output_type = PACKINGS[(j - i) % 3]
    frames = random_bits(0, 40, frame_bits)
    settings = {"mode": mode, "frame_bits": frame_bits}
    encoder = ConvolutionalEncoder(name, input_type=output_type, **settings)
    coded = whole(encoder, *chunks(pack(frames.ravel(), output_type), 0, frame_bits))
    np.testing.assert_array_equal(
        coded, np.concatenate([encode(encoder.code, f, mode) for f in frames])
    )
    decoder = ViterbiDecoder(
        name, input_type=input_type, output_type=output_type, device=device, **settings
    )
    decoded = whole(decoder, *chunks(as_input(coded, input_type), 1, 5 * frame_bits))
    np.testing.assert_array_equal(decoded, pack(frames.ravel(), output_type))
    assert (decoder.compared, decoder.errors) == (len(coded), 0)


@pytest.mark.parametrize("mode", FRAMED)
@pytest.mark.parametrize("name", ["dvbt-1/2", "lte-1/3"])
def test_single_frames_of_any_length(device, mode, name):
    encoder, decoder = (
        ConvolutionalEncoder(name, mode=mode),
        ViterbiDecoder(name, mode=mode, device=device),
    )
    for count in (1, 2, 7, 31, 32, 33, 129, 1056, 1057, 12_000, 70_001):
        bits = random_bits(count, count)
        np.testing.assert_array_equal(decoder.decode(as_input(encoder.encode(bits), "float")), bits)


@pytest.fixture(scope="module")
def tail_biting_codes():
    others = [(3, [7, 5]), (5, [0o23, 0o33]), (9, [0o561, 0o753]), (9, [0o400, 0o401])]
    custom = [ConvolutionalCode(constraint=k, polynomials=p) for k, p in others]
    return ["lte-1/3", "dvbt-1/2", "ccsds-1/2", *custom]


@pytest.mark.parametrize("bits", range(8, 25))
def test_short_tail_biting_frames(device, tail_biting_codes, bits):
    """Every frame of up to 12 bits, and 4096 of each longer kind."""
    numbers = np.random.default_rng(0).integers(0, 1 << bits, 4096)
    if bits <= 12:
        numbers = np.arange(1 << bits)
    frames = (numbers[:, None] >> np.arange(bits) & 1).ravel()
    for code in tail_biting_codes:
        settings = {"mode": "tail-biting", "frame_bits": bits}
        coded = whole(ConvolutionalEncoder(code, **settings), frames)
        decoder = ViterbiDecoder(code, input_type="unpacked", device=device, **settings)
        np.testing.assert_array_equal(whole(decoder, coded), frames)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rate", "ebn0_db"), [("1/2", 3.15), ("2/3", 3.6), ("3/4", 4.15), ("5/6", 4.7), ("7/8", 5.05)]
)
def test_within_a_tenth_of_a_db_of_maximum_likelihood(rate, ebn0_db):
    """On the same noise, 0.1 dB stronger, against a float64 decoder of whole blocks."""
    code, rows, steps = ConvolutionalCode.preset(f"dvbt-{rate}"), 100, 21_000
    bits = random_bits(0, rows, steps)
    bits[:, -6:] = 0
    coded = whole(ConvolutionalEncoder(code), bits.ravel())

    @cache
    def noisy(level_db):
        return through_noise(coded, (2 * code.rate * 10 ** (level_db / 10)) ** -0.5)

    soft = depuncture(code, noisy(ebn0_db).reshape(rows, -1), steps)
    best = np.mean(viterbi(code, soft, known_start=True, known_end=True) != bits)
    same, stronger = (
        np.mean(whole(ViterbiDecoder(code, device="cpu"), noisy(ebn0_db + more_db)) != bits.ravel())
        for more_db in (0, 0.1)
    )
    print(f"BER {same:.2e}, and {best:.2e} at best")
    assert 1e-4 < best < 4e-4 and stronger <= best and same < 1.2 * best


@pytest.mark.parametrize(("rate", "sigma"), [("1/2", 0.70), ("3/4", 0.52), ("7/8", 0.43)])
def test_seams_add_no_errors(rate, sigma):
    """With a seam every 32 bits, hardly a bit differs from a decoding with 256 times fewer."""
    bits = random_bits(0, 1_000_000)
    noisy = through_noise(whole(ConvolutionalEncoder(f"dvbt-{rate}"), bits), sigma)
    many, few = (
        whole(ViterbiDecoder(f"dvbt-{rate}", scale=32, segment=segment, device="cpu"), noisy)
        for segment in (32, 8192)
    )
    assert np.sum(few != bits) > 200 and np.sum(many != few) <= 0.02 * np.sum(few != bits)


@pytest.mark.parametrize("mode", ["terminated", "truncated"])
def test_the_ends_of_frames_are_as_good_as_they_can_be(mode):
    code, frames = ConvolutionalCode.preset("802.11-1/2"), random_bits(0, 20_000, 18)
    noisy = through_noise(
        whole(ConvolutionalEncoder(code, mode=mode, frame_bits=18), frames.ravel()), 0.9
    )
    ours = whole(ViterbiDecoder(code, mode=mode, frame_bits=18, device="cpu"), noisy)
    soft = noisy.reshape(len(frames), -1, 2)
    best = viterbi(code, soft, known_start=True, known_end=mode == "terminated")[:, :18]
    assert 500 < np.sum(ours != frames.ravel()) < 1.03 * np.sum(best != frames)


@pytest.mark.parametrize(
    ("mode", "frame_bits"), [("streaming", 0), ("truncated", 3), ("terminated", 1_500_001)]
)
def test_a_call_longer_than_the_cache(mode, frame_bits):
    settings, bits = {"mode": mode, "frame_bits": frame_bits}, random_bits(0, 3 * 1_500_001)
    coded = whole(ConvolutionalEncoder("802.11-2/3", **settings), bits)
    decoder = ViterbiDecoder("802.11-2/3", input_type="uint8", device="cpu", **settings)
    assert np.array_equal(whole(decoder, 255 * coded)[8:], bits[8:])


def test_the_channel_error_rate(device):
    coded = whole(ConvolutionalEncoder("dvbt-2/3"), random_bits(0, 50_000))
    flipped = np.arange(100, len(coded) - 100, 97)
    coded[flipped] ^= 1
    decoder = ViterbiDecoder("dvbt-2/3", input_type="unpacked", device=device)
    assert np.isnan(decoder.channel_ber)
    whole(decoder, coded)
    assert decoder.channel_ber == len(flipped) / len(coded)


def test_an_incomplete_last_frame_is_kept(caplog):
    settings, bits = {"mode": "terminated", "frame_bits": 100}, random_bits(0, 250)
    coded = whole(ConvolutionalEncoder("dvbt-1/2", **settings), bits)
    decoded = whole(ViterbiDecoder("dvbt-1/2", input_type="unpacked", **settings), coded[:-90])
    np.testing.assert_array_equal(decoded[:250], bits)
    assert "50 of 100 bits" in caplog.text and "122 of its 212" in caplog.text


@pytest.mark.parametrize("count", [0, 1, 2, 63, 64, 65, 1056, 1119, 1120, 1121])
def test_streams_of_any_length(device, count):
    bits = random_bits(0, count)
    coded = whole(ConvolutionalEncoder("dvbt-1/2"), bits)
    decoded = whole(ViterbiDecoder("dvbt-1/2", input_type="unpacked", device=device), coded)
    assert len(decoded) == count and (count < 8 or np.array_equal(decoded, bits))


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["dvbt-1/2", "dvbt-7/8"])
def test_a_long_stream_on_the_gpu_from_either_memory(name):
    gpu, soft = (
        choose_device("cuda", gpu_is_faster=True),
        np.random.default_rng(0).integers(-128, 128, 90_000_001, np.int8),
    )
    settings = {"input_type": "int8", "output_type": "packed"}
    expected = whole(ViterbiDecoder(name, device="cpu", **settings), soft)
    np.testing.assert_array_equal(
        whole(ViterbiDecoder(name, device="cuda", **settings), soft), expected
    )
    stream = StreamDecoder(WindowDecoder(ConvolutionalCode.preset(name), gpu, 0, 1))
    parts = [stream.process(part) for part in gpu.xp.split(gpu.xp.asarray(soft), [7, 100_001])]
    decoded = gpu.xp.concatenate([*parts, stream.flush()[0]], axis=1).get()[0]
    np.testing.assert_array_equal(decoded[: len(expected) - 1], expected[:-1])


def test_the_vectors_of_802_11(data):
    tables = json.loads((data.parent / "wifi" / "annex_g" / "annex_g.json").read_text())
    ziria = data.parent / "wifi" / "ziria" / "vectors"
    cases = [
        (rate, *(np.array(list(tables[table]), np.uint8) for table in pair))
        for rate, pair in {"1/2": ("G7", "G8"), "3/4": ("G16", "G18")}.items()
    ]
    cases += [
        (
            "1/2",
            *(
                np.fromfile(ziria / f"test_encoding.{end}", np.uint8, sep=",")
                for end in ("infile", "outfile.ground")
            ),
        )
    ]
    for rate, bits, coded in cases:
        np.testing.assert_array_equal(whole(ConvolutionalEncoder(f"802.11-{rate}"), bits), coded)
        decoder = ViterbiDecoder(f"802.11-{rate}", mode="truncated", input_type="unpacked")
        np.testing.assert_array_equal(decoder.decode(coded), bits)


@pytest.mark.parametrize(
    "puncture",
    ["110110", " 1, 1, 0, 1 1 0 ", [1, 1, 0, 1, 1, 0], ["101", "110"], [[1, 0, 1], (1, 1, 0)]],
)
def test_patterns_as_people_write_them(puncture):
    code = ConvolutionalCode.from_gr_fec(constraint=7, polynomials=[79, 109], puncture=puncture)
    assert repr(code) == repr(ConvolutionalCode.preset(" DVBT-3/4"))


@pytest.mark.parametrize(
    ("constraint", "polynomials", "puncture", "cause"),
    [
        (2, [3, 1], "1", "from 3 to 9"),
        (7, [0o171], "1", "2 to 4 integers"),
        (7, "171, 133", "1", "2 to 4 integers"),
        (7, [171, 133], "1", "octal"),
        (7, [0o171, 0], "1", "from 1 to 127"),
        (7, [7, 5], "1", "do not span"),
        (4, [0o16, 0o12], "1", "do not span"),
        (3, [6, 5], "1", "catastrophic"),
        (7, [0o171, -0o171], "1", "catastrophic"),
        (3, [7, 5], "111010", "catastrophic"),
        (7, [0o171, 0o133], "", "empty"),
        (7, [0o171, 0o133], [], "empty"),
        (7, [0o171, 0o133], "000", "sends nothing"),
        (7, [0o171, 0o133], "10", "rate of 1"),
        (7, [0o171, 0o133], "101, 110", "by rows"),
        (7, [0o171, 0o133], 1101, "must be like"),
        (7, [0o171, 0o133], ["101", "11"], "equal length"),
    ],
)
def test_bad_codes_are_refused(constraint, polynomials, puncture, cause):
    with pytest.raises(InputError, match=cause):
        ConvolutionalCode(constraint=constraint, polynomials=polynomials, puncture=puncture)


def test_catastrophic_means_a_common_factor():
    def gcd(a, b):
        while b:
            a, b = (
                (b, a)
                if a.bit_length() < b.bit_length()
                else (a ^ b << a.bit_length() - b.bit_length(), b)
            )
        return a

    for first in range(17, 32, 2):
        for second in range(1, 32):
            if gcd(first, second) == 1:
                assert ConvolutionalCode(constraint=5, polynomials=[first, second]).rate == 0.5
            else:
                with pytest.raises(InputError, match="catastrophic"):
                    ConvolutionalCode(constraint=5, polynomials=[first, second])


def test_frames_of_wrong_or_unclear_length_are_named():
    decoder = ViterbiDecoder("dvbt-1/2", mode="terminated", input_type="unpacked")
    for count in (0, 12, 101):
        with pytest.raises(InputError, match=f"has {count} coded bits"):
            decoder.decode(np.zeros(count, np.uint8))
    with pytest.raises(InputError, match="set frame_bits"):
        ViterbiDecoder("dvbt-1/2", mode="terminated", input_type="packed").decode(bytes(10))
    with pytest.raises(InputError, match="a frame has 32"):
        ViterbiDecoder("dvbt-1/2", mode="terminated", frame_bits=10).decode(np.zeros(34))
    with pytest.raises(InputError, match="row of float"):
        ViterbiDecoder("dvbt-1/2").process(np.zeros(4, complex))
