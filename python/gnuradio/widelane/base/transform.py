"""The base of blocks that turn each input item into one output item, and hold nothing back."""

import numpy as np
from gnuradio import gr  # type: ignore[attr-defined]
from gnuradio.widelane.base.control import WORK_DONE, Controlled, Handlers, listen
from gnuradio.widelane.base.lifetime import running

from widelane.dsp.rows import Rows


class Transform(Controlled, gr.sync_block):
    """Subclasses supply _begin(), _convert() and perhaps _pause(), as for a Block.

    They work straight between GNU Radio's buffers, with no queue or copy.

    Args:
        title: The block's name in logs and errors.
        source: The item type of the input.
        target: The item type of the output.
        handlers: The function that takes the messages of each message input.
        call_bytes: The most that one call converts. Each buffer holds twice as much.
    """

    def __init__(
        self, title: str, source: np.dtype, target: np.dtype, handlers: Handlers, call_bytes: int
    ) -> None:
        gr.sync_block.__init__(self, title, [source], [target])
        Controlled.__init__(self, title, handlers)
        self._call_items = max(call_bytes // max(source.itemsize, target.itemsize), 1)
        self.set_output_multiple(self._call_items)  # sizes the buffers; start() lifts it
        self._input_has_ended = False
        for port in handlers:
            listen(self, port, self._receive)

    def _begin(self) -> None:
        """Make a new engine, for a flowgraph that runs again after its input ended."""
        raise NotImplementedError

    def _convert(self, items: np.ndarray, out: np.ndarray) -> None:
        """Fill `out` with one item for each of `items`."""
        raise NotImplementedError

    def _pause(self) -> None:
        """The flowgraph is stopping for any reason, and its buffers may be freed."""

    def start(self) -> bool:
        """The scheduler calls this when the flowgraph starts, and at each unlock()."""
        running.add(self)
        self.set_output_multiple(1)
        if self._input_has_ended:
            self._input_has_ended, self.error = False, None
            with self._guard():
                self._begin()
                self._repeat_changes()
        return True

    def work(self, inputs: Rows, outputs: Rows) -> int:
        """The scheduler calls this for more items. Returns their count, or WORK_DONE.

        Args:
            inputs: The items waiting in the input's buffer.
            outputs: The room in the output's buffer.
        """
        if self.error is None:
            with self._guard():
                self._make_changes()
                count = min(len(outputs[0]), self._call_items)
                self._convert(inputs[0][:count], outputs[0][:count])
                return count
        return WORK_DONE

    def stop(self) -> bool:
        """The scheduler calls this when the stream ends, and at each stop() or lock()."""
        self._input_has_ended = self.detail().done()
        with self._guard():
            self._pause()
        self.set_output_multiple(self._call_items)
        running.discard(self)
        return True
