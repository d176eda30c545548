"""The convolutional encoder."""

import logging

import numpy as np
from numpy.typing import ArrayLike

from widelane.dsp.rows import Gatherer
from widelane.errors import InputError, check_count
from widelane.fec.bits import Packer, bits_per_item, pack, unpack
from widelane.fec.code import ConvolutionalCode, as_code, check_framing, check_stream_framing
from widelane.settings.fec import ENCODER_INPUT_TYPE, FRAME_BITS, MODE, OUTPUT_TYPE

# Each row that goes to the kernel starts with one byte of earlier input, which fills the register
# of the longest code.
_HISTORY_BITS = 8
_log = logging.getLogger("widelane")


class ConvolutionalEncoder:
    """Encodes a stream with process() and flush(), or one frame at a time with encode().

    The register starts at zero, except in tail-biting frames. Puncturing restarts in each frame.

    Args:
        code: A code, or the name of a preset.
        mode: How frames start and end; one of MODES.
        frame_bits: A frame's length before coding, without its tail. With 0, encode() takes
            frames of any length.
        input_type: How the input's bytes hold its bits; one of PACKINGS.
        output_type: The same for the output.
    """

    def __init__(
        self,
        code: ConvolutionalCode | str,
        *,
        mode: str = MODE.default,
        frame_bits: int = FRAME_BITS.default,
        input_type: str = ENCODER_INPUT_TYPE.default,
        output_type: str = OUTPUT_TYPE.default,
    ) -> None:
        self.code = as_code(code)
        self.mode = mode
        self.frame_bits = check_framing(mode, frame_bits)
        self._input_type = ENCODER_INPUT_TYPE.check(input_type)
        self._output_type = OUTPUT_TYPE.check(output_type)
        self._input_bits = bits_per_item(input_type)
        self._packer = Packer(output_type)
        self._gatherer = Gatherer(self.frame_bits)
        # Only the mode "streaming" carries these from one call to the next.
        self._history = np.zeros((1, _HISTORY_BITS), np.uint8)
        self._position = 0

    def encode(self, frame: ArrayLike | bytes) -> np.ndarray:
        """Encode one frame or, when streaming, the next piece. Zeros fill a last partial byte.

        Args:
            frame: Its bits, as `input_type` says.
        """
        bits = unpack(frame, self._input_type)
        padding = len(bits) - self.frame_bits
        if self.frame_bits and not 0 <= padding < self._input_bits:
            raise InputError(f"it has {len(bits)} bits, and a frame has {self.frame_bits}")
        count = check_count("the number of bits", self.frame_bits or len(bits), 1, FRAME_BITS.high)
        return pack(self._encode(bits[None, :count]), self._output_type)

    def process(self, items: ArrayLike | bytes) -> np.ndarray:
        """Encode more of a stream, and return the bytes that are now complete.

        Args:
            items: The next bits, as `input_type` says. They may be cut anywhere.
        """
        bits = unpack(items, self._input_type)
        check_stream_framing(self.mode, self.frame_bits)
        if self.mode == "streaming":
            return self._packer.push(self._encode(bits[None]))
        parts = [np.empty(0, np.uint8)]
        for (frames,), _ in self._gatherer.blocks([bits], len(bits)):
            parts.append(self._encode(frames.reshape(-1, self.frame_bits)))
        return self._packer.push(np.concatenate(parts))

    def flush(self) -> np.ndarray:
        """End the stream. An incomplete last frame is filled with zeros."""
        last = np.empty(0, np.uint8)
        count = self._gatherer.count
        # Less than one item is the padding of the input's last byte, and not a frame.
        if count >= self._input_bits:
            _log.warning(
                "the last frame has %d of %d bits, and is filled with zeros", count, self.frame_bits
            )
            frame = np.pad(self._gatherer.take()[0], (0, self.frame_bits - count))
            last = self._packer.push(self._encode(frame[None]))
        return np.concatenate([last, self._packer.flush()])

    def _encode(self, frames: np.ndarray) -> np.ndarray:
        """The bits that are sent for [frame, bit], in one row and one to a byte."""
        code = self.code
        rows, bits = frames.shape
        steps = bits + code.tail_bits(self.mode)
        first_step = self._position

        inputs = np.zeros((rows, _HISTORY_BITS + steps), np.uint8)
        inputs[:, _HISTORY_BITS : _HISTORY_BITS + bits] = frames
        if self.mode == "tail-biting":
            # The register starts with the frame's end, repeated if the frame is very short.
            inputs[:, :_HISTORY_BITS] = frames[:, np.arange(-_HISTORY_BITS, 0) % bits]
        elif self.mode == "streaming":
            inputs[:, :_HISTORY_BITS] = self._history
            self._history = inputs[:, -_HISTORY_BITS:].copy()
            self._position += bits

        packed = code.kernels.encode(np.packbits(inputs, axis=1))
        outputs = np.unpackbits(packed, bitorder="little").reshape(rows, -1).view(np.int8)
        sent_bits = code.coded_bits(first_step + steps) - code.coded_bits(first_step)
        sent = np.empty((rows, sent_bits), np.int8)
        code.puncturing_kernels.puncture(
            all=outputs,
            first=_HISTORY_BITS * code.outputs,
            count=steps * code.outputs,
            phase=first_step * code.outputs,
            sent=sent,
        )
        return sent.view(np.uint8).ravel()
