"""The external kernels, and the stages that the transmitter and the receiver share."""

import _widelane
from widelane.stream import Stream, array, bit, complex64, external, float32, transformer

MOST_STEPS = _widelane.wifi.MOST_STEPS
MOST_SOFT = 2 * MOST_STEPS


@external(_widelane.wifi.FFT64)
def fft64(samples: array[complex64, 64], out: array[complex64, 64], sign: int) -> None: ...


@external(_widelane.wifi.VITERBI)
def viterbi(
    soft: array[float32, MOST_SOFT], steps: int, is_terminated: int, bits: array[bit, MOST_STEPS]
) -> None: ...


@external(_widelane.wifi.VITERBI)
def viterbi_24(
    soft: array[float32, 48], steps: int, is_terminated: int, bits: array[bit, 24]
) -> None: ...


@external(_widelane.wifi.DOT)
def _dot_32(
    a: array[complex64, 32], b: array[complex64, 32], count: int, out: array[complex64, 1]
) -> None: ...


@external(_widelane.wifi.DOT)
def _dot_64(
    a: array[complex64, 64], b: array[complex64, 64], count: int, out: array[complex64, 1]
) -> None: ...


def dot_32(a: array[complex64, 32], b: array[complex64, 32]) -> complex64:
    """Σ a·conj(b)"""
    out = array(complex64, 1)
    _dot_32(a, b, 32, out)
    return out[0]


def dot_64(a: array[complex64, 64], b: array[complex64, 64]) -> complex64:
    out = array(complex64, 1)
    _dot_64(a, b, 64, out)
    return out[0]


@transformer
def scrambler(io: Stream[bit, bit], seed: int) -> None:
    """x⁷ + x⁴ + 1. The seed's top bit is the oldest."""
    state = array(bit, 7)
    for i in range(7):
        state[i] = seed >> 6 - i
    while True:
        x = io.take()
        feedback = state[3] ^ state[0]
        state[0:6] = state[1:7]
        state[6] = feedback
        io.emit(x ^ feedback)
