"""The one typed form that every pass reads and writes. Its meaning is the interpreter's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from widelane.stream.language.types import INT, Array, Scalar

_VAST_ROUNDS = 1 << 24  # more than any array has items


class Node:
    """Any field may hold a node or a tuple of nodes."""


@dataclass(frozen=True, eq=False)
class Const(Node):
    value: Any
    type: Any


@dataclass(frozen=True, eq=False)
class Var(Node):
    """Told from others by identity. It is always written before it is read."""

    name: str
    type: Any


@dataclass(frozen=True, eq=False)
class Op(Node):
    """Integers are computed in 64 bits. `type` is as narrow as the result is known to be."""

    name: str
    args: tuple[Any, ...]
    type: Scalar
    where: str = ""


@dataclass(frozen=True, eq=False)
class Index(Node):
    array: Var | Const
    at: Any
    type: Scalar
    where: str = ""


@dataclass(frozen=True, eq=False)
class View(Node):
    array: Var | Const
    at: Any
    type: Array
    where: str = ""


Expr = Const | Var | Op | Index | View
Body = tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Assign(Node):
    """An array is copied, as if through a third; a scalar fills it."""

    target: Any
    value: Any


@dataclass(frozen=True, eq=False)
class If(Node):
    test: Any
    then: Body
    otherwise: Body = ()


@dataclass(frozen=True, eq=False)
class Loop(Node):
    """`counter` runs from 0 to below `count`, or without them the loop is endless.

    A loop with a `factor` may ask for the input of that many rounds at once.
    """

    body: Body
    counter: Var | None = None
    count: Any = None
    where: str = ""
    factor: int = 0


@dataclass(frozen=True, eq=False)
class Block(Node):
    label: object
    body: Body


@dataclass(frozen=True, eq=False)
class Exit(Node):
    """Leaves the enclosing block with that label."""

    label: object


@dataclass(frozen=True, eq=False)
class Take(Node):
    target: Var


@dataclass(frozen=True, eq=False)
class Emit(Node):
    value: Any


@dataclass(frozen=True, eq=False)
class Report(Node):
    """Hands a control value to the caller of the program."""

    values: tuple[Var, ...]
    is_tuple: bool


@dataclass(frozen=True, eq=False)
class Pipe(Node):
    """`up` runs only while `down` waits for an item. The pipe ends when either does."""

    up: Body
    down: Body
    item: Scalar
    ahead: int = 0  # items that `up` may make early, in a pipe that never ends


@dataclass(frozen=True, eq=False)
class External(Node):
    kernel: Any
    args: tuple[Any, ...]
    target: Var | None


@dataclass(frozen=True)
class Unit:
    """A whole program. `setup` runs once, to fill tables. `notes` are for explain()."""

    body: Body
    takes: Scalar | None
    emits: Scalar | None
    setup: Body = ()
    notes: tuple[str, ...] = field(default=())


def integer(value: int) -> Const:
    return Const(value, INT)


def length_of(value: Any) -> int:
    return value.type.length if isinstance(value.type, Array) else 1


def walk(tree: Any) -> Iterator[Any]:
    """Every node, parents first."""
    stack = [tree]
    while stack:
        item = stack.pop()
        if isinstance(item, tuple):
            stack += reversed(item)
        elif isinstance(item, Node):
            yield item
            if not isinstance(item, Const | Var):
                stack += reversed(vars(item).values())


def contains(tree: Any, kinds: Any) -> bool:
    return any(isinstance(item, kinds) for item in walk(tree))


def has_io(tree: Any) -> bool:
    return contains(tree, Take | Emit | Report | Pipe)


def size_of(tree: Any) -> int:
    return sum(1 for _ in walk(tree))


def escapes(tree: Any) -> bool:
    """Whether an Exit leaves it."""
    own = {item.label for item in walk(tree) if isinstance(item, Block)}
    return any(isinstance(item, Exit) and item.label not in own for item in walk(tree))


def can_end(body: Body) -> bool:
    """Whether its end may be reached."""
    for item in body:
        match item:
            case Exit() | Loop(count=None):
                return False
            case If() if not (can_end(item.then) or can_end(item.otherwise)):
                return False
            case Pipe() if not (can_end(item.up) or can_end(item.down)):
                return False
            case Block() if not can_end(item.body):
                if not any(isinstance(n, Exit) and n.label is item.label for n in walk(item.body)):
                    return False
    return True


def always_takes(body: Body) -> bool:
    """Whether it is certain to take an item before it ends or is left."""
    for item in body:
        match item:
            case Take():
                return True
            case Block() if always_takes(item.body):
                return True
            case If() if always_takes(item.then) and always_takes(item.otherwise):
                return True
            case Loop(count=Const(value=count)) if count > 0 and always_takes(item.body):
                return True
        if escapes(item):
            return False
    return False


def may_spin(loop: Loop) -> bool:
    """Whether it could keep running, in effect for ever, without waiting for input."""
    is_vast = isinstance(loop.count, Const) and loop.count.value > _VAST_ROUNDS
    return (loop.count is None or is_vast) and not always_takes(loop.body)


def written(item: Node) -> list[Var]:
    """What one statement itself may change."""
    places: Any = [getattr(item, "target", None), getattr(item, "counter", None)]
    if isinstance(item, External):
        places += [arg for arg in item.args if isinstance(arg.type, Array)]
    return [getattr(place, "array", place) for place in places if place is not None]


def rewrite(tree: Any, change: Callable[[Any], Any]) -> Any:
    """Children first. For a statement, `change` may return a tuple of any number."""
    if isinstance(tree, tuple):
        parts = (rewrite(item, change) for item in tree)
        return tuple(
            one for part in parts for one in (part if isinstance(part, tuple) else (part,))
        )
    if not isinstance(tree, Node):
        return tree
    if not isinstance(tree, Const | Var):
        own: Any = tree
        tree = replace(own, **{key: rewrite(value, change) for key, value in vars(tree).items()})
    return change(tree)
