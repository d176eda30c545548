"""`gps acquire` and `gps receive`."""

from contextlib import ExitStack
from typing import Any, BinaryIO

import click
from gnuradio import widelane as blocks

from widelane import InputError
from widelane.array import read_array
from widelane.gnss import (
    L1CA,
    SIGNALS,
    Detection,
    Fix,
    JammerReport,
    Satellite,
    Status,
    nmea_sentences,
)
from widelane.recording import Recording
from widelane.recording._writer import replacing
from widelane_cli import _flowgraph
from widelane_cli._gps_history import History
from widelane_cli._options import check_outputs, open_input
from widelane_cli._output import NO_SIGNAL, Output, note, progress, table

# Below this many samples over all elements, the CPU has finished before a GPU has started up.
_GPU_WINS_FROM_SAMPLES = 4e9


def _no_signal(recording: Recording, samples: int) -> int:
    note(
        f"no satellite found in {samples / recording.rate_hz:.3g} s at {recording.rate_hz / 1e6:g} "
        f"Msps with an IF of {recording.if_hz / 1e6:g} MHz: check --rate, --format, --channels, "
        "--signal, --if and --conjugate, widen --max-doppler, and check that the antenna is powered"
    )
    return NO_SIGNAL


def _check_length(recording: Recording, samples: int | None) -> None:
    if samples is not None and samples < recording.rate_hz * L1CA.period_s:
        raise InputError(f"the input's {samples} samples are less than one code period of 1 ms")


def _open(options: dict[str, Any], outputs: list[Any]) -> Recording:
    carrier_hz = SIGNALS[options["signal"]].carrier_hz
    recording = open_input(options, carrier_hz=carrier_hz, outputs=outputs)
    _check_length(recording, recording.samples)
    return recording


def _front_end(options: dict[str, Any], recording: Recording) -> dict[str, Any]:
    """The settings that the acquisition and receiver blocks share."""
    return {
        "rate_hz": recording.rate_hz,
        "elements": recording.channels,
        "sample_type": recording.sample_type,
        "max_doppler_hz": options["max_doppler"],
        **{name: options[name] for name in ("signal", "taps", "blanking", "threads")},
    }


def run_acquisition(options: dict[str, Any]) -> int:
    output = Output(options["as_json"], options["jsonl"])
    recording = _open(options, [options["plot"]])
    found: list[Detection] = []
    block = blocks.gps_acquisition(
        **_front_end(options, recording),
        interval_s=0,
        device="cpu" if options["device"] == "auto" else options["device"],
        on_detection=found.append,
    )
    duration_s = block.acquisition.samples / recording.rate_hz
    source = blocks.recording_source(
        recording, sample_type=recording.sample_type, duration_s=duration_s
    )
    with ExitStack() as files:
        picture = options["plot"] and files.enter_context(replacing(options["plot"]))
        bar = progress("searching", duration_s)
        if not _flowgraph.run(source, [(block, recording.channels)], recording.rate_hz, bar):
            raise click.Abort
        result = _flowgraph.measures(source, str(block.acquisition.device))
        if picture:
            from widelane_cli._gps_plots import draw_detections

            draw_detections(picture, found)
    names = ("prn", "doppler_hz", "code_phase_chips", "cn0_dbhz")
    result["satellites"] = [{name: getattr(each, name) for name in names} for each in found]
    rows = (
        (d.prn, f"{d.doppler_hz:.0f}", f"{d.code_phase_chips:.2f}", f"{d.cn0_dbhz:.1f}")
        for d in found
    )
    output.result(result, table(("PRN", "Doppler Hz", "code phase", "C/N0"), rows) if found else "")
    return 0 if found else _no_signal(recording, source.samples)


def _satellite_fields(satellite: Satellite) -> dict[str, Any]:
    names = ("prn", "locked", "doppler_hz", "cn0_dbhz", "element_cn0_dbhz")
    return {name: getattr(satellite, name) for name in names}


def _status_fields(status: Status) -> dict[str, Any]:
    names = ("spoofed_prns", "clipped", "blanked", "channel_delays_s", "steering_table")
    return {
        "satellites": [_satellite_fields(satellite) for satellite in status.satellites],
        "jammers": [vars(jammer) for jammer in status.jammers],
        "calibration": status.calibration and vars(status.calibration),
        **{name: getattr(status, name) for name in names},
    }


def _jammer_line(jammer: JammerReport) -> str:
    line = f"jammer: {jammer.jn_db:.0f} dB over the noise"
    if jammer.azimuth_deg is None:
        return line
    return f"{line}, at azimuth {jammer.azimuth_deg:.0f} and elevation {jammer.elevation_deg:.0f}"


class _Report:
    """Takes the receiver's events as they come."""

    def __init__(self, output: Output, nmea: BinaryIO | None, history: History | None) -> None:
        self._output, self._nmea, self._history = output, nmea, history
        self.status = Status(0, 0.0)
        self.fix_count = 0
        self.fixes: list[dict[str, Any]] = []

    def add(self, event: Fix | Status) -> None:
        if self._history:
            self._history.add(event)
        if isinstance(event, Status):
            self.status = event
            if self._output.jsonl:
                self._output.event("status", {"time_s": event.time_s, **_status_fields(event)})
            return
        self.fix_count += 1
        if self._nmea:
            self._nmea.write(nmea_sentences(event))
            self._nmea.flush()
        fields = {name: value for name, value in vars(event).items() if name != "observations"}
        if self._output.as_json:
            self.fixes.append(fields)
        text = (
            f"{event.time_s:8.2f} s  {event.utc:%Y-%m-%d %H:%M:%S}Z  {event.lat_deg:11.7f} "
            f"{event.lon_deg:12.7f} {event.height_m:8.1f} m  {event.satellites:2d} satellites"
        )
        self._output.event("fix", fields, text)

    def summary(self) -> str:
        rows = (
            (
                s.prn,
                "yes" if s.locked else "no",
                f"{s.doppler_hz:.0f}",
                f"{s.cn0_dbhz:.1f}",
                " ".join(f"{cn0:4.1f}" for cn0 in s.element_cn0_dbhz),
            )
            for s in self.status.satellites
        )
        lines = [table(("PRN", "locked", "Doppler Hz", "beam C/N0", "element C/N0"), rows)]
        lines += map(_jammer_line, self.status.jammers)
        if calibration := self.status.calibration:
            pairs = zip(calibration.gain_db, calibration.phase_deg)
            lines += ["channels: " + ", ".join(f"{db:+.1f} dB {deg:+.0f} deg" for db, deg in pairs)]
        if self.status.steering_table:
            lines += [f"steering table: {self.status.steering_table}"]
        return "\n".join(lines)


def run_receiver(options: dict[str, Any]) -> int:
    output = Output(options["as_json"], options["jsonl"])
    outputs = [options[name] for name in ("array", "plot", "nmea")]
    check_outputs(filter(None, [options["steering_table"]]), outputs)
    recording = _open(options, [*outputs, options["learn_steering"]])
    positions_m = read_array(options["array"]) if options["array"] else None
    if positions_m is not None and len(positions_m) != recording.channels:
        raise InputError(
            f"{options['array']} has {len(positions_m)} elements, and the recording "
            f"{recording.channels}"
        )
    device = options["device"]
    if (
        device == "auto"
        and (recording.samples or 2**62) * recording.channels < _GPU_WINS_FROM_SAMPLES
    ):
        device = "cpu"
    source = blocks.recording_source(recording, sample_type=recording.sample_type)
    receiver = blocks.antijam_gps_receiver(
        **_front_end(options, recording),
        beamformer=options["beamformer"],
        positions_m=() if positions_m is None else positions_m,
        steering_table=options["steering_table"] or "",
        learn_steering=options["learn_steering"] or "",
        fix_interval_s=options["fix_interval"],
        start=options["time"] or recording.start,
        device=device,
        on_event=lambda event: report.add(event),
    )
    with ExitStack() as files:
        picture = options["plot"] and files.enter_context(replacing(options["plot"]))
        history = History() if picture else None
        try:
            nmea = options["nmea"] and files.enter_context(options["nmea"].open("wb"))
        except OSError as error:
            raise InputError(f"cannot write {options['nmea']}: {error.strerror}") from error
        report = _Report(output, nmea, history)
        bar = progress("receiving", recording.samples and recording.samples / recording.rate_hz)
        whole = _flowgraph.run(source, [(receiver, recording.channels)], recording.rate_hz, bar)
        result = _flowgraph.measures(source, receiver.device) | _status_fields(report.status)
        if whole:
            _check_length(recording, source.samples)
        if history:
            from widelane_cli._gps_plots import draw_reception

            draw_reception(
                picture, history, positions_m=positions_m, signal=SIGNALS[options["signal"]]
            )
    found = bool(report.status.satellites)
    result |= {} if output.jsonl else {"fixes": report.fixes}
    output.result(result, report.summary() if found else "")
    if not whole:
        raise click.Abort
    if found and not report.fix_count:
        note("no fix: that takes four satellites, locked for 18 to 37 s")
    return 0 if found else _no_signal(recording, source.samples)
