"""The transform on the GPU: one fused kernel or cuFFT, with copies overlapped on three streams."""

import math
from typing import Any, NamedTuple

import numpy as np

from widelane.device.kernels import kernel
from widelane.device.transfer import Pipeline
from widelane.ofdm.shape import Shape

_PIECE_BYTES = 4 << 20  # of host arrays, which are cut up so that copies and kernels overlap
_SAMPLE_BYTES = np.dtype(np.complex64).itemsize
_LEAST_BLOCK_THREADS = 128  # a block takes several symbols of a small size to reach this
# For each size that the fused kernel takes, the values that one thread holds in registers.
_THREAD_POINTS = {64: 8, 128: 16, 256: 16, 512: 8, 1024: 16, 2048: 16, 4096: 16, 8192: 32}


class _FusedKernel(NamedTuple):
    """The kernel of lib/ofdm/fft.cu, as it is compiled and launched for one shape."""

    function: Any
    row_threads: int
    block_rows: int
    shared_bytes: int


class GpuTransform:
    """Has the methods of a CpuTransform, and also takes arrays that are on the device."""

    def __init__(self, shape: Shape) -> None:
        import cupy

        self._cupy, self._shape = cupy, shape
        self._pipeline = Pipeline()
        slots = np.full(shape.size, -1, np.int32)  # each bin's place among the carriers, if any
        slots[shape.bins] = np.arange(len(shape.bins))
        self._slots, self._bins = cupy.asarray(slots), cupy.asarray(shape.bins)
        self._is_mapped = shape.is_mapped
        self._weights: Any = None
        self._fused: _FusedKernel | None = None

    def set_weights(self, weights: np.ndarray | None) -> None:
        """A factor for each input value of a symbol, or None for no weights and no derotation."""
        had_weights, has_weights = self._weights is not None, weights is not None
        self._weights = self._cupy.asarray(weights) if has_weights else None
        self._cupy.cuda.get_current_stream().synchronize()  # other streams will read them
        if self._fused is None or has_weights != had_weights:
            self._fused = self._compile()

    def run(
        self, symbols: Any, out: Any, *, cycles: float, step_cycles: float, lock_pages: bool
    ) -> None:
        """Transform rows, of which row r is first turned by `cycles` + r × `step_cycles`."""
        if not isinstance(symbols, np.ndarray):
            if len(symbols):
                self._transform(symbols, out, cycles, step_cycles)
            return
        rows = max(_PIECE_BYTES // (_SAMPLE_BYTES * self._shape.size), 1)
        for first in range(0, len(symbols), rows):
            source, target = symbols[first : first + rows], out[first : first + rows]
            with self._pipeline.turn() as copier:
                before = self._cupy.empty(source.shape, np.complex64)
                after = self._cupy.empty(target.shape, np.complex64)
                copier.upload(source, before.data.ptr, lock=lock_pages)
                self._transform(before, after, cycles + first * step_cycles, step_cycles)
                copier.download(target, after.data.ptr, lock=lock_pages)
        self._pipeline.wait()

    def release(self) -> None:
        """Undo the page locks."""
        self._pipeline.release()

    def _compile(self) -> _FusedKernel | None:
        """None if the fused kernel does not take this size, or does not fit this GPU."""
        size = self._shape.size
        if size not in _THREAD_POINTS:
            return None
        points = _THREAD_POINTS[size]
        row_threads = size // points
        block_rows = max(_LEAST_BLOCK_THREADS // row_threads, 1)
        # Each thread's values are followed by one of padding.
        shared_bytes = _SAMPLE_BYTES * (size + row_threads) * block_rows
        if shared_bytes > self._cupy.cuda.Device().attributes["MaxSharedMemoryPerBlockOptin"]:
            return None
        function = kernel(
            "ofdm/fft.cu",
            "transform",
            f"SIZE={size}",
            f"POINTS={points}",
            f"ROWS={block_rows}",
            f"INVERSE={not self._shape.forward:d}",
            f"WEIGH={self._weights is not None:d}",
            f"MAP={self._is_mapped:d}",
        )
        function.max_dynamic_shared_size_bytes = shared_bytes
        return _FusedKernel(function, row_threads, block_rows, shared_bytes)

    def _transform(self, symbols: Any, out: Any, cycles: float, step_cycles: float) -> None:
        fused = self._fused
        if fused is None:
            self._with_cufft(symbols, out, cycles, step_cycles)
            return
        arguments = (
            np.int32(len(symbols)),
            symbols,
            out,
            np.int32(self._shape.guard),
            np.int32(len(self._shape.bins)),
            self._slots,
            np.uintp(0) if self._weights is None else self._weights,
            cycles,
            step_cycles,
        )
        grid = (math.ceil(len(symbols) / fused.block_rows),)
        block = fused.row_threads, fused.block_rows
        fused.function(grid, block, arguments, shared_mem=fused.shared_bytes)

    def _with_cufft(self, symbols: Any, out: Any, cycles: float, step_cycles: float) -> None:
        cupy, size, guard = self._cupy, self._shape.size, self._shape.guard
        if self._weights is not None:
            symbols = symbols * self._weights
            if cycles or step_cycles:
                turns = (cycles + step_cycles * cupy.arange(len(symbols))) % 1
                symbols *= cupy.exp(2j * np.pi * turns).astype(np.complex64)[:, None]
        if self._shape.forward:
            cupy.take(cupy.fft.fft(symbols[:, guard:]), self._bins, axis=1, out=out)
            return
        spectra = cupy.zeros((len(symbols), size), np.complex64)
        spectra[:, self._bins] = symbols
        out[:, guard:] = cupy.fft.ifft(spectra, norm="forward")
        out[:, :guard] = out[:, size:]
