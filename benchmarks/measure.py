"""What the benchmarks share: a line of the report, and ways to time work."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import blocks, gr  # type: ignore[attr-defined]

from widelane.device.transfer import Copier

# A child forked from this process would inherit its peak memory, so a small one stands between.
_MEASURE = """
import json, resource, subprocess, sys
output = subprocess.run(sys.argv[1:], capture_output=True, text=True, check=True).stdout
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([output, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6]))
"""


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


def send(process: subprocess.Popen, pieces: Iterable[Any]) -> None:
    """Write arrays to a process's input, until they end or it does."""
    assert process.stdin
    with suppress(BrokenPipeError, ValueError), process.stdin:
        for piece in pieces:
            process.stdin.write(piece.data)


def measured(
    command: list[Any], folder: Path, pieces: Iterable[Any] = ()
) -> tuple[str, float, float]:
    """Standard output, CPU seconds and peak megabytes. `pieces` go to standard input."""
    arguments = [sys.executable, "-c", _MEASURE, *map(str, command)]
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(arguments, cwd=folder, **pipes) as process:
        assert process.stdout
        send(process, pieces)
        printed = process.stdout.read()
    require(process.returncode == 0, f"{command}, which failed")
    output, cpu_s, megabytes = json.loads(printed)
    return output, cpu_s, megabytes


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
    """Seconds for each output item, and the output for one pass of the input."""

    wall_s: float
    cpu_s: float
    output: bytes


def flow(make: Callable[[], Any], path: Path, *, timed_on_zeros: bool = False) -> Flow:
    """A cached file, repeating, through the block to a null sink; the median of three seconds.

    `timed_on_zeros` puts a null source in the file's place, for blocks that outrun a file.
    """
    result, block = path.with_suffix(".out"), make()
    sizes = [s.sizeof_stream_item(0) for s in (block.input_signature(), block.output_signature())]
    graph, sink = gr.top_block(), blocks.file_sink(sizes[1], str(result))
    graph.connect(blocks.file_source(sizes[0], str(path)), block, sink)
    graph.run()
    sink.close()

    graph, block, sink = gr.top_block(), make(), blocks.null_sink(sizes[1])
    source = (
        blocks.null_source(sizes[0])
        if timed_on_zeros
        else blocks.file_source(sizes[0], str(path), True)
    )
    graph.connect(source, block, sink)
    graph.start()
    marks = []
    for _ in range(4):
        time.sleep(1)
        marks.append([time.perf_counter(), time.process_time(), sink.nitems_read(0)])
    graph.stop()
    graph.wait()
    require(getattr(block, "error", None) is None, "a block that stopped")
    spans = np.diff(marks, axis=0)
    wall_s, cpu_s = np.median(spans[:, :2] / spans[:, 2:], axis=0)
    return Flow(wall_s, cpu_s, result.read_bytes())


def bus_s(source: np.ndarray, target: np.ndarray) -> float:
    """The time to upload one page-locked array while another is downloaded, with no kernel."""
    import cupy

    up, down = Copier(), Copier()
    before, after = (cupy.empty(a.shape, a.dtype) for a in (source, target))

    def copy() -> None:
        up.upload(source, before.data.ptr)
        down.download(target, after.data.ptr)
        cupy.cuda.Device().synchronize()

    return median_s(copy)
