"""Adds spread-spectrum emitters to a frame of samples, on either back end."""

from typing import Any

import numpy as np

import _widelane
from widelane.device import Device
from widelane.device.kernels import launch

RAY: np.dtype = _widelane.gnss.RAY  # the Ray of synthesis.h
SPARE_PERIODS = 3  # of symbols, as the last segment starts within one period and runs into the next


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
    """Add each emitter's code, symbols and carrier to every element.

    Args:
        device: The back end.
        out: [element, sample] on the device, a whole number of segments long.
        rays: [segment, emitter]: the phases and rates of code and carrier at a segment's start.
        codes: [emitter, chip], as +1 and -1.
        symbols: [emitter, period]: the sign of each code period.
        delays_chips: [segment, emitter, element]: how late the code reaches each element. If that
            does not change, [emitter, element] will do.
        gains: The complex amplitudes, likewise.
        threads: Threads for the CPU.
    """
    (segments, emitters), (elements, samples) = rays.shape, out.shape
    each_path = (segments, emitters, elements)
    tables: list[np.ndarray] = [
        np.ascontiguousarray(rays, RAY),
        np.ascontiguousarray(codes, np.float32),
        np.ascontiguousarray(symbols, np.float32),
        np.ascontiguousarray(np.broadcast_to(delays_chips, each_path), np.float64),
        np.ascontiguousarray(np.broadcast_to(gains, each_path), np.complex64),
    ]
    if not device.is_gpu:
        _widelane.gnss.add_emitters(*tables, out, threads)
        return
    sizes = map(np.int32, (emitters, samples // segments, codes.shape[1], symbols.shape[1]))
    uploaded = [device.xp.asarray(table.view(np.uint8)) for table in tables]
    launch("gnss/synthesis.cu", "add_emitters", samples, *sizes, *uploaded, out, rows=elements)
