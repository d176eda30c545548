"""`wifi receive` and `wifi transmit`."""

import time
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack, closing
from fractions import Fraction
from itertools import accumulate
from typing import Any, BinaryIO

import click
import numpy as np

from widelane import InputError
from widelane.device import choose_device
from widelane.figure import png_figure
from widelane.files import Appender
from widelane.recording import Recording, write_sigmf
from widelane.recording.captures import unix_seconds
from widelane.wifi import Frame, Transmitter
from widelane.wifi.capture import CaptureWriter, read_psdus
from widelane_cli.common import flowgraph
from widelane_cli.common.destinations import (
    check_outputs,
    check_recording_output,
    may_write,
    picture_file,
)
from widelane_cli.common.options import open_input
from widelane_cli.common.output import NO_SIGNAL, LongList, Output, note, progress, stream_file

_GAIN = np.float32(0.2 * 64 / 52**0.5)  # to an RMS of 0.2, so that peaks stay within 1
_MOST_POINTS = 100_000


def _begin(options: dict[str, Any]) -> Output:
    if options["device"] == "cuda":
        raise InputError("802.11 runs on the CPU only: leave out --device cuda")
    return Output(options["as_json"], options["jsonl"])


def _draw(file: BinaryIO, marks: list[tuple[float, float, bool]], label: str) -> None:
    with png_figure(file, 10, 4) as figure:
        axes = figure.subplots()
        axes.set(title="802.11 frames; a cross has a wrong FCS", xlabel="Time (ms)", ylabel=label)
        for style, wanted in ((".", True), ("rx", False)):
            chosen = np.reshape([mark[:2] for mark in marks if mark[2] == wanted], (-1, 2))
            axes.plot(1e3 * chosen[:, 0], chosen[:, 1], style)


def _capture_writer(file: Appender, recording: Recording) -> CaptureWriter:
    start_s = Fraction(0)
    if recording.start:
        start_s = unix_seconds(recording.start)
    frequency_hz = recording.frequency_hz and recording.frequency_hz + recording.if_hz
    return CaptureWriter(file, start_s, frequency_hz)


def receive(options: dict[str, Any]) -> int:
    from gnuradio import widelane as blocks

    output, path = _begin(options), options["output"]
    file = path and stream_file(path, output)
    recording = open_input(options, carrier_hz=None)
    check_outputs(recording.files, {"a pcap file": path, "a picture": options["plot"]})
    if recording.channels != 1:
        raise InputError(f"802.11 takes one channel of samples, not {recording.channels}")
    frames = LongList("frames")
    marks: list[tuple[float, float, bool]] = []
    counts = {"good": 0, "bad": 0}
    gap_samples = [sample for sample, _ in recording.gaps]
    missing_by_gap = [0, *accumulate(missing for _, missing in recording.gaps)]

    def take(frame: Frame) -> None:
        missing = missing_by_gap[bisect_right(gap_samples, frame.start_sample)]
        elapsed_s = (frame.start_sample + missing) / Fraction(recording.rate_hz)
        time_s = float(elapsed_s)
        fields = {key: value for key, value in vars(frame).items() if key != "psdu"}
        fields |= {"time_s": time_s, "psdu_hex": frame.psdu.hex()}
        counts["good" if frame.fcs_ok else "bad"] += 1
        if output.as_json:
            frames.append(fields)
        if options["plot"] and len(marks) < _MOST_POINTS:
            marks.append((time_s, frame.snr_db, frame.fcs_ok))
        if writer:
            writer.write(frame, elapsed_s)
        text = f"{1e3 * time_s:11.4f} ms {frame.rate_mbps:3} Mbit/s {len(frame.psdu):5} bytes "
        text += f"{frame.snr_db:5.1f} dB" + "  wrong FCS" * (not frame.fcs_ok)
        output.event("frame", fields, "" if path else text)

    receiver = blocks.wifi_receiver(
        rate_hz=recording.rate_hz,
        sample_type=recording.sample_type,
        on_frame=flowgraph.gated(take),
    )
    source = blocks.recording_source(recording, sample_type=recording.sample_type)
    with ExitStack() as files:
        picture = files.enter_context(picture_file(options["plot"]))
        writer = file and files.enter_context(closing(_capture_writer(file, recording)))
        bar = progress("receiving", recording.samples and recording.samples / recording.rate_hz)
        is_whole = flowgraph.run(source, [(receiver, 1)], recording.rate_hz, bar)
        has_frames = any(counts.values())
        if writer and may_write(path, has_result=has_frames):
            writer.begin()
        result = flowgraph.measures(source, receiver.device) | counts
        summary = "{good} frames, and {bad} with a wrong FCS".format(**counts)
        output.result(result, summary, frames)
        if picture and may_write(options["plot"], has_result=has_frames):
            _draw(picture, marks, "SNR (dB)")
    if not is_whole:
        raise click.Abort
    if not has_frames:
        note("no 802.11a/g frame: check --rate, --format and --if, and that it is OFDM")
        return NO_SIGNAL
    return 0


def transmit(options: dict[str, Any]) -> int:
    output, rate_hz, path = _begin(options), options["rate_hz"], options["output"]
    pair = check_recording_output(path, overwrite=options["overwrite"])
    check_outputs([options["capture"]], {"a picture": options["plot"]}, pair)
    transmitter = Transmitter(rate_hz=rate_hz)
    transmitter.prepare(options["mbps"])
    marks: list[tuple[float, float, bool]] = []
    frames = 0

    def pieces() -> Iterator[np.ndarray]:
        nonlocal frames
        gap, sent = round(options["gap_us"] * 1e-6 * rate_hz), 0
        for psdu in read_psdus(options["capture"]):
            burst = np.pad(transmitter.modulate(psdu, options["mbps"]) * _GAIN, (0, gap))
            marks.extend([(sent / rate_hz, len(psdu), True)] * (len(marks) < _MOST_POINTS))
            frames, sent = frames + 1, sent + len(burst)
            yield burst[None]
        if not frames:
            raise InputError(f"{options['capture']} holds no frames")

    with picture_file(options["plot"]) as picture:
        began_s = time.perf_counter()
        samples = write_sigmf(
            path,
            pieces(),
            rate_hz=rate_hz,
            frequency_hz=options["frequency"],
            description="Simulated 802.11a/g",
        )
        elapsed_s = time.perf_counter() - began_s
        if picture:
            _draw(picture, marks, "Bytes")
    device = str(choose_device("cpu", gpu_is_faster=False))
    result = {"device": device, "elapsed_s": elapsed_s, "frames": frames, "samples": samples}
    output.result(result, f"{frames} frames in {samples} samples")
    return 0
