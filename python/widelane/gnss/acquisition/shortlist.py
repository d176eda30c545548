"""The first step of a search for a long code with BOC: where each satellite would be, if anywhere.

Such a code has up to a hundred times the lags and Dopplers of C/A. So they are all tried only
briefly, and on one of BOC's two main lobes at a time, which needs few lags and has no side peaks.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from widelane.device import Device
from widelane.gnss.acquisition.grid import SearchGrid
from widelane.gnss.signals.signal import Signal

_LOBE_HZ = 100e3, 1636e3  # from the carrier; this holds 95% of a main lobe's power
_BINS_IN_TWO_LINES = 3  # of the code's spectrum. Half a bin off then loses 1.6 dB.
# The code periods of a brief search, over all beams and lobes, if each lasted a millisecond. One of
# twice the length has twice the lags and twice the bins, so a quarter as many are taken.
_BRIEF_ROWS = 256
_FEW_TRIES = 200  # codes times bins, which cost so little that all the samples are used
_APART_CHIPS = 3.0  # of a second peak from the first
_CLEAR_LEAD = 1.6  # over a typical bin's peak, which noise seldom reaches
_FLOOR_LAGS = 2048  # are enough for the mean of a bin


class Candidate(NamedTuple):
    prn: int
    doppler_hz: float
    lag: float  # in the grid's cells


def shortlist(
    grid: SearchGrid,
    signal: Signal,
    device: Device,
    *,
    beams: Any,
    prns: list[int],
    span_hz: tuple[float, float],
    is_brief: bool,
) -> list[Candidate]:
    """Each code's highest peak in `beams` [beam, period, cell], and its second if clear."""
    xp, line_hz = device.xp, 1 / signal.period_s
    centre_hz, bin_hz = sum(span_hz) / 2, 2 * line_hz / _BINS_IN_TWO_LINES
    reach = math.ceil((span_hz[1] - centre_hz) / bin_hz)
    bins = np.arange(-reach, reach + 1)
    low, high = (round(each / line_hz) for each in _LOBE_HZ)
    lobes = [np.arange(low, high), np.arange(-high, -low)]
    if is_brief and len(prns) * len(bins) > _FEW_TRIES:
        rows = round(_BRIEF_ROWS / signal.period_ms**2)
        lobes = lobes[: math.ceil(rows / len(beams))]
        beams = beams[:, : math.ceil(rows / len(beams) / len(lobes))]

    # A Doppler of whole lines only shifts the spectrum, so three transforms serve all the bins.
    pairs_of_lines, parts = np.divmod(bins, _BINS_IN_TWO_LINES)
    spectra = grid.spectra(beams, centre_hz + bin_hz * np.arange(_BINS_IN_TWO_LINES))
    spectra = spectra.reshape(_BINS_IN_TWO_LINES, -1, grid.cells)
    codes = [xp.ascontiguousarray(grid.codes(prns)[:, xp.asarray(lobe)]) for lobe in lobes]

    def shifted(index: int, lobe: np.ndarray) -> Any:
        return spectra[parts[index]].take(xp.asarray(lobe + 2 * pairs_of_lines[index]), axis=1)

    def power_in(indices: range | list[int], chosen: slice) -> Any:
        """[code, bin, lag], of some of the bins and codes."""
        power, *others = (
            grid.correlate(xp.stack([shifted(index, lobe) for index in indices]), own[chosen])
            for lobe, own in zip(lobes, codes)
        )
        for other in others:
            power += other
        return power

    heights, lags = (xp.empty((len(prns), len(bins)), kind) for kind in (np.float32, int))
    for batch in grid.batches(codes[0], len(bins)):
        heights[:, batch], lags[:, batch] = _highest(power_in(range(len(bins))[batch], slice(None)))

    candidates, lag_count = [], high - low
    near = _APART_CHIPS * lag_count / signal.code_chips
    for code, (own, own_lags) in enumerate(zip(device.to_host(heights), device.to_host(lags))):
        best = int(own.argmax())
        peaks, least = [(best, own_lags[best])], _CLEAR_LEAD * np.median(own)
        if own[best] > least:  # a twin may lie in another bin, or behind it in the same one
            power = device.to_host(power_in([best], slice(code, code + 1)))
            is_near = _distances(np.arange(lag_count), own_lags[best], lag_count) < near
            own[_distances(own_lags, own_lags[best], lag_count) < near] = 0
            height, lag = _highest(np.where(is_near, 0, power))
            own[best], own_lags[best] = height.item(), lag.item()
            if own.max() > least:
                peaks.append((int(own.argmax()), own_lags[own.argmax()]))
        candidates += [
            Candidate(prns[code], centre_hz + bin_hz * bins[index], lag * grid.cells / lag_count)
            for index, lag in peaks
        ]
    return candidates


def _highest(power: Any) -> tuple[Any, Any]:
    """Each row's peak and its lag. A CW jammer lifts whole rows, so a peak is over their mean."""
    floor = power[..., :_FLOOR_LAGS].mean(axis=-1) + np.float32(1e-30)
    return power.max(axis=-1) / floor, power.argmax(axis=-1)


def _distances(lags: np.ndarray, lag: int, count: int) -> np.ndarray:
    return np.abs((lags - lag + count // 2) % count - count // 2)
