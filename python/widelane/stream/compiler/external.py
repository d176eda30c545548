"""Builds the call of a C function, whose `float` has 32 bits where the language's has 64."""

from dataclasses import replace
from typing import Any

from widelane.stream.compiler.builder import element
from widelane.stream.compiler.ir import Assign, External, If, Var, View, storage_of
from widelane.stream.compiler.operators import Operators
from widelane.stream.language.functions import Kernel
from widelane.stream.language.types import Array


def call_kernel(code: Operators, kernel: Kernel, args: list[Any]) -> Any:
    """Add the call to the code, and return its result.

    An array of plain reals goes as a 32-bit copy, and takes back what the function changed.
    """
    if len(args) != len(kernel.parameters):
        code.fail(f"{kernel.name} takes {len(kernel.parameters)} arguments, not {len(args)}")
    whole_copies: dict[Any, Var] = {}  # one for each array, so that slices which overlap still do
    passed, narrowed = [], []
    for value, declared in zip(args, kernel.parameters):
        kind, whole = declared.in_stream, storage_of(value)
        is_array_variable = isinstance(kind, Array) and isinstance(whole, Var)
        if is_array_variable and value.type != kind and value.type.in_stream == kind:
            copy: Any = whole_copies.setdefault(whole, Var("copy", whole.type.in_stream))
            if isinstance(value, View):
                copy = replace(value, array=copy, type=kind)
            code.body.append(Assign(copy, code.convert(value, kind)))
            passed.append(copy)
            narrowed.append((value, copy))
        else:
            passed.append(code.writable(code.convert(value, kind)))
    result = Var("result", kernel.result.in_stream) if kernel.result else None
    code.body.append(External(kernel, tuple(passed), result))
    for original, copy in narrowed:
        _take_changes_back(code, original, copy)
    return code.reusable(code.cast(result, kernel.result)) if result else None


def _take_changes_back(code: Operators, original: Any, copy: Any) -> None:
    """Items that the function left alone keep all their 64 bits."""
    with code.each_index(original.type.length) as at:
        old, new = element(original, at), element(copy, at)
        has_changed = code.binary("ne", code.cast(old, new.type), new)
        code.body.append(If(has_changed, (Assign(old, code.cast(new, old.type)),)))
