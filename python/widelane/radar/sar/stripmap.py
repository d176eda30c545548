"""Finds a stripmap's beam in its pulses, so that no pixel sums pulses that are aliased for it.

Pulses d apart cannot tell two directions whose cosines against the path differ by λ/2d. The echoes
fill one such band, and a pixel outside it would take only another place's echo, as a ghost. The
phase from each pulse to the next shows the band's middle: it stays put in a stripmap, and follows
the scene in a spotlight, where every pulse counts.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from widelane.radar.common.beam import EDGE, Beam
from widelane.radar.sar.projection.job import (
    BINS_PER_M,
    CYCLES,
    CYCLES_PER_M,
    FIRST_M,
    POSITION,
    Job,
)
from widelane.radar.sar.projection.worker import Worker

_LEAST_PULSES = 32
_STRETCHES = 16  # of the path
_GROUPS = 9  # of pulses with equal shares of the echo, each of which measures the walk
_BEAM_DEVIATION = 0.3  # bands; echoes spread evenly over one band deviate by 0.25
_TAPERED_BEAM_DEVIATION = 0.16  # bands; a uniform antenna's echoes deviate by up to 0.15
_STRIDE = 3  # bins, of which there are seven or more to a resolution cell
_BATCH_BINS = {False: 1 << 15, True: 1 << 22}  # on the CPU and on the GPU
_AGREEMENT, _AT_THE_EDGE = 0.35, 0.45  # bands
_OVERLAP_COHERENCE = 0.25  # a flat beam's correlation is a sinc, whose negative lobe reaches 0.22
_MOST_SQUINT = 0.87  # the sine of 60°
_OVER_CHANCE, _UNLIKELY = 4.0, 2.5  # standard deviations
# A beam whose pulses are half an antenna apart keeps a third of its correlation when summed over
# all directions. Half of that leaves room for coarser sampling.
_LEAST_COHERENCE = 0.15
# A stretch with this share of the strongest one's power has lost sight of the scene. Deramping to a
# point speaks for a spotlight, whose glints must not pass for a beam.
_FADED, _FADED_IF_DERAMPED = 0.1, 0.01
_FADED_STRETCHES = 6  # more than the nulls between two close scatterers take up


@dataclass(frozen=True)
class _Pairs:
    """Each pulse's correlation with the one before: `value`, and its `slope` and `bend` against a
    shift by one bin. `power` is each pair's own."""

    value: np.ndarray
    slope: np.ndarray
    bend: np.ndarray
    power: np.ndarray


def find_beam(worker: Worker) -> Beam | None:
    """None for a spotlight, and where no pixel could be aliased."""
    job = worker.job
    positions_m = job.pulses[:, POSITION]
    chord_m = positions_m[-1] - positions_m[0]
    if len(positions_m) < _LEAST_PULSES or not chord_m.any():
        return None
    heading = chord_m / np.linalg.norm(chord_m)
    step_m = float(np.median(np.diff(positions_m @ heading)))
    if step_m <= 0:
        return None
    band = 1 / (job.band[1] * step_m)
    if not (_is_a_line(positions_m, heading, step_m, band) and _spans(job, heading, band)):
        return None
    pairs = _correlate(worker)
    if not _is_a_stripmap(job, pairs):
        return None
    centre = _centre(job, pairs, step_m)
    return None if centre is None else Beam(tuple(heading.tolist()), centre, band / 2 / EDGE)


def _stretches(values: np.ndarray) -> np.ndarray:
    """The mean in each."""
    return np.array([part.mean(axis=0) for part in np.array_split(values, _STRETCHES)])


def _is_a_line(positions_m: np.ndarray, heading: np.ndarray, step_m: float, band: float) -> bool:
    """Whether the steps are even enough to alias, and straight enough for one cone to serve."""
    steps_m = np.diff(positions_m, axis=0)
    is_even = np.mean(np.abs(steps_m @ heading - step_m) < step_m / 2) > 0.8
    ways = _stretches(steps_m)
    aside = np.linalg.norm(ways - np.outer(ways @ heading, heading), axis=1) / step_m
    return bool(is_even and np.median(aside) < band / 2)


def _spans(job: Job, heading: np.ndarray, band: float) -> bool:
    """Whether the grid reaches out of the band about broadside, as seen from an end of the path."""
    rows, columns = (np.linspace(0, n - 1, 5).round().astype(int) for n in job.grid.shape)
    rays = job.grid.points(rows[:, None], columns).reshape(-1, 1, 3) - job.pulses[[0, -1], POSITION]
    return bool((np.abs(rays @ heading) > band / 2 * np.linalg.norm(rays, axis=2)).any())


def _correlate(worker: Worker) -> _Pairs:
    job, device = worker.job, worker.projector.device
    first, stop = 1, job.bins - 1
    if job.history.is_mirrored:  # the mirror image's phase runs the other way
        half = job.compression.bins // 2
        first, stop = (first, half - 1) if job.lies_in_near_half() else (half, stop)
    sums = np.zeros((4, len(job.pulses) - 1), complex)
    rows = max(min(_BATCH_BINS[device.is_gpu], job.batch_bytes // 64) * _STRIDE // job.bins, 1)
    for piece in job.pieces:
        profiles = worker.profiles(piece)
        for start in range(0, len(profiles) - 1, rows):
            batch = profiles[start : start + rows + 1]
            earlier = batch[:-1, first:stop:_STRIDE].conj()
            later = [batch[1:, first + lag : stop + lag : _STRIDE] for lag in (-1, 0, 1)]
            products = [_row_products(each, earlier) for each in (*later, earlier.conj())]
            at = piece.start + start
            sums[:, at : at + len(earlier)] = device.to_host(device.xp.stack(products))
    # Undo the deramping, so that the phases are those of the whole range.
    before, value, after = sums[:3] * np.exp(2j * np.pi * np.diff(job.pulses[:, CYCLES]))
    return _Pairs(value, (after - before) / 2, 2 * value - before - after, sums[3].real)


def _row_products(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (one * other).sum(axis=1)


def _is_a_stripmap(job: Job, pairs: _Pairs) -> bool:
    fixed = abs(pairs.value.sum())
    # Noise is new in each pair. The median size of Gaussian noise is 0.83 of its RMS.
    chance = np.median(np.abs(np.diff(pairs.value))) / 0.83 * np.sqrt(len(pairs.value) / 2)
    local = np.abs(_stretches(pairs.value)).mean() * len(pairs.value)
    if not fixed > _OVER_CHANCE * chance:
        return False
    # A few close scatterers fade in a spotlight too, but their walk follows them across the bands.
    steady_m = _walk_m(job, pairs)[1]
    following_m = _walk_m(job, pairs, np.diff(job.ranges_to_middle_m()))[1]
    if steady_m * job.band[1] > _BEAM_DEVIATION and following_m < steady_m / 2:
        return False
    is_deramped = np.ptp(job.history.reference_m) > job.compression.resolution_m
    power = _stretches(pairs.power)
    least = (_FADED_IF_DERAMPED if is_deramped else _FADED) * power.max()
    if np.count_nonzero(power < least) >= _FADED_STRETCHES:
        return True
    # With no fading to speak for a beam, a narrower walk is enough if it follows them closely.
    if steady_m * job.band[1] > _TAPERED_BEAM_DEVIATION and following_m < steady_m / 4:
        return False
    if fixed < _LEAST_COHERENCE * local:
        return False
    cycles = -np.diff(job.ranges_to_middle_m()) * job.pulses[1:, CYCLES_PER_M]
    following = abs(np.sum(pairs.value * np.exp(-2j * np.pi * cycles)))
    # A spotlight that sweeps through n bands leaves at most 1/πn of its correlation in a fixed one.
    left = 1 / (np.pi * max(np.ptp(cycles), 1e-9))
    return bool(fixed > min(2 * left, 1 + _OVER_CHANCE * chance / fixed) * following)


def _centre(job: Job, pairs: _Pairs, step_m: float) -> float | None:
    """The direction cosine. The phase gives it to within whole bands, and the walk in range from
    pulse to pulse says which; where that is too noisy, it is the band nearest to broadside.
    None if the walk speaks against that band, but for no other."""
    band = 1 / (job.pulses[:, CYCLES_PER_M].mean() * step_m)
    fine = float(np.angle(pairs.value.sum()) / (2 * np.pi) * band)
    walk_m, deviation_m = _walk_m(job, pairs)
    # The median of n Gaussian values errs by 1.86 of their median deviation over √n.
    coarse, doubt = -walk_m / step_m, 1.86 * deviation_m / step_m / np.sqrt(_GROUPS)
    # A flat beam that is wider than the band overlaps itself, and is strongest at its edges.
    overlaps = abs(fine) > _AT_THE_EDGE * band and abs(coarse) < _AGREEMENT * band
    if overlaps and abs(pairs.value.sum()) < _OVERLAP_COHERENCE * pairs.power.sum():
        return fine - float(np.sign(fine)) * band / 2
    whole = fine + band * round((coarse - fine) / band)
    if whole == fine or abs(coarse - fine) < _UNLIKELY * doubt:
        return fine
    return whole if abs(coarse - whole) < _AGREEMENT * band and abs(whole) < _MOST_SQUINT else None


def _walk_m(job: Job, pairs: _Pairs, less_m: ArrayLike = 0.0) -> tuple[float, float]:
    """How far the echoes move in range from one pulse to the next, beyond `less_m`; and the
    median deviation of that along the path.

    Scatterers that share a range cell beat with each other, which throws some pulses far off.
    """
    # Against the next pair but one, whose noise is its own and whose phase is nearly the same.
    reference = pairs.value[2:].conj()
    slopes, bends = pairs.slope[:-2] * reference, pairs.bend[:-2] * reference
    turn = np.exp(-1j * np.angle(bends.sum()))
    slopes, bends = (slopes * turn).real, (bends * turn).real
    walks_m = (
        slopes / job.pulses[0, BINS_PER_M] + (np.diff(job.pulses[:, FIRST_M]) - less_m)[:-2] * bends
    )
    shares = np.cumsum(np.abs(bends))
    groups = (shares * (_GROUPS / (1.001 * shares[-1] + 1e-300))).astype(int)
    totals_m, weights = np.bincount(groups, walks_m), np.bincount(groups, bends)
    each_m = totals_m[weights > 0] / weights[weights > 0]
    if len(each_m) < 3:
        return 0.0, np.inf
    middle_m = float(np.median(each_m))
    return middle_m, float(np.median(np.abs(each_m - middle_m)))
