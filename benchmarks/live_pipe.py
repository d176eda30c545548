"""The command behind a pipe that is written by the wall clock, as rtl_sdr writes it."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

import numpy as np

from gps import PLACE, START
from measure import Row, require
from widelane.gnss import Simulator

DURATION_S = 45  # long enough for a cold start, and for a sweep of the sky after it
TRANSFER_BYTES = 1 << 18  # of rtl_sdr and hackrf_transfer
STARTED_S = 3.0  # before this, the command may still be loading
RADIOS = {"RTL-SDR": (2_400_000, "l1ca"), "HackRF": (8_000_000, "l1ca,e1,b1c")}


def _write(pipe: IO[bytes], path: Path, rate_hz: int, began_s: float) -> float:
    """Return the longest that a transfer was held up."""
    longest_s, sent = 0.0, 0
    with pipe, path.open("rb") as file:
        while data := file.read(TRANSFER_BYTES):
            sent += len(data)
            due_s = sent / 2 / rate_hz
            time.sleep(max(began_s + due_s - time.monotonic(), 0))
            pipe.write(data)
            if due_s > STARTED_S:
                longest_s = max(longest_s, time.monotonic() - began_s - due_s)
    return longest_s


def paced(folder: Path) -> Iterator[Row]:
    """From a cold start, with default settings."""
    for radio, (rate_hz, signal) in RADIOS.items():
        sky = Simulator(
            rate_hz=rate_hz,
            position=PLACE,
            start=START,
            signal=signal,
            array=1,
            adc_bits=8,
            noise_counts=20,
            device="cpu",
        )
        with (path := folder / "air.cs8").open("wb") as file:
            for piece in sky.pieces(DURATION_S * rate_hz):
                piece[0].astype(np.int8).tofile(file)
        command = [sys.executable, "-m", "widelane_cli", "gps", "receive", "-", "--jsonl"]
        command += ["--format=cs8", f"--rate={rate_hz}"]
        began_s, late_s = time.monotonic(), []
        with (
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process,
            ThreadPoolExecutor() as pool,
        ):
            assert process.stdin and process.stdout
            held_s = pool.submit(_write, process.stdin, path, rate_hz, began_s)
            for event in map(json.loads, process.stdout):
                if event["event"] == "fix":
                    late_s.append(time.monotonic() - began_s - event["time_s"])
        require(len(late_s) > 15, f"the fixes from the {radio}")
        yield Row(
            f"{radio}, {rate_hz / 1e6:g} Msps: pipe held up", held_s.result(), "s", at_most=0.1
        )
        yield Row("  Latest fix", max(late_s), "s late", at_most=0.5)
        yield Row("  Median fix", float(np.median(late_s)), "s late")
