"""Recording, replay, the file sinks and the display, in flowgraphs."""

import json
from contextlib import closing
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, widelane
from gnuradio.widelane.base.messages import to_pmt
from gnuradio.widelane.base.time_tags import time_from_pmt, time_to_pmt
from gnuradio.widelane.gps.view import View, with_fix, with_status

from damage import SEED, assert_survives, damaged_messages
from flowgraphs import JUNK, Listener, Sender, feed, join, run, tag
from support import HERE, complex_noise, error_m
from widelane import InputError
from widelane.array import default_array
from widelane.gnss import (
    Fix,
    Reason,
    RinexWriter,
    RtcmEncoder,
    Simulator,
    SpooferReport,
    Status,
    nmea_sentences,
    read_navigation,
    void_sentences,
)
from widelane.gnss.orbits.navigation_file import NavigationFile
from widelane.gnss.orbits.time import gps_seconds

RATE = {"rate_hz": 2.5e6, "sample_type": "sc16"}
POSITIONS_M = default_array(4, carrier_hz=1575.42e6)


def receiver_for(folder, fixes, **settings):
    return widelane.antijam_gps_receiver(
        **RATE,
        navigation_file=next(folder.glob("HELP*GN.rnx")),
        on_event=lambda event: fixes.append(event) if isinstance(event, Fix) else None,
        device="cpu",
        **settings,
    )


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    """Twelve seconds with two overflows and a jammer, into every sink."""
    folder, fixes, graph = tmp_path_factory.mktemp("station"), [], gr.top_block()
    truth = Simulator(rate_hz=2.5e6, position=HERE)
    with closing(RinexWriter(folder, marker="help")) as writer:
        orbits = NavigationFile(truth.sky.ephemerides, truth.sky.ionosphere)
        writer.add(round(1000 * gps_seconds(truth.start)), HERE, [], orbits)
    (folder / "gaps.toml").write_text(
        "gap = [{start_s = 5.3, duration_s = 0.0013}, {start_s = 6.4, duration_s = 0.4}]"
    )
    sky = widelane.gps_array_simulator(
        **RATE,
        position=list(vars(HERE).values()),
        duration_s=12,
        jammers=[("noise", 60, 120, 15, 9.2)],
        scenario_file=folder / "gaps.toml",
        device="cpu",
    )
    receiver = receiver_for(folder, fixes, positions_m=POSITIONS_M)
    join(graph, sky, receiver)
    join(
        graph,
        sky,
        widelane.recording_sink(folder / "air", **RATE, channels=4, frequency_hz=1575.42e6),
    )
    jsonl = widelane.jsonl_sink(folder / "log.jsonl")
    for port, sink in (
        ("nmea", widelane.nmea_sink(folder / "track.nmea")),
        ("observations", widelane.rinex_sink(folder / "rinex", antenna="CRPA 4")),
        ("observations", widelane.rtcm_sink(folder / "base.rtcm3", survey_s=99)),
        ("fix", jsonl),
        ("status", jsonl),
    ):
        graph.msg_connect(receiver, port, sink, port)
    heard = {port: Listener(graph, receiver, port) for port in ("fix", "observations", "status")}
    run(graph)
    assert receiver.error is None and receiver.gaps == 2
    assert round(fixes[-1].time_s) == 12 and max(map(error_m, fixes)) < 10
    yield SimpleNamespace(folder=folder, fixes=fixes, heard=heard)
    (folder / "air.sigmf-data").unlink()


def test_a_replay_gives_the_same_fixes(station):
    graph, fixes = gr.top_block(), []
    source = widelane.recording_source(station.folder / "air.sigmf-meta", sample_type="sc16")
    join(graph, source, receiver_for(station.folder, fixes, positions_m=POSITIONS_M))
    run(graph)
    assert fixes == station.fixes


def test_the_sinks_hold_every_fix(station):
    folder, fixes = station.folder, station.fixes
    sentences = (folder / "track.nmea").read_bytes()
    assert sentences.startswith(void_sentences())
    assert sentences.replace(void_sentences(), b"") == b"".join(map(nmea_sentences, fixes))
    events = list(map(json.loads, (folder / "log.jsonl").read_text().splitlines()))
    assert [e["lat_deg"] for e in events if e["event"] == "fix"] == [f.lat_deg for f in fixes]
    assert len([e for e in events if e["event"] == "status"][-1]["jammers"]) == 1
    observations, orbits = sorted((folder / "rinex").iterdir())
    assert len(read_navigation(orbits).ephemerides) == 12
    header, *epochs = observations.read_text().split("\n>")
    assert len(epochs) == len(fixes) and "CRPA 4" in header


def test_the_rtcm_sink_sends_every_fix_and_ends_its_survey(station):
    encoder = RtcmEncoder(survey_s=99)
    frames = [
        encoder.encode(f.epoch_ms, f.position, f.observations, f.navigation) for f in station.fixes
    ]
    assert (station.folder / "base.rtcm3").read_bytes() == b"".join(frames) + encoder.flush()


def test_rinex_flags_the_loss_of_lock_at_each_gap(station):
    _, *epochs = min((station.folder / "rinex").iterdir()).read_text().split("\n>")
    flagged = {
        round(fix.time_s): [line[33] in "13" for line in epoch.splitlines()[1:]]
        for fix, epoch in zip(station.fixes, epochs)
    }
    assert all(flagged[6]) and not any(flagged[5]) and not any(flagged[12])


def time_tags(sink):
    return {t.offset: time_from_pmt(t.value) for t in sink.tags() if str(t.key) == "rx_time"}


def test_tags_come_back_from_a_recording(tmp_path):
    graph, x = gr.top_block(), complex_noise(0, 2, 1000)
    times = {0: Fraction(17, 4), 600: Fraction(17, 4) + Fraction(1, 512)}  # a clock with no date
    tags = [tag(at, "rx_time", time_to_pmt(time_s)) for at, time_s in times.items()]
    sink = widelane.recording_sink(tmp_path / "a b", rate_hz=2**20, frequency_hz=1e9, channels=2)
    feed(graph, x, sink, tags=tags)
    run(graph)
    graph, sinks = gr.top_block(), [blocks.vector_sink_c() for _ in x]
    source = widelane.recording_source(tmp_path / "a b.sigmf-meta")
    for port, each in enumerate(sinks):
        graph.connect((source, port), each)
    run(graph)
    for row, each in zip(x, sinks):
        assert np.array_equal(each.data(), row)
        assert time_tags(each) == pytest.approx(times)


def test_a_radio_at_another_rate_is_an_error():
    graph, receiver = gr.top_block(), widelane.antijam_gps_receiver(rate_hz=4e6, elements=1)
    tags = [tag(0, "rx_rate", pmt.from_double(4.1e6))]
    feed(graph, complex_noise(0, 1, 10_000), receiver, tags=tags)
    run(graph)
    assert "samples at 4100000 Hz" in str(receiver.error)


def test_sinks_drop_junk_and_name_a_bad_path(tmp_path, caplog):
    graph = gr.top_block()
    sinks = {
        "fix": widelane.jsonl_sink(tmp_path / "a"),
        "observations": widelane.rinex_sink(tmp_path),
    }
    for port, sink in sinks.items():
        Sender(graph, sink, port, JUNK)
    run(graph)
    assert not any(sink.error for sink in sinks.values()) and "dropped" in caplog.text
    assert [path.stat().st_size for path in tmp_path.iterdir()] == [0]
    with pytest.raises(InputError, match="folder is missing"):
        widelane.nmea_sink(tmp_path / "no" / "such")
    with pytest.raises(InputError, match="printable ASCII"):
        widelane.rinex_sink(tmp_path, marker="two\nlines")


@pytest.mark.parametrize("port", ["fix", "status", "observations"])
def test_sinks_survive_damaged_messages(station, tmp_path, port):
    is_rinex = port == "observations"
    sink = widelane.rinex_sink(tmp_path) if is_rinex else widelane.jsonl_sink(tmp_path / "log")
    assert_survives(sink, port, station.heard[port].raw)


def test_the_display_draws_what_it_is_sent(station, monkeypatch):
    widgets = pytest.importorskip("PyQt5.QtWidgets")
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    raised = []
    monkeypatch.setattr("sys.excepthook", lambda *error: raised.append(error))  # or PyQt aborts
    application = widgets.QApplication.instance() or widgets.QApplication([])
    graph, display = gr.top_block(), widelane.qtgui_gps_sink(positions_m=POSITIONS_M)

    def count(*colours):
        image = display.qwidget().grab().toImage()
        pixels = np.frombuffer(image.bits().asstring(image.sizeInBytes()), np.uint32) & 0xFFFFFF
        return [np.count_nonzero(pixels == colour) for colour in colours]

    beams, elements, jammers = 0x1F77B4, 0xFF9F40, 0xD62728
    assert count(beams, elements, jammers) == [0, 0, 0]
    for port, listener in station.heard.items():
        Sender(graph, display, port, [*JUNK, *listener.raw])
    run(graph)
    assert application and display.error is None
    assert all(np.greater(count(beams, elements, jammers), [10_000, 1000, 100]))
    (jammer,) = display.qwidget().view.jammers
    assert (jammer.azimuth_deg, jammer.elevation_deg) == pytest.approx((120, 15), abs=5)
    for port, listener in station.heard.items():
        for message in [*damaged_messages(listener.raw[-1:], SEED, 40), listener.raw[-1]]:
            display._receive(port, message)
            display.qwidget().grab()
    assert display.error is None and not raised


def test_the_display_reads_spoofers_protection_and_withheld_fixes(station):
    spoofer = SpooferReport([3, 5, 8, 9], "one_direction", True, 220.0, 15.0)
    status = Status(0, 9.0, spoofers=[spoofer], no_fix=Reason.DOUBLE_PEAKS, withheld_fixes=4)
    view = with_fix(with_status(View(), to_pmt(status)), station.heard["fix"].raw[-1])
    assert view.spoofers == [spoofer] and view.protection_m == station.fixes[-1].protection_m
    assert "the codes arrive twice" in view.alarms[0] and view.alarms[1].startswith("4 fixes")
