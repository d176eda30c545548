"""Checks Python's expressions and turns them into typed ones.

Whatever depends only on constants is left to Python itself, so it may use any library.
"""

import ast
import cmath
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from widelane.stream.compiler.ir import Assign, If, Index, Node, Op, Var, View, contains, integer
from widelane.stream.compiler.operators import Operators
from widelane.stream.language.parts import Definition, Stage
from widelane.stream.language.types import (
    BUILT_IN,
    INT,
    Array,
    ProgramError,
    Scalar,
    array,
    array_of,
)

_BINARY: dict[type, tuple[str, Callable[..., Any]]] = {
    ast.Add: ("add", operator.add),
    ast.Sub: ("sub", operator.sub),
    ast.Mult: ("mul", operator.mul),
    ast.Div: ("div", operator.truediv),
    ast.FloorDiv: ("floordiv", operator.floordiv),
    ast.Mod: ("mod", operator.mod),
    ast.BitAnd: ("and", operator.and_),
    ast.BitOr: ("or", operator.or_),
    ast.BitXor: ("xor", operator.xor),
    ast.LShift: ("shl", operator.lshift),
    ast.RShift: ("shr", operator.rshift),
    ast.Pow: ("pow", operator.pow),
    ast.Lt: ("lt", operator.lt),
    ast.LtE: ("le", operator.le),
    ast.Gt: ("gt", operator.gt),
    ast.GtE: ("ge", operator.ge),
    ast.Eq: ("eq", operator.eq),
    ast.NotEq: ("ne", operator.ne),
}
_REAL_FUNCTIONS = {getattr(math, n): n for n in ("sin", "cos", "atan2", "exp", "log", "sqrt")}


def is_constant(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(map(is_constant, value))
    return not isinstance(value, Node)


class Expressions(Operators):
    """Subclasses supply the names, and the calls of functions and streams."""

    def lookup(self, name: str) -> Any:
        raise NotImplementedError

    def constant(self, tree: ast.expr) -> tuple[bool, Any]:
        """Whether it names only constants, and then its value."""
        raise NotImplementedError

    def call(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def python(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except ProgramError as error:
            self.fail(str(error))
        except Exception as error:
            self.fail(f"{type(error).__name__}: {error}")

    def value(self, tree: ast.expr) -> Any:
        is_known, known = self.constant(tree)
        if is_known:
            return known
        match tree:
            case ast.Name():
                return self.lookup(tree.id)
            case ast.Tuple():
                return tuple(self.values(tree.elts))
            case ast.List():
                return self._row(self.values(tree.elts))
            case ast.BinOp():
                return self.operate(tree.op, *self.values([tree.left, tree.right]))
            case ast.UnaryOp():
                return self._unary(tree.op, self.value(tree.operand))
            case ast.Compare():
                operands = [self.plain(v) for v in self.values([tree.left, *tree.comparators])]
                result, *rest = map(self.operate, tree.ops, operands, operands[1:])
                for test in rest:
                    result = self.binary("and", result, test)
                return result
            case ast.BoolOp():
                return self._logic(isinstance(tree.op, ast.And), tree.values)
            case ast.IfExp():
                return self._choice(
                    self.value(tree.test),
                    lambda: self.value(tree.body),
                    lambda: self.value(tree.orelse),
                )
            case ast.Subscript():
                return self.subscript(tree)
            case ast.Attribute():
                return self._attribute(self.value(tree.value), tree.attr)
            case ast.Call():
                if any(keyword.arg is None for keyword in tree.keywords):
                    self.fail("** in a call is not supported")
                function, *args = self.values(
                    [tree.func, *tree.args, *(k.value for k in tree.keywords)]
                )
                named = {
                    str(k.arg): value for k, value in zip(tree.keywords, args[len(tree.args) :])
                }
                return self.call(function, args[: len(tree.args)], named)
        self.fail(f"`{ast.unparse(tree)}` is not supported in a stream program")

    def values(self, trees: Sequence[ast.expr]) -> list[Any]:
        """Left to right: an item is read before a later call can change its array."""
        results, ends = [], []
        for tree in trees:
            results.append(self.value(tree))
            ends.append(len(self.body))
        for i in reversed(range(len(results))):
            if (
                ends[i] < ends[-1]
                and contains(results[i], Index)
                and isinstance(results[i], Op | Index)
            ):
                early = Var("value", results[i].type)
                self.body.insert(ends[i], Assign(early, results[i]))
                results[i] = early
        return results

    def operate(self, sign: ast.AST, left: Any, right: Any) -> Any:
        if type(sign) not in _BINARY:
            self.fail(f"the operator {type(sign).__name__} is not supported")
        name, function = _BINARY[type(sign)]
        if isinstance(left, Stage | Definition) or is_constant((left, right)):
            return self.python(function, left, right)
        if name == "pow":
            if not (isinstance(right, int) and 1 <= right <= 8):
                self.fail("a power must be a constant from 1 to 8")
            return self.raised(left, right)
        if name in ("gt", "ge"):
            return self.binary(name.replace("g", "l"), right, left)
        return self.binary(name, left, right)

    def _unary(self, sign: ast.AST, value: Any) -> Any:
        if isinstance(sign, ast.Not):
            return self.binary("eq", value, 0)
        if isinstance(sign, ast.Invert):
            return self.binary("xor", value, -1)
        return self.negated(value) if isinstance(sign, ast.USub) else self.number(value)

    def _logic(self, is_and: bool, trees: list[ast.expr]) -> Any:
        first = self.value(trees[0])
        if len(trees) == 1:
            return first
        first = self.plain(first)
        ways = (lambda: self._logic(is_and, trees[1:])), (lambda: first)
        return self._choice(first, *(ways if is_and else ways[::-1]))

    def _choice(self, test: Any, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
        if is_constant(test):
            return yes() if test else no()
        test = self.truth(test)
        with self.nested() as then:
            first = self.number(yes())
        with self.nested() as otherwise:
            second = self.number(no())
        result = Var("choice", self.select(test, first, second).type)
        then.append(Assign(result, self.cast(first, result.type)))
        otherwise.append(Assign(result, self.cast(second, result.type)))
        self.body.append(If(test, tuple(then), tuple(otherwise)))
        return result

    def _attribute(self, owner: Any, name: str) -> Any:
        if not isinstance(owner, Node):
            return self.python(getattr, owner, name)
        if name in ("real", "imag"):
            return self.parts(owner)[name == "imag"]
        if name == "conjugate":
            return Conjugate(self.plain(owner))
        self.fail(f"a value has no attribute {name!r}")

    def _row(self, items: list[Any], kind: Scalar | None = None) -> Var:
        types = {item.type for item in self.common(*items)}
        kind = kind or (types.pop() if len(types) == 1 else INT)
        row = Var("row", array_of(kind, len(items)))
        for at, item in enumerate(items):
            self.body.append(Assign(Index(row, integer(at), kind), self.convert(item, kind)))
        return row

    def subscript(self, tree: ast.Subscript) -> Any:
        if isinstance(tree.slice, ast.Slice):
            return self._slice(self.node(self.value(tree.value)), tree.slice)
        owner, at = self.values([tree.value, tree.slice])
        if isinstance(owner, tuple) and not is_constant(owner):
            if not is_constant(at):
                self.fail("a tuple's index must be a constant")
            return self.python(operator.getitem, owner, at)
        return self.item(self.node(owner), at)

    def item(self, owner: Any, at: Any, count: int | None = None) -> Index | View:
        if not isinstance(owner.type, Array):
            self.fail(f"{owner.type} has no items")
        if is_constant(at):
            at = self.whole(at, "an index").value
            at += owner.type.length * (at < 0)
            if not 0 <= at <= owner.type.length - (count or 1):
                self.fail(f"the index is outside {owner.type}")
        at = self.whole(at, "an index")
        if isinstance(owner, View):
            last = owner.type.length - (count or 1)
            inside = self.binary("and", self.binary("le", 0, at), self.binary("le", at, last))
            # It must lie in the slice, and not just in the array.
            owner, at = owner.array, self.select(inside, self.binary("add", owner.at, at), -1)
        if count is None:
            return Index(owner, at, owner.type.item, self.where)
        return View(owner, self.plain(at), Array(owner.type.item, count), self.where)

    def _slice(self, owner: Any, cut: ast.Slice) -> Any:
        if cut.step or not isinstance(owner.type, Array):
            self.fail("only an array can be sliced, and only without a step")
        start = self.value(cut.lower) if cut.lower else 0
        stop = cut.upper
        if is_constant(start):
            end = self.value(stop) if stop else None
            if is_constant(end):
                chosen = self.python(operator.getitem, range(owner.type.length), slice(start, end))
                if not chosen:
                    self.fail("the slice is empty")
                return self.item(owner, chosen.start, len(chosen))
        elif isinstance(stop, ast.BinOp) and isinstance(stop.op, ast.Add) and cut.lower:
            is_known, count = self.constant(stop.right)
            if (
                is_known
                and ast.dump(stop.left) == ast.dump(cut.lower)
                and 0 < count <= owner.type.length
            ):
                return self.item(owner, start, count)
        self.fail("a slice must have a constant length, as in a[2:9] or a[i : i + 7]")

    def built_in(self, function: Any, args: list[Any]) -> Any:
        """None if it is none of those that take values computed while running."""
        if isinstance(function, Conjugate) and not args:
            real, imag = self.parts(function.value)
            return (
                self.joined(real, self.negated(imag)) if function.value.type.kind == "c" else real
            )
        if function in (min, max) and len(args) > 1:
            best, *rest = map(self.plain, args)
            for other in rest:
                pair = (other, best) if function is min else (best, other)
                best = self.plain(self.select(self.binary("lt", *pair), other, best))
            return best
        if len(args) == 2:
            if function is complex:
                return self.joined(*args)
            if function is array and isinstance(getattr(args[1], "type", None), Array):
                kind = self.python(array_of, args[0], args[1].type.length).item
                return self._row([self.item(args[1], i) for i in range(args[1].type.length)], kind)
        if function in _REAL_FUNCTIONS and len(args) == 1 + (function is math.atan2):
            real = self.real_type(*args)
            return Op(_REAL_FUNCTIONS[function], tuple(self.cast(a, real) for a in args), real)
        return self._of_one(function, self.node(args[0])) if len(args) == 1 else None

    def _of_one(self, function: Any, value: Any) -> Any:
        if function is len and isinstance(value.type, Array):
            return value.type.length
        if function is bool:
            return self.truth(value)
        if isinstance(function, Scalar) or function in BUILT_IN:
            return self.cast(value, BUILT_IN.get(function, function))
        if function is abs:
            return self.magnitude(value)
        if function in (round, math.floor):
            if self.number(value).type.is_integer:
                return value
            real = self.real_type(value)
            return self.cast(Op(function.__name__, (self.cast(value, real),), real), INT)
        if function is cmath.phase:
            return self.built_in(math.atan2, list(self.parts(value))[::-1])
        return None


class Conjugate:
    """The method of that name, before it is called."""

    def __init__(self, value: Any) -> None:
        self.value = value
