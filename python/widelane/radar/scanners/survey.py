"""What sweeps that were taken anywhere tell about themselves: their sign, leakage and depths."""

import numpy as np
from scipy.spatial import KDTree

from widelane.radar.common.findings import RemovedEcho
from widelane.radar.common.frequencies import LIGHT_MPS
from widelane.radar.common.values import spread_indices
from widelane.radar.common.windows import taper
from widelane.radar.mmwave.sign import is_conjugate, sharpness

_SAMPLED_SWEEPS = 256
_LEAST_SHARE = 0.04  # of the power, below which a constant does no harm
_LEAST_UNRESOLVED_SHARE = 0.5  # where it may be the scene's, whose own mean is seldom so much
_SCENE_CELLS = 1.5  # range cells that half the distance must span, to tell the scene from leakage
_OVER_SIDELOBES = 1e-3  # those of Hamming's window are 43 dB down
_ECHO_DB = 25  # below the strongest, down to which the default depths take in echoes
_MOST_CELLS = 512  # along each side of the grid on which the sign is tried


def find_sign(
    values: np.ndarray, middles_m: np.ndarray, frequency_hz: float, distance_m: float
) -> bool | None:
    """Whether one frequency's values are conjugate. They are tried on an even grid."""
    wavenumber = 2 * frequency_hz / LIGHT_MPS
    across_m = middles_m[:, :2] - middles_m[:, :2].min(axis=0)
    spacing_m = (across_m.max(axis=0).prod() / len(values)) ** 0.5
    step_m = max(spacing_m, 1 / (2 * wavenumber), across_m.max() / (_MOST_CELLS - 1))
    sides_m = [np.arange(0, reach_m + step_m / 2, step_m) for reach_m in across_m.max(axis=0)]
    _, nearest = KDTree(across_m).query(np.stack(np.meshgrid(*sides_m, indexing="ij"), axis=-1))
    turns = np.exp(-2j * np.pi * wavenumber * (middles_m[:, 2] - middles_m[:, 2].mean()))
    results = []
    for own in (values, values.conj()):
        plane = (own * turns)[nearest]
        results.append(sharpness(plane, (step_m, step_m), wavenumber, distance_m)[0])
    return is_conjugate(results[0], results[1], len(values))


def _steering(frequencies_hz: np.ndarray, ranges_m: np.ndarray) -> np.ndarray:
    """The echo of each range, as [frequency, range]."""
    return np.exp(-4j * np.pi / LIGHT_MPS * np.outer(frequencies_hz, ranges_m))


def _cell_m(frequencies_hz: np.ndarray) -> float:
    return LIGHT_MPS / (2 * np.ptp(frequencies_hz)) if len(frequencies_hz) > 1 else np.inf


def own_echoes(scan: np.ndarray, frequencies_hz: np.ndarray, distance_m: float) -> np.ndarray:
    """The leakage [channel, frequency] in a scan [stop, channel, frequency], or zeros.

    It is each channel's mean sweep, less what may be a flat object's echo, if the band can tell.
    """
    means = scan.mean(axis=0, dtype=complex)
    cell_m, count = _cell_m(frequencies_hz), len(frequencies_hz)
    period_m, reach_m = cell_m * (count - 1), distance_m / 2
    least_share = _LEAST_UNRESOLVED_SHARE
    if _SCENE_CELLS * cell_m < reach_m < period_m / 3:
        least_share = _LEAST_SHARE
        window = taper("hamming", count)
        ranges_m = np.arange(count) * period_m / count
        echoes = _steering(frequencies_hz, ranges_m)
        profiles = (means * window) @ echoes.conj() / count
        is_scene = (ranges_m - distance_m + reach_m) % period_m < 2 * reach_m
        power = np.sum(np.abs(profiles) ** 2, axis=0)
        is_peak = (power > np.roll(power, 1)) & (power >= np.roll(power, -1))
        # Without a peak of its own there, the scene has only the leakage's skirt, which must go.
        if (is_scene & is_peak & (power > _OVER_SIDELOBES * power.max())).any():
            means = np.where(is_scene, 0, profiles) @ echoes.T / window
    some = scan[spread_indices(len(scan), _SAMPLED_SWEEPS)]
    is_harmful = np.mean(np.abs(means) ** 2) > least_share * np.mean(np.abs(some) ** 2)
    return means if is_harmful and len(scan) > 1 else 0 * means


def describe_echoes(echoes: np.ndarray, rest: np.ndarray) -> RemovedEcho | None:
    if not echoes.any():
        return None
    some = rest[spread_indices(len(rest), _SAMPLED_SWEEPS)]
    return RemovedEcho.of(np.mean(np.abs(echoes) ** 2), np.mean(np.abs(some) ** 2), None)


def echo_span_m(
    sweeps: np.ndarray, frequencies_hz: np.ndarray, ranges_m: np.ndarray
) -> tuple[float, float]:
    """The nearest and the farthest of those ranges from which there are echoes."""
    chosen = np.random.default_rng(0).integers(0, len(sweeps), _SAMPLED_SWEEPS)
    window = taper("hann", len(frequencies_hz))
    profiles = (sweeps[chosen] * window) @ _steering(frequencies_hz, ranges_m).conj()
    power = np.mean(np.abs(profiles) ** 2, axis=0)
    loud_m = ranges_m[power >= power.max() * 10 ** (-_ECHO_DB / 10)]
    return loud_m[0], loud_m[-1]
