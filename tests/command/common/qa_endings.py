"""Ctrl-C, SIGTERM, SIGHUP, a closed pipe and a full disk end a command, leaving valid files."""

import json
import os
import resource
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from zipfile import ZipFile

import numpy as np
import pytest
from pynmeagps import NMEAReader

from scenes import clutter, side_looking
from support import COMMAND, complex_noise, patient_command, widelane
from television import RATE_HZ, modulate
from widelane.dvbt import Parameters
from widelane.gnss import read_navigation
from widelane.radar import write_history
from widelane.wifi import Receiver, Transmitter
from widelane.wifi.capture import read_psdus, with_fcs

PSDU = with_fcs(bytes(range(200)))
PATIENCE_S = 15  # against a hang; benchmarks/endurance.py times the endings


def check_ts(folder):
    content = (folder / "out").read_bytes()
    assert content and content[::188] == b"\x47" * (len(content) // 188)


def check_pcap(folder):
    assert set(read_psdus(folder / "out")) == {PSDU}


def check_nmea_and_rinex(folder):
    lines = (folder / "out").read_bytes().splitlines(keepends=True)
    assert lines and all(line.endswith(b"\r\n") and NMEAReader.parse(line) for line in lines)
    observations, orbits = sorted((folder / "rinex").iterdir())
    assert len(read_navigation(orbits).ephemerides) == 12
    _, *epochs = observations.read_text().split(">")
    assert epochs and all(epoch.count("\n") == 1 + int(epoch[31:34]) for epoch in epochs)


@pytest.fixture(params=["dvbt", "wifi", "gps"])
def case(request):
    """The arguments, the bytes to send for ever, and the check of the files."""
    if request.param == "gps":
        options, samples = request.getfixturevalue("quick_fix")

        def pieces():
            with samples.open("rb") as file:
                while piece := file.read(1 << 20):
                    yield piece
            time.sleep(300)

        outputs = ["--nmea=out", "--rinex=rinex", "--fix-interval=0.01"]
        command = ["gps", "receive", "-", *options, *outputs]
        return command, pieces, check_nmea_and_rinex
    if request.param == "dvbt":
        samples, rate_hz = modulate(Parameters("2k", "1/4", "16qam", "1/2"), 272)[0], RATE_HZ
    else:
        samples, rate_hz = Transmitter().modulate(PSDU, 6), 20e6
    arguments = [request.param, "receive", "-", "--format=fc32", f"--rate={rate_hz}", "-o", "out"]
    check = check_ts if request.param == "dvbt" else check_pcap
    return arguments, lambda: iter(samples.astype("F").tobytes, None), check


@contextmanager
def running(arguments, pieces, folder, command=COMMAND, **options):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    process = subprocess.Popen([*command, *arguments], cwd=folder, bufsize=0, **pipes | options)

    def send():
        with suppress(OSError):
            for piece in pieces():
                process.stdin.write(piece)

    threading.Thread(target=send, daemon=True).start()
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def ending(process, within_s=PATIENCE_S):
    return process.wait(within_s), process.stderr.read().decode().splitlines()[-1]


def interrupt_once_written(process, path, number=signal.SIGINT):
    while not (path.exists() and path.stat().st_size > 2000):
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(number)


def test_ctrl_c_and_its_like(case, tmp_path):
    number = {"dvbt": signal.SIGINT, "wifi": signal.SIGTERM, "gps": signal.SIGHUP}[case[0][0]]
    with running([*case[0], "--plot=a.png"], case[1], tmp_path) as process:
        interrupt_once_written(process, tmp_path / "out", number)
        assert ending(process) == (130, "widelane: interrupted")
    case[2](tmp_path)
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_simulation_that_is_ended_leaves_nothing(tmp_path, number):
    arguments = ["gps", "simulate", "sky", "--duration=60", "--position=1,2,3", "--plot=a.png"]
    with running(arguments, tuple, tmp_path) as process:
        while not any(path.stat().st_size for path in tmp_path.iterdir()):
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(number)
        assert ending(process) == (130, "widelane: interrupted")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_nohup_is_respected(tmp_path):
    samples = Transmitter().modulate(PSDU, 54)
    arguments = ["wifi", "receive", "-", "--format=fc32", "--rate=20M", "-o", "out"]

    def pieces():
        while True:  # at a pace that leaves the processor to other tests
            yield samples.tobytes()
            time.sleep(0.02)

    with running(arguments, pieces, tmp_path, ["nohup", *COMMAND]) as process:
        interrupt_once_written(process, tmp_path / "out", signal.SIGHUP)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(2)


@pytest.mark.slow
def test_ctrl_c_gives_the_result_though_the_receiver_and_the_picture_never_finish(case, tmp_path):
    command = patient_command(
        "import time; from gnuradio.widelane.base import inlet; from widelane import figure",
        "inlet.Inlet.stop = figure.png_figure = lambda *_: time.sleep(300)",
    )
    arguments = [*case[0], "--json", "--plot=a.png"]
    with running(arguments, case[1], tmp_path, command, stdout=subprocess.PIPE) as process:
        interrupt_once_written(process, tmp_path / "out")
        result = json.loads(process.stdout.readline())
        assert any(b"the result leaves them out" in line for line in process.stderr)
    assert result[{"gps": "fixes", "dvbt": "packets", "wifi": "frames"}[arguments[0]]]
    case[2](tmp_path)


@pytest.mark.slow
def test_a_full_disk(case, tmp_path):
    """A limit on the size of files stands in for it."""
    if case[0][0] == "wifi":  # its compiled code must reach the cache before the limit is set
        Receiver()
    with running(*case[:2], tmp_path) as process:
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
        status, message = ending(process, 200)
    assert status == 3 and message.endswith(": File too large")
    case[2](tmp_path)


@pytest.mark.slow
def test_a_closed_pipe(case, tmp_path):
    with running([*case[0], "--jsonl"], case[1], tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert ending(process) == (3, "widelane: standard output was closed")


def test_ctrl_c_while_the_reader_of_a_pipe_is_stuck(tmp_path):
    samples, (reader, writer) = Transmitter().modulate(PSDU, 54), os.pipe()
    arguments = ["wifi", "receive", "-", "--format=fc32", "--rate=20M", "-o", "-", "--plot=a.png"]
    with running(
        arguments, lambda: iter(samples.tobytes, None), tmp_path, stdout=writer
    ) as process:
        os.read(reader, 1)
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert ending(process) == (130, "widelane: interrupted")
    assert not list(tmp_path.iterdir())
    os.close(reader)
    os.close(writer)


@pytest.fixture(
    params=[
        "sar simulate out.npz",
        "sar form history.npz -o out.npz --grid=-9:9:0.2,-9:9:0.2",
        "mmwave simulate out.npz",
        "mmwave form scan.npy -o out.npz --step=0.002 --frequencies=75G:80G --distance=0.2",
    ],
    ids=lambda line: "-".join(line.split()[:2]),
)
def imaging(request, tmp_path):
    """The arguments of a command that replaces out.npz with more than 20 kB."""
    write_history(tmp_path / "history.npz", clutter(side_looking(90)))
    np.save(tmp_path / "scan.npy", complex_noise(0, 32, 32, 16))
    (tmp_path / "out.npz").write_text("old")
    yield [*request.param.split(), "--device=cpu"]
    assert {path.name for path in tmp_path.iterdir()} == {"history.npz", "scan.npy", "out.npz"}


def test_a_full_disk_leaves_the_old_image(imaging, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    done = widelane(*imaging, cwd=tmp_path, preexec_fn=limit)
    assert (done.returncode, done.stderr) == (3, "widelane: out.npz: File too large\n")
    assert (tmp_path / "out.npz").read_text() == "old"


def test_a_closed_pipe_leaves_the_old_image_or_a_whole_new_one(imaging, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    pipes = {"capture_output": False, "stdout": writer, "stderr": subprocess.PIPE}
    done = widelane(*imaging, "--jsonl", cwd=tmp_path, **pipes)
    os.close(writer)
    assert (done.returncode, done.stderr) == (3, "widelane: standard output was closed\n")
    if (tmp_path / "out.npz").read_bytes() != b"old":
        with ZipFile(tmp_path / "out.npz") as file:
            assert file.namelist() and file.testzip() is None
