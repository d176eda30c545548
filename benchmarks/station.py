"""The live receiver behind a stand-in for a USRP, which hands samples over by the wall clock.

The simulator runs in another process, and fills a ring in shared memory ahead of the stand-in.
"""

import math
import multiprocessing
import os
import re
import time
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import gr, widelane  # type: ignore[attr-defined]
from gnuradio.widelane.base.control import WORK_DONE
from gnuradio.widelane.base.source import Source
from gnuradio.widelane.base.time_tags import RX_TIME, time_to_pmt

from gps import PLACE, START
from measure import Row, require
from widelane.device import gpu_problem
from widelane.dsp.rows import Rows, sample_dtype
from widelane.gnss import Fix, Jammer, Simulator, Status

DURATION_S = float(os.environ.get("WIDELANE_PACED_S", 600))
ELEMENTS = 4
RING_S = 4
QUEUE_S = 0.1  # what the radio and its socket hold before they overflow
PACKET_S = 0.001
SETTLED_S = 60
JAMMERS = [
    Jammer("noise", 60, 120, 10, start_s=0.2 * DURATION_S, stop_s=0.5 * DURATION_S),
    Jammer("cw", 60, 300, 5, start_s=0.4 * DURATION_S, stop_s=0.8 * DURATION_S),
]


def _ring(memory: Any) -> tuple[np.ndarray, np.ndarray]:
    """The counts of samples written and read, and the samples."""
    whole = np.frombuffer(memory, np.int16)
    return whole[:8].view(np.int64), whole[8:].reshape(ELEMENTS, -1, 2)


def _simulate(memory: Any, rate: int, device: str) -> None:
    os.nice(5)
    counts, ring = _ring(memory)
    sky = Simulator(rate_hz=rate, position=PLACE, start=START, jammers=JAMMERS, device=device)
    for piece in sky.pieces(round(DURATION_S * rate)):
        while counts[0] + piece.shape[1] > counts[1] + ring.shape[1]:
            time.sleep(0.01)
        at = counts[0] % ring.shape[1]
        fits = min(piece.shape[1], ring.shape[1] - at)
        ring[:, at : at + fits], ring[:, : piece.shape[1] - fits] = piece[:, :fits], piece[:, fits:]
        counts[0] += piece.shape[1]


class _Radio(Source):
    """Drops what has waited longer than QUEUE_S, and tags the next sample, as UHD does."""

    def __init__(self, memory: Any, rate: int) -> None:
        self._counts, self._ring = _ring(memory)
        self._rate, self.began_s, self.overflows = rate, 0.0, 0
        super().__init__("Radio", sample_dtype("sc16"), ELEMENTS)

    def _produce(self, rows: Rows) -> int:
        counts, ring, rate = self._counts, self._ring, self._rate
        is_new = not self.began_s
        self.began_s = self.began_s or time.monotonic()
        time.sleep(max(self.began_s + counts[1] / rate + PACKET_S - time.monotonic(), 0))
        sampled = round(min(time.monotonic() - self.began_s, DURATION_S) * rate)
        if sampled > counts[0]:
            raise RuntimeError("the simulator cannot keep up on this machine")
        if sampled - counts[1] > QUEUE_S * rate:
            counts[1], is_new = sampled - 1, True
            self.overflows += 1
        if is_new:
            clock_s = int(START.timestamp()) + Fraction(int(counts[1]), rate)
            self._tag(0, RX_TIME, time_to_pmt(clock_s))
        at = counts[1] % ring.shape[1]
        count = int(min(len(rows[0]), sampled - counts[1], ring.shape[1] - at))
        for row, samples in zip(rows, ring):
            row[:count] = samples[at : at + count]
        counts[1] += count
        return count or WORK_DONE


def private_mb() -> float:
    (kilobytes,) = re.findall(
        r"(?:RssAnon|VmData):\s*(\d+)", Path("/proc/self/status").read_text()
    )[:1]
    return int(kilobytes) * 1024 / 1e6


def paced(folder: Path) -> Iterator[Row]:
    """From a cold start through two jammers, writing RINEX and NMEA."""
    rate, device = (5_000_000, "cpu") if gpu_problem() else (20_000_000, "cuda")
    context = multiprocessing.get_context("spawn")
    memory = context.RawArray("h", 8 + ELEMENTS * RING_S * rate * 2)
    simulator = context.Process(target=_simulate, args=(memory, rate, device), daemon=True)
    simulator.start()
    fixes: list[tuple[float, float, float, float]] = []

    def take(event: Fix | Status) -> None:
        if isinstance(event, Fix):
            late_s = time.monotonic() - radio.began_s - event.time_s
            error_m = float(np.linalg.norm(PLACE.offset_enu_m(event.position)))
            fixes.append((event.time_s, late_s, error_m, private_mb()))

    graph, radio = gr.top_block(), _Radio(memory, rate)
    receiver = widelane.antijam_gps_receiver(
        rate_hz=rate, sample_type="sc16", live=True, device=device, on_event=take
    )
    for port in range(ELEMENTS):
        graph.connect((radio, port), (receiver, port))
    graph.msg_connect(receiver, "nmea", widelane.nmea_sink(folder / "track.nmea"), "nmea")
    graph.msg_connect(receiver, "observations", widelane.rinex_sink(folder), "observations")
    while simulator.is_alive() and _ring(memory)[0][0] < (RING_S - 0.5) * rate:
        time.sleep(0.1)
    cpu_s = time.process_time()
    graph.run()
    simulator.kill()
    for block in (radio, receiver):
        block.raise_error()

    time_s, late_s, error_m, megabytes = np.transpose(fixes)
    require(len(fixes) >= math.floor(DURATION_S - time_s[0]) and error_m.max() < 15, "the station")
    yield Row(f"Paced 4 x {rate / 1e6:g} Msps, {receiver.device}", DURATION_S, "s")
    yield Row("Overflows", radio.overflows, "", at_most=0)
    yield Row("First fix", time_s[0], "s")
    yield Row("Latest fix", late_s.max(), "s late", at_most=0.5)
    yield Row("Median fix", float(np.median(late_s)), "s late")
    yield Row("Receiver and stand-in", (time.process_time() - cpu_s) / DURATION_S, "cores")
    yield Row(f"Memory after {SETTLED_S} s", megabytes[time_s > SETTLED_S][0], "MB")
    yield Row("Memory at the end", megabytes[-1], "MB")
