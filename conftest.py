"""Which tests run and on how many cores, and what must be settled before NumPy is imported.

With no choice of tests, pytest runs those that are not marked `slow`, on all cores, and `--all`
adds the slow ones. A path, `-k`, `-m` or `--last-failed` gives plain pytest: exactly what was
chosen, in one process unless `-n` asks for more.
"""

import os
from collections import Counter
from importlib.metadata import version
from pathlib import Path

import pytest

# Idle BLAS threads spin, on the cores that the other workers need.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# NumPy 1 leaves its AVX-512 sin, exp and the like when an output happens to lie right after its
# input. The last bit then depends on the heap, and tests compare whole runs bit for bit.
if version("numpy").startswith("1.") and "avx512dq" in Path("/proc/cpuinfo").read_text():
    os.environ.setdefault("NPY_DISABLE_CPU_FEATURES", "AVX512F AVX512_SKX")

# With more workers than this the longest file sets the time, and each one only adds its memory.
MOST_WORKERS = 16
# The folders of tests/, from the one whose files take longest to the one whose files are quickest.
LAYERS = ("command", "blocks", "engines", "kernels")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests that are marked slow")


def is_worker(config):
    """Whether this process is one of those that xdist starts, each with the same arguments."""
    return hasattr(config, "workerinput")


@pytest.hookimpl(wrapper=True)  # so that it runs before xdist reads its options
def pytest_cmdline_main(config):
    option = config.option
    has_chosen_tests = bool(
        option.file_or_dir or option.keyword or option.markexpr or getattr(option, "lf", False)
    )
    if not has_chosen_tests and not option.all:
        option.markexpr = "not slow"

    if config.pluginmanager.hasplugin("xdist") and not is_worker(config):
        needs_the_terminal = option.usepdb or option.trace or option.capture == "no"
        if option.numprocesses is None and not has_chosen_tests and not needs_the_terminal:
            cores = min(len(os.sched_getaffinity(0)), MOST_WORKERS)
            option.numprocesses = cores if cores > 1 else 0
        if option.numprocesses and option.dist == "no":
            option.dist = "loadfile"  # a file stays on one worker, which makes its fixtures once
            option.loadscopereorder = False  # the order is that of the hook below
    return (yield)


@pytest.hookimpl(wrapper=True)  # so that it sees the slow tests before they are deselected
def pytest_collection_modifyitems(config, items):
    """Hands the workers the costly files first, so that quick ones are left to fill the end."""
    slow_tests = Counter(item.path for item in items if item.get_closest_marker("slow"))
    yield

    def place(item):
        folders = item.path.parts[::-1]
        layer = next((LAYERS.index(name) for name in folders if name in LAYERS), -1)
        return not slow_tests[item.path], layer, item.path

    if is_worker(config):
        items.sort(key=place)


def pytest_terminal_summary(terminalreporter, config):
    if config.option.markexpr == "not slow":
        terminalreporter.write_line("The slow tests were left out; `./run test --all` runs them.")
