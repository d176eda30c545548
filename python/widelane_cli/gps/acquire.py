"""`gps acquire`."""

from typing import Any

import click
from gnuradio import widelane as blocks

from widelane import InputError
from widelane.errors import check_range
from widelane.gnss import Detection, Fix
from widelane.gnss.navigation.fix import solution_fields
from widelane.recording import Recording
from widelane_cli.common import flowgraph
from widelane_cli.common.destinations import check_outputs, may_write, picture_file
from widelane_cli.common.output import Output, note, progress, table
from widelane_cli.gps.common import fix_line, no_signal, open_gps_input, shared_settings


def _duration_s(options: dict[str, Any], recording: Recording, samples: int) -> float:
    """How much to read for searches that want that many samples."""
    duration_s = samples / recording.rate_hz
    if options["duration"] is not None:
        return min(duration_s, check_range("--duration", options["duration"], 0.001, 1e9))
    if recording.gaps:  # code phases would not span one
        return min(duration_s, recording.gaps[0][0] / recording.rate_hz)
    return duration_s


def _play(recording: Recording, block: Any, duration_s: float) -> Any:
    """Feed the block the start of the recording, and return the source that did."""
    source = blocks.recording_source(
        recording, sample_type=recording.sample_type, duration_s=duration_s
    )
    bar = progress("searching", duration_s)
    if not flowgraph.run(source, [(block, recording.channels)], recording.rate_hz, bar):
        raise click.Abort
    return source


def run(options: dict[str, Any]) -> int:
    output = Output(options["as_json"], options["jsonl"])
    recording = open_gps_input(options)
    check_outputs([*recording.files, options["nav"]], {"a picture": options["plot"]})
    if options["nav"] and not (options["near"] and recording.start):
        raise InputError(f"a snapshot fix needs {'--time' if options['near'] else '--near'} too")
    found: list[Detection] = []
    fixes: list[Fix] = []
    block = blocks.gps_acquisition(
        **shared_settings(options, recording),
        interval_s=0,
        device="cpu" if options["device"] == "auto" else options["device"],
        on_detection=found.append,
        on_fix=fixes.append,
    )
    with picture_file(options["plot"]) as picture:
        source = _play(recording, block, _duration_s(options, recording, block.samples))
        is_file = recording.samples is not None
        if is_file and not (found or fixes) and source.samples >= block.samples:
            # Given the samples, the block tries once more behind a start that held nothing.
            source = _play(recording, block, _duration_s(options, recording, 2 * block.samples))
        result = flowgraph.measures(source, str(block.acquisition.device))
        if picture and may_write(options["plot"], has_result=bool(found or fixes)):
            from widelane_cli.gps.plots import draw_detections

            draw_detections(picture, found)
    names = ("prn", "doppler_hz", "code_phase_chips", "cn0_dbhz")
    result["satellites"] = [{name: getattr(each, name) for name in names} for each in found]
    rows = (
        (d.prn, f"{d.doppler_hz:.0f}", f"{d.code_phase_chips:.2f}", f"{d.cn0_dbhz:.1f}")
        for d in found
    )
    lines = [table(("PRN", "Doppler Hz", "code phase", "C/N0"), rows)] if found else []
    if options["nav"]:
        result["fix"] = solution_fields(fixes[0]) if fixes else None
    output.result(result, "\n".join([*lines, *map(fix_line, fixes)]))
    if options["nav"] and found and not fixes:
        note("no fix: that takes five satellites, --near within 100 km and --time within a minute")
    return 0 if found or fixes else no_signal(recording, source.samples)
