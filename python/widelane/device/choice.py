"""Which back end runs, and why."""

import logging
import os
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

import _widelane
from widelane.device.libraries import load_cuda_libraries
from widelane.errors import InputError, explain
from widelane.settings.common import DEVICE, THREADS

_log = logging.getLogger("widelane")


@dataclass(frozen=True)
class Device:
    """A back end. `str()` gives its label, such as `cpu:AVX3` or `cuda:NVIDIA H200`."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def is_gpu(self) -> bool:
        return self.kind == "cuda"

    @property
    def xp(self) -> Any:
        """The array module: NumPy or CuPy."""
        if not self.is_gpu:
            return np
        import cupy

        return cupy

    def to_host(self, array: Any) -> np.ndarray:
        return array.get() if self.is_gpu else array


def check_threads(threads: int) -> int:
    """Threads wait on each other, so more of them than cores would only slow the work."""
    return min(THREADS.check(threads), len(os.sched_getaffinity(0)))


@cache
def gpu_problem() -> str | None:
    """Why no GPU can be used, or None if one can."""
    try:
        import cupy
    except ModuleNotFoundError:
        return "CuPy is not installed"
    except Exception as error:
        return f"CuPy cannot be imported ({' '.join(str(error).split())[:200]})"
    try:
        cupy.cuda.Device().synchronize()
        load_cuda_libraries(cupy.__version__)
        cupy.cuda.nvrtc.getVersion()
    except Exception as error:
        return explain(error) or f"CUDA does not start ({' '.join(str(error).split())[:200]})"
    return None


def choose_device(device: str, *, gpu_is_faster: bool) -> Device:
    """Resolve `auto`, `cpu` or `cuda`. The caller says whether its work would gain from a GPU."""
    DEVICE.check(device)
    wanted = device == "cuda" or (device == "auto" and gpu_is_faster)
    problem = gpu_problem() if wanted else "the CPU is as fast for this work"
    if problem is None:
        import cupy

        name = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"]
        chosen = Device("cuda", name.decode())
    elif device == "cuda":
        raise InputError(f"device cuda is not usable: {problem}")
    else:
        chosen = Device("cpu", _widelane.targets()[0])
    if device == "auto":
        _announce(f"using {chosen}" + (f": {problem}" if problem else ""))
    return chosen


@cache
def _announce(message: str) -> None:
    _log.info(message)
