"""How satellites are told apart."""

from enum import StrEnum
from typing import NamedTuple

from widelane.errors import check_count


class System(StrEnum):
    """A satellite system, by the letter that RINEX gives it."""

    GPS = "G"


# The numbers that each system gives its satellites.
PRNS_OF = {System.GPS: range(1, 33)}


class SatelliteId(NamedTuple):
    """One satellite, whatever signals it sends. It prints as RINEX writes it, such as "G05".

    Attributes:
        system: The satellite's system.
        number: The system's own number for it, which for GPS is the PRN.
    """

    system: System
    number: int

    def __str__(self) -> str:
        return f"{self.system}{self.number:02d}"


class OfSatellite:
    """The base of results that name a satellite by the fields `system` and `prn`."""

    system: System
    prn: int

    @property
    def satellite_id(self) -> SatelliteId:
        """The key of this satellite among orbits, observations and tables."""
        return SatelliteId(self.system, self.prn)


def check_prn(prn: int, system: System = System.GPS) -> int:
    """Return `prn` as an int, or raise InputError if `system` has no such satellite."""
    prns = PRNS_OF[system]
    return check_count("prn", prn, prns[0], prns[-1])
