"""Finds satellites on an array, with no knowledge of the sky, the geometry or the jammers."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.dsp.rows import Streams, as_rows
from widelane.gnss.acquisition.carriers import are_parted, fit_carriers
from widelane.gnss.acquisition.confirmation import confirm, stands_out
from widelane.gnss.acquisition.detection import Detection, Search, by_satellite
from widelane.gnss.acquisition.grid import SearchGrid, Survey
from widelane.gnss.acquisition.nulling import Nulling
from widelane.gnss.acquisition.peaks import Peaks, find_peaks
from widelane.gnss.acquisition.shortlist import shortlist
from widelane.gnss.frontend.band import Band
from widelane.gnss.frontend.defence import Defender
from widelane.gnss.signals.catalogue import as_signal
from widelane.gnss.signals.gps import L1CA
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.signals.signal import SLICE_S, Signal
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.gnss import MAX_DOPPLER_HZ, SEARCH_DURATION_S, TAPS

_ARRAY_DURATION_S = 0.02
FEW_ELEMENTS_DURATION_S = 0.04  # one or two elements have less power to sum
_NEAR_HZ = 250.0  # the least reach of a search about a known Doppler
_GHOST_DB = 16.0  # Gold codes cross-correlate at -21 dB at most
_GHOST_HZ = 25.0  # half the resolution of a 20 ms search


class Known(Protocol):
    """A satellite that has been found or is tracked, and so may cause ghosts."""

    @property
    def satellite_id(self) -> SatelliteId: ...
    @property
    def doppler_hz(self) -> float: ...

    @property
    def cn0_dbhz(self) -> float: ...


class Acquisition:
    """Searches for satellites in Doppler and code phase, in beams that null the jammers.

    The search is coherent over a code period, and is summed in power over time and elements.

    Args:
        rate_hz: The sample rate.
        elements: The number of antenna elements.
        max_doppler_hz: How far to search either side of the carrier.
        duration_s: How much signal to sum: by default 20 ms, or 40 ms for one or two elements.
        taps: Of the space-time filter against wideband jammers; 0 is automatic, and 1 is none.
        blanking: Whether to silence pulses. By default that is done when it helps.
        signal: The one signal to search for, or its name.
        device: "auto", "cpu" or "cuda".
        threads: For the CPU kernels; results do not depend on it.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        elements: int,
        max_doppler_hz: float = MAX_DOPPLER_HZ.default,
        duration_s: float | None = SEARCH_DURATION_S.default,
        taps: int = TAPS.default,
        blanking: bool | None = None,
        signal: Signal | str = L1CA.name,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
    ) -> None:
        self.signal = as_signal(signal)
        band = Band.centred_on(self.signal, rate_hz=rate_hz, elements=elements)
        self.rate_hz, self.elements = band.rate_hz, band.elements
        self.set_max_doppler(max_doppler_hz)
        self._is_brief = duration_s is None
        if duration_s is None:
            duration_s = _ARRAY_DURATION_S if self.elements > 2 else FEW_ELEMENTS_DURATION_S
        self.periods = max(round(SEARCH_DURATION_S.check(duration_s) / self.signal.period_s), 1)
        self.device = choose_device(device, gpu_is_faster=True)
        self._threads = check_threads(threads)
        if self.device.is_gpu:  # the host still sums each element into cells
            self._threads = check_threads(self.elements)
        defender = Defender(band, self.signal, taps=taps, blanking=blanking, threads=threads)
        self.grid = SearchGrid(
            band, self.signal, defender=defender, device=self.device, threads=self._threads
        )
        self.samples = math.ceil(self.periods * self.grid.period_samples)
        if self.device.is_gpu:
            self._rehearse()

    def set_max_doppler(self, max_doppler_hz: float) -> None:
        """Change the width of later searches.

        Args:
            max_doppler_hz: How far to search either side of the carrier.
        """
        self.max_doppler_hz = MAX_DOPPLER_HZ.check(max_doppler_hz)

    def search(self, streams: Streams, *, prns: Iterable[int] | None = None) -> list[Detection]:
        """Find the satellites at the start of a recording.

        Args:
            streams: [element, sample]. The first `samples` are used; fewer will do, with less
                sensitivity.
            prns: The satellites to seek; by default, all.
        """
        prns = self.signal.prns if prns is None else prns
        wanted = [self.signal.satellite_id(prn) for prn in prns]
        survey = self.grid.survey(as_rows(streams, self.elements), self.periods)
        return self.without_ghosts(self.search_survey(survey, [Search(wanted)])) if survey else []

    def search_survey(self, survey: Survey, searches: Sequence[Search]) -> list[Detection]:
        """Make several searches of the same samples. Ghosts are left in.

        Args:
            survey: The samples, as `grid` has made them ready.
            searches: What to seek. One is passed over if earlier ones have found all that it seeks.
        """
        cells = self.device.xp.asarray(survey.cells)
        detections: list[Detection] = []
        for search in searches:
            if not {each.satellite_id for each in detections}.issuperset(search.satellites):
                detections += self._make_search(search, survey, cells)
        return detections

    def without_ghosts(
        self, detections: list[Detection], tracked: Sequence[Known] = ()
    ) -> list[Detection]:
        """Those that are not the cross-correlation of a much stronger satellite.

        Args:
            detections: What was found in some samples.
            tracked: Other satellites that are known to be in them.
        """
        known = [*detections, *tracked]

        def is_real(peak: Detection) -> bool:
            return not any(self._is_ghost(peak, other) for other in known)

        real = filter(is_real, detections)
        return [replace(each, twins=tuple(filter(is_real, each.twins))) for each in real]

    def _make_search(self, search: Search, survey: Survey, cells: Any) -> list[Detection]:
        """`cells` are the survey's, on the device."""
        grid, prns = self.grid, [satellite.number for satellite in search.satellites]
        if search.span_hz is not None:
            low, high = np.divide(search.span_hz, grid.bin_hz)
            dopplers_hz = grid.bin_hz * np.arange(round(low), round(high) + 1)
        elif search.near_hz is None:
            dopplers_hz = self._bins_hz(self.max_doppler_hz)
        else:
            dopplers_hz = search.near_hz + self._bins_hz(max(grid.bin_hz, _NEAR_HZ))
        if search.steering is None:
            combiner, beams = survey.nulling.combiner, survey.nulled
        else:
            combiner = survey.nulling.beam(search.steering)
            beams = grid.form_beams(survey.cells, combiner)

        if self.signal.is_boc:
            found = self._seek_long_codes(prns, dopplers_hz, survey, combiner, beams)
        else:
            peaks = self._find_peaks(prns, dopplers_hz, beams, search.coherent_periods)
            found = self._refine([prns[i] for i in peaks.indices], peaks, cells, survey, combiner)
        if search.is_guess and search.steering is not None:
            (steering,) = _normalised(search.steering[None])
            found = [replace(each, steering=steering) for each in found]
        return by_satellite(found, self.signal.code_chips)

    def _find_peaks(
        self, prns: list[int], dopplers_hz: np.ndarray, beams: Any, coherent_periods: int
    ) -> Peaks:
        grid, periods = self.grid, min(coherent_periods, beams.shape[1])
        if periods == 1:
            power = grid.power(beams, grid.codes(prns), dopplers_hz)
        else:
            power, dopplers_hz = grid.coherent_power(beams, grid.codes(prns), dopplers_hz, periods)
        return find_peaks(power, dopplers_hz, grid.bin_hz / periods, self.device)

    def _seek_long_codes(
        self,
        prns: list[int],
        dopplers_hz: np.ndarray,
        survey: Survey,
        combiner: np.ndarray,
        beams: Any,
    ) -> list[Detection]:
        candidates = shortlist(
            self.grid,
            self.signal,
            self.device,
            beams=beams,
            prns=prns,
            span_hz=(dopplers_hz[0], dopplers_hz[-1]),
            is_brief=self._is_brief,
        )
        found, noise = [], survey.nulling.noise_of(combiner).sum() * beams.shape[1]
        for candidate in candidates:
            peak = confirm(self.signal, survey, combiner, candidate)
            if peak is None:
                continue
            if stands_out(peak, self.grid.all_lags(beams, candidate.prn, peak.doppler_hz) / noise):
                where = candidate.prn, peak.doppler_hz, peak.lag
                found.append(
                    self._describe(*where, peak.prompts, survey.nulling, overlay_phase=None)
                )
        return found

    def _bins_hz(self, reach_hz: float) -> np.ndarray:
        """The Doppler bins that cover `reach_hz` either side of zero."""
        reach = math.ceil(reach_hz / self.grid.bin_hz)
        return self.grid.bin_hz * np.arange(-reach, reach + 1)

    def _prompts_of_whole_periods(
        self, cells: Any, codes: Any, peaks: Peaks, combiner: np.ndarray
    ) -> tuple[Peaks, np.ndarray]:
        """Better Dopplers, and prompts that start with the code, where a secondary code flips it.

        In the search those flips fall within its periods, and can move a peak by a bin.
        """
        xp, grid = self.device.xp, self.grid
        best_hz, best_prompts = [], []
        for code, doppler_hz, lag in zip(codes, peaks.dopplers_hz, peaks.lags % grid.cells):
            moved = xp.roll(cells.reshape(len(cells), -1), -int(lag), axis=1).reshape(cells.shape)
            moved = moved[:, : max(cells.shape[1] - 1, 1)]  # the last period has wrapped round
            tried_hz = doppler_hz + self._bins_hz(grid.bin_hz)
            count = len(tried_hz)
            prompts = grid.prompts(
                moved, xp.stack([code] * count), tried_hz, np.full(count, lag % 1)
            )
            best = np.linalg.norm(combiner @ prompts, axis=(1, 2)).argmax()
            best_hz.append(tried_hz[best])
            best_prompts.append(prompts[best])
        return peaks._replace(dopplers_hz=np.array(best_hz)), np.array(best_prompts)

    def _refine(
        self, prns: list[int], peaks: Peaks, cells: Any, survey: Survey, combiner: np.ndarray
    ) -> list[Detection]:
        """Measure each peak's carrier, strength and steering vector."""
        if not prns:
            return []
        signal, codes = self.signal, self.grid.codes(prns)
        if signal.tracked.secondary_code:
            peaks, prompts = self._prompts_of_whole_periods(cells, codes, peaks, combiner)
        else:
            prompts = self.grid.prompts(cells, codes, peaks.dopplers_hz, peaks.lags)
        # One beam first, so that the fit costs the same for any number of elements.
        nulled = combiner @ prompts
        strongest = np.linalg.eigh(nulled @ nulled.conj().swapaxes(1, 2))[1][..., -1]
        beam_prompts = np.einsum("cd,cdp->cp", strongest.conj(), nulled, order="C")
        carriers = fit_carriers(beam_prompts, signal, prns, self._threads)
        dopplers_hz = peaks.dopplers_hz + carriers.cycles_per_period / signal.period_s
        return [
            self._describe(
                prns[i],
                dopplers_hz[i],
                peaks.lags[i],
                prompts[i] * carriers.replicas[i],
                survey.nulling,
                overlay_phase=int(carriers.overlay_phases[i]),
            )
            for i in np.flatnonzero(carriers.is_genuine & ~are_parted(prns, beam_prompts, carriers))
        ]

    def _describe(
        self,
        prn: int,
        doppler_hz: float,
        lag: float,
        prompts: np.ndarray,
        nulling: Nulling,
        *,
        overlay_phase: int | None,
    ) -> Detection:
        """`prompts` are [element, millisecond], with the carrier and all signs taken off."""
        signal, steering = self.signal, prompts.mean(axis=1)
        signal_and_noise = (steering.conj() @ nulling.inverse @ steering).real
        phase_chips = lag % self.grid.cells * signal.code_chips / self.grid.cells
        # A cell starts half a sample before the time of its first sample.
        phase_chips -= 0.5 * signal.chip_rate_hz / self.rate_hz
        if overlay_phase is not None and signal.tracked.secondary_code and phase_chips < 0:
            # A code that starts just before the first sample is reported by its next period.
            overlay_phase = (overlay_phase + 1) % signal.pattern_periods
        return Detection(
            system=signal.satellite_id(prn).system,
            prn=prn,
            signal=signal.name,
            doppler_hz=float(doppler_hz),
            code_phase_chips=float(phase_chips % signal.code_chips),
            cn0_dbhz=float(signal.cn0_dbhz(signal_and_noise - nulling.live / prompts.shape[1])),
            steering=_normalised(nulling.without_jammers(steering[None]))[0],
            overlay_phase=overlay_phase,
        )

    def _is_ghost(self, found: Detection, other: Known) -> bool:
        """A strong satellite shows in other codes too, at its Doppler plus multiples of 1 kHz."""
        apart_hz = math.remainder(found.doppler_hz - other.doppler_hz, 1 / SLICE_S)
        return abs(apart_hz) < _GHOST_HZ and other.cn0_dbhz - found.cn0_dbhz > _GHOST_DB

    def _rehearse(self) -> None:
        """Load the GPU's kernels now, as a radio's buffers would overflow in the time it takes."""
        grid = self.grid
        cells = self.device.xp.ones((self.elements, self.periods, grid.cells), np.complex64)
        codes = grid.codes(list(self.signal.prns))
        if self.signal.is_boc:
            prns, span_hz = self.signal.prns, (-_NEAR_HZ, _NEAR_HZ)
            shortlist(
                grid,
                self.signal,
                self.device,
                beams=cells,
                prns=prns,
                span_hz=span_hz,
                is_brief=True,
            )
            return
        dopplers_hz = np.zeros_like(self._bins_hz(MAX_DOPPLER_HZ.default))
        find_peaks(grid.power(cells, codes, dopplers_hz), dopplers_hz, grid.bin_hz, self.device)
        grid.prompts(cells, codes[:2], np.zeros(2), np.zeros(2))


def _normalised(steering: np.ndarray) -> np.ndarray:
    """Each row with its first value real, and an RMS of one."""
    steering = steering * np.exp(-1j * np.angle(steering[:, :1]))
    return steering / np.sqrt(np.mean(np.abs(steering) ** 2, axis=1, keepdims=True))
