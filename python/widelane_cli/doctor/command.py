"""`doctor`: what is installed, what works, and whether Companion sees the blocks.

Each part is tried in a process of its own, by probe(), since a broken library may crash.
"""

import platform
from dataclasses import asdict, dataclass, field

import click

import widelane
from widelane_cli.common.companion import BLOCKS_PROBE, why_not_run, why_unlisted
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
    "pyevtk",
    "rasterio",
    "llvmlite",
)
_FAILED = 3  # the exit status of any command that could not do its work

_KERNELS_PROBE = """
import _widelane
from widelane.device import choose_device, gpu_problem
result = {
    "highway": ".".join(map(str, _widelane.HIGHWAY)),
    "vector_target": _widelane.targets()[0],
    "gpu": None if gpu_problem() else choose_device("cuda", gpu_is_faster=True).name,
    "gpu_problem": gpu_problem(),
}
"""
_GNURADIO_PROBE = """
from gnuradio import blocks, gr
result = gr.version()
"""
_LIBRARIES_PROBE = f"""
import importlib
result = {{}}
for name in {_LIBRARIES}:
    try:
        result[name] = getattr(importlib.import_module(name), "__version__", "present"), None
    except Exception as error:
        absent = isinstance(error, ModuleNotFoundError) and error.name == name
        result[name] = None, "is not installed" if absent else f"does not load: {{error}}"
"""


@dataclass
class _Report:
    """What the checks find. The fields are the keys of the --json result."""

    versions: dict[str, str | None]  # None for a part that is missing or broken
    device: str | None = None
    vector_target: str | None = None
    gpu: str | None = None
    gpu_problem: str | None = None
    grc_sees_blocks: bool = False
    grc_problem: str | None = None
    grc_advice: str | None = None
    problems: list[str] = field(default_factory=list)  # each of these fails the command

    def check_libraries(self) -> None:
        libraries, problem = probe(_LIBRARIES_PROBE)
        if problem:
            self.problems.append(f"a library does not load: {problem}")
            return
        for name, (version, library_problem) in libraries.items():
            self.versions[name] = version
            if library_problem:
                self.problems.append(f"{name} {library_problem}")

    def check_kernels(self) -> None:
        kernels, problem = probe(_KERNELS_PROBE)
        if problem:
            self.gpu_problem = "the kernels do not load"
            self.problems.append(f"the kernels do not load: {problem}")
            return
        self.versions["highway"] = kernels["highway"]
        self.vector_target = kernels["vector_target"]
        self.gpu, self.gpu_problem = kernels["gpu"], kernels["gpu_problem"]
        self.device = f"cuda:{self.gpu}" if self.gpu else f"cpu:{self.vector_target}"

    def check_gnuradio(self) -> None:
        version, problem = probe(_GNURADIO_PROBE)
        self.versions["gnuradio"] = version
        if problem:
            if "numpy" in problem.lower() or "array" in problem.lower():
                problem += "; it may be built for another NumPy, which pip can put back"
            self.problems.append(f"GNU Radio does not load: {problem}")
        elif not version.lstrip("v").startswith("3.10"):
            self.problems.append(f"GNU Radio is {version}, not 3.10")

    def check_blocks(self) -> None:
        _, problem = probe(BLOCKS_PROBE)
        if problem:
            self.problems.append(f"the blocks do not load: {problem}")

    def check_companion(self, *, fix: bool) -> None:
        self.grc_problem = why_unlisted(fix=fix)
        self.grc_sees_blocks = self.grc_problem is None
        if not self.problems:  # otherwise no Python can import the blocks, and ours is no help
            self.grc_advice = why_not_run()

    def as_text(self) -> str:
        rows = {name: version or "missing" for name, version in self.versions.items()}
        rows["vector target"] = self.vector_target or "unknown"
        rows["GPU"] = self.gpu or f"none: {self.gpu_problem}"
        rows["GRC blocks"] = "seen" if self.grc_sees_blocks else f"not seen: {self.grc_problem}"
        lines = [f"{name:14} {value}" for name, value in rows.items()]
        if self.grc_advice:
            lines.append(f"note: {self.grc_advice}")
        lines += [f"problem: {problem}" for problem in self.problems]
        return "\n".join(lines)


@click.command()
@click.option("--fix", is_flag=True, help="Link the blocks to where Companion finds them.")
@json_option
def doctor(fix: bool, as_json: bool) -> int:
    """Check the install."""
    report = _Report(
        versions={
            "widelane": widelane.__version__,
            "python": platform.python_version(),
            "gnuradio": None,
            "highway": None,
        }
    )
    report.check_libraries()
    report.check_kernels()
    report.check_gnuradio()
    if not report.problems:  # the blocks need all of those, and would only repeat their problem
        report.check_blocks()
    report.check_companion(fix=fix)
    Output(as_json).result(asdict(report), report.as_text())
    return _FAILED if report.problems else 0
