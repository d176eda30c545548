"""The intermediate representation: the one typed form that every pass reads and writes.

The interpreter defines its meaning. Nodes never change, and are told apart by identity. A node's
`where` is the file and line that a fault in it names.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from widelane.stream.language.tags import TagKey
from widelane.stream.language.types import INT, MOST_ITEMS, Array, Scalar


class Node:
    """An expression or a statement. Any field may hold a node or a tuple of nodes."""


@dataclass(frozen=True, eq=False)
class Const(Node):
    """A number, or a NumPy array."""

    value: Any
    type: Any


@dataclass(frozen=True, eq=False)
class Var(Node):
    """A variable. It is always written before it is read, and its name need not be unique."""

    name: str
    type: Any


@dataclass(frozen=True, eq=False)
class Parameter(Var):
    """A number that only the program's caller writes, between two runs."""

    default: Any


@dataclass(frozen=True, eq=False)
class Op(Node):
    """One of the operations of arithmetic.py.

    Integers are computed in 64 bits. `type` is as narrow as the result is known to be.
    """

    name: str
    args: tuple[Any, ...]
    type: Scalar
    where: str = ""


@dataclass(frozen=True, eq=False)
class Index(Node):
    """One item of an array."""

    array: Var | Const
    at: Any
    type: Scalar
    where: str = ""


@dataclass(frozen=True, eq=False)
class View(Node):
    """A slice of an array, which shares its memory. Its length is part of its type."""

    array: Var | Const
    at: Any
    type: Array
    where: str = ""


Body = tuple[Node, ...]
_LEAVES = (Const, Var)


@dataclass(frozen=True, eq=False)
class Assign(Node):
    """An array is copied, rightly even if the two overlap. A number fills a whole array."""

    target: Any
    value: Any


@dataclass(frozen=True, eq=False)
class If(Node):
    test: Any
    then: Body
    otherwise: Body = ()


@dataclass(frozen=True, eq=False)
class Loop(Node):
    """Runs its body round after round.

    Attributes:
        counter: The variable that runs from 0 to below `count`.
        count: The number of rounds, or None if only an Exit ends the loop.
        batch_rounds: The loop may ask for the input of this many rounds at once. It is 0 until the
            vectorizer chooses it.
    """

    body: Body
    counter: Var | None = None
    count: Any = None
    where: str = ""
    batch_rounds: int = 0


@dataclass(frozen=True, eq=False)
class Block(Node):
    """Statements that an Exit can leave. It serves for break, continue and return."""

    label: object
    body: Body


@dataclass(frozen=True, eq=False)
class Exit(Node):
    """Leaves the enclosing block with that label."""

    label: object


@dataclass(frozen=True, eq=False)
class Take(Node):
    """Takes an item from upstream, or as many as fill an array."""

    target: Var


@dataclass(frozen=True, eq=False)
class Emit(Node):
    """Sends an item downstream, or all those of an array."""

    value: Any


@dataclass(frozen=True, eq=False)
class Peek(Node):
    """Waits for the next item from upstream, and stores its index in that stream."""

    target: Var


@dataclass(frozen=True, eq=False)
class Flush(Node):
    """Waits until a pipe's other side has taken all, and stores the index of the next emit."""

    target: Var


@dataclass(frozen=True, eq=False)
class ReadTag(Node):
    """Looks for a tag on the next item. Before anything runs, it is made into a Peek."""

    key: TagKey
    is_found: Var
    value: Var | None


@dataclass(frozen=True, eq=False)
class WriteTag(Node):
    """Tags the next emit. Before anything runs, it is made into a Flush or a Report."""

    key: TagKey
    value: Any


@dataclass(frozen=True, eq=False)
class Report(Node):
    """Hands values to the caller of the program: a control value, unless it has a text or a tag.

    Attributes:
        text: A template for str.format(), which is printed with the values.
        is_fault: Whether that text instead stops the program, as its error.
        tag_name: The name of a tag on the program's next item, whose value this is.
    """

    values: tuple[Var, ...]
    is_tuple: bool
    text: str | None = None
    is_fault: bool = False
    tag_name: str | None = None


@dataclass(frozen=True, eq=False)
class Pipe(Node):
    """`up` runs only while `down` waits for an item. The pipe ends when either does.

    Attributes:
        item: The type of what passes between them.
        ahead: How many items `up` may make early. It is 0 unless all are sure to be wanted.
    """

    up: Body
    down: Body
    item: Scalar
    ahead: int = 0


@dataclass(frozen=True, eq=False)
class External(Node):
    """Calls a C function, and stores its result, if it has one, in `target`."""

    kernel: Any
    args: tuple[Any, ...]
    target: Var | None


@dataclass(frozen=True)
class Unit:
    """A whole program, or as much of it as one thread runs.

    Attributes:
        takes: The type of its input, if it has one.
        emits: The type of its output, if it has one.
        setup: Runs once before the body, to fill tables.
        notes: What the passes chose, for Program.explain().
    """

    body: Body
    takes: Scalar | None
    emits: Scalar | None
    setup: Body = ()
    notes: tuple[str, ...] = ()


def integer(value: int) -> Const:
    return Const(value, INT)


def as_template(text: str) -> str:
    """Plain text as a part of a Report's."""
    return text.replace("{", "{{").replace("}", "}}")


def is_constant(value: Any) -> bool:
    """Whether a value is a plain Python object, with no node in it."""
    if isinstance(value, tuple | list):
        return all(map(is_constant, value))
    return not isinstance(value, Node)


def length_of(value: Any) -> int:
    """The items in an expression: an array's length, or 1 for a number."""
    return value.type.length if isinstance(value.type, Array) else 1


def storage_of(place: Any) -> Any:
    """The array in which an item or a slice lies. Anything else is its own storage."""
    return place.array if isinstance(place, Index | View) else place


def bodies_of(node: Node) -> dict[str, Body]:
    """The bodies that a statement holds, by the names of their fields."""
    match node:
        case If():
            return {"then": node.then, "otherwise": node.otherwise}
        case Loop() | Block():
            return {"body": node.body}
        case Pipe():
            return {"up": node.up, "down": node.down}
    return {}


def walk(tree: Any) -> Iterator[Any]:
    """Every node in a node or a tuple of them, parents first."""
    stack = [tree]
    while stack:
        item = stack.pop()
        if isinstance(item, _LEAVES):
            yield item
        elif isinstance(item, Op):  # the most common by far, so it is worth a short cut
            yield item
            stack += reversed(item.args)
        elif isinstance(item, tuple):
            stack += reversed(item)
        elif isinstance(item, Node):
            yield item
            stack += reversed(vars(item).values())


def rewrite(tree: Any, change: Callable[[Any], Any]) -> Any:
    """A copy with `change` applied to every node, children first.

    For a statement, `change` may return a tuple of any number of statements.
    """
    if isinstance(tree, tuple):
        result: list[Any] = []
        for item in tree:
            changed = rewrite(item, change)
            result += changed if isinstance(changed, tuple) else [changed]
        return tuple(result)
    if not isinstance(tree, Node):
        return tree
    node: Any = tree
    if not isinstance(node, _LEAVES):
        node = type(node)(*[rewrite(field, change) for field in vars(node).values()])
    return change(node)


def find_all(tree: Any, kinds: Any) -> list[Any]:
    return [item for item in walk(tree) if isinstance(item, kinds)]


def contains(tree: Any, kinds: Any) -> bool:
    return any(isinstance(item, kinds) for item in walk(tree))


def has_io(tree: Any) -> bool:
    """Whether it deals with another stage or with the caller, and so may have to wait."""
    return contains(tree, Take | Emit | Peek | Flush | Report | Pipe)


def size_of(tree: Any) -> int:
    """Its number of nodes."""
    return sum(1 for _ in walk(tree))


def count_uses(tree: Any) -> Counter[Var]:
    """How often each variable is read or written."""
    return Counter(find_all(tree, Var))


def exits_to(tree: Any, label: object) -> bool:
    """Whether it has an Exit from the block with that label."""
    return any(isinstance(item, Exit) and item.label is label for item in walk(tree))


def escapes(tree: Any) -> bool:
    """Whether it has an Exit from a block that lies outside it."""
    nodes = find_all(tree, Block | Exit)
    own_labels = {node.label for node in nodes if isinstance(node, Block)}
    return any(node.label not in own_labels for node in nodes)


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
            case Block() if not (can_end(item.body) or exits_to(item.body, item.label)):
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
    # More rounds than any array has items are taken to be as good as endless.
    is_vast = isinstance(loop.count, Const) and loop.count.value > MOST_ITEMS
    return (loop.count is None or is_vast) and not always_takes(loop.body)


def written(node: Node) -> list[Var]:
    """The variables that a statement itself may change, apart from any statements inside it."""
    places: list[Any] = []
    match node:
        case Assign() | Take() | Peek() | Flush():
            places = [node.target]
        case Loop():
            places = [node.counter]
        case External():
            places = [node.target, *(arg for arg in node.args if isinstance(arg.type, Array))]
    return [storage_of(place) for place in places if place is not None]
