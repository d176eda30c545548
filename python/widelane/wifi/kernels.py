"""The C kernels that the stream programs call, and small pieces of complex arithmetic.

An array's length is part of its type, so a kernel is declared once for each length that it gets.
"""

import math
from typing import TypeAlias

import _widelane
from widelane.stream import array, bit, complex64, external, float32, int8
from widelane.wifi.high_throughput import HT_SIGNAL_BITS
from widelane.wifi.standard import FFT_SIZE

MOST_STEPS = _widelane.wifi.MOST_STEPS  # of the Viterbi decoder, one for each bit that it gives
FORWARD, INVERSE = -1, 1  # the sign of a transform's exponent
TINY = 1e-30  # added to a divisor that silence would make zero

# An FFT's worth of samples or bins.
Window: TypeAlias = array[complex64, FFT_SIZE]


@external(_widelane.wifi.FFT64)
def fft64(samples: Window, out: Window, sign: int) -> None:
    """Unscaled in both directions. `out` may be the samples themselves."""


@external(_widelane.wifi.VITERBI)
def viterbi(
    soft: array[int8, 2 * MOST_STEPS],
    steps: int,
    is_terminated: int,
    bits: array[bit, MOST_STEPS],
) -> None:
    """Decodes from state zero and, if the code `is_terminated`, back to it."""


@external(_widelane.wifi.VITERBI)
def viterbi_for_signal(
    soft: array[int8, 2 * HT_SIGNAL_BITS],
    steps: int,
    is_terminated: int,
    bits: array[bit, HT_SIGNAL_BITS],
) -> None: ...


@external(_widelane.wifi.DOT)
def _dot_32(
    a: array[complex64, 32], b: array[complex64, 32], count: int, out: array[complex64, 1]
) -> None: ...


@external(_widelane.wifi.DOT)
def _dot_64(a: Window, b: Window, count: int, out: array[complex64, 1]) -> None: ...


def dot_32(a: array[complex64, 32], b: array[complex64, 32]) -> complex64:
    """Σ a·conj(b)"""
    out = array(complex64, 1)
    _dot_32(a, b, 32, out)
    return out[0]


def dot_64(a: Window, b: Window) -> complex64:
    """Σ a·conj(b)"""
    out = array(complex64, 1)
    _dot_64(a, b, 64, out)
    return out[0]


def energy_of(samples: Window) -> float32:
    return dot_64(samples, samples).real


def power(value: complex64) -> float32:
    return value.real * value.real + value.imag * value.imag


def phasor(angle_rad: float32) -> complex64:
    return complex(math.cos(angle_rad), math.sin(angle_rad))


def ramp(first: complex64, step: complex64, out: Window) -> None:
    """Fill `out` with first·stepⁿ. It goes in rows of eight, whose products are independent."""
    powers = array(complex64, 8)
    row_step = complex64(1)
    for i in range(8):
        powers[i] = row_step
        row_step *= step
    for row in range(0, FFT_SIZE, 8):
        for i in range(8):
            out[row + i] = powers[i] * first
        first *= row_step
