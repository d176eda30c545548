"""The inner sink through which a block's streams and messages arrive."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from gnuradio import gr  # type: ignore[attr-defined]
from gnuradio.widelane.base.control import WORK_DONE, listen
from gnuradio.widelane.base.messages import Pmt, symbol

from widelane.dsp.rows import Rows, cut


class Inlet(gr.sync_block):
    """Passes each call of the scheduler on to the hierarchical block around it.

    Args:
        title: The name that GNU Radio shows.
        inputs: The item type of each stream input.
        message_inputs: The names of the message inputs.
        call_bytes: The most that one call of `on_samples` is given, over all ports. The buffers
            upstream hold twice as much.
        on_start: Called when the flowgraph starts.
        on_samples: Takes one row for each port, and returns False if it wants no more.
        on_message: Takes the name of a port and a message that came there.
        on_stop: Called when the flowgraph stops, for any reason.
    """

    def __init__(
        self,
        title: str,
        *,
        inputs: Sequence[np.dtype],
        message_inputs: Collection[str],
        call_bytes: int,
        on_start: Callable[[], None],
        on_samples: Callable[[Rows], bool],
        on_message: Callable[[str, Pmt], None],
        on_stop: Callable[[], None],
    ) -> None:
        gr.sync_block.__init__(self, title, list(inputs), None)
        self.message_inputs = message_inputs
        self.has_streams = bool(inputs)
        self.input_has_ended = False  # the last run stopped because it had nothing more to take
        self.call_items = 1
        if inputs:
            self.call_items = max(call_bytes // sum(dtype.itemsize for dtype in inputs), 1)
        self._on_start, self._on_stop = on_start, on_stop
        self._on_samples, self._handle = on_samples, on_message
        self.items_taken = 0
        # The output multiple sizes the buffers upstream. Left in force it would drop a file's end.
        self.set_output_multiple(self.call_items)
        for port in message_inputs:
            listen(self, port, on_message)

    def tags(self, count: int, port: int = 0) -> list[tuple[int, Any]]:
        """The tags on a port's next `count` items, in order, each with its item's index.

        The index counts from the start of the input. GNU Radio's own count starts again at each
        unlock().
        """
        shift = self.items_taken - self.nitems_read(port)
        tags = sorted(self.get_tags_in_window(port, 0, count), key=lambda tag: tag.offset)
        return [(tag.offset + shift, tag) for tag in tags]

    def handle_waiting_messages(self) -> None:
        """Empty the message queues, which the scheduler no longer does once it calls stop()."""
        for port in self.message_inputs:
            while not self.empty_p(symbol(port)):
                self._handle(port, self.delete_head_nowait(symbol(port)))

    def start(self) -> bool:
        self.set_output_multiple(1)
        self._on_start()
        if self.input_has_ended:
            self.input_has_ended, self.items_taken = False, 0
        return True

    def work(self, rows: Rows, _: Rows) -> int:
        count = min(len(rows[0]), self.call_items)
        if not self._on_samples(cut(rows, 0, count)):
            return WORK_DONE
        self.items_taken += count
        return count

    def stop(self) -> bool:
        # Both are false after tb.stop() and lock().
        self.input_has_ended = self.detail().done() if self.has_streams else self.finished()
        self._on_stop()
        self.set_output_multiple(self.call_items)
        return True
