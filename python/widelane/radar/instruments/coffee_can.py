"""A sound card's recording of an FMCW radar: the beat, and a square wave that marks the ramps."""

import warnings
from pathlib import Path

import numpy as np
import scipy.io.wavfile
from scipy.ndimage import map_coordinates
from scipy.signal import find_peaks

from widelane.errors import InputError
from widelane.radar.common.files import reading
from widelane.radar.instruments.sweeps import Sweeps

_EDGE_SAMPLES = 4  # over which a sound card spreads a step
_EDGE_PERCENTILE = 99.95  # of all changes: it lies among the edges even of a sync that is often off
_LEAST_RAMP_SAMPLES = 32
_RAMP_TOLERANCE = 0.03  # of its usual length
_PAUSE_RAMPS = 8  # without sync, which shows that the radar has been moved


def _changes(channel: np.ndarray) -> np.ndarray:
    """The input is coupled by a capacitor, so a square wave droops and only its steps are sure."""
    values = channel.astype(np.float32)
    return values[_EDGE_SAMPLES:] - values[:-_EDGE_SAMPLES]


def _edge_contrast(changes: np.ndarray) -> float:
    return np.percentile(np.abs(changes), _EDGE_PERCENTILE) / (np.abs(changes).mean() + 1e-30)


def _edges(changes: np.ndarray) -> np.ndarray:
    """The places of the steps upward, to a fraction of a sample."""
    least = np.percentile(np.abs(changes), _EDGE_PERCENTILE) / 2
    peaks, _ = find_peaks(changes, height=least, distance=_LEAST_RAMP_SAMPLES)
    around = np.add.outer(peaks, np.arange(-_EDGE_SAMPLES, _EDGE_SAMPLES + 1))
    weights = np.maximum(changes.take(around, mode="clip"), 0)
    return (weights * around).sum(axis=1) / weights.sum(axis=1) + _EDGE_SAMPLES / 2


def _ramps(changes: np.ndarray) -> tuple[np.ndarray, float]:
    """Where each whole high half of the sync starts, and how many samples one lasts."""
    ups, downs = _edges(changes), _edges(-changes)
    ups = ups[ups < downs.max(initial=0)]
    lengths = downs[np.searchsorted(downs, ups)] - ups
    usual = float(np.median(lengths)) if len(lengths) else 0.0
    is_whole = np.abs(lengths - usual) < _RAMP_TOLERANCE * usual
    if usual < _LEAST_RAMP_SAMPLES or is_whole.mean() < 0.5:
        raise InputError("neither of its channels has a square wave that marks the ramps")
    return ups[is_whole], float(lengths[is_whole].mean())


def read_coffee_can(path: Path, *, is_moving: bool) -> Sweeps:
    """Each ramp is a sweep if the radar moves. Otherwise each burst of sync gives one: its mean."""
    with reading(path), warnings.catch_warnings():
        warnings.simplefilter("ignore", scipy.io.wavfile.WavFileWarning)  # of chunks it passes over
        rate_hz, sound = scipy.io.wavfile.read(path)
        if sound.ndim != 2 or sound.shape[1] != 2 or len(sound) < _LEAST_RAMP_SAMPLES:
            raise InputError("it must have two channels, the sync and the beat")
        changes = [_changes(channel) for channel in sound.T]
        sync = int(np.argmax([_edge_contrast(each) for each in changes]))
        starts, length = _ramps(changes[sync])
    # The samples are spaced to end with the ramp, so that the last has its last frequency.
    in_ramp = np.linspace(0, length, round(length) + 1)
    beat = sound[:, 1 - sync].astype(np.float32)
    ramps = map_coordinates(beat - beat.mean(), [np.add.outer(starts, in_ramp)], mode="nearest")
    times_s = (starts + length / 2) / rate_hz
    firsts = np.flatnonzero(np.diff(starts, prepend=-np.inf) > _PAUSE_RAMPS * length)
    if not is_moving and len(firsts) > 1:
        ramps = np.array([burst.mean(axis=0) for burst in np.split(ramps, firsts[1:])])
        times_s = times_s[firsts]
    return Sweeps(ramps[:, None], None, rate_hz / in_ramp[1], times_s, may_be_reversed=True)
