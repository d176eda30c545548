"""The Reed-Solomon decoder against gr-fec's encoder, and the frame finder."""

import ctypes

import numpy as np
import pytest

from trellis import ccsds_words, gr_fec_library, random_bits
from widelane import InputError
from widelane.fec import FrameFinder, ReedSolomonDecoder


def damaged(words, count, rng):
    words = words.copy()
    for word in words:
        word[rng.choice(len(word), count, replace=False)] ^= rng.integers(1, 256, count, np.uint8)
    return words


@pytest.mark.parametrize(("depth", "size"), [(1, 223), (5, 223), (2, 114), (8, 1)])
@pytest.mark.parametrize("code", ["ccsds", "ccsds-conventional"])
def test_ccsds(code, depth, size):
    rng, decoder = np.random.default_rng(0), ReedSolomonDecoder(code, interleaving=depth)
    data = rng.integers(0, 256, (depth, size), np.uint8)
    for count in range(20):
        words = damaged(ccsds_words(data, code == "ccsds"), count, rng)
        found, corrected = decoder.decode(words.T.ravel())
        assert corrected == (count * depth if count <= 16 else None)
        np.testing.assert_array_equal(found, (data if count <= 16 else words[:, :-32]).T.ravel())


@pytest.mark.parametrize(
    ("code", "numbers"),
    [
        ("dvb", (0x11D, 16, 0, 1)),
        ("ccsds-239-conventional", (0x187, 16, 120, 11)),
        (None, (0x12B, 7, 1, 2)),
        (None, (0x171, 200, 254, 254)),
    ],
)
def test_other_codes(code, numbers):
    polynomial, parity_bytes, first_root, root_step = numbers
    library, rng = gr_fec_library(), np.random.default_rng(1)
    library.init_rs_char.restype = ctypes.c_void_p
    theirs = library.init_rs_char(8, polynomial, first_root, root_step, parity_bytes)
    data, parity = rng.bytes(255 - parity_bytes), ctypes.create_string_buffer(parity_bytes)
    library.encode_rs_char(ctypes.c_void_p(theirs), data, parity)
    word, decoder = np.frombuffer(data + parity.raw, np.uint8), ReedSolomonDecoder(code or numbers)
    for count in range(parity_bytes // 2 + 1):
        found, corrected = decoder.decode(damaged(word[None], count, rng)[0])
        assert (found.tobytes(), corrected) == (data, count)


def test_frames_of_either_polarity_in_any_chunks():
    """The first sync word is false, and its frame covers the second."""
    bits, word = (
        random_bits(0, 3000).astype(np.uint8),
        np.unpackbits(bytearray(b"\x1a\xcf\xfc\x1d")),
    )
    for at in (0, 77, 1001, 2000, 2808):
        bits[at : at + 32] = word
    bits[1001:1500] ^= 1
    bits[[1003, 1010, 1030, 2000, 2001, 2002, 2003]] ^= 1
    finder = FrameFinder(20)
    frames = [frame for piece in np.array_split(bits, 97) for frame in finder.process(piece)]
    assert [frame[1:] for frame in frames] == [
        (0, 0, False),
        (77, 0, False),
        (1001, 3, True),
        (2808, 0, False),
    ]
    np.testing.assert_array_equal(np.unpackbits(frames[2].data), 1 - bits[1033:1193])


def test_refused():
    for make, words in (
        (lambda: ReedSolomonDecoder("ccsds").decode(bytes(256)), "33 to 255 bytes"),
        (lambda: ReedSolomonDecoder("dvb", interleaving=2).decode(bytes(205)), "not 2 word"),
        (lambda: ReedSolomonDecoder((0x11B, 16, 0, 1)), "0x11b is not primitive"),
        (lambda: ReedSolomonDecoder((0x11D, 16, 0, 5)), "no factor with 255"),
        (lambda: ReedSolomonDecoder((255, 223)), "a preset, or"),
        (lambda: FrameFinder(10, sync_word="1ACFF"), "bytes in hex"),
        (lambda: FrameFinder(10, sync_word="0x7E7E"), "at most 2"),
    ):
        with pytest.raises(InputError, match=words):
            make()
