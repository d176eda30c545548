"""Numbers that a program reads, and that its caller may change while it runs."""

from collections.abc import Iterable
from numbers import Number
from typing import Any

import numpy as np

from widelane.errors import InputError
from widelane.stream.compiler import ir
from widelane.stream.language.types import ProgramError, Scalar, type_from


def parameter(name: str, kind: Any, default: Any) -> Any:
    """A number for a program to use, which Program.set() changes without compiling again.

    Args:
        name: What it is set by.
        kind: Its type of number, such as `float` or `uint8`.
        default: Its value until then.
    """
    if not isinstance(scalar := type_from(kind), Scalar):
        raise ProgramError(f"the parameter {name} must be a number, not {scalar}")
    return ir.Parameter(name, scalar, exact_value(f"the parameter {name}", scalar, default))


def exact_value(owner: str, kind: Scalar, value: Any) -> Any:
    """The value as that type. Reals may round, but nothing else may be lost."""
    is_number = isinstance(value, Number | np.bool_)
    if is_number and (kind.is_complex or not np.iscomplexobj(value)):
        converted = kind(value)
        if converted == value or not kind.is_integer:
            return converted
    raise InputError(f"{owner} is of type {kind}, which {value!r} is not")


def parameters_in(units: Iterable[ir.Unit]) -> dict[str, ir.Parameter]:
    """Those that are used, by name."""
    found: dict[str, ir.Parameter] = {}
    for unit in units:
        for each in ir.find_all(unit.body, ir.Parameter):
            if found.setdefault(each.name, each) is not each:
                raise ProgramError(f"two parameters are named {each.name}")
    return found
