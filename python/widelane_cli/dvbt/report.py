"""What `dvbt receive` writes and tells: the packets, changes of signal, and a summary."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from widelane.dvbt import DecoderStatus, Service, SignalStatus, Status, T2Parameters
from widelane.dvbt.standard.packets import PACKET_BYTES, TRANSPORT_ERROR_FLAG
from widelane.files import Appender
from widelane_cli.common.output import Output, note

_MOST_MER_POINTS = 20_000  # beyond this the history is thinned, so that memory does not grow
_MOST_UNWRITTEN_BATCHES = 50  # ten seconds or more


def describe(signal: SignalStatus) -> str:
    """Such as `8 MHz, 8K, guard 1/4, 16QAM 2/3`."""
    parameters = signal.parameters
    if not parameters or not signal.bandwidth_hz:
        return "no signal"
    text = (
        f"{signal.bandwidth_hz / 1e6:.4g} MHz, {parameters.mode.upper()}, guard {parameters.guard}"
    )
    if isinstance(parameters, T2Parameters):
        text = f"{'T2-Lite' if parameters.lite else 'DVB-T2'}, {text}, {_describe_t2(parameters)}"
    else:
        text += f", {parameters.constellation.upper()} {parameters.code_rate}"
        if parameters.hierarchy:
            text += f" and {parameters.lp_code_rate}, alpha {parameters.hierarchy}"
    if signal.inverted:
        text += ", spectrum inverted"
    return text


def _describe_t2(parameters: T2Parameters) -> str:
    parts = [f"PP{parameters.pilot_pattern}"]
    parts += ["extended"] * parameters.extended + ["MISO"] * parameters.miso
    if parameters.constellation:
        coding = f"{parameters.constellation.upper()} {parameters.code_rate}"
        parts.append(f"PLP {parameters.plp}: {'rotated ' if parameters.rotated else ''}{coding}")
    return ", ".join(parts)


def _describe_service(service: Service) -> str:
    facts = [service.kind, service.provider, "scrambled" if service.scrambled else None]
    known = ", ".join(each for each in facts if each)
    return f"service {service.service_id}: {service.name or 'no name'}" + (
        f" ({known})" if known else ""
    )


@dataclass
class _WeightedMean:
    total: float = 0.0
    weight: float = 0.0

    def add(self, value: float | None, weight: float) -> None:
        if value is not None:
            self.total += weight * value
            self.weight += weight

    @property
    def value(self) -> float | None:
        return self.total / self.weight if self.weight else None


class Report:
    """Takes the receiver's events as they come.

    Attributes:
        signal: The last status that had lock.
        has_good_packets: Whether any has come that is not flagged.
        mer_history: Pairs of a time in seconds and the MER then, which is NaN without lock.
    """

    def __init__(self, output: Output, file: Appender, rate_hz: float) -> None:
        self._output, self._file, self._rate_hz = output, file, rate_hz
        self.signal = SignalStatus(0)
        self.has_good_packets = False
        self.mer_history: list[tuple[float, float]] = []
        nothing_decoded = DecoderStatus(
            synchronised=False, packets=0, uncorrectable=0, channel_ber=None, viterbi_ber=None
        )
        self._latest = Status(self.signal, nothing_decoded)
        self._mer_db = _WeightedMean()
        self._channel_ber = _WeightedMean()
        self._viterbi_ber = _WeightedMean()
        self._unwritten: deque[np.ndarray] = deque(maxlen=_MOST_UNWRITTEN_BATCHES)

    def add(self, event: Status | np.ndarray) -> None:
        """Take a status, or an array of packets."""
        if isinstance(event, Status):
            self._add_status(event)
        else:
            self._write(event)

    def result(self) -> dict[str, Any]:
        """The JSON result: the last parameters, with means over the time in lock."""
        fields = replace(self._latest, signal=self.signal).as_dict()
        del fields["sample"]
        return fields | {
            "locked": self._latest.signal.locked,
            "mer_db": self._mer_db.value,
            "channel_ber": self._channel_ber.value,
            "viterbi_ber": self._viterbi_ber.value,
        }

    def summary(self) -> str:
        """The result for a person to read. It is empty if there never was a signal."""
        signal, decoder = self.signal, self._latest.decoder
        if not signal.locked:
            return ""
        transmission = describe(signal)
        if signal.cell_id is not None:
            transmission += f", cell 0x{signal.cell_id:04x}"
        reception = (
            f"carrier {signal.offset_hz:+.0f} Hz, clock {signal.clock_ppm:+.1f} ppm, "
            f"MER {self._mer_db.value:.1f} dB"
        )
        counts = (
            f"{decoder.packets} packets, {decoder.uncorrectable} uncorrectable, {decoder.lost} lost"
        )
        if self._viterbi_ber.value is not None:
            counts += (
                f"; BER {self._channel_ber.value:.1e} before Viterbi, "
                f"{self._viterbi_ber.value:.1e} after"
            )
        others = [
            f"another channel, {other.bandwidth_hz / 1e6:.4g} MHz wide and at "
            f"{other.level_db:+.1f} dB: --if={other.offset_hz / 1e6:.3f}M takes it"
            for other in signal.other_channels or ()
        ]
        plps = [
            f"PLP {each.plp}: {each.kind}, {str(each.constellation).upper()} {each.code_rate}"
            for each in signal.plps or ()
        ]
        services = [_describe_service(each) for each in self._latest.services]
        lists = [*(plps if len(plps) > 1 else []), *services, *others]
        return "\n".join([transmission, reception, counts, *lists])

    def _add_status(self, status: Status) -> None:
        before, self._latest = self._latest, status
        signal, decoder = status.signal, status.decoder
        time_s = signal.sample / self._rate_hz
        self._output.event("status", {"time_s": time_s} | status.as_dict())
        if describe(signal) != describe(before.signal):
            note(f"{time_s:.2f} s: {describe(signal)}")
        if signal.locked:
            self.signal = signal

        new_samples = signal.sample - before.signal.sample
        self._mer_db.add(signal.mer_db, new_samples)
        self._channel_ber.add(decoder.channel_ber, new_samples)
        self._viterbi_ber.add(decoder.viterbi_ber, decoder.packets - before.decoder.packets)
        self.mer_history.append((time_s, signal.mer_db or np.nan))
        if len(self.mer_history) > _MOST_MER_POINTS:
            del self.mer_history[1::2]

    def _write(self, packets: np.ndarray) -> None:
        """Packets that failed are no result, so they wait while they would replace an old file."""
        self._unwritten.append(packets)
        all_failed = (packets[:, 1] & TRANSPORT_ERROR_FLAG).all()
        self.has_good_packets |= not all_failed
        if all_failed and self._file.would_replace:
            return
        while self._unwritten:
            self._file.write(self._unwritten.popleft().ravel(), PACKET_BYTES)
