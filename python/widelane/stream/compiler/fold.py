"""Folds constants, unrolls short loops, keeps short arrays in scalars, and narrows bits."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

from widelane.stream.compiler import ir
from widelane.stream.language.arithmetic import compute
from widelane.stream.language.types import INT, Array, Scalar, bit

# These limits weigh the code's speed against its size and the time to compile it. They are not
# derived, and no result depends on them.
_LONGEST_ARRAY_IN_SCALARS = 32
_MOST_UNROLLED_ROUNDS = 32
_MOST_UNROLLED_NODES = 500
# The right operand with which an operation on integers gives its left one.
_NEUTRAL = {"add": 0, "sub": 0, "or": 0, "xor": 0, "shl": 0, "shr": 0, "mul": 1, "floordiv": 1}


def _simplify(node: Any) -> Any:
    """A simpler form of a node whose children are already as simple as they get."""
    match node:
        case ir.Op():
            return _simple_operation(node)
        case ir.Index(array=ir.Const(value=items), at=ir.Const(value=at)) if 0 <= at < len(items):
            return ir.Const(node.type(items[at]), node.type)
        case ir.If(test=ir.Const(value=test)):
            return node.then if test else node.otherwise
        case ir.Block():
            body = _without_last_exit(node.body, node.label)
            return ir.Block(node.label, body) if ir.exits_to(body, node.label) else body
        case ir.Loop(count=ir.Const(value=count)) if _is_worth_unrolling(node, count):
            return tuple(statement for at in range(count) for statement in _one_round(node, at))
    return node


def _simple_operation(node: ir.Op) -> Any:
    if all(isinstance(arg, ir.Const) for arg in node.args):
        values = [arg.value for arg in node.args]
        # A division by zero stays, to be a fault if it is ever reached.
        divides_by_zero = node.name in ("floordiv", "mod") and values[1] == 0
        if not divides_by_zero:
            return ir.Const(compute(node.name, values, node.type), node.type)
    if node.type == INT and node.name in _NEUTRAL:
        left, right = node.args
        if isinstance(left, ir.Const) and node.name in ("add", "mul"):
            left, right = right, left
        if isinstance(right, ir.Const) and right.value == _NEUTRAL[node.name]:
            return left
    return node


def _without_last_exit(body: ir.Body, label: object) -> ir.Body:
    """An Exit that is the last thing in its own block does nothing."""
    match body[-1] if body else None:
        case ir.Exit() as last if last.label is label:
            return body[:-1]
        case ir.If() as last:
            then = _without_last_exit(last.then, label)
            otherwise = _without_last_exit(last.otherwise, label)
            return (*body[:-1], ir.If(last.test, then, otherwise))
    return body


def _is_worth_unrolling(loop: ir.Loop, rounds: int) -> bool:
    """A loop that takes or emits is kept for the vectorizer."""
    if rounds > _MOST_UNROLLED_ROUNDS or ir.has_io(loop):
        return False
    return rounds * ir.size_of(loop.body) <= _MOST_UNROLLED_NODES


def _one_round(loop: ir.Loop, at: int) -> ir.Body:
    def change(node: Any) -> Any:
        return ir.integer(at) if node is loop.counter else _simplify(node)

    return ir.rewrite(loop.body, change)


def _is_array_assignment(node: Any) -> bool:
    return isinstance(node, ir.Assign) and isinstance(node.target.type, Array)


def _is_fixed(place: Any) -> bool:
    """False for an item or a slice whose position is not known to be one place in its array."""
    if not isinstance(place, ir.Index | ir.View):
        return True
    last = place.array.type.length - ir.length_of(place)
    return isinstance(place.at, ir.Const) and 0 <= place.at.value <= last


def _needing_memory(node: Any) -> list[Any]:
    """The arrays, slices and items that this node needs to find at an address."""
    if _is_array_assignment(node):
        sides = [node.target, node.value]
        return [] if all(map(_is_fixed, sides)) else sides
    if isinstance(node, ir.Take | ir.Emit | ir.Report | ir.External):
        # An array goes whole if it is named more often than just to pick an item from it.
        expressions = ir.find_all(node, ir.Const | ir.Var | ir.View)
        named = Counter(each for each in expressions if isinstance(each.type, Array))
        indexed = Counter(each.array for each in ir.find_all(node, ir.Index))
        return list(named - indexed)
    return [] if _is_fixed(node) else [node]


def _item(place: Any, at: int) -> Any:
    """An item of an array or a fixed slice. A number, which fills an array, is each item."""
    if isinstance(place.type, Scalar):
        return place
    if isinstance(place, ir.View):
        place, at = place.array, place.at.value + at
    return _simplify(ir.Index(place, ir.integer(at), place.type.item))


def _short_arrays_in_scalars(body: ir.Body) -> ir.Body:
    """A short array whose every index is known becomes scalars, which can stay in registers."""
    arrays = {
        variable
        for variable in ir.find_all(body, ir.Var)
        if isinstance(variable.type, Array) and variable.type.length <= _LONGEST_ARRAY_IN_SCALARS
    }
    for node in ir.walk(body):
        arrays -= {ir.storage_of(place) for place in _needing_memory(node)}
    scalars = {
        array: [ir.Var(array.name, array.type.item) for _ in range(array.type.length)]
        for array in arrays
    }

    def change(node: Any) -> Any:
        if isinstance(node, ir.Index) and node.array in scalars:
            return scalars[node.array][node.at.value]
        if not _is_array_assignment(node):
            return node
        if not any(ir.storage_of(side) in scalars for side in (node.target, node.value)):
            return node
        # Every item is read before any is written, since the two sides may overlap.
        spares = [ir.Var("item", node.target.type.item) for _ in range(node.target.type.length)]
        reads = [ir.Assign(spare, change(_item(node.value, i))) for i, spare in enumerate(spares)]
        writes = [ir.Assign(change(_item(node.target, i)), spare) for i, spare in enumerate(spares)]
        return (*reads, *writes)

    return ir.rewrite(body, change)


def _narrowed_to_bits(body: ir.Body) -> ir.Body:
    """An `int` that only ever holds bits becomes a bit, and so fits in a table's index."""
    sources: dict[Any, list[Any]] = defaultdict(list)  # None stands for an unknown value
    for node in ir.walk(body):
        for variable in ir.written(node):
            sources[variable].append(node.value if isinstance(node, ir.Assign) else None)
    reported = {variable for node in ir.find_all(body, ir.Report) for variable in node.values}
    candidates = {variable for variable in sources if variable.type == INT} - reported

    def is_bit(node: Any) -> bool:
        match node:
            case None:
                return False
            case ir.Op(name="and") if node.type == INT:
                return any(map(is_bit, node.args))
            case ir.Op(name="or" | "xor" | "cast") if node.type == INT:
                return all(map(is_bit, node.args))
            case ir.Const():
                return node.type.is_integer and node.value in (0, 1)
        return node.type == bit or node in candidates

    # Assume that all are bits, and drop those that this does not bear out, until the rest agree.
    while wide := {each for each in candidates if not all(map(is_bit, sources[each]))}:
        candidates -= wide
    narrow = {variable: ir.Var(variable.name, bit) for variable in candidates}

    def change(node: Any) -> Any:
        is_cast_to_bit = isinstance(node, ir.Op) and node.name == "cast" and node.type == bit
        if is_cast_to_bit and is_bit(node.args[0]):
            return node.args[0]
        return narrow.get(node, node)

    return ir.rewrite(body, change)


def fold(unit: ir.Unit) -> ir.Unit:
    body = ir.rewrite(unit.body, _simplify)
    body = _short_arrays_in_scalars(body)
    return replace(unit, body=_narrowed_to_bits(body))
