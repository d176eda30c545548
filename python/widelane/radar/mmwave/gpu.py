"""Range migration on the GPU. The transforms along y overlap the copies, a few lines at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from widelane.device.kernels import by_value, constant, kernel, launch
from widelane.device.transfer import Copier
from widelane.radar.common.values import COMPLEX64_BYTES, ceil_div
from widelane.radar.mmwave.plan import PIVOTS, MigrationPlan

_SOURCE = "radar/mmwave/migrate.cu"
_STREAMS = 4
# A block of the kernel `migrate`. Every CUDA GPU gives it this much shared memory unasked.
_BLOCK_THREADS, _SHARED_BYTES, _MOST_BLOCK_ROWS = 256, 48 << 10, 16
_SCRATCH_BYTES = 64 << 20  # for rows whose transform in depth is longer than the volume
_FORWARD, _INVERSE = -1, 1  # as cuFFT names the directions


class GpuMigration:
    """Runs one plan, on several streams that each have a share of the lines along x."""

    def __init__(self, plan: MigrationPlan) -> None:
        import cupy

        self._plan, self._cupy = plan, cupy
        self._copiers = [Copier() for _ in range(_STREAMS)]
        self._ffts: dict[tuple[Any, ...], Any] = {}
        self._intake, self._stolt = by_value(plan.intake), by_value(plan.stolt)
        self._tables = [cupy.asarray(t) for t in (plan.gains, plan.x_weights, plan.y_weights)]
        self._background, self._weights = cupy.asarray(plan.background), cupy.asarray(plan.weights)
        self._laterals = cupy.asarray(np.add.outer(plan.x_laterals, plan.y_laterals).ravel())
        constant(_SOURCE, "pivots", PIVOTS)
        self._spectra = cupy.empty((*plan.padded, plan.frequencies), np.complex64)
        self._focused = cupy.empty((*plan.padded, len(plan.z)), np.complex64)
        # The lines in flight, with y first so that one strided transform takes them all.
        self._turned = cupy.empty((plan.shape[0], plan.padded[1] * plan.row_width), np.complex64)
        self._uploaded: Any = None
        self._damaged = cupy.zeros(1, np.int32)

    def run(
        self,
        scan: Any,
        out: Any,
        echo: np.ndarray | None,
        meanwhile: Callable[[], None] | None = None,
    ) -> bool:
        """Image a scan, less the sweep `echo` or else the plan's background.

        Either array may be on the host, which does `meanwhile` while it would otherwise wait. The
        result is false if a sample is not finite.
        """
        background = self._background if echo is None else self._cupy.asarray(echo)
        self._cupy.cuda.get_current_stream().synchronize()
        try:
            self._take_in(scan, background)
            with self._copiers[0].stream as stream:
                self._migrate()
                self._fan_out(stream)
            self._put_out(out)
            if meanwhile:
                meanwhile()
        finally:
            for copier in self._copiers:
                copier.stream.synchronize()
        is_damaged = bool(self._damaged.get())
        if is_damaged:
            self._damaged.fill(0)
        return not is_damaged

    def _parts(self, array: Any) -> list[tuple[Copier, slice]]:
        """Each stream's share of the lines. An array on the GPU has no copies to overlap."""
        lines = self._plan.shape[0]
        step = ceil_div(lines, _STREAMS) if isinstance(array, np.ndarray) else lines
        parts = [slice(x, min(x + step, lines)) for x in range(0, lines, step)]
        return list(zip(self._copiers, parts))

    def _lines(self, part: slice, width: int) -> Any:
        """The room for some lines in flight, as [y, x, width]."""
        shape = self._plan.padded[1], part.stop - part.start, width
        return self._turned[part].ravel()[: shape[0] * shape[1] * width].reshape(shape)

    def _fan_out(self, stream: Any) -> None:
        """Make every stream wait for what this one has been given so far."""
        done = stream.record()
        for copier in self._copiers:
            copier.stream.wait_event(done)

    def _take_in(self, scan: Any, background: Any) -> None:
        plan, first = self._plan, self._copiers[0]
        resident = scan
        if isinstance(scan, np.ndarray):
            if self._uploaded is None:
                self._uploaded = self._cupy.empty(scan.shape, np.complex64)
            resident = self._uploaded
            if plan.serpentine == "x":  # Each line then has sweeps from another.
                first.upload(scan, resident.data.ptr)
                scan = resident
        for copier, part in self._parts(scan):
            with copier.stream:
                if scan is not resident:
                    copier.upload(scan[part], resident[part].data.ptr)
                lines = self._lines(part, plan.frequencies)
                sources = self._intake, resident, background, *self._tables, np.int32(part.start)
                launch(
                    _SOURCE,
                    "take_in",
                    lines[0].size,
                    *sources,
                    lines,
                    self._damaged,
                    rows=len(lines),
                )
                self._transform(lines, axis=0, direction=_FORWARD)
                self._spectra[part] = lines.transpose(1, 0, 2)
            first.stream.wait_event(copier.stream.record())

    def _migrate(self) -> None:
        plan = self._plan
        frequencies, depths = plan.frequencies, len(plan.z)
        self._spectra[plan.shape[0] :] = 0
        self._transform(self._spectra, axis=0, direction=_FORWARD)
        rows, focused = self._spectra.reshape(-1, frequencies), self._focused.reshape(-1, depths)
        if plan.interpolates:
            self._interpolate(rows, focused)
        else:
            launch(_SOURCE, "focus", focused.size, self._stolt, rows, self._laterals, focused)
        self._transform(self._focused, axis=0, direction=_INVERSE)

    def _interpolate(self, rows: Any, focused: Any) -> None:
        """Turn rows of frequencies into rows of depths."""
        plan, depths = self._plan, len(self._plan.z)
        row_bytes = COMPLEX64_BYTES * ((plan.frequencies + 2) | 1)  # the kernel's `pitch`
        per_block = min(_SHARED_BYTES // row_bytes, _MOST_BLOCK_ROWS)
        step, scratch = len(rows), focused
        if plan.bins != depths:
            step = max(_SCRATCH_BYTES // (COMPLEX64_BYTES * plan.bins), 1)
            scratch = self._cupy.empty((min(step, len(rows)), plan.bins), np.complex64)
        for first in range(0, len(rows), step):
            part, count = slice(first, first + step), min(step, len(rows) - first)
            wide = scratch[:count]
            sizes = np.int32(count), np.int32(per_block)
            kernel(_SOURCE, "migrate")(
                (ceil_div(count, per_block),),
                (_BLOCK_THREADS,),
                (self._stolt, rows[part], self._laterals[part], *sizes, self._weights, wide),
                shared_mem=per_block * row_bytes,
            )
            self._transform(wide, axis=1, direction=_INVERSE)
            if scratch is not focused:
                focused[part] = wide[:, :depths]

    def _put_out(self, out: Any) -> None:
        plan = self._plan
        for copier, part in self._parts(out):
            with copier.stream:
                lines = self._lines(part, len(plan.z))
                lines[...] = self._focused[part].transpose(1, 0, 2)
                self._transform(lines, axis=0, direction=_INVERSE)
                upright = lines[: plan.shape[1]].transpose(1, 0, 2)
                if isinstance(out, np.ndarray):
                    staged = self._focused[part].ravel()[: upright.size].reshape(upright.shape)
                    staged[...] = upright
                    copier.download(out[part], staged.data.ptr)
                else:
                    out[part] = upright

    def _transform(self, array: Any, *, axis: int, direction: int) -> None:
        """Transform in place and unscaled, along the first axis or the second of two."""
        from cupy.cuda import cufft

        size = array.shape[axis]
        if size == 1:
            return
        # A plan owns its scratch memory, so each stream has its own.
        key = array.shape, axis, self._cupy.cuda.get_current_stream().ptr
        if key not in self._ffts:
            batch = array.size // size
            stride, distance = (1, size) if axis else (batch, 1)
            layout = (size,), stride, distance
            self._ffts[key] = cufft.PlanNd(
                (size,), *layout, *layout, cufft.CUFFT_C2C, batch, "C", 0, None
            )
            # The plan's tables go up on the default stream, which ours do not wait for.
            self._cupy.cuda.Device().synchronize()
        self._ffts[key].fft(array, array, direction)
