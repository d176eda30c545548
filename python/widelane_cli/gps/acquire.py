"""`gps acquire`: finds the satellites at the start of a recording, and perhaps a snapshot fix."""

from typing import Any

import click
from gnuradio import widelane as blocks

from widelane import InputError
from widelane.errors import check_range
from widelane.gnss import Detection, Fix, Reason
from widelane.gnss.integrity.watch import LEAST_TWINS
from widelane.gnss.navigation.fix import solution_fields
from widelane.recording import Recording
from widelane.settings.gnss import SEARCH_DURATION_S
from widelane.settings.recording import DURATION_S
from widelane_cli.common import flowgraph
from widelane_cli.common.destinations import check_outputs, may_write, picture_file
from widelane_cli.common.output import Output, note, progress, table
from widelane_cli.gps.common import fix_line, label, report_no_signal, shared_settings
from widelane_cli.gps.inputs import open_bands


def run(options: dict[str, Any]) -> int:
    """Run the command, and return its exit status."""
    output = Output(options["as_json"], options["jsonl"])
    bands = open_bands(options)
    recording, files = bands[0].recording, [path for band in bands for path in band.recording.files]
    check_outputs([*files, options["nav"]], {"a picture": options["plot"]})
    wants_fix = options["nav"] is not None
    if wants_fix and not options["near"]:
        raise InputError("a snapshot fix needs --near too")
    if wants_fix and not recording.start:
        raise InputError("a snapshot fix needs --time too")

    latest: dict[tuple[int, str, bool], Detection] = {}
    fixes: list[Fix] = []
    searchers = [
        blocks.gps_acquisition(
            **shared_settings(options, [band]),
            interval_s=0,
            # The CPU finishes one search sooner than a GPU starts up.
            device="cpu" if options["device"] == "auto" else options["device"],
            on_detection=lambda s: latest.update({(s.extended_prn, s.signal, s.is_false): s}),
            on_fix=fixes.append,
        )
        for band in bands
    ]
    with picture_file(options["plot"]) as picture:
        source, *_ = [
            _play(band.recording, block, _duration_s(options, band.recording, block.most_samples))
            for band, block in zip(bands, searchers)
        ]
        found = [latest[key] for key in sorted(latest) if not latest[key].is_false]
        false = [latest[key] for key in sorted(latest) if latest[key].is_false]
        result = flowgraph.measures(source, str(searchers[0].acquisition.device))
        if picture and may_write(options["plot"], has_result=bool(found or fixes)):
            from widelane_cli.gps.plots import draw_detections

            draw_detections(picture, found)

    result["satellites"] = [_detection_fields(detection) for detection in found]
    result["false_signals"] = [_detection_fields(detection) for detection in false]
    if wants_fix:
        result["fix"] = solution_fields(fixes[0]) if fixes else None
    output.result(result, _summary(found, false, fixes))
    if sum(bool(each.twins) for each in found) >= LEAST_TWINS:
        note(("no fix: " if wants_fix else "") + Reason.DOUBLE_PEAKS.text)
    elif wants_fix and found and not fixes:
        note("no fix: that takes five satellites, --near within 100 km and --time within a minute")
    return 0 if found or false or fixes else report_no_signal(recording, source.samples)


def _duration_s(options: dict[str, Any], recording: Recording, samples: int) -> float:
    """How much of the recording to read, for searches that want that many samples."""
    wanted_s = samples / recording.rate_hz
    if options["duration"] is not None:
        check_range("--duration", options["duration"], SEARCH_DURATION_S.low, DURATION_S.high)
        return min(wanted_s, options["duration"])
    if recording.gaps:  # Code phases jump at a gap, so the search ends at the first one.
        first_gap_sample = recording.gaps[0][0]
        return min(wanted_s, first_gap_sample / recording.rate_hz)
    return wanted_s


def _play(recording: Recording, block: Any, duration_s: float) -> Any:
    """Feed the block the start of the recording, and return the source that did so."""
    source = blocks.recording_source(
        recording, sample_type=recording.sample_type, duration_s=duration_s
    )
    bar = progress("searching", duration_s)
    if not flowgraph.run(source, [(block, recording.channels)], recording.rate_hz, bar):
        raise click.Abort
    return source


def _detection_fields(detection: Detection) -> dict[str, Any]:
    names = ("system", "prn", "signal", "doppler_hz", "code_phase_chips", "cn0_dbhz")
    fields = {name: getattr(detection, name) for name in names}
    return fields | {"twins": [{name: getattr(t, name) for name in names} for t in detection.twins]}


def _summary(found: list[Detection], false: list[Detection], fixes: list[Fix]) -> str:
    def row(name: object, peak: Detection) -> tuple[object, ...]:
        return (
            name,
            f"{peak.doppler_hz:.0f}",
            f"{peak.code_phase_chips:.2f}",
            f"{peak.cn0_dbhz:.1f}",
        )

    rows = []
    for each in found:
        rows += [
            row(label(each), each),
            *(row(f"twin of {label(each)}", twin) for twin in each.twins),
        ]
    rows += [row(f"false {label(each)}", each) for each in false]
    lines = [table(("PRN", "Doppler Hz", "code phase", "C/N0"), rows)] if rows else []
    return "\n".join([*lines, *map(fix_line, fixes[:1])])
