"""Coherent USRP Source, on a stand-in for gr-uhd. No radio is ever opened or sought.

The stand-in behaves as the sources of UHD and of its FPGA images say that each model does.
"""

import ast
import importlib.util
import math
import sys
from fractions import Fraction
from types import SimpleNamespace

import gnuradio
import pmt
import pytest
from gnuradio import blocks, gr, widelane
from gnuradio.widelane.io import usrp

from flowgraphs import feed, run, tag
from support import complex_noise
from widelane import InputError
from widelane.recording.timeline import is_date

L1_HZ = 1575.42e6
START_S = 1_798_000_000.37
UNLOCKED_GPSDO_S = 1_136_073_600 + 500
TWINRX_ROUNDING_HZ = 0.33


class World:
    """Stands in for the time module, so that waiting takes no time."""

    def __init__(self):
        self.now_s, self.boards = START_S, []

    def time(self):
        return self.now_s

    monotonic = time

    def sleep(self, duration_s):
        for edge_s in range(int(self.now_s) + 1, int(self.now_s + duration_s) + 1):
            for board in self.boards:
                board.on_pps(edge_s)
        self.now_s += duration_s


class Time(float):
    def get_real_secs(self):
        return float(self)


class Board:
    """A motherboard's clock, which counts ticks."""

    def __init__(self, world, model, ahead_s, has_pps, missed_edges):
        self.world, self.model, self.has_pps, self.missed_edges = (
            world,
            model,
            has_pps,
            missed_edges,
        )
        self.ahead_s, self.last_edge_s, self.next_s = ahead_s, int(START_S) + ahead_s, None

    def on_pps(self, edge_s):
        if not self.has_pps:
            return
        self.last_edge_s = edge_s + self.ahead_s
        if self.next_s is not None and self.missed_edges:
            self.missed_edges -= 1
        elif self.next_s is not None:
            self.ahead_s = self.next_s - edge_s
            if self.model != "N210":  # whose register is latched before its counter is loaded
                self.last_edge_s = self.next_s
            self.next_s = None

    @property
    def now_s(self):
        return self.world.now_s + self.ahead_s


class TuneRequest(SimpleNamespace):
    POLICY_AUTO, POLICY_MANUAL = "auto", "manual"

    def __init__(self, target_freq, lo_offset):
        self.target_freq, self.rf_freq = target_freq, target_freq + lo_offset
        self.dsp_freq, self.dsp_freq_policy = 0.0, self.POLICY_AUTO


class Radios(gr.hier_block2):
    def __init__(self, world, address, channels, model, boards, fault, ahead_s):
        outputs = gr.io_signature(channels, channels, 4)
        gr.hier_block2.__init__(self, "radios", gr.io_signature(0, 0, 0), outputs)
        for channel in range(channels):
            self.connect(blocks.vector_source_s([channel, 0] * 10, False, 2), (self, channel))
        self.world, self.channels, self.model, self.fault = world, channels, model, fault
        self.boards = world.boards = [
            Board(
                world,
                model,
                ahead_s,
                has_pps=fault not in ("pps", "no lock or pps") and (fault, n) != ("cable", 1),
                missed_edges=int((fault, n) == ("late", 1)),
            )
            for n in range(boards)
        ]
        self.calls, self.lo_sources, self.tunings, self.command_s = [], {}, {}, None
        self.clock_hz, self.rate_hz = 32e6, None
        self.has_automatic_clock = model == "B210" and "master_clock_rate" not in address

    def __getattr__(self, name):
        if name.startswith("set_"):
            return lambda *arguments: self.calls.append((name, *arguments))
        return super().__getattr__(name)

    def start_streaming(self):
        self._choose_clock(self.channels)

    def _choose_clock(self, channels):
        if self.has_automatic_clock:
            multiple = 1 << int(math.log2(61.44e6 / channels / self.rate_hz))
            self._change_clock(self.rate_hz * (1 if multiple == 2 else multiple))

    def _change_clock(self, clock_hz):
        """The count of ticks stays, and so stands for another time."""
        for board in self.boards:
            board.ahead_s += board.now_s * (self.clock_hz / clock_hz - 1)
        self.clock_hz = clock_hz

    def set_clock_rate(self, clock_hz, board):
        assert self.model == "B210" and clock_hz * self.channels <= 61.44e6
        self.has_automatic_clock = False
        self._change_clock(clock_hz)

    def set_samp_rate(self, rate_hz):
        self.rate_hz = rate_hz
        self._choose_clock(channels=1)  # as there is no streamer yet

    def get_samp_rate(self):
        return 5.1e6 if self.fault == "rate" else self.rate_hz

    def get_usrp_info(self, channel):
        return {"mboard_id": self.model}

    def get_num_mboards(self):
        return len(self.boards)

    def get_mboard_sensor_names(self, board):
        return ["ref_locked"] if self.fault == "no gpsdo" else ["ref_locked", "gps_locked"]

    def get_mboard_sensor(self, name, board):
        has_lock = self.fault not in ("no lock", "no lock or pps")
        if name == "ref_locked":
            return SimpleNamespace(to_bool=lambda: (self.fault, board) != ("reference", 1))
        if self.fault == "silent gpsdo":
            raise RuntimeError("ValueError: locked(): unable to determine GPS lock status")
        if name == "gps_locked":
            return SimpleNamespace(to_bool=lambda: has_lock)
        self.world.sleep((0.2 - self.world.now_s) % 1)  # for the next sentence
        return SimpleNamespace(
            to_int=lambda: int(self.world.now_s if has_lock else UNLOCKED_GPSDO_S)
        )

    def get_sensor_names(self, channel):
        return ["lo_locked"]

    def get_sensor(self, name, channel):
        return SimpleNamespace(to_bool=lambda: (self.fault, channel) != ("oscillator", 3))

    def set_time_now(self, time_s, board):
        self.boards[board].ahead_s = time_s - self.world.now_s

    def set_time_next_pps(self, time_s):
        for board in self.boards:
            board.next_s = time_s

    def get_time_now(self, board):
        return Time(self.boards[board].now_s)

    def get_time_last_pps(self, board):
        return Time(self.boards[board].last_edge_s)

    def set_command_time(self, time_s, boards):
        assert time_s > self.boards[0].now_s
        self.command_s = time_s

    def clear_command_time(self, boards):
        self.command_s = None

    def set_lo_source(self, source, names, channel):
        self.lo_sources[channel] = source

    def set_center_freq(self, request, channel):
        """A channel that is given its LO believes it to be exact."""
        true_lo_hz = request.rf_freq + (TWINRX_ROUNDING_HZ if self.lo_sources else 0)
        believed_hz = true_lo_hz if self.lo_sources.get(channel) == "internal" else request.rf_freq
        is_manual = request.dsp_freq_policy == request.POLICY_MANUAL
        dsp_hz = request.dsp_freq if is_manual else believed_hz - request.target_freq
        self.tunings[channel] = SimpleNamespace(
            true_hz=true_lo_hz - dsp_hz, told_hz=believed_hz - dsp_hz, at_s=self.command_s
        )
        return SimpleNamespace(actual_dsp_freq=dsp_hz)

    def get_center_freq(self, channel):
        return 1e9 if self.fault == "tuning" else self.tunings[channel].told_hz


@pytest.fixture
def make(monkeypatch):
    world = World()
    monkeypatch.setattr(usrp, "time", world)

    def source(model="X310", boards=2, fault=None, ahead_s=123.4 - START_S, **settings):
        def open_radios(address, stream):
            return Radios(world, address, len(stream["channels"]), model, boards, fault, ahead_s)

        uhd = SimpleNamespace(
            usrp_source=open_radios,
            stream_args=dict,
            time_spec=Time,
            tune_request=TuneRequest,
            ALL_MBOARDS=2**64 - 1,
            ALL_LOS="all",
        )
        monkeypatch.setattr(gnuradio, "uhd", uhd, raising=False)
        monkeypatch.setitem(sys.modules, "gnuradio.uhd", uhd)
        block = widelane.coherent_usrp_source(**{"rate_hz": 5e6} | settings)
        block.usrp.start_streaming()
        world.sleep(3)
        return block

    return source


def clock_errors_s(source):
    return [board.ahead_s for board in source.usrp.boards]


def test_radios_share_a_clock_and_tune_on_one_tick(make):
    source, graph = make(antennas=["RX2"], lo_offset_hz=8e6), gr.top_block()
    shared = {(f"set_{s}_source", "external", b) for s in ("clock", "time") for b in (0, 1)}
    assert shared < {*source.usrp.calls}
    (tuning,) = {(each.true_hz, each.at_s) for each in source.usrp.tunings.values()}
    assert tuning[0] == L1_HZ and tuning[1] is not None and source.usrp.command_s is None
    sinks = [blocks.vector_sink_s(2) for _ in range(4)]
    for port, sink in enumerate(sinks):
        graph.connect((source, port), sink)
    run(graph)
    assert [sink.data()[0] for sink in sinks] == [0, 1, 2, 3]


@pytest.mark.parametrize("model", ["N210", "X310"])
@pytest.mark.parametrize("ahead_s", [123.4 - START_S, -1, 0, 1, 2])  # all but one from a past run
def test_every_radio_gets_utc(make, model, ahead_s):
    assert clock_errors_s(make(model, boards=4, ahead_s=ahead_s)) == [0] * 4


@pytest.mark.parametrize("reference", ["external", "gpsdo", "internal"])
@pytest.mark.parametrize(
    ("channels", "rate_hz", "clock_hz"),
    [(2, 5e6, 20e6), (2, 10e6, 10e6), (2, 20e6, 20e6), (2, 30.72e6, 30.72e6), (1, 4e6, 32e6)],
)
def test_a_b210_keeps_its_time_as_streaming_starts(make, reference, channels, rate_hz, clock_hz):
    source = make("B210", boards=1, channels=channels, rate_hz=rate_hz, reference=reference)
    assert source.usrp.clock_hz == clock_hz
    assert clock_errors_s(source) == pytest.approx([0], abs=1e-6)


def test_a_master_clock_in_the_address_is_kept(make):
    assert make("B210", boards=1, address="master_clock_rate=32e6").usrp.clock_hz == 32e6


@pytest.mark.parametrize("lo_offset_hz", [0, 8e6])
def test_twinrx_channels_do_not_turn_against_each_other(make, lo_offset_hz):
    source = make(boards=1, lo_sharing="twinrx", lo_offset_hz=lo_offset_hz)
    (tuning,) = {(each.true_hz, each.at_s) for each in source.usrp.tunings.values()}
    assert tuning[0] == pytest.approx(L1_HZ, abs=1e-3) and tuning[1] is not None


@pytest.mark.parametrize("fault", ["no lock", "no lock or pps", "silent gpsdo"])
def test_a_gpsdo_without_lock_gives_no_date(make, fault, caplog):
    (board,) = make(boards=1, fault=fault, reference="gpsdo", ahead_s=0).usrp.boards
    assert 0 < board.now_s < 10 and "GPSDO has no lock" in caplog.text


def test_the_date_of_a_gpsdo_without_lock_is_none():
    """As gr-uhd's own source block passes it on."""
    assert not is_date(Fraction(UNLOCKED_GPSDO_S)) and is_date(Fraction(START_S))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"fault": "reference"}, "radio 1 does not lock"),
        ({"fault": "pps"}, "no PPS"),
        ({"fault": "cable"}, "radio 1 did not take the time"),
        ({"fault": "late"}, "radio 1 did not take the time"),
        ({"fault": "late", "model": "N210"}, "radio 1 did not take the time"),
        ({"fault": "rate"}, "nearest is 5100000"),
        ({"fault": "tuning"}, "tunes to"),
        ({"fault": "oscillator"}, "channel 3 does not lock"),
        ({"fault": "no gpsdo", "boards": 1, "reference": "gpsdo"}, "has no GPSDO"),
        ({"model": "B210", "boards": 1, "channels": 2, "rate_hz": 40e6}, "is 30720000 Hz"),
        ({"reference": "internal"}, "external 10 MHz"),
        ({"antennas": ["A", "B"]}, "one name or 4"),
    ],
)
def test_what_breaks_coherence_is_named(make, settings, cause):
    with pytest.raises(InputError, match=cause):
        make(**settings)


def tuned_to(frequency_hz, block):
    graph, tags = gr.top_block(), [tag(0, "rx_freq", pmt.from_double(frequency_hz))]
    feed(graph, complex_noise(0, 1, 3000), block, tags=tags)
    run(graph)
    return block.error


@pytest.mark.parametrize("name", ["antijam_gps_receiver", "gps_acquisition", "correlator_bank"])
def test_a_radio_that_is_tuned_elsewhere_is_named(name, caplog):
    def block():
        return getattr(widelane, name)(rate_hz=2.5e6, elements=1, device="cpu")

    assert tuned_to(L1_HZ + 0.33, block()) is None and "rx_freq" not in caplog.text
    assert tuned_to(1575e6, block()) is None and "tuned to 1575 MHz, not 1575.42" in caplog.text
    assert "tuned to 1176.45 MHz, not 1575.42" in str(tuned_to(1176.45e6, block()))


def test_a_recording_is_kept_whatever_the_tuning(tmp_path, caplog):
    sink = widelane.recording_sink(tmp_path / "a", rate_hz=2.5e6, frequency_hz=L1_HZ)
    assert tuned_to(1e9, sink) is None and sink.samples == 3000
    assert "tuned to 1000 MHz" in caplog.text


@pytest.mark.skipif(not importlib.util.find_spec("gnuradio.uhd"), reason="gr-uhd is not installed")
def test_gr_uhd_has_every_name_that_is_used():
    from gnuradio.uhd import uhd_python

    tree = ast.parse(usrp.__loader__.get_source(usrp.__name__))
    attributes = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    called = {node.attr for node in attributes if ast.unparse(node.value) in ("usrp", "self.usrp")}
    assert len(called) > 15 and called <= set(dir(uhd_python.usrp_source))
    request = uhd_python.tune_request(L1_HZ, 0.0)
    request.dsp_freq, request.dsp_freq_policy = 0.33, uhd_python.tune_request.POLICY_MANUAL
    assert request.rf_freq == L1_HZ and hasattr(uhd_python.tune_result_t, "actual_dsp_freq")
