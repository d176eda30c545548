"""The orbits, ionosphere and leap seconds in use: decoded, or else taken from a file."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from widelane.gnss.formats.rinex_reader import NavigationFile
from widelane.gnss.messages import cnav
from widelane.gnss.messages.lnav import Subframe, read_ephemeris, read_ionosphere
from widelane.gnss.orbits.ephemeris import Ephemeris, best_ephemerides
from widelane.gnss.orbits.time import utc_of
from widelane.gnss.signals.signal import Signal

_FITTED_S = 7200.0  # either side of toe
_CHOOSE_EVERY_S = 60.0
_FORGET_PARTS_S = 600.0  # issue numbers come round again
_log = logging.getLogger("widelane")


def for_signal(ephemeris: Ephemeris, signal: Signal) -> Ephemeris:
    """A RINEX file gives the group delay of L1."""
    return replace(ephemeris, tgd=ephemeris.tgd * signal.dispersion)


class Broadcast:
    def __init__(self, signal: Signal, assistance: NavigationFile | None) -> None:
        self._signal, self._assistance = signal, assistance
        self.ephemerides: dict[int, Ephemeris] = {}
        self.ionosphere = assistance.ionosphere if assistance else None
        self.leap_s: int | None = None
        self.middle_s = assistance.middle_s if assistance else None  # of the file
        self._decoded: dict[int, Ephemeris] = {}
        self._parts: dict[int, tuple[float, dict]] = {}
        self._chosen_s = -_CHOOSE_EVERY_S
        self._told: dict[int, Ephemeris] = {}
        self._told_page: object = None
        self._warned = False

    def read(
        self, prn: int, frame: Subframe | cnav.Message, time_s: float, date: datetime | None
    ) -> None:
        """`date`, or else the file, settles the rollover of the week."""
        then_s, parts = self._parts.get(prn, (time_s, {}))
        parts = parts if time_s - then_s < _FORGET_PARTS_S else {}
        self._parts[prn] = time_s, parts
        if isinstance(frame, Subframe):
            parts[frame.id] = frame
            if date is None and self.middle_s is not None:
                date = utc_of(self.middle_s)
            ephemeris = read_ephemeris(prn, parts, date) if frame.id <= 3 else None
            if frame.id == 4 and (page := read_ionosphere(frame)):
                self.ionosphere, self.leap_s = page
        elif frame.prn == prn:
            parts[frame.id] = frame
            ephemeris = cnav.read_ephemeris(prn, parts)
            self.ionosphere = cnav.read_ionosphere(frame) or self.ionosphere
            self.leap_s = cnav.read_leap_seconds(frame) or self.leap_s
        else:
            return
        if ephemeris:
            self.ephemerides[prn] = self._decoded[prn] = ephemeris

    def assist(self, gps_s: float) -> None:
        """Take from the file the orbits of satellites that have sent no fresh one."""
        if self._assistance is None or abs(gps_s - self._chosen_s) < _CHOOSE_EVERY_S:
            return
        self._chosen_s = gps_s
        chosen = best_ephemerides(self._assistance.ephemerides, gps_s)
        if not (chosen or self._warned or self._decoded):
            self._warned = True
            _log.warning("%s, so it does not help", self._assistance.lacks(gps_s))
        for ephemeris in chosen:
            own = self._decoded.get(ephemeris.prn)
            if not own or abs(own.toe - gps_s) > max(_FITTED_S, abs(ephemeris.toe - gps_s)):
                self.ephemerides[ephemeris.prn] = for_signal(ephemeris, self._signal)

    def news(self, prns: Iterable[int]) -> NavigationFile | None:
        """What has changed since the last call. CNAV orbits are left out: they are not RINEX's."""
        fresh = {p: e for p in prns if (e := self.ephemerides[p]) != self._told.get(p)}
        page = self.ionosphere, self.leap_s
        if not fresh and page == self._told_page:
            return None
        self._told, self._told_page = self._told | fresh, page
        return NavigationFile([] if self._signal.data_code else list(fresh.values()), *page)
