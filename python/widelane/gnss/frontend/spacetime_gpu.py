"""The space-time filter's GPU back end. It works in the current stream."""

import math
from dataclasses import dataclass, fields
from typing import Any

import cupy
import numpy as np

import _widelane
from widelane.device.kernels import by_value, kernel
from widelane.gnss.frontend.spacetime import HISTORY, MAX_TAPS, SpaceTime

# These are kThreads and kOutputs of spacetime.cu.
_THREADS = 512
_OUTPUTS_AT_ONCE = 4


@dataclass(frozen=True)
class _Kernels:
    """Those of spacetime.cu, by their names there, for one type of sample."""

    survey: Any
    solve: Any
    apply: Any
    remember: Any


def _compile(*, sc16: bool) -> _Kernels:
    define = "SC16=1" if sc16 else "SC16=0"
    return _Kernels(*(kernel("gnss/spacetime.cu", each.name, define) for each in fields(_Kernels)))


class GpuFilter:
    """Filters batches of up to `blocks` blocks of `length` samples.

    Batches must follow one another in one stream, as they share this memory.
    """

    def __init__(self, state: SpaceTime, blocks: int, length: int) -> None:
        n, dimensions, native = state.elements, state.dimensions, _widelane.gnss
        self._state = state
        self._pitch = np.int64(blocks * length)  # from one element's samples to the next's
        self._out = cupy.empty((n, blocks * length), np.complex64)
        self._sc16_kernels, self._fc32_kernels = _compile(sc16=True), _compile(sc16=False)

        # What each batch leaves for the next.
        self._last_samples = cupy.zeros((n, MAX_TAPS), np.complex64)
        self._window = cupy.zeros(state.window.nbytes, np.uint8)

        # What each kernel leaves for the next.
        self._kept = cupy.empty(blocks * (length // native.SEGMENT + 1), np.uint8)
        self._means = cupy.empty((blocks, n), np.complex64)
        self._snapshots = cupy.empty((blocks, dimensions, native.SNAPSHOTS), np.complex64)
        self._work = cupy.empty((blocks, native.filter_work_size(n, dimensions)), np.complex128)
        self._filters = cupy.empty((blocks, n, dimensions), np.complex64)

    def process(self, samples: Any, sc16: bool, blocks: int, length: int, statistics: Any) -> Any:
        """Queue the filtering of one batch, and return where its output will be.

        Args:
            samples: [element, sample] on the device, with rows as long as the longest batch.
            sc16: Whether they are pairs of int16 and not complex64.
            blocks: The blocks in this batch.
            length: The samples in each.
            statistics: Device memory that gets the history's statistics, and then these blocks'.
        """
        kernels = self._sc16_kernels if sc16 else self._fc32_kernels
        n, window, stream = self._state.elements, self._window, cupy.cuda.get_current_stream()
        setup = by_value(self._state.setup.tobytes())
        batch = setup, samples, self._pitch, np.int32(length)

        statistics.data.copy_from_device_async(window.data, window.size, stream)
        kernels.survey(
            (blocks,), (_THREADS,), (*batch, self._kept, self._means, self._snapshots, statistics)
        )
        block_bytes = window.size // HISTORY
        newest = statistics.data + blocks * block_bytes
        window.data.copy_from_device_async(newest, window.size, stream)

        kernels.solve((blocks,), (_THREADS,), (setup, statistics, self._work, self._filters))
        kernels.apply(
            (math.ceil(length / _THREADS), blocks, math.ceil(n / _OUTPUTS_AT_ONCE)),
            (_THREADS,),
            (*batch, self._last_samples, self._kept, self._means, self._filters, self._out),
        )
        count = np.int64(blocks * length)
        kernels.remember((n,), (MAX_TAPS,), (samples, self._pitch, count, self._last_samples))
        return self._out
