"""Finds by how many samples an array's channels are out of step, from a jammer or from satellites.

Each function gives, for every element, how many samples it is ahead of a reference element. That is
0 where it cannot be told.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from widelane.dsp.rows import Rows, as_complex
from widelane.gnss.acquisition.detection import Detection
from widelane.gnss.acquisition.grid import SearchGrid, Survey
from widelane.gnss.frontend.repairs import LONGEST_OFFSET_S

# From a jammer.
_NEAR_SAMPLES = 512  # this far is cheap to try
_SEGMENT_SAMPLES = 16384
_PEAK_SIGMAS = 12.0
_LEAST_COHERENCE = 0.08  # the satellites alone give less
_PEAK_CHIPS = 3  # either side, beyond which even a narrow jammer's peak has ended
_RIVAL_SHARE = 0.5  # of the peak; a jammer that repeats has rivals, and so has a fraction's delay

# From satellites.
_FOUND_SIGMAS = 7.0  # an element's own peak over the noise
_LEAST_SAMPLES = 0.65  # less is a cable's delay, and is left to the space-time filter
_OFFSET_SIGMAS = 3.0
_AGREE_CELLS = 1.0
_BITS_SIGMAS = 4.0  # by which the data bits must favour a shift of whole periods
_LEAST_COMPARED_PERIODS = 10


def offsets_by_jammer(
    rows: Rows, rate_hz: float, chip_samples: float, *, is_needed: bool
) -> list[int]:
    """From the noise that the channels share. Far offsets are tried if `is_needed`."""
    heard = [index for index, row in enumerate(rows) if as_complex(row[:_NEAR_SAMPLES]).any()]
    offsets = [0] * len(rows)
    if len(heard) < 2:
        return offsets
    reference, others = rows[heard[0]], heard[1:]
    for reach in (_NEAR_SAMPLES, round(LONGEST_OFFSET_S * rate_hz)):
        reach = min(reach, (len(reference) - _SEGMENT_SAMPLES) // 2)
        if reach < 1:
            break
        segments = [rows[index][reach : reach + _SEGMENT_SAMPLES] for index in others]
        found = _find_segments(reference[: _SEGMENT_SAMPLES + 2 * reach], segments, chip_samples)
        for index, offset in zip(others, found):
            offsets[index] = offset or 0
        unknown = [index for index, offset in zip(others, found) if offset is None]
        is_jammed = len(unknown) < len(others)
        others = unknown
        if not (others and (is_needed or is_jammed)):
            break
    return offsets


def _find_segments(reference: np.ndarray, segments: Rows, chip_samples: float) -> list[int | None]:
    """How far after the reference's middle each segment lies, or None if it is not found."""
    reach = (len(reference) - _SEGMENT_SAMPLES) // 2
    length = 1 << (len(reference) - 1).bit_length()
    spectrum = np.fft.fft(_whitened(reference), length)
    offsets: list[int | None] = []
    for segment in segments:
        products = spectrum * np.fft.fft(_whitened(segment), length).conj()
        coherence = np.abs(np.fft.ifft(products)[: 2 * reach + 1]) / _SEGMENT_SAMPLES
        best = int(coherence.argmax())
        if coherence[best] < max(_PEAK_SIGMAS / _SEGMENT_SAMPLES**0.5, _LEAST_COHERENCE):
            offsets.append(None)
            continue
        is_rival = np.abs(np.arange(len(coherence)) - best) > _PEAK_CHIPS * chip_samples
        is_rival[reach] = True  # no offset at all
        is_clear = coherence[is_rival].max() < _RIVAL_SHARE * coherence[best]
        offsets.append(best - reach if is_clear else 0)
    return offsets


def _whitened(row: np.ndarray) -> np.ndarray:
    """With unit power at every frequency, so that a tone, which shows no delay, hardly counts."""
    spectrum = np.fft.fft(as_complex(row))
    return np.fft.ifft(spectrum / (np.abs(spectrum) + 1e-300), norm="ortho")


class _Sighting(NamedTuple):
    """One satellite on each element alone."""

    lags: np.ndarray  # of its code, in cells
    snr: np.ndarray  # of a period; 0 where it was not found
    prompts: np.ndarray  # [element, period], with unit noise


def offsets_by_satellites(
    grid: SearchGrid, survey: Survey, detections: Sequence[Detection], period_s: float
) -> tuple[list[int], bool]:
    """The codes give each offset within a period, and the data bits its whole periods.

    It also says whether the bits left no doubt, as they do if they keep still or merely alternate.
    """
    cells = grid.on_device(survey.cells)
    sightings = [_sight(grid, cells, each) for each in detections]
    reference = int(np.sum([each.snr for each in sightings], axis=0).argmax())
    reach = LONGEST_OFFSET_S / period_s
    offsets, is_certain = [0] * len(survey.cells), True
    for element in range(len(survey.cells)):
        both = [each for each in sightings if each.snr[element] and each.snr[reference]]
        if len(both) > 1 and element != reference:
            periods, is_clear = _offset_periods(both, element, reference, grid, reach)
            offsets[element] = round(periods * grid.period_samples)
            is_certain &= is_clear
    return offsets, is_certain


def _sight(grid: SearchGrid, cells: Any, detection: Detection) -> _Sighting:
    power, prompts = grid.peaks_of_elements(cells, detection.prn, detection.doppler_hz)
    noise = power.mean(axis=1, keepdims=True) + 1e-30
    elements, peaks = np.arange(len(power)), power.argmax(axis=1)
    around = power[elements[:, None], (peaks[:, None] + [-1, 0, 1]) % grid.cells] / noise - 1
    early, prompt, late = np.sqrt(np.maximum(around, 0)).T
    is_found = prompt**2 * prompts.shape[1] ** 0.5 > _FOUND_SIGMAS
    # Unless some element has it where it was found, they show a jammer's cross-correlation.
    found_lag = detection.code_phase_chips * grid.cells_per_chip
    apart = np.abs((peaks - found_lag + grid.cells / 2) % grid.cells - grid.cells / 2)
    is_found &= np.any(is_found & (apart < _PEAK_CHIPS * grid.cells_per_chip))
    # The peak's sides are straight, and the steeper one gives their slope.
    fractions = (late - early) / np.maximum(2 * (prompt - np.minimum(early, late)), 1e-30)
    return _Sighting(peaks + fractions, prompt**2 * is_found, prompts / np.sqrt(noise))


def _offset_periods(
    sightings: list[_Sighting], element: int, reference: int, grid: SearchGrid, reach: float
) -> tuple[float, bool]:
    def wrapped(cells: np.ndarray) -> np.ndarray:
        return (cells + grid.cells / 2) % grid.cells - grid.cells / 2

    aheads = np.array([each.lags[reference] - each.lags[element] for each in sightings])
    apart = wrapped(aheads[:, None] - aheads)
    agree = np.abs(apart) < _AGREE_CELLS
    best = int(agree.sum(axis=0).argmax())
    is_used = agree[:, best]
    if 2 * is_used.sum() <= len(sightings):
        return 0.0, False
    periods = sightings[0].prompts.shape[1]
    variances = np.array([1 / s.snr[element] + 1 / s.snr[reference] for s in sightings]) / periods
    weights = is_used / variances
    cells = wrapped(aheads[best] + np.average(apart[:, best], weights=weights))
    # An echo or a cross-correlation moves one satellite's peak, and an offset moves them all alike.
    scatter = np.std(apart[is_used, best]) / np.sqrt(is_used.sum() - 1)
    doubt = _OFFSET_SIGMAS * max(weights.sum() ** -0.5, scatter)
    if abs(cells) < max(doubt, _LEAST_SAMPLES * grid.cells / grid.period_samples):
        cells = np.array(0.0)
    pairs = [(each.prompts[element], each.prompts[reference]) for each in sightings]
    return _with_whole_periods(float(cells) / grid.cells, pairs, reach)


def _with_whole_periods(
    fraction: float, pairs: list[tuple[np.ndarray, np.ndarray]], reach: float
) -> tuple[float, bool]:
    """The shift at which the reference's prompts change sign where the element's own do."""
    count = len(pairs[0][0])
    margin = min(int(reach), (count - _LEAST_COMPARED_PERIODS) // 2)
    shifts = fraction + np.arange(-margin, margin + 1)
    shifts = shifts[np.abs(shifts) <= margin]
    if not len(shifts):
        return fraction, False
    periods = np.arange(margin, count - margin)
    misfits = np.zeros(len(shifts))
    for own, reference in pairs:
        own = own[periods]
        moved = np.interp(periods + shifts[:, None], np.arange(count), reference)
        own_power, powers = np.vdot(own, own).real, np.sum(np.abs(moved) ** 2, axis=1)
        # What is left after the best fit, against the noise of both.
        left = own_power - np.abs(moved.conj() @ own) ** 2 / powers
        misfits += left / (1 + own_power / powers.mean())
    best, least = misfits.argmin(), np.abs(shifts).argmin()
    doubt = _BITS_SIGMAS * np.sqrt(len(pairs) * len(periods))
    may_fit = misfits - misfits[best] <= doubt
    # Bits that alternate fit a whole bit apart too, and a wrong choice would be out of reach later.
    is_better = not may_fit[least] and np.ptp(shifts[may_fit]) < reach
    return float(shifts[best if is_better else least]), bool(may_fit.sum() == 1)
