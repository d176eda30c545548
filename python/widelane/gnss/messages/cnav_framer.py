"""The framer of CNAV, whose bits are convolutionally coded and checked by a CRC."""

import numpy as np

from widelane.fec import ViterbiDecoder
from widelane.gnss.messages.cnav import (
    CODE,
    HEADER_BITS,
    MESSAGE_BITS,
    MESSAGE_S,
    SYMBOLS_PER_BIT,
    read_header,
    read_message,
)
from widelane.gnss.messages.fields import Frame
from widelane.gnss.messages.framer import Header, PilotFramer, as_text, find_preambles
from widelane.gnss.messages.lnav import PREAMBLE_TEXT
from widelane.gnss.signals.signal import Signal

_SETTLING_BITS = 32  # about five constraint lengths from the last symbol, a decoded bit is final
_MESSAGE_MS = 1000 * MESSAGE_S


class CnavFramer(PilotFramer):
    """See Framer. Each bit starts with the pilot's secondary code."""

    def __init__(self, signal: Signal, prn: int, first_period: int) -> None:
        super().__init__(signal, prn, first_period)
        self._bit_periods = SYMBOLS_PER_BIT * self._symbol_periods
        self._decoder = ViterbiDecoder(CODE, mode="truncated", device="cpu")
        self._next_period = first_period  # no unread message starts earlier

    def process(self, prompts: np.ndarray) -> list[Frame]:
        self._prompts = np.concatenate([self._prompts, prompts])
        end = self._end
        if end < self._next_period + (MESSAGE_BITS + _SETTLING_BITS) * self._bit_periods:
            return []
        found = self._find_messages()
        keep_from = min(self._next_period - _SETTLING_BITS * self._bit_periods, end)
        self._discard(max(keep_from - self._first, 0))
        return found

    def headers(self) -> list[Header]:
        if len(self._prompts) < (HEADER_BITS + _SETTLING_BITS + 1) * self._bit_periods:
            return []
        first, bits = self._decode()
        headers = []
        for start, _, text in find_preambles(bits, PREAMBLE_TEXT, HEADER_BITS):
            count = read_header(int(text, 2), self._prn)
            if count is not None:
                period = first + start * self._bit_periods
                headers.append(Header(period, count * _MESSAGE_MS, inverted=False))
        return headers

    def _find_messages(self) -> list[Frame]:
        first, bits = self._decode()
        found = []
        for start, _, text in find_preambles(bits, PREAMBLE_TEXT, MESSAGE_BITS):
            period = first + start * self._bit_periods
            if period >= self._next_period and (message := read_message(int(text, 2))):
                self._note_time(period, message.count * _MESSAGE_MS)
                found.append(message)
        self._next_period = first + (len(bits) - MESSAGE_BITS + 1) * self._bit_periods
        next_ms = self.transmit_ms(self._next_period)
        if found and next_ms is not None:  # then it is known where the next message starts
            self._next_period += -next_ms % _MESSAGE_MS
        return found

    def _decode(self) -> tuple[int, bytes]:
        """The period of the first whole bit that is kept, and the bits that are final."""
        skipped = -self._first % self._bit_periods
        count = (len(self._prompts) - skipped) // self._bit_periods * self._bit_periods
        symbols = self._prompts[skipped : skipped + count].reshape(-1, self._symbol_periods)
        # The decoder starts from a zero register, and soon forgets it among unknown symbols.
        unknown = np.zeros(SYMBOLS_PER_BIT * _SETTLING_BITS)
        soft = np.concatenate([unknown, -symbols.sum(axis=1)])
        bits = self._decoder.decode(soft.astype(np.float32))[_SETTLING_BITS:-_SETTLING_BITS]
        return self._first + skipped, as_text(bits)
