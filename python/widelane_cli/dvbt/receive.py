"""`dvbt receive`."""

from collections import deque
from contextlib import ExitStack, closing
from typing import Any

import click
import numpy as np
from gnuradio import widelane as blocks

from widelane import InputError
from widelane.device import gpu_problem
from widelane.dvbt import DecoderStatus, SignalStatus, Status
from widelane.files import Appender
from widelane.recording import Recording
from widelane_cli.common import flowgraph
from widelane_cli.common.destinations import check_outputs, may_write, note_kept, picture_file
from widelane_cli.common.options import open_input
from widelane_cli.common.output import NO_SIGNAL, Output, note, progress, stream_file

_GPU_WINS_FROM_S = 30.0  # a shorter file is decoded before a GPU has started up
_MOST_POINTS = 20_000
_MOST_UNWRITTEN_BATCHES = 50  # ten seconds or more
_TRANSPORT_ERROR = 0x80  # in a packet's second byte


def _describe(signal: SignalStatus) -> str:
    p = signal.parameters
    if not (p and signal.bandwidth_hz):
        return "no signal"
    rates = (
        f"{p.code_rate} and {p.lp_code_rate}, alpha {p.hierarchy}" if p.hierarchy else p.code_rate
    )
    text = (
        f"{signal.bandwidth_hz / 1e6:.4g} MHz, {p.mode.upper()}, guard {p.guard}, "
        f"{p.constellation.upper()} {rates}"
    )
    return f"{text}, spectrum inverted" if signal.inverted else text


class _Report:
    """Takes the receiver's events as they come."""

    def __init__(self, output: Output, file: Appender, rate_hz: float) -> None:
        self._output, self._file, self._rate_hz = output, file, rate_hz
        self.signal = SignalStatus(0)  # the last with lock
        self._latest = Status(self.signal, DecoderStatus(False, 0, 0, None, None))
        self._sums = {key: np.zeros(2) for key in ("mer_db", "channel_ber", "viterbi_ber")}
        self.mer_history: list[tuple[float, float]] = []
        self._unwritten: deque[np.ndarray] = deque(maxlen=_MOST_UNWRITTEN_BATCHES)

    def add(self, event: Status | np.ndarray) -> None:
        if isinstance(event, np.ndarray):
            self._write(event)
            return
        before, signal, self._latest = self._latest, event.signal, event
        time_s, fields = signal.sample / self._rate_hz, signal._fields() | vars(event.decoder)
        self._output.event("status", {"time_s": time_s, **fields})
        if _describe(signal) != _describe(before.signal):
            note(f"{time_s:.2f} s: {_describe(signal)}")
        span, packets = (
            signal.sample - before.signal.sample,
            event.decoder.packets - before.decoder.packets,
        )
        for key, weight in (("mer_db", span), ("channel_ber", span), ("viterbi_ber", packets)):
            if fields[key] is not None:
                self._sums[key] += weight * fields[key], weight
        self.signal = signal if signal.locked else self.signal
        self.mer_history.append((time_s, signal.mer_db or np.nan))
        if len(self.mer_history) > _MOST_POINTS:
            del self.mer_history[1::2]

    def _write(self, packets: np.ndarray) -> None:
        """Packets that failed are no result, so they wait while they would replace an old file."""
        self._unwritten.append(packets)
        has_good = not (packets[:, 1] & _TRANSPORT_ERROR).all()
        if has_good or not self._file.would_replace:
            while self._unwritten:
                self._file.write(self._unwritten.popleft().ravel(), packets.shape[1])

    def result(self) -> dict[str, Any]:
        """The last parameters, with means over the time in lock."""
        means = {
            key: total / weight if weight else None for key, (total, weight) in self._sums.items()
        }
        fields = self.signal._fields() | vars(self._latest.decoder) | means
        del fields["sample"]
        return fields | {"locked": self._latest.signal.locked}


def _summary(result: dict[str, Any], signal: SignalStatus) -> str:
    lines = [
        _describe(signal) + ("" if signal.cell_id is None else f", cell 0x{signal.cell_id:04x}"),
        "carrier {offset_hz:+.0f} Hz, clock {clock_ppm:+.1f} ppm, MER {mer_db:.1f} dB".format(
            **result
        ),
        "{packets} packets, {uncorrectable} uncorrectable, {lost} lost".format(**result),
    ]
    if result["packets"]:
        lines[-1] += "; BER {channel_ber:.1e} before Viterbi, {viterbi_ber:.1e} after".format(
            **result
        )
    for other in signal.other_channels or ():
        lines.append(
            f"another channel, {other.bandwidth_hz / 1e6:.4g} MHz wide and at "
            f"{other.level_db:+.1f} dB: --if={other.offset_hz / 1e6:.3f}M takes it"
        )
    return "\n".join(lines)


def _why_nothing(
    recording: Recording,
    result: dict[str, Any],
    options: dict[str, Any],
    tried_hz: tuple[float, float],
) -> str:
    if result["mode"] is None:
        widths = " to ".join(f"{each / 1e6:.3g}" for each in sorted(set(tried_hz)))
        place = "" if options["if_hz"] is None else f" at --if {options['if_hz'] / 1e6:g}M"
        return (
            f"no DVB-T signal of {widths} MHz{place} in "
            f"{result['samples'] / recording.rate_hz:.3g} s at {recording.rate_hz / 1e6:g} Msps: "
            "check --rate and --format, that the whole channel lies in the sampled band, the "
            "antenna, and that the channel is not DVB-T2"
        )
    if options["stream"] == "lp" and not result["hierarchy"]:
        return "no packets: leave out --stream lp"
    return (
        f"a DVB-T signal, but no good packet: its MER of {result['mer_db']:.1f} dB may be too low"
    )


def run(options: dict[str, Any]) -> int:
    output, path = Output(options["as_json"], options["jsonl"]), options["output"]
    file = stream_file(path, output)
    recording = open_input(options, carrier_hz=None)
    check_outputs(recording.files, {"a transport stream": path, "a picture": options["plot"]})
    if recording.channels != 1:
        raise InputError(f"DVB-T takes one channel of samples, not {recording.channels}")
    duration_s = recording.samples and recording.samples / recording.rate_hz
    device = options["device"]
    if device == "auto" and (duration_s or 0) >= _GPU_WINS_FROM_S and not gpu_problem():
        device = "cuda"
    receiver = blocks.dvbt_receiver(
        rate_hz=recording.rate_hz,
        bandwidth_hz=options["bandwidth"],
        offset_hz=None if options["if_hz"] is None else 0.0,  # the source has moved it there
        stream=options["stream"],
        sample_type=recording.sample_type,
        device=device,
        threads=options["threads"],
        on_event=flowgraph.gated(lambda event: report.add(event)),
    )
    source = blocks.recording_source(recording, sample_type=recording.sample_type)
    demodulator = receiver._engine.demodulator
    with ExitStack() as files:
        picture = files.enter_context(picture_file(options["plot"]))
        report = _Report(output, files.enter_context(closing(file)), recording.rate_hz)
        whole = flowgraph.run(
            source, [(receiver, 1)], recording.rate_hz, progress("receiving", duration_s)
        )
        result = flowgraph.measures(source, receiver.device) | report.result()
        output.result(result, _summary(result, report.signal) if report.signal.locked else "")
        has_packets = result["packets"] > result["uncorrectable"]
        if file.would_replace:
            note_kept(path)
        if picture and may_write(options["plot"], has_result=has_packets):
            from widelane_cli.dvbt.plots import draw

            samples = demodulator.recent_samples(1 << 17)
            draw(
                picture,
                _describe(report.signal),
                samples,
                recording.rate_hz,
                report.signal,
                report.mer_history,
            )
    if not whole:
        raise click.Abort
    if not has_packets:
        note(_why_nothing(recording, result, options, demodulator.bandwidth_range_hz))
        return NO_SIGNAL
    return 0
