"""Decides what to try next and where in the stream, and which of several channels to take.

The search is written as generators. Each yields the number of samples that must have arrived
before it goes on, and so it decides the same however the input is cut up.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass

from widelane.dvbt.search.prober import Candidate, Prober
from widelane.dvbt.search.scope import Band
from widelane.dvbt.search.survey import SURVEY_SAMPLES, Survey
from widelane.dvbt.standard.events import OtherChannel
from widelane.dvbt.symbols.tuning import Tuning

# After each failure an attempt hops twice as far, which bounds the cost of an empty band.
_LONGEST_HOP = 6  # times the stretch that it reads
_SURVEY_EVERY_S = 0.25  # a survey may hop this far, if that is further
_MOST_FOLLOWED_BACK = 14e6  # samples, which bounds the memory that a search holds
_LEAST_SAMPLES = 10_000  # five of the shortest symbols

# A survey is given up after this many bands in a row have turned out to be something else. A band
# that is 20 dB under a channel already found counts as several, being likely its skirt.
_MOST_FAILURES = 16
_FAINT_POWER = 0.01
_FAINT_FAILURES = 8
_RETRIED_BANDS = 4  # the likeliest get a second try, a little later
# The next survey then waits this many times the samples that were read in vain.
_PAUSE_OVER_WASTED = 4
_PATIENCE_S = 2.0  # a channel that fades is waited for this long before a neighbour is taken


@dataclass(frozen=True, kw_only=True)
class Lock:
    """A signal that has been found.

    Attributes:
        tuning: It starts where the signal was found.
        band: Where the channel lies.
        earliest: The signal may go back as far as this sample, which is still held.
        others: The other channels that were found.
    """

    tuning: Tuning
    band: Band
    earliest: float
    others: tuple[OtherChannel, ...]

    def continues(self, earlier: "Lock") -> bool:
        """Whether it looks like the same transmission."""
        ours, theirs = self.tuning, earlier.tuning
        return (
            ours.bandwidth_hz == theirs.bandwidth_hz
            and (ours.mode, ours.guard) == (theirs.mode, theirs.guard)
            and self.band.overlaps_any([earlier.band])
        )


@dataclass(eq=False, kw_only=True)
class _Attempt:
    """Something that is tried again and again along the stream.

    Attributes:
        candidate: The channel to try, or None for a survey of the spectrum.
        start: The sample at which it is next tried.
        earliest: The sample back to which a signal that it finds is followed.
        length: The samples that it waits for.
        hop: The distance to the try after the next, in lengths.
        longest_hop: The most that `hop` grows to.
        pause: Samples to pass over besides.
    """

    candidate: Candidate | None
    start: float
    earliest: float
    length: float
    hop: float = 1
    longest_hop: float = _LONGEST_HOP
    pause: float = 0

    @property
    def end(self) -> float:
        return self.start + self.length

    def postpone(self) -> None:
        """Move on after a failure. A signal may begin anywhere in the samples that are passed."""
        later = self.start + self.hop * self.length + self.pause
        self.earliest = max(self.start, later - _MOST_FOLLOWED_BACK)
        self.start = later
        self.hop = min(2 * self.hop, self.longest_hop)


class Search:
    """Surveys the spectrum, and also tries the usual widths where the radio is tuned.

    Those blind tries find a channel whose edges cannot be seen.

    Args:
        prober: It does the work.
        start: The first sample to search.
        previous: A signal that has just been lost. It is tried first, and preferred.

    Attributes:
        first_failure: The sample at which an attempt first found nothing, or None.
    """

    def __init__(self, prober: Prober, start: float, previous: Lock | None = None) -> None:
        self._prober, self._scope, self._previous = prober, prober.scope, previous
        rate_hz = self._scope.rate_hz
        self._patient_until = start + _PATIENCE_S * rate_hz
        self.first_failure: float | None = None

        def attempt(candidate: Candidate | None, length: float) -> _Attempt:
            return _Attempt(candidate=candidate, start=start, earliest=start, length=length)

        self._surveying = attempt(None, SURVEY_SAMPLES)
        self._surveying.longest_hop = max(_SURVEY_EVERY_S * rate_hz / SURVEY_SAMPLES, _LONGEST_HOP)
        self._attempts = [self._surveying]
        for width_hz in self._scope.usual_hz:
            if self._scope.modes(width_hz, blind=True):
                blind = prober.candidate(Band(self._scope.offset_hz or 0.0, width_hz), blind=True)
                self._attempts.append(attempt(blind, max(blind.length, SURVEY_SAMPLES)))
        self._resuming: _Attempt | None = None
        if previous:
            for each in self._attempts:
                each.postpone()
            lost = prober.candidate(previous.band)
            self._resuming = attempt(lost, lost.length)
            self._attempts.insert(0, self._resuming)

    @property
    def oldest(self) -> int:
        """The first sample that may still be wanted."""
        # A try reads a little before its start, and that of the narrowest channel reads the most.
        margin = 2 * self._prober.candidate(Band(0, self._scope.narrowest_hz)).fft_samples
        return math.floor(min((each.earliest for each in self._attempts), default=0) - margin)

    def steps(self) -> Generator[int, None, Lock | None]:
        """Search until a signal is found, or until the stream ends.

        Going on before the samples that it asked for have arrived tells it that the stream ended.
        """
        while self._attempts:
            attempt = min(self._attempts, key=lambda each: each.end)
            needed = math.ceil(attempt.end)
            yield needed
            stream_has_ended = self._prober.end < needed
            if stream_has_ended:
                length = attempt.candidate.length if attempt.candidate else attempt.length
                attempt.start = self._fitted_start(attempt.start, length, attempt.earliest)
            if self._prober.end - attempt.start >= _LEAST_SAMPLES:
                lock = yield from self._run(attempt)
                if lock:
                    return lock
            if stream_has_ended:
                self._attempts.remove(attempt)
            else:
                if self.first_failure is None:
                    self.first_failure = attempt.start
                attempt.postpone()
        return None

    def _fitted_start(self, start: float, length: float, earliest: float) -> float:
        """`start`, or earlier if the stream has ended too soon for `length` samples from there."""
        return max(earliest, min(start, self._prober.end - length))

    def _run(self, attempt: _Attempt) -> Generator[int, None, Lock | None]:
        """Make one attempt. Unless it finds the lost signal again, all the spectrum is surveyed."""
        found = []
        if attempt.candidate:
            tuning = self._prober.try_exact_width(attempt.candidate, attempt.start)
            if not tuning:
                return None
            if self._previous and attempt is self._resuming:
                return Lock(
                    tuning=tuning,
                    band=self._band(tuning),
                    earliest=attempt.earliest,
                    others=self._previous.others,
                )
            found.append(tuning)

        start = yield from self._after_any_onset(attempt.start)
        survey = self._prober.survey(start)
        avoided = self._neighbours_to_avoid(attempt)
        for band in avoided + self._bands(found):
            survey.exclude(band)
        start = yield from self._add_surveyed(found, survey, start, attempt.earliest)
        if found and not any(map(self._scope.holds_whole, self._bands(found))):
            # What runs over the band's end is a neighbour, whose skirt may hide the tuned channel.
            yield from self._add_blind(found, start, attempt.earliest)
        found = [each for each in found if not self._band(each).overlaps_any(avoided)]
        return self._choose(found, survey, attempt.earliest) if found else None

    def _after_any_onset(self, start: float) -> Generator[int, None, float]:
        """Where to survey: at `start`, or after that stretch if something comes on during it."""
        if not self._prober.grows_louder(start):
            return start
        yield math.ceil(start + 2 * SURVEY_SAMPLES)
        return self._fitted_start(start + SURVEY_SAMPLES, SURVEY_SAMPLES, earliest=start)

    def _add_surveyed(
        self, found: list[Tuning], survey: Survey, start: float, earliest: float
    ) -> Generator[int, None, float]:
        """Add the survey's channels to `found`. Returns `start`, or later if they began later."""
        failures, wasted_samples = 0, 0.0
        while failures < _MOST_FAILURES and (band := survey.take()):
            candidate = self._prober.candidate(band)
            tuning = yield from self._try_rough_width(candidate, start, earliest)
            if not tuning and not found and failures < _RETRIED_BANDS:
                # A narrow signal may have come on without making the whole band much louder.
                later = start + SURVEY_SAMPLES
                tuning = yield from self._try_rough_width(candidate, later, earliest)
                if tuning:
                    start = later
            if tuning and not self._band(tuning).overlaps_any(self._bands(found)):
                failures = 0
                found.append(tuning)
                survey.exclude(self._band(tuning))
            else:
                strongest = max(map(survey.power, self._bands(found)), default=0)
                is_faint = survey.power(band) < _FAINT_POWER * strongest
                failures += _FAINT_FAILURES if is_faint else 1
                wasted_samples += candidate.length
        # A band that is full of other signals is surveyed less often.
        self._surveying.pause = _PAUSE_OVER_WASTED * wasted_samples
        return start

    def _try_rough_width(
        self, candidate: Candidate, start: float, earliest: float
    ) -> Generator[int, None, Tuning | None]:
        yield math.ceil(start + candidate.length)
        start = self._fitted_start(start, candidate.length, earliest)
        return self._prober.try_rough_width(candidate, start)

    def _add_blind(
        self, found: list[Tuning], start: float, earliest: float
    ) -> Generator[int, None, None]:
        """Add to `found` the channels of the other attempts, without waiting for their turn."""
        for candidate in [each.candidate for each in self._attempts if each.candidate]:
            if candidate.band.overlaps_any(self._bands(found)):
                continue
            yield math.ceil(start + candidate.length)
            fitted = self._fitted_start(start, candidate.length, earliest)
            if tuning := self._prober.try_exact_width(candidate, fitted):
                found.append(tuning)

    def _choose(self, found: list[Tuning], survey: Survey, earliest: float) -> Lock:
        """Take the channel that was lost, or else the strongest of those wholly within the band."""
        bands = self._bands(found)
        powers = [survey.power(band) for band in bands]
        lost = [self._previous.band] if self._previous else []

        def merit(index: int) -> tuple[bool, bool, float]:
            band = bands[index]
            return band.overlaps_any(lost), self._scope.holds_whole(band), powers[index]

        best, *rest = sorted(range(len(found)), key=merit, reverse=True)
        others = tuple(
            OtherChannel(
                offset_hz=bands[index].centre_hz,
                bandwidth_hz=bands[index].width_hz,
                level_db=10 * math.log10(powers[index] / powers[best]),
            )
            for index in rest
        )
        if not others and self._previous and bands[best].overlaps_any(lost):
            others = self._previous.others  # they were avoided, and so were not found again
        return Lock(tuning=found[best], band=bands[best], earliest=earliest, others=others)

    def _neighbours_to_avoid(self, attempt: _Attempt) -> list[Band]:
        """The lost channel's neighbours, for as long as it is being waited for."""
        if not self._previous or attempt.start >= self._patient_until:
            return []
        return [Band(each.offset_hz, each.bandwidth_hz) for each in self._previous.others]

    def _band(self, tuning: Tuning) -> Band:
        return Band(tuning.centre_hz(self._scope.rate_hz), tuning.bandwidth_hz)

    def _bands(self, tunings: list[Tuning]) -> list[Band]:
        return [self._band(each) for each in tunings]
