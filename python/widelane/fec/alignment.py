"""Finds and follows where a stream's code starts, for a demodulator that cannot know.

The stream is cut into blocks at fixed places. Each is decoded on trial and encoded again. If much
of it disagrees with the result, every other shift and polarity is tried too, from every place on.
Errors count by the size of their soft values.
"""

import math
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from widelane.errors import InputError
from widelane.fec.bits import round_up
from widelane.fec.code import ConvolutionalCode
from widelane.fec.encoder import ConvolutionalEncoder

MOST_PERIOD_VALUES = 64
# A block has this many more values than bits, up to a limit. Its trial takes half the next too.
_REDUNDANT_VALUES, _MOST_BLOCK_VALUES = 512, 8192
_UNSURE_STEPS = 32  # a trial takes the encoder to start at zero, which spoils its first bits
# An alignment is kept without question if its errors are under this share of those of noise.
_SURE_SHARE = 0.3
_LEAST_GAIN = 0.2  # a change must take away this share of them


class Alignment(NamedTuple):
    """How a stream differs from what the encoder sent.

    Attributes:
        shift: How many of its values come before the first start of the puncturing pattern.
        is_inverted: Whether their signs are the other way round.
    """

    shift: int
    is_inverted: bool


class Aligner:
    """Shifts and inverts int8 soft values, so that they suit the decoder. It keeps their number.

    Args:
        code: The code.
        decode: Turns the soft values of a truncated frame into unpacked bits.

    Attributes:
        alignment: That of the latest block.
    """

    def __init__(self, code: ConvolutionalCode, decode: Callable[[np.ndarray], np.ndarray]) -> None:
        steps = math.lcm(len(code.puncture), code.outputs) // code.outputs
        self._period = period = code.coded_bits(steps)
        if period > MOST_PERIOD_VALUES:
            raise InputError(
                f"align tries up to {MOST_PERIOD_VALUES} shifts, and this code has {period}"
            )
        # If every polynomial has an odd number of taps, inverted values are those of inverted bits.
        is_transparent = all(abs(taps).bit_count() % 2 for taps in code.polynomials)
        polarities = (False,) if is_transparent else (False, True)
        self._choices = [Alignment(*each) for each in product(range(period), polarities)]
        self.alignment = self._choices[0]

        self._decode, self._encode = decode, ConvolutionalEncoder(code, mode="truncated").encode
        self._unsure = code.coded_bits(_UNSURE_STEPS)
        values = min(math.ceil(_REDUNDANT_VALUES / (1 - code.rate)), _MOST_BLOCK_VALUES)
        self._block, self._trial = round_up(values, period), round_up(3 * values // 2, period)
        noise = np.random.default_rng(0).normal(0, 30, 8 * self._trial).clip(-127, 127)
        noise_costs = self._costs(noise.astype(np.int8))
        self._sure_misfit = _SURE_SHARE * noise_costs.sum() / np.abs(noise).sum()
        self._held = np.empty(0, np.int8)

    def process(self, values: np.ndarray) -> np.ndarray:
        """Take more values, and return those of every block whose trial has arrived."""
        held = np.concatenate([self._held, np.maximum(values, -127)])
        starts = range(0, len(held) - self._trial - self._period + 1, self._block)
        blocks = [self._aligned(held[at:], tried=self._trial, kept=self._block) for at in starts]
        self._held = held[len(blocks) * self._block :].copy()
        return np.concatenate([held[:0], *blocks])

    def flush(self) -> np.ndarray:
        """End the stream, and return the rest."""
        held, self._held = self._held, np.empty(0, np.int8)
        padded = np.pad(held, (0, self._trial + 2 * self._period))
        if len(held) < self._block // 2:  # too few for a trial
            return _taken(padded, self.alignment, len(held))
        return self._aligned(padded, tried=round_up(len(held), self._period), kept=len(held))

    def _aligned(self, values: np.ndarray, *, tried: int, kept: int) -> np.ndarray:
        """The first `kept` values. A trial of `tried` says if and where their alignment changes."""
        old = _taken(values, self.alignment, tried)
        old_costs = self._costs(old)
        if old_costs.sum() <= self._sure_misfit * np.abs(old).sum():
            return old[:kept]

        changes = []
        for choice in self._choices:
            if choice != self.alignment:
                gains = old_costs - self._costs(_taken(values, choice, tried))
                gains_after = np.cumsum(gains[::-1])[::-1][:: self._period]
                best = int(np.argmax(gains_after))
                changes.append((gains_after[best], best * self._period, choice))
        gain, cut, choice = max(changes)
        if gain <= _LEAST_GAIN * old_costs.sum() or cut >= kept:
            return old[:kept]
        cut = 0 if cut <= self._unsure else cut
        self.alignment = choice
        return np.concatenate([old[:cut], _taken(values, choice, kept)[cut:]])

    def _costs(self, values: np.ndarray) -> np.ndarray:
        """The size of each value that contradicts the decoder's own result, and else zero."""
        is_one = self._encode(self._decode(values))[: len(values)] > 0
        costs = np.where((values > 0) != is_one, np.abs(values), 0).astype(np.int32)
        costs[: self._unsure] = 0
        return costs


def _taken(values: np.ndarray, alignment: Alignment, count: int) -> np.ndarray:
    shifted = values[alignment.shift : alignment.shift + count]
    return -shifted if alignment.is_inverted else shifted
