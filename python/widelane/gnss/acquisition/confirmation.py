"""The second step of a search for a long code with BOC: a close look at one candidate.

All the samples are correlated a millisecond at a time, at fine lags about the candidate's. That
shows whether it is there, which of its three peaks is the main one, and its carrier.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from widelane.gnss.acquisition.grid import Survey
from widelane.gnss.acquisition.peaks import PEAK_SIGMAS, gamma_sigmas
from widelane.gnss.acquisition.shortlist import Candidate
from widelane.gnss.signals.signal import SLICE_S, Signal

_REACH = 9  # lags of half a cell, or an eighth of a chip, to either side
_DOPPLER_REACH_LINES = 1.2  # a change of sign moves the first step's peak by up to 0.75 lines
_COARSE_DOPPLERS, _FINE_STEP_HZ = 13, 1.0
# Other satellites and spurs give the same cross-correlation in every code period, which no sum
# averages away. If they are a seventh of the noise, their highest peak has this much of its power.
_REPEATING_POWER = 3.5
# Another signal's or a jammer's cross-correlation is as high at the outermost lags as between them.
_LEAD_OVER_EDGES = 2.5
# BeiDou's test satellites send pilots that are shifted copies of other codes, but not their data.
_CLEAR_DATA_SNR, _LEAST_DATA_SHARE = 20.0, 0.15
_FLOOR_SHARE = 0.997  # of the lags; the peak and its twins take fewer than the rest


class Confirmed(NamedTuple):
    doppler_hz: float
    lag: float  # in cells, at the first sample
    prompts: np.ndarray  # [element, millisecond], with the survey's covariance, and no carrier
    power: float  # of a code period in one beam, over that of the noise


def confirm(
    signal: Signal, survey: Survey, combiner: np.ndarray, candidate: Candidate
) -> Confirmed | None:
    """None unless it stands out in the beams that `combiner` forms."""
    pilot, data = signal.codes(candidate.prn)
    sums, code_periods = _correlate(signal, pilot, survey.cells, candidate)
    combiner = combiner / np.sqrt(survey.nulling.noise_of(combiner))[:, None]
    beams = combiner @ sums  # [ms, beam, lag]
    # [code period, ms]: adds up the milliseconds between two changes of sign, at unit noise.
    is_in = code_periods == np.unique(code_periods)[:, None]
    adder = is_in / np.sqrt(is_in.sum(axis=1, keepdims=True))
    time_s = SLICE_S * np.arange(len(sums))

    def turns(offsets_hz: np.ndarray) -> np.ndarray:
        return np.exp(-2j * np.pi * offsets_hz[:, None, None] * time_s)

    reach_hz = _DOPPLER_REACH_LINES / signal.period_s
    coarse_hz = np.linspace(-reach_hz, reach_hz, _COARSE_DOPPLERS)
    periods = (adder * turns(coarse_hz)) @ beams.reshape(len(beams), -1)
    periods = periods.reshape(len(coarse_hz), -1, *beams.shape[1:])  # [Doppler, period, beam, lag]
    power = np.mean(np.abs(periods) ** 2, axis=(1, 2))
    doppler, lag = np.unravel_index(power[:, 1:-1].argmax(), (len(power), power.shape[1] - 2))
    left, peak, right = power[doppler, lag : lag + 3]
    is_clear = gamma_sigmas(peak - _REPEATING_POWER, 1 / periods[0, ..., 0].size) > PEAK_SIGMAS
    if not is_clear or peak < _LEAD_OVER_EDGES * power[doppler, [0, -1]].min():
        return None

    if (data_snr := (peak - 1) * signal.data.amplitude**2) > _CLEAR_DATA_SNR:
        at_lag = _correlate(signal, data, survey.cells, candidate)[0][..., lag + 1] @ combiner.T
        data_power = np.mean(np.abs((adder * turns(coarse_hz)[doppler]) @ at_lag) ** 2)
        if data_power - 1 < _LEAST_DATA_SHARE * data_snr:
            return None

    # In one beam, the likeliest carrier is that which makes the periods' sums most nearly real.
    at_peak = periods[doppler, ..., lag + 1]
    beam = beams[..., lag + 1] @ np.linalg.svd(at_peak, full_matrices=False)[2][0].conj()
    fine_hz = coarse_hz[doppler] + np.arange(-reach_hz / 3, reach_hz / 3, _FINE_STEP_HZ)
    fine = (turns(fine_hz)[:, 0] * beam) @ adder.T
    squares = np.sum(fine**2, axis=1)
    best = int((np.sum(np.abs(fine) ** 2, axis=1) + np.abs(squares)).argmax())
    signs = np.sign((fine[best] * np.exp(-0.5j * np.angle(squares[best]))).real) @ is_in
    between = (right - left) / max(2 * (2 * peak - left - right), 1e-30)
    return Confirmed(
        doppler_hz=float(candidate.doppler_hz + fine_hz[best]),
        lag=round(candidate.lag) + float(lag + 1 - _REACH + np.clip(between, -1, 1)) / 2,
        prompts=sums[..., lag + 1].T * signs * turns(fine_hz[best : best + 1])[0],
        power=float(peak),
    )


def stands_out(peak: Confirmed, other_lags: np.ndarray) -> bool:
    """Whether it is far above the power at all lags of its Doppler, which is in the same unit.

    A jammer that repeats, as C/A does, lifts some Dopplers and is much rougher there than noise.
    """
    floor = np.minimum(other_lags, np.quantile(other_lags, _FLOOR_SHARE))
    mean = float(floor.mean())
    return bool(gamma_sigmas(peak.power / mean, float(floor.var()) / mean**2) > PEAK_SIGMAS)


def _correlate(
    signal: Signal, code: np.ndarray, cells: np.ndarray, candidate: Candidate
) -> tuple[np.ndarray, np.ndarray]:
    """The sums [millisecond, element, lag] of the code's slices, and each one's code period."""
    elements, _, period_cells = cells.shape
    width = period_cells // signal.period_ms
    slices_before, first = divmod(round(candidate.lag), width)
    count = (cells[0].size - first) // width
    pieces = cells.reshape(elements, -1)[:, first : first + count * width].reshape(-1, count, width)
    code_periods, slices = np.divmod(np.arange(count) - slices_before, signal.period_ms)

    replica = _half_cell_replica(code, period_cells)
    share = candidate.doppler_hz / signal.carrier_hz  # that the code gains, in half cells below
    gains = np.round(2 * share * (first + width * (np.arange(count) + 0.5))).astype(int)
    margin = _REACH + int(np.abs(gains).max()) + 1
    windows = sliding_window_view(np.pad(replica, margin, "wrap"), 2 * width)[:, ::2]
    cycles = candidate.doppler_hz * SLICE_S
    carrier = np.exp(-2j * np.pi * cycles / width * np.arange(width)).astype(np.complex64)
    sums = np.empty((count, elements, 2 * _REACH + 1), complex)
    for index, start in enumerate(margin + 2 * width * slices + gains):
        lags = np.ascontiguousarray(windows[start - _REACH : start + _REACH + 1][::-1])
        wiped = pieces[:, index] * carrier
        parts = np.concatenate([wiped.real, wiped.imag]) @ lags.T
        sums[index] = parts[:elements] + 1j * parts[elements:]
    sums *= np.exp(-2j * np.pi * cycles * np.arange(count))[:, None, None]
    return sums * math.sqrt(signal.period_ms), code_periods


def _half_cell_replica(code: np.ndarray, cells: int) -> np.ndarray:
    """The code's mean over a cell that starts at each half cell, scaled to a power of one."""
    integral = np.concatenate([[0], np.cumsum(code)])
    edges = np.arange(2 * cells + 2) * (len(code) / 2 / cells)
    integrals = np.interp(edges, np.arange(len(integral)), integral)
    replica = (integrals[2:] - integrals[:-2]).astype(np.float32)
    return replica / replica.std()
