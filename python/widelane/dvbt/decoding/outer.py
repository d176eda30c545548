"""Decoded bits to transport packets: sync, de-interleaving, Reed-Solomon and energy dispersal."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

import _widelane
from widelane.device import Device
from widelane.device.kernels import launch
from widelane.dvbt.standard.packets import (
    CODED_BYTES,
    GROUP_PACKETS,
    INTERLEAVER_DELAY_PACKETS,
    INVERTED_SYNC,
    PACKET_BYTES,
    PARITY_BYTES,
    SYNC,
    TRANSPORT_ERROR_FLAG,
    join_packets,
)
from widelane.fec import Scrambler
from widelane.fec.field import DVB_POLYNOMIAL, Field

# Sync is found where 12 of 16 packets in a row start with a sync byte. One random byte in 128 looks
# like one, so noise passes at about one bit in 10²².
_SYNC_WINDOW_PACKETS = 16
_LEAST_SYNC_HITS = 12
_SEARCH_STEP_BYTES = 64 * CODED_BYTES  # searched at a time, since sync is usually near the start
# Sync is lost after this many packets in a row that neither decode nor start with a sync byte.
_MISSES_TO_LOSE_SYNC = 6
# This many packets may go by before the first is found without counting as lost. It is more than
# the 19.5 of the fullest symbol, 8K 64-QAM 7/8.
_START_UP_PACKETS = 32

# The struct PacketResult of widelane/dvbt/outer.h.
_PACKET_RESULT = np.dtype([("corrected_bits", "i2"), ("sync_before", "u1"), ("sync_after", "u1")])


class _Sync(NamedTuple):
    bit: int  # at which a packet starts
    place_in_group: int  # of that packet


class OuterDecoder:
    """Finds and corrects the packets in a stream of packed bits, again after every break in it.

    Attributes:
        synchronised: Whether packets were being found in the latest bits.
        packets: All that have been given out.
        uncorrectable: Those of them that have their transport error flag set.
        corrected_bits: The bits that were repaired in the others.
    """

    def __init__(self, device: Device) -> None:
        self._device, xp = device, device.xp
        self._field = xp.asarray(_field_tables())
        masks = Scrambler("dvb-ts", packing="packed").process(bytes(GROUP_PACKETS * PACKET_BYTES))
        self._dispersal_masks = xp.asarray(masks.reshape(GROUP_PACKETS, -1))
        self._held = xp.empty(0, np.uint8)
        # The next packet starts this many bits into the first held byte. It is None without sync.
        self._bit_shift: int | None = None
        self._place_in_group = 0  # of the next packet
        # Sync can be found a little before the signal begins. So until a packet decodes, up to
        # this many bad ones are left out.
        self._bad_packets_to_drop = 0
        self._skipped_bytes = 0
        self.synchronised = False
        self.packets = self.uncorrectable = self.corrected_bits = 0

    @property
    def skipped(self) -> float:
        """The packets' worth of bits that gave no packet, apart from a usual start."""
        packets = self._skipped_bytes / CODED_BYTES
        is_starting_up = not self.packets and packets <= _START_UP_PACKETS
        return 0.0 if is_starting_up else packets

    @property
    def is_aligned(self) -> bool:
        """Whether it knows where the next packet starts."""
        return self._bit_shift is not None

    def process(self, bits: Any, *, last: bool = False) -> np.ndarray:
        """Take bits from the Viterbi decoder, and return [packet, 188] on the host.

        Args:
            bits: Packed into bytes, on the device.
            last: Whether they end the stream, so that the next bits start a new one.
        """
        xp = self._device.xp
        # The kernel reads one byte past its last packet, which the end of a stream lacks.
        padding = xp.zeros(1 if last else 0, np.uint8)
        self._held = xp.concatenate([self._held, bits, padding])
        # Later packets are looked at to place the earlier in their groups, and to see sync end.
        look_ahead = 0 if last else GROUP_PACKETS
        parts = []
        while self._bit_shift is not None or self._synchronise():
            available = (len(self._held) - 1) // CODED_BYTES - INTERLEAVER_DELAY_PACKETS
            if available <= look_ahead:
                break
            parts.append(self._take_packets(available, available - look_ahead))
        self.synchronised = self._bit_shift is not None
        if last:
            unread_packets = max(len(self._held) // CODED_BYTES - INTERLEAVER_DELAY_PACKETS, 0)
            self._skipped_bytes += unread_packets * CODED_BYTES
            self._held, self._bit_shift = self._held[:0], None
        return join_packets(parts)

    def bridge(self, bits: np.ndarray, count: int) -> bool:
        """Take the last `count` bits before a change of code, if they end with a whole packet.

        The bits after the change then go on with the same interleaver. Returns whether they do.
        """
        if self._bit_shift is None:
            return False
        held = np.unpackbits(self._device.to_host(self._held))[self._bit_shift :]
        both = np.concatenate([held, np.unpackbits(bits, count=count)])
        if len(both) % (8 * CODED_BYTES):
            return False
        self._held, self._bit_shift = self._device.xp.asarray(np.packbits(both)), 0
        return True

    def _synchronise(self) -> bool:
        """Skip held bytes until a packet starts in the first. Returns whether one was found."""
        while len(self._held) > _SYNC_WINDOW_PACKETS * CODED_BYTES:
            stream = self._device.to_host(self._held[: _SEARCH_STEP_BYTES + 1])
            if sync := _find_sync(stream):
                whole_bytes, self._bit_shift = divmod(sync.bit, 8)
                self._skip(whole_bytes)
                self._place_in_group = sync.place_in_group
                self._bad_packets_to_drop = _SYNC_WINDOW_PACKETS
                return True
            windows_tried = (len(stream) - 1) // CODED_BYTES - _SYNC_WINDOW_PACKETS + 1
            self._skip(windows_tried * CODED_BYTES)
        return False

    def _skip(self, count: int) -> None:
        self._held = self._held[count:]
        self._skipped_bytes += count

    def _take_packets(self, available: int, count: int) -> np.ndarray:
        """The first `count` of the `available` packets, or those before sync is lost."""
        packets, results = self._correct(available)
        is_good = (results["corrected_bits"] >= 0) & _is_sync(results["sync_after"])
        is_miss = ~is_good & ~_is_sync(results["sync_before"])
        lost_at = is_miss.tobytes().find(b"\1" * _MISSES_TO_LOSE_SYNC)
        if 0 <= lost_at < count:
            count, self._bit_shift = lost_at, None
        places = self._places_in_groups(is_good, results["sync_after"] == INVERTED_SYNC)
        self._place_in_group = int(places[count])
        self._held = self._held[count * CODED_BYTES :]

        masks = self._dispersal_masks.take(self._device.xp.asarray(places[:count]), axis=0)
        out = self._device.to_host(packets[:count] ^ masks)
        out[:, 0] = SYNC
        out[~is_good[:count], 1] |= TRANSPORT_ERROR_FLAG

        first = self._drop_bad_start(is_good[:count])
        self._add_to_counts(is_good[first:count], results["corrected_bits"][first:count])
        return out[first:]

    def _correct(self, count: int) -> tuple[Any, np.ndarray]:
        """De-interleave and correct held packets. Returns them, and a result for each."""
        assert self._bit_shift is not None
        device = self._device
        packets = device.xp.empty((count, PACKET_BYTES), np.uint8)
        results = device.xp.empty(count, np.int32)
        if device.is_gpu:
            arguments = self._field, self._held, np.int32(self._bit_shift), packets, results
            launch("dvbt/outer.cu", "decode_packets", count, *arguments)
        else:
            _widelane.dvbt.decode_packets(
                self._field, self._held, self._bit_shift, packets, results
            )
        return packets, device.to_host(results).view(_PACKET_RESULT)

    def _places_in_groups(self, is_good: np.ndarray, is_inverted: np.ndarray) -> np.ndarray:
        """Each packet's place in its group of eight, and that of the packet after them.

        A gap can cut out whole packets, so counting on from the last group's start may be wrong.
        Where only good packets lie between a packet and the next start, it counts back from that.
        """
        count = len(is_good)
        index = np.arange(count + 1)
        counted = (index + self._place_in_group) & (GROUP_PACKETS - 1)
        if is_good.all() and np.array_equal(is_inverted, counted[:-1] == 0):
            return counted
        starts_group = np.append(is_good & is_inverted, False)
        last_start = np.maximum.accumulate(np.where(starts_group, index, -self._place_in_group))
        is_start_or_bad = starts_group | np.append(~is_good, True)
        next_stop = np.minimum.accumulate(np.where(is_start_or_bad, index, count)[::-1])[::-1]
        can_count_back = starts_group[next_stop] & (next_stop - index < GROUP_PACKETS)
        return (index - np.where(can_count_back, next_stop, last_start)) % GROUP_PACKETS

    def _drop_bad_start(self, is_good: np.ndarray) -> int:
        """How many of these packets to leave out, because sync has not yet proved itself."""
        if is_good.any():
            dropped = min(int(is_good.argmax()), self._bad_packets_to_drop)
            self._bad_packets_to_drop = 0
        else:
            dropped = min(len(is_good), self._bad_packets_to_drop)
            self._bad_packets_to_drop -= dropped
        self._skipped_bytes += dropped * CODED_BYTES
        return dropped

    def _add_to_counts(self, is_good: np.ndarray, corrected_bits: np.ndarray) -> None:
        ends_a_usual_start = len(is_good) and not self.packets and not self.skipped
        if ends_a_usual_start:
            self._skipped_bytes = 0
        self.packets += len(is_good)
        self.uncorrectable += int(np.sum(~is_good))
        self.corrected_bits += int(corrected_bits[is_good].sum())


def _is_sync(values: np.ndarray) -> np.ndarray:
    return (values == SYNC) | (values == INVERTED_SYNC)


def _find_sync(stream: np.ndarray) -> _Sync | None:
    """The first bit of these bytes from which most packets start with a sync byte.

    Sync bytes take the interleaver's branch without delay, so they are a packet apart here too.
    """
    byte_pairs = stream[:-1].astype(np.uint16) << 8 | stream[1:]
    rows = len(byte_pairs) // CODED_BYTES
    shifted = byte_pairs[: rows * CODED_BYTES, None] >> np.arange(8, 0, -1, dtype=np.uint16)
    byte_at = shifted.astype(np.uint8).reshape(rows, -1)  # [packet, the bit at which it starts]
    is_hit = _is_sync(byte_at)
    running_hits = np.cumsum(np.pad(is_hit, [(1, 0), (0, 0)]), axis=0, dtype=np.uint8)
    window_hits = running_hits[_SYNC_WINDOW_PACKETS:] - running_hits[:-_SYNC_WINDOW_PACKETS]
    found = np.flatnonzero((window_hits >= _LEAST_SYNC_HITS) & is_hit[: len(window_hits)])
    if not len(found):
        return None
    bit = int(found[0])
    row, column = divmod(bit, byte_at.shape[1])
    is_inverted = byte_at[row : row + _SYNC_WINDOW_PACKETS, column] == INVERTED_SYNC
    packets_to_group_start = int(is_inverted.reshape(-1, GROUP_PACKETS).sum(axis=0).argmax())
    return _Sync(bit, place_in_group=-packets_to_group_start % GROUP_PACKETS)


@cache
def _field_tables() -> np.ndarray:
    """The struct Field of widelane/dvbt/outer.h, as uint64."""
    field = Field(DVB_POLYNOMIAL)
    # The powers go twice round, so that a sum of two logarithms needs no modulo.
    powers, logs = np.resize(field.powers, 512), field.logs
    multiples = field.remainders(PARITY_BYTES).view(">u8").astype(np.uint64)
    return np.concatenate([multiples.ravel(), powers.view(np.uint64), logs.view(np.uint64)])
