"""The whole receiver."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from widelane.dvbt.decoding.decoder import Decoder, DecoderStatus
from widelane.dvbt.receiver.demodulator import Demodulator
from widelane.dvbt.standard.events import Event, SignalStatus, SoftBits
from widelane.dvbt.standard.packets import join_packets
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.dvbt import BANDWIDTH, STREAM


@dataclass(frozen=True)
class Status:
    """The state of both halves of the receiver.

    Attributes:
        signal: What the demodulator knows of the signal.
        decoder: The counts of packets, and the error rates.
    """

    signal: SignalStatus
    decoder: DecoderStatus


class Receiver:
    """Turns samples into a transport stream, and finds the signal's parameters by itself.

    It is a Demodulator and a Decoder. On the GPU nothing leaves the device between them.

    Args:
        rate_hz: The sample rate.
        bandwidth_hz: Take only a channel of this width. None or 0 finds any width.
        offset_hz: Take the channel that holds this frequency, counted from the centre of the
            sampled band. None takes the strongest.
        stream: `hp` for the only stream or the high-priority one, or `lp` for the low-priority.
        device: `auto`, `cpu` or `cuda`. `auto` takes the CPU.
        threads: Threads for the CPU kernels.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        bandwidth_hz: float | None = BANDWIDTH.default,
        offset_hz: float | None = None,
        stream: str = STREAM.default,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
    ) -> None:
        self.demodulator = Demodulator(
            rate_hz=rate_hz,
            bandwidth_hz=bandwidth_hz,
            offset_hz=offset_hz,
            device=device,
            threads=threads,
        )
        self.device = self.demodulator.device
        self.decoder = Decoder(
            stream=stream,
            device=self.device.kind,
            threads=threads,
            stopwatch=self.demodulator.stopwatch,
        )
        self._signal = SignalStatus(0)

    def process(
        self, samples: np.ndarray, *, lock_pages: bool = False
    ) -> tuple[np.ndarray, list[Status]]:
        """Take samples, and return [packet, 188] and a status for each batch and each loss.

        Args:
            samples: The next complex samples, or int16 pairs, in any number.
            lock_pages: Page-lock them for the GPU. Their memory must then live until release().
        """
        return self._decode(self.demodulator.iter_process(samples, lock_pages=lock_pages))

    def note_drop(self, sample: int, duration_s: float) -> None:
        """Tell of samples that the source dropped, so that a long gap's packets count as lost.

        Args:
            sample: The number of the first sample after the drop, which is yet to be processed.
            duration_s: The time that is missing before it.
        """
        self.demodulator.note_drop(sample, duration_s)

    def flush(self) -> tuple[np.ndarray, list[Status]]:
        """End the stream, and return the packets that are left, and a last status."""
        packets, statuses = self._decode(self.demodulator.iter_flush())
        packets = join_packets([packets, self.decoder.flush()])
        return packets, [*statuses, Status(self._signal, self.decoder.status())]

    def release(self) -> None:
        """Undo the page locks."""
        self.demodulator.release()

    def _decode(self, events: Iterable[Event]) -> tuple[np.ndarray, list[Status]]:
        parts, statuses = [], []
        for event in events:
            if isinstance(event, SoftBits):
                parts.append(self.decoder.process(event))
            else:
                self._signal = event
                statuses.append(Status(event, self.decoder.status()))
        return join_packets(parts), statuses
