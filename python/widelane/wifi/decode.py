"""The receiver's end: soft bits to a PSDU, with its checksum's verdict."""

from typing import TypeAlias

from widelane.stream import Stream, array, bit, int8, transformer, uint8
from widelane.stream.library import crc_step, crc_table
from widelane.wifi.equalise import MOST_OUTPUTS
from widelane.wifi.high_throughput import HT_MOST_BYTES
from widelane.wifi.kernels import MOST_STEPS, viterbi
from widelane.wifi.standard import (
    FCS_BYTES,
    SCRAMBLER_PERIOD,
    SCRAMBLER_STAGES,
    SERVICE_BITS,
    TAIL_BITS,
)

# A PSDU of 802.11n can be longer than the decoder takes at once. Its pieces then overlap, and each
# leaves so many bits at its ends to its neighbours.
_MARGIN = 256
_SHARED = 2 * _MARGIN + 8

# The scrambler's sequence runs a byte beyond its period, so that a byte can be cut from any place.
_SEQUENCE_BITS = SCRAMBLER_PERIOD + 8
_Sequence: TypeAlias = array[bit, _SEQUENCE_BITS]
_Bits: TypeAlias = array[bit, MOST_STEPS]
_Psdu: TypeAlias = array[uint8, HT_MOST_BYTES]

# The FCS is the CRC-32 of Ethernet, worked out with the low bit first.
_CRC_POLYNOMIAL = 0xEDB88320
_CRC_START = 0xFFFFFFFF
_CRC_RESIDUE = 0xDEBB20E3  # what the register holds after any frame with its right FCS
_CRC_TABLE = crc_table(_CRC_POLYNOMIAL)


def _descramble(
    bits: _Bits, first_bit: int, sequence: _Sequence, psdu: _Psdu, start: int, end: int, crc: int
) -> int:
    """Fill `psdu` from `start` to `end`, and return the CRC's register after those bytes.

    `bits` are the DATA field's from `first_bit` on.
    """
    if first_bit == 0:  # the service field starts with zeros, so its bits are the scrambler's own
        sequence[:SCRAMBLER_STAGES] = bits[:SCRAMBLER_STAGES]
        for i in range(SCRAMBLER_STAGES, _SEQUENCE_BITS):
            sequence[i] = sequence[i - 7] ^ sequence[i - 4]

    at = (SERVICE_BITS + 8 * start) % SCRAMBLER_PERIOD
    for n in range(start, end):
        place = SERVICE_BITS + 8 * n - first_bit
        scrambled, mask = bits[place : place + 8], sequence[at : at + 8]
        byte = 0
        for i in range(8):
            byte |= (scrambled[i] ^ mask[i]) << i
        psdu[n] = byte
        crc = crc_step(crc, byte, _CRC_TABLE)
        at += 8
        if at >= SCRAMBLER_PERIOD:
            at -= SCRAMBLER_PERIOD
    return crc


@transformer
def decode_data(
    io: Stream[int8, uint8], length: int, symbols: int, symbol_bits: int, is_aggregate: bool
) -> None:
    """Takes a DATA field's symbols. Emits its `length` bytes, then whether their FCS holds.

    An A-MPDU has no FCS of its own, so its last byte means nothing.
    """
    soft, bits = array(int8, 2 * MOST_STEPS), array(bit, MOST_STEPS)
    sequence, psdu = array(bit, _SEQUENCE_BITS), array(uint8, HT_MOST_BYTES)
    first_bit, held, done = 0, 0, 0  # where `soft` starts, its bits, and the bytes before those
    crc = _CRC_START
    for _ in range(symbols):
        if 2 * held + MOST_OUTPUTS > 2 * MOST_STEPS:
            viterbi(soft, held, False, bits)
            end = (first_bit + held - _MARGIN - SERVICE_BITS) // 8
            crc = _descramble(bits, first_bit, sequence, psdu, done, end, crc)
            kept = 2 * (held - _SHARED)
            soft[: 2 * _SHARED] = soft[kept : kept + 2 * _SHARED]
            first_bit, held, done = first_bit + held - _SHARED, _SHARED, end
        soft[2 * held : 2 * held + MOST_OUTPUTS] = io.takes(MOST_OUTPUTS)
        held += symbol_bits

    fcs_ok = False
    # The tail should bring the encoder to state zero, but some transmitters scramble it. So the
    # second attempt decodes on through the padding, and assumes nothing about the end.
    for attempt in range(2):
        trusts_tail = attempt == 0
        steps = SERVICE_BITS + 8 * length + TAIL_BITS - first_bit if trusts_tail else held
        viterbi(soft, steps, trusts_tail, bits)
        residue = _descramble(bits, first_bit, sequence, psdu, done, length, crc)
        fcs_ok = length > FCS_BYTES and residue == _CRC_RESIDUE
        if fcs_ok or is_aggregate:
            break
    for i in range(length):
        io.emit(psdu[i])
    io.emit(fcs_ok)
    # Asking for more lets the stage before this one end, which ends the pipe.
    while True:
        io.take()
