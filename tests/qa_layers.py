"""Imports point down only, and between areas only where the architecture allows."""

import ast
import subprocess
import sys

import pytest

from support import ROOT

SOURCE = ROOT / "python"
SHARED = {"device", "dsp", "recording"}
MAY_USE = {"device": set(), "dsp": {"device"}, "recording": {"device", "dsp"}}
MAY_USE |= {
    "array": SHARED,
    "fec": SHARED,
    "dvbt": SHARED | {"fec", "ofdm"},
    "ofdm": SHARED,
    "radar": SHARED,
    "stream": SHARED,
    "wifi": SHARED | {"stream"},
    "gnss": SHARED | {"array", "fec", "recording"},
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    ("package", "banned"),
    [
        ("widelane", {"gnuradio", "pmt", "widelane_cli"}),
        ("gnuradio", {"widelane_cli", "_widelane", "cupy"}),
        ("widelane_cli", {"_widelane", "cupy"}),
    ],
)
def test_layers(package, banned):
    files = list((SOURCE / package).rglob("*.py"))
    assert files
    for path in files:
        assert not {name.split(".")[0] for name in imports(path)} & banned, path


def test_areas():
    areas = {path.parent.name for path in (SOURCE / "widelane").glob("*/__init__.py")}
    assert areas == MAY_USE.keys()
    for area in areas:
        for path in (SOURCE / "widelane" / area).rglob("*.py"):
            used = {name.split(".")[1] for name in imports(path) if name.startswith("widelane.")}
            assert used & areas <= MAY_USE[area] | {area}, path


def test_kernels_know_nothing_of_gnuradio():
    for folder in ("lib", "include"):
        for path in (ROOT / folder).rglob("*.*"):
            assert "gnuradio" not in path.read_text(), path


def test_the_command_starts_without_the_heavy_libraries():
    code = "import sys, widelane_cli; print(*{'numpy', 'gnuradio', '_widelane'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_gnuradio_keeps_its_own_init():
    assert not (SOURCE / "gnuradio" / "__init__.py").exists()
