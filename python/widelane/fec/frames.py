"""Finds frames of one length in a stream of bits, by the sync word before each."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from widelane.errors import InputError
from widelane.fec.bits import as_bytes
from widelane.settings.fec import FRAME_BYTES, SYNC_ERRORS, SYNC_WORD

_MOST_WORD_BYTES = 16


class FoundFrame(NamedTuple):
    """A frame that followed a sync word.

    Attributes:
        data: Its bytes, with the high bit first.
        bit: The place of the sync word's first bit in the stream.
        sync_errors: The word's wrong bits.
        is_inverted: Whether all bits were inverted, which has been undone.
    """

    data: np.ndarray
    bit: int
    sync_errors: int
    is_inverted: bool


class FrameFinder:
    """Gives what follows each sync word, of either polarity.

    It also looks within frames, so that a false word cannot hide a true one.

    Args:
        frame_bytes: The length of a frame, without its sync word.
        sync_word: Its bytes in hexadecimal, with the high bit sent first.
        sync_errors: How many of its bits may be wrong, up to an eighth of them.
    """

    def __init__(
        self,
        frame_bytes: int,
        *,
        sync_word: str = SYNC_WORD,
        sync_errors: int = SYNC_ERRORS.default,
    ) -> None:
        try:
            word = bytes.fromhex(sync_word.strip().lower().removeprefix("0x"))
        except ValueError as error:
            raise InputError(f"sync_word must be bytes in hex, not {sync_word!r}") from error
        if not 1 <= len(word) <= _MOST_WORD_BYTES:
            raise InputError(f"sync_word must have 1 to {_MOST_WORD_BYTES} bytes, not {len(word)}")
        if SYNC_ERRORS.check(sync_errors) > len(word):
            raise InputError(f"sync_errors must be at most {len(word)} for so short a sync word")
        self._word = np.unpackbits(np.frombuffer(word, np.uint8))
        self._most_errors = sync_errors
        self._span = len(self._word) + 8 * FRAME_BYTES.check(frame_bytes)
        self._held, self._first_bit = np.empty(0, np.uint8), 0

    def process(self, bits: ArrayLike | bytes) -> list[FoundFrame]:
        """The frames that are now whole.

        Args:
            bits: The next ones, one in each byte. They may be cut anywhere.
        """
        held, size = np.concatenate([self._held, as_bytes(bits) & 1]), len(self._word)
        starts = max(len(held) - self._span + 1, 0)
        wrong = np.zeros(starts, np.uint8)
        for n, expected in enumerate(self._word):
            wrong += held[n : n + starts] ^ expected
        errors = np.minimum(wrong, size - wrong)
        frames = []
        for at in np.flatnonzero(errors <= self._most_errors).tolist():
            is_inverted = bool(wrong[at] > errors[at])
            data = np.packbits(held[at + size : at + self._span] ^ is_inverted)
            frames.append(FoundFrame(data, self._first_bit + at, int(errors[at]), is_inverted))
        self._held, self._first_bit = held[starts:].copy(), self._first_bit + starts
        return frames
