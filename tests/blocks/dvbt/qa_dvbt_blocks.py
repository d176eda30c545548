"""The DVB-T blocks in flowgraphs."""

from fractions import Fraction

import numpy as np
import pmt
from gnuradio import blocks, gr, widelane
from gnuradio.widelane.base.messages import to_pmt
from gnuradio.widelane.base.time_tags import time_to_pmt

from flowgraphs import Listener, feed, run, tag, through
from support import as_pairs
from television import RATE_HZ, assert_whole, modulate, noisy, numbers, receive, resampled
from widelane.dvbt import Parameters
from widelane.dvbt.transmitter.packets import made_up_packets

PLAIN = Parameters("8k", "1/16", "64qam", "2/3")
LAYERED = Parameters("2k", "1/4", "64qam", "1/2", 2, "3/4")


def collect(graph, block):
    sink = blocks.vector_sink_b()
    graph.connect(block, sink)
    return lambda: np.array(sink.data(), np.uint8).reshape(-1, 188)


def test_two_receivers_do_not_disturb_each_other(device):
    (first, (sent,)), (second, (_, low)) = (
        modulate(PLAIN, 170, cell_id=7),
        modulate(LAYERED, 500, seed=3),
    )
    first, second = noisy(first, 20), as_pairs(1000 * resampled(noisy(second, 26), 10 / 8))
    graph = gr.top_block()
    one = widelane.dvbt_receiver(rate_hz=RATE_HZ, device=device)
    other = widelane.dvbt_receiver(rate_hz=10e6, sample_type="sc16", stream="lp", device=device)
    feed(graph, [first], one)
    feed(graph, [second], other, tags=[tag(0, "rx_time")])
    results = collect(graph, one), collect(graph, other)
    status, cells, other_status = (
        Listener(graph, one, "status"),
        Listener(graph, one, "constellation"),
        Listener(graph, other, "status"),
    )
    run(graph)
    assert_whole(results[0](), sent)
    assert_whole(results[1](), low)
    np.testing.assert_array_equal(results[0](), receive(first, device=device)[0])

    last = status.values[-1]
    expected = {
        "locked": True,
        "mode": "8k",
        "guard": "1/16",
        "constellation": "64qam",
        "code_rate": "2/3",
        "hierarchy": 0,
        "cell_id": 7,
        "uncorrectable": 0,
    }
    assert expected.items() <= last.items() and 19 < last["mer_db"] < 21
    assert 0.001 < status.values[0]["channel_ber"] < 0.05 and status.values[0]["viterbi_ber"] < 1e-5
    assert (other_status.values[-1]["bandwidth_hz"], other_status.values[-1]["lp_code_rate"]) == (
        7e6,
        "3/4",
    )
    points = np.array(pmt.c32vector_elements(pmt.cdr(cells.raw[0])))
    assert len(points) == 6048 and abs(np.mean(np.abs(points) ** 2) - 1) < 0.1


def test_one_demodulator_feeds_both_streams_across_a_change(device):
    (first, (plain,)), (second, (high, low)) = modulate(PLAIN, 150), modulate(LAYERED, 400, seed=3)
    graph, demodulator = (
        gr.top_block(),
        widelane.dvbt_demodulator(rate_hz=RATE_HZ, bandwidth_hz=8e6, device=device),
    )
    feed(graph, [noisy(np.concatenate([first, second]), 26)], demodulator)
    decoders = [widelane.dvbt_decoder(stream=stream, device=device) for stream in ("hp", "lp")]
    for decoder in decoders:
        graph.connect(demodulator, decoder)
    results = [collect(graph, decoder) for decoder in decoders]
    signal, decoded = Listener(graph, demodulator, "status"), Listener(graph, decoders[1], "status")
    run(graph)
    packets, split = results[0](), len(plain) - 12
    assert len(numbers(packets[:split], plain)) == split
    assert len(numbers(packets[split + 2 :], high)) > len(high) - 20
    assert_whole(results[1](), low, first=8)
    assert [signal.values[0]["mode"], signal.values[-1]["hierarchy"]] == ["8k", 2]
    assert decoded.values[-1]["packets"] == len(results[1]())


def test_the_decoder_counts_what_the_demodulator_missed(device):
    signal, (sent,) = modulate(Parameters("2k", "1/4", "16qam", "1/2"), 500)
    signal[500_000:800_000] = 0
    graph, decoder = gr.top_block(), widelane.dvbt_decoder(device=device)
    demodulator = widelane.dvbt_demodulator(rate_hz=RATE_HZ, offset_hz=0, device=device)
    feed(graph, [noisy(signal, 20)], demodulator)
    graph.connect(demodulator, decoder)
    result, status = collect(graph, decoder), Listener(graph, decoder, "status")
    run(graph)
    assert status.values[-1]["lost"] == numbers(result(), sent)[-1] + 1 - len(result()) > 200


def test_time_tags_show_a_drop_of_several_superframes(device):
    signal, (sent,) = modulate(Parameters("2k", "1/4", "qpsk", "1/2"), 1000)
    first, resumed = 500_000, 2_100_000
    graph, receiver = gr.top_block(), widelane.dvbt_receiver(rate_hz=RATE_HZ, device=device)
    times = [(0, 7), (first, 7 + Fraction(resumed / RATE_HZ))]
    tags = [tag(index, "rx_time", time_to_pmt(Fraction(time_s))) for index, time_s in times]
    feed(graph, [noisy(np.delete(signal, slice(first, resumed)), 20)], receiver, tags=tags)
    result, status = collect(graph, receiver), Listener(graph, receiver, "status")
    run(graph)
    assert status.values[-1]["lost"] == numbers(result(), sent)[-1] + 1 - len(result()) > 500


def test_the_decoder_drops_bad_tags_and_finds_nothing_in_noise(caplog):
    good = vars(Parameters("2k", "1/4", "qpsk", "1/2"))
    tags = [
        tag(0, "dvbt"),
        tag(5, "dvbt", to_pmt(good | {"code_rate": "4/5"})),
        tag(9, "dvbt", to_pmt(good)),
    ]
    decoder, soft = (
        widelane.dvbt_decoder(),
        np.random.default_rng(0).integers(-99, 99, 2_000_000, np.int8),
    )
    assert through(soft, decoder, tags=tags).data() == [] and decoder.error is None
    assert caplog.text.count("dropped a dvbt tag") == 2


def test_a_transmitter_s_services_come_in_the_receiver_s_status():
    sent = np.concatenate(list(made_up_packets(2000)))
    transmitter = widelane.dvbt_transmitter(mode="2k", constellation="16qam")
    graph, receiver = gr.top_block(), widelane.dvbt_receiver(rate_hz=RATE_HZ)
    graph.connect(blocks.vector_source_b(sent.ravel()), transmitter, receiver)
    result, status = collect(graph, receiver), Listener(graph, receiver, "status")
    run(graph)
    assert np.array_equal(result()[: len(sent)], sent)
    last = status.values[-1]
    assert (last["standard"], last["services"][0]["name"]) == ("dvbt", "Widelane test")
