"""The coherent step of autofocus: each pulse's phase, from what it adds to bright points."""

import numpy as np
import scipy.fft

from widelane.radar.sar.projection.job import BINS_PER_M, CYCLES, CYCLES_PER_M, FIRST_M, POSITION
from widelane.radar.sar.projection.worker import Worker

_BATCH = 1 << 16
_FLOOR = 1e-3  # of the brightest point's power: what lies that far down may be its sidelobe
_RIDGE = 3e-3  # holds back moves that the points' lines of sight hardly tell apart


def contributions(worker: Worker, pulses: np.ndarray, points: np.ndarray) -> np.ndarray:
    """[pulse, point]: the terms of the back-projection sum."""
    job, device = worker.job, worker.projector.device
    xp, step = device.xp, max(_BATCH // len(points), 1)
    out = np.empty((len(pulses), len(points)), np.complex64)
    for piece in job.pieces:
        profiles = worker.profiles(piece)
        for first in range(piece.start, piece.stop, step):
            part = slice(first, min(first + step, piece.stop))
            own = pulses[part, None]
            rays = points - own[..., POSITION]
            ranges_m = np.sqrt(np.einsum("npi,npi->np", rays, rays))
            bins = np.clip(
                (ranges_m - own[..., FIRST_M]) * own[..., BINS_PER_M], 0, profiles.shape[1] - 2
            )
            rows = np.arange(part.start, part.stop)[:, None] - piece.start
            index = xp.asarray(rows * profiles.shape[1] + bins.astype(int))
            a, b = (device.to_host(profiles.ravel()[index + i]) for i in (0, 1))
            angles = (
                2 * np.pi * ((own[..., CYCLES] + own[..., CYCLES_PER_M] * ranges_m) % 1)
            ).astype("f")
            out[part] = (a + (bins % 1).astype("f") * (b - a)) * (
                np.cos(angles) + 1j * np.sin(angles)
            )
            out[part] *= job.beam_gains(rays, ranges_m)
    return out


def smoothed(terms: np.ndarray, cells: float) -> np.ndarray:
    """Each point's terms, with the scatterers more than `cells` to either side filtered out."""
    count = len(terms)
    size = scipy.fft.next_fast_len(2 * count)
    window = np.exp(-((np.fft.fftfreq(size, 1 / count) / cells) ** 4))
    return scipy.fft.ifft(scipy.fft.fft(terms, size, axis=0) * window[:, None], axis=0)[:count]


def path_step(terms: np.ndarray, looks: np.ndarray, cells: float) -> np.ndarray:
    """[pulse, 3]: the move, in radians of two-way phase, that best levels every point's phase.

    `looks` [pulse, point, 3] point from the antenna. A move m takes looks·m from a term's phase. A
    point's own slope of phase only says that it is not quite where it was taken to be.
    """
    smooth = smoothed(terms, cells)
    steps = smooth[1:] * smooth[:-1].conj()
    power = np.abs(steps)
    # A point counts by its signal over its clutter, which shows as a wavering amplitude.
    level = np.abs(smoothed(np.abs(smooth), 4))[1:]
    clutter = np.mean((np.sqrt(power) - level) ** 2 + 1e-4 * level**2, axis=0)
    weights = power / (clutter + _FLOOR * power.mean(axis=0).max() + 1e-300)
    turns = np.angle(steps * steps.sum(axis=0).conj())
    weighted = weights[..., None] * looks[1:]
    normal = weighted.swapaxes(1, 2) @ looks[1:]
    total = weights.sum(axis=1)
    normal += np.eye(3) * (_RIDGE * total + 1e-4 * total.mean() + 1e-300)[:, None, None]
    solve = np.linalg.inv(normal) @ weighted.swapaxes(1, 2)
    # Eliminate the moves, and solve for the points' own slopes.
    coupling = np.diag(weights.sum(axis=0)) - np.einsum(
        "npi,niq->pq", weighted, solve, optimize=True
    )
    moves = (solve @ turns[..., None])[..., 0]
    left = (weights * turns).sum(axis=0) - np.einsum("npi,ni->p", weighted, moves)
    coupling += np.diag(0.01 * weights.sum(axis=0) + 1e-300)
    moves -= solve @ np.linalg.solve(coupling, left)
    return np.cumsum(np.r_[np.zeros((1, 3)), moves], axis=0)


def sharpening_phases(terms: np.ndarray) -> np.ndarray:
    """The phase for each pulse that maximises Σ|pixel|⁴ over the points."""
    terms = terms / np.float32(max(np.abs(terms).max(), 1e-30) * len(terms))
    turn = np.ones(len(terms), np.complex64)
    for _ in range(20):
        pixels = turn @ terms
        pull = terms @ (np.abs(pixels) ** 2 * pixels.conj())
        # Pulses that hardly see the points stay as they are.
        turn = np.exp(-1j * np.angle(pull + 0.05 * np.abs(pull).mean())).astype(np.complex64)
    return np.angle(turn)
