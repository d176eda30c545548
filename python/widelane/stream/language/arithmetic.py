"""What each operation computes. The interpreter and the constant folder both use this."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from widelane.stream.language.types import Scalar

_LOGARITHMS = math.log, math.log2, math.log10


def _libm(function: Callable[..., float]) -> Callable[..., float]:
    """A function of math that gives infinity or NaN, as C's does, where Python's would raise.

    Both are the C library's in float64, which compiled code calls too.
    """

    def call(*values: Any) -> float:
        try:
            return function(*map(float, values))
        except OverflowError:
            return math.inf
        except ValueError:
            return -math.inf if function in _LOGARITHMS and values[0] == 0 else math.nan

    return call


def _power(base: float, exponent: float) -> float:
    is_negative = math.copysign(1, base) < 0 and exponent % 2 == 1
    try:
        if base != 0 or not exponent < 0:
            return math.pow(base, exponent)
    except OverflowError:
        pass
    return -math.inf if is_negative else math.inf


# The C library's functions, with the number of their arguments.
LIBRARY = {
    **dict.fromkeys(("sin", "cos", "tan", "asin", "acos", "atan", "tanh"), 1),
    **dict.fromkeys(("exp", "log", "log2", "log10"), 1),
    **dict.fromkeys(("atan2", "fmod", "hypot", "pow"), 2),
}
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": lambda a, b: a << (b & 63),
    "shr": lambda a, b: a >> (b & 63),
    "neg": operator.neg,
    "abs": abs,
    "lt": operator.lt,
    "le": operator.le,
    "eq": operator.eq,
    "ne": operator.ne,
    "select": lambda test, a, b: a if test else b,
    "cast": lambda a: a,  # the result's type does the converting
    "real": lambda a: a.real,
    "imag": lambda a: a.imag,
    "complex": complex,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "round": np.rint,
    **{name: _libm(getattr(math, name)) for name in LIBRARY},
    "hypot": _libm(lambda x, y: abs(complex(x, y))),  # math.hypot is not the C library's
    "pow": _libm(_power),
}


def compute(name: str, values: list[Any], result: Scalar) -> Any:
    """The result of an operation, as a value of the type `result`.

    Integers are Python's, and other numbers NumPy's scalars. Only integer // and % can fail.
    """
    if isinstance(values[-1], int):  # errstate() is slow, and integers do not need it
        return result(_OPERATIONS[name](*values))
    with np.errstate(all="ignore"):
        return result(_OPERATIONS[name](*values))
