"""The transform on the CPU, on rows or batches that stay in the cache between the steps."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

import _widelane
from widelane.dsp.fft import fft_of, has_own_fft, plan_fft
from widelane.ofdm.shape import Shape

_BATCH_BYTES = 256 << 10  # a batch's input and output together fit in a core's L2 cache
_SAMPLE_BYTES = np.dtype(np.complex64).itemsize
_LEAST_OWN_SIZE = 512  # shorter rows are quicker in batches
_PLANNING_S = 2.0  # the most that FFTW may spend on timing plans


class CpuTransform:
    """Copies runs of values into an FFT and out of it, weighting them on the way."""

    def __init__(self, shape: Shape, threads: int, repeatable: bool) -> None:
        size, guard, carriers = shape.size, shape.guard, np.arange(len(shape.bins))
        if shape.forward:
            self._runs_in = _runs(guard + np.arange(size), np.arange(size))
            self._runs_out = _runs(shape.bins, carriers)
        else:
            # Bins without a carrier are never written, and so stay zero.
            self._runs_in = _runs(carriers, shape.bins)
            self._runs_out = _runs(np.arange(-guard, size) % size, np.arange(guard + size))
        self._batch_rows = max(_BATCH_BYTES // (_SAMPLE_BYTES * size), 1)
        measure_s = 0.0 if repeatable else _PLANNING_S
        self._shape, goes_by_rows = shape, size >= _LEAST_OWN_SIZE and has_own_fft(size)
        self._plans = [
            None
            if goes_by_rows
            else plan_fft((self._batch_rows, size), forward=shape.forward, measure_s=measure_s)
            for _ in range(threads)
        ]
        self._pool = ThreadPoolExecutor(threads, "fft") if threads > 1 else None
        self._weights: np.ndarray | None = None

    def set_weights(self, weights: np.ndarray | None) -> None:
        """A factor for each input value of a symbol, or None for no weights and no derotation."""
        self._weights = weights

    def run(
        self,
        symbols: np.ndarray,
        out: np.ndarray,
        *,
        cycles: float,
        step_cycles: float,
        lock_pages: bool,
    ) -> None:
        """Transform rows, of which row r is first turned by `cycles` + r × `step_cycles`.

        `lock_pages` matters only on the GPU.
        """
        batches_per_thread = math.ceil(len(symbols) / (self._batch_rows * len(self._plans)))
        rows_per_thread = batches_per_thread * self._batch_rows

        def run_share(thread: int) -> None:
            part = slice(thread * rows_per_thread, (thread + 1) * rows_per_thread)
            first_cycles = cycles + part.start * step_cycles
            self._run_batches(
                self._plans[thread], symbols[part], out[part], first_cycles, step_cycles
            )

        if self._pool and len(symbols) > self._batch_rows:
            list(self._pool.map(run_share, range(len(self._plans))))
        else:
            run_share(0)

    def release(self) -> None:
        """The CPU locks no pages, so there is nothing to undo."""

    def _run_batches(
        self, plan: Any, symbols: np.ndarray, out: np.ndarray, cycles: float, step_cycles: float
    ) -> None:
        if plan is None:
            fft, runs = (
                (fft_of(self._shape.size), self._shape.forward),
                (self._runs_in, self._runs_out),
            )
            _widelane.ofdm.transform_runs(
                *fft, symbols, out, *runs, self._weights, cycles, step_cycles
            )
            return
        # Even with no steps, copying is faster than letting FFTW stride through cold memory.
        move = _widelane.ofdm.move_runs
        for first in range(0, len(symbols), self._batch_rows):
            batch = slice(first, first + self._batch_rows)
            source, target = symbols[batch], out[batch]
            first_cycles = cycles + first * step_cycles
            move(source, plan.input_array, self._runs_in, self._weights, first_cycles, step_cycles)
            plan.execute()
            move(plan.output_array[: len(target)], target, self._runs_out, None, 0.0, 0.0)


def _runs(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """[run, (from, to, length)] for the stretches over which both indices count up by one."""
    is_break = (np.diff(sources) != 1) | (np.diff(targets) != 1)
    starts = np.append(0, 1 + np.flatnonzero(is_break))
    lengths = np.diff(starts, append=len(sources))
    return np.stack([sources[starts], targets[starts], lengths], axis=1).astype(np.int64)
