"""Tells a channel that may hold another satellite's cross-correlation rather than its own signal.

Two codes' product repeats every period, so a strong satellite shows in the other's channel as lines
a whole number of code rates from its own Doppler, at least 21 dB down.
"""

import numpy as np
from numpy.typing import ArrayLike

from widelane.gnss.signals.signal import SLICE_S

_WEAKER_DB = 18.0  # than the satellite that it would be a ghost of
_PHASE_LOCK_HZ, _FREQUENCY_LOCK_HZ = 5.0, 50.0  # how near to a line it has to be


def may_be_ghosts(doppler_hz: ArrayLike, cn0_dbhz: ArrayLike, has_phase: ArrayLike) -> np.ndarray:
    """For each of some channels, whether it sits on a line of a much stronger one."""
    line_hz = 1 / SLICE_S
    apart_hz = (np.subtract.outer(doppler_hz, doppler_hz) + line_hz / 2) % line_hz - line_hz / 2
    near_hz = np.where(has_phase, _PHASE_LOCK_HZ, _FREQUENCY_LOCK_HZ)[:, None]
    is_much_weaker = np.subtract.outer(cn0_dbhz, cn0_dbhz) < -_WEAKER_DB
    return np.any(is_much_weaker & (np.abs(apart_hz) < near_hz), axis=1)
