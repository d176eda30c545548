"""Tapers that trade resolution for lower sidelobes."""

import numpy as np

from widelane.errors import check_choice

# Sums of cosines. Taylor's has four nearly level sidelobes at −35 dB.
_TERMS = {
    "none": [1.0],
    "taylor": [1.0, 0.683795, -0.029993, 0.007458],
    "hamming": [1.0, 0.46 / 0.54],
    "hann": [1.0, 1.0],
    "blackman": [1.0, 0.5 / 0.42, 0.08 / 0.42],
}
WINDOWS = tuple(_TERMS)


def taper_at(name: str, places: np.ndarray) -> np.ndarray:
    """Over places from −1/2 to 1/2. The mean is 1, so a point target keeps its height."""
    terms = _TERMS[check_choice("the window", name, WINDOWS)]
    inside = np.clip(places, -0.5, 0.5)
    return sum(term * np.cos(2 * np.pi * order * inside) for order, term in enumerate(terms))


def taper(name: str, count: int) -> np.ndarray:
    return taper_at(name, (np.arange(count) + 0.5) / count - 0.5) if count > 2 else np.ones(count)
