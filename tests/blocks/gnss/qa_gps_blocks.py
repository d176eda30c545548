from contextlib import closing

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, widelane
from gnuradio.widelane.base.messages import from_pdu, to_pdu
from pynmeagps import NMEAReader

from flowgraphs import JUNK, Listener, Sender, drain, feed, join, run
from support import (
    HERE,
    as_complex,
    code_error_chips,
    error_m,
    locked,
    ordinary_sky,
    receive,
)
from widelane import InputError
from widelane.gnss import Correlations, Jammer, Simulator, Spoofer, read_navigation
from widelane.recording import Reader, open_recording
from widelane.utc import parse_utc

PLACE = list(vars(HERE).values())
SKY = Simulator(rate_hz=4e6, position=HERE, device="cpu")
SAMPLES = SKY.read(1_200_123)
PRNS = [satellite.prn for satellite in SKY.satellites]


def add(satellite):
    return {
        name: getattr(satellite, name) for name in ("prn", "doppler_hz", "code_phase_chips")
    } | {"sample": 0}


def test_simulator_plays_the_engines_samples_and_again_on_a_second_run():
    graph = gr.top_block()
    source = widelane.gps_array_simulator(
        rate_hz=4e6, position=PLACE, duration_s=0.0100005, noise_counts=100
    )
    source.set_jammers([("cw", 30, 0, 0, 0.005)])
    sinks = drain(graph, source, 4)
    run(graph)
    run(graph)
    engine = Simulator(
        rate_hz=4e6, position=HERE, jammers=[Jammer("cw", 30, 0, 0, 0.005)], noise_counts=100
    )
    expected = np.tile(as_complex(engine.read(40_002)) / 32768, 2)
    np.testing.assert_array_equal([sink.data() for sink in sinks], expected)


def test_recording_source_plays_to_the_last_sample(short):
    graph, source = gr.top_block(), widelane.recording_source(short[0], outputs=4)
    sinks = drain(graph, source, 4)
    run(graph)
    with closing(Reader(open_recording(short[0]))) as reader:
        expected = as_complex(reader.read(10**7)) / 32768
    assert source.samples == 801_200
    np.testing.assert_array_equal(np.array(sinks[3].data(), np.complex64), expected[3])
    with pytest.raises(InputError, match="4 channels, not 2"):
        widelane.recording_source(short[0], outputs=2)


def test_acquisition_repeats_and_names_its_sample(device):
    graph = gr.top_block()
    block = widelane.gps_acquisition(rate_hz=4e6, sample_type="sc16", device=device)
    block.set_interval_s(0.25)
    feed(graph, SAMPLES, block)
    heard = Listener(graph, block, "channels")
    run(graph)
    assert [(m["sample"], m["prn"]) for m in heard.values] == [
        (n, prn) for n in (0, 10**6) for prn in PRNS
    ]
    for message, truth in zip(heard.values, SKY.satellites):
        assert code_error_chips(message["code_phase_chips"], truth.code_phase_chips) < 0.1
        assert message["action"] == "add" and len(message["steering"]) == 4


def test_correlator_bank_obeys_messages(device, caplog):
    graph = gr.top_block()
    bank = widelane.correlator_bank(rate_hz=4e6, report_interval_s=0.1, device=device)
    feed(graph, as_complex(SAMPLES), bank)
    first, second, third = SKY.satellites[:3]
    bad = [{"prn": 99}, {"prn": 1}, add(first) | {"prn": 1, "doppler_hz": float("nan")}]
    drop = {"action": "drop", "prn": third.prn, "sample": 600_000}
    Sender(graph, bank, "channels", [*JUNK[:5], *bad, *map(add, (first, second, third)), drop])
    Sender(
        graph,
        bank,
        "weights",
        [{"weights": np.array([0, 1j, 0, 0]), "ids": [second.prn], "sample": 400_000}],
    )
    heard = {port: Listener(graph, bank, port) for port in ("correlations", "steering", "status")}
    run(graph)
    assert bank.error is None and caplog.text.count("dropped a channels message") == 8

    pdus = [from_pdu(message) for message in heard["correlations"].raw]
    records = np.concatenate([np.frombuffer(payload, Correlations.dtype(4)) for _, payload in pdus])
    assert pdus[-1][0].integer("end_sample") == 1_200_123
    assert np.array_equal(records[records["prn"] == first.prn]["period"], np.arange(299))
    assert 596_000 <= records[records["prn"] == third.prn]["sample"].max() < 600_000
    overridden = records[(records["prn"] == second.prn) & (records["sample"] > 400_000)]
    gain = overridden["beam"] / overridden["elements"][:, 1]
    np.testing.assert_allclose(gain, gain[:, :1].repeat(3, axis=1), rtol=1e-3)

    assert [(s["prn"], s["locked"]) for s in heard["status"].values[-1]["satellites"]] == [
        (first.prn, True),
        (second.prn, True),
    ]
    steering = heard["steering"].values[-1]
    truth = SKY.antenna.response(first.azimuth_deg, first.elevation_deg).gains / 100
    assert steering["ids"] == [first.prn, second.prn]
    assert abs(np.vdot(truth, steering["vectors"][:4])) / 4 > 0.995


def test_navigation_drops_bad_messages(caplog):
    graph, block = gr.top_block(), widelane.gps_navigation(rate_hz=4e6)
    header = {"elements": 4, "end_sample": 10**7}
    noise = np.random.default_rng(0).integers(0, 256, 10 * Correlations.dtype(4).itemsize, np.uint8)
    bad = [
        to_pdu(header, noise),
        to_pdu(header, noise[:-1]),
        to_pdu(header | {"rate_hz": 5e6}, noise[:0]),
    ]
    Sender(
        graph,
        block,
        "correlations",
        [*JUNK, *bad, to_pdu(header | {"end_sample": 2**52}, noise[:0])],
    )
    heard = Listener(graph, block, "fix")
    run(graph, 10)
    assert block.error is None and heard.values == []
    assert caplog.text.count("dropped a correlations message") == 10


def test_receiver_block_gives_the_engines_results(device):
    graph, events = gr.top_block(), []
    block = widelane.antijam_gps_receiver(
        rate_hz=4e6, signal="l1ca", sample_type="sc16", device=device, on_event=events.append
    )
    block.set_beamformer("applebaum")
    feed(graph, SAMPLES, block)
    heard = Listener(graph, block, "status")
    run(graph)
    (expected,) = receive([SAMPLES], rate_hz=4e6, device=device, beamformer="applebaum")[1]
    (message,) = heard.values
    assert message["sample"] == 1_200_123 and locked(events[0]) == set(PRNS)
    assert [s["cn0_dbhz"] for s in message["satellites"]] == [
        s.cn0_dbhz for s in expected.satellites
    ]


def test_two_receivers_share_an_endless_source_and_restart(device):
    graph = gr.top_block()
    source = widelane.gps_array_simulator(
        rate_hz=4e6, position=PLACE, sample_type="sc16", device="cpu"
    )
    heads = [blocks.head(4, 2_000_000) for _ in range(4)]
    seen = [[], []]
    receivers = [
        widelane.antijam_gps_receiver(
            rate_hz=4e6, elements=n, sample_type="sc16", device=device, on_event=events.append
        )
        for n, events in zip((4, 2), seen)
    ]
    for port, head in enumerate(heads):
        graph.connect((source, port), head)
        for receiver in receivers[: 1 + (port < 2)]:
            graph.connect(head, (receiver, port))
    for _ in range(2):
        run(graph)
        for head in heads:
            head.reset()
    assert [[locked(status) for status in events] for events in seen] == [[set(PRNS)] * 2] * 2


def test_file_to_fixes_and_nmea(paper, device):
    graph = gr.top_block()
    source = widelane.recording_source(paper[0], sample_type="sc16")
    receiver = widelane.antijam_gps_receiver(
        rate_hz=2.5e6, sample_type="sc16", fix_interval_s=0.5, device=device
    )
    join(graph, source, receiver)
    fixes, observations, nmea = (
        Listener(graph, receiver, port) for port in ("fix", "observations", "nmea")
    )
    run(graph)
    assert [fix["time_s"] for fix in fixes.values] == [n / 2 for n in range(41, 69)]
    last = fixes.values[-1]
    assert error_m(last) < 3 and len(observations.values[-1]["observations"]) == 11
    lines = bytes(pmt.u8vector_elements(pmt.cdr(nmea.raw[-1]))).splitlines(keepends=True)
    gga, rmc, *rest = (NMEAReader.parse(line) for line in lines)
    assert (gga.lat, gga.lon) == pytest.approx((last["lat_deg"], last["lon_deg"]), abs=2e-7)
    assert gga.alt + gga.sep == pytest.approx(last["height_m"], abs=0.01) and gga.numSV == 11
    assert f"{rmc.date} {rmc.time}" == "2026-06-01 12:00:44"
    assert [sentence.msgID for sentence in rest] == ["GSA", "GSV", "GSV", "GSV", "GST"]


def test_the_separate_blocks_repair_a_radio(device):
    """The acquisition block tells the bank what it has found."""
    sky = ordinary_sky(rate_hz=2.4e6, array=3, sample_offsets=(0, 900, 2))
    samples, graph = as_complex(sky.read(1_700_000)).conj(), gr.top_block()
    search = widelane.gps_acquisition(rate_hz=2.4e6, elements=3, device=device)
    feed(graph, samples, search)
    heard = Listener(graph, search, "channels")
    run(graph)
    assert (heard.values[0]["inverted"], heard.values[-1]["inverted"]) == (False, True)

    graph = gr.top_block()
    bank = widelane.correlator_bank(rate_hz=2.4e6, elements=3, device=device)
    feed(graph, samples, bank)
    Sender(graph, bank, "channels", heard.raw)
    statuses = Listener(graph, bank, "status")
    run(graph)
    last = statuses.values[-1]
    assert last["spectrum_inverted"] and list(last["sample_offsets"]) == [0, 900, 2]
    assert sum(each["locked"] for each in last["satellites"]) == 12


@pytest.mark.parametrize("elements", [1, 4])
def test_the_separate_blocks_keep_a_spoofer_out(tmp_path, data, elements):
    orbits, start = data / "brdc0010.22n", parse_utc("2022-01-01T10:00:00")
    spoofers = [Spoofer(4, 220, 15, 3000)]
    sky = ordinary_sky(
        rate_hz=2.048e6,
        array=elements,
        spoofers=spoofers,
        start=start,
        navigation=read_navigation(orbits),
    )
    samples, shared = sky.read(round(3.2 * 2.048e6)), {"rate_hz": 2.048e6}

    def pass_through(block, messages, port, *outputs):
        graph = gr.top_block()
        if port != "correlations":
            feed(graph, samples, block)
        if port:
            Sender(graph, block, port, messages)
        listeners = [Listener(graph, block, each) for each in outputs]
        run(graph)
        return listeners

    streams = shared | {"elements": elements, "sample_type": "sc16"}
    search = widelane.gps_acquisition(**streams, interval_s=0)
    (channels,) = pass_through(search, [], None, "channels")
    bank = widelane.correlator_bank(**streams)
    records, threats = pass_through(bank, channels.raw, "channels", "correlations", "jammers")
    navigation = widelane.gps_navigation(**shared, start=start, navigation_file=orbits)
    fixes, nmea = pass_through(navigation, records.raw, "correlations", "fix", "nmea")
    assert [each["nulled"] for each in threats.values[-1]["spoofers"]] == [elements > 1]
    if elements > 1:
        assert error_m(fixes.values[-1]) < 10 and len(fixes.values[-1]["protection_m"]) == 2
        return
    assert not fixes.values and from_pdu(nmea.raw[-1])[0].text("no_fix") == "double_peaks"
    (tmp_path / "old.nmea").write_bytes(old := b"$GPGGA,old*00\r\n")
    graph = gr.top_block()
    Sender(graph, widelane.nmea_sink(tmp_path / "old.nmea", overwrite=True), "nmea", nmea.raw)
    run(graph)
    assert (tmp_path / "old.nmea").read_bytes() == old
