"""Correlator Bank and GPS Navigation: with GPS Acquisition, the receiver as separate blocks."""

import math
import os
from collections.abc import Callable, Sequence
from datetime import datetime
from fractions import Fraction
from functools import partial

import numpy as np
from gnuradio.widelane.array import read_vectors
from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.messages import Fields, Pmt, from_pdu, to_pdu
from gnuradio.widelane.base.parameters import as_start
from gnuradio.widelane.gps.messages import FIX_PORTS, publish_fix, publish_status
from gnuradio.widelane.gps.parameters import as_navigation, as_position
from gnuradio.widelane.gps.receiver import TrackingBlock

from widelane import InputError
from widelane.array.geometry import check_elements
from widelane.dsp.rows import cut, sample_dtype
from widelane.dsp.schedule import Schedule
from widelane.errors import check_choice, check_range
from widelane.gnss import (
    Correlations,
    CorrelatorBank,
    Loops,
    Navigator,
    Position,
)
from widelane.gnss.signals.signal import PRNS, check_prn
from widelane.gnss.steering.monitor import Monitor
from widelane.gnss.tracking.supervisor import is_lost
from widelane.recording.timeline import Stretch
from widelane.safeguards import declare_inputs


class correlator_bank(TrackingBlock):
    """Tracks the satellites that `channels` messages name, and drops those it has lost.

    It publishes `correlations` as they come, and `steering`, `status` and `jammers` every
    `report_interval_s`. The samples in its results count those lost in gaps, and the samples in
    `channels`, `weights` and `steering` messages do not.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        elements: int = 4,
        sample_type: str = "fc32",
        beamformer: str = "mvdr",
        taps: int = 1,
        blanking: bool | None = None,
        signal: str = "l1ca",
        pll_bandwidth_hz: float = Loops.pll_bandwidth_hz,
        dll_bandwidth_hz: float = Loops.dll_bandwidth_hz,
        report_interval_s: float = 0.5,
        device: str = "auto",
        threads: int = 1,
    ) -> None:
        self._make = partial(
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
        self._interval_s = check_range("report_interval_s", report_interval_s, 0.01, 10)
        self._begin()
        super().__init__(
            "Correlator Bank",
            inputs=[sample_dtype(sample_type)] * self._bank.elements,
            handlers={"channels": self._on_channels, "weights": self._on_weights},
            message_outputs=["correlations", "steering", "status", "jammers"],
            rate_hz=rate_hz,
            buffer_bytes=self._buffer_bytes(),
        )

    def _begin(self) -> None:
        self._bank = self._make()
        self._monitor = Monitor(self._bank)
        self._schedule: Schedule[Callable[[], None]] = Schedule()
        blocks = round(self._interval_s / self._bank.signal.period_s)
        self._interval = blocks * self._bank.block_samples
        self._missing = 0
        self._clock: dict[str, float] = {}

    @property
    def _delivered(self) -> int:
        return self._bank.position - self._missing

    def _on_channels(self, message: Pmt) -> None:
        fields, bank = Fields(message), self._bank
        prn, sample = check_prn(fields.integer("prn")), fields.integer("sample", self._delivered)
        action = check_choice("action", fields.text("action", "add"), ("add", "drop", "adapt"))
        if action == "add":
            add = partial(
                bank.add,
                prn,
                doppler_hz=fields.number("doppler_hz"),
                code_phase_chips=fields.number("code_phase_chips"),
                sample=sample + self._missing,
                steering=fields.vector("steering") if "steering" in fields else None,
                overlay_phase=fields.integer("overlay_phase", 0),
            )
            self._schedule.add(sample, partial(self._add_unless_locked, prn, add))
        elif action == "drop":
            self._schedule.add(sample, partial(bank.drop, prn))
        else:
            self._schedule.add(sample, partial(bank.set_weights, prn, None))

    def _add_unless_locked(self, prn: int, add: Callable[[], None]) -> None:
        if not any(s.prn == prn and s.locked for s in self._bank.satellites()):
            add()

    def _on_weights(self, message: Pmt) -> None:
        sample, weights, ids = read_vectors(message, "weights", self._bank.elements)
        if ids is None and len(weights) > 1:
            raise InputError("several beams need 'ids', their PRNs")
        prns = PRNS if ids is None else [check_prn(prn) for prn in ids]
        pairs = list(zip(prns, np.broadcast_to(weights, (len(prns), self._bank.elements))))
        self._schedule.add(sample, partial(self._override, pairs))

    def _override(self, pairs: list[tuple[int, np.ndarray]]) -> None:
        for prn, weights in pairs:
            self._bank.set_weights(prn, weights)

    def _take_stretch(self, stretch: Stretch) -> None:
        bank, rows = self._bank, stretch.rows
        if stretch.missing:
            self._missing += stretch.missing
            self._send(bank.skip(stretch.missing))
        if stretch.clock_s is not None:
            whole, fraction = divmod(stretch.clock_s - bank.position / Fraction(bank.rate_hz), 1)
            self._clock = {"clock_s": whole, "clock_fraction_s": float(fraction)}
        while len(rows[0]):
            for change in self._schedule.due(self._delivered):
                try:
                    change()
                except InputError as error:
                    self._drop("a channels message", error)
            most = min(len(rows[0]), self._interval - bank.position % self._interval)
            count = self._schedule.quiet_for(self._delivered, most)
            self._monitor.sample(cut(rows, 0, count))
            self._send(bank.process(cut(rows, 0, count), lock_pages=stretch.borrowed))
            rows = cut(rows, count)
            if bank.position % self._interval == 0:
                self._send(bank.drain())
                self._report()

    def _flush(self) -> None:
        self._send(self._bank.flush())
        self._report()

    def _send(self, batches: list[Correlations]) -> None:
        for batch in batches:
            self._publish("correlations", batch, self._pdu)

    def _pdu(self, batch: Correlations) -> Pmt:
        bank = self._bank
        metadata = {
            "end_sample": batch.end_sample,
            "elements": bank.elements,
            "rate_hz": bank.rate_hz,
        }
        return to_pdu(metadata | self._clock, batch.packed())

    def _report(self) -> None:
        bank = self._bank
        satellites, sample = bank.satellites(), self._delivered
        publish_status(self._publish, self._monitor.report(satellites))
        for satellite in filter(is_lost, satellites):
            bank.drop(satellite.prn)
        if kept := [s for s in satellites if not is_lost(s)]:
            vectors = np.array([s.steering for s in kept])
            header = {"sample": sample, "elements": bank.elements, "ids": [s.prn for s in kept]}
            self._publish("steering", {**header, "vectors": vectors})


class gps_navigation(Block):
    """`correlations` in; `fix`, `observations` and `nmea` out. The settings are a Navigator's."""

    _takes_last_messages = True

    def __init__(
        self,
        *,
        rate_hz: float,
        signal: str = "l1ca",
        fix_interval_s: float = 1.0,
        elevation_mask_deg: float = 10.0,
        start: str | datetime | None = None,
        navigation_file: str | os.PathLike[str] = "",
        near: Position | Sequence[float] = (),
        fixed_position: Position | Sequence[float] = (),
    ) -> None:
        self._rate_hz = rate_hz
        self._make = partial(
            Navigator,
            rate_hz=rate_hz,
            signal=signal,
            interval_s=fix_interval_s,
            elevation_mask_deg=elevation_mask_deg,
            start=as_start(start),
            navigation=as_navigation(navigation_file),
            near=as_position("near", near),
            fixed_position=as_position("fixed_position", fixed_position),
        )
        self._begin()
        handlers = {"correlations": self._on_correlations}
        super().__init__("GPS Navigation", handlers=handlers, message_outputs=FIX_PORTS)
        declare_inputs(self, [navigation_file])

    def set_elevation_mask_deg(self, elevation_mask_deg: float) -> None:
        self._later("mask", lambda: self._engine.set_elevation_mask(elevation_mask_deg))

    def _begin(self) -> None:
        self._engine = self._make()

    def _on_correlations(self, message: Pmt) -> None:
        fields, payload = from_pdu(message)
        if not math.isclose(fields.number("rate_hz", self._rate_hz), self._rate_hz):
            raise InputError(f"its rate is {fields.number('rate_hz'):g} Hz, not {self._rate_hz:g}")
        elements = check_elements(fields.integer("elements"))
        batch = Correlations.unpack(payload, elements, fields.integer("end_sample"))
        if "clock_s" in fields:
            fraction_s = check_range(
                "clock_fraction_s", fields.number("clock_fraction_s", 0.0), 0, 1
            )
            self._engine.set_radio_clock(fields.integer("clock_s") + Fraction(fraction_s), 0)
        for fix in self._engine.process(batch.records, batch.end_sample):
            publish_fix(self._publish, fix)

    def _flush(self) -> None:
        for fix in self._engine.flush():
            publish_fix(self._publish, fix)
