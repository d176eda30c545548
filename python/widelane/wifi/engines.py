"""The transmitter and receiver at any sample rate."""

import math
import zlib
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from widelane.device import choose_device
from widelane.dsp.history import History
from widelane.dsp.resample import Mixer, Resampler
from widelane.dsp.rows import SC16_FULL_SCALE
from widelane.errors import InputError, check_count, check_range
from widelane.settings.wifi import BANDWIDTHS_HZ, CHANNEL_RATE_HZ, RMS, SAMPLE_RATE
from widelane.stream import Program, repeat
from widelane.wifi.header import OTHER_KIND
from widelane.wifi.high_throughput import ALL_RATES, FIRST_HT_NUMBER, SHORT_GUARD, split_aggregate
from widelane.wifi.receive import receiver
from widelane.wifi.standard import (
    FCS_BYTES,
    FFT_SIZE,
    GUARD,
    MOST_BYTES,
    SCRAMBLER_PERIOD,
    SYMBOL_SAMPLES,
    USED_CARRIERS,
    Rate,
    rate_of,
)
from widelane.wifi.synchronise import BLOCK, LARGEST_SAMPLE
from widelane.wifi.transmit import frame_at, frame_input, frame_samples

# The edges of the resampling filter, in channel widths. 802.11n's carriers end at 0.445.
_PASS_EDGE, _STOP_EDGE = 0.445, 0.565
_RESAMPLED_UNIT = 4  # a resampled frame's length is a multiple of this
_BATCH = 512  # samples are resampled in batches, at places that do not depend on the chunking
# Zeros that bring a frame's last FFT window out of the synchroniser: they complete its block, and
# stand for what a late window reads beyond the frame, or what is cut beyond a short symbol.
_FLUSH_SAMPLES = BLOCK + GUARD + SYMBOL_SAMPLES
_LEAST_SNR = 1e-10  # added before taking the logarithm, since the estimate can be zero


def channel_width_hz(rate_hz: float, bandwidth_hz: float | None) -> float:
    """The width that is given, or else the widest that the sample rate holds."""
    if bandwidth_hz is not None and bandwidth_hz not in BANDWIDTHS_HZ:
        raise InputError(f"the bandwidth must be 20, 10 or 5 MHz, not {bandwidth_hz:g} Hz")
    check_range("the sample rate", rate_hz, bandwidth_hz or SAMPLE_RATE.low, SAMPLE_RATE.high)
    return bandwidth_hz or max(width_hz for width_hz in BANDWIDTHS_HZ if width_hz <= rate_hz)


@cache
def _compiled_transmitter(rate: Rate) -> Program:
    """This is never run itself: each engine runs a copy, and so only the first waits for it."""
    return Program(repeat(frame_at(rate)), interruptible=False)


@cache
def _compiled_receiver(is_vehicular: bool) -> Program:
    return Program(receiver(is_vehicular=is_vehicular), interruptible=False)


def gain_for(rms: float) -> np.float32:
    """The factor that brings a Transmitter's samples to that RMS level."""
    return np.float32(RMS.check(rms) * FFT_SIZE / USED_CARRIERS**0.5)


class Transmitter:
    """Modulates 802.11a/g/p frames.

    At 20 Msps its samples are those of the standard's example, whose RMS level is 0.11.

    Args:
        rate_hz: The sample rate, from the channel's width to 500 Msps.
        bandwidth_hz: The channel's width: 20 MHz, or 10 or 5 MHz for 802.11p. None takes the widest
            that the sample rate holds.

    Attributes:
        bandwidth_hz: The width in use.
    """

    def __init__(
        self, *, rate_hz: float = SAMPLE_RATE.default, bandwidth_hz: float | None = None
    ) -> None:
        self.bandwidth_hz = channel_width_hz(rate_hz, bandwidth_hz)
        self._oversampling = rate_hz / self.bandwidth_hz
        self._seed = 0
        self._programs: dict[float, Program] = {}
        cpu = choose_device("cpu", gpu_is_faster=False)
        self._resampler = Resampler(1 / self._oversampling, _PASS_EDGE, _STOP_EDGE, cpu)

    def prepare(self, mbps: float) -> Program:
        """Compile the program for a rate now, and not when it is first used, and return it.

        Args:
            mbps: The data rate in Mbit/s.
        """
        if mbps not in self._programs:
            rate = rate_of(mbps, self.bandwidth_hz)
            self._programs[mbps] = _compiled_transmitter(rate).fresh_copy()
        return self._programs[mbps]

    def modulate(self, psdu: bytes, mbps: float, *, seed: int | None = None) -> np.ndarray:
        """The complex64 samples of one frame.

        Args:
            psdu: The frame's 1 to 4095 bytes, with its FCS.
            mbps: The data rate in Mbit/s: 6, 9, 12, 18, 24, 36, 48 or 54 at 20 MHz, and a half or
                a quarter of one of those at 10 or 5 MHz.
            seed: The scrambler's, from 1 to 127. None takes the one after the last frame's.
        """
        length = check_count("the bytes in a frame", len(psdu), 1, MOST_BYTES)
        if seed is None:
            self._seed = self._seed % SCRAMBLER_PERIOD + 1
        else:
            self._seed = check_count("seed", seed, 1, SCRAMBLER_PERIOD)
        limit = frame_samples(length, rate_of(mbps, self.bandwidth_hz))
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
        snr_db: The ratio of signal to noise over the channel's width.
        offset_hz: How far its carrier is above the middle of the input.
        rate_number: Of a frame that is not 802.11n, the rate's place among the eight. Else None.
        mcs: Of an 802.11n frame, the modulation and coding scheme. Else None.
        short_guard: Whether it has 802.11n's short guard.
        aggregated: Whether it came in an A-MPDU, whose frames all have one `start_sample`.
        csi: The channel's response at the frame's start, from the lowest carrier and without DC: 52
            complex values, or 56 for 802.11n. Its phase includes the FFT window's lead.
    """

    start_sample: int
    rate_mbps: float
    psdu: bytes
    fcs_ok: bool
    snr_db: float
    offset_hz: float
    rate_number: int | None
    mcs: int | None
    short_guard: bool
    aggregated: bool
    csi: np.ndarray = field(compare=False, repr=False)


@cache
def _used_bins(rate: Rate) -> np.ndarray:
    return np.r_[-rate.highest_carrier : 0, 1 : rate.highest_carrier + 1]


def _has_right_fcs(psdu: bytes) -> bool:
    body, fcs = psdu[:-FCS_BYTES], psdu[-FCS_BYTES:]
    return bool(body) and zlib.crc32(body) == int.from_bytes(fcs, "little")


class Receiver:
    """Finds and decodes 802.11a/g/p/n frames at any data rate. It needs no threshold or gain.

    Args:
        rate_hz: The sample rate, from the channel's width to 500 Msps.
        bandwidth_hz: As for Transmitter.

    Attributes:
        device: Where it runs, which is always the CPU.
        bandwidth_hz: The channel's width.
        passed_over: The 802.11n frames so far that had more streams or MHz, LDPC or space-time
            coding, and so were not decoded.
    """

    def __init__(
        self, *, rate_hz: float = SAMPLE_RATE.default, bandwidth_hz: float | None = None
    ) -> None:
        self.bandwidth_hz = channel_width_hz(rate_hz, bandwidth_hz)
        self._oversampling = rate_hz / self.bandwidth_hz
        self._program = _compiled_receiver(self.bandwidth_hz < CHANNEL_RATE_HZ).fresh_copy()
        self.device = choose_device("cpu", gpu_is_faster=False)
        edges = _PASS_EDGE / self._oversampling, _STOP_EDGE / self._oversampling
        self._resampler = Resampler(self._oversampling, *edges, self.device)
        self.reset()

    def reset(self) -> None:
        """Forget all input, and count samples from zero again."""
        self._program.reset()
        self._history = History(self.device)
        self._resampled_count = self.passed_over = 0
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
        for first_sample, header, snr, offset, response in result.controls:
            number, length, short_guard, is_aggregate = map(int, header)
            self.passed_over += number == OTHER_KIND
            if length == 0:
                continue
            rate, is_ht = ALL_RATES[number], number >= FIRST_HT_NUMBER
            symbol_samples = FFT_SIZE + (SHORT_GUARD if short_guard else GUARD)
            mbps = round(rate.data_bits * self.bandwidth_hz / symbol_samples / 1e6, 2)
            whole = Frame(
                start_sample=round(first_sample * self._oversampling),
                rate_mbps=int(mbps) if mbps.is_integer() else mbps,
                psdu=emitted[done : done + length],
                fcs_ok=bool(emitted[done + length]),
                snr_db=10 * math.log10(snr + _LEAST_SNR),
                offset_hz=offset * self.bandwidth_hz / (2 * math.pi),
                rate_number=None if is_ht else number,
                mcs=rate.code if is_ht else None,
                short_guard=bool(short_guard),
                aggregated=bool(is_aggregate),
                csi=np.asarray(response, np.complex64)[_used_bins(rate)],
            )
            if is_aggregate:
                # One with no good delimiter stays whole, so that it counts as a wrong frame.
                parts = list(split_aggregate(whole.psdu)) or [whole.psdu]
                frames += [replace(whole, psdu=p, fcs_ok=_has_right_fcs(p)) for p in parts]
            else:
                frames.append(whole)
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
        """The new samples at the channel's own rate, as many as the input so far allows."""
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
