"""Tries code in a process of its own, because a broken library may crash rather than raise."""

import json
import subprocess
import sys
from collections.abc import Sequence
from typing import Any


def probe(code: str, python: Sequence[str] = (sys.executable,)) -> tuple[Any, str | None]:
    """The code's `result`, or else why there is none."""
    script = f"{code}\nimport json\nprint('\\n' + json.dumps(result))"
    done = subprocess.run([*python, "-c", script], capture_output=True, text=True, check=False)
    if done.returncode == 0:
        return json.loads(done.stdout.splitlines()[-1]), None
    return None, (done.stderr.strip().splitlines() or [f"it crashed ({done.returncode})"])[-1]
