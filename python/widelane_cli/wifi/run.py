"""`wifi receive` and `wifi transmit`."""

import time
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack, closing
from fractions import Fraction
from itertools import accumulate
from typing import Any, BinaryIO, NamedTuple

import click
import numpy as np

from widelane import InputError
from widelane.device import choose_device
from widelane.figure import png_figure
from widelane.files import Appender
from widelane.recording import Recording, write_sigmf
from widelane.recording.captures import unix_seconds
from widelane.settings.wifi import RMS
from widelane.wifi import Frame, Transmitter
from widelane.wifi.capture import CaptureWriter, read_psdus
from widelane.wifi.engines import gain_for
from widelane_cli.common import flowgraph
from widelane_cli.common.destinations import (
    check_outputs,
    check_recording_output,
    may_write,
    picture_file,
)
from widelane_cli.common.options import open_input
from widelane_cli.common.output import NO_SIGNAL, LongList, Output, note, progress, stream_file

_MOST_POINTS = 100_000  # in a picture, so that memory does not grow with a recording


class _Point(NamedTuple):
    time_s: float
    value: float
    fcs_ok: bool


class _Picture:
    """A value for each frame against time, for --plot."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._points: list[_Point] = []

    def add(self, time_s: float, value: float, *, fcs_ok: bool) -> None:
        if len(self._points) < _MOST_POINTS:
            self._points.append(_Point(time_s, value, fcs_ok))

    def draw(self, file: BinaryIO) -> None:
        with png_figure(file, 10, 4) as figure:
            axes = figure.subplots()
            title = "802.11 frames; a cross has a wrong FCS"
            axes.set(title=title, xlabel="Time (ms)", ylabel=self._label)
            for style, fcs_ok in ((".", True), ("rx", False)):
                chosen = [point for point in self._points if point.fcs_ok == fcs_ok]
                times_ms = [1e3 * point.time_s for point in chosen]
                axes.plot(times_ms, [point.value for point in chosen], style)


class _Clock:
    """Gives the time of a recording's samples, counting those that are missing in its gaps."""

    def __init__(self, recording: Recording) -> None:
        self._rate_hz = Fraction(recording.rate_hz)
        self._gap_samples = [sample for sample, _ in recording.gaps]
        self._missing_by_gap = [0, *accumulate(missing for _, missing in recording.gaps)]

    def elapsed_s(self, sample: int) -> Fraction:
        missing = self._missing_by_gap[bisect_right(self._gap_samples, sample)]
        return (sample + missing) / self._rate_hz


def _begin(options: dict[str, Any]) -> Output:
    if options["device"] == "cuda":
        raise InputError("802.11 runs on the CPU only: leave out --device cuda")
    return Output(options["as_json"], options["jsonl"])


def _frame_fields(frame: Frame, time_s: float) -> dict[str, Any]:
    fields = {key: value for key, value in vars(frame).items() if key not in ("psdu", "csi")}
    return fields | {"time_s": time_s, "psdu_hex": frame.psdu.hex()}


def _frame_line(frame: Frame, time_s: float) -> str:
    line = (
        f"{1e3 * time_s:11.4f} ms {frame.rate_mbps:5g} Mbit/s {len(frame.psdu):5} bytes "
        f"{frame.snr_db:5.1f} dB"
    )
    if frame.mcs is not None:
        line += f"  MCS {frame.mcs}"
    return line if frame.fcs_ok else f"{line}  wrong FCS"


def _capture_writer(file: Appender, recording: Recording, bandwidth_hz: float) -> CaptureWriter:
    start_s = unix_seconds(recording.start) if recording.start else Fraction(0)
    frequency_hz = recording.frequency_hz + recording.if_hz if recording.frequency_hz else None
    return CaptureWriter(file, start_s, frequency_hz, bandwidth_hz)


def receive(options: dict[str, Any]) -> int:
    from gnuradio import widelane as blocks

    output, path = _begin(options), options["output"]
    file = stream_file(path, output) if path else None
    recording = open_input(options, carrier_hz=None)
    check_outputs(recording.files, {"a pcap file": path, "a picture": options["plot"]})
    if recording.channels != 1:
        raise InputError(f"802.11 takes one channel of samples, not {recording.channels}")
    frames = LongList("frames")
    picture, clock = _Picture("SNR (dB)"), _Clock(recording)
    counts = {"good": 0, "bad": 0}

    def take(frame: Frame) -> None:
        elapsed_s = clock.elapsed_s(frame.start_sample)
        time_s = float(elapsed_s)
        fields = _frame_fields(frame, time_s)
        counts["good" if frame.fcs_ok else "bad"] += 1
        if output.as_json:
            frames.append(fields)
        if options["plot"]:
            picture.add(time_s, frame.snr_db, fcs_ok=frame.fcs_ok)
        if writer and (frame.fcs_ok or options["keep_bad"]):
            writer.write(frame, elapsed_s)
        output.event("frame", fields, "" if path else _frame_line(frame, time_s))

    receiver = blocks.wifi_receiver(
        rate_hz=recording.rate_hz,
        bandwidth_hz=options["bandwidth_hz"],
        sample_type=recording.sample_type,
        on_frame=flowgraph.gated(take),
    )
    source = blocks.recording_source(recording, sample_type=recording.sample_type)
    with ExitStack() as files:
        png = files.enter_context(picture_file(options["plot"]))
        writer = file and _capture_writer(file, recording, receiver.engine.bandwidth_hz)
        if writer:
            files.enter_context(closing(writer))
        duration_s = recording.samples / recording.rate_hz if recording.samples else None
        bar = progress("receiving", duration_s)
        is_whole = flowgraph.run(source, [(receiver, 1)], recording.rate_hz, bar)
        has_frames = any(counts.values())
        has_written = has_frames if options["keep_bad"] else counts["good"] > 0
        if writer and may_write(path, has_result=has_written):
            writer.begin()
        counts["passed_over"] = receiver.engine.passed_over
        result = flowgraph.measures(source, receiver.device) | counts
        summary = "{good} frames, and {bad} with a wrong FCS".format(**counts)
        if counts["passed_over"]:
            summary += f"; {counts['passed_over']} of 802.11n's other kinds were passed over"
        output.result(result, summary, frames)
        if png and may_write(options["plot"], has_result=has_frames):
            picture.draw(png)
    if not is_whole:
        raise click.Abort
    if not has_frames:
        note("no 802.11 frame: check --rate, --format, --if and --bandwidth, and that it is OFDM")
        return NO_SIGNAL
    return 0


def transmit(options: dict[str, Any]) -> int:
    output, rate_hz, path = _begin(options), options["rate_hz"], options["output"]
    pair = check_recording_output(path, overwrite=options["overwrite"])
    check_outputs([options["capture"]], {"a picture": options["plot"]}, pair)
    transmitter = Transmitter(rate_hz=rate_hz, bandwidth_hz=options["bandwidth_hz"])
    transmitter.prepare(options["mbps"])
    picture = _Picture("Bytes")
    frames = 0

    def pieces() -> Iterator[np.ndarray]:
        nonlocal frames
        gain = gain_for(RMS.default)
        gap_samples = round(options["gap_us"] * 1e-6 * rate_hz)
        samples_sent = 0
        for psdu in read_psdus(options["capture"]):
            burst = np.pad(transmitter.modulate(psdu, options["mbps"]) * gain, (0, gap_samples))
            picture.add(samples_sent / rate_hz, len(psdu), fcs_ok=True)
            frames += 1
            samples_sent += len(burst)
            yield burst[None]
        if not frames:
            raise InputError(f"{options['capture']} holds no frames")

    with picture_file(options["plot"]) as png:
        began_s = time.perf_counter()
        samples = write_sigmf(
            path,
            pieces(),
            rate_hz=rate_hz,
            frequency_hz=options["frequency"],
            description="Simulated 802.11a/g",
        )
        elapsed_s = time.perf_counter() - began_s
        if png:
            picture.draw(png)
    device = str(choose_device("cpu", gpu_is_faster=False))
    result = {"device": device, "elapsed_s": elapsed_s, "frames": frames, "samples": samples}
    output.result(result, f"{frames} frames in {samples} samples")
    return 0
