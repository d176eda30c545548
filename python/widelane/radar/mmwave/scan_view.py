"""Parts of a scan as the imager will see them, for deciding how to image it."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from widelane.radar.common.waveform import LIGHT_MPS
from widelane.radar.mmwave.migration_plan import MigrationPlan

LEAST_CELLS_TO_RESOLVE = 3  # across an aperture in which a point differs from a constant
_LINE_PAIRS, _LINE_FREQUENCIES = 4, 2  # that are compared to find a serpentine
# Neighbouring lines must be this much more alike when one of them is reversed. Lines of noise are
# alike by 1/√samples, and the margin is a multiple of that.
_LIKENESS_RATIO, _NOISE_MARGIN = 1.5, 4.0


def to_host(values: Any) -> np.ndarray:
    return values if isinstance(values, np.ndarray) else values.get()


def middle_band(frequencies: int, count: int) -> slice:
    """At most `count` neighbouring ones."""
    first = max(frequencies - count, 0) // 2
    return slice(first, min(first + count, frequencies))


@dataclass(frozen=True, eq=False)
class Probe:
    """Points of the aperture, as indices that broadcast together, and some of the frequencies."""

    x: np.ndarray
    y: np.ndarray
    band: slice


class ScanView:
    """A NumPy or CuPy scan [x, y, frequency] as recorded, with the plan's corrections at hand.

    `xp` is the scan's array module. `background` is a scan or a sweep on the host, as recorded.
    `indices` remembers where each probe lies, from one scan to the next.
    """

    def __init__(self, plan: MigrationPlan, scan: Any, xp: Any, indices: dict[Any, Any]) -> None:
        self.plan, self.scan, self.xp, self._indices = plan, scan, xp, indices
        self.serpentine, self.background = plan.serpentine, plan.background
        self.wavenumbers = 2 * plan.frequencies_hz / LIGHT_MPS

    def cells_across(self) -> list[float]:
        """Resolution cells in the aperture along x and y; a cell is λ/(4 sin θ) wide."""
        plan, per_sine = self.plan, float(self.wavenumbers[0] + self.wavenumbers[-1])
        widths_m = [points * step_m for points, step_m in zip(plan.shape, plan.steps_m)]
        cells = (per_sine * w * w / math.hypot(w, 2 * plan.distance_m) for w in widths_m)
        return [min(each, points) for each, points in zip(cells, plan.shape)]

    def recorded_at(self, x: Any, y: Any) -> np.ndarray:
        """Which sweep of the recording belongs to each point (x, y) of the aperture."""
        nx, ny, _ = self.plan.shape
        if self.serpentine == "x":
            x = np.where(y % 2, nx - 1 - x, x)
        if self.serpentine == "y":
            y = np.where(x % 2, ny - 1 - y, y)
        return x * ny + y

    def sweeps(self, probe: Probe) -> np.ndarray:
        """[..., frequency] on the host, less the background and corrected."""
        key, count = (probe, self.serpentine, self.xp), self.plan.shape[2]
        if key not in self._indices:
            starts = count * self.recorded_at(probe.x, probe.y)
            index = starts[..., None] + np.arange(count)[probe.band]
            self._indices[key] = index, self.xp.asarray(index)
        index, beside_scan = self._indices[key]
        values = to_host(self.scan.take(beside_scan))
        values -= (
            self.background.take(index) if self.background.ndim > 1 else self.background[probe.band]
        )
        return self.corrected(values, probe.band)

    def corrected(self, values: np.ndarray, band: slice) -> np.ndarray:
        """Recorded values in the usual sign, without the instrument's delay and response."""
        return (values.conj() if self.plan.conjugate else values) * self.plan.response_gains[band]

    def as_recorded(self, sweep: np.ndarray) -> np.ndarray:
        """The inverse of corrected(), for a whole sweep."""
        sweep = sweep / self.plan.response_gains
        return (sweep.conj() if self.plan.conjugate else sweep).astype(np.complex64)


def find_serpentine(view: ScanView) -> str:
    """The axis along which every other line was recorded backwards, or "none".

    Neighbouring lines of a scan are alike, and those of a serpentine only if one is reversed.
    """
    if min(view.plan.shape[:2]) < 2:
        return "none"
    for axis in "xy":
        lines = view.sweeps(_neighbouring_lines(view.plan.shape, axis))
        # Differences along the line are free of the instrument's constant echo.
        changes = lines[:, :, 1:] - lines[:, :, :-1]
        first, second = changes[0], changes[1].conj()
        straight = np.abs(np.einsum("lpf,lpf->lf", first, second)).sum()
        backwards = np.abs(np.einsum("lpf,lpf->lf", first, second[:, ::-1])).sum()
        chance = np.vdot(changes, changes).real / 2 / math.sqrt(lines.shape[2])
        if backwards > max(_LIKENESS_RATIO * straight, _NOISE_MARGIN * chance):
            return axis
    return "none"


@lru_cache
def _neighbouring_lines(shape: tuple[int, int, int], axis: str) -> Probe:
    """[line of a pair, pair, point]"""
    length, lines = shape[:2] if axis == "x" else shape[1::-1]
    firsts = np.unique((np.arange(_LINE_PAIRS) + 0.5) * (lines - 1) // _LINE_PAIRS).astype(int)
    across, along = np.stack([firsts, firsts + 1])[..., None], np.arange(length)
    x, y = (along, across) if axis == "x" else (across, along)
    return Probe(x, y, middle_band(shape[2], _LINE_FREQUENCIES))
