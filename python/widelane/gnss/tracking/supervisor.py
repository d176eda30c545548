"""Decides which channels to give up, and what to search for next."""

import math
from typing import NamedTuple

from widelane.gnss.acquisition.detection import Search
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.signals.signal import Signal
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
_ENOUGH_SATELLITES = 5  # for a fix, and one to check it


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


class SearchPlan:
    """A lost satellite is sought often, near its last Doppler, which is cheap.

    The whole sky is swept every 30 s, and sooner while there are too few satellites. Each sweep
    looks for twins of the tracked satellites too.
    """

    def __init__(self, signal: Signal) -> None:
        self._all = [signal.satellite_id(prn) for prn in signal.prns]
        self._last_locks: dict[SatelliteId, _LastLock] = {}
        self._swept_s = -_SWEEP_S
        self._retry_s = _FIRST_RETRY_S / 2  # the first sweep doubles it
        self._twins_s, self._twins_wait_s = -math.inf, _FIRST_TWINS_S

    def sweep_soon(self) -> None:
        self._swept_s = -_SWEEP_S

    def due(self, time_s: float, tracked: list[Satellite], *, has_changed: bool) -> list[Search]:
        """The searches to make now, given the channels that are being kept.

        `has_changed` says that a new transmitter may have come on since the last search for twins.
        """
        locked = [each for each in tracked if each.locked]
        for each in locked:
            self._last_locks[each.satellite_id] = _LastLock(time_s, each.doppler_hz)
        held = {each.satellite_id for each in tracked if not is_coasting(each)}
        missing = [satellite for satellite in self._all if satellite not in held]
        for_twins = (
            [Search([each.satellite_id for each in locked], seeks_twins=True)] if locked else []
        )

        if len(locked) < _ENOUGH_SATELLITES:
            sweep_interval_s = self._retry_s
        else:
            sweep_interval_s, self._retry_s = _SWEEP_S, _FIRST_RETRY_S
        if missing and time_s - self._swept_s >= sweep_interval_s:
            self._swept_s = time_s
            self._retry_s = min(2 * self._retry_s, _LONGEST_RETRY_S)
            return [Search(missing), *for_twins]

        searches = for_twins if has_changed and self._may_seek_twins(time_s) else []
        for satellite in missing:
            last = self._last_locks.get(satellite)
            if last and time_s - last.time_s < _REMEMBER_S:
                searches.append(Search([satellite], near_hz=last.doppler_hz))
        return searches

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
