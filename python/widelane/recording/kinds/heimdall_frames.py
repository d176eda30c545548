"""The frames of Heimdall, the KrakenSDR's firmware: which hold the sky, and what time they span."""

import struct
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from widelane.errors import InputError

HEADER_BYTES = 1024
_SYNC_WORD = (0x2BF7B95A).to_bytes(4, "little")
# Those fields of the firmware's C struct that a Header has.
_FIELDS = struct.Struct("<4x I 20x I 8x Q 8x Q I 4x Q I I 12x I 132x I 8x I")
_DATA_FRAME = 0  # the others are for calibration, or are empty
_FLOAT_BITS = 32
_MOST_CHANNELS, _MOST_SAMPLES = 32, 1 << 23  # the firmware's limits
_COUNTER_STEPS = 1 << 32
_LONGEST_STEP = 1 << 31  # a counter that steps further has gone back


class Header(NamedTuple):
    """What a frame says of itself. Its samples follow, one channel after the other.

    Attributes:
        kind: Data, dummy, ramp or calibration.
        channels: The number of antennas.
        frequency_hz: The centre frequency.
        rate_hz: After the firmware's decimation.
        samples: Of each channel.
        unix_ms: When the last of them reached the radio's computer, by its clock.
        block_index: Counts the tuners' buffers, of which several make a frame.
        frame_index: Counts the frames of every kind.
        bits: In I or Q.
        is_aligned: Whether the channels' samples have been brought into step.
        has_noise_on: Whether the noise source stands in for the antennas.
    """

    kind: int
    channels: int
    frequency_hz: int
    rate_hz: int
    samples: int
    unix_ms: int
    block_index: int
    frame_index: int
    bits: int
    is_aligned: int
    has_noise_on: int

    @classmethod
    def parse(cls, data: bytes | bytearray, where: str) -> "Header":
        """`where` names the frame in an error."""
        header = cls(*_FIELDS.unpack_from(data))
        is_possible = header.channels <= _MOST_CHANNELS and header.samples <= _MOST_SAMPLES
        if not (is_heimdall(data) and is_possible):
            raise InputError(f"{where} is not a frame of a KrakenSDR")
        if header.samples and header.bits != _FLOAT_BITS:
            raise InputError(f"{where} has {header.bits}-bit samples, not the IQ server's floats")
        return header

    @property
    def payload_bytes(self) -> int:
        return self.channels * self.samples * np.dtype(np.complex64).itemsize

    @property
    def is_usable(self) -> bool:
        """Whether it holds coherent samples of the antennas."""
        is_data = self.kind == _DATA_FRAME and self.payload_bytes > 0 and self.rate_hz > 0
        return is_data and bool(self.is_aligned) and not self.has_noise_on

    @property
    def start_s(self) -> Fraction:
        """Roughly the Unix time of its first sample."""
        return max(Fraction(self.unix_ms, 1000) - Fraction(self.samples, self.rate_hz), Fraction(0))

    def interleaved(self, payload: np.ndarray) -> memoryview:
        """The bytes of its samples, with those of one instant together."""
        by_channel = payload.view(np.complex64).reshape(self.channels, self.samples)
        return np.ascontiguousarray(by_channel.T).view(np.uint8).reshape(-1).data


def is_heimdall(head: bytes | bytearray) -> bool:
    return head.startswith(_SYNC_WORD)


class GapCounter:
    """Finds how many samples went by between one usable frame and the next.

    Frames are lost to calibration, and when a client is slow. Their stamps are too rough to tell
    how many samples that took, but the tuners' buffers are counted throughout. No header gives the
    size of those, so it is learnt from the frames that follow each other.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._last: Header | None = None
        self._samples, self._blocks = 0, 0  # in those frames

    def missing_before(self, frame: Header) -> int:
        last, self._last = self._last, frame
        if last is None:
            return 0
        for setting in ("channels", "frequency_hz", "rate_hz"):
            old, new = getattr(last, setting), getattr(frame, setting)
            if new != old:
                raise InputError(f"{self._name} changes its {setting} from {old} to {new}")
        frames = (frame.frame_index - last.frame_index) % _COUNTER_STEPS
        blocks = (frame.block_index - last.block_index) % _COUNTER_STEPS
        if max(frames, blocks) > _LONGEST_STEP:  # the firmware was started again
            return max(round((frame.start_s - last.start_s) * frame.rate_hz) - last.samples, 1)
        if frames <= 1:
            self._samples, self._blocks = self._samples + frame.samples, self._blocks + blocks
            return 0
        by_frames = (frames - 1) * frame.samples
        if not self._blocks:
            return by_frames
        block_samples = self._samples / self._blocks
        by_blocks = round(blocks * block_samples) - frame.samples
        # If only data were lost, the frames are exact even where they are not whole buffers.
        return by_frames if abs(by_blocks - by_frames) < block_samples else max(by_blocks, 1)
