"""Chooses how many items each stage handles at once, as Ziria does.

A loop is regular if every round takes the same number of items and emits the same number: that
pair is its cardinality. Such a loop can run a batch of rounds at once, and its widths are the
items that a batch takes and emits.

Each regular stage has several feasible batches. Along a pipeline, the choice with the greatest
utility wins: the sum of the logarithms of the widths, which prefers even widths to one wide link
among narrow ones.

The widths chosen are upper limits: compiled code runs as many rounds at once as are both supplied
and certain to be wanted. So an input's last few items are not held back, and none is taken that
the interpreter would leave for the next stage.
"""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, NamedTuple

from widelane.stream.compiler import ir

_WIDEST = 1024  # items; enough to spread the cost of a switch between stages, yet few for the cache
_WIDEST_ROUND = 16 * _WIDEST  # a round with more items than this is not batched at all
# Powers of two times a few odd numbers, so that neighbours at rates such as 2/3 find a match.
_BATCH_ROUNDS = sorted(
    odd << shift for odd in (1, 3, 5, 9) for shift in range(_WIDEST.bit_length())
)
# Widths that do not fit still work, through the compiled code's own limits. This price, which is
# far more than any width can gain, keeps them for when nothing fits.
_MISFIT_PRICE = 100
_ANY_WIDTH = 0  # of a stage that is not one regular loop, and so fits any neighbour


class Cardinality(NamedTuple):
    taken: int
    emitted: int


def cardinality(body: ir.Body) -> Cardinality | None:
    """The items that a body takes and emits, if those are the same on every run."""
    taken = emitted = 0
    for node in body:
        own = _cardinality_of(node)
        if own is None:
            return None
        taken += own.taken
        emitted += own.emitted
    return Cardinality(taken, emitted)


def _cardinality_of(node: ir.Node) -> Cardinality | None:
    match node:
        case ir.Take():
            return Cardinality(taken=ir.length_of(node.target), emitted=0)
        case ir.Emit():
            return Cardinality(taken=0, emitted=ir.length_of(node.value))
        case _ if not ir.has_io(node):
            goes_on = not ir.escapes(node) and ir.can_end((node,))
            return Cardinality(0, 0) if goes_on else None
        case ir.If():
            then = cardinality(node.then)
            return then if then == cardinality(node.otherwise) else None
        case ir.Loop(count=ir.Const(value=rounds)) if rounds > 0:
            if one_round := cardinality(node.body):
                return Cardinality(rounds * one_round.taken, rounds * one_round.emitted)
    return None


def ends_by_emitting(body: ir.Body) -> bool:
    """Whether a round takes nothing after its last emit."""
    last = next((node for node in reversed(body) if ir.has_io(node)), None)
    if isinstance(last, ir.If):
        return ends_by_emitting(last.then) and ends_by_emitting(last.otherwise)
    if isinstance(last, ir.Loop):
        return ends_by_emitting(last.body)
    return isinstance(last, ir.Emit)


def _regular_round(node: Any) -> Cardinality | None:
    """The cardinality of one round, if the node is a loop that can be batched."""
    counts = cardinality(node.body) if isinstance(node, ir.Loop) else None
    return counts if counts and 0 < max(counts) <= _WIDEST_ROUND else None


def _feasible_batches(loop: ir.Loop, one_round: Cardinality) -> list[int]:
    """The rounds that a batch may have, in rising order. They divide a loop of fixed length."""
    most = max(_WIDEST // max(one_round), 1)
    if isinstance(loop.count, ir.Const):
        return [rounds for rounds in range(1, most + 1) if loop.count.value % rounds == 0]
    return [rounds for rounds in _BATCH_ROUNDS if rounds <= most]


Batches = dict[ir.Loop, int]  # the rounds that each loop runs at once


@dataclass(frozen=True, kw_only=True)
class _Option:
    """One way to batch one stage, with the widths that it gives."""

    taken: int
    emitted: int
    batches: Batches


@dataclass(frozen=True, kw_only=True)
class _Prefix:
    """One way to batch the first stages of a pipeline, of which the last has that output width."""

    emitted: int
    utility: float
    batches: Batches


class _Link(Enum):
    """Where the link between two stages lies in its pipeline."""

    BEFORE_COMPUTER = auto()
    AFTER_COMPUTER = auto()
    AMONG_TRANSFORMERS = auto()


def _options(stage: ir.Body) -> list[_Option]:
    active: list[Any] = [node for node in stage if ir.has_io(node)]
    one_round = _regular_round(active[0]) if len(active) == 1 else None
    if one_round is None:
        return [_Option(taken=_ANY_WIDTH, emitted=_ANY_WIDTH, batches={})]
    (loop,) = active
    return [
        _Option(taken=n * one_round.taken, emitted=n * one_round.emitted, batches={loop: n})
        for n in _feasible_batches(loop, one_round)
    ]


def _fits(emitted: int, taken: int, link: _Link) -> bool:
    if _ANY_WIDTH in (emitted, taken):
        return True
    if link is _Link.BEFORE_COMPUTER:  # make no more than the computer may take before it ends
        return taken % emitted == 0
    if link is _Link.AFTER_COMPUTER:  # wait for no more than it may make before it ends
        return emitted % taken == 0
    return taken % emitted == 0 or emitted % taken == 0


def _extended(prefix: _Prefix, option: _Option, link: _Link) -> _Prefix:
    """The prefix with one more stage. A link is as wide as the narrower of its ends."""
    widths = [width for width in (prefix.emitted, option.taken) if width != _ANY_WIDTH]
    utility = prefix.utility + math.log(min(widths, default=1))
    if not _fits(prefix.emitted, option.taken, link):
        utility -= _MISFIT_PRICE
    return _Prefix(emitted=option.emitted, utility=utility, batches=prefix.batches | option.batches)


def _stages(body: ir.Body) -> list[ir.Body]:
    """The stages of a pipeline, in the order of the data."""
    active = [node for node in body if ir.has_io(node)]
    if len(active) == 1 and isinstance(active[0], ir.Pipe):
        return _stages(active[0].up) + _stages(active[0].down)
    return [body]


def _best_batches(stages: list[ir.Body]) -> Batches:
    """Extend prefixes a stage at a time, keeping only the best for each output width."""
    has_computer = any(map(ir.can_end, stages))
    link = _Link.BEFORE_COMPUTER if has_computer else _Link.AMONG_TRANSFORMERS
    prefixes = [_Prefix(emitted=_ANY_WIDTH, utility=0.0, batches={})]
    for stage in stages:
        best: dict[int, _Prefix] = {}
        for option in _options(stage):
            for prefix in prefixes:
                longer = _extended(prefix, option, link)
                if longer.emitted not in best or longer.utility > best[longer.emitted].utility:
                    best[longer.emitted] = longer
        prefixes = list(best.values())
        if ir.can_end(stage):
            link = _Link.AFTER_COMPUTER
    return max(prefixes, key=lambda whole: whole.utility + math.log(whole.emitted or 1)).batches


def _takes_for_ever(body: ir.Body) -> bool:
    """Whether it never ends, and every endless loop in it takes something."""
    endless = [loop for loop in ir.find_all(body, ir.Loop) if loop.count is None]
    return not ir.can_end(body) and all(ir.contains(loop, ir.Take) for loop in endless)


class _Marker:
    """Writes the batches into the loops, and into the pipes how far their writers may run ahead."""

    def __init__(self, batches: Batches) -> None:
        self._batches = batches
        self.notes: list[str] = []

    def mark(self, body: ir.Body, *, is_all_wanted: bool, in_batch: bool = False) -> ir.Body:
        """`is_all_wanted` says that whatever the body emits is sure to be taken."""
        return tuple(self._mark(node, is_all_wanted, in_batch) for node in body)

    def _mark(self, node: Any, is_all_wanted: bool, in_batch: bool) -> Any:
        if isinstance(node, ir.Pipe):
            may_run_ahead = is_all_wanted and _takes_for_ever(node.down)
            up = self.mark(node.up, is_all_wanted=may_run_ahead)
            down = self.mark(node.down, is_all_wanted=is_all_wanted)
            return ir.Pipe(up, down, node.item, ahead=_WIDEST if may_run_ahead else 0)
        if one_round := _regular_round(node):
            rounds = self._batches.get(node) or _feasible_batches(node, one_round)[-1]
            if not in_batch:
                taken, emitted = one_round
                self.notes.append(
                    f"{node.where}: takes {taken} and emits {emitted} a round; "
                    f"widths {rounds * taken} in and {rounds * emitted} out"
                )
            body = self.mark(node.body, is_all_wanted=False, in_batch=True)
            return replace(node, batch_rounds=rounds, body=body)
        bodies = {
            name: self.mark(body, is_all_wanted=is_all_wanted, in_batch=in_batch)
            for name, body in ir.bodies_of(node).items()
        }
        return replace(node, **bodies) if bodies else node


def vectorize(unit: ir.Unit) -> ir.Unit:
    batches: Batches = {}
    for pipe in ir.find_all(unit.body, ir.Pipe):
        batches = _best_batches(_stages((pipe,))) | batches  # an outer pipe's choice prevails
    # A stage that ran ahead would change the order of two stages' control values.
    may_run_ahead = len(ir.find_all(unit.body, ir.Report)) < 2
    marker = _Marker(batches)
    body = marker.mark(unit.body, is_all_wanted=may_run_ahead)
    return replace(unit, body=body, notes=(*unit.notes, *marker.notes))
