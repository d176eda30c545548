"""Folds constants, unrolls short loops, keeps short arrays in scalars, and fuses simple stages."""

from collections import Counter
from dataclasses import replace
from typing import Any

from widelane.stream.compiler import ir
from widelane.stream.compiler.arithmetic import compute
from widelane.stream.language.types import INT, Array, Scalar, bit

_SHORT = 32  # items of an array, or rounds of a loop
_UNROLLED_NODES = 500
_NEUTRAL = {"add": 0, "sub": 0, "or": 0, "xor": 0, "shl": 0, "shr": 0, "mul": 1, "floordiv": 1}


def _operation(node: ir.Op) -> Any:
    known = [isinstance(arg, ir.Const) for arg in node.args]
    if all(known) and not (node.name in ("floordiv", "mod") and node.args[1].value == 0):
        return ir.Const(compute(node.name, [arg.value for arg in node.args], node.type), node.type)
    if node.type == INT and node.name in _NEUTRAL:
        left, right = node.args
        if known[0] and node.name in ("add", "mul"):
            left, right = right, left
        if isinstance(right, ir.Const) and right.value == _NEUTRAL[node.name]:
            return left
    return node


def _without_last_exit(body: ir.Body, label: object) -> ir.Body:
    match body[-1] if body else None:
        case ir.Exit() as last if last.label is label:
            return body[:-1]
        case ir.If() as last:
            branches = (_without_last_exit(part, label) for part in (last.then, last.otherwise))
            return (*body[:-1], ir.If(last.test, *branches))
    return body


def _simplify(node: Any) -> Any:
    match node:
        case ir.Op():
            return _operation(node)
        case ir.Index(array=ir.Const(value=items), at=ir.Const(value=at)) if 0 <= at < len(items):
            return ir.Const(node.type(items[at]), node.type)
        case ir.If(test=ir.Const(value=test)):
            return node.then if test else node.otherwise
        case ir.Block():
            body = _without_last_exit(node.body, node.label)
            is_left = any(isinstance(n, ir.Exit) and n.label is node.label for n in ir.walk(body))
            return ir.Block(node.label, body) if is_left else body
        case ir.Loop(count=ir.Const(value=count)) if count <= _SHORT and not ir.has_io(node):
            if count * ir.size_of(node.body) <= _UNROLLED_NODES:
                return tuple(one for at in range(count) for one in _round(node, at))
    return node


def _round(loop: ir.Loop, at: int) -> ir.Body:
    return ir.rewrite(loop.body, lambda n: ir.integer(at) if n is loop.counter else _simplify(n))


def _item(place: Any, at: int) -> Any:
    if isinstance(place.type, Scalar):
        return place
    if isinstance(place, ir.View):
        place, at = place.array, place.at.value + at
    return _simplify(ir.Index(place, ir.integer(at), place.type.item))


def _in_scalars(body: ir.Body) -> ir.Body:
    """A short array whose every index is known becomes scalars, which can stay in registers."""
    arrays = {n for n in ir.walk(body) if isinstance(n, ir.Var) and isinstance(n.type, Array)}
    arrays = {array for array in arrays if array.type.length <= _SHORT}

    def is_fixed(place: Any) -> bool:
        if not isinstance(place, ir.Index | ir.View):
            return True
        last = place.array.type.length - ir.length_of(place)
        return isinstance(place.at, ir.Const) and 0 <= place.at.value <= last

    for node in ir.walk(body):
        whole: Any = ()
        if isinstance(node, ir.Assign) and isinstance(node.target.type, Array):
            whole = (
                () if is_fixed(node.target) and is_fixed(node.value) else (node.target, node.value)
            )
        elif isinstance(node, ir.Take | ir.Emit | ir.Report | ir.External):
            whole = [n for n in ir.walk(node) if isinstance(getattr(n, "type", None), Array)]
            indexed = Counter(n.array for n in ir.walk(node) if isinstance(n, ir.Index))
            whole = list(Counter(whole) - indexed)
        elif not is_fixed(node):
            whole = [node]
        arrays -= {getattr(place, "array", place) for place in whole}
    scalars = {a: [ir.Var(a.name, a.type.item) for _ in range(a.type.length)] for a in arrays}

    def change(node: Any) -> Any:
        if isinstance(node, ir.Index) and isinstance(node.array, ir.Var) and node.array in scalars:
            return scalars[node.array][node.at.value]
        if not (isinstance(node, ir.Assign) and isinstance(node.target.type, Array)):
            return node
        if not any(
            getattr(place, "array", place) in scalars for place in (node.target, node.value)
        ):
            return node
        spares = [ir.Var("item", node.target.type.item) for _ in range(node.target.type.length)]
        reads = [ir.Assign(s, change(_item(node.value, i))) for i, s in enumerate(spares)]
        return *reads, *(ir.Assign(change(_item(node.target, i)), s) for i, s in enumerate(spares))

    return ir.rewrite(body, change)


def _narrowed(body: ir.Body) -> ir.Body:
    """An `int` that only ever holds bits becomes a bit, and so fits in a table's index."""
    sources: dict[Any, list[Any]] = {}
    for node in ir.walk(body):
        for variable in ir.written(node):
            sources.setdefault(variable, []).append(
                node.value if isinstance(node, ir.Assign) else None
            )
    reported = {v for node in ir.walk(body) if isinstance(node, ir.Report) for v in node.values}
    bits = {variable for variable in sources if variable.type == INT} - reported

    def is_bit(node: Any) -> bool:
        if (
            isinstance(node, ir.Op)
            and node.type == INT
            and node.name in ("and", "or", "xor", "cast")
        ):
            return (any if node.name == "and" else all)(map(is_bit, node.args))
        if isinstance(node, ir.Const):
            return node.type.is_integer and node.value in (0, 1)
        return node is not None and (node.type == bit or node in bits)

    while wide := {v for v in bits if not all(map(is_bit, sources[v]))}:
        bits -= wide
    narrow = {variable: ir.Var(variable.name, bit) for variable in bits}

    def change(node: Any) -> Any:
        if isinstance(node, ir.Op) and (node.name, node.type) == ("cast", bit):
            return node.args[0] if is_bit(node.args[0]) else node
        return narrow.get(node, node)

    return ir.rewrite(body, change)


def _own(body: Any, kind: type) -> list[Any]:
    """The takes or emits that reach the streams of `body` itself, not those of a pipe in it."""
    if isinstance(body, tuple):
        return [found for node in body for found in _own(node, kind)]
    if isinstance(body, ir.Pipe):
        return _own(body.up if kind is ir.Take else body.down, kind)
    if isinstance(body, ir.If | ir.Loop | ir.Block):
        return _own(tuple(part for part in vars(body).values() if isinstance(part, tuple)), kind)
    return [body] * isinstance(body, kind)


def _fuse(node: Any) -> Any:
    """A round that ends by emitting its one item moves to the one place where items are taken."""
    if not isinstance(node, ir.Pipe) or not node.up or not isinstance(loop := node.up[-1], ir.Loop):
        return node
    prelude, emits, takes = node.up[:-1], _own(loop, ir.Emit), _own(node.down, ir.Take)
    is_simple = loop.count is None and loop.body and emits == [loop.body[-1]] and len(takes) == 1
    if (
        not is_simple
        or ir.has_io(prelude)
        or ir.contains(prelude, ir.External)
        or ir.contains(node.down, ir.Pipe)
    ):
        return node
    if isinstance(emits[0].value.type, Array) or isinstance(takes[0].target.type, Array):
        return node
    inlined = (*loop.body[:-1], ir.Assign(takes[0].target, emits[0].value))
    return prelude + ir.rewrite(node.down, lambda n: inlined if isinstance(n, ir.Take) else n)


def fold(unit: ir.Unit) -> ir.Unit:
    body = _narrowed(_in_scalars(ir.rewrite(unit.body, _simplify)))
    fused = ir.rewrite(body, _fuse)
    before, after = (sum(isinstance(n, ir.Pipe) for n in ir.walk(tree)) for tree in (body, fused))
    notes = (f"{before - after} of {before} pipes are fused away",) if before else ()
    return replace(unit, body=fused, notes=unit.notes + notes)
