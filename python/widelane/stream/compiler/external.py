"""Builds the call of a C function, whose `float` has 32 bits where the language's has 64."""

from dataclasses import replace
from typing import Any

from widelane.stream.compiler.builder import element
from widelane.stream.compiler.ir import Assign, External, If, Var, View
from widelane.stream.compiler.operators import Operators
from widelane.stream.language.parts import Kernel
from widelane.stream.language.types import Array


def call_kernel(code: Operators, kernel: Kernel, args: list[Any]) -> Any:
    """An array of plain reals goes as a 32-bit copy, and takes back what the function changed."""
    if len(args) != len(kernel.parameters):
        code.fail(f"{kernel.name} takes {len(kernel.parameters)} arguments, not {len(args)}")
    copies: dict[Any, Var] = {}  # one for each array, so that slices which overlap still do
    passed, copied = [], []
    for value, declared in zip(args, kernel.parameters):
        kind = declared.in_stream
        is_array = isinstance(kind, Array) and isinstance(getattr(value, "array", value), Var)
        if is_array and value.type != kind and value.type.in_stream == kind:
            whole = getattr(value, "array", value)
            copy: Any = copies.setdefault(whole, Var("copy", whole.type.in_stream))
            if isinstance(value, View):
                copy = replace(value, array=copy, type=kind)
            code.body.append(Assign(copy, code.convert(value, kind)))
            passed.append(copy)
            copied.append((value, copy))
        else:
            passed.append(code.writable(code.convert(value, kind)))
    result = kernel.result and Var("result", kernel.result.in_stream)
    code.body.append(External(kernel, tuple(passed), result))
    for original, copy in copied:
        with code.each_index(original.type.length) as at:
            old, new = element(original, at), element(copy, at)
            has_changed = code.binary("ne", code.cast(old, new.type), new)
            code.body.append(If(has_changed, (Assign(old, code.cast(new, old.type)),)))
    return result and code.plain(code.cast(result, kernel.result))
