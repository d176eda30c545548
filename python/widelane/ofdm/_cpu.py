"""The transform on the CPU: pyFFTW, on batches that stay in the cache between the steps."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import _widelane
from widelane.ofdm._shape import Shape

_BATCH_BYTES = 256 << 10
_PLANNING_S = 2.0


def _runs(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """[run, (from, to, length)] for the stretches over which both count up by one."""
    starts = np.r_[0, 1 + np.flatnonzero((np.diff(sources) != 1) | (np.diff(targets) != 1))]
    lengths = np.diff(starts, append=len(sources))
    return np.stack([sources[starts], targets[starts], lengths], axis=1).astype(np.int64)


class CpuTransform:
    def __init__(self, shape: Shape, threads: int) -> None:
        import pyfftw

        size, guard, slots = shape.size, shape.guard, np.arange(len(shape.bins))
        if shape.forward:
            self._before = _runs(guard + np.arange(size), np.arange(size))
            self._after = _runs(shape.bins, slots)
        else:
            self._before = _runs(slots, shape.bins)
            self._after = _runs(np.arange(-guard, size) % size, np.arange(guard + size))
        whole = [[0, 0, size]]
        self._moves_before, self._moves_after = (
            runs.tolist() != whole for runs in (self._before, self._after)
        )
        self._rows = max(_BATCH_BYTES // (8 * size), 1)
        self._plans = []
        for _ in range(threads):
            buffers = [pyfftw.empty_aligned((self._rows, size), np.complex64, n=64) for _ in "io"]
            direction = "FFTW_FORWARD" if shape.forward else "FFTW_BACKWARD"
            plan = pyfftw.FFTW(*buffers, direction=direction, planning_timelimit=_PLANNING_S)
            buffers[0][:] = 0  # bins without a carrier stay so
            self._plans.append((plan, *buffers))
        self._pool = ThreadPoolExecutor(threads, "fft") if threads > 1 else None
        self._weights: np.ndarray | None = None

    def set_weights(self, weights: np.ndarray | None) -> None:
        self._weights = weights

    def run(
        self, symbols: np.ndarray, out: np.ndarray, cycles: float, step: float, _: bool
    ) -> None:
        share = -(-len(symbols) // (self._rows * len(self._plans))) * self._rows

        def run_share(thread: int) -> None:
            part = slice(thread * share, (thread + 1) * share)
            self._run(thread, symbols[part], out[part], cycles + part.start * step, step)

        if self._pool and len(symbols) > self._rows:
            list(self._pool.map(run_share, range(len(self._plans))))
        else:
            run_share(0)

    def release(self) -> None:
        pass

    def _run(
        self, thread: int, symbols: np.ndarray, out: np.ndarray, cycles: float, step: float
    ) -> None:
        plan, inner_in, inner_out = self._plans[thread]
        move, rows = _widelane.ofdm.move_runs, self._rows
        # FFTW reads and writes the caller's arrays if nothing has to be done in between.
        direct_in = not (self._moves_before or self._weights is not None)
        direct_in &= symbols.ctypes.data % plan.input_alignment == 0 and symbols.flags.writeable
        direct_out = not self._moves_after and out.ctypes.data % plan.output_alignment == 0
        for first in range(0, len(symbols), rows):
            source, target = symbols[first : first + rows], out[first : first + rows]
            reads, writes = direct_in and len(source) == rows, direct_out and len(source) == rows
            if not reads:
                move(source, inner_in, self._before, self._weights, cycles + first * step, step)
            plan.update_arrays(source if reads else inner_in, target if writes else inner_out)
            plan.execute()
            if not writes:
                move(inner_out[: len(target)], target, self._after, None, 0.0, 0.0)
        plan.update_arrays(inner_in, inner_out)  # the caller's may be freed
