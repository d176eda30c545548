"""Reads a frame's SIGNAL field and, if it has one, 802.11n's HT-SIG."""

from typing import TypeAlias

from widelane.stream import Stream, array, bit, complex64, computer, float32, int8
from widelane.wifi.channel import Loops, follow_pilots, pilots_of, to_spectrum
from widelane.wifi.high_throughput import (
    AGGREGATE_PLACE,
    CRC_PLACE,
    FIRST_HT_NUMBER,
    HT_LENGTH_SHIFT,
    HT_MOST_BYTES,
    HT_RATES,
    HT_SIGNAL_BITS,
    MCS_MASK,
    OTHER_KINDS_MASK,
    SHORT_GUARD_PLACE,
    crc8,
)
from widelane.wifi.kernels import Window, viterbi_for_signal
from widelane.wifi.standard import (
    DATA_BINS,
    DATA_CARRIERS,
    GUARD,
    LENGTH_SHIFT,
    MOST_BYTES,
    PARITY_PLACE,
    RATE_CODE_BITS,
    RATES,
    SIGNAL_BITS,
    SIGNAL_RATE_NUMBER,
    SYMBOL_SAMPLES,
)
from widelane.wifi.synchronise import FRAME_START, Symbol

# What the fields say: the rate's number; the PSDU's length in bytes, which is 0 if there is nothing
# to decode; and whether the guard is short, and the PSDU an A-MPDU.
Header: TypeAlias = array[int, 4]
RATE, LENGTH, HAS_SHORT_GUARD, IS_AGGREGATE = range(4)
_NO_RATE = -1
OTHER_KIND = -2  # in place of a rate's number, for an 802.11n frame that we cannot decode

_SOFT_VALUES = 2 * HT_SIGNAL_BITS
_Soft: TypeAlias = array[int8, _SOFT_VALUES]
_SOFT_PER_UNIT, _CERTAIN = 24.0, 127
_SOURCE_BINS = DATA_BINS[RATES[SIGNAL_RATE_NUMBER].places]  # in the encoder's order
_CODES = [rate.code for rate in RATES]
_RATE_NUMBERS = [
    _CODES.index(code) if code in _CODES else _NO_RATE for code in range(1 << RATE_CODE_BITS)
]


def _demap(
    bins: Window, response: Window, turn: complex64, soft: array[int8, DATA_CARRIERS]
) -> bool:
    """Fill `soft` from the real axis, and return whether that has more power than the other."""
    lead = float32(0)
    for i in range(DATA_CARRIERS):
        value = bins[_SOURCE_BINS[i]] * response[_SOURCE_BINS[i]].conjugate() * turn
        soft[i] = round(min(max(value.real * _SOFT_PER_UNIT, -_CERTAIN), _CERTAIN))
        lead += value.real * value.real - value.imag * value.imag
    return lead > 0


def _decoded(soft: _Soft, count: int) -> int:
    """A field's bits, with the first lowest."""
    bits = array(bit, HT_SIGNAL_BITS)
    viterbi_for_signal(soft, count, True, bits)
    field = 0
    for i in range(count):
        field |= bits[i] << i
    return field


def _read_signal(field: int) -> Header:
    parity = 0
    for i in range(PARITY_PLACE + 1):
        parity ^= (field >> i) & 1
    header = array(int, 4)
    header[RATE] = _RATE_NUMBERS[field % (1 << RATE_CODE_BITS)]
    if parity == 0 and header[RATE] != _NO_RATE:
        header[LENGTH] = (field >> LENGTH_SHIFT) & MOST_BYTES
    return header


def _read_ht_signal(field: int) -> Header:
    header = array(int, 4)
    if crc8(field, CRC_PLACE) != (field >> CRC_PLACE) & 0xFF:
        header[RATE] = _NO_RATE
    elif field & OTHER_KINDS_MASK or field & MCS_MASK >= len(HT_RATES):
        header[RATE] = OTHER_KIND
    else:
        header[RATE] = FIRST_HT_NUMBER + (field & MCS_MASK)
        header[LENGTH] = (field >> HT_LENGTH_SHIFT) & HT_MOST_BYTES
        header[HAS_SHORT_GUARD] = (field >> SHORT_GUARD_PLACE) & 1
        header[IS_AGGREGATE] = (field >> AGGREGATE_PLACE) & 1
    return header


@computer
def read_header(
    io: Stream[complex64, None], dc: complex64, derotation: Window, response: Window, loops: Loops
) -> tuple[Header, Loops, Symbol]:
    """Take the symbols that follow the long training field, up to the last of the header.

    Only its next symbol tells a frame of 6 Mbit/s from one of 802.11n. So of such a frame, the
    first data symbol is taken too.

    Returns:
        The header; the loops as of its last symbol; and the samples that were taken last.
    """
    header, samples = array(int, 4), array(complex64, SYMBOL_SAMPLES)
    soft = array(int8, _SOFT_VALUES)
    for symbol in range(3):
        if io.has_tag(FRAME_START):
            header[LENGTH] = 0
            break
        samples = io.takes(SYMBOL_SAMPLES)
        bins = samples[GUARD:]
        loops_after = loops
        to_spectrum(bins, dc, derotation)
        turn = follow_pilots(bins, response, pilots_of(symbol, 0), loops_after)
        if symbol > 0:
            turn *= -1j
        at = DATA_CARRIERS if symbol == 2 else 0
        is_on_its_axis = _demap(bins, response, turn, soft[at : at + DATA_CARRIERS])
        if symbol == 1 and not is_on_its_axis:
            break
        loops = loops_after
        if symbol == 0:
            header = _read_signal(_decoded(soft, SIGNAL_BITS))
            if header[LENGTH] == 0 or header[RATE] != SIGNAL_RATE_NUMBER:
                break
        elif symbol == 2:
            header = _read_ht_signal(_decoded(soft, HT_SIGNAL_BITS))
    return header, loops, samples
