"""Low-pass filters, as Kaiser-windowed sincs."""

import numpy as np

_KAISER_BETA = 9.0  # 90 dB of stop band, and a transition 5.7 / length cycles a sample wide
TRANSITION_TIMES_LENGTH = 5.7


def windowed_sinc(time: np.ndarray, cutoff: float, half_length: int, beta: float) -> np.ndarray:
    """Taps at these times, with unit gain along the last axis.

    `cutoff` is the -6 dB point in cycles a sample. The window is lowered to end at zero.
    """
    inside = np.maximum(1 - (time / half_length) ** 2, 0)
    taps = np.sinc(2 * cutoff * time) * (np.i0(beta * np.sqrt(inside)) - 1)
    return (taps / taps.sum(axis=-1, keepdims=True)).astype(np.float32)


def lowpass(cutoff: float, half_length: int, delay: float = 0.0, padding: int = 0) -> np.ndarray:
    """Taps for add_filtered() that also delay by `delay` samples, up to `padding` either way.

    The filter's own delay is half its length.
    """
    reach = half_length + padding
    return windowed_sinc(np.arange(-reach, reach + 1) + delay, cutoff, half_length, _KAISER_BETA)
