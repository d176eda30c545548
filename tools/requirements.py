"""Print, for pip, the requirements that pyproject.toml gives under each of the names passed.

A name is `build`, `run`, a dependency group such as `test`, or an extra such as `cuda`.
"""

import sys
import tomllib
from importlib.metadata import version
from pathlib import Path


def main(names: list[str]) -> None:
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
    groups = {
        "build": project["build-system"]["requires"],
        "run": project["project"]["dependencies"],
        **project["project"]["optional-dependencies"],
        **project["dependency-groups"],
    }
    if unknown := [name for name in names if name not in groups]:
        sys.exit(f"widelane: {unknown[0]} is not one of {', '.join(groups)}")

    numpy_version = version("numpy")
    sarkit_can_run = not numpy_version.startswith("1.")
    if "test" in names and sarkit_can_run:
        names = [*names, "cphd", "sar-judges"]

    # GNU Radio breaks under any NumPy but the one it was built for.
    print(f"numpy=={numpy_version}")
    for name in names:
        print(*groups[name], sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
