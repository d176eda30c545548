"""The base of blocks that take streams or messages, and may hold data back.

A plain GNU Radio block cannot emit anything once its input has ended. So this one is hierarchical:
an inner sink feeds the engine and flushes it at the end, while streams leave through an inner
source and messages through an inner relay, both of which outlive the sink.
"""

import time
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pmt
from gnuradio import gr  # type: ignore[attr-defined]
from gnuradio.widelane.base.control import WORK_DONE, Controlled, Handlers, listen
from gnuradio.widelane.base.lifetime import running
from gnuradio.widelane.base.messages import Pmt, symbol, to_pmt
from gnuradio.widelane.base.outlet import Outlet
from gnuradio.widelane.base.time_tags import SOURCE_RATE, RateCheck

from widelane.dsp.rows import Rows

CPU_BUFFER_BYTES = 8 << 20  # one call's worth over all ports; the buffers hold two
GPU_BUFFER_BYTES = 32 << 20
_POLL_S = 0.001


def _end(block: Any) -> None:
    block.to_basic_block()._post(symbol("system"), pmt.cons(symbol("done"), pmt.from_long(1)))


class Block(Controlled, gr.hier_block2):
    """Subclasses supply _begin(), and whichever of _consume(), _flush() and _pause() they need.

    All of those, and the message handlers, run on one thread. A block that is told its input's
    sample rate passes a `rate_check`.
    """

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
    ) -> None:
        signatures = (
            gr.io_signature(len(ports), len(ports), ports[0].itemsize if ports else 0)
            for ports in (inputs, outputs)
        )
        gr.hier_block2.__init__(self, title, *signatures)
        Controlled.__init__(self, title, handlers)
        self._is_done = False  # set by a block that wants no more input
        self._reads_tags = reads_tags or bool(outputs)
        self._rate_check, self._message_outputs = rate_check, message_outputs
        self._inlet = _Inlet(self, inputs, buffer_bytes)
        self._relay = gr.basic_block(f"{title} messages", None, None)
        self._outlet = Outlet(f"{title} streams", outputs[0], len(outputs)) if outputs else None
        for port in range(len(inputs)):
            self.connect((self, port), (self._inlet, port))
        for port in range(len(outputs)):
            self.connect((self._outlet, port), (self, port))
        for name in self._handlers:
            self.message_port_register_hier_in(name)
            self.msg_connect(self, name, self._inlet, name)
        for name in message_outputs:
            self._relay.message_port_register_out(symbol(name))
            self.message_port_register_hier_out(name)
            self.msg_connect(self._relay, name, self, name)
        # A message edge to its own port makes the C++ block own itself, and so all its buffers.
        weakref.finalize(self, self._impl.disconnect_all).atexit = False  # type: ignore[misc]

    def _begin(self) -> None:
        """Make a new engine, for a flowgraph that runs again after its input ended."""
        raise NotImplementedError

    def _rewind(self) -> None:
        self.error, self._is_done = None, False
        if self._outlet:
            self._outlet.reset()
        self._begin()
        self._repeat_changes()

    def _consume(self, rows: Rows) -> None:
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

    def _publish(self, port: str, value: Any, convert: Callable[[Any], Pmt] = to_pmt) -> None:
        """Send a message, which is made only if something listens."""
        if not pmt.is_null(self._relay.message_subscribers(symbol(port))):
            self._relay.message_port_pub(symbol(port), convert(value))

    def _wait_for_readers(self, port: str) -> None:
        """GNU Radio's message queues have no bound, which large messages must have."""
        for reader in running.copy() - {self}:
            for name in reader._handlers if reader._sets_the_pace else ():
                if self._sends_to(port, reader, name):
                    while reader in running and not reader._inlet.empty_p(symbol(name)):
                        time.sleep(_POLL_S)

    def _sends_to(self, port: str, reader: "Block", reader_port: str) -> bool:
        subscribers = self._relay.message_subscribers(symbol(port))
        return pmt.list_has(subscribers, pmt.cons(reader._inlet.alias_pmt(), symbol(reader_port)))

    def _has_running_sender(self) -> bool:
        senders = (block for block in running.copy() - {self} if isinstance(block, Block))
        return any(
            sender._sends_to(port, self, own_port)
            for sender in senders
            for port in sender._message_outputs
            for own_port in self._handlers
        )

    def _emit(self, samples: np.ndarray) -> None:
        assert self._outlet is not None
        self._outlet.put(samples)


class _Inlet(gr.sync_block):
    def __init__(self, owner: Block, inputs: Sequence[np.dtype], buffer_bytes: int) -> None:
        gr.sync_block.__init__(self, f"{owner.title} input", list(inputs), None)
        self._owner = owner
        self._ended = False
        self._position = 0
        self._has_streams = bool(inputs)
        # The output multiple sizes the buffers upstream. Left in force it would drop a file's end.
        self._large = (
            max(buffer_bytes // sum(dtype.itemsize for dtype in inputs), 1) if inputs else 1
        )
        self.set_output_multiple(self._large)
        for port in owner._handlers:
            listen(self, port, self._handle)

    def start(self) -> bool:
        owner = self._owner
        running.add(owner)
        self.set_output_multiple(1)
        if self._ended:
            self._ended, self._position = False, 0
            with owner._guard():
                owner._rewind()
        return True

    def work(self, rows: Rows, _: Rows) -> int:
        owner, outlet = self._owner, self._owner._outlet
        if owner.error or owner._is_done or (outlet and outlet.refused):
            return WORK_DONE
        count = min(len(rows[0]), self._large)
        with owner._guard():
            owner._make_changes()
            if owner._reads_tags or owner._rate_check:
                self._read_tags(count)
            self._position += count
            owner._consume([row[:count] for row in rows])
            return count
        return WORK_DONE

    def _read_tags(self, count: int) -> None:
        owner = self._owner
        start = self._position - self.nitems_read(0)  # unlock() resets GNU Radio's count
        for tag in sorted(self.get_tags_in_window(0, 0, count), key=lambda t: t.offset):
            if owner._rate_check and pmt.eq(tag.key, SOURCE_RATE):
                owner._rate_check.take(start + tag.offset, tag.value)
            if owner._reads_tags:
                owner._take_tag(start + tag.offset, tag)

    def stop(self) -> bool:
        owner = self._owner
        # Both are false after tb.stop() and lock().
        self._ended = self.detail().done() if self._has_streams else self.finished()
        if self._ended:
            self._handle_waiting()  # the end of input can overtake the last messages
        elif owner._takes_last_messages:
            while owner._has_running_sender():
                self._handle_waiting()
                time.sleep(_POLL_S)
            self._handle_waiting()
        with owner._guard():
            if self._ended and owner.error is None:
                owner._flush()
            else:
                owner._cut_short()
        with owner._guard():
            owner._pause()
        if self._ended:
            if owner._outlet:
                owner._outlet.finish()
            _end(owner._relay)
        self.set_output_multiple(self._large)
        running.discard(owner)
        return True

    def _handle_waiting(self) -> None:
        for port in self._owner._handlers:
            while not self.empty_p(symbol(port)):
                self._handle(port, self.delete_head_nowait(symbol(port)))

    def _handle(self, port: str, message: Pmt) -> None:
        owner = self._owner
        owner._receive(port, message)
        if owner.error and not self._has_streams:
            _end(self)
