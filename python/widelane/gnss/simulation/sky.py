"""The satellites that the simulator shows: where they are, and what they send."""

from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from widelane.errors import InputError
from widelane.gnss.orbits.atmosphere import Ionosphere
from widelane.gnss.orbits.earth import Position
from widelane.gnss.orbits.ephemeris import Ephemeris, Orbits, best_ephemerides, for_signal
from widelane.gnss.orbits.navigation_file import NavigationFile
from widelane.gnss.orbits.paths import Paths, trace_paths
from widelane.gnss.orbits.time import gps_seconds, leap_seconds
from widelane.gnss.signals.signal import Signal
from widelane.gnss.simulation.constellation import at_epoch, built_in, look_angles
from widelane.gnss.simulation.senders import SENDERS, Content

_ISSUE_S = 7200  # new ephemerides are sent from each even hour
_BLEND_S = 60.0
_TYPICAL_IONOSPHERE = Ionosphere((1.2e-8, 1.5e-8, -6e-8, -6e-8), (9.8e4, 6.6e4, -1.3e5, -3.3e5))


class _Issue(NamedTuple):
    ephemerides: list[Ephemeris]
    orbits: Orbits


class Sky:
    """The truth is exactly what is broadcast: orbits, clocks and ionosphere, to the last bit.

    After a change of ephemerides it glides from the old to the new in a minute. `ephemerides` are
    of the satellites in view at the start. Those that may rise later follow them in `prns`, unless
    a `count` is given.
    """

    def __init__(
        self,
        where: Position,
        start: datetime,
        navigation: NavigationFile | None,
        count: int | None,
        horizon_deg: float,
        rng: np.random.Generator,
        signal: Signal,
    ) -> None:
        self._where, self._signal, self._navigation = where, signal, navigation
        self._sender = SENDERS[signal.message]
        self._leap_s = leap_seconds(start)
        gps_s = gps_seconds(start)
        if navigation is None:
            known = built_in(where, gps_s, count or 12, rng)[:count]
        else:
            known = [for_signal(e, signal) for e in best_ephemerides(navigation.ephemerides, gps_s)]
        elevation = np.degrees(look_angles(known, where, gps_s)[1])
        seen = sorted(np.argsort(-elevation)[: np.count_nonzero(elevation > horizon_deg)][:count])
        if not seen:
            raise InputError(
                f"{'the navigation file' if navigation else 'the sky'} has no satellite in view at "
                f"{start:%Y-%m-%dT%H:%M:%S}: choose a time that it covers, or a lower horizon"
            )
        self._originals = [known[index] for index in seen]
        if count is None:
            self._originals += self._others(known)
        self.prns = [ephemeris.prn for ephemeris in self._originals]
        self.ionosphere = (navigation and navigation.ionosphere) or _TYPICAL_IONOSPHERE
        self._start_s, self._first_issue = gps_s, int(gps_s // _ISSUE_S)
        self._issue = lru_cache(3)(self._make_issue)
        self.ephemerides = self._issue(self._first_issue).ephemerides[: len(seen)]
        self._signs = lru_cache(4 * len(self.prns))(self._frame_signs)

    def _others(self, known: list[Ephemeris]) -> list[Ephemeris]:
        """A receiver's own navigation file has a satellite only from when it rose."""
        others = {e.prn: e for e in known}
        for e in self._navigation.ephemerides if self._navigation else ():
            if not e.health and e.toe > max(each.toe for each in known):
                others.setdefault(e.prn, for_signal(e, self._signal))
        taken = {ephemeris.prn for ephemeris in self._originals}
        return [ephemeris for prn, ephemeris in others.items() if prn not in taken]

    def _make_issue(self, number: int) -> _Issue:
        wanted, sent_s = self._originals, max(number * _ISSUE_S, self._start_s)
        if number > self._first_issue:
            toe, later = float((number + 1) * _ISSUE_S), number - self._first_issue
            pool = self._navigation.ephemerides if self._navigation else []
            filed = {e.prn: for_signal(e, self._signal) for e in best_ephemerides(pool, toe)}
            wanted = [
                filed.get(e.prn)
                or replace(at_epoch(e, toe), iode=(iode := (e.iode + later) % 256), iodc=iode)
                for e in wanted
            ]
        ephemerides = [self._as_broadcast(ephemeris, int(sent_s)) for ephemeris in wanted]
        return _Issue(ephemerides, Orbits(ephemerides))

    def _as_broadcast(self, ephemeris: Ephemeris, gps_s: int) -> Ephemeris:
        sent = Content(ephemeris, self.ionosphere, self._leap_s)
        received = self._sender.as_received(sent, gps_s)
        self.ionosphere = received.ionosphere
        return received.ephemeris

    def paths(self, gps_s: np.ndarray) -> Paths:
        """Of the satellites in `prns`, for times that span less than two hours."""

        def trace(number: int) -> Paths:
            orbits = self._issue(number).orbits
            return trace_paths(orbits, self._where, gps_s, self.ionosphere, self._signal)

        number = max(int(gps_s.max() // _ISSUE_S), self._first_issue)
        share = np.clip((gps_s[:, None] - number * _ISSUE_S) / _BLEND_S, 0, 1)
        new = trace(number)
        if number == self._first_issue or share.min() == 1:
            return new
        old = trace(number - 1)
        code_s, carrier_s = (was + share * (now - was) for was, now in zip(old[:2], new[:2]))
        return new._replace(code_s=code_s, carrier_s=carrier_s)

    def symbols(self, first_ms: int, count: int, satellites: list[int]) -> np.ndarray:
        """[code, satellite, period]: the signs of Signal.codes(), from `first_ms` of GPS time."""
        signal, frame_ms = self._signal, 1000 * self._sender.frame_s
        start_ms = first_ms + signal.period_ms * np.arange(count)
        frames = range(start_ms[0] // frame_ms, start_ms[-1] // frame_ms + 1)
        signs = np.hstack([[self._signs(frame, each) for each in satellites] for frame in frames])
        periods = (start_ms - frames[0] * frame_ms) // signal.period_ms
        data = signs[:, periods // signal.data.periods_per_symbol]
        data = data * signal.data.secondary_signs(periods)
        if signal.pilot is None:
            return data[None]
        return np.stack([np.broadcast_to(signal.pilot.secondary_signs(periods), data.shape), data])

    def _frame_signs(self, frame: int, satellite: int) -> np.ndarray:
        def content_of(frame: int) -> Content:
            issue = self._issue(max(frame * self._sender.frame_s // _ISSUE_S, self._first_issue))
            return Content(issue.ephemerides[satellite], self.ionosphere, self._leap_s)

        return 1 - 2 * self._sender.symbols(frame, content_of).astype(np.float32)
