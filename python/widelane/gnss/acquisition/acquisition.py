"""Finds satellites on an array, with no knowledge of the sky, the geometry or the jammers."""

import copy
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

import _widelane
from widelane.array.geometry import check_elements
from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.dsp.rows import Rows, Streams, as_rows
from widelane.errors import InputError, check_range
from widelane.gnss.acquisition.nulling import Nulling
from widelane.gnss.acquisition.search import CpuSearch, GpuSearch
from widelane.gnss.frontend.spacetime import filter_once, make_filter
from widelane.gnss.signals.signal import (
    L1CA,
    PERIODS_PER_BIT,
    PRNS,
    Signal,
    as_signal,
    check_prn,
    overlay_signs,
)

MAX_DOPPLER_HZ = 100e3

_CELLS_PER_CHIP = 1.5  # or more, to make a length that transforms fast: 2,048 or 15,360
_PEAK_SIGMAS = 6.3  # one false peak in 1e10 cells
_PEAK_OVER_SECOND = 1.5
_PEAK_CELLS = 4  # either side of a peak
_GHOST_DB = 16.0  # Gold codes cross-correlate at -21 dB at most
_GHOST_HZ = 25.0
_CARRIER_BINS = 512
_LEAST_COHERENT = 0.3


@dataclass(frozen=True)
class Detection:
    """A satellite found. Its code next starts `code_phase_chips` after the first sample.

    On L5, that period is number `overlay_phase` of the pilot's 20.
    """

    prn: int
    doppler_hz: float
    code_phase_chips: float
    cn0_dbhz: float
    steering: np.ndarray
    overlay_phase: int = 0


@dataclass(frozen=True)
class Search:
    """Satellites to seek over all Dopplers, or within a bin of `near_hz`.

    With `steering`, the search is of one beam, which has the whole gain of the array.
    """

    prns: list[int]
    near_hz: float | None = None
    steering: np.ndarray | None = None


@dataclass(frozen=True)
class Survey:
    """The elements' `cells[element, period, cell]`, and on the device their `nulled` beams."""

    cells: np.ndarray
    space: Nulling
    nulled: Any


class Acquisition:
    """An FFT search: coherent over a code period, and summed in power over time and elements.

    `duration_s` defaults to 20 ms, or 40 ms for one or two elements. `taps` and `blanking` are as
    for CorrelatorBank.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        elements: int,
        max_doppler_hz: float = 5000.0,
        duration_s: float | None = None,
        taps: int = 1,
        blanking: bool | None = None,
        signal: Signal | str = L1CA,
        device: str = "auto",
        threads: int = 1,
    ) -> None:
        self.signal = signal = as_signal(signal)
        self.rate_hz = signal.check_rate(rate_hz)
        self.elements = check_elements(elements)
        self._filter = make_filter(self.rate_hz, self.elements, taps, blanking, signal)
        self.set_max_doppler(max_doppler_hz)
        if duration_s is None:
            duration_s = 0.02 if self.elements > 2 else 0.04
        check_range("the acquisition time in seconds", duration_s, signal.period_s, 0.2)
        self._periods = round(duration_s / signal.period_s)
        self._period_samples = self.rate_hz * signal.period_s
        self.samples = math.ceil(self._periods * self._period_samples)
        self.device = choose_device(device, gpu_is_faster=True)
        self._threads = check_threads(threads)
        self._search = GpuSearch() if self.device.is_gpu else CpuSearch(self._threads)
        self._lay_cells(1024 * math.ceil(_CELLS_PER_CHIP * signal.code_chips / 1024))
        self._bin_hz = 0.5 / signal.period_s
        if self.device.is_gpu:
            self._threads = check_threads(self.elements)
            self._rehearse()

    def set_max_doppler(self, max_doppler_hz: float) -> None:
        self.max_doppler_hz = check_range("max_doppler_hz", max_doppler_hz, 0, MAX_DOPPLER_HZ)

    def search(self, streams: Streams, *, prns: Iterable[int] = PRNS) -> list[Detection]:
        """Search the first `samples` of [element, sample]; fewer will do, with less sensitivity."""
        wanted = [check_prn(prn) for prn in prns]
        return self._search_each(as_rows(streams, self.elements), [Search(wanted)] * bool(wanted))

    def _search_each(
        self, rows: Rows, searches: list[Search], tracked: Sequence[Any] = ()
    ) -> list[Detection]:
        """`tracked` are the satellites already known, with their doppler_hz and cn0_dbhz."""
        survey = self._survey(rows, self._periods)
        if survey is None:
            return []
        xp, space, nulled = self.device.xp, survey.space, survey.nulled
        elements = xp.asarray(survey.cells)
        detections: list[Detection] = []
        for search in searches:
            if {each.prn for each in detections}.issuperset(search.prns):
                continue
            wide = search.near_hz is None
            reach = math.ceil(self.max_doppler_hz / self._bin_hz) if wide else 1
            dopplers_hz = (search.near_hz or 0.0) + self._bin_hz * np.arange(-reach, reach + 1)
            codes = self._codes[xp.asarray(search.prns) - PRNS[0]]
            combiner = space.combiner if search.steering is None else space.beam(search.steering)
            beams = nulled if search.steering is None else self._form(survey.cells, combiner)
            found, coarse_hz, lags = self._find_peaks(beams, codes, dopplers_hz)
            if not len(found):
                continue
            codes = codes[xp.asarray(found)]
            if self.signal.data_code:
                coarse_hz, prompts = self._whole_prompts(elements, codes, coarse_hz, lags, combiner)
            else:
                prompts = self._prompts(elements, codes, coarse_hz, lags)
            prns = [search.prns[index] for index in found]
            detections += self._refine(prns, coarse_hz, lags, prompts, space, combiner)
        others = [*detections, *tracked]
        return [each for each in detections if not any(self._is_ghost(each, o) for o in others)]

    def _survey(self, rows: Rows, most_periods: int = 2**31) -> Survey | None:
        """None for silence."""
        periods = min(most_periods, int((len(rows[0]) + 0.5) / self._period_samples))
        if periods == 0:
            raise InputError(f"{len(rows[0])} samples are less than one code period")
        if self._filter:
            rows = filter_once(self._filter.setup, rows, round(self._period_samples), self._threads)
        step = self._period_samples / self._cells
        cells = _widelane.dsp.integrate(rows, step, periods * self._cells, self._threads)
        cells -= cells.mean(axis=1, keepdims=True)
        scale = np.abs(cells.view(np.float32)).max()
        if scale < 1e-30:
            return None
        cells *= np.float32(1 / scale)
        space = Nulling(self._prompt_covariance(cells))
        if not len(space.combiner):
            return None
        cells = cells.reshape(-1, periods, self._cells)
        return Survey(cells, space, self._form(cells, space.combiner))

    def _form(self, cells: np.ndarray, combiner: np.ndarray) -> Any:
        beams = np.empty((len(combiner), cells[0].size), np.complex64)
        weights = np.ascontiguousarray(combiner.conj(), np.complex64)
        _widelane.array.beamform(list(cells.reshape(len(cells), -1)), weights, list(beams))
        return self.device.xp.asarray(beams).reshape(-1, *cells.shape[1:])

    def _power(self, cells: Any, codes: Any, dopplers_hz: np.ndarray) -> Any:
        """[code, Doppler, lag], at a mean of one."""
        power = self.device.xp.empty((len(codes), len(dopplers_hz), self._cells), np.float32)
        for batch in self._batches(cells, len(dopplers_hz)):
            spectra = self._spectra(cells, dopplers_hz[batch])
            rows = spectra.reshape(len(spectra), -1, self._cells)
            power[:, batch] = self._search.power(rows, codes)
        # A CW jammer lifts whole bins.
        power /= power.mean(axis=2, keepdims=True) + np.float32(1e-30)
        return power

    def _map(self, survey: Survey, prn: int, dopplers_hz: np.ndarray) -> np.ndarray:
        """One satellite's power [Doppler, lag]."""
        code = self._codes[prn - PRNS[0], None]
        return self.device.to_host(self._power(survey.nulled, code, dopplers_hz)[0])

    def _at_full_rate(self) -> "Acquisition":
        """The same search with about a cell for each sample."""
        fine = copy.copy(self)
        fine._lay_cells(max(1024 * round(self._period_samples / 1024), self._cells))
        return fine

    def _lay_cells(self, count: int) -> None:
        self._cells, xp = count, self.device.xp
        self._harmonics = xp.asarray(np.fft.fftfreq(count, 1 / count))
        self._codes = xp.asarray(np.stack([self._code_spectrum(prn) for prn in PRNS]))

    def _rehearse(self) -> None:
        """Load the GPU's kernels now, as a radio's buffers would overflow in the time it takes."""
        cells = self.device.xp.ones((self.elements, self._periods, self._cells), np.complex64)
        codes = self._codes[self.device.xp.asarray(PRNS) - PRNS[0]]
        self._find_peaks(cells, codes, np.zeros(2 * math.ceil(5000 / self._bin_hz) + 1))
        self._prompts(cells, codes[:2], np.zeros(2), np.zeros(2))

    def _is_ghost(self, found: Detection, other: Any) -> bool:
        """A strong satellite shows in other codes too, at its Doppler plus multiples of 1 kHz."""
        apart_hz = math.remainder(found.doppler_hz - other.doppler_hz, 1 / self.signal.period_s)
        return abs(apart_hz) < _GHOST_HZ and other.cn0_dbhz - found.cn0_dbhz > _GHOST_DB

    def _code_spectrum(self, prn: int) -> np.ndarray:
        chips = self.signal.code_chips
        area = np.concatenate([[0], np.cumsum(self.signal.code(prn))])
        cells = np.diff(
            np.interp(np.linspace(0, chips, self._cells + 1), np.arange(chips + 1), area)
        )
        return (np.fft.fft(cells).conj() / chips).astype(np.complex64)

    def _prompt_covariance(self, cells: np.ndarray) -> np.ndarray:
        chips = cells[:, 0::2] + cells[:, 1::2]
        exact = chips.astype(complex)  # float32 sums would lose the noise under a strong jammer
        return exact @ exact.conj().T * (self._cells / 2 / chips.shape[1])

    def _spectra(self, cells: Any, dopplers_hz: np.ndarray) -> Any:
        """[row, period, cell] to [Doppler, row, period, frequency], the code's drift removed."""
        xp = self.device.xp
        dopplers = xp.asarray(dopplers_hz)[:, None]
        time_s = xp.arange(self._cells) * (self.signal.period_s / self._cells)
        carrier = xp.exp(-2j * np.pi * dopplers * time_s).astype(np.complex64)
        spectra = self._search.transform(cells * carrier[:, None, None])
        drift = (-2 * np.pi / self.signal.carrier_hz * dopplers * self._harmonics).astype(
            np.float32
        )
        angle = drift[:, None] * xp.arange(cells.shape[1], dtype=np.float32)[:, None]
        spectra *= (xp.cos(angle) + 1j * xp.sin(angle))[:, None]
        return spectra

    def _batches(self, cells: Any, count: int) -> list[slice]:
        step = max(min(self._search.bins_at_once, (64 << 20) // cells.nbytes), 1)
        return [slice(first, first + step) for first in range(0, count, step)]

    def _find_peaks(
        self, cells: Any, codes: Any, dopplers_hz: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The indices of the codes that are present, with each one's Doppler and lag in cells."""
        xp, length = self.device.xp, self._cells
        power = self._power(cells, codes, dopplers_hz)
        each = np.arange(len(codes))
        envelope = self.device.to_host(power.max(axis=1))
        lag = envelope.argmax(axis=1)
        column = self.device.to_host(power[xp.asarray(each), :, xp.asarray(lag)])
        peak_bin = column.argmax(axis=1)
        row = self.device.to_host(power[xp.asarray(each), xp.asarray(peak_bin)])
        away = (np.arange(length) - lag[:, None] + _PEAK_CELLS) % length > 2 * _PEAK_CELLS
        floor, peak = row.mean(axis=1, where=away), row[each, lag]
        second = envelope.max(axis=1, where=away, initial=0)
        # The floor is taken as a gamma distribution of its own measured width, so one test serves
        # for noise and for the much rougher cross-correlation of a CDMA jammer. Its cube root is
        # close to normal.
        with np.errstate(divide="ignore", invalid="ignore"):
            spread = row.var(axis=1, where=away) / floor**2 / 9
            sigmas = (np.cbrt(peak / floor) - 1 + spread) / np.sqrt(spread)
        clear = peak - floor > _PEAK_OVER_SECOND * (second - floor)
        found = np.flatnonzero((sigmas > _PEAK_SIGMAS) & clear)

        def vertex(values: np.ndarray, centre: np.ndarray) -> np.ndarray:
            around = values[found[:, None], (centre[found, None] + [-1, 0, 1]) % values.shape[1]]
            left, middle, right = np.sqrt(np.maximum(around - floor[found, None], 0)).T
            return (right - left) / np.maximum(2 * (2 * middle - left - right), 1e-30)

        inside = (peak_bin[found] > 0) & (peak_bin[found] < len(dopplers_hz) - 1)
        coarse_hz = dopplers_hz[peak_bin[found]] + inside * self._bin_hz * vertex(column, peak_bin)
        return found, coarse_hz, lag[found] + vertex(row, lag)

    def _prompts(
        self, cells: Any, codes: Any, dopplers_hz: np.ndarray, lags: np.ndarray
    ) -> np.ndarray:
        """[candidate, element, period], with the carrier removed across periods too."""
        xp = self.device.xp
        shift = xp.exp(2j * np.pi / self._cells * xp.asarray(lags)[:, None] * self._harmonics)
        replicas = (codes * shift).astype(np.complex64)[:, None, None]
        prompts = [
            self.device.to_host((self._spectra(cells, dopplers_hz[b]) * replicas[b]).sum(axis=3))
            for b in self._batches(cells, len(lags))
        ]
        time_s = np.arange(cells.shape[1]) * self.signal.period_s
        return np.concatenate(prompts) * np.exp(-2j * np.pi * dopplers_hz[:, None, None] * time_s)

    def _whole_prompts(
        self,
        cells: Any,
        codes: Any,
        dopplers_hz: np.ndarray,
        lags: np.ndarray,
        combiner: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Better Dopplers, and prompts that start with the code, where an overlay changes sign.

        In the search those changes fall within its periods, and can move a peak by a bin.
        """
        xp, results = self.device.xp, []
        for code, doppler_hz, lag in zip(codes, dopplers_hz, lags % self._cells):
            moved = xp.roll(cells.reshape(len(cells), -1), -int(lag), axis=1).reshape(cells.shape)
            moved = moved[:, : max(cells.shape[1] - 1, 1)]
            tried_hz = doppler_hz + self._bin_hz * np.arange(-1, 2)
            prompts = self._prompts(moved, xp.stack([code] * 3), tried_hz, np.full(3, lag % 1))
            best = np.linalg.norm(combiner @ prompts, axis=(1, 2)).argmax()
            results.append((tried_hz[best], prompts[best]))
        return np.array([hz for hz, _ in results]), np.array([each for _, each in results])

    def _fit_overlays(self, beams: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pilot's carrier in cycles a period, its signs, and its place in the overlay."""
        places = np.arange(PERIODS_PER_BIT)[:, None] + np.arange(beams.shape[1])
        signs = overlay_signs(self.signal.pilot_overlay)[places % PERIODS_PER_BIT]
        fit = np.abs(np.fft.fft(beams[:, None] * signs, _CARRIER_BINS)).reshape(len(beams), -1)
        phases, bins = np.divmod(fit.argmax(axis=1), _CARRIER_BINS)
        return np.fft.fftfreq(_CARRIER_BINS, 1)[bins], signs[phases], phases

    def _refine(
        self,
        prns: list[int],
        coarse_hz: np.ndarray,
        lags: np.ndarray,
        prompts: np.ndarray,
        space: Nulling,
        combiner: np.ndarray,
    ) -> list[Detection]:
        periods = prompts.shape[2]
        nulled = combiner @ prompts
        # One beam first, so that the fit costs the same for any number of elements.
        strongest = np.linalg.eigh(nulled @ nulled.conj().swapaxes(1, 2))[1][..., -1]
        beams = np.einsum("cd,cdp->cp", strongest.conj(), nulled, order="C")
        if self.signal.data_code:
            turns, signs, places = self._fit_overlays(beams)
        else:
            turns, signs = _widelane.gnss.fit_carriers(beams, PERIODS_PER_BIT, self._threads)
            places = np.zeros(len(beams), int)
        replicas = signs * np.exp(-2j * np.pi * turns[:, None] * np.arange(periods))
        # A strong satellite's cross-correlation with a pilot does not follow that pilot's overlay.
        share = np.abs(np.mean(beams * replicas, axis=1)) ** 2 / np.mean(np.abs(beams) ** 2, axis=1)
        true = (share > _LEAST_COHERENT) | (not self.signal.data_code)
        steering = np.mean(prompts * replicas[:, None], axis=2)
        snr = np.sum(steering.conj() @ space.inverse * steering, axis=1).real - space.live / periods
        steering = space.without_jammers(steering)
        steering *= np.exp(-1j * np.angle(steering[:, :1]))
        steering /= np.sqrt(np.mean(np.abs(steering) ** 2, axis=1, keepdims=True))
        chips = self.signal.code_chips
        # A cell starts half a sample before the time of its first sample.
        phases = lags % self._cells * chips / self._cells
        phases -= 0.5 * self.signal.chip_rate_hz / self.rate_hz
        places = (places + (phases < 0) * bool(self.signal.data_code)) % PERIODS_PER_BIT
        columns = (
            coarse_hz + turns / self.signal.period_s,
            phases % chips,
            self.signal.cn0_dbhz(snr),
        )
        found = map(Detection, prns, *(c.tolist() for c in columns), steering, places.tolist())
        return list(compress(found, true))
