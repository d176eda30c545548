"""Turns small pure regions into lookup tables, where a table is the cheaper."""

from collections import Counter
from dataclasses import replace
from typing import Any

from widelane.stream.compiler import ir
from widelane.stream.compiler.arithmetic import LIBRARY
from widelane.stream.language.types import INT, Array, Scalar

_MOST_BITS, _MOST_BYTES = 16, 256 << 10
_COSTS = {
    "cast": 0,
    "real": 0,
    "imag": 0,
    "complex": 0,
    "div": 5,
    "sqrt": 6,
    "floordiv": 5,
    "mod": 5,
}
_COSTS |= dict.fromkeys(LIBRARY, 40)


def _cost(tree: Any) -> float:
    """Roughly, in instructions. A branch on data is taken to be mispredicted now and then."""
    if isinstance(tree, tuple):
        return sum(map(_cost, tree))
    match tree:
        case ir.Op():
            return _COSTS.get(tree.name, 1) + _cost(tree.args)
        case ir.Index():
            return 1 + _cost(tree.at)
        case ir.Assign():
            return _cost((tree.target, tree.value))
        case ir.If():
            return 4 + _cost(tree.test) + max(_cost(tree.then), _cost(tree.otherwise))
        case ir.Loop():
            return tree.count.value * (1 + _cost(tree.body))
        case ir.Block():
            return _cost(tree.body)
    return 0


def _is_total(statement: Any) -> bool:
    """Whether it ends without fault for any values of its variables, and touches only scalars."""
    for node in ir.walk(statement):
        match node:
            case ir.Take() | ir.Emit() | ir.Report() | ir.Pipe() | ir.External() | ir.View():
                return False
            case ir.Var(type=Array()):
                return False
            case ir.Loop() if not (isinstance(node.count, ir.Const) and node.count.value <= 256):
                return False
            case ir.Op(name="floordiv" | "mod") if not getattr(node.args[1], "value", 0):
                return False
            case ir.Index() if (
                node.at.type.kind != "u" or 1 << node.at.type.bits > node.array.type.length
            ):
                return False
    return not ir.escapes(statement)


def _flow(body: Any, known: set[ir.Var], inputs: dict[ir.Var, None]) -> set[ir.Var]:
    """Adds to `inputs` what may be read before it is written. Returns what is surely written."""

    def read(tree: Any) -> None:
        inputs.update({n: None for n in ir.walk(tree) if isinstance(n, ir.Var) and n not in known})

    for node in body:
        if isinstance(node, ir.Assign):
            read(node.value)
            known = known | {node.target}
        elif isinstance(node, ir.If):
            read(node.test)
            known = _flow(node.then, known, inputs) & _flow(node.otherwise, known, inputs)
        elif isinstance(node, ir.Loop | ir.Block):
            _flow(node.body, known | set(ir.written(node)), inputs)
    return known


def _uses(tree: Any) -> Counter[ir.Var]:
    return Counter(node for node in ir.walk(tree) if isinstance(node, ir.Var))


class _Tabulator:
    def __init__(self, unit: ir.Unit) -> None:
        self._uses = _uses(unit.body)
        self.setup: list[ir.Node] = []
        self.notes: list[str] = []

    def visit(self, body: ir.Body, where: str) -> ir.Body:
        """`where` is the loop that it lies in. Code that runs only once is left alone."""
        result: list[Any] = []
        run: list[Any] = []
        for node in (*body, None):
            if node is not None and where and _is_total(node):
                run.append(node)
                continue
            result += self._best(tuple(run), where) if run else ()
            run = []
            if node is not None:
                result.append(self._inside(node, where))
        return tuple(result)

    def _inside(self, node: Any, where: str) -> Any:
        where = node.where if isinstance(node, ir.Loop) else where
        bodies = [key for key in ("body", "then", "otherwise", "up", "down") if hasattr(node, key)]
        return replace(node, **{key: self.visit(getattr(node, key), where) for key in bodies})

    def _best(self, run: ir.Body, where: str) -> ir.Body:
        """The whole run, or all but a few statements at its ends, which often just move values."""
        found: list[tuple[float, int, int, Any, Any]] = []
        for start in range(min(len(run), 4)):
            for stop in range(max(len(run) - 3, start + 1), len(run) + 1):
                if plan := self._plan(run[start:stop]):
                    found.append((plan[0], start, stop, *plan[1:]))
        if not found:
            return tuple(self._inside(node, where) for node in run)
        _, start, stop, inputs, outputs = max(found, key=lambda one: one[0])
        return (*run[:start], *self._tabulate(run[start:stop], inputs, outputs, where), *run[stop:])

    def _plan(self, region: ir.Body) -> tuple[float, list[ir.Var], list[ir.Var]] | None:
        """The gain, the inputs and the outputs."""
        cost = _cost(region)
        if cost < 12:
            return None
        read: dict[ir.Var, None] = {}
        sure, own = _flow(region, set(), read), _uses(region)
        changed = dict.fromkeys(v for node in ir.walk(region) for v in ir.written(node))
        outputs = [v for v in changed if self._uses[v] > own[v] or v in read]
        inputs = list(read | {v: None for v in outputs if v not in sure})
        bits = sum(v.type.bits if v.type.is_integer else 64 for v in inputs)
        if (
            bits > _MOST_BITS
            or not inputs
            or sum(v.type.size for v in outputs) << bits > _MOST_BYTES
        ):
            return None
        price = 2 * len(inputs) + 2 * len(outputs) + (4 if bits <= 12 else 10)
        return (cost - price, inputs, outputs) if cost > 1.5 * price else None

    def _tabulate(
        self, region: ir.Body, inputs: list[ir.Var], outputs: list[ir.Var], where: str
    ) -> ir.Body:
        def op(name: str, *args: Any, kind: Scalar = INT) -> ir.Op:
            return ir.Op(
                name, tuple(ir.integer(a) if isinstance(a, int) else a for a in args), kind
            )

        entry, index, shift = ir.Var("entry", INT), ir.Var("index", INT), 0
        packed: Any = ir.integer(0)
        fill: list[ir.Node] = []
        for variable in inputs:
            fill.append(
                ir.Assign(variable, op("cast", op("shr", entry, shift), kind=variable.type))
            )
            packed = op(
                "or", packed, op("shl", op("and", variable, (1 << variable.type.bits) - 1), shift)
            )
            shift += variable.type.bits
        tables = {v: ir.Var("table", Array(v.type, 1 << shift)) for v in outputs}
        fill += [*region, *(ir.Assign(ir.Index(t, entry, v.type), v) for v, t in tables.items())]
        spares = {
            v: ir.Var(v.name, v.type) for v in _uses(tuple(fill)) if isinstance(v.type, Scalar)
        }
        loop = ir.Loop(tuple(fill), entry, ir.integer(1 << shift))
        self.setup.append(ir.rewrite(loop, lambda node: spares.get(node, node)))
        size = sum(table.type.size for table in tables.values())
        self.notes.append(
            f"{where}: a table of {size} bytes, from {shift} bits, "
            f"replaces about {_cost(region):.0f} operations"
        )
        reads = (ir.Assign(v, ir.Index(table, index, v.type)) for v, table in tables.items())
        return ir.Assign(index, packed), *reads


def make_tables(unit: ir.Unit) -> ir.Unit:
    tabulator = _Tabulator(unit)
    body = tabulator.visit(unit.body, "")
    return replace(
        unit, body=body, setup=tuple(tabulator.setup), notes=(*unit.notes, *tabulator.notes)
    )
