"""Places the FFT window so that every path lies within the guard, whichever is the strongest.

The long training field gives the channel's impulse response. For each place of the window, we find
how much of that response can be explained by paths that the guard would then cover.
"""

import numpy as np

from widelane.stream import array, complex64, float32
from widelane.wifi.kernels import FORWARD, INVERSE, TINY, Window, energy_of, fft64
from widelane.wifi.standard import CARRIERS, FFT_SIZE, GUARD, LONG, USED_CARRIERS

EARLIEST = GUARD  # samples by which a path can lead the strongest
# The guard's first sample overlaps the symbol before, so paths may take 16 delays in a row, not 17.
_DELAYS = GUARD
_PLACES = EARLIEST + 2  # of the window, up to one sample after the strongest path
# A place is as good as the best if it misses no more of the channel than the sum of these two.
_NOISE_MARGIN = 4.0  # the noise that tells places apart, in units of one carrier's noise
_HARMLESS_SHARE = 3e-4  # of the channel's power: -35 dB, which even 64-QAM does not notice
_UNIT_LONG = array(float32, LONG.real / USED_CARRIERS**0.5)  # with an energy of 1


def _whitener() -> np.ndarray:
    """The matrix that makes _DELAYS taps of the impulse response independent, as [tap, row].

    They overlap because only 52 carriers of 64 are used. The power of the whitened taps is how
    much of the channel paths at those delays can explain.
    """
    paths = np.exp(-2j * np.pi * np.outer(CARRIERS[LONG != 0], np.arange(_DELAYS)) / FFT_SIZE)
    overlaps = (paths.conj().T @ paths).real / USED_CARRIERS
    rows = np.linalg.inv(np.linalg.cholesky(overlaps))
    return array(float32, rows.T.ravel())


_WHITENER = _whitener()


def _explain(taps: array[complex64, _PLACES + _DELAYS], powers: array[float32, _PLACES]) -> None:
    """Fill `powers`: for each place of the window, the power of the paths that it suits."""
    for place in range(_PLACES):
        real = array(float32, _DELAYS)
        imag = array(float32, _DELAYS)
        for tap in range(_DELAYS):
            value = taps[place + tap]
            for row in range(_DELAYS):
                real[row] += _WHITENER[_DELAYS * tap + row] * value.real
                imag[row] += _WHITENER[_DELAYS * tap + row] * value.imag
        total = float32(0)
        for row in range(_DELAYS):
            total += real[row] * real[row] + imag[row] * imag[row]
        powers[place] = total


def place_window(period: Window, noise: float32) -> tuple[int, float32]:
    """Choose where the FFT window starts.

    Args:
        period: The mean of the long field's two periods, from EARLIEST samples before the
            strongest path. It is overwritten with the impulse response.
        noise: The energy of the noise in it.

    Returns:
        How many samples before the strongest path the window starts, and the share of the field's
        power that paths within the best guard explain.
    """
    energy = energy_of(period)
    fft64(period, period, FORWARD)
    for i in range(FFT_SIZE):
        period[i] *= _UNIT_LONG[i]
    fft64(period, period, INVERSE)
    powers = array(float32, _PLACES)
    _explain(period[: _PLACES + _DELAYS], powers)

    best = float32(0)
    for place in range(_PLACES):
        best = max(best, powers[place])
    good_enough = best * (1 - _HARMLESS_SHARE) - _NOISE_MARGIN * noise
    first_good, last_good = _PLACES, 0
    for place in range(_PLACES):
        if powers[place] >= good_enough:
            first_good = min(first_good, place)
            last_good = place
    # The middle of the good places leaves the most room for weak paths, and for the clock to drift.
    middle = (first_good + last_good + 1) // 2
    return EARLIEST - middle, best / (FFT_SIZE * energy + TINY)
