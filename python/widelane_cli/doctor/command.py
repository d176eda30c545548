"""`doctor`: what is installed, what works, and whether Companion sees the blocks."""

import platform

import click

import widelane
from widelane_cli.common.companion import why_not_run, why_unlisted
from widelane_cli.common.options import json_option
from widelane_cli.common.output import Output
from widelane_cli.common.probe import probe

_LIBRARIES = (
    "numpy",
    "scipy",
    "pyfftw",
    "sigmf",
    "pynmeagps",
    "matplotlib",
    "h5py",
    "dpkt",
    "llvmlite",
)
_FAILED = 3

_BLOCKS = "from gnuradio import widelane; result = None"
_KERNELS = """
import _widelane
from widelane.device import choose_device, gpu_problem
result = {
    "highway": ".".join(map(str, _widelane.HIGHWAY)),
    "vector_target": _widelane.targets()[0],
    "gpu": None if gpu_problem() else choose_device("cuda", gpu_is_faster=True).name,
    "gpu_problem": gpu_problem(),
}
"""
_GNURADIO = """
from gnuradio import blocks, gr
result = gr.version()
"""
_VERSIONS = f"""
import importlib
result = {{}}
for name in {_LIBRARIES}:
    try:
        result[name] = getattr(importlib.import_module(name), "__version__", "present"), None
    except Exception as error:
        absent = isinstance(error, ModuleNotFoundError) and error.name == name
        result[name] = None, "is not installed" if absent else f"does not load: {{error}}"
"""
_NUMPY_CLASH = "; it may be built for another NumPy, which pip can put back"


@click.command()
@click.option("--fix", is_flag=True, help="Link the blocks to where Companion finds them.")
@json_option
def doctor(fix: bool, as_json: bool) -> int:
    """Check the install."""
    kernels, kernel_problem = probe(_KERNELS)
    kernels = kernels or {"gpu_problem": "the kernels do not load"}
    gnuradio, gnuradio_problem = probe(_GNURADIO)
    libraries, library_problem = probe(_VERSIONS)
    libraries = libraries or {}
    versions = {
        "widelane": widelane.__version__,
        "python": platform.python_version(),
        "gnuradio": gnuradio,
        "highway": kernels.get("highway"),
        **{name: version for name, (version, _) in libraries.items()},
    }
    problems = [f"{name} {problem}" for name, (_, problem) in libraries.items() if problem]
    if library_problem:
        problems.append(f"a library does not load: {library_problem}")
    if kernel_problem:
        problems.append(f"the kernels do not load: {kernel_problem}")
    if gnuradio_problem:
        hint = _NUMPY_CLASH * any(word in gnuradio_problem.lower() for word in ("numpy", "array"))
        problems.append(f"GNU Radio does not load: {gnuradio_problem}{hint}")
    elif not gnuradio.lstrip("v").startswith("3.10"):
        problems.append(f"GNU Radio is {gnuradio}, not 3.10")
    if not problems and (block_problem := probe(_BLOCKS)[1]):
        problems.append(f"the blocks do not load: {block_problem}")
    companion_problem = why_unlisted(fix)
    advice = None if problems else why_not_run()
    target, gpu = kernels.get("vector_target"), kernels.get("gpu")
    result = {
        "versions": versions,
        "device": f"cuda:{gpu}" if gpu else target and f"cpu:{target}",
        "vector_target": target,
        "gpu": gpu,
        "gpu_problem": kernels["gpu_problem"],
        "grc_sees_blocks": companion_problem is None,
        "grc_problem": companion_problem,
        "grc_advice": advice,
        "problems": problems,
    }
    rows = {name: version or "missing" for name, version in versions.items()} | {
        "vector target": target or "unknown",
        "GPU": gpu or f"none: {kernels['gpu_problem']}",
        "GRC blocks": f"not seen: {companion_problem}" if companion_problem else "seen",
    }
    lines = [f"{name:14} {value}" for name, value in rows.items()]
    lines += [f"note: {advice}"] if advice else []
    Output(as_json).result(result, "\n".join([*lines, *(f"problem: {p}" for p in problems)]))
    return _FAILED if problems else 0
