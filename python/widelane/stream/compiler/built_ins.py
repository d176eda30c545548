"""Builds calls of Python's own functions, and of math's, on values computed while running."""

import cmath
import math
from dataclasses import dataclass
from typing import Any

from widelane.stream.compiler.ir import Op
from widelane.stream.compiler.operators import Operators
from widelane.stream.language.types import BUILT_IN, INT, Array, Scalar, array, array_of

_OF_ONE_REAL = (
    *(math.sin, math.cos, math.tan, math.asin, math.acos, math.atan, math.tanh),
    *(math.exp, math.log, math.log2, math.log10, math.sqrt),
)


@dataclass(frozen=True, eq=False)
class Conjugate:
    """The method `value.conjugate`, before it is called."""

    value: Any


class BuiltIns(Operators):
    def built_in(self, function: Any, args: list[Any]) -> Any:
        """The result of the call, or None if the language has no such call."""
        if isinstance(function, Conjugate) and not args:
            return self._conjugate(function.value)
        if function in (min, max) and len(args) > 1:
            return self._extreme(function, args)
        if len(args) == 1:
            return self._of_one(function, self.node(args[0]))
        if len(args) == 2:
            return self._of_two(function, *args)
        return None

    def _conjugate(self, value: Any) -> Any:
        real, imag = self.parts(value)
        return self.joined(real, self.negated(imag)) if value.type.is_complex else real

    def _extreme(self, function: Any, args: list[Any]) -> Any:
        """As in Python, the first of equal values wins, and so does a NaN that comes first."""
        best, *others = map(self.reusable, args)
        for other in others:
            is_better = self.less(other, best) if function is min else self.less(best, other)
            best = self.reusable(self.select(is_better, other, best))
        return best

    def _of_one(self, function: Any, value: Any) -> Any:
        if function in _OF_ONE_REAL:
            return self._of_reals(function.__name__, value)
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
            return self.cast(self._of_reals(function.__name__, value), INT)
        if function is math.ceil:
            return self.negated(self._of_one(math.floor, self.negated(value)))
        if function is cmath.exp:
            real, imag = self.parts(value)
            return self._polar(self._of_reals("exp", real), imag)
        if function is cmath.phase:
            real, imag = self.parts(value)
            return self._of_reals("atan2", imag, real)
        return None

    def _of_two(self, function: Any, first: Any, second: Any) -> Any:
        if function is complex:
            return self.joined(first, second)
        if function in (math.atan2, math.pow):
            return self._of_reals(function.__name__, first, second)
        if function is pow:
            return self.raised(first, second)
        if function is cmath.rect:
            return self._polar(first, second)
        if function is array and isinstance(getattr(second, "type", None), Array):
            kind = self.python(array_of, first, second.type.length)
            return self.row([self.item(second, i) for i in range(kind.length)], kind.item)
        return None

    def _polar(self, size: Any, angle: Any) -> Op:
        size, angle = self.reusable(size), self.reusable(angle)
        real, imag = (self.mul(size, self._of_reals(name, angle)) for name in ("cos", "sin"))
        return self.joined(real, imag)

    def _of_reals(self, name: str, *args: Any) -> Op:
        real = self.real_type(*args)
        return Op(name, tuple(self.cast(arg, real) for arg in args), real)
