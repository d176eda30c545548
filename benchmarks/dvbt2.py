"""The DVB-T2 receiver on gr-dtv's signals. Speeds are for 32K 256-QAM 2/3 at 25 dB: 40 Mbit/s."""

import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

import numpy as np

from measure import Row, devices, measured, require
from t2_signals import EXAMPLES, Mode, example_mode, numbered_packets, transmit
from widelane.device.transfer import page_locked
from widelane.dvbt import Receiver

RATE_HZ = 64e6 / 7
_SUPERFRAME_S = 2 * Mode().shape.samples / RATE_HZ
_CALL_SUPERFRAMES = 4  # that the engine is given at a time
# The C/N that the guidelines (TS 102 831, table 44) give for a perfect receiver.
_TABLE_DB = {
    ("qpsk", "1/2"): 1.0,
    ("16qam", "2/3"): 8.9,
    ("64qam", "2/3"): 13.5,
    ("256qam", "2/3"): 17.8,
}


def _noisy(signal: np.ndarray, mode: Mode, cn_db: float) -> np.ndarray:
    variance = 10 ** (-cn_db / 10) * mode.shape.fft_size / mode.shape.carriers
    noise = np.random.default_rng(0).standard_normal(2 * len(signal), np.float32)
    return signal + np.float32(np.sqrt(variance / 2)) * noise.view(np.complex64)


def _sent(mode: Mode, frames: int, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    packets = numbered_packets(int(frames * mode.packets_per_frame))
    return transmit(mode, packets, frames, folder), packets


def _received(samples: np.ndarray) -> np.ndarray:
    receiver = Receiver(rate_hz=RATE_HZ, device="cpu")
    return np.concatenate([receiver.process(samples)[0], receiver.flush()[0]])


def _check(received: np.ndarray, sent: np.ndarray, times: int) -> None:
    require(np.array_equal(received, np.tile(sent, (times, 1))), "the receiver")


def examples(folder: Path) -> Iterator[Row]:
    """Each of gr-dtv's, from the middle of a frame. Every packet of the next two must come."""
    for path in sorted(EXAMPLES.glob("vv*.grc")):
        mode = example_mode(path)
        signal, sent = _sent(mode, 3, folder)
        received = _received(_noisy(signal[mode.shape.samples // 2 :], mode, 30))
        require(np.array_equal(received, sent[int(np.ceil(mode.packets_per_frame)) :]), path.name)
        yield Row(path.stem, len(received), "packets, all right")


def sensitivity(folder: Path) -> Iterator[Row]:
    """The least C/N in Gaussian noise, to 0.1 dB, at which four frames give every packet."""
    for (constellation, rate), table_db in _TABLE_DB.items():
        mode = replace(
            Mode(), constellation=constellation, rate=rate, post_modulation="BPSK"
        ).filled()
        (signal, sent), excess_db = _sent(mode, 4, folder), 1.6
        while np.array_equal(_received(_noisy(signal, mode, table_db + excess_db - 0.1)), sent):
            excess_db -= 0.1
        yield Row(f"{constellation} {rate}, over {table_db} dB", excess_db, "dB", at_most=1.5)


def engine(folder: Path) -> Iterator[Row]:
    """From a cold start, in a warm process; the median of three. The superframe repeats."""
    signal, sent = _sent(Mode(), 2, folder)
    for device in devices():
        calls, allocate = (20, page_locked) if device == "cuda" else (3, np.empty)
        samples = allocate((_CALL_SUPERFRAMES, len(signal)), np.complex64)
        samples[:] = _noisy(signal, Mode(), 25)
        speeds = []
        for _ in range(4):
            receiver, began_s = Receiver(rate_hz=RATE_HZ, device=device), time.perf_counter()
            parts = [receiver.process(samples.ravel())[0] for _ in range(calls)]
            parts.append(receiver.flush()[0])
            speeds.append(calls * len(samples) * _SUPERFRAME_S / (time.perf_counter() - began_s))
            _check(np.concatenate(parts), sent, calls * len(samples))
        speed, target = float(np.median(speeds[1:])), 30 if device == "cuda" else None
        yield Row(f"Engine, {receiver.device}", speed, "x real time", at_least=target)


def command(folder: Path) -> Iterator[Row]:
    """The whole command, start-up included, on a cached file; the median of three runs."""
    signal, sent = _sent(Mode(), 2, folder)
    path, output, signal = folder / "samples", folder / "received.ts", _noisy(signal, Mode(), 25)
    ours = [sys.executable, "-m", "widelane_cli", "dvbt", "receive", path, "-o", output]
    ours += ["--format=fc32", f"--rate={RATE_HZ}", "--device=cpu"]
    for superframes in (12, 70):
        with path.open("wb") as file:
            file.writelines([signal.data] * superframes)
        duration_s = superframes * _SUPERFRAME_S
        _, cpu_s, megabytes = sorted((measured(ours, folder) for _ in range(3)), key=itemgetter(1))[
            1
        ]
        _check(np.fromfile(output, np.uint8).reshape(-1, 188), sent, superframes)
        yield Row(
            f"Command, {duration_s:.0f} s of signal",
            duration_s / cpu_s,
            "x real time",
            at_least=1.5,
        )
        yield Row("  peak memory", megabytes, "MB", at_most=700)
