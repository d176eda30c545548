"""The orbits, ionosphere and leap seconds in use: decoded, or else taken from a file."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.gnss.messages.era import Era, in_era_of
from widelane.gnss.messages.fields import Frame, LeapTerms
from widelane.gnss.messages.formats import FORMATS
from widelane.gnss.orbits.ephemeris import Ephemeris, Orbits, best_ephemerides
from widelane.gnss.orbits.navigation_file import NavigationFile
from widelane.gnss.orbits.time import WEEK_S, leap_seconds, utc_of
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.signals.signal import Signal

_CHOOSE_EVERY_S = 60.0  # how often the file is searched for better ephemerides
_FORGET_FRAMES_S = 600.0  # issue numbers come round again, so old frames could match new ones
# Two ephemerides that are both valid may differ by this much, and by ten times their accuracies.
_AGREEMENT_M, _AGREEMENT_SIGMAS = 30.0, 10.0
_log = logging.getLogger("widelane")


@dataclass
class _Heard:
    """What one satellite has sent in one message."""

    time_s: float  # of its last frame
    frames: dict[int, Frame] = field(default_factory=dict)  # the latest of each id
    alert: bool = False
    ephemeris: Ephemeris | None = None
    # An earlier ephemeris that is still valid, and that the present one contradicts.
    contradicted: Ephemeris | None = None


class Broadcast:
    """Keeps what the satellites have said. `assistance` stands in for what they have not.

    Attributes:
        ephemerides: Each satellite's newest, from any of its signals.
    """

    def __init__(self, assistance: NavigationFile | None) -> None:
        self.ephemerides: dict[SatelliteId, Ephemeris] = {}
        self.ionosphere = assistance.ionosphere if assistance else None
        self.era = Era()
        self.file_time_s = assistance.middle_s if assistance else None
        self._assistance = assistance
        self._heard: dict[tuple[SatelliteId, str], _Heard] = {}  # by the message's name
        self._first_leap: LeapTerms | None = None
        self._leap: LeapTerms | None = None
        self._within_era_s: float | None = None  # about the present time, if the week is cut short
        self._whole_s: float | None = None  # and if it is not
        self._chosen_s = -_CHOOSE_EVERY_S
        self._has_warned = False
        # What news() has given out so far.
        self._told_ephemerides: dict[tuple[SatelliteId, str], Ephemeris] = {}
        self._told_terms: object = None

    def read(
        self,
        satellite: SatelliteId,
        signal: Signal,
        frame: Frame,
        time_s: float,
        date_s: float | None,
    ) -> None:
        """Take a frame that came `time_s` into the recording, or at `date_s` by the radio."""
        heard = self._heard.setdefault((satellite, signal.message), _Heard(time_s))
        if time_s - heard.time_s >= _FORGET_FRAMES_S:
            heard.frames.clear()
        decoded = FORMATS[signal.message].decode(satellite.number, frame, heard.frames)
        heard.time_s, heard.alert = time_s, decoded.alert
        self.ionosphere = decoded.ionosphere or self.ionosphere
        self._leap = decoded.leap or self._leap
        self._first_leap = self._first_leap or self._leap
        ephemeris = decoded.ephemeris
        if ephemeris and decoded.has_whole_week:
            self._whole_s = ephemeris.toe
        elif ephemeris:
            self._within_era_s = ephemeris.toe
        if self._within_era_s is not None and (ephemeris or decoded.leap):
            gps_s = self._settle_era(self._within_era_s, date_s)
            ephemeris = ephemeris and in_era_of(ephemeris, gps_s)
        if ephemeris and ephemeris != heard.ephemeris:
            earlier = heard.contradicted or heard.ephemeris
            heard.contradicted = earlier if earlier and _contradict(earlier, ephemeris) else None
        if ephemeris:
            self.ephemerides[satellite] = heard.ephemeris = ephemeris

    def ephemeris(self, satellite: SatelliteId, signal: Signal) -> Ephemeris | None:
        """That for a satellite's signal: its own if it is still being sent, or else the newest."""
        newest, heard = (
            self.ephemerides.get(satellite),
            self._heard.get((satellite, signal.message)),
        )
        own = heard and heard.ephemeris
        return own if own and newest and abs(own.toe - newest.toe) < own.fit_s / 2 else newest

    def may_use(self, satellite: SatelliteId, signal: Signal) -> bool:
        """Whether it has an orbit, and nothing that it has sent speaks against a signal."""
        ephemeris, heard = (
            self.ephemeris(satellite, signal),
            self._heard.get((satellite, signal.message)),
        )
        is_in_doubt = heard is not None and (heard.alert or heard.contradicted is not None)
        return ephemeris is not None and ephemeris.is_healthy and not is_in_doubt

    def leap_s(self, gps_s: float) -> int:
        """GPS time less UTC at about the present time."""
        return self._leap_s_by(self._leap, gps_s)

    def untabled_leap_s(self, start_s: float) -> int:
        """The leap seconds that the table lacked at the GPS time of the first sample."""
        return self._leap_s_by(self._first_leap, start_s) - leap_seconds(utc_of(start_s))

    def assist(self, gps_s: float) -> None:
        """Take from the file the orbits of satellites that have sent no valid one."""
        if self._assistance is None or abs(gps_s - self._chosen_s) < _CHOOSE_EVERY_S:
            return
        self._chosen_s = gps_s
        chosen = best_ephemerides(self._assistance.ephemerides, gps_s)
        decoded = self._decoded()
        if not (chosen or self._has_warned or decoded):
            self._has_warned = True
            _log.warning("%s, so it does not help", self._assistance.lacks(gps_s))
        valid = {each.satellite_id for each in decoded if each.covers(gps_s + _CHOOSE_EVERY_S)}
        for filed in chosen:
            if filed.satellite_id not in valid:
                self.ephemerides[filed.satellite_id] = filed
        for (satellite, _), heard in self._heard.items():
            if satellite not in valid and self.ephemerides.get(satellite) in chosen:
                heard.ephemeris = None

    def file_covers(self, gps_s: float) -> bool:
        """Whether there is a file, with an ephemeris for a time."""
        filed = self._assistance.ephemerides if self._assistance else []
        return any(each.covers(gps_s) for each in filed)

    def news(
        self, observed: Iterable[tuple[SatelliteId, Signal]], gps_s: float
    ) -> NavigationFile | None:
        """What has changed for these satellites' signals since the last call."""
        changed = {}
        for satellite, signal in observed:
            ephemeris = self.ephemeris(satellite, signal)
            if ephemeris and ephemeris != self._told_ephemerides.get(
                (satellite, ephemeris.message)
            ):
                changed[satellite, ephemeris.message] = ephemeris
        terms = self.ionosphere, self.leap_s(gps_s) if self._leap else None
        if not changed and terms == self._told_terms:
            return None
        self._told_ephemerides |= changed
        self._told_terms = terms
        return NavigationFile(list(changed.values()), *terms)

    def _decoded(self) -> list[Ephemeris]:
        return [each.ephemeris for each in self._heard.values() if each.ephemeris]

    def _leap_s_by(self, terms: LeapTerms | None, gps_s: float) -> int:
        if terms:
            return terms.dated(gps_s).at(gps_s)
        tabled, file = leap_seconds(utc_of(gps_s)), self._assistance
        # A file may know of a leap second that is newer than the table.
        if file and file.leap_s is not None and abs(gps_s - (self.file_time_s or 0)) < WEEK_S:
            return max(tabled, file.leap_s)
        return tabled

    def _settle_era(self, within_era_s: float, date_s: float | None) -> float:
        """Return the whole time, and move the decoded ephemerides if its era has changed."""
        changes = self.era.changes
        dates_s = [each for each in (self._whole_s, self.file_time_s, date_s) if each is not None]
        gps_s = self.era.settle(within_era_s, dates_s, self._leap.leap_s if self._leap else None)
        if self.era.changes != changes:
            for heard in self._heard.values():
                heard.ephemeris = heard.ephemeris and in_era_of(heard.ephemeris, gps_s)
            self.ephemerides = {each.satellite_id: each for each in self._decoded()}
        return gps_s


def _contradict(old: Ephemeris, new: Ephemeris) -> bool:
    """Whether two healthy ephemerides give different ranges at a time that both are valid for."""
    middle_s = (old.middle_s + new.middle_s) / 2
    if not all(each.is_healthy and each.covers(middle_s) for each in (old, new)):
        return False
    places_m, clocks_s = Orbits([old, new]).at(np.array(middle_s))
    apart_m = np.linalg.norm(places_m[0] - places_m[1]) + LIGHT_MPS * np.ptp(clocks_s)
    return bool(apart_m > _AGREEMENT_M + _AGREEMENT_SIGMAS * (old.accuracy_m + new.accuracy_m))
