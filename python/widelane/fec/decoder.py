"""The Viterbi decoder: kinds of input, frames and streams."""

import logging
import math

import numpy as np
from numpy.typing import ArrayLike

from widelane.device import choose_device
from widelane.dsp.rows import Gatherer
from widelane.errors import InputError, check_choice, check_range
from widelane.fec.bits import PACKINGS, Packer, bits_per_item
from widelane.fec.code import MAX_FRAME_BITS, ConvolutionalCode, as_code, check_framing
from widelane.fec.soft import INPUT_TYPES, as_row, quantise, read_values
from widelane.fec.stream import StreamDecoder
from widelane.fec.windows import LANES, OVERLAP_UNIT, SEGMENT_UNIT, Layout, WindowDecoder, round_up

_MOST_HELD_VALUES = 1 << 16  # by a stream, for its next segment and overlap
_log = logging.getLogger("widelane")


class ViterbiDecoder:
    """Decodes a stream with process() and flush(), or one frame at a time with decode().

    A positive soft value means 1. Floats are multiplied by `scale` and rounded to int8; a scale of
    zero follows their level. Bits leave `segment` at a time, and zero chooses the fastest length.
    Results are the same on every back end, however the input is cut up.
    """

    def __init__(
        self,
        code: ConvolutionalCode | str,
        *,
        mode: str = "streaming",
        frame_bits: int = 0,
        input_type: str = "float",
        output_type: str = "unpacked",
        scale: float = 0.0,
        segment: int = 0,
        device: str = "auto",
        threads: int = 1,
    ) -> None:
        self.code, self.mode = as_code(code), mode
        self.frame_bits = check_framing(mode, frame_bits)
        self._input_type = check_choice("input_type", input_type, INPUT_TYPES)
        self._input_bits = bits_per_item(input_type) if input_type in PACKINGS else 1
        self._packer, self._output_type = Packer(output_type), output_type
        self.set_scale(scale)
        # Other inputs are converted on the CPU, at about the speed at which it decodes them.
        gains = input_type == "int8" and (mode == "streaming" or self.frame_bits > 0)
        self.device = choose_device(device, gpu_is_faster=gains)
        self._windows = WindowDecoder(self.code, self.device, segment, threads)
        self._stream = StreamDecoder(self._windows)
        frame_values = self.code.coded_bits(self.frame_bits, mode)
        if self.frame_bits and frame_values < self.frame_bits:
            raise InputError(
                f"the puncturing sends {frame_values} bits for a frame of {frame_bits}"
            )
        self._rate = self.code._framed_rate(self.frame_bits, mode)
        self._piece_items = 2 * self._windows.piece_steps // self._input_bits
        # A stream's floats are scaled in rows as long as a segment's.
        self._gatherer = Gatherer(frame_values if self.frame_bits else 2 * self._windows.segment)

    @property
    def compared(self) -> int:
        """The soft values so far that were not zero."""
        return self._windows.compared

    @property
    def errors(self) -> int:
        """Those of them whose sign contradicts the decoded bits."""
        return self._windows.wrong

    @property
    def channel_ber(self) -> float:
        return self.errors / self.compared if self.compared else math.nan

    def set_scale(self, scale: float) -> None:
        self._scale = check_range("scale", scale, 0, 1e30)

    def decode(self, frame: ArrayLike | bytes) -> np.ndarray:
        """One frame, of any length if `frame_bits` is zero. Zeros fill a last partial byte."""
        if self.mode == "streaming":
            raise InputError("the mode 'streaming' has no frames")
        values = read_values(as_row(frame, self._input_type), self._input_type)
        bits = self._frame_length(len(values))
        values = values[None, : self.code.coded_bits(bits, self.mode)]
        packer = Packer(self._output_type)
        items = packer.push_packed(self._decode_frames(values, bits, alone=True), bits)
        return np.concatenate([items, packer.flush()])

    def process(self, items: ArrayLike | bytes, *, lock_pages: bool = False) -> np.ndarray:
        """`lock_pages` page-locks int8 input for the GPU; its memory must live until release()."""
        if self.mode != "streaming" and not self.frame_bits:
            raise InputError(f"a stream of {self.mode} frames needs frame_bits")
        array = as_row(items, self._input_type)
        lock_pages &= array is items and self._input_type == "int8"
        step = self._piece_items
        if len(array) <= step or self.device.is_gpu:
            return self._process(array, lock_pages)
        # In pieces, the converted input and the unpacked bits stay in the cache.
        most = len(array) * self._input_bits + self._gatherer.size + _MOST_HELD_VALUES
        result, done = (
            np.empty(int(most * self._rate) // bits_per_item(self._output_type), np.uint8),
            0,
        )
        for first in range(0, len(array), step):
            part = self._process(array[first : first + step], False)
            result[done : done + len(part)] = part
            done += len(part)
        return result[:done]

    def flush(self) -> np.ndarray:
        """End the stream. What a last frame lacks is taken as unknown."""
        parts, count, size = [], self._gatherer.count, self._gatherer.size
        if count >= self._input_bits:
            (values,) = self._gatherer.take()
            if self.frame_bits:
                _log.warning("the last frame has only %d of its %d coded bits", count, size)
                values = np.pad(values, (0, size - count))
            parts.append(self._decode_rows(values[None], False))
        parts.append(self._packer.push_packed(*self._stream.flush()))
        return np.concatenate([*parts, self._packer.flush()])

    def release(self) -> None:
        """Undo the page locks."""
        self._windows.release()

    def _process(self, items: np.ndarray, lock_pages: bool) -> np.ndarray:
        values = read_values(items, self._input_type)
        if self.mode == "streaming" and values.dtype == np.int8:
            return self._decode_rows(values[None], lock_pages)
        parts = [
            self._decode_rows(rows.reshape(-1, self._gatherer.size), lock_pages and is_view)
            for (rows,), is_view in self._gatherer.blocks([values], len(values))
        ]
        return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, np.uint8), *parts])

    def _decode_rows(self, rows: np.ndarray, lock_pages: bool) -> np.ndarray:
        if self.frame_bits:
            packed = self._decode_frames(rows, self.frame_bits, lock_pages=lock_pages)
            return self._packer.push_packed(packed, self.frame_bits)
        packed = self._stream.process(quantise(rows, self._scale).ravel(), lock_pages=lock_pages)
        return self._packer.push_packed(packed, 8 * packed.size)

    def _decode_frames(
        self, values: np.ndarray, bits: int, *, alone: bool = False, lock_pages: bool = False
    ) -> np.ndarray:
        steps, overlap = bits + self.code._tail(self.mode), self._windows.overlap
        count = -(-steps // self._windows.segment)
        if alone and steps > 2 * overlap:
            count = round_up(count, LANES)  # the lanes have no other frames to fill them
        if count == 1 and self.mode != "tail-biting":
            overlap = OVERLAP_UNIT
        segment = round_up(-(-steps // count), SEGMENT_UNIT)
        layout = Layout(segment, overlap, steps, 0, steps, mode=self.mode)
        soft = quantise(values, self._scale)
        packed = self._windows.allocate((len(soft), layout.span // 8), soft)
        rows = max(self._windows.piece_steps // (count * (segment + overlap)), 1)
        jobs = (
            (soft[i : i + rows], layout, packed[i : i + rows]) for i in range(0, len(soft), rows)
        )
        self._windows.run(jobs, lock_pages=lock_pages)
        return packed

    def _frame_length(self, values: int) -> int:
        """The bits of a frame that arrives as that many values, counting any that fill a byte."""
        code, tail = self.code, self.code._tail(self.mode)
        least, beyond = (
            code._steps_reaching(v) - tail for v in (values + 1 - self._input_bits, values + 1)
        )
        fitting = list(range(max(least, 1), min(beyond, MAX_FRAME_BITS + 1)))
        if self.frame_bits:
            if self.frame_bits not in fitting:
                wanted = code.coded_bits(self.frame_bits, self.mode)
                raise InputError(f"it has {values} coded bits, and a frame has {wanted}")
            return self.frame_bits
        if len(fitting) > 1 and self._output_type != "unpacked":
            fitting = [bits for bits in fitting if bits % 8 == 0] or fitting
        if not fitting:
            raise InputError(
                f"no {self.mode} frame of up to {MAX_FRAME_BITS} bits has {values} coded bits"
            )
        if len(fitting) > 1:
            raise InputError(
                f"its {values} coded bits fit frames of {fitting[0]} to {fitting[-1]} bits; "
                "set frame_bits"
            )
        return fitting[0]
