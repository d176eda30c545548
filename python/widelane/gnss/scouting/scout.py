"""Acquisition that remembers, and tries harder while it finds too little.

A sweep of the sky is looked over for spoofers. If it falls short, it is followed by the things that
may be wrong: channels out of step, channels that share one antenna, an oscillator far off, and weak
signals. A second look at what was found then tells whether the spectrum is the right way round.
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
from widelane.gnss.acquisition.sweep import find_centre, middle_of
from widelane.gnss.frontend.repairs import Repairs
from widelane.gnss.scouting.array_repair import ALIGNING_S, FEW, ArrayRepair
from widelane.gnss.scouting.followers import Follower, own_part
from widelane.gnss.scouting.sense import judge_sense
from widelane.gnss.scouting.signatures import could_bury
from widelane.gnss.scouting.spoofers import SpooferSearch
from widelane.gnss.scouting.surveyor import Surveyor

_ENOUGH = 6  # satellites; with fewer, or with weak ones, a longer search may find more
_WEAK_DBHZ = 35.0

_FIRST_WIDE_S = 0.01  # the strongest satellite shows in this, under an open sky
_DEEP_S, _DEEP_ARRAY_S = 0.2, 0.1
_DEEP_COHERENT_PERIODS = 4
SECOND_LOOK_AFTER_S = 0.5
_SECOND_LOOK_S = (0.3, 3.0)  # after the first: long enough to show a drift, and not ambiguous
_SECOND_LOOK_SATELLITES = 3  # at each end of the Dopplers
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
    """Makes a receiver's searches with an Acquisition for each signal. The first finds the faults.

    Attributes:
        wants_more: Whether the last sweep found so little that the next will be a long one.
    """

    def __init__(self, acquisition: Acquisition, *others: Acquisition) -> None:
        self.wants_more = False
        self._acquisition, self._signal = acquisition, acquisition.signal
        self._signals = {each.signal.name: each.signal for each in (acquisition, *others)}
        self._surveyor = Surveyor(acquisition)
        self._array, self._spoofers = ArrayRepair(self._surveyor), SpooferSearch(self._surveyor)
        self._followers = [Follower(each, self._surveyor) for each in others]
        self._wide, self._deep = _Backoff(), _Backoff()
        self._first_look: tuple[float, list[Detection]] | None = None  # when, and what it found
        self._false: list[Detection] = []  # the spoofers' signals, in the present look
        self._given_nulls: Sequence[np.ndarray] = ()
        self._deep_s = _DEEP_S if acquisition.elements <= 2 else _DEEP_ARRAY_S
        if self._signal.tracked.secondary_code:  # its changes of sign allow no longer sum
            self._deep_s = 0.0

    @property
    def repairs(self) -> Repairs:
        """What is wrong with the radio. When these change, all satellites are sought again."""
        return self._surveyor.repairs

    def samples(self, searches: Sequence[Search], time_s: float) -> int:
        """How many samples to give look() for some searches. Fewer will do."""
        has_sweep = any(map(_is_sweep, own_part(searches, self._acquisition)))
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
        self,
        rows: Rows,
        searches: Sequence[Search],
        tracked: Sequence[Known],
        time_s: float,
        nulls: Sequence[np.ndarray] | None = None,
    ) -> list[Detection]:
        """Search samples as the radio gave them, from `time_s` on. False signals come first.

        `tracked` are the satellites in lock. `nulls` are the signatures of spoofers, if tracking
        knows them better than the last sweep did.
        """
        before = self.repairs
        found = self._look_for_first(
            rows, own_part(searches, self._acquisition), tracked, time_s, nulls
        )
        # Repairs drop all channels, and what was missed without them may now be found.
        is_afresh = replace(self.repairs, one_antenna=before.one_antenna) != before
        known = [*found, *tracked]
        for follower in self._followers:
            found += follower.look(rows, searches, known, is_afresh=is_afresh)
        return [self._from_first_sample(each) for each in found]

    def _look_for_first(
        self,
        rows: Rows,
        searches: Sequence[Search],
        tracked: Sequence[Known],
        time_s: float,
        nulls: Sequence[np.ndarray] | None,
    ) -> list[Detection]:
        surveyor, before = self._surveyor, self.repairs
        surveyor.take(rows)
        surveyor.nulls = surveyor.nulls if nulls is None else nulls
        self._false, self._given_nulls = [], nulls or ()
        sweep = next(filter(_is_sweep, searches), None)
        for_twins = next((each for each in searches if each.seeks_twins), None)
        found: list[Detection] = []
        again: list[Detection] = []
        if sweep or for_twins:
            found, again = self._sweep_sky(sweep, for_twins or Search([]), tracked, time_s)
        if sweep:
            found = self._search_deeply(sweep, found, tracked, time_s, len(rows[0]))
        found += self._search_narrowly(searches, found, tracked)

        if self.repairs.sample_offsets != before.sample_offsets:
            self._first_look = None
        is_second_look = bool(self.second_look(time_s))
        if is_second_look and self._judge_sense(found, time_s):
            found, again = self._sweep_sky(surveyor.everything, Search([]), (), time_s)
        if is_second_look and self._array.doubts:
            found = self._array.align_by_satellites(found)
        if self._array.doubts or (sweep and len(found) > len(tracked) and not is_second_look):
            self._note_first_look(found, time_s)
        self._tell_of_repairs(before)
        surveyor.take([])
        again = again if self.repairs == before else []
        return [*self._false, *found, *again]

    def _sweep_sky(
        self, search: Search | None, for_twins: Search, tracked: Sequence[Known], time_s: float
    ) -> tuple[list[Detection], list[Detection]]:
        """What the two searches find, once the radio is repaired and the spoofers are nulled."""
        surveyor = self._surveyor
        surveyor.nulls = ()
        if tracked:
            surveyor.centre_hz = middle_of([each.doppler_hz for each in tracked])
        elif search:
            surveyor.use_lone_element(None)
        may_repair, search = search is not None, search or Search([])
        if may_repair and self._array.align_by_jammer(is_needed=False):
            search, for_twins, tracked = surveyor.everything, Search([]), ()
        found = surveyor.sweep(search, tracked)
        is_empty = may_repair and not (found or tracked)
        if is_empty and self._wide.is_due(time_s) and self._widen(time_s):
            found = surveyor.sweep(search, tracked)
        again = surveyor.sweep(for_twins, tracked)
        self._false = self._spoofers.null([*found, *again])
        surveyor.nulls = surveyor.nulls or self._given_nulls

        may_repair &= self._acquisition.elements > 1 and len(tracked) < FEW
        if may_repair and not surveyor.nulls:
            offsets = self.repairs.sample_offsets
            found = self._array.repair(search, tracked, found)
            if self.repairs.sample_offsets != offsets:
                search, for_twins, tracked = surveyor.everything, Search([]), ()
                self._false = self._spoofers.null(found)
        if surveyor.nulls:
            found = self._spoofers.without(surveyor.sweep(search, tracked), self._false)
            again = self._spoofers.without(surveyor.sweep(for_twins, tracked), self._false)
        elif len(tracked) < FEW:
            is_suspect = could_bury([each.cn0_dbhz for each in found], self._signal)
            found = self._spoofers.unbury(found, is_suspect=is_suspect)
        else:
            again = self._spoofers.unbury(again, is_suspect=for_twins.is_suspect)
        return found, again

    def _search_deeply(
        self,
        search: Search,
        found: list[Detection],
        tracked: Sequence[Known],
        time_s: float,
        samples: int,
    ) -> list[Detection]:
        """Add weak satellites to a sweep's. This is costly, so it keeps to the usual Dopplers."""
        known = [*found, *tracked]
        has_long_look = samples > self._samples(True, False) + self.repairs.longest_offset
        if _is_little(known) and has_long_look and self.wants_more and self._deep_s:
            self._deep.note_try(time_s)
            rest = set(search.satellites) - {each.satellite_id for each in found}
            deep = Search(sorted(rest), coherent_periods=_DEEP_COHERENT_PERIODS)
            weak = self._spoofers.without(self._surveyor.sweep(deep, (), self._deep_s), self._false)
            found = found + self._acquisition.without_ghosts(weak, known)
        self.wants_more = _is_little([*found, *tracked])
        if found:
            self._surveyor.centre_hz = middle_of([each.doppler_hz for each in (*found, *tracked)])
        return found

    def _search_narrowly(
        self, searches: Sequence[Search], found: list[Detection], tracked: Sequence[Known]
    ) -> list[Detection]:
        """Make those of the searches that are near a Doppler or in a beam, for what is missing."""
        have = {each.satellite_id for each in found}
        narrow = [each for each in searches if not (_is_sweep(each) or each.seeks_twins)]
        narrow = [each for each in narrow if not have.issuperset(each.satellites)]
        survey = self._surveyor.survey() if narrow else None
        if survey is None:
            return []
        narrow = [self._surveyor.aimed(each, survey) for each in narrow]
        more = self._spoofers.without(self._acquisition.search_survey(survey, narrow), self._false)
        return self._acquisition.without_ghosts(more, [*found, *tracked])

    def _widen(self, time_s: float) -> bool:
        """Seek the oscillator's error, and say whether it was found."""
        duration_s = FEW_ELEMENTS_DURATION_S if self._wide.tries else _FIRST_WIDE_S
        self._wide.note_try(time_s)
        survey = self._surveyor.survey(duration_s)
        if survey is None:
            return False
        # One element is quicker, and does not need the channels in step. Jammers need the nulls.
        nulling = survey.nulling
        searches = [
            replace(self._surveyor.everything, steering=nulling.alone(nulling.live_elements[0]))
        ]
        if len(nulling.combiner) < nulling.live:
            searches.insert(0, self._surveyor.everything)
        for search in searches:
            if (centre_hz := find_centre(self._acquisition, survey, search)) is not None:
                self._surveyor.centre_hz = centre_hz
                return True
        return False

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
        pairs = [pair for pair in pairs if not any(each.twins for each in pair)]
        sense, before = judge_sense(pairs, time_s - first_s, self._signal), self.repairs
        if sense is None:
            return False
        if sense.is_mirrored:
            self._surveyor.centre_hz = -self._surveyor.centre_hz
            self._surveyor.repairs = replace(self.repairs, inverted=not before.inverted)
        if not math.isclose(sense.tuning_error_hz, before.tuning_error_hz, abs_tol=500):
            self._surveyor.repairs = replace(self.repairs, tuning_error_hz=sense.tuning_error_hz)
        return self.repairs != before

    def _from_first_sample(self, found: Detection) -> Detection:
        """Repaired samples start later than those given, by the longest offset."""
        signal = self._signals[found.signal]
        late_s = self.repairs.longest_offset / self._acquisition.rate_hz
        chips = late_s * signal.chip_rate_hz * (1 + found.doppler_hz / signal.carrier_hz)
        periods, phase_chips = divmod(found.code_phase_chips + chips, signal.code_chips)
        overlay_phase = found.overlay_phase
        if signal.tracked.secondary_code and overlay_phase is not None:
            overlay_phase = (overlay_phase - int(periods)) % signal.pattern_periods
        twins = tuple(map(self._from_first_sample, found.twins))
        return replace(
            found, code_phase_chips=phase_chips, overlay_phase=overlay_phase, twins=twins
        )

    def _samples(self, has_sweep: bool, is_deep: bool) -> int:
        duration_s = FEW_ELEMENTS_DURATION_S if self._surveyor.lone_element is not None else 0.0
        if (has_sweep or self._array.doubts) and self._acquisition.elements > 1:
            duration_s = ALIGNING_S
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
    return search.near_hz is None and search.steering is None and not search.seeks_twins


def _is_little(satellites: Sequence[Known]) -> bool:
    return len(satellites) < _ENOUGH or median(s.cn0_dbhz for s in satellites) < _WEAK_DBHZ
