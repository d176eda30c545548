"""Parts of a scan as the imager will see them, for deciding how to image it."""

from typing import Any

import numpy as np

from widelane.radar._migration_plan import MigrationPlan
from widelane.radar._waveform import LIGHT_MPS

LEAST_CELLS_TO_RESOLVE = 3  # across an aperture in which a point differs from a constant
_LINE_PAIRS, _LINE_FREQUENCIES = 4, 4  # that are compared to find a serpentine
# Neighbouring lines must be this much more alike when one of them is reversed. Lines of noise are
# alike by 1/√samples, and the margin is a multiple of that.
_LIKENESS_RATIO, _NOISE_MARGIN = 1.5, 4.0


def to_host(values: Any) -> np.ndarray:
    return values if isinstance(values, np.ndarray) else values.get()


class ScanView:
    """A NumPy or CuPy scan [x, y, frequency] as recorded, with the plan's corrections at hand.

    `xp` is the scan's array module. `background` is a scan or a sweep on the host, as recorded.
    """

    def __init__(self, plan: MigrationPlan, scan: Any, xp: Any) -> None:
        self.plan, self.scan, self.xp = plan, scan, xp
        self.serpentine, self.background = plan.serpentine, plan.background
        self.wavenumbers = 2 * plan.frequencies_hz / LIGHT_MPS

    def middle_band(self, count: int) -> slice:
        """At most `count` neighbouring frequencies."""
        first = max(self.plan.shape[2] - count, 0) // 2
        return slice(first, min(first + count, self.plan.shape[2]))

    def cells_across(self) -> list[float]:
        """Resolution cells in the aperture along x and y; a cell is λ/(4 sin θ) wide."""
        plan, widths_m = self.plan, np.multiply(self.plan.shape[:2], self.plan.steps_m)
        sines = widths_m / np.hypot(widths_m, 2 * plan.distance_m)
        return np.minimum(2 * self.wavenumbers.mean() * sines * widths_m, plan.shape[:2]).tolist()

    def recorded_at(self, x: Any, y: Any) -> np.ndarray:
        """Which sweep of the recording belongs to each point (x, y) of the aperture."""
        nx, ny, _ = self.plan.shape
        if self.serpentine == "x":
            x = np.where(y % 2, nx - 1 - x, x)
        if self.serpentine == "y":
            y = np.where(x % 2, ny - 1 - y, y)
        return x * ny + y

    def sweeps(self, x: Any, y: Any, band: slice) -> np.ndarray:
        """[..., frequency] on the host, less the background and corrected."""
        index, count = self.recorded_at(x, y), self.plan.shape[2]
        values = to_host(self.scan.reshape(-1, count)[:, band][self.xp.asarray(index)])
        if self.background.ndim > 1:
            return self.corrected(values - self.background.reshape(-1, count)[index, band], band)
        return self.corrected(values - self.background[band], band)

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
    nx, ny, _ = view.plan.shape
    if min(nx, ny) < 2:
        return "none"
    band = view.middle_band(_LINE_FREQUENCIES)
    for axis, length, lines in ("x", nx, ny), ("y", ny, nx):
        firsts = np.unique((np.arange(_LINE_PAIRS) + 0.5) * (lines - 1) // _LINE_PAIRS).astype(int)
        across, along = np.stack([firsts, firsts + 1])[..., None], np.arange(length)
        x, y = (along, across) if axis == "x" else (across, along)
        # Differences along the line are free of the instrument's constant echo.
        first, second = np.diff(view.sweeps(x, y, band), axis=2)
        straight = np.abs(np.sum(first * second.conj(), axis=1)).sum()
        reversed_ = np.abs(np.sum(first * second[:, ::-1].conj(), axis=1)).sum()
        chance = np.linalg.norm(first) * np.linalg.norm(second) / np.sqrt(length)
        if reversed_ > max(_LIKENESS_RATIO * straight, _NOISE_MARGIN * chance):
            return axis
    return "none"
