"""What both simulators put into a scene: point targets and noise."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from widelane.errors import InputError
from widelane.radar.common.spans import FARTHEST_M


@dataclass(frozen=True)
class Target:
    """A point scatterer in a simulated scene.

    Attributes:
        x_m: Its x coordinate.
        y_m: Its y coordinate.
        z_m: Its height for SAR, or its distance from the aperture for a near-field scan.
        amplitude: The size of its echo in each sample.
    """

    x_m: float
    y_m: float
    z_m: float
    amplitude: float = 1.0


def targets_from(rows: Sequence[Target | Sequence[float]]) -> list[Target]:
    """Checked targets, from rows of x, y, z and perhaps an amplitude."""
    try:
        targets = [row if isinstance(row, Target) else Target(*map(float, row)) for row in rows]
    except (TypeError, ValueError):
        raise InputError("a target must be x, y, z in metres, and perhaps an amplitude") from None
    if not all(abs(value) < FARTHEST_M for target in targets for value in astuple(target)):
        raise InputError("a target has a value that is not finite")
    return targets


def complex_noise(seed: Sequence[int], shape: tuple[int, ...], rms: float) -> np.ndarray:
    """White Gaussian noise. Each part of a scene has its own seed, and can be made alone."""
    pairs = np.random.default_rng(seed).normal(size=(*shape, 2))
    return pairs.view(complex)[..., 0] * (rms * 0.5**0.5)
