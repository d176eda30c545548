"""The Wi-Fi blocks in a flowgraph."""

import numpy as np
import pmt
from gnuradio import blocks, gr, widelane
from gnuradio.widelane.base.messages import to_pdu

from flowgraphs import JUNK, Listener, Sender, run
from support import rms
from wifi_air import air, ht_frame, psdus


def test_pdus_there_and_back(caplog):
    frames = [np.full(30 + n, n, np.uint8) for n in range(3)]
    messages = [
        to_pdu(metadata, frame) for metadata, frame in zip(({}, {"encoding": 7}, {}), frames)
    ]
    bad = [to_pdu({"encoding": 8}, frames[0]), to_pdu({}, np.zeros(5000, np.uint8)), *JUNK[:5]]
    transmitter = widelane.wifi_transmitter(mbps=12, rate_hz=25e6, add_fcs=True, gap_s=0)
    receiver = widelane.wifi_receiver(rate_hz=25e6, frequency_hz=5.18e9)
    graph, sink = gr.top_block(), blocks.vector_sink_c()
    Sender(graph, transmitter, "mac_in", bad + messages)
    graph.connect(transmitter, receiver)
    graph.connect(transmitter, sink)
    listener = Listener(graph, receiver, "mac_out")
    run(graph)
    assert [payload.tolist() for _, payload in listener.values] == [f.tolist() for f in frames]
    assert [(m["encoding"], m["frame bytes"], m["dlt"]) for m, _ in listener.values] == [
        (2, 34, 105),
        (7, 35, 105),
        (2, 36, 105),
    ]
    assert pmt.is_uint64(
        pmt.dict_ref(pmt.car(listener.raw[0]), pmt.intern("encoding"), pmt.PMT_NIL)
    )
    csi = pmt.dict_ref(pmt.car(listener.raw[0]), pmt.intern("csi"), pmt.PMT_NIL)
    assert pmt.is_c32vector(csi) and pmt.length(csi) == 52
    lengths = [pmt.to_long(tag.value) for tag in sink.tags()]
    assert [tag.offset for tag in sink.tags()] == [0, *np.cumsum(lengths)[:-1]]
    assert sum(lengths) == len(sink.data()) and 0.18 < rms(sink.data()) < 0.21
    assert "encoding must be" in caplog.text and "from 1 to 4095" in caplog.text


def test_802_11p_and_n():
    (psdu,), graph = psdus(1, 50), gr.top_block()
    transmitter = widelane.wifi_transmitter(mbps=4.5, bandwidth_hz=10e6)
    narrow, wide = widelane.wifi_receiver(bandwidth_hz=10e6), widelane.wifi_receiver()
    Sender(graph, transmitter, "mac_in", [to_pdu({}, np.frombuffer(psdu, np.uint8))])
    graph.connect(transmitter, narrow)
    graph.connect(blocks.vector_source_c(air([ht_frame(psdu, 5)])), wide)
    listeners = [Listener(graph, block, "mac_out") for block in (narrow, wide)]
    run(graph)
    ((p, p_bytes),), ((n, n_bytes),) = (listener.values for listener in listeners)
    assert p_bytes.tobytes() == n_bytes.tobytes() == psdu[:-4]
    assert p["encoding"] == 1 and "mcs" not in p and n["mcs"] == 5 and "encoding" not in n
