"""The DVB-T receiver through channels, gaps and changes, on signals from the tests' modulator."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from support import as_pairs, complex_noise
from television import (
    FULL_SWEEP,
    RATE_HZ,
    assert_whole,
    clean,
    modulate,
    noisy,
    numbers,
    receive,
    resampled,
    symbol_samples,
    turned,
    with_paths,
)
from trellis import chunks
from widelane import InputError
from widelane.dvbt import Parameters, Receiver

GUARDS = ["1/32", "1/16", "1/8", "1/4"]
SMALL = Parameters("2k", "1/8", "16qam", "3/4")
ONE_FRAME = 76  # symbols that hold a whole TPS frame, since the signals start with one


def test_an_ideal_signal_arrives_from_its_first_packet(device):
    signal, (sent,) = modulate(SMALL, 272, cell_id=0x12AB)
    packets, statuses = receive(signal, device=device)
    assert_whole(packets, sent, missing=12)
    last = statuses[-1]
    assert (last.signal.parameters, last.signal.cell_id, last.signal.bandwidth_hz) == (
        SMALL,
        0x12AB,
        8e6,
    )
    assert last.signal.mer_db > 48 and last.decoder.packets == len(packets)
    assert (last.decoder.lost, last.signal.other_channels) == (0, ())


@pytest.mark.parametrize("constellation", ["16qam", "64qam"])
@pytest.mark.parametrize(("mode", "alpha"), [("2k", 1), ("8k", 2), ("2k", 4)])
def test_both_streams_of_a_hierarchy(device, constellation, mode, alpha):
    parameters = Parameters(mode, "1/16", constellation, "1/2", alpha, "5/6")
    signal, sent = modulate(parameters, ONE_FRAME)
    for stream, cn_db, expected in (("hp", 13, sent[0]), ("lp", 28, sent[1])):
        packets, statuses = receive(noisy(signal, cn_db), stream=stream, device=device)
        assert_whole(packets, expected)
        assert statuses[-1].signal.parameters == parameters


def test_a_plain_signal_has_no_second_stream(caplog):
    assert len(receive(clean(SMALL)[0], stream="lp")[0]) == 0
    assert caplog.text.count("not hierarchical") == 1


@pytest.mark.parametrize(
    ("mode", "bandwidth_hz", "rate_hz", "offset_hz"),
    [
        ("8k", 8e6, 10e6, -200e3),
        ("2k", 8e6, 8e6, 0),
        ("8k", 7e6, 20e6, 166_667),
        ("2k", 6e6, 10e6, 200e3),
        ("8k", 5e6, 6.25e6, -200e3),
        ("8k", 8e6, 61.44e6, 1e3),
        ("2k", 2e6, 10e6, -30e3),
        ("2k", 1e6, 2.4e6, 25e3),
        ("2k", 333e3, 1e6, -10e3),
        ("2k", 150e3, 2.048e6, 3e3),
    ],
)
def test_any_channel_at_any_rate(device, mode, bandwidth_hz, rate_hz, offset_hz):
    signal, sent = clean(replace(SMALL, mode=mode), ONE_FRAME)
    samples = turned(
        resampled(noisy(signal, 20), rate_hz / (bandwidth_hz * 8 / 7)), offset_hz, rate_hz
    )
    packets, statuses = receive(samples, rate_hz=rate_hz, device=device)
    assert_whole(packets, sent)
    assert statuses[-1].signal.bandwidth_hz == bandwidth_hz
    assert statuses[-1].signal.offset_hz == pytest.approx(offset_hz, abs=2)


@pytest.mark.parametrize("mode", ["2k", "8k"])
@pytest.mark.parametrize("offset_hz", [0, 123_456])
def test_dc_inversion_integers_and_any_level(device, mode, offset_hz):
    signal, sent = clean(Parameters(mode, "1/4", "64qam", "3/4"), ONE_FRAME)
    samples = turned(noisy(signal, 23), offset_hz).conj() + np.complex64(2 - 1j)
    damaged = samples * np.float32(1e9)
    damaged[::100_003] = np.nan
    for row in (as_pairs(100 * samples), samples * np.float32(1e-9), damaged):
        packets, statuses = receive(row, device=device)
        assert_whole(packets, sent)
        assert statuses[-1].signal.inverted
        assert statuses[-1].signal.offset_hz == pytest.approx(-offset_hz, abs=2)


def doppler_echo(signal, delay_s):
    echo = turned(with_paths(signal, [(1, delay_s)]), 20)
    return (signal + echo / 2) / np.float32(np.sqrt(1.25))


def beside_a_stronger_multiplex(signal):
    """At 20 Msps. The other one is the same signal, a part of a symbol over half its length on."""
    wide = resampled(signal, 20e6 / RATE_HZ)
    return wide + 10 * turned(np.roll(wide, len(wide) // 2 + 6000), 8e6, 20e6)


def with_tone(signal, offset_hz):
    return signal + turned(np.full_like(signal, 0.1**0.5), offset_hz)


FAST_CLOCK = 9801 / 9800  # 102 ppm, as a fraction that is quick to resample by
CHANNELS = {
    "+200 kHz, +102 ppm": lambda x, _: turned(resampled(x, FAST_CLOCK), 200e3),
    "-200 kHz, +102 ppm": lambda x, _: turned(resampled(x, FAST_CLOCK), -200e3),
    "+200 kHz, -102 ppm": lambda x, _: turned(resampled(x, 1 / FAST_CLOCK), 200e3),
    "-200 kHz, -102 ppm": lambda x, _: turned(resampled(x, 1 / FAST_CLOCK), -200e3),
    "0 dB echo at 1.95 us": lambda x, _: with_paths(x, [(1, 0), (1, 1.95e-6)]),
    "tone on a carrier": lambda x, _: with_tone(x, 1e6),
    "tone on a pilot": lambda x, _: with_tone(x, 48 * RATE_HZ / 8192),
    "tone between": lambda x, _: with_tone(x, -1233.5 * RATE_HZ / 8192),
    "adjacent": lambda x, _: beside_a_stronger_multiplex(x),
}
CHANNELS_THAT_FILL_THE_GUARD = {
    "0 dB echo late": lambda x, guard_s: with_paths(x, [(1, 0), (1, 0.9 * guard_s)]),
    "weak echo late": lambda x, guard_s: with_paths(x, [(1, 0), (0.2j, 0.9 * guard_s)]),
    "weak echo early": lambda x, guard_s: with_paths(x, [(0.2, 0), (1, 0.9 * guard_s)]),
    "Doppler": lambda x, guard_s: doppler_echo(x, guard_s / 2),
}


def guards_and_channels():
    """Each channel takes one guard in turn, or the shortest and the longest if that matters."""
    for index, guard in enumerate(GUARDS):
        for channel in list(CHANNELS) if FULL_SWEEP else list(CHANNELS)[index :: len(GUARDS)]:
            yield guard, channel
        if FULL_SWEEP or guard in ("1/32", "1/4"):
            for channel in CHANNELS_THAT_FILL_THE_GUARD:
                yield guard, channel


@pytest.mark.parametrize(("guard", "channel"), list(guards_and_channels()))
def test_64qam_at_24_db(device, guard, channel):
    parameters = Parameters("8k", guard, "64qam", "2/3")
    signal, sent = clean(parameters, 272 if FULL_SWEEP else 170)  # more than the first batch
    guard_s = (symbol_samples(parameters) - 8192) / RATE_HZ
    signal = (CHANNELS | CHANNELS_THAT_FILL_THE_GUARD)[channel](signal, guard_s)
    rate_hz = 20e6 if channel == "adjacent" else RATE_HZ
    packets, statuses = receive(noisy(signal, 24, rate_hz), rate_hz=rate_hz, device=device)
    worst = max(status.decoder.viterbi_ber or 0 for status in statuses)
    print(f"MER {statuses[-1].signal.mer_db:.1f} dB, BER after Viterbi up to {worst:.1e}")
    assert_whole(packets, sent, first=16, missing=30)


# Each is whole symbols, a share of an FFT window, and samples. These hide the best from the pilots.
GAPS = {
    "a sample": (0, 0, 1),
    "7 samples": (0, 0, 7),
    "a twelfth": (0, 1 / 12, 0),
    "a third": (0, 1 / 3, 1),
    "a symbol": (1, 0, 0),
    "4 symbols": (4, 0, 0),
    "a frame": (68, 0, 0),
    "a superframe": (272, 0, 0),
    "any": None,
}
FILLINGS = ["cut out", "zeros", "noise"]


def gap_cases():
    """Every length and every filling meets both modes, and the guards take turns."""
    for (index, gap), mode in itertools.product(enumerate(GAPS), ["2k", "8k"]):
        turn = index if mode == "2k" else index + 1
        for filling in FILLINGS if FULL_SWEEP else [FILLINGS[turn % 3]]:
            yield mode, GUARDS[index % 4], gap, filling


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "guard", "gap", "filling"), list(gap_cases()))
def test_gaps_of_any_length(device, mode, guard, gap, filling):
    parameters = Parameters(mode, guard, "16qam", "2/3")
    period, size = symbol_samples(parameters), 2048 if mode == "2k" else 8192
    random = np.random.default_rng([list(GAPS).index(gap), FILLINGS.index(filling)])
    symbols, windows, extra = GAPS[gap] or (0, 0, int(random.integers(1, 200 * period)))
    length = symbols * period + int(windows * size) + extra
    at = int(random.integers(150 * period, 170 * period))
    after = 130 if mode == "2k" else 40  # symbols, which is more than one try of the search reads
    signal, sent = clean(parameters, 170 + length // period + after)
    fill = {
        "cut out": lambda: signal[:0],
        "zeros": lambda: np.zeros(length, np.complex64),
        "noise": lambda: complex_noise(1, 3 * length),
    }[filling]()
    samples = noisy(np.concatenate([signal[:at], fill, signal[at + length :]]), 18)
    found = numbers(receive(samples, device=device)[0], sent)
    per_sample = len(sent) / len(signal)
    lost = np.setdiff1d(np.arange(len(sent) - 14), found)
    late = max((lost.max(initial=0) / per_sample - at - length) / period, 0)
    print(f"after {length} samples, good packets return in {late:.0f} symbols")
    assert late < 8 and np.all(np.diff(found) > 0)
    assert lost.min(initial=len(sent)) > (at - 3 * period) * per_sample - 20


@pytest.mark.parametrize(
    "change", [{"code_rate": "7/8"}, {"constellation": "qpsk"}, {"guard": "1/32"}, {"mode": "8k"}]
)
@pytest.mark.parametrize("cut", [272, 300])
def test_a_change_of_parameters(device, change, cut):
    second = replace(SMALL, **change)
    (before, sent_before), (after, sent) = clean(SMALL, cut), clean(second, 200, seed=1)
    packets, statuses = receive(noisy(np.concatenate([before, after]), 20), device=device)
    good = packets[packets[:, 1] < 0x80]
    split = int(np.argmin(np.diff(good[:, 4:8].copy().view(">u4").ravel().astype(int)))) + 1
    assert_whole(good[:split], sent_before, missing=25)
    assert_whole(good[split:], sent, first=len(sent) * 68 // 200)
    assert [statuses[0].signal.parameters, statuses[-1].signal.parameters] == [SMALL, second]


@pytest.mark.slow
@pytest.mark.parametrize("lead", [1000, 100_000, 700_000, 5_000_001])
def test_a_signal_that_starts_late_and_ends_early(device, lead):
    signal, sent = clean(SMALL, 700 if lead > 500_000 else 300)  # the search's hops grow
    samples = noisy(np.pad(signal, (lead, 400_000)), 18)
    packets, statuses = receive(samples, device=device)
    assert_whole(packets[packets[:, 1] < 0x80], sent, first=8, missing=20)
    assert np.sum(packets[:, 1] >= 0x80) < 8 and not statuses[-1].signal.locked


@pytest.mark.slow
def test_drift_and_phase_noise(device):
    signal, sent = clean(Parameters("8k", "1/8", "64qam", "2/3"), 1400)
    wander = np.cumsum(np.random.default_rng(0).normal(0, 0.08, 1500))  # a step each millisecond
    time_s = np.arange(0, len(signal), 64) / RATE_HZ  # 7 µs, in which the phase hardly moves
    phase = np.pi * 60 * time_s**2 + np.interp(time_s, np.arange(1500) / 1000, wander)
    samples = (signal.reshape(-1, 64) * np.exp(1j * phase).astype(np.complex64)[:, None]).ravel()
    assert_whole(receive(noisy(samples, 22), device=device)[0], sent)


@pytest.mark.slow
def test_an_interferer_and_an_echo_that_come_later(device):
    signal, sent = clean(Parameters("2k", "1/4", "16qam", "1/2"), 6000)
    later = np.arange(len(signal), dtype=np.float32) / len(signal)
    tone = turned(np.where(later > 0.2, np.float32(0.3), np.float32(0)), 1.234e6)
    echo = np.roll(signal, 450) * np.clip(later - 0.4, 0, 0.3)
    found = numbers(receive(noisy(signal + tone + echo, 22), device=device)[0], sent)
    assert len(found) > len(sent) - 30


def test_bad_packets_are_flagged_and_counted(device):
    signal, sent = clean(SMALL, 700)
    packets, statuses = receive(noisy(signal, 10.9), device=device)
    found, last = numbers(packets, sent), statuses[-1].decoder
    assert 20 < len(found) < len(packets) - 20 and np.all(packets[:, 0] == 0x47)
    assert (last.packets, last.uncorrectable) == (len(packets), len(packets) - len(found))
    assert 0.02 < statuses[0].decoder.channel_ber < 0.08 and statuses[0].decoder.viterbi_ber > 1e-3


def test_chunking_and_threads_change_nothing(device):
    signal = noisy(np.delete(clean(SMALL, 700)[0], slice(800_000, 801_234)), 11.6)
    (packets, statuses), (others, other_statuses) = (
        receive(signal, device=device),
        receive(*chunks(signal, 0, 50_000), device=device, threads=2),
    )
    assert np.array_equal(packets, others) and statuses == other_statuses


STEADY = 270_000  # samples, just over one survey of the spectrum; later ones would see the same


def other_ofdm(size, guard):
    cells = np.exp(0.5j * np.pi * np.random.default_rng(0).integers(0, 4, (70, size)))
    return np.fft.ifft(cells)[:, np.arange(-guard, size)].ravel()


@pytest.mark.parametrize(
    "make",
    [
        lambda: complex_noise(0, 3_000_000),
        lambda: np.zeros(STEADY, np.complex64),
        lambda: np.ones(STEADY, np.complex64),
        lambda: np.full(STEADY, np.nan, np.complex64),
        lambda: turned(np.ones(STEADY, np.complex64), 1e5),
        lambda: np.tile(complex_noise(0, 2048), STEADY // 2048),
        lambda: other_ofdm(8192, 512),
        lambda: clean(SMALL)[0][:100_000],
        lambda: complex_noise(0, 3),
        lambda: complex_noise(0, 0),
    ],
)
def test_other_signals_give_nothing(device, make):
    packets, statuses = receive(make(), device=device)
    assert len(packets) == 0 and not any(status.signal.locked for status in statuses)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"rate_hz": 7e6, "bandwidth_hz": 8e6}, "too low for a channel of 8 MHz"),
        ({"rate_hz": 5e3}, "rate_hz must be from"),
        ({"rate_hz": 10e6, "offset_hz": 6e6}, "offset in Hz"),
        ({"rate_hz": 40e6, "bandwidth_hz": 150e3}, "too high"),
        ({"rate_hz": 10e6, "bandwidth_hz": 8}, "bandwidth_hz must be from"),
        ({"rate_hz": 10e6, "stream": "both"}, "hp, lp"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        Receiver(**settings)
