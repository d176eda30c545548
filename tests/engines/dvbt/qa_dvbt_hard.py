"""The DVB-T receiver with far echoes, impulses, channels off centre and outages."""

from dataclasses import replace

import numpy as np
import pytest

from support import complex_noise
from television import (
    RATE_HZ,
    assert_whole,
    clean,
    gr_dtv,
    modulate,
    moving,
    noisy,
    numbers,
    placed,
    random_packets,
    receive,
    symbol_samples,
    with_bursts,
    with_paths,
)
from trellis import chunks
from widelane.dvbt import Parameters
from widelane.dvbt.standard.frame import GUARDS, MODES

AMATEUR = Parameters("2k", "1/32", "qpsk", "1/2")
PLAIN = Parameters("2k", "1/8", "16qam", "3/4")


def least_mer_db(statuses):
    return min(status.signal.mer_db for status in statuses if status.signal.locked)


def ideal_mer_db(paths, guard, cn_db):
    """With the best window. Each path is a delay in symbols and a level in dB."""
    delays, levels_db = np.transpose(paths)
    shares = 10 ** (levels_db / 10) / np.sum(10 ** (levels_db / 10))
    early = np.linspace(-0.5, 0.5, 4001)[:, None] - delays
    outside = np.maximum(np.maximum(early, -early - 1 / GUARDS[guard]), 0)
    return -10 * np.log10(((2 * outside - outside**2) @ shares).min() + 10 ** (-cn_db / 10))


@pytest.mark.parametrize(
    ("mode", "guard", "echoes"),
    [
        ("8k", "1/4", [(0.257, -6)]),
        ("8k", "1/4", [(0.328, -10)]),
        ("8k", "1/32", [(-0.3, -10)]),
        ("2k", "1/4", [(-0.257, -6)]),
        ("2k", "1/4", [(-0.32, -6)]),
        ("2k", "1/4", [(0.27, 0)]),
        ("2k", "1/8", [(0.2, -3)]),
        ("2k", "1/8", [(1 / 6, -10)]),
        ("2k", "1/8", [(0.3, -20)]),
        ("2k", "1/16", [(-0.1, -10), (0.002, -3), (0.2, -12)]),
        ("2k", "1/16", [(-0.25, -15), (0.25, -15)]),
        ("2k", "1/32", [(0.05, 0)]),
        ("2k", "1/32", [(0.32, -10)]),
    ],
)
def test_an_echo_past_the_guard_costs_only_its_interference(device, mode, guard, echoes):
    signal, sent = clean(Parameters(mode, guard, "qpsk", "1/2"))
    paths, symbol_s = [(0, 0), *echoes], MODES[mode] / RATE_HZ
    first = min(delay for delay, _ in paths)
    taps = [(10 ** (db / 20) * 1j**n, (d - first) * symbol_s) for n, (d, db) in enumerate(paths)]
    samples = noisy(with_paths(np.pad(signal, (0, MODES[mode] // 2)), taps), 25)
    packets, statuses = receive(samples, device=device)
    ideal_db = ideal_mer_db(paths, guard, 25)
    print(f"MER {least_mer_db(statuses):.1f} dB, where the ideal is {ideal_db:.1f} dB")
    assert_whole(packets, sent)
    assert least_mer_db(statuses) > ideal_db - 1.5


def test_a_far_transmitter_that_comes_on_later(device):
    signal, sent = clean(Parameters("2k", "1/4", "64qam", "2/3"), 900)
    samples = signal.copy()
    samples[800_000:] += 0.4 * signal[800_000 - 530 : -530]
    packets, statuses = receive(noisy(samples, 28), device=device)
    assert len(numbers(packets, sent)) > len(sent) - 50 and statuses[-1].signal.mer_db > 22


@pytest.mark.parametrize(
    ("length_us", "every_ms", "level_db"),
    [
        (1, 10, 30),
        (10, 10, 30),
        (10, 0.4, 30),
        (10, 3, 60),
        (10, 3, 5),
        (0.1, 0.1, 25),
        (30, 5, 30),
    ],
)
def test_impulses_cost_no_packets(device, length_us, every_ms, level_db):
    signal, sent = clean(Parameters("8k", "1/32", "64qam", "2/3"))
    samples = with_bursts(noisy(signal, 26), length_us * 1e-6, every_ms * 1e-3, level_db)
    packets, statuses = receive(samples, device=device)
    print(f"MER {least_mer_db(statuses):.1f} dB")
    assert_whole(packets, sent)
    assert least_mer_db(statuses) > (25 if length_us >= 1 and level_db >= 30 else 23)


@pytest.mark.slow
def test_an_impulse_in_the_first_symbol_costs_no_packets(data, device):
    parameters = Parameters("8k", "1/32", "64qam", "2/3")
    sent = clean(parameters, 80)[1]
    signal = noisy(gr_dtv(data, sent, parameters), 26)
    expected = receive(signal, device=device)[0]
    assert_whole(expected, sent, missing=100)
    for seed in range(8):
        samples = signal.copy()
        samples[5000:5091] += 31.6 * complex_noise(seed, 91)  # 10 µs, 30 dB over the signal
        assert np.array_equal(receive(samples, device=device)[0], expected), seed


def test_a_peak_of_the_signal_itself_is_kept(data, device):
    """gr-dtv starts with an empty interleaver, so its first symbols are mostly one peak."""
    parameters = Parameters("2k", "1/8", "64qam", "3/4")
    sent = clean(parameters)[1]
    packets, _ = receive(noisy(gr_dtv(data, sent, parameters), 28), device=device)
    assert_whole(packets, sent, missing=60)


def test_everything_at_once_whatever_the_chunks_and_threads(device):
    signal, sent = clean(PLAIN, 300)
    samples = placed(with_paths(signal, [(0.3, 0), (1, 35e-6)]), 8e6, 20e6, -5e6).conj()
    samples += placed(clean(AMATEUR, 300)[0], 7e6, 20e6, -4e6)[: len(samples)] / 2
    samples = with_bursts(noisy(samples, 24, 20e6), 3e-6, 1e-3, 30, 20e6)
    packets, statuses = receive(samples, rate_hz=20e6, device=device)
    assert_whole(packets, sent, missing=16)
    others = receive(*chunks(samples, 0, 50_000), rate_hz=20e6, device=device, threads=2)
    assert np.array_equal(packets, others[0]) and statuses == others[1]
    assert [each.bandwidth_hz for each in statuses[-1].signal.other_channels] == [7e6]


@pytest.mark.parametrize(
    ("bandwidth_hz", "rate_hz", "offset_hz", "cn_db"),
    [
        (8e6, 20e6, 6.1e6, 5),
        (8e6, 20e6, -7.5e6, 20),
        (7e6, 10e6, 1.3e6, 30),
        (10e6, 20e6, 2e6, 10),
        (1.7e6, 8e6, -2e6, 5),
        (437e3, 2e6, 500e3, 40),
        (150e3, 1e6, 26e3, 5),
        (125e3, 1e6, -26e3, 5),
        (66e3, 125e3, 26e3, 10),
        (35e3, 250e3, -26e3, 6),
    ],
)
def test_any_width_anywhere_with_a_clock_20_ppm_off(
    device, bandwidth_hz, rate_hz, offset_hz, cn_db
):
    signal, sent = clean(AMATEUR, 76)
    samples = placed(signal, bandwidth_hz * (1 + 20e-6), rate_hz, offset_hz)
    samples = noisy(samples, cn_db, rate_hz, bandwidth_hz) + np.complex64(0.3)
    packets, statuses = receive(samples, rate_hz=rate_hz, device=device)
    assert_whole(packets, sent)
    last = statuses[-1].signal
    assert last.bandwidth_hz == bandwidth_hz and last.clock_ppm == pytest.approx(-20, abs=6)
    assert last.offset_hz == pytest.approx(offset_hz, abs=10)


@pytest.mark.slow
def test_a_channel_that_is_a_small_part_of_the_band(device):
    signal, sent = clean(AMATEUR, 76)
    samples = noisy(placed(signal, 35e3, 2.56e6, -526e3), 8, 2.56e6, 35e3)
    assert_whole(receive(samples, rate_hz=2.56e6, device=device)[0], sent)


@pytest.mark.parametrize("delay_us", [0.13, 0.4, 1.95])
def test_a_channel_off_centre_whose_edges_have_faded(device, delay_us):
    signal, sent = clean(AMATEUR, 100)
    samples = placed(with_paths(signal, [(1, 0), (1, delay_us * 1e-6)]), 8e6, 20e6, 4e6)
    assert_whole(receive(noisy(samples, 9, 20e6), rate_hz=20e6, device=device)[0], sent)


@pytest.mark.parametrize("mode", ["2k", "8k"])
def test_a_channel_off_centre_that_comes_on_later(device, mode):
    """In 8K it lies about 1704 carriers from the centre, where its continual pilots repeat."""
    signal, sent = clean(replace(AMATEUR, mode=mode))
    samples = noisy(np.pad(placed(signal, 5e6, 9e6, 0.9e6), (300_000, 0)), 16, 9e6, 5e6)
    assert_whole(receive(samples, rate_hz=9e6, device=device)[0], sent, first=4)


@pytest.mark.parametrize(("rate_hz", "offset_hz"), [(9.6e6, 2.9e6), (1.1e6, 50e3)])
def test_a_very_clean_channel_that_comes_on_later(device, rate_hz, offset_hz):
    """Its skirts stand far above the noise, and look like wider channels."""
    signal, sent = clean(AMATEUR)
    samples = noisy(np.pad(placed(signal, 1e6, rate_hz, offset_hz), (300_000, 0)), 50, rate_hz, 1e6)
    assert_whole(receive(samples, rate_hz=rate_hz, device=device)[0], sent, first=2)


def three_channels(symbols):
    (a, sent_a), (b, sent_b), (c, _) = (clean(PLAIN, symbols, seed) for seed in range(3))
    strongest = 2 * placed(b, 8e6, 30e6, 8e6)
    return placed(a, 8e6, 30e6, 0) + placed(c, 8e6, 30e6, -8e6) / 2, strongest, sent_a, sent_b


def test_the_strongest_of_several_unless_another_is_named(device):
    weaker, strongest, sent_in_the_middle, sent = three_channels(144)
    samples = noisy(weaker + strongest, 22, 30e6)
    packets, statuses = receive(samples, rate_hz=30e6, device=device)
    assert_whole(packets, sent)
    others = [list(vars(each).values()) for each in statuses[-1].signal.other_channels]
    np.testing.assert_allclose(
        np.divide(others, [1e3, 1, 1]), [[0, 8e6, -6], [-8e3, 8e6, -12]], atol=0.3
    )
    packets, _ = receive(samples, rate_hz=30e6, offset_hz=1e6, device=device)
    assert_whole(packets, sent_in_the_middle)


@pytest.mark.slow
def test_a_row_of_narrow_channels_that_come_on_later(device):
    gains = 0.8, 0.7, 0.9, 1, 0.6, 0.8
    signals = [clean(AMATEUR, 140, seed=int(gain == 1))[0] * np.float32(gain) for gain in gains]
    samples = sum(placed(each, 250e3, 2e6, (n - 2) * 250e3) for n, each in enumerate(signals))
    samples = np.pad(samples, (100_000, 0))
    packets, statuses = receive(noisy(samples, 20, 2e6, 250e3), rate_hz=2e6, device=device)
    assert_whole(packets, clean(AMATEUR, 140, seed=1)[1], first=2)
    others = [round(each.offset_hz / 250e3) for each in statuses[-1].signal.other_channels]
    assert others[0] == 0 and sorted(others) == [-2, -1, 0, 2, 3]


def test_a_fade_does_not_change_the_channel(device):
    weaker, strongest, _, sent = three_channels(400)
    strongest[1_200_000:2_200_000] = 0
    packets, _ = receive(noisy(weaker + strongest, 22, 30e6), rate_hz=30e6, device=device)
    assert numbers(packets, sent)[-1] > len(sent) - 15


@pytest.mark.parametrize("symbols", [0.3, 4, 37.6, 68, 250])
@pytest.mark.parametrize("kind", ["dropped", "silent", "drowned"])
def test_lost_packets_are_counted(device, kind, symbols):
    signal, sent = clean(PLAIN, 700 if symbols > 68 else 430)  # a whole frame follows the gap
    gap = slice(460_000, 460_000 + round(symbols * symbol_samples(PLAIN)))
    samples = signal.copy()
    if kind == "dropped":
        samples = np.delete(samples, gap)
    elif kind == "silent":
        samples[gap] = 0
    else:  # the pilots hold, but the decoder loses the sync bytes
        samples[gap] += 0.7 * complex_noise(1, gap.stop - gap.start)
    packets, statuses = receive(noisy(samples, 20), device=device)
    found, last = numbers(packets, sent), statuses[-1].decoder
    assert (found[0], last.packets) == (0, len(packets)) and found[-1] > len(sent) - 15
    assert last.lost == found[-1] + 1 - len(packets)


@pytest.mark.parametrize("guard", ["1/32", "1/4"])
def test_a_cut_of_a_third_of_a_symbol_costs_only_the_packets_around_it(device, guard):
    """The pilots do not show it. Unseen, it would also cost the batch's earlier symbols."""
    parameters = Parameters("2k", guard, "16qam", "2/3")
    signal, sent = clean(parameters, 300)
    for symbols in (160.2, 165.7):
        at = int(symbols * symbol_samples(parameters))
        samples = noisy(np.delete(signal, slice(at, at + 683)), 18)
        found = numbers(receive(samples, bandwidth_hz=8e6, device=device)[0], sent)
        # The interleaver spreads the loss over about 17 packets, and never sends its last 12.
        assert len(found) >= len(sent) - 12 - 20


def test_an_outage_that_lasts_to_the_end_is_counted(device):
    signal, sent = clean(PLAIN, 700)
    samples = noisy(np.pad(signal[:500_000], (0, len(signal) - 500_000)), 20)
    packets, statuses = receive(samples, device=device)
    assert len(packets) + statuses[-1].decoder.lost == pytest.approx(len(sent) - 12, abs=3)


@pytest.mark.parametrize("change", [{"code_rate": "2/3"}, {"constellation": "64qam"}])
def test_a_change_that_is_announced_a_superframe_ahead(device, change):
    second = replace(PLAIN, **change)
    sent, sent_before = random_packets(3000), 1512
    before = modulate(PLAIN, 544, announce=second, packets=sent)[0]
    after, (sent,) = modulate(second, 200, packets=sent, skipped=sent_before)
    packets, statuses = receive(noisy(np.concatenate([before, after]), 25), device=device)
    assert_whole(packets, sent)
    assert statuses[-1].decoder.lost == 0


@pytest.mark.parametrize("guard", ["1/32", "1/4"])
def test_moving_at_100_hz_of_doppler_loses_under_1_percent(device, guard):
    signal, sent = clean(Parameters("8k", guard, "16qam", "1/2"), 408)
    packets, _ = receive(noisy(moving(signal, 100), 25), device=device)
    assert len(numbers(packets, sent)) > 0.99 * (len(sent) - 12)
