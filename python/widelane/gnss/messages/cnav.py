"""The CNAV message of L5, IS-GPS-705 20.3: its check sum, and the fields of messages, both ways."""

import math
from collections.abc import Mapping
from typing import Any

from widelane.fec import ConvolutionalCode
from widelane.gnss.messages.fields import (
    SEMICIRCLE,
    Decoded,
    Field,
    Frame,
    LeapTerms,
    crc_remainder,
    pack,
    unpack,
)
from widelane.gnss.messages.lnav import PREAMBLE
from widelane.gnss.orbits.atmosphere import Ionosphere
from widelane.gnss.orbits.ephemeris import QZSS_FIT_S, UNKNOWN_ACCURACY_M, Ephemeris
from widelane.gnss.orbits.time import WEEK_S, LeapSeconds, nearest
from widelane.gnss.signals.identity import System, satellite_of

CODE = ConvolutionalCode(constraint=7, polynomials=(0o171, 0o133))
SYMBOLS_PER_BIT = 2
MESSAGE_BITS = 300
HEADER_BITS = 37
MESSAGE_S = 6
SCHEDULE = (30, 10, 11, 33)  # the types of message that the simulator sends in turn
TIME_STEP_S = 300  # of toe and toc

_MESSAGES_PER_WEEK = WEEK_S // MESSAGE_S
_CLOCK_TYPES = range(30, 38)
_OTHER_TYPES = range(10, 16)
# Table 20-I sends these two terms as differences from a reference.
_REFERENCE_AXES_M = {System.GPS: 26_559_710.0, System.QZSS: 42_164_200.0}
_REFERENCE_OMEGA_DOT = -2.6e-9 * SEMICIRCLE
_ALL_BAD = 0b111  # the health bits are those of L1, L2 and L5
FITS_S = {System.GPS: 3 * 3600.0, System.QZSS: QZSS_FIT_S}  # IS-GPS-705, 20.3.4.4
_EXTRAS = (
    "accuracy",
    "predicted_s",
    "predicted_week",
    "ned0",
    "ned1",
    "ned2",
    "isc_l2c",
    "isc_l5i",
)
_NO_ACCURACY = (-16, 15)  # the indices that predict none
_UNKNOWN_DELAY_S = -(2.0**-23)  # the most negative value of its field


def _plain(bit: int, length: int, scale: float = 1) -> Field:
    """`bit` is the first, counted from 1."""
    return Field(MESSAGE_BITS + 1 - bit - length, length, scale)


def _signed(bit: int, length: int, exponent: int, unit: float = 1.0) -> Field:
    """A two's complement field, whose step is `unit` times two to the `exponent`."""
    return _plain(bit, length, unit * 2.0**exponent)._replace(signed=True)


_HEADER = {
    "preamble": _plain(1, 8),
    "prn": _plain(9, 6),
    "id": _plain(15, 6),
    "next_count": _plain(21, 17),
}
_ALERT = {"alert": _plain(38, 1)}
_CLOCK = {
    "predicted_s": _plain(39, 11, TIME_STEP_S),
    "ned0": _plain(50, 5)._replace(signed=True),
    "ned1": _plain(55, 3),
    "ned2": _plain(58, 3),
    "toc": _plain(61, 11, TIME_STEP_S),
    "af0": _signed(72, 26, -35),
    "af1": _signed(98, 20, -48),
    "af2": _signed(118, 10, -60),
}
_DELAYS = {
    "tgd": _signed(128, 13, -35),
    "isc_l1": _signed(141, 13, -35),
    "isc_l2c": _signed(154, 13, -35),
    "isc_l5i": _signed(167, 13, -35),
    "isc_l5": _signed(180, 13, -35),
    "predicted_week": _plain(257, 8),
}
_IONOSPHERE = {
    **{f"alpha{i}": _signed(193 + 8 * i, 8, e) for i, e in enumerate((-30, -27, -24, -24))},
    **{f"beta{i}": _signed(225 + 8 * i, 8, e) for i, e in enumerate((11, 14, 16, 16))},
}
_LAYOUTS = {  # by the type of message
    10: {
        "week": _plain(39, 13),
        "health": _plain(52, 3),
        "accuracy": _plain(66, 5)._replace(signed=True),
        "toe": _plain(71, 11, TIME_STEP_S),
        "delta_a": _signed(82, 26, -9),
        "a_dot": _signed(108, 25, -21),
        "delta_n": _signed(133, 17, -44, SEMICIRCLE),
        "delta_n_dot": _signed(150, 23, -57, SEMICIRCLE),
        "m0": _signed(173, 33, -32, SEMICIRCLE),
        "e": _plain(206, 33, 2.0**-34),
        "omega": _signed(239, 33, -32, SEMICIRCLE),
    },
    11: {
        "toe": _plain(39, 11, TIME_STEP_S),
        "omega0": _signed(50, 33, -32, SEMICIRCLE),
        "i0": _signed(83, 33, -32, SEMICIRCLE),
        "delta_omega_dot": _signed(116, 17, -44, SEMICIRCLE),
        "idot": _signed(133, 15, -44, SEMICIRCLE),
        "cis": _signed(148, 16, -30),
        "cic": _signed(164, 16, -30),
        "crs": _signed(180, 24, -8),
        "crc": _signed(204, 24, -8),
        "cus": _signed(228, 21, -30),
        "cuc": _signed(249, 21, -30),
    },
    30: _CLOCK | _DELAYS | _IONOSPHERE,
    33: _CLOCK
    | {
        "leap_s": _plain(164, 8)._replace(signed=True),
        "utc_week": _plain(188, 13),
        "leap_week": _plain(201, 13),
        "leap_day": _plain(214, 4),
        "next_leap_s": _plain(218, 8)._replace(signed=True),
    },
}


def read_message(data: int) -> Frame | None:
    """300 bits in true polarity, or None if they are not a faultless message."""
    header = unpack(_HEADER, data)
    is_framed = header["preamble"] == PREAMBLE and header["next_count"] < _MESSAGES_PER_WEEK
    if not is_framed or crc_remainder(data):
        return None
    count = (header["next_count"] - 1) % _MESSAGES_PER_WEEK
    return Frame(count, header["id"], data)


def read_header(bits: int, prn: int) -> int | None:
    """The count of a message that starts with these bits, if they could be this satellite's."""
    header = unpack(_HEADER, bits << (MESSAGE_BITS - HEADER_BITS))
    is_known_type = header["id"] in _OTHER_TYPES or header["id"] in _CLOCK_TYPES
    if (
        is_known_type
        and header["prn"] == satellite_of(prn).short_number
        and header["next_count"] < _MESSAGES_PER_WEEK
    ):
        return (header["next_count"] - 1) % _MESSAGES_PER_WEEK
    return None


def decode(prn: int, message: Frame, messages: dict[int, Frame]) -> Decoded:
    """Add a message to a satellite's earlier ones, and return what it completes."""
    satellite = satellite_of(prn)
    if unpack(_HEADER, message.data)["prn"] != satellite.short_number:
        return Decoded()  # the channel follows a cross-correlation
    messages[message.id] = message
    return Decoded(
        ephemeris=read_ephemeris(prn, messages),
        ionosphere=read_ionosphere(message) if satellite.system == System.GPS else None,
        leap=read_leap_seconds(message),
        alert=bool(unpack(_ALERT, message.data)["alert"]),
        has_whole_week=True,
    )


def read_ephemeris(prn: int, messages: Mapping[int, Frame]) -> Ephemeris | None:
    """From the last message of each type; None unless orbit and clock are of one epoch."""
    if not {10, 11, 30} <= messages.keys():
        return None
    first, second = (unpack(_LAYOUTS[i], messages[i].data) for i in (10, 11))
    clocks = (unpack(_CLOCK, messages[i].data) for i in _CLOCK_TYPES if i in messages)
    clock = next((each for each in clocks if each["toc"] == first["toe"]), None)
    if clock is None or first["toe"] != second["toe"]:
        return None
    delays_s = unpack(_DELAYS, messages[30].data)
    terms = first | second | clock
    terms |= {name: 0.0 if each == _UNKNOWN_DELAY_S else each for name, each in delays_s.items()}
    system = satellite_of(prn).system
    sent_s = terms.pop("week") * WEEK_S + messages[10].count * MESSAGE_S
    terms["toe"] = terms["toc"] = float(nearest(terms["toe"], WEEK_S, sent_s))
    terms["sqrt_a"] = math.sqrt(_REFERENCE_AXES_M[system] + terms.pop("delta_a"))
    terms["omega_dot"] = _REFERENCE_OMEGA_DOT + terms.pop("delta_omega_dot")
    terms["accuracy_m"] = accuracy_m(terms["accuracy"])
    terms["fit_s"] = FITS_S[system]
    extras = {name: terms.pop(name) for name in _EXTRAS}
    extras["predicted_week"] = nearest(extras["predicted_week"], 256, sent_s / WEEK_S)
    return Ephemeris(system=system, prn=prn, message="CNAV", extras=extras, **terms)


def accuracy_m(index: int) -> float:
    """The nominal value of an index, from IS-GPS-705, 20.3.3.1.1.4."""
    if index in _NO_ACCURACY:
        return UNKNOWN_ACCURACY_M
    return round(2 ** (1 + index / 2), 1 if index >= 0 else 3) if index <= 6 else 2.0 ** (index - 2)


def read_ionosphere(message: Frame) -> Ionosphere | None:
    """The broadcast model, if this type of message holds it."""
    if message.id != 30:
        return None
    terms = list(unpack(_IONOSPHERE, message.data).values())
    return Ionosphere(tuple(terms[:4]), tuple(terms[4:]))


def read_leap_seconds(message: Frame) -> LeapTerms | None:
    """GPS time less UTC, if this type of message holds it."""
    return LeapTerms.among(unpack(_LAYOUTS[33], message.data)) if message.id == 33 else None


def write_message(
    index: int, ephemeris: Ephemeris, ionosphere: Ionosphere, leap: LeapSeconds, alert: bool = False
) -> int:
    """The message that starts `index` messages after the GPS epoch."""
    week, count = divmod(index, _MESSAGES_PER_WEEK)
    values: dict[str, Any] = {
        **dict.fromkeys(_EXTRAS, 0),
        **vars(ephemeris),
        "prn": ephemeris.satellite_id.short_number,
        **dict(zip(_IONOSPHERE, (*ionosphere.alpha, *ionosphere.beta))),
        "preamble": PREAMBLE,
        "next_count": (count + 1) % _MESSAGES_PER_WEEK,
        "id": SCHEDULE[count % len(SCHEDULE)],
        "alert": alert,
        "accuracy": min(range(-15, 16), key=lambda n: abs(accuracy_m(n) - ephemeris.accuracy_m)),
        "week": week,
        "health": _ALL_BAD if ephemeris.health else 0,
        "toe": ephemeris.toe % WEEK_S,
        "toc": ephemeris.toc % WEEK_S,
        "delta_a": ephemeris.sqrt_a**2 - _REFERENCE_AXES_M[ephemeris.system],
        "delta_omega_dot": ephemeris.omega_dot - _REFERENCE_OMEGA_DOT,
        "isc_l5": ephemeris.isc_l1 - ephemeris.l5_later_s,
        "isc_l5i": ephemeris.isc_l1 - ephemeris.l5_later_s,
        "predicted_week": week,
        "utc_week": week,
        **LeapTerms.of(leap, week)._asdict(),
    }
    data = pack(_HEADER | _ALERT | _LAYOUTS[values["id"]], values)
    return data | crc_remainder(data)
