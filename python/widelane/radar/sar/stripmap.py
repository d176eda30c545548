"""Finds a stripmap's beam in its pulses, so that no pixel sums pulses that are aliased for it.

Pulses d apart cannot tell two directions whose cosines against the path differ by λ/2d. That width
is called a band here; it is the Doppler band that the pulse rate can hold. The echoes fill one
band, and a pixel outside it would take only another place's echo, as a ghost. The phase from each
pulse to the next shows the band's middle, or Doppler centroid: it stays put in a stripmap, and
follows the scene in a spotlight, where every pulse counts. The range walk, which is how far the
echoes move from one pulse to the next, shows the same direction coarsely but without ambiguity.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from widelane.radar.common.findings import Beam
from widelane.radar.common.values import TINY_FLOAT64
from widelane.radar.sar.projection.beam import EDGE_HALF_WIDTHS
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
_GRID_LATTICE = 5  # the pixels a side at which the grid's directions are taken
_STRIDE = 3  # bins, of which there are seven or more to a resolution cell
_CPU_BATCH_BINS, _GPU_BATCH_BINS = 1 << 15, 1 << 22
_BYTES_PER_BIN = 64  # allows for the temporary arrays of a batch

# Properties of Gaussian noise.
_MEDIAN_OVER_RMS = 0.83  # of the size of complex noise, which is √ln 2
_MEDIAN_ERROR = 1.86  # the median of n values errs by so many median deviations over √n

# Where no reason is given, a threshold was chosen by trial on random simulated stripmaps and
# spotlights. docs/sar.md says how often each is still mistaken.
_EVEN_SHARE = 0.8  # of the steps must be within half of the usual one
_WALK_GROUPS, _LEAST_WALK_GROUPS = 9, 3  # of pulses with equal shares of the echo
_OVER_CHANCE, _UNLIKELY = 4.0, 2.5  # standard deviations
# The walk of a beam's echoes deviates by 0.25 bands if they fill one evenly, and by up to 0.15 for
# a uniform antenna. A wider walk speaks for a spotlight, if following the scene cuts it to a share.
_FLAT_BEAM_DEVIATION, _FOLLOWED_SHARE = 0.3, 0.5
_TAPERED_BEAM_DEVIATION, _CLOSELY_FOLLOWED_SHARE = 0.16, 0.25
_AGREEMENT_BANDS, _AT_THE_EDGE_BANDS = 0.35, 0.45
_OVERLAP_COHERENCE = 0.25  # a flat beam's correlation is a sinc, whose negative lobe reaches 0.22
_MOST_SQUINT = 0.87  # the sine of 60°
# A beam whose pulses are half an antenna apart keeps a third of its correlation when summed over
# all directions. Half of that leaves room for coarser sampling.
_LEAST_COHERENCE = 0.15
# A stretch with this share of the strongest one's power has lost sight of the scene. Deramping to a
# point speaks for a spotlight, whose glints must not pass for a beam.
_FADED, _FADED_IF_DERAMPED = 0.1, 0.01
_FADED_STRETCHES = 6  # more than the nulls between two close scatterers take up


@dataclass(frozen=True)
class _Pairs:
    """Each pulse's correlation with the one before.

    Attributes:
        value: The correlation, whose phase is the Doppler.
        slope: Its first derivative against a shift in range of one bin.
        curvature: Its second derivative, with the sign turned.
        power: The earlier pulse's own power.
    """

    value: np.ndarray
    slope: np.ndarray
    curvature: np.ndarray
    power: np.ndarray


class _Walk(NamedTuple):
    """The range walk for each pulse: its median along the path, and the median deviation."""

    median_m: float
    deviation_m: float


def find_beam(worker: Worker) -> Beam | None:
    """The beam of a stripmap; None for a spotlight, and where no pixel could be aliased."""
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
    if not (_is_a_line(positions_m, heading, step_m, band) and _could_alias(job, heading, band)):
        return None
    pairs = _correlate(worker)
    centre = _beam_centre(job, pairs, step_m) if _is_a_stripmap(job, pairs) else None
    if centre is None:
        return None
    return Beam(tuple(heading.tolist()), centre, half_width=band / 2 / EDGE_HALF_WIDTHS)


def _stretch_means(values: np.ndarray) -> np.ndarray:
    return np.array([part.mean(axis=0) for part in np.array_split(values, _STRETCHES)])


def _is_a_line(positions_m: np.ndarray, heading: np.ndarray, step_m: float, band: float) -> bool:
    """Whether the steps are even enough to alias, and straight enough for one cone to serve."""
    steps_m = np.diff(positions_m, axis=0)
    is_even = np.mean(np.abs(steps_m @ heading - step_m) < step_m / 2) > _EVEN_SHARE
    mean_steps_m = _stretch_means(steps_m)
    aside_m = mean_steps_m - np.outer(mean_steps_m @ heading, heading)
    is_straight = np.median(np.linalg.norm(aside_m, axis=1) / step_m) < band / 2
    return bool(is_even and is_straight)


def _could_alias(job: Job, heading: np.ndarray, band: float) -> bool:
    """Whether the grid reaches out of the band about broadside, as seen from an end of the path."""
    rays_m = job.grid.lattice(_GRID_LATTICE)[:, None] - job.pulses[[0, -1], POSITION]
    return bool((np.abs(rays_m @ heading) > band / 2 * np.linalg.norm(rays_m, axis=2)).any())


def _correlated_bins(job: Job) -> tuple[int, int]:
    """The first bin and the stop, with one to spare on each side for the shifts."""
    if not job.history.is_mirrored:
        return 1, job.bins - 1
    # The mirror image's phase runs the other way, so only the grid's half counts.
    half = job.compression.bins // 2
    return (1, half - 1) if job.lies_in_near_half() else (half, job.bins - 1)


def _correlate(worker: Worker) -> _Pairs:
    job, device = worker.job, worker.projector.device
    first, stop = _correlated_bins(job)
    batch_bins = _GPU_BATCH_BINS if device.is_gpu else _CPU_BATCH_BINS
    batch_bins = min(batch_bins, job.memory.batch_bytes // _BYTES_PER_BIN)
    batch_pairs = max(batch_bins * _STRIDE // job.bins, 1)
    # The rows are the correlations at three lags, and the power. A pair that two pieces share
    # stays zero.
    sums = np.zeros((4, len(job.pulses) - 1), complex)
    for piece in job.pieces:
        profiles = worker.profiles(piece)
        for start in range(0, len(profiles) - 1, batch_pairs):
            batch = profiles[start : start + batch_pairs + 1]
            earlier = batch[:-1, first:stop:_STRIDE]
            later = [batch[1:, first + lag : stop + lag : _STRIDE] for lag in (-1, 0, 1)]
            conjugate = earlier.conj()
            products = [(each * conjugate).sum(axis=1) for each in (*later, earlier)]
            at = piece.start + start
            sums[:, at : at + len(earlier)] = device.to_host(device.xp.stack(products))
    # Undo the deramping, so that the phases are those of the whole range.
    before, value, after = sums[:3] * np.exp(2j * np.pi * np.diff(job.pulses[:, CYCLES]))
    return _Pairs(
        value, slope=(after - before) / 2, curvature=2 * value - before - after, power=sums[3].real
    )


def _has_faded(job: Job, pairs: _Pairs) -> bool:
    """Whether much of the path has lost sight of the scene."""
    is_deramped = np.ptp(job.history.reference_m) > job.compression.resolution_m
    powers = _stretch_means(pairs.power)
    least_power = (_FADED_IF_DERAMPED if is_deramped else _FADED) * powers.max()
    return np.count_nonzero(powers < least_power) >= _FADED_STRETCHES


def _is_a_stripmap(job: Job, pairs: _Pairs) -> bool:
    """Weigh the signs of a fixed beam against those of one that follows the grid's middle."""
    count = len(pairs.value)
    fixed_sum = abs(pairs.value.sum())
    # Noise is new in each pair, so the differences between pairs measure it.
    noise_sum = np.median(np.abs(np.diff(pairs.value))) / _MEDIAN_OVER_RMS * np.sqrt(count / 2)
    if not fixed_sum > _OVER_CHANCE * noise_sum:
        return False

    scene_walks_m = np.diff(job.ranges_to_middle_m())
    deviation_m = _walk(job, pairs).deviation_m
    deviation_from_scene_m = _walk(job, pairs, less_m=scene_walks_m).deviation_m

    def walk_follows_scene(least_bands: float, share: float) -> bool:
        is_wide = deviation_m * job.band[1] > least_bands
        return is_wide and deviation_from_scene_m < share * deviation_m

    # A few close scatterers fade in a spotlight too, but their walk follows them across the bands.
    if walk_follows_scene(_FLAT_BEAM_DEVIATION, _FOLLOWED_SHARE):
        return False
    if _has_faded(job, pairs):
        return True
    # With no fading to speak for a beam, a narrower walk is enough if it follows them closely.
    if walk_follows_scene(_TAPERED_BEAM_DEVIATION, _CLOSELY_FOLLOWED_SHARE):
        return False

    sum_of_stretches = np.abs(_stretch_means(pairs.value)).mean() * count
    if fixed_sum < _LEAST_COHERENCE * sum_of_stretches:
        return False
    scene_cycles = -scene_walks_m * job.pulses[1:, CYCLES_PER_M]
    following_sum = abs(np.sum(pairs.value * np.exp(-2j * np.pi * scene_cycles)))
    # A spotlight that sweeps through n bands leaves at most 1/πn of its correlation in a fixed one.
    # The fixed sum must be twice that, or else be clearly the larger.
    spotlights_share = 1 / (np.pi * max(np.ptp(scene_cycles), 1e-9))
    clearly_larger = 1 + _OVER_CHANCE * noise_sum / fixed_sum
    return bool(fixed_sum > min(2 * spotlights_share, clearly_larger) * following_sum)


def _beam_centre(job: Job, pairs: _Pairs, step_m: float) -> float | None:
    """The direction cosine of the beam's middle.

    The phase gives it to within whole bands, and the walk says which. Where the walk is too noisy,
    it is the band nearest to broadside. The result is None if the walk speaks against that band,
    but for no other.
    """
    band = 1 / (job.pulses[:, CYCLES_PER_M].mean() * step_m)
    by_phase = float(np.angle(pairs.value.sum()) / (2 * np.pi) * band)
    walk = _walk(job, pairs)
    by_walk = -walk.median_m / step_m
    walk_error = _MEDIAN_ERROR * walk.deviation_m / step_m / np.sqrt(_WALK_GROUPS)

    # A flat beam that is wider than the band overlaps itself, and is strongest at its edges.
    is_at_the_edge = abs(by_phase) > _AT_THE_EDGE_BANDS * band
    walks_like_broadside = abs(by_walk) < _AGREEMENT_BANDS * band
    is_weak = abs(pairs.value.sum()) < _OVERLAP_COHERENCE * pairs.power.sum()
    if is_at_the_edge and walks_like_broadside and is_weak:
        return by_phase - float(np.sign(by_phase)) * band / 2

    by_both = by_phase + band * round((by_walk - by_phase) / band)
    if by_both == by_phase or abs(by_walk - by_phase) < _UNLIKELY * walk_error:
        return by_phase
    is_credible = abs(by_walk - by_both) < _AGREEMENT_BANDS * band and abs(by_both) < _MOST_SQUINT
    return by_both if is_credible else None


def _walk(job: Job, pairs: _Pairs, less_m: ArrayLike = 0.0) -> _Walk:
    """How far the echoes move in range from one pulse to the next, beyond `less_m`.

    A correlation's peak lies at its slope over its curvature. Scatterers that share a range cell
    beat with each other and throw some pulses far off, so the result is a median of groups.
    """
    # The phase is taken off with the next pair but one, whose noise is its own and whose phase is
    # nearly the same.
    reference = pairs.value[2:].conj()
    slopes, curvatures = pairs.slope[:-2] * reference, pairs.curvature[:-2] * reference
    to_real = np.exp(-1j * np.angle(curvatures.sum()))
    slopes, weights = (slopes * to_real).real, (curvatures * to_real).real
    swath_moves_m = (np.diff(job.pulses[:, FIRST_M]) - less_m)[:-2]
    weighted_walks_m = slopes / job.pulses[0, BINS_PER_M] + swath_moves_m * weights

    weight_so_far = np.cumsum(np.abs(weights))
    beyond_the_last = 1.001 * weight_so_far[-1] + TINY_FLOAT64
    groups = (weight_so_far * (_WALK_GROUPS / beyond_the_last)).astype(int)
    totals_m, group_weights = np.bincount(groups, weighted_walks_m), np.bincount(groups, weights)
    walks_m = totals_m[group_weights > 0] / group_weights[group_weights > 0]
    if len(walks_m) < _LEAST_WALK_GROUPS:
        return _Walk(median_m=0.0, deviation_m=np.inf)
    median_m = float(np.median(walks_m))
    return _Walk(median_m, deviation_m=float(np.median(np.abs(walks_m - median_m))))
