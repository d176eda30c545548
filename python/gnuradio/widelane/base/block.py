"""The base of blocks that take streams or messages, and may hold data back.

A plain GNU Radio block cannot emit anything once its input has ended. So this one is hierarchical:
an inner sink feeds the engine and flushes it at the end, while streams leave through an inner
source and messages through an inner relay, both of which outlive the sink.

    streams, messages -> Inlet -> the subclass and its engine -> Outlet -> streams
                                                              -> relay  -> messages
"""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import pmt
from gnuradio import gr  # type: ignore[attr-defined]
from gnuradio.widelane.base.control import Controlled, Handlers
from gnuradio.widelane.base.heap import release_freed_memory
from gnuradio.widelane.base.inlet import Inlet
from gnuradio.widelane.base.lifetime import running
from gnuradio.widelane.base.message_ports import MessagePorts, end_block
from gnuradio.widelane.base.messages import Pmt, to_pmt
from gnuradio.widelane.base.outlet import Outlet
from gnuradio.widelane.base.time_tags import SOURCE_RATE, RateCheck

from widelane.dsp.rows import Rows

# One call's worth over all ports; the buffers hold two. A call costs 35 to 80 µs in the scheduler,
# and on the GPU also a launch and a read-back, which are small beside the work on this much.
CPU_BUFFER_BYTES = 8 << 20
GPU_BUFFER_BYTES = 32 << 20


class Publish(Protocol):
    """A block's _publish(), which it may hand to a function that sends messages for it."""

    def __call__(self, port: str, value: Any, convert: Callable[[Any], Pmt] = ...) -> None: ...


def _signature(ports: Sequence[np.dtype]) -> Any:
    return gr.io_signature(len(ports), len(ports), ports[0].itemsize if ports else 0)


class Block(Controlled, gr.hier_block2):
    """Subclasses supply _begin(), and whichever of _consume(), _flush() and _pause() they need.

    All of those, and the message handlers, run on one thread. They answer with _emit() and
    _publish().

    Args:
        title: The block's name in logs and errors.
        inputs: The item type of each stream input. All must be of one size.
        outputs: The item type of each stream output. All must be the same.
        handlers: The function that takes the messages of each message input.
        message_outputs: The names of the message outputs.
        buffer_bytes: The most that one call of _consume() is given, over all ports.
        reads_tags: Whether a block that has no stream outputs wants _take_tag() called.
        rate_check: For a block that is told its input's sample rate.
        side_block: An inner block that takes as many stream inputs again, at a rate of its own.
    """

    _sets_the_pace = False  # the _publish_large() of a sender waits for this block
    _takes_last_messages = False  # when stopped, it first handles what our other blocks still send

    def __init__(
        self,
        title: str,
        *,
        inputs: Sequence[np.dtype] = (),
        outputs: Sequence[np.dtype] = (),
        handlers: Handlers | None = None,
        message_outputs: Sequence[str] = (),
        buffer_bytes: int = CPU_BUFFER_BYTES,
        reads_tags: bool = False,
        rate_check: RateCheck | None = None,
        side_block: "Block | None" = None,
    ) -> None:
        all_inputs = [*inputs, *inputs] if side_block else inputs
        gr.hier_block2.__init__(self, title, _signature(all_inputs), _signature(outputs))
        Controlled.__init__(self, title, handlers)
        self._is_done = False  # set by a block that wants no more input
        self._reads_tags = reads_tags or bool(outputs)
        self._rate_check = rate_check
        self._inlet = Inlet(
            f"{title} input",
            inputs=inputs,
            message_inputs=list(self._handlers),
            call_bytes=buffer_bytes,
            on_start=self._on_inlet_start,
            on_samples=self._on_inlet_samples,
            on_message=self._on_inlet_message,
            on_stop=self._on_inlet_stop,
        )
        self._message_ports = MessagePorts(f"{title} messages", self._inlet, message_outputs)
        self._outlet = Outlet(f"{title} streams", outputs[0], len(outputs)) if outputs else None
        for port in range(len(inputs)):
            self.connect((self, port), (self._inlet, port))
            if side_block:
                self.connect((self, len(inputs) + port), (side_block, port))
        for port in range(len(outputs)):
            self.connect((self._outlet, port), (self, port))
        for name in self._handlers:
            self.message_port_register_hier_in(name)
            self.msg_connect(self, name, self._inlet, name)
        for name in message_outputs:
            self.message_port_register_hier_out(name)
            self.msg_connect(self._message_ports.relay, name, self, name)
        # A message edge to its own port makes the C++ block own itself, and so all its buffers.
        weakref.finalize(self, self._impl.disconnect_all).atexit = False  # type: ignore[misc]

    # What a subclass supplies.

    def _begin(self) -> None:
        """Make a new engine, for a flowgraph that runs again after its input ended."""
        raise NotImplementedError

    def _consume(self, rows: Rows) -> None:
        """Take one row of items for each input. The rows are valid only during the call."""
        raise NotImplementedError

    def _flush(self) -> None:
        """The input has ended."""

    def _pause(self) -> None:
        """The flowgraph is stopping for any reason, and its buffers may be freed."""

    def _cut_short(self) -> None:
        """The block stops, by stop(), lock() or a fault, before its input has ended.

        GNU Radio does not say which, so whatever is sent here must leave the block able to go on.
        """

    def _output_index(self, input_index: int) -> int:
        """Where a tag on that input item belongs."""
        return input_index

    def _take_tag(self, index: int, tag: Any) -> None:
        """Called before _consume() is given that input item. Tags are passed on unless replaced."""
        assert self._outlet is not None
        self._outlet.put_tag(self._output_index(index), tag)

    # What a subclass calls.

    def _emit(self, samples: np.ndarray) -> None:
        """Send a [port, item] array to the stream outputs. It must not be changed afterwards."""
        assert self._outlet is not None
        self._outlet.put(samples)

    def _publish(self, port: str, value: Any, convert: Callable[[Any], Pmt] = to_pmt) -> None:
        """Send `convert(value)` as a message, which is made only if something listens."""
        if self._message_ports.has_readers(port):
            self._message_ports.send(port, convert(value))

    def _publish_large(self, port: str, value: Any, convert: Callable[[Any], Pmt]) -> None:
        """_publish() a scan or an image, so that memory does not grow with their number.

        It first waits for busy readers, since GNU Radio's message queues have no bound.
        """
        self._message_ports.wait_for_readers(port)
        self._publish(port, value, convert)
        release_freed_memory()

    # What the scheduler calls, through the inlet.

    def _on_inlet_start(self) -> None:
        running.add(self)
        self._message_ports.open(sets_the_pace=self._sets_the_pace)
        if self._inlet.input_has_ended:
            with self._guard():
                self._rewind()

    def _rewind(self) -> None:
        """Start afresh, but with the changes that setters have made."""
        self.error, self._is_done = None, False
        if self._outlet:
            self._outlet.reset()
        self._begin()
        self._repeat_changes()

    def _on_inlet_samples(self, rows: Rows) -> bool:
        downstream_has_ended = self._outlet is not None and self._outlet.has_ended
        if self.error or self._is_done or downstream_has_ended:
            return False
        with self._guard():
            self._make_changes()
            if self._reads_tags or self._rate_check:
                self._read_inlet_tags(len(rows[0]))
            self._consume(rows)
            return True
        return False

    def _read_inlet_tags(self, count: int) -> None:
        for index, tag in self._inlet.tags(count):
            if self._rate_check and pmt.eq(tag.key, SOURCE_RATE):
                self._rate_check.take(index, tag.value)
            if self._reads_tags:
                self._take_tag(index, tag)

    def _on_inlet_message(self, port: str, message: Pmt) -> None:
        self._receive(port, message)
        if self.error and not self._inlet.has_streams:  # there is no work() call to end it
            end_block(self._inlet)

    def _on_inlet_stop(self) -> None:
        input_has_ended = self._inlet.input_has_ended
        if input_has_ended:
            self._inlet.handle_waiting_messages()  # the end of input can overtake the last messages
        elif self._takes_last_messages:
            self._message_ports.take_last_messages()
        with self._guard():
            if input_has_ended and self.error is None:
                self._flush()
            else:
                self._cut_short()
        with self._guard():
            self._pause()
        if input_has_ended:
            if self._outlet:
                self._outlet.finish()
            end_block(self._message_ports.relay)
        self._message_ports.close()
        running.discard(self)
