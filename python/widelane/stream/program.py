"""Runs a stream program on arrays."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from widelane.errors import InputError, check_count
from widelane.stream.backends.emit import emit
from widelane.stream.backends.interpreter import Interpreter
from widelane.stream.backends.native import Code, Machine
from widelane.stream.compiler import ir
from widelane.stream.compiler.check import check
from widelane.stream.compiler.fold import fold
from widelane.stream.compiler.tables import make_tables
from widelane.stream.compiler.vectorize import vectorize as make_wide
from widelane.stream.language.parts import Stage, as_stage
from widelane.stream.language.types import ProgramError, bit, exact_array

_PIECE = 1 << 18  # items that go from one thread to the next


@dataclass(frozen=True)
class Result:
    """`consumed` falls short of the input only if the program is `done` or `is_limited`. In the
    second case it has more to do, and wants the rest of the input again."""

    output: np.ndarray
    controls: list[Any]
    consumed: int
    done: bool
    is_limited: bool = False


def _threads(stage: Stage) -> list[Stage]:
    return (
        [one for part in stage.parts for one in _threads(part)]
        if stage.form == "threads"
        else [stage]
    )


class Program:
    """A stage, checked and compiled, and its state between calls.

    `interpret` runs it by the reference interpreter instead. `vectorize` and `tables` switch those
    passes off. None of them changes a result. The dtypes are None for a stream that it lacks.

    To let Ctrl-C into a loop that might be endless, the main thread hands each call to another. A
    program that is known to return can save those tens of microseconds with `interruptible=False`.
    """

    def __init__(
        self,
        stage: Stage,
        *,
        interpret: bool = False,
        vectorize: bool = True,
        tables: bool = True,
        interruptible: bool = True,
    ) -> None:
        self._stream = as_stage(stage).stream
        ends = self._stream.input, self._stream.output
        self.input_dtype, self.output_dtype = (kind.dtype if kind else None for kind in ends)
        self._units, self._codes = [check(part) for part in _threads(stage)], []
        if not interpret:
            passes = [fold, *[make_wide] * vectorize, *[make_tables] * tables]
            for one in passes:
                self._units = [one(unit) for unit in self._units]
            self._codes = [Code(emit(unit)) for unit in self._units]
        self._pools = [ThreadPoolExecutor(1, "stage") for _ in self._units[1:]]
        nodes = ir.walk(tuple(unit.body for unit in self._units))
        self._may_spin = interruptible and any(
            isinstance(node, ir.Loop) and ir.may_spin(node) for node in nodes
        )
        self._aside = ThreadPoolExecutor(1, "program")
        self.reset()

    def reset(self) -> None:
        """Back to the start."""
        self._machines: list[Any] = [Machine(code) for code in self._codes] or [
            Interpreter(unit) for unit in self._units
        ]

    def interrupt(self) -> None:
        """From another thread: end the program with a fault, even in an endless loop."""
        for machine in self._machines:
            machine.interrupt()

    def explain(self) -> str:
        """Prints the widths and tables that the compiler chose, and returns that text."""
        text = "\n".join(note for unit in self._units for note in unit.notes)
        print(text := text or "every item is handled by itself, with no table")
        return text

    def process(self, items: ArrayLike = (), *, limit: int | None = None) -> Result:
        """Runs until more input is needed, the program ends, or about `limit` items are out.

        How the input is cut up makes no difference. A fault raises ProgramError until reset(), and
        so does a program that Ctrl-C has interrupted.
        """
        items = self._checked(items)
        if limit is None and self._stream.input is None and self._stream.output:
            raise InputError("a program that takes nothing needs a limit")
        limit = limit if limit is None else check_count("limit", limit, 1, 1 << 40)
        if fault := self._fault():
            fault.result = Result(np.empty(0, self.output_dtype), [], 0, False)
            raise fault
        if self._may_spin and threading.current_thread() is threading.main_thread():
            result = self._run_aside(items, limit)
        else:
            result = self._run(items, limit)
        if fault := self._fault():
            fault.result = result
            raise fault
        return result

    def _fault(self) -> ProgramError | None:
        """A later thread's fault is at an earlier item."""
        return next((each.fault for each in reversed(self._machines) if each.fault), None)

    def _run(self, items: np.ndarray, limit: int | None) -> Result:
        if self._pools:
            return self._in_threads(items, limit)
        return _drain(self._machines[0], items, limit)

    def _run_aside(self, items: np.ndarray, limit: int | None) -> Result:
        """Python handles signals only on its main thread, and only outside native code."""
        try:
            return self._aside.submit(self._run, items, limit).result()
        except BaseException:
            self.interrupt()
            raise

    def _checked(self, given: ArrayLike) -> np.ndarray:
        items, kind = exact_array(given), self._stream.input
        if items.ndim != 1 or (kind is None and items.size):
            raise InputError(f"the input must be one row of {kind}, not of shape {items.shape}")
        if kind is None or not items.size:
            return np.empty(0, self.input_dtype or np.uint8)
        if items.dtype.kind not in ("biu" if kind.is_integer else "biuf" + kind.kind):
            raise InputError(f"the program takes {kind}, not {items.dtype}")
        if kind is bit or (kind.is_integer and items.dtype != kind.dtype):
            for extreme in (
                (items.max(), items.min()) if items.dtype.kind == "i" else (items.max(),)
            ):
                if kind(extreme) != extreme:
                    raise InputError(f"the program takes {kind}, which {extreme} is not")
        return np.ascontiguousarray(items, kind.dtype)

    def _in_threads(self, items: np.ndarray, limit: int | None) -> Result:
        """The first thread's output stands in for the last's against the limit."""
        chains: list[list[Any]] = []
        consumed = made = 0
        while True:
            most = _PIECE if limit is None else min(limit - made, _PIECE)
            output, controls, taken = self._machines[0].run(items[consumed:], most)
            consumed, made = consumed + taken, made + len(output)
            first: Future[Result] = Future()
            first.set_result(Result(output, controls, taken, False))
            chains.append([first])
            for pool, machine in zip(self._pools, self._machines[1:]):
                chains[-1].append(pool.submit(_follow, machine, chains[-1][-1]))
            if len(output) < most or (limit is not None and made >= limit) or self._fault():
                break
        controls = [
            value for thread in zip(*chains) for one in thread for value in one.result().controls
        ]
        return Result(
            np.concatenate([chain[-1].result().output for chain in chains]),
            controls,
            consumed,
            False,
            len(output) >= most,
        )


def _follow(machine: Any, before: Future[Result]) -> Result:
    return _drain(machine, before.result().output, None)


def _drain(machine: Any, items: np.ndarray, limit: int | None) -> Result:
    parts, controls, consumed, made = [], [], 0, 0
    while True:
        most = max(len(items) + 4096, made)
        most = most if limit is None else min(limit - made, max(most, _PIECE))
        output, values, taken = machine.run(items[consumed:], most)
        parts.append(output)
        controls += values
        consumed, made = consumed + taken, made + len(output)
        if machine.done or len(output) < most or (limit is not None and made >= limit):
            return Result(
                np.concatenate(parts) if len(parts) > 1 else output,
                controls,
                consumed,
                machine.done,
                len(output) >= most and not machine.done,
            )
