"""Streams and stages, and the ways to put a program together from them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from widelane.stream.language.functions import annotations_of, place_of, signature_of
from widelane.stream.language.tags import TagKey
from widelane.stream.language.types import Array, ProgramError, Scalar, scalar_of, type_from


@dataclass(frozen=True)
class Stream:
    """The type of a stage's first parameter, through which it takes and emits items.

    `Stream[bit, complex]` takes bits and emits complex values. Either type may be None. The
    methods have no Python bodies, since the compiler translates each call of them.

    Attributes:
        input: The type of the items that are taken, as they travel.
        output: The type of the items that are emitted, as they travel.
        taken: The type that take() gives, which for plain `float` and `complex` is wider.
    """

    input: Scalar | None
    output: Scalar | None
    taken: Scalar | None = field(default=None, compare=False)

    def __class_getitem__(cls, items: tuple[Any, Any]) -> "Stream":
        types = [type_from(item) for item in items]
        if len(types) != 2 or not all(isinstance(kind, Scalar | None) for kind in types):
            raise ProgramError("a stream is Stream[IN, OUT], each a type of number or None")
        taken, emitted = types
        return cls(
            input=taken.in_stream if taken else None,
            output=emitted.in_stream if emitted else None,
            taken=taken,
        )

    def take(self) -> Any:
        """Wait for the next item, and return it."""

    def takes(self, count: int) -> Any:
        """Wait for several items, and return them as an array.

        Args:
            count: How many. It must be a constant.
        """

    def emit(self, value: Any) -> None:
        """Send items downstream.

        Args:
            value: One item, or an array of them.
        """

    def has_tag(self, key: TagKey) -> Any:
        """Wait for the next item, without taking it, and return whether it has that tag.

        Args:
            key: From tag().
        """

    def tag(self, key: TagKey) -> Any:
        """The value of the next item's tag. It is a fault if there is no such tag.

        Args:
            key: From tag().
        """

    def put_tag(self, key: TagKey, value: Any = None) -> None:
        """Tag the item that is emitted next.

        Args:
            key: From tag().
            value: The number that it carries, if it has a type.
        """

    def run(self, stage: "Stage") -> Any:
        """Hand both streams to another stage until it ends, and return its control value.

        Args:
            stage: A stage that takes and emits the same types as this stream, or None for either.
        """


@dataclass(frozen=True, eq=False, kw_only=True)
class Stage:
    """A part of a program, or a whole one.

    `a >> b` feeds a's output to b, and `a | b` does the same with each on its own thread.

    Attributes:
        name: How messages refer to it.
        where: The file and line of its definition.
        stream: The types that it takes and emits.
        is_computer: True if it ends, and False for a transformer, which runs for ever.
    """

    name: str
    where: str
    stream: Stream
    is_computer: bool

    def __rshift__(self, other: Any) -> "Stage":
        down = _fed_by(self, other)
        if self.is_computer and down.is_computer:
            raise ProgramError(
                f"{down.where}: of {self.name} and {down.name}, "
                "only one stage of a pipe may be a computer"
            )
        return _joined(self, down, in_threads=False)

    def __or__(self, other: Any) -> "Stage":
        down = _fed_by(self, other)
        if self.is_computer or down.is_computer:
            raise ProgramError(
                f"{down.where}: of {self.name} and {down.name}, no stage beside | may be a computer"
            )
        return _joined(self, down, in_threads=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class Called(Stage):
    """A decorated function, with all its arguments but the stream."""

    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


@dataclass(frozen=True, eq=False, kw_only=True)
class Piped(Stage):
    """`up >> down` or, if it is `in_threads`, `up | down`."""

    up: Stage
    down: Stage
    in_threads: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Sequenced(Stage):
    """The result of seq()."""

    parts: tuple["Stage | Definition", ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Repeated(Stage):
    """The result of repeat()."""

    part: Stage


@dataclass(frozen=True, eq=False, kw_only=True)
class Mapped(Stage):
    """The result of map()."""

    function: Any


def _fed_by(up: Stage, other: Any) -> Stage:
    """`other`, once it is known to be a stage that takes what `up` emits."""
    down = as_stage(other)
    given, wanted = up.stream.output, down.stream.input
    if given is None or given != wanted:
        raise ProgramError(f"{down.where}: {down.name} takes {wanted}, but {up.name} emits {given}")
    return down


def _joined(up: Stage, down: Stage, *, in_threads: bool) -> Piped:
    return Piped(
        name=f"{up.name} {'|' if in_threads else '>>'} {down.name}",
        where=up.where,
        stream=Stream(up.stream.input, down.stream.output),
        is_computer=up.is_computer or down.is_computer,
        up=up,
        down=down,
        in_threads=in_threads,
    )


class Definition:
    """A decorated function. Calling it with all its arguments but the stream makes a Stage."""

    def __init__(self, function: Any, *, is_computer: bool) -> None:
        annotations = annotations_of(function)
        first_parameter = next(iter(inspect.signature(function).parameters), "")
        stream = annotations.get(first_parameter)
        if not isinstance(stream, Stream):
            raise ProgramError(
                f"{place_of(function)}: the first parameter must be a Stream[IN, OUT]"
            )
        self.function = function
        self.is_computer = is_computer
        self.stream = stream
        self.__doc__ = function.__doc__

    def __call__(self, *args: Any, **kwargs: Any) -> Stage:
        return Called(
            name=self.function.__name__,
            where=place_of(self.function),
            stream=self.stream,
            is_computer=self.is_computer,
            function=self.function,
            args=args,
            kwargs=kwargs,
        )

    def __rshift__(self, other: Any) -> Any:
        """Always fails, with a message that says to call the definition first."""
        return as_stage(self)

    __or__ = __rshift__


def as_stage(value: Any) -> Stage:
    """The value if it is a stage. Anything else is refused."""
    if isinstance(value, Definition):
        name = value.function.__name__
        raise ProgramError(f"{place_of(value.function)}: {name} must be called, as in {name}()")
    if not isinstance(value, Stage):
        raise ProgramError(f"a stage is needed, not {type(value).__name__}")
    return value


def computer(function: Callable[..., Any]) -> Definition:
    """Decorates a stage that ends. What it returns is its control value.

    Args:
        function: Its first parameter is annotated as a Stream.
    """
    return Definition(function, is_computer=True)


def transformer(function: Callable[..., None]) -> Definition:
    """Decorates a stage that runs for ever.

    Args:
        function: Its first parameter is annotated as a Stream.
    """
    return Definition(function, is_computer=False)


def seq(first: Stage, *rest: Stage | Definition) -> Stage:
    """Runs stages one after another on the same streams. All but the last must be computers.

    Args:
        first: The stage that runs first.
        rest: The others. One that is left uncalled gets the control value of the one before as
            its argument.
    """
    stages = [as_stage(first)]
    for part in rest:
        # An uncalled part is called here only to learn its types.
        stages.append(part() if isinstance(part, Definition) else as_stage(part))
    for stage in stages[:-1]:
        if not stage.is_computer:
            raise ProgramError(f"{stage.where}: {stage.name} never ends, so nothing can follow it")
    taken = _shared_type("takes", [(stage, stage.stream.input) for stage in stages])
    emitted = _shared_type("emits", [(stage, stage.stream.output) for stage in stages])
    return Sequenced(
        name=f"seq({', '.join(stage.name for stage in stages)})",
        where=first.where,
        stream=Stream(taken, emitted),
        is_computer=stages[-1].is_computer,
        parts=(first, *rest),
    )


def _shared_type(verb: str, types: list[tuple[Stage, Scalar | None]]) -> Scalar | None:
    """The type on which all stages that use one side of a stream agree."""
    users = [(stage, kind) for stage, kind in types if kind is not None]
    if not users:
        return None
    first, shared = users[0]
    for stage, kind in users:
        if kind != shared:
            raise ProgramError(
                f"{stage.where}: {stage.name} {verb} {kind}, but {first.name} {shared}"
            )
    return shared


def repeat(stage: Stage) -> Stage:
    """Runs a computer over and over, each time afresh.

    Args:
        stage: The computer. Its control values go to the program's caller.
    """
    if not as_stage(stage).is_computer:
        raise ProgramError(f"{stage.where}: {stage.name} never ends, so it cannot be repeated")
    return Repeated(
        name=f"repeat({stage.name})",
        where=stage.where,
        stream=stage.stream,
        is_computer=False,
        part=stage,
    )


def map(function: Callable[[Any], Any]) -> Stage:
    """Makes a transformer that applies a function to each item, or each array of items, in turn.

    Args:
        function: A plain annotated function from one number or array to one number or array.
    """
    parameters, result = signature_of(function)
    has_one_in = len(parameters) == 1 and isinstance(parameters[0], Scalar | Array)
    if not (has_one_in and isinstance(result, Scalar | Array)):
        raise ProgramError(f"{place_of(function)}: map needs one number or array in, and one out")
    return Mapped(
        name=f"map({function.__name__})",
        where=place_of(function),
        stream=Stream(scalar_of(parameters[0]).in_stream, scalar_of(result).in_stream),
        is_computer=False,
        function=function,
    )
