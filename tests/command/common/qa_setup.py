"""How ./run chooses a GNU Radio, where it installs, and which tests it runs."""

import os
import shutil
import subprocess
import sys
import tomllib
from types import SimpleNamespace

import pytest

from support import ROOT
from widelane.device.libraries import load_cuda_libraries

# All that the scripts may use besides the stand-ins, so that no real installer can be reached.
UTILITIES = "bash basename cp dirname env find flock grep mkdir rm sed sort touch"
PYTHON = """
case $* in
    *"from gnuradio"*) {has_gnuradio} ;;
    *version_info*) echo {version} ;;
    *base_prefix*) echo {prefix} ;;
    -) echo {lacking} ;;
    *) echo "$0 $*" >>"$CALLS" && exit 1 ;;
esac
"""
# Its environments have GNU Radio and Companion, but no Qt, USRP or Soapy blocks.
MICROMAMBA = """
echo "micromamba $*" >>"$CALLS"
prefix=$5
[ "$1" = create ] || exit "${INSTALL_STATUS:-0}"
mkdir -p "$prefix/bin" "$prefix/conda-meta" "$prefix/include/hwy"
cp "$HOME/condas_python" "$prefix/bin/python3"
for record in gnuradio-core-3.10.11.0 libhwy-1.4.0 numpy-2.4.6 python-3.11.17 python-lzo-1.1; do
    touch "$prefix/conda-meta/$record-h0_2.json"
done
"""
FROM_CONDA_FORGE = "--override-channels -c conda-forge"


class Machine:
    """A checkout of the scripts, and a PATH whose programs only note how they are called."""

    def __init__(self, folder):
        self.folder, self.checkout = folder, folder / "checkout"
        (self.checkout / "tools").mkdir(parents=True)
        for name in ("run", "tools/setup"):
            shutil.copy(ROOT / name, self.checkout / name)
        (folder / "bin").mkdir()
        for name in UTILITIES.split():
            (folder / "bin" / name).symlink_to(shutil.which(name))
        (folder / "calls").touch()
        self.environment = {
            "PATH": f"{folder}/first:{folder}/bin",
            "HOME": str(folder),
            "CALLS": str(folder / "calls"),
        }
        self.add("bin/id", "echo 0")
        self.add("bin/c++", "")

    def add(self, name, script):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!{shutil.which('bash')}\n{script}")
        path.chmod(0o755)

    def add_python(self, name, version, *, has_gnuradio=True, prefix="/usr", lacking=""):
        answer = "true" if has_gnuradio else "false"
        script = PYTHON.format(has_gnuradio=answer, version=version, prefix=prefix, lacking=lacking)
        self.add(name, script)

    def add_apt(self, python_version, *, installed=""):
        self.add("bin/apt-get", 'echo "apt-get $*" >>"$CALLS"; [ "$1" = update ]')
        self.add("bin/apt-cache", f"echo Version: {python_version}.6-1")
        self.add("bin/dpkg-query", f'[ "$4" = "{installed}" ] && echo install ok installed')

    def add_conda(self):
        self.add("bin/micromamba", MICROMAMBA)
        own_prefix = '"$(dirname "$(dirname "$0")")"'
        self.add_python("condas_python", "3.11", prefix=own_prefix, lacking="Qt blocks")

    def run(self, script, *arguments, **variables):
        command = [self.checkout / script, *arguments]
        environment = self.environment | variables
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)

    @property
    def calls(self):
        """What was asked of the installers, and of each Python beyond questions."""
        text = (self.folder / "calls").read_text()
        return text.replace(f"{self.checkout}/", "").replace(f"{self.folder}/", "").splitlines()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize("version", ["3.9", "3.10"])
def test_a_gnuradio_on_an_old_python_is_passed_over_for_conda_forges(machine, version):
    machine.add_python("bin/python3", version)
    machine.add_apt(version, installed="gnuradio")
    machine.add_conda()
    done = machine.run("run", "demo")
    assert f"is for Python {version}, and this needs 3.11 or later" in done.stderr
    packages = "python>=3.11 gnuradio-grc=3.10 libhwy pyfftw scipy"
    assert machine.calls == [
        f"micromamba create -y -q -p build/auto/conda {FROM_CONDA_FORGE} {packages}",
        "build/auto/conda/bin/python3 -m venv --system-site-packages build/auto/venv",
    ]


@pytest.mark.parametrize(
    ("install", "has_gnuradio", "command"),
    [
        ("auto", True, "demo"),
        ("auto", False, "demo"),
        ("apt", False, "demo"),
        ("auto", True, "grc"),
    ],
)
def test_an_old_python_and_no_conda_installs_nothing(machine, install, has_gnuradio, command):
    machine.add_python("bin/python3", "3.10", has_gnuradio=has_gnuradio)
    machine.add_apt("3.10")
    done = machine.run("run", command, WIDELANE_INSTALL=install)
    assert (done.returncode, done.stdout, machine.calls) == (2, "", [])
    message = done.stderr.splitlines()[-1]
    assert "for Python 3.10, and this needs 3.11 or later. Install micromamba" in message


def test_a_venv_that_was_left_on_an_old_python_is_made_again(machine):
    machine.add_python("checkout/build/auto/venv/bin/python", "3.10")
    (machine.checkout / "build/auto/environment").touch()
    machine.add_python("bin/python3", "3.10")
    machine.add_conda()
    machine.run("run", "demo")
    assert machine.calls[-1].startswith("build/auto/conda/bin/python3 -m venv")


def test_a_new_enough_gnuradio_is_used_even_behind_an_old_one(machine):
    machine.add_python("first/python3", "3.10")
    machine.add_python("bin/python3", "3.12", prefix="/opt/gnuradio")
    machine.run("run", "demo")
    assert machine.calls == ["bin/python3 -m venv --system-site-packages build/auto/venv"]


def test_apt_is_used_where_its_python_is_new_enough(machine):
    machine.add_apt("3.11")
    machine.run("run", "demo")
    assert machine.calls[-1].endswith("--no-install-recommends gnuradio gir1.2-gtk-3.0")


def test_the_oldest_python_is_the_packages():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    oldest = project["requires-python"].removeprefix(">=")
    assert f"\nOLDEST_PYTHON={oldest} " in (ROOT / "tools/setup").read_text()


def test_companion_adds_what_our_conda_environment_lacks(machine):
    machine.add_conda()
    done = machine.run("tools/setup", "companion", "auto")
    assert (done.returncode, done.stdout) == (0, "auto\n")
    parts = "gnuradio-grc gnuradio-qtgui gnuradio-uhd gnuradio-soapy"
    held = "gnuradio-core=3.10.11.0 libhwy=1.4.0 numpy=2.4.6 python=3.11.17"
    assert machine.calls[1:] == [
        f"micromamba install -y -q -p build/auto/conda {FROM_CONDA_FORGE} {parts} {held}"
    ]


@pytest.mark.parametrize("command", ["grc", "grcc"])
def test_companion_leaves_a_users_conda_environment_alone(machine, command):
    theirs = machine.folder / "theirs"
    machine.add_python("theirs/bin/python3", "3.12", prefix=theirs, lacking="Qt blocks")
    machine.add_conda()
    done = machine.run("run", command, CONDA_PREFIX=str(theirs))
    assert f"{theirs} stays as it is" in done.stderr
    created, added, venv = machine.calls
    assert created.startswith("micromamba create -y -q -p build/conda/conda ")
    assert added.startswith("micromamba install -y -q -p build/conda/conda ")
    assert venv.startswith("build/conda/conda/bin/python3 -m venv")


def test_companion_adds_what_apts_gnuradio_lacks(machine):
    machine.add_python("bin/python3", "3.11", lacking="GTK")
    machine.add_apt("3.11", installed="gnuradio")
    machine.add_conda()
    machine.run("tools/setup", "companion", "auto")
    assert machine.calls[1:] == ["apt-get install -y -qq --no-install-recommends gir1.2-gtk-3.0"]


def test_companion_installs_nothing_when_nothing_is_lacking(machine):
    machine.add_python("bin/python3", "3.11")
    machine.add_apt("3.11")
    machine.add_conda()
    done = machine.run("tools/setup", "companion", "auto")
    assert (done.stdout, done.stderr, machine.calls) == ("auto\n", "", [])


def test_companion_still_opens_when_the_parts_cannot_be_had(machine):
    machine.add_conda()
    done = machine.run("tools/setup", "companion", "conda", INSTALL_STATUS="1")
    assert (done.returncode, done.stdout) == (0, "conda\n")
    assert "some examples will lack blocks" in done.stderr


def test_an_unknown_install_is_refused(machine):
    done = machine.run("run", "demo", WIDELANE_INSTALL="pip")
    assert done.returncode == 2 and "must be auto, conda or apt, not 'pip'" in done.stderr
    assert not (machine.checkout / "build").exists()


@pytest.mark.parametrize(("extra", "cuda"), [("cuda", 12), ("cuda12", 12), ("cuda13", 13)])
def test_the_cuda_extras_bring_what_cupy_13_is_given(monkeypatch, extra, cuda):
    loaded = []

    def load(name):
        loaded.append(name)
        raise RuntimeError("one that is missing must not hide the others")

    pathfinder = SimpleNamespace(load_nvidia_dynamic_lib=load)
    monkeypatch.setitem(sys.modules, "cuda", SimpleNamespace(pathfinder=pathfinder))
    load_cuda_libraries("14.0.0")
    assert loaded == []
    load_cuda_libraries("13.6.0")
    assert {"nvrtc", "cufft"} <= set(loaded)

    command = [sys.executable, ROOT / "tools/requirements.py", extra]
    numpy, cupy, toolkit, finder = subprocess.check_output(command, text=True).splitlines()
    assert numpy.startswith("numpy==") and finder.startswith("cuda-pathfinder")
    assert cupy.startswith(f"cupy-cuda{cuda}x")
    assert toolkit == f"cuda-toolkit[{','.join(sorted([*loaded, 'cudart']))}]=={cuda}.*"


SUITE = """
import os, pytest

def note(name):
    with open("ran", "a") as ran:
        print(__name__.split("_")[-1] + name, os.getenv("PYTEST_XDIST_WORKER", "alone"), file=ran)

def test_first():
    note("1")

def test_second():
    note("2")
"""
SLOW_TEST = """
@pytest.mark.slow
def test_long():
    note("-slow")
"""


def run_suite(folder, arguments):
    """Runs two files under our conftest.py. Gives the worker of each test, in the order run."""
    for name in ("conftest.py", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    (folder / "tests").mkdir()
    (folder / "tests/qa_a.py").write_text(SUITE)
    (folder / "tests/qa_b.py").write_text(SUITE + SLOW_TEST)
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    command = [sys.executable, "-m", "pytest", *arguments.split()]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    return dict(line.split() for line in (folder / "ran").read_text().splitlines())


def test_the_quick_tests_run_on_all_cores_with_each_file_on_one(tmp_path):
    workers = run_suite(tmp_path, "")
    assert sorted(workers) == ["a1", "a2", "b1", "b2"]
    assert workers["a1"] == workers["a2"] and workers["b1"] == workers["b2"]
    assert len(set(workers.values())) == min(len(os.sched_getaffinity(0)), 2)


@pytest.mark.parametrize(
    ("arguments", "tests", "worker"),
    [
        ("--all -n 1", "b1 b2 b-slow a1 a2", "gw0"),  # the costlier file comes first
        ("-s", "a1 a2 b1 b2", "alone"),
        ("tests/qa_b.py", "b1 b2 b-slow", "alone"),
        ("-m slow", "b-slow", "alone"),
        ("-k long", "b-slow", "alone"),
    ],
)
def test_choosing_tests(tmp_path, arguments, tests, worker):
    assert list(run_suite(tmp_path, arguments).items()) == [(t, worker) for t in tests.split()]
