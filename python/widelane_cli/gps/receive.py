"""`gps receive`: tracks the satellites in a recording, and reports fixes as they come."""

from contextlib import ExitStack
from typing import Any

import click
import numpy as np
from gnuradio import widelane as blocks

from widelane import InputError
from widelane.array import read_array
from widelane.gnss import RinexWriter
from widelane.gnss.formats.rinex_records import ONLY_IN_VERSION_4
from widelane.gnss.receiver.events import status_fields
from widelane.gnss.signals.catalogue import named_signals
from widelane.recording import Recording
from widelane_cli.common import flowgraph
from widelane_cli.common.destinations import check_outputs, may_write, picture_file
from widelane_cli.common.output import Output, note, progress
from widelane_cli.gps.causes import interference, why_no_fix
from widelane_cli.gps.common import report_no_signal, shared_settings
from widelane_cli.gps.feeds import Feeds, check_feed_options, feed_files
from widelane_cli.gps.history import History
from widelane_cli.gps.inputs import BandFile, TwoSources, check_length, open_bands
from widelane_cli.gps.report import Report

# Below this many samples over all elements, the CPU has finished before a GPU has started up.
_GPU_WINS_FROM_SAMPLES = 4e9
# The options that only RINEX uses, by the RinexWriter's argument that each gives.
_RINEX_OPTIONS = {
    "marker": "--marker",
    "antenna": "--antenna",
    "interval_s": "--rinex-interval",
    "version": "--rinex-version",
}


def run(options: dict[str, Any]) -> int:
    """Run the command, and return its exit status."""
    output = Output(options["as_json"], options["jsonl"])
    check_feed_options(options, output)
    bands = open_bands(options)
    recording = bands[0].recording
    _check_files(options, bands)
    positions_m = _read_positions(options, recording)
    has_two = len(bands) > 1
    receiver = blocks.antijam_gps_receiver(
        **shared_settings(options, bands),
        l5_rate_hz=bands[1].recording.rate_hz if has_two else None,
        beamformer=options["beamformer"],
        positions_m=() if positions_m is None else positions_m,
        steering_table=options["steering_table"] or "",
        learn_steering=options["learn_steering"] or "",
        fix_interval_s=options["fix_interval_s"],
        fixed_position=options["fixed_position"] or (),
        device=_choose_device(options["device"], bands[-1].recording),
        # The report is made below, so that no file is opened until every setting has been checked.
        on_event=flowgraph.gated(lambda event: report.add(event)),
        on_no_fix=flowgraph.gated(lambda event: report.add_no_fix(event)),
    )
    source = (
        TwoSources(bands, receiver.go_live)
        if has_two
        else blocks.recording_source(
            recording, sample_type=recording.sample_type, on_live=receiver.go_live
        )
    )
    rinex = _rinex_writer(options)

    with ExitStack() as files:
        picture = files.enter_context(picture_file(options["plot"]))
        history = History() if picture else None
        feeds = Feeds(options, files, is_from_file=recording.samples is not None)
        if rinex:
            files.callback(rinex.close)
        report = Report(output, feeds=feeds, rinex=rinex, history=history)

        duration_s = None if recording.samples is None else recording.samples / recording.rate_hz
        bar = progress("receiving", duration_s)
        finished = flowgraph.run(
            source, [(receiver, len(bands) * recording.channels)], recording.rate_hz, bar
        )

        result = flowgraph.measures(source, receiver.device) | status_fields(report.status)
        if finished:
            check_length(recording, source.samples)
        result |= feeds.finish()
        has_satellites = bool(report.status.satellites or report.seen.spoofer)
        output.result(result, report.summary() if has_satellites else "", report.fixes)
        if picture and history and may_write(options["plot"], has_result=has_satellites):
            from widelane_cli.gps.plots import draw_reception

            draw_reception(
                picture, history, positions_m=positions_m, carrier_hz=bands[0].carrier_hz
            )

    if not finished:
        raise click.Abort
    if not has_satellites:
        return report_no_signal(
            recording, source.samples, interference(report.seen, recording.channels)
        )
    if not report.fix_count:
        is_time_only = bool(options["fixed_position"])
        note(f"no fix: {why_no_fix(report.seen, recording.channels, is_time_only=is_time_only)}")
    return 0


def _check_files(options: dict[str, Any], bands: list[BandFile]) -> None:
    """Refuse outputs that would overwrite an input, or each other."""
    inputs = [
        *(path for band in bands for path in band.recording.files),
        options["nav"],
        options["array"],
    ]
    outputs = {"a picture": options["plot"], **feed_files(options)}
    check_outputs(inputs, outputs, [options["learn_steering"]])
    # The table that is read is checked apart, since it may be the one that learning adds to.
    check_outputs([options["steering_table"]], outputs)


def _read_positions(options: dict[str, Any], recording: Recording) -> np.ndarray | None:
    if not options["array"]:
        return None
    positions_m = read_array(options["array"])
    if len(positions_m) != recording.channels:
        raise InputError(
            f"{options['array']} has {len(positions_m)} elements, and the recording "
            f"{recording.channels}"
        )
    return positions_m


def _choose_device(device: str, recording: Recording) -> str:
    """Settle "auto" for a short file. For a long file or a stream, the engine chooses by rate."""
    is_short = (
        recording.samples is not None
        and recording.samples * recording.channels < _GPU_WINS_FROM_SAMPLES
    )
    return "cpu" if device == "auto" and is_short else device


def _rinex_writer(options: dict[str, Any]) -> RinexWriter | None:
    given = {name: options[name] for name in _RINEX_OPTIONS if options[name] is not None}
    if not options["rinex"]:
        if given:
            raise InputError(f"{_RINEX_OPTIONS[next(iter(given))]} is used only with --rinex")
        return None
    interval_s = given.setdefault("interval_s", options["fix_interval_s"])
    writer = RinexWriter(
        options["rinex"], signal=options["signal"], overwrite=options["overwrite"], **given
    )
    if round(1000 * interval_s) % round(1000 * options["fix_interval_s"]):
        raise InputError("--rinex-interval must be a multiple of --fix-interval")
    messages = {each.message for each in named_signals(options["signal"])}
    if options["version"] != 4 and messages.issubset(ONLY_IN_VERSION_4):
        note(
            "RINEX 3 cannot hold these ephemerides, so only observations are written; "
            "--rinex-version 4 can"
        )
    return writer
