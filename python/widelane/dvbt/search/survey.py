"""Ranks the bands of a spectrum by how likely each is to be a channel."""

import numpy as np

from widelane.dvbt.search.scope import Band, Scope, share_carriers
from widelane.dvbt.search.spectrum import BINS, EDGE_SCALES, BinRanges, Spectrum
from widelane.dvbt.standard.frame import FILLED

SURVEY_SAMPLES = 16 * BINS  # 31 half-overlapping spectra, whose mean scatters by 0.8 dB
_TONE_OVER_MEDIAN = 10.0  # a bin counts for no more than this in a channel's power
_SAME_BAND = 0.02  # bands that differ by less than this share of their width are one

# A band's merit is its width times the square of its height. The height counts only up to a
# clear one, as the skirts of a very clean channel would otherwise outrank the channel itself.
_CLEAR_HEIGHT_DB = 12.0  # over a band's sides. The ripples from an echo are mostly lower.
_USUAL_WIDTH_BONUS = 2
# Anything wider than a broadcast is likely several channels side by side, which should go first.
_WIDEST_BROADCAST_HZ = 8.3e6
_TOO_WIDE_PENALTY = 4
# The share of a row of channels that one of them may take.
_LEAST_SHARE, _MOST_SHARE = 1 / 16, 0.7


class Survey:
    """The bands of one spectrum that are still untried, the likeliest first."""

    def __init__(self, spectrum: Spectrum, scope: Scope) -> None:
        self._spectrum = spectrum
        self._rate_hz = scope.rate_hz
        bin_hz = self._rate_hz / BINS
        found = [spectrum.plateaus(scale) for scale in EDGE_SCALES]
        found += [spectrum.humps(round(each * FILLED / bin_hz)) for each in scope.usual_hz]
        bands = BinRanges(
            firsts=np.concatenate([each.firsts for each in found]),
            widths=np.concatenate([each.widths for each in found]),
        )
        self._centres_hz = self._wrapped((bands.firsts + (bands.widths - 1) / 2) * bin_hz)
        self._widths_hz = bands.widths * bin_hz / FILLED
        self._heights_db = np.minimum(spectrum.heights_db(bands), _CLEAR_HEIGHT_DB)

        merits = bands.widths * self._heights_db**2
        is_near = np.abs(self._widths_hz[:, None] / np.array(scope.usual_hz) - 1) < _SAME_BAND
        merits[is_near.any(axis=1)] *= _USUAL_WIDTH_BONUS
        merits[self._widths_hz > _WIDEST_BROADCAST_HZ] /= _TOO_WIDE_PENALTY
        self._keep(np.argsort(-merits, kind="stable"))
        self._keep(scope.may_be_wanted(self._centres_hz, self._widths_hz))

    def take(self) -> Band | None:
        """The likeliest band that is left. It is struck off, with those nearly the same."""
        if not len(self._centres_hz):
            return None
        band = Band(float(self._centres_hz[0]), float(self._widths_hz[0]))
        width_differences_hz = np.abs(self._widths_hz - band.width_hz)
        differences_hz = np.maximum(self._distances_hz(band), width_differences_hz)
        self._keep(differences_hz > _SAME_BAND * band.width_hz)
        self._promote_end_of(band)
        return band

    def exclude(self, band: Band) -> None:
        """Strike off the bands that overlap a known channel."""
        self._keep(~share_carriers(self._distances_hz(band), self._widths_hz, band.width_hz))

    def power(self, band: Band) -> float:
        """A channel's power in arbitrary units, with tones held down."""
        half_hz = band.width_hz * FILLED / 2
        edges_hz = band.centre_hz + np.array([-half_hz, half_hz])
        low, high = np.rint(edges_hz / self._rate_hz * BINS)
        inside = self._spectrum.power.take(np.arange(int(low), int(high)), mode="wrap")
        return float(np.minimum(inside, _TONE_OVER_MEDIAN * np.median(inside)).sum())

    def _promote_end_of(self, band: Band) -> None:
        """The band may be several channels side by side, so the one at an end of it goes next."""
        shares = self._widths_hz / band.width_hz
        from_centre = self._distances_hz(band) / (FILLED * band.width_hz)
        shares_an_edge = np.abs(from_centre - (1 - shares) / 2) < _SAME_BAND
        at_end = np.flatnonzero(shares_an_edge & (shares > _LEAST_SHARE) & (shares < _MOST_SHARE))
        if len(at_end):
            highest_then_narrowest = np.lexsort((shares[at_end], -self._heights_db[at_end]))
            first = at_end[highest_then_narrowest[0]]
            self._keep(np.append(first, np.delete(np.arange(len(shares)), first)))

    def _wrapped(self, frequencies_hz: np.ndarray) -> np.ndarray:
        return frequencies_hz - self._rate_hz * np.rint(frequencies_hz / self._rate_hz)

    def _distances_hz(self, band: Band) -> np.ndarray:
        return np.abs(self._wrapped(self._centres_hz - band.centre_hz))

    def _keep(self, selection: np.ndarray) -> None:
        """Keep the bands that a mask marks, or those that indices name, in that order."""
        self._centres_hz = self._centres_hz[selection]
        self._widths_hz = self._widths_hz[selection]
        self._heights_db = self._heights_db[selection]
