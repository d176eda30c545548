"""Coherent USRP Source, on a stand-in for gr-uhd. No radio is ever opened or sought."""

import ast
import importlib.util
import sys
import time
from types import SimpleNamespace

import gnuradio
import pytest
from gnuradio import blocks, gr, widelane
from gnuradio.widelane.io import usrp

from flowgraphs import run
from widelane import InputError

ALL = 2**64 - 1


class Time(float):
    def get_real_secs(self):
        return float(self)


class Radios(gr.hier_block2):
    """Two boards of two channels. A PPS edge comes after every third look."""

    def __init__(self, fault):
        gr.hier_block2.__init__(self, "radios", gr.io_signature(0, 0, 0), gr.io_signature(4, 4, 4))
        for channel in range(4):
            self.connect(blocks.vector_source_s([channel, 0] * 10, False, 2), (self, channel))
        self.fault, self.calls, self.looks, self.next_s = fault, [], 0, None

    def __getattr__(self, name):
        if name.startswith(("set_", "clear_")):
            return lambda *arguments: self.calls.append((name, *arguments))
        return super().__getattr__(name)

    def get_num_mboards(self):
        return 2

    def get_mboard_sensor_names(self, board):
        return ["ref_locked"]

    def get_mboard_sensor(self, name, board):
        return SimpleNamespace(to_bool=lambda: (self.fault, board) != ("reference", 1))

    def get_sensor_names(self, channel):
        return ["lo_locked"]

    def get_sensor(self, name, channel):
        return SimpleNamespace(to_bool=lambda: (self.fault, channel) != ("oscillator", 3))

    def get_samp_rate(self):
        return 5.1e6 if self.fault == "rate" else 5e6

    def get_center_freq(self, channel):
        return 1e9 if self.fault == "tuning" else 1575.42e6

    def set_time_next_pps(self, time_s):
        self.next_s = time_s

    def get_time_now(self, board):
        return Time(self.next_s + 0.1)

    def get_time_last_pps(self, board):
        self.looks += self.fault != "pps"
        is_set = self.next_s and (self.fault, board) != ("edge", 1)
        return Time(self.next_s if is_set else self.looks // 3)


@pytest.fixture
def make(monkeypatch):
    monkeypatch.setattr(usrp, "_LOCK_S", 0.1)
    monkeypatch.setattr(usrp, "_PPS_S", 0.3)

    def source(fault=None, **settings):
        uhd = SimpleNamespace(
            usrp_source=lambda address, stream: Radios(fault),
            stream_args=dict,
            time_spec=Time,
            tune_request=lambda *values: values,
            ALL_MBOARDS=ALL,
            ALL_LOS="all",
        )
        monkeypatch.setattr(gnuradio, "uhd", uhd, raising=False)
        monkeypatch.setitem(sys.modules, "gnuradio.uhd", uhd)
        return widelane.coherent_usrp_source(rate_hz=5e6, **settings)

    return source


def test_radios_share_a_clock_and_tune_on_one_tick(make):
    source, graph = make(antennas=["RX2"], lo_offset_hz=8e6), gr.top_block()
    calls = source.usrp.calls
    assert {(f"set_{s}_source", "external", b) for s in ("clock", "time") for b in (0, 1)} < {
        *calls
    }
    assert (
        source.usrp.next_s == pytest.approx(time.time() + 1, abs=3) and source.usrp.next_s % 1 == 0
    )
    assert calls[-6:] == [
        ("set_command_time", pytest.approx(source.usrp.next_s + 0.3, abs=1e-3), ALL),
        *(("set_center_freq", (1575.42e6, 8e6), channel) for channel in range(4)),
        ("clear_command_time", ALL),
    ]
    sinks = [blocks.vector_sink_s(2) for _ in range(4)]
    for port, sink in enumerate(sinks):
        graph.connect((source, port), sink)
    run(graph)
    assert [sink.data()[0] for sink in sinks] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("fault", "settings", "cause"),
    [
        ("reference", {}, "radio 1 does not lock"),
        ("pps", {}, "no PPS"),
        ("edge", {}, "radio 1 did not take the time"),
        ("rate", {}, "nearest is 5100000"),
        ("tuning", {}, "tunes to"),
        ("oscillator", {}, "channel 3 does not lock"),
        (None, {"reference": "internal"}, "external 10 MHz"),
        (None, {"antennas": ["A", "B"]}, "one name or 4"),
    ],
)
def test_what_breaks_coherence_is_named(make, fault, settings, cause):
    with pytest.raises(InputError, match=cause):
        make(fault, **settings)


@pytest.mark.skipif(not importlib.util.find_spec("gnuradio.uhd"), reason="gr-uhd is not installed")
def test_gr_uhd_has_every_method_that_is_called():
    from gnuradio.uhd import uhd_python

    tree = ast.parse(usrp.__loader__.get_source(usrp.__name__))
    attributes = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    called = {node.attr for node in attributes if ast.unparse(node.value) in ("usrp", "self.usrp")}
    assert len(called) > 15 and called <= set(dir(uhd_python.usrp_source))
