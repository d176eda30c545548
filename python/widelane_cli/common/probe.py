"""Tries code in a process of its own, because a broken library may crash rather than raise."""

import json
import subprocess
import sys
from collections.abc import Sequence
from typing import Any


def probe(code: str, python: Sequence[str] = (sys.executable,)) -> tuple[Any, str | None]:
    """Run `code`. Returns its variable `result` and None, or else None and why it failed."""
    script = f"{code}\nimport json\nprint('\\n' + json.dumps(result))"
    done = subprocess.run([*python, "-c", script], capture_output=True, text=True, check=False)
    if done.returncode == 0:
        return json.loads(done.stdout.splitlines()[-1]), None
    complaints = done.stderr.strip().splitlines()
    return None, complaints[-1] if complaints else f"it crashed ({done.returncode})"
