"""A set of orbits with the terms that go with them, from a file or from the satellites."""

from dataclasses import dataclass

from widelane.gnss.orbits.atmosphere import Ionosphere
from widelane.gnss.orbits.ephemeris import Ephemeris
from widelane.gnss.orbits.time import utc_of


@dataclass(frozen=True)
class NavigationFile:
    """What a RINEX navigation file holds. It spares a receiver the wait for the broadcast.

    Attributes:
        ephemerides: Any number for each satellite.
        ionosphere: The broadcast model, if it is known.
        leap_s: GPS time less UTC, if it is known.
    """

    ephemerides: list[Ephemeris]
    ionosphere: Ionosphere | None
    leap_s: int | None = None

    @property
    def middle_s(self) -> float:
        """The GPS time of the median ephemeris."""
        times_s = sorted(ephemeris.toe for ephemeris in self.ephemerides)
        return times_s[len(times_s) // 2]

    def lacks(self, gps_s: float) -> str:
        """A sentence that tells the user that the file does not cover a time.

        Args:
            gps_s: That time, in seconds from the GPS epoch.
        """
        return (
            f"the navigation file is of about {utc_of(self.middle_s):%Y-%m-%dT%H:%M}, and has no "
            f"healthy ephemeris that is valid at {utc_of(gps_s):%Y-%m-%dT%H:%M}"
        )
