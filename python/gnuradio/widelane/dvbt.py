"""DVB-T Demodulator, DVB-T Decoder and DVB-T Receiver."""

from collections import deque
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pmt
from gnuradio.widelane.base.block import CPU_BUFFER_BYTES, GPU_BUFFER_BYTES, Block
from gnuradio.widelane.base.messages import Fields, Pmt, symbol, to_pmt
from gnuradio.widelane.base.time_tags import ELAPSED, RX_TIME, RateCheck, time_from_pmt

from widelane import InputError
from widelane.dsp.rows import Gatherer, Rows, sample_dtype
from widelane.dvbt import Decoder, Demodulator, Parameters, Receiver, SignalStatus, SoftBits, Status

_TAG = "dvbt"
_BYTE, _SOFT = np.dtype(np.uint8), np.dtype(np.int8)
_STATUS_BITS = 4_000_000
_CLOCK_TOLERANCE = 100e-6  # the receiver follows this much
_LONGEST_DROP_S = 3600  # a longer step is a clock that was set


def _constellation(cells: np.ndarray) -> Pmt:
    return pmt.cons(pmt.make_dict(), pmt.init_c32vector(len(cells), cells.tolist()))


class _SampleBlock(Block):
    """Takes samples, and publishes what it knows of the signal."""

    _engine: Any
    _make: Callable[[], Any]

    def __init__(self, title: str, rate_hz: float, sample_type: str, output: np.dtype) -> None:
        self._rate_hz = rate_hz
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
        self._engine = self._make()
        self._times: dict[str, tuple[int, Fraction]] = {}  # the last tag of each kind

    def _take_tag(self, index: int, tag: Any) -> None:
        """Times show what a radio dropped. No tag is passed on, as no output is one sample's."""
        is_clock = pmt.eq(tag.key, RX_TIME)
        if not is_clock and not (pmt.eq(tag.key, ELAPSED) and "clock" not in self._times):
            return
        try:
            kind, time_s = "clock" if is_clock else "elapsed", time_from_pmt(tag.value)
        except InputError as error:
            self._drop("an rx_time tag", error)
            return
        last_index, last_s = self._times.get(kind, (index, time_s))
        self._times[kind] = index, time_s
        dropped_s = float(time_s - last_s) - (index - last_index) / self._rate_hz
        if 0 < dropped_s < _LONGEST_DROP_S:
            self._engine.note_drop(index, dropped_s)

    def _pause(self) -> None:
        self._engine.release()

    def _announce(self, signal: SignalStatus, **more: Any) -> None:
        self._publish("status", signal._fields() | more)
        if signal.cells is not None:
            self._publish("constellation", signal.cells, _constellation)


class dvbt_demodulator(_SampleBlock):
    """Samples in, soft bits out as signed bytes. A `dvbt` tag marks each batch of whole symbols."""

    def __init__(
        self,
        *,
        rate_hz: float,
        bandwidth_hz: float | None = None,
        offset_hz: float | None = None,
        sample_type: str = "fc32",
        device: str = "auto",
        threads: int = 1,
    ) -> None:
        self._make = partial(
            Demodulator,
            rate_hz=rate_hz,
            bandwidth_hz=bandwidth_hz,
            offset_hz=offset_hz,
            device=device,
            threads=threads,
        )
        super().__init__("DVB-T Demodulator", rate_hz, sample_type, _SOFT)

    def _begin(self) -> None:
        super()._begin()
        self._sent = 0
        self._missed_symbols = 0  # since the last tag

    def _consume(self, rows: Rows) -> None:
        self._send(self._engine.process(rows[0], lock_pages=True))

    def _flush(self) -> None:
        self._send(self._engine.flush())

    def _send(self, events: Sequence[SoftBits | SignalStatus]) -> None:
        assert self._outlet is not None
        for event in events:
            if isinstance(event, SignalStatus):
                self._announce(event)
                continue
            self._missed_symbols += event.missed_symbols
            if not len(event.values):
                continue
            fields = vars(event.parameters) | {"missed_symbols": self._missed_symbols}
            self._missed_symbols = 0
            tag = SimpleNamespace(key=symbol(_TAG), value=to_pmt(fields), srcid=pmt.PMT_F)
            self._outlet.put_tag(self._sent, tag)
            self._sent += event.values.size
            self._emit(self._engine.device.to_host(event.values).reshape(1, -1))


class dvbt_decoder(Block):
    """The demodulator's soft bits in, a transport stream out. It waits for a `dvbt` tag."""

    def __init__(self, *, stream: str = "hp", device: str = "auto", threads: int = 1) -> None:
        self._make = partial(Decoder, stream=stream, device=device, threads=threads)
        self._begin()
        self.device = str(self._engine.device)
        super().__init__(
            "DVB-T Decoder", inputs=[_SOFT], outputs=[_BYTE], message_outputs=["status"]
        )

    def _begin(self) -> None:
        self._engine = self._make()
        self._starts: deque[tuple[int, Parameters, int]] = deque()
        self._parameters: Parameters | None = None
        self._gatherer = Gatherer(1)
        self._position = self._reported = 0

    def _take_tag(self, index: int, tag: Any) -> None:
        if pmt.eq(tag.key, symbol(_TAG)):
            try:
                fields = Fields(tag.value)
                names = (
                    fields.text(key) for key in ("mode", "guard", "constellation", "code_rate")
                )
                mode, guard, constellation, rate = names
                more = fields.integer("hierarchy", 0), fields.text("lp_code_rate", "") or None
                parameters = Parameters(mode, guard, constellation, rate, *more)
                self._starts.append((index, parameters, fields.integer("missed_symbols", 0)))
            except InputError as error:
                self._drop(f"a {_TAG} tag", error)

    def _consume(self, rows: Rows) -> None:
        row = rows[0]
        while len(row):
            while self._starts and self._starts[0][0] <= self._position:
                _, self._parameters, missed = self._starts.popleft()
                nothing = np.empty((0, self._parameters.symbol_bits), _SOFT)
                self._decode(SoftBits(self._parameters, nothing, missed))
                self._gatherer = Gatherer(self._parameters.symbol_bits)
            part = row[: self._starts[0][0] - self._position] if self._starts else row
            if self._parameters:
                for (values,), _ in self._gatherer.blocks([part], len(part)):
                    self._decode(
                        SoftBits(self._parameters, values.reshape(-1, self._gatherer.size))
                    )
            self._position += len(part)
            row = row[len(part) :]
        if self._position - self._reported >= _STATUS_BITS:
            self._report()

    def _decode(self, soft: SoftBits) -> None:
        self._emit(self._engine.process(soft).reshape(1, -1))

    def _flush(self) -> None:
        self._emit(self._engine.flush().reshape(1, -1))
        self._report()

    def _report(self) -> None:
        self._reported = self._position
        self._publish("status", self._engine.status())


class dvbt_receiver(_SampleBlock):
    """Samples in, a transport stream out. The settings are those of widelane.dvbt.Receiver.

    `on_event`, if given, is called on the block's thread with each Status and array of packets.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        bandwidth_hz: float | None = None,
        offset_hz: float | None = None,
        stream: str = "hp",
        sample_type: str = "fc32",
        device: str = "auto",
        threads: int = 1,
        on_event: Callable[[Status | np.ndarray], None] | None = None,
    ) -> None:
        self._make = partial(
            Receiver,
            rate_hz=rate_hz,
            bandwidth_hz=bandwidth_hz,
            offset_hz=offset_hz,
            stream=stream,
            device=device,
            threads=threads,
        )
        self._on_event = on_event or (lambda _: None)
        super().__init__("DVB-T Receiver", rate_hz, sample_type, _BYTE)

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
            self._announce(status.signal, **vars(status.decoder))
