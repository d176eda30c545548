"""Finds P1 symbols, whatever the carrier's offset, and reads them."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from widelane.dvbt2.standard.p1 import (
    ALL_PREAMBLES,
    LEAD,
    MAIN,
    SAMPLES,
    TAIL,
    Preamble,
    active_bins,
    carrier_values,
)

_RUN = 16  # samples that are summed at once, which is the step in which a symbol is placed
_LEAST_LIKENESS = 0.15  # of the copies; noise has 0.04, and a signal as strong as its noise 0.5
_MOST_TRIED = 3  # places in one search
_MOST_SHIFT = 80  # of P1's carriers, which is 700 kHz in an 8 MHz channel
_LEAST_MATCH = 0.35  # of the carriers with a pattern; the best that noise gives is about 0.22


@dataclass(frozen=True)
class Sighting:
    """A P1 symbol that starts about the sample `at`. The offset is after any inversion."""

    at: int
    preamble: Preamble
    offset_cycles: float
    is_inverted: bool


@cache
def _steps() -> np.ndarray:
    """Whether each active carrier has its neighbour's sign, as [carrier, preamble]."""
    values = np.array([carrier_values(each) for each in ALL_PREAMBLES], np.float32)
    return (values[:, 1:] * values[:, :-1]).T


def _likeness(samples: np.ndarray, lag: int) -> np.ndarray:
    """Sums over runs of each sample times the conjugate of a later one."""
    products = samples[:-lag] * samples[lag:].conj()
    return np.einsum("ij->i", products[: len(products) // _RUN * _RUN].reshape(-1, _RUN))


def _windows(sums: np.ndarray, first: int, length: int, count: int) -> np.ndarray:
    totals = np.cumsum(np.r_[0, sums[first // _RUN :]], dtype=complex)
    return totals[length // _RUN :][:count] - totals[:count]


def _read(main: np.ndarray, fraction: float) -> tuple[Preamble, float] | None:
    """A main part's fields and its offset in carriers, of which the fraction is known."""
    bins = np.fft.fft(main * np.exp(-2j * np.pi * fraction * np.arange(MAIN) / MAIN))
    shifts = np.arange(-_MOST_SHIFT, _MOST_SHIFT + 1)
    active = bins[active_bins() + shifts[:, None]]
    steps = active[:, 1:] * active[:, :-1].conj()
    steps /= np.sqrt(np.abs(steps)) + np.finfo(float).tiny  # so that a tone does not rule them
    sums = np.abs(steps @ _steps())
    shift, number = np.unravel_index(sums.argmax(), sums.shape)
    if not sums[shift, number] > _LEAST_MATCH * np.abs(steps[shift]).sum():
        return None
    return ALL_PREAMBLES[number], float(shifts[shift] + fraction)


def find_preambles(samples: np.ndarray) -> list[Sighting]:
    """Those that lie wholly in some samples at the standard's rate, in order."""
    count = (len(samples) - SAMPLES) // _RUN
    if count < 1:
        return []
    parts = samples[: len(samples) // _RUN * _RUN].view(np.float32).reshape(-1, 2 * _RUN)
    energies = _windows(np.einsum("ij,ij->i", parts, parts), 0, SAMPLES, count).real
    energies += 1e-6 * energies.max() + np.finfo(float).tiny
    with_lead, with_tail = _likeness(samples, LEAD), _likeness(samples, TAIL).conj()
    found = []
    for is_inverted in (False, True):
        # The copies are one carrier higher, so their products turn once in a main part.
        turns = np.exp(
            (2j if is_inverted else -2j) * np.pi * _RUN * np.arange(len(with_tail)) / MAIN
        )
        leads = _windows(with_lead * turns[: len(with_lead)], 0, LEAD, count)
        tails = _windows(with_tail * turns, SAMPLES - 2 * TAIL, TAIL, count)
        scores = np.sqrt(np.abs(leads * tails) / (LEAD * TAIL)) * SAMPLES / energies
        for _ in range(_MOST_TRIED):
            best = int(scores.argmax())
            if scores[best] < _LEAST_LIKENESS:
                break
            scores[max(best - MAIN // _RUN, 0) : best + MAIN // _RUN] = 0
            both = tails[best] * leads[best].conj()
            main = samples[best * _RUN + LEAD :][:MAIN]
            if is_inverted:
                both, main = both.conj(), main.conj()
            if fields := _read(main, np.angle(both) / (2 * np.pi) - TAIL / MAIN):
                found.append(Sighting(best * _RUN, fields[0], fields[1] / MAIN, is_inverted))
    return sorted(found, key=lambda sighting: sighting.at)
