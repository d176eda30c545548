"""Each message port drops what is damaged, and its block carries on."""

import numpy as np
import pmt
import pytest
from gnuradio import gr, widelane
from gnuradio.widelane.base.messages import complex_vector, to_pdu, to_pmt
from gnuradio.widelane.radar.messages import image_pdu, waveform_pmt

from damage import assert_survives
from flowgraphs import Listener, feed, run
from support import HERE, complex_noise
from widelane.gnss import Simulator
from widelane.radar import Image, SteppedFrequency

CPU, GPS = {"device": "cpu"}, {"rate_hz": 2.5e6, "elements": 2}
CODE = widelane.convolutional_code(preset="ccsds-1/2")
WAVEFORM = SteppedFrequency(9e9, 3e6)
BEAMS = {"sample": 9, "elements": 2, "ids": [3]}
WEIGHTS = to_pmt({**BEAMS, "weights": np.array([1, 1j])})
STEERING = to_pmt({**BEAMS, "vectors": np.array([1, 1j])})
COVARIANCE = to_pmt({"sample": 0, "samples": 9, "elements": 2, "matrix": np.eye(2) + 0j})
CHANNEL = {"prn": 3, "sample": 99, "doppler_hz": 1e3, "code_phase_chips": 4.5, "overlay_phase": 0}
BYTES = to_pdu({"encoding": 3}, np.arange(40, dtype=np.uint8))
PLACE = {"position": [0.0, 1.0, 90.0], "reference_m": 90.0, "tuning": [0.0, 1.0]}
SCAN = {"points": (4, 4), "frequencies": 2}
BAND = {"step_m": 1.5e-3, "first_hz": 75e9, "last_hz": 80e9, "distance_m": 0.1}


def vector(count, **metadata):
    return pmt.cons(to_pmt(metadata), complex_vector(complex_noise(0, count)))


def pulse():
    metadata = pmt.dict_add(to_pmt(PLACE), pmt.intern("waveform"), waveform_pmt(WAVEFORM))
    return pmt.cons(metadata, complex_vector(complex_noise(0, 16)))


def imager(**settings):
    grid = {"x": (0, 4, 1), "y": (0, 4, 1)}
    return widelane.sar_backprojection(**grid, **CPU, frame_pulses=8, **settings)


CASES = {
    "mvdr_weights covariance": (
        lambda: widelane.mvdr_weights(elements=2, method="power-inversion"),
        COVARIANCE,
    ),
    "mvdr_weights steering": (lambda: widelane.mvdr_weights(elements=2), STEERING),
    "crpa_beamformer weights": (
        lambda: widelane.crpa_beamformer(elements=2, method="messages", **CPU),
        WEIGHTS,
    ),
    "crpa_beamformer steering": (
        lambda: widelane.crpa_beamformer(elements=2, method="mvdr", **CPU),
        STEERING,
    ),
    "correlator_bank weights": (lambda: widelane.correlator_bank(**GPS, **CPU), WEIGHTS),
    "correlator_bank channels": (
        lambda: widelane.correlator_bank(**GPS, **CPU),
        to_pmt({**CHANNEL, "steering": np.array([1, 1j])}),
    ),
    "convolutional_encoder pdus": (
        lambda: widelane.convolutional_encoder(
            code=CODE, interface="pdu", mode="terminated", input_type="packed"
        ),
        BYTES,
    ),
    "viterbi_decoder pdus": (
        lambda: widelane.viterbi_decoder(code=CODE, interface="pdu", mode="terminated", **CPU),
        pmt.cons(pmt.PMT_NIL, pmt.make_f32vector(60, 1)),
    ),
    "pdu_descrambler pdus": (lambda: widelane.pdu_descrambler(sequence="ccsds"), BYTES),
    "reed_solomon_decoder pdus": (
        lambda: widelane.reed_solomon_decoder(code=(285, 2, 0, 1)),
        BYTES,
    ),
    "scrambler reset": (lambda: widelane.scrambler(preset="ccsds"), to_pmt({"bit": 9, "seed": 5})),
    "ofdm_fft offset": (lambda: widelane.ofdm_fft(64, **CPU), to_pmt({"symbol": 9, "offset": 0.1})),
    "wifi_transmitter mac_in": (widelane.wifi_transmitter, BYTES),
    "range_compression pulses": (lambda: widelane.range_compression(samples=0, **CPU), pulse()),
    "sar_backprojection pulses": (lambda: imager(samples=0), pulse()),
    "sar_backprojection position": (
        lambda: imager(samples=1024, positions="messages", waveform=WAVEFORM),
        to_pmt(PLACE),
    ),
    "scan_assembler sweeps": (
        lambda: widelane.scan_assembler(**SCAN, pdus=True),
        vector(2, index=[1, 2]),
    ),
    "range_migration_imager scan": (
        lambda: widelane.range_migration_imager(**SCAN, **BAND, **CPU),
        vector(32, shape=[4, 4, 2], frame=1, missing=0),
    ),
    "image_sink image": (
        lambda: widelane.image_sink("image", formats="npz"),
        image_pdu(
            Image(complex_noise(0, 2, 2), {"y": np.arange(2.0), "x": np.arange(2.0)}), final=True
        ),
    ),
    "nmea_sink nmea": (lambda: widelane.nmea_sink("track"), BYTES),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CASES)
def test_a_port(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A sound pulse that misses the grid rightly ends its block, and would end the test with it.
    monkeypatch.setattr("widelane.radar.sar.projection.job.Job.check_swath", lambda *_: None)
    make, good = CASES[name]
    assert_survives(make(), name.split()[1], [good])


@pytest.mark.filterwarnings("ignore")
def test_correlations():
    graph, sky = gr.top_block(), Simulator(rate_hz=2.5e6, position=HERE, array=2, satellites=2)
    bank = widelane.correlator_bank(**GPS, **CPU, sample_type="sc16")
    search = widelane.gps_acquisition(**GPS, **CPU, sample_type="sc16")
    feed(graph, sky.read(3_000_000), bank, search)
    graph.msg_connect(search, "channels", bank, "channels")
    listener = Listener(graph, bank, "correlations")
    run(graph)
    assert_survives(widelane.gps_navigation(rate_hz=2.5e6), "correlations", listener.raw)
