"""One channel's prompts to bits, messages and the time of transmission."""

import math

import numpy as np

from widelane.fec import ViterbiDecoder
from widelane.gnss._cnav import CODE, Message, read_message
from widelane.gnss._lnav import PREAMBLE, SUBFRAME_BITS, SUBFRAME_S, Subframe, read_subframe
from widelane.gnss._signal import PERIODS_PER_BIT
from widelane.gnss._time import WEEK_S

WEEK_MS = 1000 * WEEK_S
_UNSYNCED_PERIODS = 8000  # kept, so that no bit is lost while the edges are being found
_SYMBOL_PERIODS = PERIODS_PER_BIT // 2
_SETTLING_BITS = 32  # decoded this far from the last symbol, a bit is final
_UPRIGHT = f"{PREAMBLE:08b}".encode()
_FLIP = bytes.maketrans(b"01", b"10")


def _as_text(bits: np.ndarray) -> bytes:
    return (bits.astype(np.uint8) + np.uint8(ord("0"))).tobytes()


def _candidates(bits: bytes) -> list[tuple[int, bool, bytes]]:
    """Each 300 bits that start with a preamble: where, whether inverted, and upright."""
    found = []
    for inverted, text in ((False, bits), (True, bits.translate(_FLIP))):
        start = -1
        while 0 <= (start := text.find(_UPRIGHT, start + 1)) <= len(bits) - SUBFRAME_BITS:
            found.append((start, inverted, text[start : start + SUBFRAME_BITS]))
    return sorted(found)


class Framer:
    """LNAV. Takes the in-phase prompts of consecutive periods, at unit complex noise power.

    Once known, period p starts at `(p + offset_ms) % WEEK_MS` by the satellite's clock.
    """

    def __init__(self, first_period: int) -> None:
        self.offset_ms: int | None = None
        self.inverted: bool | None = None  # whether the carrier is locked half a cycle off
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
        sums = self._prompts[: count * PERIODS_PER_BIT].reshape(count, PERIODS_PER_BIT).sum(axis=1)
        self._bits += _as_text(sums < 0)
        self._discard(count * PERIODS_PER_BIT)
        return self._find_subframes()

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
            frame = read_subframe([int(text[i : i + 30], 2) for i in range(0, SUBFRAME_BITS, 30)])
            if frame:
                period = self._first - (len(self._bits) - start) * PERIODS_PER_BIT
                found += self._accept(frame, (frame.count * SUBFRAME_S * 1000 - period) % WEEK_MS)
                if found and found[-1] is frame:
                    self.inverted = inverted
        self._bits = self._bits[1 - SUBFRAME_BITS :]
        return found

    def _accept(self, frame: Subframe, offset_ms: int) -> list[Subframe]:
        """A data word can look like a preamble, so a time is believed only when two agree."""
        if offset_ms == self.offset_ms:
            return [frame]
        if self._unconfirmed and self._unconfirmed[0] == offset_ms:
            earlier, self._unconfirmed = self._unconfirmed[1], None
            self.offset_ms = offset_ms
            return [earlier, frame]
        self._unconfirmed = offset_ms, frame
        return []


class CnavFramer:
    """As Framer, for a channel whose period numbers are multiples of 20 at the bit edges."""

    def __init__(self, first_period: int) -> None:
        self.offset_ms: int | None = None
        self.inverted: bool | None = False  # a pilot leaves no doubt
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
        first = self._first + -self._first % PERIODS_PER_BIT
        count = (end - first) // PERIODS_PER_BIT * PERIODS_PER_BIT
        symbols = self._prompts[first - self._first :][:count].reshape(-1, _SYMBOL_PERIODS)
        # The decoder starts from a zero register, and soon forgets it among unknown symbols.
        soft = np.concatenate([np.zeros(2 * _SETTLING_BITS), -symbols.sum(axis=1)])
        bits = self._decoder.decode(soft.astype(np.float32))[_SETTLING_BITS:-_SETTLING_BITS]
        found = []
        for start, _, text in _candidates(_as_text(bits)):
            period = first + start * PERIODS_PER_BIT
            if period >= self._next_period and (message := read_message(int(text, 2))):
                self.offset_ms = (message.count * SUBFRAME_S * 1000 - period) % WEEK_MS
                found.append(message)
        self._next_period = first + count - span + PERIODS_PER_BIT
        if self.offset_ms is not None:
            self._next_period += -(self._next_period + self.offset_ms) % (1000 * SUBFRAME_S)
        keep_from = min(self._next_period - _SETTLING_BITS * PERIODS_PER_BIT, end)
        if keep_from > self._first:
            self._prompts, self._first = self._prompts[keep_from - self._first :], keep_from
        return found
