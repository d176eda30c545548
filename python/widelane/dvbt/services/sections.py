"""Sections, which are the pieces of a table, and the packets that carry them."""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from widelane.dvbt.standard.packets import PACKET_BYTES, SYNC, TRANSPORT_ERROR_FLAG

STARTS_A_SECTION = 0x40  # in a packet's second byte
PID_MASK, LENGTH_MASK = 0x1FFF, 0x0FFF
_HAS_ADAPTATION, _HAS_PAYLOAD = 0x20, 0x10  # in its fourth, above the counter
_HEAD_BYTES, _COUNTS = 4, 16
_HEADER = struct.Struct(">BHHBBB")
_LENGTH_END, _CRC_BYTES, _STUFFING = 3, 4, 0xFF
_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class Section(NamedTuple):
    """`owner` is the id of the transport stream, or in a PMT that of the service."""

    table: int
    owner: int
    body: bytes
    version: int = 0
    number: int = 0


def pids_of(packets: np.ndarray) -> np.ndarray:
    """Each packet's PID, or -1 if it is flagged as damaged."""
    pids = (packets[:, 1].astype(int) << 8 | packets[:, 2]) & PID_MASK
    return np.where(packets[:, 1] & TRANSPORT_ERROR_FLAG, -1, pids)


def _crc(data: bytes) -> bytes:
    """MPEG's is zlib's with each byte's bits in the other order, and not inverted at the end."""
    register = zlib.crc32(data.translate(_REVERSED)) ^ 0xFFFFFFFF
    return register.to_bytes(_CRC_BYTES, "little").translate(_REVERSED)


class SectionReader:
    """For the packets of one PID. A section that lacks a packet fails its CRC."""

    def __init__(self) -> None:
        self._held = b""

    def take(self, packet: bytes) -> Iterator[Section]:
        """The sections that a packet completes, if they are intact and now in force."""
        if not packet[3] & _HAS_PAYLOAD:
            return
        skipped = 1 + packet[_HEAD_BYTES] if packet[3] & _HAS_ADAPTATION else 0
        payload = packet[_HEAD_BYTES + skipped :]
        if packet[1] & STARTS_A_SECTION and payload:
            start = 1 + payload[0]
            if self._held:
                yield from self._completed(self._held + payload[1:start])
            yield from self._completed(payload[start:])
        elif self._held:
            yield from self._completed(self._held + payload)

    def _completed(self, data: bytes) -> Iterator[Section]:
        while len(data) >= _LENGTH_END and data[0] != _STUFFING:
            end = _LENGTH_END + (int.from_bytes(data[1:_LENGTH_END], "big") & LENGTH_MASK)
            if end > len(data):
                break
            whole, crc, data = data[: end - _CRC_BYTES], data[end - _CRC_BYTES : end], data[end:]
            if end >= _HEADER.size + _CRC_BYTES and _crc(whole) == crc:
                table, _, owner, version, number, _ = _HEADER.unpack_from(whole)
                if version & 1:
                    yield Section(table, owner, whole[_HEADER.size :], version >> 1 & 31, number)
        self._held = b"" if data[:1] == bytes([_STUFFING]) else data


class SectionWriter:
    """Makes the packets of one PID, for tables of one section."""

    def __init__(self, pid: int) -> None:
        self._pid, self._count = pid, 0

    def packets(self, section: Section) -> np.ndarray:
        length = _HEADER.size - _LENGTH_END + len(section.body) + _CRC_BYTES
        flags = 0xB000 if section.table < 0x40 else 0xF000  # MPEG's own tables, or DVB's
        version = 0xC1 | section.version << 1
        whole = _HEADER.pack(section.table, flags | length, section.owner, version, 0, 0)
        whole += section.body
        payload, room, data = b"\0" + whole + _crc(whole), PACKET_BYTES - _HEAD_BYTES, b""
        for at in range(0, len(payload), room):
            pid = self._pid | (0 if at else STARTS_A_SECTION << 8)
            data += struct.pack(">BHB", SYNC, pid, _HAS_PAYLOAD | self._count)
            data += payload[at : at + room].ljust(room, bytes([_STUFFING]))
            self._count = (self._count + 1) % _COUNTS
        return np.frombuffer(data, np.uint8).reshape(-1, PACKET_BYTES)
