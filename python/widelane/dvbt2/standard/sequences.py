"""The standard's tables of carriers, and its pseudo-random sequences."""

import re
from functools import cache
from pathlib import Path

import numpy as np

# One bit for each symbol of a frame (clause 9.2.2.2).
_FRAME_CHIPS = (
    "4DC2AF7BD8C3C9A1E76C9A090AF1C3114F07FCA2808E9462E9AD7B712D6F4AC8A59BB069CC50BF1149927E6B"
    "B1C9FC8C18BB949B30CD09DDD749E704F57B41DEC7E7B176E12C5657432B51B0B812DF0E14887E24D80C97F09"
    "374AD76270E58FE1774B2781D8D3821E393F2EA0FFD4D24DE20C05D0BA1703D10E52D61E013D837AA62D007CC"
    "2FD76D23A3E125BDE8A9A7C02A98B70251C556F6341EBDECB801AAD5D9FB8CBEA80BB619096527A8C475B3D8"
    "DB28AF8543A00EC3480DFF1E2CDA9F985B523B879007AA5D0CE58D21B18631006617F6F769EB947F924EA5161E"
    "C2C0488B63ED7993BA8EF4E552FA32FC3F1BDB19923902BCBBE5DDABB824126E08459CA6CFA0267E5294A98C6"
    "32569791E60EF659AEE9518CDF08D87833690C1B79183ED127E53360CD86514859A28B5494F51AA4882419A25A2"
    "D01A5F47AA27301E79A5370CCB3E197F"
)
_PILOT_PERIOD, _SCRAMBLER_PERIOD = 2**11 - 1, 2**15 - 1
# The feedback of the interleavers' registers, by the bits of an address (clauses 6.4 and 8.5).
_TAPS = {
    10: (0, 4),
    11: (0, 3),
    12: (0, 2),
    13: (0, 1, 4, 6),
    14: (0, 1, 4, 5, 9, 11),
    15: (0, 1, 2, 12),
}


@cache
def _tables() -> dict[str, str]:
    return dict(
        re.findall(r"\[(.*)\]([^[]*)", Path(__file__).with_name("carriers.txt").read_text())
    )


def carriers(name: str) -> np.ndarray:
    """A table of carriers.txt. One that is not there is empty."""
    return np.array(_tables().get(name, "").split(), int)


def bits_of_hex(text: str) -> np.ndarray:
    return np.unpackbits(np.frombuffer(bytes.fromhex(text), np.uint8))


def frame_signs(symbols: int) -> np.ndarray:
    """The sign that each symbol gives all its pilots."""
    return np.resize(1 - 2 * bits_of_hex(_FRAME_CHIPS).astype(np.float32), symbols)


@cache
def _pilot_period() -> np.ndarray:
    bits = [1] * 11
    while len(bits) < _PILOT_PERIOD:
        bits.append(bits[-11] ^ bits[-9])
    return 1 - 2 * np.array(bits, np.float32)


def pilot_signs(first: int, count: int) -> np.ndarray:
    """The sign of a pilot on each carrier, counted from the first of the extended mode."""
    return np.resize(_pilot_period(), first + count)[first:]


@cache
def scrambler_bits(start: str = "100101010000000") -> np.ndarray:
    """Two periods of 1 + x^14 + x^15 (clause 5.2.4), from a register that is written as there."""
    bits = [int(each) for each in reversed(start)]
    for _ in range(_SCRAMBLER_PERIOD):
        bits.append(bits[-15] ^ bits[-14])
    return np.tile(np.array(bits[len(start) :], np.uint8), 2)


@cache
def _register_words(address_bits: int) -> np.ndarray:
    mask, words = sum(1 << tap for tap in _TAPS[address_bits]), [0, 0, 1]
    while len(words) < 1 << address_bits:
        words.append(words[-1] >> 1 | ((words[-1] & mask).bit_count() & 1) << (address_bits - 2))
    return np.array(words, np.int32)


def permutation(address_bits: int, count: int, moves: tuple[int, ...] = ()) -> np.ndarray:
    """An interleaver's addresses. `moves` says where each of the register's bits goes."""
    words = _register_words(address_bits)
    if moves:
        words = np.asarray(sum((words >> at & 1) << to for at, to in enumerate(reversed(moves))))
    addresses = words | (np.arange(len(words)) & 1) << (address_bits - 1)
    return addresses[addresses < count]
