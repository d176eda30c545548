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
from widelane.errors import check_choice, check_count
from widelane.fec import ConvolutionalCode, ConvolutionalEncoder, ViterbiDecoder
from widelane.fec.bits import bits_per_item, pack
from widelane.fec.places import Places

_BYTE = np.dtype(np.uint8)
_SOFT_TYPES: dict[str, np.dtype] = {"float": np.dtype(np.float32), "int8": np.dtype(np.int8)}


def convolutional_code(
    *,
    preset: str | None = None,
    constraint: int = 7,
    polynomials: Sequence[int] = (),
    notation: str = "standard",
    puncture: str | Sequence[Any] = "1",
) -> ConvolutionalCode:
    """A preset, or polynomials in the `notation` of the standards or of `gr-fec`."""
    if preset is not None:
        if len(polynomials) or puncture != "1":
            raise InputError("a preset takes no polynomials or puncturing")
        return ConvolutionalCode.preset(preset)
    mirrored = check_choice("notation", notation, ("standard", "gr-fec")) == "gr-fec"
    make = ConvolutionalCode.from_gr_fec if mirrored else ConvolutionalCode
    return make(constraint=constraint, polynomials=polynomials, puncture=puncture)


def _is_stream(interface: str, mode: str, frame_bits: int) -> bool:
    stream = check_choice("interface", interface, ("stream", "pdu")) == "stream"
    if stream and mode != "streaming" and not frame_bits:
        raise InputError(f"a stream of {mode} frames needs frame_bits")
    return stream


def _same(message: Pmt) -> Pmt:
    return message


class _Coder(Block):
    """Moves tags with their bits, and gives a packet's length tag the length that it now has."""

    _places: Places
    _length_tag: str

    def _output_index(self, input_index: int) -> int:
        return self._places.item(input_index)

    def _take_tag(self, index: int, tag: Any) -> None:
        assert self._outlet is not None
        if not (
            pmt.eq(tag.key, symbol(self._length_tag)) and isinstance(to_python(tag.value), int)
        ):
            super()._take_tag(index, tag)
            return
        start = self._places.boundary(index)
        length = self._places.boundary(index + to_python(tag.value)) - start
        if length > 0:
            self._outlet.put_tag(start, make_tag(self._length_tag, pmt.from_long(length)))


class convolutional_encoder(_Coder):
    """Bytes in and out, as streams or as PDUs on the ports `pdus`."""

    def __init__(
        self,
        *,
        code: ConvolutionalCode | str,
        interface: str = "stream",
        mode: str = "streaming",
        frame_bits: int = 0,
        input_type: str = "unpacked",
        output_type: str = "unpacked",
        length_tag: str = "packet_len",
    ) -> None:
        self._make = partial(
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
            self._engine.code,
            mode,
            self._engine.frame_bits,
            decodes=False,
            input_bits=bits_per_item(input_type),
            output_bits=bits_per_item(output_type),
        )
        title = "Convolutional Encoder"
        if _is_stream(interface, mode, frame_bits):
            call_bytes = (1 << 20) // bits_per_item(input_type)
            super().__init__(title, inputs=[_BYTE], outputs=[_BYTE], buffer_bytes=call_bytes)
        else:
            super().__init__(title, handlers={"pdus": self._on_pdu}, message_outputs=["pdus"])

    def _begin(self) -> None:
        self._engine = self._make()

    def _consume(self, rows: Rows) -> None:
        self._emit(self._engine.process(rows[0])[None])

    def _flush(self) -> None:
        if self._outlet:
            self._emit(self._engine.flush()[None])

    def _on_pdu(self, message: Pmt) -> None:
        metadata, payload = split_pdu(message, _BYTE)
        self._publish("pdus", join_pdu(metadata, self._engine.encode(payload)), _same)


class viterbi_decoder(_Coder):
    """Soft values or hard bits in, bytes out, as streams or as PDUs on the ports `pdus`.

    It publishes `ber` when another `report_bits` values have been compared, and at the end.
    """

    def __init__(
        self,
        *,
        code: ConvolutionalCode | str,
        interface: str = "stream",
        mode: str = "streaming",
        frame_bits: int = 0,
        input_type: str = "float",
        output_type: str = "unpacked",
        scale: float = 0.0,
        segment: int = 0,
        report_bits: int = 1_000_000,
        device: str = "auto",
        threads: int = 1,
        length_tag: str = "packet_len",
    ) -> None:
        stream = _is_stream(interface, mode, frame_bits)
        self._pieces = not stream and mode == "streaming"
        self._input_bits = 8 if input_type in ("packed", "packed-lsb") else 1
        if self._pieces and self._input_bits > 1:
            raise InputError(
                "streaming PDUs cannot be packed bits, whose padding would pass for data"
            )
        self._make = partial(
            ViterbiDecoder,
            code,
            mode=mode,
            frame_bits=frame_bits,
            input_type=input_type,
            output_type="unpacked" if self._pieces else output_type,
            scale=scale,
            segment=segment,
            device="cpu" if device == "auto" and not stream else device,
            threads=threads,
        )
        self._begin()
        self._set_report_bits(report_bits)
        self.device = str(self._engine.device)
        self._dtype, self._output_type = _SOFT_TYPES.get(input_type, _BYTE), output_type
        self._length_tag = length_tag
        self._places = Places(
            self._engine.code,
            mode,
            self._engine.frame_bits,
            decodes=True,
            input_bits=self._input_bits,
            output_bits=bits_per_item(output_type),
        )
        call_bytes = 2 * GPU_BUFFER_BYTES if self._engine.device.is_gpu else CPU_BUFFER_BYTES
        super().__init__(
            "Viterbi Decoder",
            inputs=[self._dtype] * stream,
            outputs=[_BYTE] * stream,
            handlers={} if stream else {"pdus": self._on_pdu},
            message_outputs=["ber"] if stream else ["ber", "pdus"],
            buffer_bytes=call_bytes // self._input_bits,
        )

    def channel_ber(self) -> float:
        """Since the start; NaN until something has been decoded."""
        return self._engine.channel_ber

    def set_scale(self, scale: float) -> None:
        self._later("scale", lambda: self._engine.set_scale(scale))

    def set_report_bits(self, report_bits: int) -> None:
        self._later("report_bits", lambda: self._set_report_bits(report_bits))

    def _set_report_bits(self, report_bits: int) -> None:
        self._report_bits = check_count("report_bits", report_bits, 1, 2**62)

    def _begin(self) -> None:
        self._engine = self._make()
        self._reported = 0, 0
        # Pieces of a stream wait here, with their numbers of bits, until those are decided.
        self._waiting: deque[tuple[Pmt, int]] = deque()
        self._values, self._decided = 0, np.empty(0, _BYTE)

    def _consume(self, rows: Rows) -> None:
        self._emit(self._engine.process(rows[0], lock_pages=True)[None])
        self._report(self._report_bits)

    def _flush(self) -> None:
        if self._outlet:
            self._emit(self._engine.flush()[None])
        elif self._pieces:
            self._send_pieces(self._engine.flush())
        self._report(1)

    def _pause(self) -> None:
        self._engine.release()

    def _on_pdu(self, message: Pmt) -> None:
        engine = self._engine
        metadata, payload = split_pdu(message, self._dtype)
        if self._pieces:
            before, self._values = self._values, self._values + len(payload)
            steps = engine.code._steps_reaching
            self._waiting.append((metadata, steps(self._values) - steps(before)))
            self._send_pieces(engine.process(payload))
        else:
            compared, errors = engine.compared, engine.errors
            bits = engine.decode(payload)
            ber = (engine.errors - errors) / max(engine.compared - compared, 1)
            self._publish("pdus", join_pdu(metadata, bits, channel_ber=ber), _same)
        self._report(self._report_bits)

    def _send_pieces(self, bits: np.ndarray) -> None:
        bits = np.concatenate([self._decided, bits])
        while self._waiting and self._waiting[0][1] <= len(bits):
            metadata, count = self._waiting.popleft()
            self._publish("pdus", join_pdu(metadata, pack(bits[:count], self._output_type)), _same)
            bits = bits[count:]
        self._decided = bits

    def _report(self, least: int) -> None:
        totals = self._engine.compared, self._engine.errors
        compared, errors = (now - then for now, then in zip(totals, self._reported))
        if compared >= least:
            self._reported = totals
            self._publish("ber", {"ber": errors / compared, "errors": errors, "compared": compared})
