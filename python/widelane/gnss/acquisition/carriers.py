"""Finds each detection's carrier to a few hertz, from the prompts of successive code periods."""

from typing import NamedTuple

import numpy as np

import _widelane
from widelane.gnss.signals.signal import Signal

_CARRIER_BINS = 512  # 2 Hz apart, for periods of a millisecond
_LEAST_OVERLAP = 0.5  # of two signals in time
_LEAST_COHERENT = 0.3  # of the power; the least that a true pilot is taken to keep


class Carriers(NamedTuple):
    """One row for each detection."""

    cycles_per_period: np.ndarray  # the carrier that is left in its prompts
    replicas: np.ndarray  # [period]: what takes that carrier, and the changes of sign, off them
    overlay_phases: np.ndarray  # the first period's place in the secondary code
    is_genuine: np.ndarray


def fit_carriers(prompts: np.ndarray, signal: Signal, prns: list[int], threads: int) -> Carriers:
    """`prompts` is [detection, period], of one beam each."""
    if signal.tracked.secondary_code:
        return _fit_with_secondary_code(prompts, signal, prns)
    cycles, signs = _widelane.gnss.fit_carriers(prompts, signal.data.periods_per_symbol, threads)
    count = len(prompts)
    return Carriers(cycles, _replicas(cycles, signs), np.zeros(count, int), np.ones(count, bool))


def are_parted(prns: list[int], prompts: np.ndarray, carriers: Carriers) -> np.ndarray:
    """Which peaks are only parts of one signal, from before and after a drop of samples.

    A code's peaks come strongest first. That one still counts if it is also the last.
    """
    wiped = prompts * carriers.replicas
    amplitudes = (wiped / wiped.mean(axis=1, keepdims=True)).real  # over their means
    moments = amplitudes @ np.arange(prompts.shape[1])
    is_parted = np.zeros(len(prns), bool)
    for index, prn in enumerate(prns):
        first = prns.index(prn)
        if first != index and np.mean(amplitudes[first] * amplitudes[index]) < _LEAST_OVERLAP:
            is_parted[index] = True
            is_parted[first] |= moments[first] < moments[index]
    return is_parted


def _fit_with_secondary_code(prompts: np.ndarray, signal: Signal, prns: list[int]) -> Carriers:
    """Try each place in the secondary code, and keep the one that leaves the purest tone."""
    periods = np.arange(signal.pattern_periods)[:, None] + np.arange(prompts.shape[1])
    signs = np.array([signal.tracked.secondary_signs(prn, periods) for prn in prns])
    spectra = np.abs(np.fft.fft(prompts[:, None] * signs, _CARRIER_BINS))
    places, bins = np.divmod(spectra.reshape(len(prompts), -1).argmax(axis=1), _CARRIER_BINS)
    cycles = np.fft.fftfreq(_CARRIER_BINS, 1)[bins]
    replicas = _replicas(cycles, signs[np.arange(len(prns)), places])
    # A strong satellite's cross-correlation does not follow the secondary code as a pilot does.
    coherent_power = np.abs(np.mean(prompts * replicas, axis=1)) ** 2
    coherence = coherent_power / np.mean(np.abs(prompts) ** 2, axis=1)
    return Carriers(cycles, replicas, places, coherence > _LEAST_COHERENT)


def _replicas(cycles_per_period: np.ndarray, signs: np.ndarray) -> np.ndarray:
    periods = np.arange(signs.shape[1])
    return signs * np.exp(-2j * np.pi * cycles_per_period[:, None] * periods)
