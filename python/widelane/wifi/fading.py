"""Follows the channel's response through a frame, from the decisions on all carriers.

A carrier that fades cannot be decided, and by itself would slip. But a channel has few paths. So
the errors are taken to the paths' delays, and kept only where there are paths: that takes out most
of the noise, and lets a faded carrier lean on the others. The loop is of second order.
"""

import math
from typing import TypeAlias

import numpy as np

from widelane.stream import array, complex64, float32
from widelane.wifi.channel import Pilots
from widelane.wifi.high_throughput import ALL_RATES
from widelane.wifi.kernels import FORWARD, INVERSE, TINY, Window, fft64, power
from widelane.wifi.standard import FFT_SIZE, GUARD, PILOT_BINS, PILOTS

# The gains are not derived. The tests of sensitivity and motion depend on them.
_GAIN, _DRIFT_GAIN = 0.5, 0.08
# The drift fades, or it and the pilots' loop could come to turn the phase against each other.
_DRIFT_KEPT = 0.96
# A path within the guard, or next to it, may have faded as the frame began, so it keeps this share.
_LEAST_SHARES = array(float32, 0.15 * ((np.arange(FFT_SIZE) + 1) % FFT_SIZE < GUARD + 2))
Shares: TypeAlias = array[float32, FFT_SIZE]

# These tables go by the rate's number. A level on an axis is a sum of three steps, each up or down.
_STEPS = array(
    float32,
    [rate.unit * (1 << n) * (n < rate.axis_bits) for rate in ALL_RATES for n in (2, 1, 0)],
)
_HAS_TWO_AXES = array(float32, [rate.carrier_bits > 1 for rate in ALL_RATES])
_IS_DATA = array(
    float32, np.ravel([np.isin(np.arange(FFT_SIZE), rate.data_bins) for rate in ALL_RATES])
)


def delay_shares(response: Window) -> Shares:
    """How much of an error to believe at each delay, by the paths there and beside it."""
    paths = array(complex64, FFT_SIZE)
    fft64(response, paths, INVERSE)
    shares, strongest = array(float32, FFT_SIZE), float32(TINY)
    for i in range(FFT_SIZE):
        beside = power(paths[(i - 1) % FFT_SIZE]) + power(paths[(i + 1) % FFT_SIZE])
        shares[i] = power(paths[i]) + beside / 2
        strongest = max(strongest, shares[i])
    for i in range(FFT_SIZE):
        shares[i] = max(math.sqrt(shares[i] / strongest), _LEAST_SHARES[i])
    return shares


def _nearest_level(value: float32, strength: float32, steps: array[float32, 3]) -> float32:
    """To `value / strength`."""
    level = float32(0)
    for step in steps:
        level += step if value > level * strength else -step
    return level


def decision_errors(
    bins: Window, turn: complex64, pilots: Pilots, rate_number: int, response: Window
) -> None:
    """Replace `bins` with what the response lacks, if their nearest points are those sent.

    `bins` and `turn` are from follow_pilots().
    """
    steps, has_two_axes = _STEPS[3 * rate_number : 3 * rate_number + 3], _HAS_TWO_AXES[rate_number]
    is_data = _IS_DATA[FFT_SIZE * rate_number : FFT_SIZE * rate_number + FFT_SIZE]
    of_pilots = array(complex64, PILOTS)
    for i in range(PILOTS):
        of_pilots[i] = bins[PILOT_BINS[i]] * turn * pilots[i] - response[PILOT_BINS[i]]
    for i in range(FFT_SIZE):
        received, strength = bins[i] * turn, power(response[i])
        value = received * response[i].conjugate()
        real = _nearest_level(value.real, strength, steps) * is_data[i]
        imag = _nearest_level(value.imag, strength, steps) * is_data[i] * has_two_axes
        bins[i] = (received - response[i] * complex(real, imag)) * complex(real, -imag)
    for i in range(PILOTS):
        bins[PILOT_BINS[i]] = of_pilots[i]


def follow_fading(errors: Window, shares: Shares, response: Window, drift: Window) -> None:
    """Step the response and its drift. `errors` are from decision_errors(), and are overwritten."""
    fft64(errors, errors, INVERSE)
    for i in range(FFT_SIZE):
        errors[i] *= shares[i] * (1 / FFT_SIZE)
    fft64(errors, errors, FORWARD)
    for i in range(FFT_SIZE):
        drift[i] = _DRIFT_KEPT * drift[i] + _DRIFT_GAIN * errors[i]
        response[i] += _GAIN * errors[i] + drift[i]
