"""The whole receiver."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from widelane.dsp.rows import as_rows
from widelane.dvbt.decoding.decoder import Decoder
from widelane.dvbt.receiver.contest import Contest
from widelane.dvbt.receiver.demodulator import Demodulator
from widelane.dvbt.receiver.engine import Engine, Status
from widelane.dvbt.receiver.t1 import T1Engine
from widelane.dvbt.receiver.t2 import T2Engine
from widelane.dvbt.services.selector import Selector
from widelane.dvbt.standard.packets import join_packets
from widelane.dvbt2.follower import Follower
from widelane.dvbt2.search.scanner import widths_held
from widelane.errors import InputError
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.dvbt import BANDWIDTH, PLP, STANDARD, STREAM


class _Makers:
    """Makes the engines. It is apart from the Receiver, so that no cycle holds their memory."""

    def __init__(self, demodulator: Callable[[], Demodulator], stream: str, threads: int) -> None:
        self._new_demodulator, self._stream, self._threads = demodulator, stream, threads
        self.latest_t1 = T1Engine(demodulator(), stream, threads)  # it checks the settings
        self._is_unused = True

    def t1(self) -> Engine:
        if not self._is_unused:
            self.latest_t1 = T1Engine(self._new_demodulator(), self._stream, self._threads)
        self._is_unused = False
        return self.latest_t1

    def t2(self, plp: int | None, bandwidth_hz: float | None, offset_hz: float | None) -> Engine:
        rate_hz, device = self.latest_t1.demodulator.rate_hz, self.latest_t1.demodulator.device
        follower = Follower(
            rate_hz, device, self._threads, bandwidth_hz=bandwidth_hz, offset_hz=offset_hz
        )
        return T2Engine(follower, plp, device, self._threads)


class Receiver:
    """Turns DVB-T or DVB-T2 into a transport stream, and finds the signal's parameters by itself.

    Args:
        rate_hz: The sample rate.
        bandwidth_hz: Take only a channel of this width. None or 0 finds any width.
        offset_hz: Take the channel that holds this frequency, counted from the centre of the
            sampled band. None takes the strongest.
        standard: `auto`, or `dvbt` or `dvbt2` to take only that one.
        stream: For DVB-T, `hp` for the only stream or the high-priority one, or `lp` for the
            low-priority.
        plp: For DVB-T2, the number of a physical layer pipe. None takes the first.
        service: Keep only the service of this name or number. None keeps every packet.
        device: `auto`, `cpu` or `cuda`. `auto` takes the CPU.
        threads: Threads for the CPU kernels.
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
        device: str = DEVICE.default,
        threads: int = THREADS.default,
    ) -> None:
        new_demodulator = partial(
            Demodulator,
            rate_hz=rate_hz,
            bandwidth_hz=bandwidth_hz,
            offset_hz=offset_hz,
            device=device,
            threads=threads,
        )
        self._makers = _Makers(new_demodulator, stream, threads)
        self.device = self.demodulator.device
        plp = None if plp is None else PLP.check(plp)
        makers: dict[str, Callable[[], Engine]] = {}
        if STANDARD.check(standard) != "dvbt2":
            makers["dvbt"] = self._makers.t1
        if standard != "dvbt" and widths_held(rate_hz, bandwidth_hz or None):
            makers["dvbt2"] = partial(self._makers.t2, plp, bandwidth_hz or None, offset_hz)
        if not makers:
            raise InputError(
                "DVB-T2 needs a width of 1.7, 5, 6, 7, 8 or 10 MHz, and 0.98 to 16 times that as "
                "the sample rate"
            )
        self._engine = Contest(makers, self.demodulator.rate_hz, offset_hz or 0.0)
        self._selector = Selector(service)

    @property
    def demodulator(self) -> Demodulator:
        """The first half of the engine for DVB-T."""
        return self._makers.latest_t1.demodulator

    @property
    def decoder(self) -> Decoder:
        """The second half of the engine for DVB-T."""
        return self._makers.latest_t1.decoder

    def process(
        self, samples: np.ndarray, *, lock_pages: bool = False
    ) -> tuple[np.ndarray, list[Status]]:
        """Take samples, and return [packet, 188] and a status for each batch and each loss.

        Args:
            samples: The next complex samples, or int16 pairs, in any number.
            lock_pages: Page-lock them for the GPU. Their memory must then live until release().
        """
        (row,) = as_rows([samples])
        # A converted copy does not live long enough to be page-locked.
        return self._gathered(self._engine.process(row, lock_pages and row is samples))

    def note_drop(self, sample: int, duration_s: float) -> None:
        """Tell of samples that the source dropped, so that a long gap's packets count as lost.

        Args:
            sample: The number of the first sample after the drop, which is yet to be processed.
            duration_s: The time that is missing before it.
        """
        self._engine.note_drop(sample, duration_s)

    def flush(self) -> tuple[np.ndarray, list[Status]]:
        """End the stream, and return the packets that are left, and a last status."""
        return self._gathered(self._engine.flush())

    def recent_samples(self, most: int) -> np.ndarray:
        """The latest samples that are still held, as complex values, for drawing a spectrum.

        Args:
            most: The most to return.
        """
        return self._engine.recent_samples(most)

    def release(self) -> None:
        """Undo the page locks."""
        self._engine.release()

    def _gathered(self, outputs: Iterable[np.ndarray | Status]) -> tuple[np.ndarray, list[Status]]:
        parts, statuses = [], []
        for output in outputs:
            if isinstance(output, Status):
                statuses.append(replace(output, services=self._selector.services))
            else:
                parts.append(self._selector.process(output))
        return join_packets(parts), statuses
