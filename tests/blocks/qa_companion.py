"""The GRC definitions match the blocks, and the examples compile and run."""

import inspect
import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml
from gnuradio import widelane

from support import ROOT, error_m, rms


@pytest.mark.parametrize("name", widelane.__all__)
def test_definition_matches_the_block(name):
    definition = yaml.safe_load((ROOT / "grc" / f"widelane_{name}.block.yml").read_text())
    block, templates = getattr(widelane, name), definition["templates"]
    assert definition["id"] == f"widelane_{name}" and definition["category"].startswith(
        "[Widelane]/"
    )
    passed = set(re.findall(r"^ +(\w+)=", templates["make"], re.MULTILINE))
    assert passed == {p for p in inspect.signature(block).parameters if not p.startswith("on_")}
    callbacks = {callback.partition("(")[0] for callback in templates.get("callbacks", [])}
    own = (cls for cls in block.__mro__ if cls.__module__.startswith("gnuradio.widelane"))
    assert callbacks == {method for cls in own for method in vars(cls) if method.startswith("set_")}
    assert definition["asserts"]
    assert all(
        f"\n{part}:\n" in definition["documentation"] for part in ("Input", "Output", "Parameters")
    )


@pytest.fixture
def grcc(tmp_path):
    program = shutil.which("grcc")
    if not program or subprocess.call(
        [sys.executable, "-c", "import gnuradio.grc"], stderr=subprocess.DEVNULL
    ):
        pytest.skip("this GNU Radio has no Companion")

    def compile_graph(path):
        environment = os.environ | {"HOME": str(tmp_path), "GRC_BLOCKS_PATH": str(ROOT / "grc")}
        command = [sys.executable, program, "-o", tmp_path, path]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return compile_graph


def run_example(grcc, tmp_path, name, *arguments):
    compiled = grcc(ROOT / "examples" / f"{name}.grc")
    assert compiled.returncode == 0, compiled.stdout
    command = [sys.executable, tmp_path / f"{name}.py", *map(str, arguments)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and "stopped" not in done.stderr, done.stderr
    printed = (line for line in done.stdout.splitlines() if "lat_deg" in line)
    return [
        {k: float(v) for k, v in re.findall(r"\((\w+) \. ([-\d.e+]+)\)", line)} for line in printed
    ]


def test_asserts_stop_a_bad_flowgraph(grcc, tmp_path):
    text = (ROOT / "examples" / "gps_file_to_position.grc").read_text()
    (tmp_path / "bad.grc").write_text(text.replace("4e6", "1e6"))
    assert "2.046e6 <= rate_hz" in grcc(tmp_path / "bad.grc").stdout


def test_file_to_position(grcc, tmp_path, paper):
    fixes = run_example(
        grcc, tmp_path, "gps_file_to_position", "--recording", paper[0], "--samp-rate", "2.5M"
    )
    assert [fix["time_s"] for fix in fixes] == list(range(21, 35))
    assert error_m(fixes[-1]) < 40  # six digits are printed


@pytest.mark.slow
def test_separate_blocks_hold_the_fix_and_end(grcc, tmp_path):
    fixes = run_example(grcc, tmp_path, "gps_separate_blocks", "--duration", 38)
    assert [fix["time_s"] for fix in fixes if fix["time_s"] > 30] == list(range(31, 39))
    assert fixes[-1]["satellites"] == 11
    assert rms([fix["height_m"] - 30 for fix in fixes if fix["time_s"] > 30]) < 3


def test_front_end(grcc, tmp_path):
    run_example(grcc, tmp_path, "antijam_front_end", "--duration", 0.1)
    assert (tmp_path / "beam.cf32").stat().st_size == 400_000 * 8
