"""Soft bits in, transport packets out."""

import logging
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from widelane.device import choose_device
from widelane.dsp.stopwatch import Stopwatch
from widelane.dvbt.decoding.outer import OuterDecoder
from widelane.dvbt.standard.events import SoftBits
from widelane.dvbt.standard.frame import data_cells
from widelane.dvbt.standard.packets import (
    CODED_BYTES,
    INTERLEAVER_DELAY_PACKETS,
    PARITY_BYTES,
    join_packets,
    no_packets,
)
from widelane.dvbt.standard.parameters import Parameters
from widelane.errors import InputError
from widelane.fec import ConvolutionalCode
from widelane.fec.stream import StreamDecoder
from widelane.fec.windows import WindowDecoder
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.dvbt import STREAM

# A packet that Reed-Solomon cannot correct has at least this many wrong bytes, and so bits.
_LEAST_UNCORRECTABLE_BITS = PARITY_BYTES // 2 + 1
_log = logging.getLogger("widelane")


@dataclass(frozen=True)
class DecoderStatus:
    """Counts since the start, and error rates since the last status.

    Attributes:
        synchronised: Whether packets are being found.
        packets: The packets in the output.
        uncorrectable: Those of them that could not be corrected.
        channel_ber: The bit error rate before Viterbi decoding, or None if nothing arrived.
        viterbi_ber: The bit error rate after Viterbi decoding, or None if no packet arrived.
        lost: The packets that were sent, but are missing from the output.
    """

    synchronised: bool
    packets: int
    uncorrectable: int
    channel_ber: float | None
    viterbi_ber: float | None
    lost: int = 0


class _BitErrors(NamedTuple):
    """Counts since the start."""

    wrong: int
    bits: int

    def rate_since(self, earlier: "_BitErrors") -> float | None:
        bits = self.bits - earlier.bits
        return float((self.wrong - earlier.wrong) / bits) if bits else None


class Decoder:
    """The second half of the receiver: it turns a Demodulator's soft bits into packets.

    A packet that cannot be corrected has its transport error flag set.

    Args:
        stream: `hp` for the only stream or the high-priority one, or `lp` for the low-priority.
        device: `auto`, `cpu` or `cuda`. `auto` takes the CPU.
        threads: Threads for the CPU's Viterbi decoder.
        stopwatch: Times the stages for a benchmark, if it is given and has been started.
    """

    def __init__(
        self,
        *,
        stream: str = STREAM.default,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
        stopwatch: Stopwatch | None = None,
    ) -> None:
        self._stream = STREAM.check(stream)
        self._threads = threads
        self.device = choose_device(device, gpu_is_faster=False)
        self._outer = OuterDecoder(self.device)
        self._stopwatch = stopwatch or Stopwatch(self.device)
        self._parameters: Parameters | None = None
        self._viterbi: StreamDecoder | None = None
        self._window_decoders: dict[str, WindowDecoder] = {}  # by code rate
        self._window_decoder("1/2")  # so that a bad `threads` is refused now, not in mid-stream
        self._reported_channel_errors = self._reported_viterbi_errors = _BitErrors(0, 0)
        self._packets_per_symbol = 0.0
        self._missed_packets = 0.0  # in the symbols that never arrived

    def process(self, soft: SoftBits) -> np.ndarray:
        """Decode a batch, and return the packets that it completes as [packet, 188].

        Args:
            soft: The next batch. New parameters start a new stream, unless the old ones ended
                with a whole packet.
        """
        parameters, values = soft.parameters, self.device.xp.asarray(soft.values)
        if values.dtype != np.int8 or values.shape[1:] != (parameters.symbol_bits,):
            raise InputError(f"soft bits must be int8 of shape (n, {parameters.symbol_bits})")
        parts = []
        if parameters != self._parameters:
            parts.append(self._restart(parameters, may_go_on=not soft.missed_symbols))
        self._missed_packets += soft.missed_symbols * self._packets_per_symbol
        if self._viterbi and len(values):
            bits = self._viterbi.process(values[:, self._own_bits(parameters)].ravel())
            self._stopwatch.lap("depuncturer and Viterbi decoder")
            parts.append(self._outer.process(bits[0]))
            self._stopwatch.lap("byte processor")
        return join_packets(parts)

    def flush(self) -> np.ndarray:
        """End the stream, and return the rest. Its last eleven packets are never wholly sent."""
        return self._end_code(may_go_on=False)

    def _end_code(self, *, may_go_on: bool) -> np.ndarray:
        """Empty the Viterbi decoder, and end the stream unless it goes on with another code."""
        viterbi = self._viterbi
        self._viterbi = self._parameters = None
        if not viterbi:
            return no_packets()
        bits, count = viterbi.flush()
        if may_go_on and self._outer.bridge(self.device.to_host(bits[0]), count):
            return no_packets()
        return self._outer.process(self.device.xp.asarray(bits[0, : count // 8]), last=True)

    def status(self) -> DecoderStatus:
        """The counts so far. Each call starts a new interval for the error rates."""
        outer, inner = self._outer, self._window_decoders.values()
        channel_errors = _BitErrors(
            wrong=sum(each.wrong for each in inner), bits=sum(each.compared for each in inner)
        )
        viterbi_errors = _BitErrors(
            wrong=outer.corrected_bits + _LEAST_UNCORRECTABLE_BITS * outer.uncorrectable,
            bits=8 * CODED_BYTES * outer.packets,
        )
        status = DecoderStatus(
            synchronised=outer.synchronised,
            packets=outer.packets,
            uncorrectable=outer.uncorrectable,
            channel_ber=channel_errors.rate_since(self._reported_channel_errors),
            viterbi_ber=viterbi_errors.rate_since(self._reported_viterbi_errors),
            lost=max(round(self._missed_packets + outer.skipped), 0),
        )
        self._reported_channel_errors = channel_errors
        self._reported_viterbi_errors = viterbi_errors
        return status

    def _own_bits(self, parameters: Parameters) -> slice:
        """The part of a symbol's coded bits that belongs to the chosen stream."""
        if not parameters.hierarchy:
            return slice(0, parameters.symbol_bits)
        high_priority_bits = 2 * data_cells(parameters.mode)
        if self._stream == "hp":
            return slice(0, high_priority_bits)
        return slice(high_priority_bits, parameters.symbol_bits)

    def _restart(self, parameters: Parameters, *, may_go_on: bool) -> np.ndarray:
        """Take up new parameters. Returns the last packets of the old stream, if that ends."""
        had_code = self._viterbi is not None
        packets = self._end_code(may_go_on=may_go_on)
        if had_code and not self._outer.is_aligned:
            self._missed_packets += INTERLEAVER_DELAY_PACKETS
        self._parameters, self._packets_per_symbol = parameters, 0.0
        rate = parameters.code_rate if self._stream == "hp" else parameters.lp_code_rate
        if rate is None:
            _log.warning("the signal is not hierarchical, so it has no low-priority stream")
        else:
            self._viterbi = StreamDecoder(self._window_decoder(rate))
            own = self._own_bits(parameters)
            decoded_bits = (own.stop - own.start) * float(Fraction(rate))
            self._packets_per_symbol = decoded_bits / (8 * CODED_BYTES)
        return packets

    def _window_decoder(self, rate: str) -> WindowDecoder:
        if rate not in self._window_decoders:
            code = ConvolutionalCode.preset(f"dvbt-{rate}")
            self._window_decoders[rate] = WindowDecoder(code, self.device, 0, self._threads)
        return self._window_decoders[rate]


def decodes(soft: SoftBits) -> bool:
    """Whether every stream of these soft bits, which are on the host, shows its sync bytes."""
    streams = ("hp", "lp") if soft.parameters.hierarchy else ("hp",)
    for stream in streams:
        decoder = Decoder(stream=stream, device="cpu")
        if len(decoder.process(soft)) + len(decoder.flush()) == 0:
            return False
    return True
