"""The description of a convolutional code, which serves both encoder and decoder."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np

import _widelane
from widelane.errors import InputError, check_choice
from widelane.fec.bits import mirrored
from widelane.fec.notation import read_polynomials, read_puncturing
from widelane.settings.fec import CODE_PRESET, CONSTRAINT, FRAME_BITS, MODE, UNPUNCTURED

_PRESET_CONSTRAINT = 7
_PRESET_POLYNOMIALS = {
    "dvbt": (0o171, 0o133),
    "802.11": (0o133, 0o171),
    "ccsds": (0o171, 0o133),
    "lte": (0o133, 0o171, 0o165),
}
# EN 300 744 table 2. CCSDS punctures in the same way.
_DVB_PUNCTURING = {"2/3": "1101", "3/4": "110110", "5/6": "1101100110", "7/8": "11010101100110"}
_WIFI_PUNCTURING = {"2/3": "1110", "3/4": "111001", "5/6": "1110011001"}


class ConvolutionalCode:
    """A convolutional code with 2 to 4 outputs, and its puncturing.

    Args:
        constraint: The constraint length K, from 3 to 9.
        polynomials: One for each output, as standards print them: the top bit taps the newest
            input. A negative one inverts its output.
        puncture: Marks the outputs that are sent, in their order ("110110"), or as one row for
            each polynomial (["101", "110"]).

    Attributes:
        outputs: The number of polynomials.
        rate: Input bits for each bit that is sent, after puncturing.
        inverted_mask: Bit i is set if output i is inverted.
        sent_before: For each entry of the puncturing pattern, and for its end, how many of the
            entries before it are sent.
        kernels: The native encoder and decoder for this code.
        puncturing_kernels: The native code that punctures and depunctures.
    """

    def __init__(
        self,
        *,
        constraint: int,
        polynomials: Sequence[int],
        puncture: str | Sequence[Any] = UNPUNCTURED,
    ) -> None:
        self.constraint = CONSTRAINT.check(constraint)
        self.polynomials = read_polynomials(self.constraint, polynomials)
        self.outputs = len(self.polynomials)
        self.puncture = read_puncturing(puncture, self.outputs)
        self.sent_before = [0, *accumulate(self.puncture)]
        self.rate = Fraction(len(self.puncture), self.outputs * sum(self.puncture))
        if self.rate >= 1:
            raise InputError(f"the puncturing leaves a rate of {self.rate}, which must be below 1")
        if self._is_catastrophic():
            raise InputError(
                "the code is catastrophic: two inputs give the same output, because the "
                "polynomials share a factor or the puncturing removes too much"
            )
        self.inverted_mask = sum(1 << i for i, each in enumerate(self.polynomials) if each < 0)
        taps = [abs(polynomial) for polynomial in self.polynomials]
        self.kernels = _widelane.fec.Code(self.constraint, taps, self.inverted_mask)
        self.puncturing_kernels = _widelane.fec.Puncturing(self.puncture)

    @staticmethod
    def preset(name: str) -> "ConvolutionalCode":
        """The code of a standard.

        Args:
            name: One of CODES, such as "dvbt-3/4", in either case.
        """
        return _preset(check_choice("the code", str(name).strip().lower(), CODE_PRESET.choices))

    @classmethod
    def from_gr_fec(
        cls,
        *,
        constraint: int,
        polynomials: Sequence[int],
        puncture: str | Sequence[Any] = UNPUNCTURED,
    ) -> "ConvolutionalCode":
        """The code that gr-fec's cc_encoder makes from the same numbers.

        Args:
            constraint: The constraint length K.
            polynomials: As gr-fec writes them: bit 0 taps the newest input. A negative one inverts
                its output.
            puncture: As for the constructor.
        """
        constraint = CONSTRAINT.check(constraint)
        standard = []
        for polynomial in read_polynomials(constraint, polynomials):
            taps = mirrored(abs(polynomial), constraint)
            standard.append(-taps if polynomial < 0 else taps)
        return cls(constraint=constraint, polynomials=standard, puncture=puncture)

    def __repr__(self) -> str:
        return (
            f"ConvolutionalCode(constraint={self.constraint}, "
            f"polynomials=[{', '.join(map(oct, self.polynomials))}], "
            f"puncture='{''.join(map(str, self.puncture))}')"
        )

    @property
    def is_punctured(self) -> bool:
        """Whether any output is left out."""
        return self.puncture != (1,)

    def coded_bits(self, bits: int, mode: str = MODE.default) -> int:
        """How many bits are sent for the start of a stream, or for one frame.

        Args:
            bits: The number of input bits, without a tail.
            mode: One of MODES.
        """
        unpunctured = (bits + self.tail_bits(mode)) * self.outputs
        periods, rest = divmod(unpunctured, len(self.puncture))
        return periods * self.sent_before[-1] + self.sent_before[rest]

    def tail_bits(self, mode: str) -> int:
        """How many zeros the encoder adds to a frame, to bring its register back to zero.

        Args:
            mode: One of MODES.
        """
        return self.constraint - 1 if mode == "terminated" else 0

    def steps_reaching(self, coded_bits: int) -> int:
        """The inverse of coded_bits(): the fewest input bits that send at least so many.

        Args:
            coded_bits: A number of bits sent, counted from the start of a stream or a frame.
        """
        candidates = range(coded_bits + len(self.puncture))
        return bisect_left(candidates, coded_bits, key=self.coded_bits)

    def _is_catastrophic(self) -> bool:
        """Whether an endless path other than the all-zero one sends nothing but zeros.

        A branch of the trellis is a content of the register at one step of the puncturing. It
        leaves the state in its low bits, and enters the state in its high bits.
        """
        states = 1 << (self.constraint - 1)
        contents = np.arange(2 * states)
        output_bits = [
            [(content & abs(polynomial)).bit_count() & 1 for content in contents.tolist()]
            for polynomial in self.polynomials
        ]
        period = math.lcm(len(self.puncture), self.outputs)
        is_sent = np.resize(self.puncture, period).reshape(-1, self.outputs)  # [step, output]
        silent = is_sent @ np.array(output_bits) == 0  # [step, content]: the branch sends only 0
        # Drop the branches that no silent branch leads to or follows, until none is left to drop.
        while True:
            is_entered = np.roll(silent[:, 0::2] | silent[:, 1::2], 1, axis=0)  # [step, state]
            is_left = np.roll(silent[:, :states] | silent[:, states:], -1, axis=0)
            endless = silent & is_entered[:, contents % states] & is_left[:, contents // 2]
            if np.array_equal(endless, silent):
                return bool(silent[:, 1:].any())
            silent = endless


@cache
def _preset(name: str) -> ConvolutionalCode:
    standard, rate = name.split("-")
    polynomials = list(_PRESET_POLYNOMIALS[standard])
    if name == "ccsds-1/2":  # CCSDS inverts its second output at this rate alone
        polynomials[1] = -polynomials[1]
    patterns = _WIFI_PUNCTURING if standard == "802.11" else _DVB_PUNCTURING
    return ConvolutionalCode(
        constraint=_PRESET_CONSTRAINT,
        polynomials=polynomials,
        puncture=patterns.get(rate, UNPUNCTURED),
    )


def as_code(code: ConvolutionalCode | str) -> ConvolutionalCode:
    """The code itself, or the preset of that name."""
    return code if isinstance(code, ConvolutionalCode) else ConvolutionalCode.preset(code)


def check_framing(mode: str, frame_bits: int) -> int:
    """The frame length, which is zero in a stream without frames or if each frame has its own."""
    MODE.check(mode)
    frame_bits = FRAME_BITS.check(frame_bits)
    if mode == "streaming" and frame_bits:
        raise InputError("the mode 'streaming' has no frames, so frame_bits must be 0")
    return frame_bits


def check_stream_framing(mode: str, frame_bits: int) -> None:
    """Refuse a stream of frames that does not say where one ends and the next starts."""
    if mode != "streaming" and not frame_bits:
        raise InputError(f"a stream of {mode} frames needs frame_bits")
