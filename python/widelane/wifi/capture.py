"""Frames in pcap files."""

import struct
import zlib
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import dpkt

from widelane.errors import InputError
from widelane.files import Appender
from widelane.wifi.engines import Frame
from widelane.wifi.standard import MOST_BYTES

PLAIN, RADIOTAP = 105, 127  # link types
_TIMER, _FLAGS, _RATE, _CHANNEL, _SIGNAL_DB, _MORE = (
    1,
    2,
    4,
    8,
    1 << 12,
    1 << 31,
)  # radiotap's fields
_HAS_FCS, _IS_PADDED, _BAD_FCS = 0x10, 0x20, 0x40
_OFDM, _BAND_2_GHZ, _BAND_5_GHZ = 0x40, 0x80, 0x100  # the channel's flags


def with_fcs(frame: bytes) -> bytes:
    return frame + zlib.crc32(frame).to_bytes(4, "little")


class CaptureWriter:
    """With radiotap: the time, the FCS's verdict, the rate, the channel, and the SNR as the signal.

    `start_s` is the Unix time of the recording's first sample, and `frequency_hz` the channel's.
    """

    def __init__(self, file: Appender, start_s: Fraction, frequency_hz: float | None) -> None:
        self._file, self._start_s, self._channel = file, start_s, _channel_field(frequency_hz)
        self._writer: dpkt.pcap.Writer | None = None

    def begin(self) -> dpkt.pcap.Writer:
        """An old file is kept until this, or the first frame."""
        if self._writer is None:
            self._writer = dpkt.pcap.Writer(
                self._file, snaplen=65_535, linktype=RADIOTAP, nano=True
            )
        return self._writer

    def close(self) -> None:
        self._file.close()

    def write(self, frame: Frame, elapsed_s: Fraction) -> None:
        """`elapsed_s` is the frame's time since the recording's first sample."""
        flags = _HAS_FCS if frame.fcs_ok else _HAS_FCS | _BAD_FCS
        present = _TIMER | _FLAGS | _RATE | _SIGNAL_DB
        fields = struct.pack("<QBB", round(elapsed_s * 10**6), flags, 2 * frame.rate_mbps)
        if self._channel:
            present, fields = present | _CHANNEL, fields + self._channel
        fields += bytes([min(max(round(frame.snr_db), 0), 255)])
        header = struct.pack("<2xHI", 8 + len(fields), present) + fields
        nanoseconds = round((self._start_s + elapsed_s) * 10**9)
        self.begin().writepkt_time(header + frame.psdu, Fraction(nanoseconds, 10**9))


def _channel_field(frequency_hz: float | None) -> bytes:
    """Radiotap's, or nothing if the frequency is not known or does not fit it."""
    megahertz = round((frequency_hz or 0) / 1e6)
    if not 0 < megahertz < 1 << 16:
        return b""
    flags = _OFDM
    if 2400 <= megahertz <= 2500:
        flags |= _BAND_2_GHZ
    elif megahertz >= 4900:
        flags |= _BAND_5_GHZ
    return struct.pack("<HH", megahertz, flags)


def _behind_radiotap(packet: bytes) -> bytes:
    size, present = struct.unpack_from("<2xHI", packet)
    at, word = 8, present
    while word & _MORE:
        (word,), at = struct.unpack_from("<I", packet, at), at + 4
    at += (-at % 8 + 8) * (present & _TIMER)
    flags = packet[at] if present & _FLAGS else 0
    if flags & _IS_PADDED:
        raise InputError("its driver padded the 802.11 header, so the frame is not as it was sent")
    return packet[size:] if flags & _HAS_FCS else with_fcs(packet[size:])


def read_psdus(path: Path) -> Iterator[bytes]:
    """From pcap or pcapng, with radiotap or without. A frame that lacks its FCS is given one."""
    number = 0
    try:
        with path.open("rb") as file:
            reader = dpkt.pcap.UniversalReader(_Whole(file))
            if reader.datalink() not in (PLAIN, RADIOTAP):
                raise InputError(
                    f"its link type is {reader.datalink()}, and not 802.11 ({PLAIN} or {RADIOTAP})"
                )
            for number, (_, packet) in enumerate(reader, 1):
                if not packet or 0 < reader.snaplen <= len(packet):
                    raise InputError(f"frame {number} was cut short when it was captured")
                psdu = (
                    _behind_radiotap(packet) if reader.datalink() == RADIOTAP else with_fcs(packet)
                )
                if not 1 <= len(psdu) <= MOST_BYTES:
                    raise InputError(f"frame {number} has {len(psdu)} bytes, not 1 to {MOST_BYTES}")
                yield psdu
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (ValueError, IndexError, struct.error, dpkt.Error) as error:
        raise InputError(f"{path} is not a capture, or is damaged after frame {number}") from error


class _Whole:
    """dpkt would pass a packet that the end of the file cuts short for a whole one."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.seek, self.name = file, file.seek, file.name

    def read(self, size: int) -> bytes:
        data = self._file.read(size)
        if 0 < len(data) < size:
            raise ValueError("the file ends early")
        return data
