"""Range migration as it is usually written with arrays: the peers, and in float64 the judge."""

from typing import Any

import numpy as np
import scipy.fft
from scipy.interpolate import CubicSpline

LIGHT_MPS = 299_792_458.0
_EDGE_SLACK = 1e-7  # of a step, so that rounding loses no wavenumber at the very edge of the band


def _wavenumbers(frequencies_hz: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, int, float]:
    """Two-way wavenumbers, the length of the depth transform, and its step."""
    k = 4 * np.pi * frequencies_hz / LIGHT_MPS
    span = max(2 * np.pi / (k[1] - k[0]) / (z[1] - z[0]), len(z))
    bins = min(n for odd in (1, 3, 5) for shift in range(20) if (n := odd << shift) > span - 1e-4)
    return k, bins, 2 * np.pi / (bins * (z[1] - z[0]))


def _lateral(padded: tuple[int, int], steps_m: tuple[float, float]) -> np.ndarray:
    """kx² + ky² for each row."""
    kx, ky = (2 * np.pi * np.fft.fftfreq(n, step) for n, step in zip(padded, steps_m))
    return np.add.outer(kx**2, ky**2)


def by_rows(
    scan: np.ndarray,
    steps_m: tuple[float, float],
    frequencies_hz: np.ndarray,
    distance_m: float,
    z: np.ndarray,
    padded: tuple[int, int],
) -> np.ndarray:
    """In float64, with a CubicSpline for each row and a plain sum for each depth."""
    k, _, step = _wavenumbers(frequencies_hz, z)
    kz = step * np.arange(1, int(k[-1] / step) + 2)
    rows = scipy.fft.fft2(scan.astype(complex), padded, (0, 1)).reshape(-1, len(k))
    # Rows with the same lateral wavenumber are read at the same places, so they go together.
    laterals, groups = np.unique(_lateral(padded, steps_m).ravel(), return_inverse=True)
    wanted = np.sqrt(kz**2 + laterals[:, None])
    inside = (wanted > k[0] - _EDGE_SLACK * step) & (wanted < k[-1] + _EDGE_SLACK * step)
    is_used = inside.any(axis=0)
    kz, wanted, inside = kz[is_used], wanted[:, is_used], inside[:, is_used]
    to_depths = np.exp(1j * np.outer(kz, z - distance_m)) * step / (k[1] - k[0]) / len(k)
    focused = np.empty((len(rows), len(z)), complex)
    for group, lateral in enumerate(laterals):
        members, covered = groups == group, inside[group]
        travels = k**2 > lateral
        waves = np.where(travels, np.exp(1j * distance_m * np.sqrt(np.abs(k**2 - lateral))), 0)
        splines = CubicSpline(k, rows[members] * waves, axis=1)
        focused[members] = splines(wanted[group, covered]) @ to_depths[covered]
    volume = scipy.fft.ifft2(focused.reshape(*padded, -1), axes=(0, 1))
    return volume[: scan.shape[0], : scan.shape[1]]


def batched(
    scan: np.ndarray,
    steps_m: tuple[float, float],
    frequencies_hz: np.ndarray,
    distance_m: float,
    z: np.ndarray,
    padded: tuple[int, int],
) -> np.ndarray:
    """One CubicSpline for all rows, whose polynomials are then gathered and evaluated."""
    k, bins, step = _wavenumbers(frequencies_hz, z)
    lateral = _lateral(padded, steps_m).reshape(-1, 1)
    squares = k**2 - lateral
    rows = scipy.fft.fft2(scan, padded, (0, 1)).reshape(squares.shape)
    rows = rows * np.exp(1j * distance_m * np.sqrt(abs(squares))) * (squares > 0)
    polynomials = CubicSpline(k, rows, axis=1).c
    q = np.arange(max(int(max(squares.min(), 0) ** 0.5 / step), 1), int(k[-1] / step) + 2)
    wanted = np.sqrt((q * step) ** 2 + lateral)
    row, column = np.nonzero(
        (wanted > k[0] - _EDGE_SLACK * step) & (wanted < k[-1] + _EDGE_SLACK * step)
    )
    wanted = wanted[row, column]
    cell = ((wanted - k[0]) / (k[1] - k[0])).astype(int).clip(0, len(k) - 2)
    (a, b, c, d), t = polynomials[:, cell, row], wanted - k[cell]
    weights = np.exp(1j * q * step * (z[0] - distance_m)) * step / (k[1] - k[0]) / len(k)
    even = np.zeros((len(rows), -(-(len(q) + bins) // bins) * bins), np.complex64)
    even[row, column + q[0] % bins] = (((a * t + b) * t + c) * t + d) * weights[column]
    folded = even.reshape(len(rows), -1, bins).sum(axis=1)
    focused = scipy.fft.ifft(folded, norm="forward")[:, : len(z)].reshape(*padded, -1)
    return scipy.fft.ifft2(focused, axes=(0, 1))[: scan.shape[0], : scan.shape[1]]


class Planned:
    """In complex64 with NumPy and SciPy, or with CuPy. Its tables are made outside the timing.

    The spline of every row is one product with a matrix that CubicSpline gives.
    """

    def __init__(
        self,
        xp: Any,
        steps_m: tuple[float, float],
        frequencies_hz: np.ndarray,
        distance_m: float,
        z: np.ndarray,
        padded: tuple[int, int],
    ) -> None:
        self._xp, self._padded, self._depths = xp, padded, len(z)
        self._fft = scipy.fft if xp is np else xp.fft
        k, self._bins, step = _wavenumbers(frequencies_hz, z)
        lateral = xp.asarray(_lateral(padded, steps_m).reshape(-1, 1))
        squares = xp.asarray(k) ** 2 - lateral
        self._waves = (xp.exp(1j * distance_m * xp.sqrt(abs(squares))) * (squares > 0)).astype("F")
        bends = CubicSpline(np.arange(len(k)), np.eye(len(k)))(np.arange(len(k)), 2)
        self._bends = xp.asarray(bends.T / 6, "F")
        self._first = max(int(max(float(squares.min()), 0) ** 0.5 / step), 1)
        kz = step * xp.arange(self._first, int(k[-1] / step) + 2)
        places = (xp.sqrt(kz**2 + lateral) - k[0]) / (k[1] - k[0])
        inside = (places > -_EDGE_SLACK) & (places < len(k) - 1 + _EDGE_SLACK)
        cells = places.astype(int).clip(0, len(k) - 2)
        self._index = cells + len(k) * xp.arange(len(cells))[:, None]
        self._t = (places - cells).astype("f")
        scale = step / (k[1] - k[0]) / len(k)
        self._weights = (inside * xp.exp(1j * kz * (z[0] - distance_m)) * scale).astype("F")

    def __call__(self, scan: Any) -> Any:
        rows = self._fft.fft2(scan, self._padded, (0, 1)).reshape(self._waves.shape) * self._waves
        values, bends, i, t = rows.ravel(), (rows @ self._bends).ravel(), self._index, self._t
        u = 1 - t
        even = u * values[i] + t * values[i + 1]
        even += (u * u - 1) * u * bends[i] + (t * t - 1) * t * bends[i + 1]
        even *= self._weights
        folded, done = self._xp.zeros((len(rows), self._bins), "F"), 0
        while done < even.shape[1]:
            start = (self._first + done) % self._bins
            part = even[:, done : done + self._bins - start]
            folded[:, start : start + part.shape[1]] += part
            done += part.shape[1]
        focused = self._fft.ifft(folded, norm="forward")[:, : self._depths]
        volume = self._fft.ifft2(focused.reshape(*self._padded, -1), axes=(0, 1))
        return volume[: scan.shape[0], : scan.shape[1]]
