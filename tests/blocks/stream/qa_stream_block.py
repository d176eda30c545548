"""Stream Program in flowgraphs."""

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, widelane

from flowgraphs import JUNK, Listener, run, through
from support import ROOT
from widelane import InputError
from widelane.stream import Stream, array, computer, transformer, uint8

PACKETS = ROOT / "examples" / "packets.py"


def test_packets_there_and_back():
    data = np.random.default_rng(0).integers(0, 256, 200 * 1500, np.uint8)
    sender = widelane.stream_program(PACKETS, name="sender", arguments=[200], input_type="byte")
    receiver = widelane.stream_program(PACKETS, name="receiver")
    graph, sink = gr.top_block(), blocks.vector_sink_b()
    graph.connect(blocks.vector_source_b(data), sender, receiver, sink)
    listener = Listener(graph, receiver, "control")
    run(graph)
    assert np.array_equal(sink.data(), data) and listener.values == [(200, 1)] * 1500


@computer
def first(io: Stream[complex, None]) -> tuple[array[complex, 2], complex, float]:
    return io.takes(2), io.take(), 0.5


def test_a_computer_ends_the_flowgraph():
    graph, block = gr.top_block(), widelane.stream_program(first())
    graph.connect(blocks.vector_source_c([1j, 2, 3], True), block)
    listener = Listener(graph, block, "control")
    run(graph)
    (message,) = listener.raw
    assert pmt.c32vector_elements(pmt.tuple_ref(message, 0)) == [1j, 2]
    assert pmt.to_python(message)[1:] == (3, 0.5)


@transformer
def endless(io: Stream[uint8, uint8]) -> None:
    x = io.take()
    while True:
        io.emit(x)


def test_endless_output_ends_with_its_reader():
    sink = through(
        np.array([7], np.uint8), widelane.stream_program(endless()), blocks.head(1, 3_000_000)
    )
    assert len(sink.data()) == 3_000_000 and set(sink.data()) == {7}


SCALER = """
from beside import OFFSET
from widelane.stream import *
GAIN = parameter("gain", int, 1)

@transformer
def program(io: Stream[uint8, uint8], extra: int) -> None:
    while True:
        io.emit(io.take() * GAIN + OFFSET + extra)
"""


def test_parameters_arguments_and_an_import_from_beside(tmp_path, caplog):
    (tmp_path / "beside.py").write_text("OFFSET = 100")
    (tmp_path / "scaler.py").write_text(SCALER)
    items = np.array([1, 2], np.uint8)

    def output(change=lambda _: None, messages=()):
        path = tmp_path / "scaler.py"
        block = widelane.stream_program(path, arguments=[0], parameters={"gain": 2})
        change(block)
        graph, sink = gr.top_block(), blocks.vector_sink_b()
        for message in messages:
            block._receive("parameters", message)
        graph.connect(blocks.vector_source_b(items), block, sink)
        run(graph)
        return sink.data()

    assert output() == [102, 104]
    assert output(lambda block: block.set_parameters({"gain": 3.0})) == [103, 106]
    assert output(lambda block: block.set_arguments([10])) == [112, 114]
    assert output(messages=[pmt.to_pmt({"gain": 4})]) == [104, 108]
    pair = pmt.cons(pmt.intern("gain"), pmt.from_double(5))
    assert output(messages=[pair, pmt.to_pmt({"gain": 0.5}), *JUNK]) == [105, 110]
    assert "which 0.5 is not" in caplog.text


def test_what_is_refused():
    with pytest.raises(InputError, match="does not define 'program'"):
        widelane.stream_program(PACKETS)
    with pytest.raises(InputError, match="input type is byte, not float"):
        widelane.stream_program(PACKETS, name="receiver", input_type="float")
    block = widelane.stream_program(PACKETS, name="scrambler")
    through(np.array([0, 1, 2], np.uint8), block)
    with pytest.raises(InputError, match="takes bit, which 2 is not"):
        block.raise_error()
