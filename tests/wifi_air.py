"""What the Wi-Fi tests share: frames, noise, and an 802.11n modulator in plain NumPy.

The modulator uses none of the receiver's 802.11n tables.
"""

import numpy as np

from support import complex_noise
from widelane.wifi import Transmitter
from widelane.wifi.capture import with_fcs
from widelane.wifi.standard import LONG, POLARITIES, SHORT

RMS = 52**0.5 / 64
# For each MCS, the bits on a carrier and the puncturing.
SCHEMES = [(1, "11"), (2, "11"), (2, "111001"), (4, "11"), (4, "111001")]
SCHEMES += [(6, "1110"), (6, "111001"), (6, "1110011001")]
PILOT_CARRIERS, PILOT_SIGNS = [-21, -7, 7, 21], np.array([1, 1, 1, -1])


def psdus(count, size, seed=0):
    rng = np.random.default_rng(seed)
    return [with_fcs(rng.bytes(size - 4)) for _ in range(count)]


def good(frames):
    return [frame.psdu for frame in frames if frame.fcs_ok]


def air(bursts, snr_db=35, offset_hz=0.0, gap=320):
    """`offset_hz` is for 20 Msps."""
    samples = np.concatenate([np.pad(burst, (gap, 0)) for burst in bursts])
    samples *= np.exp(2j * np.pi * offset_hz / 20e6 * np.arange(len(samples)))
    return samples + np.float32(RMS / 10 ** (snr_db / 20)) * complex_noise(0, len(samples))


def bits_of(value, count):
    return [value >> i & 1 for i in range(count)]


def crc_bits(bits):
    """The register is written as in the standard, with the highest power first."""
    register = [1] * 8
    for bit in bits:
        feedback = register[0] ^ bit
        register = [*register[1:6], register[6] ^ feedback, register[7] ^ feedback, feedback]
    return [1 - bit for bit in register]


def aggregate(frames):
    """An A-MPDU. A frame of no bytes gives the padding that transmitters put between two."""
    parts = []
    for frame in frames:
        field = bits_of(len(frame) << 4, 16)
        delimiter = np.packbits(field + crc_bits(field), bitorder="little").tobytes() + b"N"
        parts.append(delimiter + frame + bytes(-len(frame) % 4))
    return b"".join(parts)


def encoded(bits, kept="11"):
    taps = [1, 0, 1, 1, 0, 1, 1], [1, 1, 1, 1, 0, 0, 1]
    coded = np.ravel([np.convolve(bits, each)[: len(bits)] % 2 for each in taps], "F")
    return coded[np.resize([digit == "1" for digit in kept], len(coded))]


def points(coded, carriers, carrier_bits):
    """Interleaved and mapped, as [symbol, carrier]."""
    count, s = carriers * carrier_bits, max(carrier_bits // 2, 1)
    columns, k = {48: 16, 52: 13}[carriers], np.arange(count)
    i = count // columns * (k % columns) + k // columns
    mixed = np.empty((len(coded) // count, count), int)
    mixed[:, s * (i // s) + (i + count - columns * i // count) % s] = coded.reshape(-1, count)
    gray = mixed.reshape(len(mixed), carriers, -1, s)
    levels = 2 * (np.cumsum(gray, axis=-1) % 2 @ 2 ** np.arange(s)[::-1]) + 1 - 2**s
    power = {1: 1, 2: 2, 4: 10, 6: 42}[carrier_bits]
    return levels @ [1, 1j][: levels.shape[-1]] / power**0.5


def symbols(data, first, guard=16):
    highest, bins = data.shape[1] // 2 + 2, np.zeros((len(data), 64), complex)
    bins[:, [k for k in range(-highest, highest + 1) if k and k not in PILOT_CARRIERS]] = data
    for n, row in enumerate(bins):
        signs = np.roll(PILOT_SIGNS, -n) if highest == 28 else PILOT_SIGNS
        row[PILOT_CARRIERS] = signs * POLARITIES[(first + n) % 127]
    return with_guard(bins, guard)


def with_guard(bins, guard=16):
    samples = np.fft.ifft(np.atleast_2d(bins))
    return np.c_[samples[:, -guard:], samples].ravel()


def ht_frame(psdu, mcs, *, short_guard=False, is_aggregate=False, flags=0):
    """One frame of the mixed format. `flags` sets further bits of HT-SIG."""
    carrier_bits, kept = SCHEMES[mcs]
    symbol_bits = 52 * carrier_bits * len(kept) // (2 * kept.count("1"))
    count = -(-(22 + 8 * len(psdu)) // symbol_bits)
    bits = np.zeros(count * symbol_bits, int)
    bits[16 : 16 + 8 * len(psdu)] = np.unpackbits(bytearray(psdu), bitorder="little")
    bits ^= np.resize(np.roll(POLARITIES < 0, len(psdu)), len(bits))
    bits[16 + 8 * len(psdu) :][:6] = 0

    field = mcs | len(psdu) << 8 | 0b111 << 24 | is_aggregate << 27 | short_guard << 31 | flags
    signal = bits_of(field, 34)
    long = LONG.copy()
    long[[-28, -27, 27, 28]] = 1, 1, -1, -1
    parts = [
        Transmitter().modulate(bytes(min(3 * count + 9, 4095)), 6)[:400],
        symbols(1j * points(encoded(signal + crc_bits(signal) + [0] * 6), 48, 1), 1),
        with_guard(SHORT),
        with_guard(long),
        symbols(points(encoded(bits, kept), 52, carrier_bits), 3, 8 if short_guard else 16),
    ]
    return np.concatenate(parts).astype(np.complex64)


def faded(burst, doppler_cycles, rng):
    """Three Rayleigh paths, 0, 2 and 4 samples late, with 60, 30 and 10% of the mean power.

    Each is a sum of 16 waves from all round. `doppler_cycles` is the highest Doppler, a sample.
    """
    burst = np.pad(burst, (0, 4))
    coarse = np.linspace(0, len(burst), 200)
    total = np.zeros(len(burst), np.complex64)
    for delay, power in ((0, 0.6), (2, 0.3), (4, 0.1)):
        angles, phases = rng.uniform(0, 2 * np.pi, (2, 16, 1))
        waves = np.exp(1j * (2 * np.pi * doppler_cycles * np.cos(angles) * coarse + phases))
        gain = np.interp(np.arange(len(burst)), coarse, waves.sum(axis=0) * (power / 16) ** 0.5)
        total += gain * np.roll(burst, delay)
    return total
