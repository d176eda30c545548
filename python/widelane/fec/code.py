"""The description of a convolutional code, which serves both encoder and decoder."""

import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from itertools import accumulate
from numbers import Integral
from typing import Any

import numpy as np

import _widelane
from widelane.errors import InputError, check_choice, check_count

MODES = ("streaming", "terminated", "truncated", "tail-biting")
MAX_FRAME_BITS = 1 << 24
_MAX_PATTERN = 4096

# EN 300 744 table 2. CCSDS punctures alike, and inverts its second output only at rate 1/2.
_PATTERNS = {"2/3": "1101", "3/4": "110110", "5/6": "1101100110", "7/8": "11010101100110"}
_WIFI_PATTERNS = {"1/2": "1", "2/3": "1110", "3/4": "111001", "5/6": "1110011001"}
_PRESETS: dict[str, tuple[tuple[int, ...], str]] = {
    "dvbt-1/2": ((0o171, 0o133), "1"),
    **{f"dvbt-{rate}": ((0o171, 0o133), pattern) for rate, pattern in _PATTERNS.items()},
    **{f"802.11-{rate}": ((0o133, 0o171), pattern) for rate, pattern in _WIFI_PATTERNS.items()},
    "ccsds-1/2": ((0o171, -0o133), "1"),
    **{f"ccsds-{rate}": ((0o171, 0o133), pattern) for rate, pattern in _PATTERNS.items()},
    "lte-1/3": ((0o133, 0o171, 0o165), "1"),
}
CODES = tuple(_PRESETS)


class ConvolutionalCode:
    """A code of constraint length 3 to 9 with 2 to 4 outputs.

    Polynomials are as standards print them: the top bit taps the newest input. A negative one
    inverts its output. `puncture` marks the outputs that are sent, in their order ("110110"), or
    as one row for each polynomial (["101", "110"]).
    """

    def __init__(
        self, *, constraint: int, polynomials: Sequence[int], puncture: str | Sequence[Any] = "1"
    ) -> None:
        self.constraint = check_count("the constraint length", constraint, 3, 9)
        self.polynomials = _read_polynomials(self.constraint, polynomials)
        self.outputs = len(self.polynomials)
        self.puncture = _read_pattern(puncture, self.outputs)
        self._kept_before = [0, *accumulate(self.puncture)]
        self.rate = Fraction(len(self.puncture), self.outputs * sum(self.puncture))
        if self.rate >= 1:
            raise InputError(f"the puncturing leaves a rate of {self.rate}, which must be below 1")
        if self._hides_input():
            raise InputError(
                "the code is catastrophic: two inputs give the same output, because the "
                "polynomials share a factor or the puncturing removes too much"
            )
        self._inverted = sum((p < 0) << i for i, p in enumerate(self.polynomials))
        taps = [abs(p) for p in self.polynomials]
        self._native = _widelane.fec.Code(self.constraint, taps, self._inverted)
        self._puncturing = _widelane.fec.Puncturing(self.puncture)

    @staticmethod
    def preset(name: str) -> "ConvolutionalCode":
        """One of CODES."""
        return _preset(check_choice("the code", str(name).strip().lower(), CODES))

    @classmethod
    def from_gr_fec(
        cls, *, constraint: int, polynomials: Sequence[int], puncture: str | Sequence[Any] = "1"
    ) -> "ConvolutionalCode":
        """The code of gr-fec's cc_encoder, whose polynomials tap the newest input with bit 0."""
        constraint = check_count("the constraint length", constraint, 3, 9)
        mirrored = [
            int(f"{abs(p):0{constraint}b}"[::-1], 2) * (-1 if p < 0 else 1)
            for p in _read_polynomials(constraint, polynomials)
        ]
        return cls(constraint=constraint, polynomials=mirrored, puncture=puncture)

    def __repr__(self) -> str:
        return (
            f"ConvolutionalCode(constraint={self.constraint}, "
            f"polynomials=[{', '.join(map(oct, self.polynomials))}], "
            f"puncture='{''.join(map(str, self.puncture))}')"
        )

    def coded_bits(self, bits: int, mode: str = "streaming") -> int:
        """How many bits are sent for the first `bits` of a stream, or for a frame of that many."""
        periods, rest = divmod((bits + self._tail(mode)) * self.outputs, len(self.puncture))
        return periods * self._kept_before[-1] + self._kept_before[rest]

    def _framed_rate(self, frame_bits: int, mode: str) -> Fraction:
        return Fraction(frame_bits, self.coded_bits(frame_bits, mode)) if frame_bits else self.rate

    def _tail(self, mode: str) -> int:
        return self.constraint - 1 if mode == "terminated" else 0

    def _steps_reaching(self, coded_bits: int) -> int:
        """The fewest inputs for which at least that many bits are sent."""
        steps = range(coded_bits + len(self.puncture))
        return bisect_left(steps, coded_bits, key=self.coded_bits)

    def _hides_input(self) -> bool:
        """Whether an endless path other than the all-zero one sends nothing but zeros."""
        states = 1 << (self.constraint - 1)
        contents = np.arange(2 * states)
        ones = [[(c & abs(p)).bit_count() & 1 for c in contents.tolist()] for p in self.polynomials]
        period = math.lcm(len(self.puncture), self.outputs)
        sent = np.resize(self.puncture, period).reshape(-1, self.outputs)
        silent = sent @ np.array(ones) == 0  # [step, register contents]
        # Drop the branches that no silent branch leads to or follows, until none is left to drop.
        while True:
            entered = np.roll(silent[:, 0::2] | silent[:, 1::2], 1, axis=0)
            left = np.roll(silent[:, :states] | silent[:, states:], -1, axis=0)
            endless = silent & entered[:, contents % states] & left[:, contents // 2]
            if np.array_equal(endless, silent):
                return bool(silent[:, 1:].any())
            silent = endless


@cache
def _preset(name: str) -> ConvolutionalCode:
    polynomials, puncture = _PRESETS[name]
    return ConvolutionalCode(constraint=7, polynomials=polynomials, puncture=puncture)


def as_code(code: ConvolutionalCode | str) -> ConvolutionalCode:
    return code if isinstance(code, ConvolutionalCode) else ConvolutionalCode.preset(code)


def check_framing(mode: str, frame_bits: int) -> int:
    """The frame length, which is zero in a stream without frames or if each frame has its own."""
    check_choice("mode", mode, MODES)
    frame_bits = check_count("frame_bits", frame_bits, 0, MAX_FRAME_BITS)
    if mode == "streaming" and frame_bits:
        raise InputError("the mode 'streaming' has no frames, so frame_bits must be 0")
    return frame_bits


def _read_polynomials(constraint: int, polynomials: Any) -> tuple[int, ...]:
    listed = list(polynomials) if isinstance(polynomials, list | tuple | np.ndarray) else []
    if not 2 <= len(listed) <= 4 or not all(isinstance(p, Integral) for p in listed):
        raise InputError(f"polynomials must be a list of 2 to 4 integers, not {polynomials!r}")
    sizes = [abs(int(p)) for p in listed]
    if not 0 < min(sizes) <= max(sizes) < 1 << constraint:
        raise InputError(
            f"polynomials for K = {constraint} must be from 1 to {(1 << constraint) - 1}, not "
            f"{polynomials}; write octal as 0o171"
        )
    if max(sizes) < 1 << (constraint - 1) or not any(p & 1 for p in sizes):
        raise InputError(
            f"the polynomials {polynomials} do not span a constraint length of {constraint}"
        )
    return tuple(map(int, listed))


def _read_pattern(puncture: Any, outputs: int) -> tuple[int, ...]:
    listed = isinstance(puncture, list | tuple | np.ndarray)
    if listed and any(isinstance(row, str | list | tuple | np.ndarray) for row in puncture):
        rows = [_read_marks(row) for row in puncture]
        if len(rows) != outputs or len(set(map(len, rows))) != 1:
            raise InputError(f"a puncturing matrix needs {outputs} rows of equal length")
        pattern = tuple(mark for column in zip(*rows) for mark in column)
    else:
        pattern = _read_marks(puncture)
    if not any(pattern):
        raise InputError("the puncturing pattern is empty or sends nothing; '1' sends everything")
    check_count("the length of the puncturing pattern", len(pattern), 1, _MAX_PATTERN)
    return (1,) if all(pattern) else pattern


def _read_marks(marks: Any) -> tuple[int, ...]:
    if isinstance(marks, str):
        # Groups such as "101, 110" could be rows or a series.
        if re.fullmatch(r"[01]*|[01]([,\s]+[01])*", marks.strip()):
            return tuple(int(mark) for mark in marks if mark in "01")
    elif isinstance(marks, list | tuple | np.ndarray) and all(mark in (0, 1) for mark in marks):
        return tuple(map(int, marks))
    raise InputError(
        f"the puncturing pattern must be like '110110' or, by rows, ['101', '110'], not {marks!r}"
    )
