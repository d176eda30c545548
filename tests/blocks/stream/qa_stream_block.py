"""Stream Program in flowgraphs."""

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, widelane
from gnuradio.widelane.base.messages import to_pdu

from flowgraphs import JUNK, Listener, Sender, run, tag, through
from support import ROOT
from widelane import InputError, stream
from widelane.stream import Stream, array, computer, map, parameter, repeat, transformer, uint8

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


LENGTH = parameter("pdu_length", int, 0)


@computer
def framed(io: Stream[uint8, uint8]) -> None:
    io.emit(LENGTH >> 8)
    io.emit(LENGTH)
    total = 0
    for _ in range(LENGTH):
        x = io.take()
        total += x
        io.emit(x)
    io.emit(total)


def damage(x: uint8) -> uint8:
    return 0 if x == 0xEE else x


@computer
def unframed(io: Stream[uint8, uint8]) -> bool:
    total = 0
    for _ in range(io.take() << 8 | io.take()):
        x = io.take()
        total += x
        io.emit(x)
    return io.take() == total % 256


def test_pdus_to_a_stream_and_back():
    rng = np.random.default_rng(0)
    packets = [rng.integers(0, 2, size, np.uint8) for size in (1, 60_000, 0, 5, 300, 7)]
    packets[3][2] = 0xEE
    sender = widelane.stream_program(framed(), input_type="pdu")
    receiver = widelane.stream_program(map(damage) >> repeat(unframed()), output_type="pdu")
    graph = gr.top_block()
    Sender(graph, sender, "pdus", [*JUNK[:5], *(to_pdu({}, packet) for packet in packets)])
    graph.connect(sender, receiver)
    listener = Listener(graph, receiver, "pdus")
    run(graph)
    assert [(keys, data.tolist()) for keys, data in listener.values] == [
        ({"control": 1}, packets[n].tolist()) for n in (0, 1, 4, 5)
    ]


def test_a_packet_that_its_pdu_cuts_short_is_not_sent():
    graph = gr.top_block()
    block = widelane.stream_program(repeat(unframed()), input_type="pdu", output_type="pdu")
    Sender(graph, block, "pdus", [to_pdu({}, np.uint8([0, 2, 3, 4, 7, 0, 2, 5, 6]))] * 2)
    listener = Listener(graph, block, "pdus")
    run(graph)
    assert [data.tolist() for _, data in listener.values] == [[3, 4]] * 2


def inverse(x: uint8) -> float:
    return 12 // x


def test_pdus_to_pdus_of_another_type(caplog):
    graph = gr.top_block()
    block = widelane.stream_program(map(inverse), input_type="pdu", output_type="pdu")
    rows = [1, 2], [3, 0], [4]
    Sender(graph, block, "pdus", [to_pdu({"n": n}, np.uint8(row)) for n, row in enumerate(rows)])
    listener = Listener(graph, block, "pdus")
    run(graph)
    found = [(keys["n"], data.tolist()) for keys, data in listener.values]
    assert found == [(0, [12, 6]), (2, [3])] and "division by zero" in caplog.text
    assert pmt.is_f32vector(pmt.cdr(listener.raw[0]))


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
    with pytest.raises(InputError, match="last stage must be"):
        widelane.stream_program(repeat(unframed()) >> map(damage), output_type="pdu")
    with pytest.raises(InputError, match="does not define 'program'"):
        widelane.stream_program(PACKETS)
    with pytest.raises(InputError, match="input type is byte, not float"):
        widelane.stream_program(PACKETS, name="receiver", input_type="float")
    block = widelane.stream_program(PACKETS, name="scrambler")
    through(np.array([0, 1, 2], np.uint8), block)
    with pytest.raises(InputError, match="takes bit, which 2 is not"):
        block.raise_error()


VOLUME, LOUD = stream.tag("volume", float), stream.tag("loud")


@transformer
def sum_and_difference(io: Stream[float, float]) -> None:
    volume = 1.0
    while True:
        left = io.take()
        if io.has_tag(VOLUME):
            volume = io.tag(VOLUME)
        right = io.take()
        io.emit(volume * (left + right))
        if left - right == 7:
            io.put_tag(LOUD)
        io.emit(left - right)


def tags_of(sink):
    return sorted((each.offset, str(each.key), str(each.value)) for each in sink.tags())


def test_several_ports_with_their_tags():
    left, right = np.arange(300_000.0), np.zeros(300_000)
    graph = gr.top_block()
    block = widelane.stream_program(sum_and_difference(), inputs=2, outputs=2)
    note = tag(250_001, "note", pmt.intern("hello"))
    graph.connect(blocks.vector_source_f(left, False, 1, [note]), (block, 0))
    volume = tag(200_000, "volume", pmt.from_long(2))
    graph.connect(blocks.vector_source_f(right, False, 1, [volume]), (block, 1))
    sinks = [blocks.vector_sink_f() for _ in range(2)]
    for port, sink in enumerate(sinks):
        graph.connect((block, port), sink)
    run(graph)
    assert np.array_equal(sinks[0].data(), np.where(left < 200_000, left, 2 * left))
    assert np.array_equal(sinks[1].data(), left)
    passed = [(200_000, "volume", "2"), (250_001, "note", "hello")]
    assert tags_of(sinks[0]) == passed and tags_of(sinks[1]) == [(7, "loud", "#t"), *passed]


def total(items: array[uint8, 3]) -> uint8:
    return sum(items)


@pytest.mark.parametrize(("inputs", "places"), [(3, [4, 4, 4]), (1, [])])
def test_tags_pass_only_where_the_output_keeps_step(inputs, places):
    graph, sink = gr.top_block(), blocks.vector_sink_b()
    block = widelane.stream_program(map(total), inputs=inputs)
    for port in range(inputs):
        graph.connect(blocks.vector_source_b([1] * 9, False, 1, [tag(4, "x")]), (block, port))
    graph.connect(block, sink)
    run(graph)
    assert sink.data() == [3] * (3 * inputs) and [each.offset for each in sink.tags()] == places


TIME, STAMP = stream.tag("rx_time", float), stream.tag("stamp", float)


@computer
def stamped(io: Stream[uint8, uint8]) -> bool:
    io.put_tag(STAMP, io.tag(TIME) + 1)
    io.emit(io.takes(2))
    return True


def test_a_pdus_metadata_is_its_tags():
    graph = gr.top_block()
    block = widelane.stream_program(stamped(), input_type="pdu", output_type="pdu")
    time = pmt.make_tuple(pmt.from_uint64(5), pmt.from_double(0.25))
    metadata = pmt.dict_add(pmt.make_dict(), pmt.intern("rx_time"), time)
    Sender(graph, block, "pdus", [pmt.cons(metadata, pmt.make_u8vector(2, 1))])
    listener = Listener(graph, block, "pdus")
    run(graph)
    assert [fields["stamp"] for fields, _ in listener.values] == [6.25]
