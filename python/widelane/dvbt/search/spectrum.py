"""The spectrum of a stretch of samples, and the shapes in it that may be channels."""

from functools import cache
from typing import NamedTuple

import numpy as np

from widelane.ofdm import OfdmTransform

BINS = 1 << 14  # 60 across the narrowest channel
_IMPULSE_OVER_MEDIAN = 20.0  # Gaussian samples pass this power once in 2²⁰, or a million

# An edge is the step between the mean levels of a scale's worth of bins on either side. The gap
# between neighbours is a twentieth of their width, so a channel is at least that many scales wide.
# Scales double, so with up to 64 every width is seen at one or two of them.
EDGE_SCALES = 2 ** np.arange(1, 10)
_LEAST_SCALES_WIDE = 20
_MOST_SCALES_WIDE = 64
_LEAST_STEP_DB = 1.2  # at the least C/N that can be decoded, the step is 4.8 dB
_STEP_SIGMAS = 4.0  # an edge must also stand this far out of the spectrum's own scatter
_MOST_EDGES = 128  # of each kind at each scale; echoes make ripples
# The places tried within one scale. A hump's top is broad, and so needs fewer than an edge.
_EDGE_PLACES = 32
_HUMP_PLACES = 4
_REPEATS = 4  # of the spectrum: a band starts in the second, and it and its side reach the fourth


class BinRanges(NamedTuple):
    """Some bands of the spectrum, each as its first bin and its number of bins."""

    firsts: np.ndarray
    widths: np.ndarray


def spectrum_transform() -> OfdmTransform:
    """The FFT that a Spectrum needs. One serves any number of them."""
    return OfdmTransform(BINS, window=_taper(), device="cpu", repeatable=True)


class Spectrum:
    """Welch's estimate of the spectrum, without DC and impulses.

    Its levels are repeated, so that a channel may run over the end of the sampled band.

    Attributes:
        power: In each bin from 0 Hz up, in arbitrary units.
    """

    def __init__(self, samples: np.ndarray, transform: OfdmTransform) -> None:
        windows = np.lib.stride_tricks.sliding_window_view(_cleaned(samples), BINS)
        segments = windows[:: BINS // 2]
        parts = transform.process(segments).view(np.float32)
        squares = np.einsum("rb,rb->b", parts, parts).astype(float)
        power = squares[0::2] + squares[1::2]
        self.power = power + 1e-9 * power.mean() + 1e-30  # the floors keep its logarithm finite
        levels_db = np.tile(10 * np.log10(self.power), _REPEATS)
        self._running_db = np.cumsum(np.append(0, levels_db))
        self._sigma_db = 10 / np.log(10) / np.sqrt(len(segments))  # of one bin's level

    def plateaus(self, scale: int) -> BinRanges:
        """Bands of any width, from a sharp rise to a sharp fall over `scale` bins."""
        places = _places(stride=scale // _EDGE_PLACES)
        least_db = self._least_step_db(scale)
        steps_db = self._mean_db(places, scale) - self._mean_db(places - scale, scale)
        rises = places[_peaks(steps_db, least_db)]
        falls = places[_peaks(-steps_db, least_db)]
        distances = (falls - rises[:, None]) % BINS
        suits_scale = (distances >= _LEAST_SCALES_WIDE * scale) & (
            distances <= _MOST_SCALES_WIDE * scale
        )
        rise, fall = np.nonzero(suits_scale)
        firsts, widths = rises[rise], distances[rise, fall]
        heights_db = self._mean_db(firsts, widths) - self._sides_db(firsts, widths, scale)
        stands_out = heights_db > _LEAST_STEP_DB
        return BinRanges(firsts[stands_out], widths[stands_out])

    def humps(self, width: int) -> BinRanges:
        """Bands of this many bins that stand out, even if an echo has faded their edges away."""
        scale = max(width // _LEAST_SCALES_WIDE, 1)
        places = _places(stride=scale // _HUMP_PLACES)
        sides_db = self._sides_db(places, width, scale)
        peaks = _peaks(self._mean_db(places, width) - sides_db, self._least_step_db(scale))
        # A narrower signal raises the mean too, but leaves an end of the band empty.
        third = width // 3
        ends_db = np.minimum(self._mean_db(places, third), self._mean_db(places + 2 * third, third))
        has_both_ends = ends_db[peaks] > sides_db[peaks] + _LEAST_STEP_DB
        firsts = places[peaks[has_both_ends]]
        return BinRanges(firsts, np.full_like(firsts, width))

    def heights_db(self, bands: BinRanges) -> np.ndarray:
        """How far each band's weaker end stands over the gaps beside it."""
        firsts, widths = bands
        half_gaps = np.maximum(widths // (2 * _LEAST_SCALES_WIDE), 1)
        sixths = widths // 6
        lower_end_db = self._mean_db(firsts, sixths)
        upper_end_db = self._mean_db(firsts + widths - sixths, sixths)
        sides_db = self._sides_db(firsts, widths, half_gaps)
        return np.maximum(np.minimum(lower_end_db, upper_end_db) - sides_db, _LEAST_STEP_DB)

    def _mean_db(self, firsts: np.ndarray, counts: np.ndarray | int) -> np.ndarray:
        return (self._running_db[firsts + counts] - self._running_db[firsts]) / counts

    def _sides_db(
        self, firsts: np.ndarray, widths: np.ndarray | int, scale: np.ndarray | int
    ) -> np.ndarray:
        """The higher of the levels just below and just above each band."""
        below_db = self._mean_db(firsts - scale, scale)
        above_db = self._mean_db(firsts + widths, scale)
        return np.maximum(below_db, above_db)

    def _least_step_db(self, scale: int) -> float:
        # The taper makes neighbouring bins alike, which doubles the variance of their mean. Taking
        # the difference of two means doubles it again.
        return max(_LEAST_STEP_DB, _STEP_SIGMAS * self._sigma_db * 2 / np.sqrt(scale + 1))


@cache
def _taper() -> np.ndarray:
    return np.hanning(BINS)


def _cleaned(samples: np.ndarray) -> np.ndarray:
    """A copy of at least one FFT's length, without DC or impulses, at a level near one."""
    samples = np.pad(samples, (0, max(BINS - len(samples), 0)))
    samples -= samples.mean()
    magnitudes = np.abs(samples)
    some = magnitudes[:: len(magnitudes) // BINS | 1]
    median = np.median(some[some > 0]) if some.any() else 0
    samples[magnitudes > median * _IMPULSE_OVER_MEDIAN**0.5] = 0
    samples /= np.float32(median or 1)
    return samples


def _places(stride: int) -> np.ndarray:
    """Bins of the second repeat of the spectrum."""
    return np.arange(BINS, 2 * BINS, max(stride, 1))


def _peaks(values: np.ndarray, least: float) -> np.ndarray:
    """The index of the largest value in each run above `least`, for the highest runs."""
    above = np.flatnonzero(values > least)
    run_numbers = np.cumsum(np.diff(above, prepend=-2) > 1)
    highest_first = np.argsort(-values[above], kind="stable")
    _, top_of_each_run = np.unique(run_numbers[highest_first], return_index=True)
    return above[highest_first[np.sort(top_of_each_run)[:_MOST_EDGES]]]
