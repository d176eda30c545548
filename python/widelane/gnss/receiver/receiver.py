"""The whole receiver: samples in, fixes out. It owns all the feedback between its parts.

Feedback is applied only in _supervise(), every half second by sample index, and when a search
ends. That is why results do not depend on how the samples are cut up.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from fractions import Fraction
from functools import partial

from numpy.typing import ArrayLike

from widelane.dsp.rows import Rows, Streams, as_rows, cut
from widelane.earth.position import Position
from widelane.errors import InputError, check_count
from widelane.gnss.acquisition.acquisition import FEW_ELEMENTS_DURATION_S, Acquisition
from widelane.gnss.integrity.reasons import Trust
from widelane.gnss.navigation.navigator import Navigator, Result
from widelane.gnss.orbits.navigation_file import NavigationFile
from widelane.gnss.receiver.band_receiver import BandReceiver
from widelane.gnss.receiver.handover import Handover
from widelane.gnss.signals.catalogue import SignalChoice, choose_bands
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.steering.monitor import Monitor
from widelane.gnss.steering.status import Status, joint_status
from widelane.gnss.steering.table import SteeringTable
from widelane.gnss.tracking.aid import Aid
from widelane.gnss.tracking.bank import MOST_SAMPLES, CorrelatorBank, taps_for
from widelane.gnss.tracking.correlations import Correlations, Terms
from widelane.gnss.tracking.loops import Loops
from widelane.gnss.tracking.pipeline import INTERVAL_BLOCKS
from widelane.gnss.tracking.supervisor import ENOUGH_SATELLITES, Outlook
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.gnss import (
    BEAMFORMER,
    ELEVATION_MASK_DEG,
    FIX_INTERVAL_S,
    MAX_DOPPLER_HZ,
    SIGNAL,
    TAPS,
)

Event = Result | Status
_END = 0  # a gap of no samples stands for the end of a band


class Receiver:
    """An anti-jam GNSS receiver for 1 to 24 elements. It needs neither geometry nor calibration.

    With `l5_rate_hz` it takes two bands, which start together and share a clock. Methods then take
    L1 as `band` 0 and L5 as 1. They may be fed in any order: what is ahead is copied, and waits.

    Args:
        rate_hz: The sample rate.
        elements: The number of antenna elements.
        beamformer: "mvdr", "applebaum", "power-inversion", or "none" for the first element alone.
        taps: Of the space-time filter against wideband jammers; 0 is automatic, and 1 is none.
        blanking: Whether to silence pulses. By default that is done when it helps.
        positions_m: Each element's east, north and up. With them the array calibrates itself, and
            locates jammers.
        steering_table: Vectors learned earlier, which guide the beams for as long as they fit.
        learn_steering: A table to add to while the sky is clean.
        max_doppler_hz: How far to search either side of the carrier.
        loops: The settings of the tracking loops, if not the default ones.
        fix_interval_s: After the first, fixes fall on its multiples in GPS time.
        elevation_mask_deg: Lower satellites are left out of a fix.
        start: The time of the first sample. It settles the week, and shortens the wait for a fix.
        navigation: Orbits from a file, which spare the wait for the satellites' own.
        near: A rough position, which helps `navigation`.
        fixed_position: A known position. Only the time is then solved for, which one satellite
            gives.
        observe: Whether to give a NoFix, and an Observed if there is one, in place of each fix that
            is due and cannot be had.
        live: Search on a worker instead of holding the samples up. Results then depend on how long
            a search takes; otherwise they depend on the samples alone.
        signal: The signals to receive, or their names joined by commas. "auto" takes all of L1 that
            the rate holds, and with a second band all of that too.
        l5_rate_hz: The sample rate of a second band, L5, beside L1.
        device: "auto", "cpu" or "cuda".
        threads: For the CPU kernels; results do not depend on it.

    Attributes:
        bands: Each one's searches and channels.
        bank: The first band's correlators.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        elements: int,
        beamformer: str = BEAMFORMER.default,
        taps: int = TAPS.default,
        blanking: bool | None = None,
        positions_m: ArrayLike | None = None,
        steering_table: SteeringTable | None = None,
        learn_steering: SteeringTable | None = None,
        max_doppler_hz: float = MAX_DOPPLER_HZ.default,
        loops: Loops | None = None,
        fix_interval_s: float = FIX_INTERVAL_S.default,
        elevation_mask_deg: float = ELEVATION_MASK_DEG.default,
        start: datetime | None = None,
        navigation: NavigationFile | None = None,
        near: Position | None = None,
        fixed_position: Position | None = None,
        observe: bool = False,
        live: bool = False,
        signal: SignalChoice = SIGNAL.default,
        l5_rate_hz: float | None = None,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
    ) -> None:
        self.navigator = Navigator(
            rate_hz=rate_hz,
            interval_s=fix_interval_s,
            elevation_mask_deg=elevation_mask_deg,
            start=start,
            navigation=navigation,
            near=near,
            fixed_position=fixed_position,
            observe=observe,
            signal=signal,
            l5_rate_hz=l5_rate_hz,
        )
        chosen = choose_bands(signal, rate_hz, l5_rate_hz)
        if steering_table is not None:
            steering_table.check_matches(
                "the steering table", elements, [each for each, _ in chosen]
            )
        make_monitor = partial(
            Monitor,
            navigator=self.navigator,
            positions_m=positions_m,
            steering_table=steering_table,
            learn_steering=learn_steering,
        )
        self.bands: list[BandReceiver] = []
        for signals, band_rate_hz in chosen:
            bank = CorrelatorBank(
                rate_hz=band_rate_hz,
                elements=elements,
                beamformer=beamformer,
                taps=taps,
                blanking=blanking,
                loops=loops,
                signal=signals,
                device=device,
                threads=threads,
            )
            make_acquisition = partial(
                Acquisition,
                rate_hz=band_rate_hz,
                elements=elements,
                max_doppler_hz=max_doppler_hz,
                taps=taps_for(beamformer, taps),
                blanking=blanking,
                device=bank.device.kind,
                threads=threads,
            )
            first_s = FEW_ELEMENTS_DURATION_S if beamformer == "none" else None
            acquisitions = [make_acquisition(signal=signals.first, duration_s=first_s)]
            acquisitions += [make_acquisition(signal=each) for each in signals.signals[1:]]
            self.bands.append(BandReceiver(bank, acquisitions, make_monitor, live=live))
        self.bank, self.device = self.bands[0].bank, self.bands[-1].bank.device
        self._handover = Handover(*self.bands) if len(self.bands) > 1 else None
        self._interval_s = INTERVAL_BLOCKS * self.bank.block_samples / Fraction(self.bank.rate_hz)
        self._supervisions = 0  # so far
        # What each band that has not ended has yet to take: samples, and the lengths of gaps.
        self._waiting: dict[BandReceiver, deque[Rows | int]] = {
            band: deque() for band in self.bands
        }
        # In order, for _navigate(). The first two kinds come with the index of their band.
        self._pending: list[tuple[int, Correlations | Trust] | Status] = []
        self._events: list[Event] = []

    def process(self, streams: Streams, *, band: int = 0, lock_pages: bool = False) -> list[Event]:
        """Take the next samples. Return any fixes, and a status for each half second.

        Args:
            streams: [element, sample], complex or as int16 pairs.
            band: Whose samples they are.
            lock_pages: Lets the GPU read the rows in place, as in CorrelatorBank.process().
        """
        rows, waiting = as_rows(streams, self.bank.elements), self._waiting_of(band)
        if len(rows[0]):
            lock_pages &= not waiting
            waiting.append(rows)
            self._run(locking=self.bands[band] if lock_pages else None)
            if waiting and not isinstance(waiting[-1], int):  # the caller may reuse its memory
                waiting[-1] = [row.copy() for row in waiting[-1]]
        return self._take_events()

    def skip(self, samples: int, *, band: int = 0) -> list[Event]:
        """Coast across samples that never arrived, and return the events of that time.

        Args:
            samples: How many are missing.
            band: Whose samples they are.
        """
        samples, waiting = check_count("samples", samples, 0, MOST_SAMPLES), self._waiting_of(band)
        if samples and self.bands[band].position == 0 and not waiting:
            raise InputError("a gap cannot come before the first sample")
        if samples:
            waiting.append(samples)
            self._run()
        return self._take_events()

    def waiting_s(self, band: int) -> float:
        """How much of a band's signal waits for the other band to catch up.

        Args:
            band: Which one.
        """
        return self._waiting_samples(band) / self.bands[band].bank.rate_hz

    def set_radio_clock(self, clock_s: Fraction) -> None:
        """Say what the radio's clock reads at the next sample. `clock_bias_s` is then against it.

        Args:
            clock_s: Its reading in the first band, as Unix time or from any origin.
        """
        self.navigator.set_radio_clock(clock_s, self.bands[0].position + self._waiting_samples(0))

    def go_live(self) -> None:
        """Be `live` from the end of the first search on, for a radio whose samples are buffered.

        What has piled up would otherwise rush by untracked during that search.
        """
        for band in self.bands:
            band.go_live()

    def set_max_doppler(self, max_doppler_hz: float) -> None:
        """Change the width of later searches.

        Args:
            max_doppler_hz: How far to search either side of the carrier.
        """
        for band in self.bands:
            for acquisition in band.acquisitions:
                acquisition.set_max_doppler(max_doppler_hz)

    def flush(self, *, band: int | None = None) -> list[Event]:
        """Finish the input. Once all bands have ended, the last event is the final status.

        Args:
            band: The one that has ended, if the other goes on.
        """
        for each in self.bands if band is None else [self.bands[band]]:
            if each in self._waiting and _END not in self._waiting[each]:
                self._waiting[each].append(_END)
        self._run()
        return self._take_events()

    def _waiting_samples(self, band: int) -> int:
        waiting = self._waiting.get(self.bands[band], ())
        return sum(each if isinstance(each, int) else len(each[0]) for each in waiting)

    def _waiting_of(self, band: int) -> deque[Rows | int]:
        own = self.bands[check_count("band", band, 0, len(self.bands) - 1)]
        if own not in self._waiting:
            raise InputError("that band has been flushed, and takes no more samples")
        return self._waiting[own]

    def _next_supervision(self, band: BandReceiver) -> int:
        """The sample at which it falls: in the second band, that of the nearest block."""
        block = band.bank.block_samples
        return block * round(
            self._supervisions * self._interval_s * Fraction(band.bank.rate_hz) / block
        )

    def _run(self, locking: BandReceiver | None = None) -> None:
        """Take what is waiting, as far as all bands have come."""
        while True:
            for band in list(self._waiting):
                self._advance(band, lock_pages=band is locking)
            if not (self._waiting and all(self._waiting.values())):
                return
            self._supervise()

    def _advance(self, band: BandReceiver, *, lock_pages: bool) -> None:
        """Up to the next supervision."""
        waiting, end, index = (
            self._waiting[band],
            self._next_supervision(band),
            self.bands.index(band),
        )
        while waiting and (band.position < end or waiting[0] == _END):
            item = waiting.popleft()
            if item == _END:
                del self._waiting[band]
                self._navigate(index, band.flush())
                self._events += self.navigator.flush(index)
                if not self._waiting:
                    self._finish()
            elif isinstance(item, int):
                count = min(item, end - band.position)
                self._navigate(index, band.break_off() + band.skip(count))
                if count < item:
                    waiting.appendleft(item - count)
            else:
                count, batches = band.process(item, end, Terms(lock_pages, self._navigate))
                self._pending += [(index, batch) for batch in batches]
                if count < len(item[0]):
                    waiting.appendleft(cut(item, count))

    def _supervise(self) -> None:
        """Report, steer the beams, aid channels or give them up, and plan the next searches."""
        running = list(self._waiting)
        gaps = {band: own[0] for band, own in self._waiting.items() if isinstance(own[0], int)}
        self._supervisions += 1
        for band in running:  # navigation can wait until the GPU has work again
            self._pending += [(self.bands.index(band), batch) for batch in band.drain()]
        for band in running:
            band.review()
            self._pending.append((self.bands.index(band), band.trust))
        if self._supervisions > 1:
            self._report(running)
        for band in running:
            band.steer()
            band.aid_or_drop({} if band in gaps else self._aids(band))

        is_paired = len(running) > 1 and not gaps
        if self._handover and is_paired:
            self._handover.hand_over()
        for band in running:
            if band not in gaps:
                is_led = is_paired and band is not running[0] and self._can_lead()
                band.plan_searches(partial(self._foresee, band), is_led=is_led)
        if len(gaps) == len(running) and not any(band.tracked for band in running):
            # Nothing more can happen within the gaps.
            until_s = min(band.time_s + gap / band.bank.rate_hz for band, gap in gaps.items())
            self._supervisions = max(self._supervisions, math.floor(until_s / self._interval_s))

    def _finish(self) -> None:
        self._report(self.bands)
        for band in self.bands:
            band.monitor.commit()

    def _can_lead(self) -> bool:
        """Whether L1 holds satellites enough, and can hand them over."""
        locked = sum(each.locked for each in self.bands[0].tracked)
        return bool(self._handover and self._handover.is_aligned) and locked >= ENOUGH_SATELLITES

    def _aids(self, band: BandReceiver) -> dict[SatelliteId, Aid]:
        """Navigation's predictions for the channels without phase lock."""
        carriers = band.bank.carriers()
        in_need = {satellite for satellite, carrier in carriers.items() if not carrier.has_phase}
        if not in_need:
            return {}
        self._navigate()
        aids = self.navigator.aids(band.time_s, carriers, self.bands.index(band))
        return {satellite: aid for satellite, aid in aids.items() if satellite in in_need}

    def _foresee(self, band: BandReceiver) -> Outlook:
        self._navigate()
        return self.navigator.outlook(band.time_s, band.bank.carriers(), self.bands.index(band))

    def _navigate(self, band: int = 0, batches: Sequence[Correlations] = ()) -> None:
        """Turn what is pending, and then a band's `batches`, into events."""
        pending, navigator = [*self._pending, *((band, batch) for batch in batches)], self.navigator
        self._pending = []
        for each in pending:
            if isinstance(each, Status):
                status = replace(each, no_fix=navigator.no_fix, withheld_fixes=navigator.withheld)
                self._events.append(status)
            elif isinstance(each[1], Trust):
                navigator.set_trust(each[1], each[0])
            else:
                self._events += navigator.process(each[1].records, each[1].end_sample, each[0])

    def _report(self, bands: list[BandReceiver]) -> None:
        if bands[0].monitor.needs_navigation:
            self._navigate()
        statuses = [band.report() for band in bands]
        self._pending.append(joint_status(*statuses) if len(statuses) > 1 else statuses[0])

    def _take_events(self) -> list[Event]:
        self._navigate()
        events, self._events = self._events, []
        return events
