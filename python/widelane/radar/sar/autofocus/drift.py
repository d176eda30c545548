"""The coarse step of autofocus, by the criterion of Zain-ul-Abdin, Åhlander and Svensson (2013).

Neighbouring subapertures image the same small patches. An error in the path moves one image against
the other: across the beams if the path bends between them, and in range if it jumps. The shift that
maximises Σ|f−|²|f+|² measures both, without regard to phase.
"""

import struct
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

import _widelane
from widelane.radar.common.values import TINY_FLOAT32, TINY_FLOAT64, spread_indices
from widelane.radar.sar.projection.beam import beam_record
from widelane.radar.sar.projection.job import POSITION
from widelane.radar.sar.projection.projector import FROM_PULSES, IMAGE_PLACE, Plan, Sources, Step
from widelane.radar.sar.projection.worker import Worker

# The samples of a patch, and those on each side of it that the criterion reads but does not sum.
PATCH_BEAMS, PATCH_RANGES, PATCH_BORDER = 48, 64, 8
_RANGE_OVERSAMPLING, _BEAM_OVERSAMPLING = 2.5, 1.5  # for a pair, so three times for each half
# Each image moves by half the shift, and its cubic interpolation reads two samples further.
_MOST_SHIFT = 2 * (PATCH_BORDER - 2)
# Shifts are (beams, ranges). Every second one is tried, and a cross then closes in on the best.
_COARSE_AXIS = np.arange(2.0 - _MOST_SHIFT, _MOST_SHIFT, 2)
_COARSE_SHIFTS = np.stack(np.meshgrid(_COARSE_AXIS, _COARSE_AXIS, indexing="ij"), axis=-1)
_CROSS = np.array([[0.0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])
_CROSS_SIZES = 1.0, 0.5, 0.25
# These two are not derived; qa_autofocus.py holds them to real data with known errors.
_LEAST_JUMP = 0.8  # samples; until the image is in focus, a smaller shift in range is noise
_LEAST_CONTRAST = 1.1  # of the best criterion over the median, below which no shift stands out


@dataclass(frozen=True)
class Drift:
    """For each pulse, the range to add for the path's bends and for its jumps."""

    bends_m: np.ndarray
    jumps_m: np.ndarray


def best_shift(minus: np.ndarray, plus: np.ndarray) -> np.ndarray | None:
    """The beams and ranges by which `plus` lies ahead, or None if no shift stands out."""
    scale = np.float32(max(np.abs(minus).max(), np.abs(plus).max(), TINY_FLOAT32))
    minus, plus = minus / scale, plus / scale
    coarse = _widelane.radar.criteria(minus, plus, PATCH_BORDER, _COARSE_SHIFTS)
    if not coarse.max() > _LEAST_CONTRAST * np.median(coarse):
        return None
    shift = _COARSE_SHIFTS.reshape(-1, 2)[coarse.argmax()]
    for size in _CROSS_SIZES:
        shifts = np.clip(shift + size * _CROSS, -_MOST_SHIFT, _MOST_SHIFT)
        values = _widelane.radar.criteria(minus, plus, PATCH_BORDER, shifts)
        # Along each axis, move towards the top of the parabola through three values.
        middle, before, after = values[0], values[1::2], values[2::2]
        curvature = np.maximum(2 * middle - before - after, 1e-9 * middle + TINY_FLOAT64)
        shift = shift + size * np.clip((after - before) / (2 * curvature), -1, 1)
    return shift


def _form_patches(worker: Worker, pulses: np.ndarray, images: np.ndarray) -> np.ndarray:
    """The samples of subaperture images, as [image, beam, range]. One of no pulses is zero."""
    job, patch_samples = worker.job, PATCH_BEAMS * PATCH_RANGES
    place = images.view(IMAGE_PLACE)[:, 0]
    firsts, stops = place["first"].copy(), place["first"] + place["count"]
    place["offset"] = np.arange(len(images)) * patch_samples
    place["beams"], place["ranges"] = PATCH_BEAMS, PATCH_RANGES
    step = Step(FROM_PULSES, 0, len(images), most_ranges=PATCH_RANGES, most_beams=PATCH_BEAMS)
    plan = Plan(images, [step], samples=len(images) * patch_samples)
    total = np.zeros(plan.samples, np.complex64)
    for piece in job.pieces:
        # Each image takes those of its pulses that lie in this piece.
        place["first"] = np.clip(firsts, piece.start, piece.stop) - piece.start
        place["count"] = np.clip(stops, piece.start, piece.stop) - piece.start - place["first"]
        if place["count"].any():
            sources = Sources(pulses[piece], worker.profiles(piece), job.beam)
            total += worker.projector.form(plan, sources)
    return total.reshape(-1, PATCH_BEAMS, PATCH_RANGES)


def _compare(
    worker: Worker, pulses: np.ndarray, centres_m: np.ndarray, edges: np.ndarray, is_focused: bool
) -> tuple[float, float]:
    """The error between the two subapertures that three `edges` bound.

    Returns the change of slope, in metres of range for each pulse, and the jump in metres.
    """
    job, (first, middle, stop) = worker.job, edges
    sampling = struct.pack("4d", *job.band, _RANGE_OVERSAMPLING, _BEAM_OVERSAMPLING)
    beam = beam_record(job.beam)
    images, lattices = _widelane.radar.patch_pairs(
        pulses, first, middle, stop, centres_m, sampling, beam, PATCH_BEAMS, PATCH_RANGES
    )
    minus, plus = _form_patches(worker, pulses, images).reshape(2, -1, PATCH_BEAMS, PATCH_RANGES)
    # A patch has the same say in the units of the shift as it has in the criterion.
    minus_peaks, plus_peaks = (
        np.abs(half).max(axis=(1, 2)).astype(float) for half in (minus, plus)
    )
    weights = (minus_peaks * plus_peaks) ** 2
    shift = best_shift(minus, plus) if weights.any() else None
    if shift is None:
        return 0.0, 0.0

    cosine_steps, range_steps_m, axes = lattices[:, 0], lattices[:, 1], lattices[:, 2:]
    chord_m = pulses[stop - 1, POSITION] - pulses[first, POSITION]
    slopes_per_beam = cosine_steps * (axes @ chord_m) / (stop - 1 - first)
    per_sample = np.average(np.c_[slopes_per_beam, range_steps_m], axis=0, weights=weights)
    slope_change, jump_m = shift * per_sample
    is_a_real_jump = is_focused or abs(shift[1]) > _LEAST_JUMP
    return -slope_change, jump_m if is_a_real_jump else 0.0


def measure(
    worker: Worker, pulses: np.ndarray, centres_m: np.ndarray, parts: int, *, is_focused: bool
) -> Drift:
    """Compare each of `parts` subapertures with the next, on patches about `centres_m`."""
    edges = spread_indices(len(pulses) + 1, parts + 1)
    slope_changes, jumps_m = np.zeros(parts), np.zeros(parts)
    for part in range(1, parts):
        slope_changes[part], jumps_m[part] = _compare(
            worker, pulses, centres_m, edges[part - 1 : part + 2], is_focused
        )
    # The slope is known at the middle of each subaperture. A spline joins those, and goes on in a
    # straight line beyond the first and the last. Its integral is the bend.
    middles, each_pulse = (edges[:-1] + edges[1:] - 1) / 2, np.arange(len(pulses))
    spline = CubicSpline(middles, np.cumsum(slope_changes), bc_type="natural")
    inside = each_pulse.clip(middles[0], middles[-1])
    slopes = spline(inside) + spline(inside, 1) * (each_pulse - inside)
    return Drift(
        bends_m=np.cumsum(slopes) - slopes / 2,
        jumps_m=np.interp(each_pulse, middles, np.cumsum(jumps_m)),
    )
