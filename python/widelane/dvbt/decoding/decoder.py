"""Soft bits in, transport packets out."""

import logging
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from widelane.device import choose_device
from widelane.dsp.stopwatch import Stopwatch
from widelane.dvbt.decoding.outer import CODED_BYTES, PACKET_BYTES, SPREAD, OuterDecoder
from widelane.dvbt.standard.events import SoftBits
from widelane.dvbt.standard.tps import Parameters
from widelane.errors import InputError, check_choice
from widelane.fec import ConvolutionalCode
from widelane.fec.stream import StreamDecoder
from widelane.fec.windows import WindowDecoder

STREAMS = ("hp", "lp")
_LEAST_UNCORRECTABLE_BITS = 9
_log = logging.getLogger("widelane")


@dataclass(frozen=True)
class DecoderStatus:
    """Counts since the start, and error rates since the last status, or None if nothing arrived.

    `channel_ber` is before Viterbi decoding and `viterbi_ber` after it. `lost` packets are missing
    from the output, whereas `uncorrectable` ones are in it, and among its `packets`.
    """

    synchronised: bool
    packets: int
    uncorrectable: int
    channel_ber: float | None
    viterbi_ber: float | None
    lost: int = 0


class Decoder:
    """Decodes the `stream` `hp`, which is the only one without hierarchy, or `lp`.

    A packet that cannot be corrected has its transport error flag set.
    """

    def __init__(self, *, stream: str = "hp", device: str = "auto", threads: int = 1) -> None:
        self._stream, self._threads = check_choice("stream", stream, STREAMS), threads
        self.device = choose_device(device, gpu_is_faster=False)
        self._outer = OuterDecoder(self.device)
        self._stopwatch = Stopwatch(self.device)
        self._parameters: Parameters | None = None
        self._viterbi: StreamDecoder | None = None
        self._windows: dict[str, WindowDecoder] = {}
        self._windows_for("1/2")
        self._reported = self._counts()
        self._symbol_packets = 0.0  # in one symbol of this stream
        self._missed = 0.0  # packets in the symbols that never arrived

    def process(self, soft: SoftBits) -> np.ndarray:
        """[packet, 188]"""
        parameters, values = soft.parameters, self.device.xp.asarray(soft.values)
        if values.dtype != np.int8 or values.shape[1:] != (parameters.symbol_bits,):
            raise InputError(f"soft bits must be int8 of shape (n, {parameters.symbol_bits})")
        earlier = self._restart(parameters) if parameters != self._parameters else None
        packets = np.empty((0, PACKET_BYTES), np.uint8)
        self._missed += soft.missed_symbols * self._symbol_packets
        if self._viterbi and len(values):
            bits = self._viterbi.process(self._select(values, parameters).ravel())
            self._stopwatch.lap("depuncturer and Viterbi decoder")
            packets = self._outer.process(bits[0])
            self._stopwatch.lap("byte processor")
        return packets if earlier is None else np.concatenate([earlier, packets])

    def flush(self) -> np.ndarray:
        """End the stream. Its last eleven packets are never completely sent."""
        viterbi, self._viterbi, self._parameters = self._viterbi, None, None
        if not viterbi:
            return np.empty((0, PACKET_BYTES), np.uint8)
        bits, count = viterbi.flush()
        return self._outer.process(self.device.xp.asarray(bits[0, : count // 8]), last=True)

    def status(self) -> DecoderStatus:
        counts = self._counts()
        (wrong, compared, repaired, bits), self._reported = counts - self._reported, counts
        rates = (float(a / b) if b else None for a, b in ((wrong, compared), (repaired, bits)))
        outer, (channel_ber, viterbi_ber) = self._outer, rates
        lost = max(round(self._missed + outer.skipped), 0)
        return DecoderStatus(
            outer.synchronised, outer.packets, outer.uncorrectable, channel_ber, viterbi_ber, lost
        )

    def _counts(self) -> np.ndarray:
        outer, windows = self._outer, self._windows.values()
        repaired = outer.corrected_bits + _LEAST_UNCORRECTABLE_BITS * outer.uncorrectable
        inner = sum(each.wrong for each in windows), sum(each.compared for each in windows)
        return np.array([*inner, repaired, 8 * CODED_BYTES * outer.packets])

    def _select(self, values: Any, parameters: Parameters) -> Any:
        if not parameters.hierarchy:
            return values
        high = 2 * parameters.symbol_bits // parameters.cell_bits
        return values[:, :high] if self._stream == "hp" else values[:, high:]

    def _restart(self, parameters: Parameters) -> np.ndarray:
        if self._viterbi:
            self._missed += SPREAD
        packets = self.flush()
        self._parameters, self._symbol_packets = parameters, 0.0
        rate = parameters.code_rate if self._stream == "hp" else parameters.lp_code_rate
        if rate is None:
            _log.warning("the signal is not hierarchical, so it has no low-priority stream")
        else:
            self._viterbi = StreamDecoder(self._windows_for(rate))
            coded_bits = self._select(np.empty((0, parameters.symbol_bits)), parameters).shape[1]
            self._symbol_packets = coded_bits * float(Fraction(rate)) / (8 * CODED_BYTES)
        return packets

    def _windows_for(self, rate: str) -> WindowDecoder:
        if rate not in self._windows:
            code = ConvolutionalCode.preset(f"dvbt-{rate}")
            self._windows[rate] = WindowDecoder(code, self.device, 0, self._threads)
        return self._windows[rate]


def decodes(soft: SoftBits) -> bool:
    """Whether every stream of these soft bits, which are on the host, shows its sync bytes."""
    for stream in STREAMS if soft.parameters.hierarchy else STREAMS[:1]:
        decoder = Decoder(stream=stream, device="cpu")
        if not len(decoder.process(soft)) + len(decoder.flush()):
            return False
    return True
