"""Correlates samples with codes at every lag and many Dopplers, by FFT.

The samples are first summed into cells, the same number in each code period whatever the rate.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import _widelane
from widelane.array.weights import with_nulls
from widelane.device import Device
from widelane.dsp.rows import Rows, cut
from widelane.errors import InputError
from widelane.gnss.acquisition.nulling import Nulling
from widelane.gnss.acquisition.search import CpuSearch, GpuSearch
from widelane.gnss.frontend.band import Band
from widelane.gnss.frontend.defence import Defender
from widelane.gnss.signals.signal import Signal

_CELLS_PER_CHIP = 1.5  # or more, to make a length that transforms fast: 2,048 or 15,360
_CELLS_PER_BOC_CHIP = 4
_CELL_MULTIPLE = 1024
_BATCH_BYTES = 64 << 20  # of spectra at once
_TINY = 1e-30  # anything less is silence


@dataclass(frozen=True)
class Survey:
    """Samples made ready for a search."""

    cells: np.ndarray  # [element, period, cell], on the host
    nulling: Nulling
    nulled: Any  # [beam, period, cell], on the device: the beams in which jammers are nulled


class SearchGrid:
    """The lags and Doppler bins of a search for one signal, and the power at each.

    Codes are passed as their spectra, from codes(). A lag is in cells.
    """

    def __init__(
        self,
        band: Band,
        signal: Signal,
        *,
        defender: Defender,
        device: Device,
        threads: int,
        cells: int | None = None,
    ) -> None:
        self._band, self._signal, self._defender = band, signal, defender
        self._device, self._threads = device, threads
        self._search = GpuSearch() if device.is_gpu else CpuSearch(threads)
        self.period_samples = band.rate_hz * signal.period_s
        least_cells = (
            _CELLS_PER_BOC_CHIP if signal.is_boc else _CELLS_PER_CHIP
        ) * signal.code_chips
        self.cells = cells or _CELL_MULTIPLE * math.ceil(least_cells / _CELL_MULTIPLE)
        self.cells_per_chip = self.cells / signal.code_chips
        self.bin_hz = 0.5 / signal.period_s  # half a bin off loses 0.9 dB
        self._harmonics = device.xp.asarray(np.fft.fftfreq(self.cells, 1 / self.cells))
        self._codes: dict[int, Any] = {}  # by PRN, as they are first needed

    def at_full_rate(self) -> "SearchGrid":
        """The same search with about a cell for each sample."""
        cells = _CELL_MULTIPLE * round(self.period_samples / _CELL_MULTIPLE)
        return SearchGrid(
            self._band,
            self._signal,
            defender=self._defender,
            device=self._device,
            threads=self._threads,
            cells=max(cells, self.cells),
        )

    def codes(self, prns: list[int]) -> Any:
        """The conjugate spectra [code, frequency] of the tracked codes, on the device."""
        for prn in set(prns) - self._codes.keys():
            self._codes[prn] = self._device.xp.asarray(self._code_spectrum(prn))
        return self._device.xp.stack([self._codes[prn] for prn in prns])

    def correlate(self, spectra: Any, codes: Any) -> Any:
        """The power [code, bin, lag] of spectra [bin, row, frequency], summed over the rows."""
        return self._search.power(spectra, codes)

    def survey(
        self, rows: Rows, most_periods: int | None = None, *, one_antenna: bool = False
    ) -> Survey | None:
        """Sum whole code periods into cells, and take their jammers out. None for silence."""
        periods = int((len(rows[0]) + 0.5) / self.period_samples)
        if periods == 0:
            raise InputError(f"{len(rows[0])} samples are less than one code period")
        if most_periods is not None:
            periods = min(periods, most_periods)
        rows = cut(rows, 0, math.ceil(periods * self.period_samples))
        rows = self._defender.apply_once(self._defender.choose(rows, one_antenna=one_antenna), rows)
        cell_samples = self.period_samples / self.cells
        cells = _widelane.dsp.integrate(rows, cell_samples, periods * self.cells, self._threads)
        cells -= cells.mean(axis=1, keepdims=True)
        largest = np.abs(cells.view(np.float32)).max()
        if largest < _TINY:
            return None
        cells *= np.float32(1 / largest)
        nulling = Nulling(self._prompt_covariance(cells))
        if not len(nulling.combiner):
            return None
        cells = cells.reshape(-1, periods, self.cells)
        return Survey(cells, nulling, self.form_beams(cells, nulling.combiner))

    def with_nulls(self, survey: Survey, nulls: Sequence[np.ndarray]) -> Survey:
        """The same samples, in beams that null some signatures too."""
        if not nulls:
            return survey
        nulling = Nulling(with_nulls(survey.nulling.covariance, nulls))
        return Survey(survey.cells, nulling, self.form_beams(survey.cells, nulling.combiner))

    def form_beams(self, cells: np.ndarray, combiner: np.ndarray) -> Any:
        """`combiner` [beam, element] times the elements' cells, on the device."""
        beams = np.empty((len(combiner), cells[0].size), np.complex64)
        weights = np.ascontiguousarray(combiner.conj(), np.complex64)
        _widelane.array.beamform([np.ravel(each) for each in cells], weights, list(beams))
        return self._device.xp.asarray(beams).reshape(-1, *cells.shape[1:])

    def power(self, beams: Any, codes: Any, dopplers_hz: np.ndarray) -> Any:
        """[code, Doppler, lag], summed over beams and periods, on the device."""
        power = self._device.xp.empty((len(codes), len(dopplers_hz), self.cells), np.float32)
        for batch in self.batches(beams, len(dopplers_hz)):
            spectra = self.spectra(beams, dopplers_hz[batch])
            rows = spectra.reshape(len(spectra), -1, self.cells)
            power[:, batch] = self._search.power(rows, codes)
        # A CW jammer lifts whole bins, so each is scaled to a mean of one.
        power /= power.mean(axis=2, keepdims=True) + np.float32(_TINY)
        return power

    def all_lags(self, beams: Any, prn: int, doppler_hz: float) -> np.ndarray:
        """One code's power at one Doppler, summed over beams and periods, on the host."""
        rows = self.spectra(beams, np.array([doppler_hz])).reshape(1, -1, self.cells)
        return self._device.to_host(self.correlate(rows, self.codes([prn])))[0, 0]

    def coherent_power(
        self, beams: Any, codes: Any, dopplers_hz: np.ndarray, periods: int
    ) -> tuple[Any, np.ndarray]:
        """As power(), with `periods` summed first. Each bin is split, and the new ones follow."""
        xp = self._device.xp
        parts_hz = self.bin_hz * ((np.arange(periods) + 0.5) / periods - 0.5)
        fine_hz = dopplers_hz[:, None] + parts_hz
        time_s = np.arange(periods) * self._signal.period_s
        turns = xp.asarray(np.exp(-2j * np.pi * fine_hz[..., None] * time_s).astype(np.complex64))
        beams = beams[:, : beams.shape[1] // periods * periods]
        power = xp.empty((len(codes), *fine_hz.shape, self.cells), np.float32)
        for index in range(len(dopplers_hz)):
            spectra = self.spectra(beams, dopplers_hz[index : index + 1])
            sums = turns[index] @ spectra.reshape(-1, periods, self.cells)  # [sum, part, frequency]
            rows = xp.ascontiguousarray(sums.swapaxes(0, 1))
            for batch in self.batches(rows[0], periods):
                power[:, index, batch] = self._search.power(rows[batch], codes)
        power = power.reshape(len(codes), -1, self.cells)
        power /= power.mean(axis=2, keepdims=True) + np.float32(_TINY)
        return power, fine_hz.ravel()

    def peaks_of_elements(
        self, cells: Any, prn: int, doppler_hz: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """A satellite's power [element, lag], and prompts [element, period] at each one's peak."""
        xp, to_host = self._device.xp, self._device.to_host
        spectra = self.spectra(cells, np.array([doppler_hz]))[0]
        # The forward transform of the conjugate is the conjugate of the inverse.
        lags = self._search.transform((spectra * self.codes([prn])[0]).conj())
        power = (lags.real**2 + lags.imag**2).mean(axis=1)
        prompts = to_host(lags[xp.arange(len(lags)), :, power.argmax(axis=1)]).conj()
        time_s = np.arange(cells.shape[1]) * self._signal.period_s
        return to_host(power), prompts * np.exp(-2j * np.pi * doppler_hz * time_s)

    def on_device(self, cells: np.ndarray) -> Any:
        return self._device.xp.asarray(cells)

    def power_map(self, survey: Survey, prn: int, dopplers_hz: np.ndarray) -> np.ndarray:
        """One satellite's power [Doppler, lag] in the nulled beams, on the host."""
        return self._device.to_host(self.power(survey.nulled, self.codes([prn]), dopplers_hz)[0])

    def prompts(
        self, cells: Any, codes: Any, dopplers_hz: np.ndarray, lags: np.ndarray
    ) -> np.ndarray:
        """[code, element, period], each code at its own Doppler and lag, on the host."""
        xp = self._device.xp
        delays = xp.exp(2j * np.pi / self.cells * xp.asarray(lags)[:, None] * self._harmonics)
        replicas = (codes * delays).astype(np.complex64)[:, None, None]
        prompts = []
        for batch in self.batches(cells, len(lags)):
            products = self.spectra(cells, dopplers_hz[batch]) * replicas[batch]
            prompts.append(self._device.to_host(products.sum(axis=3)))
        # The carrier has been removed within each period. This removes it from one to the next.
        time_s = np.arange(cells.shape[1]) * self._signal.period_s
        return np.concatenate(prompts) * np.exp(-2j * np.pi * dopplers_hz[:, None, None] * time_s)

    def _code_spectrum(self, prn: int) -> np.ndarray:
        code = self._signal.code(prn)
        chips, integral = len(code), np.concatenate([[0], np.cumsum(code)])
        cell_edges = np.linspace(0, chips, self.cells + 1)
        cells = np.diff(np.interp(cell_edges, np.arange(chips + 1), integral))
        return (np.fft.fft(cells).conj() / chips).astype(np.complex64)

    def _prompt_covariance(self, cells: np.ndarray) -> np.ndarray:
        """From pairs of cells, which are about a chip long, or with BOC half a chip."""
        chips = cells[:, 0::2] + cells[:, 1::2]
        if self._signal.is_boc:
            chips = (chips[:, 0::2] - chips[:, 1::2]) * np.float32(0.5**0.5)
        exact = chips.astype(complex)  # float32 sums would lose the noise under a strong jammer
        return exact @ exact.conj().T * (self.cells / 2 / chips.shape[1])

    def spectra(self, cells: Any, dopplers_hz: np.ndarray) -> Any:
        """[row, period, cell] to [Doppler, row, period, frequency], the code's drift removed."""
        period_s = self._signal.period_s
        return self._search.spectra(
            cells, dopplers_hz * period_s, self._signal.carrier_hz * period_s
        )

    def batches(self, cells: Any, count: int) -> list[slice]:
        """Cuts so many Doppler bins, each of which needs memory like `cells`, into batches."""
        step = max(min(self._search.bins_at_once, _BATCH_BYTES // cells.nbytes), 1)
        return [slice(first, first + step) for first in range(0, count, step)]
