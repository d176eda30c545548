"""RTCM 3's ephemerides: 1019 for GPS, 1044 for QZSS, and 1045 and 1046 for Galileo."""

from typing import Any, NamedTuple

from widelane.gnss.formats.rtcm_frames import Message
from widelane.gnss.messages import galileo, lnav
from widelane.gnss.messages.fields import Term, angle, signed
from widelane.gnss.orbits.ephemeris import QZSS_FIT_S, USUAL_FIT_S, Ephemeris
from widelane.gnss.orbits.time import WEEK_S
from widelane.gnss.signals.identity import System

# The fields have the sizes and the steps that they have in the broadcast.
_ORBIT = {
    **dict.fromkeys(("m0", "omega0", "i0", "omega"), angle(32, -31)),
    **dict.fromkeys(("cuc", "cus", "cic", "cis"), signed(16, -29)),
    **dict.fromkeys(("crc", "crs"), signed(16, -5)),
    "delta_n": angle(16, -43),
    "omega_dot": angle(24, -43),
    "idot": angle(14, -43),
    "e": Term(32, 2.0**-33),
    "sqrt_a": Term(32, 2.0**-19),
    "number": Term(6),
}
_LNAV = _ORBIT | {
    **dict.fromkeys(("toe", "toc"), Term(16, 16)),
    "af0": signed(22, -31),
    "af1": signed(16, -43),
    "af2": signed(8, -55),
    "tgd": signed(8, -31),
    "week": Term(10),
    "iode": Term(8),
    "iodc": Term(10),
    "accuracy": Term(4),
    "health": Term(6),
    "l2_codes": Term(2),
    "l2_data": Term(1),
    "long_fit": Term(1),
}
_GALILEO = _ORBIT | {
    **dict.fromkeys(("toe", "toc"), Term(14, 60)),
    **dict.fromkeys(("bgd_e5a", "bgd_e5b"), signed(10, -32)),
    **dict.fromkeys(("e1", "e5a", "e5b"), Term(2)),
    **dict.fromkeys(("e1_data", "e5a_data", "e5b_data"), Term(1)),
    "af0": signed(31, -34),
    "af1": signed(21, -46),
    "af2": signed(6, -59),
    "week": Term(12),
    "iode": Term(10),
    "accuracy": Term(8),
}
_KEPLER = "crs delta_n m0 cuc e cus sqrt_a toe cic omega0 cis i0 crc omega omega_dot"
_OF_GALILEO = f"number week iode accuracy idot toc af2 af1 af0 {_KEPLER} bgd_e5a"
_QZSS_L2_CODES = 0b10  # fixed by its standard. The receiver does not keep those of GPS.


class _Layout(NamedTuple):
    number: int
    terms: dict[str, Term]
    order: str  # the bits that RTCM reserves at the end are those that fill the last byte


_LAYOUTS = {
    (System.GPS, "LNAV"): _Layout(
        1019,
        _LNAV,
        f"number week accuracy l2_codes idot iode toc af2 af1 af0 iodc {_KEPLER} tgd health "
        "l2_data long_fit",
    ),
    (System.QZSS, "LNAV"): _Layout(
        1044,
        _LNAV | {"number": Term(4)},
        f"number toc af2 af1 af0 iode {_KEPLER} idot l2_codes week accuracy health tgd iodc "
        "long_fit",
    ),
    (System.GALILEO, "FNAV"): _Layout(1045, _GALILEO, f"{_OF_GALILEO} e5a e5a_data"),
    (System.GALILEO, "INAV"): _Layout(
        1046, _GALILEO, f"{_OF_GALILEO} bgd_e5b e5b e5b_data e1 e1_data"
    ),
}


def ephemeris_frame(ephemeris: Ephemeris) -> bytes:
    """Its frame, or nothing for the orbits of L5 and B1C, for which RTCM has no message."""
    layout = _LAYOUTS.get((ephemeris.system, ephemeris.message))
    if layout is None:
        return b""
    values, message = _values(ephemeris), Message(layout.number)
    for name in layout.order.split():
        message.add_term(layout.terms[name], values[name])
    return message.frame()


def _values(ephemeris: Ephemeris) -> dict[str, Any]:
    week, toe = divmod(ephemeris.toe, WEEK_S)
    values = vars(ephemeris) | {
        "number": ephemeris.satellite_id.short_number,
        "toe": toe,
        "toc": ephemeris.toc % WEEK_S,
    }
    if ephemeris.system == System.GALILEO:
        return values | {
            **{name: ephemeris.health >> shift for name, shift in galileo.HEALTH_SHIFTS.items()},
            "week": week - galileo.FIRST_WEEK,
            "accuracy": galileo.accuracy_index(ephemeris.accuracy_m),
            "bgd_e5b": ephemeris.tgd,
        }
    is_qzss = ephemeris.system == System.QZSS
    return values | {
        "week": week,
        "accuracy": lnav.accuracy_index(ephemeris.accuracy_m),
        "l2_codes": _QZSS_L2_CODES if is_qzss else 0,
        "l2_data": 0,
        "long_fit": ephemeris.fit_s > (QZSS_FIT_S if is_qzss else USUAL_FIT_S),
    }
