"""The GPS receiver's benchmarks. Each checks its result, so that a fast wrong answer fails."""

import json
import os
import shutil
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

import _widelane
import peer
from measure import Row, bus_s, command_wall_s, devices, measured, require
from widelane.device import gpu_problem
from widelane.device.transfer import page_locked
from widelane.gnss import Acquisition, Fix, Position, Receiver, Simulator

RATE = 20_000_000
ARRAY_S, ANTENNA_S, PIECE_S = 40, 60, 2
PLACE = Position(37.4275, -122.1697, 30.0)
START = datetime.fromisoformat("2026-06-01T12:00:10Z")
CORES = len(os.sched_getaffinity(0))
ARGUMENTS = ["gps", "receive", "--signal=l1ca", "--format=sc16", f"--rate={RATE}"]
WIDELANE = [sys.executable, "-m", "widelane_cli"]
COMMAND = [*WIDELANE, *ARGUMENTS]


def _sky(elements: int, rate_hz: int = RATE) -> Simulator:
    return Simulator(rate_hz=rate_hz, position=PLACE, array=elements, start=START, threads=CORES)


def error_m(fix: Fix | dict[str, Any], truth: Position = PLACE) -> float:
    """Of a fix, as the engine or the command's JSON gives it."""
    fields = fix if isinstance(fix, dict) else vars(fix)
    where = Position(fields["lat_deg"], fields["lon_deg"], fields["height_m"])
    return float(np.linalg.norm(truth.offset_enu_m(where)))


def _check(fixes: list[dict[str, Any]], duration_s: int) -> None:
    last = fixes[-1]
    good = error_m(last) < 5 and last["satellites"] == 12
    if not good or len(fixes) != duration_s - 20:
        raise RuntimeError(f"the receiver went wrong: {len(fixes)} fixes, the last {last}")


def acquisition(_: Path) -> Iterator[Row]:
    """32 PRNs, 5 kHz either side, 20 ms, four elements at 20 Msps; the median of 9 searches."""
    samples = _sky(4).read(RATE // 50)
    for device, most_ms in {"cpu": 1000, **({} if gpu_problem() else {"cuda": 20})}.items():
        engine = Acquisition(rate_hz=RATE, elements=4, device=device)
        times_ms = []
        for _search in range(10):
            began_s = time.perf_counter()
            found = engine.search(samples)
            times_ms.append(1000 * (time.perf_counter() - began_s))
            if len(found) != 12:
                raise RuntimeError(f"{len(found)} satellites were found, not 12")
        name = f"Cold acquisition, {engine.device}"
        yield Row(name, statistics.median(times_ms[1:]), "ms", at_most=most_ms)
        yield Row(f"{name}, a process's first", times_ms[0], "ms")


class _Timed:
    """A receiver on one back end, and the time that it has taken."""

    def __init__(self, device: str, target: str = "", threads: int = 1) -> None:
        self._target, self.threads = target, threads
        _widelane.choose_target(target)
        self._receiver = Receiver(
            rate_hz=RATE, elements=4, signal="l1ca", device=device, threads=threads
        )
        self._fixes: list[dict[str, Any]] = []
        self.pieces_s: list[float] = []

    def process(self, samples: np.ndarray | None) -> None:
        _widelane.choose_target(self._target)
        began_s = time.perf_counter()
        events = self._receiver.flush() if samples is None else self._receiver.process(samples)
        self._receiver.bank.satellites()  # waits for the GPU, which must not work off the clock
        self.pieces_s.append(time.perf_counter() - began_s)
        _widelane.choose_target("")
        self._fixes += [vars(event) for event in events if isinstance(event, Fix)]

    def row(self) -> Row:
        self.process(None)
        _check(self._fixes, ARRAY_S)
        device = self._receiver.device
        name = f"Engine, {device}" + ("" if device.is_gpu else f", {self.threads} thread(s)")
        target = 4 if self.threads == 1 and not device.is_gpu else None
        return Row(name, self.speed, "x real time", at_least=target)

    @property
    def speed(self) -> float:
        return ARRAY_S / sum(self.pieces_s)


def _gpu_rows(engine: _Timed, samples: np.ndarray) -> Iterator[Row]:
    """The engine against the bus. A typical piece has no search in it."""
    copies = PIECE_S / bus_s(samples, page_locked(1, np.uint8))
    yield Row("  in a typical piece", PIECE_S / statistics.median(engine.pieces_s), "x real time")
    yield Row("  the copies alone", copies, "x real time")
    yield Row("  the engine's share of that", 100 * engine.speed / copies, "%", at_least=70)


def array(folder: Path) -> Iterator[Row]:
    """The paper's workload from a cold start to 20 fixes: the engine, then the whole flowgraph."""
    best, *others = _widelane.targets()
    engines = [_Timed("cpu", target) for target in (best, *(t for t in others if t == "AVX2"))]
    engines += [_Timed("cpu", best, threads) for threads in (2, 4, 8) if threads <= CORES]
    shape = (4, PIECE_S * RATE, 2)
    samples = np.empty(shape, np.int16) if gpu_problem() else page_locked(shape, np.int16)
    if not gpu_problem():
        _Timed("cuda").process(_sky(4).read(RATE // 5))  # compiles the kernels
        engines.append(_Timed("cuda"))
    sky, paths = _sky(4), [folder / f"element{n}" for n in range(4)]
    with ExitStack() as stack:
        files = [stack.enter_context(path.open("wb")) for path in paths]
        for _piece in range(ARRAY_S // PIECE_S):
            np.concatenate(list(sky.pieces(PIECE_S * RATE)), axis=1, out=samples)
            for engine in engines:
                engine.process(samples)
            for row, file in zip(samples, files):
                file.write(row.data)
                file.flush()
                os.fsync(file.fileno())  # or the writing would overlap the next timing
    for engine in engines:
        yield engine.row()
        if engine.threads == 8:
            yield Row("  over one thread", engine.speed / engines[0].speed, "x", at_least=5)
    if not gpu_problem():
        yield from _gpu_rows(engines[-1], samples)

    for device in devices():
        wall_s = command_wall_s([*ARGUMENTS, *paths], folder, device)
        yield Row(f"Whole command, {device}", ARRAY_S / wall_s, "x real time")
        runs = [
            measured([*COMMAND, *paths, "--json", f"--device={device}"], folder) for _ in range(3)
        ]
        results = [json.loads(output) for output, _, _ in runs]
        _check(results[0]["fixes"], ARRAY_S)
        speed = ARRAY_S / statistics.median(result["elapsed_s"] for result in results)
        name = f"Flowgraph from four files, {results[0]['device']}"
        yield Row(name, speed, "x real time", at_least=45 if device == "cuda" else None)
        if device == "cpu":
            yield Row("  of the engine's speed", 100 * speed / engines[0].speed, "%", at_least=90)
            yield Row(
                f"Peak memory, CPU, {ARRAY_S} s", max(run[2] for run in runs), "MB", at_most=600
            )
    for path in paths:
        os.truncate(path, 4 * RATE * ARRAY_S // 10)
    megabytes = measured([*COMMAND, *paths, "--device=cpu"], folder)[2]
    yield Row(f"Peak memory, CPU, {ARRAY_S // 10} s", megabytes, "MB", at_most=600)


def antenna(folder: Path) -> Iterator[Row]:
    """The whole command on one antenna, beside gnss-sdr and PocketSDR on the same file."""
    path = folder / "antenna"
    for rate_hz in (4_000_000, RATE):
        name = f"One antenna, {ANTENNA_S} s at {rate_hz / 1e6:g} Msps"
        sky = _sky(1, rate_hz)
        peer.write_samples(path, sky, ANTENNA_S)
        options = ["--signal=l1ca", "--format=sc16", f"--rate={rate_hz}", "--json", "--device=cpu"]
        output, ours_s, _ = measured([*WIDELANE, "gps", "receive", path, *options], folder)
        _check(json.loads(output)["fixes"], ANTENNA_S)
        yield Row(f"{name}, widelane", ours_s, "CPU s")
        if shutil.which("pocket_trk"):
            theirs_s = measured(peer.pocket_command(path, sky), folder)[1]
            require("$NAV" in (folder / "pocket.log").read_text(), "PocketSDR")
            yield Row(f"{name}, PocketSDR", theirs_s, "CPU s")
            least = 7 if rate_hz == RATE else None
            yield Row("  its CPU time over ours", theirs_s / ours_s, "x", at_least=least)
        if not shutil.which("gnss-sdr"):
            print("gnss-sdr is not installed, so it is not compared with")
            continue
        command = peer.gnss_sdr_command(path, rate_hz=rate_hz, folder=folder)
        log, theirs_s, _ = measured(command, folder)
        if "Position at" not in log:
            raise RuntimeError("gnss-sdr got no fix")
        yield Row(f"{name}, gnss-sdr", theirs_s, "CPU s")
        least = 25 if rate_hz == RATE else None
        yield Row("  its CPU time over ours", theirs_s / ours_s, "x", at_least=least)


def start_up(folder: Path) -> Iterator[Row]:
    """The command on 0.1 s of four elements, with the search: the median of five runs."""
    paths = [folder / f"element{n}" for n in range(4)]
    for row, path in zip(_sky(4).read(RATE // 10), paths):
        row.tofile(path)

    def cpu_s(command: list[Any]) -> float:
        return statistics.median([measured(command, folder)[1] for _ in range(6)][1:])

    found = json.loads(measured([*COMMAND, *paths, "--json"], folder)[0])["satellites"]
    require(len(found) == 12, "the command")
    ours_s = cpu_s([*COMMAND, *paths])
    imports_s = cpu_s([sys.executable, "-c", "import numpy, gnuradio.gr"])
    yield Row("The command on 0.1 s of samples", ours_s, "CPU s")
    yield Row("  over importing NumPy and GNU Radio", ours_s / imports_s, "x", at_most=2.5)
    if not gpu_problem():
        wall_s = command_wall_s([*ARGUMENTS, *paths], folder, "cuda")
        yield Row("  on the GPU, with its kernels cached", wall_s, "s", at_most=1.5)


def l5_peer(folder: Path) -> Iterator[Row]:
    """gnss-sdr judges the simulator's L5 by the position that it finds in 38 s of it.

    The sky avoids two of its faults: the satellites are ones that it can track with its wrong
    codes, and their TGD, which it applies with the wrong sign, is zero. A third remains. It takes
    the ionosphere's delay to be that of L1, which puts it a few metres too high.
    """
    if not shutil.which("gnss-sdr"):
        print("gnss-sdr is not installed, so there is no peer to judge L5")
        return
    # It takes the clock from the messages before an orbit, so message 30 has to come first.
    path, start = folder / "samples", datetime.fromisoformat("2026-06-01T11:59:55Z")
    sky = peer.l5_sky(PLACE, start, count=len(peer.L5_PRNS), tgd=False)
    peer.write_samples(path, sky, 38)
    log = peer.run_gnss_sdr(path, rate_hz=sky.rate_hz, signal="l5", prns=peer.L5_PRNS)
    errors_m = peer.errors_enu_m(log, PLACE)
    require(len(errors_m) >= 5, f"gnss-sdr on L5, which gave {len(errors_m)} fixes")
    east_m, north_m, up_m = errors_m.mean(axis=0)
    decoded = peer.compare_l5_orbits(folder, sky.sky.ephemerides)
    yield Row("gnss-sdr on L5, orbits and clocks decoded", len(decoded), f"of {len(peer.L5_PRNS)}")
    yield Row("  fixes", len(errors_m), "")
    yield Row("  horizontal error of their mean", np.hypot(east_m, north_m), "m")
    yield Row("  its height error", up_m, "m")
    is_right = np.hypot(east_m, north_m) < 1 and abs(up_m) < 4
    # Its acquisition may start a channel at a false frequency, so not every orbit has to come.
    require(is_right and len(decoded) >= 4 and not any(decoded.values()), "gnss-sdr on L5")
