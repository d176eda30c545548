"""The receiver's middle: measures the channel, follows the pilots, and makes soft bits.

Offsets of the carrier are in radians a sample. Each carrier is multiplied by the conjugate of its
response, and not divided by it, so that its soft bits come weighted by its strength.
"""

import cmath
import math
from typing import TypeAlias

import numpy as np

import _widelane
from widelane.stream import Stream, array, complex64, computer, external, float32, int8, uint16
from widelane.wifi.kernels import FORWARD, TINY, Window, energy_of, fft64, phasor, power, ramp
from widelane.wifi.standard import (
    DATA_BINS,
    DATA_CARRIERS,
    FFT_SIZE,
    LONG,
    PILOT_BINS,
    PILOT_CARRIERS,
    PILOT_SIGNS,
    PILOTS,
    POLARITIES,
    RATES,
    SCRAMBLER_PERIOD,
    SYMBOL_SAMPLES,
    USED_CARRIERS,
)
from widelane.wifi.synchronise import SYMBOL

# Two second-order loops follow the pilots. One has the phase that all carriers share, which the
# carrier's offset turns. The other has the phase's slope across the carriers, which the clock's
# offset tilts. Their state is: the phase, its step each symbol, the slope, and its step.
Loops: TypeAlias = array[float32, 4]
# The gains for each symbol are not derived. The tests of sensitivity and clocks depend on them.
_PHASE_GAIN, _PHASE_STEP_GAIN = 0.6, 0.08
_SLOPE_GAIN, _SLOPE_STEP_GAIN = 0.15, 0.01
_MOST_SLOPE_ERROR = 0.05  # radians a carrier, which is a radian at the outer pilots
_LEAST_SLOPE_WEIGHT, _LEAST_PILOT_PRODUCT = 1e-9, 1e-20  # these keep silence from dividing by zero
_LEAST_NOISE_SHARE = 1e-10  # so that a signal without noise has an SNR, of about 100 dB

_HALF_LONG = array(float32, LONG.real / 2)  # takes the field's signs out, and averages two periods
_HALF_FFT = FFT_SIZE // 2

# A symbol's soft bits are first worked out for all bins at once, in planes: one for each of the
# three bits of a level, on each of the two axes. The entry after those stands for a punctured bit.
_AXIS_STRIDE, _LEVEL_BIT_STRIDE = FFT_SIZE, 2 * FFT_SIZE
_PUNCTURED = 3 * _LEVEL_BIT_STRIDE
_PLANE_ENTRIES = _PUNCTURED
_Planes: TypeAlias = array[float32, _PLANE_ENTRIES]
MOST_OUTPUTS = 2 * RATES[-1].data_bits  # of the encoder, in a symbol


def _sources() -> np.ndarray:
    """Where in the planes each of the encoder's outputs is, as [rate's number, output].

    Reading in this order undoes both the interleaving and the puncturing.
    """
    table = np.full((len(RATES), MOST_OUTPUTS), _PUNCTURED, np.uint16)
    for row, rate in zip(table, RATES):
        carrier, carrier_bit = np.divmod(rate.places, rate.carrier_bits)
        axis, level_bit = np.divmod(carrier_bit, rate.axis_bits)
        row[rate.sent] = _LEVEL_BIT_STRIDE * level_bit + _AXIS_STRIDE * axis + DATA_BINS[carrier]
    return table.ravel()


# The soft value for each unit of distance from a boundary, by the bits on a carrier. It is lower
# for the denser modulations, so that few values exceed the decoder's 127.
_SOFT_PER_UNIT = {1: 24.0, 2: 24.0, 4: 16.0, 6: 14.0}
# The units from zero to the boundary of a level's second bit. BPSK and QPSK have no such bit.
_SECOND_BOUNDARY_UNITS = {1: 0, 2: 0, 4: 2, 6: 4}

# These tables go by the rate's number.
_SOURCES = array(uint16, _sources())
DATA_BITS = [rate.data_bits for rate in RATES]
_SOFT_SCALES = array(float32, [_SOFT_PER_UNIT[rate.carrier_bits] / rate.unit for rate in RATES])
_SECOND_BOUNDARIES = array(
    float32,
    [_SOFT_PER_UNIT[r.carrier_bits] * _SECOND_BOUNDARY_UNITS[r.carrier_bits] for r in RATES],
)
_FIRST_QAM_NUMBER = next(number for number, rate in enumerate(RATES) if rate.axis_bits > 1)


@external(_widelane.wifi.PICK)
def _pick(
    planes: _Planes,
    count: int,
    order: array[uint16, MOST_OUTPUTS],
    picked: int,
    soft: array[int8, MOST_OUTPUTS],
) -> None:
    """Rounds the planes' entries that the first `picked` of `order` name."""


def _spectrum(samples: Window, dc: complex64, derotation: Window) -> Window:
    """A symbol's bins, without DC and without the turn of the carrier within the symbol."""
    for i in range(FFT_SIZE):
        samples[i] = (samples[i] - dc) * derotation[i]
    fft64(samples, samples, FORWARD)
    return samples


@computer
def estimate_channel(
    io: Stream[complex64, None], offset: float32, dc: complex64
) -> tuple[Window, Window, float32]:
    """Take the two symbols of the long training field.

    Returns:
        The derotation, which takes the offset out of a symbol's samples and scales them; the
        channel's response by bin, whose mean power is then 1; and the ratio of signal to noise
        over the whole 20 MHz.
    """
    derotation = array(complex64, FFT_SIZE)
    ramp(1, phasor(-offset), derotation)
    first = _spectrum(io.takes(1 + FFT_SIZE)[1:], dc, derotation)  # each comes after its tag
    second = _spectrum(io.takes(1 + FFT_SIZE)[1:], dc, derotation)

    # Half the sum of the two is the response, and half the difference is as much noise as that has.
    response, noise = array(complex64, FFT_SIZE), array(complex64, FFT_SIZE)
    one_period_back = phasor(-FFT_SIZE * offset)
    for i in range(FFT_SIZE):
        response[i] = (first[i] + second[i] * one_period_back) * _HALF_LONG[i]
        noise[i] = (first[i] - second[i] * one_period_back) * _HALF_LONG[i]
    energy, noise_energy = energy_of(response) + TINY, energy_of(noise)

    gain = math.sqrt(USED_CARRIERS / energy)
    for i in range(FFT_SIZE):
        response[i] *= gain
        derotation[i] *= gain
    carrier_snr = max(energy - noise_energy, 0) / (2 * noise_energy + _LEAST_NOISE_SHARE * energy)
    return derotation, response, carrier_snr * (USED_CARRIERS / FFT_SIZE)


def start_loops(offset: float32) -> Loops:
    """The loops as of the long field's second period, which is one period after the response's."""
    return array(float32, [FFT_SIZE * offset, SYMBOL_SAMPLES * offset, 0, 0])


def _pilot_errors(bins: Window, symbol: int, slope_weight: float) -> tuple[float, float]:
    """The phase that the equalised pilots share, and its slope across the carriers."""
    total, moment = 0j, 0j
    for i in range(PILOTS):
        pilot = bins[PILOT_BINS[i]] * (PILOT_SIGNS[i] * POLARITIES[symbol % SCRAMBLER_PERIOD])
        total += pilot
        moment += pilot * PILOT_CARRIERS[i]
    # This is the least-squares slope for small angles, with each pilot weighted by its power.
    slope = (moment * total.conjugate()).imag / (abs(total) * slope_weight + _LEAST_PILOT_PRODUCT)
    return cmath.phase(total), min(max(slope, -_MOST_SLOPE_ERROR), _MOST_SLOPE_ERROR)


def _demap_first_bits(bins: Window, factor: complex64, planes: _Planes) -> None:
    """The first bit of a level is its sign."""
    for i in range(FFT_SIZE):
        value = bins[i] * factor
        planes[i], planes[_AXIS_STRIDE + i] = value.real, value.imag


def _demap_later_bits(boundaries: array[float32, FFT_SIZE], planes: _Planes) -> None:
    """In a Gray code, each further bit says whether the one before is near its own boundary."""
    for i in range(FFT_SIZE):
        for axis in range(0, 2 * _AXIS_STRIDE, _AXIS_STRIDE):
            second = boundaries[i] - abs(planes[axis + i])
            third = boundaries[i] / 2 - abs(second)
            planes[_LEVEL_BIT_STRIDE + axis + i] = second
            planes[2 * _LEVEL_BIT_STRIDE + axis + i] = third


@computer
def demodulate(
    io: Stream[complex64, int8],
    *,
    dc: complex64,
    derotation: Window,
    response: Window,
    loops: Loops,
    rate_number: int,
    first_symbol: int,
    symbols: int,
) -> tuple[bool, Loops, array[int8, DATA_CARRIERS]]:
    """Symbols to soft bits, de-interleaved and depunctured.

    Args:
        io: Takes the synchroniser's records, and emits MOST_OUTPUTS values for each symbol. They
            start with two soft bits for each of its data bits.
        dc: The DC offset.
        derotation: From estimate_channel().
        response: From estimate_channel().
        loops: Their state as of the symbol before.
        rate_number: The place of the symbols' rate in RATES.
        first_symbol: The first one's number in its frame, where the SIGNAL field's is 0.
        symbols: How many to take.

    Returns:
        Whether all of them came before another frame started; the loops' new state; and the last
        symbol's first soft bits, which are all that the SIGNAL field has.
    """
    boundaries = array(float32, FFT_SIZE)
    for i in range(FFT_SIZE):
        boundaries[i] = power(response[i]) * _SECOND_BOUNDARIES[rate_number]
    slope_weight = _LEAST_SLOPE_WEIGHT
    for i in range(PILOTS):
        slope_weight += power(response[PILOT_BINS[i]]) * (PILOT_CARRIERS**2)[i]
    phase, phase_step, slope, slope_step = loops[0], loops[1], loops[2], loops[3]
    soft_scale = _SOFT_SCALES[rate_number]
    planes, turns = array(float32, _PLANE_ENTRIES), array(complex64, FFT_SIZE)
    row = rate_number * MOST_OUTPUTS
    order, soft = _SOURCES[row : row + MOST_OUTPUTS], array(int8, MOST_OUTPUTS)

    for symbol in range(first_symbol, first_symbol + symbols):
        if io.take().real != SYMBOL:
            return False, loops, soft[:DATA_CARRIERS]
        bins = _spectrum(io.takes(FFT_SIZE), dc, derotation)

        # Take out the channel, and the phase that the loops predict. `turns` goes by carrier, from
        # the lowest, so its halves are those of the bins the other way round.
        phase += phase_step
        slope += slope_step
        ramp(phasor(_HALF_FFT * slope - phase), phasor(-slope), turns)
        for i in range(_HALF_FFT):
            bins[i] *= response[i].conjugate() * turns[i + _HALF_FFT]
            bins[i + _HALF_FFT] *= response[i + _HALF_FFT].conjugate() * turns[i]

        phase_error, slope_error = _pilot_errors(bins, symbol, slope_weight)
        phase += _PHASE_GAIN * phase_error
        phase -= 2 * math.pi * round(phase / (2 * math.pi))
        phase_step += _PHASE_STEP_GAIN * phase_error
        slope += _SLOPE_GAIN * slope_error
        slope_step += _SLOPE_STEP_GAIN * slope_error

        # The correction of the phase applies to this symbol already.
        _demap_first_bits(bins, phasor(-_PHASE_GAIN * phase_error) * soft_scale, planes)
        if rate_number >= _FIRST_QAM_NUMBER:
            _demap_later_bits(boundaries, planes)
        _pick(planes, _PLANE_ENTRIES, order, 2 * DATA_BITS[rate_number], soft)
        io.emit(soft)

    return True, array(float32, [phase, phase_step, slope, slope_step]), soft[:DATA_CARRIERS]
