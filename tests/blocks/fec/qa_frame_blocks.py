"""A CCSDS link, from soft symbols to frames."""

import numpy as np
import pytest
from gnuradio import blocks, gr, widelane

from flowgraphs import Listener, run, tag, through
from ldpc_reference import noisy_words
from trellis import ccsds_symbols
from widelane.fec import LdpcCode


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


def test_the_ldpc_decoder_keeps_tags_with_their_words():
    words, ratios = noisy_words(LdpcCode("dvbt2", "short", "1/2"), 2.0, 150)
    ratios[7] = 0
    block = widelane.ldpc_decoder(frame="short", rate="1/2")
    sink = through(0.1 * ratios.ravel()[:-1], block, tags=[tag(140 * 16_200 + 5, "note")])
    is_wrong = (np.reshape(sink.data(), (149, 7032)) != words[:149, :7032]).any(axis=1)
    assert np.flatnonzero(is_wrong).tolist() == [7] and (block.words, block.failures) == (149, 1)
    tags = [(each.offset / 7032, str(each.key), str(each.value)) for each in sink.tags()]
    assert [each for each in tags if each[1:] != ("ldpc_ok", "#t")] == [
        (7, "ldpc_ok", "#f"),
        (140, "note", "#t"),
    ]
