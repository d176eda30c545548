import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import _widelane
from support import PAPER_ARGUMENTS, ROOT, widelane_json
from widelane.device import choose_device, gpu_problem

CUDA = pytest.param("cuda", marks=pytest.mark.gpu)


def pytest_configure():
    if os.environ.get("WIDELANE_NO_GPU_POOL"):  # the pool hides overruns from compute-sanitizer
        import cupy

        cupy.cuda.set_allocator(None)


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
        subprocess.run([sys.executable, tool, tmp_path / "tart", *map(str, arguments)], check=True)
        return tmp_path / "tart.sigmf-meta"

    return write


@pytest.fixture(scope="session")
def paper(tmp_path_factory):
    """The paper's experiment as a file, with the simulator's report."""
    base = tmp_path_factory.mktemp("paper") / "sky"
    truth = widelane_json("gps", "simulate", base, *PAPER_ARGUMENTS)
    yield base.with_suffix(".sigmf-meta"), truth
    base.with_suffix(".sigmf-data").unlink()


@pytest.fixture(scope="session")
def short(tmp_path_factory):
    """A fifth of a second of clean sky on four elements, with the simulator's report."""
    base = tmp_path_factory.mktemp("short") / "sky"
    arguments = ["--duration", "0.2003", "--rate", "4M", "--position=-33.9,151.2,40"]
    return base.with_suffix(".sigmf-meta"), widelane_json("gps", "simulate", base, *arguments)
