"""How finely a volume must be sampled in depth, so that no target hides between two depths."""

import numpy as np

from widelane.radar.common.frequencies import LIGHT_MPS

# What a target may lose halfway between two depths: on the axis at the distance, and on the axis
# at half the distance, where it sees the same angles as one in a corner at the distance.
_LOSS_DB, _NEAR_LOSS_DB = 1.0, 2.0
_MOST_POINTS = 64  # along each axis, which is plenty for a standard deviation


def depth_step_m(
    x_m: np.ndarray, y_m: np.ndarray, frequencies_hz: np.ndarray, distance_m: float
) -> float:
    """The coarsest step that will do, for points at `x_m` and `y_m` from its middle.

    A target's response in depth is the transform of the depth wavenumbers k·cos θ that it is seen
    with. The band spreads them, and so do the aperture's angles, which set the depth of focus.
    """
    x_m = np.linspace(x_m[0], x_m[-1], min(len(x_m), _MOST_POINTS))
    y_m = np.linspace(y_m[0], y_m[-1], min(len(y_m), _MOST_POINTS))
    wavenumbers = 2 * frequencies_hz / LIGHT_MPS
    steps_m = []
    for depth_m, loss_db in (distance_m, _LOSS_DB), (distance_m / 2, _NEAR_LOSS_DB):
        cosines = depth_m / np.sqrt(np.add.outer(x_m**2, y_m**2) + depth_m**2)
        variance = wavenumbers.var() * np.mean(cosines**2) + wavenumbers.mean() ** 2 * cosines.var()
        # At d from its peak the response is 1 − (2πσd)²/2 or more, where σ² is that variance.
        offset_m = np.sqrt(2 * (1 - 10 ** (-loss_db / 20)) / variance) / (2 * np.pi)
        steps_m.append(2 * offset_m)
    return float(min(steps_m))
