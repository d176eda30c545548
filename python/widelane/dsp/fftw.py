"""FFTW plans that own their buffers."""

from typing import Any

import numpy as np

_ALIGNMENT_BYTES = 64  # the widest vector


def plan_fft(
    shape: tuple[int, int],
    *,
    forward: bool,
    axis: int = -1,
    keeps_input: bool = True,
    measure_s: float = 0.0,
) -> Any:
    """An unscaled complex64 transform, whose `input_array` starts as zeros.

    Args:
        shape: That of the input and of the output.
        forward: Whether the exponent is negative.
        axis: The axis that is transformed.
        keeps_input: If false, the plan may overwrite its input, which can be faster.
        measure_s: How long FFTW may try algorithms out. A measured plan may be faster, but its last
            bits differ from run to run.
    """
    import pyfftw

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
