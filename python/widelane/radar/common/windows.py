"""Tapers that trade resolution for lower sidelobes."""

import numpy as np

from widelane.settings.radar import WINDOW

# Each window is a sum of cosines, with its usual weights divided by the first. The mean is then 1,
# so a point target keeps its height. Taylor's has four nearly level sidelobes at −35 dB.
_COSINE_WEIGHTS = {
    "none": [1.0],
    "taylor": [1.0, 0.683795, -0.029993, 0.007458],
    "hamming": [1.0, 0.46 / 0.54],
    "hann": [1.0, 1.0],
    "blackman": [1.0, 0.5 / 0.42, 0.08 / 0.42],
}


def taper_at(name: str, places: np.ndarray) -> np.ndarray:
    """A window's value at places from −1/2 to 1/2. Beyond those, it keeps its value at the edge."""
    weights = _COSINE_WEIGHTS[WINDOW.check(name)]
    inside = np.clip(places, -0.5, 0.5)
    return sum(weight * np.cos(2 * np.pi * order * inside) for order, weight in enumerate(weights))


def taper(name: str, count: int) -> np.ndarray:
    """A window of `count` samples. One or two samples have nothing to taper."""
    if count <= 2:
        return np.ones(count)
    return taper_at(name, (np.arange(count) + 0.5) / count - 0.5)
