"""The receiver's first stage: finds preambles, and cuts what follows them into symbols.

It never stops looking, so a frame that was cut off or misread cannot hide the next. Its output is
records that start with a tag: SYMBOL and 64 samples; or BREAK, START and four values of timing,
after which the first two symbols are the long training field's.
"""

import cmath
import math

import numpy as np

from widelane.stream import Stream, array, complex64, computer, float32, transformer
from widelane.wifi.shared import dot_32, dot_64
from widelane.wifi.standard import LONG
from widelane.wifi.timing import EARLIEST, place_window

SYMBOL, BREAK, START = range(3)
LARGEST = 1e7  # of a sample's parts; more, or a NaN, is read as zero
HALF_INDEX = 1 << 24  # a float holds this much of a sample's number
_BLOCK, _BUFFER, _KEPT = 32, 4096, 640
_WAIT = 9  # blocks after the short field's peak, by when the long field has come
_LAGS = 152
_SEARCHED = EARLIEST + _LAGS + 128
_MOST_SYMBOLS = 1367
# Noise passes the first test once in 100,000 blocks, and the other two next to never.
_LEAST_PERIODIC, _LEAST_REPEATED, _LEAST_MATCH = 0.35, 0.35, 0.03
# Paths within the guard explain three quarters of a long field at 0 dB, and about a third of data.
_SURELY_EXPLAINED = 0.72
# Less will do where the field plainly repeats, since a strong path may lie outside the guard.
_LEAST_EXPLAINED, _PLAINLY_REPEATED = 0.45, 0.65
_TRAINING = array(complex64, np.fft.ifft(LONG) / np.linalg.norm(np.fft.ifft(LONG)))


def turned(angle: float32) -> complex64:
    return complex(math.cos(angle), math.sin(angle))


def power(value: complex64) -> float32:
    return value.real * value.real + value.imag * value.imag


def ramp(first: complex64, step: complex64, out: array[complex64, 64]) -> None:
    """first·stepⁿ"""
    eight, value = array(complex64, 8), complex64(1)
    for i in range(8):
        eight[i] = value
        value *= step
    for row in range(0, 64, 8):
        for i in range(8):
            out[row + i] = eight[i] * first
        first *= value


def _clean(value: float32) -> float32:
    return value if abs(value) < LARGEST else 0.0


def _mean(sums: array[complex64, 16], block: int) -> complex64:
    """Over three blocks, of a ring that has a sum for each."""
    return (sums[block & 15] + sums[block - 1 & 15] + sums[block - 2 & 15]) * (1 / (3 * _BLOCK))


def _long_field(
    samples: array[complex64, _SEARCHED], coarse: float32
) -> tuple[int, int, float32, float32]:
    """Where its first period starts by the strongest path; how much earlier the FFT window starts;
    the carrier's offset in radians a sample; and the share of the field that the channel explains,
    which is 0 if there is no such field."""
    pattern, powers = array(complex64, 64), array(float32, EARLIEST + _LAGS + 64)
    ramp(1, turned(coarse), pattern)
    for i in range(64):
        pattern[i] *= _TRAINING[i]
    for lag in range(EARLIEST, EARLIEST + _LAGS + 64):
        powers[lag] = abs(dot_64(samples[lag : lag + 64], pattern))
    best, at = float32(-1), EARLIEST
    for lag in range(EARLIEST, EARLIEST + _LAGS):
        if powers[lag] * powers[lag + 64] > best:
            best, at = powers[lag] * powers[lag + 64], lag
    first, second = samples[at : at + 64], samples[at + 64 : at + 64 + 64]
    energy = (dot_64(first, first).real + dot_64(second, second).real) / 2
    repeated = dot_64(second, first)
    if not (best > _LEAST_MATCH * energy and abs(repeated) > _LEAST_REPEATED * energy):
        return 0, 0, 0.0, 0.0
    # From this early, both periods are whole for every path.
    early = at - EARLIEST
    first, second = samples[early : early + 64], samples[early + 64 : early + 64 + 64]
    energy = (dot_64(first, first).real + dot_64(second, second).real) / 2
    repeated = dot_64(second, first)
    offset = coarse + cmath.phase(repeated * turned(-64 * coarse)) / 64
    ramp(0.5, turned(-offset), pattern)
    back = turned(-64 * offset)
    for i in range(64):
        pattern[i] *= first[i] + second[i] * back
    lead, explained = place_window(pattern, max(energy - abs(repeated), 0) / 2)
    if explained < _SURELY_EXPLAINED and abs(repeated) < _PLAINLY_REPEATED * energy:
        return 0, 0, 0.0, 0.0
    return at, lead, offset, explained


def _conjugate(samples: array[complex64, _SEARCHED]) -> None:
    for i in range(_SEARCHED):
        samples[i] = samples[i].conjugate()


def _find_frame(
    samples: array[complex64, _SEARCHED], coarse: float32, is_inverted: bool
) -> tuple[int, int, float32, bool]:
    """As _long_field(), but the start is -1 if there is none, and the last result says whether the
    spectrum is inverted. It is first taken to be as it last was."""
    result, best = (-1, 0, float32(0), is_inverted), float32(_LEAST_EXPLAINED)
    for attempt in range(2):
        inverts = is_inverted != attempt
        if attempt or is_inverted:
            _conjugate(samples)
        at, lead, offset, explained = _long_field(samples, -coarse if inverts else coarse)
        if explained > best:
            result, best = (at, lead, offset, inverts), explained
        if best > _SURELY_EXPLAINED:
            break
    return result


@computer
def _emit_symbol(
    io: Stream[None, complex64], samples: array[complex64, 64], is_inverted: bool
) -> None:
    if is_inverted:
        for i in range(64):
            samples[i] = samples[i].conjugate()
    io.emit(SYMBOL)
    io.emit(samples)


@transformer
def synchronise(io: Stream[complex64, complex64]) -> None:
    samples, end, origin = array(complex64, _BUFFER), _KEPT, -_KEPT
    sums, energies, products = array(complex64, 16), array(complex64, 16), array(complex64, 16)
    old_sums, old_energies = array(complex64, 16), array(complex64, 16)  # 16 samples earlier
    covariances, scores = array(complex64, 16), array(float32, 16)
    block, symbol, symbols_left, latest = 0, 0, 0, -_BUFFER
    is_inverted = False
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
            start = end - _WAIT * _BLOCK - 8 - EARLIEST
            mean = _mean(sums, peak)
            window = samples[start : start + _SEARCHED]
            for i in range(_SEARCHED):
                window[i] -= mean
            coarse = cmath.phase(covariances[peak & 15]) / 16
            at, lead, offset, inverts = _find_frame(window, coarse, is_inverted)
            if at >= 0 and origin + start + at > latest + 16:
                at += start
                latest, is_inverted = origin + at, inverts
                # The short field has no mean of its own.
                mean = dot_32(samples[at - 80 : at - 80 + 32], [1] * 32)
                mean += dot_64(samples[at - 144 : at - 144 + 64], [1] * 64)
                begin = max(latest - 192, 0)
                io.emit(array(complex64, [BREAK, START, begin // HALF_INDEX, begin % HALF_INDEX]))
                io.emit(array(complex64, [offset, (mean.conjugate() if inverts else mean) / 96]))
                for period in range(at - lead, at + 128 - lead, 64):
                    io.run(_emit_symbol(samples[period : period + 64], is_inverted))
                symbol, symbols_left = at + 144 - lead, _MOST_SYMBOLS

        while symbols_left and symbol + 64 <= end:
            io.run(_emit_symbol(samples[symbol : symbol + 64], is_inverted))
            symbol, symbols_left = symbol + 80, symbols_left - 1
