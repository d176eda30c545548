import numpy as np
import pytest
from gnuradio import gr, widelane

from flowgraphs import JUNK, Listener, Sender, drain, feed, run
from support import as_complex, as_pairs, complex_noise, rms
from widelane import InputError

WANTED, JAMMER = np.exp(1j * np.array([[0, 1, 2, 3], [0, -2, 1, 0.5]]))
COUNT = 100_001
TONE = 0.2 * np.exp(0.3j * np.arange(COUNT))
FIELD = complex_noise(0, 4, COUNT) + np.outer(JAMMER, 100 * complex_noise(1, COUNT))
FIELD = (FIELD + np.outer(WANTED, TONE)).astype(np.complex64)
R = np.eye(4) + 1e4 * np.outer(JAMMER, JAMMER.conj())


@pytest.mark.parametrize("sample_type", ["fc32", "sc16"])
def test_array_covariance(device, sample_type):
    pairs = as_pairs(50 * FIELD)
    x = as_complex(pairs) / 32768
    graph = gr.top_block()
    block = widelane.array_covariance(sample_type=sample_type, window=7, device=device)
    block.set_window(40_000)
    feed(graph, pairs if sample_type == "sc16" else x, block)
    heard = Listener(graph, block, "covariance")
    run(graph)
    assert [(m["sample"], m["samples"]) for m in heard.values] == [
        (0, 40_000),
        (40_000, 40_000),
        (80_000, 20_001),
    ]
    last = x[:, 80_000:].astype(complex)
    np.testing.assert_allclose(
        heard.values[2]["matrix"], (last @ last.conj().T).ravel() / 20_001, rtol=1e-5
    )


def test_mvdr_weights_follow_steering_and_drop_bad_messages(caplog):
    graph, block = gr.top_block(), widelane.mvdr_weights(loading=0)
    bad = [
        {"matrix": np.ones(3) * 1j},
        {"matrix": R, "elements": 3},
        {"matrix": "x"},
        {"matrix": -R},
    ]
    steering = {"vectors": np.array([WANTED, np.ones(4)]), "ids": [5, 9]}
    block._inlet._handle(
        "steering", Sender(gr.top_block(), block, "steering", [steering])._messages[0]
    )
    Sender(graph, block, "covariance", [*JUNK, *bad, {"matrix": R, "sample": 77}])
    heard = Listener(graph, block, "weights")
    run(graph)
    (message,) = heard.values
    assert (message["sample"], message["ids"], message["elements"]) == (77, [5, 9], 4)
    solved = np.linalg.solve(R, WANTED)
    np.testing.assert_allclose(message["weights"][:4], solved / (WANTED.conj() @ solved), atol=1e-9)
    assert caplog.text.count("dropped a covariance message") == 10 and block.error is None


@pytest.mark.parametrize("method", ["mvdr", "applebaum"])
def test_covariance_to_weights_to_beam(device, method):
    """The weights from one flowgraph steer the next, so that none can be late."""
    graph, covariance = gr.top_block(), widelane.array_covariance(window=50_000, device=device)
    weights = widelane.mvdr_weights()
    weights.set_method(method)
    weights.set_steering([WANTED])
    feed(graph, FIELD[:, :100_000], covariance)
    graph.msg_connect(covariance, "covariance", weights, "covariance")
    heard = Listener(graph, weights, "weights")
    run(graph)

    graph, former = gr.top_block(), widelane.crpa_beamformer(method="messages", device=device)
    feed(graph, FIELD, former)
    Sender(graph, former, "weights", [*JUNK, {"weights": np.ones(8) * 1j}, heard.raw[1]])
    (sink,) = drain(graph, former, 1)
    run(graph)
    beam = np.array(sink.data())
    np.testing.assert_allclose(beam[:50_000], FIELD[0, :50_000])
    assert len(beam) == COUNT and rms((beam - TONE)[50_000:]) < 0.6


@pytest.mark.parametrize("sample_type", ["fc32", "sc16"])
def test_beamformer_adapting_inside(device, sample_type):
    graph = gr.top_block()
    former = widelane.crpa_beamformer(
        beams=2, method="mvdr", sample_type=sample_type, device=device
    )
    Sender(graph, former, "steering", [{"vectors": np.array([WANTED, WANTED.conj()])}])
    feed(graph, as_pairs(64 * FIELD) if sample_type == "sc16" else FIELD / 512, former)
    sinks = drain(graph, former, 2)
    run(graph)
    towards, away = (512 * np.array(sink.data()) for sink in sinks)
    assert len(towards) == len(away) == COUNT
    assert rms(towards - TONE) < 0.6
    assert np.mean(towards * TONE.conj()) / 0.04 == pytest.approx(1, abs=0.05)
    assert abs(np.mean(away * TONE.conj())) / 0.04 < 0.7


@pytest.mark.parametrize("elements", [1, 24])
def test_smallest_and_largest_arrays(elements):
    graph, former = gr.top_block(), widelane.crpa_beamformer(elements=elements)
    x = complex_noise(0, elements, 20_000)
    feed(graph, x, former)
    (sink,) = drain(graph, former, 1)
    run(graph)
    assert rms(np.array(sink.data()) - x[0]) < 0.1


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: widelane.array_covariance(elements=25), "elements"),
        (lambda: widelane.array_covariance(sample_type="u8"), "sample_type"),
        (lambda: widelane.mvdr_weights(steering=[1, 2, 3]), "4 values"),
        (lambda: widelane.crpa_beamformer(method="best"), "method"),
        (lambda: widelane.crpa_beamformer(weights=[1, 0, 0, 0]), "messages"),
    ],
)
def test_bad_settings_are_refused_when_the_block_is_made(make, cause):
    with pytest.raises(InputError, match=cause):
        make()
