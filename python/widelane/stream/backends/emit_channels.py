"""LLVM text for taking and emitting items, and for stopping and resuming a function.

The program, and the upstream side of each pipe, is a function that resumes where it stopped. It
writes to a channel until that holds what the reader wants, and returns a status. A stage that
cannot get an item passes the reason on to its own reader, once it has used up what it had.
A fault is such a reason, so all that was made before it still comes out.
"""

from typing import Any, NamedTuple

from widelane.stream.backends.emit_values import Values
from widelane.stream.backends.layout import ENDED, FILLED, REPORTED, STARVED, Channel, Module
from widelane.stream.compiler import ir
from widelane.stream.language.types import Array

_POINTERS = ("%scalars", "%arrays", "%input", "%output")  # the parameters of every function
_PARAMETERS = ", ".join(f"ptr noalias {name}" for name in _POINTERS)
_ARGUMENTS = ", ".join(f"ptr {name}" for name in _POINTERS)


class Cursors(NamedTuple):
    """Pointers to copies on the stack of the source's `read` slot and the sink's `write` slot."""

    read: str
    write: str


class Channels(Values):
    """Writes the parts of one function that deal with its channels.

    Attributes:
        source: The channel that takes read, which changes within the downstream side of a pipe.
        sink: The channel that the function writes.
        pipe_ends: For each pipe whose downstream side is being written, the label after it.
        cursors: None, except within a batch of rounds. A batch has all its input and room for all
            its output, so its takes and emits need no checks, and never stop the function.
    """

    def __init__(
        self, module: Module, on_stack: set[ir.Var], source: Channel, sink: Channel
    ) -> None:
        super().__init__(module, on_stack)
        self.source = source
        self.sink = sink
        self.pipe_ends: dict[Channel, str] = {}
        self.cursors: Cursors | None = None
        self._resume_labels: list[str] = []

    def finish(self) -> str:
        """End the function, and return its whole text."""
        self.stop(ENDED + self.sink.number, resume=self.enter_new())  # and so at each later call
        body, self.lines = self.lines, []
        for name in self.locals.values():
            self.lines += [f"{name} = alloca [2 x i64]", f"store i64 0, ptr {name}"]
        # The slot `resume` holds 0 at first, then the number of a stop, or a fault's status.
        resume = self.get_state(self.sink, "resume")
        cases = " ".join(f"i64 {n}, label %{to}" for n, to in enumerate(self._resume_labels, 1))
        return "\n".join(
            [
                f"define i64 @{self.sink.writer}({_PARAMETERS}) nounwind {{",
                "entry:",
                *self.lines,
                f"switch i64 {resume}, label %faulted [i64 0, label %start {cases}]",
                "faulted:",
                f"ret i64 {resume}",
                "start:",
                *body,
                "unreachable",
                "}",
            ]
        )

    def stop(self, status: Any, resume: str) -> None:
        """Return the status, and go on at the label `resume` when next called."""
        self._resume_labels.append(resume)
        self.put_state(self.sink, "resume", len(self._resume_labels))
        self.leave(f"ret i64 {status}")

    def _stop_if(self, test: str, status: Any, resume: str) -> None:
        after = self.new_label()
        self.jump_if(self.compute(f"xor i1 {test}, 1"), after)
        self.stop(status, resume)
        self.enter(after)

    def stop_if_filled(self, resume: str) -> None:
        written, wanted = self.get_state(self.sink, "write"), self.get_state(self.sink, "want")
        self._stop_if(self.compare("sge", written, wanted), FILLED, resume)

    def before_fault(self, status: int) -> None:
        if self.cursors:
            self._write_back(self.sink, "write", self.cursors.write)
        self.put_state(self.sink, "resume", status)

    def get_state(self, channel: Channel, name: str) -> str:
        return self.get(self.slot((channel, name)))

    def put_state(self, channel: Channel, name: str, value: Any) -> None:
        self.put(self.slot((channel, name)), value)

    def _advance(self, channel: Channel, name: str, count: Any) -> None:
        slot = self.slot((channel, name))
        self.put(slot, self.add(self.get_state(channel, name), count))

    def _write_back(self, channel: Channel, name: str, cursor: str) -> None:
        slot = self.slot((channel, name))
        self.put(slot, self.get(cursor))

    def held(self) -> str:
        """How many items the source holds."""
        return self.sub(self.get_state(self.source, "write"), self.get_state(self.source, "read"))

    def _item_at(self, channel: Channel, index: Any) -> str:
        start = channel.parameter or self.offset("%arrays", channel.placeholder)
        return self.offset(start, index, channel.item.size)

    def _next_to_read(self) -> str:
        return self._item_at(self.source, self.get_state(self.source, "read"))

    def fill(self, count: Any, *, most: int, resume: str) -> str:
        """Run the source's writer until the source holds `count` items, and return its status.

        `most` is the largest that `count` can be. If the writer has a control value, this function
        stops too, and goes on at `resume`.
        """
        source = self.source
        if source.parameter:
            return str(STARVED)  # only the caller can add to the program's input
        source.most_wanted = max(source.most_wanted, most, source.ahead)
        # What is left moves to the start of the buffer.
        held, moved = self.held(), self.new_label()
        self.jump_if(self.compare("eq", held, 0), moved)
        size = self.mul(held, source.item.size)
        self.move(self._item_at(source, 0), self._next_to_read(), size)
        self.enter(moved)
        self._advance(source, "origin", self.get_state(source, "read"))
        self.put_state(source, "read", 0)
        self.put_state(source, "write", held)
        self.put_state(source, "want", max(most, source.ahead) if source.ahead else count)
        status = self.compute(f"call i64 @{source.writer}({_ARGUMENTS})")
        self._stop_if(self.compare("eq", status, REPORTED), status, resume)
        return status

    def _await_item(self, count: Any, *, most: int, retry: str) -> None:
        """Fall through once the source holds any item. If it has none, ask it for `count`."""
        ready = self.new_label()
        self.jump_if(self.compare("sgt", self.held(), 0), ready)
        status = self.fill(count, most=most, resume=retry)
        self.jump_if(self.compare("sgt", self.held(), 0), ready)
        for channel, end in self.pipe_ends.items():
            self.jump_if(self.compare("eq", status, ENDED + channel.number), end)
        self.stop(status, resume=retry)
        self.enter(ready)

    def take(self, target: ir.Var) -> None:
        count = ir.length_of(target)
        if self.cursors:
            at = self.get(self.cursors.read)
            self._read_into(target, self._item_at(self.source, at))
            self.put(self.cursors.read, self.binary("add nsw", at, count))
        elif count == 1:
            self._await_item(1, most=1, retry=self.enter_new())
            self._read_into(target, self._next_to_read())
            self._advance(self.source, "read", 1)
        else:
            self._take_in_parts(target, count)

    def peek(self, target: ir.Var) -> None:
        self._await_item(1, most=1, retry=self.enter_new())
        index = self.add(self.get_state(self.source, "origin"), self.get_state(self.source, "read"))
        self.put(self.address(target), index)

    def flush(self, target: ir.Var) -> None:
        retry = self.enter_new()
        self._stop_if(self.compare("sgt", self.get_state(self.sink, "write"), 0), FILLED, retry)
        self.put(self.address(target), self.get_state(self.sink, "origin"))

    def _take_in_parts(self, target: ir.Var, count: int) -> None:
        """Fill an array with whatever the source holds, as often as it takes."""
        item_bytes = self.source.item.size
        done_key = object()
        self.put(self.slot(done_key), 0)
        retry = self.enter_new()
        self._await_item(self.sub(count, self.get(self.slot(done_key))), most=count, retry=retry)
        done = self.get(self.slot(done_key))
        part = self.least(self.sub(count, done), self.held())
        rest_of_target = self.offset(self.address(target), done, item_bytes)
        size = self.mul(part, item_bytes)
        self.move(rest_of_target, self._next_to_read(), size)
        self._advance(self.source, "read", part)
        done_slot = self.slot(done_key)
        done = self.add(done, part)
        self.put(done_slot, done)
        self.jump_if(self.compare("slt", done, count), retry)

    def _read_into(self, target: ir.Var, pointer: str) -> None:
        if isinstance(target.type, Array):
            self.move(self.address(target), pointer, target.type.size)
        else:
            self.store(self.address(target), self.load(pointer, target.type), target.type)

    def emit(self, value: Any) -> None:
        sink, count = self.sink, ir.length_of(value)
        if self.cursors:
            at = self.get(self.cursors.write)
            self._write_from(value, self._item_at(sink, at))
            self.put(self.cursors.write, self.binary("add nsw", at, count))
            return
        sink.most_emitted = max(sink.most_emitted, count)
        self._write_from(value, self._item_at(sink, self.get_state(sink, "write")))
        self._advance(sink, "write", count)
        after = self.new_label()
        self.stop_if_filled(resume=after)
        self.enter(after)

    def _write_from(self, value: Any, pointer: str) -> None:
        if isinstance(value.type, Array):
            self.move(pointer, self.address(value), value.type.size)
        else:
            self.store(pointer, self.value(value), self.sink.item)

    def begin_batch(self) -> None:
        """Move the channels' positions to the stack, where LLVM can keep them in registers."""
        self.cursors = Cursors(read=self.local(object()), write=self.local(object()))
        self.put(self.cursors.read, self.get_state(self.source, "read"))
        self.put(self.cursors.write, self.get_state(self.sink, "write"))

    def end_batch(self) -> None:
        assert self.cursors
        self._write_back(self.source, "read", self.cursors.read)
        self._write_back(self.sink, "write", self.cursors.write)
        self.cursors = None
