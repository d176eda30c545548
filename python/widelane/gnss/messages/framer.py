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


class Framer(ABC):
    """Finds the frames of a navigation message, and so tells when each code period was sent.

    Periods are numbered as in the channel's records. Times are milliseconds of the week by the
    satellite's clock.

    Attributes:
        inverted: Whether the carrier is locked half a cycle off, or None while that is not known.
        slipped: Whether the signal has shown that the time in use is wrong.
    """

    def __init__(self, signal: Signal, prn: int, first_period: int) -> None:
        self.inverted: bool | None = None
        self.slipped = False
        self._prn = prn
        self._period_ms = signal.period_ms
        self._symbol_periods = signal.data.periods_per_symbol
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
        return (self._origin_ms + period * self._period_ms) % WEEK_MS

    def ms_into_symbol(self, period: int) -> int | None:
        """How far into its symbol a period starts, or None if that is not known.

        A framer that gives this, and word_checks(), can be timed by the satellites' geometry.
        """
        return None

    def word_checks(self, period: int, transmit_ms: int) -> list[bool]:
        """Whether each recent word would pass its parity, if that period started at that time."""
        return []

    def _origin_for(self, period: int, transmit_ms: int) -> int:
        return (transmit_ms - period * self._period_ms) % WEEK_MS

    def _discard(self, periods: int) -> None:
        self._prompts = self._prompts[periods:]
        self._first += periods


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
