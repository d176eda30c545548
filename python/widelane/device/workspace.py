"""Large temporary arrays that are kept between calls, since fresh memory costs page faults."""

import math
from typing import Any

import numpy as np

from widelane.device.choice import Device

_ALIGNMENT_BYTES = 64  # a cache line, and the widest vector


class Workspace:
    """Scratch arrays by name. On the GPU it keeps nothing, since CuPy's pool does that."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._memory: dict[str, np.ndarray] = {}

    def empty(self, name: str, shape: tuple[int, ...], dtype: Any) -> Any:
        """An uninitialised, aligned array, which is valid until that name is next asked for."""
        if self._device.is_gpu:
            return self._device.xp.empty(shape, dtype)
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if name not in self._memory or len(self._memory[name]) < size:
            memory = np.empty(size + _ALIGNMENT_BYTES, np.uint8)
            misaligned_bytes = -memory.ctypes.data % _ALIGNMENT_BYTES
            self._memory[name] = memory[misaligned_bytes:]
        return self._memory[name][:size].view(dtype).reshape(shape)
