"""The convolutional encoder."""

import logging

import numpy as np
from numpy.typing import ArrayLike

from widelane.dsp.rows import Gatherer
from widelane.errors import InputError, check_count
from widelane.fec.bits import Packer, bits_per_item, pack, unpack
from widelane.fec.code import MAX_FRAME_BITS, ConvolutionalCode, as_code, check_framing

_HISTORY = 8
_log = logging.getLogger("widelane")


class ConvolutionalEncoder:
    """Encodes a stream with process() and flush(), or one frame at a time with encode().

    The register starts at zero, except in tail-biting frames. Puncturing restarts in each frame.
    """

    def __init__(
        self,
        code: ConvolutionalCode | str,
        *,
        mode: str = "streaming",
        frame_bits: int = 0,
        input_type: str = "unpacked",
        output_type: str = "unpacked",
    ) -> None:
        self.code, self.mode = as_code(code), mode
        self.frame_bits = check_framing(mode, frame_bits)
        self._input_bits = bits_per_item(input_type)
        self._input_type, self._output_type = input_type, output_type
        self._packer = Packer(output_type)
        self._gatherer = Gatherer(self.frame_bits)
        self._history, self._position = np.zeros((1, _HISTORY), np.uint8), 0

    def encode(self, frame: ArrayLike | bytes) -> np.ndarray:
        """One frame or, when streaming, the next piece. Zeros fill a last partial byte."""
        bits = unpack(frame, self._input_type)
        if self.frame_bits and not 0 <= len(bits) - self.frame_bits < self._input_bits:
            raise InputError(f"it has {len(bits)} bits, and a frame has {self.frame_bits}")
        count = check_count("the number of bits", self.frame_bits or len(bits), 1, MAX_FRAME_BITS)
        coded = self._encode(bits[None, :count])
        return pack(coded, self._output_type)

    def process(self, items: ArrayLike | bytes) -> np.ndarray:
        bits = unpack(items, self._input_type)
        if self.mode == "streaming":
            return self._packer.push(self._encode(bits[None]))
        if not self.frame_bits:
            raise InputError(f"a stream of {self.mode} frames needs frame_bits")
        parts = [
            self._encode(frames.reshape(-1, self.frame_bits))
            for (frames,), _ in self._gatherer.blocks([bits], len(bits))
        ]
        return self._packer.push(np.concatenate([bits[:0], *parts]))

    def flush(self) -> np.ndarray:
        """End the stream. An incomplete last frame is filled with zeros."""
        last = np.empty(0, np.uint8)
        if (count := self._gatherer.count) >= self._input_bits:
            _log.warning(
                "the last frame has %d of %d bits, and is filled with zeros", count, self.frame_bits
            )
            frame = np.pad(self._gatherer.take()[0], (0, self.frame_bits - count))
            last = self._packer.push(self._encode(frame[None]))
        return np.concatenate([last, self._packer.flush()])

    def _encode(self, frames: np.ndarray) -> np.ndarray:
        code, (rows, bits) = self.code, frames.shape
        steps, first = bits + code._tail(self.mode), self._position
        inputs = np.zeros((rows, _HISTORY + steps), np.uint8)
        inputs[:, _HISTORY : _HISTORY + bits] = frames
        if self.mode == "tail-biting":
            inputs[:, :_HISTORY] = frames[:, np.arange(-_HISTORY, 0) % bits]
        elif self.mode == "streaming":
            inputs[:, :_HISTORY] = self._history
            self._history, self._position = inputs[:, -_HISTORY:].copy(), first + bits
        packed = code._native.encode(np.packbits(inputs, axis=1))
        outputs = np.unpackbits(packed, bitorder="little").reshape(rows, -1).view(np.int8)
        sent = np.empty((rows, code.coded_bits(first + steps) - code.coded_bits(first)), np.int8)
        n = code.outputs
        code._puncturing.puncture(outputs, _HISTORY * n, steps * n, first * n, sent)
        return sent.view(np.uint8).ravel()
