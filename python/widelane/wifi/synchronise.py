"""The receiver's first stage: finds preambles, and cuts what follows them into symbols.

It never stops looking, so a frame that was cut off or misread cannot hide the next. Each symbol is
80 samples, which end with an FFT window, and a frame's symbols leave none out. The first two are
the long field's, and tags on the very first sample tell of the frame.

Offsets of the carrier are in radians a sample.
"""

import cmath
from typing import TypeAlias

import _widelane
from widelane.stream import Stream, array, complex64, computer, external, float32, tag, transformer
from widelane.wifi.kernels import TINY, dot_32, dot_64, power
from widelane.wifi.long_field import NOT_FOUND, SEARCHED, find_long_field, is_ht_training
from widelane.wifi.standard import (
    FFT_SIZE,
    FIELD_SAMPLES,
    GUARD,
    LONG_GUARD,
    MOST_BYTES,
    RATES,
    SHORT_PERIOD,
    SYMBOL_SAMPLES,
    data_symbols,
)
from widelane.wifi.timing import EARLIEST

FRAME_START = tag("frame_start", int)  # the index in the input of the frame's first sample
CARRIER_OFFSET = tag("carrier_offset", float32)
DC_OFFSET = tag("dc_offset", complex64)
Symbol: TypeAlias = array[complex64, SYMBOL_SAMPLES]
LARGEST_SAMPLE = 1e7  # of either part; more, or a NaN, is read as zero

BLOCK = 2 * SHORT_PERIOD  # samples are taken, and searched, this many at a time
_SPANNED = SHORT_PERIOD + BLOCK
_SCORED_BLOCKS = 3  # a score covers so many, which with its lag still fit in the short field
_RING = 16  # blocks whose sums are kept; a power of two, and more than _WAIT_BLOCKS + 3
_RING_MASK = _RING - 1
_WAIT_BLOCKS = 9  # after the short field's peak, by when all that is searched has come
_SEARCH_LEAD = 8  # the long field is searched for from this many samples before the peak's end
# When the buffer is full, its end moves to its start: enough to reach back into a short field.
_BUFFER, _KEPT = 4096, 640

# Noise passes this score once in 100,000 blocks.
_LEAST_SCORE = 0.35
_EDGE_RATIO = 0.85  # a score that falls to less than this share of itself has an edge
# A variance is a small difference of large numbers where DC is strong. This much more of the first
# keeps rounding from bringing it near zero.
_ROUNDING_MARGIN = 1.00001
# Counted back from the long field's first period, the DC offset is measured from here over six
# whole periods of the short field, which has no mean of its own. A radio's gain may still be
# settling in its first three, and early paths bring the long field into its last.
_DC_FROM = LONG_GUARD + FIELD_SAMPLES - 3 * SHORT_PERIOD
_DC_SAMPLES = FFT_SIZE + BLOCK
# The stage does not know a frame's length, so it cuts out as many symbols as the longest has.
_MOST_SYMBOLS = 1 + data_symbols(MOST_BYTES, RATES[0].data_bits)

_Ring: TypeAlias = array[complex64, _RING]  # a sum for each of the latest blocks


@external(_widelane.wifi.SUM_BLOCK)
def _sum_block(samples: array[complex64, _SPANNED], totals: array[complex64, 5]) -> None:
    """The sums of a block and of that a period earlier, their energies, and their product."""


def _clean(value: float32) -> float32:
    return value if abs(value) < LARGEST_SAMPLE else 0.0


def _mean(sums: _Ring, block: int) -> complex64:
    """The mean for each sample, over the three blocks that end with that one."""
    total = sums[block & _RING_MASK] + sums[(block - 1) & _RING_MASK]
    total += sums[(block - 2) & _RING_MASK]
    return total * (1 / (_SCORED_BLOCKS * BLOCK))


def _variance(energies: _Ring, mean: complex64, block: int) -> float32:
    return _mean(energies, block).real * _ROUNDING_MARGIN - power(mean)


def _may_end_a_short_field(scores: array[float32, _RING], block: int) -> bool:
    before = scores[(block - 1) & _RING_MASK]
    score = scores[block & _RING_MASK]
    after = scores[(block + 1) & _RING_MASK]
    is_peak = before <= score > after
    # There is no peak where the remains of another preamble run straight into this one.
    is_edge = _EDGE_RATIO * before <= score > after / _EDGE_RATIO
    return score > _LEAST_SCORE and (is_peak or is_edge)


def _dc_offset(samples: array[complex64, _BUFFER], long_period: int) -> complex64:
    start = long_period - _DC_FROM
    total = dot_32(samples[start + FFT_SIZE : start + FFT_SIZE + BLOCK], [1] * BLOCK)
    total += dot_64(samples[start : start + FFT_SIZE], [1] * FFT_SIZE)
    return total / _DC_SAMPLES


@computer
def await_frame(io: Stream[complex64, None]) -> tuple[int, float32, complex64]:
    """Skip symbols up to a frame's first.

    Returns:
        The index of the frame's first sample, its carrier's offset, and the DC offset.
    """
    while not io.has_tag(FRAME_START):
        io.takes(SYMBOL_SAMPLES)
    return io.tag(FRAME_START), io.tag(CARRIER_OFFSET), io.tag(DC_OFFSET)


@computer
def _emit_symbol(io: Stream[None, complex64], samples: Symbol, is_inverted: bool) -> None:
    if is_inverted:
        for i in range(SYMBOL_SAMPLES):
            samples[i] = samples[i].conjugate()
    io.emit(samples)


@transformer
def synchronise(io: Stream[complex64, complex64]) -> None:
    """Samples to symbols."""
    # Places such as `end` are within the buffer, and `origin` is the stream's index of its first.
    samples = array(complex64, _BUFFER)
    end, origin = _KEPT, -_KEPT
    # Sums over each block, over the block one short period earlier, and over their products.
    sums, energies = array(complex64, _RING), array(complex64, _RING)
    earlier_sums, earlier_energies = array(complex64, _RING), array(complex64, _RING)
    products, totals = array(complex64, _RING), array(complex64, 5)
    covariances, scores = array(complex64, _RING), array(float32, _RING)
    block = 0
    # What is known of the latest frame.
    latest_long_period = -_BUFFER  # as an index of the stream
    next_symbol, symbols_left = 0, 0
    is_inverted = False

    while True:
        if end == _BUFFER:
            samples[:_KEPT] = samples[-_KEPT:]
            end = _KEPT
            origin += _BUFFER - _KEPT
            next_symbol -= _BUFFER - _KEPT
        new = io.takes(BLOCK)
        for i in range(BLOCK):
            new[i] = complex(_clean(new[i].real), _clean(new[i].imag))
        samples[end : end + BLOCK] = new
        _sum_block(samples[end - SHORT_PERIOD : end - SHORT_PERIOD + _SPANNED], totals)
        end += BLOCK
        block += 1

        # The score says how well the latest blocks repeat after a short period, apart from their
        # mean. It is near 1 within a short field.
        now = block & _RING_MASK
        sums[now], earlier_sums[now] = totals[0], totals[1]
        energies[now], earlier_energies[now], products[now] = totals[2], totals[3], totals[4]
        mean, earlier_mean = _mean(sums, block), _mean(earlier_sums, block)
        covariances[now] = _mean(products, block) - mean * earlier_mean.conjugate()
        variance = _variance(energies, mean, block)
        earlier_variance = _variance(earlier_energies, earlier_mean, block)
        scores[now] = abs(covariances[now]) / max(variance, earlier_variance, TINY)

        peak = block - _WAIT_BLOCKS
        if _may_end_a_short_field(scores, peak):
            start = end - _WAIT_BLOCKS * BLOCK - _SEARCH_LEAD - EARLIEST
            searched = samples[start : start + SEARCHED]
            rough_dc = _mean(sums, peak)
            for i in range(SEARCHED):
                searched[i] -= rough_dc
            coarse_offset = cmath.phase(covariances[peak & _RING_MASK]) / SHORT_PERIOD
            at, lead, offset, found_inverted = find_long_field(searched, coarse_offset, is_inverted)
            long_period = start + at
            # Two peaks of one short field find the same frame, perhaps by different paths.
            after_latest = origin + long_period - latest_long_period
            is_new = at != NOT_FOUND and after_latest > GUARD
            if is_new and not is_ht_training(searched, at, after_latest):
                latest_long_period = origin + long_period
                is_inverted = found_inverted
                dc = _dc_offset(samples, long_period)
                io.put_tag(FRAME_START, max(latest_long_period - LONG_GUARD - FIELD_SAMPLES, 0))
                io.put_tag(CARRIER_OFFSET, offset)
                io.put_tag(DC_OFFSET, dc.conjugate() if is_inverted else dc)
                first = long_period - lead - GUARD
                for period in range(first, first + 2 * FFT_SIZE, FFT_SIZE):
                    io.run(_emit_symbol(samples[period : period + SYMBOL_SAMPLES], is_inverted))
                next_symbol = first + FFT_SIZE + SYMBOL_SAMPLES
                symbols_left = _MOST_SYMBOLS

        while symbols_left and next_symbol + SYMBOL_SAMPLES <= end:
            io.run(_emit_symbol(samples[next_symbol : next_symbol + SYMBOL_SAMPLES], is_inverted))
            next_symbol += SYMBOL_SAMPLES
            symbols_left -= 1
