"""The OFDM transform on either back end."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.errors import InputError, check_count, check_range
from widelane.ofdm.cpu import CpuTransform
from widelane.ofdm.gpu import GpuTransform
from widelane.ofdm.shape import Shape

MAX_SIZE = 1 << 22


class OfdmTransform:
    """Unscaled FFTs of one symbol a row.

    Forward: drop `guard` samples, derotate by `offset` carrier spacings, apply the window,
    transform, and keep `carriers`. Inverse: apply the window, place the carriers, transform, and
    put the last `guard` samples in front. Carriers count from 0 at DC and may be negative; without
    them all bins are kept, from the lowest frequency up if `shift`. With `repeatable` the CPU's
    plan is not chosen by timing, so it is made at once and gives the same digits in every run.
    """

    def __init__(
        self,
        size: int,
        *,
        forward: bool = True,
        window: ArrayLike | None = None,
        shift: bool = False,
        guard: int = 0,
        offset: float = 0.0,
        carriers: ArrayLike | None = None,
        device: str = "auto",
        threads: int = 1,
        repeatable: bool = False,
    ) -> None:
        size = check_count("the FFT size", size, 1, MAX_SIZE)
        guard = check_count("the guard in samples", guard, 0, size)
        self._shape = shape = Shape(size, guard, _bins(size, shift, carriers), bool(forward))
        self.input_size, self.output_size = shape.widths
        self.position = 0  # symbols so far
        self._cycles = Fraction(0)  # the derotator's phase at the next sample
        self._window, self._offset = self._check_window(window), self._check_offset(offset)
        threads = check_threads(threads)
        self.device = choose_device(device, gpu_is_faster=True)
        self._engine = (
            GpuTransform(shape) if self.device.is_gpu else CpuTransform(shape, threads, repeatable)
        )
        self._weigh()

    def set_window(self, window: ArrayLike | None) -> None:
        self._window = self._check_window(window)
        self._weigh()

    def set_offset(self, offset: float) -> None:
        """From the next symbol on, with no jump in phase."""
        self._offset = self._check_offset(offset)
        self._weigh()

    def process(self, symbols: Any, out: Any = None, *, lock_pages: bool = False) -> Any:
        """[symbol, input_size] to [symbol, output_size], in `out` if that is given.

        On the GPU these may be CuPy arrays, which stay there. `lock_pages` page-locks NumPy arrays
        for fast copies; their memory must then live until release().
        """
        on_gpu = self.device.is_gpu and isinstance(symbols, self.device.xp.ndarray)
        xp = self.device.xp if on_gpu else np
        given, symbols = symbols, xp.ascontiguousarray(symbols, np.complex64)
        if symbols.shape[1:] != (self.input_size,):
            raise InputError(
                f"symbols must have the shape (n, {self.input_size}), not {symbols.shape}"
            )
        lock_pages = lock_pages and symbols is given and out is not None
        shape = (len(symbols), self.output_size)
        if out is None:
            out = xp.empty(shape, np.complex64)
        elif not (
            isinstance(out, xp.ndarray)
            and (out.shape, out.dtype, out.flags.c_contiguous) == (shape, np.complex64, True)
            and not xp.may_share_memory(symbols, out)
        ):
            raise InputError(f"out must be a separate contiguous complex64 array of shape {shape}")
        step = -Fraction(self._offset) * self.input_size / self._shape.size % 1
        self._engine.run(symbols, out, float(self._cycles), float(step), lock_pages)
        self._cycles = (self._cycles + len(symbols) * step) % 1
        self.position += len(symbols)
        return out

    def release(self) -> None:
        """Undo the page locks."""
        self._engine.release()

    def _check_window(self, window: ArrayLike | None) -> np.ndarray | None:
        length = self._shape.size if self._shape.forward else self.input_size
        values = np.asarray([] if window is None else window)
        if not values.size:
            return None
        if (
            values.shape != (length,)
            or values.dtype.kind not in "fiuc"
            or not np.isfinite(values).all()
        ):
            raise InputError(f"the window must be empty or {length} finite numbers")
        return None if np.all(values == 1) else values.copy()

    def _check_offset(self, offset: float) -> float:
        offset = check_range("the offset in carriers", offset, -self._shape.size, self._shape.size)
        if offset and not self._shape.forward:
            raise InputError("only the forward transform derotates")
        return offset

    def _weigh(self) -> None:
        if self._window is None and not self._offset and not self._cycles:
            self._engine.set_weights(None)
            return
        weights = np.exp(-2j * np.pi * self._offset / self._shape.size * np.arange(self.input_size))
        if self._window is not None:
            weights[-len(self._window) :] *= self._window
        self._engine.set_weights(weights.astype(np.complex64))


def _bins(size: int, shift: bool, carriers: ArrayLike | None) -> np.ndarray:
    numbers = np.asarray([] if carriers is None else carriers)
    if not numbers.size:
        return np.fft.fftshift(np.arange(size)) if shift else np.arange(size)
    whole = numbers.ndim == 1 and numbers.dtype.kind in "iu"
    if not whole or not -size < numbers.min() <= numbers.max() < size:
        raise InputError(f"carriers must be a list of integers from {1 - size} to {size - 1}")
    bins = numbers.astype(np.int64) % size
    if len(np.unique(bins)) < len(bins):
        raise InputError("carriers name the same bin twice")
    return bins
