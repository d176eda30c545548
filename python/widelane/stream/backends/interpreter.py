"""The reference interpreter, which defines what a checked program means. It is very slow."""

import ctypes
import math
from collections.abc import Generator
from enum import Enum, auto
from typing import Any

import numpy as np

from widelane.stream.backends.runner import Fault, Progress, deliver
from widelane.stream.compiler import ir
from widelane.stream.language.arithmetic import compute
from widelane.stream.language.types import Array, ProgramError, scalar_of


class _Request(Enum):
    TAKE = auto()
    EMIT = auto()
    PEEK = auto()
    FLUSH = auto()
    REPORT = auto()


# Running statements are a generator. It yields a request with its value, is sent the item or the
# index that it has asked for, and returns the label of the Exit by which it was left, if any.
Process = Generator[tuple[_Request, Any], Any, object]


def _c_type(kind: Any) -> Any:
    if kind is None:
        return None
    if isinstance(kind, Array):
        return ctypes.c_void_p
    return np.ctypeslib.as_ctypes_type(kind.in_stream.dtype)


class Interpreter:
    """A Runner that walks the program's tree."""

    def __init__(self, unit: ir.Unit) -> None:
        self._unit = unit
        self._scalars: dict[Any, Any] = {}
        self._arrays: dict[ir.Var, np.ndarray] = {}
        self._process = self._run(unit.setup + unit.body)
        self._last_request: _Request | None = None
        self._items_taken = 0
        self._is_interrupted = False
        self.done = False
        self.fault: ProgramError | None = None

    def set(self, parameter: ir.Parameter, value: Any) -> None:
        self._scalars[parameter] = value

    def interrupt(self) -> None:
        self._is_interrupted = True

    def run(self, items: np.ndarray, most: int) -> Progress:
        output: list[Any] = []
        controls: list[Any] = []
        taken = 0
        while not (self.done or self.fault) and len(output) < most:
            answer = None
            if self._last_request in (_Request.TAKE, _Request.PEEK) and taken == len(items):
                break
            if self._last_request is _Request.PEEK:
                answer = self._items_taken
            elif self._last_request is _Request.TAKE:
                assert self._unit.takes
                answer = self._unit.takes(items[taken])
                taken += 1
                self._items_taken += 1
            try:
                self._last_request, value = self._process.send(answer)
                if self._last_request is _Request.EMIT:
                    output.append(value)
                elif self._last_request is _Request.REPORT:
                    report, values = value
                    deliver(report, values, len(output), controls)
            except StopIteration:
                self.done = True
            except ProgramError as error:
                self.fault = error
        dtype = self._unit.emits.dtype if self._unit.emits else np.uint8
        return Progress(np.array(output, dtype), controls, taken)

    def _value(self, node: Any) -> Any:
        match node:
            case ir.Const():
                return node.value
            case ir.Var(type=Array()):
                if node not in self._arrays:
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
            raise Fault.ZERO_DIVISOR.at(node.where) from None

    def _span(self, node: ir.Index | ir.View) -> np.ndarray:
        """The memory of an item or a slice."""
        items, at, count = self._value(node.array), self._value(node.at), ir.length_of(node)
        if not 0 <= at <= len(items) - count:
            raise Fault.INDEX.at(node.where)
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
                    branch = node.then if self._value(node.test) else node.otherwise
                    leaving = yield from self._run(branch)
                case ir.Loop():
                    leaving = yield from self._loop(node)
                case ir.Block():
                    leaving = yield from self._run(node.body)
                    if leaving is node.label:
                        leaving = None
                case ir.Exit():
                    leaving = node.label
                case ir.Take():
                    yield from self._take(node.target)
                case ir.Emit():
                    kind = scalar_of(node.value.type)
                    for item in np.array(self._value(node.value), kind.dtype, ndmin=1):
                        yield _Request.EMIT, kind(item)
                case ir.Peek():
                    self._store(node.target, (yield _Request.PEEK, None))
                case ir.Flush():
                    self._store(node.target, (yield _Request.FLUSH, None))
                case ir.Report():
                    values = [self._value(variable) for variable in node.values]
                    yield _Request.REPORT, (node, values)
                case ir.Pipe():
                    yield from self._pipe(node)
                case ir.External():
                    self._external(node)
            if leaving is not None:
                return leaving
        return None

    def _loop(self, loop: ir.Loop) -> Process:
        count = math.inf if loop.count is None else self._value(loop.count)
        done, leaving = 0, None
        while done < count and leaving is None:
            if self._is_interrupted:
                raise Fault.INTERRUPTED.at(loop.where)
            self._scalars[loop.counter] = done
            leaving = yield from self._run(loop.body)
            done += 1
        return leaving

    def _take(self, target: ir.Var) -> Process:
        items = []
        for _ in range(ir.length_of(target)):
            items.append((yield _Request.TAKE, None))
        self._store(target, items if isinstance(target.type, Array) else items[0])
        return None

    def _pipe(self, pipe: ir.Pipe) -> Process:
        """The takes of `down` are met by the emits of `up`. All other requests pass outward."""
        up, down = self._run(pipe.up), self._run(pipe.down)
        answer = None
        waiting: list[Any] = []  # the item that `down` has peeked at
        index = 0  # of the item that it will take next
        try:
            while True:
                asked, value = down.send(answer)
                if asked not in (_Request.TAKE, _Request.PEEK):
                    answer = yield asked, value
                    continue
                answer_to_up = None
                while not waiting:
                    request, value = up.send(answer_to_up)
                    if request is _Request.EMIT:
                        waiting.append(value)
                    elif request is _Request.FLUSH:
                        answer_to_up = index
                    else:
                        answer_to_up = yield request, value
                if asked is _Request.PEEK:
                    answer = index
                else:
                    answer = waiting.pop()
                    index += 1
        except StopIteration:  # one of the two has ended, and the pipe ends with it
            return None

    def _external(self, node: ir.External) -> None:
        kernel = node.kernel
        prototype = ctypes.CFUNCTYPE(_c_type(kernel.result), *map(_c_type, kernel.parameters))
        values = [self._value(arg) for arg in node.args]
        arguments = [v.ctypes.data if isinstance(v, np.ndarray) else v for v in values]
        result = prototype(kernel.address)(*arguments)
        if node.target:
            self._store(node.target, kernel.result.in_stream(result))
