"""Adds spread-spectrum emitters to a frame of samples, on either back end."""

from typing import Any

import numpy as np

import _widelane
from widelane.device import Device
from widelane.device.kernels import launch

RAY: np.dtype = _widelane.gnss.RAY


def add_emitters(
    device: Device,
    out: Any,
    *,
    rays: np.ndarray,
    codes: np.ndarray,
    symbols: np.ndarray,
    delays_chips: np.ndarray,
    gains: np.ndarray,
    threads: int = 1,
) -> None:
    """`out` is [element, sample] on the device; synthesis.h gives the other shapes."""
    arrays: list[np.ndarray] = [
        np.ascontiguousarray(array, dtype)
        for array, dtype in zip(
            (rays, codes, symbols, delays_chips, gains),
            (RAY, *map(np.dtype, ("f4", "f4", "f8", "c8"))),
        )
    ]
    if not device.is_gpu:
        _widelane.gnss.add_emitters(*arrays, out, threads)
        return
    sizes = rays.shape[1], out.shape[1] // len(rays), codes.shape[1], symbols.shape[1]
    arguments = *map(np.int32, sizes), *(device.xp.asarray(a.view(np.uint8)) for a in arrays), out
    launch("gnss/synthesis.cu", "add_emitters", out.shape[1], *arguments, rows=len(out))
