"""Ten times the input through each receiver, and how soon a command ends when it must."""

import errno
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

import dvbt
import gps
import sar
import wifi
from measure import Row, measured, require, send
from widelane.gnss import Jammer, Simulator
from widelane.radar import PhaseHistory, write_history
from widelane.wifi.capture import read_psdus

_COMMAND = sys.executable, "-m", "widelane_cli"
_GPS_HZ = 2_500_000
_GPS_FIRST_FIX_S = 21  # at most, from gps.START
_GPS_FIXES_A_SECOND = 10
_WIFI_FRAMES = 100  # in the piece that repeats
_PATIENCE_S = 60  # for a command to end
_BUSY_BYTES = 20_000  # a command whose output is this long is under way
_SCANS = """
import sys
from gnuradio import gr, widelane
scanner = dict(points=(96, 96), step_m=1.5e-3, frequencies=201)
band = dict(first_hz=75e9, last_hz=110e9)
graph, sink = gr.top_block(), widelane.image_sink("volume", formats="npz", numbered=True)
source = widelane.near_field_simulator(**scanner, **band, scans=int(sys.argv[1]))
assembler = widelane.scan_assembler(**scanner)
imager = widelane.range_migration_imager(**scanner, **band, distance_m=0.3, device="cpu")
graph.connect(source, assembler)
graph.msg_connect(assembler, "scan", imager, "scan")
graph.msg_connect(imager, "image", sink, "image")
graph.run()
"""


@dataclass(frozen=True)
class _Stream:
    """A command that reads samples from a pipe and writes the file `out`.

    Attributes:
        name: For the report.
        arguments: The command's, without its input.
        usual_s: The seconds of signal in the shorter run.
        pieces: Gives the samples of so many seconds.
        is_whole: Whether the file `out` holds all that so many seconds should give.
    """

    name: str
    arguments: list[str]
    usual_s: float
    pieces: Callable[[float], Iterable[Any]]
    is_whole: Callable[[Path, float], bool]

    @property
    def command(self) -> list[str]:
        return [*_COMMAND, *self.arguments, "-", "--device=cpu"]


def _gps() -> _Stream:
    def pieces(duration_s: float) -> Iterator[np.ndarray]:
        jammers = [Jammer("noise", 50, 120, 10, start_s=30)]
        sky = Simulator(rate_hz=_GPS_HZ, position=gps.PLACE, start=gps.START, jammers=jammers)
        return (piece.transpose(1, 0, 2).copy() for piece in sky.pieces(int(duration_s * _GPS_HZ)))

    def is_whole(out: Path, duration_s: float) -> bool:
        fixes = out.read_bytes().count(b"GGA")
        return fixes >= _GPS_FIXES_A_SECOND * (duration_s - _GPS_FIRST_FIX_S)

    samples = f"--format=sc16 --rate={_GPS_HZ} --channels=4"
    outputs = f"--fix-interval={1 / _GPS_FIXES_A_SECOND} --nmea=out --rinex=rinex"
    return _Stream(
        name="GPS",
        arguments=f"gps receive {samples} {outputs}".split(),
        usual_s=40,
        pieces=pieces,
        is_whole=is_whole,
    )


def _television(folder: Path) -> _Stream:
    samples, packets = dvbt.superframe_and_packets(folder)

    def count(duration_s: float) -> int:
        return round(duration_s / dvbt.SUPERFRAME_S)

    def is_whole(out: Path, duration_s: float) -> bool:
        """The first superframe may be spent on locking."""
        return out.read_bytes().count(packets.tobytes()) >= count(duration_s) - 1

    return _Stream(
        name="DVB-T",
        arguments=f"dvbt receive --format=fc32 --rate={dvbt.RATE_HZ} -o out".split(),
        usual_s=10,
        pieces=lambda duration_s: repeat(samples, count(duration_s)),
        is_whole=is_whole,
    )


def _wireless() -> _Stream:
    samples = wifi.frames_on_air(54, 1500, 30, _WIFI_FRAMES)

    def count(duration_s: float) -> int:
        return round(duration_s * 20e6 / len(samples))

    def is_whole(out: Path, duration_s: float) -> bool:
        return sum(1 for _ in read_psdus(out)) == _WIFI_FRAMES * count(duration_s)

    return _Stream(
        name="Wi-Fi",
        arguments=["wifi", "receive", "--format=fc32", "--rate=20M", "-o", "out"],
        usual_s=5,
        pieces=lambda duration_s: repeat(samples, count(duration_s)),
        is_whole=is_whole,
    )


def _streams(folder: Path) -> list[_Stream]:
    return [_gps(), _television(folder), _wireless()]


def _growth(name: str, run: Callable[[int], tuple[str, float, float]]) -> Iterator[Row]:
    """Time may grow with the input, and memory may not. Each is allowed a tenth more."""
    run(1)  # fills the caches
    (_, short_s, short_mb), (_, long_s, long_mb) = run(1), run(10)
    yield Row(name, short_s, "CPU s")
    yield Row("  ten times that", long_s, "CPU s", at_most=round(11 * short_s, 1))
    yield Row("  peak memory", short_mb, "MB")
    yield Row("  with ten times the input", long_mb, "MB", at_most=round(1.1 * short_mb))


def tenfold(folder: Path) -> Iterator[Row]:
    """The time and memory of whole processes, start-up included, with ten times their input."""
    for stream in _streams(folder):

        def receive(times: int, stream: _Stream = stream) -> tuple[str, float, float]:
            result = measured(stream.command, folder, stream.pieces(times * stream.usual_s))
            require(stream.is_whole(folder / "out", times * stream.usual_s), stream.name)
            return result

        yield from _growth(f"{stream.name}, {stream.usual_s} s", receive)

    scene = sar.six_targets(1)

    def form(times: int) -> tuple[str, float, float]:
        samples, path_m = (np.tile(a, (8 * times, 1)) for a in (scene.samples, scene.positions_m))
        history = PhaseHistory(samples, path_m, scene.waveform, grid=scene.grid)
        write_history(folder / "pulses.npz", history)
        options = "pulses.npz", "-o", "image.npz", "--device=cpu", "--memory=200M"
        result = measured([*_COMMAND, "sar", "form", *options], folder)
        peak = np.abs(np.load(folder / "image.npz")["image"]).max()
        require(abs(peak / history.pulses - 1) < 0.1, "the SAR image")
        return result

    yield from _growth(f"SAR, {8 * scene.pulses} pulses", form)

    def scan(times: int) -> tuple[str, float, float]:
        result = measured([sys.executable, "-c", _SCANS, 30 * times], folder)
        volumes = list(folder.glob("volume*.npz"))
        require(len(volumes) == 30 * times, "the scans")
        for path in volumes:
            path.unlink()
        return result

    yield from _growth("Millimetre wave, 30 scans", scan)


def _interrupt(process: subprocess.Popen, _: Path) -> None:
    process.send_signal(signal.SIGINT)


def _close_pipe(process: subprocess.Popen, _: Path) -> None:
    assert process.stdout
    process.stdout.close()


def _fill_disk(process: subprocess.Popen, out: Path) -> None:
    """A limit on the size of files stands in for it."""
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (out.stat().st_size,) * 2)


_ENDINGS = {
    "Ctrl-C": (_interrupt, "interrupted"),
    "a closed pipe": (_close_pipe, "was closed"),
    "a full disk": (_fill_disk, os.strerror(errno.EFBIG)),
}


def _ending_s(stream: _Stream, ending: str, folder: Path) -> float:
    (cause, message), out = _ENDINGS[ending], folder / "out"
    out.unlink(missing_ok=True)
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*stream.command, "--jsonl"], cwd=folder, bufsize=0, **pipes) as process:
        assert process.stdout and process.stderr
        os.set_blocking(process.stdout.fileno(), False)
        threading.Thread(target=send, args=(process, stream.pieces(3600)), daemon=True).start()
        while process.poll() is None and not (out.exists() and out.stat().st_size > _BUSY_BYTES):
            process.stdout.read()
            time.sleep(0.002)
        began_s = time.perf_counter()
        cause(process, out)
        while process.poll() is None and time.perf_counter() < began_s + _PATIENCE_S:
            with suppress(ValueError):  # it may be closed
                process.stdout.read()
            time.sleep(0.002)
        seconds = time.perf_counter() - began_s
        process.kill()
        require(message in process.stderr.read().decode(), f"{stream.name} after {ending}")
    return seconds


def endings(folder: Path) -> Iterator[Row]:
    """From the cause to the exit of a busy command; the slowest of three."""
    for stream in _streams(folder):
        for ending in _ENDINGS:
            seconds = max(_ending_s(stream, ending, folder) for _ in range(3))
            yield Row(f"{stream.name}: {ending}", seconds, "s", at_most=2)
