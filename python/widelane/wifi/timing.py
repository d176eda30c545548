"""Places the FFT window so that every path lies within the guard, whichever is the strongest."""

import numpy as np

from widelane.stream import array, complex64, float32
from widelane.wifi.shared import dot_64, fft64
from widelane.wifi.standard import CARRIERS, LONG

EARLIEST = 16  # samples by which a path can lead the strongest
# The guard's first sample overlaps the symbol before, so paths may take 16 delays in a row.
_DELAYS = 16
_PLACES = EARLIEST + 2  # of the window, up to one sample after the strongest path
# Places are as good as the best if they miss no more of the channel than this: the noise that
# tells them apart, in units of one carrier's, and a share that even 64-QAM does not notice.
_NOISE_MARGIN, _HARMLESS_SHARE = 4.0, 3e-4
_LONG = array(float32, LONG.real / 52**0.5)


def _whitener() -> np.ndarray:
    """Makes those taps of the impulse response independent, which 52 carriers of 64 do not.

    The power of the result is how much of the channel paths at those delays can explain.
    """
    paths = np.exp(-2j * np.pi * np.outer(CARRIERS[LONG != 0], np.arange(_DELAYS)) / 64)
    overlaps = (paths.conj().T @ paths).real / 52
    rows = np.linalg.inv(np.linalg.cholesky(overlaps))
    return array(float32, rows.T.ravel())  # by tap, and then by row


_WHITENER = _whitener()


def _explained(taps: array[complex64, _PLACES + _DELAYS], powers: array[float32, _PLACES]) -> None:
    """For each place of the window, the power of the paths that it suits."""
    for place in range(_PLACES):
        real, imag = array(float32, _DELAYS), array(float32, _DELAYS)
        for tap in range(_DELAYS):
            value = taps[place + tap]
            for row in range(_DELAYS):
                real[row] += _WHITENER[_DELAYS * tap + row] * value.real
                imag[row] += _WHITENER[_DELAYS * tap + row] * value.imag
        total = float32(0)
        for row in range(_DELAYS):
            total += real[row] * real[row] + imag[row] * imag[row]
        powers[place] = total


def place_window(mean: array[complex64, 64], noise: float32) -> tuple[int, float32]:
    """How many samples before the strongest path the window starts, and the share of the long
    field's power that paths within that guard explain.

    `mean` is of the field's two periods, from EARLIEST samples before that path; it is used up.
    `noise` is the energy of its noise.
    """
    energy = dot_64(mean, mean).real
    fft64(mean, mean, -1)
    for i in range(64):
        mean[i] *= _LONG[i]
    fft64(mean, mean, 1)
    powers, best = array(float32, _PLACES), float32(0)
    _explained(mean[: _PLACES + _DELAYS], powers)
    for place in range(_PLACES):
        best = max(best, powers[place])
    # The middle of the good places leaves the most room for weak paths, and for the clock to drift.
    least = best * (1 - _HARMLESS_SHARE) - _NOISE_MARGIN * noise
    first, last = _PLACES, 0
    for place in range(_PLACES):
        if powers[place] >= least:
            first, last = min(first, place), place
    return EARLIEST - (first + last + 1) // 2, best / (64 * energy + 1e-30)
