"""The base of blocks that only produce streams."""

from fractions import Fraction

import numpy as np
from gnuradio import gr  # type: ignore[attr-defined]
from gnuradio.widelane._control import WORK_DONE, Controlled
from gnuradio.widelane._lifetime import running
from gnuradio.widelane._time_tags import RX_TIME, time_to_pmt

from widelane.dsp._rows import Rows

_BUFFER_BYTES = 4 << 20  # one call's worth over all ports; the buffers hold two


class Source(Controlled, gr.sync_block):
    """Subclasses supply _produce(), and _close() if they hold anything."""

    def __init__(self, title: str, dtype: np.dtype, ports: int) -> None:
        gr.sync_block.__init__(self, title, None, [dtype] * ports)
        Controlled.__init__(self, title)
        # set_min_output_buffer() would say so on standard output; start() lifts the multiple.
        self._large = max(_BUFFER_BYTES // (ports * dtype.itemsize), 1)
        self.set_output_multiple(self._large)
        self._ports = ports
        self._ending = False

    def _produce(self, rows: Rows) -> int:
        """Fill the start of each row and return the count, or WORK_DONE."""
        raise NotImplementedError

    def _close(self) -> None:
        """Called at the end of the stream, or when downstream wants no more."""

    def _tag_time(self, index: int, clock_s: Fraction) -> None:
        """Stamp an item of the rows that _produce() is filling."""
        for port in range(self._ports):
            self.add_item_tag(
                port, self.nitems_written(port) + index, RX_TIME, time_to_pmt(clock_s)
            )

    def _end_early(self) -> None:
        """End the stream, from any thread."""
        self._ending = True

    def start(self) -> bool:
        running.add(self)
        self.set_output_multiple(1)
        return True

    def work(self, _: Rows, rows: Rows) -> int:
        with self._guard():
            self._make_changes()
            return WORK_DONE if self._ending else self._produce(rows)
        return WORK_DONE

    def stop(self) -> bool:
        if self.detail().done():
            with self._guard():
                self._close()
        self.set_output_multiple(self._large)
        running.discard(self)
        return True
