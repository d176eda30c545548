"""Lets a package import the module behind each of its public names only when that is first used.

A command then starts without the parts that it does not need. The package lists its names once, as
imports under `if TYPE_CHECKING:`, where type checkers and editors see them too.
"""

import ast
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def import_on_use(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of the package with this name."""
    own = sys.modules[package]
    tree = ast.parse(Path(own.__path__[0], "__init__.py").read_bytes())
    listing = next(node for node in tree.body if isinstance(node, ast.If))
    homes = {
        alias.name: str(node.module)
        for node in listing.body
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(importlib.import_module(homes[name]), name)
        setattr(own, name, value)
        return value

    return find, lambda: sorted({*vars(own), *homes})
