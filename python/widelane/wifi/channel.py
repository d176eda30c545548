"""Measures the channel on the training symbols, and follows its phase through the frame.

Offsets of the carrier are in radians a sample. Two second-order loops follow the pilots. One has
the phase that all carriers share, which the carrier's offset turns. The other has the phase's slope
across the carriers, which the clock's offset tilts. What is left is for fading.py.
"""

import cmath
import math
from typing import TypeAlias

import numpy as np

from widelane.stream import Stream, array, complex64, computer, float32
from widelane.wifi.high_throughput import HT_LONG
from widelane.wifi.kernels import (
    FORWARD,
    TINY,
    Window,
    energy_of,
    fft64,
    phasor,
    power,
    ramp,
)
from widelane.wifi.standard import (
    FFT_SIZE,
    GUARD,
    LONG,
    PILOT_BINS,
    PILOT_CARRIERS,
    PILOT_SIGNS,
    PILOTS,
    POLARITIES,
    SCRAMBLER_PERIOD,
    SYMBOL_SAMPLES,
    USED_CARRIERS,
)
from widelane.wifi.synchronise import FRAME_START

Pilots: TypeAlias = array[float32, PILOTS]
Loops: TypeAlias = array[float32, 4]
PHASE, PHASE_STEP, SLOPE, SLOPE_STEP = range(4)  # its entries; a step is that of each symbol
# The gains for each symbol are not derived. The tests of sensitivity and clocks depend on them.
_PHASE_GAIN, _PHASE_STEP_GAIN = 0.5, 0.04
_SLOPE_GAIN, _SLOPE_STEP_GAIN = 0.05, 0.002
_MOST_SLOPE_ERROR = 0.05  # radians a carrier, which is a radian at the outer pilots
_LEAST_SLOPE_WEIGHT, _LEAST_PILOT_PRODUCT = 1e-9, 1e-20  # these keep silence from dividing by zero
_LEAST_NOISE_SHARE = 1e-10  # so that a signal without noise has an SNR, of about 100 dB

_HALF_LONG = array(float32, LONG.real / 2)  # takes the field's signs out, and averages two periods
_HT_LONG = array(float32, HT_LONG.real)
_HT_CARRIERS = int(np.count_nonzero(HT_LONG))
_HALF_FFT = FFT_SIZE // 2


def to_spectrum(samples: Window, dc: complex64, derotation: Window) -> None:
    """Replace a symbol's samples with its bins, without DC or the carrier's turn within it."""
    for i in range(FFT_SIZE):
        samples[i] = (samples[i] - dc) * derotation[i]
    fft64(samples, samples, FORWARD)


def _scale(response: Window, derotation: Window, carriers: int) -> None:
    """Bring the response's mean power to 1, and later symbols with it."""
    gain = math.sqrt(carriers / (energy_of(response) + TINY))
    for i in range(FFT_SIZE):
        response[i] *= gain
        derotation[i] *= gain


@computer
def estimate_channel(
    io: Stream[complex64, None], offset: float32, dc: complex64
) -> tuple[Window, Window, float32]:
    """Take the two symbols of the long training field.

    Returns:
        The derotation, which takes the offset out of a symbol's samples and scales them; the
        channel's response by bin, whose mean power is then 1; and the ratio of signal to noise
        over the channel's whole width.
    """
    derotation = array(complex64, FFT_SIZE)
    ramp(1, phasor(-offset), derotation)
    first = io.takes(SYMBOL_SAMPLES)[GUARD:]
    second = io.takes(SYMBOL_SAMPLES)[GUARD:]
    to_spectrum(first, dc, derotation)
    to_spectrum(second, dc, derotation)

    # Half the sum of the two is the response, and half the difference is as much noise as that has.
    response, noise = array(complex64, FFT_SIZE), array(complex64, FFT_SIZE)
    one_period_back = phasor(-FFT_SIZE * offset)
    for i in range(FFT_SIZE):
        response[i] = (first[i] + second[i] * one_period_back) * _HALF_LONG[i]
        noise[i] = (first[i] - second[i] * one_period_back) * _HALF_LONG[i]
    energy, noise_energy = energy_of(response) + TINY, energy_of(noise)

    _scale(response, derotation, USED_CARRIERS)
    carrier_snr = max(energy - noise_energy, 0) / (2 * noise_energy + _LEAST_NOISE_SHARE * energy)
    return derotation, response, carrier_snr * (USED_CARRIERS / FFT_SIZE)


@computer
def estimate_ht_channel(
    io: Stream[complex64, None], dc: complex64, derotation: Window
) -> tuple[bool, Window, Window]:
    """Take 802.11n's two training symbols. Its data may come by other antennas than its header.

    Returns:
        Whether they came before another frame started; and the new derotation and response.
    """
    response = array(complex64, FFT_SIZE)
    for _ in range(2):  # the first is only for a radio's gain control
        if io.has_tag(FRAME_START):
            return False, derotation, response
        response = io.takes(SYMBOL_SAMPLES)[GUARD:]
    to_spectrum(response, dc, derotation)
    for i in range(FFT_SIZE):
        response[i] *= _HT_LONG[i]
    _scale(response, derotation, _HT_CARRIERS)
    return True, derotation, response


def start_loops(offset: float32) -> Loops:
    """The loops as of the long field's second period, which is one period after the response's."""
    return array(float32, [FFT_SIZE * offset, SYMBOL_SAMPLES * offset, 0, 0])


def pilots_of(symbol: int, rotation: int) -> Pilots:
    """What a symbol's pilots send. In 802.11n's data their signs rotate by one for each symbol."""
    pilots = array(float32, PILOTS)
    for i in range(PILOTS):
        pilots[i] = PILOT_SIGNS[(i + rotation) % PILOTS] * POLARITIES[symbol % SCRAMBLER_PERIOD]
    return pilots


def _pilot_errors(bins: Window, response: Window, pilots: Pilots) -> tuple[float, float]:
    """The phase that the equalised pilots share, and its slope across the carriers."""
    total, moment, slope_weight = 0j, 0j, _LEAST_SLOPE_WEIGHT
    for i in range(PILOTS):
        pilot = bins[PILOT_BINS[i]] * response[PILOT_BINS[i]].conjugate() * pilots[i]
        total += pilot
        moment += pilot * PILOT_CARRIERS[i]
        slope_weight += power(response[PILOT_BINS[i]]) * (PILOT_CARRIERS**2)[i]
    # This is the least-squares slope for small angles, with each pilot weighted by its power.
    slope = (moment * total.conjugate()).imag / (abs(total) * slope_weight + _LEAST_PILOT_PRODUCT)
    return cmath.phase(total), min(max(slope, -_MOST_SLOPE_ERROR), _MOST_SLOPE_ERROR)


def follow_pilots(bins: Window, response: Window, pilots: Pilots, loops: Loops) -> complex64:
    """Step the loops by a symbol, and turn its bins back by what they predicted.

    Returns:
        The further turn that this symbol's own pilots ask for.
    """
    loops[PHASE] += loops[PHASE_STEP]
    loops[SLOPE] += loops[SLOPE_STEP]
    # `turns` goes by carrier, from the lowest, so its halves are the bins' the other way round.
    turns = array(complex64, FFT_SIZE)
    ramp(phasor(_HALF_FFT * loops[SLOPE] - loops[PHASE]), phasor(-loops[SLOPE]), turns)
    for i in range(_HALF_FFT):
        bins[i] *= turns[i + _HALF_FFT]
        bins[i + _HALF_FFT] *= turns[i]

    phase_error, slope_error = _pilot_errors(bins, response, pilots)
    loops[PHASE] += _PHASE_GAIN * phase_error
    loops[PHASE] -= 2 * math.pi * round(loops[PHASE] / (2 * math.pi))
    loops[PHASE_STEP] += _PHASE_STEP_GAIN * phase_error
    loops[SLOPE] += _SLOPE_GAIN * slope_error
    loops[SLOPE_STEP] += _SLOPE_STEP_GAIN * slope_error
    return phasor(-_PHASE_GAIN * phase_error)
