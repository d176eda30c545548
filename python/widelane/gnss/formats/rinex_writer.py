"""RINEX 3.04 observation and navigation files, written while the receiver runs."""

import logging
import os
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from widelane import __version__
from widelane.errors import InputError, check_range
from widelane.files import Appender, locked_folder, replacing
from widelane.gnss.formats.rinex_records import calendar, write_ephemeris
from widelane.gnss.navigation.fix import Observation
from widelane.gnss.orbits.earth import Position
from widelane.gnss.orbits.ephemeris import Ephemeris
from widelane.gnss.orbits.navigation_file import NavigationFile
from widelane.gnss.signals.catalogue import as_signal
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.signals.signal import Signal
from widelane.safeguards import is_input
from widelane.settings.gnss import RINEX_ANTENNA, RINEX_INTERVAL_S, RINEX_MARKER, SIGNAL

_VERSION = 3.04
_DAY_MS = 86_400_000

# The files' names (section 4). A station is a site, two digits for its monument and its receiver,
# and a country.
_STATION = re.compile(r"[A-Z0-9]{4}\d\d[A-Z]{3}")
_STATION_NUMBERS = 100

# The observations (table A3). Each is a value, a digit of flags, and a digit of signal strength.
_OBSERVATION_TYPES = "CLDS"  # pseudorange, carrier phase, Doppler and C/N0
_VALUE_WIDTH = 14
_LARGEST_VALUE = 999_999_999  # that fits, with a sign and three decimals
_LOST_LOCK, _HALF_CYCLE = 1, 2  # the flags
_DB_PER_STRENGTH = 6  # section 5.7
_POSITION_LABEL = "APPROX POSITION XYZ"
_EPOCH_IS_GOOD = 0

_log = logging.getLogger("widelane")


class _Heard(NamedTuple):
    """An ephemeris, and the epoch that first brought it."""

    ephemeris: Ephemeris
    epoch_ms: int


class RinexWriter:
    """Writes a pair of RINEX files for each GPS day, for RTKLIB and other post-processing.

    Both files are whole after every epoch. `paths` lists those of the present day.

    Args:
        folder: Where the files go. It is made if need be.
        marker: The station's name, with which the files' names start too.
        antenna: The antenna's type, for the header.
        interval_s: Only the epochs that fall on its multiples are written.
        signal: The signal that is observed, or its name.
        overwrite: Whether to replace another run's files of the same name. Otherwise the station's
            two digits count up to a name that is free.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        marker: str = RINEX_MARKER,
        antenna: str = RINEX_ANTENNA,
        interval_s: float = RINEX_INTERVAL_S.default,
        signal: Signal | str = SIGNAL.default,
        overwrite: bool = False,
    ) -> None:
        self._marker = _check_text("marker", marker, width=60)
        self._antenna = _check_text("antenna", antenna, width=20)
        # The error names RINEX, as the interval may have been given as that between fixes.
        limits_s = RINEX_INTERVAL_S.low, RINEX_INTERVAL_S.high
        self._interval_ms = round(1000 * check_range("the RINEX interval", interval_s, *limits_s))
        self._signal = as_signal(signal)
        self._folder = _check_folder(folder)
        self._overwrite = overwrite

        self.paths: list[Path] = []
        self._stem = ""  # of the present day's names; empty before the first epoch
        self._observation_file: Appender | None = None
        self._position_offset: int | None = None  # in that file, until it is filled in
        self._last_epoch_ms = -1
        self._last_phase_ms: dict[SatelliteId, int] = {}

        self._orbits: dict[tuple[SatelliteId, float, int], _Heard] = {}  # by satellite, toe, IODE
        self._latest_navigation = NavigationFile([], None)  # for its ionosphere and leap seconds
        self._navigation_is_stale = True

    def add(
        self,
        epoch_ms: int,
        position: Position | None,
        observations: Sequence[Observation],
        navigation: NavigationFile | None = None,
    ) -> None:
        """Write one epoch, if it is due. Each argument is the field of a Fix that has its name.

        Args:
            epoch_ms: What the receiver's clock reads, from the GPS epoch.
            position: The receiver's, or None without a fix. A day's first goes into its header.
            observations: What was measured of each satellite.
            navigation: Any orbits that are new. They are kept even if the epoch is not due.
        """
        if navigation:
            for each in navigation.ephemerides:
                key = each.satellite_id, each.toe, each.iode
                self._orbits.setdefault(key, _Heard(each, epoch_ms))
            self._latest_navigation, self._navigation_is_stale = navigation, True
        is_due = epoch_ms % self._interval_ms == 0 and epoch_ms > self._last_epoch_ms
        if is_due:
            self._write_epoch(epoch_ms, observations)
        if position and self._position_offset is not None:
            self._fill_in_position(self._position_offset, position)
        if self._navigation_is_stale and self._stem:
            self._write_navigation()

    def close(self) -> None:
        """Close the files. A later add() carries them on."""
        if self._observation_file:
            self._observation_file.close()

    def _fill_in_position(self, offset: int, position: Position) -> None:
        """The header has zeros until there is a fix."""
        self._position_offset = None
        with self.paths[0].open("r+b") as file:
            file.seek(offset)
            file.write("".join(f"{value:14.4f}" for value in position.ecef_m()).encode())

    def _write_epoch(self, epoch_ms: int, observations: Sequence[Observation]) -> None:
        when = f"{calendar(epoch_ms):%Y %m %d %H %M}{_seconds_of_minute(epoch_ms):11.7f}"
        text = f"> {when}  {_EPOCH_IS_GOOD}{len(observations):3d}\n"
        text += "".join(self._observation_line(epoch_ms, each) for each in observations)
        is_new_day = epoch_ms // _DAY_MS > self._last_epoch_ms // _DAY_MS
        if self._observation_file is None or is_new_day:
            self._observation_file = self._start_day(epoch_ms)
            text = self._observation_header(epoch_ms) + text
            self._position_offset = text.rindex("\n", 0, text.rindex(_POSITION_LABEL)) + 1
        self._observation_file.write(text.encode())
        self._last_epoch_ms = epoch_ms

    def _observation_line(self, epoch_ms: int, seen: Observation) -> str:
        strength = min(max(int(seen.cn0_dbhz / _DB_PER_STRENGTH), 1), 9)
        pseudorange = f"{_value(seen.pseudorange_m)} {strength}"
        phase = " " * len(pseudorange)
        if seen.lock_s > 0:
            phase = f"{_value(seen.carrier_cycles)}{self._phase_flags(epoch_ms, seen)}{strength}"
            self._last_phase_ms[seen.satellite_id] = epoch_ms
        doppler = f"{_value(seen.doppler_hz)}  "
        return f"{seen.satellite_id}{pseudorange}{phase}{doppler}{_value(seen.cn0_dbhz)}\n"

    def _phase_flags(self, epoch_ms: int, seen: Observation) -> str:
        """The loss-of-lock indicator, which is blank if all is well."""
        flags = 0
        locked_since_ms = epoch_ms - 1000 * seen.lock_s
        if locked_since_ms > self._last_phase_ms.get(seen.satellite_id, 0):
            flags |= _LOST_LOCK
        if not seen.half_cycle_resolved:
            flags |= _HALF_CYCLE
        return str(flags) if flags else " "

    def _start_day(self, epoch_ms: int) -> Appender:
        """Choose the day's names, and return its observation file."""
        self.close()
        if self.paths:  # each satellite's newest orbit is carried into the new day
            newest = {heard.ephemeris.satellite_id: key for key, heard in self._orbits.items()}
            self._orbits = {key: self._orbits[key] for key in newest.values()}
        self._navigation_is_stale = True
        self._folder.mkdir(parents=True, exist_ok=True)
        with locked_folder(self._folder):
            self._stem = self._free_stem(epoch_ms)
            name = f"{self._stem}_{_rate_name(self._interval_ms)}_{self._signal.system}O.rnx"
            self.paths = [self._folder / name]
            file = Appender(self.paths[0])
            file.write(b"")  # other runs can now see that the name is taken
        return file

    def _free_stem(self, epoch_ms: int) -> str:
        """The start of the files' names, with the first station number that may be used."""
        station = _station_name(self._marker)
        site, first_number, country = station[:4], int(station[4:6]), station[6:]
        start = f"{calendar(epoch_ms):%Y%j%H%M}"
        stems = [
            f"{site}{number % _STATION_NUMBERS:02d}{country}_R_{start}_01D"
            for number in range(first_number, first_number + _STATION_NUMBERS)
        ]
        for stem in stems:
            existing = list(self._folder.glob(f"{stem}_*"))
            may_replace = self._overwrite and not any(map(is_input, existing))
            if may_replace or not existing:
                if stem != stems[0]:
                    _log.warning("%s_* is another run's, so this one writes %s_*", stems[0], stem)
                return stem
        raise InputError(
            f"{self._folder} has {len(stems)} runs like {stems[0]}: name another folder"
        )

    def _observation_header(self, epoch_ms: int) -> str:
        """Table A2."""
        system, code = self._signal.system, self._signal.rinex_code
        types = "".join(f" {kind}{code}" for kind in _OBSERVATION_TYPES)
        to_minute = "".join(f"{part:6d}" for part in calendar(epoch_ms).timetuple()[:5])
        return self._header(
            "OBSERVATION DATA",
            (self._marker, "MARKER NAME"),
            ("", "OBSERVER / AGENCY"),
            (f"{'':20}{'GR-WIDELANE':20}{__version__}", "REC # / TYPE / VERS"),
            (f"{'':20}{self._antenna}", "ANT # / TYPE"),
            (f"{0:14.4f}" * 3, _POSITION_LABEL),
            (f"{0:14.4f}" * 3, "ANTENNA: DELTA H/E/N"),
            (f"{system}{len(_OBSERVATION_TYPES):5d}{types}", "SYS / # / OBS TYPES"),
            ("DBHZ", "SIGNAL STRENGTH UNIT"),
            (f"{self._interval_ms / 1000:10.3f}", "INTERVAL"),
            (f"{to_minute}{_seconds_of_minute(epoch_ms):13.7f}     GPS", "TIME OF FIRST OBS"),
            (f"{system} L{code}", "SYS / PHASE SHIFT"),
        )

    def _write_navigation(self) -> None:
        """Replace the whole file, whose header may change and whose records are sorted."""
        self._navigation_is_stale = False
        if not self._orbits:
            return
        records = (write_ephemeris(*self._orbits[key]) for key in sorted(self._orbits))
        self.paths[1:] = [self._folder / f"{self._stem}_{self._signal.system}N.rnx"]
        with replacing(self.paths[1]) as file:
            file.write((self._navigation_header() + "".join(records)).encode())

    def _navigation_header(self) -> str:
        """Table A5."""
        ionosphere, leap_s = self._latest_navigation.ionosphere, self._latest_navigation.leap_s
        lines = []
        if ionosphere:
            for name, terms in (("GPSA", ionosphere.alpha), ("GPSB", ionosphere.beta)):
                values = "".join(f"{term:12.4E}" for term in terms)
                lines.append((f"{name} {values}", "IONOSPHERIC CORR"))
        if leap_s is not None:
            lines.append((f"{leap_s:6d}", "LEAP SECONDS"))
        return self._header("N: GNSS NAV DATA", *lines)

    def _header(self, file_type: str, *lines: tuple[str, str]) -> str:
        """A whole header around `lines`, each of which is its text and its label."""
        system, program = self._signal.system, f"widelane {__version__}"
        all_lines = (
            (
                f"{_VERSION:9.2f}{'':11}{file_type:20}{system}: {system.name}",
                "RINEX VERSION / TYPE",
            ),
            (f"{program:40}{datetime.now(UTC):%Y%m%d %H%M%S} UTC", "PGM / RUN BY / DATE"),
            *lines,
            ("", "END OF HEADER"),
        )
        return "".join(f"{text:60}{label}\n" for text, label in all_lines)


def _check_text(name: str, text: str, *, width: int) -> str:
    text = text.strip()
    if not (0 < len(text) <= width and text.isascii() and text.isprintable()):
        raise InputError(f"RINEX takes 1 to {width} printable ASCII characters as the {name}")
    return text


def _check_folder(folder: str | os.PathLike[str]) -> Path:
    """Refuse now a folder that could not be made or written in when the first fix comes."""
    if not os.fspath(folder):
        raise InputError("no folder is named for the RINEX files")
    path = Path(folder)
    existing = next(each for each in (path, *path.resolve().parents) if each.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"cannot write in {folder}: {existing} is read-only, or no folder")
    return path


def _station_name(marker: str) -> str:
    """The marker if it is a station's name, or else one made from it, in no country."""
    name = marker.upper()
    if _STATION.fullmatch(name):
        return name
    site = re.sub("[^A-Z0-9]", "", name)[:4].ljust(4, "0")
    return f"{site}00XXX"


def _rate_name(interval_ms: int) -> str:
    """Two digits of minutes, seconds or hertz, or the name for an unspecified rate."""
    counts = {"M": interval_ms / 60_000, "S": interval_ms / 1000, "Z": 1000 / interval_ms}
    for unit, count in counts.items():
        if count.is_integer() and count < 100:
            return f"{count:02.0f}{unit}"
    return "00U"


def _seconds_of_minute(epoch_ms: int) -> float:
    return epoch_ms % 60_000 / 1000


def _value(value: float) -> str:
    """An observation, or blanks for one that is NaN or too large for its field."""
    return f"{value:{_VALUE_WIDTH}.3f}" if abs(value) < _LARGEST_VALUE else " " * _VALUE_WIDTH
