"""The space-time filter's GPU back end. It works in the current stream."""

from typing import Any

import cupy
import numpy as np

import _widelane
from widelane.device.kernels import by_value, kernel
from widelane.gnss.frontend.spacetime import HISTORY, MAX_TAPS, SpaceTime

_THREADS = 512  # kThreads of spacetime.cu


class GpuFilter:
    """Batches must follow one another in one stream, as they share this memory."""

    def __init__(self, state: SpaceTime, blocks: int, length: int) -> None:
        n, dimensions, native = state.elements, state.dimensions, _widelane.gnss
        self._state = state
        self._pitch = np.int64(blocks * length)
        self._out = cupy.empty((n, blocks * length), np.complex64)
        self._history = cupy.zeros((n, MAX_TAPS), np.complex64)
        self._window = cupy.zeros(state.window.nbytes, np.uint8)
        self._kept = cupy.empty(blocks * (length // native.SEGMENT + 1), np.uint8)
        self._means = cupy.empty((blocks, n), np.complex64)
        self._snapshots = cupy.empty((blocks, dimensions, native.SNAPSHOTS), np.complex64)
        self._work = cupy.empty((blocks, native.filter_work_size(n, dimensions)), np.complex128)
        self._filters = cupy.empty((blocks, n, dimensions), np.complex64)
        self._kernels = {
            sc16: [
                kernel("gnss/spacetime.cu", name, f"SC16={sc16:d}")
                for name in ("survey", "solve", "apply", "remember")
            ]
            for sc16 in (False, True)
        }

    def process(self, samples: Any, sc16: bool, blocks: int, length: int, statistics: Any) -> Any:
        """Returns the filtered samples, and fills the bytes of `statistics`, history first."""
        survey, solve, apply, remember = self._kernels[sc16]
        n, window, stream = self._state.elements, self._window, cupy.cuda.get_current_stream()
        setup = by_value(self._state.setup.tobytes())
        batch = setup, samples, self._pitch, np.int32(length)
        statistics.data.copy_from_device_async(window.data, window.size, stream)
        survey(
            (blocks,), (_THREADS,), (*batch, self._kept, self._means, self._snapshots, statistics)
        )
        newest = statistics.data + blocks * window.size // HISTORY
        window.data.copy_from_device_async(newest, window.size, stream)
        solve((blocks,), (_THREADS,), (setup, statistics, self._work, self._filters))
        apply(
            (-(-length // _THREADS), blocks, -(-n // 4)),
            (_THREADS,),
            (*batch, self._history, self._kept, self._means, self._filters, self._out),
        )
        count = np.int64(blocks * length)
        remember((n,), (MAX_TAPS,), (samples, self._pitch, count, self._history))
        return self._out
