"""One phase history and one grid, cut into pieces of pulses and tiles of pixels that fit in memory.

The cuts depend only on the inputs and settings, and each pixel takes the pieces in order. So the
image is the same to the last bit for any number of threads or machines.
"""

import logging
import math
import struct
from collections.abc import Callable
from dataclasses import replace

import numpy as np

import _widelane
from widelane.errors import InputError
from widelane.radar.common.findings import Beam
from widelane.radar.common.frequencies import LIGHT_MPS
from widelane.radar.common.provenance import Collection, outline
from widelane.radar.common.values import COMPLEX64_BYTES, ceil_div
from widelane.radar.sar.projection.beam import beam_record, stated_beam
from widelane.radar.sar.projection.compress import Compression
from widelane.radar.sar.projection.grid import Grid, Tile
from widelane.radar.sar.projection.history import PhaseHistory
from widelane.radar.sar.projection.interpolation import INTERPOLATIONS
from widelane.radar.sar.projection.memory import share_memory
from widelane.radar.sar.projection.pairs import LOOKUP
from widelane.radar.sar.projection.projector import Plan, Step
from widelane.radar.sar.projection.settings import SarSettings
from widelane.radar.sar.projection.waveform import SteppedFrequency, Waveform
from widelane.radar.sar.projection.ways import Ways

_log = logging.getLogger("widelane")

# The columns of Job.pulses, whose rows are the kernels' struct Pulse, in geometry.h.
POSITION, FIRST_M, BINS_PER_M, CYCLES, CYCLES_PER_M = slice(0, 3), 3, 4, 5, 6
_PULSE_COLUMNS = 7

LEAST_PULSES_TO_FOCUS = 32  # two of autofocus's shortest subapertures
# Bins to a resolution cell, with which linear interpolation errs 54 and 49 dB down.
_BINS_PER_CELL = {"gbp": 9.0, "ffbp": 7.0}
_CPU_TILE_PIXELS, _GPU_TILE_PIXELS = 1024, 4096
# Below these sides, planning a tile takes longer than forming it.
_CPU_SMALLEST_TILE_PIXELS, _GPU_SMALLEST_TILE_PIXELS = 64, 512
# Quarters of a tile are tried if this share of its cost is owed to the ground track or to rough
# ground, and are taken if they cost less than this share of the whole.
_HINDERED_SHARE, _WORTH_SPLITTING_SHARE = 0.3, 0.9
_MOST_WORKSPACE_SAMPLES = 1 << 30  # the kernels index an image with 32 bits
# The swath is checked at so many pixels a side, and for at most so many pulses.
_SWATH_LATTICE, _SWATH_PULSES = 12, 256
_MONOSTATIC_RAD = 0.01  # between two antennas that count as one, as seen from the scene


def _lengthen(pulses: np.ndarray, excess_m: np.ndarray) -> None:
    """Make each pulse's echoes come from farther off, by their phase and by their place."""
    pulses[:, CYCLES] += pulses[:, CYCLES_PER_M] * excess_m[0]
    pulses[:, FIRST_M] -= excess_m[1]


def _delayed(waveform: Waveform, delay_s: float) -> Waveform:
    """Stepped frequencies repeat in range, so their swath can keep its place behind any delay."""
    if delay_s and isinstance(waveform, SteppedFrequency):
        return replace(waveform, nearest_m=waveform.nearest_m + delay_s * LIGHT_MPS / 2)
    return waveform


def _serves(compression: Compression, waveform: Waveform, samples: int) -> bool:
    # Equal matched filters may have different replicas, so equality counts only for the one kind
    # that _delayed() makes anew.
    is_equal = isinstance(waveform, SteppedFrequency) and compression.waveform == waveform
    return (compression.waveform is waveform or is_equal) and compression.samples == samples


def _compression_for(
    history: PhaseHistory, settings: SarSettings, earlier: Compression | None
) -> Compression:
    waveform = _delayed(history.waveform, settings.delay_s)
    if earlier and _serves(earlier, waveform, history.length):
        return earlier
    bins_per_cell = _BINS_PER_CELL[settings.method]
    made = Compression(waveform, history.length, settings.window, bins_per_cell=bins_per_cell)
    made.undo_linear_interpolation()
    return made


class Job:
    """All that is settled before imaging. It holds no samples, so it can go to another machine.

    `pulses` has a row for each pulse, with the columns above. `bins` is how many bins of a profile
    hold the swath. `band` is the lowest and the highest two-way wavenumber, in cycles per metre.
    A survey may set `beam`, and `echo`, which is a pulse to subtract from each.
    Where `needs_pairs`, those rows are right only at the grid's middle, and pairs() everywhere.

    Args:
        history: The pulses.
        grid: The pixels.
        settings: How to image them.
        is_gpu: Whether the pieces and tiles are to suit a GPU.
        beam: Stands in for the settings' beam.
        earlier: The compression of a job with the same settings, which may serve again.
    """

    def __init__(
        self,
        history: PhaseHistory,
        grid: Grid,
        settings: SarSettings,
        *,
        is_gpu: bool,
        beam: Beam | None = None,
        earlier: Compression | None = None,
    ) -> None:
        if settings.autofocus and history.pulses < LEAST_PULSES_TO_FOCUS:
            raise InputError(
                f"autofocus needs {LEAST_PULSES_TO_FOCUS} pulses or more, not {history.pulses}"
            )
        self.history, self.grid, self.settings = history, grid, settings
        self.interpolation = INTERPOLATIONS[settings.interpolation]
        self.compression = _compression_for(history, settings, earlier)
        self.memory = share_memory(
            history, grid, settings, profile_bins=self.compression.size, is_gpu=is_gpu
        )
        self.pieces = self.memory.pieces

        usual_tile_pixels = _GPU_TILE_PIXELS if is_gpu else _CPU_TILE_PIXELS
        self.whole = grid.whole()
        self.tiles = grid.split(self.whole, settings.tile_pixels or usual_tile_pixels)
        self._smallest_tile = _GPU_SMALLEST_TILE_PIXELS if is_gpu else _CPU_SMALLEST_TILE_PIXELS

        self.ways = Ways(history, settings, self.compression.profile.coupling_s)
        self.pulses = self._pulse_records()
        self.needs_pairs = False
        if not self.ways.are_plain:
            self._excess_m = self.ways.excess_m(grid.middle_m(), slice(None))
            self.pulses[:, POSITION] = self.ways.middles_m()
            _lengthen(self.pulses, self._excess_m)
            resolution_m = self.compression.resolution_m / self.ways.index
            cycles_per_m = self.pulses[:, CYCLES_PER_M].max()
            self.needs_pairs = not self.ways.are_alike(grid, cycles_per_m, resolution_m)
        self.bins = self.compression.bins
        if history.is_mirrored and self.lies_in_near_half():
            self.bins //= 2
        self.band = self._band()
        self.beam = beam or stated_beam(settings, history.positions_m)
        self.echo: np.ndarray | None = None

    def _pulse_records(self) -> np.ndarray:
        history, profile = self.history, self.compression.profile
        offset_hz, step_ratio = (0.0, 1.0) if history.tuning is None else history.tuning.T
        # A delay in the instrument makes each echo seem farther, as a nearer reference would.
        reference_m = history.reference_m - self.settings.delay_s * LIGHT_MPS / 2
        pulses = np.empty((history.pulses, _PULSE_COLUMNS))
        pulses[:, POSITION] = history.positions_m
        pulses[:, FIRST_M] = reference_m + profile.nearest_m / step_ratio
        pulses[:, BINS_PER_M] = step_ratio / profile.step_m
        pulses[:, CYCLES_PER_M] = 2 * (profile.carrier_hz + offset_hz) / LIGHT_MPS
        pulses[:, CYCLES] = -pulses[:, CYCLES_PER_M] * reference_m
        if self.ways.index > 1:  # each metre counts for more
            pulses[:, FIRST_M] /= self.ways.index
            pulses[:, [BINS_PER_M, CYCLES_PER_M]] *= self.ways.index
        return pulses

    def pairs(self, pulses: np.ndarray, piece: slice) -> np.ndarray:
        """A piece of `pulses`, or of a corrected copy, as rows for a PairProjector."""
        plain = pulses[piece].copy()
        _lengthen(plain, -self._excess_m[:, piece])
        rows = self.ways.pairs(plain[:, POSITION], piece)
        rows[:, LOOKUP] = plain[:, FIRST_M:]
        return rows

    def collection(self) -> Collection:
        history, oddity = self.history, ""
        if self.grid.heights_m is not None:
            oddity = "it lies on a height map"
        elif self.settings.permittivity > 1:
            oddity = "it lies in a medium"
        elif history.receivers_m is not None:
            baselines_m = np.linalg.norm(history.receivers_m - history.positions_m, axis=1)
            if (baselines_m > _MONOSTATIC_RAD * self.ranges_to_middle_m()).any():
                oddity = "it is bistatic"
        low_hz, high_hz = (edge * LIGHT_MPS / 2 / self.ways.index for edge in self.band)
        if self.compression.is_swept:  # without the skew of FMCW's echoes, which adds no detail
            spare_hz = (self.compression.profile.bandwidth_hz - self.compression.bandwidth_hz) / 2
            low_hz, high_hz = low_hz + spare_hz, high_hz - spare_hz
        return Collection(
            *outline(history.times_s, self.pulses[:, POSITION]),
            band_hz=(low_hz, high_hz),
            ground_m=(self.whole.low_m + self.whole.high_m) / 2,
            beam=self.beam,
            oddity=oddity,
        )

    def _band(self) -> tuple[float, float]:
        profile, carriers = self.compression.profile, self.pulses[:, CYCLES_PER_M]
        widest_step_ratio = self.pulses[:, BINS_PER_M].max() * profile.step_m
        half_band = profile.bandwidth_hz / LIGHT_MPS * widest_step_ratio
        return max(carriers.min() - half_band, 0.0), carriers.max() + half_band

    @property
    def shortest_wavelength_m(self) -> float:
        return 2 / self.band[1]

    def ranges_to_middle_m(self) -> np.ndarray:
        """The range from each pulse to the middle of the grid."""
        return np.linalg.norm(self.grid.middle_m() - self.pulses[:, POSITION], axis=1)

    def lies_in_near_half(self) -> bool:
        """Whether the middle of the grid is in the near half of the swath, at closest approach."""
        bins = (self.ranges_to_middle_m() - self.pulses[:, FIRST_M]) * self.pulses[:, BINS_PER_M]
        return bool(bins.min() < self.compression.bins / 2)

    def corrected(self, path_m: np.ndarray, phase_rad: np.ndarray) -> np.ndarray:
        """A copy of `pulses`, moved and turned as autofocus asks."""
        pulses = self.pulses.copy()
        pulses[:, POSITION] += path_m
        pulses[:, CYCLES] += phase_rad / (2 * np.pi)
        return pulses

    def reaching(self, pulses: np.ndarray, tile: Tile) -> np.ndarray:
        """For each pulse, false if its swath or its beam misses the whole tile."""
        tile_record = self.grid.record(tile, within=tile)
        return _widelane.radar.reaching(pulses, self.bins, beam_record(self.beam), tile_record)

    def check_swath(self) -> None:
        """Refuse a grid that the pulses miss, and warn if they miss part of it."""
        points_m = self.grid.lattice(_SWATH_LATTICE)
        pulses = self.pulses[:: ceil_div(len(self.pulses), _SWATH_PULSES)]
        # These two are [point, pulse].
        ranges_m = np.sqrt(sum((points_m[:, [axis]] - pulses[:, axis]) ** 2 for axis in range(3)))
        starts_m = pulses[:, FIRST_M]
        ends_m = starts_m + self.bins / pulses[:, BINS_PER_M]
        is_in_swath = (ranges_m >= starts_m) & (ranges_m <= ends_m)

        # A point counts at its closest approach, but a squinted or very long path has it in the
        # swath elsewhere.
        closest_pulses = ranges_m.argmin(axis=1)
        if self.settings.squint_deg:
            is_covered = is_in_swath.any(axis=1)
        else:
            is_covered = is_in_swath[np.arange(len(points_m)), closest_pulses]
            is_covered |= is_in_swath.mean(axis=1) > 0.5
        is_reached = self.reaching(self.pulses, self.whole).any()
        if is_covered.all() and is_reached:
            return
        if is_covered.any() and not is_reached:
            raise InputError("the grid lies outside the antenna's beam for every pulse")

        example = closest_pulses[is_covered.argmin()]
        to_grid_m = ranges_m[:, example]
        detail = (
            f"one pulse covers ranges of {starts_m[example]:.6g} to {ends_m[example]:.6g} m, and "
            f"the grid lies {to_grid_m.min():.6g} to {to_grid_m.max():.6g} m from it"
        )
        if not is_reached:
            raise InputError(f"the grid lies outside the range swath: {detail}")
        percent = math.ceil(100 * (1 - is_covered.mean()))
        _log.warning("about %d%% of the grid lies outside the range swath: %s", percent, detail)

    def plans(self, pulses: np.ndarray, tile: Tile, within: Tile) -> list[tuple[Tile, Plan]]:
        """How to add some pulses to a tile, in an array that holds the pixels of `within`.

        The tile is planned whole, or in parts if that is cheaper, as it is near the ground track
        or on slopes.
        """
        beam, factoring = beam_record(self.beam), self._factoring_record()

        def plan_for(part: Tile) -> Plan:
            images, steps, samples, cost, hindered_cost = _widelane.radar.plan(
                pulses, self.bins, beam, self.grid.record(part, within), factoring
            )
            return Plan(images, [Step(*step) for step in steps], samples, cost, hindered_cost)

        if self.settings.method == "gbp":
            return [(tile, plan_for(tile))]
        return self._cheapest(plan_for, tile)

    def _factoring_record(self) -> bytes:
        """The kernels' struct Factoring, in plan.h."""
        own = self.interpolation
        sampling = *self.band, own.range_oversampling, own.beam_oversampling
        most_samples = min(self.memory.workspace_bytes // COMPLEX64_BYTES, _MOST_WORKSPACE_SAMPLES)
        batch_samples = self.memory.batch_bytes // COMPLEX64_BYTES
        merge_base = self.settings.merge_base if self.settings.method == "ffbp" else 0
        return struct.pack(
            "7d2i", *sampling, own.cost, most_samples, batch_samples, merge_base, own.taps
        )

    def _cheapest(self, plan_for: Callable[[Tile], Plan], tile: Tile) -> list[tuple[Tile, Plan]]:
        whole, side = plan_for(tile), max(tile.shape)
        is_hindered = whole.hindered_cost > _HINDERED_SHARE * whole.cost
        if is_hindered and side >= 2 * self._smallest_tile:
            parts = []
            for quarter in self.grid.split(tile, ceil_div(side, 2)):
                parts += self._cheapest(plan_for, quarter)
            if sum(plan.cost for _, plan in parts) < _WORTH_SPLITTING_SHARE * whole.cost:
                return parts
        return [(tile, whole)]
