"""`dvbt receive`."""

from contextlib import ExitStack, closing
from typing import Any

import click
from gnuradio import widelane as blocks

from widelane import InputError
from widelane.device import gpu_problem
from widelane.recording import Recording
from widelane_cli.common import flowgraph
from widelane_cli.common.destinations import check_outputs, may_write, note_kept, picture_file
from widelane_cli.common.options import open_input
from widelane_cli.common.output import NO_SIGNAL, Output, note, progress, stream_file
from widelane_cli.dvbt.report import Report

_STANDARDS = {"auto": "DVB-T or DVB-T2", "dvbt": "DVB-T", "dvbt2": "DVB-T2"}
_GPU_WINS_FROM_S = 30.0  # a shorter file is decoded before a GPU has started up


def run(options: dict[str, Any]) -> int:
    """Receive the recording that the options name, and return the exit status."""
    output, path = Output(options["as_json"], options["jsonl"]), options["output"]
    file = stream_file(path, output)
    recording = open_input(options, carrier_hz=None)
    check_outputs(recording.files, {"a transport stream": path, "a picture": options["plot"]})
    if recording.channels != 1:
        raise InputError(f"DVB-T takes one channel of samples, not {recording.channels}")
    # A pipe's length is not known.
    duration_s = None if recording.samples is None else recording.samples / recording.rate_hz

    report = Report(output, file, recording.rate_hz)
    receiver = blocks.dvbt_receiver(
        rate_hz=recording.rate_hz,
        bandwidth_hz=options["bandwidth_hz"],
        offset_hz=None if options["if_hz"] is None else 0.0,  # the source has moved it there
        standard=options["standard"],
        stream=options["stream"],
        plp=options["plp"],
        service=options["service"],
        sample_type=recording.sample_type,
        device=_device_for(options["device"], duration_s),
        threads=options["threads"],
        on_event=flowgraph.gated(report.add),
    )
    source = blocks.recording_source(recording, sample_type=recording.sample_type)
    with ExitStack() as files:
        picture = files.enter_context(picture_file(options["plot"]))
        files.enter_context(closing(file))
        ran_to_the_end = flowgraph.run(
            source, [(receiver, 1)], recording.rate_hz, progress("receiving", duration_s)
        )
        result = flowgraph.measures(source, receiver.device) | report.result()
        output.result(result, report.summary())
        has_good_packets = report.has_good_packets
        if file.would_replace:
            note_kept(path)
        if picture and may_write(options["plot"], has_result=has_good_packets):
            from widelane_cli.dvbt.plots import SPECTRUM_SAMPLES, draw

            samples = receiver.recent_samples(SPECTRUM_SAMPLES)
            draw(picture, report, samples, recording.rate_hz)
    if not ran_to_the_end:
        raise click.Abort
    if not has_good_packets:
        note(_why_nothing(recording, result, options, receiver.demodulator.bandwidth_range_hz))
        return NO_SIGNAL
    return 0


def _device_for(device: str, duration_s: float | None) -> str:
    """The block's `auto` is the CPU, which suits a radio. A long file is done sooner on a GPU."""
    is_long = duration_s is not None and duration_s >= _GPU_WINS_FROM_S
    if device == "auto" and is_long and not gpu_problem():
        return "cuda"
    return device


def _why_nothing(
    recording: Recording,
    result: dict[str, Any],
    options: dict[str, Any],
    bandwidth_range_hz: tuple[float, float],
) -> str:
    """What to check, when no good packet came."""
    if result["mode"] is None:
        widths = " to ".join(f"{each / 1e6:.3g}" for each in sorted(set(bandwidth_range_hz)))
        place = "" if options["if_hz"] is None else f" at --if {options['if_hz'] / 1e6:g}M"
        return (
            f"no {_STANDARDS[options['standard']]} signal of {widths} MHz{place} in "
            f"{result['samples'] / recording.rate_hz:.3g} s at {recording.rate_hz / 1e6:g} Msps: "
            "check --rate and --format, that the whole channel lies in the sampled band, and "
            "the antenna"
        )
    if result["standard"] == "dvbt2" and result["plp"] is None:
        numbers = ", ".join(str(each["plp"]) for each in result["plps"] if each["kind"] == "data")
        return f"no packets: the signal's PLPs with a transport stream are {numbers or 'none'}"
    if options["service"] and result["packets"] > result["uncorrectable"]:
        names = ", ".join(each["name"] or str(each["service_id"]) for each in result["services"])
        return (
            f"no packets of the service {options['service']!r}: the tables list {names or 'none'}"
        )
    if options["stream"] == "lp" and result["hierarchy"] == 0:
        return "no packets: leave out --stream lp"
    name, mer_db = _STANDARDS[result["standard"]], result["mer_db"]
    return f"a {name} signal, but no good packet: its MER of {mer_db:.1f} dB may be too low"
