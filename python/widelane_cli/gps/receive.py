"""`gps receive`."""

from contextlib import ExitStack
from typing import Any

import click
from gnuradio import widelane as blocks

from widelane import InputError
from widelane.array import read_array
from widelane.files import STANDARD_OUTPUT
from widelane.gnss import SIGNALS, Fix, RinexWriter, Status, nmea_sentences
from widelane.gnss.navigation.fix import solution_fields
from widelane.gnss.receiver.events import status_fields
from widelane.line_log import FileLog, LineLog, open_log
from widelane.recording import Recording
from widelane_cli.common import flowgraph
from widelane_cli.common.destinations import check_outputs, may_write, picture_file
from widelane_cli.common.output import LongList, Output, note, progress, table
from widelane_cli.gps.common import (
    check_length,
    fix_line,
    no_signal,
    open_gps_input,
    shared_settings,
)
from widelane_cli.gps.history import History

# Below this many samples over all elements, the CPU has finished before a GPU has started up.
_GPU_WINS_FROM_SAMPLES = 4e9


def _rinex_writer(options: dict[str, Any]) -> RinexWriter | None:
    names = ("marker", "antenna", "rinex_interval")
    given = {name: options[name] for name in names if options[name] is not None}
    if not options["rinex"]:
        if given:
            raise InputError(f"--{next(iter(given)).replace('_', '-')} is used only with --rinex")
        return None
    interval_s = given.pop("rinex_interval", options["fix_interval"])
    writer = RinexWriter(
        options["rinex"],
        interval_s=interval_s,
        signal=options["signal"],
        overwrite=options["overwrite"],
        **given,
    )
    if round(1000 * interval_s) % round(1000 * options["fix_interval"]):
        raise InputError("--rinex-interval must be a multiple of --fix-interval")
    if SIGNALS[options["signal"]].data_code:
        note("RINEX 3 cannot hold L5's ephemerides, so only observations are written")
    return writer


def _check_files(options: dict[str, Any], recording: Recording) -> None:
    inputs = [*recording.files, options["nav"], options["array"]]
    outputs = {"a picture": options["plot"], "NMEA": options["nmea"]}
    check_outputs(inputs, outputs, [options["learn_steering"]])
    check_outputs([options["steering_table"]], outputs)  # it may be the one that is added to


def _nmea_log(options: dict[str, Any], recording: Recording, output: Output) -> LineLog | None:
    path = options["nmea"]
    if path is None:
        return None
    if path == STANDARD_OUTPUT:
        output.take_standard_output("--nmea")
        if not (options["rinex"] or options["learn_steering"] or options["plot"]):
            # There is nothing else to work for, so we wait for the reader and end when it does.
            return FileLog(path, "NMEA", overwrite=False)
    is_live = recording.samples is None
    return open_log(path, "NMEA", overwrite=options["overwrite"] or not is_live)


class _Report:
    """Takes the receiver's events as they come."""

    def __init__(
        self,
        output: Output,
        nmea: LineLog | None,
        rinex: RinexWriter | None,
        history: History | None,
    ) -> None:
        self._output, self._nmea, self._rinex, self._history = output, nmea, rinex, history
        self.status = Status(0, 0.0)
        self.fix_count = 0
        self.fixes = LongList("fixes")

    def add(self, event: Fix | Status) -> None:
        if self._history:
            self._history.add(event)
        if isinstance(event, Status):
            self.status = event
            if self._output.jsonl:
                self._output.event("status", {"time_s": event.time_s, **status_fields(event)})
            return
        self.fix_count += 1
        if self._rinex:
            self._rinex.add(event.epoch_ms, event.position, event.observations, event.navigation)
        if self._nmea:
            self._nmea.write(nmea_sentences(event))
        if self._output.as_json:
            self.fixes.append(solution_fields(event))
        clock = f"  clock {1e9 * event.clock_bias_s:+.1f} ns" * (event.pdop == 0)
        self._output.event("fix", solution_fields(event), fix_line(event) + clock)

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
        lines += map(str, self.status.jammers)
        if calibration := self.status.calibration:
            pairs = zip(calibration.gain_db, calibration.phase_deg)
            lines += ["channels: " + ", ".join(f"{db:+.1f} dB {deg:+.0f} deg" for db, deg in pairs)]
        if self.status.steering_table:
            lines += [f"steering table: {self.status.steering_table}"]
        return "\n".join(lines)


def run(options: dict[str, Any]) -> int:
    output = Output(options["as_json"], options["jsonl"])
    recording = open_gps_input(options)
    _check_files(options, recording)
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
        **shared_settings(options, recording),
        beamformer=options["beamformer"],
        positions_m=() if positions_m is None else positions_m,
        steering_table=options["steering_table"] or "",
        learn_steering=options["learn_steering"] or "",
        fix_interval_s=options["fix_interval"],
        fixed_position=options["fixed_position"] or (),
        device=device,
        on_event=flowgraph.gated(lambda event: report.add(event)),
    )
    rinex = _rinex_writer(options)
    with ExitStack() as files:
        picture = files.enter_context(picture_file(options["plot"]))
        history = History() if picture else None
        if nmea := _nmea_log(options, recording, output):
            files.callback(nmea.close)
        if rinex:
            files.callback(rinex.close)
        report = _Report(output, nmea, rinex, history)
        bar = progress("receiving", recording.samples and recording.samples / recording.rate_hz)
        whole = flowgraph.run(source, [(receiver, recording.channels)], recording.rate_hz, bar)
        result = flowgraph.measures(source, receiver.device) | status_fields(report.status)
        if whole:
            check_length(recording, source.samples)
        if nmea and may_write(options["nmea"], has_result=report.fix_count > 0):
            nmea.finish()
        found = bool(report.status.satellites)
        output.result(result, report.summary() if found else "", report.fixes)
        if picture and history and may_write(options["plot"], has_result=found):
            from widelane_cli.gps.plots import draw_reception

            draw_reception(
                picture, history, positions_m=positions_m, signal=SIGNALS[options["signal"]]
            )
    if not whole:
        raise click.Abort
    if found and not report.fix_count:
        needed = "a satellite above 10 degrees" if options["fixed_position"] else "four satellites"
        note(f"no fix: that takes {needed}, locked for 18 to 37 s (less with --nav)")
    return 0 if found else no_signal(recording, source.samples)
