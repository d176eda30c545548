"""GPS Acquisition: the first of the receiver's three separate blocks."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from gnuradio.widelane.base.parameters import as_start
from gnuradio.widelane.base.timed_block import TimedBlock
from gnuradio.widelane.base.tuning import TuningCheck
from gnuradio.widelane.gps.messages import fix_to_pmt, repair_fields
from gnuradio.widelane.gps.parameters import as_navigation, as_position

from widelane import InputError
from widelane.dsp.rows import Gatherer, Rows, cut, sample_dtype
from widelane.gnss import Acquisition, Detection, Fix, Position, Snapshot
from widelane.gnss.acquisition.detection import Search, all_peaks
from widelane.gnss.frontend.repairs import repair_once
from widelane.gnss.scouting.rota import Rota
from widelane.gnss.scouting.scout import SECOND_LOOK_AFTER_S, Scout
from widelane.gnss.signals.catalogue import SIGNALS, choose_signals
from widelane.gnss.snapshot.snapshot import LONGEST_S
from widelane.recording.captures import as_datetime
from widelane.recording.timeline import Stretch, is_date
from widelane.safeguards import declare_inputs
from widelane.settings.common import DEVICE, SAMPLE_TYPE, THREADS
from widelane.settings.gnss import ELEMENTS, MAX_DOPPLER_HZ, SEARCH_INTERVAL_S, SIGNAL, TAPS

_NEVER_SAMPLES = 2**62  # an interval that no run reaches the end of


class gps_acquisition(TimedBlock):
    """Finds satellites, and publishes a `channels` message for each, for a Correlator Bank.

    It searches at the start and then at intervals, and the stream waits while it does. It
    searches wider and longer while it finds too little, and its messages tell the bank of any fault
    of the radio. Given `navigation_file` and `near`, each search also tries for a snapshot
    position, which it publishes as `fix`.

    Args:
        rate_hz: The sample rate.
        elements: The number of input streams.
        sample_type: Their items: "fc32" or "sc16".
        taps: Of the space-time filter against wideband jammers; 0 is automatic, and 1 is none.
        blanking: Whether to silence pulses. By default that is done when it helps.
        signal: Some of "l1ca", "e1", "b1c", "l5" and "e5a", joined by commas, or "auto".
        max_doppler_hz: How far to search either side of the carrier.
        duration_s: How much signal a search sums: by default 20 ms, or 40 ms for one or two
            elements.
        interval_s: The time from one search to the next; 0 searches only once.
        navigation_file: A RINEX navigation file, for snapshot fixes.
        near: Latitude, longitude and height within 100 km of the antenna, for snapshot fixes.
        start: UTC at the first sample, for snapshot fixes. By default `rx_time` tags give it.
        device: Where the kernels run: "auto", "cpu" or "cuda".
        threads: Threads for the CPU kernels.
        on_detection: Called on the block's thread with each Detection, which may be of a false
            signal.
        on_fix: Called on the block's thread with each Fix.

    Attributes:
        acquisition: The engine of the first signal.
        samples: How many samples the first search takes.
        most_samples: How many it takes together with the longer one that follows a poor start.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        elements: int = ELEMENTS.default,
        sample_type: str = SAMPLE_TYPE.default,
        taps: int = TAPS.default,
        blanking: bool | None = None,
        signal: str = SIGNAL.default,
        max_doppler_hz: float = MAX_DOPPLER_HZ.default,
        duration_s: float | None = None,
        interval_s: float = SEARCH_INTERVAL_S.default,
        navigation_file: str | os.PathLike[str] = "",
        near: Position | Sequence[float] = (),
        start: str | datetime | None = None,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
        on_detection: Callable[[Detection], None] | None = None,
        on_fix: Callable[[Fix], None] | None = None,
    ) -> None:
        self._signals = choose_signals(signal, rate_hz)
        make_acquisition = partial(
            Acquisition,
            rate_hz=rate_hz,
            elements=elements,
            taps=taps,
            blanking=blanking,
            max_doppler_hz=max_doppler_hz,
            duration_s=duration_s,
            device=device,
            threads=threads,
        )
        self._acquisitions = [make_acquisition(signal=each) for each in self._signals]
        self.acquisition = self._acquisitions[0]
        self._use_interval(interval_s)
        self._on_detection = on_detection
        self._on_fix = on_fix
        self._navigation = as_navigation(navigation_file)
        self._near = as_position("near", near)
        self._given_start = as_start(start)
        if (self._navigation is None) != (self._near is None):
            raise InputError("a snapshot fix needs both a navigation file and a place that is near")
        self._snapshot_samples = math.ceil(LONGEST_S * rate_hz) if self._navigation else 0
        self._begin()
        self.samples = self._gatherer.size
        self.most_samples = self.samples + max(self._scout.most_samples, self._snapshot_samples)
        inputs = [sample_dtype(sample_type)] * self.acquisition.elements
        super().__init__(
            "GPS Acquisition",
            inputs=inputs,
            rate_hz=rate_hz,
            tuning=TuningCheck(self._signals.carrier_hz, rate_hz),
            message_outputs=["channels", "fix"],
        )
        declare_inputs(self, [navigation_file])

    def set_max_doppler_hz(self, max_doppler_hz: float) -> None:
        """Change the width of later searches.

        Args:
            max_doppler_hz: How far to search either side of the carrier.
        """
        self._later("Doppler range", lambda: self._use_max_doppler(max_doppler_hz))

    def set_interval_s(self, interval_s: float) -> None:
        """Change how often the block searches.

        Args:
            interval_s: The time from one search to the next; 0 searches no more.
        """
        self._later("interval", lambda: self._use_interval(interval_s))

    def _use_max_doppler(self, max_doppler_hz: float) -> None:
        for acquisition in self._acquisitions:
            acquisition.set_max_doppler(max_doppler_hz)

    def _use_interval(self, interval_s: float) -> None:
        if SEARCH_INTERVAL_S.check(interval_s) == 0:
            self._interval_samples = _NEVER_SAMPLES
        else:
            self._interval_samples = round(interval_s * self.acquisition.rate_hz)

    def _begin(self) -> None:
        self._scout = Scout(*self._acquisitions)
        self._rota = Rota(self._signals.signals[1:], is_live=False)
        self._start = self._given_start
        self._delivered = 0  # samples that have come, which is what messages count
        self._missing = 0  # samples that were lost in gaps
        self._last_sweep: int | None = None  # its first sample
        self._found_at_start: list[Detection] | None = None  # if a longer search is to follow
        self._looks_again = False  # whether the next search is the scout's second look
        self._plan(0)

    def _plan(self, first_sample: int) -> None:
        """Get ready for the search that starts at a sample."""
        time_s = self._time_s(first_sample)
        self._searches = self._scout.second_look(time_s) if self._looks_again else []
        self._is_sweep = not self._searches
        if self._is_sweep:
            known = {each.satellite_id for each in self._found_at_start or ()}
            if self._last_sweep is None or self._found_at_start is not None or self._navigation:
                self._rota.hurry()
            wanted = [*self._signals.first.satellites, *self._rota.due(is_sweeping=True)]
            self._searches = [Search([each for each in wanted if each not in known])]
        samples = self._scout.samples(self._searches, time_s)
        self._gatherer = Gatherer(max(samples, self._snapshot_samples * self._is_sweep))

    def _take_stretch(self, stretch: Stretch) -> None:
        if stretch.missing:
            self._break_off()
            self._missing += stretch.missing
        if self._start is None and stretch.clock_s is not None and is_date(stretch.clock_s):
            elapsed = timedelta(seconds=self._time_s(self._delivered))
            self._start = as_datetime(stretch.clock_s) - elapsed

        rows = stretch.rows
        while len(rows[0]):
            if idle_samples := self._samples_until_search():
                count = min(idle_samples, len(rows[0]))
            else:
                if not self._gatherer.count:
                    self._plan(self._delivered)
                count = self._gatherer.fill(rows)
            self._delivered += count
            rows = cut(rows, count)
            if self._gatherer.full:
                self._search()

    def _break_off(self) -> None:
        """A search cannot span a gap, so what came before one is searched now, or given up."""
        if self._gatherer.count >= self.acquisition.samples:
            self._search()
        self._gatherer.take()

    def _samples_until_search(self) -> int:
        """How many samples to pass over before gathering those of the next search."""
        is_gathering = self._gatherer.count > 0
        if is_gathering or self._last_sweep is None or self._found_at_start is not None:
            return 0
        wait = self._interval_samples
        if self._looks_again:
            wait = round(SECOND_LOOK_AFTER_S * self.acquisition.rate_hz)
        return max(self._last_sweep + wait - self._delivered, 0)

    def _flush(self) -> None:
        # An input that is shorter than one search is still searched.
        is_first = self._last_sweep is None and self._gatherer.count > 0
        if is_first or self._gatherer.count >= self.acquisition.samples:
            self._search()

    def _search(self) -> None:
        first_sample = self._delivered - self._gatherer.count
        rows, scout, time_s = self._gatherer.take(), self._scout, self._time_s(first_sample)
        detections = scout.look(rows, self._searches, self._found_at_start or (), time_s)
        for found in detections:
            for index, peak in enumerate(all_peaks([found])):
                message = {"action": "add", "sample": first_sample, **vars(peak), "twins": None}
                message |= {"is_twin": index > 0} | repair_fields(scout.repairs)
                self._publish("channels", message)
            if self._on_detection:
                self._on_detection(found)
        self._looks_again = False
        if not self._is_sweep:
            return
        self._last_sweep = first_sample
        fix = self._snapshot_fix(rows, detections, first_sample)
        if fix:
            self._publish("fix", fix, fix_to_pmt)
            if self._on_fix:
                self._on_fix(fix)
        # The signals may be weak, and a radio often drops samples or still settles as it starts.
        retries_at_once = first_sample == 0 and scout.wants_more and not fix
        true = [each for each in detections if not each.is_false]
        self._found_at_start = true if retries_at_once else None
        after_samples = SECOND_LOOK_AFTER_S * self.acquisition.rate_hz
        if 2 * after_samples < self._interval_samples < _NEVER_SAMPLES and not retries_at_once:
            self._looks_again = bool(scout.second_look(time_s + SECOND_LOOK_AFTER_S))

    def _snapshot_fix(
        self, rows: Rows, detections: list[Detection], first_sample: int
    ) -> Fix | None:
        if not (self._navigation and self._near):
            return None
        if self._start is None:
            raise InputError("a snapshot fix needs the time, and no rx_time tag gives it")
        repairs = self._scout.repairs
        time_s = self._time_s(first_sample + repairs.longest_offset)
        snapshot = Snapshot(
            self.acquisition,
            navigation=self._navigation,
            start=self._start + timedelta(seconds=time_s),
            near=self._near,
        )
        late_s = repairs.longest_offset / self.acquisition.rate_hz  # that repaired samples start
        moved = [
            replace(
                each,
                code_phase_chips=each.code_phase_chips - late_s * SIGNALS[each.signal].chip_rate_hz,
            )
            for each in detections
        ]
        fix = snapshot.solve(repair_once(repairs, rows), moved)
        return replace(fix, time_s=time_s) if fix else None

    def _time_s(self, sample: int) -> float:
        """The time of a delivered sample from the start, counting the gaps so far."""
        return (sample + self._missing) / self.acquisition.rate_hz
