"""Takes transport packets out of baseband frames, and counts those that are missing."""

import numpy as np

from widelane.dvbt2.standard.baseband import (
    HEADER_BYTES,
    PACKET_BYTES,
    Header,
    Packing,
    read_header,
    scrambling,
)
from widelane.fec import DecodedWords

NO_PACKETS = np.empty((0, PACKET_BYTES), np.uint8)


class Unpacker:
    """`packets` counts those that came out, and `lost` those missing since the first."""

    def __init__(self) -> None:
        self.packets = self.lost = 0
        self._packing: Packing | None = None
        self._pieces: list[memoryview] = []  # of units, from the start of one
        self._held_bytes = 0
        self._missing_bytes: float | None = 0  # since the last whole unit, or None if none are
        self._usual_bytes = 0  # of a frame's data
        self._done: list[np.ndarray] = []

    @property
    def lost_so_far(self) -> int:
        """`lost`, with those of an outage that has not ended."""
        if self._packing is None or not self._missing_bytes:
            return self.lost
        return self.lost + int(self._missing_bytes // self._packing.unit_bytes)

    def miss(self, frames: float) -> None:
        """So many baseband frames were not received."""
        self._finish_units()
        self._missing_bytes = (
            (self._missing_bytes or 0) + self._held_bytes + frames * self._usual_bytes
        )
        self._pieces, self._held_bytes = [], 0

    def take(self, words: DecodedWords) -> np.ndarray:
        """The packets [packet, byte] that these words complete."""
        size = words.data.shape[1]
        frames = (words.data ^ scrambling(size)).ravel().data
        for start, is_good in zip(range(0, len(frames), size), words.is_good.tolist()):
            body = start + HEADER_BYTES
            if is_good and (header := read_header(frames[start:body].tobytes(), size)):
                self._add(header, frames[body : body + header.data_bytes])
            else:
                self.miss(1)
        self._finish_units()
        done, self._done = self._done, []
        packets = done[0] if len(done) == 1 else np.concatenate([NO_PACKETS, *done])
        self.packets += len(packets)
        return packets

    def _add(self, header: Header, data: memoryview) -> None:
        first, unit_bytes = header.first_unit, header.packing.unit_bytes
        self._usual_bytes = len(data)
        is_out_of_step = first is not None and (self._held_bytes + first) % unit_bytes != 0
        if self._missing_bytes is None and (is_out_of_step or header.packing != self._packing):
            self.miss(0)
        if self._missing_bytes is not None:
            self._missing_bytes += len(data) if first is None else first
            if first is None:
                return
            if self._packing is not None:
                self.lost += round(self._missing_bytes / unit_bytes)
            self._packing, self._missing_bytes, data = header.packing, None, data[first:]
        self._pieces.append(data)
        self._held_bytes += len(data)

    def _finish_units(self) -> None:
        if self._packing and self._held_bytes >= self._packing.unit_bytes:
            held = np.frombuffer(b"".join(self._pieces), np.uint8)
            self._held_bytes %= self._packing.unit_bytes
            whole, rest = np.split(held, [len(held) - self._held_bytes])
            self._done.append(self._packing.unpacked(whole.reshape(-1, self._packing.unit_bytes)))
            self._pieces = [rest.copy().data]
