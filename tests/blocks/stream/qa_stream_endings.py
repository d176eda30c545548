"""A stream program that faults gives what it made first, and an endless one can be interrupted."""

import signal
import threading
import time

import numpy as np
import pytest
from gnuradio import blocks, gr, widelane

from flowgraphs import run, through
from widelane.stream import (
    Program,
    ProgramError,
    Stream,
    array,
    computer,
    map,
    repeat,
    transformer,
    uint8,
)


def divided(x: uint8) -> uint8:
    return 200 // x


def doubled(x: uint8) -> uint8:
    return 2 * x


def total(xs: array[uint8, 3]) -> uint8:
    return xs[0] + xs[1] + xs[2]


@computer
def counted(io: Stream[uint8, uint8]) -> int:
    for _ in range(io.take() % 5):
        io.emit(200 // io.take())
    return 200 // io.take()


FAULTY = {
    "alone": lambda: map(divided),
    "upstream": lambda: map(divided) >> map(total),
    "downstream": lambda: map(doubled) >> map(divided) >> map(doubled),
    "first thread": lambda: map(divided) | map(total),
    "second thread": lambda: map(doubled) | map(divided),
    "computer": lambda: repeat(counted()) >> map(total),
}


@pytest.mark.parametrize("name", FAULTY)
def test_output_before_a_fault_is_kept(name):
    programs = Program(FAULTY[name]()), Program(FAULTY[name](), interpret=True)
    for good in (0, 1, 1000, 4099):
        items = np.random.default_rng(good).integers(1, 100, good + 500).astype(np.uint8)
        items[good : good + 6] = 0
        results = []
        for program in programs:
            program.reset()
            with pytest.raises(ProgramError, match="division by zero") as caught:
                program.process(items)
            results.append((caught.value.result.output.tolist(), caught.value.result.controls))
        assert results[0] == results[1] and len(results[0][0]) >= good // 10, good


def test_the_block_passes_on_what_came_before_a_fault():
    block = widelane.stream_program(map(divided))
    sink = through(np.array([4] * 100_000 + [0, 4], np.uint8), block)
    assert sink.data() == [50] * 100_000 and "division by zero" in str(block.error)


@transformer
def stuck(io: Stream[uint8, uint8]) -> None:
    while True:
        x = io.take()
        while x == 7:
            pass
        io.emit(x)


@transformer
def flood(io: Stream[uint8, uint8]) -> None:
    x = io.take()
    while True:
        io.emit(x)


@transformer
def drain(io: Stream[uint8, None]) -> None:
    while True:
        io.take()


@pytest.mark.parametrize("stage", [stuck, lambda: flood() >> drain()])
def test_ctrl_c_ends_an_endless_loop(stage):
    program = Program(stage())
    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGUSR1]).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            program.process([1, 7])
    finally:
        signal.signal(signal.SIGUSR1, previous)
    with pytest.raises(ProgramError, match=r"qa_stream_endings.py:\d+: .* interrupted"):
        program.process([1])


@pytest.mark.slow
@pytest.mark.parametrize("has_output", [True, False])
def test_stop_ends_an_endless_loop(has_output):
    graph = gr.top_block()
    block = widelane.stream_program(stuck() if has_output else stuck() >> drain())
    graph.connect(blocks.vector_source_b([1, 7], True), block)
    if has_output:
        graph.connect(block, blocks.null_sink(1))
    threading.Timer(0.5, graph.stop).start()
    run(graph, 20)
    assert "interrupted in this loop" in str(block.error)


def test_lock_does_not_interrupt_a_program_that_is_working():
    graph, block = gr.top_block(), widelane.stream_program(stuck())
    graph.connect(blocks.vector_source_b([1, 2], True), block, blocks.null_sink(1))
    graph.start()
    for _ in range(3):
        time.sleep(0.05)
        graph.lock()
        graph.unlock()
    graph.stop()
    graph.wait()
    assert block.error is None
