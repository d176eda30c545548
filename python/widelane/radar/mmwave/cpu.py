"""Range migration on the CPU, in three passes over slabs that stay in the cache.

1. For each x, take in the line of sweeps and transform it along y.
2. For each y wavenumber, transform along x, migrate each row into depth, and transform back.
3. For each x, transform back along y.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy as np

import _widelane
from widelane.dsp.fft import plan_fft
from widelane.radar.common.values import COMPLEX64_BYTES, ceil_div
from widelane.radar.mmwave.plan import PIVOTS, MigrationPlan

_DEPTH_BATCH_BYTES = 256 << 10  # of rows that are transformed together, in a core's cache
_VECTOR = 4  # complex values

Result = TypeVar("Result")


def _slab_width(count: int) -> int:
    """An odd number of whole vectors. A power of two would put a column in a few cache sets."""
    if count < _VECTOR:
        return count
    return (ceil_div(count, _VECTOR) | 1) * _VECTOR


class _Slabs:
    """One thread's transforms, with their arrays. Each keeps its input, so padding stays zero."""

    def __init__(self, plan: MigrationPlan) -> None:
        x, y = plan.padded
        frequencies, depths = _slab_width(plan.frequencies), _slab_width(len(plan.z))
        self.y_forward = plan_fft((y, frequencies), forward=True, axis=0)
        self.x_forward = plan_fft((x, frequencies), forward=True, axis=0)
        self.y_backward = plan_fft((y, depths), forward=False, axis=0)
        self.x_backward = plan_fft((x, depths), forward=False, axis=0)
        most_rows = max(_DEPTH_BATCH_BYTES // (COMPLEX64_BYTES * plan.bins), 1)
        batches = ceil_div(x, most_rows)
        self.z_backward = plan_fft((ceil_div(x, batches), plan.bins), forward=False)


class CpuMigration:
    """Runs one plan."""

    def __init__(self, plan: MigrationPlan, threads: int) -> None:
        self._plan, self._slabs = plan, [_Slabs(plan) for _ in range(threads)]
        # This is [x, y wavenumber, frequency] after the first pass, and depth after the second.
        self._work = np.empty((plan.shape[0], plan.padded[1], plan.row_width), np.complex64)

    def run(self, scan: np.ndarray, out: np.ndarray, echo: np.ndarray | None) -> bool:
        """Image a scan, less the sweep `echo` or else the plan's background.

        The result is false if a sample is not finite.
        """
        plan = self._plan
        background = plan.background if echo is None else echo
        if not all(self._for_each(partial(self._take_in, scan, background), plan.shape[0])):
            return False
        self._for_each(self._migrate, plan.padded[1])
        self._for_each(partial(self._put_out, out), plan.shape[0])
        return True

    def _take_in(self, scan: np.ndarray, background: np.ndarray, slabs: _Slabs, x: int) -> bool:
        plan, fft = self._plan, slabs.y_forward
        weights = plan.gains, plan.x_weights[x], plan.y_weights
        is_finite = _widelane.migration.take_line(
            plan.intake, scan, background, *weights, x, fft.input_array
        )
        fft.execute()
        self._work[x, :, : plan.frequencies] = fft.output_array[:, : plan.frequencies]
        return is_finite

    def _migrate(self, slabs: _Slabs, y: int) -> None:
        plan, work = self._plan, self._work
        x_points, frequencies, depths = plan.shape[0], plan.frequencies, len(plan.z)
        forward, in_depth, backward = slabs.x_forward, slabs.z_backward, slabs.x_backward
        forward.input_array[:x_points, :frequencies] = work[:, y, :frequencies]
        forward.execute()
        laterals, batch = plan.x_laterals + plan.y_laterals[y], len(in_depth.input_array)
        for first in range(0, len(laterals), batch):
            rows, focused = forward.output_array[first : first + batch], in_depth.input_array
            _widelane.migration.migrate_rows(
                plan.stolt, rows, laterals[first:], PIVOTS, plan.weights, focused
            )
            if plan.interpolates:  # Otherwise the rows are in depth already.
                in_depth.execute()
                focused = in_depth.output_array
            backward.input_array[first : first + batch, :depths] = focused[: len(rows), :depths]
        backward.execute()
        work[:, y, :depths] = backward.output_array[:x_points, :depths]

    def _put_out(self, out: np.ndarray, slabs: _Slabs, x: int) -> None:
        fft, y_points, depths = slabs.y_backward, self._plan.shape[1], len(self._plan.z)
        fft.input_array[:, :depths] = self._work[x, :, :depths]
        fft.execute()
        out[x] = fft.output_array[:y_points, :depths]

    def _for_each(self, step: Callable[[_Slabs, int], Result], count: int) -> list[Result]:
        """Share the indices below `count` among the threads. The results are in no order."""
        threads = len(self._slabs)

        def run_share(thread: int) -> list[Result]:
            return [step(self._slabs[thread], index) for index in range(thread, count, threads)]

        if threads == 1:
            return run_share(0)
        with ThreadPoolExecutor(threads, "migrate") as pool:
            return [result for share in pool.map(run_share, range(threads)) for result in share]
