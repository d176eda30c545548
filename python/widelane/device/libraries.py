"""Lets CuPy 13 use the NVIDIA libraries that the `cuda` extras install with pip."""

from contextlib import suppress

# The compiler of our kernels, FFTs, and matrix products. pyproject.toml installs the same three.
_LIBRARIES = ("nvrtc", "cufft", "cublas")
_FIRST_CUPY_THAT_FINDS_THEM = 14


def load_cuda_libraries(cupy_version: str) -> None:
    """Load the libraries for a CuPy that would not find them, before it first needs one.

    CuPy 13 asks the system's loader for each by name, and the loader does not search pip's folders.
    It does return a library of that name that the process already has.

    Args:
        cupy_version: CuPy's `__version__`.
    """
    if int(cupy_version.split(".")[0]) >= _FIRST_CUPY_THAT_FINDS_THEM:
        return
    try:
        from cuda import pathfinder
    except ImportError:
        return  # CuPy came without our extras, so it has the system's CUDA Toolkit or none
    for name in _LIBRARIES:
        # If one is missing or broken, CuPy says so when it comes to need it.
        with suppress(RuntimeError, OSError):
            pathfinder.load_nvidia_dynamic_lib(name)
