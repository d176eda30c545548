"""Builds typed statements and expressions: conversions, and arithmetic on any mix of numbers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np

from widelane.stream._ir import Assign, Const, Node, Op, Var, integer
from widelane.stream._types import (
    COMPLEX,
    FLOAT,
    INT,
    Array,
    ProgramError,
    Scalar,
    array_of,
    bit,
    item_type,
)

_RANKS = {"u": 0, "i": 0, "f": 1, "c": 2}
_FOR_INTEGERS = "floordiv", "mod", "and", "or", "xor", "shl", "shr"


class Builder:
    """A value is a node, a tuple of values, or any Python object, which is then a constant."""

    def __init__(self) -> None:
        self.body: list[Node] = []
        self.where = ""

    def fail(self, message: str) -> NoReturn:
        raise ProgramError(f"{self.where}: {message}")

    @contextmanager
    def nested(self) -> Iterator[list[Node]]:
        outer, self.body = self.body, []
        yield self.body
        self.body = outer

    def node(self, value: Any) -> Any:
        if isinstance(value, Node):
            return value
        try:
            values = np.asarray(value)
        except ValueError:
            values = np.asarray(None)
        if values.dtype.kind not in "biufc" or values.ndim > 1 or not values.size:
            self.fail(f"a number or a row of numbers is needed, not {type(value).__name__}")
        kind = item_type(values)
        if values.ndim:
            return Const(values.astype(kind.dtype), array_of(kind, len(values)))
        return Const(kind(values.item()), kind)

    def number(self, value: Any) -> Any:
        value = self.node(value)
        if isinstance(value.type, Array):
            self.fail(f"a number is needed, not {value.type}")
        return value

    def whole(self, value: Any, what: str) -> Any:
        value = self.number(value)
        if not value.type.is_integer:
            self.fail(f"{what} must be an integer, not {value.type}")
        return value

    def cast(self, value: Any, kind: Scalar) -> Any:
        value = self.number(value)
        if value.type == kind:
            return value
        if value.type == COMPLEX:
            self.fail(f"a complex value is no {kind}: take .real, .imag or abs()")
        if isinstance(value, Const):
            return Const(kind(value.value), kind)
        if kind == COMPLEX:
            return Op("complex", (self.cast(value, FLOAT), Const(FLOAT(0), FLOAT)), COMPLEX)
        return Op("cast", (value,), kind)

    def convert(self, value: Any, kind: Any) -> Any:
        """As by assignment: integers wrap, and nothing else is lost without being asked."""
        if isinstance(kind, tuple):
            if not (isinstance(value, tuple) and len(value) == len(kind)):
                self.fail(f"a tuple of {len(kind)} values is needed")
            return tuple(self.convert(*pair) for pair in zip(value, kind))
        value = self.node(value)
        if isinstance(kind, Scalar):
            if kind.is_integer and self.number(value).type == FLOAT:
                self.fail(f"a float is no {kind}: use int() or round()")
            return self.cast(value, kind)
        is_table = isinstance(value, Const) and getattr(value.type, "length", 0) == kind.length
        if is_table and _RANKS[value.type.item.kind] <= _RANKS[kind.item.kind]:
            items = value.value.astype(kind.item.dtype)
            return Const(items & 1 if kind.item == bit else items, kind)
        return value if value.type == kind else self.fail(f"{kind} is needed, not {value.type}")

    def saved(self, value: Any, name: str = "value") -> Any:
        """A copy that later statements do not change."""
        if isinstance(value, tuple):
            return tuple(self.saved(part, name) for part in value)
        if isinstance(value, Const) or not isinstance(value, Node):
            return value
        variable = Var(name, value.type)  # type: ignore[attr-defined]
        self.body.append(Assign(variable, value))
        return variable

    def plain(self, value: Any) -> Any:
        """Cheap to use twice in one expression."""
        return value if isinstance(value, Var) else self.saved(value)

    def common(self, *values: Any) -> tuple[Any, ...]:
        """Converted to one type, unless all are integers."""
        values = tuple(self.number(value) for value in values)
        rank = max(_RANKS[value.type.kind] for value in values)
        return tuple(self.cast(v, (FLOAT, COMPLEX)[rank - 1]) for v in values) if rank else values

    def parts(self, value: Any) -> tuple[Any, Any]:
        value = self.number(value)
        if value.type != COMPLEX:
            return value, integer(0)
        value = self.plain(value)
        return Op("real", (value,), FLOAT), Op("imag", (value,), FLOAT)

    def joined(self, real: Any, imag: Any) -> Op:
        return Op("complex", (self.cast(real, FLOAT), self.cast(imag, FLOAT)), COMPLEX)

    def binary(self, name: str, left: Any, right: Any) -> Any:
        left, right = self.number(left), self.number(right)
        if name in _FOR_INTEGERS:
            for value in (left, right):
                self.whole(value, "an operand of //, %, &, |, ^, << or >>")
            bits = [
                v.type == bit or (isinstance(v, Const) and v.value in (0, 1)) for v in (left, right)
            ]
            is_bit = name in ("and", "or", "xor") and all(bits)
            return Op(name, (left, right), bit if is_bit else INT, self.where)
        if COMPLEX in (left.type, right.type):
            return self._complex(name, left, right)
        left, right = self.common(self.cast(left, FLOAT) if name == "div" else left, right)
        kind = bit if name in ("lt", "le", "eq", "ne") else INT if left.type.is_integer else FLOAT
        return Op(name, (left, right), kind)

    def _complex(self, name: str, left: Any, right: Any) -> Any:
        if name in ("lt", "le"):
            self.fail("complex values have no order")
        if name == "mul" and left.type != COMPLEX:
            left, right = right, left
        (a, b), (c, d), do = self.parts(left), self.parts(right), self.binary
        if name in ("eq", "ne"):
            return do("and" if name == "eq" else "or", do(name, a, c), do(name, b, d))
        if name in ("add", "sub"):
            return self.joined(do(name, a, c), do(name, b, d))
        if right.type != COMPLEX:
            c = self.plain(c)
            return self.joined(do(name, a, c), do(name, b, c))
        if name == "mul":
            return self.joined(
                do("sub", do("mul", a, c), do("mul", b, d)),
                do("add", do("mul", a, d), do("mul", b, c)),
            )
        product = self._complex("mul", left, self.joined(c, self.negated(d)))
        return self._complex("div", product, self.power(right))

    def negated(self, value: Any) -> Any:
        value = self.number(value)
        if value.type == COMPLEX:
            return self.joined(*map(self.negated, self.parts(value)))
        return Op("neg", (value,), INT if value.type.is_integer else FLOAT)

    def power(self, value: Any) -> Any:
        return self.binary("add", *(self.binary("mul", part, part) for part in self.parts(value)))

    def truth(self, value: Any) -> Any:
        value = self.number(value)
        return value if value.type == bit else self.binary("ne", value, 0)

    def select(self, test: Any, yes: Any, no: Any) -> Op:
        yes, no = self.common(yes, no)
        return Op("select", (test, yes, no), yes.type if yes.type == no.type else INT)
