"""Settles the date, of which LNAV sends only the week within an era of 1,024 weeks."""

import logging
from dataclasses import replace
from datetime import UTC, datetime

from widelane.gnss.orbits.ephemeris import Ephemeris
from widelane.gnss.orbits.time import WEEK_S, gps_seconds, leap_seconds, nearest, utc_of

ERA_S = 1024 * WEEK_S
_YEAR_S = 52 * WEEK_S
_RELEASE = datetime(2026, 12, 1, tzinfo=UTC)  # a clock that shows less than this is wrong
_log = logging.getLogger("widelane")


def in_era_of(ephemeris: Ephemeris, gps_s: float) -> Ephemeris:
    """An ephemeris, moved by whole eras to near a time."""
    later_s = ERA_S * round((gps_s - ephemeris.toe) / ERA_S)
    return replace(ephemeris, toe=ephemeris.toe + later_s, toc=ephemeris.toc + later_s)


class Era:
    """Weighs the dates that were given against what the signal says.

    Attributes:
        is_guess: Whether nothing bears out the era that was chosen.
        changes: How often the choice has been changed.
    """

    def __init__(self) -> None:
        self.is_guess, self.changes = False, 0
        self._gps_s: float | None = None

    def settle(self, within_era_s: float, dates_s: list[float], leap_s: int | None) -> float:
        """The GPS time for one that the signal gives.

        Args:
            within_era_s: That time, as if the week had never rolled over.
            dates_s: What files, clocks or the user make it, the most credible first.
            leap_s: The broadcast leap seconds, once they are known.
        """
        latest_s = gps_seconds(max(datetime.now(UTC), _RELEASE)) + _YEAR_S
        eras = range(int((latest_s - within_era_s) // ERA_S), -1, -1)
        past = [within_era_s + era * ERA_S for era in eras]
        dated = [(nearest(within_era_s, ERA_S, date_s), date_s) for date_s in dates_s]
        # A date that is only roughly right is still the best hint, and a wild one is none.
        hinted = [gps_s for gps_s, date_s in dated if gps_s > 0 and abs(gps_s - date_s) < _YEAR_S]
        borne_out = [gps_s for gps_s, date_s in dated if abs(gps_s - date_s) < WEEK_S]
        if leap_s is not None:
            fitting = [gps_s for gps_s in (*borne_out, *hinted, *past) if _fits(leap_s, gps_s)]
            borne_out = fitting or borne_out
        gps_s, self.is_guess = [*borne_out, *hinted, *past][0], not borne_out
        self._note(gps_s)
        return gps_s

    def _note(self, gps_s: float) -> None:
        before_s, self._gps_s = self._gps_s, gps_s
        if before_s is None and self.is_guess:
            _log.warning(
                "the date %s is a guess until the leap seconds are broadcast, as the week's number "
                "repeats every 19.6 years; the recording's true date would settle it",
                utc_of(gps_s).date(),
            )
        elif before_s is not None and abs(gps_s - before_s) > ERA_S / 2:
            self.changes += 1
            _log.warning("by the broadcast, the date is %s after all", utc_of(gps_s).date())


def _fits(leap_s: int, gps_s: float) -> bool:
    """Whether there were about so many leap seconds at a time. More may come after the table."""
    moment = utc_of(gps_s)
    tabled = leap_seconds(moment)
    return abs(leap_s - tabled) <= 1 or (moment > _RELEASE and leap_s > tabled)
