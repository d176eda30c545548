"""A CCSDS link, from soft symbols to frames."""

import numpy as np
import pytest
from gnuradio import blocks, gr, widelane

from flowgraphs import Listener, run
from trellis import ccsds_symbols


@pytest.mark.parametrize("keep_bad", [False, True])
def test_noise_a_slip_an_inversion_and_a_fade(keep_bad):
    rng = np.random.default_rng(0)
    frames = rng.integers(0, 256, (6, 1115), np.uint8)
    symbols, frame_symbols = ccsds_symbols(frames), 16 * (4 + 5 * 255)
    symbols[320 + 4 * frame_symbols + 3000 :][:5000] = 0
    symbols[320 + 2 * frame_symbols - 20 :] *= -1
    symbols = rng.normal(np.delete(symbols, 320 + frame_symbols - 100), 0.74)  # Eb/N0 is 3.2 dB

    graph, finder = gr.top_block(), widelane.frame_finder(frame_bytes=5 * 255)
    viterbi = widelane.viterbi_decoder(code="ccsds-1/2", align=True)
    descrambler = widelane.pdu_descrambler(sequence="ccsds")
    decoder = widelane.reed_solomon_decoder(code="ccsds", interleaving=5, keep_bad=keep_bad)
    graph.connect(blocks.vector_source_f(symbols), viterbi, finder)
    graph.msg_connect(finder, "pdus", descrambler, "pdus")
    graph.msg_connect(descrambler, "pdus", decoder, "pdus")
    listener, reports = Listener(graph, decoder, "pdus"), Listener(graph, viterbi, "ber")
    run(graph)
    right = [(keys, data) for keys, data in listener.values if keys["rs_ok"]]
    np.testing.assert_array_equal([data for _, data in right], frames[[0, 1, 2, 3, 5]])
    assert [keys["is_inverted"] for keys, _ in right] == [False, False, True, True, True]
    assert sum(keys["rs_corrected"] for keys, _ in right) > 0
    assert len(listener.values) == 5 + keep_bad and reports.values[-1]["shift"] == 1
