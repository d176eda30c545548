"""Several systems, and two bands, in flowgraphs."""

from contextlib import closing
from fractions import Fraction

import pytest
from gnuradio import blocks, gr, widelane
from gnuradio.widelane.base.time_tags import time_to_pmt
from gnuradio.widelane.gps.view import View, with_status

from flowgraphs import Listener, Sender, feed, run, tag
from support import HERE, error_m, ordinary_sky
from truth import assistance
from widelane.gnss import RinexWriter, read_navigation
from widelane.gnss.orbits.time import gps_seconds

pytestmark = pytest.mark.slow


def held(status):
    return {(s["system"], s["prn"], s["signal"]) for s in status["satellites"] if s["locked"]}


def sent(*skies):
    return {(s.system, s.prn, s.signal) for sky in skies for s in sky.satellites}


@pytest.mark.parametrize(("late_s", "l5_s"), [(0, 1.2), (0.0137, 0.7)])
def test_the_receiver_takes_two_bands(device, late_s, l5_s):
    """L5 may start later, as its tag tells, and end sooner."""
    l1, l5 = (
        ordinary_sky(rate_hz=rate_hz, signal=signal, array=1, satellites=5)
        for rate_hz, signal in ((4e6, "e1"), (12.5e6, "e5a"))
    )
    graph = gr.top_block()
    receiver = widelane.antijam_gps_receiver(
        rate_hz=4e6,
        l5_rate_hz=12.5e6,
        signal="e1,e5a",
        elements=1,
        sample_type="sc16",
        device=device,
    )
    for port, (sky, from_s, to_s) in enumerate(((l1, 0, 1.2), (l5, late_s, l5_s))):
        row = sky.read(round(to_s * sky.rate_hz))[0, round(from_s * sky.rate_hz) :]
        tags = [tag(0, "rx_time", time_to_pmt(100 + Fraction(str(from_s))))]
        graph.connect(blocks.vector_source_s(row.ravel(), False, 2, tags), (receiver, port))
    statuses = Listener(graph, receiver, "status")
    run(graph)
    assert receiver.error is None and held(statuses.values[0]) == sent(l1, l5)
    assert statuses.values[-1]["time_s"] == pytest.approx(1.2 - late_s)
    assert len(with_status(View(), statuses.raw[0]).beams) == 10


def test_the_separate_blocks_give_a_fix_and_rinex_4(tmp_path):
    sky = ordinary_sky(rate_hz=4e6, signal="l1ca,e1,b1c", array=1, satellites=6)
    with closing(RinexWriter(tmp_path, marker="help", version=4)) as writer:
        writer.add(round(1000 * gps_seconds(sky.start)), HERE, [], assistance(sky))
    samples = sky.read(round(7.2 * sky.rate_hz))

    def pass_through(block, messages, port, *outputs):
        graph = gr.top_block()
        if port in (None, "channels"):
            feed(graph, samples, block)
        if port:
            Sender(graph, block, port, messages)
        listeners = [Listener(graph, block, each) for each in outputs]
        run(graph)
        return listeners

    streams = {"rate_hz": 4e6, "elements": 1, "sample_type": "sc16", "device": "cpu"}
    (found,) = pass_through(widelane.gps_acquisition(**streams, interval_s=0), [], None, "channels")
    bank = widelane.correlator_bank(**streams)
    records, statuses = pass_through(bank, found.raw, "channels", "correlations", "status")
    assert held(statuses.values[-1]) == sent(sky)
    navigation = widelane.gps_navigation(
        rate_hz=4e6, start=sky.start.isoformat(), navigation_file=writer.paths[1]
    )
    fixes, observed = pass_through(navigation, records.raw, "correlations", "fix", "observations")
    assert fixes.values[-1]["systems"].keys() == set("GEC") and error_m(fixes.values[-1]) < 5
    pass_through(widelane.rinex_sink(tmp_path / "out", version=4), observed.raw, "observations")
    observations, orbits = sorted((tmp_path / "out").iterdir())
    assert {line[0] for line in observations.read_text().splitlines()[-18:]} == set("GEC")
    assert {each.message for each in read_navigation(orbits).ephemerides} == {
        "LNAV",
        "INAV",
        "CNV1",
    }
