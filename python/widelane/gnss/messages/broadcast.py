"""The orbits, ionosphere and leap seconds in use: decoded, or else taken from a file."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from widelane.gnss.messages.fields import Frame
from widelane.gnss.messages.formats import FORMATS
from widelane.gnss.orbits.ephemeris import Ephemeris, best_ephemerides, for_signal
from widelane.gnss.orbits.navigation_file import NavigationFile
from widelane.gnss.orbits.time import utc_of
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.signals.signal import Signal

_FITTED_S = 7200.0  # either side of toe: half the usual fit interval of four hours
_CHOOSE_EVERY_S = 60.0  # how often the file is searched for better ephemerides
_FORGET_FRAMES_S = 600.0  # issue numbers come round again, so old frames could match new ones
_log = logging.getLogger("widelane")


@dataclass
class _Heard:
    """One satellite's latest frame of each id, and when the last of them came."""

    time_s: float
    frames: dict[int, Frame] = field(default_factory=dict)


class Broadcast:
    """Keeps what the satellites have said. `assistance` stands in for what they have not."""

    def __init__(self, signal: Signal, assistance: NavigationFile | None) -> None:
        self.ephemerides: dict[SatelliteId, Ephemeris] = {}
        self.ionosphere = assistance.ionosphere if assistance else None
        self.leap_s: int | None = None
        self.file_time_s = assistance.middle_s if assistance else None
        self._signal, self._format = signal, FORMATS[signal.message]
        self._assistance = assistance
        self._decoded: dict[SatelliteId, Ephemeris] = {}
        self._heard: dict[SatelliteId, _Heard] = {}
        self._chosen_s = -_CHOOSE_EVERY_S
        self._has_warned = False
        # What news() has given out so far.
        self._told_ephemerides: dict[SatelliteId, Ephemeris] = {}
        self._told_terms: object = None

    def read(
        self, satellite: SatelliteId, frame: Frame, time_s: float, date: datetime | None
    ) -> None:
        """Take a frame that came `time_s` into the recording.

        `date`, or else the file, settles the rollover of the week.
        """
        heard = self._heard.get(satellite)
        if heard is None or time_s - heard.time_s >= _FORGET_FRAMES_S:
            heard = self._heard[satellite] = _Heard(time_s)
        heard.time_s = time_s
        if date is None and self.file_time_s is not None:
            date = utc_of(self.file_time_s)
        decoded = self._format.decode(satellite.number, frame, heard.frames, date)
        if decoded.ephemeris is not None:
            self.ephemerides[satellite] = self._decoded[satellite] = decoded.ephemeris
        if decoded.ionosphere is not None:
            self.ionosphere = decoded.ionosphere
        if decoded.leap_s is not None:
            self.leap_s = decoded.leap_s

    def assist(self, gps_s: float) -> None:
        """Take from the file the orbits of satellites that have sent no fresh one."""
        if self._assistance is None or abs(gps_s - self._chosen_s) < _CHOOSE_EVERY_S:
            return
        self._chosen_s = gps_s
        chosen = best_ephemerides(self._assistance.ephemerides, gps_s)
        if not (chosen or self._has_warned or self._decoded):
            self._has_warned = True
            _log.warning("%s, so it does not help", self._assistance.lacks(gps_s))
        for filed in chosen:
            own = self._decoded.get(filed.satellite_id)
            oldest_s = max(_FITTED_S, abs(filed.toe - gps_s))
            if own is None or abs(own.toe - gps_s) > oldest_s:
                self.ephemerides[filed.satellite_id] = for_signal(filed, self._signal)

    def news(self, satellites: Iterable[SatelliteId]) -> NavigationFile | None:
        """What has changed for these satellites since the last call, as RINEX 3 can hold it."""
        changed = {
            satellite: self.ephemerides[satellite]
            for satellite in satellites
            if self.ephemerides.get(satellite) != self._told_ephemerides.get(satellite)
        }
        terms = self.ionosphere, self.leap_s
        if not changed and terms == self._told_terms:
            return None
        self._told_ephemerides |= changed
        self._told_terms = terms
        ephemerides = list(changed.values()) if self._format.fits_rinex_3 else []
        return NavigationFile(ephemerides, self.ionosphere, self.leap_s)
