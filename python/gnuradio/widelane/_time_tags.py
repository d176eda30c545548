"""The `rx_time` tag of a USRP source: the radio's clock, as whole seconds and a fraction."""

import math
from fractions import Fraction
from typing import Any

import pmt
from gnuradio.widelane._messages import Pmt, symbol, to_python

from widelane import InputError

RX_TIME, RX_RATE = symbol("rx_time"), symbol("rx_rate")
_RATE_TOLERANCE = 1e-6


def time_to_pmt(clock_s: Fraction) -> Pmt:
    whole, fraction = divmod(clock_s, 1)
    return pmt.make_tuple(pmt.from_uint64(whole), pmt.from_double(float(fraction)))


def time_from_pmt(value: Pmt) -> Fraction:
    match to_python(value):
        case (int(whole), float(fraction)) if 0 <= whole < 2**63 and abs(fraction) < 2**32:
            return whole + Fraction(fraction)
    raise InputError("it is not a tuple of whole seconds and their fraction")


def check_rate_tag(tag: Any, rate_hz: float) -> None:
    """A radio takes the nearest rate that it can make, and says so only here."""
    actual_hz = to_python(tag.value)
    if isinstance(actual_hz, float) and not math.isclose(
        actual_hz, rate_hz, rel_tol=_RATE_TOLERANCE
    ):
        raise InputError(f"the radio samples at {actual_hz:.9g} Hz, not at {rate_hz:.9g}")
