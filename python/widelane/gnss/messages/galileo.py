"""The fields of I/NAV on E1 and of F/NAV on E5a, both ways: Galileo OS SIS ICD, 4 and 5.

A word of I/NAV and a page of F/NAV are both called a word here. Their check sums are left out.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from widelane.gnss.messages.fields import (
    Decoded,
    Field,
    Frame,
    LeapTerms,
    Term,
    angle,
    in_order,
    pack,
    signed,
    unpack,
)
from widelane.gnss.orbits.ephemeris import GALILEO_FIT_S, UNKNOWN_ACCURACY_M, Ephemeris
from widelane.gnss.orbits.time import WEEK_S, LeapSeconds, nearest
from widelane.gnss.signals.identity import System

TIME_STEP_S = 60  # of toe and toc
FIRST_WEEK = 1024  # in GPS's count
_TYPE_BITS = 6
_TIME_IS_VALID = 0b10  # in the spare word
_LEAST_SQRT_A = 2530  # a smaller orbit would lie within the Earth
_NO_ACCURACY = 255
# Table 76, in centimetres.
_ACCURACIES_CM = (*range(50), *range(50, 100, 2), *range(100, 200, 4), *range(200, 601, 16))
# Where RINEX keeps each signal's status in the one word of health.
HEALTH_SHIFTS = {"e1_data": 0, "e1": 1, "e5a_data": 3, "e5a": 4, "e5b_data": 6, "e5b": 7}
_OUT_OF_SERVICE = 1

_TERMS = {
    "type": Term(_TYPE_BITS), "iode": Term(10), "prn": Term(6), "accuracy": Term(8),
    "week": Term(12), "tow": Term(20), "time_is_valid": Term(2),
    "toe": Term(14, TIME_STEP_S), "sqrt_a": Term(32, 2.0**-19), "e": Term(32, 2.0**-33),
    "m0": angle(32, -31), "omega0": angle(32, -31), "i0": angle(32, -31), "omega": angle(32, -31),
    "idot": angle(14, -43), "omega_dot": angle(24, -43), "delta_n": angle(16, -43),
    "cuc": signed(16, -29), "cus": signed(16, -29), "cic": signed(16, -29), "cis": signed(16, -29),
    "crc": signed(16, -5), "crs": signed(16, -5),
    "toc": Term(14, TIME_STEP_S), "af0": signed(31, -34), "af1": signed(21, -46),
    "af2": signed(6, -59), "bgd_e5a": signed(10, -32), "bgd_e5b": signed(10, -32),
    "e1": Term(2), "e5a": Term(2), "e5b": Term(2),
    "e1_data": Term(1), "e5a_data": Term(1), "e5b_data": Term(1),
    "leap_s": Term(8, signed=True), "utc_week": Term(8), "leap_week": Term(8), "leap_day": Term(3),
    "next_leap_s": Term(8, signed=True),
    # These are not used.
    "ionosphere": Term(41), "utc_offset": Term(56), "utc_hour": Term(8), "gps_offset": Term(42),
    "spare": Term(88),
}  # fmt: skip
_UTC = "utc_offset leap_s utc_hour utc_week leap_week leap_day next_leap_s"
_OF_EPHEMERIS = (
    *("iode", "sqrt_a", "e", "m0", "omega0", "i0", "omega", "idot", "omega_dot", "delta_n"),
    *("cuc", "cus", "cic", "cis", "crc", "crs", "af0", "af1", "af2", "bgd_e5a"),
)


@dataclass(frozen=True, kw_only=True)
class Message:
    """One of the two messages.

    Attributes:
        name: As RINEX 4 has it.
        word_bits: The length of a word.
        word_s: How long one takes to send.
        first_s: When the first word of a week starts.
        orders: By type, the fields of the words that are read. Others are passed over.
        orbit_types: The types that make up an ephemeris.
        schedule: The types that the simulator sends in turn.
        group_delay: The field that E1 has against this message's clock.
    """

    name: str
    word_bits: int
    word_s: int
    first_s: int
    orders: Mapping[int, str]
    orbit_types: tuple[int, ...]
    schedule: tuple[int, ...]
    group_delay: str

    def layout(self, kind: int) -> dict[str, Field]:
        return _layout(self.word_bits, self.orders.get(kind, ""))

    def read_word(self, data: int) -> Frame:
        """Its `count` is the second of the week at which it starts, or -1 if it does not tell."""
        kind = data >> (self.word_bits - _TYPE_BITS)
        terms = unpack(self.layout(kind), data)
        has_time = terms.get("time_is_valid", _TIME_IS_VALID) == _TIME_IS_VALID
        return Frame(
            terms["tow"] if has_time and terms.get("tow", WEEK_S) < WEEK_S else -1, kind, data
        )

    def decode(self, prn: int, word: Frame, words: dict[int, Frame]) -> Decoded:
        """Add a word to a satellite's earlier ones, and return what it completes."""
        words[word.id] = word
        terms = unpack(self.layout(word.id), word.data)
        return Decoded(
            ephemeris=self.read_ephemeris(prn, words) if word.id in self.orbit_types else None,
            leap=LeapTerms.among(terms) if "leap_s" in terms else None,
            has_whole_week=True,
        )

    def read_ephemeris(self, prn: int, words: Mapping[int, Frame]) -> Ephemeris | None:
        """From the last word of each type; None unless they are of one issue, and of `prn`."""
        if not words.keys() >= set(self.orbit_types):
            return None
        parts = [unpack(self.layout(kind), words[kind].data) for kind in self.orbit_types]
        terms = {name: value for part in parts for name, value in part.items()}
        is_one_issue = len({part["iode"] for part in parts if "iode" in part}) == 1
        if not is_one_issue or terms["prn"] != prn or terms["sqrt_a"] < _LEAST_SQRT_A:
            return None
        dated = next(part for part in parts if "week" in part)
        sent_s = (FIRST_WEEK + dated["week"]) * WEEK_S + dated["tow"]
        return Ephemeris(
            system=System.GALILEO,
            prn=prn,
            message=self.name,
            toe=float(nearest(terms["toe"], WEEK_S, sent_s)),
            toc=float(nearest(terms["toc"], WEEK_S, sent_s)),
            iodc=terms["iode"],
            tgd=terms[self.group_delay],
            health=sum(terms.get(name, 0) << shift for name, shift in HEALTH_SHIFTS.items()),
            accuracy_m=_accuracy_m(terms["accuracy"]),
            fit_s=GALILEO_FIT_S,
            **{name: terms[name] for name in _OF_EPHEMERIS},
        )

    def write_word(self, index: int, ephemeris: Ephemeris, leap: LeapSeconds, alert: bool) -> int:
        """The word that starts `index` words after the first of GPS time."""
        week, tow = divmod(self.first_s + index * self.word_s, WEEK_S)
        kind = self.schedule[index % len(self.schedule)]
        values: dict[str, Any] = {
            **dict.fromkeys(_TERMS, 0),
            **vars(ephemeris),
            **LeapTerms.of(leap, week)._asdict(),
            **dict.fromkeys(("e1", "e5a", "e5b"), _OUT_OF_SERVICE if ephemeris.health else 0),
            **dict.fromkeys(("e1_data", "e5a_data", "e5b_data"), int(alert)),
            "type": kind,
            "week": week - FIRST_WEEK,
            "utc_week": week,
            "tow": tow,
            "time_is_valid": _TIME_IS_VALID,
            "toe": ephemeris.toe % WEEK_S,
            "toc": ephemeris.toc % WEEK_S,
            "accuracy": accuracy_index(ephemeris.accuracy_m),
            "bgd_e5b": ephemeris.tgd,
            "spare": int("01" * 44, 2),
        }
        return pack(self.layout(kind), values)


@cache
def _layout(bits: int, order: str) -> dict[str, Field]:
    return in_order(bits, {name: _TERMS[name] for name in ["type", *order.split()]})


def _accuracy_m(index: int) -> float:
    return _ACCURACIES_CM[index] / 100 if index < len(_ACCURACIES_CM) else UNKNOWN_ACCURACY_M


def accuracy_index(accuracy_m: float) -> int:
    """The SISA that is nearest."""
    indices = (*range(len(_ACCURACIES_CM)), _NO_ACCURACY)
    return min(indices, key=lambda index: abs(_accuracy_m(index) - accuracy_m))


INAV = Message(
    name="INAV",
    word_bits=128,
    word_s=2,
    first_s=1,
    orders={
        0: "time_is_valid spare week tow",
        1: "iode toe m0 e sqrt_a",
        2: "iode omega0 i0 omega idot",
        3: "iode omega_dot delta_n cuc cus crc crs accuracy",
        4: "iode prn cic cis toc af0 af1 af2",
        5: "ionosphere bgd_e5a bgd_e5b e5b e1 e5b_data e1_data week tow",
        6: f"{_UTC} tow",
    },
    orbit_types=(1, 2, 3, 4, 5),
    schedule=(2, 4, 6, 0, 0, 0, 0, 0, 0, 0, 1, 3, 5, 0, 0),  # table 37, without the almanac
    group_delay="bgd_e5b",
)
FNAV = Message(
    name="FNAV",
    word_bits=214,
    word_s=10,
    first_s=0,
    orders={
        1: "prn iode toc af0 af1 af2 accuracy ionosphere bgd_e5a e5a week tow e5a_data",
        2: "iode m0 omega_dot e sqrt_a omega0 idot week tow",
        3: "iode i0 omega delta_n cuc cus crc crs toe week tow",
        4: f"iode cic cis {_UTC} gps_offset tow",
    },
    orbit_types=(1, 2, 3, 4),
    schedule=(1, 2, 3, 4, 5),  # the fifth is an empty almanac
    group_delay="bgd_e5a",
)
