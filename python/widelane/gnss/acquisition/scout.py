"""Acquisition that remembers, and tries harder while it finds too little.

A sweep of the sky that falls short is followed by the things that may be wrong: channels out of
step, channels that share one antenna, an oscillator far off, and weak signals. A second look at
what was found then tells whether the spectrum is the right way round.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from widelane.dsp.rows import Rows
from widelane.gnss.acquisition.acquisition import FEW_ELEMENTS_DURATION_S, Acquisition, Known
from widelane.gnss.acquisition.detection import Detection, Search
from widelane.gnss.acquisition.grid import Survey
from widelane.gnss.acquisition.offsets import offsets_by_jammer, offsets_by_satellites
from widelane.gnss.acquisition.sense import judge_sense
from widelane.gnss.acquisition.sweep import find_centre, middle_of, sweep
from widelane.gnss.frontend.repairs import LONGEST_OFFSET_S, Repairs, repair_once

_FEW = 4  # satellites; with fewer, something may be wrong with the radio
_ENOUGH = 6  # with fewer, or with weak ones, a longer search may find more
_WEAK_DBHZ = 35.0

_ALIGNING_S = 0.06  # holds the largest offset either way, and two data bits between
_ALIGNING_SATELLITES = 4
_MOST_DOUBTS = 8  # looks in a row at which the data bits do not settle the offsets
_FIRST_WIDE_S = 0.01  # the strongest satellite shows in this, under an open sky
_DEEP_S, _DEEP_ARRAY_S = 0.2, 0.1
_DEEP_COHERENT_PERIODS = 4
SECOND_LOOK_AFTER_S = 0.5
_SECOND_LOOK_S = (0.3, 3.0)  # after the first: long enough to show a drift, and not ambiguous
_SECOND_LOOK_SATELLITES = 3  # at each end of the Dopplers
_SHARED_COHERENCE = 0.3  # of two channels' noise
_ALIKE = 0.9
_log = logging.getLogger("widelane")


class _Backoff:
    """Lets something costly be tried at once, and then ever less often."""

    def __init__(self) -> None:
        self.tries, self._next_s = 0, 0.0

    def is_due(self, time_s: float) -> bool:
        return time_s >= self._next_s

    def note_try(self, time_s: float) -> None:
        self.tries += 1
        self._next_s = time_s + min(2.0 ** min(self.tries, 5), 30.0)


class Scout:
    """Makes a receiver's searches with an Acquisition.

    Attributes:
        repairs: What it has found wrong with the radio. Its detections are of repaired samples.
            When these change, it searches for all satellites again.
        wants_more: Whether the last sweep found so little that the next will be a long one.
    """

    def __init__(self, acquisition: Acquisition) -> None:
        self.repairs, self.wants_more = Repairs(), False
        self._acquisition, self._signal = acquisition, acquisition.signal
        self._everything = Search([self._signal.satellite_id(prn) for prn in self._signal.prns])
        self._centre_hz = 0.0
        self._lone_element: int | None = None  # that is searched in place of the array
        self._wide, self._deep = _Backoff(), _Backoff()
        self._first_look: tuple[float, list[Detection]] | None = None  # when, and what it found
        self._doubts_of_offsets = 0
        self._deep_s = _DEEP_S if acquisition.elements <= 2 else _DEEP_ARRAY_S
        if self._signal.tracked.secondary_code:  # its changes of sign allow no longer sum
            self._deep_s = 0.0

    def samples(self, searches: Sequence[Search], time_s: float) -> int:
        """How many samples to give look() for some searches. Fewer will do."""
        has_sweep = any(map(_is_sweep, searches))
        is_deep = has_sweep and self.wants_more and self._deep.is_due(time_s)
        return self._samples(has_sweep, is_deep) + self.repairs.longest_offset

    @property
    def most_samples(self) -> int:
        """The most that samples() gives while the channels are in step."""
        return self._samples(has_sweep=True, is_deep=True)

    def second_look(self, time_s: float) -> list[Search]:
        """The searches that would now show which way round the spectrum is, if any."""
        if self._first_look is None:
            return []
        first_s, found = self._first_look
        if not _SECOND_LOOK_S[0] <= time_s - first_s <= _SECOND_LOOK_S[1]:
            return []
        return [Search([each.satellite_id], near_hz=each.doppler_hz) for each in found]

    def look(
        self, rows: Rows, searches: Sequence[Search], tracked: Sequence[Known], time_s: float
    ) -> list[Detection]:
        """Search samples as the radio gave them, from `time_s` on. `tracked` are those in lock."""
        before = self.repairs
        found = []
        if sweeps := [each for each in searches if _is_sweep(each)]:
            found = self._sweep_and_repair(rows, sweeps[0], tracked, time_s)
        missing = {each for search in searches for each in search.satellites}
        missing -= {each.satellite_id for each in found}
        others = [s for s in searches if not _is_sweep(s) and missing.intersection(s.satellites)]
        if others and (survey := self._survey(rows)):
            others = [self._aimed(each, survey) for each in others]
            more = self._acquisition.search_survey(survey, others)
            found += self._acquisition.without_ghosts(more, [*found, *tracked])

        is_second_look = bool(self.second_look(time_s))
        if is_second_look and self._judge_sense(found, time_s):
            found = self._sweep(rows, self._everything, ())
        if is_second_look and self._doubts_of_offsets:
            found = self._align_by_satellites(rows, found)
        if self._doubts_of_offsets >= _MOST_DOUBTS:
            self._doubts_of_offsets = 0
        if self._doubts_of_offsets or (sweeps and len(found) > len(tracked) and not is_second_look):
            self._note_first_look(found, time_s)
        self._tell_of_repairs(before)
        return [self._from_first_sample(each) for each in found]

    def _sweep_and_repair(
        self, rows: Rows, search: Search, tracked: Sequence[Known], time_s: float
    ) -> list[Detection]:
        if tracked:
            self._centre_hz = middle_of([each.doppler_hz for each in tracked])
        else:
            self._use_lone_element(None)
        if self._align(self._offsets_by_jammer(rows, is_needed=False)):
            search, tracked = self._everything, ()
        found = self._sweep(rows, search, tracked)
        if not (found or tracked) and self._wide.is_due(time_s) and self._widen(rows, time_s):
            found = self._sweep(rows, search, tracked)
        if self._acquisition.elements > 1 and len(tracked) < _FEW:
            before = self.repairs.sample_offsets
            found = self._repair_array(rows, search, tracked, found)
            if self.repairs.sample_offsets != before:
                search, tracked = self._everything, ()

        has_long_look = len(rows[0]) > self._samples(True, False) + self.repairs.longest_offset
        if _is_little([*found, *tracked]) and has_long_look and self.wants_more and self._deep_s:
            self._deep.note_try(time_s)
            rest = set(search.satellites) - {each.satellite_id for each in found}
            deep = Search(sorted(rest), coherent_periods=_DEEP_COHERENT_PERIODS)
            found += self._search_deeply(rows, deep, [*found, *tracked])
        self.wants_more = _is_little([*found, *tracked])
        if found:
            self._centre_hz = middle_of([each.doppler_hz for each in (*found, *tracked)])
        return found

    def _search_deeply(self, rows: Rows, search: Search, known: Sequence[Known]) -> list[Detection]:
        """This is costly, so it keeps to the usual Dopplers."""
        if not search.satellites:
            return []
        return self._acquisition.without_ghosts(self._sweep(rows, search, (), self._deep_s), known)

    def _repair_array(
        self, rows: Rows, search: Search, tracked: Sequence[Known], found: list[Detection]
    ) -> list[Detection]:
        """Put the channels in step, and return what the array or one element alone then finds."""
        survey = self._survey(rows)
        is_jammed = survey is not None and survey.nulling.coherence().max() > _SHARED_COHERENCE
        may_be_far = is_jammed or len(found) < _FEW
        if may_be_far and self._align(self._offsets_by_jammer(rows, is_needed=True)):
            search, tracked = self._everything, ()
            found, survey = self._sweep(rows, search, tracked), self._survey(rows)
        if survey is None or survey.nulling.live < 2:
            return found
        if self._lone_element is None and (len(found) < _FEW or _share_noise(found, survey)):
            found = self._try_lone_elements(rows, search, tracked, found, survey)
        return self._align_by_satellites(rows, found)

    def _align_by_satellites(self, rows: Rows, found: list[Detection]) -> list[Detection]:
        """The detections as they were, or all that there are once the offsets have changed."""
        for _ in range(2):  # the second time takes out what the first has left
            if not self._align(self._offsets_by_satellites(rows, found)):
                break
            self._use_lone_element(None)
            found = self._sweep(rows, self._everything, ())
        return found

    def _try_lone_elements(
        self,
        rows: Rows,
        search: Search,
        tracked: Sequence[Known],
        found: list[Detection],
        survey: Survey,
    ) -> list[Detection]:
        """The array's detections, unless an element alone has more. Then that element is kept."""
        # What jammers share does not count, as far as they can be excised.
        self._use_lone_element(survey.nulling.live_elements[0], is_shared=True)
        excised = self._survey(rows) or survey
        is_shared = bool(excised.nulling.coherence().max() > _SHARED_COHERENCE)
        best = None
        # Channels that share their noise differ in how much they add to it, so each is tried.
        for element in survey.nulling.live_elements:
            self._use_lone_element(element, is_shared)
            alone = self._sweep(rows, search, tracked)
            if len(alone) > len(found):
                best, found = element, alone
            if not (is_shared and alone):
                break
        self._use_lone_element(best, is_shared)
        return found

    def _use_lone_element(self, element: int | None, is_shared: bool = False) -> None:
        self._lone_element = element
        self.repairs = replace(self.repairs, one_antenna=is_shared and element is not None)

    def _widen(self, rows: Rows, time_s: float) -> bool:
        """Seek the oscillator's error, and say whether it was found."""
        duration_s = FEW_ELEMENTS_DURATION_S if self._wide.tries else _FIRST_WIDE_S
        self._wide.note_try(time_s)
        survey = self._survey(rows, duration_s)
        if survey is None:
            return False
        # One element is quicker, and does not need the channels in step. Jammers need the nulls.
        nulling = survey.nulling
        searches = [replace(self._everything, steering=nulling.alone(nulling.live_elements[0]))]
        if len(nulling.combiner) < nulling.live:
            searches.insert(0, self._everything)
        for search in searches:
            if (centre_hz := find_centre(self._acquisition, survey, search)) is not None:
                self._centre_hz = centre_hz
                return True
        return False

    def _sweep(
        self, rows: Rows, search: Search, tracked: Sequence[Known], duration_s: float | None = None
    ) -> list[Detection]:
        survey = self._survey(rows, duration_s)
        if survey is None:
            return []
        search = self._aimed(search, survey)
        return sweep(self._acquisition, survey, search, self._centre_hz, tracked)

    def _survey(self, rows: Rows, duration_s: float | None = None) -> Survey | None:
        rows, grid = repair_once(self.repairs, rows), self._acquisition.grid
        if len(rows[0]) < grid.period_samples and self.repairs.sample_offsets:
            return None
        periods = self._acquisition.periods
        if duration_s is not None:
            periods = round(duration_s / self._signal.period_s)
        elif self._lone_element is not None:
            periods = max(periods, round(FEW_ELEMENTS_DURATION_S / self._signal.period_s))
        return grid.survey(rows, periods, one_antenna=self.repairs.one_antenna)

    def _aimed(self, search: Search, survey: Survey) -> Search:
        if self._lone_element is None or search.steering is not None:
            return search
        return replace(search, steering=survey.nulling.alone(self._lone_element), is_guess=True)

    def _offsets_by_jammer(self, rows: Rows, *, is_needed: bool) -> list[int]:
        rate_hz = self._acquisition.rate_hz
        chip_samples = rate_hz / self._signal.chip_rate_hz
        rows = repair_once(self.repairs, rows)
        return offsets_by_jammer(rows, rate_hz, chip_samples, is_needed=is_needed)

    def _offsets_by_satellites(self, rows: Rows, found: list[Detection]) -> list[int]:
        survey = self._survey(rows, _ALIGNING_S) if len(found) > 1 else None
        if survey is None:
            return []
        strongest = sorted(found, key=lambda each: -each.cn0_dbhz)
        grid, period_s = self._acquisition.grid, self._signal.period_s
        # A few show whether anything is wrong, and all are used to say what.
        few = strongest[:_ALIGNING_SATELLITES]
        offsets, is_certain = offsets_by_satellites(grid, survey, few, period_s)
        if any(offsets) and len(strongest) > len(few):
            offsets, is_certain = offsets_by_satellites(grid, survey, strongest, period_s)
        self._doubts_of_offsets = 0 if is_certain else self._doubts_of_offsets + 1
        return offsets

    def _align(self, more: list[int]) -> bool:
        """Add offsets that were measured on repaired samples, and say whether there were any."""
        if not any(more):
            return False
        offsets = np.add(more, self.repairs.sample_offsets or 0)
        offsets -= offsets.min()
        if offsets.max() > 2 * LONGEST_OFFSET_S * self._acquisition.rate_hz:
            return False
        kept = tuple(offsets.tolist()) if offsets.any() else ()
        self.repairs, self._first_look = replace(self.repairs, sample_offsets=kept), None
        return True

    def _note_first_look(self, found: list[Detection], time_s: float) -> None:
        strong = [each for each in found if each.cn0_dbhz > _WEAK_DBHZ] or found
        ordered, count = sorted(strong, key=lambda each: each.doppler_hz), _SECOND_LOOK_SATELLITES
        self._first_look = time_s, ordered[:count] + ordered[count:][-count:]

    def _judge_sense(self, found: list[Detection], time_s: float) -> bool:
        """Compare a second look with the first, and say whether that has changed the repairs."""
        assert self._first_look
        (first_s, first), self._first_look = self._first_look, None
        second = {each.satellite_id: each for each in found}
        pairs = [(each, second[each.satellite_id]) for each in first if each.satellite_id in second]
        sense, before = judge_sense(pairs, time_s - first_s, self._signal), self.repairs
        if sense is None:
            return False
        if sense.is_mirrored:
            self._centre_hz = -self._centre_hz
            self.repairs = replace(self.repairs, inverted=not before.inverted)
        if not math.isclose(sense.tuning_error_hz, before.tuning_error_hz, abs_tol=500):
            self.repairs = replace(self.repairs, tuning_error_hz=sense.tuning_error_hz)
        return self.repairs != before

    def _from_first_sample(self, found: Detection) -> Detection:
        """Repaired samples start later than those given, by the longest offset."""
        signal = self._signal
        late_s = self.repairs.longest_offset / self._acquisition.rate_hz
        chips = late_s * signal.chip_rate_hz * (1 + found.doppler_hz / signal.carrier_hz)
        periods, phase_chips = divmod(found.code_phase_chips + chips, signal.code_chips)
        overlay_phase = found.overlay_phase
        if signal.tracked.secondary_code:
            overlay_phase = (overlay_phase - int(periods)) % signal.pattern_periods
        return replace(found, code_phase_chips=phase_chips, overlay_phase=overlay_phase)

    def _samples(self, has_sweep: bool, is_deep: bool) -> int:
        duration_s = FEW_ELEMENTS_DURATION_S if self._lone_element is not None else 0.0
        if (has_sweep or self._doubts_of_offsets) and self._acquisition.elements > 1:
            duration_s = _ALIGNING_S
        if is_deep:
            duration_s = max(duration_s, self._deep_s)
        return max(self._acquisition.samples, math.ceil(duration_s * self._acquisition.rate_hz))

    def _tell_of_repairs(self, before: Repairs) -> None:
        now = self.repairs
        if now.sample_offsets != before.sample_offsets and now.sample_offsets:
            offsets = ", ".join(map(str, now.sample_offsets))
            _log.warning("the channels are ahead by %s samples, and are put in step", offsets)
        if now.inverted and not before.inverted:
            _log.warning("the spectrum is inverted, as when Q has the other sign; that is undone")
        if now.tuning_error_hz and not before.tuning_error_hz:
            _log.warning("the tuning is %.0f Hz off; that is allowed for", now.tuning_error_hz)
        if now.one_antenna and not before.one_antenna:
            _log.warning("the channels share their noise, as behind a splitter, and null nothing")


def _is_sweep(search: Search) -> bool:
    return search.near_hz is None and search.steering is None


def _is_little(satellites: Sequence[Known]) -> bool:
    return len(satellites) < _ENOUGH or median(s.cn0_dbhz for s in satellites) < _WEAK_DBHZ


def _share_noise(found: list[Detection], survey: Survey) -> bool:
    """Whether most satellites come the way that the strongest noise does."""
    if survey.nulling.coherence().max() < _SHARED_COHERENCE:
        return False
    strongest = np.linalg.eigh(survey.nulling.covariance)[1][:, -1]
    shares = [abs(np.vdot(strongest, each.steering)) ** 2 / len(strongest) for each in found]
    return median(shares) > _ALIKE
