"""The numbers and tables of 802.11n's mixed format, for one stream at 20 MHz (clause 19).

Such a frame starts as one of 6 Mbit/s does. The SIGNAL field is followed by two symbols of HT-SIG,
whose points are turned by a right angle, by a short and a long training symbol, and by the data.
"""

from collections.abc import Iterator

from widelane.wifi.standard import LONG, RATES, Rate

SHORT_GUARD = 8
FIRST_DATA_SYMBOL = 3  # for the pilots' polarity, which passes over the training symbols

# HT-SIG, from its first bit on: the MCS, a bit for 40 MHz, the PSDU's length in bytes, flags, a
# CRC, and a tail.
HT_SIGNAL_BITS = 48
MCS_MASK = 0x7F
HT_LENGTH_SHIFT, HT_MOST_BYTES = 8, 0xFFFF
AGGREGATE_PLACE, SHORT_GUARD_PLACE, CRC_PLACE = 27, 31, 34
# 40 MHz, space-time coding, LDPC, and training symbols for further streams.
OTHER_KINDS_MASK = 1 << 7 | 0b11 << 28 | 1 << 30 | 0b11 << 32

HT_LONG = LONG.copy()
HT_LONG[[-28, -27, 27, 28]] = 1, 1, -1, -1

_HALF, _TWO_THIRDS, _THREE_QUARTERS = RATES[0].kept, RATES[-2].kept, RATES[-1].kept
_FIVE_SIXTHS = 1, 1, 1, 0, 0, 1, 1, 0, 0, 1
HT_RATES = tuple(
    Rate(code=mcs, carrier_bits=carrier_bits, kept=kept, highest_carrier=28, columns=13)
    for mcs, (carrier_bits, kept) in enumerate(
        [
            (1, _HALF),
            (2, _HALF),
            (2, _THREE_QUARTERS),
            (4, _HALF),
            (4, _THREE_QUARTERS),
            (6, _TWO_THIRDS),
            (6, _THREE_QUARTERS),
            (6, _FIVE_SIXTHS),
        ]
    )
)
# In the receiver, a rate's number is its place here.
ALL_RATES = RATES + HT_RATES
FIRST_HT_NUMBER = len(RATES)

# In an A-MPDU each frame is padded to four bytes, and follows a delimiter of four: some spare bits,
# the frame's length in twelve bits, their CRC, and a signature.
_DELIMITER_BYTES, _SIGNATURE = 4, 0x4E
_CRC_POLYNOMIAL = 0xE0  # x^8 + x^2 + x + 1, with the highest power lowest


def crc8(field: int, count: int) -> int:
    """Of HT-SIG or of a delimiter. In both the field and the result, the first bit is lowest."""
    register = 0xFF
    for i in range(count):
        feedback = (register ^ (field >> i)) & 1
        register = (register >> 1) ^ (feedback * _CRC_POLYNOMIAL)
    return register ^ 0xFF


def split_aggregate(psdu: bytes) -> Iterator[bytes]:
    """An A-MPDU's frames, each with its FCS. After a damaged delimiter, the next is sought."""
    at = 0
    while at + _DELIMITER_BYTES <= len(psdu):
        field, crc, signature = int.from_bytes(psdu[at : at + 2], "little"), *psdu[at + 2 : at + 4]
        length = field >> 4
        at += _DELIMITER_BYTES
        if signature == _SIGNATURE and crc == crc8(field, 16) and 0 < length <= len(psdu) - at:
            yield psdu[at : at + length]
            at += length + -length % _DELIMITER_BYTES
