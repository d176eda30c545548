"""The near-field blocks in flowgraphs."""

import subprocess
import sys
import time

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, widelane
from gnuradio.widelane.base.messages import Fields, complex_vector, split_pdu, to_pmt
from gnuradio.widelane.radar.messages import read_image

from flowgraphs import JUNK, Listener, Sender, run, tag
from support import complex_noise
from widelane.radar import RangeMigration

SCAN = complex_noise(0, 3, 4, 5)


def scans(graph, assembler):
    listener = Listener(graph, assembler, "scan")
    run(graph)
    pdus = [split_pdu(message, np.dtype("F")) for message in listener.raw]
    return [(v.reshape(3, 4, 5), Fields(m).value("missing_indices").tolist()) for m, v in pdus]


@pytest.mark.parametrize("frequencies", [1, 31])
def test_simulator_to_imager(device, frequencies, tmp_path):
    geometry = {"points": (41, 33), "step_m": (1.5e-3, 2e-3), "frequencies": frequencies}
    band = {"first_hz": 75e9, "last_hz": 90e9}
    source = widelane.near_field_simulator(
        **geometry, **band, targets=[(0.009, -0.01, 0.15)], scans=2
    )
    np.save(tmp_path / "response.npy", np.full(frequencies, 2j))
    imager = widelane.range_migration_imager(
        **geometry,
        **band,
        distance_m=0.15,
        calibration=str(tmp_path / "response.npy"),
        background="",
        device=device,
    )
    graph, assembler = gr.top_block(), widelane.scan_assembler(**geometry)
    graph.connect(source, assembler)
    graph.msg_connect(assembler, "scan", imager, "scan")
    listener = Listener(graph, imager, "image")
    run(graph)
    simulator = source.simulator
    expected = RangeMigration(
        points=(41, 33),
        step_m=simulator.step_m,
        frequencies_hz=simulator.frequencies_hz,
        distance_m=0.15,
        device="cpu",
    ).form(simulator.scan() / 2j)
    assert len(listener.raw) == 2
    for frame, (image, fields) in enumerate(map(read_image, listener.raw)):
        assert list(image.peak_m.values()) == pytest.approx([0.009, -0.01, 0.15])
        assert np.abs(image.values - expected.values).max() < 1e-4 * np.abs(expected.values).max()
        assert (fields.integer("frame"), fields.integer("missing")) == (frame, 0)


def test_missing_sweeps_are_reported(caplog):
    """Two scans placed by position. The first loses its last sweep, and the second has two bad."""
    cells = [(x, y) for x in range(3) for y in range(4)]
    sent = cells[:-1] + cells
    sweeps = np.array([SCAN[cell] for cell in sent])
    sweeps[11 + 6, 2] = np.nan
    places = [[0.002 * (x - 1), 0.002 * (y - 1.5) + 1e-4, 0.0] for x, y in sent]
    places[11 + 1][0] += 0.001
    tags = [tag(n, "position", to_pmt(place)) for n, place in enumerate(places)]
    graph, assembler = (
        gr.top_block(),
        widelane.scan_assembler(points=(3, 4), frequencies=5, step_m=0.002),
    )
    graph.connect(blocks.vector_source_c(sweeps.ravel(), False, 5, tags), assembler)
    results = scans(graph, assembler)
    assert [missing for _, missing in results] == [[2, 3], [0, 1, 1, 2]] and assembler.missing == 3
    for values, missing in results:
        expected = SCAN.copy()
        expected[missing[::2], missing[1::2]] = 0
        assert np.array_equal(values, expected)
    assert "scan 1 lacks 2 sweeps" in caplog.text and "between the points" in caplog.text


def test_sweeps_as_pdus(caplog):
    messages = [pmt.cons(pmt.make_dict(), complex_vector(sweep)) for sweep in SCAN.reshape(12, 5)]
    messages[3] = pmt.cons(pmt.make_dict(), complex_vector(SCAN[0, 0, :4]))
    messages[8] = pmt.cons(to_pmt({"index": [2, 0]}), pmt.cdr(messages[8]))
    del messages[7]
    graph, assembler = (
        gr.top_block(),
        widelane.scan_assembler(points=(3, 4), frequencies=5, pdus=True),
    )
    Sender(graph, assembler, "sweeps", JUNK + messages)
    ((values, missing),) = scans(graph, assembler)
    assert missing == [0, 3, 1, 3] and np.array_equal(values[:, :3], SCAN[:, :3])
    assert "4 frequencies, not 5" in caplog.text


def test_bad_scans_are_dropped(caplog):
    imager = widelane.range_migration_imager(
        points=(3, 4),
        step_m=2e-3,
        first_hz=70e9,
        last_hz=71e9,
        frequencies=5,
        distance_m=0.2,
        device="cpu",
    )
    messages = [
        pmt.cons(to_pmt({"shape": shape}), complex_vector(values))
        for shape, values in (([4, 3, 5], SCAN), ([3, 4, 5], SCAN * np.nan), ([3, 4, 5], SCAN))
    ]
    graph = gr.top_block()
    Sender(graph, imager, "scan", JUNK + messages)
    listener = Listener(graph, imager, "image")
    run(graph)
    assert len(listener.raw) == 1 and imager.error is None
    assert "shape [4, 3, 5] are not [3, 4, 5]" in caplog.text and "not finite" in caplog.text


def test_a_slow_sink_holds_back_the_scanner(tmp_path, monkeypatch):
    geometry = {"points": (8, 8), "step_m": 1.5e-3, "frequencies": 5}
    band = {"first_hz": 75e9, "last_hz": 90e9}
    graph, assembler = gr.top_block(), widelane.scan_assembler(**geometry)
    imager = widelane.range_migration_imager(**geometry, **band, distance_m=0.15, device="cpu")
    sink, waiting = widelane.image_sink(tmp_path / "volume", formats="png"), []

    def draw(*_):
        time.sleep(0.02)
        waiting.append(
            imager._inlet.nmsgs(pmt.intern("scan")) + sink._inlet.nmsgs(pmt.intern("image"))
        )

    monkeypatch.setattr("gnuradio.widelane.radar.image_sink.draw", draw)
    graph.connect(widelane.near_field_simulator(**geometry, **band, scans=30), assembler)
    graph.msg_connect(assembler, "scan", imager, "scan")
    graph.msg_connect(imager, "image", sink, "image")
    run(graph)
    assert sink.images == 30 and max(waiting[10:]) <= 2


HOLES_THEN_A_SCAN = """
import os
from gnuradio import blocks, gr, widelane

def resident_mb():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6

graph, assembler = gr.top_block(), widelane.scan_assembler(points=(3, 4), frequencies=5)
graph.connect(blocks.vector_source_c([1] * 60, False, 5), assembler)
pieces = [b"x" * 100_000 for _ in range(2000)]
pieces = pieces[19::20]  # These split 190 MB of freed heap into holes.
before_mb = resident_mb()
graph.run()
print(before_mb - resident_mb())
"""


def test_a_scan_returns_freed_memory_to_the_system():
    """Scans and volumes leave such holes, which would add up over a long run."""
    returned_mb = subprocess.check_output([sys.executable, "-c", HOLES_THEN_A_SCAN])
    assert float(returned_mb) > 150
