"""The reference interpreter, which defines what a checked program means. It is very slow."""

import ctypes
from collections import defaultdict
from collections.abc import Generator
from typing import Any

import numpy as np

from widelane.stream.compiler import ir
from widelane.stream.compiler.arithmetic import compute
from widelane.stream.language.types import Array, ProgramError

_TAKE, _EMIT, _REPORT = range(3)
# Yields (request, value), is sent what it takes, and returns the label of an Exit, if any.
Process = Generator[tuple[int, Any], Any, object]
FAULTS = {
    "index": "the index is outside the array",
    "zero": "division by zero",
    "interrupted": "the program was interrupted in this loop",
}


def control_value(values: list[Any], is_tuple: bool) -> Any:
    plain = [v.copy() if isinstance(v, np.ndarray) else np.asarray(v).item() for v in values]
    return tuple(plain) if is_tuple else plain[0]


class Interpreter:
    def __init__(self, unit: ir.Unit) -> None:
        self._unit = unit
        self._scalars: dict[Any, Any] = {}
        self._arrays: dict[Any, Any] = defaultdict(lambda: None)
        self._process = self._run(unit.setup + unit.body)
        self._request: tuple[int, Any] | None = None
        self._is_interrupted = False
        self.done = False
        self.fault: ProgramError | None = None

    def interrupt(self) -> None:
        self._is_interrupted = True

    def run(self, items: np.ndarray, most: int) -> tuple[np.ndarray, list[Any], int]:
        """The output, the control values, and how many items were taken."""
        output: list[Any] = []
        controls: list[Any] = []
        taken = 0
        while not (self.done or self.fault) and len(output) < most:
            answer = None
            if self._request and self._request[0] == _TAKE:
                if taken == len(items):
                    break
                assert self._unit.takes
                answer, taken = self._unit.takes(items[taken]), taken + 1
            try:
                request, value = self._request = self._process.send(answer)
            except StopIteration:
                self.done = True
                break
            except ProgramError as error:
                self.fault = error
                break
            if request != _TAKE:
                (output if request == _EMIT else controls).append(value)
        return (
            np.array(output, self._unit.emits.dtype if self._unit.emits else np.uint8),
            controls,
            taken,
        )

    def _value(self, node: Any) -> Any:
        match node:
            case ir.Const():
                return node.value
            case ir.Var(type=Array()):
                if self._arrays[node] is None:
                    self._arrays[node] = np.zeros(node.type.length, node.type.item.dtype)
                return self._arrays[node]
            case ir.Var():
                return self._scalars[node]
            case ir.Index():
                return node.type(self._span(node)[0])
            case ir.View():
                return self._span(node)
        try:
            return compute(node.name, [self._value(arg) for arg in node.args], node.type)
        except ZeroDivisionError:
            raise ProgramError(f"{node.where}: {FAULTS['zero']}") from None

    def _span(self, node: ir.Index | ir.View) -> np.ndarray:
        items, at, count = self._value(node.array), self._value(node.at), ir.length_of(node)
        if not 0 <= at <= len(items) - count:
            raise ProgramError(f"{node.where}: {FAULTS['index']}")
        return items[at : at + count]

    def _store(self, target: Any, value: Any) -> None:
        if isinstance(target, ir.Index):
            self._span(target)[0] = value
        elif isinstance(target.type, Array):
            self._value(target)[:] = np.array(value, target.type.item.dtype)
        else:
            self._scalars[target] = value

    def _run(self, body: ir.Body) -> Process:
        for node in body:
            leaving = None
            match node:
                case ir.Assign():
                    self._store(node.target, self._value(node.value))
                case ir.If():
                    leaving = yield from self._run(
                        node.then if self._value(node.test) else node.otherwise
                    )
                case ir.Loop():
                    count, done = np.inf if node.count is None else self._value(node.count), 0
                    while done < count and leaving is None:
                        if self._is_interrupted:
                            raise ProgramError(f"{node.where}: {FAULTS['interrupted']}")
                        self._scalars[node.counter], done = done, done + 1
                        leaving = yield from self._run(node.body)
                case ir.Block():
                    leaving = yield from self._run(node.body)
                    leaving = None if leaving is node.label else leaving
                case ir.Exit():
                    leaving = node.label
                case ir.Take():
                    items = []
                    for _ in range(ir.length_of(node.target)):
                        items.append((yield _TAKE, None))
                    self._store(
                        node.target, items if isinstance(node.target.type, Array) else items[0]
                    )
                case ir.Emit():
                    kind = getattr(node.value.type, "item", node.value.type)
                    for item in np.array(self._value(node.value), kind.dtype, ndmin=1):
                        yield _EMIT, kind(item)
                case ir.Report():
                    yield (
                        _REPORT,
                        control_value([self._value(v) for v in node.values], node.is_tuple),
                    )
                case ir.Pipe():
                    yield from self._pipe(node)
                case ir.External():
                    self._external(node)
            if leaving is not None:
                return leaving
        return None

    def _pipe(self, node: ir.Pipe) -> Process:
        up, down, answer = self._run(node.up), self._run(node.down), None
        try:
            while True:
                request = down.send(answer)
                if request[0] != _TAKE:
                    answer = yield request
                    continue
                request = up.send(None)
                while request[0] != _EMIT:
                    request = up.send((yield request))
                answer = request[1]
        except StopIteration:
            return None

    def _external(self, node: ir.External) -> None:
        def c_type(kind: Any) -> Any:
            return (
                ctypes.c_void_p
                if isinstance(kind, Array)
                else kind and np.ctypeslib.as_ctypes_type(kind.in_stream.dtype)
            )

        kernel, values = node.kernel, [self._value(arg) for arg in node.args]
        function = ctypes.CFUNCTYPE(*map(c_type, (kernel.result, *kernel.parameters)))(
            kernel.address
        )
        result = function(*(v.ctypes.data if isinstance(v, np.ndarray) else v for v in values))
        if node.target:
            self._store(node.target, kernel.result.in_stream(result))
