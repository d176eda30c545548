"""Finds the files that come with the package: Companion's block definitions, and the examples."""

import sys
from pathlib import Path


def _shipped(pattern: str, *, in_checkout: str, in_prefix: str) -> list[Path]:
    """The matching files of the checkout, or else of the prefix that holds this package."""
    here = Path(__file__).resolve()
    prefixes = (*here.parents, Path(sys.prefix), Path("/usr/local"))
    for folder in (here.parents[2] / in_checkout, *(prefix / in_prefix for prefix in prefixes)):
        if files := sorted(folder.glob(pattern)):
            return files
    return []


def block_definitions() -> list[Path]:
    """The YAML files that describe the blocks to GNU Radio Companion."""
    return _shipped("widelane*.yml", in_checkout="grc", in_prefix="share/gnuradio/grc/blocks")


def own_or_example(path: str) -> str:
    """Lets an example run from any folder: the user's file, or else the examples' of that name.

    Args:
        path: The file that is wanted. It comes back unchanged if it exists, or if no example has
            that name.
    """
    if not Path(path).exists():
        files = _shipped("*", in_checkout="examples", in_prefix="share/gnuradio/examples/widelane")
        return next((str(file) for file in files if file.name == path), path)
    return path
