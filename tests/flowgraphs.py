"""Small flowgraphs for the tests of blocks."""

import threading

import numpy as np
import pmt
from gnuradio import blocks, gr
from gnuradio.widelane.base.messages import to_pmt


def run(graph, timeout_s=120):
    """Run to the end, and fail rather than hang."""
    graph.start()
    waiter = threading.Thread(target=gr.top_block_wait_unlocked, args=(graph._impl,), daemon=True)
    waiter.start()
    waiter.join(timeout_s)
    if waiter.is_alive():
        graph.stop()
        raise AssertionError("the flowgraph did not end by itself")


def feed(graph, rows, *targets, tags=(), repeat=False):
    """Connect a vector source for each row, complex or int16 pairs, to every target."""
    sources = []
    for port, row in enumerate(rows):
        if row.dtype == np.int16:
            sources.append(blocks.vector_source_s(row.ravel(), repeat, 2, list(tags)))
        else:
            sources.append(blocks.vector_source_c(row, repeat, 1, list(tags)))
        for target in targets:
            graph.connect(sources[-1], (target, port))
    return sources


def join(graph, source, target, ports=4):
    for port in range(ports):
        graph.connect((source, port), (target, port))


class Listener:
    """The messages of one port, as Python values."""

    def __init__(self, graph, block, port):
        self.debug = blocks.message_debug()
        graph.msg_connect(block, port, self.debug, "store")

    @property
    def raw(self):
        return [self.debug.get_message(i) for i in range(self.debug.num_messages())]

    @property
    def values(self):
        return [pmt.to_python(message) for message in self.raw]


class Sender(gr.basic_block):
    """Sends messages as the flowgraph starts, before any sample flows, and then ends."""

    def __init__(self, graph, block, port, messages):
        gr.basic_block.__init__(self, "sender", None, None)
        self._messages = [to_pmt(m) if isinstance(m, dict) else m for m in messages]
        self.message_port_register_out(pmt.intern("out"))
        graph.msg_connect(self, "out", block, port)
        graph.senders = [*vars(graph).get("senders", []), self]

    def start(self):
        for message in self._messages:
            self.message_port_pub(pmt.intern("out"), message)
        done = pmt.cons(pmt.intern("done"), pmt.from_long(1))
        self.to_basic_block()._post(pmt.intern("system"), done)
        return True


def drain(graph, block, ports):
    sinks = [blocks.vector_sink_c() for _ in range(ports)]
    for port, sink in enumerate(sinks):
        graph.connect((block, port), sink)
    return sinks


JUNK = [
    pmt.PMT_NIL,
    pmt.PMT_T,
    pmt.intern("hello"),
    pmt.from_long(3),
    pmt.cons(pmt.intern("prn"), pmt.from_long(3)),
    pmt.cons(pmt.make_dict(), pmt.make_u8vector(5, 1)),
    pmt.make_vector(2, pmt.PMT_NIL),
]


def tag(offset, key, value=pmt.PMT_T):
    return gr.tag_utils.python_to_tag((offset, pmt.intern(key), value, pmt.PMT_F))


def through(items, *chain, tags=(), messages=None, width=1):
    """The sink after a chain that is fed bytes, floats or rows of complex values.

    `messages` is a port of the first block and what it is sent.
    """
    graph = gr.top_block()
    if items.dtype.kind == "c":
        source = blocks.vector_source_c(items.ravel(), False, items.shape[1], list(tags))
        sink = blocks.vector_sink_c(width)
    else:
        make = blocks.vector_source_f if items.dtype.kind == "f" else blocks.vector_source_b
        source = make(
            items if items.dtype.kind == "f" else items.view(np.uint8), False, 1, list(tags)
        )
        sink = blocks.vector_sink_b()
    graph.connect(source, *chain, sink)
    if messages:
        for message in messages[1]:
            message = to_pmt(message) if isinstance(message, dict) else message
            chain[0].to_basic_block()._post(pmt.intern(messages[0]), message)
    run(graph)
    return sink
