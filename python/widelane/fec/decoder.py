"""The Viterbi decoder: kinds of input, frames and streams."""

import logging
import math
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from widelane.device import choose_device
from widelane.dsp.rows import Gatherer
from widelane.errors import InputError
from widelane.fec.alignment import Aligner, Alignment
from widelane.fec.bits import Packer, bits_per_item, divide_up, round_up
from widelane.fec.code import ConvolutionalCode, as_code, check_framing, check_stream_framing
from widelane.fec.soft import as_row, quantise, read_values
from widelane.fec.stream import StreamDecoder
from widelane.fec.windows import LANES, OVERLAP_UNIT, SEGMENT_UNIT, Layout, WindowDecoder
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.fec import DECODER_INPUT_TYPE, FRAME_BITS, MODE, OUTPUT_TYPE, SCALE, SEGMENT

# A bound on the values that a stream holds back: the longest segment and two of the longest
# overlaps, at four values a step, come to 49,152, and alignment holds at most 12,416 more.
_MOST_HELD_VALUES = 1 << 16
# Sizes that need only be roughly right count two values a step, as a code of rate 1/2 has.
_USUAL_OUTPUTS = 2
_log = logging.getLogger("widelane")


class ViterbiDecoder:
    """Decodes a stream with process() and flush(), or one frame at a time with decode().

    A positive soft value means 1, and zero means unknown. Results are the same on every back end,
    however the input is cut up.

    Args:
        code: A code, or the name of a preset.
        mode: How frames start and end; one of MODES.
        frame_bits: A frame's length before coding, without its tail. With 0, decode() works the
            length out from each frame.
        input_type: Soft values or hard bits; one of INPUT_TYPES.
        output_type: How the output's bytes hold its bits; one of PACKINGS.
        scale: Floats are multiplied by this and rounded to int8. With 0 it follows their level.
        segment: A stream's bits leave this many at a time, a multiple of 32. With 0 the decoder
            chooses the fastest length.
        align: Find and follow a stream's symbol pairing, puncturing phase and polarity.
        device: "auto", "cpu" or "cuda".
        threads: The number of CPU threads.
    """

    def __init__(
        self,
        code: ConvolutionalCode | str,
        *,
        mode: str = MODE.default,
        frame_bits: int = FRAME_BITS.default,
        input_type: str = DECODER_INPUT_TYPE.default,
        output_type: str = OUTPUT_TYPE.default,
        scale: float = SCALE.default,
        segment: int = SEGMENT.default,
        align: bool = False,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
    ) -> None:
        self.code = as_code(code)
        self.mode = mode
        self.frame_bits = check_framing(mode, frame_bits)
        self._input_type = DECODER_INPUT_TYPE.check(input_type)
        self._output_type = OUTPUT_TYPE.check(output_type)
        self._input_bits = bits_per_item(input_type)
        self._packer = Packer(output_type)
        self.set_scale(scale)

        # The GPU gains only on long streams of int8. Other inputs are converted on the CPU, at
        # about the speed at which it decodes them.
        can_stream = mode == "streaming" or self.frame_bits > 0
        gpu_is_faster = input_type == "int8" and can_stream and not align
        self.device = choose_device(device, gpu_is_faster=gpu_is_faster)
        self._aligner = self._make_aligner() if align else None
        self._windows = WindowDecoder(self.code, self.device, segment, threads)
        self._stream = StreamDecoder(self._windows)
        self._piece_items = _USUAL_OUTPUTS * self._windows.piece_steps // self._input_bits

        # Values are gathered in rows, and floats are scaled a row at a time.
        if self.frame_bits:
            row_values = self.code.coded_bits(self.frame_bits, mode)
            if row_values < self.frame_bits:
                raise InputError(
                    f"the puncturing sends {row_values} bits for a frame of {frame_bits}"
                )
            self._bits_per_value = Fraction(self.frame_bits, row_values)
        else:
            row_values = _USUAL_OUTPUTS * self._windows.segment
            self._bits_per_value = self.code.rate
        self._gatherer = Gatherer(row_values)

    @property
    def compared(self) -> int:
        """How many of the soft values so far were not zero."""
        return self._windows.compared

    @property
    def errors(self) -> int:
        """How many of those have a sign that contradicts the decoded bits."""
        return self._windows.wrong

    @property
    def channel_ber(self) -> float:
        """The bit error rate before decoding, or NaN until something has been decoded."""
        return self.errors / self.compared if self.compared else math.nan

    @property
    def alignment(self) -> Alignment | None:
        """With `align`, the input's present `shift` in values, and whether it `is_inverted`."""
        return self._aligner.alignment if self._aligner else None

    def set_scale(self, scale: float) -> None:
        """Change the scale of the floats that are yet to be decoded.

        Args:
            scale: As for the constructor.
        """
        self._scale = SCALE.check(scale)

    def decode(self, frame: ArrayLike | bytes) -> np.ndarray:
        """Decode one frame, and return its bits. Zeros fill a last partial byte.

        Args:
            frame: A value for each bit that was sent, as `input_type` says.
        """
        if self.mode == "streaming":
            raise InputError("the mode 'streaming' has no frames")
        values = read_values(as_row(frame, self._input_type), self._input_type)
        bits = self._frame_length(len(values))
        without_padding = values[None, : self.code.coded_bits(bits, self.mode)]
        packed = self._decode_frames(without_padding, bits, is_alone=True)
        packer = Packer(self._output_type)
        return np.concatenate([packer.push_packed(packed, bits), packer.flush()])

    def process(self, items: ArrayLike | bytes, *, lock_pages: bool = False) -> np.ndarray:
        """Decode more of a stream, and return the bits that are now decided.

        Args:
            items: The next values, as `input_type` says. They may be cut anywhere.
            lock_pages: Page-lock int8 input, so that it reaches a GPU faster. Its memory must then
                live until release().
        """
        check_stream_framing(self.mode, self.frame_bits)
        row = as_row(items, self._input_type)
        if len(row) > self._piece_items and not self.device.is_gpu:
            return self._process_in_pieces(row)
        is_callers_memory = row is items and self._input_type == "int8"
        return self._process(row, lock_pages=lock_pages and is_callers_memory)

    def flush(self) -> np.ndarray:
        """End the stream, and return its last bits. What a last frame lacks is taken as unknown."""
        parts = []
        count, size = self._gatherer.count, self._gatherer.size
        # Less than one item is the padding of the input's last byte, and not a frame.
        if count >= self._input_bits:
            (values,) = self._gatherer.take()
            if self.frame_bits:
                _log.warning("the last frame has only %d of its %d coded bits", count, size)
                values = np.pad(values, (0, size - count))
            parts.append(self._decode_rows(values[None], lock_pages=False))
        if self._aligner:
            parts.append(self._decode_stream(self._aligner.flush(), lock_pages=False))
        parts.append(self._packer.push_packed(*self._stream.flush()))
        return np.concatenate([*parts, self._packer.flush()])

    def release(self) -> None:
        """Undo the page locks that process() has made."""
        self._windows.release()

    def _make_aligner(self) -> Aligner:
        if self.mode != "streaming":
            raise InputError(f"align is for the mode 'streaming', and not for {self.mode} frames")
        trials = ViterbiDecoder(self.code, mode="truncated", input_type="int8", device="cpu")
        return Aligner(self.code, trials.decode)

    def _process_in_pieces(self, items: np.ndarray) -> np.ndarray:
        """Short pieces keep the converted input and the unpacked bits in the CPU's cache."""
        most_values = len(items) * self._input_bits + self._gatherer.size + _MOST_HELD_VALUES
        most_bits = int(most_values * self._bits_per_value)
        result = np.empty(most_bits // bits_per_item(self._output_type), np.uint8)
        done = 0
        for first in range(0, len(items), self._piece_items):
            part = self._process(items[first : first + self._piece_items], lock_pages=False)
            result[done : done + len(part)] = part
            done += len(part)
        return result[:done]

    def _process(self, items: np.ndarray, *, lock_pages: bool) -> np.ndarray:
        values = read_values(items, self._input_type)
        needs_rows = self.mode != "streaming" or values.dtype != np.int8
        if not needs_rows:
            return self._decode_rows(values[None], lock_pages=lock_pages)
        parts = []
        for (gathered,), is_view in self._gatherer.blocks([values], len(values)):
            rows = gathered.reshape(-1, self._gatherer.size)
            parts.append(self._decode_rows(rows, lock_pages=lock_pages and is_view))
        return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, np.uint8), *parts])

    def _decode_rows(self, rows: np.ndarray, *, lock_pages: bool) -> np.ndarray:
        """The output items for [row, value], where a row is a frame or a stretch of the stream."""
        if self.frame_bits:
            packed = self._decode_frames(rows, self.frame_bits, lock_pages=lock_pages)
            return self._packer.push_packed(packed, self.frame_bits)
        soft = quantise(rows, self._scale).ravel()
        if self._aligner:
            return self._decode_stream(self._aligner.process(soft), lock_pages=False)
        return self._decode_stream(soft, lock_pages=lock_pages)

    def _decode_stream(self, soft: np.ndarray, *, lock_pages: bool) -> np.ndarray:
        packed = self._stream.process(soft, lock_pages=lock_pages)
        return self._packer.push_packed(packed, 8 * packed.size)

    def _decode_frames(
        self, values: np.ndarray, bits: int, *, is_alone: bool = False, lock_pages: bool = False
    ) -> np.ndarray:
        """[frame, byte] from [frame, value], for frames of that many bits."""
        layout = self._frame_layout(bits, is_alone=is_alone)
        soft = quantise(values, self._scale)
        packed = self._windows.allocate((len(soft), layout.span // 8), soft)
        frame_steps = layout.windows * (layout.segment + layout.overlap)
        job_frames = max(self._windows.piece_steps // frame_steps, 1)
        jobs = (
            (soft[first : first + job_frames], layout, packed[first : first + job_frames])
            for first in range(0, len(soft), job_frames)
        )
        self._windows.run(jobs, lock_pages=lock_pages)
        return packed

    def _frame_layout(self, bits: int, *, is_alone: bool) -> Layout:
        """Cut a frame into equal segments that are no longer than a stream's."""
        steps = bits + self.code.tail_bits(self.mode)
        overlap = self._windows.overlap
        windows = divide_up(steps, self._windows.segment)
        if is_alone and steps > 2 * overlap:
            # There are no other frames to fill the vector lanes, so this one is cut finer.
            windows = round_up(windows, LANES)
        if windows == 1 and self.mode != "tail-biting":
            # The overlaps hold nothing but padding, so the shortest will do.
            overlap = OVERLAP_UNIT
        return Layout(
            segment=round_up(divide_up(steps, windows), SEGMENT_UNIT),
            overlap=overlap,
            steps=steps,
            first_received=0,
            received=steps,
            mode=self.mode,
        )

    def _frame_length(self, values: int) -> int:
        """The bits of a frame that arrives as that many values, counting any that fill a byte."""
        code, tail = self.code, self.code.tail_bits(self.mode)
        most_padding = self._input_bits - 1
        shortest = max(code.steps_reaching(values - most_padding) - tail, 1)
        longest = min(code.steps_reaching(values + 1) - 1 - tail, FRAME_BITS.high)
        fitting = list(range(shortest, longest + 1))
        if self.frame_bits:
            if self.frame_bits not in fitting:
                wanted = code.coded_bits(self.frame_bits, self.mode)
                raise InputError(f"it has {values} coded bits, and a frame has {wanted}")
            return self.frame_bits
        if len(fitting) > 1 and self._output_type != "unpacked":
            whole_bytes = [bits for bits in fitting if bits % 8 == 0]
            fitting = whole_bytes or fitting
        if not fitting:
            raise InputError(
                f"no {self.mode} frame of up to {FRAME_BITS.high} bits has {values} coded bits"
            )
        if len(fitting) > 1:
            raise InputError(
                f"its {values} coded bits fit frames of {fitting[0]} to {fitting[-1]} bits; "
                "set frame_bits"
            )
        return fitting[0]
