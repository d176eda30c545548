"""The receiver's first stage: finds preambles, and cuts what follows them into symbols.

It never stops looking, so a frame that was cut off or misread cannot hide the next. Its output is
records that start with a tag: SYMBOL and 64 samples; or BREAK, START and four values of timing,
after which the first two symbols are the long training field's.
"""

import cmath
import math

import numpy as np

from widelane.stream import Stream, array, transformer
from widelane.wifi._shared import dot_32, dot_64
from widelane.wifi._standard import LONG

SYMBOL, BREAK, START = range(3)
LARGEST = 1e7  # of a sample's parts; more, or a NaN, is read as zero
HALF_INDEX = 1 << 24  # a float holds this much of a sample's number
_BLOCK, _BUFFER, _KEPT = 32, 4096, 640
_WAIT = 9  # blocks after the short field's peak, by when the long field has come
_LAGS = 152
_SEARCHED = _LAGS + 128
_EARLY = 4  # samples into the guard, which leaves room for echoes ahead and a slow clock
_MOST_SYMBOLS = 1367
# Noise passes the first test once in 100,000 blocks, and the other two next to never.
_LEAST_PERIODIC, _LEAST_REPEATED, _LEAST_MATCH = 0.35, 0.35, 0.1
_TRAINING = np.fft.ifft(LONG) / np.linalg.norm(np.fft.ifft(LONG))


def turned(angle: float) -> complex:
    return complex(math.cos(angle), math.sin(angle))


def power(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag


def ramp(first: complex, step: complex, out: array[complex, 64]) -> None:
    """first·stepⁿ"""
    eight, value = array(complex, 8), 1 + 0j
    for i in range(8):
        eight[i] = value
        value *= step
    for row in range(0, 64, 8):
        for i in range(8):
            out[row + i] = eight[i] * first
        first *= value


def _clean(value: float) -> float:
    return value if abs(value) < LARGEST else 0.0


def _mean(sums: array[complex, 16], block: int) -> complex:
    """Over three blocks, of a ring that has a sum for each."""
    return (sums[block & 15] + sums[block - 1 & 15] + sums[block - 2 & 15]) * (1 / (3 * _BLOCK))


def _long_field(samples: array[complex, _SEARCHED], coarse: float) -> tuple[int, float]:
    """Where its first period starts, or -1; and the carrier's offset in radians a sample."""
    pattern, powers = array(complex, 64), array(float, _LAGS + 64)
    ramp(1, turned(coarse), pattern)
    for i in range(64):
        pattern[i] *= _TRAINING[i]
    for lag in range(_LAGS + 64):
        powers[lag] = abs(dot_64(samples[lag : lag + 64], pattern))
    best, at = -1.0, 0
    for lag in range(_LAGS):
        if powers[lag] * powers[lag + 64] > best:
            best, at = powers[lag] * powers[lag + 64], lag
    first, second = samples[at : at + 64], samples[at + 64 : at + 64 + 64]
    energy = (dot_64(first, first).real + dot_64(second, second).real) / 2
    repeated = dot_64(second, first)
    if not (best > _LEAST_MATCH * energy and abs(repeated) > _LEAST_REPEATED * energy):
        return -1, 0.0
    return at, coarse + cmath.phase(repeated * turned(-64 * coarse)) / 64


@transformer
def synchronise(io: Stream[complex, complex]) -> None:
    samples, end, origin = array(complex, _BUFFER), _KEPT, -_KEPT
    sums, energies, products = array(complex, 16), array(complex, 16), array(complex, 16)
    old_sums, old_energies = array(complex, 16), array(complex, 16)  # 16 samples earlier
    covariances, scores = array(complex, 16), array(float, 16)
    block, symbol, symbols_left, latest = 0, 0, 0, -_BUFFER
    while True:
        if end == _BUFFER:
            samples[:_KEPT] = samples[-_KEPT:]
            end, origin, symbol = _KEPT, origin + _BUFFER - _KEPT, symbol - (_BUFFER - _KEPT)
        new = io.takes(_BLOCK)
        for i in range(_BLOCK):
            new[i] = complex(_clean(new[i].real), _clean(new[i].imag))
        samples[end : end + _BLOCK] = new
        end, block = end + _BLOCK, block + 1

        # How well the last three blocks repeat after 16 samples, apart from their mean.
        now, old = block & 15, samples[end - 48 : end - 48 + _BLOCK]
        sums[now], old_sums[now] = dot_32(new, [1] * _BLOCK), dot_32(old, [1] * _BLOCK)
        energies[now], old_energies[now] = dot_32(new, new), dot_32(old, old)
        products[now] = dot_32(new, old)
        mean, old_mean = _mean(sums, block), _mean(old_sums, block)
        covariances[now] = _mean(products, block) - mean * old_mean.conjugate()
        variance = _mean(energies, block).real * 1.00001 - power(mean)
        old_variance = _mean(old_energies, block).real * 1.00001 - power(old_mean)
        scores[now] = abs(covariances[now]) / max(variance, old_variance, 1e-30)

        peak = block - _WAIT
        before, score, after = scores[peak - 1 & 15], scores[peak & 15], scores[peak + 1 & 15]
        # The edge matters where the remains of another preamble run straight into this one.
        is_top, is_edge = before <= score > after, 0.85 * before <= score > after / 0.85
        if score > _LEAST_PERIODIC and (is_top or is_edge):
            start = end - _WAIT * _BLOCK - 8
            mean = _mean(sums, peak)
            window = samples[start : start + _SEARCHED]
            for i in range(_SEARCHED):
                window[i] -= mean
            at, offset = _long_field(window, cmath.phase(covariances[peak & 15]) / 16)
            if at >= 0 and origin + start + at > latest + 16:
                at += start
                latest = origin + at
                # The short field has no mean of its own.
                mean = dot_32(samples[at - 80 : at - 80 + 32], [1] * 32)
                mean += dot_64(samples[at - 144 : at - 144 + 64], [1] * 64)
                begin = max(latest - 192, 0)
                io.emit(array(complex, [BREAK, START, begin // HALF_INDEX, begin % HALF_INDEX]))
                io.emit(array(complex, [offset, mean / 96]))
                for period in range(at - _EARLY, at + 128 - _EARLY, 64):
                    io.emit(SYMBOL)
                    io.emit(samples[period : period + 64])
                symbol, symbols_left = at + 144 - _EARLY, _MOST_SYMBOLS

        while symbols_left and symbol + 64 <= end:
            io.emit(SYMBOL)
            io.emit(samples[symbol : symbol + 64])
            symbol, symbols_left = symbol + 80, symbols_left - 1
