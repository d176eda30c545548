"""Large temporary arrays that are kept between calls, since fresh memory costs page faults."""

import math
from typing import Any

import numpy as np

from widelane.device.choice import Device


class Workspace:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._memory: dict[str, np.ndarray] = {}

    def empty(self, name: str, shape: tuple[int, ...], dtype: Any) -> Any:
        """Valid until that name is next asked for. On the GPU, CuPy's pool does the keeping."""
        if self._device.is_gpu:
            return self._device.xp.empty(shape, dtype)
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if name not in self._memory or len(self._memory[name]) < size:
            memory = np.empty(size + 64, np.uint8)
            self._memory[name] = memory[-memory.ctypes.data % 64 :]
        return self._memory[name][:size].view(dtype).reshape(shape)
