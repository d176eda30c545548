"""Finds where wavefronts come from, by recursively applied and projected (RAP) MUSIC.

The direction whose steering vector lies most nearly in the signal subspace is found first. It is
projected out of both the subspace and the steering vectors, and the search is repeated.
"""

import numpy as np

from widelane.array.geometry import LIGHT_MPS, steering_vectors
from widelane.array.subspace import Subspaces

# One step of the grid moves the outermost element's phase by at most 1/8 cycle, so that no peak
# falls between its points. An array that needs a finer grid than the finest is not searched.
_STEPS_PER_CYCLE = 8
_COARSEST_STEP_DEG = 4.0
_FINEST_STEP_DEG = 0.75
# The grid's best point is refined on 7 x 7 points within 1.5 steps, halving the step each time.
_SEARCH_ROUNDS = 6
_REFINING_STEPS = np.linspace(-1.5, 1.5, 7)
# An array with height is searched this far below the horizon. A level one cannot tell below from
# above.
_BELOW_HORIZON_DEG = 30.0
# An extent of less than this counts as none, in deciding whether an array is level or a line.
_NEGLIGIBLE_WAVELENGTHS = 0.05
_LEAST_RADIUS_WAVELENGTHS = 1e-3  # keeps a single element from dividing by zero
# These two are empirical. The first is the share of a steering vector's power that must lie in the
# signal subspace, and the second is explained in _is_unambiguous().
_LEAST_FIT = 0.9
_LEAST_SHARPNESS = 0.1
# A direction that has been projected out has no power left. This floor, against the strongest
# direction's power, gives it a fit of 0 in place of 0 / 0.
_POWER_FLOOR = 1e-6
_LEAST_JN = 1e-3  # -30 dB, where noise makes the estimate negative


def _all_pairs(azimuths_deg: np.ndarray, elevations_deg: np.ndarray) -> np.ndarray:
    """[direction, azimuth and elevation]."""
    return np.reshape(np.meshgrid(azimuths_deg, elevations_deg), (2, -1)).T


class DirectionFinder:
    """Locates jammers with a calibrated array of ideal elements.

    It finds nothing if the elements lie on a line, or span many wavelengths.

    Args:
        positions_m: [element, east north up].
        carrier_hz: The frequency of the wavefronts.
    """

    def __init__(self, positions_m: np.ndarray, *, carrier_hz: float) -> None:
        self._positions_m = positions_m
        self._carrier_hz = carrier_hz
        wavelengths = (positions_m - positions_m.mean(axis=0)) * (carrier_hz / LIGHT_MPS)
        radius = max(np.linalg.norm(wavelengths, axis=1).max(), _LEAST_RADIUS_WAVELENGTHS)
        self._step_deg = float(min(_COARSEST_STEP_DEG, np.degrees(1 / (_STEPS_PER_CYCLE * radius))))
        has_height = np.ptp(wavelengths[:, 2]) > _NEGLIGIBLE_WAVELENGTHS
        self._lowest_deg = -_BELOW_HORIZON_DEG if has_height else 0.0
        is_line = np.linalg.matrix_rank(wavelengths, _NEGLIGIBLE_WAVELENGTHS) <= 1
        self._can_search = self._step_deg >= _FINEST_STEP_DEG and not is_line
        if self._can_search:
            self._grid_deg = _all_pairs(
                np.arange(0, 360, self._step_deg), np.arange(self._lowest_deg, 90, self._step_deg)
            )
            self._grid_vectors = self._steering_vectors(self._grid_deg)

    def find(self, space: Subspaces, count: int, gains: np.ndarray) -> list[tuple[float, ...]]:
        """Each wavefront's azimuth and elevation in degrees, and its J/N in dB.

        The list is empty unless all of them fit a direction without ambiguity.

        Args:
            space: The subspaces of the received covariance.
            count: How many of the strongest wavefronts to locate: two fewer than the live
                elements at most, since each has two angles.
            gains: The complex gain of each channel.
        """
        if not self._can_search or not 0 < count <= len(space.live) - 2:
            return []
        gains = space.equalised(gains)
        identity = np.eye(len(gains))
        directions_deg = []
        responses = np.empty((len(gains), 0), complex)  # a column for each direction found
        for found in range(count):
            without_found = identity - responses @ np.linalg.pinv(responses)
            left_vectors = np.linalg.svd(without_found @ space.vectors[:, :count])[0]
            signal_subspace = left_vectors[:, : count - found]
            direction_deg, fit = self._peak(space.live, without_found * gains, signal_subspace)
            if fit < _LEAST_FIT:
                return []
            directions_deg.append(direction_deg)
            response = self._steering_vectors(direction_deg)[space.live] * gains
            responses = np.column_stack([responses, response])
        if not all(self._is_unambiguous(space.live, responses, own) for own in responses.T):
            return []

        separate = np.linalg.pinv(responses / np.sqrt(np.mean(np.abs(gains) ** 2)))
        above_noise = space.scaled / space.noise - identity
        powers = (separate @ above_noise @ separate.conj().T).diagonal().real
        powers_db = 10 * np.log10(np.maximum(powers, _LEAST_JN))
        return [
            (azimuth_deg % 360, elevation_deg, jn_db)
            for (azimuth_deg, elevation_deg), jn_db in zip(directions_deg, powers_db)
        ]

    def locate(
        self, space: Subspaces, signature: np.ndarray, gains: np.ndarray
    ) -> tuple[float, float] | None:
        """The azimuth and elevation in degrees of a known signature, if one direction fits it.

        Args:
            space: The subspaces of the received covariance.
            signature: How the wavefront reaches each element.
            gains: The complex gain of each channel.
        """
        direction = space.direction(signature)
        # Jammers hide part of the signature. One that is itself as loud is not hidden.
        is_hidden = (np.arange(len(direction)) < space.jammers) & (np.abs(direction) ** 2 < 0.25)
        if not self._can_search or np.count_nonzero(~is_hidden) < 3:
            return None
        seen = space.vectors[:, ~is_hidden].conj().T
        wanted = seen @ space.equalised(signature)
        wanted /= np.linalg.norm(wanted)
        place_deg, fit = self._peak(space.live, seen * space.equalised(gains), wanted[:, None])
        return (float(place_deg[0] % 360), float(place_deg[1])) if fit >= _LEAST_FIT else None

    def _is_unambiguous(self, live: np.ndarray, responses: np.ndarray, own: np.ndarray) -> bool:
        """Whether moving one wavefront, `own`, would spoil the fit of all the `responses`.

        With a square array, the other wavefronts can often make up for such a move. Sharpness is
        the least change that a move makes outside a span of responses. Among the others, it must
        keep a share of what it is alone.
        """
        derivatives = 1j * self._positions_m[live, :2] * own[:, None]  # to the east and the north

        def sharpness(span: np.ndarray) -> float:
            outside = derivatives - span @ np.linalg.pinv(span) @ derivatives
            return np.linalg.svd(np.vstack([outside.real, outside.imag]), compute_uv=False)[-1]

        return sharpness(responses) >= _LEAST_SHARPNESS * sharpness(own[:, None])

    def _peak(
        self, live: np.ndarray, projection: np.ndarray, signal_subspace: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """The direction whose projected steering vector best fits the subspace, and that fit."""
        directions_deg, vectors = self._grid_deg, self._grid_vectors
        neighbours = _all_pairs(_REFINING_STEPS, _REFINING_STEPS)
        for halvings in range(_SEARCH_ROUNDS):
            projected = vectors[:, live] @ projection.T
            power = np.sum(np.abs(projected) ** 2, axis=1)
            power_in_subspace = np.sum(np.abs(projected @ signal_subspace.conj()) ** 2, axis=1)
            fits = power_in_subspace / (power + _POWER_FLOOR * power.max())
            best_deg = directions_deg[fits.argmax()]
            directions_deg = best_deg + neighbours * (self._step_deg / 2**halvings)
            directions_deg[:, 1] = np.clip(directions_deg[:, 1], self._lowest_deg, 90)
            vectors = self._steering_vectors(directions_deg)
        return best_deg, float(fits.max())

    def _steering_vectors(self, directions_deg: np.ndarray) -> np.ndarray:
        azimuth_deg, elevation_deg = directions_deg.T
        return steering_vectors(
            self._positions_m, azimuth_deg, elevation_deg, carrier_hz=self._carrier_hz
        )
