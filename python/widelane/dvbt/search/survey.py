"""Reads from the spectrum where channels may lie."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from widelane.dvbt.search.widths import Scope
from widelane.dvbt.standard.frame import OCCUPIED, PERIODS_PER_HZ
from widelane.ofdm import OfdmTransform

_BINS = 1 << 14  # 60 across the narrowest channel
SURVEY_SAMPLES = 16 * _BINS
FILLED = OCCUPIED * PERIODS_PER_HZ  # the share of a channel's width that has carriers
_IMPULSE_OVER_MEDIAN = 20.0  # Gaussian samples pass this power once in a million
_TONE_OVER_MEDIAN = 10.0
# An edge is the step between the mean levels of a scale's worth of bins on either side. The gap
# between neighbours is a twentieth of their width, so a channel is at least that many scales wide.
_SCALES = 2 ** np.arange(1, 10)
_LEAST_SCALES, _MOST_SCALES = 20, 64
_LEAST_STEP_DB = 1.2  # at the least C/N that can be decoded, the step is 4.8 dB
_STEP_SIGMAS = 4.0
_MOST_EDGES = 128  # of each kind at each scale; echoes make ripples
_SAME_BAND = 0.02  # of the width
_LEAST_PART, _MOST_PART = 1 / 16, 0.7  # of a row of channels, that one of them may take
_USUAL_MERIT = 2
_CLEAR_HEIGHT_DB = 12.0  # over a band's sides. The ripples from an echo are mostly lower.
_WIDEST_BROADCAST_HZ, _MOST_SIDE_BY_SIDE = 8.3e6, 4
Counts = np.ndarray | int


@dataclass(frozen=True)
class Band:
    centre_hz: float
    width_hz: float


class Survey:
    """The spectrum of at least one FFT's worth of samples, and its bands that are still untried."""

    def __init__(self, samples: np.ndarray, scope: Scope, transform: OfdmTransform) -> None:
        self._rate_hz = scope.rate_hz
        self._spectrum, averaged = _spectrum(samples, transform)
        levels, bin_hz = _Levels(self._spectrum, averaged), self._rate_hz / _BINS
        usual_bins = (round(each * FILLED / bin_hz) for each in scope.usual_hz)
        lows, widths = np.hstack([*map(levels.plateaus, _SCALES), *map(levels.humps, usual_bins)])
        centres_hz = self._wrapped((lows + (widths - 1) / 2) * bin_hz)
        widths_hz = widths * bin_hz / FILLED
        heights_db = np.minimum(levels.heights_db(lows, widths), _CLEAR_HEIGHT_DB)
        merits = widths * heights_db**2
        is_usual = np.abs(widths_hz[:, None] / np.array(scope.usual_hz) - 1) < _SAME_BAND
        merits[is_usual.any(axis=1)] *= _USUAL_MERIT
        # Anything wider than a broadcast is likely several side by side, so they go first.
        merits[widths_hz > _WIDEST_BROADCAST_HZ] /= _MOST_SIDE_BY_SIDE
        order = np.argsort(-merits, kind="stable")
        order = order[scope.may_be(centres_hz, widths_hz)[order]]
        self._centres_hz, self._widths_hz = centres_hz[order], widths_hz[order]
        self._heights_db = heights_db[order]

    def take(self) -> Band | None:
        """The likeliest band that is left. It is struck off, with those nearly the same."""
        if not len(self._centres_hz):
            return None
        band = Band(float(self._centres_hz[0]), float(self._widths_hz[0]))
        differences_hz = np.maximum(self._distances(band), np.abs(self._widths_hz - band.width_hz))
        self._keep(differences_hz > _SAME_BAND * band.width_hz)
        self._promote_end_of(band)
        return band

    def claim(self, band: Band) -> None:
        """Strikes off the bands that overlap a known channel."""
        self._keep(~overlap(self._distances(band), self._widths_hz, band.width_hz))

    def power(self, band: Band) -> float:
        """In arbitrary units, with tones held down."""
        half = band.width_hz * FILLED / 2
        low, high = np.rint((band.centre_hz + np.array([-half, half])) / self._rate_hz * _BINS)
        inside = self._spectrum.take(np.arange(int(low), int(high)), mode="wrap")
        return float(np.minimum(inside, _TONE_OVER_MEDIAN * np.median(inside)).sum())

    def _promote_end_of(self, band: Band) -> None:
        """The band may be several channels side by side, so the one at an end of it is next."""
        shares = self._widths_hz / band.width_hz
        from_end = np.abs(self._distances(band) / (FILLED * band.width_hz) - (1 - shares) / 2)
        at_end = np.flatnonzero(
            (from_end < _SAME_BAND) & (shares > _LEAST_PART) & (shares < _MOST_PART)
        )
        if len(at_end):
            first = at_end[np.lexsort((shares[at_end], -self._heights_db[at_end]))[0]]
            self._keep(np.append(first, np.delete(np.arange(len(shares)), first)))

    def _wrapped(self, frequencies_hz: np.ndarray) -> np.ndarray:
        return frequencies_hz - self._rate_hz * np.rint(frequencies_hz / self._rate_hz)

    def _distances(self, band: Band) -> np.ndarray:
        return np.abs(self._wrapped(self._centres_hz - band.centre_hz))

    def _keep(self, wanted: np.ndarray) -> None:
        self._centres_hz, self._widths_hz = self._centres_hz[wanted], self._widths_hz[wanted]
        self._heights_db = self._heights_db[wanted]


def overlap(
    distance_hz: np.ndarray | float, width_hz: np.ndarray | float, other_hz: float
) -> np.ndarray:
    """Whether channels of these widths, that far apart, share carriers."""
    return np.less(distance_hz, FILLED * np.add(width_hz, other_hz) / 2)


def survey_transform() -> OfdmTransform:
    return OfdmTransform(_BINS, window=_taper(), device="cpu", repeatable=True)


@cache
def _taper() -> np.ndarray:
    return np.hanning(_BINS)


def _spectrum(samples: np.ndarray, transform: OfdmTransform) -> tuple[np.ndarray, int]:
    """Welch's estimate, from 0 Hz up, and the number of spectra in it."""
    samples = np.pad(samples, (0, max(_BINS - len(samples), 0)))
    samples -= samples.mean()
    sizes = np.abs(samples)
    some = sizes[:: len(sizes) // _BINS | 1]
    typical = np.median(some[some > 0]) if some.any() else 0
    samples[sizes > typical * _IMPULSE_OVER_MEDIAN**0.5] = 0
    samples /= np.float32(typical or 1)
    segments = np.lib.stride_tricks.sliding_window_view(samples, _BINS)[:: _BINS // 2]
    parts = transform.process(segments).view(np.float32)
    squares = np.einsum("rb,rb->b", parts, parts).astype(float)
    spectrum = squares[0::2] + squares[1::2]
    return spectrum + 1e-9 * spectrum.mean() + 1e-30, len(segments)


class _Levels:
    """A spectrum in dB, repeated so that a channel may run over the band's end.

    Bands are returned as [(first bin, bins), band].
    """

    def __init__(self, spectrum: np.ndarray, averaged: int) -> None:
        self._running_db = np.cumsum(np.append(0, np.tile(10 * np.log10(spectrum), 4)))
        self._sigma_db = 10 / np.log(10) / np.sqrt(averaged)

    def means(self, firsts: np.ndarray, counts: Counts) -> np.ndarray:
        return (self._running_db[firsts + counts] - self._running_db[firsts]) / counts

    def plateaus(self, scale: int) -> np.ndarray:
        """Bands of any width, from a sharp rise to a sharp fall."""
        places, least_db = _places(scale // 32), self._least_step_db(scale)
        steps_db = self.means(places, scale) - self.means(places - scale, scale)
        rises, falls = (places[_peaks(each, least_db)] for each in (steps_db, -steps_db))
        widths = (falls - rises[:, None]) % _BINS
        rise, fall = np.nonzero(
            (widths >= _LEAST_SCALES * scale) & (widths <= _MOST_SCALES * scale)
        )
        lows, widths = rises[rise], widths[rise, fall]
        heights_db = self.means(lows, widths) - self._sides_db(lows, widths, scale)
        return np.stack([lows, widths])[:, heights_db > _LEAST_STEP_DB]

    def humps(self, width: int) -> np.ndarray:
        """Bands of this width that stand out, even if an echo has faded their edges away."""
        scale = max(width // _LEAST_SCALES, 1)
        places = _places(scale // 4)
        sides_db, third = self._sides_db(places, width, scale), width // 3
        peaks = _peaks(self.means(places, width) - sides_db, self._least_step_db(scale))
        # A narrower signal raises the mean too, but leaves an end of the band empty.
        ends_db = np.minimum(self.means(places, third), self.means(places + 2 * third, third))
        lows = places[peaks[ends_db[peaks] > sides_db[peaks] + _LEAST_STEP_DB]]
        return np.stack([lows, np.full_like(lows, width)])

    def heights_db(self, lows: np.ndarray, widths: np.ndarray) -> np.ndarray:
        """Of each band's weaker end, over the gaps beside it."""
        sides_db = self._sides_db(lows, widths, np.maximum(widths // (2 * _LEAST_SCALES), 1))
        sixths = widths // 6
        ends_db = self.means(lows, sixths), self.means(lows + widths - sixths, sixths)
        return np.maximum(np.minimum(*ends_db) - sides_db, _LEAST_STEP_DB)

    def _least_step_db(self, scale: int) -> float:
        # The taper makes neighbouring bins alike, which doubles the variance of their mean.
        return max(_LEAST_STEP_DB, _STEP_SIGMAS * self._sigma_db * 2 / np.sqrt(scale + 1))

    def _sides_db(self, lows: np.ndarray, widths: Counts, scale: Counts) -> np.ndarray:
        """The higher of the levels just below and just above."""
        return np.maximum(self.means(lows - scale, scale), self.means(lows + widths, scale))


def _places(stride: int) -> np.ndarray:
    """Bins of the second repeat of the spectrum."""
    return np.arange(_BINS, 2 * _BINS, max(stride, 1))


def _peaks(values: np.ndarray, least: float) -> np.ndarray:
    """The place of the largest value in each run above `least`, for the largest of those."""
    above = np.flatnonzero(values > least)
    runs = np.cumsum(np.diff(above, prepend=-2) > 1)
    falling = np.argsort(-values[above], kind="stable")
    firsts = np.sort(np.unique(runs[falling], return_index=True)[1])
    return above[falling[firsts[:_MOST_EDGES]]]
