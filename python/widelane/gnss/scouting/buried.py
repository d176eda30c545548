"""Looks beneath signals that are louder than the noise, for true ones that they may bury.

The sky is never that loud. A signal generator is, and so is a spoofer; only the spoofer has other
signals with the same codes under its own. So the loud ones are rebuilt and subtracted.
"""

import math
from dataclasses import replace

import numpy as np

from widelane.gnss.acquisition.acquisition import Acquisition
from widelane.gnss.acquisition.detection import Detection, Search, all_peaks
from widelane.gnss.acquisition.grid import Survey
from widelane.gnss.acquisition.nulling import Nulling
from widelane.gnss.acquisition.sweep import middle_of, sweep

_PERIODS = 20
_PASSES = 2  # each signal is measured better once the others have been taken out
_REACH = 4  # half cells either side, over which the front end's filter is fitted
_LEAST_APART_CHIPS = 3.0  # nearer than this, a peak may be what the subtraction has left
_LOADING = 1e-6


def with_buried(
    acquisition: Acquisition, survey: Survey, element: int, found: list[Detection]
) -> list[Detection]:
    """The detections on one element, each with any twin that shows once they are subtracted."""
    cells = survey.cells[element, :_PERIODS]
    rest = _subtract(acquisition, cells.ravel(), all_peaks(found))
    rest_cells = rest.reshape(1, *cells.shape)
    pairs = rest[0::2] + rest[1::2]
    nulling = Nulling(np.array([[complex(np.mean(np.abs(pairs) ** 2) * cells.shape[1] / 2)]]))
    beneath = Survey(rest_cells, nulling, acquisition.grid.form_beams(rest_cells, nulling.combiner))
    search = Search([each.satellite_id for each in found])
    centre_hz = middle_of([each.doppler_hz for each in found])
    peaks = all_peaks(sweep(acquisition, beneath, search, centre_hz, ()))
    buried_db = 10 * math.log10(cells.var() / rest.var())
    chips = acquisition.signal.code_chips

    def twins_of(loud: Detection) -> tuple[Detection, ...]:
        return tuple(
            replace(
                peak, cn0_dbhz=peak.cn0_dbhz - buried_db, steering=loud.steering, is_buried=True
            )
            for peak in peaks
            if peak.prn == loud.prn
            and abs(math.remainder(peak.code_phase_chips - loud.code_phase_chips, chips))
            > _LEAST_APART_CHIPS
        )

    return [replace(each, twins=each.twins + twins_of(each)) for each in found]


def _subtract(acquisition: Acquisition, cells: np.ndarray, peaks: list[Detection]) -> np.ndarray:
    """What is left of a row of cells without some signals."""
    rest = cells.copy()
    parts = [
        _Part(acquisition, peak, code, len(cells))
        for peak in peaks
        for code in acquisition.signal.codes(peak.prn)
    ]
    for _ in range(_PASSES):
        for part in parts:
            rest += part.estimate
            part.fit(rest)
            rest -= part.estimate
    return rest


class _Part:
    """One code of one signal: a filtered replica, with an amplitude for each code period."""

    def __init__(
        self, acquisition: Acquisition, peak: Detection, code: np.ndarray, count: int
    ) -> None:
        signal, cells = acquisition.signal, acquisition.grid.cells
        step_chips = len(code) / cells / 2 * (1 + peak.doppler_hz / signal.carrier_hz)
        # A cell starts half a sample before the time of its first sample.
        start_chips = peak.code_phase_chips + 0.5 * signal.chip_rate_hz / acquisition.rate_hz
        chips = np.arange(-_REACH, 2 * count + _REACH + 2) * step_chips - start_chips
        periods, within = np.divmod(chips, len(code))
        integral = np.concatenate([[0], np.cumsum(code, dtype=float)])
        integrals = periods * integral[-1] + np.interp(within, np.arange(len(integral)), integral)
        self._replica = (integrals[2:] - integrals[:-2]).astype(np.float32)  # at each half cell
        self._periods = (periods[_REACH + 1 :: 2][:count] - periods[0]).astype(int)
        cycles = peak.doppler_hz * signal.period_s / cells * np.arange(count)
        self._carrier = np.exp(2j * np.pi * cycles).astype(np.complex64)
        self._taps = np.eye(2 * _REACH + 1, dtype=np.complex64)[_REACH]
        self.estimate = np.zeros(count, np.complex64)

    def fit(self, cells: np.ndarray) -> None:
        """Make `estimate` this part of some cells."""
        lags = np.array([self._replica[lag::2][: len(cells)] for lag in range(len(self._taps))])
        baseband = cells * self._carrier.conj()
        shaped = self._taps.real @ lags + 1j * (self._taps.imag @ lags)
        products = baseband * shaped.conj()
        sums = np.bincount(self._periods, products.real) + 1j * np.bincount(
            self._periods, products.imag
        )
        energies = np.bincount(self._periods, np.abs(shaped) ** 2)
        amplitudes = (sums / np.maximum(energies, 1e-30)).astype(np.complex64)[self._periods]

        normal = ((lags * np.abs(amplitudes) ** 2) @ lags.T).astype(float)
        normal += (_LOADING * normal.trace() + 1e-30) * np.eye(len(normal))
        wiped = baseband * amplitudes.conj()
        pulls = lags @ np.ascontiguousarray(wiped.real) + 1j * (
            lags @ np.ascontiguousarray(wiped.imag)
        )
        self._taps = np.linalg.solve(normal, pulls).astype(np.complex64)
        shaped = self._taps.real @ lags + 1j * (self._taps.imag @ lags)
        self.estimate = (shaped * amplitudes * self._carrier).astype(np.complex64)
