"""Where wavefronts come from, by recursively projected MUSIC."""

import numpy as np

from widelane.array.geometry import LIGHT_MPS, steering_vectors
from widelane.array.subspace import Subspaces

_COARSEST_DEG, _FINEST_DEG = 4.0, 0.75
_BELOW_HORIZON_DEG = 30.0  # for an array with height; a level one cannot tell below from above
_LEAST_FIT = 0.9
_LEAST_SHARPNESS = 0.1
_ZOOMS = 6


class DirectionFinder:
    """For ideal elements at `positions_m`. A line, or a span of many wavelengths, finds nothing."""

    def __init__(self, positions_m: np.ndarray, *, carrier_hz: float) -> None:
        self._positions_m, self._carrier_hz = positions_m, carrier_hz
        wavelengths = (positions_m - positions_m.mean(axis=0)) * (carrier_hz / LIGHT_MPS)
        radius = max(np.linalg.norm(wavelengths, axis=1).max(), 1e-3)
        self._step_deg = min(_COARSEST_DEG, np.degrees(1 / (8 * radius)))
        self._lowest_deg = -_BELOW_HORIZON_DEG * (np.ptp(wavelengths[:, 2]) > 0.05)
        self._able = self._step_deg >= _FINEST_DEG and np.linalg.matrix_rank(wavelengths, 0.05) > 1
        if self._able:
            step = float(self._step_deg)
            axes = np.arange(0, 360, step), np.arange(float(self._lowest_deg), 90, step)
            self._grid = np.reshape(np.meshgrid(*axes), (2, -1)).T
            self._grid_vectors = self._vectors(self._grid)

    def find(self, space: Subspaces, count: int, gains: np.ndarray) -> list[tuple[float, ...]]:
        """Azimuth, elevation and J/N in dB of the `count` strongest; none unless all fit."""
        if not self._able or not 0 < count <= len(space.live) - 2:
            return []
        gains = space.equalised(gains)
        places, columns = [], np.empty((len(gains), 0), complex)
        for found in range(count):
            rest = np.eye(len(gains)) - columns @ np.linalg.pinv(columns)
            basis = np.linalg.svd(rest @ space.vectors[:, :count])[0][:, : count - found]
            place, fit = self._peak(space.live, rest * gains, basis)
            if fit < _LEAST_FIT:
                return []
            places.append(place)
            columns = np.column_stack([columns, self._vectors(place)[space.live] * gains])
        if not all(self._is_distinct(space.live, columns, column) for column in columns.T):
            return []
        unmix = np.linalg.pinv(columns / np.sqrt(np.mean(np.abs(gains) ** 2)))
        excess = space.scaled / space.noise - np.eye(len(gains))
        powers = np.maximum((unmix @ excess @ unmix.conj().T).diagonal().real, 1e-3)
        return [(az % 360, el, db) for (az, el), db in zip(places, 10 * np.log10(powers))]

    def _is_distinct(self, live: np.ndarray, columns: np.ndarray, own: np.ndarray) -> bool:
        """False if the others could make up for moving it, as is common with a square."""
        moves = 1j * self._positions_m[live, :2] * own[:, None]

        def sharpness(span: np.ndarray) -> float:
            seen = moves - span @ np.linalg.pinv(span) @ moves
            return np.linalg.svd(np.vstack([seen.real, seen.imag]), compute_uv=False)[-1]

        return sharpness(columns) >= _LEAST_SHARPNESS * sharpness(own[:, None])

    def _peak(
        self, live: np.ndarray, project: np.ndarray, basis: np.ndarray
    ) -> tuple[np.ndarray, float]:
        places, vectors = self._grid, self._grid_vectors
        offsets = np.reshape(np.meshgrid(*[np.linspace(-1.5, 1.5, 7)] * 2), (2, -1)).T
        for zoom in range(_ZOOMS):
            projected = vectors[:, live] @ project.T
            power = np.sum(np.abs(projected) ** 2, axis=1)
            fits = np.sum(np.abs(projected @ basis.conj()) ** 2, axis=1) / (
                power + 1e-6 * power.max()
            )
            best = places[fits.argmax()]
            places = best + offsets * (self._step_deg / 2**zoom)
            places[:, 1] = np.clip(places[:, 1], self._lowest_deg, 90)
            vectors = self._vectors(places)
        return best, float(fits.max())

    def _vectors(self, places_deg: np.ndarray) -> np.ndarray:
        return steering_vectors(self._positions_m, *places_deg.T, carrier_hz=self._carrier_hz)
