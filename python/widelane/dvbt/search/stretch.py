"""Tries things on short stretches of the kept samples. That is full of decisions, so on the CPU."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from widelane.device import Device, choose_device
from widelane.dsp.history import History
from widelane.dsp.rows import as_complex
from widelane.dsp.stopwatch import Stopwatch
from widelane.dvbt.search.acquire import CORRELATED_SIZES, SIZES_AFTER, SIZES_BEFORE, acquire
from widelane.dvbt.search.survey import SURVEY_SAMPLES, Band, Survey, survey_transform
from widelane.dvbt.search.widths import Scope, width_ratios
from widelane.dvbt.standard.frame import MODES, PERIODS_PER_HZ
from widelane.dvbt.symbols.front import FrontEnd, Span, Tuning
from widelane.ofdm import OfdmTransform

_LEAST_SIZES = 5  # FFT sizes that are worth trying at the end of a stream
_LEVEL_SAMPLES, _LOUDER = 1 << 13, 1.1  # the level of that many scatters by a percent or two


@dataclass(frozen=True)
class Guess:
    """A channel to try. `size` is the input samples in the largest FFT of its `modes`."""

    band: Band
    modes: list[str]
    size: float

    @property
    def length(self) -> float:
        """The samples that a try reads."""
        return SIZES_AFTER * self.size


class Reader:
    def __init__(self, scope: Scope, history: History, device: Device) -> None:
        self.scope, self._history, self._device = scope, history, device
        cpu = choose_device("cpu", gpu_is_faster=False)
        self._front = FrontEnd(scope.rate_hz, cpu, 1, Stopwatch(cpu))

    @property
    def end(self) -> int:
        return self._history.end

    def guess(self, band: Band, *, blind: bool = False) -> Guess:
        modes = self.scope.modes(band.width_hz, blind=blind)
        size = MODES[modes[-1]] * self._front.nominal_step(band.width_hz)
        return Guess(band, modes, size)

    def grows_louder(self, start: float) -> bool:
        """Whether something comes on during the survey that would begin at `start`."""
        first, last = (
            self._samples(start + at, _LEVEL_SAMPLES) for at in (0, SURVEY_SAMPLES - _LEVEL_SAMPLES)
        )
        return len(last) > 1 and _level(last) > _LOUDER * _level(first)

    def survey(self, start: float) -> Survey:
        return Survey(self._samples(start, SURVEY_SAMPLES), self.scope, self._transform)

    def acquire(self, guess: Guess, start: float) -> Tuning | None:
        """The signal, if it has just the width that is guessed."""
        if start + _LEAST_SIZES * guess.size >= self.end:
            return None
        blank = self._blank(guess, guess.band.width_hz, start)
        return self._acquire(self._span(guess, start), blank, guess.modes)

    def identify(self, guess: Guess, start: float) -> Tuning | None:
        """The signal, if it has roughly the width that is guessed."""
        if start + _LEAST_SIZES * guess.size >= self.end:
            return None
        span, rough_hz = self._span(guess, start), guess.band.width_hz
        for usual_hz in self.scope.usual_near(rough_hz):
            blank = self._blank(guess, usual_hz, start)
            if tuning := self._acquire(span, blank, guess.modes):
                return tuning
        rough_hz = min(rough_hz, self.scope.widest_hz)
        blank = self._blank(guess, rough_hz, start)
        baseband = self._front.whitened(span, blank, CORRELATED_SIZES)
        for mode, ratio in width_ratios(baseband, guess.modes):
            if self.scope.is_too_wide(rough_hz * ratio):
                continue
            blank = replace(self._blank(guess, rough_hz * ratio, start), mode=mode)
            if tuning := self._acquire(span, blank, [mode]):
                return tuning
        return None

    def _acquire(self, span: Span, blank: Tuning, modes: list[str]) -> Tuning | None:
        if tuning := acquire(self._front, span, blank, modes):
            measured_hz = self.scope.rate_hz / (float(tuning.step) * PERIODS_PER_HZ)
            tuning.bandwidth_hz = self.scope.nominal(measured_hz)
        return tuning

    @cached_property
    def _transform(self) -> OfdmTransform:
        return survey_transform()

    def _samples(self, start: float, count: int) -> np.ndarray:
        """As many of them as are held."""
        first = min(max(math.floor(start), self._history.first), self.end)
        return as_complex(
            self._device.to_host(self._history.span(first, min(first + count, self.end)))
        )

    def _blank(self, guess: Guess, bandwidth_hz: float, start: float) -> Tuning:
        step, offset = self._front.nominal_step(bandwidth_hz), guess.band.centre_hz
        return Tuning(
            bandwidth_hz, guess.modes[-1], "1/4", start, step, offset / self.scope.rate_hz
        )

    def _span(self, guess: Guess, start: float) -> Span:
        """Reads zeros outside the try's own stretch, whatever else has arrived."""
        first, end = math.floor(start - SIZES_BEFORE * guess.size), math.ceil(start + guess.length)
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
    return float(
        np.median(np.abs(samples - np.median(samples.real) - 1j * np.median(samples.imag)))
    )
