"""Measures the code delays of satellites that a snapshot has found, in the samples' whole band."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.dsp.rows import Rows
from widelane.gnss.acquisition.acquisition import Acquisition
from widelane.gnss.orbits.ephemeris import Ephemeris

_FINE_CELLS = 1 << 16  # that a period's correlation is interpolated to: 4.6 m each on L1
_REACH_CELLS = 1.5  # of the coarse search, about the cell that it chose
_HALF_BINS = np.array([-1, 0, 1])  # the Dopplers that are tried about its bin
_LEAST_SNR = 1e-3  # keeps a range's noise finite
_MULTIPATH_M = 8.0  # the error that is assumed of a range however strong its signal


class Sighting(NamedTuple):
    """Where the coarse search has a satellite. The lag is in its cells."""

    ephemeris: Ephemeris
    doppler_hz: float
    lag: int


class Ranges(NamedTuple):
    """For each satellite: when a code period starts, the range's deviation, and the C/N0."""

    code_starts_s: np.ndarray
    sigmas_m: np.ndarray
    cn0_dbhz: np.ndarray


def measure_ranges(
    acquisition: Acquisition, rows: Rows, sightings: Sequence[Sighting], nulls: Sequence[np.ndarray]
) -> Ranges:
    """Correlate again with a cell for each sample, and interpolate each satellite's peak."""
    signal, rate_hz, coarse_cells = acquisition.signal, acquisition.rate_hz, acquisition.grid.cells
    grid = acquisition.grid.at_full_rate()
    survey = grid.survey(rows)
    assert survey is not None  # the same samples have been searched already
    survey = grid.with_nulls(survey, nulls)
    reach = round(_REACH_CELLS * _FINE_CELLS / coarse_cells)
    # A peak is placed about as well as by early and late correlators two samples apart.
    spacing_chips = min(2 * signal.chip_rate_hz / rate_hz, 1)
    peak_width_m = LIGHT_MPS / signal.chip_rate_hz * math.sqrt(spacing_chips)

    ranges = Ranges(*np.empty((3, len(sightings))))
    for index, sighting in enumerate(sightings):
        dopplers_hz = sighting.doppler_hz + grid.bin_hz / 2 * _HALF_BINS
        power = grid.power_map(survey, sighting.ephemeris.prn, dopplers_hz)
        lags = round(sighting.lag / coarse_cells * _FINE_CELLS) + np.arange(-reach, reach + 1)
        near_peak = _interpolate(power)[:, lags % _FINE_CELLS]
        peak_s = lags[near_peak.max(axis=0).argmax()] / _FINE_CELLS * signal.period_s
        # Cells count from the first sample's leading edge, and times from its middle.
        ranges.code_starts_s[index] = peak_s - 0.5 / rate_hz

        snr = max(near_peak.max() - 1, _LEAST_SNR)  # the floor has a mean of one
        peak_deviation = power.std() * math.sqrt(1 + 2 * snr)  # with signal times noise in it
        ranges.sigmas_m[index] = math.hypot(_MULTIPATH_M, peak_width_m / (snr / peak_deviation))
        ranges.cn0_dbhz[index] = signal.cn0_dbhz(np.array(snr))
    return ranges


def _interpolate(power: np.ndarray) -> np.ndarray:
    """[Doppler, lag] at _FINE_CELLS lags, by padding its spectrum with zeros."""
    return np.fft.irfft(np.fft.rfft(power), _FINE_CELLS) * (_FINE_CELLS / power.shape[1])
