"""The whole receiver."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from widelane.dvbt.decoding.decoder import Decoder, DecoderStatus
from widelane.dvbt.decoding.outer import PACKET_BYTES
from widelane.dvbt.receiver.demodulator import Demodulator
from widelane.dvbt.standard.events import Event, SignalStatus, SoftBits


@dataclass(frozen=True)
class Status:
    signal: SignalStatus
    decoder: DecoderStatus


class Receiver:
    """A Demodulator and a Decoder, with their settings. On the GPU nothing leaves it in between."""

    def __init__(
        self,
        *,
        rate_hz: float,
        bandwidth_hz: float | None = None,
        offset_hz: float | None = None,
        stream: str = "hp",
        device: str = "auto",
        threads: int = 1,
    ) -> None:
        self.demodulator = Demodulator(
            rate_hz=rate_hz,
            bandwidth_hz=bandwidth_hz,
            offset_hz=offset_hz,
            device=device,
            threads=threads,
        )
        self.device = self.demodulator.device
        self.decoder = Decoder(stream=stream, device=self.device.kind, threads=threads)
        self.decoder._stopwatch = self.demodulator._stopwatch
        self._signal = SignalStatus(0)

    def process(
        self, samples: np.ndarray, *, lock_pages: bool = False
    ) -> tuple[np.ndarray, list[Status]]:
        """Packets as [packet, 188], and a status for each batch of symbols and each loss."""
        return self._decode(self.demodulator._events(samples, lock_pages))

    def note_drop(self, sample: int, duration_s: float) -> None:
        """As Demodulator.note_drop()."""
        self.demodulator.note_drop(sample, duration_s)

    def flush(self) -> tuple[np.ndarray, list[Status]]:
        """The rest, and a last status."""
        packets, statuses = self._decode(self.demodulator._last_events())
        packets = np.concatenate([packets, self.decoder.flush()])
        return packets, [*statuses, Status(self._signal, self.decoder.status())]

    def release(self) -> None:
        self.demodulator.release()

    def _decode(self, events: Iterable[Event]) -> tuple[np.ndarray, list[Status]]:
        parts, statuses = [np.empty((0, PACKET_BYTES), np.uint8)], []
        for event in events:
            if isinstance(event, SoftBits):
                parts.append(self.decoder.process(event))
            else:
                self._signal = event
                statuses.append(Status(event, self.decoder.status()))
        return parts[-1] if len(parts) <= 2 else np.concatenate(parts), statuses
