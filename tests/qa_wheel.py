"""A built wheel works outside the checkout."""

import json
import os
import site
import subprocess
import sys
import zipfile

from support import ROOT


def test_installed_wheel_receives(tmp_path, short):
    def run(*command):
        environment = {k: v for k, v in os.environ.items() if k != "GRC_BLOCKS_PATH"}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    pip = sys.executable, "-m", "pip"
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", "--no-index", "-w", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert "gnuradio/__init__.py" not in names
    assert {"_widelane_cuda/gnss/track.cu", "_widelane_cuda/widelane/gnss/loops.h"} <= set(names)

    # The new environment borrows this one's libraries, but not its link to the checkout.
    run(sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", "venv")
    python = tmp_path / "venv/bin/python"
    (packages,) = tmp_path.glob("venv/lib/python*/site-packages")
    (packages / "libraries.pth").write_text(site.getsitepackages()[0])
    run(python, "-m", "pip", "install", "--no-deps", "--no-index", "--ignore-installed", wheel)

    code = "import _widelane as a, widelane as b, gnuradio.widelane as c\n"
    code += "print(a.__file__, b.__file__, c.__file__, sep='\\n')"
    assert all(line.startswith(str(packages)) for line in run(python, "-c", code).splitlines())
    installed = {path.name for path in tmp_path.glob("venv/share/gnuradio/grc/blocks/*")}
    assert installed == {path.name for path in (ROOT / "grc").iterdir()}
    result = json.loads(run(tmp_path / "venv/bin/widelane", "gps", "receive", short[0], "--json"))
    assert sum(satellite["locked"] for satellite in result["satellites"]) == 12
