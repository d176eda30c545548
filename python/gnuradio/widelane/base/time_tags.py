"""The tags that say when samples were taken, and how fast.

`rx_time` is a USRP's: the radio's clock, as whole seconds and a fraction. `widelane:elapsed` has
the same form and counts from the first sample; a source with no clock sends it after a restart.
`widelane:rate` is a sample's index at its source, and the rate there.
"""

import math
from fractions import Fraction
from typing import Any

import pmt
from gnuradio.widelane.base.messages import Pmt, symbol, to_python

from widelane import InputError

RX_TIME, RX_RATE = symbol("rx_time"), symbol("rx_rate")
ELAPSED, SOURCE_RATE = symbol("widelane:elapsed"), symbol("widelane:rate")
# The samples that get a rate tag. The farther two tags lie apart, the smaller the error they show.
RATE_TAG_SAMPLES = 0, 1 << 8, 1 << 12, 1 << 16, 1 << 22
RATE_TOLERANCE = 1e-6  # relative; a larger error pulls GPS's code loops off
_TAG_ROUNDING_SAMPLES = 2  # a resampler rounds the place of each of the two tags
# A time tag beyond these is taken for damage.
_MOST_WHOLE_S, _MOST_FRACTION_S = 2**63, 2**32


def time_to_pmt(clock_s: Fraction) -> Pmt:
    """The value of an `rx_time` tag."""
    whole, fraction = divmod(clock_s, 1)
    return pmt.make_tuple(pmt.from_uint64(whole), pmt.from_double(float(fraction)))


def time_from_pmt(value: Pmt) -> Fraction:
    """The time in an `rx_time` tag, as a Fraction because a float would lose the sample."""
    match to_python(value):
        case (int(whole), float(fraction)):
            if 0 <= whole < _MOST_WHOLE_S and abs(fraction) < _MOST_FRACTION_S:
                return whole + Fraction(fraction)
    raise InputError("it is not a tuple of whole seconds and their fraction")


def rate_to_pmt(sample: int, rate_hz: float) -> Pmt:
    """The value of a `widelane:rate` tag."""
    return pmt.make_tuple(pmt.from_uint64(sample), pmt.from_double(rate_hz))


def check_rate_tag(tag: Any, rate_hz: float) -> None:
    """Refuse an `rx_rate` tag of another rate, which is how a radio says that it rounded ours."""
    actual_hz = to_python(tag.value)
    if not isinstance(actual_hz, float):
        return
    if not math.isclose(actual_hz, rate_hz, rel_tol=RATE_TOLERANCE):
        raise InputError(f"the radio samples at {actual_hz:.9g} Hz, not at {rate_hz:.9g}")


class RateCheck:
    """Finds that one of our sources plays at another rate than a block was told.

    A resampler passes tags on unchanged, so one tag proves nothing. But it moves them, so two that
    lie as far apart as at their source show that the samples still have the source's rate.

    Args:
        rate_hz: The rate that the block was told.
        tolerance: The relative error that the block can bear.
    """

    def __init__(self, rate_hz: float, tolerance: float = RATE_TOLERANCE) -> None:
        self._rate_hz, self._tolerance = rate_hz, tolerance
        self._last: tuple[int, int] | None = None  # a tag's index here, and at its source

    def take(self, index: int, value: Pmt) -> None:
        """Take the rate tag on input item `index`. Raises InputError if the rate is wrong."""
        match to_python(value):
            case (int(source_index), float(source_hz)):
                last, self._last = self._last, (index, source_index)
                if last is None:
                    return
                spacing, source_spacing = index - last[0], source_index - last[1]
                if spacing == source_spacing:
                    self._check(source_hz, spacing)

    def _check(self, source_hz: float, spacing: int) -> None:
        error = abs(source_hz / self._rate_hz - 1)
        a_resampler_would_show = error * spacing > _TAG_ROUNDING_SAMPLES
        if error > self._tolerance and a_resampler_would_show:
            raise InputError(
                f"its source plays {source_hz:.9g} samples a second, but its own sample rate is "
                f"set to {self._rate_hz:.9g}"
            )
