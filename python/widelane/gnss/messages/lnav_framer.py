"""The framer of LNAV, whose bit edges and polarity have to be found from the bits themselves."""

import math

import numpy as np

import _widelane
from widelane.gnss.messages.fields import Frame
from widelane.gnss.messages.framer import Framer, Header, find_preambles
from widelane.gnss.messages.lnav import (
    PREAMBLE_TEXT,
    SUBFRAME_BITS,
    SUBFRAME_S,
    WORD_BITS,
    read_subframe,
    read_word,
)
from widelane.gnss.orbits.time import WEEK_MS
from widelane.gnss.signals.signal import Signal

_UNSYNCED_PERIODS = 8000  # over a subframe is kept, so that no bit is lost while edges are sought
_HEADER_BITS = 2 * WORD_BITS  # the TLM and HOW words
_PULL_IN_PERIODS = 100  # the span of the kernel's lock test, after which the phase has settled
_CHECKED_WORDS = 3
_SLIP_MS = 600_000  # a subframe this near the time in use is no chance match

# Finding the bit edges.
_LEAST_EDGE_BITS = 10
_EDGE_SIGMAS = 5.0  # a margin over the noise, so that none is found by chance
_EDGE_AMPLITUDES = 7.0  # each transition gives the true edge a lead of two, so this asks for four


def _words(text: bytes) -> list[int]:
    return [int(text[i : i + WORD_BITS], 2) for i in range(0, len(text), WORD_BITS)]


def _has_one_preamble(text: bytes) -> bool:
    """Ten good words that start within a subframe also hold the next one's true preamble."""
    preambles = find_preambles(text, PREAMBLE_TEXT, WORD_BITS)
    return sum(each.start % WORD_BITS == 0 for each in preambles) == 1


def _start_ms(frame: Frame) -> int:
    return 1000 * SUBFRAME_S * frame.count


class LnavFramer(Framer):
    """See Framer. Once the edges are found, the kept prompts always start with a bit."""

    def __init__(self, signal: Signal, prn: int, first_period: int) -> None:
        super().__init__(signal, prn, first_period)
        self._bit_ms = self._symbol_periods
        self._steady_from = first_period  # no earlier bit shows the present polarity
        self._on_edge = False
        self._bits = b""  # the latest, which end where the kept prompts start
        self._edges = _widelane.gnss.BitEdges()
        self._unconfirmed: tuple[int, Frame] | None = None  # with the origin that it gives

    def process(self, prompts: np.ndarray) -> list[Frame]:
        self._prompts = np.concatenate([self._prompts, prompts], dtype=np.float32)
        if not self._on_edge and not self._find_edge():
            self._discard(max(len(self._prompts) - _UNSYNCED_PERIODS, 0))
            return []
        bits = self._edges.take(self._prompts, self._symbol_periods)
        self._bits += bits
        self._discard(len(bits) * self._symbol_periods)
        self._test_edges()
        return self._find_subframes()

    def headers(self) -> list[Header]:
        headers = []
        for start, inverted, text in find_preambles(self._bits, PREAMBLE_TEXT, _HEADER_BITS):
            if frame := read_subframe(_words(text)):
                period = self._period_of(start)
                is_steady = period >= self._steady_from
                headers.append(Header(period, _start_ms(frame), inverted if is_steady else None))
        return headers

    def assume(self, period: int, transmit_ms: int) -> None:
        origin_ms = self._origin_for(period, transmit_ms)
        if not self._on_edge or self._fits_edges(origin_ms):
            self._origin_ms = origin_ms

    def note_unlocked(self, period: int) -> None:
        """A Costas loop may lock again either way up."""
        self.inverted = None
        self._steady_from = period + _PULL_IN_PERIODS

    def ms_into_symbol(self, period: int) -> int | None:
        if not self._on_edge:
            return None
        return (period - self._first) % self._symbol_periods

    def word_checks(self, period: int, transmit_ms: int) -> list[bool]:
        # A word's parity covers the last two bits of the word before, so none starts before bit 2.
        bit_2_ms = transmit_ms + self._period_of(2) - period
        first = 2 + (-bit_2_ms // self._bit_ms) % WORD_BITS
        bits = self._bits
        starts = range(first, len(bits) - WORD_BITS + 1, WORD_BITS)
        return [
            read_word(int(bits[at : at + WORD_BITS], 2), int(bits[at - 2 : at], 2)) is not None
            for at in starts[-_CHECKED_WORDS:]
        ]

    def _period_of(self, bit: int) -> int:
        """The period with which self._bits[bit] starts."""
        return self._first - (len(self._bits) - bit) * self._symbol_periods

    def _fits_edges(self, origin_ms: int) -> bool:
        return (origin_ms + self._first) % self._bit_ms == 0

    def _find_edge(self) -> bool:
        """Sum bits from each possible edge. At the true one, no sum spans a transition."""
        periods = self._symbol_periods
        bits = len(self._prompts) // periods - 1
        if bits < _LEAST_EDGE_BITS:
            return False
        running = np.concatenate([[0], np.cumsum(self._prompts, dtype=float)])
        sums = (running[periods:] - running[:-periods])[: bits * periods]
        scores = np.abs(sums).reshape(bits, periods).sum(axis=0)
        second, best = np.sort(scores)[-2:]
        amplitude = best / (bits * periods)
        least_lead = max(_EDGE_SIGMAS * math.sqrt(bits), _EDGE_AMPLITUDES * amplitude)
        self._on_edge = best - second > least_lead
        if self._on_edge:
            self._discard(int(scores.argmax()))
        return self._on_edge

    def _test_edges(self) -> None:
        if self._origin_ms is not None and not self._fits_edges(self._origin_ms):
            self.slipped = True
        steady_bits = max((self._first - self._steady_from) // self._symbol_periods, 0)
        if self._edges.have_moved(steady_bits):  # a jammer's bits are noise
            self.slipped = True

    def _find_subframes(self) -> list[Frame]:
        found = []
        for start, inverted, text in find_preambles(self._bits, PREAMBLE_TEXT, SUBFRAME_BITS):
            frame = read_subframe(_words(text))
            if frame is None:
                continue
            origin_ms = self._origin_for(self._period_of(start), _start_ms(frame))
            accepted = self._accept(frame, origin_ms, is_certain=_has_one_preamble(text))
            found += accepted
            last_word_period = self._period_of(start + SUBFRAME_BITS - WORD_BITS)
            if accepted and last_word_period > self._steady_from:
                self.inverted = inverted
        self._bits = self._bits[1 - SUBFRAME_BITS :]
        return found

    def _accept(self, frame: Frame, origin_ms: int, *, is_certain: bool) -> list[Frame]:
        """A data word can look like a preamble, so a doubtful time is believed when two agree."""
        if is_certain and not self.has_time:
            self._origin_ms = origin_ms
        if origin_ms == self._origin_ms:
            return [frame]
        if self._origin_ms is not None:
            apart_ms = abs(math.remainder(origin_ms - self._origin_ms, WEEK_MS))
            if apart_ms < _SLIP_MS:
                self.slipped = True
        if self._unconfirmed is None or self._unconfirmed[0] != origin_ms:
            self._unconfirmed = origin_ms, frame
            return []
        earlier = self._unconfirmed[1]
        self._unconfirmed = None
        if self.has_time:
            self.slipped = True
        self._origin_ms = origin_ms
        return [earlier, frame]
