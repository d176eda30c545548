"""An outside receiver judges the simulator and the beamformer.

Its position from L5 takes a minute to find, and so is checked by `./run bench l5-peer`.
"""

import os
import shutil
from datetime import datetime

import numpy as np
import pytest
from gnuradio import blocks, gr, widelane

import peer
from flowgraphs import join, run
from support import HERE
from truth import angle_deg
from widelane.gnss import L5, Simulator

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("gnss-sdr"), reason="gnss-sdr is not installed"),
]
SUBFRAME = "New GPS NAV message received"
DEMO_JAMMER = ("noise", 60, 20, 5)
RATE_HZ, SATELLITES, DURATION_S = 2.2e6, 8, 36
# It finds the bits' edges at one preamble, and can decode from the next. Here the first comes after
# four seconds, and the second begins a frame.
START = "2026-06-01T12:00:02"


def simulator(folder, **settings):
    (folder / "sky.toml").write_text(f"satellites = {SATELLITES}")
    return widelane.gps_array_simulator(
        rate_hz=RATE_HZ,
        position=list(vars(HERE).values()),
        start=START,
        duration_s=DURATION_S,
        scenario_file=folder / "sky.toml",
        device="cpu",
        **settings,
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
    graph, source = gr.top_block(), simulator(beam.parent, jammers=[DEMO_JAMMER])
    beamformer = widelane.crpa_beamformer()
    join(graph, source, beamformer)
    record(graph, {element: source, beam: beamformer})
    return element, beam


def mean_error_m(path, is_received=lambda satellite: True):
    """gnss-sdr is told the PRNs, or a busy machine could make it find some too late."""
    start = datetime.fromisoformat(START)
    sky = Simulator(rate_hz=RATE_HZ, position=HERE, start=start, satellites=SATELLITES)
    prns = [satellite.prn for satellite in sky.satellites if is_received(satellite)]
    log = peer.run_gnss_sdr(path, rate_hz=RATE_HZ, prns=prns)
    assert f"Current receiver time: {DURATION_S - 2} s" in log and SUBFRAME in log
    errors_m = peer.errors_enu_m(log, HERE)
    assert len(errors_m) >= 10
    print(f"{len(errors_m)} fixes, their mean {np.linalg.norm(errors_m.mean(axis=0)):.2f} m off")
    return np.linalg.norm(errors_m.mean(axis=0))


def test_it_finds_the_simulated_position(tmp_path):
    record(gr.top_block(), {tmp_path / "samples": simulator(tmp_path, elements=1)})
    assert mean_error_m(tmp_path / "samples") < 3


def test_it_finds_the_position_from_galileo(tmp_path):
    start = datetime.fromisoformat("2026-06-01T12:00:00Z")
    shared = {"rate_hz": 4e6, "position": HERE, "start": start, "array": 1, "signal": "e1"}
    sky = Simulator(satellites=7, cn0_dbhz=48, device="cpu", **shared)
    peer.write_samples(tmp_path / "samples", sky, 46)
    prns = [satellite.prn for satellite in sky.satellites]
    log = peer.run_gnss_sdr(tmp_path / "samples", rate_hz=sky.rate_hz, signal="e1", prns=prns)
    errors_m = peer.errors_enu_m(log, HERE)
    print(f"{len(errors_m)} fixes, their mean {errors_m.mean(axis=0)} m off")
    assert len(errors_m) >= 6 and np.linalg.norm(errors_m.mean(axis=0)) < 3


def test_it_gets_nothing_from_a_jammed_element(jammed):
    """A clean sky gives the first subframe after 16 s."""
    os.truncate(jammed[0], round(24 * RATE_HZ) * 4)
    log = peer.run_gnss_sdr(jammed[0], rate_hz=RATE_HZ)
    assert "Current receiver time: 22 s" in log
    assert SUBFRAME not in log and len(peer.errors_enu_m(log, HERE)) == 0


def test_it_finds_the_position_behind_the_beamformer(jammed):
    def is_outside_the_null(satellite):
        return angle_deg((satellite.azimuth_deg, satellite.elevation_deg), DEMO_JAMMER[2:]) > 35

    assert mean_error_m(jammed[1], is_outside_the_null) < 10


def test_it_decodes_an_orbit_and_a_clock_from_l5(tmp_path):
    # It takes the clock from the messages before an orbit, so message 30 has to come first.
    start = datetime.fromisoformat("2026-06-01T12:00:01Z")
    (satellite,) = peer.l5_sky(HERE, start, count=1, tgd=True).satellites
    # A wide search may start it at a false frequency, so the radio's clock cancels the Doppler.
    drift = satellite.doppler_hz / L5.carrier_hz
    sky = peer.l5_sky(HERE, start, count=1, tgd=True, clock_drift=drift)
    assert abs(sky.satellites[0].doppler_hz) < 1 and sky.sky.ephemerides[0].tgd != 0
    peer.write_samples(tmp_path / "samples", sky, 25)
    settings = {"signal": "l5", "prns": [satellite.prn], "max_doppler_hz": 50}
    peer.run_gnss_sdr(tmp_path / "samples", rate_hz=sky.rate_hz, **settings)
    assert peer.compare_l5_orbits(tmp_path, sky.sky.ephemerides) == {satellite.prn: []}
