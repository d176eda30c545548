"""How satellites are told apart."""

from enum import StrEnum
from typing import NamedTuple

from widelane.errors import InputError, check_count


class System(StrEnum):
    """A satellite system, by the letter that RINEX gives it."""

    GPS = "G"
    GALILEO = "E"
    BEIDOU = "C"
    QZSS = "J"


# The numbers that each system gives its satellites.
PRNS_OF = {
    System.GPS: range(1, 33),
    System.GALILEO: range(1, 37),
    System.BEIDOU: range(1, 64),
    System.QZSS: range(193, 203),
}
# What an extended PRN adds to those, as in NMEA's extended numbering and in gpsd.
_EXTENSIONS = {System.GPS: 0, System.QZSS: 0, System.GALILEO: 300, System.BEIDOU: 400}
QZSS_RINEX_OFFSET = 192  # RINEX, NMEA and CNAV count these satellites from 1


class SatelliteId(NamedTuple):
    """One satellite, whatever signals it sends. It prints as RINEX writes it, such as "G05".

    Attributes:
        system: The satellite's system.
        number: The system's own number for it, its PRN.
    """

    system: System
    number: int

    def __str__(self) -> str:
        return f"{self.system}{self.short_number:02d}"

    @property
    def short_number(self) -> int:
        """Its number counted from 1, which for QZSS is not the PRN."""
        return self.number - QZSS_RINEX_OFFSET if self.system == System.QZSS else self.number

    @property
    def label(self) -> str:
        """For tables and pictures: the PRN alone for GPS, and else as it prints."""
        return str(self.number) if self.system == System.GPS else str(self)

    @property
    def extended_prn(self) -> int:
        """One number that tells all satellites apart: Galileo's from 301, BeiDou's from 401."""
        return self.number + _EXTENSIONS[self.system]


_ALL = [SatelliteId(system, prn) for system, prns in PRNS_OF.items() for prn in prns]
BY_EXTENDED_PRN = {each.extended_prn: each for each in _ALL}


class OfSatellite:
    """The base of results that name a satellite by the fields `system` and `prn`."""

    system: System
    prn: int

    @property
    def satellite_id(self) -> SatelliteId:
        """The key of this satellite among orbits, observations and tables."""
        return SatelliteId(self.system, self.prn)

    @property
    def extended_prn(self) -> int:
        """That of its SatelliteId, by which channels and their records go."""
        return self.prn + _EXTENSIONS[self.system]


def check_prn(prn: int, system: System) -> int:
    """Return `prn` as an int, or raise InputError if `system` has no such satellite."""
    prns = PRNS_OF[system]
    return check_count("prn", prn, prns[0], prns[-1])


def satellite_of(extended_prn: int) -> SatelliteId:
    """The satellite that an extended PRN stands for. InputError is raised if there is none."""
    if extended_prn not in BY_EXTENDED_PRN:
        raise InputError(
            "prn must be from 1 to 32 for GPS, 193 to 202 for QZSS, 301 to 336 for Galileo or 401 "
            f"to 463 for BeiDou, not {extended_prn}"
        )
    return BY_EXTENDED_PRN[extended_prn]
