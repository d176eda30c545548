"""The radio's clock, and the receiver's, which follows it in whole milliseconds near GPS time."""

import math
from datetime import datetime
from fractions import Fraction

from widelane.gnss.messages.era import ERA_S
from widelane.gnss.orbits.time import gps_seconds
from widelane.recording.captures import as_datetime, unix_seconds
from widelane.recording.timeline import is_date
from widelane.utc import as_utc

_LONGEST_STEP_MS = 1000  # records are decoded at least this often, however rare the fixes
_LARGEST_BIAS_S = 0.6e-3  # a little over half a step, so that noise cannot step it to and fro
_ROUGH_MS = 30  # one satellite tells the time to within this
_PICOSECONDS = 10**12


class Clock:
    """Counts the milliseconds of the samples, and picks those at which epochs are taken.

    Attributes:
        elapsed_ms: The milliseconds from the first sample to the present epoch.
        origin_ms: What the receiver's clock read at the first sample, from the GPS epoch. It is
            None until the first fix.
        radio_origin_s: The same by the radio's clock, if its date is known.
        is_dated: Whether that is from `start`, or from a radio's clock that is set to Unix time.
    """

    def __init__(self, start: datetime | None, interval_ms: int) -> None:
        self._start = start and as_utc(start)
        self._interval_ms = interval_ms
        self.elapsed_ms = 0
        self.origin_ms: int | None = None
        self._rough_origin_ms: int | None = None  # the same for observations without a fix
        self._since_own_ms = 0  # since the last epoch at which there may be a fix
        self.radio_origin_s: Fraction | None = None
        self.is_dated = False
        self._radio_s: Fraction | None = None  # what the radio itself read at the first sample
        self._fraction_s = Fraction(0)  # of a second, in that reading
        self._lead_s = Fraction(0)  # of the first sample over an elapsed_ms of 0
        if self._start:
            self.set_radio(unix_seconds(self._start))

    @property
    def now_ms(self) -> int:
        """What the receiver's clock reads at the present epoch. It starts from 0 until set."""
        return (self.origin_ms or 0) + self.elapsed_ms

    @property
    def is_on_interval(self) -> bool:
        """Whether a fix is due at the present epoch."""
        return self.now_ms % self._interval_ms == 0

    @property
    def observing_ms(self) -> int:
        """What the clock of the observations reads. After a fix it is the receiver's."""
        if self._rough_origin_ms is None:
            return self.now_ms
        return self._rough_origin_ms + self.elapsed_ms

    @property
    def is_observing(self) -> bool:
        """Whether observations are due at the present epoch."""
        return self.observing_ms % self._interval_ms == 0

    @property
    def may_fix(self) -> bool:
        """False at an epoch that is only for observations."""
        return self._since_own_ms == 0

    def date_s(self, time_s: float) -> float | None:
        """The GPS time that the recording's date gives for so long after the first sample."""
        origin_s = self.radio_origin_s
        return float(origin_s) + time_s if self.is_dated and origin_s is not None else None

    def next_epoch_ms(self) -> int:
        """The elapsed_ms of the epoch after the present one."""
        to_observing_ms = self._interval_ms - self.observing_ms % self._interval_ms
        return min(self._next_own_ms(), self.elapsed_ms + to_observing_ms)

    def go_to_next_epoch(self) -> None:
        next_ms, own_ms = self.next_epoch_ms(), self._next_own_ms()
        self._since_own_ms += next_ms - self.elapsed_ms
        if next_ms == own_ms:
            self._since_own_ms = 0
        self.elapsed_ms = next_ms

    def _next_own_ms(self) -> int:
        to_interval_ms = self._interval_ms - self.now_ms % self._interval_ms
        return self.elapsed_ms + min(to_interval_ms, _LONGEST_STEP_MS - self._since_own_ms)

    def skip_towards(self, elapsed_ms: float) -> None:
        """Pass over epochs, stopping short of `elapsed_ms` and keeping the later ones in place."""
        stride_ms = math.lcm(self._interval_ms, _LONGEST_STEP_MS)
        strides = int(elapsed_ms - self.elapsed_ms) // stride_ms - 1
        self.elapsed_ms += max(strides, 0) * stride_ms

    def time_s(self, elapsed_ms: int) -> float:
        """The time of an epoch from the first sample."""
        return elapsed_ms / 1000 - float(self._lead_s)

    def set(self, now_ms: int) -> None:
        """Make the receiver's clock read `now_ms` at the present epoch."""
        self.origin_ms, self._rough_origin_ms = now_ms - self.elapsed_ms, None

    def observe_roughly(self, now_ms: int) -> None:
        """Without a fix, be told about what GPS time is at the present epoch.

        Observations then get epochs of their own, unless the receiver's clock is near enough.
        """
        if self.origin_ms is not None and abs(now_ms - self.now_ms) <= _ROUGH_MS:
            self._rough_origin_ms = None
        elif abs(now_ms - self.observing_ms) > _ROUGH_MS:
            self._rough_origin_ms = now_ms - self.elapsed_ms

    def keep_near_gps_time(self, bias_s: float) -> float:
        """Step the receiver's clock if it is too far ahead or behind, and return its new bias."""
        if abs(bias_s) <= _LARGEST_BIAS_S:
            return bias_s
        step_ms = -round(1000 * bias_s)
        # Stepped back from a multiple of the interval, it would come to that multiple again and
        # give a second fix for it. So the milliseconds that it repeats are passed over.
        would_repeat_fix = step_ms < 0 and self.is_on_interval
        self.set(self.now_ms + step_ms)
        if would_repeat_fix:
            self.elapsed_ms -= step_ms
        return bias_s + step_ms / 1000

    def set_radio(self, first_sample_s: Fraction) -> None:
        """Say what the radio's clock read at the first sample."""
        radio_s = Fraction(round(first_sample_s * _PICOSECONDS), _PICOSECONDS)
        if radio_s == self._radio_s:
            return
        self._radio_s = radio_s
        self._fraction_s = radio_s % 1
        if self.origin_ms is None:  # epochs fall on the radio's own milliseconds
            self._lead_s = radio_s % Fraction(1, 1000)
        self.radio_origin_s = None
        if self._start:  # it gives the whole seconds, and the radio the fraction
            radio_s += round(unix_seconds(self._start) - radio_s)
        self.is_dated = bool(self._start) or is_date(radio_s)
        if self.is_dated:
            whole_s = gps_seconds(as_datetime(Fraction(math.floor(radio_s))))
            self.radio_origin_s = int(whole_s) + self._fraction_s

    def radio_ahead_s(self) -> float:
        """How far the radio's clock is ahead of the receiver's.

        A radio's clock that has no date is taken to be within half a second.
        """
        assert self.origin_ms is not None
        own_s = Fraction(self.origin_ms, 1000) + self._lead_s
        # Its whole seconds are chosen anew if the era of the date changes.
        if self.radio_origin_s is None or (
            not self.is_dated and abs(self.radio_origin_s - own_s) > ERA_S / 2
        ):
            self.radio_origin_s = round(own_s - self._fraction_s) + self._fraction_s
        return float(self.radio_origin_s - own_s)
