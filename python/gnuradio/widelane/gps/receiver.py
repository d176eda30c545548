"""Anti-Jam GPS Receiver, and what it shares with the blocks of its parts."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
from gnuradio.widelane.base.block import CPU_BUFFER_BYTES, GPU_BUFFER_BYTES
from gnuradio.widelane.base.control import log
from gnuradio.widelane.base.parameters import as_start
from gnuradio.widelane.base.timed_block import TimedBlock
from gnuradio.widelane.gps.messages import FIX_PORTS, publish_fix, publish_status
from gnuradio.widelane.gps.parameters import as_navigation, as_position
from numpy.typing import ArrayLike

from widelane import InputError
from widelane.array.geometry import check_elements
from widelane.dsp.rows import sample_dtype
from widelane.files import check_writable, holds_data
from widelane.gnss import (
    CorrelatorBank,
    Fix,
    Loops,
    Position,
    Receiver,
    Status,
    SteeringTable,
)
from widelane.gnss.signals.signal import as_signal
from widelane.recording.timeline import Stretch
from widelane.safeguards import declare_inputs

_SAVE_INTERVAL_S = 600.0
_LIVE_BUFFER_S = 0.2


def _open_table(path: str | os.PathLike[str], elements: int, signal: str) -> SteeringTable:
    table = SteeringTable.load(path)
    table.check_matches(path, check_elements(elements), as_signal(signal))
    return table


def _table_to_add(path: Path, elements: int, signal: str) -> SteeringTable:
    """An empty one, once it is certain that it can be added to the file."""
    if holds_data(check_writable(path)):
        _open_table(path, elements, signal)
    return SteeringTable(elements=elements, signal=signal)


class TrackingBlock(TimedBlock):
    """A block whose streams go to a correlator bank."""

    _bank: CorrelatorBank

    @property
    def device(self) -> str:
        return str(self._bank.device)

    def set_beamformer(self, beamformer: str) -> None:
        self._later("beamformer", lambda: self._bank.set_beamformer(beamformer))

    def set_pll_bandwidth_hz(self, pll_bandwidth_hz: float) -> None:
        self._set_loop("pll_bandwidth_hz", pll_bandwidth_hz)

    def set_dll_bandwidth_hz(self, dll_bandwidth_hz: float) -> None:
        self._set_loop("dll_bandwidth_hz", dll_bandwidth_hz)

    def _set_loop(self, name: str, value: float) -> None:
        self._later(name, lambda: self._bank.set_loops(replace(self._bank.loops, **{name: value})))

    def _buffer_bytes(self) -> int:
        return GPU_BUFFER_BYTES if self._bank.device.is_gpu else CPU_BUFFER_BYTES

    def _pause(self) -> None:
        super()._pause()
        self._bank.unlock_pages()


class antijam_gps_receiver(TrackingBlock):
    """Elements at baseband in; `fix`, `observations`, `nmea`, `status` and `jammers` messages out.

    The settings are those of widelane.gnss.Receiver, but the steering tables and the navigation
    data are files. Gaps are taken from `rx_time` tags. `on_event`, if given,
    is called on the block's thread with each Fix and Status.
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
        positions_m: ArrayLike = (),
        steering_table: str | os.PathLike[str] = "",
        learn_steering: str | os.PathLike[str] = "",
        live: bool = False,
        max_doppler_hz: float = 5000.0,
        fix_interval_s: float = 1.0,
        elevation_mask_deg: float = 10.0,
        pll_bandwidth_hz: float = Loops.pll_bandwidth_hz,
        dll_bandwidth_hz: float = Loops.dll_bandwidth_hz,
        start: str | datetime | None = None,
        navigation_file: str | os.PathLike[str] = "",
        near: Position | Sequence[float] = (),
        fixed_position: Position | Sequence[float] = (),
        device: str = "auto",
        threads: int = 1,
        on_event: Callable[[Fix | Status], None] | None = None,
    ) -> None:
        self._learned_path = Path(learn_steering)
        self._learned = (
            _table_to_add(self._learned_path, elements, signal) if learn_steering else None
        )
        self._make = partial(
            Receiver,
            rate_hz=rate_hz,
            elements=elements,
            beamformer=beamformer,
            taps=taps,
            blanking=blanking,
            signal=signal,
            positions_m=positions_m if np.size(positions_m) else None,
            steering_table=_open_table(steering_table, elements, signal)
            if steering_table
            else None,
            learn_steering=self._learned,
            live=live,
            max_doppler_hz=max_doppler_hz,
            fix_interval_s=fix_interval_s,
            elevation_mask_deg=elevation_mask_deg,
            loops=Loops(pll_bandwidth_hz=pll_bandwidth_hz, dll_bandwidth_hz=dll_bandwidth_hz),
            start=as_start(start),
            navigation=as_navigation(navigation_file),
            near=as_position("near", near),
            fixed_position=as_position("fixed_position", fixed_position),
            device=device,
            threads=threads,
        )
        self._on_event = on_event
        self._begin()
        super().__init__(
            "Anti-Jam GPS Receiver",
            inputs=[sample_dtype(sample_type)] * self._bank.elements,
            message_outputs=[*FIX_PORTS, "status", "jammers"],
            rate_hz=rate_hz,
            buffer_s=_LIVE_BUFFER_S * live,
            buffer_bytes=self._buffer_bytes(),
        )
        declare_inputs(self, [navigation_file, steering_table])

    def set_max_doppler_hz(self, max_doppler_hz: float) -> None:
        self._later(
            "Doppler range", lambda: self._engine.acquisition.set_max_doppler(max_doppler_hz)
        )

    def set_elevation_mask_deg(self, elevation_mask_deg: float) -> None:
        self._later("mask", lambda: self._engine.navigator.set_elevation_mask(elevation_mask_deg))

    def _begin(self) -> None:
        self._engine = self._make()
        self._bank = self._engine.bank
        self._saved_s = 0.0
        self.gaps = 0

    def _take_stretch(self, stretch: Stretch) -> None:
        if stretch.missing:
            self._note_gap(stretch.missing)
            self._send(self._engine.skip(stretch.missing))
        if stretch.clock_s is not None:
            self._engine.set_radio_clock(stretch.clock_s)
        self._send(self._engine.process(stretch.rows, lock_pages=stretch.borrowed))

    def _note_gap(self, missing: int) -> None:
        self.gaps += 1
        if self.gaps & (self.gaps - 1) == 0:
            time_s = self._bank.position / self._bank.rate_hz
            log.warning("%d samples are missing at %.1f s (gap %d)", missing, time_s, self.gaps)

    def _flush(self) -> None:
        self._send(self._engine.flush())

    def _pause(self) -> None:
        super()._pause()
        self._save()
        if self._learned is not None and not self._engine.monitor.learned:
            log.warning(
                "%s was not written: learning needs the time, and half a second without jammers",
                self._learned_path,
            )

    def _save(self) -> None:
        self._engine.monitor.commit()
        if self._learned is not None and self._engine.monitor.learned:
            try:
                self._learned.save(self._learned_path, prune=self._engine.navigator.has_fixed)
            except OSError as error:
                raise OSError(f"cannot write {self._learned_path}: {error.strerror}") from error

    def _send(self, events: list[Fix | Status]) -> None:
        for event in events:
            if isinstance(event, Fix):
                publish_fix(self._publish, event)
            else:
                publish_status(self._publish, event)
            if event.time_s >= self._saved_s + _SAVE_INTERVAL_S:
                self._saved_s = event.time_s
                try:
                    self._save()
                except (InputError, OSError) as error:
                    log.warning("%s; trying again in ten minutes", error)
            if self._on_event:
                self._on_event(event)
