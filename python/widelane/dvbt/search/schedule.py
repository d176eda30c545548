"""Decides what to try next and where in the stream, and which of several channels to take."""

import math
from collections.abc import Generator
from dataclasses import dataclass

from widelane.dvbt.search.stretch import Guess, Reader
from widelane.dvbt.search.survey import FILLED, SURVEY_SAMPLES, Band, Survey, overlap
from widelane.dvbt.standard.events import OtherChannel
from widelane.dvbt.symbols.front import Tuning

_LONGEST_HOP = 6  # times the stretch that one look reads
_MOST_FOLLOWED_BACK = 14e6  # samples, which bounds the memory that a search holds
_LEAST_SAMPLES = 10_000  # five of the shortest symbols
_SURVEY_EVERY_S = 0.25
_MOST_FAILURES = 16  # bands in a row that turn out to be something else
_MOST_RETRIES = 4
_FAINT, _FAINT_FAILURE = 0.01, 8  # 20 dB under a channel that is found, each counts as this many
_REST_OVER_READ = 4
_PATIENCE_S = 2.0  # a channel that fades is waited for this long before a neighbour is taken


@dataclass(frozen=True)
class Lock:
    """A signal found in `band` where `tuning` starts, which may go back as far as `since`."""

    tuning: Tuning
    band: Band
    since: float
    others: tuple[OtherChannel, ...]

    def continues(self, earlier: "Lock") -> bool:
        """Whether it looks like the same transmission."""
        ours, theirs = (
            (each.bandwidth_hz, each.mode, each.guard) for each in (self.tuning, earlier.tuning)
        )
        return ours == theirs and _overlaps(self.band, [earlier.band])


@dataclass(eq=False)
class _Look:
    """The next try of one `guess`, or without one the next survey of the spectrum."""

    guess: Guess | None
    since: float
    start: float
    length: float  # the samples that it reads
    longest_hop: float = _LONGEST_HOP
    hop: float = 1
    rest: float = 0  # samples to pass over besides

    def postpone(self) -> None:
        later = self.start + self.hop * self.length + self.rest
        self.since, self.start = max(self.start, later - _MOST_FOLLOWED_BACK), later
        self.hop = min(2 * self.hop, self.longest_hop)


class Search:
    """From `start` on it surveys the spectrum, and tries the usual widths where the radio is tuned.

    The latter need no edges to be visible. After the loss of `previous`, that is tried first.
    """

    def __init__(self, reader: Reader, start: float, previous: Lock | None = None) -> None:
        self._reader, self._previous, scope = reader, previous, reader.scope
        self._patient_until = start + _PATIENCE_S * scope.rate_hz
        self.nothing_since: float | None = None  # once a look has failed
        longest_hop = max(_SURVEY_EVERY_S * scope.rate_hz / SURVEY_SAMPLES, _LONGEST_HOP)
        self._survey = _Look(None, start, start, SURVEY_SAMPLES, longest_hop)
        self._looks = [self._survey]
        for width_hz in scope.usual_hz:
            band = Band(scope.offset_hz or 0.0, width_hz)
            if scope.modes(width_hz, blind=True):
                guess = reader.guess(band, blind=True)
                self._looks.append(_Look(guess, start, start, max(guess.length, SURVEY_SAMPLES)))
        self._resume: _Look | None = None
        if previous:
            for look in self._looks:
                look.postpone()
            guess = reader.guess(previous.band)
            self._resume = _Look(guess, start, start, guess.length)
            self._looks.insert(0, self._resume)

    @property
    def oldest(self) -> int:
        """The first sample that may still be wanted."""
        # A try reads a little before its start, where the longest of them needs this much.
        margin = 2 * self._reader.guess(Band(0, self._reader.scope.narrowest_hz)).size
        return math.floor(min((look.since for look in self._looks), default=0) - margin)

    def steps(self) -> Generator[int, None, Lock | None]:
        """Yields the sample that must have arrived before it goes on, unless the stream ends."""
        while self._looks:
            look = min(self._looks, key=lambda each: each.start + each.length)
            end = math.ceil(look.start + look.length)
            yield end
            is_last = self._reader.end < end
            if is_last:
                look.start = self._start_of(look.since, look.start, (look.guess or look).length)
            is_empty = self._reader.end - look.start < _LEAST_SAMPLES
            if not is_empty and (lock := (yield from self._try(look))):
                return lock
            if is_last:
                self._looks.remove(look)
            else:
                if self.nothing_since is None:
                    self.nothing_since = look.start
                look.postpone()
        return None

    def _start_of(self, since: float, start: float, length: float) -> float:
        """Earlier than planned, if the stream has ended too soon for that many samples."""
        return max(since, min(start, self._reader.end - length))

    def _try(self, look: _Look) -> Generator[int, None, Lock | None]:
        found = []
        if look.guess:
            tuning = self._reader.acquire(look.guess, look.start)
            if not tuning:
                return None
            if self._previous and look is self._resume:
                return Lock(tuning, self._band(tuning), look.since, self._previous.others)
            found.append(tuning)
        return (yield from self._census(look, found))

    def _census(self, look: _Look, found: list[Tuning]) -> Generator[int, None, Lock | None]:
        """Adds the spectrum's other channels to those `found`, and takes the best."""
        reader, shunned = self._reader, self._shunned(look)
        start = look.start
        if reader.grows_louder(start):
            yield math.ceil(start + 2 * SURVEY_SAMPLES)
            start = self._start_of(start, start + SURVEY_SAMPLES, SURVEY_SAMPLES)
        survey = self._survey_without([*shunned, *map(self._band, found)], start)
        failures, read = 0, 0.0
        while failures < _MOST_FAILURES and (band := survey.take()):
            guess = reader.guess(band)
            tuning = yield from self._identify(guess, look.since, start)
            if not (tuning or found) and failures < _MOST_RETRIES:
                # A narrow signal may have come on without making the whole band much louder.
                tuning = yield from self._identify(guess, look.since, start + SURVEY_SAMPLES)
                if tuning:
                    start += SURVEY_SAMPLES
            if tuning and not _overlaps(self._band(tuning), list(map(self._band, found))):
                failures = 0
                found.append(tuning)
                survey.claim(self._band(tuning))
            else:
                strongest = max((survey.power(self._band(each)) for each in found), default=0)
                failures += _FAINT_FAILURE if survey.power(band) < _FAINT * strongest else 1
                read += guess.length
        # A band that is full of other signals is surveyed less often.
        self._survey.rest = _REST_OVER_READ * read

        if found and not any(self._is_whole(self._band(each)) for each in found):
            # What runs over the band's end is a neighbour, whose skirt may hide the tuned channel.
            for blind in [each.guess for each in self._looks if each.guess]:
                if not _overlaps(blind.band, list(map(self._band, found))):
                    yield math.ceil(start + blind.length)
                    first = self._start_of(look.since, start, blind.length)
                    if tuning := reader.acquire(blind, first):
                        found.append(tuning)
        found = [each for each in found if not _overlaps(self._band(each), shunned)]
        powers = [survey.power(self._band(each)) for each in found]
        return self._choose(found, powers, look.since) if found else None

    def _survey_without(self, known: list[Band], start: float) -> Survey:
        survey = self._reader.survey(start)
        for band in known:
            survey.claim(band)
        return survey

    def _identify(
        self, guess: Guess, since: float, start: float
    ) -> Generator[int, None, Tuning | None]:
        yield math.ceil(start + guess.length)
        return self._reader.identify(guess, self._start_of(since, start, guess.length))

    def _choose(self, found: list[Tuning], powers: list[float], since: float) -> Lock:
        """The channel that was lost, or else the strongest of those wholly within the band."""
        bands, previous = list(map(self._band, found)), self._previous

        def merit(index: int) -> tuple[bool, bool, float]:
            is_same = previous is not None and _overlaps(bands[index], [previous.band])
            return is_same, self._is_whole(bands[index]), powers[index]

        best, *rest = sorted(range(len(found)), key=merit, reverse=True)
        others = tuple(
            OtherChannel(
                bands[i].centre_hz, bands[i].width_hz, 10 * math.log10(powers[i] / powers[best])
            )
            for i in rest
        )
        if previous and merit(best)[0] and not others:
            others = previous.others
        return Lock(found[best], bands[best], since, others)

    def _shunned(self, look: _Look) -> list[Band]:
        if not self._previous or look.start >= self._patient_until:
            return []
        return [Band(each.offset_hz, each.bandwidth_hz) for each in self._previous.others]

    def _band(self, tuning: Tuning) -> Band:
        return Band(tuning.centre_hz(self._reader.scope.rate_hz), tuning.bandwidth_hz)

    def _is_whole(self, band: Band) -> bool:
        return 2 * abs(band.centre_hz) + FILLED * band.width_hz <= self._reader.scope.rate_hz


def _overlaps(band: Band, others: list[Band]) -> bool:
    return any(
        overlap(abs(band.centre_hz - each.centre_hz), band.width_hz, each.width_hz)
        for each in others
    )
