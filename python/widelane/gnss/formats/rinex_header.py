"""The headers of RINEX observation and navigation files: RINEX 3.04 and 4.00, tables A2 and A7."""

from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime

from widelane import __version__
from widelane.earth.position import Position
from widelane.gnss.formats.rinex_records import calendar
from widelane.gnss.orbits.atmosphere import Ionosphere
from widelane.gnss.signals.identity import System
from widelane.gnss.signals.signal import Signal

OBSERVATION_TYPES = "CLDS"  # pseudorange, carrier phase, Doppler and C/N0
_VERSIONS = {3: 3.04, 4: 4.0}


def system_letter(systems: Collection[System]) -> str:
    """That of a file's name and of its first line."""
    return "M" if len(set(systems)) > 1 else next(iter(systems), System.GPS)


def observation_header(
    *,
    version: int,
    marker: str,
    antenna: str,
    interval_ms: int,
    first_epoch_ms: int,
    position: Position | None,
    columns: Mapping[System, Sequence[Signal]],
    possible: Sequence[Signal],
) -> str:
    """Its length depends only on the `possible` signals, so that it can be rewritten in place."""
    of_signals = []
    for system, signals in columns.items():
        types = [f"{kind}{each.rinex_code}" for each in signals for kind in OBSERVATION_TYPES]
        of_signals.append((f"{system}{len(types):5d} {' '.join(types)}", "SYS / # / OBS TYPES"))
    for system, signals in columns.items():
        of_signals += [(f"{system} L{each.rinex_code}", "SYS / PHASE SHIFT") for each in signals]
    senders = [system for each in possible for system in each.systems]
    of_signals += [("", "COMMENT")] * (len(senders) + len(set(senders)) - len(of_signals))
    to_minute = "".join(f"{part:6d}" for part in calendar(first_epoch_ms).timetuple()[:5])
    place_m = position.ecef_m() if position else [0, 0, 0]
    lines = (
        (marker, "MARKER NAME"),
        ("", "OBSERVER / AGENCY"),
        (f"{'':20}{'GR-WIDELANE':20}{__version__}", "REC # / TYPE / VERS"),
        (f"{'':20}{antenna}", "ANT # / TYPE"),
        ("".join(f"{value:14.4f}" for value in place_m), "APPROX POSITION XYZ"),
        (f"{0:14.4f}" * 3, "ANTENNA: DELTA H/E/N"),
        *of_signals,
        ("DBHZ", "SIGNAL STRENGTH UNIT"),
        (f"{interval_ms / 1000:10.3f}", "INTERVAL"),
        (f"{to_minute}{first_epoch_ms % 60_000 / 1000:13.7f}     GPS", "TIME OF FIRST OBS"),
    )
    return _header(version, "OBSERVATION DATA", columns, lines, width=80)


def navigation_header(
    version: int, systems: Collection[System], ionosphere: Ionosphere | None, leap_s: int | None
) -> str:
    """Version 4 has the ionosphere in a record instead."""
    lines = []
    if ionosphere and version == 3:
        for name, terms in (("GPSA", ionosphere.alpha), ("GPSB", ionosphere.beta)):
            values = "".join(f"{term:12.4E}" for term in terms)
            lines.append((f"{name} {values}", "IONOSPHERIC CORR"))
    if leap_s is not None:
        lines.append((f"{leap_s:6d}", "LEAP SECONDS"))
    return _header(version, "N: GNSS NAV DATA", systems, lines)


def _header(
    version: int,
    file_type: str,
    systems: Collection[System],
    lines: Sequence[tuple[str, str]],
    width: int = 0,
) -> str:
    """A whole header around `lines`, each of which is its text and its label."""
    letter, program = system_letter(systems), f"widelane {__version__}"
    name = "MIXED" if letter == "M" else System(letter).name
    all_lines = (
        (f"{_VERSIONS[version]:9.2f}{'':11}{file_type:20}{letter}: {name}", "RINEX VERSION / TYPE"),
        (f"{program:40}{datetime.now(UTC):%Y%m%d %H%M%S} UTC", "PGM / RUN BY / DATE"),
        *lines,
        ("", "END OF HEADER"),
    )
    return "".join(f"{text:60}{label}".ljust(width) + "\n" for text, label in all_lines)
