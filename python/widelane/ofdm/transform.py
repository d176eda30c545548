"""The OFDM transform on either back end."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from widelane.device import choose_device
from widelane.device.choice import check_threads
from widelane.errors import InputError
from widelane.ofdm.cpu import CpuTransform
from widelane.ofdm.gpu import GpuTransform
from widelane.ofdm.shape import Shape
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.ofdm import FFT_SIZE, GUARD, OFFSET


class OfdmTransform:
    """Takes OFDM symbols from time to frequency or back, one in each row. It does not scale them.

    Forward, it drops the guard, derotates, applies the window, transforms, and keeps the carriers.
    Inverse, it applies the window, places the carriers, transforms, and adds the guard.

    Args:
        size: The FFT's size.
        forward: Whether the input is in time.
        window: A factor for each input value after any guard. None or empty is no window.
        shift: Whether all the bins are ordered from the lowest frequency up, and not from DC. It
            has no effect if `carriers` are given.
        guard: The samples of cyclic prefix in each symbol.
        offset: The frequency error to remove, in carrier spacings. Only a forward transform does.
        carriers: The bins to keep or fill, in order. They count from 0 at DC, and may be negative.
            None or empty is all.
        device: `auto`, `cpu` or `cuda`. `auto` takes a GPU if there is one.
        threads: Threads for the CPU.
        repeatable: For a size that needs FFTW, do not choose its plan by timing. It is then made at
            once, and gives the same digits in every run.

    Attributes:
        input_size: The values in each row of the input.
        output_size: The values in each row of the output.
        position: The symbols so far.
    """

    def __init__(
        self,
        size: int,
        *,
        forward: bool = True,
        window: ArrayLike | None = None,
        shift: bool = False,
        guard: int = GUARD.default,
        offset: float = OFFSET.default,
        carriers: ArrayLike | None = None,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
        repeatable: bool = False,
    ) -> None:
        size = FFT_SIZE.check(size)
        self._shape = shape = Shape(
            size=size,
            guard=replace(GUARD, high=size).check(guard),
            bins=_bins(size, shift, carriers),
            forward=bool(forward),
        )
        self.input_size, self.output_size = shape.input_size, shape.output_size
        self.position = 0
        # The derotator's phase at the next sample. As a fraction it gathers no rounding error.
        self._cycles = Fraction(0)
        self._window = self._check_window(window)
        self._offset = self.check_offset(offset)
        threads = check_threads(threads)
        self.device = choose_device(device, gpu_is_faster=True)
        self._back_end = (
            GpuTransform(shape) if self.device.is_gpu else CpuTransform(shape, threads, repeatable)
        )
        self._update_weights()

    def set_window(self, window: ArrayLike | None) -> None:
        """Change the window from the next symbol on.

        Args:
            window: As for the constructor.
        """
        self._window = self._check_window(window)
        self._update_weights()

    def set_offset(self, offset: float) -> None:
        """Change the derotation from the next symbol on, with no jump in phase.

        Args:
            offset: The frequency error to remove, in carrier spacings.
        """
        self._offset = self.check_offset(offset)
        self._update_weights()

    def check_offset(self, offset: float) -> float:
        """Return an offset as a float, or raise InputError if set_offset() would refuse it.

        Args:
            offset: In carrier spacings.
        """
        size = self._shape.size
        offset = replace(OFFSET, low=-size, high=size).check(offset)
        if offset and not self._shape.forward:
            raise InputError("only the forward transform derotates")
        return offset

    def process(self, symbols: Any, out: Any = None, *, lock_pages: bool = False) -> Any:
        """Transform the next symbols, and return [symbol, output_size].

        Args:
            symbols: [symbol, input_size]. On the GPU it may be a CuPy array, and then the result
                stays there too.
            out: A contiguous complex64 array for the result, or None to make one.
            lock_pages: Page-lock both NumPy arrays for fast copies to and from the GPU. Their
                memory must then live until release().
        """
        on_gpu = self.device.is_gpu and isinstance(symbols, self.device.xp.ndarray)
        xp = self.device.xp if on_gpu else np
        rows = xp.ascontiguousarray(symbols, np.complex64)
        if rows.shape[1:] != (self.input_size,):
            raise InputError(
                f"symbols must have the shape (n, {self.input_size}), not {rows.shape}"
            )
        caller_owns_both = rows is symbols and out is not None
        if out is None:
            out = xp.empty((len(rows), self.output_size), np.complex64)
        else:
            self._check_out(xp, rows, out)
        step_cycles = -Fraction(self._offset) * self.input_size / self._shape.size % 1
        self._back_end.run(
            rows,
            out,
            cycles=float(self._cycles),
            step_cycles=float(step_cycles),
            lock_pages=lock_pages and caller_owns_both,
        )
        self._cycles = (self._cycles + len(rows) * step_cycles) % 1
        self.position += len(rows)
        return out

    def release(self) -> None:
        """Undo the page locks."""
        self._back_end.release()

    def _check_out(self, xp: Any, rows: Any, out: Any) -> None:
        shape = (len(rows), self.output_size)
        is_usable = (
            isinstance(out, xp.ndarray)
            and out.shape == shape
            and out.dtype == np.complex64
            and out.flags.c_contiguous
            and not xp.may_share_memory(rows, out)
        )
        if not is_usable:
            raise InputError(f"out must be a separate contiguous complex64 array of shape {shape}")

    def _check_window(self, window: ArrayLike | None) -> np.ndarray | None:
        """A copy of the window, or None if it would change nothing."""
        length = self._shape.size if self._shape.forward else self.input_size
        values = np.asarray([] if window is None else window)
        if not values.size:
            return None
        are_numbers = values.dtype.kind in "fiuc"
        if values.shape != (length,) or not are_numbers or not np.isfinite(values).all():
            raise InputError(f"the window must be empty or {length} finite numbers")
        return None if np.all(values == 1) else values.copy()

    def _update_weights(self) -> None:
        """Join the window and the derotation within a symbol into one factor for each value."""
        # After the offset returns to zero, the phase that it left must still be applied.
        derotates = self._offset != 0 or self._cycles != 0
        if self._window is None and not derotates:
            self._back_end.set_weights(None)
            return
        weights = np.exp(-2j * np.pi * self._offset / self._shape.size * np.arange(self.input_size))
        if self._window is not None:
            weights[-len(self._window) :] *= self._window
        self._back_end.set_weights(weights.astype(np.complex64))


def _bins(size: int, shift: bool, carriers: ArrayLike | None) -> np.ndarray:
    """The FFT bin of each of a symbol's values in frequency."""
    numbers = np.asarray([] if carriers is None else carriers)
    if not numbers.size:
        return np.fft.fftshift(np.arange(size)) if shift else np.arange(size)
    are_integers = numbers.ndim == 1 and numbers.dtype.kind in "iu"
    if not are_integers or not -size < numbers.min() <= numbers.max() < size:
        raise InputError(f"carriers must be a list of integers from {1 - size} to {size - 1}")
    bins = numbers.astype(np.int64) % size
    if np.bincount(bins).max() > 1:
        raise InputError("carriers name the same bin twice")
    return bins
