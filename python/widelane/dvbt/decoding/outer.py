"""Decoded bits to transport packets: sync, de-interleaving, Reed-Solomon and energy dispersal."""

from functools import cache
from typing import Any

import numpy as np

import _widelane
from widelane.device import Device
from widelane.device.kernels import launch
from widelane.fec import Scrambler

PACKET_BYTES, CODED_BYTES = 188, 204
SYNC, INVERTED_SYNC = 0x47, 0xB8
_ERROR_FLAG = 0x80
SPREAD = 11  # packets that the interleaver runs into
_GROUP = 8
_SEARCHED, _LEAST_HITS = 16, 12
_SEARCH_BYTES = 64 * CODED_BYTES
_MISSES_TO_LOSE = 6
_START_UP = 32  # packets, over one symbol's worth, that may go by before the first is found
_VERDICT = np.dtype([("corrected_bits", "i2"), ("sync_before", "u1"), ("sync_after", "u1")])


@cache
def field_tables() -> np.ndarray:
    """The struct Field of widelane/dvbt/outer.h, as uint64."""
    values = [1]
    while len(values) < 512:
        values.append(values[-1] << 1 ^ (0x11D if values[-1] & 0x80 else 0))
    powers, logs = np.array(values, np.uint8), np.zeros(256, np.uint8)
    logs[powers[:255]] = np.arange(255)

    def times(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return powers[logs[a].astype(int) + logs[b]] * ((a != 0) & (b != 0))

    generator = np.ones(1, np.uint8)
    for root in powers[:16]:
        generator = np.pad(generator, (0, 1)) ^ np.pad(times(generator, root), (1, 0))
    multiples = times(np.arange(256)[:, None], generator[1:]).view(">u8").astype(np.uint64)
    return np.concatenate([multiples.ravel(), powers.view(np.uint64), logs.view(np.uint64)])


def _is_sync(values: np.ndarray) -> np.ndarray:
    return (values == SYNC) | (values == INVERTED_SYNC)


def _find_sync(stream: np.ndarray) -> tuple[int, int] | None:
    """The first bit from which most packets start with sync, and its packet's place in a group."""
    pairs = stream[:-1].astype(np.uint16) << 8 | stream[1:]
    rows = len(pairs) // CODED_BYTES
    values = (pairs[: rows * CODED_BYTES, None] >> np.arange(8, 0, -1, dtype=np.uint16)).astype(
        np.uint8
    )
    values = values.reshape(rows, -1)
    hits = _is_sync(values)
    total = np.cumsum(np.pad(hits, [(1, 0), (0, 0)]), axis=0, dtype=np.uint8)
    found = np.flatnonzero(
        (total[_SEARCHED:] - total[:-_SEARCHED] >= _LEAST_HITS) & hits[: 1 - _SEARCHED]
    )
    if not len(found):
        return None
    row, column = divmod(int(found[0]), values.shape[1])
    inverted = values[row : row + _SEARCHED, column] == INVERTED_SYNC
    return int(found[0]), -int(inverted.reshape(-1, _GROUP).sum(axis=0).argmax()) % _GROUP


class OuterDecoder:
    """Finds the packets in a stream of packed bits, again after every break in it."""

    def __init__(self, device: Device) -> None:
        self._device, xp = device, device.xp
        self._field = xp.asarray(field_tables())
        masks = Scrambler("dvb-ts", packing="packed").process(bytes(_GROUP * PACKET_BYTES))
        self._masks = xp.asarray(masks.reshape(_GROUP, -1))
        self._held = xp.empty(0, np.uint8)
        self._shift: int | None = None  # of the next packet in the first held byte
        self._place = 0  # of the next packet in its group
        self._unproven = 0  # bad packets that may still be left out, just after finding sync
        self.synchronised = False  # as of the latest bits
        self.packets = self.uncorrectable = self.corrected_bits = 0
        self._skipped_bytes = 0

    @property
    def skipped(self) -> float:
        """The packets' worth of bits that gave no packet, apart from a usual start."""
        packets = self._skipped_bytes / CODED_BYTES
        return packets if self.packets or packets > _START_UP else 0.0

    def process(self, bits: Any, *, last: bool = False) -> np.ndarray:
        """[packet, 188] on the host. After `last`, the next bits start a new stream."""
        xp = self._device.xp
        self._held = xp.concatenate([self._held, bits, xp.zeros(int(last), np.uint8)])
        parts = [np.empty((0, PACKET_BYTES), np.uint8)]
        while self._shift is not None or self._synchronise():
            count = (len(self._held) - 1) // CODED_BYTES - SPREAD
            # Later packets are looked at to place these in their groups, and to see sync end.
            if count <= (waiting := 0 if last else _GROUP):
                break
            parts.append(self._decode(count, count - waiting, self._shift or 0))
        self.synchronised = self._shift is not None
        if last:
            self._skipped_bytes += max(len(self._held) // CODED_BYTES - SPREAD, 0) * CODED_BYTES
            self._held, self._shift = self._held[:0], None
        return parts[-1] if len(parts) <= 2 else np.concatenate(parts)

    def _synchronise(self) -> bool:
        while len(self._held) > _SEARCHED * CODED_BYTES:
            stream = self._device.to_host(self._held[: _SEARCH_BYTES + 1])
            if found := _find_sync(stream):
                self._skip(found[0] // 8)
                self._shift, self._place, self._unproven = found[0] % 8, found[1], _SEARCHED
                return True
            self._skip(((len(stream) - 1) // CODED_BYTES - _SEARCHED + 1) * CODED_BYTES)
        return False

    def _skip(self, count: int) -> None:
        self._held = self._held[count:]
        self._skipped_bytes += count

    def _decode(self, looked_at: int, count: int, shift: int) -> np.ndarray:
        device, xp = self._device, self._device.xp
        packets, results = (
            xp.empty((looked_at, PACKET_BYTES), np.uint8),
            xp.empty(looked_at, np.int32),
        )
        if device.is_gpu:
            launch(
                "dvbt/outer.cu",
                "decode_packets",
                looked_at,
                self._field,
                self._held,
                np.int32(shift),
                packets,
                results,
            )
        else:
            _widelane.dvbt.decode_packets(self._field, self._held, shift, packets, results)
        verdicts = device.to_host(results).view(_VERDICT)
        good = (verdicts["corrected_bits"] >= 0) & _is_sync(verdicts["sync_after"])
        missed = ~good & ~_is_sync(verdicts["sync_before"])
        if 0 <= (lost := missed.tobytes().find(b"\1" * _MISSES_TO_LOSE)) < count:
            count, self._shift = lost, None
        places = self._places(good, verdicts["sync_after"] == INVERTED_SYNC)
        self._place, self._held = int(places[count]), self._held[count * CODED_BYTES :]
        out = device.to_host(packets[:count] ^ self._masks.take(xp.asarray(places[:count]), axis=0))
        out[:, 0] = SYNC
        out[~good[:count], 1] |= _ERROR_FLAG

        first_good = int(np.argmax(np.append(good[:count], True)))
        first = min(first_good, self._unproven)
        self._unproven = self._unproven - first if first_good == count else 0
        kept = good[first:count]
        self._skipped_bytes += first * CODED_BYTES
        if len(kept) and not self.packets and not self.skipped:
            self._skipped_bytes = 0
        self.packets += len(kept)
        self.uncorrectable += int(np.sum(~kept))
        self.corrected_bits += int(verdicts["corrected_bits"][first:count][kept].sum())
        return out[first:]

    def _places(self, good: np.ndarray, inverted: np.ndarray) -> np.ndarray:
        """Each packet's place in its group, and that of the packet after them.

        A gap can cut out whole packets, so after damage the next inverted sync byte decides.
        """
        count = len(good)
        index, starts = np.arange(count + 1), np.append(good & inverted, False)
        before = np.maximum.accumulate(np.where(starts, index, -self._place))
        stops = np.where(starts | np.append(~good, True), index, count)
        after = np.minimum.accumulate(stops[::-1])[::-1]
        return (index - np.where(starts[after] & (after - index < _GROUP), after, before)) % _GROUP
