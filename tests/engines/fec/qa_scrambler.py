"""Scramblers against a bit-at-a-time register and the standards' vectors."""

import json
import zlib

import numpy as np
import pytest

from trellis import chunks, random_bits
from widelane import InputError
from widelane.fec import PACKINGS, Scrambler
from widelane.fec.bits import pack


def register(bits, *, action, taps, seed, delay, period, resets):
    """Bit t of `past` entered t steps ago. `resets` has a new seed, or 0, for some of the bits."""
    tap_mask = sum(1 << t for t in taps)
    out, past, since_reset = [], seed, 0
    for n, bit in enumerate(bits.tolist()):
        if n in resets or since_reset == period > 0:
            seed = resets.get(n) or seed
            past, since_reset = seed, 0
        past = (past << 1) & 0x1FFFFFFFF
        feedback = (past & tap_mask).bit_count() & 1
        if action == "add":
            past |= feedback
            out.append(bit ^ (past >> delay & 1))
        elif action == "scramble":
            past |= bit ^ feedback
            out.append(past >> delay & 1)
        else:
            past |= bit
            out.append(bit ^ feedback)
        since_reset += 1
    return np.array(out, np.uint8)


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("action", ["add", "scramble", "descramble"])
@pytest.mark.parametrize("degree", [1, 2, 7, 15, 23, 31, 32])
def test_any_register_with_resets_at_any_bit(packing, action, degree):
    random, bits = np.random.default_rng([degree, len(action), len(packing)]), random_bits(0, 4000)
    for period in (0, 1, 77, 64, 1000):
        taps = sorted({degree, *random.integers(1, degree + 1, 3).tolist()})
        seed, delay = int(random.integers(1, 1 << degree)), int(random.choice([0, degree, 32]))
        resets = {int(n): int(random.integers(0, 1 << degree)) for n in random.integers(0, 4000, 6)}
        engine = Scrambler(
            polynomial=taps,
            seed=seed,
            delay=delay,
            period_bits=period,
            packing=packing,
            self_synchronising=action != "add",
            descramble=action == "descramble",
        )
        for bit, new in resets.items():
            engine.reset(bit=bit, seed=new or None)
        out = [engine.process(part) for part in chunks(pack(bits, packing), period, 300)]
        expected = register(
            bits, action=action, taps=taps, seed=seed, delay=delay, period=period, resets=resets
        )
        np.testing.assert_array_equal(np.concatenate(out), pack(expected, packing))


def test_a_descrambler_synchronises_itself():
    bits, settings = (
        random_bits(0, 1000),
        {"polynomial": "x^17 + x^12 + 1", "self_synchronising": True},
    )
    line = Scrambler(seed=0x1234, **settings).process(bits)
    np.testing.assert_array_equal(
        Scrambler(descramble=True, **settings).process(line[100:])[17:], bits[117:]
    )


@pytest.mark.parametrize(
    ("preset", "start"),
    [("802.11", "0ef2c902262eb60c"), ("dvb", "03f6083430b8a393"), ("ccsds", "ff480ec09a0d70bc")],
)
def test_presets_start_as_their_standards_say(preset, start):
    assert Scrambler(preset, packing="packed").process(bytes(8)).tobytes().hex() == start


def test_the_vectors_of_802_11(data):
    tables = json.loads((data.parent / "wifi" / "annex_g" / "annex_g.json").read_text())
    first, first_out, last_out = (np.array(list(tables[f"G{n}"]), np.uint8) for n in (13, 16, 17))
    payload = bytes(2) + bytes.fromhex(tables["G1"]) + bytes(6)
    out = np.unpackbits(
        Scrambler("802.11", seed=0b1011101, packing="packed-lsb").process(payload),
        bitorder="little",
    )
    out[816:822] = 0  # the tail is zeroed after scrambling
    np.testing.assert_array_equal(Scrambler("802.11", seed=0b1011101).process(first), first_out)
    np.testing.assert_array_equal([out[:144], out[-144:]], [first_out, last_out])

    def ziria(name):
        return np.fromfile(data.parent / "wifi" / "ziria" / "vectors" / name, np.uint8, sep=",")

    scrambled = Scrambler("802.11", seed=0b1011101).process(ziria("test_scramble.infile"))
    np.testing.assert_array_equal(scrambled, ziria("test_scramble.outfile.ground"))
    # Ziria's frame has the true check sequence, which the 1999 example gets wrong.
    payload = payload[:98] + zlib.crc32(payload[2:98]).to_bytes(4, "little") + bytes(6)
    bits = np.unpackbits(np.frombuffer(payload, np.uint8), bitorder="little")
    out = Scrambler("802.11", seed=0b1011101).process(bits)
    np.testing.assert_array_equal(
        np.r_[out[:144], out[-144:]], ziria("test_tx_data_scrambled.outfile.ground")
    )


@pytest.mark.parametrize(
    "polynomial", ["x^7+x^4+1", " 1 + X^4 + X^7 ", "D7 + D4 + 1", "x**7 + x**4", [7, 4, 0], (4, 7)]
)
def test_polynomials_as_people_write_them(polynomial):
    zeros = np.zeros(200, np.uint8)
    np.testing.assert_array_equal(
        Scrambler(polynomial=polynomial, seed=127).process(zeros),
        Scrambler("802.11").process(zeros),
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"preset": "802.11", "seed": 0}, "all zeros"),
        ({"polynomial": (7, 4)}, "all zeros"),
        ({"polynomial": (7, 4), "seed": 128}, "0 to 127"),
        ({"polynomial": (33, 4), "seed": 1}, "1 to 32"),
        ({"polynomial": (7, 7), "seed": 1}, "repeats"),
        ({"polynomial": 0x91, "seed": 1}, "must be like"),
        ({"polynomial": "1", "seed": 1}, "must be like"),
        ({"polynomial": (7, 4), "seed": 0x80, "delay": 8}, "all zeros"),
        ({"preset": "dvb", "polynomial": (7, 4)}, "takes no"),
        ({"preset": "dvb-ts", "period_bits": 8}, "eight packets"),
        ({"preset": "g3ruh"}, "one of"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        Scrambler(**settings)
