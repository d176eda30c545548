"""Builds typed statements, and converts values from one type to another."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any, NoReturn

import numpy as np

from widelane.stream.compiler.ir import (
    Assign,
    Const,
    Index,
    Loop,
    Node,
    Op,
    Var,
    View,
    integer,
    storage_of,
)
from widelane.stream.language.arithmetic import compute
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

# A constant table converts unasked to a kind of number that ranks no lower than its own.
_RANKS = {"u": 0, "i": 0, "f": 1, "c": 2}


def element(place: Any, at: Any) -> Index:
    """An item of an array or a slice, at an index that is known to lie in it."""
    if isinstance(place, View):
        return Index(place.array, Op("add", (place.at, at), INT), place.type.item, place.where)
    return Index(place, at, place.type.item)


class Builder:
    """Collects statements, and knows the rules for types.

    A value is a node, a tuple of values, or any other Python object, which is then a constant.

    Attributes:
        body: The statements so far, in the innermost block that is being built.
        where: The file and line that is being compiled, for messages.
    """

    def __init__(self) -> None:
        self.body: list[Node] = []
        self.where = ""
        self._originals: dict[Var, Any] = {}  # the value that saved() put in each copy

    def fail(self, message: str) -> NoReturn:
        raise ProgramError(f"{self.where}: {message}")

    def python(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Call a function now, while compiling. Any error is reported at the program's line."""
        try:
            return function(*args, **kwargs)
        except ProgramError as error:
            self.fail(str(error))
        except Exception as error:
            self.fail(f"{type(error).__name__}: {error}")

    @contextmanager
    def nested(self) -> Iterator[list[Node]]:
        """What is built inside goes into a new list, and not into the present body."""
        outer, self.body = self.body, []
        yield self.body
        self.body = outer

    @contextmanager
    def each_index(self, length: int) -> Iterator[Var]:
        """What is built inside is repeated for each index of an array."""
        at = Var("at", INT)
        with self.nested() as body:
            yield at
        self.body.append(Loop(tuple(body), at, integer(length), self.where))

    def node(self, value: Any) -> Any:
        """The value as an expression, which for a Python number or row of numbers is a Const."""
        if isinstance(value, Node):
            return value
        try:
            values = exact_array(value)
        except ValueError:  # rows of unequal length, which are refused below
            values = np.asarray(None)
        if values.dtype.kind not in "biufc" or values.ndim > 1 or not values.size:
            self.fail(f"a number or a row of numbers is needed, not {type(value).__name__}")
        if values.ndim:
            kind = item_type(values)
            return Const(values.astype(kind.dtype), array_of(kind, len(values)))
        kind = scalar_type(value)
        return Const(kind(values.item()), kind)

    def number(self, value: Any) -> Any:
        """As node(), but it refuses an array."""
        value = self.node(value)
        if isinstance(value.type, Array):
            self.fail(f"a number is needed, not {value.type}")
        return value

    def whole(self, value: Any, what: str) -> Any:
        """As number(), but it refuses all but integers. `what` names the value in the message."""
        value = self.number(value)
        if not value.type.is_integer:
            self.fail(f"{what} must be an integer, not {value.type}")
        return value

    def tuple_of(self, value: Any, count: int) -> tuple[Any, ...]:
        """The value, which must be a tuple of that length."""
        if not (isinstance(value, tuple) and len(value) == count):
            self.fail(f"a tuple of {count} values is needed")
        return value

    def cast(self, value: Any, kind: Scalar) -> Any:
        """Convert a number as calling the type does, which may drop a fraction."""
        value = self.number(value)
        if value.type == kind:
            return value
        if value.type.is_complex and not kind.is_complex:
            self.fail(f"a complex value is no {kind}: take .real, .imag or abs()")
        if isinstance(value, Const):
            return Const(kind(value.value), kind)
        if kind.is_complex:
            return Op("complex", tuple(self.cast(p, kind.part) for p in self.parts(value)), kind)
        return Op("cast", (value,), kind)

    def convert(self, value: Any, kind: Any) -> Any:
        """Convert as an assignment does: integers wrap and reals round, but no more is lost."""
        if isinstance(kind, tuple):
            return tuple(self.convert(*pair) for pair in zip(self.tuple_of(value, len(kind)), kind))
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
        operands: list[Any] = [self._bounds(arg) for arg in value.args]
        if None in operands:
            return None
        # These operations have their extremes where each operand is at one of its own.
        results = [compute(value.name, list(ends), INT) for ends in product(*operands)]
        return min(results), max(results)

    def _convert_array(self, value: Any, kind: Array) -> Any:
        is_table = isinstance(value, Const) and isinstance(value.type, Array)
        has_its_length = is_table and value.type.length == kind.length
        if has_its_length and _RANKS[value.type.item.kind] <= _RANKS[kind.item.kind]:
            items = value.value.astype(kind.item.dtype)
            return Const(items & 1 if kind.item == bit else items, kind)
        if value.type == kind:
            return value
        if value.type.in_stream != kind.in_stream:
            self.fail(f"{kind} is needed, not {value.type}")
        # The two differ only in the width of their reals.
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
        if isinstance(value.type, Array) and isinstance(storage_of(value), Const):
            copy = Var("copy", value.type)
            self.body.append(Assign(copy, value))
            return copy
        return value

    def reusable(self, value: Any) -> Any:
        """The value in a form that is computed once, however often an expression uses it."""
        return value if isinstance(value, Var) else self.saved(value)

    def real_type(self, *values: Any) -> Scalar:
        """The type of real in which these numbers are computed together.

        It has 32 bits only if some of them have that, and any others are integers or constants.
        """
        numbers = [self.number(value) for value in values]
        is_narrow = any(number.type.part == FLOAT32 for number in numbers)
        is_wide = any(n.type.part == FLOAT and not isinstance(n, Const) for n in numbers)
        return FLOAT32 if is_narrow and not is_wide else FLOAT

    def common(self, *values: Any) -> tuple[Any, ...]:
        """The numbers converted to one type, unless all are integers that fit an `int`."""
        values = tuple(self.number(value) for value in values)
        kinds = {value.type.kind for value in values}
        if "c" in kinds:
            kind = COMPLEX if self.real_type(*values) == FLOAT else COMPLEX64
        elif "f" in kinds:
            kind = self.real_type(*values)
        elif any(value.type == uint64 for value in values):
            kind = uint64
        else:
            return values
        return tuple(self.cast(value, kind) for value in values)

    def parts(self, value: Any) -> tuple[Any, Any]:
        """The real and the imaginary part of any number."""
        value = self.number(value)
        if not value.type.is_complex:
            return value, integer(0)
        part = value.type.part
        if isinstance(value, Const):
            return Const(part(value.value.real), part), Const(part(value.value.imag), part)
        value = self.reusable(value)
        return Op("real", (value,), part), Op("imag", (value,), part)

    def joined(self, real: Any, imag: Any) -> Op:
        """The complex number with those parts."""
        part = self.real_type(real, imag)
        kind = COMPLEX if part == FLOAT else COMPLEX64
        return Op("complex", (self.cast(real, part), self.cast(imag, part)), kind)
