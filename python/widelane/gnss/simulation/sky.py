"""The satellites that the simulator shows: where they are, and what they send."""

from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from widelane.earth.position import Position
from widelane.errors import InputError
from widelane.gnss.orbits.atmosphere import Ionosphere
from widelane.gnss.orbits.ephemeris import (
    USUAL_FIT_S,
    Ephemeris,
    Orbits,
    best_ephemerides,
)
from widelane.gnss.orbits.navigation_file import NavigationFile
from widelane.gnss.orbits.paths import Paths, trace_paths
from widelane.gnss.orbits.time import LeapSeconds, gps_seconds, leap_seconds
from widelane.gnss.signals.identity import System
from widelane.gnss.signals.signal import Signal
from widelane.gnss.simulation.constellation import at_epoch, built_in, built_in_qzss, look_angles
from widelane.gnss.simulation.motion.trajectory import Trajectory
from widelane.gnss.simulation.senders import SENDERS, Content

_BUILT_IN_SATELLITES = 12  # in view at the start, unless a number is given
_ISSUE_S = 7200  # new ephemerides are sent from each even hour (IS-GPS-200, 20.3.4.4)
_ISSUE_NUMBERS = 256  # IODE has eight bits
_USABLE_FIT_S = 8 * 3600.0
_GLIDE_S = 60.0  # from one issue's ranges to the next's, as a step would break the loops' lock
_CACHED_ISSUES = 3  # the present one, and those on either side
_CACHED_FRAMES = 4  # of each satellite
_TYPICAL_IONOSPHERE = Ionosphere((1.2e-8, 1.5e-8, -6e-8, -6e-8), (9.8e4, 6.6e4, -1.3e5, -3.3e5))


class _Issue(NamedTuple):
    """What all satellites broadcast for two hours. Issues are numbered from the GPS epoch."""

    ephemerides: list[Ephemeris]
    orbits: Orbits


class Displacement(NamedTuple):
    """From the array's true place and time to those that a spoofer pretends."""

    enu_m: np.ndarray
    ahead_s: float


class Sky:
    """The true orbits, clocks and ionosphere of one signal, which are what it broadcasts.

    `ephemerides` are those of the satellites in view at the start. `prns` lists the same
    satellites, and then those that may rise later; other methods index satellites in that order.
    `leap` is what they say of leap seconds, and the PRNs in `alerts` set their alert flag.

    Args:
        where: The place from which the sky is seen at the start.
        trajectory: How that place moves, or None.
        start: The time of the first sample.
        signal: The signal that the satellites send.
        navigation: Their orbits, or None for the built-in constellation.
        count: How many satellites there are, of which the highest are taken, and then no other
            rises. None takes all.
        horizon_deg: The elevation above which a satellite is in view.
        rng: Chooses the built-in constellation.
        has_qzss: Whether that includes QZSS, if it sends this signal.
    """

    def __init__(
        self,
        *,
        where: Position,
        trajectory: Trajectory | None,
        start: datetime,
        signal: Signal,
        navigation: NavigationFile | None,
        count: int | None,
        horizon_deg: float,
        rng: np.random.Generator,
        has_qzss: bool,
    ) -> None:
        self.signal, self.horizon_deg = signal, horizon_deg
        self.ionosphere = (navigation and navigation.ionosphere) or _TYPICAL_IONOSPHERE
        self._where, self._sender = where, SENDERS[signal.message]
        self._trajectory = trajectory
        self._filed = [
            each
            for each in (navigation.ephemerides if navigation else [])
            if each.system in signal.systems
        ]
        self._start_s = gps_seconds(start)
        self.leap = LeapSeconds(leap_seconds(start), leap_seconds(start))
        self.alerts: set[int] = set()
        self._first_issue = int(self._start_s // _ISSUE_S)

        if navigation is None:
            system, in_view_count = signal.systems[0], count or _BUILT_IN_SATELLITES
            known = built_in(system, where, self._start_s, in_view_count, rng)[:count]
            if has_qzss and System.QZSS in signal.systems and count is None:
                known += built_in_qzss(self._start_s)
        else:
            known = self._best_filed(self._start_s)
        in_view = self._highest_in_view(known, count)
        if not in_view:
            source = "the navigation file" if navigation else "the sky"
            raise InputError(
                f"{source} has no satellite in view for {signal.name} at "
                f"{start:%Y-%m-%dT%H:%M:%S}: choose a time that it covers, or a lower horizon"
            )
        may_rise = self._not_in_view(known, in_view) if count is None else []
        self._originals = in_view + may_rise  # before the message's fields round them
        self.prns = [ephemeris.prn for ephemeris in self._originals]

        self._issue = lru_cache(_CACHED_ISSUES)(self._make_issue)
        self._frame_signs = lru_cache(_CACHED_FRAMES * len(self.prns))(self._make_frame_signs)
        self.ephemerides = self._issue(self._first_issue).ephemerides[: len(in_view)]

    def paths(self, gps_s: np.ndarray, displacement: Displacement | None = None) -> Paths:
        """The paths of all satellites to the array, at times that span less than two hours."""

        def paths_to(where: Position, when_s: np.ndarray) -> Paths:
            if displacement is None:
                return self._paths_to(where, when_s)
            enu_m, ahead_s = displacement
            elsewhere = Position.from_ecef(where.ecef_m() + enu_m @ where.enu_axes())
            paths = self._paths_to(elsewhere, when_s + ahead_s)
            return paths._replace(
                code_s=paths.code_s - ahead_s, carrier_s=paths.carrier_s - ahead_s
            )

        if self._trajectory is None:
            return paths_to(self._where, gps_s)
        each_time = [
            paths_to(self._trajectory.position(when_s - self._start_s), np.array([when_s]))
            for when_s in gps_s
        ]
        return Paths(*map(np.concatenate, zip(*each_time)))

    def _paths_to(self, where: Position, gps_s: np.ndarray) -> Paths:
        def trace(issue: int) -> Paths:
            orbits = self._issue(issue).orbits
            return trace_paths(orbits, where, gps_s, self.ionosphere, self.signal)

        issue = self._issue_at(gps_s.max())
        new = trace(issue)
        new_share = np.clip((gps_s[:, None] - issue * _ISSUE_S) / _GLIDE_S, 0, 1)
        if issue == self._first_issue or new_share.min() == 1:
            return new
        old = trace(issue - 1)
        return new._replace(
            code_s=old.code_s + new_share * (new.code_s - old.code_s),
            carrier_s=old.carrier_s + new_share * (new.carrier_s - old.carrier_s),
        )

    def symbols(self, first_ms: int, count: int, satellites: list[int]) -> np.ndarray:
        """The sign of each code period, as [component, satellite, period].

        Args:
            first_ms: When the first period is sent, from the GPS epoch.
            count: The number of periods.
            satellites: Indices in `prns`.
        """
        signal, frame_ms = self.signal, 1000 * self._sender.frame_s
        starts_ms = first_ms - 1000 * self._sender.first_s + signal.period_ms * np.arange(count)
        frames = range(starts_ms[0] // frame_ms, starts_ms[-1] // frame_ms + 1)
        message = np.hstack(
            [[self._frame_signs(frame, each) for each in satellites] for frame in frames]
        )
        periods = (starts_ms - frames[0] * frame_ms) // signal.period_ms  # from the first frame
        data = message[:, periods // signal.data.periods_per_symbol]
        prns = [self.prns[each] for each in satellites]
        data = data * signal.data.secondary_signs(prns[0], periods)
        if signal.pilot is None:
            return data[None]
        pilot = np.array([signal.pilot.secondary_signs(prn, periods) for prn in prns])
        return np.stack([pilot, data])

    def _best_filed(self, gps_s: float) -> list[Ephemeris]:
        """Older ones than a receiver would use will do, as what is sent becomes the truth."""
        stretched = [replace(each, fit_s=_USABLE_FIT_S) for each in self._filed]
        best = best_ephemerides(stretched, gps_s)
        return [replace(each, fit_s=USUAL_FIT_S, health=0) for each in best]

    def _valid_throughout(self, ephemeris: Ephemeris, first_s: int, last_s: int) -> Content:
        """The ephemeris as it is received, referred to a time whose fit interval holds these."""

        def as_received(sent: Ephemeris) -> Content:
            return self._sender.as_received(Content(sent, self.ionosphere, self.leap), first_s)

        received = as_received(ephemeris)
        if received.ephemeris.covers(first_s) and received.ephemeris.covers(last_s):
            return received
        return as_received(at_epoch(ephemeris, float(last_s - _ISSUE_S // 2)))

    def _highest_in_view(self, known: list[Ephemeris], most: int | None) -> list[Ephemeris]:
        """They keep the order that they have in `known`."""
        elevations_deg = np.degrees(look_angles(known, self._where, self._start_s)[1])
        above_horizon = np.count_nonzero(elevations_deg > self.horizon_deg)
        highest_first = np.argsort(-elevations_deg)[:above_horizon]
        return [known[index] for index in sorted(highest_first[:most])]

    def _not_in_view(self, known: list[Ephemeris], in_view: list[Ephemeris]) -> list[Ephemeris]:
        """The rest of `known`, and the satellites that the file has only for later times.

        A receiver's own navigation file has a satellite only from when it rose.
        """
        others = {each.satellite_id: each for each in known}
        latest_toe = max(each.toe for each in known)
        for filed in self._filed:
            if filed.is_healthy and filed.toe > latest_toe:
                others.setdefault(filed.satellite_id, replace(filed, health=0))
        for each in in_view:
            del others[each.satellite_id]
        return list(others.values())

    def _issue_at(self, gps_s: float) -> int:
        return max(int(gps_s // _ISSUE_S), self._first_issue)

    def _make_issue(self, issue: int) -> _Issue:
        exact = self._originals if issue <= self._first_issue else self._renewed(issue)
        sent_s = int(max(issue * _ISSUE_S, self._start_s))
        ephemerides = []
        for ephemeris in exact:
            received = self._valid_throughout(ephemeris, sent_s, (issue + 1) * _ISSUE_S)
            ephemerides.append(received.ephemeris)
            self.ionosphere = received.ionosphere  # only the first rounding changes it
        return _Issue(ephemerides, Orbits(ephemerides))

    def _renewed(self, issue: int) -> list[Ephemeris]:
        """Each satellite's later ephemeris from the file, or else its first one carried forward."""
        toe = float((issue + 1) * _ISSUE_S)  # the middle of the four hours that it is fitted to
        filed = {each.satellite_id: each for each in self._best_filed(toe)}

        def carried_forward(original: Ephemeris) -> Ephemeris:
            iode = (original.iode + issue - self._first_issue) % _ISSUE_NUMBERS
            return replace(at_epoch(original, toe), iode=iode, iodc=iode)

        return [filed.get(each.satellite_id) or carried_forward(each) for each in self._originals]

    def _make_frame_signs(self, frame: int, satellite: int) -> np.ndarray:
        """One frame of one satellite's message, as +1 and -1."""

        def content_of(any_frame: int) -> Content:
            issue = self._issue(
                self._issue_at(self._sender.first_s + any_frame * self._sender.frame_s)
            )
            is_alert = self.prns[satellite] in self.alerts
            return Content(issue.ephemerides[satellite], self.ionosphere, self.leap, is_alert)

        return 1 - 2 * self._sender.symbols(frame, content_of).astype(np.float32)
