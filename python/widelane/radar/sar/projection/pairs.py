"""Back-projection with no short cuts, for separate or moving antennas and through a surface."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import _widelane
from widelane.device import Device
from widelane.device.kernels import by_value, kernel
from widelane.radar.common.findings import Beam
from widelane.radar.common.values import ceil_div
from widelane.radar.sar.projection.beam import beam_record

# The columns of a row that is the kernels' struct Pair, in pairs.h.
TRANSMITTER, RECEIVER, WALK, LOOKUP = slice(0, 3), slice(3, 6), slice(6, 9), slice(9, 13)
PAIR_COLUMNS = 13
_CYCLES, _CYCLES_PER_M = 11, 12
_MOST_CYCLES_IN_FLOAT32 = 3000  # whose rounding is then 50 dB down
_BLOCK_THREADS = 256
# The work of one call, in pairs times points. Python takes a Ctrl-C only between calls.
_CPU_CALL, _GPU_CALL = 1 << 27, 1 << 33
_NO_BEAM = np.array([0, 0, 0, 0, 1, 1])  # with no heading, every direction is in its middle


@dataclass(frozen=True)
class Medium:
    """What lies beyond the level `surface_m`: above it if `side` is 1, and below it if -1."""

    surface_m: float
    side: int
    refractive_index: float

    def way_m(self, antennas_m: np.ndarray, point_m: np.ndarray) -> np.ndarray:
        """The length in air of each antenna's quickest way to a point, found by halving."""
        rays_m = point_m - antennas_m
        aside_m = np.hypot(rays_m[:, 0], rays_m[:, 1])
        depth_m = max((point_m[2] - self.surface_m) * self.side, 0.0)
        air_m = np.abs(rays_m[:, 2]) - depth_m
        inside_m, step_m = aside_m / 2, aside_m / 4
        for _ in range(np.finfo(np.float32).nmant):
            outer_m, inner_m = np.hypot(air_m, aside_m - inside_m), np.hypot(depth_m, inside_m)
            is_too_far = self.refractive_index * inside_m * outer_m > (aside_m - inside_m) * inner_m
            inside_m = inside_m + np.where(is_too_far, -step_m, step_m)
            step_m = step_m / 2
        return outer_m + self.refractive_index * inner_m


class PairProjector:
    """Adds range profiles to any points, on either back end."""

    def __init__(
        self, device: Device, threads: int, beam: Beam | None, medium: Medium | None
    ) -> None:
        self._device, self._threads = device, threads
        self._has_beam = beam is not None and beam.half_width > 0
        self._refracts = medium is not None
        medium = medium or Medium(0.0, 0, 1.0)
        self._setting = np.r_[
            np.frombuffer(beam_record(beam)) if self._has_beam else _NO_BEAM,
            medium.surface_m,
            medium.side,
            medium.refractive_index,
        ]

    def project(self, pairs: np.ndarray, profiles: Any, points_m: np.ndarray) -> Any:
        """The sum of the pairs' profiles at each of the points [3, point], on the device."""
        xp = self._device.xp
        reach_m = np.abs(pairs[:, : RECEIVER.stop]).max() + np.abs(points_m).max()
        fits_float32 = reach_m * pairs[:, _CYCLES_PER_M].max() < _MOST_CYCLES_IN_FLOAT32
        real, name = (np.float32, "float") if fits_float32 else (np.float64, "double")
        rows = pairs.copy()
        rows[:, _CYCLES] %= 1
        rows, points = xp.asarray(rows, real), xp.asarray(np.ascontiguousarray(points_m, real))
        setting = self._setting.astype(real).tobytes()
        is_directed = self._has_beam or bool(pairs[:, WALK].any())
        count = points.shape[1]
        sums = xp.zeros(count, np.complex64)
        per_call = ceil_div(_GPU_CALL if self._device.is_gpu else _CPU_CALL * self._threads, count)
        for first in range(0, len(rows), per_call):
            some, theirs = rows[first : first + per_call], profiles[first : first + per_call]
            if self._device.is_gpu:
                defines = f"REFRACTS={int(self._refracts)}", f"DIRECTED={int(is_directed)}"
                add = kernel("radar/sar/pairs.cu", "add_pairs", f"REAL={name}", *defines)
                sources = some, np.int32(len(some)), theirs, np.int32(theirs.shape[1])
                arguments = np.int32(count), points, *sources, by_value(setting), sums
                add((ceil_div(count, _BLOCK_THREADS),), (_BLOCK_THREADS,), arguments)
            else:
                add = getattr(_widelane.radar, f"add_{name}_pairs")
                add(some, theirs, setting, is_directed, points, sums, self._threads)
        return sums
