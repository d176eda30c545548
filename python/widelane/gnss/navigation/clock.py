"""The radio's clock, and the receiver's, which follows it in whole milliseconds near GPS time."""

import math
from datetime import datetime
from fractions import Fraction

from widelane.gnss.orbits.time import gps_seconds
from widelane.recording.captures import as_datetime, unix_seconds
from widelane.recording.timeline import is_date
from widelane.utc import as_utc


class Clock:
    """At `elapsed_ms` the receiver's clock reads `origin_ms + elapsed_ms` from the GPS epoch.

    The date is that of `start`, else of the radio's clock if that is set to Unix time.
    """

    def __init__(self, start: datetime | None) -> None:
        self._start = self.date = start and as_utc(start)
        self.origin_ms: int | None = None
        self.radio_origin_s: Fraction | None = None  # its GPS time at the first sample
        self._radio_s: Fraction | None = None
        self._fraction_s = Fraction(0)
        self._lead_s = Fraction(0)  # of the first sample over an elapsed_ms of 0
        if self._start:
            self.set_radio(unix_seconds(self._start))

    def set_radio(self, first_sample_s: Fraction) -> None:
        radio_s = Fraction(round(first_sample_s * 10**12), 10**12)
        if radio_s == self._radio_s:
            return
        self._radio_s = radio_s
        self._fraction_s = radio_s % 1
        if self.origin_ms is None:
            self._lead_s = radio_s % Fraction(1, 1000)
        self.radio_origin_s = None
        if self._start:
            radio_s += round(unix_seconds(self._start) - radio_s)
        if self._start or is_date(radio_s):
            self.date = as_datetime(radio_s)
            whole_s = gps_seconds(as_datetime(Fraction(math.floor(radio_s))))
            self.radio_origin_s = int(whole_s) + self._fraction_s

    def time_s(self, elapsed_ms: int) -> float:
        """From the first sample."""
        return elapsed_ms / 1000 - float(self._lead_s)

    def radio_ahead_s(self) -> float:
        """Of the receiver's clock. One with no date is taken to be within half a second."""
        assert self.origin_ms is not None
        own_s = Fraction(self.origin_ms, 1000) + self._lead_s
        if self.radio_origin_s is None:
            self.radio_origin_s = round(own_s - self._fraction_s) + self._fraction_s
        return float(self.radio_origin_s - own_s)
