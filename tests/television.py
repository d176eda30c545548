"""A plain DVB-T modulator, written from EN 300 744, and the channels that tests send it through.

The receiver's other judge is gr-dtv. This one adds hierarchical modes, and needs no outside tool.
"""

from functools import cache

import numpy as np
import scipy.fft

from support import as_complex, complex_noise
from widelane.dvbt import Receiver
from widelane.dvbt.standard.frame import GUARDS, MODES, frame_of
from widelane.dvbt.standard.parameters import ALPHAS, CODE_RATES, CONSTELLATIONS
from widelane.fec import ConvolutionalCode, ConvolutionalEncoder, Scrambler

RATE_HZ = 64e6 / 7


def random_packets(count, seed=0):
    """Packets that carry their number in bytes 4 to 7."""
    packets = np.random.default_rng(seed).integers(0, 256, (count, 188), np.uint8)
    packets[:, 0], packets[:, 1] = 0x47, packets[:, 1] & 0x7F
    packets[:, 4:8] = np.arange(count, dtype=">u4").view(np.uint8).reshape(-1, 4)
    return packets


@cache
def _products():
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
    rest = np.pad(packets, [(0, 0), (0, 16)])
    for i in range(188):
        rest[:, i : i + 17] ^= times[:, generator][rest[:, i]]
    return np.hstack([packets, rest[:, 188:]])


def interleave(words):
    flat = words.ravel()
    source = np.arange(len(flat)) - np.arange(len(flat)) % 12 * 204
    earlier = np.random.default_rng(1).integers(0, 256, 11 * 204, np.uint8)
    return np.concatenate([flat, earlier])[source]


def outer_code(packets):
    return reed_solomon(
        Scrambler("dvb-ts", packing="packed").process(packets.ravel()).reshape(-1, 188)
    )


def tps_signs(p, frame, cell_id):
    def field(value, width):
        return f"{value:0{width}b}"

    s = ["0011010111101110", "1100101000010001"][frame % 2] + field(
        23 if cell_id is None else 31, 6
    )
    s += (
        field(frame % 4, 2)
        + field(CONSTELLATIONS.index(p.constellation), 2)
        + field(ALPHAS.index(p.hierarchy), 3)
    )
    s += field(CODE_RATES.index(p.code_rate), 3) + field(
        CODE_RATES.index(p.lp_code_rate or "1/2"), 3
    )
    s += field(list(GUARDS).index(p.guard), 2) + field(p.mode == "8k", 2)
    s += field((cell_id or 0) >> 8 * (1 - frame % 2) & 255, 8) + "000000"
    rest = int(s, 2) << 14
    for bit in range(66, 13, -1):
        rest ^= (rest >> bit & 1) * 0b100001101110111 << bit - 14
    return np.cumprod([1 - 2 * int(bit) for bit in "0" + s + field(rest, 14)])


def modulate(p, symbols, *, seed=0, cell_id=None, packets=None, announce=None):
    """The signal at a power of one, and the packets of each stream.

    The last superframe's TPS names the parameters `announce`, if they are given.
    """
    frame, v = frame_of(p.mode), p.cell_bits
    streams = (
        [(p.code_rate, 0, 2), (p.lp_code_rate, 2, v - 2)] if p.hierarchy else [(p.code_rate, 0, v)]
    )
    lanes, sent = np.empty((v, symbols * frame.cells), np.uint8), []
    for rate, first, width in streams:
        count = (
            int(lanes.shape[1] * width * ConvolutionalCode.preset(f"dvbt-{rate}").rate) // 1632 + 1
        )
        sent.append(random_packets(count, seed + first) if packets is None else packets[:count])
        coded = ConvolutionalEncoder(f"dvbt-{rate}", input_type="packed").process(
            interleave(outer_code(sent[-1]))
        )
        for i in range(width):
            lanes[first + i // (width // 2) + 2 * (i % (width // 2))] = coded[i::width][
                : lanes.shape[1]
            ]
    y = [
        np.roll(lane.reshape(-1, 126), -shift, axis=1).ravel()
        for lane, shift in zip(lanes, (0, 63, 105, 42, 21, 84))
    ]
    inward = np.array({2: [0], 4: [2, 0], 6: [6, 4, 0, 2]}[v]) + max(p.hierarchy, 1)
    axes = [
        (1 - 2.0 * y[a]) * inward[sum(bit << i for i, bit in enumerate(y[a + 2 :: 2][::-1]))]
        for a in (0, 1)
    ]
    words = ((axes[0] + 1j * axes[1]) / np.sqrt(2 * np.mean(inward**2))).reshape(symbols, -1)

    cells = np.empty_like(words)
    cells[0::2, frame.symbol_permutation] = words[0::2]
    cells[1::2] = words[1::2][:, frame.symbol_permutation]
    carriers = np.tile(frame.pilot_values.astype(np.complex64), (symbols, 1))
    for phase in range(4):
        carriers[phase::4, frame.is_data[phase]] = cells[phase::4]
    named = [
        announce if announce and 68 * n >= symbols - 272 else p for n in range(symbols // 68 + 1)
    ]
    signs = np.concatenate([tps_signs(each, n, cell_id) for n, each in enumerate(named)])
    carriers[:, frame.tps] *= 0.75 * signs[:symbols, None]
    bins = np.zeros((symbols, frame.size), np.complex64)
    bins[:, np.arange(frame.carriers) - frame.carriers // 2] = carriers
    useful = scipy.fft.ifft(bins)
    signal = np.hstack([useful[:, -frame.size // GUARDS[p.guard] :], useful]).ravel()
    return signal / np.float32(np.sqrt(np.mean(np.abs(signal) ** 2))), sent


def symbol_samples(p):
    return MODES[p.mode] + MODES[p.mode] // GUARDS[p.guard]


def resampled(signal, ratio):
    """Band-limited, at `ratio` times the rate to within 1 ppm or so."""
    old = scipy.fft.next_fast_len(len(signal) + 4096)
    new = round(old * ratio)
    spectrum, out, half = (
        scipy.fft.fft(signal, old),
        np.zeros(new, np.complex64),
        min(old, new) // 2,
    )
    out[:half], out[-half:] = spectrum[:half], spectrum[-half:]
    return scipy.fft.ifft(out)[: round(len(signal) * ratio)] * np.float32(new / old)


def _phasors(cycles):
    angle = (cycles - np.rint(cycles)).astype(np.float32) * np.float32(2 * np.pi)
    return as_complex(np.stack([np.cos(angle), np.sin(angle)], axis=-1))


def turned(signal, offset_hz, rate_hz=RATE_HZ):
    return signal * _phasors(offset_hz / rate_hz * np.arange(len(signal)))


def with_paths(signal, paths):
    """Each path is a complex gain and a delay in seconds. The power stays one."""
    size = scipy.fft.next_fast_len(len(signal) + 4096)
    frequencies = scipy.fft.fftfreq(size, 1 / RATE_HZ)
    response = sum(gain * _phasors(-delay_s * frequencies) for gain, delay_s in paths)
    out = scipy.fft.ifft(scipy.fft.fft(signal, size) * response)[: len(signal)].astype(np.complex64)
    return out / np.float32(np.sqrt(np.mean(np.abs(out) ** 2)))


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
    receiver = Receiver(rate_hz=rate_hz, device=device, **settings)
    results = [*map(receiver.process, pieces), receiver.flush()]
    return np.concatenate([packets for packets, _ in results]), [
        s for _, each in results for s in each
    ]


def numbers(packets, sent):
    """Of the packets that are not flagged, each of which must be exactly one that was sent."""
    clean = packets[packets[:, 1] < 0x80]
    found = clean[:, 4:8].copy().view(">u4").ravel().astype(int)
    assert found.max(initial=0) < len(sent) and np.array_equal(clean, sent[found])
    return found


def assert_whole(packets, sent, *, first=0, missing=14):
    """No packet is bad, and all arrive from `first` or before until the interleaver's last."""
    found = numbers(packets, sent)
    assert len(found) == len(packets) > 0 and np.all(np.diff(found) == 1)
    assert found[0] <= first and found[-1] >= len(sent) - 1 - missing
