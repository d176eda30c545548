"""The pages that carry Galileo's words, both ways, and their framers: OS SIS ICD, 4.1 to 4.3.

A page is a pattern, and then bits that are convolutionally coded and interleaved. F/NAV has a word
in each page. I/NAV has one in each two, which the standard calls the even and the odd part.
"""

from typing import ClassVar

import numpy as np

from widelane.fec import ConvolutionalCode, ConvolutionalEncoder, ViterbiDecoder
from widelane.gnss.messages.fields import CRC_BITS, Frame, bits_to_int, crc_remainder, int_to_bits
from widelane.gnss.messages.framer import Header, PilotFramer
from widelane.gnss.messages.galileo import FNAV, INAV, Message
from widelane.gnss.signals.signal import Signal

_CODE = ConvolutionalCode(constraint=7, polynomials=(0o171, -0o133))
_INTERLEAVER_ROWS = 8
_LEAST_PATTERN_MATCH = 0.6  # of the symbols' amplitude

# The two parts of I/NAV without their tails, table 35. Each starts with whether it is odd, and
# whether it is an alert. The CRC is followed by bits that it does not cover.
_PART_BITS, _WORD_BITS_IN_ODD, _OTHER_BITS, _UNCOVERED_BITS = 114, 16, 64, 8
_EVEN, _ODD = 0b00, 0b10


def inav_pages(word: int) -> list[np.ndarray]:
    """The bits of the two parts that carry a word."""
    in_even, in_odd = divmod(word, 1 << _WORD_BITS_IN_ODD)
    odd = (_ODD << _WORD_BITS_IN_ODD | in_odd) << (_OTHER_BITS + CRC_BITS)
    covered = in_even << (_PART_BITS - _UNCOVERED_BITS) | odd
    both = (covered | crc_remainder(covered)) << _UNCOVERED_BITS
    return list(int_to_bits(both, 2 * _PART_BITS).reshape(2, -1))


def inav_word(pages: list[np.ndarray]) -> int | None:
    """The reverse of inav_pages(), or None if they are not a faultless nominal page."""
    even, odd = pages
    is_nominal = (bits_to_int(even[:2]), bits_to_int(odd[:2])) == (_EVEN, _ODD)
    if not is_nominal or crc_remainder(bits_to_int(np.concatenate([even, odd[:-_UNCOVERED_BITS]]))):
        return None
    return bits_to_int(np.concatenate([even[2:], odd[2 : 2 + _WORD_BITS_IN_ODD]]))


def fnav_pages(word: int) -> list[np.ndarray]:
    """The bits of the one page that carries a word."""
    data = word << CRC_BITS
    return [int_to_bits(data | crc_remainder(data), FNAV.word_bits + CRC_BITS)]


def fnav_word(pages: list[np.ndarray]) -> int | None:
    """The reverse of fnav_pages(), or None if it has a fault."""
    data = bits_to_int(pages[0])
    return data >> CRC_BITS if data and not crc_remainder(data) else None


class GalileoFramer(PilotFramer):
    """See Framer. A word starts with the pilot's secondary code, so few places need be tried."""

    message: ClassVar[Message]
    pattern: ClassVar[np.ndarray]
    page_count: ClassVar[int]

    def __init__(self, signal: Signal, prn: int, first_period: int) -> None:
        super().__init__(signal, prn, first_period)
        self._decoder = ViterbiDecoder(_CODE, mode="terminated", device="cpu")
        self._word_ms = 1000 * self.message.word_s
        self._next_period = first_period + -first_period % self._pattern_ms  # may start a word

    @staticmethod
    def pages_of(word: int) -> list[np.ndarray]:
        raise NotImplementedError

    @staticmethod
    def word_of(pages: list[np.ndarray]) -> int | None:
        raise NotImplementedError

    @classmethod
    def symbols_of(cls, word: int) -> np.ndarray:
        """What is sent for a word, as 0 and 1."""
        encoder, symbols = ConvolutionalEncoder(_CODE, mode="terminated"), []
        for bits in cls.pages_of(word):
            coded = encoder.encode(bits).reshape(-1, _INTERLEAVER_ROWS)
            symbols += [cls.pattern, coded.T.ravel()]
        return np.concatenate(symbols)

    def process(self, prompts: np.ndarray) -> list[Frame]:
        self._prompts = np.concatenate([self._prompts, prompts])
        found = []
        while self._end >= self._next_period + self._word_ms:
            if word := self._read_word(self._next_period):
                found.append(word)
                if word.count >= 0:
                    self._note_time(self._next_period, 1000 * word.count)
            self._next_period += self._word_ms if word else self._pattern_ms
        self._discard(max(min(self._next_period, self._end) - self._first, 0))
        return found

    def headers(self) -> list[Header]:
        """None, as a word tells the time only once it is whole."""
        return []

    def _read_word(self, period: int) -> Frame | None:
        pages = self._symbols(period, self._word_ms // self._symbol_periods)
        patterns, coded = np.hsplit(pages.reshape(self.page_count, -1), [len(self.pattern)])
        match = np.sum(patterns @ (1.0 - 2 * self.pattern))
        if not abs(match) > _LEAST_PATTERN_MATCH * np.abs(patterns).sum():
            return None
        soft = -np.sign(match) * coded.reshape(self.page_count, _INTERLEAVER_ROWS, -1)
        word = self.word_of(
            [self._decoder.decode(each.T.ravel().astype(np.float32)) for each in soft]
        )
        return None if word is None else self.message.read_word(word)


class InavFramer(GalileoFramer):
    """That of E1."""

    message, page_count = INAV, 2
    pattern = int_to_bits(0b0101100000, 10)
    pages_of, word_of = staticmethod(inav_pages), staticmethod(inav_word)


class FnavFramer(GalileoFramer):
    """That of E5a."""

    message, page_count = FNAV, 1
    pattern = int_to_bits(0b101101110000, 12)
    pages_of, word_of = staticmethod(fnav_pages), staticmethod(fnav_word)
