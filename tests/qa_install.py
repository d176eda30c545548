"""Each way to install gives, outside the checkout, a working command and blocks that GRC lists."""

import json
import os
import shutil
import site
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from support import ROOT

# A clone's sources equal the checkout's, and ccache knows them only under the checkout's names.
LAUNCHER = """#!/usr/bin/env bash
exec ccache "${@/\\/*\\/pip-req-build-????????/$CHECKOUT}"
"""
LISTED = """
import inspect
from gnuradio import gr
from gnuradio.grc.core.platform import Config, Platform
newer = "install_prefix" in inspect.signature(Config).parameters
extra = {"install_prefix": gr.prefix()} if newer else {}
platform = Platform(version=gr.version(), prefs=gr.prefs(), **extra)
platform.build_library()
print(*(key for key, block in platform.blocks.items() if block.category[:1] == ["Widelane"]))
"""
OFFLINE = "--no-deps", "--no-build-isolation", "--no-index"


@pytest.fixture(scope="module")
def caches(tmp_path_factory):
    """What the installs share: Companion's parsed definitions, and ccache's compiled kernels."""
    return tmp_path_factory.mktemp("caches")


class Place:
    """A new home and venv, which borrows this environment's libraries but not the checkout."""

    def __init__(self, folder, caches):
        self.folder, self.python = folder, folder / "venv/bin/python"
        self.environment = {k: v for k, v in os.environ.items() if k != "GRC_BLOCKS_PATH"}
        self.environment |= {"HOME": str(folder), "CHECKOUT": str(ROOT)}
        (folder / ".cache").symlink_to(caches)
        if shutil.which("ccache"):
            self.environment.setdefault("CMAKE_CXX_COMPILER_LAUNCHER", "ccache")
            self.environment.setdefault("CCACHE_DIR", str(caches / "ccache"))
            self.environment.setdefault("CXX", "c++")  # pip and CMake would name it differently
        self.run(sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", "venv")
        (self.packages,) = folder.glob("venv/lib/python*/site-packages")
        (self.packages / "libraries.pth").write_text(site.getsitepackages()[0])

    def run(self, *command):
        options = {"cwd": self.folder, "env": self.environment, "capture_output": True}
        done = subprocess.run(command, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def pip(self, *arguments):
        return self.run(self.python, "-m", "pip", *arguments)


def from_a_wheel(place):
    place.pip("wheel", *OFFLINE, ROOT)
    (wheel,) = place.folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert "gnuradio/__init__.py" not in archive.namelist()
        metadata = archive.read(next(n for n in archive.namelist() if n.endswith("METADATA")))
    assert f"Requires-Dist: numpy=={np.__version__[0]}.*\n" in metadata.decode()
    place.pip("install", "--no-compile", *OFFLINE, wheel)


def from_git(place):
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("this is no git checkout")
    git = "git", f"--git-dir={place.folder / 'repository'}", f"--work-tree={ROOT}"
    place.run("git", "init", "--bare", "repository")
    sources = (
        "CMakeLists.txt LICENSE README.md pyproject.toml examples grc include lib python tools"
    )
    place.run(*git, "add", *(ROOT / name for name in sources.split()))
    place.run(*git, "-c", "user.name=test", "-c", "user.email=test@invalid", "commit", "-m", "All")
    if place.environment.get("CMAKE_CXX_COMPILER_LAUNCHER") == "ccache":
        (launcher := place.folder / "launcher").write_text(LAUNCHER)
        launcher.chmod(0o755)
        place.environment["CMAKE_CXX_COMPILER_LAUNCHER"] = str(launcher)
    place.pip("install", "--no-compile", *OFFLINE, f"git+file://{place.folder / 'repository'}")


def with_cmake(place):
    strict = f"-DWIDELANE_WERROR={os.environ.get('WIDELANE_WERROR', 'OFF')}"
    place.run(
        "cmake", "-S", ROOT, "-B", "build", "-GNinja", f"-DPython_EXECUTABLE={place.python}", strict
    )
    place.run("cmake", "--build", "build")
    place.run("cmake", "--install", "build")
    shutil.rmtree(place.folder / "build")


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("install", [from_a_wheel, from_git, with_cmake])
def test_an_install(tmp_path, caches, short, install):
    place, command = Place(tmp_path, caches), tmp_path / "venv/bin/widelane"
    if install is not from_a_wheel and "CMAKE_CXX_COMPILER_LAUNCHER" not in place.environment:
        pytest.skip("it would compile the kernels again; install ccache")
    install(place)
    code = "import _widelane as a, widelane as b, gnuradio.widelane as c\n"
    code += "print(a.__file__, b.__file__, c.__file__, sep='\\n')"
    files = place.run(place.python, "-c", code).splitlines()
    assert all(file.startswith(str(place.packages)) for file in files)
    for name in ("gnss/track.cu", "widelane/gnss/period.h"):
        assert (place.packages / "_widelane_cuda" / name).exists()
    code = "from widelane.installed import own_or_example; print(own_or_example('packets.py'))"
    assert place.run(place.python, "-c", code).startswith(str(tmp_path / "venv/share"))
    result = json.loads(place.run(command, "gps", "receive", short[0], "--json"))
    assert sum(satellite["locked"] for satellite in result["satellites"]) == 12

    report = json.loads(place.run(command, "doctor", "--fix", "--json"))
    if "not usable" in (report["grc_problem"] or ""):
        pytest.skip("the command works, but this GNU Radio has no Companion")
    assert report["grc_sees_blocks"]
    listed = place.run(place.python, "-c", LISTED).split()
    assert set(listed) == {
        path.name.removesuffix(".block.yml") for path in (ROOT / "grc").iterdir()
    }
