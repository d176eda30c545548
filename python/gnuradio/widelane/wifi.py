"""Wi-Fi Transmitter and Wi-Fi Receiver, with the PDUs of gr-ieee802-11."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pmt
from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.messages import Fields, Pmt, join_pdu, make_tag, split_pdu, symbol
from gnuradio.widelane.base.time_tags import RateCheck

from widelane.dsp.rows import Rows, sample_dtype
from widelane.errors import check_count, check_range

if TYPE_CHECKING:
    from widelane.wifi import Frame

_MBPS = 6, 9, 12, 18, 24, 36, 48, 54  # by gr-ieee802-11's `encoding`
_BUFFER_BYTES = 1 << 20
_CLOCK_TOLERANCE = 40e-6  # the receiver follows this much


class wifi_transmitter(Block):
    """PSDUs on `mac_in` to bursts, each tagged `packet_len` and ending in `gap_s` of silence.

    A PDU's `encoding`, from 0 to 7, overrides `mbps`. `rms` is the level of the samples.
    """

    def __init__(
        self,
        *,
        mbps: int = 6,
        rate_hz: float = 20e6,
        add_fcs: bool = False,
        rms: float = 0.2,
        gap_s: float = 16e-6,
    ) -> None:
        from widelane.wifi import Transmitter  # LLVM takes a tenth of a second to load

        self._engine, self._add_fcs = Transmitter(rate_hz=rate_hz), add_fcs
        self._gain = np.float32(check_range("rms", rms, 1e-6, 1e6) * 64 / 52**0.5)
        self._gap = round(check_range("gap_s", gap_s, 0, 0.1) * rate_hz)
        self._use(mbps)
        self._begin()
        super().__init__(
            "Wi-Fi Transmitter", outputs=[np.dtype(np.complex64)], handlers={"mac_in": self._on_pdu}
        )

    def set_mbps(self, mbps: int) -> None:
        self._later("rate", lambda: self._use(mbps))

    def _use(self, mbps: int) -> None:
        self._engine.prepare(mbps)
        self._mbps = mbps

    def _begin(self) -> None:
        self._sent = 0

    def _on_pdu(self, message: Pmt) -> None:
        from widelane.wifi.capture import with_fcs

        assert self._outlet is not None
        metadata, payload = split_pdu(message, np.dtype(np.uint8))
        encoding = check_count(
            "encoding", Fields(metadata).integer("encoding", _MBPS.index(self._mbps)), 0, 7
        )
        psdu = with_fcs(payload.tobytes()) if self._add_fcs else payload.tobytes()
        burst = np.pad(self._engine.modulate(psdu, _MBPS[encoding]) * self._gain, (0, self._gap))
        self._outlet.put_tag(self._sent, make_tag("packet_len", pmt.from_long(len(burst))))
        self._emit(burst[None])
        self._sent += len(burst)


class wifi_receiver(Block):
    """Samples to frames on `mac_out`: those whose FCS holds, without it, unless asked otherwise.

    `on_frame` is called on the block's thread with every frame, good or bad.
    """

    def __init__(
        self,
        *,
        rate_hz: float = 20e6,
        sample_type: str = "fc32",
        frequency_hz: float = 0.0,
        keep_fcs: bool = False,
        keep_bad: bool = False,
        on_frame: "Callable[[Frame], None] | None" = None,
    ) -> None:
        from widelane.wifi import Receiver

        self._engine, self._on_frame = Receiver(rate_hz=rate_hz), on_frame
        self._frequency_hz, self._keep_fcs, self._keep_bad = frequency_hz, keep_fcs, keep_bad
        self.device = str(self._engine.device)
        super().__init__(
            "Wi-Fi Receiver",
            inputs=[sample_dtype(sample_type)],
            message_outputs=["mac_out"],
            buffer_bytes=_BUFFER_BYTES,
            rate_check=RateCheck(rate_hz, _CLOCK_TOLERANCE),
        )

    def _begin(self) -> None:
        self._engine.reset()

    def _consume(self, rows: Rows) -> None:
        self._send(self._engine.process(rows[0]))

    def _flush(self) -> None:
        self._send(self._engine.flush())

    def _send(self, frames: "list[Frame]") -> None:
        for frame in frames:
            if self._on_frame:
                self._on_frame(frame)
            if frame.fcs_ok or self._keep_bad:
                self._publish("mac_out", frame, self._pdu)

    def _pdu(self, frame: "Frame") -> Pmt:
        metadata = pmt.make_dict()
        for key, value in (
            ("frame bytes", len(frame.psdu)),
            ("encoding", _MBPS.index(frame.rate_mbps)),
        ):
            metadata = pmt.dict_add(metadata, symbol(key), pmt.from_uint64(value))
        more: dict[str, Any] = {
            "snr": frame.snr_db,
            "nominal frequency": float(self._frequency_hz),
            "frequency offset": frame.offset_hz,
            "dlt": 105,
            "start_sample": frame.start_sample,
            "fcs_ok": frame.fcs_ok,
        }
        payload = frame.psdu if self._keep_fcs else frame.psdu[:-4]
        return join_pdu(metadata, np.frombuffer(payload, np.uint8), **more)
