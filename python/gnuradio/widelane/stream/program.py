"""The block that runs a stream program."""

import runpy
import sys
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pmt
from gnuradio import blocks  # type: ignore[attr-defined]
from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.messages import Fields, Pmt, split_pdu, symbol, uniform_to_pmt
from gnuradio.widelane.base.outlet import Outlet
from gnuradio.widelane.stream.tags import StreamTags, tag_value, tags_from_metadata

from widelane import InputError
from widelane.dsp.rows import Rows
from widelane.settings.stream import INPUTS, OUTPUTS, PROGRAM_NAME

if TYPE_CHECKING:
    from widelane.stream import Program, Result, Stage, Tag

_INTEGER_PORTS = {1: "byte", 2: "short", 4: "int", 8: "long"}  # by their items' bytes
# A call that outlasts its flowgraph by this long is taken to be in an endless loop.
_PATIENCE_S = 1.0
# Calls are kept far shorter than that, so that a slow program is not taken for a stuck one. They
# start with little input, which doubles for as long as they are quick.
_QUICK_CALL_S = _PATIENCE_S / 50
_FIRST_INPUT_ITEMS = 1024
_MOST_OUTPUT_ITEMS = 1 << 20
_MOST_PACKET_ITEMS = 1 << 24
_PDU_ITEMS = "uint8", "int8", "float32", "complex64"  # that a PDU can bring


def _load(path: Path, name: str, arguments: Sequence[Any]) -> Any:
    """The stage that a Python file has under that name, or that its function of that name makes."""
    folder = str(path.resolve().parent)
    sys.path.insert(0, folder)  # as for a script, so that it can import the files beside it
    try:
        names = runpy.run_path(str(path.absolute()), run_name=path.stem)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    finally:
        sys.path.remove(folder)
    if name not in names:
        raise InputError(f"{path} does not define {name!r}")
    return names[name](*arguments) if callable(names[name]) else names[name]


def _compiled(program: "Stage | str | Path", name: str, arguments: Sequence[Any]) -> "Program":
    from widelane.stream import Program  # LLVM takes a tenth of a second to load

    is_file = isinstance(program, str | Path)
    stage: Any = _load(Path(str(program)), name, arguments) if is_file else program
    return Program(stage)


def _port_type(dtype: np.dtype | None) -> str:
    """Companion's name for a port with items of that type."""
    if dtype is None:
        return "none"
    if dtype.kind in "iu":
        return _INTEGER_PORTS[dtype.itemsize]
    return "complex" if dtype.kind == "c" else "float"


def _check_port(side: str, given: str, dtype: np.dtype | None) -> None:
    if given not in ("", _port_type(dtype)) and (given != "pdu" or dtype is None):
        raise InputError(f"the program's {side} type is {_port_type(dtype)}, not {given}")


def _interrupt_if_stuck(program: "Program", is_idle: threading.Event) -> None:
    if not is_idle.wait(_PATIENCE_S):
        program.interrupt()


class stream_program(Block):
    """Compiles a program in the stream language, widelane.stream, and runs it in a flowgraph.

    Control values leave on the port `control`. A dict on the port `parameters` sets those that it
    names. The block ends when its program does.

    Args:
        program: A stage, or the path of a Python file.
        name: The name in that file of a stage, or of a function that makes one.
        arguments: What that function is called with.
        parameters: Values for the program's parameters, by name.
        input_type: Companion's name for the type of the input port, such as "byte". Unless it is
            "", it must match the program's. With "pdu", each PDU on the port `pdus` runs the
            program from its start, with its length in the parameter `pdu_length` if there is one.
        output_type: The same for the output port, or "none". With "pdu", each control value ends a
            PDU on the port `pdus`, which is dropped if that value is 0.
        inputs: How many stream inputs there are. The program takes an item from each in turn.
        outputs: How many stream outputs there are. It emits an item to each in turn.
    """

    def __init__(
        self,
        program: "Stage | str | Path",
        *,
        name: str = PROGRAM_NAME,
        arguments: Sequence[Any] = (),
        parameters: Mapping[str, Any] | None = None,
        input_type: str = "",
        output_type: str = "",
        inputs: int = INPUTS.default,
        outputs: int = OUTPUTS.default,
    ) -> None:
        self._compile = partial(_compiled, program, name)
        self.program = self._compile(arguments)
        self.program.set(parameters or {})
        taken, emitted = self.program.input_dtype, self.program.output_dtype
        _check_port("input", input_type, taken)
        _check_port("output", output_type, emitted)
        if taken is None:
            raise InputError("a Stream Program needs an input: let it take from a Null Source")
        self._takes_pdus, self._sends_pdus = input_type == "pdu", output_type == "pdu"
        self._inputs = 0 if self._takes_pdus else INPUTS.check(inputs)
        self._outputs = 0 if emitted is None or self._sends_pdus else OUTPUTS.check(outputs)
        self._check_pdus(self.program)
        self._begin()
        handlers = {"parameters": self._on_parameters}
        super().__init__(
            "Stream Program",
            inputs=[taken] * self._inputs,
            outputs=[] if emitted is None else [emitted] * self._outputs,
            handlers=handlers | {"pdus": self._on_pdu} if self._takes_pdus else handlers,
            message_outputs=["control", "pdus"] if self._sends_pdus else ["control"],
        )
        # While the program runs, only the outlet's thread can notice that the flowgraph has
        # stopped. A program without output is therefore given an outlet that leads nowhere.
        if self._outlet is None:
            self._outlet = Outlet("Stream Program watch", np.dtype(np.uint8), 1)
            self.connect(self._outlet, blocks.null_sink(1))
        self._most_taken = _FIRST_INPUT_ITEMS
        self._is_idle = threading.Event()
        self._is_idle.set()
        self._watch_program()

    def set_parameters(self, parameters: Mapping[str, Any] | None) -> None:
        """Change parameters while the program runs, from any thread.

        Args:
            parameters: As for the constructor.
        """
        self._later("parameters", lambda: self.program.set(parameters or {}))

    def set_arguments(self, arguments: Sequence[Any]) -> None:
        """Compile the program again with other arguments, and start it afresh, from any thread.

        Args:
            arguments: As for the constructor.
        """
        self._later("arguments", lambda: self._replace(self._compile(arguments)))

    def _check_pdus(self, program: "Program") -> None:
        if self._takes_pdus and str(program.input_dtype) not in _PDU_ITEMS:
            raise InputError(f"a PDU has bytes, floats or complex, not {program.input_dtype}")
        is_one_for_one = self._takes_pdus and not program.has_controls
        if self._sends_pdus and not (program.has_packets or is_one_for_one):
            raise InputError(
                "to send PDUs, the program's last stage must be the one that returns control "
                "values, as in `a >> repeat(packet())`, and it must have no `|`"
            )

    def _replace(self, new: "Program") -> None:
        old = self.program
        if len({(str(each.input_dtype), str(each.output_dtype)) for each in (old, new)}) > 1:
            raise InputError("the new ones would change the types of its streams")
        new.set({name: value for name, value in old.parameters.items() if name in new.parameters})
        self._check_pdus(new)
        self.program = new
        self._restart()
        self._tags = StreamTags(new, self._inputs, self._outputs, self._items_sent)
        self._watch_program()

    def _watch_program(self) -> None:
        assert self._outlet is not None
        self._outlet.on_stop = partial(_interrupt_if_stuck, self.program, self._is_idle)

    def _on_parameters(self, message: Pmt) -> None:
        # Qt's widgets send one (name, value) pair, and not a dict.
        is_one = pmt.is_pair(message) and pmt.is_symbol(pmt.car(message))
        fields = Fields(pmt.list1(message) if is_one else message)
        self.program.set({name: fields.value(name) for name in fields})

    def _begin(self) -> None:
        self._restart()
        self._items_sent = 0  # to each output
        self._tags = StreamTags(self.program, self._inputs, self._outputs, first_output=0)

    def _restart(self) -> None:
        self.program.reset()
        self._metadata = pmt.make_dict()
        self._undealt = np.empty(0, self.program.output_dtype)  # too few to give each output one
        self._drop_packet()

    def _take_tag(self, index: int, tag: Any) -> None:
        """_consume() reads those of every port."""

    def _consume(self, rows: Rows) -> None:
        tags = self._tags.read(self._inlet, len(rows[0]))
        self._is_done = self._feed(rows[0] if len(rows) == 1 else np.stack(rows, 1).ravel(), tags)

    def _on_pdu(self, message: Pmt) -> None:
        assert self.program.input_dtype is not None
        metadata, items = split_pdu(message, self.program.input_dtype)
        if "pdu_length" in self.program.parameters:
            self.program.set({"pdu_length": len(items)})
        undealt = self._undealt
        self._restart()
        self._metadata, self._undealt = metadata, undealt
        self._feed(items, tags_from_metadata(self.program, metadata) if len(items) else [])
        if not self.program.has_controls:  # or else what is left is a packet that was cut short
            self._send_packet(self._metadata)

    def _feed(self, items: np.ndarray, tags: list[Any]) -> bool:
        """Run the program on the items, and return whether it has ended."""
        assert self._outlet is not None
        while True:
            piece = items[: self._most_taken]
            result = self._run(piece, [tag for tag in tags if tag[0] < len(piece)])
            items = items[result.consumed :]
            tags = [(at - result.consumed, *rest) for at, *rest in tags if at >= result.consumed]
            self._send(result)
            wants_more = result.is_limited or len(items) > 0
            # A program that emits without end must not outlast its flowgraph.
            is_unwanted = not self._outlet.is_open and not result.consumed
            if result.done or not wants_more or is_unwanted:
                return result.done

    def _run(self, items: np.ndarray, tags: list[Any]) -> "Result":
        """One call of the program. What it made before a fault is sent on, too."""
        from widelane.stream import ProgramError

        assert self._outlet is not None
        self._is_idle.clear()
        if not self._outlet.is_open:  # the outlet's thread has gone, so another must keep watch
            threading.Thread(target=self._outlet.on_stop, daemon=True).start()
        began_s = time.monotonic()
        try:
            result = self.program.process(items, limit=_MOST_OUTPUT_ITEMS, tags=tags)
        except ProgramError as error:
            self._send(error.result)
            raise
        finally:
            self._is_idle.set()
        was_quick = time.monotonic() - began_s < _QUICK_CALL_S
        if was_quick and len(items) == self._most_taken:
            self._most_taken *= 2
        return result

    def _send(self, result: "Result") -> None:
        if self._sends_pdus:
            self._cut_into_packets(result)
        elif self._outputs:
            self._deal(result)
        for value in result.controls:
            self._publish("control", value, uniform_to_pmt)

    def _deal(self, result: "Result") -> None:
        """Give the items to the outputs in turn."""
        assert self._outlet is not None
        self._tags.write(self._outlet, result.tags, len(result.output))
        items = result.output
        if len(self._undealt):
            items = np.concatenate([self._undealt, items])
        each = len(items) // self._outputs
        self._undealt = items[each * self._outputs :].copy()
        self._items_sent += each
        self._emit(items[: each * self._outputs].reshape(each, self._outputs).T)

    def _cut_into_packets(self, result: "Result") -> None:
        start, tags = 0, deque(result.tags)
        for end, value in zip(result.ends, result.controls):
            while tags and tags[0].at < end:
                self._packet_tags.append(tags.popleft())
            self._add_to_packet(result.output[start:end])
            if isinstance(value, int) and value == 0:
                self._drop_packet()
            else:
                control = uniform_to_pmt(value)
                self._send_packet(pmt.dict_add(self._metadata, symbol("control"), control))
            start = end
        self._packet_tags += tags
        self._add_to_packet(result.output[start:])

    def _add_to_packet(self, items: np.ndarray) -> None:
        if len(items):
            self._packet.append(items.copy())  # or it would keep the whole output alive
            self._packet_items += len(items)
        if self._packet_items > _MOST_PACKET_ITEMS:
            raise InputError(f"a PDU would have more than {_MOST_PACKET_ITEMS} items")

    def _drop_packet(self) -> None:
        self._packet: list[np.ndarray] = []  # what has been emitted since the last control value
        self._packet_tags: list[Tag] = []
        self._packet_items = 0

    def _send_packet(self, metadata: Pmt) -> None:
        """One with no items is no packet."""
        for tag in self._packet_tags:
            metadata = pmt.dict_add(metadata, symbol(tag.name), tag_value(tag))
        if self._packet:
            payload = np.concatenate(self._packet)
            self._publish("pdus", payload, lambda items: pmt.cons(metadata, uniform_to_pmt(items)))
        self._drop_packet()
