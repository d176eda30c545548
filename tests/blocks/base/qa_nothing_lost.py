"""Blocks keep earlier results, mark what GNU Radio discards, and hand over their work at a stop."""

import json
import os
import threading
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, widelane
from gnuradio import filter as filters
from gnuradio.widelane.base.messages import to_pdu

from flowgraphs import Sender, feed, run
from scenes import clutter, side_looking
from support import HERE, complex_noise
from widelane import InputError
from widelane.gnss import NavigationFile, RinexWriter, Simulator
from widelane.logs import open_log
from widelane.radar import Grid, SarImager, open_history, write_history
from widelane.recording import open_recording, write_sigmf

RADIO = {"rate_hz": 4e6, "frequency_hz": 1e9}
SENTENCE = b"$GPTXT,01*00\r\n"


def wait_until(condition):
    deadline_s = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.005)


@contextmanager
def live(graph):
    """Stops the flowgraph even if the test fails. Collecting a running one would hang Python."""
    graph.start()
    try:
        yield
    finally:
        graph.stop()
        graph.wait()


def stored(path):
    return np.fromfile(path.with_suffix(".sigmf-data"), np.complex64)


def record(path, samples, **settings):
    graph, sink = gr.top_block(), widelane.recording_sink(path, **RADIO, **settings)
    feed(graph, [samples], sink)
    run(graph)
    sink.raise_error()
    return sink.path


def test_a_second_recording_takes_a_new_name(tmp_path, caplog):
    takes = complex_noise(0, 4, 100)
    paths = [record(tmp_path / "air.1", take) for take in takes[:3]]
    assert [path.stem for path in paths] == ["air.1", "air.1_2", "air.1_3"]
    assert all(np.array_equal(stored(path), take) for path, take in zip(paths, takes))
    assert "this recording is " + str(paths[1]) in caplog.text
    assert record(tmp_path / "air.1", takes[3], overwrite=True) == paths[0]
    assert np.array_equal(stored(paths[0]), takes[3])


@pytest.mark.parametrize("overwrite", [False, True])
def test_the_recording_that_is_being_played_is_never_replaced(tmp_path, overwrite):
    samples, graph = complex_noise(0, 100), gr.top_block()
    path = record(tmp_path / "air", samples)
    sink = widelane.recording_sink(path, **RADIO, overwrite=overwrite)
    graph.connect(widelane.recording_source(path), blocks.multiply_const_cc(2), sink)
    run(graph)
    assert np.array_equal(stored(path), samples) and np.array_equal(stored(sink.path), 2 * samples)


def restart_twice(graph, sink):
    graph.start()
    for _ in range(2):
        wait_until(lambda before=sink.samples: sink.samples > before)
        graph.lock()
        graph.unlock()
    graph.wait()
    sink.raise_error()


def slow_sink(path):
    sink = widelane.recording_sink(path, **RADIO)
    take = sink._take_stretch
    sink._take_stretch = lambda stretch: (take(stretch), time.sleep(0.1))
    return sink


@pytest.mark.parametrize("start", [None, datetime(2026, 6, 1, tzinfo=UTC)])
def test_what_lock_and_unlock_discard_is_marked_as_a_gap(tmp_path, start):
    count = 16_000_000  # float32 still holds each index
    write_sigmf(tmp_path / "in", [np.arange(count).astype("F")[None]], **RADIO, start=start)
    graph, sink = gr.top_block(), slow_sink(tmp_path / "out")
    graph.connect(widelane.recording_source(tmp_path / "in"), sink)
    restart_twice(graph, sink)
    indices, copy = stored(sink.path).real.astype(int), open_recording(sink.path)
    steps = np.diff(indices)
    assert list(copy.gaps) == [(at + 1, steps[at] - 1) for at in np.flatnonzero(steps != 1)]
    assert (indices[0], indices[-1], copy.start) == (0, count - 1, start)


def test_a_restart_behind_any_other_source_is_annotated(tmp_path):
    graph, sink = gr.top_block(), slow_sink(tmp_path / "out")
    graph.connect(blocks.null_source(8), blocks.head(8, 16_000_000), sink)
    restart_twice(graph, sink)
    notes = json.loads(sink.path.read_text())["annotations"]
    assert len(notes) == 2 and "may be missing" in notes[0]["core:comment"]
    assert open_recording(sink.path).samples == sink.samples


RECEIVERS = {
    "gps": lambda rate_hz: widelane.antijam_gps_receiver(rate_hz=rate_hz, elements=1),
    "search": lambda rate_hz: widelane.gps_acquisition(rate_hz=rate_hz, elements=1),
    "dvbt": lambda rate_hz: widelane.dvbt_receiver(rate_hz=rate_hz),
    "wifi": lambda rate_hz: widelane.wifi_receiver(rate_hz=rate_hz),
}


@pytest.mark.parametrize(
    ("name", "own_hz", "decimation", "is_wrong"),
    [
        *((name, 39.99e6, 1, True) for name in RECEIVERS),
        *((name, 40e6, 1, False) for name in RECEIVERS),
        # All share one check, so what does not depend on their tolerances is tried on two.
        *((name, 20e6, 1, True) for name in ("gps", "dvbt")),
        *((name, 20e6, 2, False) for name in ("gps", "dvbt")),
    ],
)
def test_a_receiver_at_another_rate_says_so(tmp_path, name, own_hz, decimation, is_wrong):
    write_sigmf(tmp_path / "air", [complex_noise(0, 1, 70_000)], rate_hz=40e6, frequency_hz=1e9)
    graph, receiver = gr.top_block(), RECEIVERS[name](own_hz)
    between = filters.fir_filter_ccf(decimation, [1])
    graph.connect(widelane.recording_source(tmp_path / "air"), between, receiver)
    if name == "dvbt":
        graph.connect(receiver, blocks.null_sink(1))
    run(graph)
    assert ("plays 40000000 samples a second" in str(receiver.error)) == is_wrong
    assert is_wrong or receiver.error is None


def log_once(path, count=1, **settings):
    graph, sink = gr.top_block(), widelane.nmea_sink(path, **settings)
    Sender(graph, sink, "nmea", [to_pdu({}, np.frombuffer(SENTENCE, np.uint8))] * count)
    run(graph, 20)
    sink.raise_error()


def test_a_log_is_added_to(tmp_path, caplog):
    path = tmp_path / "track.nmea"
    path.write_bytes(b"$GPGGA,cut sho")
    for count in (1, 0, 1):
        log_once(path, count)
    assert path.read_bytes() == b"$GPGGA,cut sho\r\n" + 2 * SENTENCE and "adding to" in caplog.text
    log_once(path, 0, overwrite=True)
    assert path.read_bytes().endswith(2 * SENTENCE)
    log_once(path, overwrite=True)
    assert path.read_bytes() == SENTENCE


def test_a_log_is_not_written_into_an_input(tmp_path):
    path = tmp_path / "samples"
    path.write_bytes(bytes(80))
    source = widelane.recording_source(path, sample_format="fc32", rate_hz=1e6)
    with pytest.raises(InputError, match="it is an input"):
        log_once(path)
    assert source and path.read_bytes() == bytes(80)


def test_the_reader_of_a_pipe_may_come_stall_and_go(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    log_once(path)
    with closing(open_log(path, "NMEA", overwrite=False)) as log:
        for _ in range(2):
            log.write(b"$nobody reads this\n")
            reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            for _ in range(1000):
                log.write(100 * SENTENCE)
            text = os.read(reader, 1 << 20)
            assert text and text == SENTENCE * (len(text) // len(SENTENCE))
            os.close(reader)


def test_a_slow_reader_of_a_pipe_gets_everything(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        log, got = open_log(path, "NMEA", overwrite=False), []
        log.write(20_000 * SENTENCE)
        os.set_blocking(reader.fileno(), True)
        (thread := threading.Thread(target=lambda: got.append(reader.read()))).start()
        log.close()
        thread.join()
    assert got == [20_000 * SENTENCE]


def test_rinex_runs_never_share_a_name(tmp_path, caplog):
    orbits = NavigationFile(Simulator(rate_hz=4e6, position=HERE).sky.ephemerides, None)

    def write(epoch_ms, **settings):
        with closing(RinexWriter(tmp_path, **settings)) as writer:
            writer.add(1_400_000_040_000 + epoch_ms, HERE, [], orbits)
        return writer.paths

    runs = [write(0, marker="ROOF-north"), write(0, marker="ROOF-south")]
    runs += [write(30_000, marker="ROOF-north", interval_s=30)]
    assert [[path.name[:9] for path in paths] for paths in runs] == [
        [f"ROOF0{number}XXX"] * 2 for number in range(3)
    ]
    assert "ROOF-north" in runs[0][0].read_text() and "ROOF-south" in runs[1][0].read_text()
    assert "this one writes ROOF01XXX" in caplog.text
    assert write(0, marker="ROOF-new", overwrite=True) == runs[0]
    assert runs[0][0].read_text().count("MARKER NAME") == 1 and len(list(tmp_path.iterdir())) == 6


@contextmanager
def live_sar(tmp_path, pulses, **settings):
    """A flowgraph that has been given those pulses, and waits for more."""
    history = clutter(side_looking(pulses))
    graph, sink = gr.top_block(), widelane.image_sink(tmp_path / "live", formats="npz")
    grid = {"x": (-9, 9, 0.5), "y": (-9, 9, 0.5), "method": "gbp", "device": "cpu"}
    imager = widelane.sar_backprojection(samples=history.length, **grid, **settings)
    write_history(tmp_path / "history.npz", history)
    source = widelane.phase_history_source(tmp_path / "history.npz")
    produce = source._produce
    source._produce = lambda rows: max(produce(rows), 0)
    graph.connect(source, imager)
    graph.msg_connect(imager, "image", sink, "image")
    with live(graph):
        wait_until(lambda: imager._pulse_count == pulses)
        yield graph, sink


def image_of_all(tmp_path):
    imager = SarImager(Grid((-9, 9, 0.5), (-9, 9, 0.5)), method="gbp", device="cpu")
    return imager.form(open_history(tmp_path / "history.npz")).values


def test_stopping_a_live_radar_writes_the_image_so_far(tmp_path):
    with live_sar(tmp_path, 90) as (graph, sink):
        graph.lock()  # which must not end the frame
        graph.unlock()
    assert sink.error is None
    assert np.array_equal(np.load(tmp_path / "live.npz")["image"], image_of_all(tmp_path))


def test_part_of_a_frame_does_not_replace_a_whole_one(tmp_path):
    with live_sar(tmp_path, 90, frame_pulses=80):
        pass
    whole, part = (np.load(tmp_path / f"{name}.npz")["image"] for name in ("live", "live_partial"))
    np.testing.assert_allclose(whole + part, image_of_all(tmp_path), atol=np.abs(whole).max() / 100)


def test_stopping_a_scanner_writes_the_volume_so_far(tmp_path):
    band = {"points": (8, 8), "frequencies": 8}
    graph, sink = gr.top_block(), widelane.image_sink(tmp_path / "live", formats="npz")
    assembler = widelane.scan_assembler(**band, pdus=True)
    imager = widelane.range_migration_imager(
        **band, step_m=1.5e-3, first_hz=75e9, last_hz=80e9, distance_m=0.1, device="cpu"
    )
    graph.msg_connect(blocks.message_strobe(pmt.PMT_NIL, 100), "strobe", assembler, "sweeps")
    graph.msg_connect(assembler, "scan", imager, "scan")
    graph.msg_connect(imager, "image", sink, "image")
    with live(graph):
        for sweep in complex_noise(0, 40, 8):
            message = pmt.cons(pmt.make_dict(), pmt.init_c32vector(8, sweep.tolist()))
            assembler._inlet.to_basic_block()._post(pmt.intern("sweeps"), message)
        wait_until(lambda: [len(s.missing) for s in assembler._assembler.so_far()] == [64 - 40])
    assert np.load(tmp_path / "live.npz")["volume"].any()


def test_an_image_does_not_replace_a_phase_history(tmp_path):
    write_history(tmp_path / "flight.npz", clutter(side_looking(4)))
    with pytest.raises(InputError, match="something other than an image"):
        widelane.image_sink(tmp_path / "flight")
