"""Convolutional Code, Convolutional Encoder and Viterbi Decoder."""

from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pmt
from gnuradio.widelane.base.block import CPU_BUFFER_BYTES, GPU_BUFFER_BYTES, Block
from gnuradio.widelane.base.messages import Pmt, join_pdu, make_tag, split_pdu, symbol, to_python

from widelane import InputError
from widelane.dsp.rows import Rows
from widelane.fec import ConvolutionalCode, ConvolutionalEncoder, ViterbiDecoder
from widelane.fec.bits import bits_per_item, pack
from widelane.fec.code import check_stream_framing
from widelane.fec.places import Places
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.fec import (
    CODE_PRESET,
    CONSTRAINT,
    DECODER_INPUT_TYPE,
    ENCODER_INPUT_TYPE,
    FRAME_BITS,
    INTERFACE,
    LENGTH_TAG,
    MODE,
    NOTATION,
    OUTPUT_TYPE,
    REPORT_BITS,
    SCALE,
    SEGMENT,
    UNPUNCTURED,
)

_BYTE = np.dtype(np.uint8)
_SOFT_TYPES: dict[str, np.dtype] = {"float": np.dtype(np.float32), "int8": np.dtype(np.int8)}
_ENCODER_CALL_BITS = 1 << 20  # enough to make the cost of a call from GNU Radio negligible


def convolutional_code(
    *,
    preset: str | None = CODE_PRESET.default,
    constraint: int = CONSTRAINT.default,
    polynomials: Sequence[int] = (),
    notation: str = NOTATION.default,
    puncture: str | Sequence[Any] = UNPUNCTURED,
) -> ConvolutionalCode:
    """Describes a code once, for both the encoder and the decoder. In Companion it is a variable.

    Args:
        preset: The code of a standard, such as "dvbt-3/4", in place of the other arguments.
        constraint: The constraint length K.
        polynomials: Two to four, in the order of their outputs. A negative one inverts its output.
        notation: "standard" if a polynomial's top bit taps the newest input, or "gr-fec" if its
            bit 0 does.
        puncture: Marks the outputs that are sent, in their order ("110110"), or as one row for
            each polynomial (["101", "110"]).
    """
    if preset is not None:
        if len(polynomials) or puncture != UNPUNCTURED:
            raise InputError("a preset takes no polynomials or puncturing")
        return ConvolutionalCode.preset(preset)
    is_mirrored = NOTATION.check(notation) == "gr-fec"
    make = ConvolutionalCode.from_gr_fec if is_mirrored else ConvolutionalCode
    return make(constraint=constraint, polynomials=polynomials, puncture=puncture)


def _has_stream_ports(interface: str, mode: str, frame_bits: int) -> bool:
    if INTERFACE.check(interface) == "pdu":
        return False
    check_stream_framing(mode, frame_bits)
    return True


class _Coder(Block):
    """Moves tags with their bits, and gives a packet's length tag the length that it now has."""

    _places: Places
    _length_tag: str

    def _output_index(self, input_index: int) -> int:
        return self._places.item(input_index)

    def _take_tag(self, index: int, tag: Any) -> None:
        assert self._outlet is not None
        length = to_python(tag.value) if pmt.eq(tag.key, symbol(self._length_tag)) else None
        if not isinstance(length, int):
            super()._take_tag(index, tag)
            return
        start = self._places.boundary(index)
        new_length = self._places.boundary(index + length) - start
        if new_length > 0:
            self._outlet.put_tag(start, make_tag(self._length_tag, pmt.from_long(new_length)))

    def _publish_pdu(self, pdu: Pmt) -> None:
        self._publish("pdus", pdu, lambda ready: ready)


class convolutional_encoder(_Coder):
    """Encodes and punctures bytes, as a stream or as PDUs on the ports `pdus`.

    Args:
        code: A code, or the name of a preset.
        interface: "stream" or "pdu".
        mode: "streaming", "terminated", "truncated" or "tail-biting".
        frame_bits: A frame's length before coding, without its tail. For PDUs, 0 allows any.
        input_type: How the input's bytes hold its bits: "unpacked", "packed" or "packed-lsb".
        output_type: The same for the output.
        length_tag: The key of a tagged stream's packet lengths, which are corrected.
    """

    def __init__(
        self,
        *,
        code: ConvolutionalCode | str,
        interface: str = INTERFACE.default,
        mode: str = MODE.default,
        frame_bits: int = FRAME_BITS.default,
        input_type: str = ENCODER_INPUT_TYPE.default,
        output_type: str = OUTPUT_TYPE.default,
        length_tag: str = LENGTH_TAG,
    ) -> None:
        self._make_engine = partial(
            ConvolutionalEncoder,
            code,
            mode=mode,
            frame_bits=frame_bits,
            input_type=input_type,
            output_type=output_type,
        )
        self._begin()
        self._length_tag = length_tag
        self._places = Places(
            code=self._engine.code,
            mode=mode,
            frame_bits=self._engine.frame_bits,
            decodes=False,
            input_bits=bits_per_item(input_type),
            output_bits=bits_per_item(output_type),
        )
        title = "Convolutional Encoder"
        if _has_stream_ports(interface, mode, frame_bits):
            call_bytes = _ENCODER_CALL_BITS // bits_per_item(input_type)
            super().__init__(title, inputs=[_BYTE], outputs=[_BYTE], buffer_bytes=call_bytes)
        else:
            super().__init__(title, handlers={"pdus": self._on_pdu}, message_outputs=["pdus"])

    def _begin(self) -> None:
        self._engine = self._make_engine()

    def _consume(self, rows: Rows) -> None:
        self._emit(self._engine.process(rows[0])[None])

    def _flush(self) -> None:
        if self._outlet:
            self._emit(self._engine.flush()[None])

    def _on_pdu(self, message: Pmt) -> None:
        metadata, payload = split_pdu(message, _BYTE)
        self._publish_pdu(join_pdu(metadata, self._engine.encode(payload)))


class viterbi_decoder(_Coder):
    """Decodes soft values or hard bits to bytes, as a stream or as PDUs on the ports `pdus`.

    It publishes the channel's bit error rate on the port `ber`, at intervals and at the end.

    Args:
        code: A code, or the name of a preset.
        interface: "stream" or "pdu".
        mode: "streaming", "terminated", "truncated" or "tail-biting".
        frame_bits: A frame's length before coding, without its tail. For PDUs, 0 allows any.
        input_type: "float", "int8" or "uint8" for soft values, or a packing for hard bits.
        output_type: How the output's bytes hold its bits: "unpacked", "packed" or "packed-lsb".
        scale: Floats are multiplied by this and rounded to int8. With 0 it follows their level.
        segment: A stream's bits leave this many at a time. With 0 the fastest length is chosen.
        align: Find and follow a stream's symbol pairing, puncturing phase and polarity.
        report_bits: The least number of coded bits between two `ber` messages.
        device: "auto", "cpu" or "cuda".
        threads: The number of CPU threads.
        length_tag: The key of a tagged stream's packet lengths, which are corrected.
    """

    def __init__(
        self,
        *,
        code: ConvolutionalCode | str,
        interface: str = INTERFACE.default,
        mode: str = MODE.default,
        frame_bits: int = FRAME_BITS.default,
        input_type: str = DECODER_INPUT_TYPE.default,
        output_type: str = OUTPUT_TYPE.default,
        scale: float = SCALE.default,
        segment: int = SEGMENT.default,
        align: bool = False,
        report_bits: int = REPORT_BITS.default,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
        length_tag: str = LENGTH_TAG,
    ) -> None:
        has_stream_ports = _has_stream_ports(interface, mode, frame_bits)
        input_bits = bits_per_item(input_type)
        # Without frames, PDUs are pieces of one stream. They are cut out of the decoded bits again
        # and packed one by one, so the engine must leave its output unpacked.
        self._pdus_are_pieces = not has_stream_ports and mode == "streaming"
        if self._pdus_are_pieces and input_bits > 1:
            raise InputError(
                "streaming PDUs cannot be packed bits, whose padding would pass for data"
            )
        if device == "auto" and not has_stream_ports:
            device = "cpu"  # one PDU is too little work for a GPU
        self._make_engine = partial(
            ViterbiDecoder,
            code,
            mode=mode,
            frame_bits=frame_bits,
            input_type=input_type,
            output_type="unpacked" if self._pdus_are_pieces else output_type,
            scale=scale,
            segment=segment,
            align=align,
            device=device,
            threads=threads,
        )
        self._begin()
        self._set_report_bits(report_bits)
        self.device = str(self._engine.device)
        self._input_dtype = _SOFT_TYPES.get(input_type, _BYTE)
        self._output_type = OUTPUT_TYPE.check(output_type)
        self._length_tag = length_tag
        self._places = Places(
            code=self._engine.code,
            mode=mode,
            frame_bits=self._engine.frame_bits,
            decodes=True,
            input_bits=input_bits,
            output_bits=bits_per_item(output_type),
        )
        call_bytes = 2 * GPU_BUFFER_BYTES if self._engine.device.is_gpu else CPU_BUFFER_BYTES
        super().__init__(
            "Viterbi Decoder",
            inputs=[self._input_dtype] if has_stream_ports else [],
            outputs=[_BYTE] if has_stream_ports else [],
            handlers={} if has_stream_ports else {"pdus": self._on_pdu},
            message_outputs=["ber"] if has_stream_ports else ["ber", "pdus"],
            buffer_bytes=call_bytes // input_bits,
        )

    def channel_ber(self) -> float:
        """The bit error rate before decoding, since the start. It is NaN until there is one."""
        return self._engine.channel_ber

    def set_scale(self, scale: float) -> None:
        """Change the scale of the floats, from any thread.

        Args:
            scale: As for the constructor.
        """
        self._later("scale", lambda: self._engine.set_scale(scale))

    def set_report_bits(self, report_bits: int) -> None:
        """Change the interval of the `ber` messages, from any thread.

        Args:
            report_bits: As for the constructor.
        """
        self._later("report_bits", lambda: self._set_report_bits(report_bits))

    def _set_report_bits(self, report_bits: int) -> None:
        self._report_bits = REPORT_BITS.check(report_bits)

    def _begin(self) -> None:
        self._engine = self._make_engine()
        self._reported_compared = self._reported_errors = 0
        # Pieces of a stream wait here, as their metadata and their numbers of bits, until those
        # bits are decided.
        self._waiting: deque[tuple[Pmt, int]] = deque()
        self._piece_values = 0  # in all pieces so far
        self._unsent_bits = np.empty(0, _BYTE)

    def _consume(self, rows: Rows) -> None:
        self._emit(self._engine.process(rows[0], lock_pages=True)[None])
        self._report_ber(least_compared=self._report_bits)

    def _flush(self) -> None:
        if self._outlet:
            self._emit(self._engine.flush()[None])
        elif self._pdus_are_pieces:
            self._send_pieces(self._engine.flush())
        self._report_ber(least_compared=1)

    def _pause(self) -> None:
        self._engine.release()

    def _on_pdu(self, message: Pmt) -> None:
        metadata, values = split_pdu(message, self._input_dtype)
        if self._pdus_are_pieces:
            self._decode_piece(metadata, values)
        else:
            self._decode_frame(metadata, values)
        self._report_ber(least_compared=self._report_bits)

    def _decode_frame(self, metadata: Pmt, values: np.ndarray) -> None:
        engine = self._engine
        compared_before, errors_before = engine.compared, engine.errors
        bits = engine.decode(values)
        ber = (engine.errors - errors_before) / max(engine.compared - compared_before, 1)
        self._publish_pdu(join_pdu(metadata, bits, channel_ber=ber))

    def _decode_piece(self, metadata: Pmt, values: np.ndarray) -> None:
        code = self._engine.code
        first_bit = code.steps_reaching(self._piece_values)
        self._piece_values += len(values)
        self._waiting.append((metadata, code.steps_reaching(self._piece_values) - first_bit))
        self._send_pieces(self._engine.process(values))

    def _send_pieces(self, new_bits: np.ndarray) -> None:
        """Send every waiting piece whose bits are now all decided."""
        bits = np.concatenate([self._unsent_bits, new_bits])
        while self._waiting:
            metadata, count = self._waiting[0]
            if count > len(bits):
                break
            self._waiting.popleft()
            self._publish_pdu(join_pdu(metadata, pack(bits[:count], self._output_type)))
            bits = bits[count:]
        self._unsent_bits = bits

    def _report_ber(self, *, least_compared: int) -> None:
        compared = self._engine.compared - self._reported_compared
        errors = self._engine.errors - self._reported_errors
        if compared >= least_compared:
            self._reported_compared += compared
            self._reported_errors += errors
            report = {"ber": errors / compared, "errors": errors, "compared": compared}
            alignment = self._engine.alignment
            self._publish("ber", report | (alignment._asdict() if alignment else {}))
