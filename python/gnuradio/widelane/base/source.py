"""The base of blocks that only produce streams."""

from fractions import Fraction

import numpy as np
from gnuradio import gr  # type: ignore[attr-defined]
from gnuradio.widelane.base.control import WORK_DONE, Controlled
from gnuradio.widelane.base.lifetime import running
from gnuradio.widelane.base.messages import Pmt
from gnuradio.widelane.base.time_tags import (
    ELAPSED,
    RATE_TAG_SAMPLES,
    RX_TIME,
    SOURCE_RATE,
    rate_to_pmt,
    time_to_pmt,
)

from widelane.dsp.rows import Rows

_BUFFER_BYTES = 4 << 20  # one call's worth over all ports; the buffers hold two


class Source(Controlled, gr.sync_block):
    """Subclasses supply _produce(), and _close() if they hold anything.

    Args:
        title: The block's name in logs and errors.
        dtype: The item type of every output.
        ports: The number of outputs.
    """

    def __init__(self, title: str, dtype: np.dtype, ports: int) -> None:
        gr.sync_block.__init__(self, title, None, [dtype] * ports)
        Controlled.__init__(self, title)
        # The output multiple sizes the buffers, and start() lifts it. set_min_output_buffer() would
        # size them too, but says so on standard output.
        self._call_items = max(_BUFFER_BYTES // (ports * dtype.itemsize), 1)
        self.set_output_multiple(self._call_items)
        self._ports = ports
        self._is_ending = False

    def _produce(self, rows: Rows) -> int:
        """Fill the start of each row and return the count, or WORK_DONE."""
        raise NotImplementedError

    def _close(self) -> None:
        """Called at the end of the stream, or when downstream wants no more."""

    def _tag(self, index: int, key: Pmt, value: Pmt) -> None:
        """Tag an item of the rows that _produce() is filling, on every port."""
        for port in range(self._ports):
            self.add_item_tag(port, self.nitems_written(port) + index, key, value)

    def end_early(self) -> None:
        """End the stream as if its input had run out. Any thread may call this."""
        self._is_ending = True

    def start(self) -> bool:
        """The scheduler calls this when the flowgraph starts, and at each unlock()."""
        running.add(self)
        self.set_output_multiple(1)
        return True

    def work(self, _: Rows, rows: Rows) -> int:
        """The scheduler calls this for more items. Returns their count, or WORK_DONE.

        Args:
            _: The inputs, of which a source has none.
            rows: The room in each output's buffer.
        """
        with self._guard():
            self._make_changes()
            return WORK_DONE if self._is_ending else self._produce(rows)
        return WORK_DONE

    def stop(self) -> bool:
        """The scheduler calls this when the stream ends, and at each stop() or lock()."""
        if self.detail().done():
            with self._guard():
                self._close()
        self.set_output_multiple(self._call_items)
        running.discard(self)
        return True


class SampleSource(Source):
    """A source of a radio's samples. Subclasses supply _play() in place of _produce().

    Its tags give its rate, and its time after each restart. GNU Radio empties its buffers at
    unlock() and at start(), and the time shows the blocks behind how many samples that cost.

    Args:
        title: The block's name in logs and errors.
        dtype: The item type of every output.
        ports: The number of outputs.
        rate_hz: The sample rate.
    """

    def __init__(self, title: str, dtype: np.dtype, ports: int, rate_hz: float) -> None:
        super().__init__(title, dtype, ports)
        self._rate_hz = rate_hz
        self._played = 0
        self._origin_s: Fraction | None = None  # the time of sample 0, had there been no gap
        self._has_restarted = False

    def _play(self, rows: Rows) -> tuple[int, dict[int, Fraction]]:
        """Fill the start of each row.

        Returns the count or WORK_DONE, and the time of each sample that does not follow on from
        the one before, by its index in the rows.
        """
        raise NotImplementedError

    def _produce(self, rows: Rows) -> int:
        count, times = self._play(rows)
        if count <= 0:
            return count
        resumes_in_mid_stream = self._has_restarted and self._played > 0
        if resumes_in_mid_stream and 0 not in times:
            self._tag_resumption()
        self._has_restarted = False
        for index, clock_s in times.items():
            self._tag(index, RX_TIME, time_to_pmt(clock_s))
            self._origin_s = clock_s - (self._played + index) / Fraction(self._rate_hz)
        for sample in RATE_TAG_SAMPLES:
            if self._played <= sample < self._played + count:
                self._tag(sample - self._played, SOURCE_RATE, rate_to_pmt(sample, self._rate_hz))
        self._played += count
        return count

    def _tag_resumption(self) -> None:
        """Give the first sample after a restart its time, by the radio's clock if there is one."""
        elapsed_s = self._played / Fraction(self._rate_hz)
        if self._origin_s is None:
            self._tag(0, ELAPSED, time_to_pmt(elapsed_s))
        else:
            self._tag(0, RX_TIME, time_to_pmt(self._origin_s + elapsed_s))

    def _close(self) -> None:
        self._played, self._origin_s = 0, None

    def start(self) -> bool:
        """The scheduler calls this when the flowgraph starts, and at each unlock()."""
        self._has_restarted = True
        return super().start()
