"""`doctor`: what is installed, what works, and whether Companion sees the blocks."""

import json
import platform
import site
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

import click

import widelane
from widelane_cli._options import json_option
from widelane_cli._output import Output

_LIBRARIES = ("numpy", "scipy", "pyfftw", "sigmf", "pynmeagps", "matplotlib")
_BLOCK_FILES = "widelane*.yml"
_FAILED = 3

# Each probe runs in a process of its own, because a broken library may crash rather than raise.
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
from gnuradio import gr, widelane
result = gr.version()
"""
_COMPANION = """
import inspect
from gnuradio import gr
from gnuradio.grc.core.Config import Config
newer = "install_prefix" in inspect.signature(Config).parameters
extra = {"install_prefix": gr.prefix()} if newer else {}
config = Config(version=gr.version(), prefs=gr.prefs(), **extra)
result = {"paths": list(config.block_paths), "own": config.hier_block_lib_dir}
"""


def _probe(code: str) -> tuple[Any, str | None]:
    """The code's `result`, or else why there is none."""
    script = f"{code}\nimport json\nprint('\\n' + json.dumps(result))"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    if done.returncode == 0:
        return json.loads(done.stdout.splitlines()[-1]), None
    return None, (done.stderr.strip().splitlines() or [f"it crashed ({done.returncode})"])[-1]


def _version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def _our_block_files() -> list[Path]:
    checkout = Path(__file__).resolve().parents[2] / "grc"
    prefixes = (sys.prefix, site.getuserbase(), "/usr/local")
    for folder in (checkout, *(Path(prefix, "share/gnuradio/grc/blocks") for prefix in prefixes)):
        if files := sorted(folder.glob(_BLOCK_FILES)):
            return files
    return []


def _companion(fix: bool) -> str | None:
    """Why Companion would not list the blocks, or None if it would."""
    config, problem = _probe(_COMPANION)
    files = _our_block_files()
    if problem or not files:
        return f"Companion is not usable ({problem})" if problem else "the block files are missing"
    folders = [Path(path) for path in (*config["paths"], config["own"])]
    unseen = [f for f in files if not any((folder / f.name).exists() for folder in folders)]
    if unseen and not fix:
        return f"it does not search {files[0].parent}; `widelane doctor --fix` links the blocks"
    for file in unseen:  # Companion ignores linked folders, so each file is linked
        link = Path(config["own"], file.name)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)  # at most a dangling link, or it would have been seen
        link.symlink_to(file)
    return None


@click.command()
@click.option("--fix", is_flag=True, help="Link the blocks to where Companion finds them.")
@json_option
def doctor(fix: bool, as_json: bool) -> int:
    """Check the install."""
    kernels, kernel_problem = _probe(_KERNELS)
    kernels = kernels or {"gpu_problem": "the kernels do not load"}
    gnuradio, gnuradio_problem = _probe(_GNURADIO)
    versions = {
        "widelane": widelane.__version__,
        "python": platform.python_version(),
        "gnuradio": gnuradio,
        "highway": kernels.get("highway"),
        **{name: _version(name) for name in _LIBRARIES},
    }
    problems = [f"{name} is not installed" for name in _LIBRARIES if versions[name] is None]
    if kernel_problem:
        problems.append(f"the kernels do not load: {kernel_problem}")
    elif gnuradio_problem:
        problems.append(f"GNU Radio does not load: {gnuradio_problem}")
    companion_problem = _companion(fix)
    target, gpu = kernels.get("vector_target"), kernels.get("gpu")
    result = {
        "versions": versions,
        "device": f"cuda:{gpu}" if gpu else target and f"cpu:{target}",
        "vector_target": target,
        "gpu": gpu,
        "gpu_problem": kernels["gpu_problem"],
        "grc_sees_blocks": companion_problem is None,
        "grc_problem": companion_problem,
        "problems": problems,
    }
    rows = {name: version or "missing" for name, version in versions.items()} | {
        "vector target": target or "unknown",
        "GPU": gpu or f"none: {kernels['gpu_problem']}",
        "GRC blocks": f"not seen: {companion_problem}" if companion_problem else "seen",
    }
    lines = [f"{name:14} {value}" for name, value in rows.items()]
    Output(as_json).result(result, "\n".join([*lines, *(f"problem: {p}" for p in problems)]))
    return _FAILED if problems else 0
