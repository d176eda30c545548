"""Tests short stretches of the kept samples. That is full of decisions, so it runs on the CPU."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from widelane.device import Device, choose_device
from widelane.dsp.history import History
from widelane.dsp.rows import as_complex
from widelane.dsp.stopwatch import Stopwatch
from widelane.dvbt.search.acquire import CORRELATED_SIZES, SIZES_AFTER, SIZES_BEFORE, acquire
from widelane.dvbt.search.scope import Band, Scope
from widelane.dvbt.search.spectrum import Spectrum, spectrum_transform
from widelane.dvbt.search.survey import SURVEY_SAMPLES, Survey
from widelane.dvbt.search.widths import width_ratios
from widelane.dvbt.standard.frame import ELEMENTARY_RATE_PER_HZ, MODES
from widelane.dvbt.symbols.front import FrontEnd, Span
from widelane.dvbt.symbols.tuning import Tuning
from widelane.ofdm import OfdmTransform

_LEAST_SIZES = 5  # FFT sizes that are worth trying at the end of a stream
# The level of this many samples scatters by a percent or two, so a rise of a tenth is real.
_LEVEL_SAMPLES = 1 << 13
_LOUDER = 1.1


@dataclass(frozen=True)
class Candidate:
    """A channel to try.

    Attributes:
        band: Where it may lie.
        modes: Those that it may have, the largest last.
        fft_samples: The input samples in an FFT window of the largest mode.
    """

    band: Band
    modes: list[str]
    fft_samples: float

    @property
    def length(self) -> float:
        """The samples that a try reads."""
        return SIZES_AFTER * self.fft_samples


class Prober:
    """Looks for signals in the samples that `history` holds on `device`."""

    def __init__(self, scope: Scope, history: History, device: Device) -> None:
        self.scope, self._history, self._device = scope, history, device
        cpu = choose_device("cpu", gpu_is_faster=False)
        self._front = FrontEnd(scope.rate_hz, cpu, threads=1, stopwatch=Stopwatch(cpu))

    @property
    def end(self) -> int:
        """The samples that have arrived."""
        return self._history.end

    def candidate(self, band: Band, *, blind: bool = False) -> Candidate:
        """What trying `band` involves. It is `blind` if the spectrum has not shown it."""
        modes = self.scope.modes(band.width_hz, blind=blind)
        return Candidate(band, modes, MODES[modes[-1]] * self._front.nominal_step(band.width_hz))

    def grows_louder(self, start: float) -> bool:
        """Whether something comes on during the survey that would begin at `start`."""
        first = self._samples(start, _LEVEL_SAMPLES)
        last = self._samples(start + (SURVEY_SAMPLES - _LEVEL_SAMPLES), _LEVEL_SAMPLES)
        return len(last) > 1 and _level(last) > _LOUDER * _level(first)

    def survey(self, start: float) -> Survey:
        """The bands that stand out in the spectrum from `start` on."""
        spectrum = Spectrum(self._samples(start, SURVEY_SAMPLES), self._spectrum_transform)
        return Survey(spectrum, self.scope)

    def try_exact_width(self, candidate: Candidate, start: float) -> Tuning | None:
        """The signal, if it has just the candidate's width."""
        if self._is_too_near_the_end(candidate, start):
            return None
        initial = self._initial_tuning(candidate, candidate.band.width_hz, start)
        return self._acquire(self._span(candidate, start), initial, candidate.modes)

    def try_rough_width(self, candidate: Candidate, start: float) -> Tuning | None:
        """The signal, if it has a usual width near the candidate's, or else any width near it."""
        if self._is_too_near_the_end(candidate, start):
            return None
        span = self._span(candidate, start)
        for usual_hz in self.scope.usual_near(candidate.band.width_hz):
            initial = self._initial_tuning(candidate, usual_hz, start)
            if tuning := self._acquire(span, initial, candidate.modes):
                return tuning

        rough_hz = min(candidate.band.width_hz, self.scope.widest_hz)
        initial = self._initial_tuning(candidate, rough_hz, start)
        baseband = self._front.whitened(span, initial, CORRELATED_SIZES)
        for mode, ratio in width_ratios(baseband, candidate.modes):
            if self.scope.is_too_wide(rough_hz * ratio):
                continue
            initial = replace(self._initial_tuning(candidate, rough_hz * ratio, start), mode=mode)
            if tuning := self._acquire(span, initial, [mode]):
                return tuning
        return None

    @cached_property
    def _spectrum_transform(self) -> OfdmTransform:
        return spectrum_transform()

    def _is_too_near_the_end(self, candidate: Candidate, start: float) -> bool:
        return start + _LEAST_SIZES * candidate.fft_samples >= self.end

    def _acquire(self, span: Span, initial: Tuning, modes: list[str]) -> Tuning | None:
        if tuning := acquire(self._front, span, initial, modes):
            measured_hz = self.scope.rate_hz / (float(tuning.step) * ELEMENTARY_RATE_PER_HZ)
            tuning.bandwidth_hz = self.scope.nominal_hz(measured_hz)
        return tuning

    def _samples(self, start: float, count: int) -> np.ndarray:
        """As many of `count` samples as are held, on the host."""
        first = min(max(math.floor(start), self._history.first), self.end)
        held = self._history.span(first, min(first + count, self.end))
        return as_complex(self._device.to_host(held))

    def _initial_tuning(self, candidate: Candidate, bandwidth_hz: float, start: float) -> Tuning:
        return Tuning(
            bandwidth_hz=bandwidth_hz,
            mode=candidate.modes[-1],
            guard="1/4",  # acquisition replaces it
            start=start,
            step=self._front.nominal_step(bandwidth_hz),
            offset_cycles=candidate.band.centre_hz / self.scope.rate_hz,
        )

    def _span(self, candidate: Candidate, start: float) -> Span:
        """The try's own stretch, on the host.

        It reads zeros outside that, so that the result does not depend on what else has arrived.
        """
        first = math.floor(start - SIZES_BEFORE * candidate.fft_samples)
        end = math.ceil(start + candidate.length)
        samples = self._device.to_host(self._history.span(first, end))

        def span(low: int, high: int) -> np.ndarray:
            if first <= low and high <= end:
                return samples[low - first : high - first]
            padded = np.zeros((high - low, *samples.shape[1:]), samples.dtype)
            held = samples[max(low - first, 0) : max(high - first, 0)]
            padded[max(first - low, 0) :][: len(held)] = held
            return padded

        return span


def _level(samples: np.ndarray) -> float:
    """A typical amplitude, which neither impulses nor a DC offset move."""
    centred = samples - np.median(samples.real) - 1j * np.median(samples.imag)
    return float(np.median(np.abs(centred)))
