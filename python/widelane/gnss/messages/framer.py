"""What every framer does: one channel's prompts in, frames and the time of transmission out."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from widelane.gnss.messages.fields import Frame
from widelane.gnss.orbits.time import WEEK_MS
from widelane.gnss.signals.signal import Signal

_FLIP = bytes.maketrans(b"01", b"10")


class Header(NamedTuple):
    """The start of a frame, read before the rest could confirm it. It may be a chance match."""

    period: int  # the code period with which it starts
    transmit_ms: int  # the time of week that it gives for that period
    inverted: bool | None  # as Framer.inverted
    modulo_ms: int = WEEK_MS  # less if it gives only a part of that time


class Framer(ABC):
    """Finds the frames of a navigation message, and so tells when each code period was sent.

    Periods last a millisecond, and are numbered as in the channel's records. Times are milliseconds
    of the GPS week by the satellite's clock.

    Attributes:
        inverted: Whether the carrier is locked half a cycle off, or None while that is not known.
        slipped: Whether the signal has shown that the time in use is wrong.
    """

    def __init__(self, signal: Signal, prn: int, first_period: int) -> None:
        self.inverted: bool | None = None
        self.slipped = False
        self._prn = prn
        self._symbol_periods = signal.symbol_ms
        self._origin_ms: int | None = None  # when period 0 was sent
        self._prompts = np.empty(0, np.float32)
        self._first = first_period  # the period of self._prompts[0]

    @abstractmethod
    def process(self, prompts: np.ndarray) -> list[Frame]:
        """Take the in-phase prompts of the next periods, scaled to unit complex noise power."""

    @abstractmethod
    def headers(self) -> list[Header]:
        """What looks like the start of a frame in the recent bits."""

    @abstractmethod
    def assume(self, period: int, transmit_ms: int) -> None:
        """Take a time that was found by other means, unless the bit edges deny it."""

    @abstractmethod
    def note_unlocked(self, period: int) -> None:
        """Be told that the carrier was out of lock until `period`."""

    @property
    def has_time(self) -> bool:
        return self._origin_ms is not None

    def transmit_ms(self, period: int) -> int | None:
        """When a code period started, or None while the time is not known."""
        if self._origin_ms is None:
            return None
        return (self._origin_ms + period) % WEEK_MS

    def ms_into_symbol(self, period: int) -> int | None:
        """How far into its symbol a period starts, or None if that is not known.

        A framer that gives this, and word_checks(), can be timed by the satellites' geometry.
        """
        return None

    def word_checks(self, period: int, transmit_ms: int) -> list[bool]:
        """Whether each recent word would pass its parity, if that period started at that time."""
        return []

    def _origin_for(self, period: int, transmit_ms: int) -> int:
        return (transmit_ms - period) % WEEK_MS

    def _discard(self, periods: int) -> None:
        self._prompts = self._prompts[periods:]
        self._first += periods


class PilotFramer(Framer):
    """A framer beside a pilot, which has settled the polarity and the symbols' edges.

    The channel numbers its periods from a start of the pilot's secondary code.
    """

    pattern_start_ms = 0  # the first such start in a week

    def __init__(self, signal: Signal, prn: int, first_period: int) -> None:
        super().__init__(signal, prn, first_period)
        self.inverted = False
        self._pattern_ms = signal.pattern_ms

    def assume(self, period: int, transmit_ms: int) -> None:
        origin_ms = self._origin_for(period, transmit_ms)
        if (origin_ms - self.pattern_start_ms) % self._pattern_ms == 0:
            self._origin_ms = origin_ms

    def note_unlocked(self, period: int) -> None:
        """A pilot locks only one way up, so nothing is forgotten."""

    @property
    def _end(self) -> int:
        """The period after the last prompt."""
        return self._first + len(self._prompts)

    def _note_time(self, period: int, transmit_ms: int) -> None:
        """Take the time that a frame has given."""
        origin_ms = self._origin_for(period, transmit_ms)
        self.slipped |= self.has_time and origin_ms != self._origin_ms
        self._origin_ms = origin_ms

    def _symbols(self, period: int, count: int) -> np.ndarray:
        """So many from a period on. Those from before the first prompt are zero."""
        start, periods = period - self._first, count * self._symbol_periods
        prompts = self._prompts[max(start, 0) : max(start + periods, 0)]
        if len(prompts) < periods:
            prompts = np.pad(prompts, (periods - len(prompts), 0))
        return prompts.reshape(count, -1).sum(axis=1)


class Candidate(NamedTuple):
    """Bits that start with a preamble."""

    start: int  # the index of the first
    inverted: bool  # whether they had to be inverted for that
    text: bytes  # as the digits 0 and 1, the right way up


def as_text(bits: np.ndarray) -> bytes:
    """Bits as the digits 0 and 1, which Python searches and turns into integers quickly."""
    return (bits.astype(np.uint8) + np.uint8(ord("0"))).tobytes()


def find_preambles(text: bytes, preamble: bytes, length: int) -> list[Candidate]:
    """Every `length` bits of `text` that start with the preamble, in either polarity, in order."""
    found = []
    for inverted, upright in ((False, text), (True, text.translate(_FLIP))):
        start = upright.find(preamble)
        while 0 <= start <= len(text) - length:
            found.append(Candidate(start, inverted, upright[start : start + length]))
            start = upright.find(preamble, start + 1)
    return sorted(found)
