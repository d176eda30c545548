"""What the benchmarks share: a line of the report, and ways to time work."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import blocks, gr  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Row:
    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        verdict = ""
        if self.at_least is not None:
            verdict = (
                f"target >= {self.at_least:g}: {'met' if self.value >= self.at_least else 'MISSED'}"
            )
        if self.at_most is not None:
            verdict = (
                f"target <= {self.at_most:g}: {'met' if self.value <= self.at_most else 'MISSED'}"
            )
        return f"{self.name:56} {self.value:8.4g} {self.unit:12} {verdict}"


def require(condition: Any, what: str) -> None:
    """A fast wrong answer must fail."""
    if not condition:
        raise RuntimeError(f"wrong result from {what}")


def median_s(work: Callable[[], object], runs: int = 7) -> float:
    """The median time of `work`, after one run that is not counted."""
    times = []
    for _ in range(runs + 1):
        began_s = time.perf_counter()
        work()
        times.append(time.perf_counter() - began_s)
    return statistics.median(times[1:])


@dataclass(frozen=True)
class Flow:
    """Seconds for each input item, and the output for the start of the input."""

    wall_s: float
    cpu_s: float
    output: bytes


def flow(make: Callable[[], Any], path: Path, *, items: int, checked: int) -> Flow:
    """File source (cached, repeating), head, the block, null sink; the median of three runs."""
    times = []
    result = path.with_suffix(".out")
    for count in (checked, items, items, items):
        graph, block = gr.top_block(), make()
        sizes = [
            s.sizeof_stream_item(0) for s in (block.input_signature(), block.output_signature())
        ]
        sink = blocks.null_sink(sizes[1]) if times else blocks.file_sink(sizes[1], str(result))
        graph.connect(
            blocks.file_source(sizes[0], str(path), True), blocks.head(sizes[0], count), block, sink
        )
        began = np.array([time.perf_counter(), time.process_time()])
        graph.run()
        times.append((np.array([time.perf_counter(), time.process_time()]) - began) / count)
        require(getattr(block, "error", None) is None, "a block that stopped")
        if count == checked:
            sink.close()
    return Flow(*np.median(times[1:], axis=0), output=result.read_bytes())
