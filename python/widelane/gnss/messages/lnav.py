"""The LNAV message, IS-GPS-200 20.3: parity, and the fields of subframes, both ways.

A subframe's data is one integer of 240 bits: ten words of 24, the first bit sent highest.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from widelane.gnss.messages.fields import SEMICIRCLE, Decoded, Field, Frame, LeapTerms, pack, unpack
from widelane.gnss.orbits.atmosphere import Ionosphere
from widelane.gnss.orbits.ephemeris import QZSS_FIT_S, USUAL_FIT_S, Ephemeris
from widelane.gnss.orbits.time import WEEK_S, LeapSeconds, nearest
from widelane.gnss.signals.identity import System, satellite_of

PREAMBLE = 0b10001011
PREAMBLE_TEXT = f"{PREAMBLE:08b}".encode()
WORD_BITS = 30
SUBFRAME_BITS = 300
SUBFRAME_S = 6
TIME_STEP_S = 16  # of toe and toc
SUBFRAMES_PER_WEEK = WEEK_S // SUBFRAME_S
SUBFRAMES_PER_FRAME = 5
_WORDS = 10  # in a subframe
_DATA_BITS = 24  # in a word; the other six are parity
_DATA_MASK = (1 << _DATA_BITS) - 1
_LEAST_SQRT_A = 2530  # table 20-III; a smaller orbit would lie within the Earth
_ACCURACIES_M = (2.0, 2.8, 4.0, 5.7, 8.0, 11.3, *(2.0**n for n in range(4, 14)))  # 20.3.3.3.1.3
_LONG_FIT_S = 6 * 3600.0  # the shortest that the fit interval flag can stand for (table 20-XII)
_IONOSPHERE_PAGE = 56  # the SV ID of subframe 4, page 18

# Table 20-XIV: for each parity bit, the bit of the word before (29 or 30) and the data bits summed.
_PARITY = (
    (29, (1, 2, 3, 5, 6, 10, 11, 12, 13, 14, 17, 18, 20, 23)),
    (30, (2, 3, 4, 6, 7, 11, 12, 13, 14, 15, 18, 19, 21, 24)),
    (29, (1, 3, 4, 5, 7, 8, 12, 13, 14, 15, 16, 19, 20, 22)),
    (30, (2, 4, 5, 6, 8, 9, 13, 14, 15, 16, 17, 20, 21, 23)),
    (30, (1, 3, 5, 6, 7, 9, 10, 14, 15, 16, 17, 18, 21, 22, 24)),
    (29, (3, 5, 6, 8, 9, 10, 11, 13, 15, 19, 22, 23, 24)),
)
# The same, as masks over bits 29 and 30 of the word before followed by the word's own data.
_PARITY_MASKS = [
    1 << (_DATA_BITS + WORD_BITS - old) | sum(1 << (_DATA_BITS - bit) for bit in bits)
    for old, bits in _PARITY
]


def _plain(word: int, bit: int, length: int, scale: float = 1, signed: bool = False) -> Field:
    """`bit` is the first, counted from 1 within the word; a long field runs on into the next."""
    bits_before = _DATA_BITS * (word - 1) + bit - 1
    return Field(_WORDS * _DATA_BITS - bits_before - length, length, scale, signed)


def _signed(word: int, bit: int, length: int, exponent: int, unit: float = 1.0) -> Field:
    """A two's complement field, whose step is `unit` times two to the `exponent`."""
    return _plain(word, bit, length, unit * 2.0**exponent, signed=True)


_HEADER = {
    "preamble": _plain(1, 1, 8),
    "next_count": _plain(2, 1, 17),
    "alert": _plain(2, 18, 1),
    "id": _plain(2, 20, 3),
}
_LAYOUTS = {  # by subframe, from figure 20-1
    1: {
        "week": _plain(3, 1, 10),
        "accuracy": _plain(3, 13, 4),
        "health": _plain(3, 17, 6),
        "iodc_high": _plain(3, 23, 2),
        "tgd": _signed(7, 17, 8, -31),
        "iodc_low": _plain(8, 1, 8),
        "toc": _plain(8, 9, 16, TIME_STEP_S),
        "af2": _signed(9, 1, 8, -55),
        "af1": _signed(9, 9, 16, -43),
        "af0": _signed(10, 1, 22, -31),
    },
    2: {
        "iode": _plain(3, 1, 8),
        "crs": _signed(3, 9, 16, -5),
        "delta_n": _signed(4, 1, 16, -43, SEMICIRCLE),
        "m0": _signed(4, 17, 32, -31, SEMICIRCLE),
        "cuc": _signed(6, 1, 16, -29),
        "e": _plain(6, 17, 32, 2.0**-33),
        "cus": _signed(8, 1, 16, -29),
        "sqrt_a": _plain(8, 17, 32, 2.0**-19),
        "toe": _plain(10, 1, 16, TIME_STEP_S),
        "long_fit": _plain(10, 17, 1),
    },
    3: {
        "cic": _signed(3, 1, 16, -29),
        "omega0": _signed(3, 17, 32, -31, SEMICIRCLE),
        "cis": _signed(5, 1, 16, -29),
        "i0": _signed(5, 17, 32, -31, SEMICIRCLE),
        "crc": _signed(7, 1, 16, -5),
        "omega": _signed(7, 17, 32, -31, SEMICIRCLE),
        "omega_dot": _signed(9, 1, 24, -43, SEMICIRCLE),
        "iode": _plain(10, 1, 8),
        "idot": _signed(10, 9, 14, -43, SEMICIRCLE),
    },
    4: {  # page 18
        "data_id": _plain(3, 1, 2),
        "page": _plain(3, 3, 6),
        "alpha0": _signed(3, 9, 8, -30),
        "alpha1": _signed(3, 17, 8, -27),
        "alpha2": _signed(4, 1, 8, -24),
        "alpha3": _signed(4, 9, 8, -24),
        "beta0": _signed(4, 17, 8, 11),
        "beta1": _signed(5, 1, 8, 14),
        "beta2": _signed(5, 9, 8, 16),
        "beta3": _signed(5, 17, 8, 16),
        "utc_week": _plain(8, 17, 8),
        "leap_s": _plain(9, 1, 8, signed=True),
        "leap_week": _plain(9, 9, 8),
        "leap_day": _plain(9, 17, 8),
        "next_leap_s": _plain(10, 1, 8, signed=True),
    },
    5: {"data_id": _plain(3, 1, 2), "filler": _plain(3, 9, 182)},  # a dummy satellite's almanac
}


def _air_word(data: int, previous: int) -> int:
    """A word as it is sent after `previous`, whose last bit inverts its data."""
    covered = (previous & 0b11) << _DATA_BITS | data
    word = data ^ _DATA_MASK if previous & 1 else data
    for mask in _PARITY_MASKS:
        parity = (covered & mask).bit_count() & 1
        word = word << 1 | parity
    return word


def _ends_in_zeros(word: int) -> bool:
    """Words 2 and 10 do, by the choice of their last two data bits."""
    return word & 0b11 == 0


def _subframe_id(count: int) -> int:
    return count % SUBFRAMES_PER_FRAME + 1


def read_word(word: int, previous: int) -> int | None:
    """The data of a 30-bit word, given the two bits before it, or None if its parity fails."""
    data = word >> (WORD_BITS - _DATA_BITS)
    if previous & 1:
        data ^= _DATA_MASK
    return data if _air_word(data, previous) == word else None


def read_subframe(words: Sequence[int]) -> Frame | None:
    """Ten 30-bit words in true polarity, or None if they are not a faultless subframe.

    The first two words alone give one with no data.
    """
    data = previous = 0
    for word in words:
        word_data = read_word(word, previous)
        if word_data is None:
            return None
        data = data << _DATA_BITS | word_data
        previous = word
    data <<= _DATA_BITS * (_WORDS - len(words))
    header = unpack(_HEADER, data)
    count = (header["next_count"] - 1) % SUBFRAMES_PER_WEEK
    is_subframe = (
        header["preamble"] == PREAMBLE
        and _ends_in_zeros(words[1])
        and _ends_in_zeros(words[-1])
        and header["next_count"] < SUBFRAMES_PER_WEEK
        and header["id"] == _subframe_id(count)
    )
    return Frame(count, header["id"], data) if is_subframe else None


def decode(prn: int, frame: Frame, frames: dict[int, Frame]) -> Decoded:
    """Add a subframe to a satellite's earlier ones, and return what it completes."""
    frames[frame.id] = frame
    alert = bool(unpack(_HEADER, frame.data)["alert"])
    if frame.id <= 3:
        return Decoded(ephemeris=read_ephemeris(prn, frames), alert=alert)
    ionosphere, leap = read_ionosphere(frame) or (None, None)
    if satellite_of(prn).system == System.QZSS:  # its model is fitted to its own region alone
        ionosphere = None
    return Decoded(ionosphere=ionosphere, leap=leap, alert=alert)


def read_ephemeris(prn: int, frames: Mapping[int, Frame]) -> Ephemeris | None:
    """From subframes 1 to 3, by id; None if one is missing or they are of different issues.

    Its week has only the ten bits that were sent.
    """
    if not {1, 2, 3} <= frames.keys():
        return None
    first, second, third = (unpack(_LAYOUTS[i], frames[i].data) for i in (1, 2, 3))
    is_one_issue = first["iodc_low"] == second["iode"] == third["iode"]
    if not is_one_issue or second["sqrt_a"] < _LEAST_SQRT_A:
        return None
    terms = first | second | third
    sent_s = terms.pop("week") * WEEK_S + frames[1].count * SUBFRAME_S
    terms["iodc"] = terms.pop("iodc_high") << 8 | terms.pop("iodc_low")
    terms["accuracy_m"] = _ACCURACIES_M[terms.pop("accuracy")]
    terms["fit_s"] = _LONG_FIT_S if terms.pop("long_fit") else USUAL_FIT_S
    terms["system"] = satellite_of(prn).system
    if terms["system"] == System.QZSS:
        terms["fit_s"] = QZSS_FIT_S
    for name in ("toe", "toc"):
        terms[name] = float(nearest(terms[name], WEEK_S, sent_s))
    return Ephemeris(prn=prn, **terms)


def accuracy_index(accuracy_m: float) -> int:
    """The URA index that is nearest."""
    return int(np.abs(np.subtract(_ACCURACIES_M, accuracy_m)).argmin())


def read_ionosphere(frame: Frame) -> tuple[Ionosphere, LeapTerms] | None:
    """The ionosphere terms and the leap seconds, if this is their page."""
    terms = unpack(_LAYOUTS[4], frame.data)
    if frame.id != 4 or terms["page"] != _IONOSPHERE_PAGE:
        return None
    alpha = tuple(terms[f"alpha{i}"] for i in range(4))
    beta = tuple(terms[f"beta{i}"] for i in range(4))
    return Ionosphere(alpha, beta), LeapTerms.among(terms)


def write_subframe(
    index: int, ephemeris: Ephemeris, ionosphere: Ionosphere, leap: LeapSeconds, alert: bool = False
) -> list[int]:
    """The ten words of the subframe that starts `index` subframes after the GPS epoch."""
    week, count = divmod(index, SUBFRAMES_PER_WEEK)
    values: dict[str, Any] = {
        **vars(ephemeris),
        **{f"alpha{i}": term for i, term in enumerate(ionosphere.alpha)},
        **{f"beta{i}": term for i, term in enumerate(ionosphere.beta)},
        "preamble": PREAMBLE,
        "next_count": (count + 1) % SUBFRAMES_PER_WEEK,
        "id": _subframe_id(count),
        "alert": alert,
        "long_fit": ephemeris.fit_s > USUAL_FIT_S,
        "week": week,
        "accuracy": accuracy_index(ephemeris.accuracy_m),
        "iodc_high": ephemeris.iodc >> 8,
        "iodc_low": ephemeris.iode,
        "toe": ephemeris.toe % WEEK_S,
        "toc": ephemeris.toc % WEEK_S,
        "data_id": 1,
        "page": _IONOSPHERE_PAGE,
        "utc_week": week,
        **LeapTerms.of(leap, week)._asdict(),
        "filler": int("10" * 91, 2),
    }
    data = pack(_HEADER | _LAYOUTS[values["id"]], values)
    words, previous = [], 0
    for number in range(1, _WORDS + 1):
        word_data = (data >> _DATA_BITS * (_WORDS - number)) & _DATA_MASK
        if number in (2, _WORDS):
            choices = (_air_word(word_data | spare, previous) for spare in range(4))
            previous = next(filter(_ends_in_zeros, choices))
        else:
            previous = _air_word(word_data, previous)
        words.append(previous)
    return words


def words_to_bits(words: Sequence[int]) -> np.ndarray:
    """The words' bits in the order in which they are sent."""
    shifts = np.arange(WORD_BITS)[::-1]
    return ((np.array(words)[:, None] >> shifts) & 1).ravel()
