"""What each operation computes. The interpreter and the constant folder both use this."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from widelane.stream._types import Scalar


def _libm(function: Callable[..., float]) -> Callable[..., float]:
    """In float64 by the C library, which compiled code calls too."""

    def call(*values: Any) -> float:
        try:
            return function(*map(float, values))
        except OverflowError:
            return math.inf
        except ValueError:
            return -math.inf if function is math.log and values[0] == 0 else math.nan

    return call


LIBRARY = ("sin", "cos", "atan2", "exp", "log")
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
    "cast": lambda a: a,
    "real": lambda a: a.real,
    "imag": lambda a: a.imag,
    "complex": complex,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "round": np.rint,
    **{name: _libm(getattr(math, name)) for name in LIBRARY},
}


def compute(name: str, values: list[Any], result: Scalar) -> Any:
    """Integers are Python's, and the rest NumPy's float32 and complex64. Only // and % can fail."""
    if isinstance(values[-1], int):
        return result(_OPERATIONS[name](*values))
    with np.errstate(all="ignore"):
        return result(_OPERATIONS[name](*values))
