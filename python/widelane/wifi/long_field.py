"""Finds the long training field after a likely short one, which confirms and times a frame.

Offsets of the carrier are in radians a sample.
"""

import cmath
from typing import TypeAlias

import numpy as np

import _widelane
from widelane.stream import array, complex64, external, float32
from widelane.wifi.kernels import Window, dot_64, energy_of, phasor, ramp
from widelane.wifi.standard import FFT_SIZE, GUARD, LONG, SYMBOL_SAMPLES
from widelane.wifi.timing import EARLIEST, place_window

_LAGS = 152  # places where the field's first period may start
SEARCHED = EARLIEST + _LAGS + 2 * FFT_SIZE  # the samples that the search needs
Searched: TypeAlias = array[complex64, SEARCHED]
NOT_FOUND = -1

# The thresholds are not derived. The tests of sensitivity, echoes and noise depend on them.
#
# Both of these are shares of one period's energy, and noise next to never passes them. The first
# is for the product of the two periods' correlations with the known field, and the second for
# their correlation with each other.
_LEAST_MATCH = 0.03
_LEAST_REPEATED = 0.35
# Paths within the guard explain three quarters of a long field at 0 dB, and about a third of data.
_SURELY_EXPLAINED = 0.72
# Less will do where the field plainly repeats, since a strong path may lie outside the guard.
_LEAST_EXPLAINED = 0.45
_PLAINLY_REPEATED = 0.65

# From the field's first period to 802.11n's own: the field, three symbols of header, a short one.
_TO_HT_PERIOD = 2 * FFT_SIZE + 4 * SYMBOL_SAMPLES + GUARD

_MATCHED = _LAGS + FFT_SIZE
_KNOWN_PERIOD = array(complex64, np.fft.ifft(LONG) / np.linalg.norm(np.fft.ifft(LONG)))


@external(_widelane.wifi.MATCH)
def _match(
    samples: array[complex64, SEARCHED - EARLIEST],
    pattern: Window,
    lags: int,
    sizes: array[float32, _MATCHED],
) -> None:
    """The size of the pattern's correlation at each lag."""


def _strongest_path(samples: Searched, coarse_offset: float32) -> tuple[int, float32]:
    """Where two periods in a row best match the known one, and the product of their matches."""
    pattern = array(complex64, FFT_SIZE)
    ramp(1, phasor(coarse_offset), pattern)
    for i in range(FFT_SIZE):
        pattern[i] *= _KNOWN_PERIOD[i]
    matches = array(float32, _MATCHED)
    _match(samples[EARLIEST:], pattern, _MATCHED, matches)
    best_lag, best = EARLIEST, float32(-1)
    for lag in range(_LAGS):
        both = matches[lag] * matches[lag + FFT_SIZE]
        if both > best:
            best_lag, best = EARLIEST + lag, both
    return best_lag, best


def _compare_periods(first: Window, second: Window) -> tuple[float32, complex64]:
    """Their mean energy, and their correlation, whose phase is what the carrier turns by in one."""
    return (energy_of(first) + energy_of(second)) / 2, dot_64(second, first)


def _measure(samples: Searched, coarse_offset: float32) -> tuple[int, int, float32, float32]:
    """Measure the field, taking the spectrum to be the right way round.

    Returns:
        Where its first period starts by the strongest path; how much earlier the FFT window
        starts; the carrier's offset; and the share of the field that paths within the guard
        explain, which is 0 if there is no such field.
    """
    at, match = _strongest_path(samples, coarse_offset)
    first = samples[at : at + FFT_SIZE]
    second = samples[at + FFT_SIZE : at + FFT_SIZE + FFT_SIZE]
    energy, repeated = _compare_periods(first, second)
    if not (match > _LEAST_MATCH * energy and abs(repeated) > _LEAST_REPEATED * energy):
        return 0, 0, 0.0, 0.0

    # From this early, both periods are whole for every path.
    early = at - EARLIEST
    first = samples[early : early + FFT_SIZE]
    second = samples[early + FFT_SIZE : early + FFT_SIZE + FFT_SIZE]
    energy, repeated = _compare_periods(first, second)
    fine_offset = cmath.phase(repeated * phasor(-FFT_SIZE * coarse_offset)) / FFT_SIZE
    offset = coarse_offset + fine_offset

    # The mean of the two periods, with the offset taken out.
    mean = array(complex64, FFT_SIZE)
    ramp(0.5, phasor(-offset), mean)
    one_period_back = phasor(-FFT_SIZE * offset)
    for i in range(FFT_SIZE):
        mean[i] *= first[i] + second[i] * one_period_back
    # What does not repeat is noise, and the mean has half of that.
    lead, explained = place_window(mean, noise=max(energy - abs(repeated), 0) / 2)
    if explained < _SURELY_EXPLAINED and abs(repeated) < _PLAINLY_REPEATED * energy:
        return 0, 0, 0.0, 0.0
    return at, lead, offset, explained


def is_ht_training(samples: Searched, at: int, after_latest: int) -> bool:
    """Whether a field that was found so many samples after the latest is part of that frame.

    802.11n sends a short field and one long period again, which with luck pass for a preamble.
    """
    if abs(after_latest - _TO_HT_PERIOD) > GUARD:
        return False
    second = at + FFT_SIZE
    energy, repeated = _compare_periods(
        samples[at : at + FFT_SIZE], samples[second : second + FFT_SIZE]
    )
    return abs(repeated) < _PLAINLY_REPEATED * energy


def _conjugate(samples: Searched) -> None:
    for i in range(SEARCHED):
        samples[i] = samples[i].conjugate()


def find_long_field(
    samples: Searched, coarse_offset: float32, was_inverted: bool
) -> tuple[int, int, float32, bool]:
    """Look for the field, with the spectrum either way round.

    Args:
        samples: Free of DC. They are overwritten.
        coarse_offset: The carrier's offset as the short field shows it.
        was_inverted: Whether the last frame's spectrum was inverted. That way is tried first.

    Returns:
        Where its first period starts by the strongest path, or NOT_FOUND; how much earlier the FFT
        window starts; the carrier's offset; and whether the spectrum is inverted.
    """
    result = NOT_FOUND, 0, float32(0), was_inverted
    best = float32(_LEAST_EXPLAINED)
    is_inverted = False  # whether `samples` are now the conjugates of those received
    for attempt in range(2):
        if attempt > 0 or was_inverted:
            _conjugate(samples)
            is_inverted = not is_inverted
        coarse = -coarse_offset if is_inverted else coarse_offset
        at, lead, offset, explained = _measure(samples, coarse)
        if explained > best:
            best = explained
            result = at, lead, offset, is_inverted
        if best > _SURELY_EXPLAINED:
            break
    return result
