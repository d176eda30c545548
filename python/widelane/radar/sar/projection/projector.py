"""Runs the steps of a back-projection plan on the CPU or the GPU."""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

import _widelane
from widelane.device import Device
from widelane.device.kernels import by_value, kernel, launch
from widelane.device.workspace import Workspace
from widelane.radar.sar.projection.interpolation import Interpolation

FROM_PULSES, FROM_IMAGES, PROJECT_PULSES, PROJECT_IMAGES = range(4)
# The fields of the kernels' Polar that say where its samples go and what it is made from.
PLACE = np.dtype(
    {
        "names": ["offset", "ranges", "beams", "first", "count"],
        "formats": ["i8", "i4", "i4", "i4", "i4"],
        "offsets": [_widelane.radar.IMAGE_PLACE + at for at in (0, 8, 12, 16, 20)],
        "itemsize": _widelane.radar.IMAGE_BYTES,
    }
)
_THREADS, _POINTS, _MOST_IMAGES = 256, 1024, 65_535  # of a block, and of a grid
_LAYOUT = 4, 7  # log2 of the columns of a warp and of a block, as measured best


@dataclass(frozen=True)
class Plan:
    """`steps` are (kind, first, count, most ranges, most beams); `samples` is the workspace.

    `cost` is in pixel-pulses, of which `hindered` is owed to the ground track or to rough ground.
    """

    images: np.ndarray
    steps: list[tuple[int, int, int, int, int]]
    samples: int
    cost: float = 0.0
    hindered: float = 0.0


@dataclass(frozen=True)
class Canvas:
    """The arrays that a tile lies in, and the tile as the kernels' Tile."""

    tile: bytes
    shape: tuple[int, int]
    image: Any
    heights: Any


class Projector:
    def __init__(self, device: Device, threads: int, interpolation: Interpolation) -> None:
        self.device, self.threads, self._interpolation = device, threads, interpolation
        self.memory = Workspace(device)

    def form(self, plan: Plan, pulses: np.ndarray, profiles: Any, beam: bytes) -> np.ndarray:
        """The samples of a plan that only forms images, on the host."""
        if not self.device.is_gpu:
            return self._run_on_cpu(plan, pulses, profiles, beam, None)
        workspace, unit = self._run_on_gpu(plan, pulses, profiles, beam, None)
        return (workspace.view(np.float16) * unit).get().view(np.complex64)

    def project(
        self, plan: Plan, pulses: np.ndarray, profiles: Any, beam: bytes, canvas: Canvas
    ) -> None:
        run = self._run_on_gpu if self.device.is_gpu else self._run_on_cpu
        run(plan, pulses, profiles, beam, canvas)

    def _run_on_cpu(
        self, plan: Plan, pulses: np.ndarray, profiles: Any, beam: bytes, canvas: Canvas | None
    ) -> np.ndarray:
        workspace = self.memory.empty("images", (plan.samples,), np.complex64)
        sources = pulses, profiles, beam, plan.images, workspace, self._interpolation.record
        target = (canvas.tile, canvas.heights, canvas.image) if canvas else (b"", None, None)
        for kind, first, count, _, _ in plan.steps:
            # Python takes a Ctrl-C only between calls.
            most = max(count, 1)
            if canvas and kind == PROJECT_PULSES:
                most = 64 * max((self.threads << 23) // (canvas.shape[0] * canvas.shape[1]), 1)
            for start in range(first, first + count, most):
                size = min(most, first + count - start)
                _widelane.radar.run_step(kind, start, size, *sources, *target, self.threads)
        return workspace

    def _run_on_gpu(
        self, plan: Plan, pulses: np.ndarray, profiles: Any, beam: bytes, canvas: Canvas | None
    ) -> tuple[Any, Any]:
        xp = self.device.xp
        workspace, unit = xp.empty(plan.samples, np.uint32), xp.full(1, 1e-30, np.float32)
        if plan.samples:
            sizes = np.int64(profiles.size), np.float32(len(pulses))
            launch(
                "radar/sar/unit.cu", "find_unit", profiles.size // 64 + 1, profiles, *sizes, unit
            )
        tables = xp.asarray(pulses), xp.asarray(plan.images)
        has_beam = struct.unpack("6d", beam)[5] > 0
        for kind, first, count, ranges, beams in plan.steps:
            from_pulses, is_polar = kind in (FROM_PULSES, PROJECT_PULSES), kind <= FROM_IMAGES
            run = kernel(
                "radar/sar/project.cu",
                "run",
                f"TAPS={0 if from_pulses else self._interpolation.taps}",
                f"POLAR={int(is_polar)}",
                f"BEAM={int(has_beam and from_pulses)}",
            )
            arrays = *tables, profiles if from_pulses else workspace, unit
            addresses = struct.pack("4Qi4x", *(a.data.ptr for a in arrays), profiles.shape[1])
            sources = by_value(addresses + beam + self._interpolation.record)
            if is_polar:
                layout, blocks = _cover(_LAYOUT, beams, ranges)
                for start in range(first, first + count, _MOST_IMAGES):
                    grid = *blocks, min(_MOST_IMAGES, first + count - start)
                    run(grid, (_THREADS,), (sources, layout, np.int32(start), workspace))
            elif canvas:
                shifts = _LAYOUT
                if from_pulses:
                    shifts = _across_the_look(canvas, pulses[first + count // 2])
                layout, blocks = _cover(shifts, *canvas.shape)
                heights = np.uint64(0) if canvas.heights is None else canvas.heights
                target = by_value(canvas.tile), heights, canvas.image
                run(
                    blocks,
                    (_THREADS,),
                    (sources, layout, np.int32(first), np.int32(count), *target),
                )
        return workspace, unit


def _cover(shifts: tuple[int, int], rows: int, columns: int) -> tuple[np.ndarray, tuple[int, int]]:
    """The kernels' Layout, and the blocks across and down."""
    width = 1 << shifts[1]
    return by_value(struct.pack("2i", *shifts)), (
        -(-columns // width),
        -(-rows * width // _POINTS),
    )


def _across_the_look(canvas: Canvas, pulse: np.ndarray) -> tuple[int, int]:
    """The layout whose warps span the least range."""
    x, y, step_x, step_y = struct.unpack_from("4d", canvas.tile)
    rows, columns = canvas.shape
    along_x = abs(x + step_x * columns / 2 - pulse[0]) * step_x
    along_y = abs(y + step_y * rows / 2 - pulse[1]) * step_y
    return min(
        [(1, 4), (2, 5), (3, 5), (4, 6)],
        key=lambda shifts: along_x * (1 << shifts[0]) + along_y * (32 >> shifts[0]),
    )
