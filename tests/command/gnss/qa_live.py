"""`gps receive` between a radio's stream and the programs that it serves, all on loopback."""

import io
import json
import re
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, closing
from types import SimpleNamespace

import numpy as np
import pytest
from gnuradio import gr, widelane
from pyrtcm import ERR_RAISE, RTCMReader

from flowgraphs import drain, run
from sample_files import heimdall_frames, iq_server
from support import COMMAND, PAPER_START, as_complex, error_m, json_here, widelane_here
from truth import assistance
from widelane.gnss import Jammer, Position, RinexWriter, Simulator
from widelane.gnss.orbits.time import gps_seconds
from widelane.utc import parse_utc

TOKYO, GEOID_M = Position(35.7, 139.7, 50), 36.9
RATE_HZ = 2_400_000
GPSD = shutil.which("gpsd") or shutil.which("/usr/sbin/gpsd")


def sky_and_orbits(folder, elements, **settings):
    start = parse_utc(PAPER_START)
    sky = Simulator(
        rate_hz=RATE_HZ,
        position=TOKYO,
        start=start,
        array=elements,
        device="cpu",
        **settings,
    )
    with closing(RinexWriter(folder, marker="help")) as writer:
        writer.add(round(1000 * gps_seconds(start)), TOKYO, [], assistance(sky))
    return sky, writer.paths[1]


def connect_when_up(port):
    for _ in range(600):
        try:
            return socket.create_connection(("127.0.0.1", port), timeout=120)
        except ConnectionRefusedError:
            time.sleep(0.05)
    raise AssertionError("nothing listens")


def watch_gpsd(stack, source):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    daemon = stack.enter_context(
        subprocess.Popen([GPSD, "-N", "-n", "-b", "-S", str(port), source])
    )
    stack.callback(daemon.terminate)
    client = stack.enter_context(connect_when_up(port))
    client.sendall(b'?WATCH={"enable":true,"json":true};')
    reports = map(json.loads, client.makefile())
    next(each for each in reports if each["class"] == "WATCH")
    return reports


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    """An RTL-SDR's bytes through a pipe, which stays open until a fix has been printed."""
    sky, orbits = sky_and_orbits(
        tmp_path_factory.mktemp("live"), elements=1, adc_bits=8, noise_counts=20
    )
    samples = (sky.read(6 * RATE_HZ)[0] + 128).astype(np.uint8).tobytes()
    command = [*COMMAND, "gps", "receive", "-", "--format=cu8", "--rate=2.4M", "--jsonl"]
    command += ["--nav", orbits, "--time", PAPER_START, "--device=cpu", "--survey=1"]
    command += ["--nmea=tcp://:0", "--rtcm=tcp://:0"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(command, **pipes))
        stack.callback(process.kill)
        lines = (re.search(r"tcp://127.0.0.1:(\d+)", each.decode()) for each in process.stderr)
        served = filter(None, lines)
        nmea, rtcm = next(served), next(served)
        rover = stack.enter_context(connect_when_up(int(rtcm[1])))
        reports = watch_gpsd(stack, nmea[0]) if GPSD else iter(())
        writer = threading.Thread(target=process.stdin.write, args=(samples,))
        writer.start()
        events = map(json.loads, process.stdout)
        fix = next(each for each in events if each["event"] == "fix" and each["time_s"] > 4.5)
        report = next((each for each in reports if "altMSL" in each and "time" in each), None)
        writer.join()
        process.stdin.close()
        result = list(events)[-1]
        assert process.wait() == 0
        yield SimpleNamespace(fix=fix, result=result, gpsd=report, rtcm=rover.makefile("rb").read())


def test_a_pipe_gives_its_fixes_before_it_ends(station):
    assert error_m(station.fix, TOKYO) < 10


@pytest.mark.skipif(not GPSD, reason="gpsd is not installed")
def test_gpsd_has_the_place_the_date_and_both_heights(station):
    report = station.gpsd
    assert error_m(Position(report["lat"], report["lon"], report["altHAE"]), TOKYO) < 10
    assert report["altHAE"] - report["altMSL"] == pytest.approx(GEOID_M, abs=0.6)
    assert report["mode"] == 3 and report["time"].startswith("2026-06-01T12:00:1")


def test_a_rover_is_served_the_surveyed_station(station):
    messages = [each for _, each in RTCMReader(io.BytesIO(station.rtcm), quitonerror=ERR_RAISE)]
    assert {each.identity for each in messages} == {"1005", "1033", "1019", "1077"}
    sent = next(each for each in messages if each.identity == "1005")
    place = Position.from_ecef(np.array([sent.DF025, sent.DF026, sent.DF027]))
    assert error_m(station.result["station"], place) < 1e-3 and error_m(place, TOKYO) < 10


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--survey=9"], "only with --rtcm"),
        (["--rtcm=-", "--nmea=-"], "cannot both"),
        (["--rtcm=a", "--nmea=a"], "another output"),
        (["--baud=9600"], "only with a serial port"),
        (["--nmea=/dev/ttyUSB99", "--baud=9600"], "no device /dev/ttyUSB99"),
        (["--rtcm=a", "--survey=9", "--fixed-position=1,2,3"], "use one"),
        (["--rtcm=tcp://2101"], "tcp://HOST:PORT"),
    ],
)
def test_options_that_do_not_go_together(short, tmp_path, options, cause):
    done = widelane_here("gps", "receive", short[0], *options, cwd=tmp_path)
    assert done.returncode == 2 and cause in done.stderr and not any(tmp_path.iterdir())


@pytest.mark.slow
def test_a_krakensdr_is_followed_through_a_calibration_under_a_jammer(tmp_path):
    sky, orbits = sky_and_orbits(tmp_path, elements=5, jammers=[Jammer("noise", 45, 120, 10)])
    plan, block = "cc-" + "d" * 16 + "-ccc-dxd" + "d" * 8, 131_072
    x = as_complex(sky.read(4 * block * len(plan) - 8 * 3 * block)) / 32768
    frames = heimdall_frames(x, plan, block=block)
    (tmp_path / "air.iqf").write_bytes(b"".join(frames))
    options = "--nav", orbits, "--device=cpu", "--fix-interval=0.5"
    stored = json_here("gps", "receive", tmp_path / "air.iqf", *options)["fixes"]
    with iq_server(frames) as address:
        served = json_here("gps", "receive", address, *options)["fixes"]
    for fixes in (stored, served):
        assert fixes[-1]["time_s"] > 5.4 and max(error_m(each, TOKYO) for each in fixes) < 15
        assert np.ptp([each["clock_bias_s"] for each in fixes]) < 1e-6


def test_the_kraken_block_tags_each_gap():
    x = np.arange(5 * 4000).reshape(5, -1).astype(np.complex64)
    with iq_server(heimdall_frames(x, "dd-cc-d", block=200)) as address:
        graph, source = gr.top_block(), widelane.kraken_source(address)
        sinks = drain(graph, source, 5)
        run(graph)
    assert np.array_equal(
        [each.data() for each in sinks], np.hstack([x[:, :1600], x[:, 2400:3200]])
    )
    assert [t.offset for t in sinks[4].tags() if str(t.key) == "rx_time"] == [0, 1600]
