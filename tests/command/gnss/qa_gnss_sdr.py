"""An outside receiver judges the simulator and the beamformer."""

import re
import shutil
import subprocess
from datetime import datetime
from xml.etree import ElementTree

import numpy as np
import pytest
from gnuradio import blocks, gr, widelane

from flowgraphs import join, run
from peer import gnss_sdr_command
from support import HERE
from widelane.gnss import Position, Simulator

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("gnss-sdr"), reason="gnss-sdr is not installed"),
]
DEMO_JAMMER = ("noise", 60, 20, 5)


def simulator(**settings):
    return widelane.gps_array_simulator(
        rate_hz=4e6, position=list(vars(HERE).values()), duration_s=60, device="cpu", **settings
    )


def record(graph, taps):
    """Run the flowgraph, with the first output of each block going to its file."""
    sinks = [blocks.file_sink(2, str(path)) for path in taps]
    for tap, sink in zip(taps.values(), sinks):
        graph.connect(tap, blocks.complex_to_interleaved_short(False, 32768), sink)
    run(graph, 300)
    for sink in sinks:
        sink.close()


@pytest.fixture(scope="module")
def jammed(tmp_path_factory):
    """One jammed run as two files: from an element, and from the beamformer."""
    element, beam = (tmp_path_factory.mktemp(name) / "samples" for name in ("element", "beam"))
    graph, source = gr.top_block(), simulator(jammers=[DEMO_JAMMER])
    beamformer = widelane.crpa_beamformer()
    join(graph, source, beamformer)
    record(graph, {element: source, beam: beamformer})
    return element, beam


def judged(path, least_s, **settings):
    command = gnss_sdr_command(path, folder=path.parent, **settings)
    log = subprocess.check_output(command, cwd=path.parent, stderr=subprocess.DEVNULL, text=True)
    path.unlink()
    assert f"Current receiver time: {least_s} s" in log
    found = re.findall(r"Lat = (\S+) \[deg\], Long = (\S+) \[deg\], Height = (\S+) \[m\]", log)
    return np.array([HERE.offset_enu_m(Position(*map(float, each))) for each in found])


def test_it_finds_the_simulated_position(tmp_path):
    record(gr.top_block(), {tmp_path / "samples": simulator(elements=1)})
    errors = judged(tmp_path / "samples", 55, rate_hz=4e6)
    print(f"{len(errors)} fixes, their mean {np.linalg.norm(errors.mean(axis=0)):.2f} m off")
    assert len(errors) >= 10 and np.linalg.norm(errors.mean(axis=0)) < 3


def test_it_finds_none_on_a_jammed_element(jammed):
    assert len(judged(jammed[0], 55, rate_hz=4e6)) == 0


def test_it_finds_one_behind_the_beamformer(jammed):
    errors = judged(jammed[1], 55, rate_hz=4e6)
    print(f"{len(errors)} fixes, their mean {np.linalg.norm(errors.mean(axis=0)):.2f} m off")
    assert len(errors) >= 10 and np.linalg.norm(errors.mean(axis=0)) < 10


def test_it_decodes_the_orbits_and_clocks_of_l5(tmp_path):
    # It takes the clock from the messages before an orbit, so message 30 has to come first.
    start = datetime.fromisoformat("2026-06-01T11:59:55Z")
    sky = Simulator(
        rate_hz=12.5e6, position=HERE, array=1, signal="l5", satellites=6, cn0_dbhz=53, start=start
    )
    with (tmp_path / "samples").open("wb") as file:
        file.writelines(piece.tobytes() for piece in sky.pieces(34 * 12_500_000))
    sent = {ephemeris.prn: ephemeris for ephemeris in sky.sky.ephemerides}
    judged(tmp_path / "samples", 32, rate_hz=12.5e6, l5_prns=list(sent))
    names = {"M_0": "m0", "ecc": "e", "sqrtA": "sqrt_a", "OMEGA_0": "omega0", "i_0": "i0"}
    names |= {"OMEGAdot": "omega_dot", "TGD": "tgd"}
    names |= {n: n.lower() for n in ["delta_n", "omega", "idot", "af0", "af1"]}
    names |= {n: n.lower() for n in ["Cuc", "Cus", "Crc", "Crs", "Cic", "Cis"]}
    decoded = ElementTree.parse(tmp_path / "gps_cnav_ephemeris.xml").findall(".//second")
    whole = [each for each in decoded if float(each.findtext("toc"))]
    print(f"{len(whole)} of {len(sent)} satellites decoded")
    assert len(whole) >= 3  # its acquisition starts some channels at a false frequency
    for each in whole:
        ours = sent[int(each.findtext("PRN"))]
        for their_name, name in names.items():
            assert float(each.findtext(their_name)) == pytest.approx(getattr(ours, name), 1e-9, 0)
