"""Low-pass filters, as Kaiser-windowed sincs."""

import numpy as np

# By Kaiser's formulas, this window gives 90 dB of stop band, and a transition that is
# 5.7 / length cycles a sample wide.
_KAISER_BETA = 9.0
TRANSITION_TIMES_LENGTH = 5.7


def windowed_sinc(time: np.ndarray, cutoff: float, half_length: int, beta: float) -> np.ndarray:
    """Low-pass taps, with unit gain along the last axis.

    Args:
        time: Where each tap lies, in samples from the filter's middle.
        cutoff: The -6 dB point, in cycles a sample.
        half_length: The time at which the window ends.
        beta: Kaiser's parameter. The window is lowered to end at zero, so that a tap which moves
            past its end makes no step.
    """
    inside = np.maximum(1 - (time / half_length) ** 2, 0)
    window = np.i0(beta * np.sqrt(inside)) - 1
    taps = np.sinc(2 * cutoff * time) * window
    return (taps / taps.sum(axis=-1, keepdims=True)).astype(np.float32)


def lowpass(cutoff: float, half_length: int, delay: float = 0.0, padding: int = 0) -> np.ndarray:
    """Taps for add_filtered(), whose own delay is half their number.

    Args:
        cutoff: The -6 dB point, in cycles a sample.
        half_length: The taps either side of the middle one.
        delay: A further delay in samples, which need not be whole.
        padding: Taps to add at each end, so that `delay` may be this large either way.
    """
    reach = half_length + padding
    return windowed_sinc(np.arange(-reach, reach + 1) + delay, cutoff, half_length, _KAISER_BETA)
