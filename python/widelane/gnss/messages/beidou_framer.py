"""The framer of B-CNAV1. The pilot's secondary code lasts a frame, and so has found its start."""

import numpy as np

from widelane.gnss.messages.beidou import FRAME_S, SUBFRAME_BITS, hour_of_week, passes_check
from widelane.gnss.messages.beidou_coding import (
    CODES,
    FRAME_SYMBOLS,
    FRAMES_PER_HOUR,
    HEADER_SYMBOLS,
    headers,
    places,
)
from widelane.gnss.messages.fields import Frame, bits_to_int
from widelane.gnss.messages.framer import Header, PilotFramer
from widelane.gnss.orbits.time import BEIDOU_BEHIND_S
from widelane.gnss.signals.signal import Signal

_FRAME_MS = 1000 * FRAME_S
_HOUR_MS = FRAMES_PER_HOUR * _FRAME_MS
_LEAST_HEADER_MATCH = 0.7  # of the symbols' amplitude; noise reaches it once in 10,000 frames
_LEAST_HEARD = 0.6  # of a frame's symbols, from which its codes can fill in the rest


class BeidouFramer(PilotFramer):
    """See Framer. A frame is read after the next one's header, so that it needs none of its own."""

    pattern_start_ms = 1000 * BEIDOU_BEHIND_S

    def __init__(self, signal: Signal, prn: int, first_period: int) -> None:
        super().__init__(signal, prn, first_period)
        self._next_period = first_period + -first_period % _FRAME_MS  # with which a frame starts
        self._header: Header | None = None

    def process(self, prompts: np.ndarray) -> list[Frame]:
        self._prompts = np.concatenate([self._prompts, prompts])
        found = []
        while self._end >= self._next_period + HEADER_SYMBOLS * self._symbol_periods:
            found += self._read_frame_before(self._next_period)
            self._discard(self._next_period - self._first)
            self._next_period += _FRAME_MS
        return found

    def headers(self) -> list[Header]:
        return [self._header] if self._header else []

    def _read_frame_before(self, period: int) -> list[Frame]:
        header = self._symbols(period, HEADER_SYMBOLS)
        matches = (1 - 2 * headers(self._prn)) @ header
        of_hour = int(np.abs(matches).argmax())
        if not abs(matches[of_hour]) > _LEAST_HEADER_MATCH * np.abs(header).sum():
            return []
        self._header = Header(period, self.pattern_start_ms + of_hour * _FRAME_MS, False, _HOUR_MS)

        symbols = np.sign(matches[of_hour]) * self._symbols(period - _FRAME_MS, FRAME_SYMBOLS)
        if np.count_nonzero(symbols) < _LEAST_HEARD * FRAME_SYMBOLS:
            return []
        noise_power = self._symbol_periods / 2
        ratios = symbols * (2 * np.abs(symbols[symbols != 0]).mean() / noise_power)
        second, third = (_read_subframe(number, ratios) for number in (2, 3))
        if second is None:
            return []
        count = hour_of_week(second) * FRAMES_PER_HOUR + (of_hour - 1) % FRAMES_PER_HOUR
        self._note_time(period - _FRAME_MS, self.pattern_start_ms + count * _FRAME_MS)
        return [Frame(count, number, data) for number, data in ((2, second), (3, third)) if data]


def _read_subframe(number: int, ratios: np.ndarray) -> int | None:
    """The codes are systematic, so a strong signal needs no decoder."""
    own = ratios[places(number)]
    if passes_check(data := bits_to_int(own[: SUBFRAME_BITS[number]] < 0)):
        return data
    bits = CODES[number].decode(own)
    return data if bits is not None and passes_check(data := bits_to_int(bits)) else None
