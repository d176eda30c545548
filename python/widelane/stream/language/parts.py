"""What a program is put together from."""

import ctypes
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from widelane.stream.language.types import FLOAT, Array, ProgramError, Scalar, type_from


def place_of(function: Any) -> str:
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


@dataclass(frozen=True)
class Stream:
    """`Stream[bit, complex]` is the type of the first parameter of a stage that takes bits and
    emits complex values. Either may be None.

    `input` and `output` are the types of the items as they travel. `taken` is the type that take()
    gives, which for plain `float` and `complex` is wider.
    """

    input: Scalar | None
    output: Scalar | None
    taken: Scalar | None = field(default=None, compare=False)

    def __class_getitem__(cls, items: tuple[Any, Any]) -> "Stream":
        types = [type_from(item) for item in items]
        if len(types) != 2 or not all(t is None or isinstance(t, Scalar) for t in types):
            raise ProgramError("a stream is Stream[IN, OUT], each a type of number or None")
        source, sink = types
        return cls(source and source.in_stream, sink and sink.in_stream, source)

    def take(self) -> Any:
        """The next item."""

    def takes(self, count: int) -> Any:
        """An array of the next `count`, a constant."""

    def emit(self, value: Any) -> None:
        """An item, or each of an array's."""

    def run(self, stage: "Stage") -> Any:
        """Hand both streams to another stage until it returns its control value."""


@dataclass(frozen=True, eq=False)
class Stage:
    """`a >> b` feeds a's output to b. `a | b` does the same with each on its own thread."""

    name: str
    where: str
    stream: Stream
    is_computer: bool
    form: str
    parts: tuple[Any, ...]

    def __rshift__(self, other: Any) -> "Stage":
        return self._feed(other, "pipe")

    def __or__(self, other: Any) -> "Stage":
        return self._feed(other, "threads")

    def _feed(self, other: Any, form: str) -> "Stage":
        other = as_stage(other)
        given, wanted = self.stream.output, other.stream.input
        if given is None or given != wanted:
            raise ProgramError(
                f"{other.where}: {other.name} takes {wanted}, but {self.name} emits {given}"
            )
        computers = self.is_computer + other.is_computer
        if computers > (form == "pipe"):
            rule = (
                "only one stage of a pipe may be" if form == "pipe" else "no stage beside | may be"
            )
            raise ProgramError(f"{other.where}: of {self.name} and {other.name}, {rule} a computer")
        name = f"{self.name} {'>>' if form == 'pipe' else '|'} {other.name}"
        stream = Stream(self.stream.input, other.stream.output)
        return Stage(name, self.where, stream, bool(computers), form, (self, other))


class Definition:
    """A decorated function. Calling it with all but its stream makes a Stage."""

    def __init__(self, function: Any, is_computer: bool) -> None:
        annotations = annotations_of(function)
        self.function, self.is_computer, self.__doc__ = function, is_computer, function.__doc__
        self.stream = annotations.get(next(iter(inspect.signature(function).parameters), ""))
        if not isinstance(self.stream, Stream):
            raise ProgramError(
                f"{place_of(function)}: the first parameter must be a Stream[IN, OUT]"
            )

    def __call__(self, *args: Any, **kwargs: Any) -> Stage:
        name, where, parts = (
            self.function.__name__,
            place_of(self.function),
            (self.function, args, kwargs),
        )
        assert self.stream
        return Stage(name, where, self.stream, self.is_computer, "call", parts)

    def __rshift__(self, other: Any) -> Any:
        return as_stage(self)

    __or__ = __rshift__


def as_stage(value: Any) -> Stage:
    if isinstance(value, Definition):
        name = value.function.__name__
        raise ProgramError(f"{place_of(value.function)}: {name} must be called, as in {name}()")
    if not isinstance(value, Stage):
        raise ProgramError(f"a stage is needed, not {type(value).__name__}")
    return value


def computer(function: Callable[..., Any]) -> Definition:
    """A stage that ends, with a control value."""
    return Definition(function, True)


def transformer(function: Callable[..., None]) -> Definition:
    """A stage that runs for ever."""
    return Definition(function, False)


def seq(first: Stage, *rest: Stage | Definition) -> Stage:
    """One after another on the same streams. One that is left uncalled gets the control value of
    the one before as its argument."""
    stages = [as_stage(first), *(s() if isinstance(s, Definition) else as_stage(s) for s in rest)]
    for stage in stages[:-1]:
        if not stage.is_computer:
            raise ProgramError(f"{stage.where}: {stage.name} never ends, so nothing can follow it")
    sides = []
    for verb, side in (("takes", "input"), ("emits", "output")):
        users = [stage for stage in stages if getattr(stage.stream, side)]
        sides.append(getattr(users[0].stream, side) if users else None)
        for stage in users:
            if (own := getattr(stage.stream, side)) != sides[-1]:
                raise ProgramError(
                    f"{stage.where}: {stage.name} {verb} {own}, but {users[0].name} {sides[-1]}"
                )
    name = f"seq({', '.join(stage.name for stage in stages)})"
    return Stage(name, first.where, Stream(*sides), stages[-1].is_computer, "seq", (first, *rest))


def repeat(stage: Stage) -> Stage:
    """A computer over and over, each time afresh. Its control values go to the program's caller."""
    if not as_stage(stage).is_computer:
        raise ProgramError(f"{stage.where}: {stage.name} never ends, so it cannot be repeated")
    return Stage(f"repeat({stage.name})", stage.where, stage.stream, False, "repeat", (stage,))


def map(function: Callable[[Any], Any]) -> Stage:
    """A plain function of a number or an array, applied to each in turn."""
    parameters, result = signature_of(function)
    if len(parameters) != 1 or not all(
        isinstance(t, Scalar | Array) for t in (*parameters, result)
    ):
        raise ProgramError(f"{place_of(function)}: map needs one number or array in, and one out")
    stream = Stream(*(getattr(kind, "item", kind).in_stream for kind in (*parameters, result)))
    return Stage(f"map({function.__name__})", place_of(function), stream, False, "map", (function,))


class Kernel:
    """A C function. Arrays are passed as pointers, and `float` is C's."""

    def __init__(self, pointer: Any, declaration: Any) -> None:
        self.name, self._pointer = declaration.__name__, pointer
        self.parameters, self.result = signature_of(declaration)  # as the program sees them
        by_value = [t for t in self.parameters if not isinstance(t, Array)] + [self.result or FLOAT]
        if not all(isinstance(t, Scalar) and t.kind != "c" for t in by_value):
            raise ProgramError(
                f"{place_of(declaration)}: complex values and arrays must go by array parameters"
            )
        self.address = ctypes.cast(pointer, ctypes.c_void_p).value
        if not self.address:
            raise ProgramError(f"{place_of(declaration)}: the kernel's address is null")


def external(pointer: Any) -> Callable[[Callable[..., Any]], Any]:
    """Declares a C function, given as an address or by ctypes, with an annotated empty def."""
    return lambda declaration: Kernel(pointer, declaration)
