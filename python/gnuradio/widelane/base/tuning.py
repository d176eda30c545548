"""The `rx_freq` tag, by which a radio says what it is tuned to."""

import math

from gnuradio.widelane.base.control import log
from gnuradio.widelane.base.messages import Pmt, symbol, to_python

from widelane import InputError

RX_FREQ = symbol("rx_freq")
_TOLERANCE_HZ = 1000  # far more than a synthesiser rounds by, and well within a search


class TuningCheck:
    """Finds that a radio is tuned to another frequency than a block takes it to be.

    A mixer passes the tag on unchanged, so an offset within the band gives only a warning.

    Args:
        frequency_hz: What the block expects at 0 Hz.
        rate_hz: The sample rate.
        may_refuse: Whether a band that does not even hold that frequency is an error.
    """

    def __init__(self, frequency_hz: float, rate_hz: float, *, may_refuse: bool = True) -> None:
        self._frequency_hz, self._rate_hz, self._may_refuse = frequency_hz, rate_hz, may_refuse
        self._has_warned = False

    def take(self, channel: int, value: Pmt) -> None:
        """Take a channel's tag. Raises InputError if its samples cannot be what is wanted."""
        tuned_hz = to_python(value)
        if not isinstance(tuned_hz, int | float) or not math.isfinite(tuned_hz):
            return
        offset_hz = abs(tuned_hz - self._frequency_hz)
        problem = (
            f"by its rx_freq tag, channel {channel} is tuned to {tuned_hz / 1e6:.9g} MHz, "
            f"not {self._frequency_hz / 1e6:.9g}"
        )
        if offset_hz > self._rate_hz / 2 and self._may_refuse:
            raise InputError(problem)
        if offset_hz > _TOLERANCE_HZ and not self._has_warned:
            log.warning("%s: that is wrong, unless a block in between shifts it", problem)
            self._has_warned = True
