"""What gr-dtv does not send, from our own modulator. These tests need no GNU Radio."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from television import assert_whole, noisy, numbers, random_packets, receive, turned, with_paths
from widelane import InputError
from widelane.dvbt import ListedPlp, Receiver
from widelane.dvbt2.modulator import Pipe, modulate
from widelane.dvbt2.standard.baseband import NULL_PACKET, Packing
from widelane.dvbt2.standard.signalling import SLICED_PLP, Plp, Post, Pre

PRE = Pre(s1=0, s2=0b0010, guard=2, pilot_pattern=2, data_symbols=16, post_modulation=1, frames=4)
NORMAL = Packing(is_efficient=False, deletes_nulls=False, unit_bytes=188)
RUGGED = Plp(number=3, rate=0, constellation=0, frame_size=0, interleaving_length=1, blocks=4)
DENSE = Plp(
    number=7, rate=2, constellation=3, frame_size=1, is_rotated=1, interleaving_length=2, blocks=5
)
QPSK_CELLS, DENSE_CELLS = 8100, 8100


def pipe(plp, seed=0, packing=NORMAL):
    return Pipe(plp, packing, random_packets(1500, seed))


def on_air(signal):
    return noisy(turned(with_paths(np.pad(signal, 5000), [(1, 0), (0.4j, 20e-6)]), -17e3), 26)


@cache
def two_pipes():
    pipes = pipe(RUGGED), pipe(replace(DENSE, start=4 * QPSK_CELLS), 1)
    return on_air(modulate(PRE, Post(plps=()), pipes, 4)), pipes


@pytest.mark.parametrize(("plp", "index", "count"), [(None, 0, 73), (3, 0, 73), (7, 1, 571)])
def test_plps_are_listed_and_chosen(device, plp, index, count):
    samples, pipes = two_pipes()
    packets, statuses = receive(samples, plp=plp, device=device)
    assert np.array_equal(packets, pipes[index].packets[:count])
    signal = next(each.signal for each in statuses if each.signal.locked)
    assert signal.plps == (
        ListedPlp(3, "data", "qpsk", "1/2"),
        ListedPlp(7, "data", "256qam", "2/3"),
    )
    paths = signal.impulse_response
    assert paths.levels_db[abs(paths.delays_s - 20e-6) < 1e-6].max() == pytest.approx(-8, abs=1)


def test_a_plp_that_is_not_sent_gives_no_packets():
    packets, statuses = receive(two_pipes()[0], plp=9)
    assert len(packets) == 0 and statuses[-1].signal.parameters.plp is None


def test_sub_slices_and_interleaving_over_frames(device):
    spread = replace(DENSE, type=SLICED_PLP, spans_frames=1, interleaving_length=2, blocks=6)
    sparse = replace(
        RUGGED, type=SLICED_PLP, frame_interval=2, first_frame=1, start=3 * DENSE_CELLS // 5
    )
    post = Post(plps=(), slices=5, slice_interval=(3 * DENSE_CELLS + 4 * QPSK_CELLS) // 5)
    pipes = pipe(spread), pipe(sparse, 1)
    samples = on_air(modulate(PRE, post, pipes, 6))
    for each, count in zip(pipes, (514, 55)):
        packets, statuses = receive(samples, plp=each.plp.number, device=device)
        assert np.array_equal(packets, each.packets[:count]) and not statuses[-1].decoder.lost
    late, statuses = receive(samples[PRE.shape.samples :], plp=7, device=device)
    assert_whole(late, pipes[0].packets[:514], first=172, missing=0)


@pytest.mark.parametrize(
    "packing", [Packing(False, True, 189), Packing(False, True, 192), Packing(True, True, 188)]
)
def test_deleted_null_packets_are_put_back(device, packing):
    packets = random_packets(1500)
    packets[np.random.default_rng(0).random(1500) < 0.3] = packets[100:400] = NULL_PACKET
    samples = on_air(modulate(PRE, Post(plps=()), [Pipe(DENSE, packing, packets)], 3))
    received = receive(samples, device=device)[0]
    assert len(received) > 800 and np.array_equal(received, packets[: len(received)])


@pytest.mark.parametrize("interval", [1, 2])
def test_future_extension_frames_are_passed_over(device, interval):
    pre, post = replace(PRE, s2=0b0011), Post(plps=(), fef_samples=123_456, fef_interval=interval)
    only = pipe(DENSE)
    samples = on_air(modulate(pre, post, [only], 7))
    packets, statuses = receive(samples, device=device)
    assert np.array_equal(packets, only.packets[:999]) and statuses[-1].decoder.lost == 0
    locks = "".join(str(int(each.signal.locked)) for each in statuses)
    assert "0" not in locks.strip("0")

    samples[400_000:700_000] = 0
    packets, statuses = receive(samples, device=device)
    assert 0 < statuses[-1].decoder.lost == numbers(packets, only.packets)[-1] + 1 - len(packets)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"plp": 256}, "plp"),
        ({"standard": "atsc"}, "standard"),
        ({"standard": "dvbt2", "bandwidth_hz": 2e6}, "1.7"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        Receiver(rate_hz=10e6, **settings)
