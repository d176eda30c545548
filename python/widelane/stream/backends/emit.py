"""The last pass: LLVM text for a program's statements, and for the whole program."""

from collections.abc import Callable, Iterator
from typing import Any

from widelane.stream.backends.emit_channels import Channels
from widelane.stream.backends.emit_values import math_declarations, stored_as
from widelane.stream.backends.instructions import DECLARATIONS
from widelane.stream.backends.layout import (
    INTERRUPT_FLAG,
    REPORT_NUMBER,
    REPORTED,
    Channel,
    Module,
)
from widelane.stream.backends.runner import Fault
from widelane.stream.compiler import ir
from widelane.stream.compiler.vectorize import cardinality, ends_by_emitting
from widelane.stream.language.types import INT, Array, Scalar, uint8

# LLVM is told to unroll a batch whose rounds are small. No result depends on these two numbers.
_SMALL_ROUND_NODES = 150
_UNROLLED_ROUNDS = 16
_UNROLL_HINT = ", !llvm.loop !0"
_UNROLL_METADATA = [
    "!0 = distinct !{!0, !1}",
    f'!1 = !{{!"llvm.loop.unroll.count", i32 {_UNROLLED_ROUNDS}}}',
]
_ENDLESS_ROUNDS = 1 << 40  # more than any call's input or output has items


def _unbroken_runs(body: ir.Body) -> Iterator[ir.Body]:
    """The runs of statements, at any depth, within which the function cannot stop."""
    run: list[ir.Node] = []
    for node in body:
        if not ir.has_io(node):
            run.append(node)
            continue
        # An emit stops only after it has read its value, and a take before it writes its target.
        if isinstance(node, ir.Emit):
            run.append(node)
        yield tuple(run)
        run = [node] if isinstance(node, ir.Take) else []
        for inner in ir.bodies_of(node).values():
            yield from _unbroken_runs(inner)
    yield tuple(run)


def _short_lived(unit: ir.Unit) -> set[ir.Var]:
    """The variables whose every use is in one unbroken run. Such scalars can live on the stack."""
    all_uses = ir.count_uses(unit.body)
    variables = set(ir.count_uses(unit.setup))
    for run in _unbroken_runs(unit.body):
        variables |= {each for each, uses in ir.count_uses(run).items() if uses == all_uses[each]}
    return variables


def _emits_once(body: ir.Body) -> bool:
    """Whether it has just one emit, and that lies in no loop or branch."""
    emits = ir.find_all(body, ir.Emit)
    return len(emits) == 1 and emits[0] in body


def _c_parameter(kind: Scalar) -> str:
    """C's calling convention has the caller extend an integer of under 32 bits."""
    if kind.size >= 4:
        return stored_as(kind)
    return f"{stored_as(kind)} {'signext' if kind.kind == 'i' else 'zeroext'}"


class _Function(Channels):
    """Writes the function that runs some statements between a source and a sink."""

    def write(self, body: ir.Body) -> None:
        """Add the function to the module."""
        self._block_ends: dict[object, str] = {}
        self._body(body)
        self.module.functions.append(self.finish())

    def _body(self, body: ir.Body) -> None:
        for node in body:
            match node:
                case ir.Assign():
                    self._assign(node.target, node.value)
                case ir.If():
                    self._branch(node)
                case ir.Block():
                    end = self._block_ends[node.label] = self.new_label()
                    self._body(node.body)
                    self.enter(end)
                case ir.Exit():
                    self.jump(self._block_ends[node.label])
                case ir.Loop():
                    self._loop(node)
                case ir.Take():
                    self.take(node.target)
                case ir.Emit():
                    self.emit(node.value)
                case ir.Peek():
                    self.peek(node.target)
                case ir.Flush():
                    self.flush(node.target)
                case ir.Report():
                    self._report(node)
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

            def fill_item(at: str) -> None:
                self.store(self.offset(start, at, item.size), result, item)

            self._count_to(target.type.length, fill_item)

    def _branch(self, node: ir.If) -> None:
        otherwise, end = self.new_label(), self.new_label()
        self.jump_if(self.compare("eq", self.value(node.test), 0), otherwise)
        self._body(node.then)
        self.jump(end)
        self.enter(otherwise)
        self._body(node.otherwise)
        self.enter(end)

    def _report(self, node: ir.Report) -> None:
        for variable in node.values:
            self.address(variable)  # this gives it a place in the layout, where the caller looks
        self.put(self.slot(REPORT_NUMBER), len(self.module.reports))
        self.module.reports.append(node)
        after = self.new_label()
        self.stop(REPORTED, resume=after)
        self.enter(after)

    def _count_to(self, count: Any, write_round: Callable[[str], None], hint: str = "") -> None:
        """A loop in which the function cannot stop. `write_round` is given the round's number."""
        counter, end = self.local(object()), self.new_label()
        self.put(counter, 0)
        self.jump_if(self.compare("sle", count, 0), end)
        head = self.enter_new()
        at = self.get(counter)
        write_round(at)
        done = self.binary("add nsw", at, 1)
        self.put(counter, done)
        has_more = self.compare("slt", done, count)
        self.lines += [f"br i1 {has_more}, label %{head}, label %{end}{hint}", f"{end}:"]

    def _round(self, loop: ir.Loop, at: str) -> None:
        if loop.counter:
            self.store(self.address(loop.counter), at, INT)
        self._body(loop.body)

    def _allow_interrupt(self, loop: ir.Loop) -> None:
        if ir.may_spin(loop):
            flag = self.compute(f"load volatile i64, ptr {self.slot(INTERRUPT_FLAG)}")
            self.fault_if(self.compare("ne", flag, 0), Fault.INTERRUPTED, loop.where)

    def _loop(self, loop: ir.Loop) -> None:
        may_stop = self.cursors is None and ir.has_io(loop)
        if loop.count is None or may_stop:
            self._resumable_loop(loop)
            return

        def write_round(at: str) -> None:
            self._allow_interrupt(loop)
            self._round(loop, at)

        self._count_to(self.value(loop.count), write_round)

    def _resumable_loop(self, loop: ir.Loop) -> None:
        """A loop whose state is in slots. It runs a batch when it can, and else a single round."""
        is_counted = loop.count is not None
        done_key, count_key, end = object(), object(), self.new_label()
        if is_counted:
            self.put(self.slot(done_key), 0)
            self.put(self.slot(count_key), self.value(loop.count))
        head = self.enter_new()
        self._allow_interrupt(loop)
        done, left = "0", str(_ENDLESS_ROUNDS)
        if is_counted:
            done = self.get(self.slot(done_key))
            self.jump_if(self.compare("sge", done, self.get(self.slot(count_key))), end)
            left = self.sub(self.get(self.slot(count_key)), done)
        if loop.batch_rounds and self.cursors is None:
            self._batch(loop, done=done, left=left, done_key=done_key, head=head)
        if is_counted:
            self.put(self.slot(done_key), self.add(done, 1))
        self._round(loop, done)
        self.jump(head)
        self.enter(end)

    def _batch(self, loop: ir.Loop, *, done: str, left: str, done_key: object, head: str) -> None:
        """Run at once the rounds that are certain to be wanted and have their input.

        It then jumps back to the loop's `head`, or falls through if there is no such round. `done`
        and `left` are the loop's numbers of rounds, and `done_key` is the slot of the first.
        """
        one_round = cardinality(loop.body)
        assert one_round
        rounds = left
        if one_round.emitted:
            rounds = self.least(rounds, self._rounds_wanted(loop, one_round.emitted))
        if one_round.taken:
            wanted = self.mul(self.least(rounds, loop.batch_rounds), one_round.taken)
            ready = self.new_label()
            self.jump_if(self.compare("sge", self.held(), wanted), ready)
            self.fill(wanted, most=loop.batch_rounds * one_round.taken, resume=head)
            self.enter(ready)
            rounds = self.least(rounds, self.binary("sdiv", self.held(), one_round.taken))
        single_round = self.new_label()
        self.jump_if(self.compare("sle", rounds, 0), single_round)

        def write_round(at: str) -> None:
            self._round(loop, self.binary("add nsw", done, at))

        is_simple = not ir.contains(loop.body, ir.Loop | ir.External)
        is_small = is_simple and ir.size_of(loop.body) < _SMALL_ROUND_NODES
        self.begin_batch()
        self._count_to(rounds, write_round, _UNROLL_HINT if is_small else "")
        self.end_batch()
        self.put(self.slot(done_key), self.add(done, rounds))
        if one_round.emitted:
            self.stop_if_filled(resume=head)
        self.jump(head)
        self.enter(single_round)

    def _rounds_wanted(self, loop: ir.Loop, emitted: int) -> str:
        """How many whole rounds would run, one by one, before the sink held what is wanted."""
        room = self.sub(self.get_state(self.sink, "want"), self.get_state(self.sink, "write"))
        if not ends_by_emitting(loop.body):
            # The round that fills the sink must stop at its emit, before it takes any more.
            room = self.sub(room, 1)
        elif _emits_once(loop.body):
            # An array is emitted whole even if only one of its items is wanted.
            room = self.add(room, emitted - 1)
            self.sink.most_emitted = max(self.sink.most_emitted, emitted)
        return self.binary("sdiv", room, emitted)

    def _pipe(self, pipe: ir.Pipe) -> None:
        """The upstream side becomes a function, which the downstream side calls for its items."""
        module, outer_source = self.module, self.source
        number = module.output.number + 1 + len(module.pipes)
        channel = Channel(number=number, item=pipe.item, ahead=pipe.ahead)
        module.pipes.append(channel)
        _Function(module, self.on_stack, source=outer_source, sink=channel).write(pipe.up)
        # A pipe starts afresh each time that it is run.
        for name in ("read", "write", "resume", "origin"):
            self.put_state(channel, name, 0)
        self.source = channel
        self.pipe_ends[channel] = self.new_label()
        self._body(pipe.down)
        self.source = outer_source
        self.enter(self.pipe_ends.pop(channel))

    def _external(self, node: ir.External) -> None:
        kernel, args = node.kernel, []
        self.module.kernels.add(kernel)
        for arg, declared in zip(node.args, kernel.parameters):
            kind = declared.in_stream
            if isinstance(kind, Array):
                args.append(f"ptr {self.address(arg)}")
            else:
                value = self.narrowed(self.value(arg), stored_as(kind))
                args.append(f"{_c_parameter(kind)} {value}")
        function = self.compute(f"load ptr, ptr {self.slot(kernel)}")
        call = f"{function}({', '.join(args)})"
        if node.target is None:
            self.lines.append(f"call void {call}")
            return
        kind = kernel.result.in_stream
        result = self.widened(self.compute(f"call {stored_as(kind)} {call}"), kind, stored_as(kind))
        target = self.address(node.target)
        if kind.is_integer:
            result = self.cast(
                result, INT, kind
            )  # a bit comes back in a byte, whose top may be set
        self.store(target, result, kind)


def _constant_definition(name: str, data: bytes) -> str:
    escaped = "\\" + data.hex("\\")
    return f'{name} = private constant [{len(data)} x i8] c"{escaped}", align 32'


def emit(unit: ir.Unit) -> Module:
    """The program as LLVM text. Its main function is the writer of the module's output."""
    module = Module(
        input=Channel(number=0, item=unit.takes or uint8, parameter="%input"),
        output=Channel(number=1, item=unit.emits or uint8, parameter="%output"),
    )
    # The caller uses these slots even if the program does not.
    for channel in (module.input, module.output):
        for name in ("read", "write", "want", "origin"):
            module.layout.scalar((channel, name))
    module.layout.scalar(INTERRUPT_FLAG)

    on_stack = _short_lived(unit) - set(ir.find_all(unit.body, ir.Parameter))
    main = _Function(module, on_stack, source=module.input, sink=module.output)
    main.write(unit.setup + unit.body)
    functions = "\n".join(module.functions)
    for channel in module.pipes:
        size = (channel.most_wanted + channel.most_emitted) * channel.item.size
        functions = functions.replace(channel.placeholder, str(module.layout.array(channel, size)))
    constants = [_constant_definition(name, data) for data, name in module.constants.items()]
    declarations = [*math_declarations(), *DECLARATIONS]
    module.text = "\n".join([*declarations, *constants, functions, *_UNROLL_METADATA])
    return module
