"""The engine for DVB-T, which joins a Demodulator and a Decoder."""

from collections.abc import Iterable, Iterator

import numpy as np

from widelane.dvbt.decoding.decoder import Decoder
from widelane.dvbt.receiver.demodulator import Demodulator
from widelane.dvbt.receiver.engine import Output, Status
from widelane.dvbt.standard.events import Event, SignalStatus, SoftBits


class T1Engine:
    """On the GPU nothing leaves the device between its two halves."""

    def __init__(self, demodulator: Demodulator, stream: str, threads: int) -> None:
        self.demodulator = demodulator
        self.decoder = Decoder(
            stream=stream,
            device=demodulator.device.kind,
            threads=threads,
            stopwatch=demodulator.stopwatch,
        )
        self._signal = SignalStatus(0)

    def process(self, samples: np.ndarray, lock_pages: bool) -> Iterator[Output]:
        return self._decode(self.demodulator.iter_process(samples, lock_pages=lock_pages))

    def flush(self) -> Iterator[Output]:
        yield from self._decode(self.demodulator.iter_flush())
        yield self.decoder.flush()
        yield Status(self._signal, self.decoder.status())

    def note_drop(self, sample: int, duration_s: float) -> None:
        self.demodulator.note_drop(sample, duration_s)

    def recent_samples(self, most: int) -> np.ndarray:
        return self.demodulator.recent_samples(most)

    def release(self) -> None:
        self.demodulator.release()

    def _decode(self, events: Iterable[Event]) -> Iterator[Output]:
        for event in events:
            if isinstance(event, SoftBits):
                yield self.decoder.process(event)
            else:
                self._signal = event
                yield Status(event, self.decoder.status())
