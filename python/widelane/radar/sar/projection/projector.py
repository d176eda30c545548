"""Runs the steps of a back-projection plan on the CPU or the GPU."""

import struct
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import _widelane
from widelane.device import Device
from widelane.device.kernels import by_value, kernel, launch
from widelane.device.workspace import Workspace
from widelane.radar.common.findings import Beam
from widelane.radar.common.values import TINY_FLOAT32, ceil_div
from widelane.radar.sar.projection.beam import beam_record
from widelane.radar.sar.projection.interpolation import Interpolation

# The kernels' StepKind, in plan.h. The first two form subaperture images, and the others add to
# the pixels.
FROM_PULSES, FROM_IMAGES, PROJECT_PULSES, PROJECT_IMAGES = range(4)
# The fields of the kernels' struct Polar that say where its samples go and what it is made from.
IMAGE_PLACE = np.dtype(
    {
        "names": ["offset", "ranges", "beams", "first", "count"],
        "formats": ["i8", "i4", "i4", "i4", "i4"],
        "offsets": [_widelane.radar.IMAGE_PLACE + at for at in (0, 8, 12, 16, 20)],
        "itemsize": _widelane.radar.IMAGE_BYTES,
    }
)

# Python takes a Ctrl-C only between calls, so a call to the CPU's kernel takes only a few batches
# of pulses: as many as give each thread this many pixels.
_PIXELS_PER_CALL = 1 << 23
_BATCH_PULSES = 64  # kBatch in project.cc

# The sizes of a block in project.cu, of a warp, and of a CUDA grid's third axis.
_BLOCK_THREADS, _BLOCK_POINTS, _WARP_THREADS, _MOST_IMAGES = 256, 1024, 32, 65_535
_BINS_PER_UNIT_THREAD = 64  # kEach times kStride in unit.cu


@dataclass(frozen=True)
class Step:
    """Forms or projects `count` images or pulses, of which the largest has those sizes."""

    kind: int
    first: int
    count: int
    most_ranges: int
    most_beams: int


@dataclass(frozen=True)
class Plan:
    """The way from some pulses to the pixels of one tile.

    Attributes:
        images: The subaperture images, each a row of bytes that is the kernels' struct Polar.
        steps: What to do, in order.
        samples: The workspace that the images need.
        cost: The work, where projecting one pulse onto one pixel costs 1.
        hindered_cost: The part of that which is owed to the ground track or to rough ground.
    """

    images: np.ndarray
    steps: list[Step]
    samples: int
    cost: float = 0.0
    hindered_cost: float = 0.0


@dataclass(frozen=True)
class Sources:
    """What is projected: rows of Job.pulses, their range profiles on the device, and the beam."""

    pulses: np.ndarray
    profiles: Any
    beam: Beam | None


@dataclass(frozen=True)
class Canvas:
    """What is projected onto: a tile as the kernels' struct, and the arrays that it lies in."""

    tile: bytes
    shape: tuple[int, int]
    image: Any
    heights: Any


class _Layout(NamedTuple):
    """The struct Layout in project.cu: log2 of the columns that a warp and a block cover."""

    warp_shift: int
    block_shift: int

    def argument(self) -> np.ndarray:
        return by_value(struct.pack("2i", *self))

    def blocks(self, rows: int, columns: int) -> tuple[int, int]:
        """The blocks across and down that cover a rectangle."""
        width = 1 << self.block_shift
        return ceil_div(columns, width), ceil_div(rows * width, _BLOCK_POINTS)


_USUAL_LAYOUT = _Layout(4, 7)  # measured to be the fastest for subaperture images
_PULSE_LAYOUTS = _Layout(1, 4), _Layout(2, 5), _Layout(3, 5), _Layout(4, 6)


def _layout_across_the_look(canvas: Canvas, antenna_m: np.ndarray) -> _Layout:
    """The layout whose warps span the least range, and so read the least of a profile."""
    x_m, y_m, step_x_m, step_y_m = struct.unpack_from("4d", canvas.tile)
    rows, columns = canvas.shape
    # These are in proportion to the change of range from one pixel to the next.
    per_column = abs(x_m + step_x_m * columns / 2 - antenna_m[0]) * step_x_m
    per_row = abs(y_m + step_y_m * rows / 2 - antenna_m[1]) * step_y_m

    def range_spanned(layout: _Layout) -> float:
        warp_columns = 1 << layout.warp_shift
        return per_column * warp_columns + per_row * (_WARP_THREADS // warp_columns)

    return min(_PULSE_LAYOUTS, key=range_spanned)


class Projector:
    """Runs plans on one device, and keeps its buffers from one to the next in `memory`."""

    def __init__(self, device: Device, threads: int, interpolation: Interpolation) -> None:
        self.device, self.threads, self._interpolation = device, threads, interpolation
        self.memory = Workspace(device)

    def form(self, plan: Plan, sources: Sources) -> np.ndarray:
        """Run a plan that only forms subaperture images, and return their samples on the host."""
        if not self.device.is_gpu:
            return self._run_on_cpu(plan, sources, None)
        workspace, unit = self._run_on_gpu(plan, sources, None)
        return (workspace.view(np.float16) * unit).get().view(np.complex64)

    def project(self, plan: Plan, sources: Sources, canvas: Canvas) -> None:
        """Run a plan that adds to the pixels of a canvas."""
        if self.device.is_gpu:
            self._run_on_gpu(plan, sources, canvas)
        else:
            self._run_on_cpu(plan, sources, canvas)

    def _run_on_cpu(self, plan: Plan, sources: Sources, canvas: Canvas | None) -> np.ndarray:
        workspace = self.memory.empty("images", (plan.samples,), np.complex64)
        inputs = sources.pulses, sources.profiles, beam_record(sources.beam)
        images = plan.images, workspace, self._interpolation.record
        target = (canvas.tile, canvas.heights, canvas.image) if canvas else (b"", None, None)
        for step in plan.steps:
            per_call, stop = max(step.count, 1), step.first + step.count
            if canvas and step.kind == PROJECT_PULSES:
                pixels = canvas.shape[0] * canvas.shape[1]
                per_call = _BATCH_PULSES * max(self.threads * _PIXELS_PER_CALL // pixels, 1)
            for start in range(step.first, stop, per_call):
                count = min(per_call, stop - start)
                _widelane.radar.run_step(
                    step.kind, start, count, *inputs, *images, *target, self.threads
                )
        return workspace

    def _run_on_gpu(self, plan: Plan, sources: Sources, canvas: Canvas | None) -> tuple[Any, Any]:
        """Returns the workspace, as pairs of float16, and the value that 1 stands for in it."""
        xp, profiles = self.device.xp, sources.profiles
        workspace = xp.empty(plan.samples, np.uint32)
        unit = xp.full(1, TINY_FLOAT32, np.float32)
        if plan.samples:
            threads = profiles.size // _BINS_PER_UNIT_THREAD + 1
            sizes = np.int64(profiles.size), np.float32(len(sources.pulses))
            launch("radar/sar/unit.cu", "find_unit", threads, profiles, *sizes, unit)
        tables = xp.asarray(sources.pulses), xp.asarray(plan.images)
        records = beam_record(sources.beam) + self._interpolation.record
        has_beam = sources.beam is not None and sources.beam.half_width > 0
        for step in plan.steps:
            reads_pulses = step.kind in (FROM_PULSES, PROJECT_PULSES)
            forms_images = step.kind in (FROM_PULSES, FROM_IMAGES)
            run = kernel(
                "radar/sar/project.cu",
                "run",
                f"TAPS={0 if reads_pulses else self._interpolation.taps}",
                f"POLAR={int(forms_images)}",
                f"BEAM={int(has_beam and reads_pulses)}",
            )
            # This is the struct Sources in project.cu.
            arrays = *tables, profiles if reads_pulses else workspace, unit
            addresses = (array.data.ptr for array in arrays)
            inputs = by_value(struct.pack("4Qi4x", *addresses, profiles.shape[1]) + records)
            if forms_images:
                _form_on_gpu(run, inputs, step, workspace)
            elif canvas:
                layout = _USUAL_LAYOUT
                if reads_pulses:
                    middle_pulse = sources.pulses[step.first + step.count // 2]
                    layout = _layout_across_the_look(canvas, middle_pulse)
                _project_on_gpu(run, inputs, step, canvas, layout)
        return workspace, unit


def _form_on_gpu(run: Any, inputs: np.ndarray, step: Step, workspace: Any) -> None:
    blocks, stop = _USUAL_LAYOUT.blocks(step.most_beams, step.most_ranges), step.first + step.count
    layout = _USUAL_LAYOUT.argument()
    for start in range(step.first, stop, _MOST_IMAGES):
        grid = *blocks, min(_MOST_IMAGES, stop - start)
        run(grid, (_BLOCK_THREADS,), (inputs, layout, np.int32(start), workspace))


def _project_on_gpu(
    run: Any, inputs: np.ndarray, step: Step, canvas: Canvas, layout: _Layout
) -> None:
    heights = np.uint64(0) if canvas.heights is None else canvas.heights  # a null pointer
    which = np.int32(step.first), np.int32(step.count)
    target = by_value(canvas.tile), heights, canvas.image
    arguments = inputs, layout.argument(), *which, *target
    run(layout.blocks(*canvas.shape), (_BLOCK_THREADS,), arguments)
