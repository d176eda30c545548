"""What the checker knows of one call of a function: its source, and the values of its names."""

import ast
import builtins
import inspect
import textwrap
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from widelane.stream.compiler.ir import Var
from widelane.stream.language.functions import place_of
from widelane.stream.language.types import ProgramError

# The names that surely have a value at some point of a function, or None if nothing gets there.
Assigned = set[str] | None


@cache
def source_of(function: Any) -> ast.FunctionDef:
    """A function's syntax tree, with the line numbers of its file."""
    try:
        lines, first_line = inspect.getsourcelines(function)
        tree = ast.parse(textwrap.dedent("".join(lines))).body[0]
    except (OSError, SyntaxError):
        tree = None
    if not isinstance(tree, ast.FunctionDef):
        raise ProgramError(
            f"{place_of(function)}: a function must be a def in a file that can be read"
        )
    return ast.increment_lineno(tree, first_line - 1)


def is_stored(tree: ast.AST) -> bool:
    """Whether an expression is the target of an assignment."""
    return isinstance(getattr(tree, "ctx", None), ast.Store)


def stored_names(tree: ast.AST) -> set[str]:
    """The names that are assigned to, whole or in part."""
    names = set()
    for target in filter(is_stored, ast.walk(tree)):
        while isinstance(target, ast.Subscript):
            target = target.value
        if isinstance(target, ast.Name):
            names.add(target.id)
    return names


def new_variables(name: str, kind: Any) -> Any:
    """A variable of that type, a tuple of them for a tuple of types, or None for None."""
    if isinstance(kind, tuple):
        return tuple(new_variables(name, part) for part in kind)
    return None if kind is None else Var(name, kind)


def assigned_in_all(paths: list[Assigned]) -> Assigned:
    """What surely has a value where several paths meet."""
    reached = [path for path in paths if path is not None]
    return set.intersection(*reached) if reached else None


@dataclass
class OpenLoop:
    """A loop whose body is being checked.

    Attributes:
        break_label: Of the block around the whole loop.
        continue_label: Of the block around one round.
        ways_out: What has a value on each path that leaves the loop.
    """

    break_label: object = field(default_factory=object)
    continue_label: object = field(default_factory=object)
    ways_out: list[Assigned] = field(default_factory=list)


class Scope:
    """One call of a function, which is being inlined.

    Attributes:
        result: The variables that its `return` statements fill, or None if it returns nothing.
        return_label: Of the block around its body.
        outer: The value of each name that it does not assign: built-ins, globals and its closure.
        names: The value of each of its own names: a variable, or a constant.
        assigned: Those of them that surely have a value at the statement being checked.
        loops: The loops around that statement, with the innermost last.
    """

    def __init__(self, function: Any, result_type: Any) -> None:
        self.function = function
        self.result = new_variables("result", result_type)
        self.return_label = object()
        cells = zip(function.__code__.co_freevars, function.__closure__ or ())
        closure = {name: cell.cell_contents for name, cell in cells}
        self.outer = vars(builtins) | function.__globals__ | closure
        self.names: dict[str, Any] = {}
        self.assigned: Assigned = set()
        self.loops: list[OpenLoop] = []

    @property
    def filename(self) -> str:
        return self.function.__code__.co_filename

    def is_local(self, name: str) -> bool:
        code = self.function.__code__
        return name in code.co_varnames or name in code.co_cellvars

    def copy_of_assigned(self) -> set[str]:
        return set(self.assigned or ())
