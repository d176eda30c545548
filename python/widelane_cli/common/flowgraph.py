"""Runs a flowgraph to its end, with progress and Ctrl-C."""

import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from tqdm import tqdm

from widelane_cli.common.output import note

_DRAIN_S = 1.0  # after Ctrl-C; it leaves time to print the result before `entry` ends the process
_PROGRESS_INTERVAL_S = 0.05
_reporting = threading.Lock()  # held during each report, and for good by a run() that gives up


def ending_signals() -> list[signal.Signals]:
    """The signals that end a command as Ctrl-C does. Under nohup, a hang-up is not one."""
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        return [signal.SIGINT, signal.SIGTERM]
    return [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def gated(report: Callable[[Any], None]) -> Callable[[Any], None]:
    """Wrap a block's callback, so that a block which run() has left behind reports no more."""

    def call(event: Any) -> None:
        with _reporting:
            report(event)

    return call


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
    elapsed_s = time.perf_counter() - source.first_read_s
    return {"device": device, "elapsed_s": elapsed_s, "samples": source.samples}


def run(source: Any, taps: list[tuple[Any, int]], rate_hz: float, bar: tqdm) -> bool:
    """Feed each block the source's first so many ports. Returns False if interrupted.

    Ctrl-C ends the input, so the blocks finish what they hold. If that takes too long they are
    left behind, and the caller reports what it has. A block's error is raised here.

    Args:
        source: A Recording Source, or another source that counts its `samples`.
        taps: Each block, with the number of the source's ports that it takes.
        rate_hz: The source's sample rate.
        bar: A progress bar in seconds of signal.
    """
    graph = _connect(source, taps)
    deadline_s = math.inf

    def interrupt(*_: object) -> None:
        nonlocal deadline_s
        deadline_s = min(deadline_s, time.monotonic() + _DRAIN_S)
        source.end_early()

    previous = {number: signal.signal(number, interrupt) for number in ending_signals()}
    try:
        with bar, _native_output_to_stderr():
            graph.start()
            waiter = threading.Thread(target=graph.wait)
            waiter.start()
            while waiter.is_alive():
                if time.monotonic() > deadline_s:
                    _reporting.acquire()
                    note("no time to finish the last samples read; the result leaves them out")
                    break
                waiter.join(_PROGRESS_INTERVAL_S)
                played_s = min(source.samples / rate_hz, bar.total or math.inf)
                bar.update(played_s - bar.n)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    for block in (source, *(block for block, _ in taps)):
        block.raise_error()
    was_interrupted = deadline_s < math.inf
    return not was_interrupted


def _connect(source: Any, taps: list[tuple[Any, int]]) -> Any:
    from gnuradio import blocks, gr  # type: ignore[attr-defined]

    graph = gr.top_block()
    for block, ports in taps:
        for port in range(ports):
            graph.connect((source, port), (block, port))
        outputs = block.output_signature()
        if outputs.max_streams():  # the results come through a callback, so a stream is not needed
            graph.connect(block, blocks.null_sink(outputs.sizeof_stream_item(0)))
    return graph
