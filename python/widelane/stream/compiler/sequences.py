"""What a loop can run over, and the expressions that hold a loop: sums, lists and `in`."""

import ast
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

from widelane.stream.compiler.builder import element
from widelane.stream.compiler.expressions import NOT_CONSTANT, Expressions
from widelane.stream.compiler.ir import (
    Assign,
    Block,
    Const,
    Exit,
    If,
    Loop,
    Node,
    Var,
    integer,
)
from widelane.stream.language.types import INT, Array, array_of, bit, uint64

_Comprehension = ast.GeneratorExp | ast.ListComp


class Rounds(NamedTuple):
    """Something to loop over: how many items it has, and what builds the one at a place."""

    number: Any
    item_at: Callable[[Any], Any]


class Sequences(Expressions):
    """`in_comprehensions` has the values of the names that the comprehensions around us bind."""

    def __init__(self) -> None:
        super().__init__()
        self.in_comprehensions: dict[str, Any] = {}

    def value(self, tree: ast.expr) -> Any:
        if isinstance(tree, ast.ListComp) and self.constant(tree) is NOT_CONSTANT:
            return self._list(tree)
        match tree:
            case ast.Call(func=ast.Name(id=name), args=[items], keywords=[]):
                function = self.lookup(name)
                is_reduction = any(function is each for each in (sum, any, all, min, max))
                if is_reduction and self.constant(tree) is NOT_CONSTANT:
                    return self._reduced(function, items)
        return super().value(tree)

    def rounds(self, tree: ast.expr) -> Rounds:
        """Of an array, a table's rows, or a call of range, reversed, enumerate or zip."""
        function = self.constant(tree.func) if isinstance(tree, ast.Call) else None
        if not any(function is each for each in (range, reversed, enumerate, zip)):
            return self._items(self.value(tree))
        assert isinstance(tree, ast.Call)
        starts = [*tree.args[1:], *(each.value for each in tree.keywords if each.arg == "start")]
        if (
            function is enumerate
            and tree.args
            and len(tree.args + tree.keywords) == 1 + len(starts)
        ):
            inner = self.rounds(tree.args[0])
            start = self._range_end(self.value(starts[0]) if starts else 0)
            return Rounds(inner.number, lambda at: (self.add(start, at), inner.item_at(at)))
        if tree.keywords or not tree.args or (function is reversed and len(tree.args) > 1):
            self.fail(f"`{ast.unparse(tree)}` has arguments that a stream program does not take")
        if function is range:
            return self._range(self.values(tree.args))
        parts = [self.rounds(each) for each in tree.args]
        if function is reversed:
            ((number, item_at),) = parts
            return Rounds(number, lambda at: item_at(self.sub(self.sub(number, 1), at)))
        numbers = [part.number for part in parts]
        if all(isinstance(number, Const) for number in numbers):
            least = min(numbers, key=lambda number: number.value)
        else:
            least = self.built_in(min, numbers) if len(numbers) > 1 else numbers[0]
        return Rounds(least, lambda at: tuple(part.item_at(at) for part in parts))

    def unpacked(self, value: Any, count: int) -> tuple[Any, ...]:
        """The parts of a tuple, or copies of the items of an array, which must be so many."""
        kind = value.type if isinstance(value, Node) else None  # type: ignore[attr-defined]
        if isinstance(kind, Array) and kind.length == count:
            return self.saved(tuple(self.item(value, at) for at in range(count)))
        return self.tuple_of(value, count)

    def membership(self, value: Any, among: Any) -> Any:
        value = self.reusable(self.number(value))
        if isinstance(among, range) and value.type.is_integer and among:
            low, high = sorted((among[0], among[-1]))
            is_within = self.binary(
                "and", self.binary("le", low, value), self.binary("le", value, high)
            )
            rest = self.binary("mod", self.sub(value, low), abs(among.step))
            return self.binary("and", is_within, self.binary("eq", rest, 0))
        if isinstance(among, tuple | set | frozenset):
            tests = [self.binary("eq", value, each) for each in among]
            return reduce(partial(self.binary, "or"), tests, Const(0, bit))
        items, found = self.node(among), Var("found", bit)
        if not isinstance(items.type, Array):
            self.fail(f"`in` needs an array, a tuple, a set or a range, not {items.type}")
        self.body.append(Assign(found, Const(0, bit)))
        with self.each_index(items.type.length) as at:
            is_equal = self.binary("eq", value, element(items, at))
            self.body.append(Assign(found, self.binary("or", found, is_equal)))
        return found

    def _items(self, value: Any) -> Rounds:
        if rows := self.rows_of(value):
            return Rounds(integer(len(value)), rows)
        items = self.node(value)
        if not isinstance(items.type, Array):
            self.fail(f"{items.type} has no items")
        return Rounds(integer(items.type.length), partial(self.item, items))

    def _range(self, args: list[Any]) -> Rounds:
        match args:
            case [stop]:
                start, step = 0, 1
            case [start, stop]:
                step = 1
            case [start, stop, int(step)] if step != 0:
                pass
            case _:
                self.fail("range needs one to three arguments, and a constant step that is not 0")
        start, stop = self._range_end(start), self._range_end(stop)
        span = self.sub(stop, start) if step > 0 else self.sub(start, stop)
        number = self.binary("floordiv", self.add(span, abs(step) - 1), abs(step))
        if isinstance(start, Const) and isinstance(stop, Const):
            number = integer(max(-((start.value - stop.value) // step), 0))
        return Rounds(number, lambda at: self.add(start, self.mul(at, step)))

    def _range_end(self, value: Any) -> Any:
        """It is saved, since the loop's body may change what it was computed from."""
        value = self.whole(value, "an argument of range")
        return self.saved(self.cast(value, INT) if value.type == uint64 else value)

    def _source(self, tree: ast.expr) -> Rounds:
        """What a comprehension runs over, or else the expression itself."""
        if not isinstance(tree, _Comprehension):
            return self.rounds(tree)
        if len(tree.generators) > 1:
            self.fail("a comprehension can have only one `for`")
        return self.rounds(tree.generators[0].iter)

    def _term(self, tree: ast.expr, item: Any, skip_label: object) -> Any:
        """A comprehension's value for an item. One that its `if` refuses leaves that block."""
        if not isinstance(tree, _Comprehension):
            return self.reusable(self.number(item))
        outer = dict(self.in_comprehensions)
        self._bind(tree.generators[0].target, item)
        for test in tree.generators[0].ifs:
            self.body.append(If(self.truth(self.value(test)), (), (Exit(skip_label),)))
        term = self.reusable(self.number(self.value(tree.elt)))
        self.in_comprehensions = outer
        return term

    def _bind(self, target: ast.expr, item: Any) -> None:
        if isinstance(target, ast.Tuple):
            for pair in zip(target.elts, self.unpacked(item, len(target.elts))):
                self._bind(*pair)
        elif isinstance(target, ast.Name):
            self.in_comprehensions[target.id] = item
        else:
            self.fail(f"a comprehension cannot assign to `{ast.unparse(target)}`")

    def _reduced(self, function: Any, tree: ast.expr) -> Any:
        """sum, any, all, min or max. As in Python, any and all stop once their result is known."""
        is_extreme = function in (min, max)
        if isinstance(tree, ast.Tuple):
            tree = ast.copy_location(ast.List(tree.elts, ast.Load()), tree)
        rounds, at, skip, stop = self._source(tree), Var("at", INT), object(), object()
        if is_extreme:
            self._known_length(rounds, tree, function.__name__)
        with self.nested() as body:
            term = self._term(tree, rounds.item_at(at), skip)
            if function in (any, all):
                result, first = Var(function.__name__, bit), int(function is all)
                decided = Assign(result, Const(1 - first, bit)), Exit(stop)
                branches = (decided, ()) if function is any else ((), decided)
                body.append(If(self.truth(term), *branches))
            else:
                result, first = Var(function.__name__, self.add(term, 0).type), 0
                if is_extreme:
                    best = self.built_in(function, [result, term])
                    new = self.select(self.binary("eq", at, 0), term, best)
                else:
                    new = self.add(result, term)
                body.append(Assign(result, self.cast(new, result.type)))
        loop = Loop((Block(skip, tuple(body)),), at, rounds.number, self.where)
        self.body += [Assign(result, self.cast(first, result.type)), Block(stop, (loop,))]
        return result

    def _list(self, tree: ast.ListComp) -> Var:
        rounds = self._source(tree)
        length = self._known_length(rounds, tree, "a list")
        with self.each_index(length) as at:
            term = self._term(tree, rounds.item_at(at), None)
            result = Var("list", self.python(array_of, term.type, length))
            self.body.append(Assign(element(result, at), term))
        return result

    def _known_length(self, rounds: Rounds, tree: ast.expr, what: str) -> int:
        has_test = isinstance(tree, _Comprehension) and tree.generators[0].ifs
        if has_test or not isinstance(rounds.number, Const) or rounds.number.value < 1:
            self.fail(f"{what} needs a constant number of items, and so takes no `if`")
        return rounds.number.value
