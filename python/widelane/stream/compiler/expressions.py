"""Checks Python's expressions and turns them into typed ones.

Whatever depends only on constants is left to Python itself, so it may use any library.
"""

import ast
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from widelane.stream.compiler.built_ins import BuiltIns, Conjugate
from widelane.stream.compiler.ir import Assign, If, Index, Node, Op, Var, contains, is_constant
from widelane.stream.language.parts import Definition, Stage
from widelane.stream.language.types import Array

# For each of Python's operators, the name of its operation and the function that does it.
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
_WITH_OPERANDS_SWAPPED = {"gt": "lt", "ge": "le"}
NOT_CONSTANT = object()


class Expressions(BuiltIns):
    """Subclasses supply the names, and the calls of functions and streams."""

    def lookup(self, name: str) -> Any:
        """The value of a name."""
        raise NotImplementedError

    def constant(self, tree: ast.expr) -> Any:
        """Python's value for an expression that names only constants, or else NOT_CONSTANT."""
        raise NotImplementedError

    def call(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """The result of a call whose function and arguments are values already."""
        raise NotImplementedError

    def membership(self, value: Any, among: Any) -> Any:
        """The bit for `value in among`."""
        raise NotImplementedError

    def value(self, tree: ast.expr) -> Any:
        """The value of an expression. The statements that it needs first go into the body."""
        known = self.constant(tree)
        if known is not NOT_CONSTANT:
            return known
        match tree:
            case ast.Name():
                return self.lookup(tree.id)
            case ast.Tuple():
                return tuple(self.values(tree.elts))
            case ast.List():
                return self.row(self.values(tree.elts))
            case ast.BinOp():
                return self.operate(tree.op, *self.values([tree.left, tree.right]))
            case ast.UnaryOp():
                return self._unary(tree.op, self.value(tree.operand))
            case ast.Compare():
                return self._comparison(tree)
            case ast.BoolOp():
                return self._logic(tree.op, tree.values)
            case ast.IfExp():
                yes, no = partial(self.value, tree.body), partial(self.value, tree.orelse)
                return self._choice(self.value(tree.test), yes, no)
            case ast.Subscript():
                return self.subscript(tree)
            case ast.Attribute():
                return self._attribute(self.value(tree.value), tree.attr)
            case ast.Call():
                return self._call(tree)
        self.fail(f"`{ast.unparse(tree)}` is not supported in a stream program")

    def values(self, trees: Sequence[ast.expr]) -> list[Any]:
        """The values of several expressions, as if each were computed before the next began."""
        results = []
        body_ends = []  # where each expression's statements end
        for tree in trees:
            results.append(self.value(tree))
            body_ends.append(len(self.body))
        # A later expression's statements, such as a call, could change an array that an earlier
        # one reads. The earlier one is then saved before them.
        for i in reversed(range(len(results))):
            reads_array = isinstance(results[i], Op | Index) and contains(results[i], Index)
            if body_ends[i] < body_ends[-1] and reads_array:
                early = Var("value", results[i].type)
                self.body.insert(body_ends[i], Assign(early, results[i]))
                results[i] = early
        return results

    def operate(self, sign: ast.AST, left: Any, right: Any) -> Any:
        """One of Python's binary operators or comparisons, on two values."""
        if isinstance(sign, ast.In | ast.NotIn):
            is_in = self.membership(left, right)
            return is_in if isinstance(sign, ast.In) else self.binary("eq", is_in, 0)
        if type(sign) not in _BINARY:
            written = {ast.Is: "is", ast.IsNot: "is not", ast.MatMult: "@"}[type(sign)]
            self.fail(f"the operator `{written}` is not supported in a stream program")
        name, function = _BINARY[type(sign)]
        if isinstance(left, Stage | Definition) or is_constant((left, right)):
            return self.python(function, left, right)
        if name == "pow":
            return self.raised(left, right)
        if name in _WITH_OPERANDS_SWAPPED:
            return self.binary(_WITH_OPERANDS_SWAPPED[name], right, left)
        return self.binary(name, left, right)

    def _unary(self, sign: ast.AST, value: Any) -> Any:
        match sign:
            case ast.Not():
                return self.binary("eq", value, 0)
            case ast.Invert():
                return self.binary("xor", value, -1)
            case ast.USub():
                return self.negated(value)
        return self.number(value)

    def _comparison(self, tree: ast.Compare) -> Any:
        """A chain such as `a < b <= c` holds if each of its links does."""
        operands = [self.reusable(each) for each in self.values([tree.left, *tree.comparators])]
        result, *later_links = map(self.operate, tree.ops, operands, operands[1:])
        for link in later_links:
            result = self.binary("and", result, link)
        return result

    def _logic(self, sign: ast.boolop, trees: list[ast.expr]) -> Any:
        """`and` and `or`, which compute later operands only if the first leaves the result open."""
        first = self.value(trees[0])
        if len(trees) == 1:
            return first
        first = self.reusable(first)
        rest = partial(self._logic, sign, trees[1:])
        if isinstance(sign, ast.And):
            return self._choice(first, yes=rest, no=lambda: first)
        return self._choice(first, yes=lambda: first, no=rest)

    def _choice(self, test: Any, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
        """One of two numbers. Each function builds one, and only the chosen one is computed."""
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
            real, imag = self.parts(owner)
            return real if name == "real" else imag
        if name == "conjugate":
            return Conjugate(self.reusable(owner))
        self.fail(f"a value has no attribute {name!r}")

    def _call(self, tree: ast.Call) -> Any:
        if any(keyword.arg is None for keyword in tree.keywords):
            self.fail("** in a call is not supported")
        names = [str(keyword.arg) for keyword in tree.keywords]
        keyword_trees = [keyword.value for keyword in tree.keywords]
        function, *values = self.values([tree.func, *tree.args, *keyword_trees])
        positional = len(tree.args)
        return self.call(function, values[:positional], dict(zip(names, values[positional:])))

    def subscript(self, tree: ast.Subscript) -> Any:
        """An item or a slice of an array, or a part of a tuple."""
        if isinstance(tree.slice, ast.Slice):
            return self._slice(self.node(self.value(tree.value)), tree.slice)
        owner, at = self.values([tree.value, tree.slice])
        if isinstance(owner, tuple) and not is_constant(owner):
            if not is_constant(at):
                self.fail("a tuple's index must be a constant")
            return self.python(operator.getitem, owner, at)
        if row_at := self.rows_of(owner):
            if not isinstance(at, tuple):
                return row_at(at)
            row, at = self.tuple_of(at, 2)
            owner = row_at(row)
        return self.item(self.node(owner), at)

    def rows_of(self, table: Any) -> Callable[[Any], Any] | None:
        """For a constant table of two dimensions, what gives its row at an index."""
        is_table = isinstance(table, list | tuple | np.ndarray) and is_constant(table)
        if not (is_table and len(table) and np.ndim(table[0]) == 1):
            return None
        width = len(table[0])
        if any(np.shape(row) != (width,) for row in table):
            self.fail("the rows of a table must have one length")
        is_array = isinstance(table, np.ndarray)
        flat = self.node(table.ravel() if is_array else [item for row in table for item in row])

        def row_at(at: Any) -> Any:
            if is_constant(at):
                return self.node(self.python(operator.getitem, table, at))
            return self.item(flat, self.mul(self.whole(at, "an index"), width), width)

        return row_at

    def _slice(self, owner: Any, cut: ast.Slice) -> Any:
        if cut.step or not isinstance(owner.type, Array):
            self.fail("only an array can be sliced, and only without a step")
        start = self.value(cut.lower) if cut.lower else 0
        if is_constant(start):
            stop = self.value(cut.upper) if cut.upper else None
            if is_constant(stop):
                chosen = self.python(operator.getitem, range(owner.type.length), slice(start, stop))
                if not chosen:
                    self.fail("the slice is empty")
                return self.item(owner, chosen.start, len(chosen))
        elif length_tree := _added_length(cut):
            length = self.constant(length_tree)
            if length is not NOT_CONSTANT and 0 < length <= owner.type.length:
                return self.item(owner, start, length)
        self.fail("a slice must have a constant length, as in a[2:9] or a[i : i + 7]")


def _added_length(cut: ast.Slice) -> ast.expr | None:
    """The `n` of a slice that is written `i : i + n`, whatever `i` is."""
    match cut.upper:
        case ast.BinOp(left=start, op=ast.Add(), right=length) if cut.lower:
            if ast.dump(start) == ast.dump(cut.lower):
                return length
    return None
