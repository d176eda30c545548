"""Coherent USRP Source."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from gnuradio import gr  # type: ignore[attr-defined]

from widelane import InputError
from widelane.dsp.rows import sample_dtype
from widelane.errors import check_choice, check_count, check_range

REFERENCES = ("external", "gpsdo", "internal")
LO_SHARING = ("none", "external", "twinrx")
_LOCK_S = 10.0
_PPS_S = 2.5
_POLL_S = 0.01
_TUNE_AHEAD_S = 0.2
_RATE_TOLERANCE = 1e-9


class coherent_usrp_source(gr.hier_block2):
    """One UHD source whose channels share a clock, start on one sample and are tuned together.

    The radios' time is set to UTC on a PPS edge: from the GPSDO, or else from this computer's
    clock. `usrp` is the UHD block. Channel phases differ after each start.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        frequency_hz: float = 1575.42e6,
        channels: int = 4,
        sample_type: str = "sc16",
        address: str = "",
        reference: str = "external",
        lo_sharing: str = "none",
        gain_db: float = 30.0,
        antennas: Sequence[str] = (),
        subdevices: str = "",
        lo_offset_hz: float = 0.0,
    ) -> None:
        from gnuradio import uhd  # type: ignore[attr-defined]

        self._channels = range(check_count("channels", channels, 1, 64))
        check_range("the sample rate in Hz", rate_hz, 1, 1e10)
        check_range("the frequency in Hz", frequency_hz, 0, 1e11)
        check_choice("reference", reference, REFERENCES)
        check_choice("lo_sharing", lo_sharing, LO_SHARING)
        antennas = [antennas] if isinstance(antennas, str) else antennas
        if len(antennas) not in (0, 1, channels):
            raise InputError(f"antennas needs one name or {channels}, not {len(antennas)}")
        outputs = gr.io_signature(channels, channels, sample_dtype(sample_type).itemsize)
        gr.hier_block2.__init__(self, "Coherent USRP Source", gr.io_signature(0, 0, 0), outputs)

        stream = uhd.stream_args(cpu_format=sample_type, channels=list(self._channels))
        self.usrp = usrp = uhd.usrp_source(address, stream)
        self._uhd, self._boards = uhd, range(usrp.get_num_mboards())
        self._share_reference(reference, subdevices)
        usrp.set_samp_rate(rate_hz)
        if not math.isclose(actual_hz := usrp.get_samp_rate(), rate_hz, rel_tol=_RATE_TOLERANCE):
            raise InputError(
                f"the radio cannot sample at {rate_hz:.9g} Hz; its nearest is {actual_hz:.12g}"
            )
        self._set_time(reference)
        for channel in self._channels:
            if antennas:
                usrp.set_antenna(antennas[channel % len(antennas)], channel)
            self.connect((usrp, channel), (self, channel))
        self.set_gain_db(gain_db)
        self._share_lo(lo_sharing)
        self._tune(frequency_hz, lo_offset_hz)

    def set_gain_db(self, gain_db: float) -> None:
        for channel in self._channels:
            self.usrp.set_gain(gain_db, channel)

    def _share_reference(self, reference: str, subdevices: str) -> None:
        usrp = self.usrp
        if reference != "external" and len(self._boards) > 1:
            raise InputError("several radios are coherent only on an external 10 MHz and PPS")
        for board in self._boards:
            if subdevices:
                usrp.set_subdev_spec(subdevices, board)
            usrp.set_clock_source(reference, board)
            if reference != "internal":
                usrp.set_time_source(reference, board)
        for board in self._boards if reference != "internal" else ():
            if "ref_locked" in usrp.get_mboard_sensor_names(board):
                _wait(
                    lambda board=board: usrp.get_mboard_sensor("ref_locked", board).to_bool(),
                    _LOCK_S,
                    f"radio {board} does not lock to the {reference} 10 MHz reference",
                )

    def _set_time(self, reference: str) -> None:
        usrp, time_spec = self.usrp, self._uhd.time_spec
        if reference == "internal":
            usrp.set_time_now(time_spec(time.time()), 0)
            return
        self._await_edge()  # which leaves a whole second to reach every radio
        is_gps = reference == "gpsdo"
        next_s = 1 + (
            usrp.get_mboard_sensor("gps_time", 0).to_int() if is_gps else round(time.time())
        )
        usrp.set_time_next_pps(time_spec(float(next_s)))
        for board in self._boards:
            _wait(
                lambda board=board: abs(usrp.get_time_last_pps(board).get_real_secs() - next_s)
                < 1e-4,
                _PPS_S,
                f"radio {board} did not take the time on the same PPS edge as the others",
            )

    def _await_edge(self) -> None:
        def last_s() -> float:
            return self.usrp.get_time_last_pps(0).get_real_secs()

        before_s = last_s()
        _wait(lambda: last_s() != before_s, _PPS_S, "no PPS reaches radio 0")

    def _share_lo(self, lo_sharing: str) -> None:
        for channel in self._channels if lo_sharing != "none" else ():
            source = "external"
            if lo_sharing == "twinrx" and channel < 2:  # the first board's LO is cabled to the rest
                source = ("internal", "companion")[channel]
            self.usrp.set_lo_source(source, self._uhd.ALL_LOS, channel)
        if lo_sharing == "twinrx" and len(self._channels) > 2:
            self.usrp.set_lo_export_enabled(True, self._uhd.ALL_LOS, 0)

    def _tune(self, frequency_hz: float, lo_offset_hz: float) -> None:
        """All oscillators, the digital ones too, must start on one clock tick."""
        usrp, request = self.usrp, self._uhd.tune_request(frequency_hz, lo_offset_hz)
        tick = usrp.get_time_now(0) + self._uhd.time_spec(_TUNE_AHEAD_S)
        usrp.set_command_time(tick, self._uhd.ALL_MBOARDS)
        try:
            for channel in self._channels:
                usrp.set_center_freq(request, channel)
        finally:
            usrp.clear_command_time(self._uhd.ALL_MBOARDS)
        time.sleep(_TUNE_AHEAD_S)
        for channel in self._channels:
            if abs((tuned_hz := usrp.get_center_freq(channel)) - frequency_hz) > 100:
                raise InputError(
                    f"channel {channel} tunes to {tuned_hz:g} Hz, not {frequency_hz:g}"
                )
            if "lo_locked" in usrp.get_sensor_names(channel):
                _wait(
                    lambda channel=channel: usrp.get_sensor("lo_locked", channel).to_bool(),
                    _LOCK_S,
                    f"the oscillator of channel {channel} does not lock",
                )


def _wait(is_ready: Callable[..., Any], limit_s: float, problem: str) -> None:
    deadline_s = time.monotonic() + limit_s
    while not is_ready():
        if time.monotonic() > deadline_s:
            raise InputError(problem)
        time.sleep(_POLL_S)
