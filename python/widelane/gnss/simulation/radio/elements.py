"""The array's elements as real ones are: each has its own pattern, and hears its neighbours."""

import math

import numpy as np
from numpy.typing import ArrayLike

from widelane.array.geometry import LIGHT_MPS, arrival_delays_s

# A pattern's ripple is the sum of a few waves over the sky, such as reflections from the edges of
# a ground plane and from the mount make. Each comes from a point this far from the element.
_REFLECTIONS = 4
_REFLECTOR_WAVELENGTHS = 0.3, 0.7
_NEPERS_PER_DB = math.log(10) / 20
# Elements closer than this couple no more strongly, since the law of 1 / distance fails there.
_CLOSEST_WAVELENGTHS = 0.25
_SURVEY_STEP_DEG = 10  # between the directions in which the highest gain is sought


class Elements:
    """The complex gain of each element for a plane wave, in the array's own frame.

    Args:
        positions_m: [element, east north up].
        carrier_hz: The wave's frequency.
        ripple_db: The RMS by which a pattern's gain varies over the sky. Its phase varies by as
            many radians as that is nepers.
        coupling_db: What an element picks up from another half a wavelength away, or None.
        rng: Chooses the patterns.
    """

    def __init__(
        self,
        *,
        positions_m: np.ndarray,
        carrier_hz: float,
        ripple_db: float,
        coupling_db: float | None,
        rng: np.random.Generator,
    ) -> None:
        self.positions_m, self.carrier_hz = positions_m, carrier_hz
        wavelength_m, count = LIGHT_MPS / carrier_hz, len(positions_m) * _REFLECTIONS
        directions = rng.standard_normal((count, 3))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        distances_m = wavelength_m * rng.uniform(*_REFLECTOR_WAVELENGTHS, (count, 1))
        self._reflectors_m = distances_m * directions
        size = ripple_db * _NEPERS_PER_DB * math.sqrt(2 / _REFLECTIONS)
        self._reflections = size * np.exp(2j * np.pi * rng.random(count))
        self._coupling = None
        if coupling_db is not None:
            self._coupling = _coupling_matrix(positions_m / wavelength_m, coupling_db)

    def gains(self, azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> np.ndarray:
        """[..., element], against an ideal element at the origin."""
        gains = self._phases(self.positions_m, azimuth_deg, elevation_deg)
        if self._reflections.any():
            waves = self._reflections * self._phases(self._reflectors_m, azimuth_deg, elevation_deg)
            gains *= np.exp(waves.reshape(*gains.shape, _REFLECTIONS).sum(axis=-1))
        return gains if self._coupling is None else gains @ self._coupling

    def highest_gain(self) -> float:
        """About the largest amplitude that any element gives a wave from any direction."""
        if self._coupling is None and not self._reflections.any():
            return 1.0
        azimuths_deg = np.arange(0, 360, _SURVEY_STEP_DEG)
        elevations_deg = np.arange(-90, 91, _SURVEY_STEP_DEG)[:, None]
        return float(np.abs(self.gains(azimuths_deg, elevations_deg)).max())

    def _phases(self, places_m: np.ndarray, *direction_deg: ArrayLike) -> np.ndarray:
        return np.exp(-2j * np.pi * self.carrier_hz * arrival_delays_s(places_m, *direction_deg))


def _coupling_matrix(positions_wavelengths: np.ndarray, coupling_db: float) -> np.ndarray:
    """Each element radiates some of what it receives again, as a spherical wave."""
    apart = np.linalg.norm(positions_wavelengths[:, None] - positions_wavelengths, axis=-1)
    sizes = 10 ** (coupling_db / 20) * 0.5 / np.maximum(apart, _CLOSEST_WAVELENGTHS)
    matrix = sizes * np.exp(-2j * np.pi * apart)
    np.fill_diagonal(matrix, 1)
    return matrix
