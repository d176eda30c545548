"""NMEA Sink, JSON Lines Sink and RINEX Sink."""

import os
from datetime import UTC, datetime
from functools import partial
from typing import Any

from gnuradio.widelane._block import Block
from gnuradio.widelane._control import Handlers
from gnuradio.widelane._gps_messages import read_observations
from gnuradio.widelane._messages import Fields, Pmt, from_pdu

from widelane import InputError
from widelane._errors import check_range
from widelane._files import Appender
from widelane._json import to_json
from widelane.gnss import RinexWriter
from widelane.gnss._events import status_fields


class _FileSink(Block):
    def __init__(self, title: str, path: str | os.PathLike[str], handlers: Handlers) -> None:
        self._path = path
        self._begin()
        super().__init__(title, handlers=handlers)

    def _begin(self) -> None:
        self._file = Appender(self._path)

    def _flush(self) -> None:
        self._file.write(b"")  # an old file must not pass for this run's

    def _pause(self) -> None:
        self._file.close()


class nmea_sink(_FileSink):
    """Writes each `nmea` PDU at once to a file, a named pipe or a serial port."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__("NMEA Sink", path, {"nmea": self._on_nmea})

    def _on_nmea(self, message: Pmt) -> None:
        self._file.write(from_pdu(message)[1])


class jsonl_sink(_FileSink):
    """Writes each `fix` and `status` at once, as `widelane gps receive --jsonl` prints them."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__("JSON Lines Sink", path, {"fix": self._on_fix, "status": self._on_status})

    def _on_fix(self, message: Pmt) -> None:
        fix = Fields(message)
        utc = datetime.fromtimestamp(check_range("unix_s", fix.number("unix_s"), 0, 2**33), UTC)
        self._write({"event": "fix", **fix.plain(without="unix_s"), "utc": utc})

    def _on_status(self, message: Pmt) -> None:
        status = Fields(message)
        try:
            values = status_fields(status.plain())
        except (KeyError, TypeError) as error:
            raise InputError("it is not a receiver's status") from error
        self._write({"event": "status", "time_s": status.number("time_s"), **values})

    def _write(self, event: dict[str, Any]) -> None:
        self._file.write(to_json(event).encode() + b"\n")


class rinex_sink(Block):
    """`observations` in; RINEX 3 observation and navigation files out, as from a RinexWriter."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        marker: str = "WIDE",
        antenna: str = "UNKNOWN",
        interval_s: float = 1.0,
        signal: str = "l1ca",
    ) -> None:
        self._make = partial(
            RinexWriter,
            folder,
            marker=marker,
            antenna=antenna,
            interval_s=interval_s,
            signal=signal,
        )
        self._begin()
        super().__init__("RINEX Sink", handlers={"observations": self._on_observations})

    def _begin(self) -> None:
        self._engine = self._make()

    def _on_observations(self, message: Pmt) -> None:
        self._engine.add(*read_observations(message))

    def _pause(self) -> None:
        self._engine.close()
