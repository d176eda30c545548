"""The base classes: ends of input, errors, setters and life cycles."""

import gc
import threading
import time
import weakref

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr
from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.messages import Fields, from_pdu, to_pdu, to_pmt
from gnuradio.widelane.base.source import Source

from flowgraphs import Listener, Sender, drain, feed, run
from support import complex_noise
from widelane import InputError

FC32 = np.dtype(np.complex64)


class Hoarder(Block):
    """Holds its last 1000 samples back until the input ends, and then reports the count."""

    def __init__(self, fail_in=""):
        self.fail_in, self.threads, self.sizes = fail_in, set(), []
        self._begin()
        super().__init__(
            "Hoarder",
            inputs=[FC32],
            outputs=[FC32],
            handlers={"in": self._on_message},
            message_outputs=["count"],
        )

    def _step(self, name):
        self.threads.add(threading.get_ident())
        if name == self.fail_in:
            raise RuntimeError(f"failed in {name}")

    def _begin(self):
        self.held, self.count = np.empty(0, FC32), 0

    def _on_message(self, message):
        self._step("handler")

    def _consume(self, rows):
        self._step("work")
        self.sizes.append(len(rows[0]))
        self.count += len(rows[0])
        joined = np.concatenate([self.held, rows[0]])
        self.held = joined[-1000:]
        self._emit(joined[None, :-1000])

    def _flush(self):
        self._step("flush")
        self._emit(self.held[None])
        self._publish("count", {"count": self.count})


class Repeater(Block):
    def __init__(self, fail=False):
        self.fail = fail
        super().__init__("Repeater", handlers={"in": self._on_message}, message_outputs=["out"])

    def _on_message(self, message):
        if self.fail:
            raise RuntimeError("failed in handler")
        self._publish("out", {"count": Fields(message).integer("count")})


def hoarding(samples, block, **settings):
    graph = gr.top_block()
    (source,) = feed(graph, [samples], block, **settings)
    return graph, source, drain(graph, block, 1)[0]


@pytest.mark.parametrize("count", [0, 1, 999, 1001, 1_048_577, 3_000_001])
def test_nothing_is_lost_at_the_end(count):
    samples, block = complex_noise(0, count), Hoarder()
    graph, _, sink = hoarding(samples, block)
    heard = Listener(graph, block, "count")
    run(graph)
    np.testing.assert_array_equal(np.array(sink.data(), FC32), samples)
    assert heard.values == [{"count": count}]
    assert count < 10**6 or max(block.sizes) > 100_000


def test_the_last_message_always_crosses_a_chain_of_blocks():
    for _ in range(100):
        block, first, second = Hoarder(), Repeater(), Repeater()
        graph, _, sink = hoarding(complex_noise(0, 1234), block)
        graph.msg_connect(block, "count", first, "in")
        graph.msg_connect(first, "out", second, "in")
        heard = Listener(graph, second, "out")
        run(graph, 10)
        assert len(sink.data()) == 1234 and heard.values == [{"count": 1234}]


def test_tags_keep_their_samples():
    tags = [
        gr.python_to_tag(
            {"offset": n, "key": pmt.intern("k"), "value": pmt.from_long(n), "srcid": pmt.PMT_F}
        )
        for n in (0, 17, 4999)
    ]
    graph, _, sink = hoarding(complex_noise(0, 5000), Hoarder(), tags=tags)
    run(graph)
    assert [(tag.offset, pmt.to_long(tag.value)) for tag in sink.tags()] == [
        (0, 0),
        (17, 17),
        (4999, 4999),
    ]


def test_downstream_ending_first_ends_an_endless_source():
    graph, block = gr.top_block(), Hoarder()
    head, sink = blocks.head(8, 5000), blocks.vector_sink_c()
    feed(graph, [complex_noise(0, 100)], block, repeat=True)
    graph.connect(block, head, sink)
    run(graph, 10)
    assert len(sink.data()) == 5000


def test_stop_does_not_flush_even_with_a_full_queue():
    graph, block = gr.top_block(), Hoarder()
    feed(graph, [complex_noise(0, 100)], block, repeat=True)
    graph.connect(block, blocks.throttle(8, 1e6), blocks.null_sink(8))
    heard = Listener(graph, block, "count")
    graph.start()
    time.sleep(0.5)
    graph.stop()
    graph.wait()
    assert 0 < block.count < 10**7 and heard.values == [] and block.error is None


def test_lock_and_unlock_keep_what_the_block_holds():
    """GNU Radio itself discards what lies in its buffers then."""
    block, held = Hoarder(), []
    block._step = lambda name: time.sleep(0.1)
    block._pause = lambda: held.append(block.held.real)
    graph, _, sink = hoarding(np.arange(6_000_000).astype(FC32), block)
    graph.start()
    while not block.count:
        time.sleep(0.01)
    graph.lock()
    graph.unlock()
    graph.wait()
    out = np.array(sink.data(), FC32).real
    assert len(held) == 2 and np.isin(held, out).all() and (np.diff(out) > 0).all()


def test_a_second_run_starts_afresh():
    samples, block = complex_noise(0, 5000), Hoarder()
    graph, source, sink = hoarding(samples, block)
    heard = Listener(graph, block, "count")
    run(graph)
    source.rewind()
    run(graph)
    np.testing.assert_array_equal(np.array(sink.data(), FC32), np.tile(samples, 2))
    assert heard.values == [{"count": 5000}] * 2


@pytest.mark.parametrize("place", ["work", "flush", "handler"])
def test_an_exception_ends_the_graph_and_can_be_raised_again(place, caplog):
    block = Hoarder(place)
    graph, _, _ = hoarding(complex_noise(0, 5000), block, repeat=place != "flush")
    Sender(graph, block, "in", [{}])
    run(graph, 10)
    assert f"Hoarder stopped: failed in {place}" in caplog.text
    with pytest.raises(RuntimeError, match=place):
        block.raise_error()


def test_an_exception_in_a_message_block_or_a_source_ends_it():
    class Broken(Source):
        def _produce(self, rows):
            raise OSError("gone")

    graph, source, repeater = gr.top_block(), Broken("Broken", FC32, 1), Repeater(fail=True)
    graph.connect(source, blocks.null_sink(8))
    Sender(graph, repeater, "in", [{}])
    Listener(graph, repeater, "out")
    run(graph, 10)
    assert isinstance(source.error, OSError) and isinstance(repeater.error, RuntimeError)


def test_setters_run_on_the_blocks_thread_and_a_bad_one_is_logged(caplog):
    def refuse():
        raise InputError("too big")

    block = Hoarder()
    block._later("gain", lambda: block._step("setter"))
    block._later("size", refuse)
    graph, _, _ = hoarding(complex_noise(0, 10), block)
    run(graph)
    assert len(block.threads) == 1 and threading.get_ident() not in block.threads
    assert "keeps its size: too big" in caplog.text and block.error is None


def test_a_block_that_nothing_references_survives():
    graph, _, sink = hoarding(complex_noise(0, 5000), Hoarder())
    gc.collect()
    run(graph)
    assert len(sink.data()) == 5000


def test_a_flowgraph_holds_its_blocks_until_they_are_disconnected():
    graph, source, sink = hoarding(complex_noise(0, 5000), block := Hoarder())
    weak = weakref.ref(block)
    del block
    for _ in range(2):
        run(graph)
        gc.collect()
        source.rewind()
    assert len(sink.data()) == 10_000
    graph.disconnect(source, weak())
    graph.disconnect(weak(), sink)
    gc.collect()
    assert weak() is None


def test_a_flowgraph_holds_a_users_hierarchical_block_for_the_blocks_inside():
    def wrapped():
        signature = gr.io_signature(1, 1, FC32.itemsize)
        outer = gr.hier_block2("outer", signature, signature)
        outer.connect(outer, Hoarder(), outer)
        return outer

    graph, _, sink = hoarding(complex_noise(0, 5000), wrapped())
    gc.collect()
    run(graph)
    assert len(sink.data()) == 5000


def test_every_kind_of_edge_holds_a_block():
    graph, block = gr.top_block(), Hoarder()
    source, sink, reader = blocks.null_source(8), blocks.null_sink(8), blocks.message_debug()
    graph.connect(source, block, sink)
    graph.msg_connect((block, "count"), (reader, "store"))
    weak = weakref.ref(block)
    del block
    graph.disconnect((source, 0), (weak(), 0))
    graph.disconnect(weak(), sink)
    gc.collect()
    assert weak() is not None
    graph.msg_disconnect(weak(), "count", reader, "store")
    gc.collect()
    assert weak() is None


def test_conversion_takes_numpy_values_and_large_payloads():
    value = {
        "a": np.float32(0.5),
        "b": [np.int64(2**40), np.True_],
        "c": np.eye(2) * 1j,
        "d": "text",
    }
    back = pmt.to_python(to_pmt(value))
    np.testing.assert_array_equal(back.pop("c"), [1j, 0, 0, 1j])
    assert back == {"a": 0.5, "b": [2**40, True], "d": "text"}
    for payload in (complex_noise(0, 10**6), np.empty(0)):
        fields, payload_back = from_pdu(to_pdu({"n": 3}, payload))
        assert fields.integer("n") == 3 and payload_back == payload.tobytes()
