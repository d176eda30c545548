"""The fine step of autofocus: each pulse's phase, from what it adds to bright points.

A pixel is a sum with one term for each pulse. The terms of a point target all have the same phase
if the path is right, so the turn from one term to the next measures the path's error.
"""

import numpy as np
import scipy.fft

from widelane.radar.common.values import TINY_FLOAT32, TINY_FLOAT64
from widelane.radar.sar.projection.beam import beam_gains
from widelane.radar.sar.projection.job import BINS_PER_M, CYCLES, CYCLES_PER_M, FIRST_M, POSITION
from widelane.radar.sar.projection.worker import Worker

_BATCH_TERMS = 1 << 16

# The figures below are not derived. They steady the estimates, and qa_autofocus.py holds them to
# real data with known errors.
_AMPLITUDE_CELLS = 4  # a point's own amplitude varies no faster than scatterers this near would
_LEAST_CLUTTER = 1e-4  # of a point's own power
_SIDELOBE_FLOOR = 1e-3  # of the brightest point's power: what lies that far down may be a sidelobe
# These hold back a move that the lines of sight hardly tell apart, as a share of its own pulse's
# weight; the move of a pulse that sees nothing, as a share of the mean weight; and a point's slope.
_MOVE_RIDGE, _BLIND_PULSE_RIDGE, _SLOPE_RIDGE = 3e-3, 1e-4, 0.01
_SHARPENING_ROUNDS = 20
_SHARPENING_INERTIA = 0.05  # of the mean pull, so that a pulse that hardly sees the points stays


def contributions(worker: Worker, pulses: np.ndarray, points_m: np.ndarray) -> np.ndarray:
    """The terms of the back-projection sum at some points, as [pulse, point]."""
    job, device = worker.job, worker.projector.device
    step = max(_BATCH_TERMS // len(points_m), 1)
    terms = np.empty((len(pulses), len(points_m)), np.complex64)
    for piece in job.pieces:
        profiles = worker.profiles(piece)
        length = profiles.shape[1]
        for first in range(piece.start, piece.stop, step):
            batch = slice(first, min(first + step, piece.stop))
            own = pulses[batch, None]
            rays_m = points_m - own[..., POSITION]
            ranges_m = np.sqrt(np.einsum("npi,npi->np", rays_m, rays_m))

            bins = np.clip((ranges_m - own[..., FIRST_M]) * own[..., BINS_PER_M], 0, length - 2)
            rows = np.arange(batch.start, batch.stop)[:, None] - piece.start
            index = device.xp.asarray(rows * length + bins.astype(int))
            before = device.to_host(profiles.ravel()[index])
            after = device.to_host(profiles.ravel()[index + 1])
            echoes = before + (bins % 1).astype(np.float32) * (after - before)

            cycles = (own[..., CYCLES] + own[..., CYCLES_PER_M] * ranges_m) % 1
            angles_rad = (2 * np.pi * cycles).astype(np.float32)
            terms[batch] = echoes * (np.cos(angles_rad) + 1j * np.sin(angles_rad))
            terms[batch] *= beam_gains(job.beam, rays_m, ranges_m)
    return terms


def smoothed(terms: np.ndarray, cells: float) -> np.ndarray:
    """Each point's terms, with the scatterers more than `cells` to either side filtered out.

    A scatterer n resolution cells aside goes through n cycles of phase along the aperture.
    """
    count = len(terms)
    size = scipy.fft.next_fast_len(2 * count)
    low_pass = np.exp(-((np.fft.fftfreq(size, 1 / count) / cells) ** 4))
    return scipy.fft.ifft(scipy.fft.fft(terms, size, axis=0) * low_pass[:, None], axis=0)[:count]


def _weights(smooth: np.ndarray, power: np.ndarray) -> np.ndarray:
    """A point counts by its signal over its clutter, which shows as a wavering amplitude."""
    steady = np.abs(smoothed(np.abs(smooth), _AMPLITUDE_CELLS))[1:]
    clutter = np.mean((np.sqrt(power) - steady) ** 2 + _LEAST_CLUTTER * steady**2, axis=0)
    return power / (clutter + _SIDELOBE_FLOOR * power.mean(axis=0).max() + TINY_FLOAT64)


def path_step(terms: np.ndarray, looks: np.ndarray, cells: float) -> np.ndarray:
    """The move that best levels every point's phase, as [pulse, 3] in radians of two-way phase.

    `looks` [pulse, point, 3] are unit vectors from the antenna, and a move m takes looks·m from a
    term's phase. A point's own slope of phase only says that it is not quite where it was taken to
    be. So the turns from pulse to pulse are fitted, by weighted least squares, with a move for
    each pulse and a slope for each point.
    """
    smooth = smoothed(terms, cells)
    products = smooth[1:] * smooth[:-1].conj()
    turns_rad = np.angle(products * products.sum(axis=0).conj())
    weights = _weights(smooth, power=np.abs(products))

    # Each pulse's move, as it would be if no point had a slope.
    weighted_looks = weights[..., None] * looks[1:]
    normal = weighted_looks.swapaxes(1, 2) @ looks[1:]
    pulse_weights = weights.sum(axis=1)
    ridge = _MOVE_RIDGE * pulse_weights + _BLIND_PULSE_RIDGE * pulse_weights.mean() + TINY_FLOAT64
    normal += np.eye(3) * ridge[:, None, None]
    turns_to_move = np.linalg.inv(normal) @ weighted_looks.swapaxes(1, 2)
    moves = (turns_to_move @ turns_rad[..., None])[..., 0]

    # With the moves eliminated, what they leave unexplained gives the slopes.
    point_weights = weights.sum(axis=0)
    through_moves = np.einsum("npi,niq->pq", weighted_looks, turns_to_move, optimize=True)
    coupling = np.diag(point_weights) - through_moves
    coupling += np.diag(_SLOPE_RIDGE * point_weights + TINY_FLOAT64)
    unexplained = (weights * turns_rad).sum(axis=0) - np.einsum("npi,ni->p", weighted_looks, moves)
    slopes = np.linalg.solve(coupling, unexplained)
    moves -= turns_to_move @ slopes
    return np.cumsum(np.r_[np.zeros((1, 3)), moves], axis=0)


def sharpening_phases(terms: np.ndarray) -> np.ndarray:
    """The phase for each pulse that maximises Σ|pixel|⁴ over the points."""
    terms = terms / np.float32(max(np.abs(terms).max(), TINY_FLOAT32) * len(terms))
    phasors = np.ones(len(terms), np.complex64)
    for _ in range(_SHARPENING_ROUNDS):
        pixels = phasors @ terms
        pull = terms @ (np.abs(pixels) ** 2 * pixels.conj())
        pull = pull + _SHARPENING_INERTIA * np.abs(pull).mean()
        phasors = np.exp(-1j * np.angle(pull)).astype(np.complex64)
    return np.angle(phasors)
