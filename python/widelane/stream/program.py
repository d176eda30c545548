"""Runs a stream program on arrays."""

import copy
import threading
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from widelane.errors import InputError, check_count
from widelane.stream.backends.emit import emit
from widelane.stream.backends.interpreter import Interpreter
from widelane.stream.backends.native import Code, Machine
from widelane.stream.backends.runner import Runner
from widelane.stream.balance import all_keep_step
from widelane.stream.compiler import ir
from widelane.stream.compiler.check import check
from widelane.stream.compiler.fold import fold
from widelane.stream.compiler.fuse import fuse
from widelane.stream.compiler.tables import make_tables
from widelane.stream.compiler.vectorize import vectorize as choose_widths
from widelane.stream.language.parts import Piped, Stage, as_stage
from widelane.stream.language.tags import Tag
from widelane.stream.language.types import ProgramError, Scalar, bit, exact_array
from widelane.stream.parameters import exact_value, parameters_in
from widelane.stream.running import PIECE_ITEMS, Part, Result, tags_from
from widelane.stream.tagging import keys_in, place_tags

_HIGHEST_LIMIT = 1 << 40  # more than any memory holds


class Program:
    """A stage, checked and compiled, with its state between calls.

    No argument but the stage changes a result.

    Args:
        stage: The whole program.
        interpret: Run it by the reference interpreter, which is very slow, instead of compiling it.
        vectorize: Let stages handle many items at once.
        tables: Replace code with look-up tables where those are faster.
        interruptible: Let Ctrl-C into a loop that might be endless. For that, the main thread hands
            each call to another. A program that is known to return can save those tens of
            microseconds with False.

    Attributes:
        input_dtype: NumPy's type for the items that it takes, or None if it takes none.
        output_dtype: The same for the items that it emits.
        has_controls: Whether it returns control values.
        has_packets: Whether it does, and each has a sure place in the output. For that they must
            come from its last stage, and it must run on one thread.
        parameters: The present value of each parameter that it uses, by name.
        tags_taken: The type of each tag that it looks for on its input, by name.
        tags_written: The names of the tags that it writes.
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
        stream = self._stream = as_stage(stage).stream
        self.input_dtype = stream.input.dtype if stream.input else None
        self.output_dtype = stream.output.dtype if stream.output else None
        # There is one unit, and one runner, for each thread.
        self._units = [check(part) for part in _parts_by_thread(stage)]
        bodies = self._bodies = tuple(unit.body for unit in self._units)
        earlier_stages = tuple(pipe.up for pipe in ir.find_all(bodies, ir.Pipe))
        self.has_controls = _has_controls(bodies)
        are_placed = len(bodies) == 1 and not _has_controls(earlier_stages)
        self.has_packets = self.has_controls and are_placed
        self._declared = parameters_in(self._units)
        self.parameters = {name: each.default for name, each in self._declared.items()}
        keys = keys_in(bodies)
        self.tags_written = {node.key.name for node in ir.find_all(bodies, ir.WriteTag)}
        self._units, self._pockets = place_tags(self._units)
        self.tags_taken = {name: keys[name].type for name in self._pockets[0]}
        self._codes: list[Code] | None = None
        if not interpret:
            self._units = [
                _optimised(unit, vectorize=vectorize, tables=tables) for unit in self._units
            ]
            self._codes = [Code(emit(unit)) for unit in self._units]
        loops = (loop for unit in self._units for loop in ir.find_all(unit.body, ir.Loop))
        self._needs_watching = interruptible and any(map(ir.may_spin, loops))
        self.reset()

    def fresh_copy(self) -> "Program":
        """Another program with the same code, at its start. It takes no time to compile."""
        other = copy.copy(self)
        other.reset()
        return other

    def reset(self) -> None:
        """Go back to the start, and forget any fault. Parameters keep their values."""
        # All that differs between copies is made here. A thread starts only when it is given work.
        self._later_threads = [ThreadPoolExecutor(1, "stage") for _ in self._units[1:]]
        self._side_thread = ThreadPoolExecutor(1, "program")
        self._runners: list[Runner]
        if self._codes is None:
            self._runners = [Interpreter(unit) for unit in self._units]
        else:
            self._runners = [Machine(code) for code in self._codes]
        self._parts = [Part(*pair) for pair in zip(self._runners, self._pockets)]
        self.set(self.parameters)

    def keeps_step(self, taken: int = 1, emitted: int = 1) -> bool:
        """Whether its output always follows its input at one rate.

        Args:
            taken: For so many items that it takes,
            emitted: it must emit this many.
        """
        return all_keep_step(list(self._bodies), taken, emitted)

    def set(self, values: Mapping[str, Any]) -> None:
        """Change parameters, between two calls of process(). If any is wrong, none is changed.

        Args:
            values: By name.
        """
        if unknown := [name for name in values if name not in self._declared]:
            raise InputError(
                f"the program uses no parameter {unknown[0]!r}; "
                f"it has {', '.join(self._declared) or 'none'}"
            )
        new = {
            name: exact_value(f"the parameter {name}", self._declared[name].type, value)
            for name, value in values.items()
        }
        self.parameters = self.parameters | new  # a new dict, which no copy shares
        for runner in self._runners:
            for name, value in new.items():
                runner.set(self._declared[name], value)

    def interrupt(self) -> None:
        """From another thread: end the program with a fault, even in an endless loop."""
        for runner in self._runners:
            runner.interrupt()

    def explain(self) -> str:
        """Print the widths and tables that the compiler chose, and return that text."""
        notes = [note for unit in self._units for note in unit.notes]
        text = "\n".join(notes) or "every item is handled by itself, with no table"
        print(text)
        return text

    def process(
        self, items: ArrayLike = (), *, limit: int | None = None, tags: Iterable[Tag] = ()
    ) -> Result:
        """Run until more input is needed, the program ends, or the limit is reached.

        A fault raises ProgramError until reset(), and so does a program that Ctrl-C has
        interrupted.

        Args:
            items: The next input. How it is cut up makes no difference.
            limit: Stop once about this many items are out. A program that takes nothing needs it.
            tags: Those on `items`, each as its item's index, its name and any value.
        """
        items = self._checked(items)
        tags = self._checked_tags(tags, len(items))
        if limit is not None:
            limit = check_count("limit", limit, 1, _HIGHEST_LIMIT)
        elif self._stream.input is None and self._stream.output:
            raise InputError("a program that takes nothing needs a limit")
        if self._fault():
            result = Result(np.empty(0, self.output_dtype), controls=[], consumed=0, done=False)
        elif self._needs_watching and threading.current_thread() is threading.main_thread():
            result = self._run_aside(items, tags, limit)
        else:
            result = self._run(items, tags, limit)
        if fault := self._fault():
            fault.result = result
            raise fault
        return result

    def _fault(self) -> ProgramError | None:
        """The fault of the last thread that has one, since that came at the earliest item."""
        return next((runner.fault for runner in reversed(self._runners) if runner.fault), None)

    def _run(self, items: np.ndarray, tags: list[Tag], limit: int | None) -> Result:
        if self._later_threads:
            return self._run_in_threads(items, tags, limit)
        return self._parts[0].run(items, tags, limit)

    def _run_aside(self, items: np.ndarray, tags: list[Tag], limit: int | None) -> Result:
        """Python handles signals only on its main thread, and only outside native code."""
        try:
            return self._side_thread.submit(self._run, items, tags, limit).result()
        except BaseException:
            self.interrupt()
            raise

    def _checked(self, given: ArrayLike) -> np.ndarray:
        """The input as a row of the program's type. Nothing that would change a value is taken."""
        items, kind = exact_array(given), self._stream.input
        if items.ndim != 1 or (kind is None and items.size):
            raise InputError(f"the input must be one row of {kind}, not of shape {items.shape}")
        if kind is None or not items.size:
            return np.empty(0, self.input_dtype or np.uint8)
        allowed_kinds = "biu" if kind.is_integer else "biuf" + kind.kind
        if items.dtype.kind not in allowed_kinds:
            raise InputError(f"the program takes {kind}, not {items.dtype}")
        if kind is bit or (kind.is_integer and items.dtype != kind.dtype):
            _check_integers(items, kind)
        return np.ascontiguousarray(items, kind.dtype)

    def _checked_tags(self, given: Iterable[Tag], item_count: int) -> list[Tag]:
        """Those that the program looks for, in order, with values of their own types."""
        tags = []
        for at, name, value in (Tag(*each) for each in given):
            if not 0 <= at < item_count:
                raise InputError(f"the tag {name} is on item {at}, but there are {item_count}")
            if name in self.tags_taken:
                kind = self.tags_taken[name]
                tags.append(Tag(at, name, kind and exact_value(f"the tag {name}", kind, value)))
        return sorted(tags, key=lambda tag: tag.at)

    def _run_in_threads(self, items: np.ndarray, tags: list[Tag], limit: int | None) -> Result:
        """This thread runs the first part, and hands each piece of its output to the others.

        The limit applies to the first part's output, since the last one's is not yet known.
        """
        first_part, *later_parts = self._parts
        pieces: list[list[Future[Result]]] = []  # [piece, thread]
        consumed = made = 0
        while True:
            most = PIECE_ITEMS if limit is None else min(limit - made, PIECE_ITEMS)
            first = first_part.run(items[consumed:], tags_from(consumed, tags), most)
            consumed += first.consumed
            made += len(first.output)
            steps: list[Future[Result]] = [Future()]
            steps[0].set_result(first)
            for thread, part in zip(self._later_threads, later_parts):
                steps.append(thread.submit(_run_after, steps[-1], part))
            pieces.append(steps)
            has_more = first.is_limited
            is_at_limit = limit is not None and made >= limit
            if not has_more or is_at_limit or self._fault():
                break
        all_controls = []
        for steps_of_thread in zip(*pieces):
            for step in steps_of_thread:
                all_controls += step.result().controls
        lasts = [steps[-1].result() for steps in pieces]
        all_tags, start = [], 0
        for last in lasts:
            all_tags += [tag._replace(at=start + tag.at) for tag in last.tags]
            start += len(last.output)
        output = np.concatenate([last.output for last in lasts])
        return Result(output, all_controls, consumed, False, is_limited=has_more, tags=all_tags)


def _parts_by_thread(stage: Stage) -> list[Stage]:
    if isinstance(stage, Piped) and stage.in_threads:
        return _parts_by_thread(stage.up) + _parts_by_thread(stage.down)
    return [stage]


def _has_controls(bodies: tuple[ir.Body, ...]) -> bool:
    return any(report.text is None for report in ir.find_all(bodies, ir.Report))


def _optimised(unit: ir.Unit, *, vectorize: bool, tables: bool) -> ir.Unit:
    unit = fuse(fold(unit))
    if vectorize:
        unit = choose_widths(unit)
    if tables:
        unit = make_tables(unit)
    return unit


def _check_integers(items: np.ndarray, kind: Scalar) -> None:
    extremes = [items.max()]
    if items.dtype.kind == "i":
        extremes.append(items.min())
    for extreme in extremes:
        if kind(extreme) != extreme:
            raise InputError(f"the program takes {kind}, which {extreme} is not")


def _run_after(upstream: Future[Result], part: Part) -> Result:
    return part.run(upstream.result().output, upstream.result().tags, limit=None)
