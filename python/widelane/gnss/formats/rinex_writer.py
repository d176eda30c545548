"""RINEX 3.04 observation and navigation files, written while the receiver runs."""

import logging
import os
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from widelane import __version__
from widelane.errors import InputError, check_range
from widelane.files import Appender, locked_folder, replacing
from widelane.gnss.navigation.fix import Observation
from widelane.gnss.orbits.earth import Position
from widelane.gnss.orbits.ephemeris import Ephemeris
from widelane.gnss.orbits.navigation_file import NavigationFile
from widelane.gnss.orbits.time import EPOCH, WEEK_S
from widelane.gnss.signals.catalogue import as_signal
from widelane.gnss.signals.gps import L1CA
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.signals.signal import Signal
from widelane.safeguards import is_input

_DAY_MS = 86_400_000
_LOST_LOCK, _HALF_CYCLE = 1, 2
_LONG_NAME = re.compile(r"[A-Z0-9]{4}\d\d[A-Z]{3}")
_log = logging.getLogger("widelane")


class RinexWriter:
    """Writes a pair of files in `folder` for each GPS day. Both are whole after every epoch.

    Only the epochs that fall on multiples of `interval_s` are written. Where another run's files
    have the name, the station's two digits count up to a free one; `overwrite` replaces them
    instead. `paths` are today's files.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        marker: str = "WIDE",
        antenna: str = "UNKNOWN",
        interval_s: float = 1.0,
        signal: Signal | str = L1CA,
        overwrite: bool = False,
    ) -> None:
        self._overwrite = overwrite
        self._marker = _text("marker", marker, 60)
        self._antenna = _text("antenna", antenna, 20)
        self._interval_ms = round(1000 * check_range("the RINEX interval", interval_s, 0.01, 3600))
        self._code = as_signal(signal).rinex_code
        if not os.fspath(folder):
            raise InputError("no folder is named for the RINEX files")
        self._folder = Path(folder)
        existing = next(p for p in (self._folder, *self._folder.resolve().parents) if p.exists())
        if not (existing.is_dir() and os.access(existing, os.W_OK)):
            raise InputError(f"cannot write in {folder}: {existing} is read-only, or no folder")
        self._file: Appender | None = None
        self._stem = ""
        self._last_ms = -1
        self._written_ms: dict[SatelliteId, int] = {}  # each satellite's last phase
        self._orbits: dict[
            tuple[SatelliteId, float, int], tuple[Ephemeris, int]
        ] = {}  # and when heard
        self._page = NavigationFile([], None)
        self._is_stale = True
        self.paths: list[Path] = []

    def add(
        self,
        epoch_ms: int,
        position: Position,
        observations: Sequence[Observation],
        navigation: NavigationFile | None = None,
    ) -> None:
        """Take those fields of a Fix."""
        if navigation:
            for e in navigation.ephemerides:
                self._orbits.setdefault((e.satellite_id, e.toe, e.iode), (e, epoch_ms))
            self._page, self._is_stale = navigation, True
        if epoch_ms % self._interval_ms == 0 and epoch_ms > self._last_ms:
            text = self._epoch(epoch_ms, observations)
            if self._file is None or epoch_ms // _DAY_MS > self._last_ms // _DAY_MS:
                self._file = self._start_day(epoch_ms)
                text = self._observation_header(epoch_ms, position) + text
            self._file.write(text.encode())
            self._last_ms = epoch_ms
        if self._is_stale and self._stem:
            self._write_navigation()

    def close(self) -> None:
        """A later add() carries the files on."""
        if self._file:
            self._file.close()

    def _start_day(self, epoch_ms: int) -> Appender:
        self.close()
        if self.paths:  # each satellite's newest orbit is carried into the new day
            newest = {e.satellite_id: key for key, (e, _) in self._orbits.items()}
            self._orbits = {key: self._orbits[key] for key in newest.values()}
        self._is_stale = True
        self._folder.mkdir(parents=True, exist_ok=True)
        with locked_folder(self._folder):
            self._stem = self._free_stem(epoch_ms)
            self.paths = [self._folder / f"{self._stem}_{_rate_name(self._interval_ms)}_GO.rnx"]
            file = Appender(self.paths[0])
            file.write(b"")  # other runs can now see that the name is taken
        return file

    def _free_stem(self, epoch_ms: int) -> str:
        """The start of the files' names. RINEX numbers a site's monuments and receivers in it."""
        name = self._marker.upper()
        if not _LONG_NAME.fullmatch(name):
            name = re.sub("[^A-Z0-9]", "", name)[:4].ljust(4, "0") + "00XXX"
        site, first_number, country = name[:4], int(name[4:6]), name[6:]
        stems = [
            f"{site}{number % 100:02d}{country}_R_{_calendar(epoch_ms):%Y%j%H%M}_01D"
            for number in range(first_number, first_number + 100)
        ]
        for stem in stems:
            old = list(self._folder.glob(f"{stem}_*"))
            if not old or (self._overwrite and not any(map(is_input, old))):
                if stem != stems[0]:
                    _log.warning("%s_* is another run's, so this one writes %s_*", stems[0], stem)
                return stem
        raise InputError(f"{self._folder} has 100 runs like {stems[0]}: name another folder")

    def _observation_header(self, epoch_ms: int, position: Position) -> str:
        first = _calendar(epoch_ms)
        kinds = "".join(f" {kind}{self._code}" for kind in "CLDS")
        return _header(
            "OBSERVATION DATA",
            (self._marker, "MARKER NAME"),
            ("", "OBSERVER / AGENCY"),
            (f"{'':20}{'GR-WIDELANE':20}{__version__}", "REC # / TYPE / VERS"),
            (f"{'':20}{self._antenna}", "ANT # / TYPE"),
            ("".join(f"{value:14.4f}" for value in position.ecef_m()), "APPROX POSITION XYZ"),
            (f"{0:14.4f}" * 3, "ANTENNA: DELTA H/E/N"),
            (f"G{4:5d}{kinds}", "SYS / # / OBS TYPES"),
            ("DBHZ", "SIGNAL STRENGTH UNIT"),
            (f"{self._interval_ms / 1000:10.3f}", "INTERVAL"),
            (
                "".join(f"{part:6d}" for part in first.timetuple()[:5])
                + f"{epoch_ms % 60_000 / 1000:13.7f}     GPS",
                "TIME OF FIRST OBS",
            ),
            (f"G L{self._code}", "SYS / PHASE SHIFT"),
        )

    def _epoch(self, epoch_ms: int, observations: Sequence[Observation]) -> str:
        when = f"{_calendar(epoch_ms):%Y %m %d %H %M}{epoch_ms % 60_000 / 1000:11.7f}"
        lines = [f"> {when}  0{len(observations):3d}"]
        for each in observations:
            strength = min(max(int(each.cn0_dbhz / 6), 1), 9)
            phase = " " * 16
            if each.lock_s > 0:
                flags = _LOST_LOCK * (
                    epoch_ms - 1000 * each.lock_s > self._written_ms.get(each.satellite_id, 0)
                )
                flags |= _HALF_CYCLE * (not each.half_cycle_resolved)
                phase = f"{_measured(each.carrier_cycles)}{flags or ' '}{strength}"
                self._written_ms[each.satellite_id] = epoch_ms
            lines.append(
                f"{each.satellite_id}{_measured(each.pseudorange_m)} {strength}{phase}"
                f"{_measured(each.doppler_hz)}  {_measured(each.cn0_dbhz)}"
            )
        return "\n".join(lines) + "\n"

    def _write_navigation(self) -> None:
        self._is_stale = False
        if not self._orbits:
            return
        lines = []
        if model := self._page.ionosphere:
            for name, terms in (("GPSA", model.alpha), ("GPSB", model.beta)):
                lines.append(
                    (f"{name} " + "".join(f"{t:12.4E}" for t in terms), "IONOSPHERIC CORR")
                )
        if self._page.leap_s is not None:
            lines.append((f"{self._page.leap_s:6d}", "LEAP SECONDS"))
        records = (_orbit(*self._orbits[key]) for key in sorted(self._orbits))
        self.paths[1:] = [self._folder / f"{self._stem}_GN.rnx"]
        with replacing(self.paths[1]) as file:
            file.write((_header("N: GNSS NAV DATA", *lines) + "".join(records)).encode())


def _text(name: str, text: str, width: int) -> str:
    text = text.strip()
    if not (0 < len(text) <= width and text.isascii() and text.isprintable()):
        raise InputError(f"RINEX takes 1 to {width} printable ASCII characters as the {name}")
    return text


def _calendar(gps_ms: float) -> datetime:
    """RINEX dates are GPS time, with no leap seconds."""
    return EPOCH + timedelta(milliseconds=gps_ms)


def _rate_name(interval_ms: int) -> str:
    counts = {"M": interval_ms / 60_000, "S": interval_ms / 1000, "Z": 1000 / interval_ms}
    names = (f"{n:02.0f}{unit}" for unit, n in counts.items() if n.is_integer() and n < 100)
    return next(names, "00U")


def _measured(value: float) -> str:
    return f"{value:14.3f}" if abs(value) < 999_999_999 else " " * 14


def _header(kind: str, *lines: tuple[str, str]) -> str:
    made = f"{'widelane ' + __version__:40}{datetime.now(UTC):%Y%m%d %H%M%S} UTC"
    first = (f"{3.04:9.2f}{'':11}{kind:20}G: GPS", "RINEX VERSION / TYPE")
    every = (first, (made, "PGM / RUN BY / DATE"), *lines, ("", "END OF HEADER"))
    return "".join(f"{text:60}{label}\n" for text, label in every)


def _orbit(e: Ephemeris, heard_ms: int) -> str:
    week, toe = divmod(e.toe, WEEK_S)
    rows = (
        (e.af0, e.af1, e.af2),
        (e.iode, e.crs, e.delta_n, e.m0),
        (e.cuc, e.e, e.cus, e.sqrt_a),
        (toe, e.cic, e.omega0, e.cis),
        (e.i0, e.crc, e.omega, e.omega_dot),
        (e.idot, 0, week, 0),
        (e.accuracy_m, e.health, e.tgd, e.iodc),
        (heard_ms // 1000 - week * WEEK_S, 4),
    )
    values = ("".join(f"{value:19.12E}" for value in row) for row in rows)
    return (
        f"{e.satellite_id} {_calendar(1000 * e.toc):%Y %m %d %H %M %S}"
        + "\n    ".join(values)
        + "\n"
    )
