"""The base of blocks that take streams or messages, and may hold data back.

A plain GNU Radio block cannot emit anything once its input has ended. So this one is hierarchical:
an inner sink feeds the engine and flushes it at the end, while streams leave through an inner
source and messages through an inner relay, both of which outlive the sink.
"""

import gc
import time
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pmt
from gnuradio import gr  # type: ignore[attr-defined]
from gnuradio.widelane._control import WORK_DONE, Controlled, Handlers, listen
from gnuradio.widelane._lifetime import running
from gnuradio.widelane._messages import Pmt, symbol, to_pmt
from gnuradio.widelane._outlet import Outlet
from gnuradio.widelane._time_tags import RX_RATE, RX_TIME, check_rate_tag, time_from_pmt

from widelane import InputError
from widelane.dsp._rows import Rows
from widelane.recording._timeline import Marks, Stretch, Timeline

CPU_BUFFER_BYTES = 8 << 20  # one call's worth over all ports; the buffers hold two
GPU_BUFFER_BYTES = 32 << 20
_MOST_BUFFER_BYTES = 128 << 20
_LIVE_BATCH_S = 0.02
_POLL_S = 0.001


def _end(block: Any) -> None:
    block.to_basic_block()._post(symbol("system"), pmt.cons(symbol("done"), pmt.from_long(1)))


class Block(Controlled, gr.hier_block2):
    """Subclasses supply _begin(), and whichever of _consume(), _flush() and _pause() they need.

    All of those, and the message handlers, run on one thread.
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
    ) -> None:
        signatures = (
            gr.io_signature(len(ports), len(ports), ports[0].itemsize if ports else 0)
            for ports in (inputs, outputs)
        )
        gr.hier_block2.__init__(self, title, *signatures)
        Controlled.__init__(self, title, handlers)
        self._is_done = False  # set by a block that wants no more input
        self._reads_tags = reads_tags or bool(outputs)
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
        subscribers = self._relay.message_subscribers(symbol(port))
        for reader in running.copy() - {self}:
            for name in map(symbol, reader._handlers if reader._sets_the_pace else ()):
                if pmt.list_has(subscribers, pmt.cons(reader._inlet.alias_pmt(), name)):
                    while reader in running and not reader._inlet.empty_p(name):
                        time.sleep(_POLL_S)

    def _emit(self, samples: np.ndarray) -> None:
        assert self._outlet is not None
        self._outlet.put(samples)


class TimedBlock(Block):
    """A block that takes a radio's channels by their `rx_time` tags, through _take_stretch().

    Its buffers hold at least twice `buffer_s` of signal, up to 256 MB in all. With that given, it
    lets a radio's packets pile up between calls, or it would spend a whole core on the calls.
    """

    def __init__(
        self,
        title: str,
        *,
        inputs: Sequence[np.dtype],
        rate_hz: float,
        buffer_s: float = 0.0,
        buffer_bytes: int = CPU_BUFFER_BYTES,
        handlers: Handlers | None = None,
        message_outputs: Sequence[str] = (),
    ) -> None:
        self._rate_hz, self._channels = rate_hz, len(inputs)
        self._batch_s = min(buffer_s, _LIVE_BATCH_S)
        self._has_frozen = False
        self._timeline = Timeline(rate_hz=rate_hz, channels=self._channels)
        wanted = round(buffer_s * rate_hz * sum(dtype.itemsize for dtype in inputs))
        super().__init__(
            title,
            inputs=inputs,
            handlers=handlers,
            message_outputs=message_outputs,
            buffer_bytes=max(buffer_bytes, min(wanted, _MOST_BUFFER_BYTES)),
        )

    def _take_stretch(self, stretch: Stretch) -> None:
        raise NotImplementedError

    def _rewind(self) -> None:
        self._timeline = Timeline(rate_hz=self._rate_hz, channels=self._channels)
        super()._rewind()

    def _consume(self, rows: Rows) -> None:
        began_s = time.monotonic()
        if self._batch_s and not self._has_frozen:
            gc.freeze()  # a full collection would stop every Python block for 0.1 s
            self._has_frozen = True
        marks = [self._marks(port, len(row)) for port, row in enumerate(rows)]
        for stretch in self._timeline.split(rows, marks):
            self._take_stretch(stretch)
        if len(rows[0]) < min(2 * self._batch_s * self._rate_hz, self._inlet._large / 8):
            time.sleep(max(began_s + self._batch_s - time.monotonic(), 0))

    def _pause(self) -> None:
        if self._has_frozen:
            gc.unfreeze()
        self._has_frozen = False

    def _marks(self, port: int, count: int) -> Marks:
        marks = []
        for tag in self._inlet.get_tags_in_window(port, 0, count):
            if pmt.eq(tag.key, RX_RATE):
                check_rate_tag(tag, self._rate_hz)
            elif pmt.eq(tag.key, RX_TIME):
                try:
                    marks.append(
                        (tag.offset - self._inlet.nitems_read(port), time_from_pmt(tag.value))
                    )
                except InputError as error:
                    self._drop("an rx_time tag", error)
        return marks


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
            if owner._reads_tags:
                start = self._position - self.nitems_read(0)  # unlock() resets GNU Radio's count
                for tag in sorted(self.get_tags_in_window(0, 0, count), key=lambda t: t.offset):
                    owner._take_tag(start + tag.offset, tag)
            self._position += count
            owner._consume([row[:count] for row in rows])
            return count
        return WORK_DONE

    def stop(self) -> bool:
        owner = self._owner
        # Both are false after tb.stop() and lock().
        self._ended = self.detail().done() if self._has_streams else self.finished()
        if self._ended:
            # The end of input can overtake the last messages.
            for port in owner._handlers:
                while not self.empty_p(symbol(port)):
                    self._handle(port, self.delete_head_nowait(symbol(port)))
            if owner.error is None:
                with owner._guard():
                    owner._flush()
        with owner._guard():
            owner._pause()
        if self._ended:
            if owner._outlet:
                owner._outlet.finish()
            _end(owner._relay)
        self.set_output_multiple(self._large)
        running.discard(owner)
        return True

    def _handle(self, port: str, message: Pmt) -> None:
        owner = self._owner
        owner._receive(port, message)
        if owner.error and not self._has_streams:
            _end(self)
