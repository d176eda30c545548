"""A command replaces no input, no recording, and no result unless it has a new one."""

import json
import os
import stat
import subprocess
import tracemalloc
from contextlib import redirect_stdout

import click
import numpy as np
import pytest
from pynmeagps import NMEAReader

from scenes import clutter, side_looking
from support import COMMAND, complex_noise, widelane, widelane_json
from widelane import InputError
from widelane.files import Appender, replacing
from widelane.gnss import L1CA
from widelane.radar import write_history
from widelane.recording import write_sigmf
from widelane_cli.common.options import frequency
from widelane_cli.common.output import LongList, Output
from widelane_cli.dvbt.report import Report
from widelane_cli.entry import widelane_command

RAW = "--format=fc32 --rate=20M"
SKY = "--duration=0.01 --position=1,2,3"
FORM = "--grid=-9:9:1,-9:9:1 --device=cpu"
SCAN = "--step=0.002 --frequencies=75G:80G --distance=0.2 --device=cpu"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("ch0.dat", "ch1.dat", "ch0.x", "ch1.x"):
        complex_noise(0, 30_000).tofile(name)
    os.link("ch0.dat", "linked")
    write_sigmf("air", [complex_noise(0, 1, 30_000)], rate_hz=20e6, frequency_hz=L1CA.carrier_hz)
    for name in ("h0.npz", "h1.npz"):
        write_history(name, clutter(side_looking(8)))
    np.save("scan.npy", complex_noise(0, 8, 8, 8))
    for name in ("orbits", "array", "scene", "data1.mat", "old.pcap"):
        (tmp_path / name).write_text("the user's own")
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def command(line):
    """In this process, which is far quicker."""
    return widelane_command.main(line.split(), standalone_mode=False)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"gps receive ch0.dat {RAW} --nmea linked", "already an input"),
        ("gps receive air.sigmf-data --nmea air.sigmf-meta", "already an input"),
        ("gps receive air --nav orbits --nmea orbits", "already an input"),
        ("gps receive air --array array --plot array", "already an input"),
        ("gps receive air --array array --learn-steering array", "already an input"),
        ("gps receive air --steering-table array --nmea array", "already an input"),
        ("gps receive air --nmea new --plot ./new", "another output"),
        ("gps acquire air --nav orbits --plot orbits", "already an input"),
        (f"gps simulate sky {SKY} --nav orbits --plot orbits", "already an input"),
        (f"gps simulate sky {SKY} --array array --plot array", "already an input"),
        (f"gps simulate sky {SKY} --scenario scene --plot scene", "already an input"),
        (f"gps simulate sky {SKY} --plot sky.sigmf-data", "another output"),
        (f"gps simulate air {SKY}", "may be a radio's recording"),
        ("wifi transmit old.pcap -o air --mbps 6", "may be a radio's recording"),
        ("wifi transmit air.sigmf-data -o air --mbps 6 --overwrite", "already an input"),
        (f"gps receive --nmea ch0.x ch1.x {RAW}", "something other than NMEA"),
        (f"dvbt receive -o ch0.dat ch1.dat {RAW}", "other than a transport stream"),
        (f"wifi receive ch1.dat {RAW} -o air.sigmf-data", "other than a pcap file"),
        (f"sar form -o data1.mat h0.npz {FORM}", "file, not data1.mat"),
        (f"sar form -o h0.npz h1.npz {FORM}", "other than an image"),
        (f"sar form h0.npz -o new.npz --plot data1.mat {FORM}", "other than a picture"),
        (f"mmwave form scan.npy -o new.png {SCAN}", "file, not new.png"),
        ("gps receive air --nmea - --json", "cannot be used with --json"),
        ("gps simulate sky --duration=14000 --position=1,2,3 --elements=24 --rate=65M", "GB free"),
    ],
)
def test_what_is_refused_at_once(folder, line, cause):
    before = contents(folder)
    with pytest.raises((InputError, click.ClickException), match=cause):
        command(line)
    assert contents(folder) == before


def test_a_redirected_input_is_an_input(folder):
    before = contents(folder)
    with (folder / "ch0.dat").open("rb") as file:
        done = widelane("wifi", "receive", "-", *RAW.split(), "-o", "linked", stdin=file)
    assert done.returncode == 2 and "already an input" in done.stderr
    assert contents(folder) == before


def test_a_simulation_replaces_a_simulation_and_otherwise_only_on_request(folder):
    for line in ("sky", "sky --seed=1", "air --overwrite"):
        assert command(f"gps simulate {line} {SKY}") == 0
    sky, air = (contents(folder)[f"{name}.sigmf-data"] for name in ("sky", "air"))
    assert len(sky) == len(air) and sky != air


@pytest.mark.parametrize(
    "line",
    [
        "gps receive air --nmea old",
        "gps acquire air",
        "wifi receive air -o old",
        "dvbt receive air -o old",
        f"mmwave form scan.npy --background scan.npy -o old {SCAN}",
    ],
)
def test_a_run_that_finds_nothing_keeps_old_results(folder, line, capfd):
    for name in ("old", "old.png"):
        (folder / name).write_text("an earlier result")
    before = contents(folder)
    assert command(f"{line} --plot=old.png") == 1
    assert "old.png is left as it was" in capfd.readouterr().err
    assert contents(folder) == before


def test_packets_that_all_failed_are_no_result(tmp_path):
    (path := tmp_path / "tv.ts").write_text("old")
    report, packets = Report(Output(False), Appender(path), 1e7), np.full((3, 188), 0x80, np.uint8)
    report.add(packets)
    assert path.read_text() == "old"
    report.add(packets & 0)
    assert path.read_bytes() == packets.tobytes() + bytes(3 * 188)


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_permissions_are_kept(tmp_path, mode):
    (path := tmp_path / ("long" * 60)).write_text("old")
    path.chmod(mode)
    with replacing(path) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == mode
        file.write(b"new")
    assert (stat.S_IMODE(path.stat().st_mode), path.read_text()) == (mode, "new")


def test_the_least_rate_is_allowed(folder):
    assert frequency("2.046M") == frequency("2046k") == frequency("0.002046 GHz") == 2_046_000
    assert L1CA.check_rate(2e6 - 1e-9) == 2_000_000
    assert command(f"gps simulate sky {SKY} --rate 2.046M") == 0


def test_a_long_json_result_takes_no_memory(tmp_path):
    tracemalloc.start()
    frames = LongList("frames")
    for number in range(10_000):
        frames.append({"psdu_hex": f"{number:03000d}"})
    with (tmp_path / "out").open("w") as file, redirect_stdout(file):
        Output(True).result({"good": 1}, "", frames)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    result = json.loads((tmp_path / "out").read_text())
    assert [int(frame["psdu_hex"]) for frame in result["frames"]] == list(range(10_000))
    assert result["good"] == 1 and peak < 5e6


def test_nmea_on_standard_output(quick_fix, tmp_path):
    options, samples = quick_fix
    done = widelane("gps", "receive", samples, *options, "--nmea", "-", cwd=tmp_path, text=False)
    lines = done.stdout.splitlines(keepends=True)
    assert done.returncode == 0 and lines and all(map(NMEAReader.parse, lines))
    assert b"satellites" in done.stderr and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["pipe", "-"])
def test_nmea_without_a_reader_stops_nothing(quick_fix, tmp_path, name):
    options, samples = quick_fix
    os.mkfifo(tmp_path / "pipe")
    reader, writer = os.pipe()
    os.close(reader)
    arguments = ["gps", "receive", samples, *options, "--nmea", name, "--rinex=day"]
    output = writer if name == "-" else subprocess.DEVNULL
    done = subprocess.run(
        [*COMMAND, *arguments], cwd=tmp_path, stdout=output, stderr=subprocess.PIPE, timeout=100
    )
    os.close(writer)
    assert done.returncode == 0 and b"has no reader" in done.stderr
    assert next(tmp_path.glob("day/*GO.rnx")).read_text().count("\n>") >= 2


def test_a_live_track_is_added_to_and_one_from_a_file_is_replaced(quick_fix, tmp_path):
    (options, samples), track = quick_fix, tmp_path / "track.nmea"
    track.write_text("$GPTXT,old\n")
    arguments = *options, "--nmea", track
    done = widelane("gps", "receive", "-", *arguments, input=samples.read_bytes(), text=False)
    both = track.read_bytes()
    widelane_json("gps", "receive", samples, *arguments)
    assert b"adding to" in done.stderr and both == b"$GPTXT,old\n" + track.read_bytes()
    assert b"$GPGGA" in both
