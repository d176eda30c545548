"""One channel's prompts to bits, subframes and the time of transmission."""

import math

import numpy as np

from widelane.gnss._lnav import PREAMBLE, SUBFRAME_BITS, SUBFRAME_S, Subframe, read_subframe
from widelane.gnss._time import WEEK_S

PERIODS_PER_BIT = 20
WEEK_MS = 1000 * WEEK_S
_UNSYNCED_PERIODS = 8000  # kept, so that no bit is lost while the edges are being found
_UPRIGHT = f"{PREAMBLE:08b}".encode()
_FLIP = bytes.maketrans(b"01", b"10")


class Framer:
    """Takes the in-phase prompts of consecutive periods, at unit complex noise power.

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
        self._bits += ((sums < 0).view(np.uint8) + ord("0")).astype(np.uint8).tobytes()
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
        last = len(self._bits) - SUBFRAME_BITS
        for start, inverted in sorted(self._preambles(last)):
            text = self._bits[start : start + SUBFRAME_BITS]
            text = text.translate(_FLIP) if inverted else text
            frame = read_subframe([int(text[i : i + 30], 2) for i in range(0, SUBFRAME_BITS, 30)])
            if frame:
                period = self._first - (len(self._bits) - start) * PERIODS_PER_BIT
                found += self._accept(frame, (frame.count * SUBFRAME_S * 1000 - period) % WEEK_MS)
                if found and found[-1] is frame:
                    self.inverted = inverted
        self._bits = self._bits[max(last + 1, 0) :]
        return found

    def _preambles(self, last: int) -> list[tuple[int, bool]]:
        starts = []
        for pattern in (_UPRIGHT, _UPRIGHT.translate(_FLIP)):
            start = -1
            while 0 <= (start := self._bits.find(pattern, start + 1)) <= last:
                starts.append((start, pattern != _UPRIGHT))
        return starts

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
