"""The examples open in Companion, compile with grcc, and run from an empty folder.

Those that use a radio are compiled but never run, since opening a radio would broadcast.
"""

import json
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

from support import ROOT, error_m, rms, widelane
from television import RATE_HZ, assert_whole, modulate, resampled
from trellis import ccsds_symbols
from widelane.dvbt import Parameters
from widelane.gnss import Position
from widelane.radar import Fmcw, SarSimulator

EXAMPLES = ROOT / "examples"
HAS_QT, HAS_UHD, HAS_SOAPY = (
    bool(find_spec(f"gnuradio.{name}")) for name in ("qtgui", "uhd", "soapy")
)
NEEDS_QT = pytest.mark.skipif(not HAS_QT, reason="this GNU Radio has no Qt blocks")
NEEDS_RADIOS = pytest.mark.skipif(
    not (HAS_UHD and HAS_SOAPY), reason="this GNU Radio has no UHD or Soapy"
)
PLACE = {"coordinate": [8, 8], "rotation": 0, "state": "enabled"}

# grcc accepts a flowgraph with a missing block if nothing needs its output, but Companion shows it.
OPEN_AS_COMPANION_DOES = """
import inspect, json, sys
from gnuradio import gr
from gnuradio.grc.core.platform import Config, Platform

newer = "install_prefix" in inspect.signature(Config).parameters
extra = {"install_prefix": gr.prefix()} if newer else {}
platform = Platform(version=gr.version(), prefs=gr.prefs(), **extra)
platform.build_library()
faults = {}
for path in sys.argv[1:]:
    graph = platform.make_flow_graph(path)
    graph.rewrite()
    graph.validate()
    missing = [block.key for block in graph.blocks if block.is_dummy_block]
    faults[path] = missing + graph.get_error_messages()
print(json.dumps(faults))
"""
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
FAULTY_PROGRAMS = """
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


def example(name):
    return yaml.safe_load((EXAMPLES / f"{name}.grc").read_text())


def empty_graph():
    return example("scrambler_link") | {"blocks": [], "connections": []}


def add_block(graph, block_id, **parameters):
    name = f"b{len(graph['blocks'])}"
    graph["blocks"].append(
        {"name": name, "id": block_id, "parameters": parameters, "states": PLACE}
    )
    return name


def every_choice():
    """A block for each option of each menu of the coding and OFDM blocks."""
    graph = empty_graph()
    coding = ("convolutional_code", "convolutional_encoder", "viterbi_decoder")
    for name in (*coding, "scrambler", "descrambler", "ofdm_fft"):
        definition = yaml.safe_load((ROOT / "grc" / f"widelane_{name}.block.yml").read_text())
        menus = [p for p in definition["parameters"] if "options" in p and p["id"] != "device"]
        items = {"type": "complex", "vlen": "2048"} if name == "ofdm_fft" else {"type": "byte"}
        for key, option in ((menu["id"], option) for menu in menus for option in menu["options"]):
            block = add_block(graph, definition["id"], frame_bits="100", **{key: option})
            if option == "pdu":
                graph["connections"].append([block, "pdus", block, "pdus"])
            elif name != "convolutional_code":
                soft = name == "viterbi_decoder" and (key != "input_type" or option == "float")
                taken = {"type": "float"} if soft else items
                source = add_block(graph, "blocks_null_source", **taken)
                sink = add_block(graph, "blocks_null_sink", **items)
                graph["connections"] += [[source, "0", block, "0"], [block, "0", sink, "0"]]
    return graph


def radar_by_messages():
    graph = example("sar_six_targets")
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
    return graph


def programs_by_messages():
    graph = empty_graph()
    settings = {"program": "own.py", "parameters": "{'gain': 2}"}
    first = add_block(graph, "widelane_stream_program", **settings, input_type="pdu")
    second = add_block(graph, "widelane_stream_program", **settings, output_type="pdu")
    graph["connections"] = [
        [first, "0", second, "0"],
        [second, "pdus", first, "pdus"],
        [second, "control", first, "parameters"],
    ]
    return graph


def endless_onto_a_full_disk():
    graph = empty_graph()
    message = "pmt.cons(pmt.make_dict(), pmt.make_u8vector(9, 10))"
    strobe = add_block(graph, "blocks_message_strobe", msg=message, period="50")
    log = add_block(graph, "widelane_nmea_sink", path="/dev/full")
    graph["connections"] = [[strobe, "strobe", log, "nmea"]]
    return graph


def can_compile(path):
    text = path.read_text()
    has_radio = (HAS_UHD or "usrp" not in path.name) and (HAS_SOAPY or "id: soapy_" not in text)
    return has_radio and (HAS_QT or "qt_gui" not in text)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A home for Companion's cache of block definitions, which takes seconds to fill."""
    if not shutil.which("grcc") or not find_spec("gnuradio.grc"):
        pytest.skip("this GNU Radio has no Companion")
    home = str(tmp_path_factory.mktemp("home"))
    return os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "QT_QPA_PLATFORM": "offscreen"}


@pytest.fixture(scope="module")
def programs(environment, tmp_path_factory):
    """The folder into which one run of grcc has compiled the examples and this file's graphs."""
    folder = tmp_path_factory.mktemp("programs")
    paths = [path for path in sorted(EXAMPLES.glob("*.grc")) if can_compile(path)]
    for make in (every_choice, radar_by_messages, programs_by_messages, endless_onto_a_full_disk):
        graph = make()
        graph["options"]["parameters"]["id"] = make.__name__
        paths.append(folder / f"{make.__name__}.grc")
        paths[-1].write_text(yaml.safe_dump(graph))
    compiled = widelane("grcc", "-o", folder, *paths, env=environment)
    assert compiled.returncode == 0, compiled.stdout + compiled.stderr
    return folder


@pytest.fixture
def run(programs, environment, tmp_path):
    """Runs a compiled program, or else Python code, in the test's own empty folder."""

    def run_program(name, *arguments, status=0):
        path = programs / f"{name}.py"
        program = [path] if name.isidentifier() else ["-c", name]
        search = os.pathsep.join([str(programs), *filter(None, [os.getenv("PYTHONPATH")])])
        done = subprocess.run(
            [sys.executable, *program, *map(str, arguments)],
            cwd=tmp_path,
            env=environment | {"PYTHONPATH": search},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == status, done.stderr
        assert status != 0 or "stopped" not in done.stderr, done.stderr
        return done

    return run_program


def printed_fixes(done):
    lines = (line for line in done.stdout.splitlines() if "lat_deg" in line)
    pairs = (re.findall(r"\((\w+) \. ([-\d.e+]+)\)", line) for line in lines)
    return [{key: float(value) for key, value in fix} for fix in pairs]


def test_every_example_is_tried_here():
    text = Path(__file__).read_text()
    assert [p.stem for p in EXAMPLES.glob("*.grc") if f'"{p.stem}' not in text] == []


@NEEDS_QT
@NEEDS_RADIOS
def test_every_example_opens_with_no_missing_block(environment):
    paths = [str(path) for path in EXAMPLES.glob("*.grc")]
    command = [sys.executable, "-c", OPEN_AS_COMPANION_DOES, *paths]
    printed = subprocess.check_output(command, env=environment, text=True)
    assert json.loads(printed.splitlines()[-1]) == {path: [] for path in paths}


def test_bad_settings_stop_a_flowgraph(environment, tmp_path):
    graph = example("gps_file_to_position")
    (rate,) = (block for block in graph["blocks"] if block["name"] == "samp_rate")
    rate["parameters"]["value"] = "1e6"
    add_block(graph, "widelane_convolutional_code", polynomials="[65, 65]")
    (tmp_path / "bad.grc").write_text(yaml.safe_dump(graph))
    compiled = widelane("grcc", "bad.grc", cwd=tmp_path, env=environment)
    assert compiled.returncode != 0
    assert "2e6 <= rate_hz" in compiled.stdout and "catastrophic" in compiled.stdout


def test_graphs_of_every_choice_and_of_radar_messages_make_their_blocks(run):
    code = "import {0}; print(type({0}.{0}()).__name__)"
    names = ["every_choice", "radar_by_messages"]
    assert run("\n".join(map(code.format, names))).stdout.split()[-2:] == names


def test_a_full_disk_ends_and_fails_an_endless_flowgraph(run):
    assert "/dev/full: No space left" in run("endless_onto_a_full_disk", status=3).stderr


@pytest.mark.slow
def test_file_to_position_simulates_a_recording_if_it_has_none(run, tmp_path):
    fixes = printed_fixes(run("gps_file_to_position"))
    (tmp_path / "sky.sigmf-data").unlink()
    assert [fix["time_s"] for fix in fixes][:3] == [21, 22, 23]
    assert error_m(fixes[-1], Position(37.4, -122.2, 30)) < 40  # six digits are printed


@pytest.mark.slow
def test_file_to_position_reads_the_users_recording(run, tmp_path, paper):
    done = run("gps_file_to_position", "--recording", paper[0], "--samp-rate", "2.5M")
    fixes = printed_fixes(done)
    assert [fix["time_s"] for fix in fixes] == list(range(21, 35))
    assert error_m(fixes[-1]) < 40  # six digits are printed
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_separate_blocks_hold_the_fix_and_end(run):
    fixes = printed_fixes(run("gps_separate_blocks", "--duration", 38))
    assert [fix["time_s"] for fix in fixes if fix["time_s"] > 30] == list(range(31, 39))
    assert fixes[-1]["satellites"] == 11
    assert rms([fix["height_m"] - 30 for fix in fixes if fix["time_s"] > 30]) < 3


@pytest.mark.slow
@NEEDS_QT
def test_the_display_shows_a_fix(run, programs):
    assert (programs / "gps_display.py").exists()
    assert int(run(WATCH_THE_DISPLAY).stdout.split()[-1]) >= 10


def test_front_end(run, tmp_path):
    run("antijam_front_end", "--duration", 0.1)
    assert (tmp_path / "beam.cf32").stat().st_size == 400_000 * 8


def test_viterbi_link(run, tmp_path):
    run("viterbi_link", "--sigma", 0.35)
    sent, received = ((tmp_path / f"{name}.bin").read_bytes() for name in ("sent", "received"))
    assert received[2:-2] == sent[2:-2]


def test_scrambler_link(run, tmp_path):
    run("scrambler_link")
    assert (tmp_path / "scrambled.bin").read_bytes()[1115:1119].hex() == "ff480ec0"
    assert (tmp_path / "received.bin").read_bytes() == bytes(11150)


def test_ccsds_frames(run, tmp_path):
    symbols = ccsds_symbols(np.full((3, 1115), 0xA5, np.uint8))
    symbols[1:].astype(np.float32).tofile(tmp_path / "symbols.f32")
    assert run("ccsds_frames").stdout.count("a5 ") == 3 * 1115


def test_ofdm_loop(run, tmp_path):
    run("ofdm_loop")
    sent, received = (
        np.fromfile(tmp_path / f"{name}.cf32", np.complex64) for name in ("sent", "received")
    )
    assert len(sent) == 170_500 and np.abs(received / 2048 - sent).max() < 0.01


def test_dvbt_from_a_file(run, tmp_path):
    signal, (sent,) = modulate(Parameters("2k", "1/4", "16qam", "1/2"), 200)
    resampled(signal, 10e6 / RATE_HZ).tofile(tmp_path / "dvbt.cf32")
    run("dvbt_file_to_ts")
    assert_whole(np.fromfile(tmp_path / "dvbt.ts", np.uint8).reshape(-1, 188), sent)


@pytest.mark.parametrize(("name", "count"), [("dvbt_loopback", 8000), ("dvbt2_loopback", 11_539)])
def test_television_there_and_back(run, tmp_path, name, count):
    run(name)
    packet = bytes([0x47, 0x01, 0x00, 0x10, *range(184)])
    assert (tmp_path / "loopback.ts").read_bytes().startswith(count * packet)


def test_sar_of_six_targets(run, tmp_path):
    run("sar_six_targets")
    assert np.abs(np.load(tmp_path / "six_targets.npz")["image"]).max() == pytest.approx(1024, 0.02)
    assert (tmp_path / "six_targets.png").read_bytes().startswith(b"\x89PNG")


def test_sar_from_fmcw_sweeps_simulates_them_if_it_has_none(run, tmp_path):
    run("sar_fmcw_recording")
    assert np.load(tmp_path / "ground.npz")["image"][125, 100] == pytest.approx(300 * 500, 0.02)


def test_sar_from_the_users_fmcw_sweeps(run, tmp_path):
    times_s = np.arange(200) * 1e-3 + 249.5e-6
    path = np.c_[0 * times_s, 30 * times_s - 4.5, 0 * times_s + 50]
    waveform = Fmcw(5.7e9, 4e11, 1e6)
    sweeps = SarSimulator(targets=[(70, 0, 0)], positions_m=path, waveform=waveform, samples=500)[:]
    np.pad(sweeps, [(0, 0), (0, 500)]).tofile(tmp_path / "sweeps.cf32")
    (tmp_path / "track.csv").write_text("time_s,x_m,y_m,z_m\n0,0,-4.5,50\n1,0,25.5,50\n")
    run("sar_fmcw_recording")
    assert np.load(tmp_path / "ground.npz")["image"][100, 50] == pytest.approx(200 * 500, 0.02)


def test_mmwave_scan(run, tmp_path):
    run("mmwave_scan")
    volume = np.abs(np.load(tmp_path / "volume.npz")["volume"])
    assert min(volume[80, 80, 50], volume[100, 110, 25], volume[40, 90, 90]) > 0.6 * volume.max()
    assert (tmp_path / "volume.png").read_bytes().startswith(b"\x89PNG")


def test_stream_packets(run, tmp_path):
    run("stream_packets")
    assert (tmp_path / "received.txt").read_text() == "Sixteen letters." * 4


def test_a_fault_in_a_program_fails_the_flowgraph_after_its_output(run, tmp_path):
    (tmp_path / "faulty.py").write_text(FAULTY_PROGRAMS.format(str(EXAMPLES / "packets.py")))
    done = run("stream_packets", "--programs", "faulty.py", status=3)
    assert "faulty.py:9: division by zero" in done.stderr
    assert (tmp_path / "received.txt").read_text() == "0123456789"


def test_wifi_loopback(run):
    assert run("wifi_loopback").stdout.count("(frame bytes . 104)") == 20


@NEEDS_QT
@NEEDS_RADIOS
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("gps_usrp_record", ["coherent_usrp_source", "recording_sink"]),
        ("gps_usrp_station", ["coherent_usrp_source", "antijam_gps_receiver"]),
        ("gps_rtlsdr", ["soapy.source", "driver=rtlsdr", "live=True"]),
        ("gps_hackrf", ["soapy.source", "driver=hackrf", "live=True"]),
        ("gps_kraken", ["kraken_source", "elements=5"]),
        ("wifi_usrp", ["uhd.usrp_source", "uhd.usrp_sink", "packet_len"]),
        ("dvbt_usrp", ["uhd.usrp_source", 'cpu_format="sc16"', 'sample_type="sc16"']),
    ],
)
def test_the_examples_for_a_usrp_or_another_radio_compile(programs, name, words):
    program = (programs / f"{name}.py").read_text()
    assert [word for word in words if word not in program] == []
