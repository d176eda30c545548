"""How the echoes' true ways differ from those to one still antenna in air, midway between the two.

The fast methods know only that antenna. They serve if the difference is alike all over the grid.
"""

import numpy as np

from widelane.errors import InputError
from widelane.radar.common.values import spread_indices
from widelane.radar.sar.projection.grid import Grid
from widelane.radar.sar.projection.history import PhaseHistory
from widelane.radar.sar.projection.pairs import PAIR_COLUMNS, RECEIVER, TRANSMITTER, WALK, Medium
from widelane.radar.sar.projection.settings import SarSettings

# What the difference may vary by. The first is an error 30 dB down at the worst pixel.
_ALLOWED_CYCLES, _ALLOWED_CELLS = 0.005, 0.02
_LATTICE, _TRIED_PULSES = 5, 128


class Ways:
    """`are_plain` if there is no difference. `index` is that of a medium round everything."""

    def __init__(self, history: PhaseHistory, settings: SarSettings, coupling_s: float) -> None:
        self._history = history
        self.index, self.medium = float(settings.permittivity) ** 0.5, None
        if settings.surface_m is not None and self.index > 1:
            self.index, self.medium = 1.0, Medium(settings.surface_m, -1, self.index)
            lowest_m = min(history.positions_m[:, 2].min(), self._receivers_m[:, 2].min())
            if lowest_m <= settings.surface_m:
                raise InputError("the antennas must be above the surface, or else give none")
        self._walks_m = np.broadcast_to(0.0, history.positions_m.shape)
        is_moving = history.velocities_mps is not None and coupling_s != 0
        if is_moving:
            self._walks_m = coupling_s * np.asarray(history.velocities_mps)
        self.are_plain = history.receivers_m is None and self.medium is None and not is_moving

    @property
    def _receivers_m(self) -> np.ndarray:
        history = self._history
        return history.positions_m if history.receivers_m is None else history.receivers_m

    def middles_m(self) -> np.ndarray:
        return (self._history.positions_m + self._receivers_m) / 2

    def excess_m(self, point_m: np.ndarray, pulses: slice | np.ndarray) -> np.ndarray:
        """How much farther a point is by its phase and by its place in a profile, as [2, pulse]."""
        ends_m = self._history.positions_m[pulses], self._receivers_m[pulses]
        by_phase_m = -np.linalg.norm(point_m - (ends_m[0] + ends_m[1]) / 2, axis=1)
        walked_m = 0.0
        for antennas_m in ends_m:
            rays_m = point_m - antennas_m
            ways_m = np.maximum(np.linalg.norm(rays_m, axis=1), np.finfo(float).tiny)
            walked_m += np.sum(rays_m * self._walks_m[pulses], axis=1) / ways_m / 2
            by_phase_m += (self.medium.way_m(antennas_m, point_m) if self.medium else ways_m) / 2
        return np.array([by_phase_m, by_phase_m - walked_m])

    def are_alike(self, grid: Grid, cycles_per_m: float, resolution_m: float) -> bool:
        """Whether the excess at the grid's middle may stand for all of it."""
        pulses = spread_indices(self._history.pulses, _TRIED_PULSES)
        at_middle_m = self.excess_m(grid.middle_m(), pulses)
        errors_m = [self.excess_m(each, pulses) - at_middle_m for each in grid.lattice(_LATTICE)]
        by_phase_m, by_place_m = np.abs(errors_m).max(axis=(0, 2))
        is_in_phase = by_phase_m * cycles_per_m < _ALLOWED_CYCLES
        return bool(is_in_phase and by_place_m < _ALLOWED_CELLS * resolution_m)

    def pairs(self, middles_m: np.ndarray, piece: slice) -> np.ndarray:
        """Rows for a PairProjector without their LOOKUP, about middles that may have been moved."""
        half_baselines_m = (self._receivers_m[piece] - self._history.positions_m[piece]) / 2
        rows = np.empty((len(middles_m), PAIR_COLUMNS))
        rows[:, TRANSMITTER] = middles_m - half_baselines_m
        rows[:, RECEIVER] = middles_m + half_baselines_m
        rows[:, WALK] = self._walks_m[piece]
        return rows
