"""Parts of a scan as the imager will see them, for deciding how to image it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from widelane.radar.common.frequencies import LIGHT_MPS
from widelane.radar.common.values import to_host
from widelane.radar.mmwave.plan import MigrationPlan

LEAST_CELLS_TO_RESOLVE = 3  # across an aperture in which a point differs from a constant
WHOLE_BAND = slice(None)


def middle_band(frequencies: int, count: int) -> slice:
    """At most `count` neighbouring frequencies, from the middle of a sweep."""
    first = max(frequencies - count, 0) // 2
    return slice(first, min(first + count, frequencies))


@dataclass(frozen=True, eq=False)
class Probe:
    """Points of the aperture, as indices that broadcast together, and some of the frequencies."""

    x: np.ndarray
    y: np.ndarray
    band: slice


class ScanView:
    """A scan as recorded, with the plan's corrections at hand.

    The survey updates `serpentine`, and `background`, which is a scan or a sweep on the host, as
    recorded. `wavenumbers` are two-way, in cycles per metre.

    Args:
        plan: What the scan is.
        scan: Its samples [x, y, frequency], on the host or the GPU.
        xp: The scan's array module, NumPy or CuPy.
        indices: Remembers where each probe lies, from one scan to the next.
    """

    def __init__(self, plan: MigrationPlan, scan: Any, xp: Any, indices: dict[Any, Any]) -> None:
        self.plan, self.scan, self.xp, self._indices = plan, scan, xp, indices
        self.serpentine, self.background = plan.serpentine, plan.background
        self.wavenumbers = 2 * plan.frequencies_hz / LIGHT_MPS

    @property
    def is_rising(self) -> bool:
        return bool(self.wavenumbers[-1] > self.wavenumbers[0])

    def cells_across(self) -> list[float]:
        """The resolution cells in the aperture along x and y; a cell is λ/(4 sin θ) wide."""
        plan, cells = self.plan, []
        four_per_wavelength = float(self.wavenumbers[0] + self.wavenumbers[-1])
        for points, step_m in zip(plan.shape, plan.steps_m):
            width_m = points * step_m
            # The sine of the half-angle θ is the width over this.
            twice_to_edge_m = math.hypot(width_m, 2 * plan.distance_m)
            cells.append(min(four_per_wavelength * width_m * width_m / twice_to_edge_m, points))
        return cells

    def recorded_at(self, x: Any, y: Any) -> np.ndarray:
        """Which sweep of the recording belongs to each point (x, y) of the aperture."""
        x_points, y_points, _ = self.plan.shape
        if self.serpentine == "x":
            x = np.where(y % 2, x_points - 1 - x, x)
        if self.serpentine == "y":
            y = np.where(x % 2, y_points - 1 - y, y)
        return x * y_points + y

    def is_recorded(self) -> Any:
        """A mask [x, y] that is false for the sweeps that a scanner missed, which are zeros."""
        return (self.scan[..., 0] != 0) | (self.scan[..., -1] != 0)

    def mean_sweep(self) -> np.ndarray:
        """The mean of the sweeps that are not missing, as recorded."""
        total = self.scan.sum(axis=1).sum(axis=0, dtype=complex)
        return to_host(total) / max(int(self.is_recorded().sum()), 1)

    def sweeps(self, probe: Probe) -> np.ndarray:
        """A probe's samples [..., frequency] on the host, less the background and corrected."""
        key, count = (probe, self.serpentine, self.xp), self.plan.frequencies
        if key not in self._indices:
            starts = count * self.recorded_at(probe.x, probe.y)
            indices = starts[..., None] + np.arange(count)[probe.band]
            self._indices[key] = indices, self.xp.asarray(indices)
        on_host, on_scans_device = self._indices[key]
        values = to_host(self.scan.take(on_scans_device))
        background_is_scan = self.background.ndim > 1
        values -= (
            self.background.take(on_host) if background_is_scan else self.background[probe.band]
        )
        return self.corrected(values, probe.band)

    def corrected(self, values: np.ndarray, band: slice = WHOLE_BAND) -> np.ndarray:
        """Recorded values in the usual sign, without the instrument's delay and response."""
        return (values.conj() if self.plan.conjugate else values) * self.plan.response_gains[band]

    def as_recorded(self, sweep: np.ndarray) -> np.ndarray:
        """The inverse of corrected(), for a whole sweep."""
        sweep = sweep / self.plan.response_gains
        return (sweep.conj() if self.plan.conjugate else sweep).astype(np.complex64)
