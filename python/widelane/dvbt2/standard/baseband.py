"""Baseband frames, and the transport packets that lie in them (clause 5)."""

import struct
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from widelane.dvbt2.standard.sequences import scrambler_bits

HEADER_BYTES, PACKET_BYTES, SYNC_BYTE = 10, 188, 0x47
NULL_PACKET = np.array([SYNC_BYTE, 0x1F, 0xFF, 0x10] + [0xFF] * (PACKET_BYTES - 4), np.uint8)
NO_START = 0xFFFF  # in place of where the first packet starts
_IS_TRANSPORT_STREAM, _DELETES_NULLS = 0xC0, 0x04  # bits of the first byte
_HEADER = struct.Struct(">BBHHBH")
_CRC_POLYNOMIAL = 0x1D5


@cache
def _crc_table() -> list[int]:
    table = []
    for register in range(256):
        for _ in range(8):
            register = register << 1 ^ (_CRC_POLYNOMIAL if register & 0x80 else 0)
        table.append(register)
    return table


def crc8(data: bytes) -> int:
    register, table = 0, _crc_table()
    for byte in data:
        register = table[register ^ byte]
    return register


@cache
def scrambling(frame_bytes: int) -> np.ndarray:
    return np.packbits(scrambler_bits()[: 8 * frame_bytes])


class Packing(NamedTuple):
    """How packets are carried. Each becomes a unit of `unit_bytes`.

    In the normal mode a unit is a check byte, the packet less its sync byte, and any clock field.
    In the efficient mode it is only the packet less its sync byte. If null packets are deleted,
    their number before it follows.
    """

    is_efficient: bool
    deletes_nulls: bool
    unit_bytes: int

    def unpacked(self, units: np.ndarray) -> np.ndarray:
        """The packets [packet, byte] of some units [unit, byte]."""
        first = 0 if self.is_efficient else 1
        packets = np.empty((len(units), PACKET_BYTES), np.uint8)
        packets[:, 0], packets[:, 1:] = SYNC_BYTE, units[:, first : first + PACKET_BYTES - 1]
        if not (self.deletes_nulls and units[:, -1].any()):
            return packets
        places = np.cumsum(units[:, -1].astype(int) + 1) - 1
        with_nulls = np.tile(NULL_PACKET, (places[-1] + 1, 1))
        with_nulls[places] = packets
        return with_nulls


@dataclass(frozen=True)
class Header:
    """`first_unit` is where the first whole unit starts among the `data_bytes`, if any does."""

    packing: Packing
    data_bytes: int
    first_unit: int | None


@lru_cache(1024)  # they differ only in where the first packet starts
def read_header(head: bytes, frame_bytes: int) -> Header | None:
    """From a frame's first bytes. None unless it is intact and for a transport stream."""
    kind, _, unit_bits, data_bits, _, start_bits = _HEADER.unpack(head[:-1])
    mode = crc8(head[:-1]) ^ head[-1]
    if mode > 1 or kind & _IS_TRANSPORT_STREAM != _IS_TRANSPORT_STREAM:
        return None
    deletes_nulls = bool(kind & _DELETES_NULLS)
    unit_bytes = PACKET_BYTES - 1 + deletes_nulls if mode else unit_bits // 8
    fits = data_bits // 8 <= frame_bytes - HEADER_BYTES and unit_bytes >= PACKET_BYTES - mode
    if not fits:
        return None
    first_unit = None if start_bits > data_bits else start_bits // 8
    return Header(Packing(bool(mode), deletes_nulls, unit_bytes), data_bits // 8, first_unit)


def write_header(header: Header) -> np.ndarray:
    packing = header.packing
    kind = _IS_TRANSPORT_STREAM | (_DELETES_NULLS if packing.deletes_nulls else 0)
    start_bits = NO_START if header.first_unit is None else 8 * header.first_unit
    unit_bits, sync = (0, 0) if packing.is_efficient else (8 * packing.unit_bytes, SYNC_BYTE)
    head = _HEADER.pack(kind, 0, unit_bits, 8 * header.data_bytes, sync, start_bits)
    return np.array([*head, crc8(head) ^ packing.is_efficient], np.uint8)
