"""Builds typed statements, and converts values from one type to another."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any, NoReturn

import numpy as np

from widelane.stream.compiler.arithmetic import compute
from widelane.stream.compiler.ir import Assign, Const, Index, Loop, Node, Op, Var, View, integer
from widelane.stream.language.types import (
    COMPLEX,
    COMPLEX64,
    FLOAT,
    FLOAT32,
    INT,
    Array,
    ProgramError,
    Scalar,
    array_of,
    bit,
    exact_array,
    item_type,
    scalar_type,
    uint64,
)

_RANKS = {"u": 0, "i": 0, "f": 1, "c": 2}


def element(place: Any, at: Any) -> Index:
    """An item of an array or a slice, at an index that is known to lie in it."""
    if isinstance(place, View):
        return Index(place.array, Op("add", (place.at, at), INT), place.type.item, place.where)
    return Index(place, at, place.type.item)


class Builder:
    """A value is a node, a tuple of values, or any Python object, which is then a constant."""

    def __init__(self) -> None:
        self.body: list[Node] = []
        self.where = ""
        self._originals: dict[Var, Any] = {}  # of what saved() has copied

    def fail(self, message: str) -> NoReturn:
        raise ProgramError(f"{self.where}: {message}")

    @contextmanager
    def nested(self) -> Iterator[list[Node]]:
        outer, self.body = self.body, []
        yield self.body
        self.body = outer

    @contextmanager
    def each_index(self, length: int) -> Iterator[Var]:
        """What is built inside is repeated for each index of an array."""
        with self.nested() as body:
            yield (at := Var("at", INT))
        self.body.append(Loop(tuple(body), at, integer(length), self.where))

    def node(self, value: Any) -> Any:
        if isinstance(value, Node):
            return value
        try:
            values = exact_array(value)
        except ValueError:
            values = np.asarray(None)
        if values.dtype.kind not in "biufc" or values.ndim > 1 or not values.size:
            self.fail(f"a number or a row of numbers is needed, not {type(value).__name__}")
        if values.ndim:
            kind = item_type(values)
            return Const(values.astype(kind.dtype), array_of(kind, len(values)))
        kind = scalar_type(value)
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
        if value.type.kind == "c" and kind.kind != "c":
            self.fail(f"a complex value is no {kind}: take .real, .imag or abs()")
        if isinstance(value, Const):
            return Const(kind(value.value), kind)
        if kind.kind == "c":
            return Op("complex", tuple(self.cast(p, kind.part) for p in self.parts(value)), kind)
        return Op("cast", (value,), kind)

    def convert(self, value: Any, kind: Any) -> Any:
        """As by assignment: integers wrap, reals round, and nothing else is lost unasked."""
        if isinstance(kind, tuple):
            if not (isinstance(value, tuple) and len(value) == len(kind)):
                self.fail(f"a tuple of {len(kind)} values is needed")
            return tuple(self.convert(*pair) for pair in zip(value, kind))
        value = self.node(value)
        if isinstance(kind, Array):
            return self._convert_array(value, kind)
        if kind.is_integer and self.number(value).type.kind == "f":
            self.fail(f"a float is no {kind}: use int() or round()")
        if kind == bit and not isinstance(value, Const):
            least, _ = self._bounds(value) or (0, 0)
            if least < 0:
                self.fail(f"this can be {least}, which is no bit: keep it in an int, or use bit()")
        return self.cast(value, kind)

    def _bounds(self, value: Any) -> tuple[int, int] | None:
        """The least and the most of arithmetic on bits and constants; None for anything else."""
        value = self._originals.get(value, value)
        if isinstance(value, Const):
            return (value.value, value.value) if value.type.is_integer else None
        if value.type == bit:
            return 0, 1
        if not (isinstance(value, Op) and value.name in ("add", "sub", "mul", "neg")):
            return None
        operands = [self._bounds(arg) for arg in value.args]
        if None in operands:
            return None
        results = [
            compute(value.name, list(ends), INT) for ends in product(*filter(None, operands))
        ]
        return min(results), max(results)

    def _convert_array(self, value: Any, kind: Array) -> Any:
        is_table = isinstance(value, Const) and getattr(value.type, "length", 0) == kind.length
        if is_table and _RANKS[value.type.item.kind] <= _RANKS[kind.item.kind]:
            items = value.value.astype(kind.item.dtype)
            return Const(items & 1 if kind.item == bit else items, kind)
        if value.type == kind:
            return value
        if value.type.in_stream != kind.in_stream:
            self.fail(f"{kind} is needed, not {value.type}")
        copy = Var("copy", kind)
        with self.each_index(kind.length) as at:
            item = self.cast(element(value, at), kind.item)
            self.body.append(Assign(element(copy, at), item))
        return copy

    def saved(self, value: Any, name: str = "value") -> Any:
        """A copy that later statements do not change."""
        if isinstance(value, tuple):
            return tuple(self.saved(part, name) for part in value)
        if isinstance(value, Const) or not isinstance(value, Node):
            return value
        variable = Var(name, value.type)  # type: ignore[attr-defined]
        self.body.append(Assign(variable, value))
        self._originals[variable] = value
        return variable

    def writable(self, value: Any) -> Any:
        """A copy of a constant array, and anything else itself."""
        if isinstance(value.type, Array) and isinstance(getattr(value, "array", value), Const):
            self.body.append(Assign(copy := Var("copy", value.type), value))
            return copy
        return value

    def plain(self, value: Any) -> Any:
        """Cheap to use twice in one expression."""
        return value if isinstance(value, Var) else self.saved(value)

    def real_type(self, *values: Any) -> Scalar:
        """The width at which they are computed: 32 bits only if some have that, and any others are
        integers or constants."""
        numbers = [self.number(value) for value in values]
        is_narrow = any(number.type.part == FLOAT32 for number in numbers)
        is_wide = any(n.type.part == FLOAT and not isinstance(n, Const) for n in numbers)
        return FLOAT32 if is_narrow and not is_wide else FLOAT

    def common(self, *values: Any) -> tuple[Any, ...]:
        """Converted to one type, unless all are integers that fit an `int`."""
        values = tuple(self.number(value) for value in values)
        kinds, kind = {value.type.kind for value in values}, self.real_type(*values)
        if "c" in kinds:
            kind = COMPLEX if kind == FLOAT else COMPLEX64
        elif "f" not in kinds:
            if all(value.type != uint64 for value in values):
                return values
            kind = uint64
        return tuple(self.cast(value, kind) for value in values)

    def parts(self, value: Any) -> tuple[Any, Any]:
        value = self.number(value)
        if value.type.kind != "c":
            return value, integer(0)
        part = value.type.part
        if isinstance(value, Const):
            return Const(part(value.value.real), part), Const(part(value.value.imag), part)
        value = self.plain(value)
        return Op("real", (value,), part), Op("imag", (value,), part)

    def joined(self, real: Any, imag: Any) -> Op:
        part = self.real_type(real, imag)
        kind = COMPLEX if part == FLOAT else COMPLEX64
        return Op("complex", (self.cast(real, part), self.cast(imag, part)), kind)
