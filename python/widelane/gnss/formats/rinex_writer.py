"""RINEX 3.04 or 4.00 observation and navigation files, written while the receiver runs."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from widelane.earth.position import Position
from widelane.errors import InputError, check_range
from widelane.files import Appender, locked_folder, replacing
from widelane.gnss.formats.rinex_header import (
    OBSERVATION_TYPES,
    navigation_header,
    observation_header,
    system_letter,
)
from widelane.gnss.formats.rinex_records import (
    ONLY_IN_VERSION_4,
    calendar,
    write_ephemeris,
    write_ionosphere,
)
from widelane.gnss.navigation.fix import Observation
from widelane.gnss.orbits.ephemeris import Ephemeris
from widelane.gnss.orbits.navigation_file import NavigationFile
from widelane.gnss.signals.catalogue import SIGNALS, SignalChoice, named_signals
from widelane.gnss.signals.identity import SatelliteId, System
from widelane.gnss.signals.signal import Signal
from widelane.safeguards import is_input
from widelane.settings.gnss import (
    RINEX_ANTENNA,
    RINEX_INTERVAL_S,
    RINEX_MARKER,
    RINEX_VERSION,
    SIGNAL,
)

_DAY_MS = 86_400_000

# The files' names (section 4). A station is a site, two digits for its monument and its receiver,
# and a country.
_STATION = re.compile(r"[A-Z0-9]{4}\d\d[A-Z]{3}")
_STATION_NUMBERS = 100

# The observations (table A3). Each is a value, a digit of flags, and a digit of signal strength.
_VALUE_WIDTH = 14
_LARGEST_VALUE = 999_999_999  # that fits, with a sign and three decimals
_LOST_LOCK, _HALF_CYCLE = 1, 2  # the flags
_DB_PER_STRENGTH = 6  # section 5.7
_EPOCH_IS_GOOD = 0

_log = logging.getLogger("widelane")


class _Heard(NamedTuple):
    """An ephemeris, and the epoch that first brought it."""

    ephemeris: Ephemeris
    epoch_ms: int


class RinexWriter:
    """Writes a pair of RINEX files for each GPS day, for RTKLIB and other post-processing.

    Both files are whole after every epoch. `paths` lists those of the present day. Each is named
    after the one system that it holds, and is renamed as mixed when it gains another.

    Args:
        folder: Where the files go. It is made if need be.
        marker: The station's name, with which the files' names start too.
        antenna: The antenna's type, for the header.
        interval_s: Only the epochs that fall on its multiples are written.
        signal: The signals to write, or their names joined by commas.
        version: 3, or 4, which holds the orbits of L5 and B1C too.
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
        signal: SignalChoice = SIGNAL.default,
        version: int = RINEX_VERSION.default,
        overwrite: bool = False,
    ) -> None:
        self._marker = _check_text("marker", marker, width=60)
        self._antenna = _check_text("antenna", antenna, width=20)
        # The error names RINEX, as the interval may have been given as that between fixes.
        limits_s = RINEX_INTERVAL_S.low, RINEX_INTERVAL_S.high
        self._interval_ms = round(1000 * check_range("the RINEX interval", interval_s, *limits_s))
        self._signals, self._version = named_signals(signal), RINEX_VERSION.check(version)
        self._folder = _check_folder(folder)
        self._overwrite = overwrite

        self.paths: list[Path] = []
        self._stem = ""  # of the present day's names; empty before the first epoch
        self._observation_file: Appender | None = None
        # What its header says.
        self._columns: dict[System, list[Signal]] = {}
        self._position: Position | None = None
        self._first_epoch_ms = 0
        self._last_epoch_ms = -1
        self._last_phase_ms: dict[tuple[SatelliteId, str], int] = {}  # by signal

        self._orbits: dict[tuple[SatelliteId, str, float, int], _Heard] = {}  # message, toe, IODE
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
            observations: What was measured of each signal.
            navigation: Any orbits that are new. They are kept even if the epoch is not due.
        """
        if navigation:
            for each in navigation.ephemerides:
                if self._version == 4 or each.message not in ONLY_IN_VERSION_4:
                    key = each.satellite_id, each.message, each.toe, each.iode
                    self._orbits.setdefault(key, _Heard(each, epoch_ms))
            self._latest_navigation, self._navigation_is_stale = navigation, True
        is_due = epoch_ms % self._interval_ms == 0 and epoch_ms > self._last_epoch_ms
        if is_due:
            self._write_epoch(epoch_ms, observations)
        if position and self._stem and self._position is None:  # until now the header had zeros
            self._position = position
            self._rewrite_header()
        if self._navigation_is_stale and self._stem:
            self._write_navigation()

    def close(self) -> None:
        """Close the files. A later add() carries them on."""
        if self._observation_file:
            self._observation_file.close()

    def _write_epoch(self, epoch_ms: int, observations: Sequence[Observation]) -> None:
        is_new_day = epoch_ms // _DAY_MS > self._last_epoch_ms // _DAY_MS
        if is_new_day:
            self._columns, self._position, self._first_epoch_ms = {}, None, epoch_ms
        by_satellite: dict[SatelliteId, dict[Signal, Observation]] = {}
        has_new_column = False
        for each in observations:
            signal = SIGNALS[each.signal]
            if signal in self._signals:
                by_satellite.setdefault(each.satellite_id, {})[signal] = each
                if signal not in (columns := self._columns.setdefault(each.system, [])):
                    columns.append(signal)
                    has_new_column = True

        when = f"{calendar(epoch_ms):%Y %m %d %H %M}{epoch_ms % 60_000 / 1000:11.7f}"
        text = f"> {when}  {_EPOCH_IS_GOOD}{len(by_satellite):3d}\n"
        for satellite, own in by_satellite.items():
            fields = (self._fields(epoch_ms, own.get(s)) for s in self._columns[satellite.system])
            text += f"{satellite}{''.join(fields)}".rstrip() + "\n"
        if self._observation_file is None or is_new_day:
            self._observation_file = self._start_day(epoch_ms)
            text = self._observation_header() + text
        elif has_new_column:
            self._rewrite_header()
        assert self._observation_file
        self._observation_file.write(text.encode())
        self._last_epoch_ms = epoch_ms

    def _rewrite_header(self) -> None:
        """In place. A file that has gained a second system is renamed as a mixed one."""
        with self.paths[0].open("r+b") as file:
            file.write(self._observation_header().encode())
        if (path := self._observation_path()) != self.paths[0]:
            self.close()
            self.paths[0] = self.paths[0].replace(path)
            self._observation_file = Appender(path, extend=True)

    def _fields(self, epoch_ms: int, seen: Observation | None) -> str:
        """One signal's part of a satellite's line."""
        blank = " " * (_VALUE_WIDTH + 2)
        if seen is None:
            return blank * len(OBSERVATION_TYPES)
        strength, phase = min(max(int(seen.cn0_dbhz / _DB_PER_STRENGTH), 1), 9), blank
        if seen.lock_s > 0:
            phase = f"{_value(seen.carrier_cycles)}{self._phase_flags(epoch_ms, seen)}{strength}"
            self._last_phase_ms[seen.satellite_id, seen.signal] = epoch_ms
        pseudorange = f"{_value(seen.pseudorange_m)} {strength}"
        return f"{pseudorange}{phase}{_value(seen.doppler_hz)}  {_value(seen.cn0_dbhz)}  "

    def _phase_flags(self, epoch_ms: int, seen: Observation) -> str:
        """The loss-of-lock indicator, which is blank if all is well."""
        flags = 0
        locked_since_ms = epoch_ms - 1000 * seen.lock_s
        if locked_since_ms > self._last_phase_ms.get((seen.satellite_id, seen.signal), 0):
            flags |= _LOST_LOCK
        if not seen.half_cycle_resolved:
            flags |= _HALF_CYCLE
        return str(flags) if flags else " "

    def _start_day(self, epoch_ms: int) -> Appender:
        """Choose the day's names, and return its observation file."""
        self.close()
        if self.paths:  # each satellite's newest orbit is carried into the new day
            newest = {key[:2]: key for key in self._orbits}
            self._orbits = {key: self._orbits[key] for key in newest.values()}
        self._navigation_is_stale = True
        self._folder.mkdir(parents=True, exist_ok=True)
        with locked_folder(self._folder):
            self._stem = self._free_stem(epoch_ms)
            self.paths = [self._observation_path()]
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

    def _observation_path(self) -> Path:
        kind = f"{_rate_name(self._interval_ms)}_{system_letter(self._columns)}O"
        return self._folder / f"{self._stem}_{kind}.rnx"

    def _observation_header(self) -> str:
        return observation_header(
            version=self._version,
            marker=self._marker,
            antenna=self._antenna,
            interval_ms=self._interval_ms,
            first_epoch_ms=self._first_epoch_ms,
            position=self._position,
            columns=self._columns,
            possible=self._signals,
        )

    def _write_navigation(self) -> None:
        """Replace the whole file, whose header may change and whose records are sorted."""
        self._navigation_is_stale = False
        if not self._orbits:
            return
        latest, systems = self._latest_navigation, {key[0].system for key in self._orbits}
        text = navigation_header(self._version, systems, latest.ionosphere, latest.leap_s)
        if self._version == 4 and latest.ionosphere:
            text += write_ionosphere(latest.ionosphere, self._last_epoch_ms)
        for key in sorted(self._orbits):
            if self._version == 4:
                text += f"> EPH {key[0]} {key[1]}\n"
            text += write_ephemeris(*self._orbits[key])
        path = self._folder / f"{self._stem}_{system_letter(systems)}N.rnx"
        with replacing(path) as file:
            file.write(text.encode())
        for renamed in set(self.paths[1:]) - {path}:
            renamed.unlink(missing_ok=True)
        self.paths[1:] = [path]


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


def _value(value: float) -> str:
    """An observation, or blanks for one that is NaN or too large for its field."""
    return f"{value:{_VALUE_WIDTH}.3f}" if abs(value) < _LARGEST_VALUE else " " * _VALUE_WIDTH
