"""A station's whole day, from the correlator records of a simulated sky to all its outputs."""

import io
import os
import socket
import struct
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from gnuradio import blocks, gr, widelane  # type: ignore[attr-defined]
from gnuradio.widelane.base.block import Block
from gnuradio.widelane.gps.messages import FIX_PORTS, publish_fix

from gps import PLACE, START
from measure import Row, require
from station import private_mb
from widelane.dsp.rows import Rows
from widelane.gnss import L1CA, Fix, Navigator, Simulator, read_navigation
from widelane.gnss.orbits.time import gps_seconds
from widelane.gnss.tracking.correlations import RECORD

HOURS = float(os.environ.get("WIDELANE_DAY_H", 24))
RATE_HZ = 4e6
STEP_S = 10
CLOCK_DRIFT = 1e-7  # so that the receiver's clock is stepped several times
CN0_DBHZ = 45.0
HORIZON_DEG = 5.0
VISIT_STEPS = 30  # between the comings of clients


class _Bank:
    """What a bank in perfect lock would report, a step at a time, as satellites rise and set."""

    def __init__(self) -> None:
        self._sky = Simulator(rate_hz=RATE_HZ, position=PLACE, start=START, device="cpu").sky
        self._start_s = round(gps_seconds(START))
        self._risen_ms: dict[int, int] = {}  # when each channel's first period was sent
        self._noise = np.random.default_rng(0).normal(0, 0.5**0.5, (20_011, 2)) @ [1, 1j]

    def records(self, first_s: int) -> np.ndarray:
        """Those that end within a step, by the radio's clock."""
        knots_s = first_s + np.arange(-1, STEP_S + 1, 0.25)
        code_s, carrier_s, _, elevation = self._sky.paths(self._start_s + knots_s)
        up = np.flatnonzero(elevation[0] > np.radians(HORIZON_DEG)).tolist()
        sent_ms = 1000 * first_s + np.arange(-200, 1000 * STEP_S)
        signs = self._sky.symbols(1000 * self._start_s + sent_ms[0], len(sent_ms), up)[0]
        self._risen_ms = {index: self._risen_ms.get(index, sent_ms[0]) for index in up}
        channels = []
        for index, own_signs in zip(up, signs):
            true_s = np.interp((sent_ms + 1) / 1000, knots_s - code_s[:, index], knots_s)
            time_s = true_s * (1 + CLOCK_DRIFT)
            delay_s = np.interp(true_s, knots_s, carrier_s[:, index]) + time_s - true_s
            prompts = 10 ** (CN0_DBHZ / 20 - 1.5) * own_signs
            prompts = prompts + self._noise[(sent_ms + 997 * index) % len(self._noise)]
            records = np.zeros(len(sent_ms), RECORD)
            records["period"] = sent_ms - self._risen_ms[index]
            records["sample"], records["fraction"] = np.divmod(time_s * RATE_HZ, 1)
            records["carrier_cycles"] = -L1CA.carrier_hz * delay_s
            records["doppler_hz"] = np.gradient(records["carrier_cycles"]) / np.gradient(time_s)
            records["cn0_dbhz"], records["locked"] = CN0_DBHZ, True
            records["prn"], records["data"] = self._sky.prns[index], prompts
            records["beam"] = np.outer(prompts, [0.75, 1, 0.75])
            first, end = np.searchsorted(time_s, [first_s, first_s + STEP_S])
            channels.append(records[first:end])
        return np.concatenate(channels)


class _Clients:
    """One that stays and reads it all, and others that stall for good, leave, or are cut off."""

    def __init__(self, ports: list[int]) -> None:
        self._ports = ports
        self._steady = [self._connect(port) for port in ports]
        self._stalled: list[socket.socket] = []
        self._passing: list[socket.socket] = []
        self.received, self.visits = [0] * len(ports), 0

    def _connect(self, port: int) -> socket.socket:
        client = socket.create_connection(("127.0.0.1", port))
        client.setblocking(False)
        return client

    def read(self) -> None:
        for index, client in enumerate(self._steady):
            try:
                while data := client.recv(1 << 20):
                    self.received[index] += len(data)
            except BlockingIOError:
                pass

    def come_and_go(self) -> None:
        for index, client in enumerate(self._passing):
            if index % 2:  # it is reset, as if its program had crashed
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.close()
        self._passing = [self._connect(port) for port in self._ports for _ in range(2)]
        self._stalled += [self._connect(port) for port in self._ports]
        while len(self._stalled) > 40:  # by now the server has dropped them
            self._stalled.pop(0).close()
        self.visits += 3 * len(self._ports)


class _Station(Block):
    """Each item of its input stands for a step of time."""

    def __init__(self, clients: _Clients) -> None:
        self._bank, self._clients, self._steps = _Bank(), clients, 0
        self._navigator = Navigator(rate_hz=RATE_HZ, start=START, signal="l1ca", observe=True)
        self.fixes, self.first_fix_s, self.worst_m = 0, 0.0, 0.0
        self.megabytes: list[float] = []  # after each step
        super().__init__("Station", inputs=[np.dtype(np.uint8)], message_outputs=FIX_PORTS)

    def _consume(self, rows: Rows) -> None:
        for _ in rows[0]:
            records = self._bank.records(self._steps * STEP_S)
            self._steps += 1
            for event in self._navigator.process(records, round(self._steps * STEP_S * RATE_HZ)):
                publish_fix(self._publish, event)
                if isinstance(event, Fix):
                    error_m = float(np.linalg.norm(PLACE.offset_enu_m(event.position)))
                    self.fixes, self.worst_m = self.fixes + 1, max(self.worst_m, error_m)
                    self.first_fix_s = self.first_fix_s or event.time_s
            self._clients.read()
            if self._steps % VISIT_STEPS == 0:
                self._clients.come_and_go()
            self.megabytes.append(private_mb())


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def day(folder: Path) -> Iterator[Row]:
    """From noon to noon, through the sinks of RINEX, NMEA and RTCM."""
    from pyrtcm import ERR_IGNORE, RTCMReader

    graph, ports, stored = gr.top_block(), [_free_port(), _free_port()], folder / "base.rtcm3"
    sinks = [
        ("nmea", widelane.nmea_sink(f"tcp://:{ports[0]}")),
        ("observations", widelane.rtcm_sink(f"tcp://:{ports[1]}", survey_s=600)),
        ("observations", widelane.rtcm_sink(stored, survey_s=600)),
        ("observations", widelane.rinex_sink(folder)),
    ]
    clients, duration_s = _Clients(ports), round(3600 * HOURS)
    station = _Station(clients)
    graph.connect(blocks.vector_source_b([0] * (duration_s // STEP_S)), station)
    for port, sink in sinks:
        graph.msg_connect(station, port, sink, port)
    began_s = time.monotonic()
    graph.run()
    for block in (station, *(sink for _, sink in sinks)):
        block.raise_error()
    yield Row(f"{HOURS:g} hours of a station took", time.monotonic() - began_s, "s")

    clients.read()
    require(clients.received[1] == stored.stat().st_size, "the steady client's RTCM")
    days = [path.read_text().split("\n> ")[1:] for path in sorted(folder.glob("*O.rnx"))]
    require(all(epochs[0][11:21] == "00 00  0.0" for epochs in days[1:]), "a file from midnight")
    require(all(read_navigation(path).ephemerides for path in folder.glob("*N.rnx")), "the orbits")
    last_hour = io.BytesIO(stored.read_bytes()[-1_000_000:])
    kinds = Counter(each.identity for _, each in RTCMReader(last_hour, quitonerror=ERR_IGNORE))
    require(kinds.keys() >= {"1005", "1019", "1077"}, "the RTCM at the end")
    missed = duration_s - round(station.first_fix_s) - station.fixes
    yield Row("Fixes missed after the first", max(missed, 0), "", at_most=0)
    yield Row("Worst fix", station.worst_m, "m")
    yield Row("RINEX observation files", len(days), "")
    yield Row("Their epochs", sum(map(len, days)), "", at_least=station.fixes - 1)
    yield Row("Clients that came and went", clients.visits, "")
    yield Row("RTCM", stored.stat().st_size / duration_s, "B/s")
    hour = len(station.megabytes) // 24
    yield Row("Memory in the second hour", max(station.megabytes[hour : 2 * hour]), "MB")
    yield Row("Memory in the last", max(station.megabytes[-hour:]), "MB")
