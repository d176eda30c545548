"""The receiver's end: soft bits to the SIGNAL field, and to a PSDU with its checksum's verdict."""

import numpy as np

from widelane.stream import Stream, array, bit, int8, transformer, uint8
from widelane.wifi.equalise import MOST_OUTPUTS
from widelane.wifi.kernels import MOST_STEPS, viterbi, viterbi_for_signal
from widelane.wifi.standard import (
    FCS_BYTES,
    LENGTH_SHIFT,
    MOST_BYTES,
    PARITY_PLACE,
    RATE_CODE_BITS,
    RATES,
    SCRAMBLER_PERIOD,
    SCRAMBLER_STAGES,
    SERVICE_BITS,
    SIGNAL_BITS,
    TAIL_BITS,
)

# The FCS is the CRC-32 of Ethernet, worked out with the low bit first.
_CRC_POLYNOMIAL = 0xEDB88320
_CRC_START = 0xFFFFFFFF
_CRC_RESIDUE = 0xDEBB20E3  # what the register holds after any frame with its right FCS
_NO_RATE = -1


def _rate_numbers() -> list[int]:
    """For each code that the SIGNAL field can hold, the rate's number."""
    numbers = [_NO_RATE] * (1 << RATE_CODE_BITS)
    for number, rate in enumerate(RATES):
        numbers[rate.code] = number
    return numbers


def _crc_table() -> np.ndarray:
    """What each value of the register's low byte adds to it over eight steps."""
    table = np.arange(256)
    for _ in range(8):
        table = (table >> 1) ^ np.where(table & 1, _CRC_POLYNOMIAL, 0)
    return table


_RATE_NUMBERS = _rate_numbers()
_CRC_TABLE = _crc_table()


def decode_signal(soft: array[int8, 2 * SIGNAL_BITS]) -> tuple[int, int]:
    """The rate's number and the PSDU's length in bytes, which is 0 if the field is not valid."""
    bits = array(bit, SIGNAL_BITS)
    viterbi_for_signal(soft, SIGNAL_BITS, True, bits)
    field, parity = 0, 0
    for i in range(PARITY_PLACE + 1):
        field |= bits[i] << i
        parity ^= bits[i]
    rate_number = _RATE_NUMBERS[field % (1 << RATE_CODE_BITS)]
    if parity != 0 or rate_number == _NO_RATE:
        return rate_number, 0
    return rate_number, (field >> LENGTH_SHIFT) & MOST_BYTES


def _descramble(bits: array[bit, MOST_STEPS], length: int, psdu: array[uint8, MOST_BYTES]) -> bool:
    """Fill `psdu` with `length` bytes of a DATA field, and return whether their FCS holds."""
    # The service field starts with zeros, so its first bits are the scrambler's own. The sequence
    # runs a byte beyond its period, so that a byte can be cut from it at any place.
    sequence = array(bit, SCRAMBLER_PERIOD + 8)
    sequence[:SCRAMBLER_STAGES] = bits[:SCRAMBLER_STAGES]
    for i in range(SCRAMBLER_STAGES, SCRAMBLER_PERIOD + 8):
        sequence[i] = sequence[i - 7] ^ sequence[i - 4]

    crc = _CRC_START
    at = SERVICE_BITS  # within the sequence's period
    for n in range(length):
        scrambled = bits[SERVICE_BITS + 8 * n : SERVICE_BITS + 8 * n + 8]
        mask = sequence[at : at + 8]
        byte = 0
        for i in range(8):
            byte |= (scrambled[i] ^ mask[i]) << i
        psdu[n] = byte
        crc = (crc >> 8) ^ _CRC_TABLE[(crc ^ byte) & 0xFF]
        at += 8
        if at >= SCRAMBLER_PERIOD:
            at -= SCRAMBLER_PERIOD
    return length > FCS_BYTES and crc == _CRC_RESIDUE


@transformer
def decode_data(io: Stream[int8, uint8], length: int, symbols: int, symbol_bits: int) -> None:
    """Takes a DATA field's symbols. Emits its `length` bytes, then whether their FCS holds."""
    soft = array(int8, 2 * MOST_STEPS)
    for symbol in range(symbols):
        first = 2 * symbol * symbol_bits
        soft[first : first + MOST_OUTPUTS] = io.takes(MOST_OUTPUTS)
    bits, psdu = array(bit, MOST_STEPS), array(uint8, MOST_BYTES)
    fcs_ok = False
    # The tail should bring the encoder to state zero, but some transmitters scramble it. So the
    # second attempt decodes on through the padding, and assumes nothing about the end.
    for attempt in range(2):
        trusts_tail = attempt == 0
        steps = SERVICE_BITS + 8 * length + TAIL_BITS if trusts_tail else symbols * symbol_bits
        viterbi(soft, steps, trusts_tail, bits)
        fcs_ok = _descramble(bits, length, psdu)
        if fcs_ok:
            break
    for i in range(length):
        io.emit(psdu[i])
    io.emit(fcs_ok)
    # Asking for more lets the stage before this one end, which ends the pipe.
    while True:
        io.take()
