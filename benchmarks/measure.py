"""What the benchmarks share: a line of the report, and ways to time work."""

import json
import os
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

from widelane.device import gpu_problem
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
    """One line of the report: a figure, and any target that it is held to."""

    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        return f"{self.name:56} {self.value:8.4g} {self.unit:12} {self._verdict()}"

    def _verdict(self) -> str:
        if self.at_most is not None:
            target, is_met = f"<= {self.at_most:g}", self.value <= self.at_most
        elif self.at_least is not None:
            target, is_met = f">= {self.at_least:g}", self.value >= self.at_least
        else:
            return ""
        return f"target {target}: {'met' if is_met else 'MISSED'}"


def send(process: subprocess.Popen, pieces: Iterable[Any]) -> None:
    """Write arrays to a process's input, until they end or it does."""
    assert process.stdin
    with suppress(BrokenPipeError, ValueError), process.stdin:
        for piece in pieces:
            process.stdin.write(piece.data)


def measured(
    command: list[Any], folder: Path, pieces: Iterable[Any] = ()
) -> tuple[str, float, float]:
    """Run a command in `folder`, and return its standard output, CPU seconds and peak megabytes.

    `pieces` are arrays that go to its standard input.
    """
    arguments = [sys.executable, "-c", _MEASURE, *map(str, command)]
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(arguments, cwd=folder, **pipes) as process:
        assert process.stdout
        send(process, pieces)
        printed = process.stdout.read()
    require(process.returncode == 0, f"{command}, which failed")
    output, cpu_s, megabytes = json.loads(printed)
    return output, cpu_s, megabytes


def devices() -> list[str]:
    """The back ends that this machine has."""
    return ["cpu"] if gpu_problem() else ["cpu", "cuda"]


def command_wall_s(arguments: list[Any], folder: Path, device: str) -> float:
    """The wall time of `widelane` with these arguments: the median of three runs after a first.

    On the CPU the whole process is held to one core, the threads that read its files included.
    """
    command = [sys.executable, "-m", "widelane_cli", *map(str, arguments), f"--device={device}"]
    if device == "cpu":
        command = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0))), *command]
    return median_s(lambda: subprocess.run(command, cwd=folder, capture_output=True, check=True), 3)


def require(condition: Any, what: str) -> None:
    """End the benchmark unless its result is right, since a fast wrong answer is worthless."""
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
    """Time a block in a flowgraph, between a cached file that repeats and a null sink.

    The result is the median of three spans of a second, after one second that is not counted.

    Args:
        make: Returns a new block with one input and one output.
        path: The file of input items.
        timed_on_zeros: Puts a null source in the file's place, for a block that outruns a file.
    """
    result, block = path.with_suffix(".out"), make()
    input_bytes = block.input_signature().sizeof_stream_item(0)
    output_bytes = block.output_signature().sizeof_stream_item(0)
    graph, sink = gr.top_block(), blocks.file_sink(output_bytes, str(result))
    graph.connect(blocks.file_source(input_bytes, str(path)), block, sink)
    graph.run()
    sink.close()

    graph, block, sink = gr.top_block(), make(), blocks.null_sink(output_bytes)
    if timed_on_zeros:
        source = blocks.null_source(input_bytes)
    else:
        source = blocks.file_source(input_bytes, str(path), repeat=True)
    graph.connect(source, block, sink)
    graph.start()
    marks = []
    for _ in range(4):
        time.sleep(1)
        marks.append([time.perf_counter(), time.process_time(), sink.nitems_read(0)])
    graph.stop()
    graph.wait()
    require(getattr(block, "error", None) is None, "a block that stopped")
    wall_s, cpu_s, items = np.diff(marks, axis=0).T
    return Flow(np.median(wall_s / items), np.median(cpu_s / items), result.read_bytes())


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
