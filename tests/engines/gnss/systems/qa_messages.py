"""The messages of Galileo, BeiDou and QZSS: an hour of real bits, and the codes in noise."""

import lzma
from collections import defaultdict
from contextlib import closing
from dataclasses import fields
from itertools import product

import numpy as np
import pytest

from support import HERE
from widelane.gnss import E1, E5A, Ephemeris, NavigationFile, RinexWriter, System, read_navigation
from widelane.gnss.messages import cnav, lnav
from widelane.gnss.messages.beidou_coding import CODES
from widelane.gnss.messages.era import in_era_of
from widelane.gnss.messages.fields import int_to_bits
from widelane.gnss.messages.formats import FORMATS
from widelane.gnss.messages.galileo_framer import FnavFramer, InavFramer
from widelane.gnss.orbits.time import WEEK_S

# The file's converter rounds the accuracy in its own way, and gives CNAV no issue numbers.
COMPARED = [
    each.name for each in fields(Ephemeris) if each.type is float and each.name != "accuracy_m"
]


def inav_frame(bits):
    word = InavFramer.word_of([bits[:114], bits[120:234]])
    return None if word is None else InavFramer.message.read_word(word)


def fnav_frame(bits):
    word = FnavFramer.word_of([bits[:238]])
    return None if word is None else FnavFramer.message.read_word(word)


def cnav_frame(bits):
    return cnav.read_message(int("".join(map(str, bits[: cnav.MESSAGE_BITS])), 2))


def lnav_frame(bits):
    """Each word has 32 bits, and its data are the right way up already."""
    data = bits[:320].reshape(10, 32)[:, 2:26] @ (1 << np.arange(23, -1, -1))
    words, previous = [], 0
    for each in data.tolist():
        sent = (each ^ 0xFFFFFF if previous & 1 else each) << 6
        previous = next(w for w in range(sent, sent + 64) if lnav.read_word(w, previous) == each)
        words.append(previous)
    return lnav.read_subframe(words)


def real_frames(data, name, kind, as_frame):
    with lzma.open(data.parent / "multi" / f"233h_{name}.txt.xz", "rt") as lines:
        for week, tow_s, prn, own_kind, _, digits in map(str.split, lines):
            if own_kind == kind:
                frame = as_frame(int_to_bits(int(digits, 16), 4 * len(digits)))
                yield int(week) * WEEK_S + int(tow_s), int(prn), frame


@pytest.mark.parametrize(
    ("name", "kind", "as_frame", "system", "message", "least"),
    [
        ("galinav", "0", inav_frame, System.GALILEO, "INAV", 50),
        ("galfnav", "1", fnav_frame, System.GALILEO, "FNAV", 50),
        ("gpslnav", "0", lnav_frame, System.GPS, "LNAV", 9),
        ("qzslnav", "6", lnav_frame, System.QZSS, "LNAV", 3),
        ("gpscnav", "4", cnav_frame, System.GPS, "CNAV", 6),
        ("qzscnav", "26", cnav_frame, System.QZSS, "CNAV", 3),
    ],
)
def test_real_bits_give_the_filed_orbits(
    data, tmp_path, name, kind, as_frame, system, message, least
):
    packed = (data.parent / "multi" / "233h_rnx.nav.xz").read_bytes()
    (tmp_path / "nav").write_bytes(lzma.decompress(packed))
    filed = defaultdict(list)
    for each in read_navigation(tmp_path / "nav").ephemerides:
        filed[each.system, each.message, each.prn, each.toe].append(each)
    heard, decoded = defaultdict(dict), defaultdict(list)
    for gps_s, prn, frame in real_frames(data, name, kind, as_frame):
        if frame and (ours := FORMATS[message].decode(prn, frame, heard[prn]).ephemeris):
            ours = in_era_of(ours, gps_s)
            versions = decoded[ours.system, ours.message, prn, ours.toe]
            versions += [] if ours in versions else [ours]  # group delays change at any time

    def differences(ours, theirs):
        return [
            name
            for name in COMPARED
            if getattr(ours, name) != pytest.approx(getattr(theirs, name), rel=1e-11, abs=1e-22)
        ] + ["health"] * (ours.health != theirs.health)

    print(f"{len(decoded)} ephemerides, of which {len(decoded.keys() & filed.keys())} are filed")
    assert len(decoded) >= least and {key[:2] for key in decoded} == {(system, message)}
    assert decoded.keys() <= filed.keys()
    for key, versions in decoded.items():
        wrong = min((differences(*pair) for pair in product(versions, filed[key])), key=len)
        if wrong and message == "INAV":
            # Its group delays have no issue number, and the file has a change one issue late.
            assert key[3] % 86_400 == 25_800
            for later in filed.get((*key[:3], key[3] + 600), []):
                assert not {"bgd_e5a", "tgd"} & set(differences(versions[-1], later))
            wrong = set(wrong) - {"bgd_e5a", "tgd"}
        assert not wrong, key


@pytest.mark.parametrize(
    ("name", "kind", "as_frame", "word_s"),
    [("galinav", "0", inav_frame, 2), ("galfnav", "1", fnav_frame, 10)],
)
def test_real_words_tell_when_they_began(data, name, kind, as_frame, word_s):
    frames = real_frames(data, name, kind, as_frame)
    ages_s = [gps_s % WEEK_S - f.count for gps_s, _, f in frames if f and f.count >= 0]
    assert len(ages_s) > 1000 and len(set(ages_s)) == 1 and ages_s[0] in (word_s, word_s + 1)


@pytest.mark.parametrize(
    ("framer", "signal", "name", "kind", "as_frame", "cn0_dbhz"),
    [
        (InavFramer, E1, "galinav", "0", inav_frame, 27),
        (FnavFramer, E5A, "galfnav", "1", fnav_frame, 20),
    ],
)
def test_real_words_are_framed_in_noise(data, framer, signal, name, kind, as_frame, cn0_dbhz):
    frames = [f for _, prn, f in real_frames(data, name, kind, as_frame) if prn == 19][:20]
    symbols = np.concatenate([framer.symbols_of(frame.data) for frame in frames])
    prompts = np.repeat(1.0 - 2 * symbols, signal.symbol_ms) * 10 ** (cn0_dbhz / 20 - 1.5)
    prompts += np.random.default_rng(0).normal(0, 0.5**0.5, len(prompts))
    reader, late = framer(signal, 19, 37), prompts[37:].astype(np.float32)
    found = [each for piece in np.array_split(late, 91) for each in reader.process(piece)]
    assert set(found) <= set(frames) and len(found) >= 18 and reader.has_time


def test_rinex_4_keeps_every_kind_of_record(data, tmp_path):
    filed = read_navigation(data.parent / "multi" / "233h_rnx.nav.xz").ephemerides
    with closing(RinexWriter(tmp_path, version=4)) as writer:
        writer.add(1000 * int(filed[0].toe), HERE, [], NavigationFile(filed, None))
    again = read_navigation(writer.paths[1]).ephemerides
    assert all(each in again for each in filed) and len(again) <= len(filed)
    assert all(again[again.index(e)].extras == e.extras for e in filed if e.system == "C")


@pytest.mark.parametrize(("subframe", "bits"), [(2, 600), (3, 264)])
def test_beidous_codes_correct_a_tenth_of_the_symbols(subframe, bits):
    rng, sigma = np.random.default_rng(subframe), 0.78
    for _ in range(5):
        message = rng.integers(0, 2, bits, np.uint8)
        sent = 1.0 - 2 * CODES[subframe].encode(message)
        heard = sent + rng.normal(0, sigma, len(sent))
        assert np.mean(heard * sent < 0) > 0.07
        np.testing.assert_array_equal(CODES[subframe].decode(2 * heard / sigma**2), message)
    assert CODES[subframe].decode(rng.normal(0, 2, 2 * bits)) is None
