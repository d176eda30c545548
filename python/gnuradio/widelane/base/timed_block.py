"""The base of blocks that place a radio's samples in time, and so see its gaps."""

import gc
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pmt
from gnuradio.widelane.base.block import CPU_BUFFER_BYTES, Block
from gnuradio.widelane.base.control import Handlers
from gnuradio.widelane.base.time_tags import (
    ELAPSED,
    RX_RATE,
    RX_TIME,
    RateCheck,
    check_rate_tag,
    time_from_pmt,
)
from gnuradio.widelane.base.tuning import RX_FREQ, TuningCheck

from widelane import InputError
from widelane.dsp.rows import Rows
from widelane.recording.timeline import Marks, Stretch, Timeline

_MOST_BUFFER_BYTES = 128 << 20  # for one call; the buffers hold two
_LIVE_BATCH_S = 0.02  # how long a radio's packets may pile up between calls
_BACKLOG_SHARE = 1 / 8  # a call that is given this share of its most is behind, and does not wait


class TimedBlock(Block):
    """A block that takes a radio's channels by their `rx_time` tags, through _take_stretch().

    Args:
        title: The block's name in logs and errors.
        inputs: The item type of each channel.
        rate_hz: The sample rate, which is checked against the source's tags.
        tuning: Checks the frequency in those tags.
        buffer_s: For a live radio. The buffers then hold twice this much signal, up to 256 MB in
            all. The block also lets packets pile up, or it would spend a whole core on its calls.
        buffer_bytes: The least that the buffers are sized for, over all ports.
        handlers: The function that takes the messages of each message input.
        message_outputs: The names of the message outputs.
        side_block: As for a Block.
    """

    def __init__(
        self,
        title: str,
        *,
        inputs: Sequence[np.dtype],
        rate_hz: float,
        tuning: TuningCheck | None = None,
        buffer_s: float = 0.0,
        buffer_bytes: int = CPU_BUFFER_BYTES,
        handlers: Handlers | None = None,
        message_outputs: Sequence[str] = (),
        side_block: Block | None = None,
    ) -> None:
        self._rate_hz, self._channels = rate_hz, len(inputs)
        self._tuning = tuning
        self._batch_s = min(buffer_s, _LIVE_BATCH_S)
        self._has_frozen_gc = False
        self._timeline = Timeline(rate_hz=rate_hz, channels=self._channels)
        self._has_clock = False  # an rx_time tag has come
        self._starts_with_time = False  # the samples being taken have a time tag on their first
        wanted_bytes = round(buffer_s * rate_hz * sum(dtype.itemsize for dtype in inputs))
        super().__init__(
            title,
            inputs=inputs,
            handlers=handlers,
            message_outputs=message_outputs,
            buffer_bytes=max(buffer_bytes, min(wanted_bytes, _MOST_BUFFER_BYTES)),
            rate_check=RateCheck(rate_hz),
            side_block=side_block,
        )

    def _take_stretch(self, stretch: Stretch) -> None:
        """Take samples that all channels hold, and that have no gap among them."""
        raise NotImplementedError

    def _rewind(self) -> None:
        self._timeline = Timeline(rate_hz=self._rate_hz, channels=self._channels)
        self._has_clock = False
        super()._rewind()

    def _consume(self, rows: Rows) -> None:
        began_s = time.monotonic()
        if self._batch_s and not self._has_frozen_gc:
            gc.freeze()  # a full collection would stop every Python block for 0.1 s
            self._has_frozen_gc = True
        marks = [self._time_marks(port, len(row)) for port, row in enumerate(rows)]
        self._starts_with_time = any(index == 0 for own in marks for index, _ in own)
        has_elapsed_tags_only = any(marks) and not self._has_clock
        if has_elapsed_tags_only:
            self._timeline.start_at_zero()
        for stretch in self._timeline.split(rows, marks):
            self._take_stretch(stretch if self._has_clock else replace(stretch, clock_s=None))
        if self._keeps_up(len(rows[0])):
            time.sleep(max(began_s + self._batch_s - time.monotonic(), 0))

    def _keeps_up(self, count: int) -> bool:
        """Whether a call of `count` samples shows that a live radio has nothing more waiting."""
        two_batches = 2 * self._batch_s * self._rate_hz
        return count < min(two_batches, _BACKLOG_SHARE * self._inlet.call_items)

    def _pause(self) -> None:
        if self._has_frozen_gc:
            gc.unfreeze()
        self._has_frozen_gc = False

    def _time_marks(self, port: int, count: int) -> Marks:
        """The times that are tagged on a port's next `count` samples."""
        marks = []
        for tag in self._inlet.get_tags_in_window(port, 0, count):
            if pmt.eq(tag.key, RX_RATE):
                check_rate_tag(tag, self._rate_hz)
            if self._tuning and pmt.eq(tag.key, RX_FREQ):
                self._tuning.take(port, tag.value)
            is_clock = pmt.eq(tag.key, RX_TIME)
            if is_clock or (pmt.eq(tag.key, ELAPSED) and not self._has_clock):
                try:
                    index = tag.offset - self._inlet.nitems_read(port)
                    marks.append((index, time_from_pmt(tag.value)))
                    self._has_clock |= is_clock
                except InputError as error:
                    self._drop("an rx_time tag", error)
        return marks
