"""Stages and functions for packet radios, written in the stream language."""

import cmath
import math

import numpy as np

from widelane.stream import Stream, array, bit, complex64, computer, float32, transformer, uint8

_BYTE_VALUES = 256
_TINY = 1e-30  # keeps silence from dividing by zero
_LEVEL_SYMBOLS = 100  # over which a signal's level is averaged


def crc_table(polynomial: int) -> np.ndarray:
    """For a CRC of up to 32 bits that takes a byte's low bit first, such as 0x8408 for HDLC's."""
    table = np.arange(_BYTE_VALUES)
    for _ in range(8):
        table = (table >> 1) ^ np.where(table & 1, polynomial, 0)
    return table


def crc_step(register: int, byte: int, table: array[int, _BYTE_VALUES]) -> int:
    """The CRC's register after one more byte."""
    return (register >> 8) ^ table[(register ^ byte) & 0xFF]


@transformer
def nrzi_decoder(io: Stream[bit, bit]) -> None:
    """A change of level is a 0, so the levels' polarity does not matter."""
    before = 0
    while True:
        level = io.take()
        io.emit(level == before)
        before = level


@transformer
def descrambler(io: Stream[bit, bit], exponents: tuple[int, ...]) -> None:
    """Self-synchronising. The polynomial of G3RUH's modem has the exponents (17, 12)."""
    history = 0  # bit t came t steps ago
    while True:
        history = history << 1 | io.take()
        io.emit((history + sum(history >> exponent for exponent in exponents)) & 1)


@computer
def find_sync(io: Stream[bit, None], word: int, bits: int, most_errors: int = 0) -> int:
    """Take bits up to a word of 1 to 63, whose high bit is first. Returns how many were wrong."""
    window, count = 0, 0
    while True:
        window = window << 1 | io.take()
        count += 1
        wrong = sum((window ^ word) >> i & 1 for i in range(bits))
        if count >= bits and wrong <= most_errors:
            return wrong


_HDLC_TABLE, _HDLC_START, _HDLC_RESIDUE = crc_table(0x8408), 0xFFFF, 0xF0B8
_FCS_BYTES = 2
_STUFFED_AFTER, _FLAG_ONES = 5, 6  # ones in a row; more than a flag's abort a frame


@computer
def hdlc_frame(io: Stream[bit, uint8], most_bytes: int = 4096) -> bool:
    """Emit the bytes up to the next flag, without their FCS. Returns whether they are a good frame.

    Flags with nothing between them are passed over.
    """
    ones, bits, count, crc = 0, 0, 0, _HDLC_START
    latest = 0  # the last three bytes, which come in at the top
    is_spoilt = False
    while True:
        x = io.take()
        if x == 0 and ones == _FLAG_ONES:
            if count > _FCS_BYTES:  # the flag's first seven bits have passed for data
                return bits == 7 and crc == _HDLC_RESIDUE and not is_spoilt
            bits, count, crc, is_spoilt = 0, 0, _HDLC_START, False
        elif x == 1 or ones != _STUFFED_AFTER:
            latest = latest >> 1 | x << 23
            bits += 1
        ones = ones + 1 if x else 0
        is_spoilt |= ones > _FLAG_ONES
        if bits == 8:
            bits, count, crc = 0, count + 1, crc_step(crc, latest >> 16, _HDLC_TABLE)
            is_spoilt |= count > most_bytes + _FCS_BYTES
            if count > _FCS_BYTES and not is_spoilt:
                io.emit(latest & 0xFF)


@transformer
def costas_loop(io: Stream[complex64, complex64], bandwidth: float) -> None:
    """Turns BPSK of any level onto the real axis. `bandwidth` is in radians a sample."""
    phase, step, level, count = 0.0, 0.0, 0.0, 0
    while True:
        value = io.take() * cmath.exp(-1j * phase)
        io.emit(value)
        count = min(count + 1, _LEVEL_SYMBOLS)
        level += (value.real**2 + value.imag**2 - level) / count
        error = min(max(value.real * value.imag / (level + _TINY), -1), 1)
        step += bandwidth**2 * error
        phase = (phase + step + math.sqrt(2) * bandwidth * error) % (2 * math.pi)


@transformer
def clock_recovery(
    io: Stream[float32, float32], samples_per_symbol: float, gain: float = 0.05
) -> None:
    """One value for each symbol of a two-level signal, from two samples or more.

    Each crossing of zero takes `gain` of the timing's error away, so the level does not matter.
    """
    phase, before = 0.0, float32(0)  # in symbols since the last one's middle
    while True:
        now = io.take()
        step = 1 / samples_per_symbol
        phase += step
        if (now > 0) != (before > 0):
            crossed_at = phase - step * now / (now - before)
            if abs(crossed_at) < 2:  # and so not NaN
                phase -= gain * (crossed_at % 1 - 0.5)
        if phase >= 1:
            phase -= 1
            io.emit(now + (before - now) * min(phase / step, 1))
        before = now
