"""FFTs on the CPU: those of fft.cc where it has the size, and else FFTW's."""

from functools import lru_cache
from typing import Any

import numpy as np

import _widelane

_ALIGNMENT_BYTES = 64  # the widest vector


def has_own_fft(size: int) -> bool:
    """Whether it is 2, 8, 16, 32, or a multiple of 64 with no prime factor over 127."""
    return _widelane.dsp.Fft.fits(size)


def fft_of(size: int) -> Any:
    """The kernels' tables for such a size."""
    return _tables(size, _widelane.dsp.Fft.lanes_in_use())


@lru_cache(16)
def _tables(size: int, lanes: int) -> Any:
    return _widelane.dsp.Fft(size)


def fft_rows(values: np.ndarray, size: int, *, forward: bool = True) -> np.ndarray:
    """The unscaled FFT of each row, padded with zeros to a size that has_own_fft()."""
    rows = np.zeros((values.size // values.shape[-1], size), np.complex64)
    rows[:, : values.shape[-1]] = values
    fft_of(size).transform(forward, rows, rows)
    return rows.reshape(*values.shape[:-1], size)


class _OwnPlan:
    """What we use of an FFTW plan."""

    def __init__(self, shape: tuple[int, int], forward: bool) -> None:
        self.input_array, self.output_array = (np.zeros(shape, np.complex64) for _ in range(2))
        self._size, self._forward = shape[1], forward

    def execute(self) -> None:
        fft_of(self._size).transform(self._forward, self.input_array, self.output_array)


def plan_fft(
    shape: tuple[int, int],
    *,
    forward: bool,
    axis: int = -1,
    keeps_input: bool = True,
    measure_s: float = 0.0,
) -> Any:
    """An unscaled complex64 transform. Its execute() fills `output_array` from `input_array`.

    The input starts as zeros.

    Args:
        shape: That of the input and of the output.
        forward: Whether the exponent is negative.
        axis: The axis that is transformed.
        keeps_input: If false, the plan may overwrite its input, which can be faster.
        measure_s: How long FFTW may try algorithms out. A measured plan may be faster, but its last
            bits differ from run to run.
    """
    if axis == -1 and has_own_fft(shape[1]):
        return _OwnPlan(shape, forward)
    import pyfftw  # which takes longer than many a whole command

    flags = ["FFTW_MEASURE" if measure_s else "FFTW_ESTIMATE"]
    if not keeps_input:
        flags.append("FFTW_DESTROY_INPUT")
    plan = pyfftw.FFTW(
        pyfftw.zeros_aligned(shape, np.complex64, n=_ALIGNMENT_BYTES),
        pyfftw.zeros_aligned(shape, np.complex64, n=_ALIGNMENT_BYTES),
        axes=[axis],
        direction="FFTW_FORWARD" if forward else "FFTW_BACKWARD",
        flags=flags,
        planning_timelimit=measure_s or None,
    )
    if measure_s:  # measuring overwrites the buffers
        plan.input_array[:] = 0
    return plan
