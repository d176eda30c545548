"""The sinks that write a receiver's results out: NMEA, RTCM, JSON Lines and RINEX."""

import os
from datetime import UTC, datetime
from functools import partial
from typing import Any

from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.control import Handlers
from gnuradio.widelane.base.messages import Fields, Pmt, from_pdu
from gnuradio.widelane.gps.messages import check_unix_s, read_observations

from widelane import InputError
from widelane.gnss import RinexWriter, RtcmEncoder
from widelane.gnss.receiver.events import status_fields
from widelane.gnss.signals.catalogue import named_signals
from widelane.json_output import to_json
from widelane.logs import open_log
from widelane.settings.common import BAUD
from widelane.settings.gnss import (
    RINEX_ANTENNA,
    RINEX_INTERVAL_S,
    RINEX_MARKER,
    RINEX_VERSION,
    RTCM_INTERVAL_S,
    SIGNAL,
    STATION_ID,
    SURVEY_S,
)


class _LogSink(Block):
    """A sink that writes records as their messages come."""

    _takes_last_messages = True

    def __init__(
        self,
        kind: str,
        path: str | os.PathLike[str],
        handlers: Handlers,
        *,
        overwrite: bool,
        baud: int,
    ) -> None:
        self._open = partial(open_log, path, kind, overwrite=overwrite, baud=baud)
        self._begin()
        super().__init__(f"{kind} Sink", handlers=handlers)

    def _begin(self) -> None:
        self._file = self._open()

    def _write(self, records: bytes, *, is_result: bool = True) -> None:
        # A failure to write ends the block. Unguarded, it would only drop this message.
        with self._guard():
            if is_result:
                self._file.write(records)
            else:
                self._file.write_filler(records)

    def _flush(self) -> None:
        self._file.finish()

    def _pause(self) -> None:
        self._file.close()


class nmea_sink(_LogSink):
    """Writes a receiver's `nmea` messages as they come, for a map or a logger to read.

    Args:
        path: A file, a named pipe, a serial port, "-" for standard output, or tcp://HOST:PORT to
            listen on.
        overwrite: Whether to replace an old file. Otherwise it is added to.
        baud: The speed of a serial port; 0 leaves it as it is.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, overwrite: bool = False, baud: int = BAUD.default
    ) -> None:
        super().__init__("NMEA", path, {"nmea": self._on_nmea}, overwrite=overwrite, baud=baud)

    def _on_nmea(self, message: Pmt) -> None:
        fields, sentences = from_pdu(message)
        self._write(sentences, is_result="no_fix" not in fields)


class rtcm_sink(_LogSink):
    """Sends a station's `observations` as RTCM 3, with its position and the ephemerides.

    Args:
        path: A file, a named pipe, a serial port, "-" for standard output, or tcp://HOST:PORT to
            listen on.
        interval_s: Only epochs on its multiples are sent.
        survey_s: For how long fixes are averaged into the station's position. With 0 it is the
            first fix's, and so the receiver's fixed position if that has one.
        station_id: The number by which rovers tell stations apart.
        overwrite: Whether to replace an old file. Otherwise it is added to.
        baud: The speed of a serial port; 0 leaves it as it is.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        interval_s: float = RTCM_INTERVAL_S.default,
        survey_s: float = SURVEY_S.default,
        station_id: int = STATION_ID.default,
        overwrite: bool = False,
        baud: int = BAUD.default,
    ) -> None:
        self._make_engine = partial(
            RtcmEncoder, interval_s=interval_s, survey_s=survey_s, station_id=station_id
        )
        handlers = {"observations": self._on_observations}
        super().__init__("RTCM", path, handlers, overwrite=overwrite, baud=baud)

    def _begin(self) -> None:
        self._engine = self._make_engine()
        super()._begin()

    def _on_observations(self, message: Pmt) -> None:
        frames = self._engine.encode(*read_observations(message))
        self._write(frames, is_result=bool(frames))

    def _flush(self) -> None:
        if frames := self._engine.flush():
            self._file.write(frames)
        super()._flush()


class jsonl_sink(_LogSink):
    """Writes each `fix` and `status` as it comes, as `widelane gps receive --jsonl` prints them.

    Args:
        path: A file, a named pipe, a serial port, "-" for standard output, or tcp://HOST:PORT to
            listen on.
        overwrite: Whether to replace an old file. Otherwise it is added to.
        baud: The speed of a serial port; 0 leaves it as it is.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, overwrite: bool = False, baud: int = BAUD.default
    ) -> None:
        handlers = {"fix": self._on_fix, "status": self._on_status}
        super().__init__("JSON Lines", path, handlers, overwrite=overwrite, baud=baud)

    def _on_fix(self, message: Pmt) -> None:
        fix = Fields(message)
        utc = datetime.fromtimestamp(check_unix_s(fix.number("unix_s")), UTC)
        unchecked = {"protection_m": None}  # a message leaves out what is None
        self._write_event({"event": "fix", **unchecked, **fix.plain(without="unix_s"), "utc": utc})

    def _on_status(self, message: Pmt) -> None:
        status = Fields(message)
        try:
            values = status_fields(status.plain())
        except (KeyError, TypeError) as error:
            raise InputError("it is not a receiver's status") from error
        self._write_event({"event": "status", "time_s": status.number("time_s"), **values})

    def _write_event(self, event: dict[str, Any]) -> None:
        self._write(to_json(event).encode() + b"\n")


class rinex_sink(Block):
    """Writes a receiver's `observations` as RINEX observation and navigation files.

    Args:
        folder: Where each day's pair of files goes.
        marker: The station's name, which also starts the files' names.
        antenna: The antenna's type, for the header.
        interval_s: Only epochs on its multiples are written.
        signal: The signals to write, joined by commas, or "auto" for all.
        version: 3, or 4, which holds the orbits of L5 and B1C too.
        overwrite: Whether to replace another run's files of the same name. Otherwise a free name
            is taken.
    """

    _takes_last_messages = True

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        marker: str = RINEX_MARKER,
        antenna: str = RINEX_ANTENNA,
        interval_s: float = RINEX_INTERVAL_S.default,
        signal: str = SIGNAL.default,
        version: int = RINEX_VERSION.default,
        overwrite: bool = False,
    ) -> None:
        self._first_signal = named_signals(signal)[0].name
        self._make_engine = partial(
            RinexWriter,
            folder,
            marker=marker,
            antenna=antenna,
            interval_s=interval_s,
            signal=signal,
            version=version,
            overwrite=overwrite,
        )
        self._begin()
        super().__init__("RINEX Sink", handlers={"observations": self._on_observations})

    def _begin(self) -> None:
        self._engine = self._make_engine()

    def _on_observations(self, message: Pmt) -> None:
        epoch = read_observations(message, self._first_signal)
        # A failure to write ends the block. Unguarded, it would only drop this message.
        with self._guard():
            self._engine.add(*epoch)

    def _pause(self) -> None:
        self._engine.close()
