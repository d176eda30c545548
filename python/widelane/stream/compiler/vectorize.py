"""Chooses how many items each stage handles at once, as Ziria does.

A stage's cardinality gives a feasible set of widths. Sets are combined along each pipeline, keeping
the best sum of logarithms for each output width. The widths chosen are upper limits: compiled code
runs as many rounds at once as are both supplied and certain to be wanted. So an input's last few
items are not held back, and none is taken that the interpreter would leave for the next stage.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

from widelane.stream.compiler import ir

WIDEST = 1024
_FACTORS = sorted(odd << shift for odd in (1, 3, 5, 9) for shift in range(11))


def cardinality(body: ir.Body) -> tuple[int, int] | None:
    """The items taken and emitted, if those are the same on every run."""
    taken = emitted = 0
    for node in body:
        own: tuple[int, int] | None = (0, 0)
        match node:
            case ir.Take():
                own = ir.length_of(node.target), 0
            case ir.Emit():
                own = 0, ir.length_of(node.value)
            case _ if not ir.has_io(node):
                own = None if ir.escapes(node) or not ir.can_end((node,)) else own
            case ir.If():
                own = cardinality(node.then)
                own = own if own == cardinality(node.otherwise) else None
            case ir.Loop(count=ir.Const(value=count)) if count > 0:
                own = cardinality(node.body)
                own = own and (own[0] * count, own[1] * count)
            case _:
                own = None
        if own is None:
            return None
        taken, emitted = taken + own[0], emitted + own[1]
    return taken, emitted


def ends_by_emitting(body: ir.Body) -> bool:
    """Whether a round takes nothing after its last emit."""
    last = next((node for node in reversed(body) if ir.has_io(node)), None)
    if isinstance(last, ir.If):
        return ends_by_emitting(last.then) and ends_by_emitting(last.otherwise)
    return ends_by_emitting(last.body) if isinstance(last, ir.Loop) else isinstance(last, ir.Emit)


def _regular(node: Any) -> tuple[int, int] | None:
    """A loop's cardinality for one round."""
    counts = cardinality(node.body) if isinstance(node, ir.Loop) else None
    return counts if counts and 0 < max(counts) <= 16 * WIDEST else None


def _feasible(loop: ir.Loop) -> list[int]:
    """Multiples of a round; for a loop of fixed length, only those that divide it."""
    most = max(WIDEST // max(_regular(loop) or ()), 1)
    if isinstance(loop.count, ir.Const):
        return [factor for factor in range(1, most + 1) if loop.count.value % factor == 0]
    return [factor for factor in _FACTORS if factor <= most]


@dataclass(frozen=True)
class _Choice:
    taken: int
    emitted: int
    utility: float = 0.0
    factors: tuple[tuple[ir.Loop, int], ...] = ()


def _choices(stage: ir.Body) -> list[_Choice]:
    """A stage that is not one regular loop fits any neighbour, which a width of 0 stands for."""
    active = [node for node in stage if ir.has_io(node)]
    if len(active) != 1 or not (counts := _regular(active[0])):
        return [_Choice(0, 0)]
    loop: Any = active[0]
    return [_Choice(k * counts[0], k * counts[1], 0, ((loop, k),)) for k in _feasible(loop)]


def _fits(emitted: int, taken: int, side: int) -> bool:
    """Before a computer (-1) no more is made than it takes at once, and after one (1) no more is
    waited for than it makes. Between transformers either width may be a multiple of the other."""
    if not (emitted and taken):
        return True
    return (side <= 0 and taken % emitted == 0) or (side >= 0 and emitted % taken == 0)


def _stages(body: ir.Body) -> list[ir.Body]:
    active = [node for node in body if ir.has_io(node)]
    if len(active) == 1 and isinstance(active[0], ir.Pipe):
        return _stages(active[0].up) + _stages(active[0].down)
    return [body]


def _best(stages: list[ir.Body]) -> tuple[tuple[ir.Loop, int], ...]:
    computer = next((i for i, stage in enumerate(stages) if ir.can_end(stage)), None)
    kept = [_Choice(0, 0)]
    for index, stage in enumerate(stages):
        side = 0 if computer is None else -1 if index <= computer else 1
        best: dict[int, _Choice] = {}
        for own in _choices(stage):
            # Where no widths fit, the runtime's own limits serve, at a price that keeps it rare.
            scores = [
                before.utility
                + math.log(min(filter(None, (before.emitted, own.taken)), default=1))
                - 100 * (not _fits(before.emitted, own.taken, side))
                for before in kept
            ]
            utility, before = max(zip(scores, kept), key=lambda pair: pair[0])
            if own.emitted not in best or utility > best[own.emitted].utility:
                best[own.emitted] = _Choice(0, own.emitted, utility, before.factors + own.factors)
        kept = list(best.values())
    return max(kept, key=lambda c: c.utility + math.log(c.emitted or 1)).factors


def vectorize(unit: ir.Unit) -> ir.Unit:
    factors: dict[ir.Loop, int] = {}
    for node in ir.walk(unit.body):
        if isinstance(node, ir.Pipe):
            factors = dict(_best(_stages((node,)))) | factors
    # A stage that ran ahead would change the order of two stages' control values.
    may_run_ahead = sum(isinstance(node, ir.Report) for node in ir.walk(unit.body)) < 2
    notes = []

    def annotate(node: Any, is_always_wanted: bool, is_inner: bool = False) -> Any:
        if isinstance(node, tuple):
            return tuple(annotate(part, is_always_wanted, is_inner) for part in node)
        if isinstance(node, ir.Pipe):
            ahead = is_always_wanted and not ir.can_end(node.down) and _keeps_taking(node.down)
            up, down = annotate(node.up, ahead), annotate(node.down, is_always_wanted)
            return ir.Pipe(up, down, node.item, WIDEST * ahead)
        if isinstance(node, ir.If):
            return ir.If(
                node.test, *annotate((node.then, node.otherwise), is_always_wanted, is_inner)
            )
        if counts := _regular(node):
            factor = factors.get(node) or _feasible(node)[-1]
            if not is_inner:
                notes.append(
                    f"{node.where}: takes {counts[0]} and emits {counts[1]} a round; "
                    f"widths {factor * counts[0]} in and {factor * counts[1]} out"
                )
            return replace(node, factor=factor, body=annotate(node.body, False, True))
        if isinstance(node, ir.Loop | ir.Block):
            return replace(node, body=annotate(node.body, is_always_wanted, is_inner))
        return node

    body = annotate(unit.body, may_run_ahead)
    return replace(unit, body=body, notes=(*unit.notes, *notes))


def _keeps_taking(body: ir.Body) -> bool:
    """Whether every endless loop in it takes something."""
    endless = (n for n in ir.walk(body) if isinstance(n, ir.Loop) and n.count is None)
    return all(ir.contains(loop, ir.Take) for loop in endless)
