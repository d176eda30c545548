"""Each parser either reads a damaged input or refuses it with an InputError."""

import json
import os
from contextlib import closing, suppress

import dpkt
import numpy as np
import pytest
import scipy.io

from damage import SEED, damaged_bytes
from sample_files import ion_metadata, ion_stream, sdriq, wav
from scenes import clutter, side_looking
from support import HERE, as_pairs, complex_noise
from widelane import InputError
from widelane.array import read_array
from widelane.gnss import (
    NavigationFile,
    RinexWriter,
    Simulator,
    SteeringTable,
    read_navigation,
    read_scenario,
)
from widelane.gnss.orbits.time import gps_seconds
from widelane.radar import Grid, open_history, read_scan, read_track, write_history
from widelane.radar.sar.files.opening import on_heights
from widelane.recording import Reader, open_recording, write_sigmf
from widelane.wifi.capture import read_psdus
from widelane_cli.entry import widelane_command

SKY = {"rate_hz": 2.5e6, "position": HERE, "device": "cpu"}
SCENARIO = """satellites = 3
adc_bits = 14
delay_errors_ns = [0, 20, 5, 12]
jammer = [{kind = "cw", js_db = 50, azimuth_deg = 40, elevation_deg = 10, stop_s = 24}]
gap = [{start_s = 1, duration_s = 0.5}]
echo = [{delay_m = 30, gain_db = -6, azimuth_deg = 1, elevation_deg = 5}]
"""


def sigmf(folder):
    pairs, start = as_pairs(100 * complex_noise(0, 2, 50)), Simulator(**SKY).start
    write_sigmf(folder / "a", [pairs, 7, pairs], rate_hz=1e6, frequency_hz=1e9, start=start)

    def read(path):
        with closing(Reader(open_recording(path, carrier_hz=1e9))) as reader:
            reader.read(100)

    return folder / "a.sigmf-meta", read


def samples(name, content):
    def read(path):
        with closing(Reader(open_recording(path, carrier_hz=1575.42e6))) as reader:
            reader.read(100)

    def make(folder):
        (folder / "a.bin").write_bytes(bytes(200))
        (folder / name).write_bytes(content)
        return folder / name, read

    return make


def rinex(folder):
    sky = Simulator(**SKY, satellites=2)
    with closing(RinexWriter(folder)) as writer:
        orbits = NavigationFile(sky.sky.ephemerides, sky.sky.ionosphere)
        writer.add(round(1000 * gps_seconds(sky.start)), HERE, [], orbits)
    return writer.paths[1], lambda path: Simulator(**SKY, navigation=read_navigation(path))


def text(name, content, read):
    def make(folder):
        (folder / name).write_text(content)
        return folder / name, read

    return make


def steering_table(folder):
    SteeringTable(elements=4).save(folder / "table")
    return folder / "table", SteeringTable.load


def whole_history(path):
    history = open_history(path)
    history.read(0, history.pulses)


def history(folder):
    write_history(folder / "a.npz", clutter(side_looking(4), samples=8))
    return folder / "a.npz", whole_history


def gotcha(folder):
    fields = {name: np.arange(1.0, 5)[None] for name in ("x", "y", "z", "r0", "th", "phi")}
    fields |= {"fp": complex_noise(0, 8, 4), "freq": 9e9 + 1e6 * np.arange(8.0)[:, None]}
    scipy.io.savemat(folder / "a.mat", {"data": fields})
    return folder / "a.mat", whole_history


def heights(folder):
    np.savez(folder / "a.npz", heights_m=np.eye(2), x=[0, 9], y=[0, 9])
    return folder / "a.npz", lambda path: on_heights(Grid((0, 4, 1), (0, 4, 1)), path)


def scan(name, save):
    def make(folder):
        save(folder / name, complex_noise(0, 3, 3, 2))
        return folder / name, read_scan

    return make


def capture(kind):
    def make(folder):
        with (folder / "a").open("wb") as file:
            writer = kind(file, linktype=127)
            for _ in range(3):
                writer.writepkt(bytes.fromhex("000009000200000010") + bytes(20), 0)
        return folder / "a", lambda path: list(read_psdus(path))

    return make


PARSERS = {
    "SigMF": sigmf,
    "WAV": samples("a.wav", wav(bytes(40), rf64=True, centre_hz=1_575_420_000)),
    "sdriq": samples("a.sdriq", sdriq(bytes(40), 16, 1_700_000_000)),
    "ION": samples("a.sdrx", ion_metadata(ion_stream(), cycles=5, sizeheader=3).encode()),
    "RINEX": rinex,
    "scenario": text("a.toml", SCENARIO, lambda path: Simulator(**SKY, **read_scenario(path))),
    "array": text("a.csv", "east,north,up\n0,0,0\n0.1,0,0\n0,0.1,0\n", read_array),
    "JSON array": text("a.json", json.dumps([[0, 0, 0], [0.1, 0, 0]]), read_array),
    "track": text("a.csv", "time_s,x_m,y_m,z_m\n0,0,-4.5,50\n1,0,25.5,50\n2,1,50,50", read_track),
    "steering table": steering_table,
    "phase history": history,
    "Gotcha": gotcha,
    "heights": heights,
    "npy scan": scan("a.npy", np.save),
    "npz scan": scan("a.npz", lambda path, x: np.savez_compressed(path, scan=x, step_m=0.001)),
    "mat scan": scan(
        "a.mat", lambda path, x: scipy.io.savemat(path, {"x": x}, do_compression=True)
    ),
    "pcap": capture(dpkt.pcap.Writer),
    "pcapng": capture(dpkt.pcapng.Writer),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", PARSERS)
def test_damaged_files(tmp_path, name):
    path, read = PARSERS[name](tmp_path)
    read(path)
    refused = 0
    for content in damaged_bytes(path.read_bytes(), SEED, 150):
        path.write_bytes(content)
        try:
            read(path)
        except InputError:
            refused += 1
    assert refused > 15


def options_of(command):
    for inner in getattr(command, "commands", {}).values():
        yield from options_of(inner)
    yield from (option for option in command.params if hasattr(option.type, "_parse"))


def test_damaged_option_values():
    """A parser of option values may raise only ValueError, which becomes a usage error."""
    parsers = {option.type._parse for option in options_of(widelane_command)}
    typed = "2.5M", "-33.9,151.2,40", "noise,60,120,10", "0:9:0.3,0:9:0.3", "2026-06-01T12:00:10Z"
    assert len(parsers) > 8
    for good in (*typed, "4G", "75G:110G", "0001-01-01T00:00+10:00"):
        for content in [good.encode(), *damaged_bytes(good.encode(), SEED, 100)]:
            for parse in parsers:
                with suppress(ValueError):
                    parse(os.fsdecode(content))
