"""The signatures of a program's Python functions, and the C functions that it may call."""

import ctypes
import inspect
from collections.abc import Callable
from typing import Any

from widelane.stream.language.types import Array, ProgramError, Scalar, type_from


def place_of(function: Any) -> str:
    """The file and line of a function, with which a message about it starts."""
    return f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"


def annotations_of(function: Any) -> dict[str, Any]:
    if not inspect.isfunction(function):
        raise ProgramError(f"{function!r} is not a function written with def")
    try:
        return inspect.get_annotations(function, eval_str=True)
    except NameError as error:
        raise ProgramError(f"{place_of(function)}: {error}") from None


def signature_of(function: Any) -> tuple[list[Any], Any]:
    """The types of a function's parameters, which must all have one, and of its result."""
    annotations = annotations_of(function)
    try:
        names = inspect.signature(function).parameters
        return [type_from(annotations[name]) for name in names], type_from(annotations["return"])
    except KeyError as error:
        raise ProgramError(f"{place_of(function)}: {error} needs a type annotation") from None
    except ProgramError as error:
        raise ProgramError(f"{place_of(function)}: {error}") from None


class Kernel:
    """A C function that a program can call.

    Attributes:
        parameters: Their types as the program sees them. C gets their `in_stream` types.
        result: The same for its result, or None.
        address: Where its code is.
    """

    def __init__(self, pointer: Any, declaration: Any) -> None:
        self.name = declaration.__name__
        self._pointer = pointer  # a ctypes function keeps its code alive
        self.parameters, self.result = signature_of(declaration)
        by_value = [kind for kind in self.parameters if not isinstance(kind, Array)]
        if self.result:
            by_value.append(self.result)
        if not all(isinstance(kind, Scalar) and not kind.is_complex for kind in by_value):
            raise ProgramError(
                f"{place_of(declaration)}: complex values and arrays must go by array parameters"
            )
        self.address = ctypes.cast(pointer, ctypes.c_void_p).value
        if not self.address:
            raise ProgramError(f"{place_of(declaration)}: the kernel's address is null")


def external(pointer: Any) -> Callable[[Callable[..., Any]], Any]:
    """Decorates an empty, annotated def, to declare a C function that programs can call.

    Arrays are passed as pointers, and `float` is C's, with 32 bits.

    Args:
        pointer: The function, as an address or from ctypes.
    """
    return lambda declaration: Kernel(pointer, declaration)
