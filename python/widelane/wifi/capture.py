"""Frames in pcap files, with or without the radiotap header that tells how they were received."""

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
from widelane.wifi.standard import FCS_BYTES, MOST_BYTES

PLAIN, RADIOTAP = 105, 127  # pcap's link types for 802.11
_SNAPSHOT_BYTES = 65_535

# A radiotap header starts with a version, a spare byte, its own length and a word that says which
# fields are present. The fields follow in the order of their bits, each aligned to its size.
_RADIOTAP_START = struct.Struct("<2xHI")
_HAS_TIMER = 1 << 0  # eight bytes, in microseconds
_HAS_FLAGS = 1 << 1
_HAS_RATE = 1 << 2  # in units of 500 kbit/s
_HAS_CHANNEL = 1 << 3  # its frequency in MHz, and its own flags
_HAS_SIGNAL_DB = 1 << 12
_HAS_MCS = 1 << 19  # which of its flags are known, those flags, and the MCS
_HAS_AGGREGATE = 1 << 20  # a number that an A-MPDU's frames share, and four more bytes
_HAS_ANOTHER_WORD = 1 << 31  # of such bits
_TIMER_BYTES = 8
_WITH_FCS, _PADDED, _BAD_FCS = 0x10, 0x20, 0x40  # the frame's flags
_OFDM, _BAND_2_GHZ, _BAND_5_GHZ = 0x40, 0x80, 0x100  # the channel's flags
_WIDTH_FLAGS = {20e6: 0, 10e6: 0x4000, 5e6: 0x8000}
_MCS_KNOWN = 0x3F  # the width, MCS, guard, format, code and space-time coding
_SHORT_GUARD = 0x04


def with_fcs(frame: bytes) -> bytes:
    """The frame followed by its frame check sequence."""
    return frame + zlib.crc32(frame).to_bytes(FCS_BYTES, "little")


class CaptureWriter:
    """Writes frames with their time, their FCS's verdict, rate, channel, and SNR as the signal.

    Args:
        file: Where the pcap goes.
        start_s: The Unix time of the recording's first sample.
        frequency_hz: The channel's frequency, if it is known.
        bandwidth_hz: Its width.
    """

    def __init__(
        self, file: Appender, start_s: Fraction, frequency_hz: float | None, bandwidth_hz: float
    ) -> None:
        self._file = file
        self._start_s = start_s
        self._channel = _channel_field(frequency_hz, bandwidth_hz)
        self._writer: dpkt.pcap.Writer | None = None

    def begin(self) -> dpkt.pcap.Writer:
        """Write the file's header, once. An old file is kept until this, or the first frame."""
        if self._writer is None:
            self._writer = dpkt.pcap.Writer(
                self._file, snaplen=_SNAPSHOT_BYTES, linktype=RADIOTAP, nano=True
            )
        return self._writer

    def close(self) -> None:
        self._file.close()

    def write(self, frame: Frame, elapsed_s: Fraction) -> None:
        """`elapsed_s` is the frame's time since the recording's first sample."""
        present = _HAS_TIMER | _HAS_FLAGS | _HAS_SIGNAL_DB
        flags = _WITH_FCS if frame.fcs_ok else _WITH_FCS | _BAD_FCS
        fields = struct.pack("<QB", round(elapsed_s * 10**6), flags)
        if frame.mcs is None:
            present |= _HAS_RATE
            fields += bytes([round(2 * frame.rate_mbps)])
        if self._channel:
            present |= _HAS_CHANNEL
            fields += bytes(-len(fields) % 2) + self._channel
        signal_db = min(max(round(frame.snr_db), 0), 255)
        fields += bytes([signal_db])
        if frame.mcs is not None:
            present |= _HAS_MCS
            fields += bytes([_MCS_KNOWN, _SHORT_GUARD * frame.short_guard, frame.mcs])
        if frame.aggregated:
            present |= _HAS_AGGREGATE
            fields += bytes(-len(fields) % 4) + struct.pack("<I4x", frame.start_sample % (1 << 32))
        header = _RADIOTAP_START.pack(_RADIOTAP_START.size + len(fields), present) + fields
        nanoseconds = round((self._start_s + elapsed_s) * 10**9)
        self.begin().writepkt_time(header + frame.psdu, Fraction(nanoseconds, 10**9))


def _channel_field(frequency_hz: float | None, bandwidth_hz: float) -> bytes:
    """Radiotap's field, or nothing if the frequency is not known or does not fit it."""
    megahertz = round((frequency_hz or 0) / 1e6)
    if not 0 < megahertz < 1 << 16:
        return b""
    flags = _OFDM | _WIDTH_FLAGS[bandwidth_hz]
    if 2400 <= megahertz <= 2500:
        flags |= _BAND_2_GHZ
    elif megahertz >= 4900:
        flags |= _BAND_5_GHZ
    return struct.pack("<HH", megahertz, flags)


def _behind_radiotap(packet: bytes) -> bytes:
    """The PSDU of a packet that has a radiotap header."""
    header_bytes, present = _RADIOTAP_START.unpack_from(packet)
    at, word = _RADIOTAP_START.size, present
    while word & _HAS_ANOTHER_WORD:
        (word,) = struct.unpack_from("<I", packet, at)
        at += 4
    if present & _HAS_TIMER:
        padding = -at % _TIMER_BYTES
        at += padding + _TIMER_BYTES
    flags = packet[at] if present & _HAS_FLAGS else 0
    if flags & _PADDED:
        raise InputError("its driver padded the 802.11 header, so the frame is not as it was sent")
    frame = packet[header_bytes:]
    return frame if flags & _WITH_FCS else with_fcs(frame)


def read_psdus(path: Path) -> Iterator[bytes]:
    """The frames in a pcap or pcapng file. One that lacks its FCS is given it."""
    number = 0
    try:
        with path.open("rb") as file:
            reader = dpkt.pcap.UniversalReader(_WholeReads(file))
            link_type = reader.datalink()
            if link_type not in (PLAIN, RADIOTAP):
                raise InputError(
                    f"its link type is {link_type}, and not 802.11 ({PLAIN} or {RADIOTAP})"
                )
            for number, (_, packet) in enumerate(reader, 1):
                fills_snapshot = 0 < reader.snaplen <= len(packet)
                if not packet or fills_snapshot:
                    raise InputError(f"frame {number} was cut short when it was captured")
                psdu = _behind_radiotap(packet) if link_type == RADIOTAP else with_fcs(packet)
                if not 1 <= len(psdu) <= MOST_BYTES:
                    raise InputError(f"frame {number} has {len(psdu)} bytes, not 1 to {MOST_BYTES}")
                yield psdu
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (ValueError, IndexError, struct.error, dpkt.Error) as error:
        raise InputError(f"{path} is not a capture, or is damaged after frame {number}") from error


class _WholeReads:
    """A file whose short reads fail. dpkt would take a packet that its end cuts for a whole one."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.seek = file.seek
        self.name = file.name

    def read(self, size: int) -> bytes:
        data = self._file.read(size)
        if 0 < len(data) < size:
            raise ValueError("the file ends early")
        return data
