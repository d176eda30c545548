"""Imports point down only, and between areas only where the architecture allows."""

import ast
import subprocess
import sys
from collections import Counter

import pytest

from support import ROOT

SOURCE = ROOT / "python"
SHARED = {"settings", "device", "dsp", "earth", "recording"}
MAY_USE = {
    "settings": set(),
    "device": {"settings"},
    "earth": set(),
    "logs": {"settings"},
    "dsp": {"settings", "device"},
    "recording": SHARED,
    "array": SHARED,
    "fec": SHARED,
    "dvbt2": SHARED | {"fec", "ofdm"},
    "dvbt": SHARED | {"fec", "ofdm", "dvbt2"},
    "ofdm": SHARED,
    "radar": SHARED,
    "stream": SHARED,
    "wifi": SHARED | {"stream"},
    "gnss": SHARED | {"array", "fec"},
}
# Within a package, each folder may use only what is listed before it. The package's own modules
# join its folders, and so may use them all.
FOLDER_ORDER = {
    "widelane.gnss": [
        *("signals", "orbits", "messages", "frontend", "acquisition", "scouting", "tracking"),
        *(
            "integrity",
            "measuring",
            "navigation",
            "steering",
            "snapshot",
            "receiver",
            "formats",
            "simulation",
        ),
    ],
    "widelane.dvbt": [
        "standard",
        "symbols",
        "search",
        "decoding",
        "services",
        "receiver",
        "transmitter",
    ],
    "widelane.dvbt2": ["standard", "symbols", "decoding", "search"],
    "widelane.radar": ["common", "formats", "instruments", "sar", "mmwave", "scanners"],
    "widelane.radar.sar": ["projection", "autofocus", "files"],
    "widelane.stream": ["language", "compiler", "backends"],
    "gnuradio.widelane": ["base", "io", "array", "coding", "gps", "radar", "stream"],
    "widelane_cli": ["common", "doctor", "dvbt", "gps", "mmwave", "sar", "wifi"],
}
MOST_MODULES = 15
# Documented parts of GNU Radio and of Python, despite their underscores.
FOREIGN_NAMES = {"_post", "_exit", "_replace", "_asdict"}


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


@pytest.mark.parametrize("package", FOLDER_ORDER)
def test_folders_use_only_those_before_them(package):
    order, root = FOLDER_ORDER[package], SOURCE.joinpath(*package.split("."))
    assert {path.parent.name for path in root.glob("*/__init__.py")} <= set(order)
    backwards = []
    for index, folder in enumerate(order):
        for path in (root / folder).rglob("*.py"):
            for name in imports(path):
                used = name.removeprefix(f"{package}.").split(".")[0]
                if name.startswith(f"{package}.") and used not in order[: index + 1]:
                    backwards.append(f"{path.relative_to(SOURCE)} imports {name}")
    assert backwards == []


def test_no_folder_is_crowded():
    files = [*SOURCE.rglob("[!_]*.py"), *(ROOT / "tests").rglob("*.py")]
    sizes = Counter(path.parent for path in files)
    assert {folder: size for folder, size in sizes.items() if size > MOST_MODULES} == {}


def is_private(name):
    return name.startswith("_") and not name.startswith("__")


def test_nothing_reaches_into_private_names():
    reached = []
    for path in SOURCE.rglob("*.py"):
        tree = ast.parse(path.read_text())
        ours = [name for name in imports(path) if not name.startswith("_widelane")]
        reached += [(path, name) for name in ours if any(map(is_private, name.split(".")))]
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and is_private(node.attr):
                is_own = ast.unparse(node.value) in ("self", "cls", "super()")
                if not is_own and node.attr not in FOREIGN_NAMES:
                    reached.append((path, ast.unparse(node)))
    assert [f"{path.relative_to(SOURCE)}: {name}" for path, name in reached] == []


def test_kernels_know_nothing_of_gnuradio():
    for folder in ("lib", "include"):
        for path in (ROOT / folder).rglob("*.*"):
            assert "gnuradio" not in path.read_text(), path


def test_the_command_starts_without_the_heavy_libraries():
    code = "import sys, widelane_cli; print(*{'numpy', 'gnuradio', '_widelane'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_the_gps_receiver_starts_without_what_it_does_not_use():
    code = (
        "import sys, widelane_cli.gps.receive; from gnuradio.widelane import antijam_gps_receiver;"
        "antijam_gps_receiver(rate_hz=4e6, elements=4, device='cpu'); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    unused = {"scipy", "pyfftw", "llvmlite", "matplotlib", "widelane.radar.sar", "widelane.wifi"}
    assert "widelane.gnss.receiver" in loaded and not unused & set(loaded)


def test_gnuradio_keeps_its_own_init():
    assert not (SOURCE / "gnuradio" / "__init__.py").exists()
