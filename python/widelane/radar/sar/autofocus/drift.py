"""The path correction for each merge, by the criterion of Zain-ul-Abdin, Åhlander and Svensson.

Neighbouring subapertures image the same small patches. An error in the path moves one image against
the other: across the beams if the path bends between them, and in range if it jumps. The shift that
maximises Σ|f−|²|f+|² measures both, without regard to phase.
"""

import struct
from itertools import pairwise

import numpy as np
from scipy.interpolate import CubicSpline

import _widelane
from widelane.radar.sar.projection.job import POSITION
from widelane.radar.sar.projection.projector import FROM_PULSES, PLACE, Plan
from widelane.radar.sar.projection.worker import Worker

_BEAMS, _RANGES, _BORDER = 48, 64, 8
_RANGE_OVERSAMPLING, _BEAM_OVERSAMPLING = 2.5, 1.5  # for a pair, so three times for each half
_REACH = 2 * (_BORDER - 2)  # samples of shift
_COARSE = np.stack(np.meshgrid(*[np.arange(2.0 - _REACH, _REACH, 2)] * 2, indexing="ij"), axis=-1)
_CROSS = np.array([[0.0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])
_LEAST_JUMP = 0.8  # samples; until the image is in focus, a smaller shift in range is noise
_LEAST_CONTRAST = 1.1


def best_shift(minus: np.ndarray, plus: np.ndarray) -> np.ndarray | None:
    """(beams, ranges) by which `plus` lies ahead, or None if no shift stands out."""
    scale = np.float32(max(np.abs(minus).max(), np.abs(plus).max(), 1e-30))
    minus, plus = minus / scale, plus / scale
    coarse = _widelane.radar.criteria(minus, plus, _BORDER, _COARSE)
    if not coarse.max() > _LEAST_CONTRAST * np.median(coarse):
        return None
    shift = _COARSE.reshape(-1, 2)[coarse.argmax()]
    for step in (1.0, 0.5, 0.25):
        shifts = np.clip(shift + step * _CROSS, -_REACH, _REACH)
        values = _widelane.radar.criteria(minus, plus, _BORDER, shifts)
        before, after = values[1::2], values[2::2]
        bend = np.maximum(2 * values[0] - before - after, 1e-9 * values[0] + 1e-300)
        shift = shift + step * np.clip((after - before) / (2 * bend), -1, 1)
    return shift


def _subimages(worker: Worker, pulses: np.ndarray, images: np.ndarray) -> np.ndarray:
    """[image, beam, range]. Those that were given no pulses are zero."""
    job, projector = worker.job, worker.projector
    place = images.view(PLACE)[:, 0]
    first, stop = place["first"].copy(), place["first"] + place["count"]
    place["offset"] = np.arange(len(images)) * _BEAMS * _RANGES
    place["beams"], place["ranges"] = _BEAMS, _RANGES
    plan = Plan(
        images, [(FROM_PULSES, 0, len(images), _RANGES, _BEAMS)], len(images) * _BEAMS * _RANGES
    )
    total = np.zeros(plan.samples, np.complex64)
    for piece in job.pieces:
        low, high = (np.clip(edge, piece.start, piece.stop) - piece.start for edge in (first, stop))
        place["first"], place["count"] = low, high - low
        if place["count"].any():
            total += projector.form(plan, pulses[piece], worker.profiles(piece), job.beam)
    return total.reshape(-1, _BEAMS, _RANGES)


def measure(
    worker: Worker, pulses: np.ndarray, centres: np.ndarray, parts: int, is_focused: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Compare each of `parts` subapertures with the next, on patches about `centres`.

    Returns, for each pulse, the range to add for the bends and for the jumps.
    """
    job, count = worker.job, len(pulses)
    edges = np.linspace(0, count, parts + 1).round().astype(int)
    sampling = struct.pack("4d", *job.band, _RANGE_OVERSAMPLING, _BEAM_OVERSAMPLING)
    bends, jumps_m = np.zeros(parts), np.zeros(parts)
    for part, ((first, middle), stop) in enumerate(zip(pairwise(edges), edges[2:]), 1):
        images, lattices = _widelane.radar.patch_pairs(
            pulses, first, middle, stop, centres, sampling, job.beam, _BEAMS, _RANGES
        )
        chord = pulses[stop - 1, POSITION] - pulses[first, POSITION]
        # The shift of one sample, as metres of range for each pulse and as metres.
        units = np.c_[
            lattices[:, 0] * (lattices[:, 2:] @ chord) / (stop - 1 - first), lattices[:, 1]
        ]
        minus, plus = _subimages(worker, pulses, images).reshape(2, -1, _BEAMS, _RANGES)
        peaks = [np.abs(half).max(axis=(1, 2)).astype(float) for half in (minus, plus)]
        weights = (peaks[0] * peaks[1]) ** 2
        shift = best_shift(minus, plus) if weights.any() else None
        if shift is not None:
            bend, jump_m = shift * np.average(units, axis=0, weights=weights)
            bends[part], jumps_m[part] = -bend, jump_m * (is_focused or abs(shift[1]) > _LEAST_JUMP)
    middles, each = (edges[:-1] + edges[1:] - 1) / 2, np.arange(count)
    slopes = CubicSpline(middles, np.cumsum(bends), bc_type="natural")
    inside = each.clip(middles[0], middles[-1])
    slope = slopes(inside) + slopes(inside, 1) * (each - inside)
    return np.cumsum(slope) - slope / 2, np.interp(each, middles, np.cumsum(jumps_m))
