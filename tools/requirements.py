"""Print the named groups of requirements from pyproject.toml, for pip."""

import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
groups = {
    "build": project["build-system"]["requires"],
    "run": project["project"]["dependencies"],
    **project["dependency-groups"],
}
# GNU Radio breaks under any NumPy but the one it was built for.
print(f"numpy=={version('numpy')}")
for name in sys.argv[1:]:
    print(*groups[name], sep="\n")
if "test" in sys.argv and sys.version_info >= (3, 12) and int(version("numpy").split(".")[0]) >= 2:
    print(*project["project"]["optional-dependencies"]["cphd"], sep="\n")
