"""Sorts the correlator's records to their satellites' observers, up to one instant at a time."""

import logging
import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

import _widelane
from widelane.array.geometry import LIGHT_MPS
from widelane.errors import InputError
from widelane.gnss.measuring.measures import choose_dopplers, echo_chips
from widelane.gnss.measuring.observer import Observer, Sighting
from widelane.gnss.measuring.reading import Reading
from widelane.gnss.messages.fields import Frame
from widelane.gnss.messages.framer import Framer
from widelane.gnss.signals.catalogue import SignalSet
from widelane.gnss.signals.identity import BY_EXTENDED_PRN, SatelliteId
from widelane.gnss.signals.signal import SLICE_S
from widelane.gnss.tracking.correlations import RECORD, bytes_as_records, record_bytes
from widelane.gnss.tracking.ghosts import may_be_ghosts

_MANY_CHANNELS = 4
_SLIPS_APART_S = 10.0
_JUMPED_SHARE = 1 / 3  # of the channels
_WORDS_S = 1.3  # hold the last whole word
_READABLE_DBHZ = 27.0  # one word in 10,000 is then bad by noise
_LEAST_BAD_WORDS, _BAD_WORDS_SHARE = 3, 0.6
_SUSPECT_S = 0.7  # in which a word ends, and shows whether the time is still right
_WARNING_INTERVAL_S = 10.0
_NO_RECORDS = np.empty(0, RECORD)
_log = logging.getLogger("widelane")


class ChannelReading(NamedTuple):
    """A reading, with the framer that knows or may learn when its period was sent."""

    framer: Framer
    reading: Reading


class Channels:
    """The navigator's view of the tracking channels. A break in the samples makes it start again.

    Attributes:
        observers: One for each satellite that has sent records since the last break.
        break_s: When samples were last dropped, or may have been, from the first sample.
        gap_s: When channels last coasted through samples that were known to be missing.
    """

    def __init__(self, signals: SignalSet, rate_hz: float) -> None:
        self.observers: dict[SatelliteId, Observer] = {}
        self.break_s = self.gap_s = self._warned_s = self._suspect_until_s = -math.inf
        self._signals, self._rate_hz = signals, rate_hz
        self._detector = _widelane.gnss.BreakDetector(rate_hz * SLICE_S, SLICE_S)
        self._added: list[np.ndarray] = []  # since the last advance()
        self._waiting: list[np.ndarray] = []  # what that left, as runs of consecutive periods
        self._slips_s: dict[SatelliteId, float] = {}
        self._inspected = 0  # the detector has seen the records before this sample

    def add(self, records: np.ndarray) -> None:
        """Keep records until advance() reaches them."""
        if records.dtype != RECORD or records.ndim != 1:
            raise InputError("records must be those of a Correlations")
        self._added.append(bytes_as_records(record_bytes(records).copy()))

    def next_sample(self, latest: int) -> int:
        """The sample of the first record that advance() has left waiting, or else `latest`."""
        return min([latest, *(run["sample"].item(0) for run in self._waiting)])

    def advance(
        self, end_sample: int, look_ahead: int, time_s: float
    ) -> list[tuple[SatelliteId, Frame]]:
        """Pass on the records before `end_sample`, and return the frames that they complete.

        The next `look_ahead` samples are inspected too, as a break shows only some time after it.
        """
        runs = _widelane.gnss.unbroken_runs(self._waiting + self._added)
        breaks, frames = self._find_breaks(runs, end_sample + look_ahead), []
        if breaks.turned_at is not None:
            before, runs = _split(runs, breaks.turned_at)
            frames += self._observe(before)  # whole frames are still good
            self._start_again(time_s)
        elif breaks.suspect_at is not None:
            self._suspect_until_s = breaks.suspect_at / self._rate_hz + _SUSPECT_S
        (due, self._waiting), self._added = _split(runs, end_sample), []
        frames += self._observe(due)
        if breaks.vanished_at is not None:
            self._note_break(time_s, "all signals vanish", "under a bridge or ")
            for observer in self.observers.values():
                observer.doubt(breaks.vanished_at)
        self._judge_slips(time_s)
        return frames

    def read(
        self, time_s: float, sample: int, fraction: float, *, is_spoofed: bool
    ) -> dict[SatelliteId, ChannelReading]:
        """The good channels at the instant that advance() has reached, in order of satellite.

        If they are spoofed, a code that jumps may be pulled by false signals, and shows no break.
        """
        ahead = self._records_ahead()
        sightings = {}
        for satellite, observer in sorted(self.observers.items()):
            records = ahead.get(satellite.extended_prn, _NO_RECORDS)
            if sighting := observer.read(sample, fraction, ahead=records):
                sightings[satellite] = sighting
        if (not is_spoofed and _have_jumped(sightings)) or self._have_bad_words(sightings):
            self._start_again(time_s)
            return {}
        if time_s < self._suspect_until_s:
            return {}
        sightings = {satellite: each for satellite, each in sightings.items() if each.is_usable}
        dopplers = choose_dopplers([each.dopplers for each in sightings.values()])
        echoes_chips = self._echoes_chips(sightings)
        chip_m = LIGHT_MPS / self._signals.first.chip_rate_hz
        readings = [
            replace(each.reading, doppler_hz=hz, doppler_sigma_hz=sigma_hz, echo_m=chip_m * chips)
            for each, (hz, sigma_hz), chips in zip(sightings.values(), dopplers, echoes_chips)
        ]
        are_ghosts = may_be_ghosts(
            [each.doppler_hz for each in readings],
            [each.cn0_dbhz for each in readings],
            [each.lock_s > 0 for each in readings],
        )
        return {
            satellite: ChannelReading(self.observers[satellite].framer, reading)
            for satellite, reading, is_ghost in zip(sightings, readings, are_ghosts)
            if not is_ghost
        }

    def _echoes_chips(self, sightings: dict[SatelliteId, Sighting]) -> list[float]:
        """Each peak is compared with those of its own signal."""
        chips: dict[SatelliteId, float] = {}
        for signal in self._signals:
            peaks = {
                key: each.peak for key, each in sightings.items() if key.system in signal.systems
            }
            chips |= zip(peaks, echo_chips(list(peaks.values())))
        return [chips[key] for key in sightings]

    def _judge_slips(self, time_s: float) -> None:
        """A channel whose time has slipped starts again. A drop soon shows in a second one too."""
        slipped = [key for key, observer in self.observers.items() if observer.framer.slipped]
        if not slipped:
            return
        self._slips_s |= dict.fromkeys(slipped, time_s)
        recent = sum(time_s - slip_s < _SLIPS_APART_S for slip_s in self._slips_s.values())
        if recent == 1 and len(self.observers) >= _MANY_CHANNELS:
            del self.observers[slipped[0]]
        else:
            self._start_again(time_s)

    def _have_bad_words(self, sightings: dict[SatelliteId, Sighting]) -> bool:
        """A slow sign of a drop that the carriers did not show."""
        passed = []
        for satellite, (reading, *_) in sightings.items():
            framer = self.observers[satellite].framer
            transmit_ms = framer.transmit_ms(reading.period)
            is_readable = reading.lock_s > _WORDS_S and reading.cn0_dbhz > _READABLE_DBHZ
            if is_readable and transmit_ms is not None:
                passed += framer.word_checks(reading.period, transmit_ms)[-1:]
        return passed.count(False) >= max(_LEAST_BAD_WORDS, _BAD_WORDS_SHARE * len(passed))

    def _observe(self, runs: list[np.ndarray]) -> list[tuple[SatelliteId, Frame]]:
        frames = []
        for run in runs:
            satellite, period = BY_EXTENDED_PRN[run["prn"].item(0)], run["period"].item(0)
            if (signal := self._signals.senders.get(satellite)) is None:
                continue
            observer = self.observers.get(satellite)
            if observer is None or not observer.continues_with(run):
                observer = Observer(signal, satellite.number, period, self._rate_hz)
                self.observers[satellite] = observer
            frames += [(satellite, frame) for frame in observer.process(run)]
        return frames

    def _records_ahead(self) -> dict[int, np.ndarray]:
        """By extended PRN, the first run of consecutive periods within the look-ahead."""
        runs, _ = _split(self._waiting, self._inspected)
        return {run["prn"].item(0): run for run in reversed(runs)}

    def _find_breaks(self, runs: list[np.ndarray], end_sample: int) -> Any:
        """The Breaks of breaks.h."""
        has_gap = self._detector.inspect(runs, self._inspected, end_sample)
        self._inspected = max(end_sample, self._inspected)
        if has_gap:
            self.gap_s = self._inspected / self._rate_hz
        return self._detector.find(self._inspected)

    def _start_again(self, time_s: float) -> None:
        self._note_break(time_s, "the signals break off", "")
        self.observers, self._slips_s = {}, {}

    def _note_break(self, time_s: float, what: str, other_cause: str) -> None:
        self.break_s = time_s
        if time_s - self._warned_s > _WARNING_INTERVAL_S:
            self._warned_s = time_s
            _log.warning(
                "%s near %.0f s, as %swhen samples are dropped without a tag; there is no fix "
                "until they and the time are found again",
                *(what, time_s, other_cause),
            )


def _have_jumped(sightings: dict[SatelliteId, Sighting]) -> bool:
    """Whether many codes have, as after a drop of a few samples."""
    jumps = sum(each.has_jumped for each in sightings.values())
    return jumps >= max(2, _JUMPED_SHARE * len(sightings))


def _split(runs: list[np.ndarray], sample: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The parts of runs that end before a sample, and the rest. None is empty."""
    before, after = [], []
    for run in runs:
        count = _widelane.gnss.count_before(run, sample)
        if count:
            before.append(run[:count])
        if count < len(run):
            after.append(run[count:])
    return before, after
