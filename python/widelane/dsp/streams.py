"""Sample-by-sample operations on NumPy or CuPy arrays; lib/dsp/streams.* hold the loops."""

from typing import Any

import numpy as np

import _widelane
from widelane.device.kernels import launch

_SOURCE = "dsp/streams.cu"


def add_filtered(samples: Any, taps: Any, gain: complex, out: Any) -> None:
    """Filter complex samples with real taps: out[n] += gain * sum(taps[k] * samples[n + k])."""
    if isinstance(out, np.ndarray):
        _widelane.dsp.add_filtered(samples, taps, gain, out)
    else:
        parts = np.float32(gain.real), np.float32(gain.imag)
        launch(_SOURCE, "add_filtered", out.size, samples, taps, np.int32(taps.size), *parts, out)


def fill_noise(out: Any, rms: float, *seed: int) -> None:
    """Fill `out` with circular Gaussian noise. One seed gives the same on either back end."""
    keys = np.random.SeedSequence(seed).generate_state(2)
    if isinstance(out, np.ndarray):
        _widelane.dsp.fill_noise(out, rms, *keys.tolist())
    else:
        launch(_SOURCE, "fill_noise", out.size, out, np.float32(rms), *keys)


def quantise(samples: Any, bits: int, out: Any) -> None:
    """Round complex samples to int16 pairs, clipping as a converter of `bits` bits does."""
    limit = 1 << (bits - 1)
    if isinstance(out, np.ndarray):
        _widelane.dsp.quantise(samples, limit, out)
    else:
        launch(_SOURCE, "quantise", out.size, samples, np.int32(limit), out)
