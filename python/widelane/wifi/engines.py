"""The transmitter and receiver at any sample rate."""

import math
from dataclasses import dataclass

import numpy as np

from widelane.device import choose_device
from widelane.dsp.history import History
from widelane.dsp.resample import Mixer, Resampler
from widelane.dsp.rows import SC16_FULL_SCALE
from widelane.errors import InputError, check_count, check_range
from widelane.stream import Program, repeat
from widelane.wifi.receive import receiver
from widelane.wifi.standard import (
    MOST_BYTES,
    RATE_HZ,
    RATES,
    SERVICE_BITS,
    TAIL_BITS,
    rate_of,
)
from widelane.wifi.synchronise import LARGEST
from widelane.wifi.transmit import frame_at

_PASS_HZ, _STOP_HZ = 8.6e6, 11.4e6  # the carriers end at 8.3 MHz, and fold back from 11.7
_BATCH = 512  # resampled together, at places that do not depend on how the input is cut up


def _step(rate_hz: float) -> float:
    return check_range("the sample rate", rate_hz, RATE_HZ, 500e6) / RATE_HZ


class Transmitter:
    """At 20 Msps its samples are those of the standard's example, whose RMS is 0.11."""

    def __init__(self, *, rate_hz: float = RATE_HZ) -> None:
        self._step, self._seed = _step(rate_hz), 0
        self._programs: dict[float, Program] = {}
        cpu = choose_device("cpu", gpu_is_faster=False)
        self._resampler = Resampler(1 / self._step, _PASS_HZ / RATE_HZ, _STOP_HZ / RATE_HZ, cpu)

    def prepare(self, mbps: float) -> Program:
        """Compile for a rate now, and not when it is first used."""
        if mbps not in self._programs:
            self._programs[mbps] = Program(repeat(frame_at(rate_of(mbps))), interruptible=False)
        return self._programs[mbps]

    def modulate(self, psdu: bytes, mbps: float, *, seed: int | None = None) -> np.ndarray:
        """One frame. `psdu` includes its FCS. The scrambler's seed counts up unless given."""
        length = check_count("the bytes in a frame", len(psdu), 1, MOST_BYTES)
        self._seed = self._seed % 127 + 1 if seed is None else check_count("seed", seed, 1, 127)
        items = np.frombuffer(
            bytes([self._seed, length & 255, length >> 8]) + bytes(psdu), np.uint8
        )
        symbols = -(-(SERVICE_BITS + 8 * length + TAIL_BITS) // rate_of(mbps).data_bits)
        samples = self.prepare(mbps).process(items, limit=401 + 80 * symbols).output
        if self._step == 1:
            return samples
        reach = self._resampler.reach
        out = np.empty(
            (1, 4 * math.ceil((len(samples) + 2 * reach) * self._step / 4)), np.complex64
        )
        padded = np.pad(samples, (2 * reach + 1, 2 * reach + 5))
        self._resampler.run(
            padded, Mixer(), start=reach + 1, step=1 / self._step, period=0, out=out
        )
        return out[0]


@dataclass(frozen=True)
class Frame:
    """`psdu` includes the FCS. `start_sample` is the preamble's first, at the input's rate."""

    start_sample: int
    rate_mbps: int
    psdu: bytes
    fcs_ok: bool
    snr_db: float
    offset_hz: float


class Receiver:
    """Takes complex64 samples or int16 pairs. Frames with a wrong FCS are returned too."""

    def __init__(self, *, rate_hz: float = RATE_HZ) -> None:
        self._step, self._program = _step(rate_hz), Program(receiver, interruptible=False)
        self.device = choose_device("cpu", gpu_is_faster=False)
        edges = _PASS_HZ / rate_hz, min(_STOP_HZ / rate_hz, 1 - _PASS_HZ / rate_hz)
        self._resampler = Resampler(self._step, *edges, self.device)
        self.reset()

    def reset(self) -> None:
        self._program.reset()
        self._history, self._made, self._bytes = History(self.device), 0, b""

    def process(self, samples: np.ndarray) -> list[Frame]:
        samples = np.asarray(samples)
        if samples.dtype == np.int16 and samples.shape[1:] == (2,):
            samples = (samples * np.float32(1 / SC16_FULL_SCALE)).view(np.complex64)[:, 0]
        if samples.ndim != 1 or samples.dtype.kind != "c":
            raise InputError("samples must be one row of complex values or of int16 pairs")
        result = self._program.process(samples if self._step == 1 else self._resampled(samples))
        self._bytes, frames = self._bytes + result.output.tobytes(), []
        done = 0
        for start, rate, length, snr, offset in result.controls:
            if length:
                psdu, is_good = self._bytes[done : done + length], bool(self._bytes[done + length])
                measures = 10 * math.log10(snr + 1e-10), offset * RATE_HZ / (2 * math.pi)
                frames.append(
                    Frame(round(start * self._step), RATES[rate].mbps, psdu, is_good, *measures)
                )
                done += length + 1
        self._bytes = self._bytes[done:]
        return frames

    def flush(self) -> list[Frame]:
        """The frame that ends with the input, if any. One cut off within its last symbols may come
        out with a wrong FCS."""
        count = 48 if self._step == 1 else 48 * self._step + self._resampler.reach + 1
        return self.process(np.zeros(math.ceil(count), np.complex64))

    def _resampled(self, samples: np.ndarray) -> np.ndarray:
        """All that the input so far allows. A batch that is not yet whole is made again later."""
        history, reach, step = self._history, self._resampler.reach, self._step
        clean = np.where(np.abs(samples) < LARGEST, samples, 0).astype(np.complex64, copy=False)
        history.append(clean, room_until=history.end + len(samples))
        possible = int((history.end - reach - 1) / step)
        if possible <= self._made:
            return clean[:0]
        begin = self._made - self._made % _BATCH
        out = np.empty((math.ceil((possible - begin) / _BATCH), _BATCH), np.complex64)
        first, end = int(begin * step) - reach, math.ceil((begin + out.size) * step) + reach + 1
        span = history.span(first, end)  # with zeros for what has not come
        self._resampler.run(
            span, Mixer(), start=begin * step - first, step=step, period=_BATCH, out=out
        )
        fresh, self._made = out.ravel()[self._made - begin : possible - begin], possible
        history.forget(int((possible - possible % _BATCH) * step) - reach)
        return fresh
