"""Measures the noise on each carrier, and the modulation error, from the demapper's sums."""

from dataclasses import dataclass

import numpy as np

from widelane.dvbt.standard.frame import PILOT_PHASES, PILOT_SPACING, Frame
from widelane.dvbt.symbols.cells import Demapped

_SMOOTHED_PILOTS = 9  # neighbours over which the pilots' noise is averaged
# The estimates scatter, and that alone should not weigh one carrier against another. So a carrier
# counts as noisier than the median only where they exceed it by these factors. One carrier's data
# scatters more than nine pilots do.
_PILOT_MARGIN = 1.3
_DATA_MARGIN = 2
_LEAST_NOISE = 3e-4  # 35 dB under the signal, far below where any constellation makes errors


@dataclass(frozen=True)
class Quality:
    """Powers over the channel's mean power.

    Attributes:
        noise: The noise and interference on each carrier.
        response: The channel's power on each carrier.
        data_error: The data cells' mean squared distance from the nearest constellation point.
    """

    noise: np.ndarray
    response: np.ndarray
    data_error: float


def measure_quality(
    frame: Frame, demapped: Demapped, *, pilot_phase: int, constellation_is_known: bool
) -> Quality:
    """Pilots show noise truly but only near themselves; data shows a narrow interferer anywhere.

    Args:
        frame: The symbols' carriers.
        demapped: A batch of at least four symbols.
        pilot_phase: That of its first symbol.
        constellation_is_known: If it is not, the data's errors say nothing of the noise.
    """
    rows = len(demapped.soft_bits)
    response = demapped.power_sums.sum(axis=0)
    power = float(response.mean()) / rows
    errors = demapped.error_sums / power
    rows_of_phase = np.bincount((pilot_phase + np.arange(rows)) % PILOT_PHASES).astype(np.float32)

    pilot_noise = _smoothed_pilot_noise(frame, errors, rows_of_phase)
    # Each carrier takes the value of the nearest pilot.
    nearest_pilot_noise = pilot_noise.repeat(PILOT_SPACING)[1:-1]
    floor = max(_median(pilot_noise), _LEAST_NOISE)
    noise = np.maximum(nearest_pilot_noise / _PILOT_MARGIN, floor)
    if constellation_is_known:
        noise = np.maximum(noise, errors.sum(axis=0) / rows / _DATA_MARGIN)
    return Quality(
        noise=noise,
        response=response / (power * rows),
        data_error=float((errors * frame.is_data).sum()) / (rows * frame.cells),
    )


def _smoothed_pilot_noise(
    frame: Frame, errors: np.ndarray, rows_of_phase: np.ndarray
) -> np.ndarray:
    """The scattered pilots' mean squared error, on every third carrier."""
    carriers = np.arange(0, frame.carriers, PILOT_SPACING)
    phases = np.arange(len(carriers)) % PILOT_PHASES
    noise = errors[phases, carriers] / rows_of_phase[phases]
    padded = np.pad(noise, _SMOOTHED_PILOTS // 2, "reflect")
    return np.convolve(padded, np.full(_SMOOTHED_PILOTS, 1 / _SMOOTHED_PILOTS), "valid")


def _median(values: np.ndarray) -> float:
    """The middle value of an odd count, for less work than np.median does."""
    middle = len(values) // 2
    return float(np.partition(values, middle)[middle])
