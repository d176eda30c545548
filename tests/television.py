"""A plain DVB-T modulator, written from EN 300 744, and the channels that tests send it through.

The receiver's other judge is gr-dtv. This one adds hierarchical modes, and needs no outside tool.
"""

import importlib.util
import math
import os
import sys
import tempfile
from fractions import Fraction
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import scipy.fft

from support import as_complex, complex_noise
from widelane.dvbt import Receiver
from widelane.dvbt.standard.frame import GUARDS, MODES, frame_of
from widelane.dvbt.standard.parameters import ALPHAS, CODE_RATES, CONSTELLATIONS
from widelane.fec import ConvolutionalCode, ConvolutionalEncoder, Scrambler

RATE_HZ = 64e6 / 7
# Tests usually take enough combinations to meet every value, or every pair of values that interact.
# With this set they take all, and also measure the sensitivities that docs/dvbt.md gives.
FULL_SWEEP = bool(os.environ.get("WIDELANE_DVBT_SWEEP"))


def random_packets(count, seed=0):
    """Packets that carry their number in bytes 4 to 7."""
    packets = np.random.default_rng(seed).integers(0, 256, (count, 188), np.uint8)
    packets[:, 0], packets[:, 1] = 0x47, packets[:, 1] & 0x7F
    packets[:, 4:8] = np.arange(count, dtype=">u4").view(np.uint8).reshape(-1, 4)
    return packets


@cache
def _products():
    """The multiplication table of GF(256)."""
    table, multiple = np.zeros((256, 256), int), np.arange(256)
    for bit in range(8):
        table ^= multiple[:, None] * (np.arange(256) >> bit & 1)
        multiple = multiple << 1 ^ 0x11D * (multiple >> 7)
    return table.astype(np.uint8)


def reed_solomon(packets):
    times, generator, root = _products(), np.ones(1, np.uint8), 1
    for _ in range(16):
        generator = np.pad(generator, (0, 1)) ^ np.pad(times[root, generator], (1, 0))
        root = times[root, 2]
    rest, multiples = np.pad(packets.T, [(0, 16), (0, 0)]), times[generator]
    for i in range(188):
        rest[i : i + 17] ^= multiples.take(rest[i], axis=1)
    return np.hstack([packets, rest[188:].T])


def interleave(words):
    """The outer interleaver, which starts full of random bytes."""
    earlier = np.random.default_rng(1).integers(0, 256, 11 * 204, np.uint8)
    stream = np.concatenate([earlier, words.ravel()])
    out = np.empty(words.size, np.uint8)
    for branch in range(12):
        out[branch::12] = stream[(11 - branch) * 204 :][branch : words.size : 12]
    return out


def outer_code(packets):
    dispersed = Scrambler("dvb-ts", packing="packed").process(packets.ravel())
    return reed_solomon(dispersed.reshape(-1, 188))


def tps_signs(p, frame, cell_id):
    """The sign of the TPS cells in each of a frame's 68 symbols."""
    cell_id_byte = (cell_id or 0) & 255 if frame % 2 else (cell_id or 0) >> 8
    values_and_widths = [
        (23 if cell_id is None else 31, 6),
        (frame % 4, 2),
        (CONSTELLATIONS.index(p.constellation), 2),
        (ALPHAS.index(p.hierarchy), 3),
        (CODE_RATES.index(p.code_rate), 3),
        (CODE_RATES.index(p.lp_code_rate or "1/2"), 3),
        (list(GUARDS).index(p.guard), 2),
        (list(MODES).index(p.mode), 2),
        (cell_id_byte, 8),
        (0, 6),
    ]
    bits = ["0011010111101110", "1100101000010001"][frame % 2]
    bits += "".join(f"{value:0{width}b}" for value, width in values_and_widths)
    parity = int(bits, 2) << 14
    for bit in range(66, 13, -1):
        if parity >> bit & 1:
            parity ^= 0b100001101110111 << bit - 14
    return np.cumprod([1 - 2 * int(bit) for bit in f"0{bits}{parity:014b}"])


def _cell_bits(p, cells, seed, packets, skipped):
    """[bit of the cell, cell] after the bit interleaver, and the packets of each stream."""
    streams = [(p.code_rate, 0, p.cell_bits)]
    if p.hierarchy:
        streams = [(p.code_rate, 0, 2), (p.lp_code_rate, 2, p.cell_bits - 2)]
    lanes, sent = np.empty((p.cell_bits, cells), np.uint8), []
    for rate, first, width in streams:
        count = int(cells * width * ConvolutionalCode.preset(f"dvbt-{rate}").rate) // 1632 + 1
        count += skipped
        sent.append(random_packets(count, seed + first) if packets is None else packets[:count])
        encoder = ConvolutionalEncoder(f"dvbt-{rate}", input_type="packed")
        coded = encoder.process(interleave(outer_code(sent[-1]))[204 * skipped :])
        for i in range(width):
            lanes[first + i // (width // 2) + 2 * (i % (width // 2))] = coded[i::width][:cells]
    for lane, shift in zip(lanes, (0, 63, 105, 42, 21, 84)):
        lane[:] = np.roll(lane.reshape(-1, 126), -shift, axis=1).ravel()
    return lanes, sent


def _constellation(p):
    """The point for each word, whose bit i is the standard's y(i)."""
    y = [np.arange(1 << p.cell_bits) >> i & 1 for i in range(p.cell_bits)]
    levels = np.array({2: [0], 4: [2, 0], 6: [6, 4, 0, 2]}[p.cell_bits]) + max(p.hierarchy, 1)
    real, imaginary = (
        (1 - 2 * y[axis]) * levels[sum(bit << i for i, bit in enumerate(y[axis + 2 :: 2][::-1]))]
        for axis in (0, 1)
    )
    return ((real + 1j * imaginary) / np.sqrt(2 * np.mean(levels**2))).astype(np.complex64)


def modulate(p, symbols, *, seed=0, cell_id=None, packets=None, announce=None, skipped=0):
    """The signal at a power of one, and the packets of each stream.

    The last superframe's TPS names the parameters `announce`, if they are given. The signal
    goes on from one that has sent `skipped` of the packets.
    """
    frame = frame_of(p.mode)
    lanes, sent = _cell_bits(p, symbols * frame.cells, seed, packets, skipped)
    words = sum(lane << i for i, lane in enumerate(lanes)).reshape(symbols, -1)
    interleaved = np.empty_like(words)
    interleaved[0::2, frame.symbol_permutation] = words[0::2]
    interleaved[1::2] = words[1::2][:, frame.symbol_permutation]

    # A cell is an index into the points, which are followed by those of the pilots and of TPS.
    points = np.r_[_constellation(p), 4 / 3, -4 / 3, 1, -1].astype(np.complex64)
    pilots = np.where(frame.pilot_values > 0, len(points) - 4, len(points) - 3).astype(np.uint8)
    cells = np.tile(pilots, (symbols, 1))
    for phase in range(4):
        cells[phase::4, frame.is_data[phase]] = interleaved[phase::4]
    named = [
        announce if announce and 68 * n >= symbols - 272 else p for n in range(symbols // 68 + 1)
    ]
    signs = np.concatenate([tps_signs(each, n, cell_id) for n, each in enumerate(named)])
    is_positive = signs[:symbols, None] * frame.pilot_values[frame.tps] > 0
    cells[:, frame.tps] = np.where(is_positive, len(points) - 2, len(points) - 1)

    bins, half = np.zeros((symbols, frame.size), np.complex64), frame.carriers // 2
    bins[:, -half:], bins[:, : half + 1] = points[cells[:, :half]], points[cells[:, half:]]
    useful = scipy.fft.ifft(bins, overwrite_x=True)
    signal = np.hstack([useful[:, -frame.size // GUARDS[p.guard] :], useful]).ravel()
    return _at_unit_power(signal), sent


@lru_cache(4)
def clean(parameters, symbols=144, seed=0):
    """A signal without hierarchy, and its packets. Tests share it, so it is read-only."""
    signal, (sent,) = modulate(parameters, symbols, seed=seed)
    signal.flags.writeable = False
    return signal, sent


def _at_unit_power(signal):
    signal *= np.float32(1 / np.sqrt(2 * np.mean(np.square(signal.view(np.float32)))))
    return signal


@cache
def _reference_tool(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    tool = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(tool)
    return tool


def gr_dtv(data, packets, p, cell_id=None):
    """Modulate packets with gr-dtv, through the tool that comes with the outside `data`."""
    tool = _reference_tool(data.parent.parent / "tools" / "dvbt_reference.py")
    profile = tool.Profile(p.mode, p.constellation, p.code_rate, p.guard, cell_id)
    with tempfile.TemporaryDirectory() as folder:
        stream, samples = Path(folder, "sent.ts"), Path(folder, "sent.cf32")
        stream.write_bytes(bytes(packets))
        tool.modulate(stream, samples, profile)
        return _at_unit_power(np.fromfile(samples, np.complex64))


def symbol_samples(p):
    return MODES[p.mode] + MODES[p.mode] // GUARDS[p.guard]


def resampled(signal, ratio):
    """Band-limited, at `ratio` times the rate to within 1 ppm or so.

    It is several times as fast if the ratio is a fraction with small prime factors.
    """
    fraction = Fraction(ratio).limit_denominator(10_000)
    unit = fraction.denominator if math.isclose(fraction, ratio, rel_tol=1e-12) else 1
    old = unit * scipy.fft.next_fast_len(math.ceil((len(signal) + 4096) / unit))
    new = round(old * ratio)
    spectrum, half = scipy.fft.fft(signal, old), min(old, new) // 2
    out = np.zeros(new, np.complex64)
    out[:half], out[-half:] = spectrum[:half], spectrum[-half:]
    out = scipy.fft.ifft(out, overwrite_x=True)
    return out[: round(len(signal) * ratio)] * np.float32(new / old)


def _phasors(cycles):
    angle = (cycles - np.rint(cycles)).astype(np.float32) * np.float32(2 * np.pi)
    return as_complex(np.stack([np.cos(angle), np.sin(angle)], axis=-1))


def _ramp_factors(cycles_per_step, count):
    """Two short arrays whose outer product, flattened, starts with a tone of `count` values."""
    row = 1024
    coarse = _phasors(cycles_per_step * np.arange(0, count, row))
    return coarse, _phasors(cycles_per_step * np.arange(row))


def turned(signal, offset_hz, rate_hz=RATE_HZ):
    tone = np.outer(*_ramp_factors(offset_hz / rate_hz, len(signal))).ravel()
    return signal * tone[: len(signal)]


def with_paths(signal, paths):
    """Each path is a complex gain and a delay in seconds. The power stays one."""
    size = scipy.fft.next_fast_len(len(signal) + 4096)
    gains, delays_s = map(np.array, zip(*paths))
    cycles_per_bin = -delays_s * RATE_HZ / size
    coarse, fine = map(np.array, zip(*(_ramp_factors(each, size) for each in cycles_per_bin)))
    at_lowest_bin = (gains * _phasors(-(size // 2) * cycles_per_bin)).astype(np.complex64)
    response = scipy.fft.ifftshift(((coarse.T * at_lowest_bin) @ fine).ravel()[:size])
    out = scipy.fft.ifft(scipy.fft.fft(signal, size) * response, overwrite_x=True)
    return _at_unit_power(out[: len(signal)].astype(np.complex64))


def moving(signal, doppler_hz, seed=0):
    """Through COST 207's typical urban channel TU6, each of whose paths has Jakes's spectrum."""
    rng, out = np.random.default_rng(seed), np.zeros_like(signal)
    knots = np.arange(0, len(signal) + 64, 64) / RATE_HZ
    for delay_us, level_db in zip((0, 0.2, 0.5, 1.6, 2.3, 5), (-3, 0, -2, -6, -8, -10)):
        angles, phases = rng.uniform(0, 2 * np.pi, (2, 32, 1))
        gains = np.exp(1j * (2 * np.pi * doppler_hz * np.cos(angles) * knots + phases)).sum(axis=0)
        gains = (10 ** (level_db / 20) * gains).astype(np.complex64).repeat(64)[: len(signal)]
        out += gains * with_paths(signal, [(1, delay_us * 1e-6)])
    return _at_unit_power(out)


@cache
def _noise(bits):
    return complex_noise(0, 1 << bits)


def noisy(signal, cn_db, rate_hz=RATE_HZ, bandwidth_hz=8e6):
    """For a carrier power of one, with the noise counted over the carriers in use."""
    variance = 10 ** (-cn_db / 10) * rate_hz / (bandwidth_hz * 8 / 7 * 1705 / 2048)
    noise = _noise(len(signal).bit_length())[: len(signal)]
    return signal + np.float32(np.sqrt(variance)) * noise


def placed(signal, bandwidth_hz, rate_hz, offset_hz):
    """As a channel of that width, that far from the centre of the samples."""
    return turned(resampled(signal, rate_hz / (bandwidth_hz * 8 / 7)), offset_hz, rate_hz)


def with_bursts(signal, length_s, every_s, level_db, rate_hz=RATE_HZ):
    """Bursts of white noise, at that level over a power of one."""
    out, count = signal.copy(), max(round(length_s * rate_hz), 1)
    for start in range(5000, len(out) - count, round(every_s * rate_hz)):
        out[start : start + count] += 10 ** (level_db / 20) * complex_noise(start, count)
    return out


def receive(*pieces, rate_hz=RATE_HZ, device="cpu", **settings):
    """The packets and the statuses of a receiver that is given all the pieces."""
    receiver = Receiver(rate_hz=rate_hz, device=device, **settings)
    packets, statuses = zip(*map(receiver.process, pieces), receiver.flush())
    return np.concatenate(packets), [status for each in statuses for status in each]


def numbers(packets, sent):
    """Of the packets that are not flagged, each of which must be exactly one that was sent."""
    good = packets[packets[:, 1] < 0x80]
    found = good[:, 4:8].copy().view(">u4").ravel().astype(int)
    assert found.max(initial=0) < len(sent) and np.array_equal(good, sent[found])
    return found


def assert_whole(packets, sent, *, first=0, missing=14):
    """No packet is bad, and all arrive from `first` or before until the interleaver's last."""
    found = numbers(packets, sent)
    assert len(found) == len(packets) > 0 and np.all(np.diff(found) == 1)
    assert found[0] <= first and found[-1] >= len(sent) - 1 - missing
