"""Fuses the two stages of a pipe where that is simple, so that no buffer lies between them."""

from dataclasses import replace
from typing import Any

from widelane.stream.compiler import ir
from widelane.stream.language.types import Array


def _outward(body: ir.Body, kind: type) -> list[Any]:
    """The takes or the emits that use the streams of `body` itself, not those of a pipe in it."""
    found = []
    for node in body:
        if isinstance(node, kind):
            found.append(node)
        elif isinstance(node, ir.Pipe):
            found += _outward(node.up if kind is ir.Take else node.down, kind)
        else:
            for inner in ir.bodies_of(node).values():
                found += _outward(inner, kind)
    return found


def _fused(pipe: Any) -> Any:
    """A round that ends by emitting its one item moves to the one place where items are taken."""
    match pipe:
        case ir.Pipe(up=(*start, ir.Loop(count=None, body=(*work, ir.Emit() as emit)) as loop)):
            prelude = tuple(start)
        case _:
            return pipe
    takes = _outward(pipe.down, ir.Take)
    if _outward(loop.body, ir.Emit) != [emit] or len(takes) != 1:
        return pipe
    target = takes[0].target
    passes_arrays = isinstance(emit.value.type, Array) or isinstance(target.type, Array)
    # The prelude will run even if no item is ever wanted, so nothing must be able to notice it.
    prelude_has_effects = ir.has_io(prelude) or ir.contains(prelude, ir.External)
    counts_items = ir.contains(pipe, ir.Peek | ir.Flush)
    if passes_arrays or prelude_has_effects or counts_items or ir.contains(pipe.down, ir.Pipe):
        return pipe
    one_round = (*work, ir.Assign(target, emit.value))
    down = ir.rewrite(pipe.down, lambda node: one_round if isinstance(node, ir.Take) else node)
    return prelude + down


def fuse(unit: ir.Unit) -> ir.Unit:
    pipes = len(ir.find_all(unit.body, ir.Pipe))
    if not pipes:
        return unit
    body = ir.rewrite(unit.body, _fused)
    note = f"{pipes - len(ir.find_all(body, ir.Pipe))} of {pipes} pipes are fused away"
    return replace(unit, body=body, notes=(*unit.notes, note))
