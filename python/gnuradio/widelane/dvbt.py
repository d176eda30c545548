"""DVB-T Demodulator, DVB-T Decoder, DVB-T Receiver and DVB-T Transmitter."""

from collections import deque
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pmt
from gnuradio.widelane.base.block import CPU_BUFFER_BYTES, GPU_BUFFER_BYTES, Block
from gnuradio.widelane.base.messages import Fields, Pmt, symbol, to_pmt
from gnuradio.widelane.base.time_tags import ELAPSED, RX_TIME, RateCheck, time_from_pmt

from widelane import InputError
from widelane.dsp.rows import Gatherer, Rows, sample_dtype
from widelane.dvbt import (
    Decoder,
    Demodulator,
    Parameters,
    Receiver,
    SignalStatus,
    SoftBits,
    Status,
    Transmitter,
)
from widelane.settings.common import DEVICE, SAMPLE_TYPE, THREADS
from widelane.settings.dvbt import (
    BANDWIDTH,
    CELL_ID,
    CODE_RATE,
    CONSTELLATION,
    GUARD,
    MODE,
    PLP,
    STANDARD,
    STREAM,
)

_BATCH_TAG = "dvbt"
_BYTE, _SOFT_BIT = np.dtype(np.uint8), np.dtype(np.int8)
# The decoder's statuses are this many soft bits apart: 0.1 to 0.4 s in a channel of 8 MHz.
_STATUS_BITS = 4_000_000
_TRANSMITTER_BUFFER_BYTES = 1 << 16  # each becomes up to 15 samples
_CLOCK_TOLERANCE = 100e-6  # the receiver follows this much
_LONGEST_DROP_S = 3600  # a longer step is a clock that was set


class _TimeTag(NamedTuple):
    item: int
    time_s: Fraction


class _BatchTag(NamedTuple):
    item: int
    parameters: Parameters
    missed_symbols: int


def _constellation_pdu(cells: np.ndarray) -> Pmt:
    return pmt.cons(pmt.make_dict(), pmt.init_c32vector(len(cells), cells.tolist()))


def _read_batch_tag(index: int, value: Pmt) -> _BatchTag:
    fields = Fields(value)
    parameters = Parameters(
        mode=fields.text("mode"),
        guard=fields.text("guard"),
        constellation=fields.text("constellation"),
        code_rate=fields.text("code_rate"),
        hierarchy=fields.integer("hierarchy", 0),
        lp_code_rate=fields.text("lp_code_rate", "") or None,
    )
    return _BatchTag(index, parameters, fields.integer("missed_symbols", 0))


class _SampleBlock(Block):
    """A block that takes samples, and publishes what it knows of the signal."""

    def __init__(
        self,
        title: str,
        make_engine: Callable[[], Any],
        *,
        rate_hz: float,
        sample_type: str,
        output: np.dtype,
    ) -> None:
        self._make_engine, self._rate_hz = make_engine, rate_hz
        self._begin()
        self.device = str(self._engine.device)
        super().__init__(
            title,
            inputs=[sample_dtype(sample_type)],
            outputs=[output],
            message_outputs=["status", "constellation"],
            buffer_bytes=GPU_BUFFER_BYTES if self._engine.device.is_gpu else CPU_BUFFER_BYTES,
            rate_check=RateCheck(rate_hz, _CLOCK_TOLERANCE),
        )

    def _begin(self) -> None:
        self._engine = self._make_engine()
        self._last_times: dict[str, _TimeTag] = {}  # of each kind

    def _take_tag(self, index: int, tag: Any) -> None:
        """Times show what a radio dropped. No tag is passed on, as no output is one sample's."""
        if pmt.eq(tag.key, RX_TIME):
            kind = "clock"
        elif pmt.eq(tag.key, ELAPSED) and "clock" not in self._last_times:
            kind = "elapsed"  # it serves only without a clock, so that no drop counts twice
        else:
            return
        try:
            now = _TimeTag(index, time_from_pmt(tag.value))
        except InputError as error:
            self._drop("an rx_time tag", error)
            return
        last = self._last_times.get(kind, now)
        self._last_times[kind] = now
        dropped_s = float(now.time_s - last.time_s) - (now.item - last.item) / self._rate_hz
        if 0 < dropped_s < _LONGEST_DROP_S:
            self._engine.note_drop(index, dropped_s)

    def _pause(self) -> None:
        self._engine.release()

    def _publish_status(self, signal: SignalStatus, fields: dict[str, Any]) -> None:
        self._publish("status", fields)
        if signal.cells is not None:
            self._publish("constellation", signal.cells, _constellation_pdu)


class dvbt_demodulator(_SampleBlock):
    """Samples in, soft bits out as signed bytes. A `dvbt` tag marks each batch of whole symbols.

    Args:
        rate_hz: The sample rate.
        bandwidth_hz: Take only a channel of this width. None or 0 finds any width.
        offset_hz: Take the channel that holds this frequency, counted from the centre of the
            sampled band. None takes the strongest.
        sample_type: `fc32` or `sc16`.
        device: `auto`, `cpu` or `cuda`. `auto` takes the CPU.
        threads: Threads for the CPU kernels.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        bandwidth_hz: float | None = BANDWIDTH.default,
        offset_hz: float | None = None,
        sample_type: str = SAMPLE_TYPE.default,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
    ) -> None:
        make_engine = partial(
            Demodulator,
            rate_hz=rate_hz,
            bandwidth_hz=bandwidth_hz,
            offset_hz=offset_hz,
            device=device,
            threads=threads,
        )
        super().__init__(
            "DVB-T Demodulator",
            make_engine,
            rate_hz=rate_hz,
            sample_type=sample_type,
            output=_SOFT_BIT,
        )

    def _begin(self) -> None:
        super()._begin()
        self._bits_sent = 0
        self._missed_symbols = 0  # since the last tag

    def _consume(self, rows: Rows) -> None:
        self._send(self._engine.process(rows[0], lock_pages=True))

    def _flush(self) -> None:
        self._send(self._engine.flush())

    def _send(self, events: Sequence[SoftBits | SignalStatus]) -> None:
        for event in events:
            if isinstance(event, SignalStatus):
                self._publish_status(event, event.as_dict())
            else:
                self._send_soft_bits(event)

    def _send_soft_bits(self, soft: SoftBits) -> None:
        assert self._outlet is not None
        self._missed_symbols += soft.missed_symbols
        if not len(soft.values):
            return  # a tag needs an item, so an outage is told with the next batch
        fields = vars(soft.parameters) | {"missed_symbols": self._missed_symbols}
        self._missed_symbols = 0
        tag = SimpleNamespace(key=symbol(_BATCH_TAG), value=to_pmt(fields), srcid=pmt.PMT_F)
        self._outlet.put_tag(self._bits_sent, tag)
        self._bits_sent += soft.values.size
        self._emit(self._engine.device.to_host(soft.values).reshape(1, -1))


class dvbt_decoder(Block):
    """The demodulator's soft bits in, a transport stream out. It waits for a `dvbt` tag.

    Args:
        stream: `hp` for the only stream or the high-priority one, or `lp` for the low-priority.
        device: `auto`, `cpu` or `cuda`. `auto` takes the CPU.
        threads: Threads for the CPU's Viterbi decoder.
    """

    def __init__(
        self,
        *,
        stream: str = STREAM.default,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
    ) -> None:
        self._make_engine = partial(Decoder, stream=stream, device=device, threads=threads)
        self._begin()
        self.device = str(self._engine.device)
        super().__init__(
            "DVB-T Decoder", inputs=[_SOFT_BIT], outputs=[_BYTE], message_outputs=["status"]
        )

    def _begin(self) -> None:
        self._engine = self._make_engine()
        self._coming_batches: deque[_BatchTag] = deque()
        self._parameters: Parameters | None = None  # of the present batch
        self._symbol_gatherer = Gatherer(1)
        self._position = self._reported_at = 0

    def _take_tag(self, index: int, tag: Any) -> None:
        if pmt.eq(tag.key, symbol(_BATCH_TAG)):
            try:
                self._coming_batches.append(_read_batch_tag(index, tag.value))
            except InputError as error:
                self._drop(f"a {_BATCH_TAG} tag", error)

    def _consume(self, rows: Rows) -> None:
        row, coming = rows[0], self._coming_batches
        while len(row):
            while coming and coming[0].item <= self._position:
                self._begin_batch(coming.popleft())
            part = row[: coming[0].item - self._position] if coming else row
            if self._parameters:
                for (values,), _ in self._symbol_gatherer.blocks([part], len(part)):
                    symbols = values.reshape(-1, self._parameters.symbol_bits)
                    self._decode(SoftBits(self._parameters, symbols))
            self._position += len(part)
            row = row[len(part) :]
        if self._position - self._reported_at >= _STATUS_BITS:
            self._report()

    def _begin_batch(self, tag: _BatchTag) -> None:
        """Tell the engine of the tag, and drop any part of a symbol that came before it."""
        self._parameters = tag.parameters
        no_symbols = np.empty((0, tag.parameters.symbol_bits), _SOFT_BIT)
        self._decode(SoftBits(tag.parameters, no_symbols, tag.missed_symbols))
        self._symbol_gatherer = Gatherer(tag.parameters.symbol_bits)

    def _decode(self, soft: SoftBits) -> None:
        self._emit(self._engine.process(soft).reshape(1, -1))

    def _flush(self) -> None:
        self._emit(self._engine.flush().reshape(1, -1))
        self._report()

    def _report(self) -> None:
        self._reported_at = self._position
        self._publish("status", self._engine.status())


class dvbt_receiver(_SampleBlock):
    """DVB-T or DVB-T2 in, a transport stream out. It finds the signal's parameters by itself.

    Args:
        rate_hz: The sample rate.
        bandwidth_hz: Take only a channel of this width. None or 0 finds any width.
        offset_hz: Take the channel that holds this frequency, counted from the centre of the
            sampled band. None takes the strongest.
        standard: `auto`, or `dvbt` or `dvbt2` to take only that one.
        stream: For DVB-T, `hp` for the only stream or the high-priority one, or `lp` for the
            low-priority.
        plp: For DVB-T2, the number of a physical layer pipe. None takes the first.
        service: Keep only the service of this name or number. None or "" keeps every packet.
        sample_type: `fc32` or `sc16`.
        device: `auto`, `cpu` or `cuda`. `auto` takes the CPU.
        threads: Threads for the CPU kernels.
        on_event: If given, it is called on the block's thread with each Status and each array of
            packets.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        bandwidth_hz: float | None = BANDWIDTH.default,
        offset_hz: float | None = None,
        standard: str = STANDARD.default,
        stream: str = STREAM.default,
        plp: int | None = PLP.default,
        service: str | int | None = None,
        sample_type: str = SAMPLE_TYPE.default,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
        on_event: Callable[[Status | np.ndarray], None] | None = None,
    ) -> None:
        make_engine = partial(
            Receiver,
            rate_hz=rate_hz,
            bandwidth_hz=bandwidth_hz,
            offset_hz=offset_hz,
            standard=standard,
            stream=stream,
            plp=plp,
            service=service,
            device=device,
            threads=threads,
        )
        self._on_event = on_event or (lambda _: None)
        super().__init__(
            "DVB-T Receiver", make_engine, rate_hz=rate_hz, sample_type=sample_type, output=_BYTE
        )

    @property
    def demodulator(self) -> Demodulator:
        """The DVB-T engine's first half, which must be left alone while the flowgraph runs."""
        return self._engine.demodulator

    def recent_samples(self, most: int) -> np.ndarray:
        """The latest samples that are still held, once the flowgraph has stopped.

        Args:
            most: The most to return.
        """
        return self._engine.recent_samples(most)

    def _consume(self, rows: Rows) -> None:
        self._send(*self._engine.process(rows[0], lock_pages=True))

    def _flush(self) -> None:
        self._send(*self._engine.flush())

    def _send(self, packets: np.ndarray, statuses: list[Status]) -> None:
        if len(packets):
            self._on_event(packets)
            self._emit(packets.reshape(1, -1))
        for status in statuses:
            self._on_event(status)
            self._publish_status(status.signal, status.as_dict())


class dvbt_transmitter(Block):
    """A transport stream in, a DVB-T signal out at 8/7 of the channel's width.

    Args:
        mode: `2k` or `8k`.
        guard: `1/32`, `1/16`, `1/8` or `1/4`.
        constellation: `qpsk`, `16qam` or `64qam`.
        code_rate: From `1/2` to `7/8`.
        cell_id: The transmitter's cell id.
    """

    def __init__(
        self,
        *,
        mode: str = MODE.default,
        guard: str = GUARD.default,
        constellation: str = CONSTELLATION.default,
        code_rate: str = CODE_RATE.default,
        cell_id: int = CELL_ID.default,
    ) -> None:
        self._make_engine = partial(
            Transmitter,
            mode=mode,
            guard=guard,
            constellation=constellation,
            code_rate=code_rate,
            cell_id=cell_id,
        )
        self._begin()
        super().__init__(
            "DVB-T Transmitter",
            inputs=[_BYTE],
            outputs=[np.dtype(np.complex64)],
            buffer_bytes=_TRANSMITTER_BUFFER_BYTES,
        )

    def _begin(self) -> None:
        self._engine = self._make_engine()

    def _take_tag(self, index: int, tag: Any) -> None:
        """No tag is passed on, as no sample is one byte's."""

    def _consume(self, rows: Rows) -> None:
        self._emit(self._engine.process(rows[0])[None])

    def _flush(self) -> None:
        self._emit(self._engine.flush()[None])
