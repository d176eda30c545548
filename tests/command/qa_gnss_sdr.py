"""An outside receiver judges the simulator and the beamformer."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from gnuradio import blocks, gr, widelane

from flowgraphs import join, run
from peer import gnss_sdr_command
from support import HERE, widelane_json
from widelane.gnss import Position

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("gnss-sdr"), reason="gnss-sdr is not installed"),
]
DEMO_JAMMER = ("noise", 60, 20, 5)


def positions(tmp_path, jammers, beamform):
    graph, path = gr.top_block(), tmp_path / "samples"
    source = widelane.gps_array_simulator(
        rate_hz=4e6,
        position=list(vars(HERE).values()),
        duration_s=60,
        jammers=jammers,
        device="cpu",
    )
    tap = source
    if beamform:
        tap = widelane.crpa_beamformer()
        join(graph, source, tap)
    for port in range(1, 1 if beamform else 4):
        graph.connect((source, port), blocks.null_sink(8))
    sink = blocks.file_sink(2, str(path))
    graph.connect(tap, blocks.complex_to_interleaved_short(False, 32768), sink)
    run(graph, 300)
    sink.close()
    return judged(path, 55, rate_hz=4e6)


def judged(path, least_s, **settings):
    command = gnss_sdr_command(path, folder=path.parent, **settings)
    log = subprocess.check_output(command, cwd=path.parent, stderr=subprocess.DEVNULL, text=True)
    path.unlink()
    assert f"Current receiver time: {least_s} s" in log
    found = re.findall(r"Lat = (\S+) \[deg\], Long = (\S+) \[deg\], Height = (\S+) \[m\]", log)
    return np.array([HERE.offset_enu_m(Position(*map(float, each))) for each in found])


def test_it_finds_the_simulated_position(tmp_path):
    errors = positions(tmp_path, [], beamform=False)
    print(f"{len(errors)} fixes, their mean {np.linalg.norm(errors.mean(axis=0)):.2f} m off")
    assert len(errors) >= 10 and np.linalg.norm(errors.mean(axis=0)) < 3


def test_it_finds_none_on_a_jammed_element(tmp_path):
    assert len(positions(tmp_path, [DEMO_JAMMER], beamform=False)) == 0


def test_it_finds_one_behind_the_beamformer(tmp_path):
    errors = positions(tmp_path, [DEMO_JAMMER], beamform=True)
    print(f"{len(errors)} fixes, their mean {np.linalg.norm(errors.mean(axis=0)):.2f} m off")
    assert len(errors) >= 10 and np.linalg.norm(errors.mean(axis=0)) < 10


def test_it_decodes_l5_and_finds_the_position(tmp_path):
    # It takes the clock from the messages before an orbit, so message 30 has to come first.
    (tmp_path / "few.toml").write_text("satellites = 7\ncn0_dbhz = 53")
    truth = widelane_json(
        *("gps", "simulate", tmp_path / "sky", "--signal=l5", "--rate=12.5M", "--elements=1"),
        *("--duration=29", "--time=2026-06-01T12:00:00", "--scenario", tmp_path / "few.toml"),
        "--position={},{},{}".format(*vars(HERE).values()),
    )
    prns = [satellite["prn"] for satellite in truth["satellites"]]
    errors = judged(tmp_path / "sky.sigmf-data", 27, rate_hz=12.5e6, l5_prns=prns)
    print(f"{len(errors)} fixes, their mean {errors.mean(axis=0).round(2)} m off")
    assert len(errors) >= 4 and np.linalg.norm(errors.mean(axis=0)) < 3
