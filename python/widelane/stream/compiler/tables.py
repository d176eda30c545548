"""Replaces a region of code with look-up tables, where that is the cheaper.

A region is a run of statements in a loop that depends on only a few bits. The tables are filled
when the program starts, by running the region itself once for each value of those bits.
"""

from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from widelane.stream.compiler import ir
from widelane.stream.language.arithmetic import LIBRARY
from widelane.stream.language.types import INT, Array, Scalar

# A region's tables should fit in a core's second-level cache, and be quick to fill.
_MOST_INDEX_BITS = 16
_MOST_TABLE_BYTES = 256 << 10
_MOST_LOOP_ROUNDS = 256  # of a loop within a region
_MOST_TRIMMED = 3  # statements at either end of a run that may be left out of its region

# Costs are rough estimates in simple instructions. No result depends on them.
_OPERATION_COSTS = {
    **dict.fromkeys(("cast", "real", "imag", "complex"), 0),
    **dict.fromkeys(("div", "floordiv", "mod"), 5),
    "sqrt": 6,
    **dict.fromkeys(LIBRARY, 40),
}
_BRANCH_COST = 4  # a branch on data is mispredicted now and then
_VARIABLE_COST = 2  # to pack an input into the index, or to read an output from its table
_SMALL_INDEX_BITS = 12  # a table of this many bits stays in the first-level cache
_SMALL_TABLE_COST, _LARGE_TABLE_COST = 4, 10
# Since the estimates are rough, a table must seem this much faster than the code.
_LEAST_SPEED_UP = 1.5
_LEAST_REGION_COST = _LEAST_SPEED_UP * (2 * _VARIABLE_COST + _SMALL_TABLE_COST)


def _cost(tree: Any) -> float:
    match tree:
        case tuple():
            return sum(map(_cost, tree))
        case ir.Op():
            return _OPERATION_COSTS.get(tree.name, 1) + _cost(tree.args)
        case ir.Index():
            return 1 + _cost(tree.at)
        case ir.Assign():
            return _cost((tree.target, tree.value))
        case ir.If():
            return _BRANCH_COST + _cost(tree.test) + max(_cost(tree.then), _cost(tree.otherwise))
        case ir.Loop():
            return tree.count.value * (1 + _cost(tree.body))
        case ir.Block():
            return _cost(tree.body)
    return 0


def _suits_a_table(node: Any) -> bool:
    """Whether this node touches only scalars, and ends without fault whatever their values."""
    match node:
        case ir.Take() | ir.Emit() | ir.Peek() | ir.Flush() | ir.Report() | ir.Pipe():
            return False
        case ir.External() | ir.View():
            return False
        case ir.Var():
            return not isinstance(node.type, Array)
        case ir.Loop():
            return isinstance(node.count, ir.Const) and node.count.value <= _MOST_LOOP_ROUNDS
        case ir.Op(name="floordiv" | "mod"):
            divisor = node.args[1]
            return isinstance(divisor, ir.Const) and divisor.value != 0
        case ir.Index():
            index_type = node.at.type
            return index_type.kind == "u" and 1 << index_type.bits <= node.array.type.length
    return True


def _may_join_a_region(statement: Any) -> bool:
    return all(map(_suits_a_table, ir.walk(statement))) and not ir.escapes(statement)


def _trace_reads(body: ir.Body, known: set[ir.Var], inputs: dict[ir.Var, None]) -> set[ir.Var]:
    """Add to `inputs` what may be read before it is written, and return what is surely written.

    `known` is what is surely written before the body. `inputs` is a dict to keep its order.
    """

    def read(tree: Any) -> None:
        inputs.update({each: None for each in ir.find_all(tree, ir.Var) if each not in known})

    for node in body:
        if isinstance(node, ir.Assign):
            read(node.value)
            known = known | {node.target}
        elif isinstance(node, ir.If):
            read(node.test)
            after_then = _trace_reads(node.then, known, inputs)
            known = after_then & _trace_reads(node.otherwise, known, inputs)
        elif isinstance(node, ir.Loop | ir.Block):
            # It may be left early, so nothing that it writes is sure afterwards.
            _trace_reads(node.body, known | set(ir.written(node)), inputs)
    return known


def _op(name: str, *args: Any, kind: Scalar = INT) -> ir.Op:
    return ir.Op(name, tuple(ir.integer(a) if isinstance(a, int) else a for a in args), kind)


@dataclass(frozen=True)
class _Plan:
    """A region that is worth its tables.

    Attributes:
        inputs: The variables whose bits make up the index, with the first lowest.
        outputs: The variables that each get a table.
        gain: The cost that is saved.
    """

    region: ir.Body
    inputs: list[ir.Var]
    outputs: list[ir.Var]
    gain: float


class _Tabulator:
    """`setup` collects the code that fills the tables, and `notes` what explain() says of them."""

    def __init__(self, unit: ir.Unit) -> None:
        self._all_uses = ir.count_uses(unit.body)
        self.setup: list[ir.Node] = []
        self.notes: list[str] = []

    def visit(self, body: ir.Body, loop_place: str) -> ir.Body:
        """The body with tables. `loop_place` is the file and line of the loop around it, if any."""

        def is_candidate(statement: Any) -> bool:
            # Code outside every loop runs only once, so it is left alone.
            return loop_place != "" and _may_join_a_region(statement)

        result: list[Any] = []
        for are_candidates, run in groupby(body, is_candidate):
            if are_candidates:
                result += self._visit_run(tuple(run), loop_place)
            else:
                result += [self._visit_inside(node, loop_place) for node in run]
        return tuple(result)

    def _visit_inside(self, node: Any, loop_place: str) -> Any:
        if isinstance(node, ir.Loop):
            loop_place = node.where
        bodies = {name: self.visit(body, loop_place) for name, body in ir.bodies_of(node).items()}
        return replace(node, **bodies)

    def _visit_run(self, run: ir.Body, loop_place: str) -> ir.Body:
        """Try the whole run, and all but a few statements at its ends, which often just copy."""
        plans = {}
        for start in range(min(len(run), _MOST_TRIMMED + 1)):
            for stop in range(max(len(run) - _MOST_TRIMMED, start + 1), len(run) + 1):
                if plan := self._plan(run[start:stop]):
                    plans[start, stop] = plan
        if not plans:
            return tuple(self._visit_inside(node, loop_place) for node in run)
        start, stop = max(plans, key=lambda ends: plans[ends].gain)
        return (*run[:start], *self._tabulate(plans[start, stop], loop_place), *run[stop:])

    def _plan(self, region: ir.Body) -> _Plan | None:
        cost = _cost(region)
        if cost < _LEAST_REGION_COST:
            return None
        read: dict[ir.Var, None] = {}
        surely_written = _trace_reads(region, set(), read)
        own_uses = ir.count_uses(region)
        changed = dict.fromkeys(each for node in ir.walk(region) for each in ir.written(node))
        # A change matters if other code uses the variable, or if the loop's next round reads it.
        outputs = [v for v in changed if self._all_uses[v] > own_uses[v] or v in read]
        # An output that is not always written may keep its old value, which is then an input too.
        inputs = list(read | {v: None for v in outputs if v not in surely_written})
        if not inputs or not all(variable.type.is_integer for variable in inputs):
            return None
        index_bits = sum(variable.type.bits for variable in inputs)
        entry_bytes = sum(variable.type.size for variable in outputs)
        if index_bits > _MOST_INDEX_BITS or entry_bytes << index_bits > _MOST_TABLE_BYTES:
            return None
        table_cost = _SMALL_TABLE_COST if index_bits <= _SMALL_INDEX_BITS else _LARGE_TABLE_COST
        table_cost += _VARIABLE_COST * (len(inputs) + len(outputs))
        if cost <= _LEAST_SPEED_UP * table_cost:
            return None
        return _Plan(region, inputs, outputs, gain=cost - table_cost)

    def _tabulate(self, plan: _Plan, loop_place: str) -> ir.Body:
        """Add the filling of a plan's tables to the setup, and return the code that reads them."""
        entry = ir.Var("entry", INT)  # the index while the tables are being filled
        unpacking: list[ir.Node] = []
        packed: Any = ir.integer(0)
        index_bits = 0
        for variable in plan.inputs:
            own_bits = _op("cast", _op("shr", entry, index_bits), kind=variable.type)
            unpacking.append(ir.Assign(variable, own_bits))
            unsigned = _op("and", variable, (1 << variable.type.bits) - 1)
            packed = _op("or", packed, _op("shl", unsigned, index_bits))
            index_bits += variable.type.bits

        entries = 1 << index_bits
        tables = {each: ir.Var("table", Array(each.type, entries)) for each in plan.outputs}
        stores = [ir.Assign(ir.Index(table, entry, v.type), v) for v, table in tables.items()]
        filling = ir.Loop((*unpacking, *plan.region, *stores), entry, ir.integer(entries))
        # The filling has scalars of its own, so that it leaves the program's alone.
        spares = {
            variable: ir.Var(variable.name, variable.type)
            for variable in ir.count_uses(filling)
            if isinstance(variable.type, Scalar)
        }
        self.setup.append(ir.rewrite(filling, lambda node: spares.get(node, node)))
        table_bytes = sum(table.type.size for table in tables.values())
        self.notes.append(
            f"{loop_place}: a table of {table_bytes} bytes, from {index_bits} bits, "
            f"replaces about {_cost(plan.region):.0f} operations"
        )

        index = ir.Var("index", INT)
        reads = [ir.Assign(v, ir.Index(table, index, v.type)) for v, table in tables.items()]
        return (ir.Assign(index, packed), *reads)


def make_tables(unit: ir.Unit) -> ir.Unit:
    tabulator = _Tabulator(unit)
    body = tabulator.visit(unit.body, loop_place="")
    notes = (*unit.notes, *tabulator.notes)
    return replace(unit, body=body, setup=tuple(tabulator.setup), notes=notes)
