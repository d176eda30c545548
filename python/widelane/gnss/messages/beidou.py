"""The fields of B-CNAV1, the message of B1C, both ways: BDS-SIS-ICD-B1C-1.0, 6.2.3 and 7."""

import math
from dataclasses import replace
from typing import Any

from widelane.gnss.messages.beidou_coding import FRAMES_PER_HOUR
from widelane.gnss.messages.fields import (
    CRC_BITS,
    Decoded,
    Frame,
    LeapTerms,
    Term,
    angle,
    crc_remainder,
    in_order,
    pack,
    signed,
    unpack,
)
from widelane.gnss.orbits.ephemeris import Ephemeris
from widelane.gnss.orbits.time import BEIDOU_BEHIND_S, WEEK_S, LeapSeconds, nearest
from widelane.gnss.signals.identity import System

FRAME_S = 18
TIME_STEP_S = 300  # of toe and toc
SUBFRAME_BITS = {2: 600, 3: 264}
FIRST_WEEK = 1356  # in GPS's count
_FRAMES_PER_WEEK = WEEK_S // FRAME_S
_MEDIUM_ORBIT, _INCLINED_ORBIT = 3, 2
_REFERENCE_AXES_M = {1: 42_162_200.0, _INCLINED_ORBIT: 42_162_200.0, _MEDIUM_ORBIT: 27_906_100.0}
_UTC_PAGE = 1
_ABNORMAL = 0b110  # the flags of the data's and the signal's integrity

_SECOND = in_order(
    SUBFRAME_BITS[2],
    {
        "week": Term(13), "hour": Term(8), "iodc": Term(10), "iode": Term(8),
        "toe": Term(11, TIME_STEP_S), "orbit_type": Term(2), "delta_a": signed(26, -9),
        "a_dot": signed(25, -21), "delta_n": angle(17, -44), "delta_n_dot": angle(23, -57),
        "m0": angle(33, -32), "e": Term(33, 2.0**-34), "omega": angle(33, -32),
        "omega0": angle(33, -32), "i0": angle(33, -32), "omega_dot": angle(19, -44),
        "idot": angle(15, -44), "cis": signed(16, -30), "cic": signed(16, -30),
        "crs": signed(24, -8), "crc": signed(24, -8),
        "cus": signed(21, -30), "cuc": signed(21, -30),
        "toc": Term(11, TIME_STEP_S), "af0": signed(25, -34), "af1": signed(22, -50),
        "af2": signed(11, -66), "tgd_b2a": signed(12, -34), "isc_b1cd": signed(12, -34),
        "tgd": signed(12, -34),
    },
)  # fmt: skip
_STATUS_TERMS = {"page": Term(6), "health": Term(2), "integrity": Term(3), "sismai": Term(4)}
_STATUS = in_order(SUBFRAME_BITS[3], _STATUS_TERMS)
_OF_ORBIT = {"sisai_oe": signed(5, 0)}
_OF_CLOCK = {
    "predicted_s": Term(11, TIME_STEP_S),
    "sisai_ocb": signed(5, 0), "sisai_oc1": signed(3, 0), "sisai_oc2": signed(3, 0),
}  # fmt: skip
ACCURACY_TERMS = _OF_ORBIT | _OF_CLOCK  # the standard has yet to say what they stand for
_ACCURACIES_OF_PAGE = {1: ACCURACY_TERMS, 2: _OF_CLOCK, 3: _OF_ORBIT, 4: _OF_CLOCK}
_PAGE_IDS_FROM = 30  # under which the latest of each page is kept
_UTC = in_order(
    SUBFRAME_BITS[3],
    {
        **_STATUS_TERMS, **ACCURACY_TERMS, "ionosphere": Term(74), "utc_offset": Term(36),
        "leap_s": Term(8, signed=True), "utc_s": Term(16), "utc_week": Term(13),
        "leap_week": Term(13), "leap_day": Term(3), "next_leap_s": Term(8, signed=True),
    },
)  # fmt: skip


def hour_of_week(second: int) -> int:
    """That which a subframe 2 gives."""
    return int(unpack(_SECOND, second)["hour"])


def decode(prn: int, frame: Frame, frames: dict[int, Frame]) -> Decoded:
    """Add a subframe 2 or 3 to a satellite's earlier ones, and return what it completes."""
    frames[frame.id] = frame
    if frame.id == 3:
        frames[_PAGE_IDS_FROM + unpack(_STATUS, frame.data)["page"]] = frame
    if not {2, 3} <= frames.keys():  # the third has the health
        return Decoded()
    status, leap = unpack(_STATUS, frames[3].data), None
    if frame.id == 3 and status["page"] == _UTC_PAGE:
        terms = LeapTerms.among(unpack(_UTC, frame.data))
        leap = _shifted(terms, BEIDOU_BEHIND_S, FIRST_WEEK, 1)
    ephemeris = read_ephemeris(prn, frames[2])
    if ephemeris:
        extras = ephemeris.extras | _accuracies(frames)
        extras |= {name: status[name] for name in ("integrity", "sismai")}
        ephemeris = replace(ephemeris, health=status["health"], extras=extras)
    is_abnormal = bool(status["integrity"] & _ABNORMAL)
    return Decoded(ephemeris=ephemeris, leap=leap, alert=is_abnormal, has_whole_week=True)


def read_ephemeris(prn: int, second: Frame) -> Ephemeris | None:
    """From subframe 2; None unless orbit and clock are of one issue."""
    terms = unpack(_SECOND, second.data)
    orbit_type = terms.pop("orbit_type")
    if orbit_type not in _REFERENCE_AXES_M or terms["iode"] != terms["iodc"] % 256:
        return None
    sent_s = (FIRST_WEEK + terms.pop("week")) * WEEK_S + 3600 * terms.pop("hour")
    for name in ("toe", "toc"):
        terms[name] = float(nearest(terms[name], WEEK_S, sent_s) + BEIDOU_BEHIND_S)
    terms["sqrt_a"] = math.sqrt(_REFERENCE_AXES_M[orbit_type] + terms.pop("delta_a"))
    extras = {name: terms.pop(name) for name in ("tgd_b2a", "isc_b1cd")}
    extras["orbit_type"] = orbit_type
    return Ephemeris(system=System.BEIDOU, prn=prn, message="CNV1", extras=extras, **terms)


def write_subframes(
    index: int, ephemeris: Ephemeris, leap: LeapSeconds, alert: bool = False
) -> dict[int, int]:
    """Subframes 2 and 3 of the frame that starts `index` frames after the first of GPS time."""
    week, count = divmod(index, _FRAMES_PER_WEEK)
    axis_m = ephemeris.sqrt_a**2
    orbit_type = min(
        (_MEDIUM_ORBIT, _INCLINED_ORBIT), key=lambda n: abs(_REFERENCE_AXES_M[n] - axis_m)
    )
    values: dict[str, Any] = {
        **dict.fromkeys(_SECOND | _UTC, 0),
        **vars(ephemeris),
        **_shifted(LeapTerms.of(leap, week), -BEIDOU_BEHIND_S, -FIRST_WEEK, -1)._asdict(),
        "week": week - FIRST_WEEK,
        "utc_week": week - FIRST_WEEK,
        "hour": count // FRAMES_PER_HOUR,
        "iodc": ephemeris.iode,
        "toe": (ephemeris.toe - BEIDOU_BEHIND_S) % WEEK_S,
        "toc": (ephemeris.toc - BEIDOU_BEHIND_S) % WEEK_S,
        "orbit_type": orbit_type,
        "delta_a": axis_m - _REFERENCE_AXES_M[orbit_type],
        "page": _UTC_PAGE,
        "integrity": _ABNORMAL if alert else 0,
    }
    subframes = {2: pack(_SECOND, values), 3: pack(_UTC, values)}
    return {number: data | crc_remainder(data) for number, data in subframes.items()}


def passes_check(data: int) -> bool:
    """Whether a subframe's CRC holds. It does for nothing but zeros too, which is no subframe."""
    return data >> CRC_BITS != 0 and crc_remainder(data) == 0


def _accuracies(frames: dict[int, Frame]) -> dict[str, float]:
    """Those of the pages that have come."""
    found: dict[str, float] = {}
    for page, terms in _ACCURACIES_OF_PAGE.items():
        if frame := frames.get(_PAGE_IDS_FROM + page):
            values = unpack(in_order(SUBFRAME_BITS[3], _STATUS_TERMS | terms), frame.data)
            found |= {name: values[name] for name in terms}
    return found


def _shifted(terms: LeapTerms, seconds: int, weeks: int, days: int) -> LeapTerms:
    """BeiDou counts leap seconds and weeks from 2006, and days from 0."""
    return LeapTerms(
        terms.leap_s + seconds,
        terms.next_leap_s + seconds,
        terms.leap_week + weeks,
        terms.leap_day + days,
    )
