"""One phase history and one grid, cut into pieces of pulses and tiles of pixels that fit in memory.

The cuts depend only on the inputs and settings, and each pixel takes the pieces in order. So the
image is the same to the last bit for any number of threads or machines.
"""

import logging
import math
import struct
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

import _widelane
from widelane.errors import InputError
from widelane.radar.common.beam import NO_BEAM, Beam, stated_beam
from widelane.radar.common.grid import Grid, Tile
from widelane.radar.common.history import PhaseHistory
from widelane.radar.common.waveform import LIGHT_MPS, SteppedFrequency, Waveform
from widelane.radar.sar.projection.compress import Compression
from widelane.radar.sar.projection.interpolation import INTERPOLATIONS
from widelane.radar.sar.projection.projector import Plan
from widelane.radar.sar.projection.settings import SarSettings

_log = logging.getLogger("widelane")
# The columns of the kernels' Pulse.
POSITION, FIRST_M, BINS_PER_M, CYCLES, CYCLES_PER_M = slice(0, 3), 3, 4, 5, 6
# Bins to a resolution cell, with which linear interpolation errs 54 and 49 dB down.
_OVERSAMPLING = {"gbp": 9.0, "ffbp": 7.0}
_PULSE_BYTES = 256, 16_384  # for positions and the like, without and with autofocus
LEAST_TO_FOCUS = 32
_MOST_PULSES = 16_384


def megabytes(count: float) -> str:
    return f"{count / 1e6:,.0f} MB" if count >= 1e7 else f"{count / 1e6:.2g} MB"


def check_image_size(grid: Grid, cap: float) -> int:
    """The bytes of the image and its height map."""
    rows, columns = grid.shape
    size = rows * columns * (8 if grid.heights_m is None else 12)
    if size > cap / 2:
        raise InputError(
            f"an image of {columns} × {rows} pixels takes {megabytes(size)}, and the memory cap "
            f"leaves it {megabytes(cap / 2)}: raise the cap or shrink the grid"
        )
    return size


def _delayed(waveform: Waveform, delay_s: float) -> Waveform:
    """Stepped frequencies repeat in range, so their swath can keep its place behind any delay."""
    if delay_s and isinstance(waveform, SteppedFrequency):
        return replace(waveform, nearest_m=waveform.nearest_m + delay_s * LIGHT_MPS / 2)
    return waveform


def _same_steps(one: Waveform, other: Waveform) -> bool:
    return isinstance(one, SteppedFrequency) and one == other


class Job:
    """Holds no large array, so it can be sent to another machine."""

    def __init__(
        self,
        history: PhaseHistory,
        grid: Grid,
        settings: SarSettings,
        is_gpu: bool,
        beam: Beam | None = None,
        earlier: Compression | None = None,
    ) -> None:
        """`beam` stands in for the settings'. `earlier` came from a job with the same settings, and
        may serve again."""
        self.history, self.grid, self.settings = history, grid, settings
        if settings.autofocus and history.pulses < LEAST_TO_FOCUS:
            raise InputError(
                f"autofocus needs {LEAST_TO_FOCUS} pulses or more, not {history.pulses}"
            )
        self.interpolation = INTERPOLATIONS[settings.interpolation]
        self.compression: Compression
        waveform = _delayed(history.waveform, settings.delay_s)
        is_alike = earlier and (
            earlier.waveform is waveform or _same_steps(earlier.waveform, waveform)
        )
        if earlier and is_alike and earlier.samples == history.length:
            self.compression = earlier
        else:
            least = _OVERSAMPLING[settings.method]
            self.compression = Compression(waveform, history.length, settings.window, None, least)
            self.compression.undo_linear_interpolation()
        self.echo: np.ndarray | None = None  # a pulse to subtract from each
        self._share_memory(is_gpu)
        self.whole = grid.whole()
        self.tiles = grid.split(self.whole, settings.tile_pixels or (4096 if is_gpu else 1024))
        self._smallest_tile = 512 if is_gpu else 64  # below which planning outlasts the work
        self.pulses = self._pulse_records()
        self.bins = self.compression.bins  # of those, the ones that hold the swath
        if history.is_mirrored and self.lies_in_near_half():
            self.bins //= 2
        half_band = self.compression.profile.bandwidth_hz / LIGHT_MPS
        half_band *= self.pulses[:, BINS_PER_M].max() * self.compression.profile.step_m
        carriers = self.pulses[:, CYCLES_PER_M]
        self.band = max(carriers.min() - half_band, 0.0), carriers.max() + half_band
        beam = beam or stated_beam(settings, history.positions_m)
        self.beam = beam.record if beam else NO_BEAM

    def _share_memory(self, is_gpu: bool) -> None:
        cap = self.settings.memory_bytes
        image = check_image_size(self.grid, cap)
        rest = cap - image - self.history.pulses * _PULSE_BYTES[self.settings.autofocus]
        pulse = 8 * self.compression.size + 32 * self.history.length
        most = min(int(0.5 * rest // pulse), _MOST_PULSES)
        if most < 1:
            raise InputError(
                f"the memory cap of {megabytes(cap)} is too small for {self.history.pulses} pulses "
                f"of {self.history.length} samples beside the image"
            )
        step = -(-self.history.pulses // -(-self.history.pulses // most))
        self.pieces = [
            slice(first, min(first + step, self.history.pulses))
            for first in range(0, self.history.pulses, step)
        ]
        self.workspace_bytes = int(0.3 * rest)
        self.batch_bytes = min(self.workspace_bytes, 2 << 30 if is_gpu else 24 << 20)

    def _pulse_records(self) -> np.ndarray:
        history, profile = self.history, self.compression.profile
        offset_hz, stretch = (0.0, 1.0) if history.tuning is None else history.tuning.T
        # A delay in the instrument makes each echo seem farther, as a nearer reference would.
        reference_m = history.reference_m - self.settings.delay_s * LIGHT_MPS / 2
        pulses = np.empty((history.pulses, 7))
        pulses[:, POSITION] = history.positions_m
        pulses[:, FIRST_M] = reference_m + profile.nearest_m / stretch
        pulses[:, BINS_PER_M] = stretch / profile.step_m
        pulses[:, CYCLES_PER_M] = 2 * (profile.carrier_hz + offset_hz) / LIGHT_MPS
        pulses[:, CYCLES] = -pulses[:, CYCLES_PER_M] * reference_m
        return pulses

    def ranges_to_middle_m(self) -> np.ndarray:
        """From each pulse to the middle of the grid."""
        middle = self.grid.points(self.grid.shape[0] // 2, self.grid.shape[1] // 2)
        return np.linalg.norm(middle - self.pulses[:, POSITION], axis=1)

    def lies_in_near_half(self) -> bool:
        """Of the swath: the middle of the grid, at closest approach."""
        bins = (self.ranges_to_middle_m() - self.pulses[:, FIRST_M]) * self.pulses[:, BINS_PER_M]
        return bool(bins.min() < self.compression.bins / 2)

    def corrected(self, path_m: np.ndarray, phase_rad: np.ndarray) -> np.ndarray:
        pulses = self.pulses.copy()
        pulses[:, POSITION] += path_m
        pulses[:, CYCLES] += phase_rad / (2 * np.pi)
        return pulses

    def beam_gains(self, rays: np.ndarray, ranges_m: np.ndarray) -> Any:
        *heading, centre, edge, taper = struct.unpack("6d", self.beam)
        if not taper:
            return 1.0
        t = np.clip((edge - np.abs(rays @ heading / ranges_m - centre)) / taper, 0, 1)
        return t * t * (3 - 2 * t)

    def reaching(self, pulses: np.ndarray, tile: Tile) -> np.ndarray:
        record = self.grid.record(tile, tile)
        return _widelane.radar.reaching(pulses, self.bins, self.beam, record)

    def check_swath(self) -> None:
        """Refuse a grid that the pulses miss, and warn if they miss part at closest approach."""
        rows, columns = (np.linspace(0, n - 1, 12).round().astype(int) for n in self.grid.shape)
        points = self.grid.points(rows[:, None], columns).reshape(-1, 3)
        pulses = self.pulses[:: -(-len(self.pulses) // 256)]
        ranges_m = np.sqrt(sum((points[:, [i]] - pulses[:, i]) ** 2 for i in range(3)))
        ends_m = pulses[:, FIRST_M] + self.bins / pulses[:, BINS_PER_M]
        inside = (ranges_m >= pulses[:, FIRST_M]) & (ranges_m <= ends_m)
        closest = ranges_m.argmin(axis=1)
        # A squinted or very long path has a pixel in its swath elsewhere than at closest approach.
        covered = inside[np.arange(len(points)), closest] | (inside.mean(axis=1) > 0.5)
        if self.settings.squint_deg:
            covered = inside.any(axis=1)
        reached = self.reaching(self.pulses, self.whole).any()
        if covered.all() and reached:
            return
        if covered.any() and not reached:
            raise InputError("the grid lies outside the antenna's beam for every pulse")
        n = closest[covered.argmin()]
        detail = (
            f"one pulse covers ranges of {pulses[n, FIRST_M]:.6g} to {ends_m[n]:.6g} m, and the "
            f"grid lies {ranges_m[:, n].min():.6g} to {ranges_m[:, n].max():.6g} m from it"
        )
        if not reached:
            raise InputError(f"the grid lies outside the range swath: {detail}")
        share = math.ceil(100 * (1 - covered.mean()))
        _log.warning("about %d%% of the grid lies outside the range swath: %s", share, detail)

    def plans(self, pulses: np.ndarray, tile: Tile, within: Tile) -> list[tuple[Tile, Plan]]:
        """The tile whole, or in parts if that is cheaper, as near the ground track or on slopes."""
        own, is_fast = self.interpolation, self.settings.method == "ffbp"
        factoring = struct.pack(
            "7d2i",
            *(*self.band, own.range_oversampling, own.beam_oversampling, own.cost),
            *(min(self.workspace_bytes // 8, 1 << 30), self.batch_bytes // 8),
            *(self.settings.merge_base * is_fast, own.taps),
        )

        def plan(part: Tile) -> Plan:
            record, bins = self.grid.record(part, within), self.bins
            return Plan(*_widelane.radar.plan(pulses, bins, self.beam, record, factoring))

        return self._cheapest(plan, tile) if is_fast else [(tile, plan(tile))]

    def _cheapest(self, plan: Callable[[Tile], Plan], tile: Tile) -> list[tuple[Tile, Plan]]:
        whole, side = plan(tile), max(tile.shape)
        if side >= 2 * self._smallest_tile and whole.hindered > 0.3 * whole.cost:
            quarters = self.grid.split(tile, -(-side // 2))
            parts = [one for quarter in quarters for one in self._cheapest(plan, quarter)]
            if sum(one.cost for _, one in parts) < 0.9 * whole.cost:
                return parts
        return [(tile, whole)]
