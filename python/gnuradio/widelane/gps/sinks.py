"""NMEA Sink, JSON Lines Sink and RINEX Sink."""

import os
from datetime import UTC, datetime
from functools import partial
from typing import Any

from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.control import Handlers
from gnuradio.widelane.base.messages import Fields, Pmt, from_pdu
from gnuradio.widelane.gps.messages import read_observations

from widelane import InputError
from widelane.errors import check_range
from widelane.gnss import RinexWriter
from widelane.gnss.receiver.events import status_fields
from widelane.json_output import to_json
from widelane.line_log import open_log


class _LogSink(Block):
    _takes_last_messages = True

    def __init__(
        self, kind: str, path: str | os.PathLike[str], overwrite: bool, handlers: Handlers
    ) -> None:
        self._open = partial(open_log, path, kind, overwrite=overwrite)
        self._begin()
        super().__init__(f"{kind} Sink", handlers=handlers)

    def _begin(self) -> None:
        self._file = self._open()

    def _write(self, lines: bytes) -> None:
        with self._guard():  # a file that cannot be written is not the message's fault
            self._file.write(lines)

    def _flush(self) -> None:
        self._file.finish()

    def _pause(self) -> None:
        self._file.close()


class nmea_sink(_LogSink):
    """Writes each `nmea` PDU at once to a file, a named pipe, a serial port or - for standard
    output. An old file is added to, unless `overwrite` is set."""

    def __init__(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        super().__init__("NMEA", path, overwrite, {"nmea": self._on_nmea})

    def _on_nmea(self, message: Pmt) -> None:
        self._write(from_pdu(message)[1])


class jsonl_sink(_LogSink):
    """Writes each `fix` and `status` at once, as `widelane gps receive --jsonl` prints them.

    `path` and `overwrite` are as for an nmea_sink.
    """

    def __init__(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        handlers = {"fix": self._on_fix, "status": self._on_status}
        super().__init__("JSON Lines", path, overwrite, handlers)

    def _on_fix(self, message: Pmt) -> None:
        fix = Fields(message)
        utc = datetime.fromtimestamp(check_range("unix_s", fix.number("unix_s"), 0, 2**33), UTC)
        self._write_event({"event": "fix", **fix.plain(without="unix_s"), "utc": utc})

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
    """`observations` in; RINEX 3 observation and navigation files out, as from a RinexWriter."""

    _takes_last_messages = True

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        marker: str = "WIDE",
        antenna: str = "UNKNOWN",
        interval_s: float = 1.0,
        signal: str = "l1ca",
        overwrite: bool = False,
    ) -> None:
        self._make = partial(
            RinexWriter,
            folder,
            marker=marker,
            antenna=antenna,
            interval_s=interval_s,
            signal=signal,
            overwrite=overwrite,
        )
        self._begin()
        super().__init__("RINEX Sink", handlers={"observations": self._on_observations})

    def _begin(self) -> None:
        self._engine = self._make()

    def _on_observations(self, message: Pmt) -> None:
        epoch = read_observations(message)
        with self._guard():  # a file that cannot be written is not the message's fault
            self._engine.add(*epoch)

    def _pause(self) -> None:
        self._engine.close()
