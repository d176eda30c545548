"""Range migration on the CPU, in three passes over slabs that stay in the cache."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import _widelane
from widelane.dsp.fftw import plan_fft
from widelane.radar.mmwave.migration_plan import PIVOTS, MigrationPlan

_DEPTH_BYTES = 256 << 10


def _width(count: int) -> int:
    """Whole vectors, but no power of two, whose columns would share a few cache sets."""
    return count if count < 4 else -(-count // 4) * 4 | 4


class _Slabs:
    """One thread's transforms. Each keeps its input, so padding stays zero."""

    def __init__(self, plan: MigrationPlan) -> None:
        (x, y), frequencies, depths = plan.padded, _width(plan.shape[2]), _width(len(plan.z))
        self.y_forward, self.x_forward = (
            plan_fft((n, frequencies), forward=True, axis=0) for n in (y, x)
        )
        self.y_backward, self.x_backward = (
            plan_fft((n, depths), forward=False, axis=0) for n in (y, x)
        )
        batches = -(-x // max(_DEPTH_BYTES // (8 * plan.bins), 1))
        self.z_backward = plan_fft((-(-x // batches), plan.bins), forward=False)


class CpuMigration:
    def __init__(self, plan: MigrationPlan, threads: int) -> None:
        self._plan, self._slabs = plan, [_Slabs(plan) for _ in range(threads)]
        # [x, y wavenumber, frequency], and then in the same place [x, y wavenumber, depth].
        width = max(plan.shape[2], len(plan.z))
        self._work = np.empty((plan.shape[0], plan.padded[1], width), np.complex64)

    def run(self, scan: np.ndarray, out: np.ndarray, echo: np.ndarray | None) -> bool:
        """False if a sample is not finite. The sweep `echo` stands in for the background."""
        plan, work = self._plan, self._work
        background = plan.background if echo is None else echo
        (nx, ny, frequencies), depths = plan.shape, len(plan.z)
        damaged = []

        def take_in(slabs: _Slabs, x: int) -> None:
            fft, weights = slabs.y_forward, (plan.gains, plan.x_weights[x], plan.y_weights)
            if not _widelane.migration.take_line(
                plan.intake, scan, background, *weights, x, fft.input_array
            ):
                damaged.append(x)
            fft.execute()
            work[x, :, :frequencies] = fft.output_array[:, :frequencies]

        def migrate(slabs: _Slabs, y: int) -> None:
            forward, z, backward = slabs.x_forward, slabs.z_backward, slabs.x_backward
            forward.input_array[:nx, :frequencies] = work[:, y, :frequencies]
            forward.execute()
            laterals, step = plan.x_laterals + plan.y_laterals[y], len(z.input_array)
            for first in range(0, len(laterals), step):
                rows, focused = forward.output_array[first : first + step], z.input_array
                _widelane.migration.migrate_rows(
                    plan.stolt, rows, laterals[first:], PIVOTS, plan.weights, focused
                )
                if plan.interpolates:
                    z.execute()
                    focused = z.output_array
                backward.input_array[first : first + step, :depths] = focused[: len(rows), :depths]
            backward.execute()
            work[:, y, :depths] = backward.output_array[:nx, :depths]

        def put_out(slabs: _Slabs, x: int) -> None:
            slabs.y_backward.input_array[:, :depths] = work[x, :, :depths]
            slabs.y_backward.execute()
            out[x] = slabs.y_backward.output_array[:ny, :depths]

        self._each(take_in, nx)
        if not damaged:
            self._each(migrate, plan.padded[1])
            self._each(put_out, nx)
        return not damaged

    def _each(self, step: Callable[[_Slabs, int], None], count: int) -> None:
        threads = len(self._slabs)

        def share(thread: int) -> None:
            for index in range(thread, count, threads):
                step(self._slabs[thread], index)

        if threads == 1:
            return share(0)
        with ThreadPoolExecutor(threads, "migrate") as pool:
            list(pool.map(share, range(threads)))
