"""The speed of light, and sweeps of evenly spaced frequencies."""

import numpy as np

from widelane.errors import InputError
from widelane.radar.common.values import REAL_KINDS

LIGHT_MPS = 299_792_458.0
# A frequency that is off by this share of a step turns the farthest echo by only 0.7°.
_UNEVEN_STEPS = 0.002
_FLOAT32_EPSILON = 1.2e-7


def even_steps(frequencies_hz: np.ndarray) -> tuple[float, float]:
    """The first frequency and the step of a sweep, which is refused if its steps are uneven.

    Rounding, as in a file that stores float32, is not unevenness.
    """
    given = np.asarray(frequencies_hz).ravel()
    if given.dtype.kind not in REAL_KINDS or len(given) < 2 or not np.isfinite(given).all():
        raise InputError("the frequencies must be two or more finite numbers")
    values_hz = given.astype(np.float64)
    step_hz = (values_hz[-1] - values_hz[0]) / (len(values_hz) - 1)
    off_hz = np.abs(values_hz - np.linspace(values_hz[0], values_hz[-1], len(values_hz)))
    allowed_hz = _UNEVEN_STEPS * abs(step_hz) + _FLOAT32_EPSILON * np.abs(values_hz).max()
    if off_hz.max() > allowed_hz:
        worst = int(off_hz.argmax())
        raise InputError(
            f"the frequency steps are uneven: number {worst} is {off_hz[worst]:g} Hz off"
        )
    return float(values_hz[0]), float(step_hz)
