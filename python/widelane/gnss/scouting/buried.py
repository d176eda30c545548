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
_REACH = 12  # half cells either side, over which the front end's filter is fitted
_LEAST_APART_CHIPS = 3.0  # nearer than this, a peak may be what the subtraction has left
# Shares of a peak's height. The sky's signals have echoes, and loud ones have had none.
_LEAST_MISFIT, _LEAST_LOUD_MISFIT = 0.15, 0.03
_MISFIT_SIGMAS = 4.0
_OWN_SHAPE_CHIPS = 1.2  # within this, a generator that does not filter gives each peak its own
_LOADING = 1e-6


def with_buried(
    acquisition: Acquisition, survey: Survey, element: int, found: list[Detection], *, is_loud: bool
) -> list[Detection]:
    """The detections on one element, each with any twin that shows once they are subtracted."""
    cells, peaks = survey.cells[element, :_PERIODS], all_peaks(found)
    rest, shapes = _subtract(acquisition, cells.ravel(), peaks)
    buried_db = 10 * math.log10(cells.var() / max(rest.var(), 1e-30))
    twins = _far_twins(acquisition, rest.reshape(cells.shape), found, buried_db)
    duration_s = len(cells) * acquisition.signal.period_s
    sigmas = (
        np.array([10 ** (-(each.cn0_dbhz + buried_db) / 20) for each in peaks]) / duration_s**0.5
    )
    least = np.maximum(_MISFIT_SIGMAS * sigmas, _LEAST_LOUD_MISFIT if is_loud else _LEAST_MISFIT)
    near = _near_twins(acquisition, peaks, shapes, least)
    # A few peaks of another shape are only echoes.
    if len({*near, *twins, *(each.prn for each in found if each.twins)}) >= len(found) / 2:
        twins = near | twins
    return [
        replace(each, twins=(*each.twins, twins[each.prn])) if each.prn in twins else each
        for each in found
    ]


def _far_twins(
    acquisition: Acquisition, rest: np.ndarray, found: list[Detection], buried_db: float
) -> dict[int, Detection]:
    """By PRN, what a search finds in the cells [period, cell] that the subtraction has left."""
    pairs = rest[:, 0::2] + rest[:, 1::2]
    nulling = Nulling(np.array([[complex(np.mean(np.abs(pairs) ** 2) * pairs.shape[1])]]))
    beneath = Survey(rest[None], nulling, acquisition.grid.form_beams(rest[None], nulling.combiner))
    search = Search([each.satellite_id for each in found])
    centre_hz = middle_of([each.doppler_hz for each in found])
    own, twins = {each.prn: each for each in found}, {}
    for peak in sweep(acquisition, beneath, search, centre_hz, ()):
        first = own[peak.prn]
        apart_chips = peak.code_phase_chips - first.code_phase_chips
        if abs(math.remainder(apart_chips, acquisition.signal.code_chips)) > _LEAST_APART_CHIPS:
            cn0_dbhz = peak.cn0_dbhz - buried_db
            twins[peak.prn] = replace(
                peak, cn0_dbhz=cn0_dbhz, steering=first.steering, twins=(), is_buried=True
            )
    return twins


def _near_twins(
    acquisition: Acquisition, peaks: list[Detection], shapes: np.ndarray, least: np.ndarray
) -> dict[int, Detection]:
    """One transmitter's peaks all have one shape, but for what lies close beneath them."""
    usual = np.median(shapes.real, axis=0) + 1j * np.median(shapes.imag, axis=0)
    slope = np.gradient(usual)
    basis = np.column_stack([usual, slope, np.gradient(slope)])  # of small errors in the delay
    misfits = np.abs(shapes - (basis @ np.linalg.lstsq(basis, shapes.T, rcond=None)[0]).T)
    lags_chips = _lags_chips(acquisition)
    misfits[:, np.abs(lags_chips) < _OWN_SHAPE_CHIPS] = 0
    twins = {}
    for peak, misfit, bound in zip(peaks, misfits, least):
        if (size := float(misfit.max())) > bound:
            phase_chips = peak.code_phase_chips - lags_chips[misfit.argmax()]
            twins[peak.prn] = replace(
                peak,
                code_phase_chips=float(phase_chips % acquisition.signal.code_chips),
                cn0_dbhz=peak.cn0_dbhz + 20 * math.log10(size),
                is_buried=True,
            )
    return twins


def _lags_chips(acquisition: Acquisition) -> np.ndarray:
    """How early each tap's replica is."""
    half_cell_chips = acquisition.signal.code_chips / acquisition.grid.cells / 2
    return np.arange(-_REACH, _REACH + 1) * half_cell_chips


def _subtract(
    acquisition: Acquisition, cells: np.ndarray, peaks: list[Detection]
) -> tuple[np.ndarray, np.ndarray]:
    """What is left of a row of cells without some signals, and their peaks [signal, half cell]."""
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
    tracked = parts[:: len(acquisition.signal.components)]
    triangle = np.maximum(1 - np.abs(_lags_chips(acquisition)), 0)
    shapes = np.array([np.convolve(part.taps, triangle, "same") for part in tracked])
    return rest, shapes / shapes[:, _REACH, None]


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
        self.taps = np.eye(2 * _REACH + 1, dtype=np.complex64)[_REACH]
        self.estimate = np.zeros(count, np.complex64)

    def fit(self, cells: np.ndarray) -> None:
        """Make `estimate` this part of some cells."""
        lags = np.array([self._replica[lag::2][: len(cells)] for lag in range(len(self.taps))])
        baseband = cells * self._carrier.conj()
        shaped = self.taps.real @ lags + 1j * (self.taps.imag @ lags)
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
        self.taps = np.linalg.solve(normal, pulls).astype(np.complex64)
        shaped = self.taps.real @ lags + 1j * (self.taps.imag @ lags)
        self.estimate = (shaped * amplitudes * self._carrier).astype(np.complex64)
