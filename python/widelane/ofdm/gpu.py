"""The transform on the GPU: one fused kernel or cuFFT, with copies overlapped on three streams."""

from typing import Any

import numpy as np

from widelane.device.kernels import kernel
from widelane.device.transfer import Pipeline
from widelane.ofdm.shape import Shape

_PIECE_BYTES = 4 << 20
_BLOCK_THREADS = 128
_POINTS = {64: 8, 128: 16, 256: 16, 512: 8, 1024: 16, 2048: 16, 4096: 16, 8192: 32}  # a thread


class GpuTransform:
    def __init__(self, shape: Shape) -> None:
        import cupy

        self._cupy, self._shape, self._pipeline = cupy, shape, Pipeline()
        slots = np.full(shape.size, -1, np.int32)
        slots[shape.bins] = np.arange(len(shape.bins))
        self._slots, self._bins = cupy.asarray(slots), cupy.asarray(shape.bins)
        self._mapped = shape.is_mapped
        self._weights: Any = None
        self._kernel: Any = None

    def set_weights(self, weights: np.ndarray | None) -> None:
        changes_kernel = self._kernel is None or (weights is None) != (self._weights is None)
        self._weights = None if weights is None else self._cupy.asarray(weights)
        self._cupy.cuda.get_current_stream().synchronize()  # other streams will read them
        if changes_kernel:
            self._kernel = self._fused_kernel()

    def run(self, symbols: Any, out: Any, cycles: float, step: float, lock_pages: bool) -> None:
        if not isinstance(symbols, np.ndarray):
            if len(symbols):
                self._transform(symbols, out, cycles, step)
            return
        rows = max(_PIECE_BYTES // (8 * self._shape.size), 1)
        for first in range(0, len(symbols), rows):
            source, target = symbols[first : first + rows], out[first : first + rows]
            with self._pipeline.turn() as copier:
                before, after = (self._cupy.empty(a.shape, np.complex64) for a in (source, target))
                copier.upload(source, before.data.ptr, lock=lock_pages)
                self._transform(before, after, cycles + first * step, step)
                copier.download(target, after.data.ptr, lock=lock_pages)
        self._pipeline.wait()

    def release(self) -> None:
        self._pipeline.release()

    def _fused_kernel(self) -> Any:
        size = self._shape.size
        if size not in _POINTS:
            return None
        points = _POINTS[size]
        self._block = size // points, max(_BLOCK_THREADS * points // size, 1)
        self._shared_bytes = 8 * (size + size // points) * self._block[1]
        if self._shared_bytes > self._cupy.cuda.Device().attributes["MaxSharedMemoryPerBlockOptin"]:
            return None
        fused = kernel(
            "ofdm/fft.cu",
            "transform",
            f"SIZE={size}",
            f"POINTS={points}",
            f"ROWS={self._block[1]}",
            f"INVERSE={not self._shape.forward:d}",
            f"WEIGH={self._weights is not None:d}",
            f"MAP={self._mapped:d}",
        )
        fused.max_dynamic_shared_size_bytes = self._shared_bytes
        return fused

    def _transform(self, symbols: Any, out: Any, cycles: float, step: float) -> None:
        if self._kernel is None:
            self._with_cufft(symbols, out, cycles, step)
            return
        sizes = np.int32(self._shape.guard), np.int32(len(self._shape.bins))
        weights = np.uintp(0) if self._weights is None else self._weights
        self._kernel(
            (-(-len(symbols) // self._block[1]),),
            self._block,
            (np.int32(len(symbols)), symbols, out, *sizes, self._slots, weights, cycles, step),
            shared_mem=self._shared_bytes,
        )

    def _with_cufft(self, symbols: Any, out: Any, cycles: float, step: float) -> None:
        cupy, size, guard = self._cupy, self._shape.size, self._shape.guard
        if self._weights is not None:
            symbols = symbols * self._weights
            if cycles or step:
                turns = (cycles + step * cupy.arange(len(symbols))) % 1
                symbols *= cupy.exp(2j * np.pi * turns).astype(np.complex64)[:, None]
        if self._shape.forward:
            cupy.take(cupy.fft.fft(symbols[:, guard:]), self._bins, axis=1, out=out)
            return
        spectra = cupy.zeros((len(symbols), size), np.complex64)
        spectra[:, self._bins] = symbols
        out[:, guard:] = cupy.fft.ifft(spectra, norm="forward")
        out[:, :guard] = out[:, size:]
