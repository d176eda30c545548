"""The time that each stage of a receiver takes, for benchmarks."""

import time
from collections import defaultdict

from widelane.device import Device


class Stopwatch:
    """Adds up the `seconds` of each stage.

    It does nothing until start(), since timing a stage means waiting for the GPU to finish it.
    """

    def __init__(self, device: Device) -> None:
        self._device = device
        self._last_s: float | None = None
        self.seconds: dict[str, float] = defaultdict(float)

    def start(self) -> None:
        self._last_s = time.perf_counter()

    def lap(self, stage: str) -> None:
        """Charge the time since the last lap to `stage`."""
        if self._last_s is not None:
            if self._device.is_gpu:
                self._device.xp.cuda.Device().synchronize()
            before_s, self._last_s = self._last_s, time.perf_counter()
            self.seconds[stage] += self._last_s - before_s
