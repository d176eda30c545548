"""Compile every CUDA kernel with NVRTC, as CuPy will, which needs no GPU. Warnings are errors."""

import ctypes
import sys
from importlib.metadata import files
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = f"-I{ROOT / 'include'}"
OLDEST_ARCHITECTURE, NEWEST_ARCHITECTURE = 70, 121  # compute capabilities: Volta and Blackwell
DEPRECATION = "nvrtc: warning: Architectures prior to"  # which is about Volta, not about our code
TRACKING_DEFINES = "ELEMENTS", "THREADS", "CODES", "PROBES", "CLUSTER"
# The defines with which the engines build a file. Files that are not here take none.
VARIANTS = {
    "sums.cu": [[f"-DELEMENTS={n}", "-DTHREADS=512"] for n in (1, 3, 24)],
    "track.cu": [
        [f"-D{name}={value}" for name, value in zip(TRACKING_DEFINES, values)]
        for values in (
            (1, 384, 1, 0, 4),
            (2, 384, 1, 0, 1),
            (7, 384, 2, 1, 2),
            (4, 512, 2, 0, 8),
            (24, 256, 2, 0, 8),
        )
    ],
    "spacetime.cu": [["-DSC16=0"], ["-DSC16=1"]],
    "viterbi.cu": [
        ["-DCONSTRAINT=3", "-DOUTPUTS=4", "-DPOLYNOMIALS=0x7000700050005", "-DINVERTED=5"],
        ["-DCONSTRAINT=7", "-DOUTPUTS=2", "-DPOLYNOMIALS=0x5b0079", "-DINVERTED=0"],
        ["-DCONSTRAINT=9", "-DOUTPUTS=3", "-DPOLYNOMIALS=0x1c901b3016f", "-DINVERTED=0"],
    ],
    "project.cu": [
        [f"-DTAPS={taps}", f"-DPOLAR={polar}", f"-DBEAM={beam}"]
        for taps, beam in ((0, 0), (0, 1), (2, 0), (6, 0))
        for polar in (0, 1)
    ],
    "ldpc.cu": [["-DEDGES=4"], ["-DEDGES=30"]],
    "pairs.cu": [
        ["-DREAL=float", "-DREFRACTS=0", "-DDIRECTED=0"],
        ["-DREAL=double", "-DREFRACTS=1", "-DDIRECTED=1"],
    ],
    "fft.cu": [
        ["-DSIZE=64", "-DPOINTS=8", "-DROWS=16", "-DINVERSE=0", "-DWEIGH=0", "-DMAP=0"],
        ["-DSIZE=2048", "-DPOINTS=16", "-DROWS=1", "-DINVERSE=1", "-DWEIGH=1", "-DMAP=1"],
        ["-DSIZE=8192", "-DPOINTS=32", "-DROWS=1", "-DINVERSE=0", "-DWEIGH=1", "-DMAP=1"],
    ],
}


def load_nvrtc() -> ctypes.CDLL:
    """The compiler from NVIDIA's wheel, which needs its library of built-ins loaded first."""
    libraries = {file.name: file.locate() for file in files("nvidia-cuda-nvrtc-cu12") or []}
    for name, path in libraries.items():
        if name.startswith("libnvrtc-builtins.so"):
            ctypes.CDLL(str(path))
    return ctypes.CDLL(str(libraries["libnvrtc.so.12"]))


def complaints(nvrtc: ctypes.CDLL, source: Path, options: list[str]) -> str:
    """The compiler's errors and warnings, which are empty if it has none."""
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    name = source.name.encode()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), name, 0, None, None)
    encoded = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    status = nvrtc.nvrtcCompileProgram(program, len(options), encoded)
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    lines = [line for line in log.value.decode().splitlines() if not line.startswith(DEPRECATION)]
    return "\n".join(lines).strip() or (f"NVRTC error {status}" if status else "")


def main() -> None:
    nvrtc = load_nvrtc()
    sources = sorted((ROOT / "lib").rglob("*.cu"))
    for source in sources:
        for defines in VARIANTS.get(source.name, [[]]):
            for architecture in (OLDEST_ARCHITECTURE, NEWEST_ARCHITECTURE):
                options = ["--std=c++17", INCLUDE, f"-arch=sm_{architecture}", *defines]
                if log := complaints(nvrtc, source, options):
                    sys.exit(f"{source} {' '.join(options)}:\n{log}")
    print(f"{len(sources)} CUDA files compile")


if __name__ == "__main__":
    main()
