"""Decides which channels to give up, and what to search for next."""

import math
from collections.abc import Callable
from typing import NamedTuple

from widelane.gnss.acquisition.detection import Search
from widelane.gnss.scouting.rota import Rota
from widelane.gnss.signals.catalogue import SignalSet
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.tracking.satellite import Satellite

# Channels are looked at every half second.
_COAST_S = 2.0  # out of lock for this long, a channel is given up
_AIDED_COAST_S = 30.0  # unless navigation keeps it on its signal
_PULL_IN_S = 0.9  # one that has never locked is given up at the second look
DOUBT_S = 0.1  # the span of the kernel's lock test

_REMEMBER_S = 60.0  # a satellite's Doppler changes by under 1 Hz a second, so it stays in its bin
_SWEEP_S = 30.0
_FIRST_RETRY_S = 1.0
_LONGEST_RETRY_S = 4.0
# Searches for twins that a change of the interference asks for, while it keeps changing.
_FIRST_TWINS_S, _LONGEST_TWINS_S = 0.5, 8.0
ENOUGH_SATELLITES = 5  # for a fix, and one to check it


def has_ever_locked(satellite: Satellite) -> bool:
    return satellite.unlocked_s < satellite.tracked_s


def is_lost(satellite: Satellite, *, is_aided: bool = False) -> bool:
    """Whether its channel should be given up."""
    if not has_ever_locked(satellite):
        return satellite.unlocked_s >= _PULL_IN_S
    return satellite.unlocked_s >= (_AIDED_COAST_S if is_aided else _COAST_S)


def is_coasting(satellite: Satellite) -> bool:
    """Whether to seek it already, as its signal may have moved rather than faded."""
    return has_ever_locked(satellite) and satellite.unlocked_s >= DOUBT_S


class _LastLock(NamedTuple):
    time_s: float
    doppler_hz: float


class Outlook(NamedTuple):
    """What a fix and the orbits tell of satellites before they are found."""

    dopplers_hz: dict[SatelliteId, float]  # of those in view
    hidden: set[SatelliteId]  # below the horizon


class SearchPlan:
    """A lost satellite is sought often, near its last Doppler, which is cheap.

    The whole sky is swept every 30 s, and sooner while there are too few satellites. Each sweep
    looks for twins of the tracked satellites too. That is for a band's first signal. The others go
    by a Rota, and where a fix tells their Dopplers, they are sought only there.
    """

    def __init__(self, signals: SignalSet, *, is_live: bool) -> None:
        self._all, self._first = list(signals.senders), set(signals.first.satellites)
        self._rota = Rota(signals.signals[1:], is_live=is_live)
        self._last_locks: dict[SatelliteId, _LastLock] = {}
        self._swept_s = -_SWEEP_S
        self._retry_s = _FIRST_RETRY_S / 2  # the first sweep doubles it
        self._twins_s, self._twins_wait_s = -math.inf, _FIRST_TWINS_S

    def sweep_soon(self, *, everything: bool = False) -> None:
        """`everything` includes all of the further signals."""
        self._swept_s = -_SWEEP_S
        if everything:
            self._rota.hurry()

    def repeat(self, searches: list[Search]) -> None:
        """Be told that some searches could not be made."""
        if searches[0].near_hz is None:
            self.sweep_soon(everything=not self._last_locks)

    def due(
        self,
        time_s: float,
        tracked: list[Satellite],
        foresee: Callable[[], Outlook],
        *,
        has_changed: bool,
        is_led: bool,
    ) -> list[Search]:
        """The searches to make now, given the channels that are being kept.

        `has_changed` says that a new transmitter may have come on since the last search for twins.
        With `is_led`, another band hands the satellites over, and only twins are sought.
        """
        locked = [each for each in tracked if each.locked]
        for each in locked:
            self._last_locks[each.satellite_id] = _LastLock(time_s, each.doppler_hz)
        held = {each.satellite_id for each in tracked if not is_coasting(each)}
        missing = [satellite for satellite in self._all if satellite not in held]
        for_twins = (
            [Search([each.satellite_id for each in locked], seeks_twins=True)] if locked else []
        )

        if len(locked) < ENOUGH_SATELLITES:
            sweep_interval_s = self._retry_s
        else:
            sweep_interval_s, self._retry_s = _SWEEP_S, _FIRST_RETRY_S
        is_sweeping = time_s - self._swept_s >= sweep_interval_s
        if is_sweeping:
            self._swept_s = time_s
            self._retry_s = min(2 * self._retry_s, _LONGEST_RETRY_S)
        searches = (
            for_twins if is_sweeping or (has_changed and self._may_seek_twins(time_s)) else []
        )
        if is_led:
            return searches
        in_turn = self._rota.due(is_sweeping=is_sweeping)
        if is_sweeping or in_turn:
            searches = self._further(missing, in_turn, foresee) + searches
        if is_sweeping and (of_first := [each for each in missing if each in self._first]):
            return [Search(of_first), *searches]
        for satellite in missing:
            last = self._last_locks.get(satellite)
            if last and time_s - last.time_s < _REMEMBER_S:
                searches.append(Search([satellite], near_hz=last.doppler_hz))
        return searches

    def _further(
        self, missing: list[SatelliteId], in_turn: list[SatelliteId], foresee: Callable[[], Outlook]
    ) -> list[Search]:
        """The searches for the further signals."""
        wanted = [each for each in missing if each not in self._first]
        if not wanted:
            return []
        dopplers_hz, hidden = foresee()
        unknown = sorted(set(wanted).intersection(in_turn) - dopplers_hz.keys() - hidden)
        guided = [
            Search([each], near_hz=dopplers_hz[each]) for each in wanted if each in dopplers_hz
        ]
        return [Search(unknown), *guided] if unknown else guided

    def _may_seek_twins(self, time_s: float) -> bool:
        since_s = time_s - self._twins_s
        if since_s < self._twins_wait_s:
            return False
        is_fresh = since_s > 2 * self._twins_wait_s
        self._twins_s = time_s
        self._twins_wait_s = (
            _FIRST_TWINS_S if is_fresh else min(2 * self._twins_wait_s, _LONGEST_TWINS_S)
        )
        return True
