"""The receiver's middle: a frame's data symbols to soft bits.

Each carrier is multiplied by the conjugate of its response, and not divided by it, so that its soft
bits come weighted by its strength.
"""

import math
from typing import TypeAlias

import numpy as np

import _widelane
from widelane.stream import Stream, array, complex64, computer, external, float32, int8, uint16
from widelane.wifi.channel import (
    PHASE,
    PHASE_STEP,
    SLOPE,
    SLOPE_STEP,
    Loops,
    follow_pilots,
    pilots_of,
    to_spectrum,
)
from widelane.wifi.fading import decision_errors, delay_shares, follow_fading
from widelane.wifi.high_throughput import (
    ALL_RATES,
    FIRST_DATA_SYMBOL,
    FIRST_HT_NUMBER,
    SHORT_GUARD,
)
from widelane.wifi.kernels import Window, power
from widelane.wifi.standard import FFT_SIZE, GUARD, SIGNAL_RATE_NUMBER, SYMBOL_SAMPLES
from widelane.wifi.synchronise import FRAME_START, Symbol

# The synchroniser puts the paths in the middle of the long guard. The short one's middle is later.
_SHORT_GUARD_LAG = (GUARD - SHORT_GUARD) // 2
_SHORT_SYMBOL_SAMPLES = FFT_SIZE + SHORT_GUARD

# A symbol's soft bits are first worked out for all bins at once, in planes: one for each of the
# three bits of a level, on each of the two axes. The entry after those stands for a punctured bit.
_AXIS_STRIDE, _LEVEL_BIT_STRIDE = FFT_SIZE, 2 * FFT_SIZE
_PUNCTURED = 3 * _LEVEL_BIT_STRIDE
_PLANE_ENTRIES = _PUNCTURED
_Planes: TypeAlias = array[float32, _PLANE_ENTRIES]
MOST_OUTPUTS = 2 * ALL_RATES[-1].data_bits  # of the encoder, in a symbol


def _sources() -> np.ndarray:
    """Where in the planes each of the encoder's outputs is, as [rate's number, output].

    Reading in this order undoes both the interleaving and the puncturing.
    """
    table = np.full((len(ALL_RATES), MOST_OUTPUTS), _PUNCTURED, np.uint16)
    for row, rate in zip(table, ALL_RATES):
        carrier, carrier_bit = np.divmod(rate.places, rate.carrier_bits)
        axis, level_bit = np.divmod(carrier_bit, rate.axis_bits)
        plane_starts = _LEVEL_BIT_STRIDE * level_bit + _AXIS_STRIDE * axis
        row[rate.sent] = plane_starts + rate.data_bins[carrier]
    return table.ravel()


# The soft value for each unit of distance from a boundary, by the bits on a carrier. It is lower
# for the denser modulations, so that few values exceed the decoder's 127.
_SOFT_PER_UNIT = {1: 24.0, 2: 24.0, 4: 16.0, 6: 14.0}
# The units from zero to the boundary of a level's second bit. BPSK and QPSK have no such bit.
_SECOND_BOUNDARY_UNITS = {1: 0, 2: 0, 4: 2, 6: 4}

# These tables go by the rate's number.
_SOURCES = array(uint16, _sources())
DATA_BITS = [rate.data_bits for rate in ALL_RATES]
_SOFT_SCALES = array(float32, [_SOFT_PER_UNIT[rate.carrier_bits] / rate.unit for rate in ALL_RATES])
_SECOND_BOUNDARIES = array(
    float32,
    [_SOFT_PER_UNIT[r.carrier_bits] * _SECOND_BOUNDARY_UNITS[r.carrier_bits] for r in ALL_RATES],
)
_PICKED = [8 * math.ceil(2 * bits / 8) for bits in DATA_BITS]  # the kernel takes eight at a time


@external(_widelane.wifi.PICK)
def _pick(
    planes: _Planes,
    count: int,
    order: array[uint16, MOST_OUTPUTS],
    picked: int,
    soft: array[int8, MOST_OUTPUTS],
) -> None:
    """Rounds the planes' entries that the first `picked` of `order` name."""


def _demap_first_bits(bins: Window, response: Window, factor: complex64, planes: _Planes) -> None:
    """The first bit of a level is its sign."""
    for i in range(FFT_SIZE):
        value = bins[i] * response[i].conjugate() * factor
        planes[i], planes[_AXIS_STRIDE + i] = value.real, value.imag


def _demap_later_bits(response: Window, second_boundary: float32, planes: _Planes) -> None:
    """In a Gray code, each further bit says whether the one before is near its own boundary."""
    for i in range(FFT_SIZE):
        boundary = power(response[i]) * second_boundary
        for axis in range(0, 2 * _AXIS_STRIDE, _AXIS_STRIDE):
            second = boundary - abs(planes[axis + i])
            third = boundary / 2 - abs(second)
            planes[_LEVEL_BIT_STRIDE + axis + i] = second
            planes[2 * _LEVEL_BIT_STRIDE + axis + i] = third


def _shorten_guard(loops: Loops) -> None:
    """Make the loops fit windows that lie closer together, and later within their symbols."""
    loops[PHASE] += loops[PHASE_STEP] * (_SHORT_GUARD_LAG / SYMBOL_SAMPLES)
    loops[SLOPE] += 2 * math.pi * _SHORT_GUARD_LAG / FFT_SIZE
    loops[PHASE_STEP] *= _SHORT_SYMBOL_SAMPLES / SYMBOL_SAMPLES
    loops[SLOPE_STEP] *= _SHORT_SYMBOL_SAMPLES / SYMBOL_SAMPLES


@computer
def demodulate(
    io: Stream[complex64, int8],
    *,
    dc: complex64,
    derotation: Window,
    response: Window,
    loops: Loops,
    last_taken: Symbol,
    rate_number: int,
    has_short_guard: bool,
    symbols: int,
    fading_interval: int,
) -> bool:
    """Data symbols to soft bits, de-interleaved and depunctured.

    Args:
        io: Takes the synchroniser's symbols, and emits MOST_OUTPUTS values for each symbol. They
            start with two soft bits for each of its data bits.
        dc: The DC offset.
        derotation: From the channel's estimate.
        response: From the channel's estimate.
        loops: Their state as of the symbol before.
        last_taken: From read_header().
        rate_number: The place of the symbols' rate in ALL_RATES.
        has_short_guard: Whether they have 802.11n's short guard.
        symbols: How many there are.
        fading_interval: The response is refined on one symbol in so many.

    Returns:
        Whether all of them came before another frame started.
    """
    is_ht = rate_number >= FIRST_HT_NUMBER
    soft_scale, second_boundary = _SOFT_SCALES[rate_number], _SECOND_BOUNDARIES[rate_number]
    planes, row = array(float32, _PLANE_ENTRIES), rate_number * MOST_OUTPUTS
    order, soft = _SOURCES[row : row + MOST_OUTPUTS], array(int8, MOST_OUTPUTS)
    shares, drift = delay_shares(response), array(complex64, FFT_SIZE)

    # The last two symbols are held. So many of their samples lie after the last window.
    held = array(complex64, 2 * SYMBOL_SAMPLES)
    held[SYMBOL_SAMPLES:] = last_taken
    unused = SYMBOL_SAMPLES if rate_number == SIGNAL_RATE_NUMBER else 0
    symbol_samples = SYMBOL_SAMPLES
    if has_short_guard:
        _shorten_guard(loops)
        unused, symbol_samples = -_SHORT_GUARD_LAG, _SHORT_SYMBOL_SAMPLES

    for symbol in range(symbols):
        if unused < symbol_samples:
            if io.has_tag(FRAME_START):
                return False
            held[:SYMBOL_SAMPLES] = held[SYMBOL_SAMPLES:]
            held[SYMBOL_SAMPLES:] = io.takes(SYMBOL_SAMPLES)
            unused += SYMBOL_SAMPLES
        unused -= symbol_samples
        start = 2 * SYMBOL_SAMPLES - FFT_SIZE - unused
        bins = held[start : start + FFT_SIZE]
        to_spectrum(bins, dc, derotation)

        pilots = pilots_of(symbol + (FIRST_DATA_SYMBOL if is_ht else 1), symbol if is_ht else 0)
        turn = follow_pilots(bins, response, pilots, loops)
        _demap_first_bits(bins, response, turn * soft_scale, planes)
        if second_boundary > 0:
            _demap_later_bits(response, second_boundary, planes)
        _pick(planes, _PLANE_ENTRIES, order, _PICKED[rate_number], soft)
        io.emit(soft)
        if symbol % fading_interval == 0:
            decision_errors(bins, turn, pilots, rate_number, response)
            follow_fading(bins, shares, response, drift)
    return True
