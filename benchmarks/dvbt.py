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

from measure import Row, devices, measured, require
from widelane.device.transfer import page_locked
from widelane.dvbt import Receiver

RATE_HZ = 64e6 / 7
SUPERFRAME_SYMBOLS, SUPERFRAME_PACKETS = 272, 4032
SUPERFRAME = SUPERFRAME_SYMBOLS * (8192 + 256)  # samples
_CALL_SUPERFRAMES = 8  # that the engine is given at a time
SUPERFRAME_S = SUPERFRAME / RATE_HZ
_DATA = Path(os.environ.get("WIDELANE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
_TOOL = _DATA.parent / "tools" / "dvbt_reference.py"


def superframe_and_packets(folder: Path) -> tuple[np.ndarray, np.ndarray]:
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


def check_packets(received: np.ndarray, sent: np.ndarray, superframes: int) -> None:
    whole = len(received) > superframes * SUPERFRAME_PACKETS - 16
    require(whole and np.array_equal(received, np.resize(sent, received.shape)), "the receiver")


def _speed(receiver: Receiver, samples: np.ndarray, calls: int, sent: np.ndarray) -> float:
    """Times real time, for `samples` given that many times."""
    began_s = time.perf_counter()
    parts = [receiver.process(samples)[0] for _ in range(calls)]
    parts.append(receiver.flush()[0])
    elapsed_s = time.perf_counter() - began_s
    check_packets(np.concatenate(parts), sent, _CALL_SUPERFRAMES * calls)
    return _CALL_SUPERFRAMES * calls * SUPERFRAME_S / elapsed_s


def _median_speed(device: str, samples: np.ndarray, calls: int, sent: np.ndarray) -> float:
    """Of three new receivers, after one that warms the process up."""
    speeds = [
        _speed(Receiver(rate_hz=RATE_HZ, device=device), samples, calls, sent) for _ in range(4)
    ]
    return float(np.median(speeds[1:]))


def _with_bursts(signal: np.ndarray, interval_s: float) -> np.ndarray:
    """Add 10 µs of noise, 20 dB over the signal, in each interval."""
    rng, length = np.random.default_rng(0), round(10e-6 * RATE_HZ)
    amplitude = 10 * np.sqrt(np.mean(np.abs(signal) ** 2) / 2)
    result, interval = signal.copy(), round(interval_s * RATE_HZ)
    for first in range(interval // 2, len(signal) - length, interval):
        result[first : first + length] += amplitude * rng.normal(size=2 * length).view(complex)
    return result


def engine(folder: Path) -> Iterator[Row]:
    """From a cold start, in a warm process. The stages are timed in a run of their own."""
    clean, sent = superframe_and_packets(folder)
    faulty = {
        "an echo past the guard, 35 us late at -15 dB": clean + 0.178 * np.roll(clean, 320),
        "a burst in each 10 ms": _with_bursts(clean, 10e-3),
        "a burst in each millisecond": _with_bursts(clean, 1e-3),
    }
    for device in devices():
        on_gpu = device == "cuda"
        calls = 30 if on_gpu else 3
        allocate = page_locked if on_gpu else np.empty
        samples = allocate((_CALL_SUPERFRAMES, SUPERFRAME), np.complex64)
        samples[:] = clean
        speed = _median_speed(device, samples.ravel(), calls, sent)
        receiver = Receiver(rate_hz=RATE_HZ, device=device)
        stopwatch = receiver.demodulator.stopwatch
        stopwatch.start()
        _speed(receiver, samples.ravel(), calls, sent)

        name, target = f"Engine, {receiver.device}", 150 if on_gpu else None
        yield Row(name, speed, "x real time", at_least=target)
        symbols = SUPERFRAME_SYMBOLS * _CALL_SUPERFRAMES * calls
        for stage, seconds in stopwatch.seconds.items():
            share = seconds / sum(stopwatch.seconds.values())
            yield Row(f"  {stage} ({share:.0%})", 1e6 * seconds / symbols, "us a symbol")
        for fault, signal in faulty.items():
            samples[:] = signal
            speed = _median_speed(device, samples.ravel(), calls // 3, sent)
            yield Row(f"  with {fault}", speed, "x real time")


def command(folder: Path) -> Iterator[Row]:
    """The whole command, start-up included, on a cached file; the median of three runs."""
    signal, sent = superframe_and_packets(folder)
    path, output = folder / "samples", folder / "received.ts"
    ours = [sys.executable, "-m", "widelane_cli", "dvbt", "receive", path, "-o", output, "--json"]
    ours += ["--format=fc32", f"--rate={RATE_HZ}", "--device=cpu"]
    for superframes in (240, 24):
        with path.open("wb") as file:
            file.writelines([signal.data] * superframes)
        duration_s = superframes * SUPERFRAME_S
        runs = sorted((measured(ours, folder) for _ in range(3)), key=itemgetter(1))
        text, cpu_s, megabytes = runs[1]
        require(json.loads(text)["uncorrectable"] == 0, "the command")
        check_packets(np.fromfile(output, np.uint8).reshape(-1, 188), sent, superframes)
        yield Row(
            f"Command, {duration_s:.0f} s of signal", cpu_s / duration_s, "CPU s/s", at_most=0.25
        )
        yield Row("  peak memory", megabytes, "MB", at_most=500)
    theirs_s = measured([sys.executable, _TOOL, "rx", path, output], folder)[1]
    require(sent.tobytes() in output.read_bytes(), "gr-dtv")
    yield Row("gr-dtv, the same file", theirs_s / duration_s, "CPU s/s")
    yield Row("  its CPU time over ours", theirs_s / cpu_s, "x", at_least=7)
