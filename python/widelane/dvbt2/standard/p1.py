"""The P1 symbol, which starts each frame and names its kind and its FFT size (clause 9.8)."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from widelane.dvbt2.standard.sequences import bits_of_hex, carriers, scrambler_bits

# Its main part lies between copies of its own start and end, which are one carrier higher.
LEAD, MAIN, TAIL = 542, 1024, 482
SAMPLES = LEAD + MAIN + TAIL
_MIDDLE_CARRIER = 426
# The patterns for 0. That for n has the same pieces, with n added to their places without carry.
_S1_PIECES = "12 47 21 74 1D 48 2E 7B"
_S2_PIECES = "121D 4748 212E 747B 1D12 4847 2E21 7B74 12E2 47B7 21D1 7484 1DED 48B8 2EDE 7B8B"
_SCRAMBLER_START = "100111001000110"
_SISO, _MISO, _NOT_T2, _LITE_SISO, _LITE_MISO = range(5)
_FFT_SIZES = 2048, 8192, 4096, 1024, 16_384, 32_768, 8192, 32_768  # by the first three bits of S2


@dataclass(frozen=True)
class Preamble:
    """The two fields of a P1 symbol."""

    s1: int
    s2: int

    @property
    def is_t2(self) -> bool:
        return self.s1 in (_SISO, _MISO, _LITE_SISO, _LITE_MISO)

    @property
    def is_miso(self) -> bool:
        return self.s1 in (_MISO, _LITE_MISO)

    @property
    def is_lite(self) -> bool:
        return self.s1 in (_LITE_SISO, _LITE_MISO)

    @property
    def is_mixed(self) -> bool:
        """Whether future extension frames come between those of this kind."""
        return bool(self.s2 & 1)

    @property
    def fft_size(self) -> int:
        size = _FFT_SIZES[self.s2 >> 1]
        return 16_384 if self.is_lite and size == 1024 else size


ALL_PREAMBLES = [Preamble(s1, s2) for s1 in range(8) for s2 in range(16)]


@cache
def active_bins() -> np.ndarray:
    return carriers("p1") - _MIDDLE_CARRIER


def _pattern(pieces: str, number: int) -> np.ndarray:
    each = pieces.split()
    return bits_of_hex("".join(each[place ^ number] for place in range(len(each))))


@cache
def carrier_values(preamble: Preamble) -> np.ndarray:
    ends = _pattern(_S1_PIECES, preamble.s1)
    bits = np.r_[ends, _pattern(_S2_PIECES, preamble.s2), ends]
    return 1.0 - 2 * (
        np.bitwise_xor.accumulate(bits) ^ scrambler_bits(_SCRAMBLER_START)[: len(bits)]
    )


@cache
def waveform(preamble: Preamble) -> np.ndarray:
    spectrum = np.zeros(MAIN)
    spectrum[active_bins()] = carrier_values(preamble)
    main = np.fft.ifft(spectrum) * MAIN / len(active_bins()) ** 0.5
    raised = main * np.exp(2j * np.pi * np.arange(MAIN) / MAIN)
    return np.r_[raised[:LEAD], main, raised[LEAD:]].astype(np.complex64)
