"""GPS Acquisition."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from gnuradio.widelane.base.parameters import as_start
from gnuradio.widelane.base.timed_block import TimedBlock
from gnuradio.widelane.gps.messages import fix_to_pmt
from gnuradio.widelane.gps.parameters import as_navigation, as_position

from widelane import InputError
from widelane.dsp.rows import Gatherer, cut, sample_dtype
from widelane.errors import check_range
from widelane.gnss import Acquisition, Detection, Fix, Position, Snapshot
from widelane.gnss.snapshot.snapshot import LONGEST_S
from widelane.recording.captures import as_datetime
from widelane.recording.timeline import Stretch, is_date
from widelane.safeguards import declare_inputs


class gps_acquisition(TimedBlock):
    """Searches at the start and then every `interval_s` (0 for once); publishes `channels`.

    The stream waits while it searches. With `navigation_file` and `near`, each search also tries
    for a snapshot `fix`; the time is `start`, or else that of the `rx_time` tags. `on_detection`
    and `on_fix`, if given, are called with each Detection and Fix.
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
        navigation_file: str | os.PathLike[str] = "",
        near: Position | Sequence[float] = (),
        start: str | datetime | None = None,
        device: str = "auto",
        threads: int = 1,
        on_detection: Callable[[Detection], None] | None = None,
        on_fix: Callable[[Fix], None] | None = None,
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
        self._on_detection, self._on_fix = on_detection, on_fix
        self._navigation, self._near = as_navigation(navigation_file), as_position("near", near)
        self._given_start = as_start(start)
        if (self._navigation is None) != (self._near is None):
            raise InputError("a snapshot fix needs both a navigation file and a place that is near")
        self.samples = self.acquisition.samples  # of one search
        if self._navigation:
            self.samples = max(self.samples, math.ceil(LONGEST_S * rate_hz))
        self._begin()
        inputs = [sample_dtype(sample_type)] * self.acquisition.elements
        super().__init__(
            "GPS Acquisition", inputs=inputs, rate_hz=rate_hz, message_outputs=["channels", "fix"]
        )
        declare_inputs(self, [navigation_file])

    def set_max_doppler_hz(self, max_doppler_hz: float) -> None:
        self._later("Doppler range", lambda: self.acquisition.set_max_doppler(max_doppler_hz))

    def set_interval_s(self, interval_s: float) -> None:
        self._later("interval", lambda: self._set_interval(interval_s))

    def _set_interval(self, interval_s: float) -> None:
        interval = check_range("interval_s", interval_s, 0, 1e6) * self.acquisition.rate_hz
        self._interval = round(interval) if interval_s else 2**62

    def _begin(self) -> None:
        self._gatherer = Gatherer(self.samples)
        self._start = self._given_start
        self._position = self._missing = 0
        self._searched: int | None = None  # the first sample of the last search
        self._is_retrying = False

    def _take_stretch(self, stretch: Stretch) -> None:
        rows = stretch.rows
        if stretch.missing:
            if self._gatherer.count >= self.acquisition.samples:
                self._search()
            self._gatherer.take()
            self._missing += stretch.missing
        if self._start is None and stretch.clock_s is not None and is_date(stretch.clock_s):
            self._start = as_datetime(stretch.clock_s) - timedelta(
                seconds=self._time_s(self._position)
            )
        while len(rows[0]):
            wait = 0 if self._searched is None else self._searched + self._interval - self._position
            idle = wait > 0 and not (self._gatherer.count or self._is_retrying)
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
        self._is_retrying = False
        rows = self._gatherer.take()
        detections = self.acquisition.search(rows)
        for found in detections:
            self._publish("channels", {"action": "add", "sample": self._searched, **vars(found)})
            if self._on_detection:
                self._on_detection(found)
        if self._navigation and self._near:
            if self._start is None:
                raise InputError("a snapshot fix needs the time, and no rx_time tag gives it")
            time_s = self._time_s(self._searched)
            start = self._start + timedelta(seconds=time_s)
            snapshot = Snapshot(
                self.acquisition, navigation=self._navigation, start=start, near=self._near
            )
            if fix := snapshot.solve(rows, detections):
                fix = replace(fix, time_s=time_s)
                self._publish("fix", fix, fix_to_pmt)
                if self._on_fix:
                    self._on_fix(fix)
                return
        # A radio often drops samples or still settles as it starts, so one more try is made.
        if self._searched == 0 and not detections:
            self._is_retrying = True

    def _time_s(self, sample: int) -> float:
        return (sample + self._missing) / self.acquisition.rate_hz
