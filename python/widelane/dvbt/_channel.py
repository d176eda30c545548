"""The channel: cubic interpolation in time, and a Wiener filter for its echoes in frequency."""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

import _widelane
from widelane.device._kernels import launch
from widelane.dvbt._front import FrontEnd, Symbols, Tuning

_SPAN: int = _widelane.dvbt.SPAN
_PROFILE_ROWS = 8
_PATH_OVER_FLOOR = 5.0
_LEAST_NOISE = 3e-5  # of the channel's power


@dataclass(frozen=True)
class Channel:
    """`grid` and `filter` are those of widelane/dvbt/cells.h.

    The echoes would sit best in the guard if the FFT window were `lateness` periods later.
    """

    grid: Any
    filter: np.ndarray
    power: float
    lateness: float


def estimate_channel(front: FrontEnd, symbols: Symbols, tuning: Tuning, rows: range) -> Channel:
    """For `rows` of the symbols; the others only lend their pilots."""
    grid = _interpolate(front, symbols, rows)
    stride = max(len(rows) // _PROFILE_ROWS, 1)
    some = front.device.to_host(grid[stride // 2 :: stride][:_PROFILE_ROWS].copy())
    pilots = tuning.frame.carriers // 3 + 1
    paths, noise = _delay_profile(some[:, 0, :pilots] + 1j * some[:, 1, :pilots])

    # Every third carrier tells delays apart over a third of a symbol, taken around the guard.
    bins = len(paths)
    bin_periods = tuning.frame.size / 3 / bins
    guard, power = tuning.guard_size / bin_periods, float(paths.sum()) + 1e-20
    delays = round(guard / 2) + np.arange(-bins // 2, bins // 2)
    paths, noise = paths[delays % bins] / power, max(noise / power, _LEAST_NOISE)
    middle = _best_middle(paths, guard, ignored=min(max(0.001, 0.05 * noise), 0.05))

    # A faint even floor covers echoes that are too weak to be seen.
    spread = np.zeros(3 * bins)
    spread[delays] = paths + (np.abs(delays - guard / 2) <= guard / 2) * (0.05 * noise / guard)
    taps = _wiener_filter(np.fft.rfft(spread)[: 3 * _SPAN], noise)
    return Channel(grid, taps, power, (delays[0] + middle - guard / 2) * bin_periods)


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


@cache
def _window(length: int) -> np.ndarray:
    return np.kaiser(length, 8).astype(np.float32)


def _delay_profile(grid: np.ndarray) -> tuple[np.ndarray, float]:
    """The power at each delay where it stands out, and the noise's power on a pilot."""
    window, bins = _window(grid.shape[1]), 1 << grid.shape[1].bit_length()
    response = np.fft.ifft(grid * window, bins)
    profile = np.mean(response.real**2 + response.imag**2, axis=0) * (bins / (window @ window))
    floor = float(np.partition(profile, bins // 5)[bins // 5]) / 0.7  # that quantile, for noise
    paths = np.where(profile > min(_PATH_OVER_FLOOR * floor, profile.max() / 2), profile, 0)
    return paths.astype(float), floor * bins


def _best_middle(paths: np.ndarray, guard: float, ignored: float) -> float:
    """Midway between the first and last echoes or, if they do not fit, where most power does."""
    total = np.cumsum(paths)
    if total[-1] < 0.5:
        return len(paths) / 2
    first, last = np.searchsorted(total, [ignored, total[-1] - ignored])
    if last - first <= guard:
        return float(first + last) / 2
    held = total[int(guard) :] - total[: -int(guard)]
    return float(np.flatnonzero(held >= held.max() - ignored / 2).mean()) + guard / 2


def _wiener_filter(correlation: np.ndarray, noise: float) -> np.ndarray:
    """[carrier, pilot], from the correlation of carriers that many apart."""
    both = np.concatenate([correlation, correlation[:0:-1].conj()])
    wanted = both[np.arange(3 * _SPAN - 2)[:, None] - 3 * np.arange(_SPAN)]
    seen = wanted[::3] + noise * np.eye(_SPAN)
    return np.ascontiguousarray(np.linalg.solve(seen.T, wanted.T).T, np.complex64)
