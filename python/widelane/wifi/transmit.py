"""The transmitter as a stream program. It is compiled for one rate at a time."""

import numpy as np

from widelane.stream import (
    Stage,
    Stream,
    array,
    bit,
    complex64,
    computer,
    transformer,
    uint8,
)
from widelane.wifi.shared import fft64, scrambler
from widelane.wifi.standard import (
    DATA_BINS,
    LONG,
    PILOT_CARRIERS,
    PILOT_SIGNS,
    POLARITIES,
    RATES,
    SERVICE_BITS,
    SHORT,
    TAIL_BITS,
    Rate,
)


def _preamble() -> np.ndarray:
    """With one sample more than its length, as each field overlaps the next by half a sample."""
    samples = np.zeros(321, complex)
    for start, spectrum in ((0, SHORT), (160, LONG)):
        field = np.fft.ifft(spectrum)[(np.arange(161) + 32) % 64]
        field[[0, -1]] /= 2
        samples[start : start + 161] += field
    return samples


PREAMBLE = _preamble()


@transformer
def signal_bits(io: Stream[None, bit], code: int, length: int) -> None:
    field, parity = code | length << 5, 0
    for i in range(17):
        parity ^= field >> i
        io.emit(field >> i)
    io.emit(parity)
    while True:
        io.emit(0)


@transformer
def data_bits(io: Stream[uint8, bit], length: int) -> None:
    """The service field, the bytes, and as many zeros as the tail and the padding take."""
    io.emit(array(bit, SERVICE_BITS))
    for _ in range(length):
        byte, bits = io.take(), array(bit, 8)
        for i in range(8):
            bits[i] = byte >> i
        io.emit(bits)
    while True:
        io.emit(0)


@transformer
def clear_tail(io: Stream[bit, bit], length: int) -> None:
    for _ in range(SERVICE_BITS + 8 * length):
        io.emit(io.take())
    io.takes(TAIL_BITS)
    io.emit(array(bit, TAIL_BITS))
    while True:
        io.emit(io.take())


@transformer
def encoder(io: Stream[bit, bit], rate: Rate) -> None:
    """A symbol at a time: the code 133, 171, punctured."""
    u = array(bit, 6 + rate.data_bits)
    while True:
        u[6:] = io.takes(rate.data_bits)
        coded = array(bit, 2 * rate.data_bits)
        for i in range(rate.data_bits):
            both = u[i + 6] ^ u[i + 4] ^ u[i + 3] ^ u[i]
            coded[2 * i], coded[2 * i + 1] = both ^ u[i + 1], both ^ u[i + 5]
        for period in range(0, 2 * rate.data_bits, len(rate.kept)):
            for i in range(sum(rate.kept)):
                io.emit(coded[period + rate.sent[: sum(rate.kept)][i]])
        u[:6] = u[-6:]


@transformer
def interleaver(io: Stream[bit, bit], rate: Rate) -> None:
    while True:
        bits = io.takes(rate.coded_bits)
        for source in np.argsort(rate.places).astype(np.uint16):
            io.emit(bits[source])


def _points(rate: Rate) -> np.ndarray:
    """By a carrier's bits, first bit highest. Each axis is Gray coded."""
    half = max(rate.carrier_bits // 2, 1)
    order = np.arange(1 << half)
    levels = rate.unit * (2 * np.argsort(order ^ order >> 1) + 1 - len(order))
    return levels + 0j if rate.carrier_bits == 1 else np.add.outer(levels, 1j * levels).ravel()


@transformer
def mapper(io: Stream[bit, complex64], rate: Rate, points: np.ndarray) -> None:
    while True:
        index = 0
        for _ in range(rate.carrier_bits):
            index = index << 1 | io.take()
        io.emit(array(complex64, points)[index & len(points) - 1])


@computer
def ofdm(io: Stream[complex64, complex64], first: int, count: int, overlap: complex64) -> complex64:
    """Takes and returns the half sample by which one symbol overlaps the next."""
    spectrum, samples = array(complex64, 64), array(complex64, 80)
    for symbol in range(first, first + count):
        points = io.takes(48)
        for i in range(48):
            spectrum[DATA_BINS[i]] = points[i] * (1 / 64)
        for i in range(4):
            spectrum[(PILOT_CARRIERS % 64)[i]] = (PILOT_SIGNS / 64)[i] * POLARITIES[symbol % 127]
        fft64(spectrum, samples[16:], 1)
        samples[:16] = samples[64:]
        samples[0], overlap = samples[0] / 2 + overlap, samples[16] / 2
        io.emit(samples)
    return overlap


def modulator(rate: Rate) -> Stage:
    return encoder(rate) >> interleaver(rate) >> mapper(rate, _points(rate))


@computer
def frame(io: Stream[uint8, complex64], rate: Rate, for_signal: Stage, for_data: Stage) -> None:
    """Takes the seed, the length as two bytes with the low one first, and the PSDU."""
    seed, length = io.take(), io.take() | io.take() << 8
    symbols = (SERVICE_BITS + 8 * length + TAIL_BITS - 1) // rate.data_bits + 1
    io.emit(PREAMBLE[:320])
    overlap = io.run(signal_bits(rate.code, length) >> for_signal >> ofdm(0, 1, PREAMBLE[320]))
    overlap = io.run(
        data_bits(length)
        >> scrambler(seed)
        >> clear_tail(length)
        >> for_data
        >> ofdm(1, symbols, overlap)
    )
    io.emit(overlap)


def frame_at(rate: Rate) -> Stage:
    return frame(rate, modulator(RATES[0]), modulator(rate))
