"""The transmitter and receiver at any sample rate."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from widelane.device import choose_device
from widelane.dsp.history import History
from widelane.dsp.resample import Mixer, Resampler
from widelane.dsp.rows import SC16_FULL_SCALE
from widelane.errors import InputError, check_count, check_range
from widelane.settings.wifi import CHANNEL_RATE_HZ, RMS, SAMPLE_RATE
from widelane.stream import Program, repeat
from widelane.wifi.receive import receiver
from widelane.wifi.standard import (
    FFT_SIZE,
    GUARD,
    MOST_BYTES,
    RATES,
    SCRAMBLER_PERIOD,
    USED_CARRIERS,
    Rate,
    rate_of,
)
from widelane.wifi.synchronise import BLOCK, LARGEST_SAMPLE
from widelane.wifi.transmit import frame_at, frame_input, frame_samples

# The edges of the resampling filter. The carriers end at 8.3 MHz, and fold back from 11.7 MHz.
_PASS_HZ, _STOP_HZ = 8.6e6, 11.4e6
_RESAMPLED_UNIT = 4  # a resampled frame's length is a multiple of this
_BATCH = 512  # samples are resampled in batches, at places that do not depend on the chunking
# Zeros that bring a frame's last FFT window out of the synchroniser: they complete its block, and
# stand for what a late window reads beyond the frame.
_FLUSH_SAMPLES = BLOCK + GUARD
_LEAST_SNR = 1e-10  # added before taking the logarithm, since the estimate can be zero


def _oversampling(rate_hz: float) -> float:
    checked_hz = check_range("the sample rate", rate_hz, SAMPLE_RATE.low, SAMPLE_RATE.high)
    return checked_hz / CHANNEL_RATE_HZ


@cache
def _compiled_transmitter(rate: Rate) -> Program:
    """This is never run itself: each engine runs a copy, and so only the first waits for it."""
    return Program(repeat(frame_at(rate)), interruptible=False)


@cache
def _compiled_receiver() -> Program:
    return Program(receiver, interruptible=False)


def gain_for(rms: float) -> np.float32:
    """The factor that brings a Transmitter's samples to that RMS level."""
    return np.float32(RMS.check(rms) * FFT_SIZE / USED_CARRIERS**0.5)


class Transmitter:
    """Modulates 802.11a/g frames.

    At 20 Msps its samples are those of the standard's example, whose RMS level is 0.11.

    Args:
        rate_hz: The sample rate, from 20 to 500 Msps.
    """

    def __init__(self, *, rate_hz: float = SAMPLE_RATE.default) -> None:
        self._oversampling = _oversampling(rate_hz)
        self._seed = 0
        self._programs: dict[float, Program] = {}
        cpu = choose_device("cpu", gpu_is_faster=False)
        edges = _PASS_HZ / CHANNEL_RATE_HZ, _STOP_HZ / CHANNEL_RATE_HZ
        self._resampler = Resampler(1 / self._oversampling, *edges, cpu)

    def prepare(self, mbps: float) -> Program:
        """Compile the program for a rate now, and not when it is first used, and return it.

        Args:
            mbps: The data rate in Mbit/s.
        """
        if mbps not in self._programs:
            self._programs[mbps] = _compiled_transmitter(rate_of(mbps)).fresh_copy()
        return self._programs[mbps]

    def modulate(self, psdu: bytes, mbps: float, *, seed: int | None = None) -> np.ndarray:
        """The complex64 samples of one frame.

        Args:
            psdu: The frame's 1 to 4095 bytes, with its FCS.
            mbps: The data rate in Mbit/s: 6, 9, 12, 18, 24, 36, 48 or 54.
            seed: The scrambler's, from 1 to 127. None takes the one after the last frame's.
        """
        length = check_count("the bytes in a frame", len(psdu), 1, MOST_BYTES)
        if seed is None:
            self._seed = self._seed % SCRAMBLER_PERIOD + 1
        else:
            self._seed = check_count("seed", seed, 1, SCRAMBLER_PERIOD)
        limit = frame_samples(length, rate_of(mbps))
        samples = self.prepare(mbps).process(frame_input(psdu, self._seed), limit=limit).output
        return samples if self._oversampling == 1 else self._resampled(samples)

    def _resampled(self, samples: np.ndarray) -> np.ndarray:
        """The frame at the output's rate, with all of the filter's ringing on both sides."""
        reach = self._resampler.reach
        count = (len(samples) + 2 * reach) * self._oversampling
        out = np.empty((1, _RESAMPLED_UNIT * math.ceil(count / _RESAMPLED_UNIT)), np.complex64)
        # The output starts one reach before the frame, and the filter reads one reach further.
        margin = 2 * reach + 1
        padded = np.pad(samples, (margin, margin + _RESAMPLED_UNIT))
        step = 1 / self._oversampling
        self._resampler.run(padded, Mixer(), start=margin - reach, step=step, period=0, out=out)
        return out[0]


@dataclass(frozen=True)
class Frame:
    """A frame that was received.

    Attributes:
        start_sample: The index of its preamble's first sample, at the input's rate.
        rate_mbps: Its data rate in Mbit/s.
        psdu: Its bytes, with the FCS.
        fcs_ok: Whether the FCS holds.
        snr_db: The ratio of signal to noise over the channel's 20 MHz.
        offset_hz: How far its carrier is above the middle of the input.
    """

    start_sample: int
    rate_mbps: int
    psdu: bytes
    fcs_ok: bool
    snr_db: float
    offset_hz: float


class Receiver:
    """Finds and decodes 802.11a/g frames at any data rate. It needs no threshold or gain.

    Args:
        rate_hz: The sample rate, from 20 to 500 Msps.

    Attributes:
        device: Where it runs, which is always the CPU.
    """

    def __init__(self, *, rate_hz: float = SAMPLE_RATE.default) -> None:
        self._oversampling = _oversampling(rate_hz)
        self._program = _compiled_receiver().fresh_copy()
        self.device = choose_device("cpu", gpu_is_faster=False)
        edges = _PASS_HZ / rate_hz, _STOP_HZ / rate_hz
        self._resampler = Resampler(self._oversampling, *edges, self.device)
        self.reset()

    def reset(self) -> None:
        """Forget all input, and count samples from zero again."""
        self._program.reset()
        self._history = History(self.device)
        self._resampled_count = 0
        self._unreported = b""  # what the program has emitted for a frame that has not yet ended

    def process(self, samples: np.ndarray) -> list[Frame]:
        """The frames that are now complete, those with a wrong FCS too.

        Args:
            samples: The next complex values, or int16 pairs as [sample, 2]. They may be cut
                anywhere.
        """
        samples = np.asarray(samples)
        if samples.dtype == np.int16 and samples.shape[1:] == (2,):
            samples = (samples * np.float32(1 / SC16_FULL_SCALE)).view(np.complex64)[:, 0]
        if samples.ndim != 1 or samples.dtype.kind != "c":
            raise InputError("samples must be one row of complex values or of int16 pairs")
        if self._oversampling != 1:
            samples = self._resampled(samples)
        result = self._program.process(samples)

        emitted = self._unreported + result.output.tobytes()
        frames = []
        done = 0
        for first_sample, rate_number, length, snr, offset in result.controls:
            if length == 0:
                continue
            frames.append(
                Frame(
                    start_sample=round(first_sample * self._oversampling),
                    rate_mbps=RATES[rate_number].mbps,
                    psdu=emitted[done : done + length],
                    fcs_ok=bool(emitted[done + length]),
                    snr_db=10 * math.log10(snr + _LEAST_SNR),
                    offset_hz=offset * CHANNEL_RATE_HZ / (2 * math.pi),
                )
            )
            done += length + 1
        self._unreported = emitted[done:]
        return frames

    def flush(self) -> list[Frame]:
        """The frame that ends with the input, if there is one.

        One that is cut off within its last symbols may come out with a wrong FCS.
        """
        count = math.ceil(_FLUSH_SAMPLES * self._oversampling)
        if self._oversampling != 1:
            count += self._resampler.reach + 1
        return self.process(np.zeros(count, np.complex64))

    def _resampled(self, samples: np.ndarray) -> np.ndarray:
        """All the samples at 20 Msps that the input so far allows, and that are new."""
        history, reach, step = self._history, self._resampler.reach, self._oversampling
        # The filter would spread a NaN or a huge value before the program could remove it.
        is_sane = np.abs(samples) < LARGEST_SAMPLE
        clean = np.where(is_sane, samples, 0).astype(np.complex64, copy=False)
        history.append(clean, room_until=history.end + len(samples))
        new_start = self._resampled_count
        new_end = int((history.end - reach - 1) / step)
        if new_end <= new_start:
            return clean[:0]

        # Whole batches are made. One that the input does not yet fill is made again next time.
        out_start = new_start - new_start % _BATCH
        out = np.empty((math.ceil((new_end - out_start) / _BATCH), _BATCH), np.complex64)
        input_start = int(out_start * step) - reach
        input_end = math.ceil((out_start + out.size) * step) + reach + 1
        span = history.span(input_start, input_end)  # with zeros for what has not come
        start = out_start * step - input_start
        self._resampler.run(span, Mixer(), start=start, step=step, period=_BATCH, out=out)
        self._resampled_count = new_end
        history.forget(int((new_end - new_end % _BATCH) * step) - reach)
        return out.ravel()[new_start - out_start : new_end - out_start]
