"""Tells from two searches whether the spectrum is mirrored, and whether the tuner is off.

A satellite's code gains on the samples by the same share as its carrier does. In a mirrored
spectrum the carrier moves the other way, and a tuning error moves the carriers alone.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from widelane.gnss.acquisition.detection import Detection
from widelane.gnss.frontend.repairs import LARGEST_TUNING_ERROR_HZ
from widelane.gnss.signals.signal import Signal

_PHASE_SIGMA_CHIPS = 0.1  # of the difference of two searches' code phases
_FITS_SIGMAS = 3.0
_CLEAR_SQUARED_SIGMAS = 25.0


class Sense(NamedTuple):
    """What the codes say of the carriers, as these were searched."""

    is_mirrored: bool
    tuning_error_hz: float  # once they are the right way round; 0 unless it is clear


def judge_sense(
    pairs: Sequence[tuple[Detection, Detection]], apart_s: float, signal: Signal
) -> Sense | None:
    """From satellites that were found twice, `apart_s` apart. None if they do not tell."""
    if not pairs:
        return None
    hz_per_chip = signal.carrier_hz / signal.chip_rate_hz / apart_s
    sigma_hz = _PHASE_SIGMA_CHIPS * hz_per_chip
    carriers_hz = np.array([(first.doppler_hz + second.doppler_hz) / 2 for first, second in pairs])
    gains_chips = [
        first.code_phase_chips - second.code_phase_chips - apart_s * signal.chip_rate_hz
        for first, second in pairs
    ]
    codes_hz = hz_per_chip * np.array([math.remainder(g, signal.code_chips) for g in gains_chips])

    # Two satellites are too few to show a tuning error as well.
    errors_hz = np.stack([carriers_hz - codes_hz, -carriers_hz - codes_hz])
    common_hz = np.median(errors_hz, axis=1) if len(pairs) > 2 else np.zeros(2)
    squared_sigmas = ((errors_hz - common_hz[:, None]) / sigma_hz) ** 2
    upright, mirrored = np.minimum(squared_sigmas, 2 * _CLEAR_SQUARED_SIGMAS).sum(axis=1)
    best = int(mirrored < upright)
    if abs(upright - mirrored) < _CLEAR_SQUARED_SIGMAS:
        return None
    if np.median(squared_sigmas[best]) > _FITS_SIGMAS**2:
        return None
    error_hz = float(common_hz[best])
    if abs(error_hz) > LARGEST_TUNING_ERROR_HZ:  # samples were dropped between the searches
        error_hz = 0.0
    return Sense(bool(best), error_hz if abs(error_hz) > _FITS_SIGMAS * sigma_hz else 0.0)
