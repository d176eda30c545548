"""Anti-Jam GPS Receiver: the whole receiver in one block."""

import os
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

from gnuradio.widelane.base.control import log
from gnuradio.widelane.base.parameters import as_start
from gnuradio.widelane.base.tuning import TuningCheck
from gnuradio.widelane.gps.messages import FIX_PORTS, STATUS_PORTS, publish_fix, publish_status
from gnuradio.widelane.gps.parameters import as_element_positions, as_navigation, as_position
from gnuradio.widelane.gps.second_band import SecondBand, Turns
from gnuradio.widelane.gps.tracking import TrackingBlock
from numpy.typing import ArrayLike

from widelane import InputError
from widelane.array.geometry import check_elements
from widelane.dsp.rows import sample_dtype
from widelane.files import check_writable, holds_data
from widelane.gnss import Fix, Loops, NoFix, Observed, Position, Receiver, Status, SteeringTable
from widelane.gnss.signals.catalogue import SignalSet, choose_bands
from widelane.recording.timeline import Stretch
from widelane.safeguards import declare_inputs
from widelane.settings.common import DEVICE, SAMPLE_TYPE, THREADS
from widelane.settings.gnss import (
    BEAMFORMER,
    DLL_BANDWIDTH_HZ,
    ELEMENTS,
    ELEVATION_MASK_DEG,
    FIX_INTERVAL_S,
    MAX_DOPPLER_HZ,
    PLL_BANDWIDTH_HZ,
    SIGNAL,
    TAPS,
)

_SAVE_INTERVAL_S = 600.0  # of signal: the most steering that a crash can cost
# A radio cannot wait, so its buffers hold twice this much signal while the receiver is held up.
_LIVE_BUFFER_S = 0.2
# A band may be this much ahead of the other, as when one source feeds both through filters.
_MOST_AHEAD_S = 0.05
# A radio that delivers nothing for this long is given up, for the other's sake.
_LIVE_PATIENCE_S = 5.0


def _load_table(
    path: str | os.PathLike[str], elements: int, bands: Sequence[SignalSet] = ()
) -> SteeringTable | None:
    """The steering table in a file, if one is named. It must be for this receiver."""
    if not path:
        return None
    table = SteeringTable.load(path)
    table.check_matches(path, check_elements(elements), bands)
    return table


def _table_to_learn(path: str | os.PathLike[str], elements: int) -> SteeringTable | None:
    """An empty table, if a file is named. A file that it cannot be added to is refused now."""
    if not path:
        return None
    if holds_data(check_writable(Path(path))):
        _load_table(Path(path), elements)
    return SteeringTable(elements=elements)


class antijam_gps_receiver(TrackingBlock):
    """Finds position, velocity and time from an array's elements, and nulls jammers and spoofers.

    It takes one stream at baseband for each element, and learns of gaps from `rx_time` tags. It
    publishes `fix`, `observations` and `nmea` for each fix that passes its tests, void `nmea` for
    any other, and `status` and `jammers` twice a second.

    Args:
        rate_hz: The sample rate.
        elements: The number of input streams of each band.
        sample_type: Their items: "fc32" or "sc16".
        beamformer: "mvdr", "applebaum", "power-inversion", or "none" for the first element alone.
        taps: Of the space-time filter against wideband jammers; 0 is automatic, and 1 is none.
        blanking: Whether to silence pulses. By default that is done when it helps.
        signal: Some of "l1ca", "e1", "b1c", "l5" and "e5a", joined by commas, or "auto".
        l5_rate_hz: The sample rate of a second band, L5, whose streams follow those of L1.
        positions_m: [element, east north up]. With them, the array calibrates itself and locates
            jammers.
        steering_table: A file of stored steering vectors, which guide the beams if they fit.
        learn_steering: A file to add this run's steering vectors to.
        live: True for a radio, which cannot wait. Searches then run beside the tracking, so results
            depend on how long they take.
        max_doppler_hz: How far to search either side of the carrier.
        fix_interval_s: The time between fixes, which fall on its multiples in GPS time.
        elevation_mask_deg: Satellites below this elevation are left out of a fix.
        pll_bandwidth_hz: The noise bandwidth of the carrier loops.
        dll_bandwidth_hz: The noise bandwidth of the code loops.
        start: UTC at the first sample, if `rx_time` tags do not give it.
        navigation_file: A RINEX navigation file, which spares the wait for ephemerides.
        near: Roughly the antenna's latitude, longitude and height, to help an assisted start.
        fixed_position: The antenna's surveyed latitude, longitude and height. With it, only the
            time is solved for, which one satellite gives.
        device: Where the kernels run: "auto", "cpu" or "cuda".
        threads: Threads for the CPU kernels.
        on_event: Called on the block's thread with each Fix and Status.
        on_no_fix: Likewise with each NoFix and Observed, which stand for a fix that was not had.

    Attributes:
        gaps: How many gaps the input has had.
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
        l5_rate_hz: float | None = None,
        positions_m: ArrayLike = (),
        steering_table: str | os.PathLike[str] = "",
        learn_steering: str | os.PathLike[str] = "",
        live: bool = False,
        max_doppler_hz: float = MAX_DOPPLER_HZ.default,
        fix_interval_s: float = FIX_INTERVAL_S.default,
        elevation_mask_deg: float = ELEVATION_MASK_DEG.default,
        pll_bandwidth_hz: float = PLL_BANDWIDTH_HZ.default,
        dll_bandwidth_hz: float = DLL_BANDWIDTH_HZ.default,
        start: str | datetime | None = None,
        navigation_file: str | os.PathLike[str] = "",
        near: Position | Sequence[float] = (),
        fixed_position: Position | Sequence[float] = (),
        device: str = DEVICE.default,
        threads: int = THREADS.default,
        on_event: Callable[[Fix | Status], None] | None = None,
        on_no_fix: Callable[[NoFix | Observed], None] | None = None,
    ) -> None:
        bands = choose_bands(signal, rate_hz, l5_rate_hz)
        self._turns, self._live = Turns([band_rate_hz for _, band_rate_hz in bands]), live
        self._learned_path = Path(learn_steering)
        self._learned_table = _table_to_learn(learn_steering, elements)
        self._make_engine = partial(
            Receiver,
            rate_hz=rate_hz,
            elements=elements,
            beamformer=beamformer,
            taps=taps,
            blanking=blanking,
            signal=signal,
            l5_rate_hz=l5_rate_hz,
            positions_m=as_element_positions(positions_m),
            steering_table=_load_table(steering_table, elements, [each for each, _ in bands]),
            learn_steering=self._learned_table,
            observe=True,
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
        self._on_event, self._on_no_fix = on_event, on_no_fix
        self._needs_engine = True
        self._begin()
        inputs = [sample_dtype(sample_type)] * self._bank.elements
        self._l5 = None
        if l5_rate_hz is not None:
            self._l5 = SecondBand(
                inputs=inputs,
                rate_hz=l5_rate_hz,
                buffer_s=_LIVE_BUFFER_S if live else 0.0,
                buffer_bytes=self._buffer_bytes(),
                on_begin=self._begin,
                on_stretch=self._take_l5,
                on_end=self._end_l5,
                on_running=self._note_l5_running,
            )
        super().__init__(
            "Anti-Jam GPS Receiver",
            inputs=inputs,
            side_block=self._l5,
            tuning=TuningCheck(self._bank.signals.carrier_hz, rate_hz),
            message_outputs=[*FIX_PORTS, *STATUS_PORTS],
            rate_hz=rate_hz,
            buffer_s=_LIVE_BUFFER_S if live else 0.0,
            buffer_bytes=self._buffer_bytes(),
        )
        declare_inputs(self, [navigation_file, steering_table])

    def set_max_doppler_hz(self, max_doppler_hz: float) -> None:
        """Change the width of later searches.

        Args:
            max_doppler_hz: How far to search either side of the carrier.
        """
        self._later("Doppler range", lambda: self._engine.set_max_doppler(max_doppler_hz))

    def set_elevation_mask_deg(self, elevation_mask_deg: float) -> None:
        """Change the elevation mask while running.

        Args:
            elevation_mask_deg: Satellites below this elevation are left out of a fix.
        """
        self._later("mask", lambda: self._engine.navigator.set_elevation_mask(elevation_mask_deg))

    def go_live(self) -> None:
        """Be `live` after the first search. This suits a Recording Source's `on_live`."""
        self._live = True
        self._later("live radio", lambda: self._engine.go_live())

    def _begin(self) -> None:
        with self._turns.changed:
            if not self._needs_engine:  # the other band's input has started first
                return
            self._engine, self._needs_engine = self._make_engine(), False
            self._banks = [band.bank for band in self._engine.bands]
            self._turns.restart()
            self._ended: set[int] = set()
            self._last_save_s = 0.0
            self.gaps = 0

    def _rewind(self) -> None:
        with self._turns.changed:
            self._needs_engine |= self.error is not None
            super()._rewind()

    def _on_inlet_start(self) -> None:
        super()._on_inlet_start()
        self._turns.set_running(0, True)

    def _make_changes(self) -> None:
        with self._turns.changed:
            super()._make_changes()

    def _take_stretch(self, stretch: Stretch) -> None:
        self._take(0, stretch)

    def _take_l5(self, stretch: Stretch) -> bool:
        with self._guard():
            self._take(1, stretch)
        return self.error is None

    def _take(self, band: int, whole: Stretch) -> None:
        engine, turns = self._engine, self._turns
        with turns.changed:
            stretch = turns.from_common_start(band, whole)
            if stretch is None or band in self._ended:
                return
            if stretch.missing:
                self._note_gap(band, stretch.missing)
                self._send(engine.skip(stretch.missing, band=band))
            if stretch.clock_s is not None and band == 0:
                engine.set_radio_clock(stretch.clock_s)
            self._send(engine.process(stretch.rows, band=band, lock_pages=stretch.borrowed))
            turns.changed.notify_all()
            patience_s = _LIVE_PATIENCE_S if self._live else None
            if not turns.wait_for_other(
                band, lambda: engine.waiting_s(band) < _MOST_AHEAD_S, patience_s
            ):
                log.warning("%s delivers no samples, and is given up", ("L5", "L1")[band])
                self._end_band(1 - band)

    def _end_band(self, band: int) -> None:
        with self._turns.changed:
            self._ended.add(band)
            self._send(self._engine.flush(band=band))
            self._turns.set_running(band, False)

    def _end_l5(self) -> None:
        with self._guard():
            if self.error is None:
                self._end_band(1)

    def _note_l5_running(self, is_running: bool) -> None:
        assert self._l5
        with self._turns.changed:
            self.error = self.error or self._l5.error
            if not is_running:
                self._banks[1].unlock_pages()
            self._turns.set_running(1, is_running)

    def _note_gap(self, band: int, missing: int) -> None:
        """Warn of gaps 1, 2, 4, 8 and so on, so that a struggling radio does not flood the log."""
        self.gaps += 1
        is_power_of_two = self.gaps.bit_count() == 1
        if is_power_of_two:
            time_s = self._engine.bands[band].time_s
            log.warning("%d samples are missing at %.1f s (gap %d)", missing, time_s, self.gaps)

    def _flush(self) -> None:
        with self._turns.changed:
            self._end_band(0)
            self._turns.wait_for_other(0, lambda: False)  # its messages leave through this block
            self._needs_engine = True

    def _pause(self) -> None:
        with self._turns.changed:
            self._turns.set_running(0, False)
            super()._pause()
            self._save_steering()
        if self._learned_table is not None and not self._has_learned():
            log.warning(
                "%s was not written: learning needs the time, and half a second without jammers",
                self._learned_path,
            )

    def _send(self, events: list[Fix | NoFix | Observed | Status]) -> None:
        for event in events:
            if isinstance(event, Status):
                publish_status(self._publish, event)
            else:
                publish_fix(self._publish, event)
            self._save_steering_if_due(event.time_s)
            if isinstance(event, NoFix | Observed):
                if self._on_no_fix:
                    self._on_no_fix(event)
            elif self._on_event:
                self._on_event(event)

    def _save_steering_if_due(self, time_s: float) -> None:
        if time_s < self._last_save_s + _SAVE_INTERVAL_S:
            return
        self._last_save_s = time_s
        try:
            self._save_steering()
        except (InputError, OSError) as error:
            log.warning("%s; trying again in ten minutes", error)

    def _has_learned(self) -> bool:
        return any(band.monitor.learned for band in self._engine.bands)

    def _save_steering(self) -> None:
        for band in self._engine.bands:
            band.monitor.commit()
        if self._learned_table is None or not self._has_learned():
            return
        # Only a fix proves the date, and a wrong date must not remove good entries.
        may_prune = self._engine.navigator.has_fixed
        try:
            self._learned_table.save(self._learned_path, prune=may_prune)
        except OSError as error:
            raise OSError(f"cannot write {self._learned_path}: {error.strerror}") from error
