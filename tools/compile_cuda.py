"""Compile every CUDA kernel with NVRTC, as CuPy will, which needs no GPU. Warnings are errors."""

import ctypes
import sys
from importlib.metadata import files
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ARCHITECTURES = ("sm_75", "sm_90")
VARIANTS = {
    "track.cu": [
        [f"-DELEMENTS={n}", "-DCODES=1", "-DTHREADS=512", "-DCLUSTER=1"]
        for n in (1, 2, 3, 4, 7, 24)
    ]
    + [[f"-DELEMENTS={n}", "-DCODES=2", "-DTHREADS=512", "-DCLUSTER=8"] for n in (4, 24)],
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
    "fft.cu": [
        ["-DSIZE=64", "-DPOINTS=8", "-DROWS=16", "-DINVERSE=0", "-DWEIGH=0", "-DMAP=0"],
        ["-DSIZE=2048", "-DPOINTS=16", "-DROWS=1", "-DINVERSE=1", "-DWEIGH=1", "-DMAP=1"],
        ["-DSIZE=8192", "-DPOINTS=32", "-DROWS=1", "-DINVERSE=0", "-DWEIGH=1", "-DMAP=1"],
    ],
}


def complaints(nvrtc: ctypes.CDLL, source: Path, options: list[str]) -> str:
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    name = source.name.encode()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), name, 0, None, None)
    encoded = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    status = nvrtc.nvrtcCompileProgram(program, len(options), encoded)
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return log.value.decode().strip() or (f"NVRTC error {status}" if status else "")


def main() -> None:
    libraries = {file.name: file.locate() for file in files("nvidia-cuda-nvrtc-cu12") or []}
    for name, path in libraries.items():
        if name.startswith("libnvrtc-builtins.so"):
            ctypes.CDLL(str(path))
    nvrtc = ctypes.CDLL(str(libraries["libnvrtc.so.12"]))
    sources = sorted((ROOT / "lib").rglob("*.cu"))
    for source in sources:
        for defines in VARIANTS.get(source.name, [[]]):
            for architecture in ARCHITECTURES:
                options = [
                    "--std=c++17",
                    f"-I{ROOT / 'include'}",
                    f"-arch={architecture}",
                    *defines,
                ]
                if log := complaints(nvrtc, source, options):
                    sys.exit(f"{source} {' '.join(options)}:\n{log}")
    print(f"{len(sources)} CUDA files compile")


if __name__ == "__main__":
    main()
