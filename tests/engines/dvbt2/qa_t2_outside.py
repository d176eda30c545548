"""The DVB-T2 receiver on gr-dtv's signals, as they are and as radios and skies leave them."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

pytest.importorskip("gnuradio.dtv")

from support import complex_noise
from t2_signals import EXAMPLES, Mode, example_mode, numbered_packets, transmit
from television import (
    RATE_HZ,
    assert_whole,
    clean,
    noisy,
    numbers,
    placed,
    receive,
    resampled,
    turned,
    with_bursts,
    with_paths,
)
from trellis import chunks
from widelane.dvbt import Parameters, Receiver

BRITISH = replace(Mode(), data_symbols=19).filled()  # with frames of a third of the length
SMALL = Mode(
    fft="2K",
    guard="1/8",
    pattern=2,
    is_extended=False,
    data_symbols=120,
    frame="short",
    rate="1/2",
    constellation="16qam",
    post_modulation="QPSK",
).filled()
# Between them these have each FFT size, guard, pilot pattern, constellation and option.
VARIED = {
    "1K": replace(SMALL, fft="1K", guard="1/4", pattern=1, constellation="qpsk", rate="3/5"),
    "2K, not rotated": replace(SMALL, is_rotated=False, interleavings=0, post_modulation="BPSK"),
    "4K, efficient": replace(SMALL, fft="4K", guard="1/16", pattern=5, is_efficient=True),
    "8K, MISO": replace(BRITISH, fft="8K", guard="19/256", pattern=3, preamble="T2_MISO"),
    "8K, PP8": replace(BRITISH, fft="8K", guard="19/128", pattern=8, data_symbols=48, rate="5/6"),
    "16K, Lite": replace(
        SMALL, fft="16K", guard="1/32", pattern=6, data_symbols=12, rate="2/5", version="131",
        preamble="T2_LITE_SISO", constellation="64qam", post_modulation="16QAM",
    ),
    "32K, tones": replace(BRITISH, guard="1/32", pattern=4, reserves_tones=True, rate="4/5"),
}  # fmt: skip


@lru_cache(2)
def sent(mode, frames=3, group=1):
    packets = numbered_packets(int(frames * mode.packets_per_frame))
    with TemporaryDirectory() as folder:
        return transmit(mode, packets, frames, Path(folder), group), packets


def assert_received(samples, packets, *, first=0, **settings):
    received, statuses = receive(samples, **settings)
    assert_whole(received, packets, first=first, missing=1)
    assert (statuses[-1].decoder.packets, statuses[-1].decoder.lost) == (len(received), 0)
    return statuses[-1].signal


@pytest.mark.parametrize("name", VARIED)
def test_every_parameter_is_found(device, name):
    mode = VARIED[name].filled()
    signal, packets = sent(mode)
    samples = noisy(turned(signal[mode.shape.samples // 2 :], 31e3), 28)
    found = assert_received(samples, packets, first=mode.packets_per_frame + 1, device=device)
    told = found.parameters
    assert (found.standard, found.bandwidth_hz, told.mode) == ("dvbt2", 8e6, mode.fft.lower())
    assert (told.guard, told.pilot_pattern) == (mode.guard, mode.pattern)
    assert (told.constellation, told.code_rate) == (mode.constellation, mode.rate)
    assert (told.miso, told.lite) == ("MISO" in mode.preamble, "LITE" in mode.preamble)
    assert found.offset_hz == pytest.approx(31e3, abs=5)
    assert found.mer_db == pytest.approx(27.5, abs=1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vv003-cr23", "vv011-1kfft", "vv018-miso"])
def test_gr_dtv_s_own_examples(device, name):
    if not (path := EXAMPLES / f"{name}.grc").exists():
        pytest.skip("GNU Radio's examples are not installed")
    assert_received(*sent(example_mode(path), 2), device=device)


def test_miso_bears_two_transmitters_that_would_cancel(device):
    mode = VARIED["8K, MISO"].filled()
    (first, packets), (second, _) = sent(mode), sent(mode, group=2)
    samples = (first - with_paths(second, [(1, 0.1e-6)])) * np.float32(0.5**0.5)
    assert_received(noisy(samples, 22), packets, device=device)


@pytest.mark.parametrize(
    ("constellation", "rate", "table_db"),
    [("qpsk", "1/2", 1.0), ("16qam", "2/3", 8.9), ("64qam", "2/3", 13.5), ("256qam", "2/3", 17.8)],
)
def test_no_error_within_1_5_db_of_the_guidelines(device, constellation, rate, table_db):
    mode = replace(BRITISH, constellation=constellation, rate=rate, post_modulation="BPSK").filled()
    signal, packets = sent(mode)
    # noisy() counts the noise over DVB-T's carriers, which are 2% fewer.
    assert_received(noisy(signal, table_db + 1.5 + 0.09), packets, device=device)


def as_8_bits(signal):
    """With the RMS at a quarter of full scale, and a radio's DC offset."""
    parts = np.rint(32 * signal.view(np.float32) + 2).clip(-128, 127)
    return (256 * parts).astype(np.int16).reshape(-1, 2)


GUARD_S = 256 / RATE_HZ
FAULTS = {
    "high and fast": lambda x: turned(resampled(x, 1 + 50e-6), 200e3),
    "low and slow": lambda x: turned(resampled(x, 1 - 50e-6), -200e3),
    "high and slow, inverted": lambda x: turned(resampled(x, 1 - 50e-6), 200e3).conj(),
    "an equal echo": lambda x: with_paths(x, [(1, 0), (1j, 0.9 * GUARD_S)]),
    "an early echo": lambda x: with_paths(x, [(0.3, 0), (1, 0.9 * GUARD_S)]),
    "impulses": lambda x: with_bursts(x, 1e-6, 10e-3, 30),
    "long impulses": lambda x: with_bursts(x, 10e-6, 10e-3, 20),
    "a tone": lambda x: x + turned(np.full(len(x), 0.1, np.complex64), 1.2345e6),
    "broken samples": lambda x: np.where(np.arange(len(x)) % 400_000 == 50_000, np.nan, x),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_british_mode_at_25_db(device, fault):
    signal, packets = sent(BRITISH)
    assert_received(noisy(FAULTS[fault](np.pad(signal, 3000)), 25), packets, device=device)


def test_an_8_bit_radio_at_10_msps(device):
    signal, packets = sent(BRITISH)
    samples = noisy(placed(signal, 8e6 * (1 - 20e-6), 10e6, -9e3), 25, 10e6)
    found = assert_received(as_8_bits(samples), packets, rate_hz=10e6, device=device)
    assert found.clock_ppm == pytest.approx(20, abs=1)


@pytest.mark.parametrize(
    ("width_hz", "rate_hz", "offset_hz"),
    [(1.7e6, 2.4e6, 0), (5e6, 10e6, -2e6), (6e6, 8e6, 0), (7e6, 20e6, 5e6), (8e6, 8e6, 0)],
)
def test_each_width_is_found_anywhere(device, width_hz, rate_hz, offset_hz):
    signal, packets = sent(SMALL)
    own_hz = 131e6 / 71 * 7 / 8 if width_hz == 1.7e6 else width_hz
    samples = noisy(placed(signal, own_hz, rate_hz, offset_hz), 15, rate_hz, own_hz)
    found = assert_received(samples, packets, rate_hz=rate_hz, device=device)
    assert (found.bandwidth_hz, round(found.offset_hz, -2)) == (width_hz, offset_hz)


@pytest.mark.parametrize("filling", ["cut", "zeros", "noise"])
@pytest.mark.parametrize("frames", [0.0001, 0.4, 1.3])
def test_after_a_gap_packets_return_and_the_lost_are_counted(device, filling, frames):
    signal, packets = sent(SMALL, 8)
    start, count = round(2.5 * SMALL.shape.samples), round(frames * SMALL.shape.samples)
    gap = {"cut": [], "zeros": np.zeros(count), "noise": complex_noise(1, count)}[filling]
    samples = np.r_[signal[:start], gap, signal[start + count :]].astype(np.complex64)
    received, statuses = receive(noisy(samples, 20), device=device)
    found = numbers(received, packets)
    assert np.isin(
        np.arange(int(np.ceil(2.5 + frames) * SMALL.packets_per_frame) + 1, len(packets)), found
    ).all()
    assert (found[0], statuses[-1].decoder.lost) == (0, len(packets) - len(found))


def test_a_radio_s_times_show_a_long_drop():
    signal, packets = sent(SMALL, 8)
    start, count = round(1.5 * SMALL.shape.samples), round(4.2 * SMALL.shape.samples)
    receiver = Receiver(rate_hz=RATE_HZ, device="cpu")
    receiver.note_drop(start, count / RATE_HZ)
    receiver.process(np.delete(signal, slice(start, start + count)))
    counts = receiver.flush()[1][-1].decoder
    assert counts.packets + counts.lost == len(packets) and counts.lost > len(packets) / 2


def test_the_receiver_follows_a_change_of_standard_however_the_input_is_cut(device):
    second, second_packets = sent(SMALL, 8)
    first, first_packets = clean(Parameters("2k", "1/8", "16qam", "3/4"), 2000)
    samples = noisy(
        np.r_[second, np.zeros(200_000, np.complex64), first, second, second, second], 25
    )
    packets, statuses = receive(samples, device=device)
    standards = [each.signal.standard for each in statuses if each.signal.locked]
    assert [a for a, b in zip(standards, [None, *standards]) if a != b] == [
        "dvbt2",
        "dvbt",
        "dvbt2",
    ]
    assert np.array_equal(packets[: len(second_packets)], second_packets)
    assert first_packets[-100].tobytes() in packets.tobytes()
    assert np.array_equal(packets[-1000:], second_packets[-1000:])
    assert statuses[-1].decoder.packets == len(packets)
    assert np.all(np.diff([each.signal.sample for each in statuses if each.signal.locked]) >= 0)
    cut_packets, cut_statuses = receive(*chunks(samples, 0, 700_000), device=device)
    assert np.array_equal(cut_packets, packets) and cut_statuses == statuses


@pytest.mark.parametrize("tuned", ["dvbt", "dvbt2"])
def test_of_two_standards_in_one_band_the_tuned_one_is_taken(tuned):
    signals = {"dvbt2": sent(SMALL, 8), "dvbt": clean(Parameters("2k", "1/8", "qpsk", "1/2"), 980)}
    (other,) = set(signals) - {tuned}
    length = min(len(signal) for signal, _ in signals.values())
    samples = placed(signals[tuned][0][:length], 8e6, 25e6, 0)
    samples = noisy(samples + 2 * placed(signals[other][0][:length], 8e6, 25e6, 8e6), 20, 25e6)
    for standard, taken in (("auto", tuned), (other, other)):
        packets, statuses = receive(samples, rate_hz=25e6, standard=standard)
        assert {each.signal.standard for each in statuses} - {None} == {taken}
        assert numbers(packets, signals[taken][1])[0] == 0


@pytest.mark.parametrize("silence_s", [0.01, 0.5])
def test_a_signal_that_comes_on_late_loses_nothing(silence_s):
    signal, packets = sent(SMALL, 8)
    assert_received(noisy(np.pad(signal, (round(silence_s * RATE_HZ), 0)), 20), packets)


@pytest.mark.parametrize("level", [1e-7, 1e6])
def test_the_level_does_not_matter(device, level):
    signal, packets = sent(BRITISH)
    assert_received(np.float32(level) * noisy(signal, 25), packets, device=device)
