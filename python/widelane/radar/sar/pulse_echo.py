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
from widelane.radar.common.image import RemovedEcho
from widelane.radar.common.waveform import Fmcw, MatchedFilter
from widelane.radar.common.windows import taper
from widelane.radar.mmwave.scan_view import to_host
from widelane.radar.sar.projection.job import BINS_PER_M, FIRST_M, POSITION, Job

_LEAST_PULSES = 16
_SAMPLED = 128  # pulses that are looked at one by one
_STRETCHES = 16  # of the path
_LEAST_SHARE = 0.01  # of the power, below which a constant does no harm
_OVER_CHANCE = 8.0  # times the share 1/pulses that the mean of noise has
_DARK = 0.3  # of the constant's amplitude: a stretch with no more than that lacks it
_MAJOR = 0.3  # of a range's power
# A scatterer's echo is nearly constant in its Fresnel zone only. On a rail this many zones long,
# subtracting that part leaves a stripe 1/zones² of its height, which is 24 dB down.
_LEAST_ZONES = 4.0
_STRAIGHT = 0.02  # of a rail's length: how far it may bow
_MAIN_LOBE = 5  # bins of Hamming's window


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
    """The pulse to subtract from each, and what it is unless the settings gave it."""
    kind, history = job.settings.background, job.history
    if not isinstance(kind, str) or kind == "none":
        return stated_echo(job), None
    # Deramping to a point makes that point's echo constant, and the instrument's vary.
    is_raw = np.ptp(history.reference_m) < 0.01 / job.band[1]
    if kind == "auto" and not (is_raw and history.pulses >= _LEAST_PULSES):
        return None, None
    mean, sampled = _read(job)
    power = _power(sampled)
    least = max(_LEAST_SHARE, min(_OVER_CHANCE / history.pulses, 0.25)) * power
    if kind == "auto" and not _power(mean) > least:
        return None, None
    echo, ranges_m = mean, _ranges_m(job)
    if kind == "auto":
        could_be_scene = _may_be_a_pixels(job, ranges_m)
        ends, is_plate = _echoes_that_end(job, mean, sampled)
        if not _power(_without(job, mean, could_be_scene | ends)) > least:
            return None, None
        # Leaving out a range also leaves the skirts of the instrument's echo there, so a scatterer
        # that adds little to the mean is better avoided by taking the mean where it is out of view.
        echo = _without(job, mean + _where_quiet(sampled - mean), could_be_scene | is_plate)
    range_m = float(ranges_m[np.abs(_to_profiles(job, echo)).argmax()])
    return echo, RemovedEcho.of(_power(echo), _power(sampled - echo), range_m)


def _power(samples: np.ndarray) -> float:
    return float(np.mean(np.abs(samples) ** 2, dtype=float))


def _read(job: Job) -> tuple[np.ndarray, np.ndarray]:
    """The mean pulse, and pulses from all along the path."""
    history, total, sampled = job.history, np.zeros(job.history.length, complex), []
    count = min(_SAMPLED, max(job.pieces[0].stop, _STRETCHES), history.pulses)
    chosen = np.linspace(0, history.pulses - 1, count).round().astype(int)
    for piece in job.pieces:
        pulses = history.read(piece.start, piece.stop)
        total += to_host(pulses.sum(axis=0, dtype=complex))
        own = chosen[(chosen >= piece.start) & (chosen < piece.stop)] - piece.start
        if len(own):
            sampled.append(to_host(pulses[own]).astype(np.complex64))
    return total / history.pulses, np.concatenate(sampled)


def _where_quiet(pulses: np.ndarray) -> np.ndarray:
    """The mean of the quiet stretches, which hold least of the scene, less that of all."""
    power = np.mean(np.abs(pulses) ** 2, axis=1, dtype=float)
    power = uniform_filter1d(power, max(len(pulses) // _STRETCHES, 2))
    weights = 1 / (power + 1e-6 * power.mean() + 1e-300)
    return weights @ pulses / weights.sum() - pulses.mean(axis=0)


def _to_profiles(job: Job, pulses: np.ndarray) -> np.ndarray:
    """A bin for each sample. Hamming's window has low sidelobes, and can be divided out again."""
    if not job.compression.is_swept:
        return pulses
    return scipy.fft.ifft(pulses * taper("hamming", job.history.length).astype(np.float32))


def _without(job: Job, pulse: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """A pulse less what it holds at the `ranges` that are true."""
    profile = np.where(ranges, 0, _to_profiles(job, pulse))
    if not job.compression.is_swept:
        return profile
    return scipy.fft.fft(profile) / taper("hamming", job.history.length)


def _ranges_m(job: Job) -> np.ndarray:
    """From the antenna, of each bin of _to_profiles()."""
    plan, bins = job.compression, np.arange(job.history.length)
    first_m, swath_m = job.pulses[0, FIRST_M], plan.bins / job.pulses[0, BINS_PER_M]
    if not plan.is_swept:
        return first_m + bins * swath_m / len(bins)
    if plan.reversed != isinstance(plan.waveform, Fmcw):
        bins = -bins
    beyond_m = (bins * swath_m / len(bins) - plan.waveform.nearest_m) % swath_m
    if job.history.is_mirrored:
        fold = np.minimum if job.lies_in_near_half() else np.maximum
        beyond_m = fold(beyond_m, swath_m - beyond_m)
    return first_m + beyond_m


def _may_be_a_pixels(job: Job, ranges_m: np.ndarray) -> np.ndarray:
    """For each range, whether a scatterer on the grid could give a nearly constant echo there."""
    positions_m, grid = job.pulses[:, POSITION], job.grid
    low = np.array([grid.x[0], grid.y[0], job.whole.low_m]) - positions_m
    high = np.array([grid.x[-1], grid.y[-1], job.whole.high_m]) - positions_m
    margin_m = _MAIN_LOBE * job.compression.resolution_m
    nearest_m = np.linalg.norm(np.clip(0, low, high), axis=1).min() - margin_m
    farthest_m = np.linalg.norm(np.maximum(-low, high), axis=1).max() + margin_m
    if isinstance(job.compression.waveform, MatchedFilter):  # an echo is as long as the replica
        farthest_m += len(job.compression.waveform.replica) * (ranges_m[1] - ranges_m[0])
    on_grid = (ranges_m >= nearest_m) & (ranges_m <= farthest_m)
    offsets_m = positions_m - positions_m.mean(axis=0)
    along = np.linalg.eigh(offsets_m.T @ offsets_m)[1][:, -1]
    length_m = np.ptp(offsets_m @ along)
    bow_m = np.linalg.norm(offsets_m - np.outer(offsets_m @ along, along), axis=1).max()
    # No point is as far from a path's middle as from its ends, if it is nearer than the centre of
    # the path's curve. The range's bend is what is left, and sets the Fresnel zone.
    bends = 1 / np.maximum(ranges_m, 1e-9) - 8 * bow_m / max(length_m, 1e-9) ** 2
    zones = length_m * np.sqrt(np.maximum(bends, 0) * np.mean(job.band))
    return on_grid & ((zones < _LEAST_ZONES) | (bow_m > _STRAIGHT * length_m))


def _echoes_that_end(job: Job, mean: np.ndarray, sampled: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each range, whether its part of the mean is not there all along the path; and whether it
    is also much of that range's echo, as a plate's is."""
    constant, profiles = np.abs(_to_profiles(job, mean)) ** 2, _to_profiles(job, sampled)
    power = uniform_filter1d(np.abs(profiles) ** 2, max(len(profiles) // _STRETCHES, 2), axis=0)
    is_major = constant > _MAJOR * power.mean(axis=0)
    ends = (power.min(axis=0) < _DARK**2 * constant) | ~is_major
    return _whole_echoes(constant, ends), _whole_echoes(constant, ends & is_major)


def _whole_echoes(power: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Each range follows the highest peak in whose main lobe it lies."""
    peaks = np.where(power == maximum_filter1d(power, 3, mode="wrap"), power, 0)
    inside, outside = (
        maximum_filter1d(np.where(part, peaks, 0), _MAIN_LOBE, mode="wrap")
        for part in (chosen, ~chosen)
    )
    return inside > outside
