"""The instrument's own echo in a phase history, told apart from the scene range by range.

Leakage and reflections in the cables are the same in every pulse. A scatterer's echo turns as the
antenna moves, unless it is far from a short rail or lies at the middle of an arc; and a plate along
the rail ends somewhere. So a constant is the instrument's if it is there all along the path, at a
range where no pixel's echo could be constant.
"""

import numpy as np
import scipy.fft
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from widelane.errors import InputError
from widelane.radar.common.findings import RemovedEcho
from widelane.radar.common.values import TINY_FLOAT64, spread_indices, to_host
from widelane.radar.common.windows import taper
from widelane.radar.sar.projection.job import BINS_PER_M, FIRST_M, POSITION, Job
from widelane.radar.sar.projection.waveform import Fmcw, MatchedFilter

# Where no reason is given, a threshold is a judgement that the simulated rails of
# qa_sar_defaults.py bear out.
_LEAST_PULSES = 16
_SAMPLED_PULSES = 128  # that are looked at one by one
_STRETCHES = 16  # of the path
_FIXED_REFERENCE_CYCLES = 0.01  # a reference range that moves less than this has not moved
_LEAST_SHARE = 0.01  # of the power, below which a constant does no harm
# The mean of noise has 1/pulses of its power. A constant must have so many times that, although
# a short history is never asked for more than the second share.
_OVER_CHANCE, _MOST_DEMANDED_SHARE = 8.0, 0.25
_DARK = 0.3  # of the constant's amplitude: a stretch with no more than that lacks it
_MAJOR = 0.3  # of a range's power
_QUIETEST = 1e-6  # of the mean power, which bounds the weight of a silent stretch
# A scatterer's echo is nearly constant in its Fresnel zone only. On a rail this many zones long,
# subtracting that part leaves a stripe 1/zones² of its height, which is 24 dB down.
_LEAST_ZONES = 4.0
_STRAIGHT = 0.02  # of a rail's length: how far it may bow
_MAIN_LOBE_BINS = 5  # of Hamming's window
_TINY_M = 1e-9


def stated_echo(job: Job) -> np.ndarray | None:
    """The pulse that the settings give as the background, if they do."""
    if isinstance(job.settings.background, str):
        return None
    pulse = np.ravel(job.settings.background)
    if len(pulse) != job.history.length:
        raise InputError(
            f"the background has {len(pulse)} samples, and a pulse has {job.history.length}"
        )
    return job.history.in_usual_sign(pulse)


def find_echo(job: Job) -> tuple[np.ndarray | None, RemovedEcho | None]:
    """The pulse to subtract from each, and a description of it unless the settings gave it."""
    background = job.settings.background
    if not isinstance(background, str):
        return stated_echo(job), None
    if background == "none" or (background == "auto" and not _could_show_a_constant(job)):
        return None, None
    mean, sampled = _mean_and_sample(job)
    echo = mean if background == "mean" else _instruments_part(job, mean, sampled)
    if echo is None:
        return None, None
    range_m = float(_ranges_m(job)[np.abs(_to_profiles(job, echo)).argmax()])
    return echo, RemovedEcho.of(_power(echo), _power(sampled - echo), range_m)


def _could_show_a_constant(job: Job) -> bool:
    # Deramping to a point makes that point's echo constant, and the instrument's vary.
    is_raw = np.ptp(job.history.reference_m) < _FIXED_REFERENCE_CYCLES / job.band[1]
    return is_raw and job.history.pulses >= _LEAST_PULSES


def _instruments_part(job: Job, mean: np.ndarray, sampled: np.ndarray) -> np.ndarray | None:
    """The part of the mean pulse that cannot be the scene's, or None if that is negligible."""
    least_share = max(_LEAST_SHARE, min(_OVER_CHANCE / job.history.pulses, _MOST_DEMANDED_SHARE))
    least_power = least_share * _power(sampled)
    if not _power(mean) > least_power:
        return None
    could_be_scene = _could_be_a_pixels(job, _ranges_m(job))
    ends, is_a_plate = _echoes_that_end(job, mean, sampled)
    if not _power(_without(job, mean, could_be_scene | ends)) > least_power:
        return None
    # Leaving out a range also leaves the skirts of the instrument's echo there, so a scatterer
    # that adds little to the mean is better avoided by taking the mean where it is out of view.
    quiet_mean = mean + _quiet_mean_less_mean(sampled - mean)
    return _without(job, quiet_mean, could_be_scene | is_a_plate)


def _power(samples: np.ndarray) -> float:
    return float(np.mean(np.abs(samples) ** 2, dtype=float))


def _mean_and_sample(job: Job) -> tuple[np.ndarray, np.ndarray]:
    """The mean of all pulses, and some pulses from all along the path."""
    history, piece_pulses = job.history, job.pieces[0].stop
    count = min(_SAMPLED_PULSES, max(piece_pulses, _STRETCHES), history.pulses)
    chosen = spread_indices(history.pulses, count)
    total, sampled = np.zeros(history.length, complex), []
    for piece in job.pieces:
        pulses = history.read(piece.start, piece.stop)
        total += to_host(pulses.sum(axis=0, dtype=complex))
        in_piece = chosen[(chosen >= piece.start) & (chosen < piece.stop)] - piece.start
        if len(in_piece):
            sampled.append(to_host(pulses[in_piece]).astype(np.complex64))
    return total / history.pulses, np.concatenate(sampled)


def _over_stretches(powers: np.ndarray) -> np.ndarray:
    """A running mean along the path, over the pulses of one stretch."""
    return uniform_filter1d(powers, max(len(powers) // _STRETCHES, 2), axis=0)


def _quiet_mean_less_mean(pulses: np.ndarray) -> np.ndarray:
    """The mean of the quiet stretches, which hold least of the scene, less that of all."""
    power = _over_stretches(np.mean(np.abs(pulses) ** 2, axis=1, dtype=float))
    weights = 1 / (power + _QUIETEST * power.mean() + TINY_FLOAT64)
    return weights @ pulses / weights.sum() - pulses.mean(axis=0)


def _to_profiles(job: Job, pulses: np.ndarray) -> np.ndarray:
    """A bin for each sample. Hamming's window has low sidelobes, and can be divided out again."""
    if not job.compression.is_swept:
        return pulses
    return scipy.fft.ifft(pulses * taper("hamming", job.history.length).astype(np.float32))


def _without(job: Job, pulse: np.ndarray, is_left_out: np.ndarray) -> np.ndarray:
    """A pulse less what it holds at some ranges."""
    profile = np.where(is_left_out, 0, _to_profiles(job, pulse))
    if not job.compression.is_swept:
        return profile
    return scipy.fft.fft(profile) / taper("hamming", job.history.length)


def _ranges_m(job: Job) -> np.ndarray:
    """The range from the antenna of each bin of _to_profiles()."""
    compression, bins = job.compression, np.arange(job.history.length)
    first_m, swath_m = job.pulses[0, FIRST_M], compression.bins / job.pulses[0, BINS_PER_M]
    if not compression.is_swept:
        return first_m + bins * swath_m / len(bins)
    # A falling sweep turns the profile round, and so does the opposite sign of FMCW's phase.
    if compression.is_falling != isinstance(compression.waveform, Fmcw):
        bins = -bins
    into_swath_m = (bins * swath_m / len(bins) - compression.waveform.nearest_m) % swath_m
    if job.history.is_mirrored:
        fold = np.minimum if job.lies_in_near_half() else np.maximum
        into_swath_m = fold(into_swath_m, swath_m - into_swath_m)
    return first_m + into_swath_m


def _is_on_grid(job: Job, ranges_m: np.ndarray) -> np.ndarray:
    """For each range, whether any pixel's echo reaches it in any pulse."""
    positions_m, grid = job.pulses[:, POSITION], job.grid
    to_low_corner_m = np.array([grid.x[0], grid.y[0], job.whole.low_m]) - positions_m
    to_high_corner_m = np.array([grid.x[-1], grid.y[-1], job.whole.high_m]) - positions_m
    to_nearest_m = np.clip(0, to_low_corner_m, to_high_corner_m)
    to_farthest_m = np.maximum(-to_low_corner_m, to_high_corner_m)
    margin_m = _MAIN_LOBE_BINS * job.compression.resolution_m
    nearest_m = np.linalg.norm(to_nearest_m, axis=1).min() - margin_m
    farthest_m = np.linalg.norm(to_farthest_m, axis=1).max() + margin_m
    if isinstance(job.compression.waveform, MatchedFilter):  # An echo is as long as the replica.
        farthest_m += len(job.compression.waveform.replica) * (ranges_m[1] - ranges_m[0])
    return (ranges_m >= nearest_m) & (ranges_m <= farthest_m)


def _length_and_bow_m(positions_m: np.ndarray) -> tuple[float, float]:
    """A path's extent along the line that fits it best, and its greatest distance aside."""
    offsets_m = positions_m - positions_m.mean(axis=0)
    _, axes = np.linalg.eigh(offsets_m.T @ offsets_m)
    direction = axes[:, -1]
    along_m = offsets_m @ direction
    return np.ptp(along_m), np.linalg.norm(offsets_m - np.outer(along_m, direction), axis=1).max()


def _could_be_a_pixels(job: Job, ranges_m: np.ndarray) -> np.ndarray:
    """For each range, whether a scatterer on the grid could give a nearly constant echo there."""
    length_m, bow_m = _length_and_bow_m(job.pulses[:, POSITION])
    # Along a straight path the range to a point curves by 1/range. An arc of that length and bow
    # curves by 8·bow/length², and may cancel so much. What is left sets the Fresnel zone.
    path_curvature = 8 * bow_m / max(length_m, _TINY_M) ** 2
    range_curvatures = np.maximum(1 / np.maximum(ranges_m, _TINY_M) - path_curvature, 0)
    zones = length_m * np.sqrt(range_curvatures * np.mean(job.band))
    is_curved = bow_m > _STRAIGHT * length_m
    return _is_on_grid(job, ranges_m) & ((zones < _LEAST_ZONES) | is_curved)


def _echoes_that_end(
    job: Job, mean: np.ndarray, sampled: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find the ranges whose part of the mean is not there all along the path.

    Returns a mask of those, and a mask of the ones where that part is also much of the range's
    echo, as a plate's is.
    """
    constant_power = np.abs(_to_profiles(job, mean)) ** 2
    stretch_powers = _over_stretches(np.abs(_to_profiles(job, sampled)) ** 2)
    is_major = constant_power > _MAJOR * stretch_powers.mean(axis=0)
    has_a_dark_stretch = stretch_powers.min(axis=0) < _DARK**2 * constant_power
    return (
        _whole_echoes(constant_power, has_a_dark_stretch | ~is_major),
        _whole_echoes(constant_power, has_a_dark_stretch & is_major),
    )


def _whole_echoes(power: np.ndarray, is_chosen: np.ndarray) -> np.ndarray:
    """Redraw a mask of ranges, so that each follows the highest peak in whose main lobe it lies."""
    peaks = np.where(power == maximum_filter1d(power, 3, mode="wrap"), power, 0)
    chosen = maximum_filter1d(np.where(is_chosen, peaks, 0), _MAIN_LOBE_BINS, mode="wrap")
    others = maximum_filter1d(np.where(is_chosen, 0, peaks), _MAIN_LOBE_BINS, mode="wrap")
    return chosen > others
