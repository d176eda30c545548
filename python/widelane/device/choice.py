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

# As a compute capability: Volta. The kernels take their settings as `__grid_constant__`.
OLDEST_GPU = 70
_QUOTED_CHARACTERS = 200  # of an error from CuPy, which can run to pages
_log = logging.getLogger("widelane")


@dataclass(frozen=True)
class Device:
    """A back end. `str()` gives its label, such as `cpu:AVX3` or `cuda:NVIDIA H200`.

    Attributes:
        kind: "cpu" or "cuda".
        name: The CPU's vector target, or the GPU's model.
    """

    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def is_gpu(self) -> bool:
        """Whether the kernels run on a GPU, and the arrays lie there."""
        return self.kind == "cuda"

    @property
    def xp(self) -> Any:
        """The array module: NumPy or CuPy."""
        if not self.is_gpu:
            return np
        import cupy

        return cupy

    def to_host(self, array: Any) -> np.ndarray:
        """The array as NumPy's, copied only if it lies on the GPU.

        Args:
            array: An array of this back end.
        """
        return array.get() if self.is_gpu else array


def check_threads(threads: int) -> int:
    """Check the setting, and return how many threads to use.

    Threads wait on each other, so more of them than cores would only slow the work.
    """
    return min(THREADS.check(threads), len(os.sched_getaffinity(0)))


@cache
def gpu_problem() -> str | None:
    """Why no GPU can be used, or None if one can."""
    try:
        import cupy
    except ModuleNotFoundError:
        return "CuPy is not installed"
    except Exception as error:
        return f"CuPy cannot be imported ({_one_line(error)})"
    try:
        cupy.cuda.Device().synchronize()
        load_cuda_libraries(cupy.__version__)
        cupy.cuda.nvrtc.getVersion()
        return _age_problem(compute_capability())
    except Exception as error:
        return explain(error) or f"CUDA does not start ({_one_line(error)})"


def compute_capability() -> int:
    """That of the GPU in use, such as 86 for 8.6."""
    import cupy

    return int(cupy.cuda.Device().compute_capability)


def _age_problem(capability: int) -> str | None:
    import cupy

    own = f"the GPU has compute capability {capability / 10}"
    if capability < OLDEST_GPU:
        return f"{own}, and the kernels need {OLDEST_GPU / 10} or more"
    compiled_from = min(cupy.cuda.nvrtc.getSupportedArchs())
    if capability < compiled_from:
        return f"{own}, and this CUDA starts at {compiled_from / 10}: install the cuda12 extra"
    return None


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:_QUOTED_CHARACTERS]


def choose_device(device: str, *, gpu_is_faster: bool) -> Device:
    """The back end that a `device` setting stands for. What `auto` chose is logged, with why.

    Args:
        device: "auto", "cpu" or "cuda". With "cuda", a GPU that cannot be used raises InputError.
        gpu_is_faster: Whether the caller's work would gain from a GPU. Only then does "auto" take
            one.
    """
    DEVICE.check(device)
    wants_gpu = device == "cuda" or (device == "auto" and gpu_is_faster)
    problem = gpu_problem() if wants_gpu else "the CPU is as fast for this work"
    if problem is None:
        import cupy

        name = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"]
        chosen = Device("cuda", name.decode())
    elif device == "cuda":
        raise InputError(f"device cuda is not usable: {problem}")
    else:
        chosen = Device("cpu", _widelane.targets()[0])
    if device == "auto":
        _announce(f"using {chosen}: {problem}" if problem else f"using {chosen}")
    return chosen


@cache
def _announce(message: str) -> None:
    """The cache makes each message appear once, however many engines are made."""
    _log.info(message)
