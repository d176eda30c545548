"""The examples compile with grcc, and run."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import yaml

from support import ROOT, error_m, rms
from television import RATE_HZ, assert_whole, modulate, resampled
from widelane.dvbt import Parameters
from widelane.radar import Fmcw, SarSimulator

NEEDS_UHD = pytest.mark.skipif(not find_spec("gnuradio.uhd"), reason="this GNU Radio has no UHD")
WATCH_THE_DISPLAY = """
import gps_display
from PyQt5 import QtCore

def watched():
    graph = gps_display.gps_display()

    def look():
        if fixes := graph.display.qwidget().view.fixes:
            print(fixes[-1].satellites)
            graph.close()

    QtCore.QTimer(graph, timeout=look).start(100)
    return graph

gps_display.main(watched)
"""


@pytest.fixture
def grcc(tmp_path, tmp_path_factory):
    program = shutil.which("grcc")
    if not program or subprocess.call(
        [sys.executable, "-c", "import gnuradio.grc"], stderr=subprocess.DEVNULL
    ):
        pytest.skip("this GNU Radio has no Companion")

    home = tmp_path_factory.getbasetemp()  # shared, for Companion's cache of block definitions

    def compile_graph(path):
        environment = os.environ | {"HOME": str(home), "GRC_BLOCKS_PATH": str(ROOT / "grc")}
        command = [sys.executable, program, "-o", tmp_path, path]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return compile_graph


def run_example(grcc, tmp_path, name, *arguments):
    compiled = grcc(ROOT / "examples" / f"{name}.grc")
    assert compiled.returncode == 0, compiled.stdout
    command = [sys.executable, tmp_path / f"{name}.py", *map(str, arguments)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and "stopped" not in done.stderr, done.stderr
    printed = (line for line in done.stdout.splitlines() if "lat_deg" in line)
    return [
        {k: float(v) for k, v in re.findall(r"\((\w+) \. ([-\d.e+]+)\)", line)} for line in printed
    ]


def test_asserts_stop_a_bad_flowgraph(grcc, tmp_path):
    text = (ROOT / "examples" / "gps_file_to_position.grc").read_text()
    (tmp_path / "bad.grc").write_text(text.replace("4e6", "1e6"))
    assert "2.046e6 <= rate_hz" in grcc(tmp_path / "bad.grc").stdout


def test_file_to_position(grcc, tmp_path, paper):
    fixes = run_example(
        grcc, tmp_path, "gps_file_to_position", "--recording", paper[0], "--samp-rate", "2.5M"
    )
    assert [fix["time_s"] for fix in fixes] == list(range(21, 35))
    assert error_m(fixes[-1]) < 40  # six digits are printed


@pytest.mark.slow
def test_separate_blocks_hold_the_fix_and_end(grcc, tmp_path):
    fixes = run_example(grcc, tmp_path, "gps_separate_blocks", "--duration", 38)
    assert [fix["time_s"] for fix in fixes if fix["time_s"] > 30] == list(range(31, 39))
    assert fixes[-1]["satellites"] == 11
    assert rms([fix["height_m"] - 30 for fix in fixes if fix["time_s"] > 30]) < 3


@NEEDS_UHD
@pytest.mark.parametrize("name", ["gps_usrp_record", "gps_usrp_station"])
def test_gps_on_a_usrp_compiles(grcc, name):
    compiled = grcc(ROOT / "examples" / f"{name}.grc")
    assert compiled.returncode == 0, compiled.stdout


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("gnuradio.qtgui"), reason="this GNU Radio has no Qt blocks")
def test_the_display_shows_a_fix(grcc, tmp_path):
    compiled = grcc(ROOT / "examples" / "gps_display.grc")
    assert compiled.returncode == 0, compiled.stdout
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen", "HOME": str(tmp_path)}
    printed = subprocess.check_output(
        [sys.executable, "-c", WATCH_THE_DISPLAY], cwd=tmp_path, env=environment, timeout=300
    )
    assert int(printed.split()[-1]) >= 10


def test_every_example_is_tried_here():
    text = Path(__file__).read_text()
    assert [p.stem for p in (ROOT / "examples").glob("*.grc") if f'"{p.stem}' not in text] == []


def test_front_end(grcc, tmp_path):
    run_example(grcc, tmp_path, "antijam_front_end", "--duration", 0.1)
    assert (tmp_path / "beam.cf32").stat().st_size == 400_000 * 8


def test_viterbi_link(grcc, tmp_path):
    run_example(grcc, tmp_path, "viterbi_link", "--sigma", 0.35)
    assert (tmp_path / "received.bin").read_bytes()[2:-2] == (tmp_path / "sent.bin").read_bytes()[
        2:-2
    ]


def test_scrambler_link(grcc, tmp_path):
    run_example(grcc, tmp_path, "scrambler_link")
    assert (tmp_path / "scrambled.bin").read_bytes()[1115:1119].hex() == "ff480ec0"
    assert (tmp_path / "received.bin").read_bytes() == bytes(11150)


def test_ofdm_loop(grcc, tmp_path):
    run_example(grcc, tmp_path, "ofdm_loop")
    sent, received = (
        np.fromfile(tmp_path / f"{n}.cf32", np.complex64) for n in ("sent", "received")
    )
    assert len(sent) == 170_500 and np.abs(received / 2048 - sent).max() < 0.01


def test_a_catastrophic_code_stops_the_flowgraph(grcc, tmp_path):
    text = (ROOT / "examples" / "viterbi_link.grc").read_text()
    (tmp_path / "bad.grc").write_text(
        text.replace("{puncture:", "{polynomials: '[65, 65]', puncture:")
    )
    assert "catastrophic" in grcc(tmp_path / "bad.grc").stdout


def test_every_choice_makes_a_block(grcc, tmp_path):
    """Each option of each menu of the coding and OFDM blocks compiles, and builds its block."""
    graph = yaml.safe_load((ROOT / "examples" / "scrambler_link.grc").read_text())
    graph["blocks"], graph["connections"], states = [], [], graph["options"]["states"]

    def add(block_id, **parameters):
        name = f"b{len(graph['blocks'])}"
        graph["blocks"].append(
            {"name": name, "id": block_id, "parameters": parameters, "states": states}
        )
        return name

    for name in (
        "convolutional_code",
        "convolutional_encoder",
        "viterbi_decoder",
        "scrambler",
        "descrambler",
        "ofdm_fft",
    ):
        definition = yaml.safe_load((ROOT / "grc" / f"widelane_{name}.block.yml").read_text())
        menus = [p for p in definition["parameters"] if "options" in p and p["id"] != "device"]
        for key, option in ((menu["id"], option) for menu in menus for option in menu["options"]):
            block = add(definition["id"], frame_bits="100", **{key: option})
            if option == "pdu":
                graph["connections"].append([block, "pdus", block, "pdus"])
            elif name != "convolutional_code":
                kind = (
                    {"type": "complex", "vlen": "2048"} if name == "ofdm_fft" else {"type": "byte"}
                )
                soft = name == "viterbi_decoder" and (key != "input_type" or option == "float")
                source = add("blocks_null_source", **({"type": "float"} if soft else kind))
                graph["connections"] += [
                    [source, "0", block, "0"],
                    [block, "0", add("blocks_null_sink", **kind), "0"],
                ]
    (tmp_path / "all.grc").write_text(yaml.safe_dump(graph))
    compiled = grcc(tmp_path / "all.grc")
    assert compiled.returncode == 0, compiled.stdout
    build = [sys.executable, "-c", "import scrambler_link as m; m.scrambler_link()"]
    built = subprocess.run(build, cwd=tmp_path, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr


def test_dvbt_from_a_file(grcc, tmp_path):
    signal, (sent,) = modulate(Parameters("2k", "1/4", "16qam", "1/2"), 200)
    resampled(signal, 10e6 / RATE_HZ).tofile(tmp_path / "dvbt.cf32")
    run_example(grcc, tmp_path, "dvbt_file_to_ts")
    assert_whole(np.fromfile(tmp_path / "dvbt.ts", np.uint8).reshape(-1, 188), sent)


def test_sar_of_six_targets(grcc, tmp_path):
    run_example(grcc, tmp_path, "sar_six_targets")
    assert np.abs(np.load(tmp_path / "six_targets.npz")["image"]).max() == pytest.approx(1024, 0.02)
    assert (tmp_path / "six_targets.png").read_bytes().startswith(b"\x89PNG")


def test_sar_from_an_fmcw_recording(grcc, tmp_path):
    times_s = np.arange(300) * 1e-3 + 249.5e-6
    path = np.c_[0 * times_s, 30 * times_s - 4.5, 0 * times_s + 50]
    waveform = Fmcw(5.7e9, 4e11, 1e6)
    sweeps = SarSimulator(targets=[(90, 5, 0)], positions_m=path, waveform=waveform, samples=500)[:]
    np.pad(sweeps, [(0, 0), (0, 500)]).tofile(tmp_path / "sweeps.cf32")
    (tmp_path / "track.csv").write_text("time_s,x_m,y_m,z_m\n0,0,-4.5,50\n1,0,25.5,50\n")
    run_example(grcc, tmp_path, "sar_fmcw_recording")
    assert np.load(tmp_path / "ground.npz")["image"][125, 100] == pytest.approx(300 * 500, 0.02)


def test_radar_blocks_joined_by_messages(grcc, tmp_path):
    graph = yaml.safe_load((ROOT / "examples" / "sar_six_targets.grc").read_text())
    for block in graph["blocks"]:
        if block["name"] in ("compression", "imager"):
            block["parameters"] |= {"interface": "pdu", "positions": "messages"}
        elif block["name"] == "simulator":
            block |= {"id": "widelane_scan_assembler", "parameters": {"interface": "pdu"}}
    graph["connections"] = [
        ["compression", "pulses", "simulator", "sweeps"],
        ["simulator", "scan", "compression", "pulses"],
        ["simulator", "scan", "imager", "position"],
        ["compression", "pulses", "imager", "pulses"],
        ["imager", "image", "sink", "image"],
    ]
    (tmp_path / "pdus.grc").write_text(yaml.safe_dump(graph))
    compiled = grcc(tmp_path / "pdus.grc")
    assert compiled.returncode == 0, compiled.stdout
    build = [sys.executable, "-c", "import sar_six_targets as m; m.sar_six_targets()"]
    built = subprocess.run(build, cwd=tmp_path, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr


def test_stream_packets(grcc, tmp_path):
    run_example(grcc, tmp_path, "stream_packets", "--programs", ROOT / "examples" / "packets.py")
    assert (tmp_path / "received.txt").read_text() == "Sixteen letters." * 4


FAULTY = """
from widelane.stream import *

@transformer
def receiver(io: Stream[bit, uint8]) -> None:
    for i in range(10):
        io.emit(48 + i)
    while True:
        io.emit(1 // (io.take() & 0))

from runpy import run_path
sender = run_path({!r})["sender"]
"""


def test_a_fault_in_a_program_fails_the_flowgraph_after_its_output(grcc, tmp_path):
    assert grcc(ROOT / "examples" / "stream_packets.grc").returncode == 0
    (tmp_path / "faulty.py").write_text(FAULTY.format(str(ROOT / "examples" / "packets.py")))
    command = [sys.executable, "stream_packets.py", "--programs", "faulty.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=100)
    assert done.returncode == 3 and "faulty.py:9: division by zero" in done.stderr
    assert (tmp_path / "received.txt").read_text() == "0123456789"


def test_a_full_disk_ends_and_fails_an_endless_flowgraph(grcc, tmp_path):
    graph = yaml.safe_load((ROOT / "examples" / "scrambler_link.grc").read_text())
    states = graph["options"]["states"]
    message = "pmt.cons(pmt.make_dict(), pmt.make_u8vector(9, 10))"
    graph["blocks"] = [
        {"name": name, "id": block_id, "parameters": parameters, "states": states}
        for name, block_id, parameters in (
            ("strobe", "blocks_message_strobe", {"msg": message, "period": "50"}),
            ("log", "widelane_nmea_sink", {"path": "/dev/full"}),
        )
    ]
    graph["connections"] = [["strobe", "strobe", "log", "nmea"]]
    (tmp_path / "full.grc").write_text(yaml.safe_dump(graph))
    assert grcc(tmp_path / "full.grc").returncode == 0
    command = [sys.executable, tmp_path / "scrambler_link.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert done.returncode == 3 and "/dev/full: No space left" in done.stderr


def test_wifi_loopback(grcc, tmp_path):
    assert grcc(ROOT / "examples" / "wifi_loopback.grc").returncode == 0
    printed = subprocess.check_output([sys.executable, tmp_path / "wifi_loopback.py"], timeout=100)
    assert printed.count(b"(frame bytes . 104)") == 20


@NEEDS_UHD
def test_wifi_on_a_usrp_compiles(grcc, tmp_path):
    """It is never run: opening a radio would broadcast."""
    compiled = grcc(ROOT / "examples" / "wifi_usrp.grc")
    assert compiled.returncode == 0, compiled.stdout
    program = (tmp_path / "wifi_usrp.py").read_text()
    assert all(word in program for word in ("uhd.usrp_source", "uhd.usrp_sink", "packet_len"))


def test_mmwave_scan(grcc, tmp_path):
    run_example(grcc, tmp_path, "mmwave_scan")
    volume = np.abs(np.load(tmp_path / "volume.npz")["volume"])
    assert min(volume[80, 80, 50], volume[100, 110, 25], volume[40, 90, 90]) > 0.6 * volume.max()
    assert (tmp_path / "volume.png").read_bytes().startswith(b"\x89PNG")


@NEEDS_UHD
def test_dvbt_from_a_usrp_compiles(grcc, tmp_path):
    """It is never run: opening a radio would broadcast."""
    compiled = grcc(ROOT / "examples" / "dvbt_usrp.grc")
    assert compiled.returncode == 0, compiled.stdout
    program = (tmp_path / "dvbt_usrp.py").read_text()
    assert (
        "uhd.usrp_source" in program
        and 'cpu_format="sc16"' in program
        and 'sample_type="sc16"' in program
    )
