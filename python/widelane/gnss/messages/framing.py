"""One channel's prompts to bits, messages and the time of transmission."""

import math

import numpy as np

from widelane.fec import ViterbiDecoder
from widelane.gnss.messages.cnav import CODE, HEADER_BITS, Message, read_header, read_message
from widelane.gnss.messages.lnav import (
    PREAMBLE,
    SUBFRAME_BITS,
    SUBFRAME_S,
    Subframe,
    read_subframe,
    read_word,
)
from widelane.gnss.orbits.time import WEEK_S
from widelane.gnss.signals.signal import PERIODS_PER_BIT

WEEK_MS = 1000 * WEEK_S
_UNSYNCED_PERIODS = 8000  # kept, so that no bit is lost while the edges are being found
_SYMBOL_PERIODS = PERIODS_PER_BIT // 2
_SETTLING_BITS = 32  # decoded this far from the last symbol, a bit is final
_HEADER_BITS = 60
_PULL_IN_PERIODS = 100
_EDGE_TEST_BITS = 200
_SLIP_MS = 600_000  # a subframe this near the time in use is no chance match
_UPRIGHT = f"{PREAMBLE:08b}".encode()
_FLIP = bytes.maketrans(b"01", b"10")


def _as_text(bits: np.ndarray) -> bytes:
    return (bits.astype(np.uint8) + np.uint8(ord("0"))).tobytes()


def _words(text: bytes) -> list[int]:
    return [int(text[i : i + 30], 2) for i in range(0, len(text), 30)]


def _offset_ms(count: int, period: int) -> int:
    return (count * SUBFRAME_S * 1000 - period) % WEEK_MS


def _candidates(bits: bytes, length: int = SUBFRAME_BITS) -> list[tuple[int, bool, bytes]]:
    """Each `length` bits that start with a preamble: where, whether inverted, and upright."""
    found = []
    for inverted, text in ((False, bits), (True, bits.translate(_FLIP))):
        start = -1
        while 0 <= (start := text.find(_UPRIGHT, start + 1)) <= len(bits) - length:
            found.append((start, inverted, text[start : start + length]))
    return sorted(found)


class Framer:
    """LNAV. Takes the in-phase prompts of consecutive periods, at unit complex noise power.

    Once known, period p starts at `(p + offset_ms) % WEEK_MS` by the satellite's clock.
    `slipped` says that the signal has since shown that to be wrong.
    """

    def __init__(self, first_period: int) -> None:
        self.offset_ms: int | None = None
        self.inverted: bool | None = None  # whether the carrier is locked half a cycle off
        self.slipped = False
        self._steady_from = first_period  # no earlier bit shows the present polarity
        self._untested: list[np.ndarray] = []
        self._prompts = np.empty(0, np.float32)
        self._first = first_period  # of self._prompts
        self._on_edge = False
        self._bits = b""
        self._unconfirmed: tuple[int, Subframe] | None = None

    def process(self, prompts: np.ndarray) -> list[Subframe]:
        self._prompts = np.concatenate([self._prompts, prompts])
        if not self._on_edge and not self._find_edge():
            self._discard(max(len(self._prompts) - _UNSYNCED_PERIODS, 0))
            return []
        count = len(self._prompts) // PERIODS_PER_BIT
        bits = self._prompts[: count * PERIODS_PER_BIT].reshape(count, PERIODS_PER_BIT)
        self._bits += _as_text(bits.sum(axis=1) < 0)
        self._discard(count * PERIODS_PER_BIT)
        self._test_edge(bits)
        return self._find_subframes()

    @property
    def edge(self) -> int | None:
        """A period with which a bit starts."""
        return self._first if self._on_edge else None

    def assume(self, offset_ms: int) -> None:
        """Take a time found by other means, unless the bit edges deny it."""
        if not (self._on_edge and (self._first + offset_ms) % PERIODS_PER_BIT):
            self.offset_ms = offset_ms % WEEK_MS

    def forget_polarity(self, unlocked_period: int) -> None:
        self.inverted, self._steady_from = None, unlocked_period + _PULL_IN_PERIODS

    def headers(self) -> list[tuple[int, bool | None]]:
        """The offset and inversion that each recent pair of TLM and HOW words would give."""
        return [
            (
                _offset_ms(frame.count, period := self._period_of(start)),
                inverted if period >= self._steady_from else None,
            )
            for start, inverted, text in _candidates(self._bits, _HEADER_BITS)
            if (frame := read_subframe(_words(text)))
        ]

    def parities(self, offset_ms: int) -> list[bool]:
        """Whether each recent word would be sound, were this the offset."""
        first = 2 + (-(self._period_of(2) + offset_ms) // PERIODS_PER_BIT) % 30
        bits = self._bits
        return [
            read_word(int(bits[at : at + 30], 2), int(bits[at - 2 : at], 2)) is not None
            for at in range(first, len(bits) - 29, 30)[-3:]
        ]

    def _period_of(self, bit: int) -> int:
        return self._first - (len(self._bits) - bit) * PERIODS_PER_BIT

    def _test_edge(self, bits: np.ndarray) -> None:
        """Bits still decode when their edges have moved by a few periods."""
        if self.offset_ms is not None and (self._first + self.offset_ms) % PERIODS_PER_BIT:
            self.slipped = True
        self._untested.append(bits)
        if sum(map(len, self._untested)) >= _EDGE_TEST_BITS:
            bits, self._untested = np.concatenate(self._untested), []
            change = np.diff(np.sign(bits.sum(axis=1))) / 2
            agreement = min(change @ bits[1:, 0], -change @ bits[:-1, -1])
            self.slipped |= bool(agreement < -5 * math.sqrt(change @ change))

    def _discard(self, periods: int) -> None:
        self._prompts = self._prompts[periods:]
        self._first += periods

    def _find_edge(self) -> bool:
        bits = len(self._prompts) // PERIODS_PER_BIT - 1
        if bits < 10:
            return False
        running = np.concatenate([[0], np.cumsum(self._prompts, dtype=float)])
        sums = (running[PERIODS_PER_BIT:] - running[:-PERIODS_PER_BIT])[: bits * PERIODS_PER_BIT]
        score = np.abs(sums).reshape(bits, PERIODS_PER_BIT).sum(axis=0)
        second, best = np.sort(score)[-2:]
        # Each transition gives the true edge a lead of two amplitudes over its neighbours.
        amplitude = best / (bits * PERIODS_PER_BIT)
        self._on_edge = best - second > max(5 * math.sqrt(bits), 7 * amplitude)
        if self._on_edge:
            self._discard(int(score.argmax()))
        return self._on_edge

    def _find_subframes(self) -> list[Subframe]:
        found = []
        for start, inverted, text in _candidates(self._bits):
            if frame := read_subframe(_words(text)):
                found += self._accept(frame, _offset_ms(frame.count, self._period_of(start)))
                if (
                    found
                    and found[-1] is frame
                    and self._period_of(start + 270) > self._steady_from
                ):
                    self.inverted = inverted
        self._bits = self._bits[1 - SUBFRAME_BITS :]
        return found

    def _accept(self, frame: Subframe, offset_ms: int) -> list[Subframe]:
        """A data word can look like a preamble, so a time is believed only when two agree."""
        if offset_ms == self.offset_ms:
            return [frame]
        if self.offset_ms is not None:
            self.slipped |= abs(math.remainder(offset_ms - self.offset_ms, WEEK_MS)) < _SLIP_MS
        if self._unconfirmed and self._unconfirmed[0] == offset_ms:
            earlier, self._unconfirmed = self._unconfirmed[1], None
            self.slipped |= self.offset_ms is not None
            self.offset_ms = offset_ms
            return [earlier, frame]
        self._unconfirmed = offset_ms, frame
        return []


class CnavFramer:
    """As Framer, for a channel whose period numbers are multiples of 20 at the bit edges."""

    def __init__(self, first_period: int, prn: int) -> None:
        self._prn = prn
        self.offset_ms: int | None = None
        self.inverted: bool | None = False  # a pilot leaves no doubt
        self.slipped = False
        self._prompts = np.empty(0, np.float32)
        self._first = first_period  # of self._prompts
        self._decoder = ViterbiDecoder(CODE, mode="truncated", device="cpu")
        self._next_period = first_period  # no unread message starts earlier

    def process(self, prompts: np.ndarray) -> list[Message]:
        self._prompts = np.concatenate([self._prompts, prompts])
        end = self._first + len(self._prompts)
        span = (SUBFRAME_BITS + _SETTLING_BITS) * PERIODS_PER_BIT
        if end < self._next_period + span:
            return []
        first, bits = self._decode()
        found = []
        for start, _, text in _candidates(bits):
            period = first + start * PERIODS_PER_BIT
            if period >= self._next_period and (message := read_message(int(text, 2))):
                offset_ms = _offset_ms(message.count, period)
                self.slipped |= self.offset_ms not in (None, offset_ms)
                self.offset_ms = offset_ms
                found.append(message)
        self._next_period = first + (len(bits) - SUBFRAME_BITS + 1) * PERIODS_PER_BIT
        if found and self.offset_ms is not None:
            self._next_period += -(self._next_period + self.offset_ms) % (1000 * SUBFRAME_S)
        keep_from = min(self._next_period - _SETTLING_BITS * PERIODS_PER_BIT, end)
        if keep_from > self._first:
            self._prompts, self._first = self._prompts[keep_from - self._first :], keep_from
        return found

    def assume(self, offset_ms: int) -> None:
        if offset_ms % PERIODS_PER_BIT == 0:
            self.offset_ms = offset_ms % WEEK_MS

    def headers(self) -> list[tuple[int, bool | None]]:
        """The offset that each recent start of a message would give, its CRC still to come."""
        if len(self._prompts) < (HEADER_BITS + _SETTLING_BITS + 1) * PERIODS_PER_BIT:
            return []
        first, bits = self._decode()
        return [
            (_offset_ms(count, first + start * PERIODS_PER_BIT), False)
            for start, _, text in _candidates(bits, HEADER_BITS)
            if (count := read_header(int(text, 2), self._prn)) is not None
        ]

    def _decode(self) -> tuple[int, bytes]:
        """The period of the first bit, and the bits that are final."""
        first = self._first + -self._first % PERIODS_PER_BIT
        count = (self._first + len(self._prompts) - first) // PERIODS_PER_BIT * PERIODS_PER_BIT
        symbols = self._prompts[first - self._first :][:count].reshape(-1, _SYMBOL_PERIODS)
        # The decoder starts from a zero register, and soon forgets it among unknown symbols.
        soft = np.concatenate([np.zeros(2 * _SETTLING_BITS), -symbols.sum(axis=1)])
        bits = self._decoder.decode(soft.astype(np.float32))[_SETTLING_BITS:-_SETTLING_BITS]
        return first, _as_text(bits)
