"""The last pass: LLVM text for a whole program.

The program, and the upstream side of each pipe, is a function that resumes where it stopped. It
writes to a channel until that holds what the reader wants, and returns a status. A stage that
cannot get an item passes the reason on to its own reader, once it has used up what it had.
A fault is such a reason, so all that was made before it still comes out.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from widelane.stream.backends.emit_values import DECLARATIONS, Layout, Values, stored_as
from widelane.stream.compiler import ir
from widelane.stream.compiler.vectorize import cardinality, ends_by_emitting
from widelane.stream.language.types import INT, Array, Scalar, uint8

# A fault is negative, and ENDED has the number of the channel whose writer ended added to it.
REPORTED, FILLED, STARVED, ENDED = range(4)
_PARAMETERS = ", ".join(f"ptr noalias %{name}" for name in ("scalars", "arrays", "input", "output"))
_ARGUMENTS = _PARAMETERS.replace(" noalias", "")
_UNROLLED_NODES = 150


@dataclass(eq=False)
class Channel:
    """Holds the items from its `read` slot to its `write` slot. The writer stops at `want`."""

    number: int
    item: Scalar
    base: str = ""  # a parameter, or else it lies among the arrays
    ahead: int = 0
    most_wanted: int = 1
    most_emitted: int = 1


@dataclass
class Module:
    layout: Layout = field(default_factory=Layout)
    functions: list[str] = field(default_factory=list)
    channels: list[Channel] = field(default_factory=list)
    reports: list[ir.Report] = field(default_factory=list)
    kernels: dict[Any, None] = field(default_factory=dict)
    text: str = ""


def _brief(unit: ir.Unit) -> set[ir.Var]:
    """The scalars that are used only where their function cannot stop, and so need no slot."""

    def uses(tree: Any) -> Counter[ir.Var]:
        return Counter(node for node in ir.walk(tree) if isinstance(node, ir.Var))

    everywhere, brief = uses(unit.body), set(uses(unit.setup))
    bodies = [unit.body]
    while bodies:
        run: list[Any] = []
        for node in (*bodies.pop(), None):
            if node is not None and not ir.has_io(node):
                run.append(node)
                continue
            # A take stops before it writes, and an emit after it reads.
            run += [node] * isinstance(node, ir.Emit)
            brief |= {v for v, count in uses(tuple(run)).items() if count == everywhere[v]}
            run = [node] * isinstance(node, ir.Take)
            bodies += [
                getattr(node, key, ())
                for key in ("body", "then", "otherwise", "up", "down")
                if hasattr(node, key)
            ]
    return brief


class _Function(Values):
    def __init__(self, module: Module, brief: set[ir.Var], source: Channel, sink: Channel) -> None:
        super().__init__(module.layout, brief)
        self._module, self._source, self._sink = module, source, sink
        self._resumes: list[str] = []
        self._exits: dict[Any, str] = {}  # for blocks, and for the pipes whose readers we are in
        self._cursors: tuple[str, str] | None = None  # in a run of rounds, which cannot stop

    def write(self, name: str, body: ir.Body) -> None:
        self._body(body)
        self.enter(end := self.label())
        self._stop(ENDED + self._sink.number, end)
        cases = " ".join(f"i64 {n}, label %{label}" for n, label in enumerate(self._resumes, 1))
        body_lines, self.lines = (
            self.lines,
            [f"{a} = alloca [2 x i64]\nstore i64 0, ptr {a}" for a in self.allocations.values()],
        )
        resume = self.get(self.slot((self._sink, "resume")))
        self.lines += [
            f"switch i64 {resume}, label %faulted [i64 0, label %start {cases}]",
            "faulted:",
            f"ret i64 {resume}",
            "start:",
        ]
        lines = "\n".join([*self.lines, *body_lines, "unreachable"])
        self._module.functions.append(
            f"define i64 @{name}({_PARAMETERS}) nounwind {{\nentry:\n{lines}\n}}"
        )

    def _stop(self, status: Any, resume: str) -> None:
        self._resumes.append(resume)
        self.put(self.slot((self._sink, "resume")), len(self._resumes))
        self.leave(f"ret i64 {status}")

    def _stop_if(self, test: str, status: Any, resume: str) -> None:
        self.jump_if(self.do(f"xor i1 {test}, 1"), after := self.label())
        self._stop(status, resume)
        self.enter(after)

    def _keep_fault(self, status: int) -> None:
        if self._cursors:
            self.put(self.slot((self._sink, "write")), self.get(self._cursors[1]))
        self.put(self.slot((self._sink, "resume")), status)

    def _allow_interrupt(self, loop: ir.Loop) -> None:
        if ir.may_spin(loop):
            flag = self.do(f"load volatile i64, ptr {self.slot('interrupted')}")
            self.fault_if(self.do(f"icmp ne i64 {flag}, 0"), loop.where, "interrupted")

    def _field(self, channel: Channel, name: str) -> str:
        return self.get(self.slot((channel, name)))

    def _held(self, channel: Channel) -> str:
        return self.do(f"sub i64 {self._field(channel, 'write')}, {self._field(channel, 'read')}")

    def _at(self, channel: Channel, index: Any) -> str:
        base = channel.base or self.offset("%arrays", f"BUFFER{channel.number}_")
        return self.offset(base, index, channel.item.size)

    def _advance(self, channel: Channel, name: str, count: Any) -> None:
        self.put(
            self.slot((channel, name)), self.do(f"add i64 {self._field(channel, name)}, {count}")
        )

    def _fill(self, count: Any, most: int, resume: str) -> str:
        """Asks the source to hold `count` items. Returns why it stopped."""
        source = self._source
        if source.base:
            return str(STARVED)
        source.most_wanted = max(source.most_wanted, most, source.ahead)
        held = self._held(source)
        self.jump_if(self.do(f"icmp eq i64 {held}, 0"), moved := self.label())
        size = self.do(f"mul i64 {held}, {source.item.size}")
        self.move(self._at(source, 0), self._at(source, self._field(source, "read")), size)
        self.enter(moved)
        for name, value in (
            ("read", 0),
            ("write", held),
            ("want", max(most, source.ahead) if source.ahead else count),
        ):
            self.put(self.slot((source, name)), value)
        status = self.do(f"call i64 @stage{source.number}({_ARGUMENTS})")
        self._stop_if(self.do(f"icmp eq i64 {status}, {REPORTED}"), status, resume)
        return status

    def _await_item(self, count: Any, most: int, retry: str) -> None:
        """Falls through once the source holds any item."""
        self.jump_if(self.do(f"icmp sgt i64 {self._held(self._source)}, 0"), ready := self.label())
        status = self._fill(count, most, retry)
        self.jump_if(self.do(f"icmp sgt i64 {self._held(self._source)}, 0"), ready)
        for pipe, label in self._exits.items():
            if isinstance(pipe, Channel):
                self.jump_if(self.do(f"icmp eq i64 {status}, {ENDED + pipe.number}"), label)
        self._stop(status, retry)
        self.enter(ready)

    def _transfer(self, node: ir.Take | ir.Emit, pointer: str) -> None:
        place = node.target if isinstance(node, ir.Take) else node.value
        if isinstance(place.type, Array):
            own = self.address(place)
            self.move(
                *((own, pointer) if isinstance(node, ir.Take) else (pointer, own)), place.type.size
            )
        elif isinstance(node, ir.Take):
            self.store(self.address(place), self.load(pointer, place.type), place.type)
        else:
            self.store(pointer, self.value(place), self._sink.item)

    def _take(self, node: ir.Take) -> None:
        source, count = self._source, ir.length_of(node.target)
        if count == 1:
            self.enter(retry := self.label())
            self._await_item(1, 1, retry)
            self._transfer(node, self._at(source, self._field(source, "read")))
            return self._advance(source, "read", 1)
        key = object()
        self.put(self.slot(key), 0)
        self.enter(retry := self.label())
        self._await_item(self.do(f"sub i64 {count}, {self.get(self.slot(key))}"), count, retry)
        done = self.get(self.slot(key))
        part = self.least(self.do(f"sub i64 {count}, {done}"), self._held(source))
        target = self.offset(self.address(node.target), done, source.item.size)
        size = self.do(f"mul i64 {part}, {source.item.size}")
        self.move(target, self._at(source, self._field(source, "read")), size)
        self._advance(source, "read", part)
        self.put(self.slot(key), done := self.do(f"add i64 {done}, {part}"))
        self.jump_if(self.do(f"icmp slt i64 {done}, {count}"), retry)

    def _stop_if_filled(self, resume: str) -> None:
        is_full = self.do(
            f"icmp sge i64 {self._field(self._sink, 'write')}, {self._field(self._sink, 'want')}"
        )
        self._stop_if(is_full, FILLED, resume)

    def _body(self, body: ir.Body) -> None:
        for node in body:
            self._statement(node)

    def _statement(self, node: Any) -> None:
        match node:
            case ir.Assign():
                self._assign(node.target, node.value)
            case ir.If():
                otherwise, end = self.label(), self.label()
                self.jump_if(self.do(f"icmp eq i64 {self.value(node.test)}, 0"), otherwise)
                self._body(node.then)
                self.leave(f"br label %{end}")
                self.enter(otherwise)
                self._body(node.otherwise)
                self.enter(end)
            case ir.Block():
                end = self._exits[node.label] = self.label()
                self._body(node.body)
                self.enter(end)
            case ir.Exit():
                self.leave(f"br label %{self._exits[node.label]}")
            case ir.Loop():
                self._loop(node)
            case ir.Take() | ir.Emit() if self._cursors:
                is_emit = isinstance(node, ir.Emit)
                cursor, channel = self._cursors[is_emit], (self._source, self._sink)[is_emit]
                self._transfer(node, self._at(channel, at := self.get(cursor)))
                count = ir.length_of(node.value if isinstance(node, ir.Emit) else node.target)
                self.put(cursor, self.do(f"add nsw i64 {at}, {count}"))
            case ir.Take():
                self._take(node)
            case ir.Emit():
                sink, count = self._sink, ir.length_of(node.value)
                sink.most_emitted = max(sink.most_emitted, count)
                self._transfer(node, self._at(sink, self._field(sink, "write")))
                self._advance(sink, "write", count)
                self._stop_if_filled(after := self.label())
                self.enter(after)
            case ir.Report():
                for variable in node.values:
                    self.address(variable)
                self.put(self.slot("report"), len(self._module.reports))
                self._module.reports.append(node)
                self._stop(REPORTED, after := self.label())
                self.enter(after)
            case ir.Pipe():
                self._pipe(node)
            case ir.External():
                self._external(node)

    def _assign(self, target: Any, value: Any) -> None:
        if isinstance(target.type, Scalar):
            result = self.value(value)
            self.store(self.address(target), result, target.type)
        elif isinstance(value.type, Array):
            source = self.address(value)
            self.move(self.address(target), source, target.type.size)
        else:
            item, result, start = target.type.item, self.value(value), self.address(target)
            self._count_to(
                target.type.length,
                lambda at: self.store(self.offset(start, at, item.size), result, item),
            )

    def _count_to(self, count: Any, body: Any, hint: str = "") -> None:
        """A loop that cannot stop."""
        counter, end = self.local(object()), self.label()
        self.put(counter, 0)
        self.jump_if(self.do(f"icmp sle i64 {count}, 0"), end)
        self.enter(head := self.label())
        body(at := self.get(counter))
        self.put(counter, at := self.do(f"add nsw i64 {at}, 1"))
        more = self.do(f"icmp slt i64 {at}, {count}")
        self.lines += [f"br i1 {more}, label %{head}, label %{end}{hint}", f"{end}:"]

    def _round(self, loop: ir.Loop, at: str) -> None:
        if loop.counter:
            self.store(self.address(loop.counter), at, INT)
        self._body(loop.body)

    def _loop(self, loop: ir.Loop) -> None:
        if loop.count is not None and (self._cursors or not ir.has_io(loop)):

            def one_round(at: str) -> None:
                self._allow_interrupt(loop)
                self._round(loop, at)

            return self._count_to(self.value(loop.count), one_round)
        done, count, end, left = object(), object(), self.label(), None
        if loop.count is not None:
            self.put(self.slot(done), 0)
            self.put(self.slot(count), self.value(loop.count))
        self.enter(head := self.label())
        self._allow_interrupt(loop)
        at = "0"
        if loop.count is not None:
            at = self.get(self.slot(done))
            self.jump_if(self.do(f"icmp sge i64 {at}, {self.get(self.slot(count))}"), end)
            left = self.do(f"sub i64 {self.get(self.slot(count))}, {at}")
        if loop.factor and not self._cursors:
            self._rounds(loop, at, left, done, head)
        if loop.count is not None:
            self.put(self.slot(done), self.do(f"add i64 {at}, 1"))
        self._round(loop, at)
        self.leave(f"br label %{head}")
        self.enter(end)

    def _rounds(self, loop: ir.Loop, first: str, left: str | None, done: object, head: str) -> None:
        """Runs at once the rounds that are certain to be wanted and have their input, if any."""
        taken, emitted = cardinality(loop.body) or (0, 0)
        source, sink, rounds = self._source, self._sink, left or str(1 << 40)
        if emitted:
            room = self.do(f"sub i64 {self._field(sink, 'want')}, {self._field(sink, 'write')}")
            if ends_by_emitting(loop.body) and _emits_once(loop.body):
                room = self.do(f"add i64 {room}, {emitted - 1}")  # one array is made whole anyway
                sink.most_emitted = max(sink.most_emitted, emitted)
            elif not ends_by_emitting(loop.body):
                room = self.do(f"sub i64 {room}, 1")
            rounds = self.least(rounds, self.do(f"sdiv i64 {room}, {emitted}"))
        if taken:
            wanted = self.do(f"mul i64 {self.least(rounds, loop.factor)}, {taken}")
            self.jump_if(
                self.do(f"icmp sge i64 {self._held(source)}, {wanted}"), ready := self.label()
            )
            self._fill(wanted, loop.factor * taken, head)
            self.enter(ready)
            rounds = self.least(rounds, self.do(f"sdiv i64 {self._held(source)}, {taken}"))
        self.jump_if(self.do(f"icmp sle i64 {rounds}, 0"), single := self.label())
        self._cursors = cursors = self.local(object()), self.local(object())
        self.put(cursors[0], self._field(source, "read"))
        self.put(cursors[1], self._field(sink, "write"))
        is_small = ir.size_of(loop.body) < _UNROLLED_NODES and not ir.contains(
            loop.body, ir.Loop | ir.External
        )
        hint = ", !llvm.loop !0" * is_small
        self._count_to(
            rounds, lambda at: self._round(loop, self.do(f"add nsw i64 {first}, {at}")), hint
        )
        self._cursors = None
        self.put(self.slot((source, "read")), self.get(cursors[0]))
        self.put(self.slot((sink, "write")), self.get(cursors[1]))
        self.put(self.slot(done), self.do(f"add i64 {first}, {rounds}"))
        if emitted:
            self._stop_if_filled(head)
        self.leave(f"br label %{head}")
        self.enter(single)

    def _pipe(self, pipe: ir.Pipe) -> None:
        channel = Channel(len(self._module.channels), pipe.item, ahead=pipe.ahead)
        self._module.channels.append(channel)
        outer = self._source
        _Function(self._module, self._brief, outer, channel).write(
            f"stage{channel.number}", pipe.up
        )
        for name in ("read", "write", "resume"):
            self.put(self.slot((channel, name)), 0)
        self._source, self._exits[channel] = channel, self.label()
        self._body(pipe.down)
        self._source = outer
        self.enter(self._exits.pop(channel))

    def _external(self, node: ir.External) -> None:
        def passed(kind: Scalar) -> str:
            extension = "" if kind.size >= 4 else " signext" if kind.kind == "i" else " zeroext"
            return stored_as(kind) + extension

        kernel, args = node.kernel, []
        self._module.kernels[kernel] = None
        for arg, kind in zip(node.args, (each.in_stream for each in kernel.parameters)):
            if isinstance(kind, Array):
                args.append(f"ptr {self.address(arg)}")
            else:
                args.append(f"{passed(kind)} {self.narrowed(self.value(arg), stored_as(kind))}")
        call = f"{self.do(f'load ptr, ptr {self.slot(kernel)}')}({', '.join(args)})"
        if node.target is None:
            self.lines.append(f"call void {call}")
            return
        kind = kernel.result.in_stream
        result = self.widened(self.do(f"call {stored_as(kind)} {call}"), kind, stored_as(kind))
        self.store(
            self.address(node.target),
            self._cast(result, INT, kind) if kind.is_integer else result,
            kind,
        )


def _emits_once(body: ir.Body) -> bool:
    return sum(isinstance(node, ir.Emit) for node in ir.walk(body)) == 1 and any(
        isinstance(node, ir.Emit) for node in body
    )


def emit(unit: ir.Unit) -> Module:
    """The program is the function `stage1`, which reads channel 0 and writes channel 1."""
    ends = [Channel(0, unit.takes or uint8, "%input"), Channel(1, unit.emits or uint8, "%output")]
    module = Module(channels=list(ends))
    layout = module.layout
    for channel in ends:
        for name in ("read", "write", "want"):
            layout.scalar((channel, name))
    layout.scalar("interrupted")
    _Function(module, _brief(unit), *ends).write("stage1", unit.setup + unit.body)
    text = "\n".join(module.functions)
    for channel in module.channels[2:]:
        size = (channel.most_wanted + channel.most_emitted) * channel.item.size
        text = text.replace(f"BUFFER{channel.number}_", str(layout.array(channel, size)))
    constants = [
        f'{name} = private constant [{len(data)} x i8] c"\\{data.hex(chr(92))}", align 32'
        for data, name in layout.constants.items()
    ]
    hints = ["!0 = distinct !{!0, !1}", '!1 = !{!"llvm.loop.unroll.count", i32 16}']
    module.text = "\n".join([*DECLARATIONS, *constants, text, *hints])
    return module
