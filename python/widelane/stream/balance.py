"""Finds whether a stage's output keeps step with its input, so that tags can be passed on."""

from collections import defaultdict

from widelane.stream.compiler import ir


class _OutOfStepError(Exception):
    pass


class _Ledger:
    """Follows the debt along every path: each take adds to it, and each emit pays some off."""

    def __init__(self, taken: int, emitted: int) -> None:
        self._taken, self._emitted = taken, emitted
        self._at_exits: dict[object, list[int]] = defaultdict(list)
        self.greatest_debt = 0

    def after(self, body: ir.Body, debt: int) -> int | None:
        """The debt at the end of the body, or None if that is never reached."""
        for node in body:
            later = self._after_one(node, debt)
            if later is None:
                return None
            if later < 0:
                raise _OutOfStepError
            debt = later
            self.greatest_debt = max(self.greatest_debt, debt)
        return debt

    def _after_one(self, node: ir.Node, debt: int) -> int | None:
        match node:
            case ir.Take():
                return debt + ir.length_of(node.target) * self._emitted
            case ir.Emit():
                return debt - ir.length_of(node.value) * self._taken
            case ir.If():
                return _agreed([self.after(node.then, debt), self.after(node.otherwise, debt)])
            case ir.Exit():
                self._at_exits[node.label].append(debt)
                return None
            case ir.Block():
                at_end = self.after(node.body, debt)
                return _agreed([at_end, *self._at_exits.pop(node.label, [])])
            case ir.Loop():
                return self._after_loop(node, debt)
            case ir.Pipe():
                if debt or not self._pipe_keeps_step(node):
                    raise _OutOfStepError
                return None
        return debt

    def _after_loop(self, loop: ir.Loop, debt: int) -> int | None:
        rounds = loop.count.value if isinstance(loop.count, ir.Const) else None
        if rounds is not None and rounds <= 0:
            return debt
        after_one = self.after(loop.body, debt)
        if after_one is None or after_one == debt:
            is_endless = loop.count is None and not ir.escapes(loop)
            if is_endless and (debt or not ir.contains(loop, ir.Take | ir.Pipe)):
                raise _OutOfStepError
            return None if loop.count is None else debt
        if rounds is None or ir.escapes(loop):
            raise _OutOfStepError
        return self.after(loop.body, debt + (rounds - 1) * (after_one - debt))

    def _pipe_keeps_step(self, pipe: ir.Pipe) -> bool:
        """A pipe that ends may lose the items that lie between its sides."""
        if ir.can_end((pipe,)):
            return False
        return all_keep_step([pipe.up, pipe.down], self._taken, self._emitted)


def _agreed(debts: list[int | None]) -> int | None:
    """The one debt with which all paths arrive at a place."""
    arriving = {debt for debt in debts if debt is not None}
    if len(arriving) > 1:
        raise _OutOfStepError
    return arriving.pop() if arriving else None


def _greatest_debt(body: ir.Body, taken: int, emitted: int) -> int | None:
    ledger = _Ledger(taken, emitted)
    try:
        debt_at_end = ledger.after(body, 0)
    except _OutOfStepError:
        return None
    return None if debt_at_end else ledger.greatest_debt


def all_keep_step(stages: list[ir.Body], taken: int, emitted: int) -> bool:
    """Whether stages in a row, whatever their input, emit that many items for so many taken.

    One of them may change the rate.
    """
    others = [stage for stage in stages if _greatest_debt(stage, 1, 1) is None]
    if taken == emitted:
        return not others
    return len(others) == 1 and _greatest_debt(others[0], taken, emitted) is not None


def items_in_hand(body: ir.Body) -> int:
    """The most items that a one-to-one stage has taken and not yet answered. 0 for any other."""
    return _greatest_debt(body, 1, 1) or 0
