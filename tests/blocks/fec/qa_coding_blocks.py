"""The encoder and the Viterbi decoder in flowgraphs, beside gr-fec and gr-dtv."""

from itertools import pairwise

import numpy as np
import pmt
import pytest
from gnuradio import blocks, dtv, fec, gr, widelane
from gnuradio.pdu import tagged_stream_to_pdu

from flowgraphs import JUNK, Listener, Sender, run, tag, through
from trellis import encode, random_bits, through_noise
from widelane import InputError

GR_MODES = {
    "streaming": fec.CC_STREAMING,
    "terminated": fec.CC_TERMINATED,
    "truncated": fec.CC_TRUNCATED,
    "tail-biting": fec.CC_TAILBITING,
}
FRAME = 400


def ours(mode, constraint, polynomials):
    code = widelane.convolutional_code(
        constraint=constraint, polynomials=polynomials, notation="gr-fec"
    )
    return {"code": code, "mode": mode, "frame_bits": 0 if mode == "streaming" else FRAME}


def data(sink):
    return np.frombuffer(bytes(sink.data()), np.uint8)


@pytest.mark.parametrize("mode", GR_MODES)
@pytest.mark.parametrize(
    ("constraint", "polynomials"),
    [(7, [109, 79]), (7, [79, -109]), (5, [25, 27]), (9, [491, 411, 295])],
)
def test_it_decodes_what_gr_fec_encodes(device, mode, constraint, polynomials):
    bits, settings = random_bits(0, 50 * FRAME), ours(mode, constraint, polynomials)
    theirs = fec.cc_encoder_make(
        FRAME, constraint, len(polynomials), polynomials, 0, GR_MODES[mode]
    )
    coded = data(through(bits, fec.encoder(theirs, 1, 1)))
    np.testing.assert_array_equal(
        data(through(bits, widelane.convolutional_encoder(**settings))), coded
    )
    decoded = through(
        through_noise(coded, 0.3), widelane.viterbi_decoder(device=device, **settings)
    )
    np.testing.assert_array_equal(data(decoded), bits)


@pytest.mark.parametrize("mode", GR_MODES)
@pytest.mark.parametrize("polynomials", [[109, 79], [79, -109]])
def test_gr_fec_decodes_what_it_encodes(mode, polynomials):
    bits = random_bits(0, 50 * FRAME)
    coded = data(through(bits, widelane.convolutional_encoder(**ours(mode, 7, polynomials))))
    theirs = fec.cc_decoder.make(FRAME, 7, 2, polynomials, 0, -1, GR_MODES[mode])
    decoded = data(
        through(through_noise(coded, 0.3), fec.extended_decoder(theirs, None, puncpat="11"))
    )
    assert len(decoded) >= 49 * FRAME
    np.testing.assert_array_equal(decoded, bits[: len(decoded)])


@pytest.mark.parametrize("rate", ["1/2", "2/3", "3/4", "5/6", "7/8"])
def test_the_dvbt_presets_are_gr_dtv_s(rate):
    payload = np.packbits(random_bits(0, 400_000))
    theirs = dtv.dvbt_inner_coder(
        1, 1512, dtv.MOD_QPSK, dtv.NH, getattr(dtv, f"C{rate.replace('/', '_')}")
    )
    cells = data(
        through(payload, theirs, blocks.vector_to_stream(1, 1512), blocks.unpack_k_bits_bb(2))
    )
    coded = data(
        through(payload, widelane.convolutional_encoder(code=f"dvbt-{rate}", input_type="packed"))
    )
    assert len(cells) > 300_000
    np.testing.assert_array_equal(coded[: len(cells)], cells)


@pytest.mark.parametrize("count", [1, 1000, pytest.param(1_000_001, marks=pytest.mark.slow)])
def test_a_stream_arrives_whole_with_its_tags(device, count):
    payload = np.packbits(random_bits(0, 8 * count))
    settings = {"code": "802.11-2/3", "output_type": "packed", "input_type": "packed"}
    encoder = widelane.convolutional_encoder(**settings | {"output_type": "unpacked"})
    coded = through(payload, encoder, tags=[tag(n, "mark") for n in {0, count // 2, count - 1}])
    soft = (data(coded).astype(np.int8) * 2 - 1) * 50
    decoder = widelane.viterbi_decoder(**settings | {"input_type": "int8"}, device=device)
    sink = through(soft, decoder, tags=coded.tags())
    np.testing.assert_array_equal(data(sink)[1:], payload[1:])
    assert len(sink.data()) == count and decoder.channel_ber() == 0
    assert [t.offset for t in sink.tags()] == sorted({0, count // 2, count - 1})


def as_pdus(items, lengths, *chain):
    graph, starts = gr.top_block(), np.cumsum([0, *lengths])
    tags = [tag(int(at), "packet_len", pmt.from_long(n)) for at, n in zip(starts, lengths)]
    packets = tagged_stream_to_pdu(gr.types.byte_t, "packet_len")
    graph.connect(blocks.vector_source_b(items, False, 1, tags), *chain, packets)
    heard = Listener(graph, packets, "pdus")
    run(graph, 20)
    return [np.array(pmt.u8vector_elements(pmt.cdr(each)), np.uint8) for each in heard.raw]


@pytest.mark.parametrize("code", ["802.11-1/2", "dvbt-7/8"])
@pytest.mark.parametrize(
    ("mode", "frame_bits", "lengths", "coded_type"),
    [
        ("streaming", 0, [50, 3, 101, 14], "unpacked"),
        ("streaming", 0, [50, 3, 101, 14], "packed"),
        ("terminated", 400, [50, 100, 50], "unpacked"),
        ("terminated", 400, [50, 100, 50], "packed"),
        ("tail-biting", 400, [50, 50], "unpacked"),
    ],
)
def test_length_tags_fit_their_packets(code, mode, frame_bits, lengths, coded_type):
    payload = np.packbits(random_bits(0, 8 * sum(lengths)))
    payload[0] = payload[-1] = 0  # a punctured stream's ends are open to doubt
    settings = {"code": code, "mode": mode, "frame_bits": frame_bits}

    def encoder():
        return widelane.convolutional_encoder(
            **settings, input_type="packed", output_type=coded_type
        )

    coded = as_pdus(payload, lengths, encoder())
    assert len(coded) == len(lengths)
    assert np.array_equal(np.concatenate(coded), data(through(payload, encoder())))
    decoder = widelane.viterbi_decoder(**settings, input_type=coded_type, output_type="packed")
    decoded = as_pdus(payload, lengths, encoder(), decoder)
    assert [len(packet) for packet in decoded] == lengths
    assert np.array_equal(np.concatenate(decoded)[1:-1], payload[1:-1])


def test_the_channel_error_rate_is_published():
    coded = encode(widelane.convolutional_code(preset="dvbt-1/2"), random_bits(0, 100_000))
    graph, decoder = gr.top_block(), widelane.viterbi_decoder(code="dvbt-1/2", device="cpu")
    decoder.set_report_bits(20_000)
    decoder.set_scale(1000)
    soft = through_noise(coded, 0.5)
    graph.connect(blocks.vector_source_f(soft), decoder, blocks.null_sink(1))
    heard = Listener(graph, decoder, "ber")
    run(graph)
    compared, errors = (
        sum(report[key] for report in heard.values) for key in ("compared", "errors")
    )
    assert (
        errors / compared
        == decoder.channel_ber()
        == pytest.approx(np.mean((soft > 0) != coded), rel=0.01)
    )
    assert all(report["ber"] == report["errors"] / report["compared"] for report in heard.values)


def pdu(values, **metadata):
    init = {"float32": pmt.init_f32vector, "int8": pmt.init_s8vector, "uint8": pmt.init_u8vector}
    return pmt.cons(pmt.to_pmt(metadata), init[values.dtype.name](len(values), values.tolist()))


def send(pdus, *chain):
    graph = gr.top_block()
    Sender(graph, chain[0], "pdus", pdus)
    for first, second in pairwise(chain):
        graph.msg_connect(first, "pdus", second, "pdus")
    heard = Listener(graph, chain[-1], "pdus")
    run(graph)
    return [
        (pmt.to_python(pmt.car(m)), bytes(pmt.u8vector_elements(pmt.cdr(m)))) for m in heard.raw
    ]


@pytest.mark.parametrize("mode", GR_MODES)
def test_pdus_of_any_length_keep_their_metadata(device, mode):
    payloads = [np.packbits(random_bits(n, 8 * n)) for n in (30, 3, 1500, 14, 200)]
    settings = {"code": "802.11-3/4", "interface": "pdu", "mode": mode}
    encoder = widelane.convolutional_encoder(input_type="packed-lsb", **settings)
    decoder = widelane.viterbi_decoder(
        input_type="unpacked", output_type="packed-lsb", device=device, **settings
    )
    heard = send([pdu(payload, number=n) for n, payload in enumerate(payloads)], encoder, decoder)
    extra = {} if mode == "streaming" else {"channel_ber": 0}
    assert heard == [
        ({"number": n} | extra, payload.tobytes()) for n, payload in enumerate(payloads)
    ]


@pytest.mark.parametrize("input_type", ["float", "int8"])
def test_bad_pdus_are_dropped_and_the_rest_decoded(caplog, input_type):
    code, bits = widelane.convolutional_code(preset="lte-1/3"), random_bits(0, 40)
    good = (encode(code, bits, "tail-biting") * 40.0 - 20).astype(
        "f" if input_type == "float" else "b"
    )
    good[7] *= -1
    other = good.astype("b" if input_type == "float" else "f")
    decoder = widelane.viterbi_decoder(
        code=code, interface="pdu", mode="tail-biting", frame_bits=40, input_type=input_type
    )
    heard = send([*JUNK, pdu(good[:-3]), pdu(good[:0]), pdu(other), pdu(good)], decoder)
    assert heard == [({"channel_ber": 1 / 120}, bits.tobytes())] and decoder.error is None
    assert (
        caplog.text.count("dropped a pdus message") == 10
        and "117 coded bits, and a frame has 120" in caplog.text
    )


def test_the_encoder_drops_bad_pdus(caplog):
    encoder = widelane.convolutional_encoder(
        code="dvbt-1/2", interface="pdu", mode="truncated", frame_bits=4
    )
    heard = send([*JUNK, pdu(np.float32([1, 0, 0, 0])), pdu(np.uint8([1, 0, 0, 0]))], encoder)
    assert [bits for _, bits in heard] == [bytes([1, 1, 1, 0, 1, 1, 1, 1])]
    assert caplog.text.count("dropped a pdus message") == 8


@pytest.mark.parametrize("block", [widelane.convolutional_encoder, widelane.viterbi_decoder])
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"code": "dvbt-4/5"}, "one of"),
        ({"mode": "terminated"}, "needs frame_bits"),
        ({"frame_bits": 8}, "no frames"),
        ({"output_type": "float"}, "output_type must be one of"),
    ],
)
def test_bad_settings_are_refused_at_once(block, settings, cause):
    with pytest.raises(InputError, match=cause):
        block(**{"code": "dvbt-1/2"} | settings)
