"""Runs a flowgraph to its end, with progress and Ctrl-C."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from tqdm import tqdm


@contextmanager
def _native_output_to_stderr() -> Iterator[None]:
    """GNU Radio logs to file descriptor 1, where it would corrupt piped results."""
    sys.stdout.flush()
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    try:
        with redirect_stdout(results):
            yield
    finally:
        os.dup2(results.fileno(), 1)
        results.close()


def measures(source: Any, device: str) -> dict[str, Any]:
    """The keys that every result has, once a recording has been played."""
    elapsed_s = time.perf_counter() - source._first_read_s
    return {"device": device, "elapsed_s": elapsed_s, "samples": source.samples}


def run(source: Any, taps: list[tuple[Any, int]], rate_hz: float, bar: tqdm) -> bool:
    """Feed each block the source's first so many ports. Returns False if interrupted.

    Ctrl-C ends the input, so the blocks still finish what they hold.
    """
    from gnuradio import blocks, gr  # type: ignore[attr-defined]

    graph = gr.top_block()
    for block, ports in taps:
        for port in range(ports):
            graph.connect((source, port), (block, port))
        if (outputs := block.output_signature()).max_streams():  # results come through a callback
            graph.connect(block, blocks.null_sink(outputs.sizeof_stream_item(0)))
    interrupted = threading.Event()

    def interrupt(*_: object) -> None:
        interrupted.set()
        source._end_early()

    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        with bar, _native_output_to_stderr():
            graph.start()
            waiter = threading.Thread(target=gr.top_block_wait_unlocked, args=(graph._impl,))
            waiter.start()
            while waiter.is_alive():
                waiter.join(0.1)
                bar.update(min(source.samples / rate_hz, bar.total or float("inf")) - bar.n)
    finally:
        signal.signal(signal.SIGINT, previous)
    for block in (source, *(block for block, _ in taps)):
        block.raise_error()
    return not interrupted.is_set()
