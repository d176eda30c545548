"""The transform on the CPU: pyFFTW, on batches that stay in the cache between the steps."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import _widelane
from widelane.dsp.fftw import plan_fft
from widelane.ofdm.shape import Shape

_BATCH_BYTES = 256 << 10
_PLANNING_S = 2.0


def _runs(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """[run, (from, to, length)] for the stretches over which both count up by one."""
    starts = np.r_[0, 1 + np.flatnonzero((np.diff(sources) != 1) | (np.diff(targets) != 1))]
    lengths = np.diff(starts, append=len(sources))
    return np.stack([sources[starts], targets[starts], lengths], axis=1).astype(np.int64)


class CpuTransform:
    def __init__(self, shape: Shape, threads: int, repeatable: bool) -> None:
        size, guard, slots = shape.size, shape.guard, np.arange(len(shape.bins))
        if shape.forward:
            self._before = _runs(guard + np.arange(size), np.arange(size))
            self._after = _runs(shape.bins, slots)
        else:
            self._before = _runs(slots, shape.bins)
            self._after = _runs(np.arange(-guard, size) % size, np.arange(guard + size))
        self._rows = max(_BATCH_BYTES // (8 * size), 1)
        measure_s = 0.0 if repeatable else _PLANNING_S
        self._plans = [  # bins without a carrier stay zero
            plan_fft((self._rows, size), forward=shape.forward, measure_s=measure_s)
            for _ in range(threads)
        ]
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
        # Even with no steps, copying is faster than letting FFTW stride through cold memory.
        plan, move = self._plans[thread], _widelane.ofdm.move_runs
        for first in range(0, len(symbols), self._rows):
            source, target = symbols[first : first + self._rows], out[first : first + self._rows]
            move(source, plan.input_array, self._before, self._weights, cycles + first * step, step)
            plan.execute()
            move(plan.output_array[: len(target)], target, self._after, None, 0.0, 0.0)
