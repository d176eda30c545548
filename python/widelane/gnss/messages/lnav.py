"""The LNAV message, IS-GPS-200 20.3: parity, and the fields of subframes, both ways.

A subframe's data is one integer of 240 bits: ten words of 24, the first bit sent highest.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from widelane.gnss.messages.fields import SEMICIRCLE, Field, pack, unpack
from widelane.gnss.orbits.earth import Ionosphere
from widelane.gnss.orbits.ephemeris import Ephemeris
from widelane.gnss.orbits.time import WEEK_S, full_week, nearest

PREAMBLE = 0b10001011
SUBFRAME_BITS = 300
SUBFRAME_S = 6
SUBFRAMES_PER_WEEK = WEEK_S // SUBFRAME_S
_ACCURACIES_M = (2.0, 2.8, 4.0, 5.7, 8.0, 11.3, *(2.0**n for n in range(4, 14)))  # 20.3.3.3.1.3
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
_MASKS = [1 << (54 - old) | sum(1 << (24 - bit) for bit in bits) for old, bits in _PARITY]


def _plain(word: int, bit: int, length: int, scale: float = 1, signed: bool = False) -> Field:
    """`bit` is the first, counted from 1 within the word; a long field runs on into the next."""
    return Field(240 - 24 * (word - 1) - (bit - 1) - length, length, scale, signed)


def _signed(word: int, bit: int, length: int, exponent: int, unit: float = 1.0) -> Field:
    return _plain(word, bit, length, unit * 2.0**exponent, True)


_HEADER = {"preamble": _plain(1, 1, 8), "next_count": _plain(2, 1, 17), "id": _plain(2, 20, 3)}
_LAYOUTS = {
    1: {
        "week": _plain(3, 1, 10),
        "accuracy": _plain(3, 13, 4),
        "health": _plain(3, 17, 6),
        "iodc_high": _plain(3, 23, 2),
        "tgd": _signed(7, 17, 8, -31),
        "iodc_low": _plain(8, 1, 8),
        "toc": _plain(8, 9, 16, 16),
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
        "toe": _plain(10, 1, 16, 16),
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
        "leap_s": _plain(9, 1, 8, 1, True),
        "leap_week": _plain(9, 9, 8),
        "leap_day": _plain(9, 17, 8),
        "next_leap_s": _plain(10, 1, 8, 1, True),
    },
    5: {"data_id": _plain(3, 1, 2), "filler": _plain(3, 9, 182)},  # a dummy satellite's almanac
}


def _air_word(data: int, previous: int) -> int:
    covered = (previous & 3) << 24 | data
    word = data ^ (0xFFFFFF * (previous & 1))
    for mask in _MASKS:
        word = word << 1 | (covered & mask).bit_count() & 1
    return word


@dataclass(frozen=True)
class Subframe:
    count: int  # subframes from the start of the week to the start of this one
    id: int
    data: int


def read_word(word: int, previous: int) -> int | None:
    """The data of a 30-bit word, given the two bits before it, or None if its parity fails."""
    source = word >> 6 ^ (0xFFFFFF * (previous & 1))
    return source if _air_word(source, previous) == word else None


def read_subframe(words: Sequence[int]) -> Subframe | None:
    """Ten 30-bit words in true polarity, or None if they are not a faultless subframe.

    The first two words alone give one with no data.
    """
    data = previous = 0
    for word in words:
        if (source := read_word(word, previous)) is None:
            return None
        data, previous = data << 24 | source, word
    data <<= 24 * (10 - len(words))
    header = unpack(_HEADER, data)
    count = (header["next_count"] - 1) % SUBFRAMES_PER_WEEK
    framed = header["preamble"] == PREAMBLE and (words[1] | words[-1]) & 3 == 0
    if framed and header["next_count"] < SUBFRAMES_PER_WEEK and header["id"] == count % 5 + 1:
        return Subframe(count, header["id"], data)
    return None


def read_ephemeris(
    prn: int, frames: Mapping[int, Subframe], near: datetime | None
) -> Ephemeris | None:
    """From subframes 1 to 3, by id; None if one is missing or they are of different issues."""
    if not {1, 2, 3} <= frames.keys():
        return None
    first, second, third = (unpack(_LAYOUTS[i], frames[i].data) for i in (1, 2, 3))
    if not first["iodc_low"] == second["iode"] == third["iode"] or second["sqrt_a"] < 2530:
        return None
    terms = first | second | third
    sent_s = full_week(terms.pop("week"), near) * WEEK_S + frames[1].count * SUBFRAME_S
    terms["iodc"] = terms.pop("iodc_high") << 8 | terms.pop("iodc_low")
    terms["accuracy_m"] = _ACCURACIES_M[terms.pop("accuracy")]
    for name in ("toe", "toc"):
        terms[name] = float(nearest(terms[name], WEEK_S, sent_s))
    return Ephemeris(prn=prn, **terms)


def read_ionosphere(frame: Subframe) -> tuple[Ionosphere, int] | None:
    """The ionosphere terms and the leap seconds, if this is their page."""
    terms = unpack(_LAYOUTS[4], frame.data)
    if frame.id != 4 or terms["page"] != _IONOSPHERE_PAGE:
        return None
    alpha, beta = (tuple(terms[f"{name}{i}"] for i in range(4)) for name in ("alpha", "beta"))
    return Ionosphere(alpha, beta), terms["leap_s"]


def write_subframe(
    index: int, ephemeris: Ephemeris, ionosphere: Ionosphere, leap_s: int
) -> list[int]:
    """The ten words of the subframe that starts `index` subframes after the GPS epoch."""
    week, count = divmod(index, SUBFRAMES_PER_WEEK)
    values: dict[str, Any] = {
        **vars(ephemeris),
        **{f"alpha{i}": term for i, term in enumerate(ionosphere.alpha)},
        **{f"beta{i}": term for i, term in enumerate(ionosphere.beta)},
        "preamble": PREAMBLE,
        "next_count": (count + 1) % SUBFRAMES_PER_WEEK,
        "id": count % 5 + 1,
        "week": week,
        "accuracy": int(np.abs(np.subtract(_ACCURACIES_M, ephemeris.accuracy_m)).argmin()),
        "iodc_high": ephemeris.iodc >> 8,
        "iodc_low": ephemeris.iode,
        "toe": ephemeris.toe % WEEK_S,
        "toc": ephemeris.toc % WEEK_S,
        "data_id": 1,
        "page": _IONOSPHERE_PAGE,
        "utc_week": week,
        "leap_s": leap_s,
        "leap_week": week - 1,
        "leap_day": 7,
        "next_leap_s": leap_s,
        "filler": int("10" * 91, 2),
    }
    data = pack(_HEADER | _LAYOUTS[values["id"]], values)
    words = [0]
    for number in range(1, 11):
        source = data >> 24 * (10 - number) & 0xFFFFFF
        choices = [_air_word(source | spare, words[-1]) for spare in range(4)]
        # The last two data bits of words 2 and 10 are chosen to end the word in two zeros.
        words.append(next(w for w in choices if w & 3 == 0) if number in (2, 10) else choices[0])
    return words[1:]


def words_to_bits(words: Sequence[int]) -> np.ndarray:
    return (np.array(words)[:, None] >> np.arange(29, -1, -1) & 1).ravel()
