"""Turns the reading and writing of tags into plain variables, which a pipe's two sides share.

A stream has one pocket for each kind of tag that its reader looks for. One is enough, since the
writer fills it only once every earlier item has been taken.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from widelane.stream.balance import items_in_hand
from widelane.stream.compiler import ir
from widelane.stream.language.tags import TagKey
from widelane.stream.language.types import INT, Array, ProgramError, bit


class Pocket(NamedTuple):
    """The index in its stream of the item with the latest such tag, and the tag's value."""

    item_index: ir.Var
    value: ir.Var | None


@dataclass
class _Stream:
    """`is_outer` is for one whose other end is the program's caller, and not a stage."""

    is_outer: bool = False
    pockets: dict[TagKey, Pocket] = field(default_factory=dict)

    def pocket(self, key: TagKey) -> Pocket:
        if key not in self.pockets:
            value = self._variable(key.name, key.type) if key.type else None
            self.pockets[key] = Pocket(self._variable("tagged_item", INT), value)
        return self.pockets[key]

    def _variable(self, name: str, kind: Any) -> ir.Var:
        return ir.Parameter(name, kind, 0) if self.is_outer else ir.Var(name, kind)


def keys_in(bodies: tuple[ir.Body, ...]) -> dict[str, TagKey]:
    """The kinds of tag that are read or written, by name."""
    keys: dict[str, TagKey] = {}
    for node in ir.find_all(bodies, ir.ReadTag | ir.WriteTag):
        if keys.setdefault(node.key.name, node.key) != node.key:
            raise ProgramError(f"two tags of different types are named {node.key.name}")
    return keys


def _change_own(body: ir.Body, change: Any) -> ir.Body:
    """Replace each plain statement and each pipe of a stage, without going into those pipes."""
    result: list[ir.Node] = []
    for node in body:
        inner = {} if isinstance(node, ir.Pipe) else ir.bodies_of(node)
        if inner:
            changed: Any = {name: _change_own(each, change) for name, each in inner.items()}
            result.append(replace(node, **changed))  # type: ignore[type-var]
        else:
            result += change(node)
    return tuple(result)


class _Relay:
    """Makes a one-to-one stage pass tags on. They wait in rings, as long as its items do."""

    def __init__(self, keys: list[TagKey], ring_items: int) -> None:
        self._ring_items = ring_items
        self._next_taken, self._next_emitted = ir.Var("taken", INT), ir.Var("emitted", INT)
        self._rings = {
            key: [ir.Var("ring", Array(kind, ring_items)) for kind in (bit, key.type) if kind]
            for key in keys
        }
        self._has_own = {key: ir.Var("has_own", bit) for key in keys}  # the stage's own tag wins

    def applied_to(self, body: ir.Body) -> ir.Body:
        start = [ir.Assign(each, ir.integer(0)) for each in (self._next_taken, self._next_emitted)]
        return (*start, *self._no_own_tags(), *_change_own(body, self._change))

    def _change(self, node: ir.Node) -> list[ir.Node]:
        if isinstance(node, ir.Take):
            return self._take(node.target)
        if isinstance(node, ir.Emit):
            return self._emit(node.value)
        if isinstance(node, ir.WriteTag) and node.key in self._has_own:
            return [node, ir.Assign(self._has_own[node.key], ir.Const(1, bit))]
        return [node]

    def _no_own_tags(self) -> list[ir.Node]:
        return [ir.Assign(flag, ir.Const(0, bit)) for flag in self._has_own.values()]

    def _advanced(self, place: ir.Var) -> ir.Assign:
        following = ir.Op("add", (place, ir.integer(1)), INT)
        return ir.Assign(place, ir.Op("mod", (following, ir.integer(self._ring_items)), INT))

    def _take(self, target: ir.Var) -> list[ir.Node]:
        if isinstance(target.type, Array):
            at, item = ir.Var("at", INT), ir.Var("item", target.type.item)
            one = (*self._take(item), ir.Assign(ir.Index(target, at, item.type), item))
            return [ir.Loop(one, at, ir.integer(target.type.length))]
        body: list[ir.Node] = []
        for key, rings in self._rings.items():
            parts = [ir.Var("tag", ring.type.item) for ring in rings]
            body.append(ir.ReadTag(key, parts[0], parts[1] if key.type else None))
            for ring, part in zip(rings, parts):
                body.append(ir.Assign(ir.Index(ring, self._next_taken, part.type), part))
        return [*body, self._advanced(self._next_taken), ir.Take(target)]

    def _emit(self, value: Any) -> list[ir.Node]:
        copy = ir.Var("copy", value.type)
        body: list[ir.Node] = [ir.Assign(copy, value)]
        if isinstance(value.type, Array):
            at = ir.Var("at", INT)
            one = tuple(self._emit(ir.Index(copy, at, value.type.item)))
            return [*body, ir.Loop(one, at, ir.integer(value.type.length))]
        for key, rings in self._rings.items():
            parts = [ir.Index(ring, self._next_emitted, ring.type.item) for ring in rings]
            passing = ir.If(parts[0], (ir.WriteTag(key, parts[1] if key.type else None),))
            body.append(ir.If(self._has_own[key], (), (passing,)))
        return [*body, *self._no_own_tags(), self._advanced(self._next_emitted), ir.Emit(copy)]


def _read(node: ir.ReadTag, source: _Stream) -> list[ir.Node]:
    pocket, index = source.pocket(node.key), ir.Var("next_item", INT)
    is_found = ir.Op("eq", (index, pocket.item_index), bit)
    body: list[ir.Node] = [ir.Peek(index), ir.Assign(node.is_found, is_found)]
    if node.value:
        body.append(ir.Assign(node.value, pocket.value))
    return body


def _write(node: ir.WriteTag, sink: _Stream) -> list[ir.Node]:
    values = (ir.Var(node.key.name, node.key.type),) if node.key.type else ()
    body: list[ir.Node] = [ir.Assign(value, node.value) for value in values]
    if sink.is_outer:
        body.append(ir.Report(values, False, tag_name=node.key.name))
    elif pocket := sink.pockets.get(node.key):
        body.append(ir.Flush(pocket.item_index))
        body += [ir.Assign(pocket.value, value) for value in values]
    return body


def _pipe(pipe: ir.Pipe, source: _Stream, sink: _Stream) -> list[ir.Node]:
    """`down` goes first, so that `up` knows which tags are looked for."""
    between = _Stream()
    down = _stage(pipe.down, between, sink)
    up = _stage(pipe.up, source, between)
    emptying: list[ir.Node] = []
    for index, value in between.pockets.values():
        emptying.append(ir.Assign(index, ir.integer(-1)))
        if value:
            emptying.append(ir.Assign(value, ir.Const(value.type(0), value.type)))
    return [*emptying, replace(pipe, up=up, down=down)]


def _stage(body: ir.Body, source: _Stream, sink: _Stream) -> ir.Body:
    def change(node: ir.Node) -> list[ir.Node]:
        match node:
            case ir.ReadTag():
                return _read(node, source)
            case ir.WriteTag():
                return _write(node, sink)
            case ir.Pipe():
                return _pipe(node, source, sink)
        return [node]

    if sink.pockets and (ring_items := items_in_hand(body)):
        body = _Relay(list(sink.pockets), ring_items).applied_to(body)
    return _change_own(body, change)


def place_tags(units: list[ir.Unit]) -> tuple[list[ir.Unit], list[dict[str, Pocket]]]:
    """Each thread's unit without ReadTag or WriteTag, and the pockets of its input by name."""
    bodies = tuple(unit.body for unit in units)
    if not keys_in(bodies):
        return units, [{} for _ in units]
    sink = _Stream(is_outer=True)
    for node in ir.find_all(bodies, ir.WriteTag):
        sink.pocket(node.key)
    placed, pockets = [], []
    for unit in reversed(units):
        source = _Stream(is_outer=True)
        placed.append(replace(unit, body=_stage(unit.body, source, sink)))
        pockets.append({key.name: pocket for key, pocket in source.pockets.items()})
        sink = source
    return placed[::-1], pockets[::-1]
