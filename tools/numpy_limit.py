"""A build hook that keeps pip from replacing the NumPy that GNU Radio was built for."""

import os
import subprocess
import sys
from typing import Any


def dynamic_metadata(settings: Any, project: Any) -> dict[str, list[str]]:
    """Holds NumPy's major version, if the Python that is being built for has NumPy."""
    isolation = "PYTHONPATH", "PYTHONNOUSERSITE"  # how pip hides that Python's packages
    environment = {name: value for name, value in os.environ.items() if name not in isolation}
    command = [sys.executable, "-c", "import numpy; print(numpy.__version__.split('.')[0])"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    return {"dependencies": [] if done.returncode else [f"numpy=={done.stdout.strip()}.*"]}


def dynamic_wheel(settings: Any) -> dict[str, bool]:
    return {"dependencies": True}
