"""Coherent USRP Source."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from gnuradio import gr  # type: ignore[attr-defined]
from gnuradio.widelane.base.control import log

from widelane import InputError
from widelane.dsp.rows import sample_dtype
from widelane.settings.recording import (
    GAIN_DB,
    LO_OFFSET_HZ,
    LO_SHARING,
    REFERENCE,
    USRP_CHANNELS,
    USRP_FREQUENCY_HZ,
    USRP_RATE_HZ,
    USRP_SAMPLE_TYPE,
)

# These waits and tolerances are generous guesses. They have been tried only on a stand-in for UHD.
_LOCK_S = 10.0  # for a reference or an oscillator to lock
_PPS_S = 2.5  # for two PPS edges
_POLL_S = 0.01
_TUNE_AHEAD_S = 0.2  # for a timed command to reach every radio before it is due
_RATE_TOLERANCE = 1e-9  # relative; it allows only for rounding
_TUNING_TOLERANCE_HZ = 100
_EDGE_TOLERANCE_S = 1e-4  # a radio that took another edge is out by a whole second
_SAME_SECOND_S = 0.5  # between two radios' clocks, which are read one after the other
_UNDATED_S = 1.0  # for a clock whose date is not known; a receiver takes so early a time for none
_B2XX_FASTEST_CLOCK_HZ = 61.44e6  # which its channels share
_TWINRX_SOURCES = ("internal", "companion")  # of the first board, whose LO is cabled to the rest


class coherent_usrp_source(gr.hier_block2):
    """One UHD source whose channels share a clock, start on one sample and are tuned together.

    The radios' time is set to UTC on a PPS edge: from the GPSDO, or else from this computer's
    clock. A GPSDO that has no lock knows no date, so the time then counts from the start, and a
    receiver takes the date from the signal. Channel phases differ after each start.

    Args:
        rate_hz: The sample rate, which the radios must be able to make exactly.
        frequency_hz: The centre frequency of every channel.
        channels: The number of channels over all the radios, and so of outputs.
        sample_type: "sc16" for pairs of int16, or "fc32" for complex float32.
        address: The radios as UHD names them, such as "addr0=...,addr1=...".
        reference: Where the 10 MHz and the PPS come from: "external", "gpsdo" or "internal".
            Several radios need "external".
        lo_sharing: How the local oscillators are cabled together: "none", "external" or "twinrx".
        gain_db: The gain of every channel.
        antennas: One port name for all channels, or one for each. Empty leaves UHD's choice.
        subdevices: The subdevices of each radio, such as "A:0 B:0". Empty leaves UHD's choice.
        lo_offset_hz: Moves the local oscillator, and so its leakage, away from the centre.

    Attributes:
        usrp: The UHD block inside.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        frequency_hz: float = USRP_FREQUENCY_HZ.default,
        channels: int = USRP_CHANNELS.default,
        sample_type: str = USRP_SAMPLE_TYPE.default,
        address: str = "",
        reference: str = REFERENCE.default,
        lo_sharing: str = LO_SHARING.default,
        gain_db: float = GAIN_DB.default,
        antennas: Sequence[str] = (),
        subdevices: str = "",
        lo_offset_hz: float = LO_OFFSET_HZ.default,
    ) -> None:
        from gnuradio import uhd  # type: ignore[attr-defined]

        self._channels = range(USRP_CHANNELS.check(channels))
        USRP_RATE_HZ.check(rate_hz)
        USRP_FREQUENCY_HZ.check(frequency_hz)
        REFERENCE.check(reference)
        LO_SHARING.check(lo_sharing)
        GAIN_DB.check(gain_db)
        LO_OFFSET_HZ.check(lo_offset_hz)
        antennas = [antennas] if isinstance(antennas, str) else antennas
        if len(antennas) not in (0, 1, channels):
            raise InputError(f"antennas needs one name or {channels}, not {len(antennas)}")
        outputs = gr.io_signature(channels, channels, sample_dtype(sample_type).itemsize)
        gr.hier_block2.__init__(self, "Coherent USRP Source", gr.io_signature(0, 0, 0), outputs)

        stream = uhd.stream_args(cpu_format=sample_type, channels=list(self._channels))
        self.usrp = uhd.usrp_source(address, stream)
        self._uhd = uhd
        self._boards = range(self.usrp.get_num_mboards())
        self._share_reference(reference, subdevices)
        if "master_clock_rate" not in address:
            self._pin_master_clock(rate_hz)
        self._set_rate(rate_hz)
        self._set_time(reference)
        for channel in self._channels:
            if antennas:
                self.usrp.set_antenna(antennas[channel % len(antennas)], channel)
            self.connect((self.usrp, channel), (self, channel))
        self.set_gain_db(gain_db)
        self._share_lo(lo_sharing)
        self._tune(self._tune_request(frequency_hz, lo_offset_hz, lo_sharing))
        self._check_tuning(frequency_hz)

    def set_gain_db(self, gain_db: float) -> None:
        """Change the gain, even while the flowgraph runs.

        Args:
            gain_db: The gain of every channel.
        """
        for channel in self._channels:
            self.usrp.set_gain(gain_db, channel)

    def _share_reference(self, reference: str, subdevices: str) -> None:
        if reference != "external" and len(self._boards) > 1:
            raise InputError("several radios are coherent only on an external 10 MHz and PPS")
        for board in self._boards:
            if subdevices:
                self.usrp.set_subdev_spec(subdevices, board)
            self.usrp.set_clock_source(reference, board)
            if reference != "internal":
                self.usrp.set_time_source(reference, board)
        if reference == "internal":
            return
        for board in self._boards:
            if "ref_locked" in self.usrp.get_mboard_sensor_names(board):
                problem = f"radio {board} does not lock to the {reference} 10 MHz reference"
                _wait_until(partial(self._reference_is_locked, board), _LOCK_S, problem)

    def _reference_is_locked(self, board: int) -> bool:
        return self.usrp.get_mboard_sensor("ref_locked", board).to_bool()

    def _pin_master_clock(self, rate_hz: float) -> None:
        """A B2xx chooses its clock anew as streaming starts, which would rescale its time.

        So it is given now the one that it would choose: a power of two times the rate, but not two.
        """
        if not self.usrp.get_usrp_info(0)["mboard_id"].startswith("B2"):
            return
        fastest_hz = _B2XX_FASTEST_CLOCK_HZ / len(self._channels)
        if rate_hz > fastest_hz:
            raise InputError(f"the radio's highest rate with these channels is {fastest_hz:.9g} Hz")
        multiple = 2 ** math.floor(math.log2(fastest_hz / rate_hz))
        self.usrp.set_clock_rate(rate_hz if multiple == 2 else multiple * rate_hz, 0)

    def _set_rate(self, rate_hz: float) -> None:
        self.usrp.set_samp_rate(rate_hz)
        actual_hz = self.usrp.get_samp_rate()
        if not math.isclose(actual_hz, rate_hz, rel_tol=_RATE_TOLERANCE):
            raise InputError(
                f"the radio cannot sample at {rate_hz:.9g} Hz; its nearest is {actual_hz:.12g}"
            )

    def _set_time(self, reference: str) -> None:
        if reference == "internal":
            self.usrp.set_time_now(self._uhd.time_spec(time.time()), 0)
            return
        has_date = reference != "gpsdo" or self._gpsdo_has_lock()
        if not has_date:
            log.warning("the GPSDO has no lock, so the date and time must come from the signal")
        # Just after an edge, the command has a whole second in which to reach every radio.
        if not self._wait_for_edge():
            if has_date:
                raise InputError("no PPS reaches radio 0")
            self.usrp.set_time_now(self._uhd.time_spec(_UNDATED_S), 0)  # it gives none until locked
        elif not has_date:
            self._set_time_on_next_edge(_UNDATED_S)
        elif reference == "gpsdo":
            self._set_time_on_next_edge(self.usrp.get_mboard_sensor("gps_time", 0).to_int() + 1.0)
        else:
            self._set_time_on_next_edge(round(time.time()) + 1.0)

    def _gpsdo_has_lock(self) -> bool:
        """Without it, a GPSDO counts from the year 2006."""
        if "gps_locked" not in self.usrp.get_mboard_sensor_names(0):
            raise InputError("the radio has no GPSDO")
        try:
            return self.usrp.get_mboard_sensor("gps_locked", 0).to_bool()
        except RuntimeError:  # UHD has heard no sentence from it
            return False

    def _set_time_on_next_edge(self, time_s: float) -> None:
        self.usrp.set_time_next_pps(self._uhd.time_spec(time_s))
        if not self._wait_for_edge():  # until then, a clock from an earlier run could look set
            raise InputError("no PPS reaches radio 0")
        for board in self._boards:
            has_taken_it = partial(self._has_edge_since, time_s, board)
            if not (_comes_true(has_taken_it, _PPS_S) and self._is_with_first(board)):
                raise InputError(
                    f"radio {board} did not take the time on the same PPS edge as the others"
                )

    def _last_edge_s(self, board: int) -> float:
        return self.usrp.get_time_last_pps(board).get_real_secs()

    def _wait_for_edge(self) -> bool:
        last_edge_s = self._last_edge_s(0)
        return _comes_true(lambda: self._last_edge_s(0) != last_edge_s, _PPS_S)

    def _has_edge_since(self, set_s: float, board: int) -> bool:
        """A USRP2, N200 or N210 notes its old time at the edge that sets it, so the next counts."""
        edge_s = self._last_edge_s(board)
        return any(abs(edge_s - s) < _EDGE_TOLERANCE_S for s in (set_s, set_s + 1))

    def _is_with_first(self, board: int) -> bool:
        first_s, own_s = (self.usrp.get_time_now(each).get_real_secs() for each in (0, board))
        return abs(own_s - first_s) < _SAME_SECOND_S

    def _share_lo(self, lo_sharing: str) -> None:
        if lo_sharing == "none":
            return
        is_twinrx = lo_sharing == "twinrx"
        for channel in self._channels:
            is_on_first_twinrx = is_twinrx and channel < len(_TWINRX_SOURCES)
            source = _TWINRX_SOURCES[channel] if is_on_first_twinrx else "external"
            self.usrp.set_lo_source(source, self._uhd.ALL_LOS, channel)
        if is_twinrx and len(self._channels) > len(_TWINRX_SOURCES):
            self.usrp.set_lo_export_enabled(True, self._uhd.ALL_LOS, 0)

    def _tune_request(self, frequency_hz: float, lo_offset_hz: float, lo_sharing: str) -> Any:
        """Only the TwinRX channel that makes the LO knows how its synthesisers have rounded.

        The others must make up for that as it does, or they would turn slowly against it.
        """
        request = self._uhd.tune_request(frequency_hz, lo_offset_hz)
        if lo_sharing == "twinrx":
            request.dsp_freq = self.usrp.set_center_freq(request, 0).actual_dsp_freq
            request.dsp_freq_policy = self._uhd.tune_request.POLICY_MANUAL
        return request

    def _tune(self, request: Any) -> None:
        """All oscillators, the digital ones too, must start on one clock tick."""
        tick = self.usrp.get_time_now(0) + self._uhd.time_spec(_TUNE_AHEAD_S)
        self.usrp.set_command_time(tick, self._uhd.ALL_MBOARDS)
        try:
            for channel in self._channels:
                self.usrp.set_center_freq(request, channel)
        finally:
            self.usrp.clear_command_time(self._uhd.ALL_MBOARDS)
        time.sleep(_TUNE_AHEAD_S)

    def _check_tuning(self, frequency_hz: float) -> None:
        for channel in self._channels:
            tuned_hz = self.usrp.get_center_freq(channel)
            if abs(tuned_hz - frequency_hz) > _TUNING_TOLERANCE_HZ:
                raise InputError(
                    f"channel {channel} tunes to {tuned_hz:g} Hz, not {frequency_hz:g}"
                )
            if "lo_locked" in self.usrp.get_sensor_names(channel):
                problem = f"the oscillator of channel {channel} does not lock"
                _wait_until(partial(self._oscillator_is_locked, channel), _LOCK_S, problem)

    def _oscillator_is_locked(self, channel: int) -> bool:
        return self.usrp.get_sensor("lo_locked", channel).to_bool()


def _comes_true(is_ready: Callable[[], bool], limit_s: float) -> bool:
    deadline_s = time.monotonic() + limit_s
    while not is_ready():
        if time.monotonic() > deadline_s:
            return False
        time.sleep(_POLL_S)
    return True


def _wait_until(is_ready: Callable[[], bool], limit_s: float, problem: str) -> None:
    """Raise InputError with `problem` if the radio is not ready within `limit_s`."""
    if not _comes_true(is_ready, limit_s):
        raise InputError(problem)
