"""Estimates the channel: cubic interpolation in time, and a Wiener filter in frequency.

Interpolation in time gives the channel on every third carrier of every symbol. The filter that
fills in the other carriers is designed here from the echoes, and applied by the demapper's kernel.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

import _widelane
from widelane.device.kernels import launch
from widelane.dvbt.standard.frame import PILOT_PHASES, PILOT_SPACING
from widelane.dvbt.symbols.echoes import Echoes, find_echoes
from widelane.dvbt.symbols.front import FrontEnd
from widelane.dvbt.symbols.motion import follow_motion
from widelane.dvbt.symbols.pilots import Symbols
from widelane.dvbt.symbols.tuning import Tuning

_FILTER_TAPS: int = _widelane.dvbt.FILTER_TAPS
_PROFILE_ROWS = 8  # symbols of a batch, spread evenly, from which the delay profile is taken
# The filter allows for paths too weak to stand out: this share of the noise, spread over the guard.
_UNSEEN_ECHOES = 0.05


@dataclass(frozen=True, kw_only=True)
class Channel:
    """The channel of a batch of symbols.

    Attributes:
        grid: [row, (real, imaginary), every third carrier], on the device.
        filter: [carrier, tap]: the Wiener filter, for each carrier that its taps span.
        power: The mean power on a carrier.
        window_shift_periods: The echoes would sit best in the guard if the FFT window were this
            many elementary periods later.
        avoidable_noise: The share of the noise that moving the window there would remove.
        echoes: The paths.
    """

    grid: Any
    filter: np.ndarray
    power: float
    window_shift_periods: float = 0.0
    avoidable_noise: float = 0.0
    echoes: Echoes | None = None


def estimate_channel(front: FrontEnd, symbols: Symbols, tuning: Tuning, rows: range) -> Channel:
    """The channel in `rows` of the symbols. The rows around them only lend their pilots."""
    frame, grid = tuning.frame, interpolate_in_time(front, symbols, rows)
    echoes = follow_motion(symbols, rows, tuning, grid, front.device) if symbols.is_moving else None
    echoes = echoes or _echoes_of(front, symbols, tuning, rows, grid)
    shift_bins = echoes.best_window_shift()
    avoidable = echoes.interference(0.0) - echoes.interference(shift_bins)
    return Channel(
        grid=grid,
        filter=_wiener_filter(echoes),
        power=echoes.power,
        window_shift_periods=shift_bins * frame.size / echoes.symbol_bins,
        avoidable_noise=avoidable / echoes.noise,
        echoes=echoes,
    )


def _echoes_of(front: FrontEnd, symbols: Symbols, tuning: Tuning, rows: range, grid: Any) -> Echoes:
    stride = max(len(rows) // _PROFILE_ROWS, 1)
    some = slice(stride // 2, stride * _PROFILE_ROWS, stride)
    parts = front.device.to_host(grid[some].copy())[:, :, : tuning.frame.pilot_carriers]
    spectra = symbols.spectra[rows.start : rows.stop][some]
    tps_cells = front.device.to_host(spectra.take(front.tps_carriers(tuning.mode), axis=1))
    return find_echoes(tuning, parts[:, 0] + 1j * parts[:, 1], tps_cells)


def interpolate_in_time(front: FrontEnd, symbols: Symbols, rows: range) -> Any:
    """Channel.grid for `rows` of the symbols. It is valid until the next call."""
    sources, taps = _time_filter(symbols.count, symbols.pilot_phase, rows)
    # The phase that all carriers share is taken out of the pilots, and put back after.
    common_phase = np.cumsum(np.angle(symbols.products["rotation"]), dtype=float)
    common = np.exp(1j * common_phase).astype(np.complex64)
    weights = taps * common.conj()[sources] * common[rows.start : rows.stop, None, None]

    xp, width = front.device.xp, PILOT_PHASES * symbols.pilots.shape[1]
    grid = front.workspace.empty("grid", (len(rows), 2, width), np.float32)
    arguments = symbols.pilots, xp.asarray(sources), xp.asarray(weights), grid
    if front.device.is_gpu:
        launch("dvbt/cells.cu", "interpolate", width, *arguments, rows=len(rows))
    else:
        _widelane.dvbt.interpolate(*arguments)
    return grid


@lru_cache(16)
def _time_filter(count: int, pilot_phase: int, rows: range) -> tuple[np.ndarray, np.ndarray]:
    """The four nearest symbols that have each phase's pilots, and their Lagrange weights.

    Both are [row, pilot phase, 4]. Near the ends of the `count` symbols it falls back to a straight
    line, and then to one pilot.
    """
    row = np.array(rows)[:, None, None]
    rows_since_pilot = (row + pilot_phase - np.arange(PILOT_PHASES)[:, None]) % PILOT_PHASES
    sources = row - rows_since_pilot + PILOT_PHASES * np.arange(-1, 3)
    t = rows_since_pilot / PILOT_PHASES  # from the second source towards the third
    cubic = np.concatenate(
        [
            -t * (t - 1) * (t - 2) / 6,
            (t * t - 1) * (t - 2) / 2,
            -t * (t + 1) * (t - 2) / 2,
            t * (t * t - 1) / 6,
        ],
        axis=2,
    )
    exists = (sources >= 0) & (sources < count)
    unused = np.zeros_like(t)
    linear = np.where(exists, np.concatenate([unused, 1 - t, t, unused], axis=2), 0)
    linear /= linear.sum(axis=2, keepdims=True)
    taps = np.where(exists.all(axis=2, keepdims=True), cubic, linear)
    return np.where(exists, sources, 0).astype(np.int32), taps.astype(np.float32)


def _wiener_filter(echoes: Echoes) -> np.ndarray:
    """Channel.filter: the least-squares estimate of each carrier from the pilots around it."""
    profile = np.zeros(echoes.symbol_bins)
    profile[: int(echoes.guard_bins) + 1] = _UNSEEN_ECHOES * echoes.noise / echoes.guard_bins
    profile[echoes.delays % len(profile)] += echoes.shares

    # The channel's correlation between carriers 0, 1, 2, ... apart, and then ..., -2, -1 apart.
    one_side = np.fft.rfft(profile)[: PILOT_SPACING * _FILTER_TAPS]
    correlation = np.concatenate([one_side, one_side[:0:-1].conj()])
    pilots = PILOT_SPACING * np.arange(_FILTER_TAPS)
    carriers = np.arange(pilots[-1] + 1)
    carriers_with_pilots = correlation[carriers[:, None] - pilots]
    pilots_with_pilots = carriers_with_pilots[pilots] + echoes.noise * np.eye(_FILTER_TAPS)
    taps = np.linalg.solve(pilots_with_pilots.T, carriers_with_pilots.T).T
    return np.ascontiguousarray(taps, np.complex64)
