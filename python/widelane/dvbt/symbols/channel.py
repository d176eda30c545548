"""The channel: cubic interpolation in time, and a Wiener filter for its echoes in frequency."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

import _widelane
from widelane.device.kernels import launch
from widelane.dvbt.symbols.echoes import Echoes, find_echoes
from widelane.dvbt.symbols.front import FrontEnd, Symbols, Tuning

_SPAN: int = _widelane.dvbt.SPAN
_PROFILE_ROWS = 8
_UNSEEN_ECHOES = 0.05  # of the noise: the power allowed for paths too weak to stand out


@dataclass(frozen=True)
class Channel:
    """`grid` and `filter` are those of widelane/dvbt/cells.h.

    The echoes would sit best in the guard if the FFT window were `lateness` periods later.
    That would remove the share `avoidable` of the noise.
    """

    grid: Any
    filter: np.ndarray
    power: float
    lateness: float
    avoidable: float = 0.0


def estimate_channel(front: FrontEnd, symbols: Symbols, tuning: Tuning, rows: range) -> Channel:
    """For `rows` of the symbols; the others only lend their pilots."""
    grid = _interpolate(front, symbols, rows)
    stride = max(len(rows) // _PROFILE_ROWS, 1)
    frame, some = tuning.frame, slice(stride // 2, stride * _PROFILE_ROWS, stride)
    pilots = front.device.to_host(grid[some].copy())[:, :, : frame.carriers // 3 + 1]
    spectra = symbols.spectra[rows.start : rows.stop][some]
    tps = front.device.to_host(spectra.take(front.tps_carriers(tuning.mode), axis=1))
    echoes = find_echoes(tuning, pilots[:, 0] + 1j * pilots[:, 1], tps)
    lateness = echoes.best_lateness()
    return Channel(
        grid,
        _wiener_filter(echoes),
        echoes.power,
        lateness * frame.size / (3 * echoes.bins),
        (echoes.interference(0.0) - echoes.interference(lateness)) / echoes.noise,
    )


def _interpolate(front: FrontEnd, symbols: Symbols, rows: range) -> Any:
    sources, shares = _time_filter(len(symbols.products), symbols.phase, rows)
    # The phase that all carriers share is taken out of the pilots, and put back after.
    common = np.exp(1j * np.cumsum(np.angle(symbols.products["turn"]), dtype=float)).astype(
        np.complex64
    )
    weights = shares * common.conj()[sources] * common[rows.start : rows.stop, None, None]
    xp, width = front.device.xp, 4 * symbols.pilots.shape[1]
    grid = front.workspace.empty("grid", (len(rows), 2, width), np.float32)
    arguments = symbols.pilots, xp.asarray(sources), xp.asarray(weights), grid
    if front.device.is_gpu:
        launch("dvbt/cells.cu", "interpolate", width, *arguments, rows=len(rows))
    else:
        _widelane.dvbt.interpolate(*arguments)
    return grid


@lru_cache(16)
def _time_filter(count: int, phase: int, rows: range) -> tuple[np.ndarray, np.ndarray]:
    """[row, pilot phase, 4]: the nearest symbols with those pilots, and their shares.

    Near the ends of the `count` symbols it falls back to a straight line, and then to one pilot.
    """
    row = np.array(rows)[:, None, None]
    since = (row + phase - np.arange(4)[:, None]) % 4
    sources, t = row - since + 4 * np.arange(-1, 3), since / 4
    cubic = np.concatenate(
        [
            -t * (t - 1) * (t - 2) / 6,
            (t * t - 1) * (t - 2) / 2,
            -t * (t + 1) * (t - 2) / 2,
            t * (t * t - 1) / 6,
        ],
        axis=2,
    )
    present = (sources >= 0) & (sources < count)
    linear = np.concatenate([0 * t, 1 - t, t, 0 * t], axis=2) * present
    linear /= linear.sum(axis=2, keepdims=True)
    shares = np.where(present.all(axis=2, keepdims=True), cubic, linear)
    return (sources * present).astype(np.int32), shares.astype(np.float32)


def _wiener_filter(echoes: Echoes) -> np.ndarray:
    """[carrier, pilot]"""
    spread, noise = np.zeros(3 * echoes.bins), echoes.noise
    spread[: int(echoes.guard) + 1] = _UNSEEN_ECHOES * noise / echoes.guard
    spread[echoes.delays % len(spread)] += echoes.shares
    correlation = np.fft.rfft(spread)[: 3 * _SPAN]  # of carriers that many apart
    both = np.concatenate([correlation, correlation[:0:-1].conj()])
    wanted = both[np.arange(3 * _SPAN - 2)[:, None] - 3 * np.arange(_SPAN)]
    seen = wanted[::3] + noise * np.eye(_SPAN)
    return np.ascontiguousarray(np.linalg.solve(seen.T, wanted.T).T, np.complex64)
