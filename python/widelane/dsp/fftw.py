"""FFTW plans that own their buffers."""

from typing import Any

import numpy as np


def plan_fft(
    shape: tuple[int, int],
    *,
    forward: bool,
    axis: int = -1,
    keeps_input: bool = True,
    measure_s: float = 0.0,
) -> Any:
    """An unscaled complex64 transform, whose `input_array` starts as zeros.

    A plan measured for up to `measure_s` may be faster, but its last bits differ from run to run.
    """
    import pyfftw

    flags = ["FFTW_MEASURE" if measure_s else "FFTW_ESTIMATE"]
    plan = pyfftw.FFTW(
        *(pyfftw.zeros_aligned(shape, np.complex64, n=64) for _ in "io"),
        axes=[axis],
        direction="FFTW_FORWARD" if forward else "FFTW_BACKWARD",
        flags=flags if keeps_input else [*flags, "FFTW_DESTROY_INPUT"],
        planning_timelimit=measure_s or None,
    )
    if measure_s:
        plan.input_array[:] = 0
    return plan
