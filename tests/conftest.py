import fcntl
import json
import os
import runpy
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import _widelane
from support import PAPER_ARGUMENTS, ROOT, json_here
from widelane.device import choose_device, gpu_problem

CUDA = pytest.param("cuda", marks=pytest.mark.gpu)


def pytest_configure():
    if os.environ.get("WIDELANE_NO_GPU_POOL"):  # the pool hides overruns from compute-sanitizer
        import cupy

        cupy.cuda.set_allocator(None)
    if capability := os.environ.get("WIDELANE_GPU_AS"):
        pose_as_older_gpu(capability)


def pose_as_older_gpu(capability):
    """Compile to an older GPU's PTX, which the driver can run, and report that GPU's limits."""
    import cupy

    class OlderDevice(cupy.cuda.Device):
        compute_capability = capability

        @property
        def attributes(self):
            return super().attributes | {"MaxSharedMemoryPerBlockOptin": 64 << 10}  # as Turing

    cupy.cuda.Device = OlderDevice
    options = f"-arch=compute_{capability}", "ptx"
    cupy.cuda.compiler._get_arch_for_options_for_nvrtc = lambda arch=None: options


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and gpu_problem():
        pytest.skip(f"no GPU: {gpu_problem()}")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Compiled stream programs stay out of the user's cache, and are really compiled."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(params=["cpu", CUDA])
def device(request):
    return request.param


@pytest.fixture(params=_widelane.targets())
def cpu_target(request):
    _widelane.choose_target(request.param)
    yield request.param
    _widelane.choose_target("")


@pytest.fixture(params=[*_widelane.targets(), CUDA])
def backend(request):
    """Every vector target of this machine, and the GPU."""
    kind = "cuda" if request.param == "cuda" else "cpu"
    _widelane.choose_target("" if kind == "cuda" else request.param)
    yield choose_device(kind, gpu_is_faster=False)
    _widelane.choose_target("")


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("WIDELANE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not any(folder.glob("*/MANIFEST.json")):
        pytest.skip(f"no outside data in {folder}; set WIDELANE_TEST_DATA")
    return folder / "gnss"


@pytest.fixture(scope="session")
def gotcha(data):
    """The real SAR files, and what their manifest expects of them."""
    folder = data.parent / "radar"
    entry = json.loads((folder / "MANIFEST.json").read_text())["sets"][0]
    return [folder / file["file"] for file in entry["files"]], entry["truth"]


@pytest.fixture
def tart(data, tmp_path):
    """Writes the real array recording with the tool that comes with the outside data."""

    def write(*arguments):
        tool = data.parent.parent / "tools" / "tart_array.py"
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "argv", list(map(str, [tool, tmp_path / "tart", *arguments])))
            runpy.run_path(str(tool), run_name="__main__")
        return tmp_path / "tart.sigmf-meta"

    return write


@pytest.fixture
def ion(data, tmp_path):
    """A folder with the real ION metadata files, and their samples beside them."""
    for path in [*(data.parent / "multi").glob("*.*"), *data.glob("*.dat")]:
        (tmp_path / path.name).symlink_to(path)
    return tmp_path


def simulated_once(tmp_path_factory, name, arguments):
    """Yields a recording and the simulator's report. All of xdist's workers share one copy.

    The first to need it writes it while the others wait, and the last to finish deletes it.
    """
    root = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        root = root.parent  # Each worker's own folder lies in that of the run.
    base, report = root / name / "sky", root / f"{name}.json"
    with (root / f"{name}.users").open("w") as users, (root / f"{name}.maker").open("w") as maker:
        fcntl.flock(users, fcntl.LOCK_SH)
        fcntl.flock(maker, fcntl.LOCK_EX)
        try:
            if not report.exists():
                base.parent.mkdir(exist_ok=True)
                truth = json_here("gps", "simulate", base, *arguments, "--overwrite")
                report.write_text(json.dumps(truth))
        finally:
            fcntl.flock(maker, fcntl.LOCK_UN)
        yield base.with_suffix(".sigmf-meta"), json.loads(report.read_text())
        with suppress(BlockingIOError):  # Another worker still uses it.
            fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
            report.unlink(missing_ok=True)
            base.with_suffix(".sigmf-data").unlink(missing_ok=True)


@pytest.fixture(scope="session")
def paper(tmp_path_factory):
    """The paper's experiment as a file, with the simulator's report."""
    yield from simulated_once(tmp_path_factory, "paper", PAPER_ARGUMENTS)


@pytest.fixture(scope="session")
def short(tmp_path_factory):
    """A fifth of a second of clean sky on four elements, with the simulator's report."""
    arguments = ["--duration", "0.2003", "--rate", "4M", "--position=-33.9,151.2,40"]
    yield from simulated_once(tmp_path_factory, "short", arguments)
