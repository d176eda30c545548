"""The transmitter as a stream program, from bytes to samples at 20 Msps.

It is compiled for one rate at a time. Each field and symbol overlaps the next by one sample, of
which each gives half, as in the standard's example.
"""

import numpy as np

from widelane.stream import Stage, Stream, array, bit, complex64, computer, transformer, uint8
from widelane.wifi.kernels import INVERSE, fft64
from widelane.wifi.standard import (
    DATA_BINS,
    DATA_CARRIERS,
    FFT_SIZE,
    FIELD_SAMPLES,
    GUARD,
    LENGTH_SHIFT,
    LONG,
    LONG_GUARD,
    PARITY_PLACE,
    PILOT_BINS,
    PILOT_SIGNS,
    PILOTS,
    POLARITIES,
    PREAMBLE_SAMPLES,
    RATES,
    SCRAMBLER_PERIOD,
    SCRAMBLER_STAGES,
    SERVICE_BITS,
    SHORT,
    SIGNAL_RATE_NUMBER,
    SYMBOL_SAMPLES,
    TAIL_BITS,
    Rate,
    data_symbols,
)

_MEMORY = 6  # the earlier bits on which the encoder's outputs depend


def _preamble() -> np.ndarray:
    """The two training fields, and the half sample by which they overlap what follows."""
    samples = np.zeros(PREAMBLE_SAMPLES + 1, complex)
    for start, spectrum in ((0, SHORT), (FIELD_SAMPLES, LONG)):
        field = np.fft.ifft(spectrum)[(np.arange(FIELD_SAMPLES + 1) - LONG_GUARD) % FFT_SIZE]
        field[[0, -1]] /= 2
        samples[start : start + FIELD_SAMPLES + 1] += field
    return samples


_PREAMBLE = _preamble()


@transformer
def signal_bits(io: Stream[None, bit], rate_code: int, length: int) -> None:
    """The SIGNAL field, and as many zeros as its tail takes. A bit keeps an integer's lowest."""
    field = rate_code | (length << LENGTH_SHIFT)
    parity = 0
    for i in range(PARITY_PLACE):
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
        byte = io.take()
        bits = array(bit, 8)
        for i in range(8):
            bits[i] = byte >> i
        io.emit(bits)
    while True:
        io.emit(0)


@transformer
def scrambler(io: Stream[bit, bit], seed: int) -> None:
    """Adds the sequence of x⁷ + x⁴ + 1. The seed's top bit is the oldest, and so is state[0]."""
    state = array(bit, SCRAMBLER_STAGES)
    for i in range(SCRAMBLER_STAGES):
        state[i] = seed >> (SCRAMBLER_STAGES - 1 - i)
    while True:
        x = io.take()
        feedback = state[-4] ^ state[-7]
        state[:-1] = state[1:]
        state[-1] = feedback
        io.emit(x ^ feedback)


@transformer
def clear_tail(io: Stream[bit, bit], length: int) -> None:
    """Puts zeros in place of the scrambled tail, so that the encoder returns to state zero."""
    for _ in range(SERVICE_BITS + 8 * length):
        io.emit(io.take())
    io.takes(TAIL_BITS)
    io.emit(array(bit, TAIL_BITS))
    while True:
        io.emit(io.take())


@transformer
def encoder(io: Stream[bit, bit], rate: Rate) -> None:
    """The convolutional code with the polynomials 133 and 171, punctured, a symbol at a time."""
    inputs = array(bit, _MEMORY + rate.data_bits)  # with the end of the symbol before
    while True:
        inputs[_MEMORY:] = io.takes(rate.data_bits)
        coded = array(bit, 2 * rate.data_bits)
        for i in range(rate.data_bits):
            # inputs[i + 6] is the newest. The polynomials share four of their five taps.
            shared = inputs[i + 6] ^ inputs[i + 4] ^ inputs[i + 3] ^ inputs[i]
            coded[2 * i], coded[2 * i + 1] = shared ^ inputs[i + 1], shared ^ inputs[i + 5]
        for period in range(0, 2 * rate.data_bits, len(rate.kept)):
            for i in range(sum(rate.kept)):
                io.emit(coded[period + np.flatnonzero(rate.kept)[i]])
        inputs[:_MEMORY] = inputs[-_MEMORY:]


@transformer
def interleaver(io: Stream[bit, bit], rate: Rate) -> None:
    while True:
        bits = io.takes(rate.coded_bits)
        for source in np.argsort(rate.places).astype(np.uint16):
            io.emit(bits[source])


def _constellation(rate: Rate) -> np.ndarray:
    """The point for each value of a carrier's bits, with the first bit highest."""
    ranks = np.arange(1 << rate.axis_bits)  # of the levels on an axis, from the lowest
    gray_codes = ranks ^ (ranks >> 1)
    levels = rate.unit * (2 * np.argsort(gray_codes) + 1 - len(ranks))
    if rate.carrier_bits == 1:
        return levels + 0j
    return np.add.outer(levels, 1j * levels).ravel()


@transformer
def mapper(io: Stream[bit, complex64], rate: Rate, points: np.ndarray) -> None:
    while True:
        index = 0
        for _ in range(rate.carrier_bits):
            index = (index << 1) | io.take()
        # The mask changes nothing, but lets the compiler see that the index needs no check.
        io.emit(array(complex64, points)[index & (len(points) - 1)])


@computer
def ofdm(
    io: Stream[complex64, complex64], first_symbol: int, symbols: int, overlap: complex64
) -> complex64:
    """Points to the samples of symbols, with their pilots and guards.

    Args:
        io: Takes the data carriers' points, and emits samples.
        first_symbol: The first one's number in its frame, where the SIGNAL field's is 0.
        symbols: How many to make.
        overlap: The half sample that is left from whatever came before.

    Returns:
        The half sample that is left from the last symbol.
    """
    bins, samples = array(complex64, FFT_SIZE), array(complex64, SYMBOL_SAMPLES)
    for symbol in range(first_symbol, first_symbol + symbols):
        points = io.takes(DATA_CARRIERS)
        for i in range(DATA_CARRIERS):
            bins[DATA_BINS[i]] = points[i] * (1 / FFT_SIZE)
        polarity = POLARITIES[symbol % SCRAMBLER_PERIOD]
        for i in range(PILOTS):
            bins[PILOT_BINS[i]] = (PILOT_SIGNS / FFT_SIZE)[i] * polarity
        fft64(bins, samples[GUARD:], INVERSE)
        samples[:GUARD] = samples[-GUARD:]
        samples[0] = samples[0] / 2 + overlap
        overlap = samples[GUARD] / 2
        io.emit(samples)
    return overlap


def modulator(rate: Rate) -> Stage:
    """Bits to the points of the data carriers."""
    return encoder(rate) >> interleaver(rate) >> mapper(rate, _constellation(rate))


@computer
def frame(
    io: Stream[uint8, complex64], rate: Rate, signal_modulator: Stage, data_modulator: Stage
) -> None:
    """Takes what frame_input() makes, and emits frame_samples() samples."""
    seed = io.take()
    length = io.take() | (io.take() << 8)
    symbols = data_symbols(length, rate.data_bits)
    io.emit(_PREAMBLE[:-1])
    overlap = io.run(
        signal_bits(rate.code, length)
        >> signal_modulator
        >> ofdm(first_symbol=0, symbols=1, overlap=_PREAMBLE[-1])
    )
    overlap = io.run(
        data_bits(length)
        >> scrambler(seed)
        >> clear_tail(length)
        >> data_modulator
        >> ofdm(first_symbol=1, symbols=symbols, overlap=overlap)
    )
    io.emit(overlap)


def frame_at(rate: Rate) -> Stage:
    """The computer that sends one frame at that rate."""
    return frame(rate, modulator(RATES[SIGNAL_RATE_NUMBER]), modulator(rate))


def frame_input(psdu: bytes, seed: int) -> np.ndarray:
    """The scrambler's seed, the length as two bytes with the low one first, and the PSDU."""
    return np.frombuffer(bytes([seed]) + len(psdu).to_bytes(2, "little") + bytes(psdu), np.uint8)


def frame_samples(length: int, rate: Rate) -> int:
    """The length of the preamble and the SIGNAL and DATA fields, with the last half sample."""
    return PREAMBLE_SAMPLES + SYMBOL_SAMPLES * (1 + data_symbols(length, rate.data_bits)) + 1
