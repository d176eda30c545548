"""Wi-Fi Transmitter and Wi-Fi Receiver, with the PDUs of gr-ieee802-11.

Its key `encoding` is a rate's place in RATES_MBPS. The engines are imported only when they are
needed, since LLVM takes a tenth of a second to load.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pmt
from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.messages import Fields, Pmt, join_pdu, make_tag, split_pdu, symbol
from gnuradio.widelane.base.time_tags import RateCheck

from widelane.dsp.rows import Rows, sample_dtype
from widelane.errors import check_count
from widelane.settings.common import SAMPLE_TYPE
from widelane.settings.wifi import (
    CHANNEL_RATE_HZ,
    GAP,
    MBPS,
    NOMINAL_FREQUENCY,
    RATES_MBPS,
    RMS,
    SAMPLE_RATE,
)

if TYPE_CHECKING:
    from widelane.wifi import Frame

_BUFFER_BYTES = 1 << 20
_CLOCK_TOLERANCE = 40e-6  # the receiver follows this much: the standard's 20 ppm at either end


class wifi_transmitter(Block):
    """Modulates each PDU on the port `mac_in` as an 802.11a/g/p burst, tagged `packet_len`.

    Args:
        mbps: The data rate in Mbit/s. A PDU's key `encoding`, from 0 to 7, overrides it.
        rate_hz: The sample rate, from the channel's width to 500 Msps.
        bandwidth_hz: The channel's width: 20 MHz, or 10 or 5 MHz for 802.11p. None takes the widest
            that the sample rate holds.
        add_fcs: Append the checksum, for PDUs that lack it.
        rms: The RMS level of a frame. At 0.2, its peaks stay within a full scale of 1.
        gap_s: The silence that ends each burst.
    """

    def __init__(
        self,
        *,
        mbps: float = MBPS.default,
        rate_hz: float = SAMPLE_RATE.default,
        bandwidth_hz: float | None = None,
        add_fcs: bool = False,
        rms: float = RMS.default,
        gap_s: float = GAP.default,
    ) -> None:
        from widelane.wifi.engines import Transmitter, gain_for

        self._engine = Transmitter(rate_hz=rate_hz, bandwidth_hz=bandwidth_hz)
        self._rates_mbps = [r * self._engine.bandwidth_hz / CHANNEL_RATE_HZ for r in RATES_MBPS]
        self._add_fcs = add_fcs
        self._gain = gain_for(rms)
        self._gap_samples = round(GAP.check(gap_s) * rate_hz)
        self._use_rate(mbps)
        self._begin()
        super().__init__(
            "Wi-Fi Transmitter", outputs=[np.dtype(np.complex64)], handlers={"mac_in": self._on_pdu}
        )

    def set_mbps(self, mbps: float) -> None:
        """Change the data rate of later frames, from any thread.

        Args:
            mbps: As for the constructor.
        """
        self._later("rate", lambda: self._use_rate(mbps))

    def _use_rate(self, mbps: float) -> None:
        self._engine.prepare(mbps)
        self._encoding = self._rates_mbps.index(mbps)

    def _begin(self) -> None:
        self._samples_sent = 0

    def _on_pdu(self, message: Pmt) -> None:
        from widelane.wifi.capture import with_fcs

        assert self._outlet is not None
        metadata, payload = split_pdu(message, np.dtype(np.uint8))
        encoding = Fields(metadata).integer("encoding", self._encoding)
        mbps = self._rates_mbps[check_count("encoding", encoding, 0, len(RATES_MBPS) - 1)]
        psdu = with_fcs(payload.tobytes()) if self._add_fcs else payload.tobytes()
        burst = np.pad(self._engine.modulate(psdu, mbps) * self._gain, (0, self._gap_samples))
        self._outlet.put_tag(self._samples_sent, make_tag("packet_len", pmt.from_long(len(burst))))
        self._emit(burst[None])
        self._samples_sent += len(burst)


class wifi_receiver(Block):
    """Decodes 802.11a/g/p/n frames from samples, and sends each as a PDU on the port `mac_out`.

    Args:
        rate_hz: The sample rate, from the channel's width to 500 Msps.
        bandwidth_hz: As for the transmitter.
        sample_type: "fc32" or "sc16".
        frequency_hz: The channel's frequency, which is only copied to the PDUs.
        keep_fcs: Leave the checksum on each frame.
        keep_bad: Also send the frames whose checksum fails.
        on_frame: Called on the block's thread with every Frame, good or bad.

    Attributes:
        engine: The widelane.wifi.Receiver.
    """

    def __init__(
        self,
        *,
        rate_hz: float = SAMPLE_RATE.default,
        bandwidth_hz: float | None = None,
        sample_type: str = SAMPLE_TYPE.default,
        frequency_hz: float = NOMINAL_FREQUENCY.default,
        keep_fcs: bool = False,
        keep_bad: bool = False,
        on_frame: "Callable[[Frame], None] | None" = None,
    ) -> None:
        from widelane.wifi import Receiver

        self.engine = Receiver(rate_hz=rate_hz, bandwidth_hz=bandwidth_hz)
        self._frequency_hz = frequency_hz
        self._keep_fcs = keep_fcs
        self._keep_bad = keep_bad
        self._on_frame = on_frame
        self.device = str(self.engine.device)
        super().__init__(
            "Wi-Fi Receiver",
            inputs=[sample_dtype(sample_type)],
            message_outputs=["mac_out"],
            buffer_bytes=_BUFFER_BYTES,
            rate_check=RateCheck(rate_hz, _CLOCK_TOLERANCE),
        )

    def _begin(self) -> None:
        self.engine.reset()

    def _consume(self, rows: Rows) -> None:
        self._send(self.engine.process(rows[0]))

    def _flush(self) -> None:
        self._send(self.engine.flush())

    def _send(self, frames: "list[Frame]") -> None:
        for frame in frames:
            if self._on_frame:
                self._on_frame(frame)
            if frame.fcs_ok or self._keep_bad:
                self._publish("mac_out", frame, self._pdu)

    def _pdu(self, frame: "Frame") -> Pmt:
        from widelane.wifi.capture import PLAIN
        from widelane.wifi.standard import FCS_BYTES

        # gr-ieee802-11 reads these two as unsigned, which join_pdu() would not make them.
        unsigned = {"frame bytes": len(frame.psdu), "encoding": frame.rate_number}
        csi = pmt.init_c32vector(len(frame.csi), frame.csi.tolist())
        metadata = pmt.dict_add(pmt.make_dict(), symbol("csi"), csi)
        for key, value in unsigned.items():
            if value is not None:
                metadata = pmt.dict_add(metadata, symbol(key), pmt.from_uint64(value))
        more: dict[str, Any] = {
            "snr": frame.snr_db,
            "nominal frequency": float(self._frequency_hz),
            "frequency offset": frame.offset_hz,
            "dlt": PLAIN,
            "start_sample": frame.start_sample,
            "fcs_ok": frame.fcs_ok,
        }
        if frame.mcs is not None:
            more |= {key: getattr(frame, key) for key in ("mcs", "short_guard", "aggregated")}
        payload = frame.psdu if self._keep_fcs else frame.psdu[:-FCS_BYTES]
        return join_pdu(metadata, np.frombuffer(payload, np.uint8), **more)
