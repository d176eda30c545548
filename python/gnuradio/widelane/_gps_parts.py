"""GPS Acquisition, Correlator Bank and GPS Navigation: the receiver as separate blocks."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

import numpy as np
from gnuradio.widelane._array import read_vectors
from gnuradio.widelane._block import Block
from gnuradio.widelane._gps_receiver import FIX_PORTS, TrackingBlock, publish_fix, publish_status
from gnuradio.widelane._messages import Fields, Pmt, from_pdu, to_pdu
from gnuradio.widelane._sources import as_start

from widelane import InputError
from widelane._errors import check_choice, check_range
from widelane.array._geometry import check_elements
from widelane.dsp._rows import Gatherer, Rows, cut, sample_dtype
from widelane.dsp._schedule import Schedule
from widelane.gnss import (
    Acquisition,
    Correlations,
    CorrelatorBank,
    Detection,
    Loops,
    Navigator,
)
from widelane.gnss._monitor import Monitor
from widelane.gnss._signal import PRNS, check_prn
from widelane.gnss._supervisor import is_lost


class gps_acquisition(Block):
    """Searches at the start and then every `interval_s` (0 for once); publishes `channels`.

    The stream waits while it searches. `on_detection`, if given, is called with each Detection.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        elements: int = 4,
        sample_type: str = "fc32",
        taps: int = 1,
        blanking: bool | None = None,
        signal: str = "l1ca",
        max_doppler_hz: float = 5000.0,
        duration_s: float | None = None,
        interval_s: float = 10.0,
        device: str = "auto",
        threads: int = 1,
        on_detection: Callable[[Detection], None] | None = None,
    ) -> None:
        self.acquisition = Acquisition(
            rate_hz=rate_hz,
            elements=elements,
            taps=taps,
            blanking=blanking,
            signal=signal,
            max_doppler_hz=max_doppler_hz,
            duration_s=duration_s,
            device=device,
            threads=threads,
        )
        self._set_interval(interval_s)
        self._on_detection = on_detection
        self._begin()
        inputs = [sample_dtype(sample_type)] * self.acquisition.elements
        super().__init__("GPS Acquisition", inputs=inputs, message_outputs=["channels"])

    def set_max_doppler_hz(self, max_doppler_hz: float) -> None:
        self._later("Doppler range", lambda: self.acquisition.set_max_doppler(max_doppler_hz))

    def set_interval_s(self, interval_s: float) -> None:
        self._later("interval", lambda: self._set_interval(interval_s))

    def _set_interval(self, interval_s: float) -> None:
        interval = check_range("interval_s", interval_s, 0, 1e6) * self.acquisition.rate_hz
        self._interval = round(interval) if interval_s else 2**62

    def _begin(self) -> None:
        self._gatherer = Gatherer(self.acquisition.samples)
        self._position = 0
        self._searched: int | None = None  # the first sample of the last search

    def _consume(self, rows: Rows) -> None:
        while len(rows[0]):
            wait = 0 if self._searched is None else self._searched + self._interval - self._position
            idle = wait > 0 and not self._gatherer.count
            count = min(wait, len(rows[0])) if idle else self._gatherer.fill(rows)
            self._position += count
            rows = cut(rows, count)
            if self._gatherer.full:
                self._search()

    def _flush(self) -> None:
        if self._searched is None and self._gatherer.count:
            self._search()

    def _search(self) -> None:
        self._searched = self._position - self._gatherer.count
        for found in self.acquisition.search(self._gatherer.take()):
            self._publish("channels", {"action": "add", "sample": self._searched, **vars(found)})
            if self._on_detection:
                self._on_detection(found)


class correlator_bank(TrackingBlock):
    """Tracks the satellites that `channels` messages name, and drops those it has lost.

    It publishes `correlations` as they come, and `steering`, `status` and `jammers` every
    `report_interval_s`.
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
            buffer_bytes=self._buffer_bytes(),
        )

    def _begin(self) -> None:
        self._bank = self._make()
        self._monitor = Monitor(self._bank)
        self._schedule: Schedule[Callable[[], None]] = Schedule()
        blocks = round(self._interval_s / self._bank.signal.period_s)
        self._interval = blocks * self._bank.block_samples

    def _on_channels(self, message: Pmt) -> None:
        fields, bank = Fields(message), self._bank
        prn, sample = check_prn(fields.integer("prn")), fields.integer("sample", bank.position)
        action = check_choice("action", fields.text("action", "add"), ("add", "drop", "adapt"))
        if action == "add":
            add = partial(
                bank.add,
                prn,
                doppler_hz=fields.number("doppler_hz"),
                code_phase_chips=fields.number("code_phase_chips"),
                sample=sample,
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

    def _consume(self, rows: Rows) -> None:
        bank = self._bank
        while len(rows[0]):
            for change in self._schedule.due(bank.position):
                try:
                    change()
                except InputError as error:
                    self._drop("a channels message", error)
            most = min(len(rows[0]), self._interval - bank.position % self._interval)
            count = self._schedule.quiet_for(bank.position, most)
            self._monitor.sample(cut(rows, 0, count))
            self._send(bank.process(cut(rows, 0, count), lock_pages=True))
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
        return to_pdu(metadata, batch.packed())

    def _report(self) -> None:
        bank = self._bank
        satellites, sample = bank.satellites(), bank.position
        publish_status(self, self._monitor.report(satellites))
        for satellite in filter(is_lost, satellites):
            bank.drop(satellite.prn)
        if kept := [s for s in satellites if not is_lost(s)]:
            vectors = np.array([s.steering for s in kept])
            header = {"sample": sample, "elements": bank.elements, "ids": [s.prn for s in kept]}
            self._publish("steering", {**header, "vectors": vectors})


class gps_navigation(Block):
    """`correlations` in; `fix`, `observations` and `nmea` out. The settings are a Navigator's."""

    def __init__(
        self,
        *,
        rate_hz: float,
        signal: str = "l1ca",
        fix_interval_s: float = 1.0,
        elevation_mask_deg: float = 10.0,
        start: str | datetime | None = None,
    ) -> None:
        self._rate_hz = rate_hz
        self._make = partial(
            Navigator,
            rate_hz=rate_hz,
            signal=signal,
            interval_s=fix_interval_s,
            elevation_mask_deg=elevation_mask_deg,
            start=as_start(start),
        )
        self._begin()
        handlers = {"correlations": self._on_correlations}
        super().__init__("GPS Navigation", handlers=handlers, message_outputs=FIX_PORTS)

    def set_elevation_mask_deg(self, elevation_mask_deg: float) -> None:
        self._later("mask", lambda: self._engine.set_elevation_mask(elevation_mask_deg))

    def _begin(self) -> None:
        self._engine = self._make()

    def _on_correlations(self, message: Pmt) -> None:
        fields, payload = from_pdu(message)
        if fields.number("rate_hz", self._rate_hz) != self._rate_hz:
            raise InputError(f"its rate is {fields.number('rate_hz'):g} Hz, not {self._rate_hz:g}")
        elements = check_elements(fields.integer("elements"))
        batch = Correlations.unpack(payload, elements, fields.integer("end_sample"))
        for fix in self._engine.process(batch.records, batch.end_sample):
            publish_fix(self, fix)
