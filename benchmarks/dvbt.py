"""The DVB-T receiver on 8K 64-QAM 2/3 with a guard of 1/32, at 24 dB C/N, beside gr-dtv."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path

import numpy as np

from measure import Row, measured, require
from widelane.device import gpu_problem
from widelane.device.transfer import page_locked
from widelane.dvbt import Receiver

RATE_HZ = 64e6 / 7
SUPERFRAME, SUPERFRAME_PACKETS = 272 * 8448, 4032
SUPERFRAME_S = SUPERFRAME / RATE_HZ
_DATA = Path(os.environ.get("WIDELANE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
_TOOL = _DATA.parent / "tools" / "dvbt_reference.py"


def _superframe(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """From gr-dtv. Its packets repeat, so it can follow itself without a seam."""
    if not _TOOL.exists():
        sys.exit(f"{_TOOL} is missing; set WIDELANE_TEST_DATA")
    packets = np.random.default_rng(0).integers(0, 128, (SUPERFRAME_PACKETS, 188), np.uint8)
    packets[:, 0] = 0x47
    (folder / "sent.ts").write_bytes(3 * packets.tobytes())
    subprocess.run(
        [sys.executable, _TOOL, "tx", folder / "sent.ts", folder / "three", "--cn=24"], check=True
    )
    return np.fromfile(folder / "three", np.complex64)[SUPERFRAME : 2 * SUPERFRAME], packets


def _check(received: np.ndarray, sent: np.ndarray, superframes: int) -> None:
    whole = len(received) > superframes * SUPERFRAME_PACKETS - 16
    require(whole and np.array_equal(received, np.resize(sent, received.shape)), "the receiver")


def engine(folder: Path) -> Iterator[Row]:
    """From a cold start, in a warm process. The stages are timed in a run of their own."""
    signal, sent = _superframe(folder)
    for device, calls in {"cpu": 3, **({} if gpu_problem() else {"cuda": 30})}.items():
        samples = (page_locked if device == "cuda" else np.empty)((8, SUPERFRAME), np.complex64)
        samples[:] = signal
        speeds = []
        for run in range(5):
            receiver = Receiver(rate_hz=RATE_HZ, device=device)
            stopwatch, began_s = receiver.demodulator.stopwatch, time.perf_counter()
            if run == 4:
                stopwatch.start()
            parts = [receiver.process(samples.ravel())[0] for _ in range(calls)] + [
                receiver.flush()[0]
            ]
            speeds.append(8 * calls * SUPERFRAME_S / (time.perf_counter() - began_s))
            _check(np.concatenate(parts), sent, 8 * calls)
        target = 50 if device == "cuda" else None
        yield Row(
            f"Engine, {receiver.device}",
            float(np.median(speeds[1:4])),
            "x real time",
            at_least=target,
        )
        for stage, seconds in stopwatch.seconds.items():
            share = seconds / sum(stopwatch.seconds.values())
            yield Row(f"  {stage} ({share:.0%})", 1e6 * seconds / (272 * 8 * calls), "us a symbol")


def command(folder: Path) -> Iterator[Row]:
    """The whole command, start-up included, on a cached file; the median of three runs."""
    signal, sent = _superframe(folder)
    path, output = folder / "samples", folder / "received.ts"
    ours = [sys.executable, "-m", "widelane_cli", "dvbt", "receive", path, "-o", output, "--json"]
    ours += ["--format=fc32", f"--rate={RATE_HZ}", "--device=cpu"]
    for superframes in (240, 40):
        with path.open("wb") as file:
            file.writelines([signal.data] * superframes)
        duration_s = superframes * SUPERFRAME_S
        text, cpu_s, megabytes = sorted(
            (measured(ours, folder) for _ in range(3)), key=itemgetter(1)
        )[1]
        require(json.loads(text)["uncorrectable"] == 0, "the command")
        _check(np.fromfile(output, np.uint8).reshape(-1, 188), sent, superframes)
        yield Row(
            f"Command, {duration_s:.0f} s of signal", cpu_s / duration_s, "CPU s/s", at_most=0.25
        )
        yield Row("  peak memory", megabytes, "MB", at_most=500)
    theirs_s = measured([sys.executable, _TOOL, "rx", path, output], folder)[1]
    require(sent.tobytes() in output.read_bytes(), "gr-dtv")
    yield Row("gr-dtv, the same file", theirs_s / duration_s, "CPU s/s")
    yield Row("  its CPU time over ours", theirs_s / cpu_s, "x", at_least=6)
