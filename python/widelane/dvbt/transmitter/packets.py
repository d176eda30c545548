"""What a transmitter is given: bytes to be cut into packets, or a stream made for testing."""

import logging
import struct
from collections.abc import Iterator

import numpy as np

from widelane.dvbt.services import tables
from widelane.dvbt.services.sections import Section, SectionWriter
from widelane.dvbt.services.text import UTF8_MARK
from widelane.dvbt.standard.packets import PACKET_BYTES, SYNC, join_packets
from widelane.dvbt2.standard.baseband import NULL_PACKET
from widelane.errors import InputError

_PROOF_PACKETS = 5  # whose sync bytes show where they start, after bytes that were not a packet
_MOST_SKIPPED_BYTES = 1 << 16  # in a row
_TEST_NAME, _TEST_PMT_PID, _TEST_PID = b"Widelane test", 0x100, 0x101
_TEST_PERIOD_PACKETS = 256
_log = logging.getLogger("widelane")


class Packetiser:
    """Finds the packets in a stream of bytes, which may start or break off anywhere."""

    def __init__(self) -> None:
        self._held = np.empty(0, np.uint8)
        self._skipped = 0  # since the last packet

    def process(self, data: np.ndarray) -> np.ndarray:
        """The packets [packet, byte] that these bytes complete."""
        self._held, parts = np.concatenate([self._held, data]), []
        while len(self._held) >= PACKET_BYTES:
            if (self._skipped or self._held[0] != SYNC) and not self._skip_to_a_packet():
                break
            whole = self._held[: len(self._held) // PACKET_BYTES * PACKET_BYTES]
            count = int(np.append(whole[::PACKET_BYTES] != SYNC, True).argmax())
            parts.append(whole.reshape(-1, PACKET_BYTES)[:count])
            self._held = self._held[count * PACKET_BYTES :]
        return join_packets(parts)

    def _skip_to_a_packet(self) -> bool:
        is_sync = self._held[:_MOST_SKIPPED_BYTES] == SYNC
        count = max(len(is_sync) - (_PROOF_PACKETS - 1) * PACKET_BYTES, 0)
        starts = np.all(
            [is_sync[n * PACKET_BYTES :][:count] for n in range(_PROOF_PACKETS)], axis=0
        )
        skipped = int(np.append(starts, True).argmax())
        self._held, self._skipped = self._held[skipped:], self._skipped + skipped
        if starts.any():
            _log.warning("%d bytes of the transport stream were not in a packet", self._skipped)
            self._skipped = 0
            return True
        if self._skipped >= _MOST_SKIPPED_BYTES // 2:
            raise InputError(
                "the input is not a transport stream of 188-byte packets; "
                "`ffmpeg -i IN -c copy -f mpegts OUT.ts` makes one"
            )
        return False


def made_up_packets(count: int) -> Iterator[np.ndarray]:
    """So many, in pieces. They are null packets, and the tables of a data service that is idle."""
    names = b"\x0c\0" + bytes([len(_TEST_NAME) + 1]) + UTF8_MARK + _TEST_NAME
    descriptor = bytes([tables.SERVICE_DESCRIPTOR, len(names)]) + names
    bodies = {
        (tables.PAT_PID, tables.PAT): struct.pack(">HH", 1, 0xE000 | _TEST_PMT_PID),
        (_TEST_PMT_PID, tables.PMT): struct.pack(
            ">HHBHH", 0xFFFF, 0xF000, 6, 0xE000 | _TEST_PID, 0xF000
        ),
        (tables.SDT_PID, tables.SDT): struct.pack(
            ">HBHBH", 0xFF01, 0xFF, 1, 0xFC, 0x8000 | len(descriptor)
        )
        + descriptor,
    }
    sections = [
        (SectionWriter(pid), Section(table, 1, body)) for (pid, table), body in bodies.items()
    ]
    nulls = np.tile(NULL_PACKET, (_TEST_PERIOD_PACKETS - len(sections), 1))
    for first in range(0, count, _TEST_PERIOD_PACKETS):
        heads = [writer.packets(section) for writer, section in sections]
        yield join_packets([*heads, nulls])[: count - first]
