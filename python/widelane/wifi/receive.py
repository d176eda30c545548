"""The receiver as a stream program: detect, estimate the channel, decode the header and payload."""

import cmath
import math

import numpy as np

from widelane.stream import (
    Stream,
    array,
    bit,
    complex64,
    computer,
    float32,
    repeat,
    transformer,
    uint8,
)
from widelane.wifi.shared import MOST_STEPS, dot_64, fft64, viterbi, viterbi_24
from widelane.wifi.standard import (
    DATA_BINS,
    LONG,
    MOST_BYTES,
    PILOT_CARRIERS,
    PILOT_SIGNS,
    POLARITIES,
    RATES,
    SERVICE_BITS,
    TAIL_BITS,
)
from widelane.wifi.synchronise import HALF_INDEX, START, SYMBOL, power, ramp, synchronise, turned

_ERASED = 6 * 64  # after a plane of 64 bins for each of a carrier's bits
_WIDEST = 2 * RATES[-1].data_bits
# Loop gains for each symbol: of the phase that all carriers share, and of its slope across them.
_PHASE_GAINS, _SLOPE_GAINS = (0.6, 0.08), (0.15, 0.01)
_PILOT_BINS = PILOT_CARRIERS % 64


def _sources() -> np.ndarray:
    """For each rate, where in the planes each of the encoder's outputs is."""
    table = np.full((len(RATES), _WIDEST), _ERASED, np.uint16)
    for row, rate in zip(table, RATES):
        carrier, place = np.divmod(rate.places, rate.carrier_bits)
        axis, level = np.divmod(place, max(rate.carrier_bits // 2, 1))
        row[rate.sent] = 64 * (2 * level + axis) + DATA_BINS[carrier]
    return table.ravel()


_SOURCES = _sources()
_DATA_BITS = [rate.data_bits for rate in RATES]
_RATE_OF_CODE = [next((i for i, r in enumerate(RATES) if r.code == c), -1) for c in range(16)]
# Soft values for each unit of distance from a boundary, so that few of them saturate.
_SOFT_UNITS = [{1: 24.0, 2: 24.0, 4: 16.0, 6: 14.0}[rate.carrier_bits] for rate in RATES]
_SCALES = array(float32, [soft / rate.unit for soft, rate in zip(_SOFT_UNITS, RATES)])
_MIDDLES = array(
    float32, [soft * max(rate.carrier_bits - 2, 0) for soft, rate in zip(_SOFT_UNITS, RATES)]
)
_HALF_LONG = array(float32, LONG.real / 2)


@computer
def detect(io: Stream[complex64, None]) -> tuple[int, float32, complex64]:
    """The frame's first sample, its carrier offset in radians a sample, and the DC offset."""
    while True:
        tag = io.take().real
        if tag == START:
            values = io.takes(4)
            return int(values[0].real) * HALF_INDEX + int(values[1].real), values[2].real, values[3]
        if tag == SYMBOL:
            io.takes(64)


def _spectrum(
    samples: array[complex64, 64], dc: complex64, untwist: array[complex64, 64]
) -> array[complex64, 64]:
    for i in range(64):
        samples[i] = (samples[i] - dc) * untwist[i]
    fft64(samples, samples, -1)
    return samples


@computer
def estimate_channel(
    io: Stream[complex64, None], offset: float32, dc: complex64
) -> tuple[array[complex64, 64], array[complex64, 64], float32]:
    """What takes the offset out of a symbol and scales it; the response, whose mean power is then
    1; and the ratio of signal to noise over the 20 MHz."""
    untwist, response, noise = array(complex64, 64), array(complex64, 64), array(complex64, 64)
    ramp(1, turned(-offset), untwist)
    first, second = (
        _spectrum(io.takes(65)[1:], dc, untwist),
        _spectrum(io.takes(65)[1:], dc, untwist),
    )
    back = turned(-64 * offset)
    for i in range(64):
        response[i] = (first[i] + second[i] * back) * _HALF_LONG[i]
        noise[i] = (first[i] - second[i] * back) * _HALF_LONG[i]
    total, wrong = dot_64(response, response).real + 1e-30, dot_64(noise, noise).real
    gain = math.sqrt(52 / total)
    for i in range(64):
        response[i] *= gain
        untwist[i] *= gain
    return untwist, response, max(total - wrong, 0) / (2 * wrong + 1e-10 * total) * (52 / 64)


@computer
def invert_channel(
    io: Stream[complex64, float32],
    offset: float32,
    dc: complex64,
    untwist: array[complex64, 64],
    response: array[complex64, 64],
    loops: array[float32, 4],
    rate: int,
    first: int,
    count: int,
) -> tuple[bool, array[float32, 4], array[float32, 48]]:
    """Symbols to soft bits, de-interleaved and depunctured. Stops early, with False, if another
    frame starts. `loops` has the phase and the slope, and how much each grows in a symbol. The
    last result is the latest symbol as BPSK, which is how the header is read."""
    weights, planes, turns = array(float32, 64), array(float32, _ERASED + 1), array(complex64, 64)
    slope_weight = 1e-9
    for i in range(64):
        weights[i] = power(response[i]) * _MIDDLES[rate]
    for i in range(4):
        slope_weight += power(response[_PILOT_BINS[i]]) * (PILOT_CARRIERS**2)[i]
    phase, phase_step, slope, slope_step = loops[0], loops[1], loops[2], loops[3]
    scale, header = _SCALES[rate], array(float32, 48)
    for symbol in range(first, first + count):
        if io.take().real != SYMBOL:
            return False, loops, header
        values = _spectrum(io.takes(64), dc, untwist)
        phase, slope = phase + phase_step, slope + slope_step
        ramp(turned(32 * slope - phase), turned(-slope), turns)
        for i in range(32):
            values[i] *= response[i].conjugate() * turns[i + 32]
            values[i + 32] *= response[i + 32].conjugate() * turns[i]

        common, tilt = 0j, 0j
        for i in range(4):
            pilot = values[_PILOT_BINS[i]] * (PILOT_SIGNS[i] * POLARITIES[symbol % 127])
            common, tilt = common + pilot, tilt + pilot * PILOT_CARRIERS[i]
        error = cmath.phase(common)
        slope_error = min(
            max((tilt * common.conjugate()).imag / (abs(common) * slope_weight + 1e-20), -0.05),
            0.05,
        )
        phase, phase_step = phase + _PHASE_GAINS[0] * error, phase_step + _PHASE_GAINS[1] * error
        phase -= 2 * math.pi * round(phase / (2 * math.pi))
        slope, slope_step = (
            slope + _SLOPE_GAINS[0] * slope_error,
            slope_step + _SLOPE_GAINS[1] * slope_error,
        )

        turn = turned(-_PHASE_GAINS[0] * error) * scale
        for i in range(64):
            value = values[i] * turn
            planes[i], planes[64 + i] = value.real, value.imag
        if rate >= 4:
            for i in range(64):
                for axis in range(0, 128, 64):
                    inner = weights[i] - abs(planes[axis + i])
                    planes[128 + axis + i], planes[256 + axis + i] = (
                        inner,
                        weights[i] / 2 - abs(inner),
                    )
        for i in range(rate * _WIDEST, rate * _WIDEST + 2 * _DATA_BITS[rate]):
            io.emit(planes[_SOURCES[i]])
    for i in range(48):
        header[i] = planes[_SOURCES[i]]
    return True, array(float32, [phase, phase_step, slope, slope_step]), header


@transformer
def discard(io: Stream[float32, None]) -> None:
    while True:
        io.take()


def decode_header(soft: array[float32, 48]) -> tuple[int, int]:
    """The rate's number and the length, which is 0 if the header is bad."""
    bits, field, parity = array(bit, 24), 0, 0
    viterbi_24(soft, 24, 1, bits)
    for i in range(18):
        field, parity = field | bits[i] << i, parity ^ bits[i]
    rate = _RATE_OF_CODE[field & 15]
    return rate, 0 if parity or rate < 0 else field >> 5 & 0xFFF


def _crc_table() -> np.ndarray:
    table = np.arange(256)
    for _ in range(8):
        table = table >> 1 ^ 0xEDB88320 * (table & 1)
    return table


_CRC_TABLE, _CRC_RESIDUE = _crc_table(), 0xDEBB20E3


def _descramble(bits: array[bit, MOST_STEPS], length: int, psdu: array[uint8, MOST_BYTES]) -> bool:
    """Whether the checksum holds. The service field starts with zeros, so shows the sequence."""
    sequence = array(bit, 127 + 8)
    sequence[:7] = bits[:7]
    for i in range(7, 127 + 8):
        sequence[i] = sequence[i - 7] ^ sequence[i - 4]
    crc, at = 0xFFFFFFFF, SERVICE_BITS
    for n in range(length):
        own, mask, byte = (
            bits[SERVICE_BITS + 8 * n : SERVICE_BITS + 8 * n + 8],
            sequence[at : at + 8],
            0,
        )
        for i in range(8):
            byte |= (own[i] ^ mask[i]) << i
        psdu[n], crc = byte, crc >> 8 ^ _CRC_TABLE[(crc ^ byte) & 0xFF]
        at = at + 8 - 127 if at + 8 >= 127 else at + 8
    return length > 4 and crc == _CRC_RESIDUE


@transformer
def decode_payload(io: Stream[float32, uint8], length: int, steps: int) -> None:
    """Emits the PSDU, and then whether its checksum holds."""
    soft = array(float32, 2 * MOST_STEPS)
    for i in range(2 * steps):
        soft[i] = io.take()
    bits, psdu, is_good = array(bit, MOST_STEPS), array(uint8, MOST_BYTES), 0
    for attempt in range(2):  # some transmitters scramble the tail, so that it ends in any state
        viterbi(
            soft, steps if attempt else SERVICE_BITS + 8 * length + TAIL_BITS, not attempt, bits
        )
        is_good = _descramble(bits, length, psdu)
        if is_good:
            break
    for i in range(length):
        io.emit(psdu[i])
    io.emit(is_good)
    while True:
        io.take()


@computer
def packet(io: Stream[complex64, uint8]) -> tuple[int, int, int, float32, float32]:
    """The first sample, the rate's number, the length or 0 if there is no PSDU, the ratio of signal
    to noise, and the carrier's offset in radians a sample."""
    start, offset, dc = io.run(detect())
    untwist, response, snr = io.run(estimate_channel(offset, dc))
    loops = array(float32, [64 * offset, 80 * offset, 0, 0])
    is_whole, loops, soft = io.run(
        invert_channel(offset, dc, untwist, response, loops, 0, 0, 1) >> discard()
    )
    rate, length = decode_header(soft)
    if is_whole and length:
        count = (SERVICE_BITS + 8 * length + TAIL_BITS - 1) // _DATA_BITS[rate] + 1
        is_whole, loops, soft = io.run(
            invert_channel(offset, dc, untwist, response, loops, rate, 1, count)
            >> decode_payload(length, count * _DATA_BITS[rate])
        )
    return start, rate, length * is_whole, snr, offset


receiver = synchronise() >> repeat(packet())
