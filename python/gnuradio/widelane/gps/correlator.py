"""Correlator Bank: the second of the receiver's three separate blocks."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial

import numpy as np
from gnuradio.widelane.array import read_vectors
from gnuradio.widelane.base.messages import Fields, Pmt, to_pdu
from gnuradio.widelane.base.tuning import TuningCheck
from gnuradio.widelane.gps.messages import STATUS_PORTS, publish_status, read_repairs, trust_fields
from gnuradio.widelane.gps.tracking import TrackingBlock

from widelane import InputError
from widelane.array.weights import check_vector
from widelane.dsp.rows import cut, sample_dtype
from widelane.dsp.schedule import Schedule
from widelane.errors import check_choice
from widelane.gnss import Correlations, CorrelatorBank, Detection, Loops
from widelane.gnss.frontend.band import BLOCK_S
from widelane.gnss.integrity.guard import Guard
from widelane.gnss.signals.catalogue import BAND_NAMES
from widelane.gnss.signals.identity import SatelliteId, System, check_prn
from widelane.gnss.steering.monitor import Monitor
from widelane.gnss.tracking.pipeline import INTERVAL_BLOCKS
from widelane.gnss.tracking.supervisor import is_lost
from widelane.recording.timeline import Stretch
from widelane.settings.common import DEVICE, SAMPLE_TYPE, THREADS
from widelane.settings.gnss import (
    BEAMFORMER,
    DLL_BANDWIDTH_HZ,
    ELEMENTS,
    PLL_BANDWIDTH_HZ,
    REPORT_INTERVAL_S,
    SIGNAL,
    TAPS,
)

_ACTIONS = ("add", "drop", "adapt")  # of a `channels` message


class correlator_bank(TrackingBlock):
    """Tracks the satellites that `channels` messages name, and drops those that it has lost.

    It publishes `correlations` as they come, for GPS Navigation, and `steering`, `status` and
    `jammers` at intervals. A `weights` message overrides the beams that it adapts by itself.

    Sample numbers in its results count the samples lost in gaps. Those in `channels`, `weights` and
    `steering` messages count only the samples that were delivered.

    Args:
        rate_hz: The sample rate.
        elements: The number of input streams.
        sample_type: Their items: "fc32" or "sc16".
        beamformer: "mvdr", "applebaum", "power-inversion", or "none" for the first element alone.
        taps: Of the space-time filter against wideband jammers; 0 is automatic, and 1 is none.
        blanking: Whether to silence pulses. By default that is done when it helps.
        signal: Some of "l1ca", "e1", "b1c", "l5" and "e5a", joined by commas, or "auto".
        pll_bandwidth_hz: The noise bandwidth of the carrier loops.
        dll_bandwidth_hz: The noise bandwidth of the code loops.
        report_interval_s: The time between `steering`, `status` and `jammers` messages.
        device: Where the kernels run: "auto", "cpu" or "cuda".
        threads: Threads for the CPU kernels.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        elements: int = ELEMENTS.default,
        sample_type: str = SAMPLE_TYPE.default,
        beamformer: str = BEAMFORMER.default,
        taps: int = TAPS.default,
        blanking: bool | None = None,
        signal: str = SIGNAL.default,
        pll_bandwidth_hz: float = PLL_BANDWIDTH_HZ.default,
        dll_bandwidth_hz: float = DLL_BANDWIDTH_HZ.default,
        report_interval_s: float = REPORT_INTERVAL_S.default,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
    ) -> None:
        self._make_bank = partial(
            CorrelatorBank,
            rate_hz=rate_hz,
            elements=elements,
            beamformer=beamformer,
            taps=taps,
            blanking=blanking,
            signal=signal,
            loops=Loops(pll_bandwidth_hz=pll_bandwidth_hz, dll_bandwidth_hz=dll_bandwidth_hz),
            device=device,
            threads=threads,
        )
        self._report_interval_s = REPORT_INTERVAL_S.check(report_interval_s)
        self._begin()
        super().__init__(
            "Correlator Bank",
            inputs=[sample_dtype(sample_type)] * self._bank.elements,
            handlers={"channels": self._on_channels, "weights": self._on_weights},
            message_outputs=["correlations", "steering", *STATUS_PORTS],
            rate_hz=rate_hz,
            tuning=TuningCheck(self._bank.signals.carrier_hz, rate_hz),
            buffer_bytes=self._buffer_bytes(),
        )

    def _begin(self) -> None:
        self._banks = [self._make_bank()]
        self._signal_guard = Guard(self._bank)
        self._monitor = Monitor(self._bank, self._signal_guard)
        # What messages have asked for, waiting for the samples that they name.
        self._schedule: Schedule[Callable[[], None]] = Schedule()
        blocks = round(self._report_interval_s / BLOCK_S)
        self._report_samples = blocks * self._bank.block_samples
        self._review_samples = INTERVAL_BLOCKS * self._bank.block_samples
        self._missing = 0  # samples that were lost in gaps
        self._radio_clock: dict[str, float] = {}  # its reading at sample 0, as a PDU's metadata

    @property
    def _delivered(self) -> int:
        return self._bank.position - self._missing

    def _on_channels(self, message: Pmt) -> None:
        fields = Fields(message)
        system = System(check_choice("system", fields.text("system", "G"), [*System]))
        satellite = SatelliteId(system, check_prn(fields.integer("prn"), system))
        prn = self._bank.signals.satellite(satellite.extended_prn).extended_prn
        sample = fields.integer("sample", self._delivered)
        action = check_choice("action", fields.text("action", "add"), _ACTIONS)
        if action == "add":
            if repairs := read_repairs(fields, self._bank.elements):
                self._schedule.add(sample, partial(self._bank.set_repairs, repairs))
            steering = None
            if "steering" in fields:
                steering = check_vector("steering", fields.vector("steering"), self._bank.elements)
            peak = Detection(
                system=system,
                prn=satellite.number,
                doppler_hz=fields.number("doppler_hz"),
                code_phase_chips=fields.number("code_phase_chips"),
                cn0_dbhz=math.nan,
                steering=np.ones(self._bank.elements) if steering is None else steering,
                overlay_phase=fields.integer("overlay_phase")
                if "overlay_phase" in fields
                else None,
                is_false=steering is not None and "is_false" in fields and fields.flag("is_false"),
                is_buried="is_buried" in fields and fields.flag("is_buried"),
            )
            is_twin = "is_twin" in fields and fields.flag("is_twin")
            admit = partial(
                self._signal_guard.admit_peak,
                peak,
                sample + self._missing,
                steering,
                is_twin=is_twin,
            )
            self._schedule.add(sample, admit)
        elif action == "drop":
            self._schedule.add(sample, partial(self._bank.drop, prn))
        else:
            self._schedule.add(sample, partial(self._bank.set_weights, prn, None))

    def _on_weights(self, message: Pmt) -> None:
        sample, weights, ids = read_vectors(message, "weights", self._bank.elements)
        if ids is not None:
            beams = [
                (self._bank.signals.satellite(prn).extended_prn, vector)
                for prn, vector in zip(ids, weights)
            ]
        elif len(weights) == 1:
            beams = [(each.extended_prn, weights[0]) for each in self._bank.signals.senders]
        else:
            raise InputError("several beams need 'ids', their PRNs")
        self._schedule.add(sample, partial(self._override_weights, beams))

    def _override_weights(self, beams: list[tuple[int, np.ndarray]]) -> None:
        for prn, weights in beams:
            self._bank.set_weights(prn, weights)

    def _take_stretch(self, stretch: Stretch) -> None:
        bank = self._bank
        if stretch.missing:
            self._missing += stretch.missing
            self._send(bank.skip(stretch.missing))
        if stretch.clock_s is not None:
            # A float cannot hold a date to the nanosecond, so it is sent in two parts.
            whole_s, fraction_s = divmod(
                stretch.clock_s - bank.position / Fraction(bank.rate_hz), 1
            )
            self._radio_clock = {"clock_s": whole_s, "clock_fraction_s": float(fraction_s)}

        rows = stretch.rows
        while len(rows[0]):
            self._make_due_changes()
            until_report = self._report_samples - bank.position % self._report_samples
            until_review = self._review_samples - bank.position % self._review_samples
            most = min(len(rows[0]), until_report, until_review)
            count = self._schedule.quiet_for(self._delivered, most)
            piece, rows = cut(rows, 0, count), cut(rows, count)
            self._monitor.sample(piece)
            self._send(bank.process(piece, lock_pages=stretch.borrowed))
            if count in (until_review, until_report):
                self._send(bank.drain())
            if count == until_review:
                self._signal_guard.review()
            if count == until_report:
                self._report()

    def _make_due_changes(self) -> None:
        for change in self._schedule.due(self._delivered):
            try:
                change()
            except InputError as error:
                self._drop("a channels message", error)

    def _flush(self) -> None:
        self._send(self._bank.flush())
        self._report()

    def _send(self, batches: list[Correlations]) -> None:
        self._signal_guard.take(batches)
        for batch in batches:
            self._publish("correlations", batch, self._to_pdu)

    def _to_pdu(self, batch: Correlations) -> Pmt:
        metadata = {
            "end_sample": batch.end_sample,
            "elements": self._bank.elements,
            "rate_hz": self._bank.rate_hz,
            "band": BAND_NAMES[self._bank.band.centre_hz],
            **self._radio_clock,
            **trust_fields(self._signal_guard.trust),
        }
        return to_pdu(metadata, batch.packed())

    def _report(self) -> None:
        """Publish the status, drop lost satellites, and publish the steering of the rest."""
        satellites = self._bank.satellites()
        publish_status(self._publish, self._monitor.report(satellites))
        kept = []
        for satellite in satellites:
            if is_lost(satellite):
                self._bank.drop(satellite.extended_prn)
            else:
                kept.append(satellite)
        if kept:
            message = {
                "sample": self._delivered,
                "elements": self._bank.elements,
                "ids": [satellite.extended_prn for satellite in kept],
                "vectors": np.array([satellite.steering for satellite in kept]),
            }
            self._publish("steering", message)
